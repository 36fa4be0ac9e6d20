//! One connection, as sources and sinks use it.

use std::collections::BTreeSet;

use sinkc_connector::async_trait;
use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::database::{
    Catalog, Description, Descriptions, Read, Reference, Savepoint, Sharing, SqlSession,
    TableReader, TableWriter, TextRows, TwoPhase, without_rows,
};
use sinkc_model::rows::Batch;
use sinkc_model::schema::Table;
use sinkc_model::schema::{ForeignKey, TableName};
use sinkc_model::sql::{Binding, Statement, Stream, Syntax, words};
use sinkc_model::{Error, Result, log};

use crate::catalog::SystemCatalog;
use crate::wire::Wire;
use crate::{copy_out, load};

const SYNTAX: Syntax = Syntax::POSTGRES;
/// A smaller table is read faster than another connection is opened.
const PAGES_WORTH_A_SPLIT: u64 = 16;

pub struct Session {
    pub wire: Wire,
    /// Of the URL's hosts, the one that it has reached.
    pub host: (String, u16),
    /// Its process id and the server's identity, which come with the answer to its settings.
    facts: [Option<String>; 2],
    /// Another client may have the server's session after each transaction. Until it is set up, this
    /// says only that the URL does not rule that out.
    pub is_pooled: bool,
    /// The statement for the URL's `currentSchema`, until it has run.
    pub set_search_path: Option<String>,
    /// While foreign keys are deferred, the statements that make them as they were.
    restore: Option<String>,
}

impl Session {
    pub fn new(wire: Wire, host: (String, u16)) -> Self {
        Self {
            wire,
            host,
            facts: Default::default(),
            is_pooled: false,
            set_search_path: None,
            restore: None,
        }
    }

    /// Runs statements that change settings. Behind a pooler it undoes them, and each transaction
    /// repeats what they did.
    async fn set(&mut self, statements: &[String]) -> Result<()> {
        let script = statements.join("; ");
        if !self.is_pooled {
            return self.execute(&script).await;
        }
        let changed = format!(
            "BEGIN; {script}; SELECT name, current_setting(name), 'set' FROM pg_settings \
             WHERE source = 'session' AND position(name IN {}) > 0; ROLLBACK",
            SYNTAX.string(&script)
        );
        for row in self.query(&changed).await? {
            let [Some(name), Some(value), _] = &row[..] else {
                continue;
            };
            let value = match name.as_str() {
                "search_path" => SYNTAX.names(&schemas(value)),
                _ => SYNTAX.string(value),
            };
            self.wire
                .local_settings
                .push(format!("SET LOCAL {name} = {value}"));
        }
        Ok(())
    }

    /// The first value of the last row.
    pub async fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self
            .query(sql)
            .await?
            .pop()
            .and_then(|row| row.into_iter().next()?))
    }

    fn needs_own_session(&self) -> Result<()> {
        match self.is_pooled {
            false => Ok(()),
            true => Err(Error::config(
                "the URL leads to a connection pooler such as PgBouncer, and a job that keeps checkpoints \
                 needs sessions of its own. Connect to the server itself, or add sessionPooling=true to \
                 the URL if the pooler is in session mode",
            )),
        }
    }

    async fn column<T: std::str::FromStr>(&mut self, sql: &str) -> Result<Vec<T>> {
        let values = self.query(sql).await?.into_iter().flatten().flatten();
        Ok(values.filter_map(|value| value.parse().ok()).collect())
    }
}

fn page_ranges(pages: u64, most: u64) -> Vec<String> {
    let parts = most.min(pages / PAGES_WORTH_A_SPLIT);
    let start = |part: u64| format!("'({},0)'", pages * part / parts);
    let range = |part| match part + 1 {
        next if next == parts => format!("ctid >= {}", start(part)),
        next => format!("ctid >= {} AND ctid < {}", start(part), start(next)),
    };
    (0..parts).map(range).collect()
}

/// The names in a search path.
fn schemas(path: &str) -> Vec<String> {
    let name = |words: &[&str]| match words.concat() {
        quoted if quoted.starts_with('"') => Syntax::unquote(&quoted),
        bare => bare.to_ascii_lowercase(),
    };
    words(path, SYNTAX.family)
        .split(|word| *word == ",")
        .map(name)
        .collect()
}

#[async_trait]
impl SqlSession for Session {
    async fn set_up(&mut self, statements: &[String]) -> Result<()> {
        let facts = "SELECT pg_backend_pid(), \
                     extract(epoch FROM pg_postmaster_start_time()) || '/' || current_database()";
        let facts = self.query(facts).await?.pop().unwrap_or_default();
        self.facts = facts.try_into().unwrap_or_default();
        // A pooler makes up the id that it gives at login.
        self.is_pooled &= self.facts[0] != self.wire.process_id.map(|id| id.to_string());
        let path = self.set_search_path.take();
        self.set(&[path.as_slice(), statements].concat()).await
    }

    async fn execute(&mut self, sql: &str) -> Result<()> {
        self.wire.execute(sql).await.map(drop)
    }

    /// A statement may end in a comment. The COMMIT goes apart, or the server would carry it out
    /// for a job that was killed long before, behind the back of the next.
    async fn execute_together(&mut self, statements: &[String]) -> Result<()> {
        self.execute(&format!("BEGIN; {}", statements.join("\n;\n")))
            .await?;
        self.commit().await
    }

    /// Only checkpoints are written so.
    async fn modify(&mut self, sql: &str) -> Result<u64> {
        self.needs_own_session()?;
        self.wire.run(sql, &[], &[]).await
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        self.wire.query(sql).await
    }

    async fn query_each(&mut self, queries: &[String], results: &mut Vec<TextRows>) -> Result<()> {
        match queries {
            [] => Ok(()),
            _ => self.wire.query_each(&queries.join("\n;\n"), results).await,
        }
    }

    async fn server_identity(&mut self) -> Result<String> {
        Ok(self.facts[1].clone().unwrap_or_default())
    }

    async fn begin(&mut self) -> Result<()> {
        self.wire.begin()
    }

    async fn commit(&mut self) -> Result<()> {
        self.wire.run("COMMIT", &[], &[]).await.map(drop)
    }

    async fn session(&mut self) -> Result<Option<u64>> {
        let own = self.facts[0].as_ref().filter(|_| !self.is_pooled);
        Ok(own.and_then(|id| id.parse().ok()))
    }

    async fn is_working_for(&mut self, session: u64) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM pg_stat_activity a WHERE pid = {session} AND state NOT LIKE 'idle%' \
             AND to_jsonb(a) ->> 'wait_event_type' IS DISTINCT FROM 'Client'"
        );
        Ok(self.value(&sql).await?.is_some())
    }

    async fn blocker_of(&mut self, session: u64) -> Result<Option<String>> {
        self.value(&include_str!("blocker.sql").replace("$1", &session.to_string()))
            .await
    }

    async fn end_session(&mut self, session: u64) -> Result<()> {
        self.execute(&format!("SELECT pg_terminate_backend({session})"))
            .await
    }
}

#[async_trait]
impl Catalog for Session {
    async fn list_tables(&mut self) -> Result<Vec<TableName>> {
        // A partition's rows are read through its parent.
        SystemCatalog(self)
            .tables_where(
                "relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema$)' \
             AND to_jsonb(c) ->> 'relispartition' IS DISTINCT FROM 'true'",
            )
            .await
    }

    async fn describe_table(&mut self, name: &TableName) -> Result<Option<Description>> {
        let mut found = SystemCatalog(self)
            .tables(&BTreeSet::from([name.clone()]))
            .await?;
        Ok(found.remove(name))
    }

    async fn describe_tables(&mut self, names: &BTreeSet<TableName>) -> Result<Descriptions> {
        SystemCatalog(self).tables(names).await
    }

    async fn comment_on(&mut self, name: &TableName) -> Result<Option<String>> {
        self.value(&format!(
            "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class \
             WHERE oid = to_regclass({})",
            SYNTAX.string(&SYNTAX.table(name))
        ))
        .await
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Description> {
        let fields = self.wire.describe(sql).await?;
        SystemCatalog(self).result_of(fields).await
    }

    async fn has_namespace(&mut self, name: &TableName) -> Result<bool> {
        let schema = SYNTAX.string(name.schema.as_deref().unwrap_or_default());
        Ok(self
            .value(&format!(
                "SELECT 1 FROM pg_namespace WHERE nspname = {schema}"
            ))
            .await?
            .is_some())
    }

    async fn add_details(&mut self, tables: &mut [&mut Table]) -> Result<()> {
        SystemCatalog(self).add_details(tables).await
    }

    async fn other_objects(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        SystemCatalog(self).other_objects(tables).await
    }

    async fn references_to(&mut self, parents: &[TableName]) -> Result<Vec<Reference>> {
        SystemCatalog(self).references_to(parents).await
    }
}

#[async_trait]
impl TableReader for Session {
    async fn open_snapshot(
        &mut self,
        shared: Option<&str>,
        selects: &[String],
    ) -> Result<Option<String>> {
        let then = match shared {
            Some(snapshot) => format!("SET TRANSACTION SNAPSHOT {}", SYNTAX.string(snapshot)),
            None => "SELECT pg_export_snapshot()".to_owned(),
        };
        let mut script = vec![
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY".to_owned(),
            then,
        ];
        script.extend(selects.iter().map(|select| without_rows(select)));
        self.value(&script.join("; ")).await
    }

    /// A transaction's `now()` is from its start, so even one that has not written yet counts. A
    /// standby does not show those of its primary.
    async fn open_transactions(&mut self) -> Result<Option<Vec<String>>> {
        if self.value("SELECT pg_is_in_recovery()").await?.as_deref() != Some("f") {
            return Ok(None);
        }
        let sql = "SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid) \
                   WHERE locktype = 'virtualxid' AND granted AND pid <> pg_backend_pid() \
                   AND datname = current_database() AND usename IS NOT NULL \
                   UNION ALL SELECT gid FROM pg_prepared_xacts WHERE database = current_database()";
        self.column(sql).await.map(Some)
    }

    async fn physical_splits(&mut self, tables: &[(&TableName, u64)]) -> Result<Vec<Vec<String>>> {
        let names = Vec::from_iter(tables.iter().map(|own| own.0));
        // Older servers scan the whole table for each range of pages.
        let pages = "SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class \
             WHERE oid = asked AND relkind IN ('r', 'm') AND NOT relhassubclass \
             AND current_setting('server_version_num')::int >= 140000 \
             AND has_table_privilege(oid, 'SELECT')";
        let sizes = SystemCatalog(self).ask_of_each(&names, pages).await?;
        let ranges = |(pages, (_, parts)): (Option<String>, &(_, u64))| {
            page_ranges(pages.and_then(|own| own.parse().ok()).unwrap_or(0), *parts)
        };
        Ok(sizes.into_iter().zip(tables).map(ranges).collect())
    }

    async fn read(&mut self, read: &Read<'_>, buffer: &mut RowBuffer) -> Result<()> {
        copy_out::read(&mut self.wire, read.sql, buffer).await
    }
}

#[async_trait]
impl TableWriter for Session {
    async fn skip_triggers(&mut self) -> Result<()> {
        let outcome = self
            .set(&["SET session_replication_role = replica".to_owned()])
            .await;
        outcome.map_err(|error| error.within("target_triggers = SKIP"))
    }

    async fn stream_for(&mut self, columns: &[Binding]) -> Result<Option<Stream>> {
        Ok(load::stream_for(columns))
    }

    async fn write(&mut self, sql: &Statement, columns: &[Binding], rows: &Batch) -> Result<u64> {
        load::write(&mut self.wire, sql, columns, rows).await
    }

    async fn savepoint(&mut self, step: Savepoint) -> Result<bool> {
        match step {
            Savepoint::Undo => self.execute(step.sql()).await?,
            _ => self.wire.defer(step.sql())?,
        }
        Ok(true)
    }

    /// A key that is not deferrable is made so inside the transaction, where nobody else sees it.
    async fn defer_foreign_keys(&mut self, keys: &[(TableName, ForeignKey)]) -> Result<()> {
        if self.restore.is_some() {
            return Ok(());
        }
        let mut restore = String::new();
        for (table, key) in keys {
            let (table, name) = (SYNTAX.table(table), SYNTAX.string(&key.name));
            let owned = format!(
                "SELECT pg_has_role(relowner, 'USAGE') FROM pg_constraint JOIN pg_class c ON c.oid = conrelid \
                 WHERE conrelid = {}::regclass AND conname = {name} AND NOT condeferrable",
                SYNTAX.string(&table)
            );
            let alter = format!(
                "ALTER TABLE {table} ALTER CONSTRAINT {}",
                SYNTAX.name(&key.name)
            );
            match self.value(&owned).await?.as_deref() {
                None => {}
                Some("t") => {
                    self.execute(&format!("{alter} DEFERRABLE")).await?;
                    restore += &format!("{alter} NOT DEFERRABLE;");
                }
                Some(_) => log::warn_once(format!(
                    "only the owner of {table} can defer its foreign key {name}, so rows must come after their parents"
                )),
            }
        }
        self.restore = Some(restore);
        self.execute("SET CONSTRAINTS ALL DEFERRED").await
    }

    async fn check_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        let restore = self.restore.take().unwrap_or_default();
        self.execute(&format!("SET CONSTRAINTS ALL IMMEDIATE; {restore}"))
            .await
    }
}

#[async_trait]
impl TwoPhase for Session {
    async fn lock(&mut self, name: u64, sharing: Sharing) -> Result<()> {
        self.needs_own_session()?;
        let kind = if sharing == Sharing::Shared {
            "_shared"
        } else {
            ""
        };
        self.execute(&format!(
            "SELECT pg_advisory_lock{kind}({})",
            name.cast_signed()
        ))
        .await
    }

    async fn sharers(&mut self, name: u64) -> Result<Vec<u64>> {
        self.needs_own_session()?;
        self.column(&format!(
            "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 \
             AND classid::bigint = {} AND objid::bigint = {}",
            name >> 32,
            name as u32
        ))
        .await
    }

    async fn can_prepare(&mut self, branches: usize) -> Result<bool> {
        let most = self.column("SHOW max_prepared_transactions").await?;
        let cure = format!(
            "ALTER SYSTEM SET max_prepared_transactions = {}",
            (2 * branches).max(10)
        );
        match most.first().copied().unwrap_or(0) {
            0 if branches > 1 => {
                log::warn_once(format!(
                    "parallel exactly-once writers need {cure}, and a restart"
                ));
                Ok(false)
            }
            0 => Ok(false),
            most if most < branches => Err(Error::failed(format!(
                "each of {branches} writers prepares a transaction, and the server allows {most}. \
                 Lower `parallelism`, or raise the limit and restart the server"
            ))
            .advise(cure)),
            _ => Ok(true),
        }
    }

    async fn prepared(&mut self) -> Result<Vec<String>> {
        self.column("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()")
            .await
    }
}
