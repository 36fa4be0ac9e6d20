//! One connection, as sources and sinks use it.

use std::collections::BTreeSet;

use sinkc_connector::async_trait;
use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::database::{
    Catalog, Description, Descriptions, Read, Reference, Sharing, SqlSession, TableReader,
    TableWriter, TextRows, TwoPhase,
};
use sinkc_connector::retry::back_off;
use sinkc_model::checkpoint::random;
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::Batch;
use sinkc_model::schema::Table;
use sinkc_model::schema::{ForeignKey, TableName};
use sinkc_model::sql::{Binding, Statement, Stream, Syntax, words};
use sinkc_model::{Error, Result, log};

use crate::details;
use crate::packing::{self, ZeroDates};
use crate::rendering;
use crate::wire::Wire;

/// A longer list of keys makes the optimizer give up the index.
pub const SCRIPT_ROWS: usize = 4000;
pub const SYNTAX: Syntax = Syntax::MYSQL;
pub const UNKNOWN_SYNTAX: &str = "1064";

pub struct Session {
    pub wire: Wire,
    pub is_mariadb: bool,
    pub may_load: bool,
    /// The server may refuse a statement until it has caught up with earlier ones.
    pub may_be_busy: bool,
    pub most_packet_bytes: usize,
    pub zero_dates: ZeroDates,
}

/// `account` is as `current_user()` gives it.
pub fn grant(privileges: &str, account: &str) -> String {
    let (user, host) = account.rsplit_once('@').unwrap_or((account, "%"));
    let [user, host] = [user, host].map(|part| SYNTAX.string(part));
    format!("GRANT {privileges} ON *.* TO {user}@{host}")
}

impl Session {
    /// An expression for each other transaction that meets the condition. `None` if this user may not see them.
    pub(crate) async fn transactions(
        &mut self,
        id: &str,
        condition: &str,
    ) -> Result<Option<Vec<String>>> {
        // The list is a cache that lasts while it is read every 0.1 s. It is new if it has this query.
        for round in 1..=6 {
            let sql = format!(
                "SELECT {id}, trx_mysql_thread_id = connection_id() FROM information_schema.innodb_trx \
             WHERE if(trx_mysql_thread_id = connection_id(), trx_query LIKE '%sinkc-look-{}%', {condition})",
                random()
            );
            self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
                .await?;
            let listed = self.catalog().rows::<2>(&sql).await;
            self.execute("COMMIT").await?;
            let listed = match listed {
                Err(error) if error.kind == ErrorKind::Rejected => return Ok(None),
                listed => listed?,
            };
            let (own, others): (Vec<_>, Vec<_>) = listed
                .into_iter()
                .partition(|row| row[1].as_deref() == Some("1"));
            if !own.is_empty() {
                return Ok(Some(others.into_iter().filter_map(|[id, _]| id).collect()));
            }
            back_off(round.min(2)).await;
        }
        Ok(Some(vec![
            "a transaction that the server does not show".to_owned(),
        ]))
    }

    pub async fn value(&mut self, sql: &str) -> Result<String> {
        let mut values = self.query(sql).await?.into_iter().flatten();
        Ok(values.next().flatten().unwrap_or_default())
    }
}

#[async_trait]
impl SqlSession for Session {
    async fn execute(&mut self, sql: &str) -> Result<()> {
        let outcome = self.wire.run(sql.as_bytes()).await?;
        if sql.starts_with("ROLLBACK") && outcome.warnings > 0 {
            return Err(Error::failed(
                "a table without transactions has kept its rows",
            ));
        }
        Ok(())
    }

    async fn modify(&mut self, sql: &str) -> Result<u64> {
        Ok(self.wire.run(sql.as_bytes()).await?.matched)
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        self.wire.query(sql).await
    }

    async fn query_each(&mut self, queries: &[String], results: &mut Vec<TextRows>) -> Result<()> {
        const BETWEEN: &str = "\n;\n";
        let longest = queries.iter().map(String::len).max().unwrap_or(0) + BETWEEN.len();
        for some in queries.chunks((self.most_packet_bytes / longest).max(1)) {
            self.wire.query_each(&some.join(BETWEEN), results).await?;
        }
        Ok(())
    }

    async fn server_identity(&mut self) -> Result<String> {
        let facts = self.query("SELECT @@hostname, @@port, @@datadir").await?;
        Ok(facts
            .into_iter()
            .flatten()
            .flatten()
            .collect::<Vec<_>>()
            .join("/"))
    }

    async fn session(&mut self) -> Result<Option<u64>> {
        Ok(self.value("SELECT connection_id()").await?.parse().ok())
    }

    async fn is_working_for(&mut self, session: u64) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM information_schema.processlist WHERE id = {session} \
             AND command <> 'Sleep' AND coalesce(state, '') NOT REGEXP ' (client|net)$'"
        );
        Ok(!self.query(&sql).await?.is_empty())
    }

    /// Without the performance schema, no server says who holds a lock, so this names the suspects.
    async fn blocker_of(&mut self, session: u64) -> Result<Option<String>> {
        let own = format!(
            "SELECT state, left(info, 200) FROM information_schema.processlist WHERE id = {session}"
        );
        let [state, statement] = self
            .catalog()
            .rows(&own)
            .await?
            .pop()
            .unwrap_or_default()
            .map(Option::unwrap_or_default);
        let open = "SELECT trx_mysql_thread_id, trx_state, timestampdiff(second, trx_started, convert_tz(now(), @@time_zone, 'SYSTEM')) \
        FROM information_schema.innodb_trx ORDER BY trx_started";
        // That takes the privilege PROCESS.
        let open = self
            .catalog()
            .rows(open)
            .await
            .unwrap_or_default()
            .into_iter()
            .map(|row| row.map(Option::unwrap_or_default));
        let (own, others): (Vec<[String; 3]>, Vec<_>) =
            open.partition(|row| row[0] == session.to_string());
        let lock = match state.strip_prefix("Waiting for ") {
            Some(lock) if lock.ends_with("lock") => lock,
            _ if own.iter().any(|row| row[1] == "LOCK WAIT") => "row lock",
            _ => return Ok(None),
        };
        // What follows may be a row's values.
        let start = statement
            .split(['(', '\'', '=', '\n'])
            .next()
            .unwrap_or_default()
            .trim();
        let oldest = others.first().map(|[id, _, age]| {
            format!(", where the oldest open transaction is that of session {id}, {age} s old")
        });
        Ok(Some(format!(
            "a {lock} in \"{start}\"{}",
            oldest.unwrap_or_default()
        )))
    }

    async fn end_session(&mut self, session: u64) -> Result<()> {
        const UNKNOWN_SESSION: &str = "1094";
        match self.execute(&format!("KILL {session}")).await {
            Err(error) if error.code.as_deref() == Some(UNKNOWN_SESSION) => Ok(()),
            outcome => outcome,
        }
    }
}

#[async_trait]
impl Catalog for Session {
    async fn list_tables(&mut self) -> Result<Vec<TableName>> {
        self.catalog()
            .names(
                "SELECT table_schema, table_name FROM information_schema.tables \
             WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') \
             AND table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')",
            )
            .await
    }

    async fn describe_table(&mut self, name: &TableName) -> Result<Option<Description>> {
        self.catalog().table(name).await
    }

    async fn describe_tables(&mut self, names: &BTreeSet<TableName>) -> Result<Descriptions> {
        self.catalog().tables(names).await
    }

    async fn comment_on(&mut self, name: &TableName) -> Result<Option<String>> {
        self.catalog().comment_on(name).await
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Description> {
        self.result_of(sql).await
    }

    async fn has_namespace(&mut self, name: &TableName) -> Result<bool> {
        let database = SYNTAX.string(name.database.as_deref().unwrap_or_default());
        let sql =
            format!("SELECT 1 FROM information_schema.schemata WHERE schema_name = {database}");
        Ok(!self.query(&sql).await?.is_empty())
    }

    async fn add_details(&mut self, tables: &mut [&mut Table]) -> Result<()> {
        details::add(self, tables).await
    }

    async fn other_objects(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        details::other_objects(self, tables).await
    }

    async fn references_to(&mut self, parents: &[TableName]) -> Result<Vec<Reference>> {
        self.catalog().references_to(parents).await
    }
}

#[async_trait]
impl TableReader for Session {
    async fn open_snapshot(
        &mut self,
        _: Option<&str>,
        selects: &[String],
    ) -> Result<Option<String>> {
        let begin = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
        self.execute(begin).await?;
        self.probe(selects).await.map(|()| None)
    }

    /// Any word of a query may name a table, so all that do are locked.
    async fn hold_writes(&mut self, selects: &[String]) -> Result<bool> {
        let words = selects
            .iter()
            .flat_map(|select| words(select, SYNTAX.family));
        let names = BTreeSet::from_iter(words.map(|word| SYNTAX.string(&Syntax::unquote(word))));
        let names = Vec::from_iter(names).join(", ");
        let sql = format!(
            "SELECT table_schema, table_name, (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine) \
             FROM information_schema.tables t WHERE table_name IN ({names}) AND table_schema IN (database(), {names})"
        );
        let mut locks = Vec::new();
        for [database, table, has_transactions] in self.catalog().rows(&sql).await? {
            // No snapshot would outlast the lock.
            if has_transactions.as_deref() == Some("NO") {
                return Ok(false);
            }
            let name = TableName {
                database,
                schema: None,
                table: table.unwrap_or_default(),
            };
            locks.push(format!("{} READ", SYNTAX.table(&name)));
        }
        // Writers queue behind the lock while it waits, so it does not wait long.
        match self
            .execute(&format!(
                "SET lock_wait_timeout = 1; LOCK TABLES {}",
                locks.join(", ")
            ))
            .await
        {
            Err(error) if error.kind == ErrorKind::Rejected => {
                log::info(error.within("locking the tables for a moment"));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// NOW() is each statement's own, so a transaction counts once it writes. A replica does not
    /// show those of its primary.
    async fn open_transactions(&mut self) -> Result<Option<Vec<String>>> {
        let appliers = "SELECT count(*) FROM information_schema.processlist WHERE user = 'system user' \
                        AND (command LIKE 'Slave%' OR state REGEXP 'relay log|source|master')";
        if self.value(appliers).await? != "0" {
            return Ok(None);
        }
        self.transactions("trx_id", "trx_rows_modified > 0 OR trx_state = 'LOCK WAIT'")
            .await
    }

    async fn read(&mut self, read: &Read<'_>, buffer: &mut RowBuffer) -> Result<()> {
        packing::read(&mut self.wire, read, self.zero_dates, buffer).await
    }
}

#[async_trait]
impl TableWriter for Session {
    /// A value that is only rounded gets a note, and any other a warning.
    async fn allow_rounding(&mut self) -> Result<()> {
        self.execute("SET sql_notes = 0").await
    }

    async fn stream_for(&mut self, _: &[Binding]) -> Result<Option<Stream>> {
        Ok(self.may_load.then_some(Stream::Text))
    }

    async fn write(&mut self, sql: &Statement, columns: &[Binding], rows: &Batch) -> Result<u64> {
        match sql.stream {
            Some(_) => self.load(&sql.text(), columns, rows).await,
            None => {
                self.run_with_literals(sql, columns, rows, SCRIPT_ROWS, rendering::literal)
                    .await
            }
        }
    }

    async fn defer_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        self.execute("SET foreign_key_checks = 0").await
    }

    /// The server never goes back to check, so this looks for orphans itself.
    async fn check_foreign_keys(&mut self, keys: &[(TableName, ForeignKey)]) -> Result<()> {
        self.execute("SET foreign_key_checks = 1").await?;
        for (table, key) in keys {
            let orphan = self
                .query(&key.orphan_query(&SYNTAX, table, &key.parent))
                .await?
                .pop();
            orphan.map_or(Ok(()), |values| {
                Err(Error::rejected(1452, key.broken_by(table, values)))
            })?;
        }
        Ok(())
    }
}

#[async_trait]
impl TwoPhase for Session {
    /// The server's locks cannot be shared, so each sharer takes one that ends in its own id.
    async fn lock(&mut self, name: u64, sharing: Sharing) -> Result<()> {
        let own = if sharing == Sharing::Shared {
            "connection_id()"
        } else {
            "''"
        };
        let sql = format!("SELECT get_lock(concat('sinkc-{name:x}-', {own}), 3600)");
        while self.value(&sql).await? != "1" {}
        Ok(())
    }

    async fn sharers(&mut self, name: u64) -> Result<Vec<u64>> {
        let sql = format!(
            "SELECT id FROM information_schema.processlist \
             WHERE is_used_lock(concat('sinkc-{name:x}-', id)) IS NOT NULL"
        );
        let ids = self.query(&sql).await?.into_iter().flatten();
        Ok(ids.filter_map(|id| id?.parse().ok()).collect())
    }

    async fn can_prepare(&mut self, _: usize) -> Result<bool> {
        // Older servers roll a prepared branch back when its connection ends.
        let first = if self.is_mariadb {
            (10, 5, 2)
        } else {
            (5, 7, 7)
        };
        if self.wire.version < first {
            return Ok(false);
        }
        match self.prepared().await {
            Err(error) if error.code.as_deref() == Some(UNKNOWN_SYNTAX) => Ok(false),
            Err(error) if error.kind == ErrorKind::Rejected => {
                let account = self.value("SELECT current_user()").await?;
                let error = error.within("listing prepared transactions");
                Err(error.advise(grant("XA_RECOVER_ADMIN", &account)))
            }
            outcome => outcome.map(|_| true),
        }
    }

    async fn prepared(&mut self) -> Result<Vec<String>> {
        let rows = self.query("XA RECOVER").await?.into_iter();
        Ok(rows.filter_map(|mut row| row.pop()?).collect())
    }
}
