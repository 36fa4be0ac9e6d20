//! Swaps a staging table in, and gives it all that the old table had.

use sinkc_connector::async_trait;
use sinkc_connector::database::{Description, SqlSession, Swap, TableReload};
use sinkc_model::Result;
use sinkc_model::schema::TableName;
use sinkc_model::sql::Syntax;

use crate::catalog::{SystemCatalog, about_table, oid};
use crate::connection::Session;

const SYNTAX: Syntax = Syntax::POSTGRES;
/// The server then qualifies every name in the statements that it makes up.
const BARE_PATH: &str = "SELECT 1 WHERE set_config('search_path', 'pg_catalog', true) = ''";
/// It is under the usual `deadlock_timeout`, so that sinkc gives way rather than a reader.
const LONGEST_LOCK_MILLISECONDS: u32 = 800;

/// The start of a query about these swaps.
fn about(swaps: &[Swap]) -> String {
    let row = |swap: &Swap| {
        format!(
            "({}, {}, {})",
            oid(&swap.table),
            oid(&swap.staging),
            swap.is_twin
        )
    };
    format!(
        "WITH swaps (old, new, is_twin) AS (VALUES {})\n{}",
        Vec::from_iter(swaps.iter().map(row)).join(", "),
        include_str!("indexes.sql")
    )
}

impl Session {
    /// The first value of each row.
    async fn statements(&mut self, query: &str) -> Result<Vec<String>> {
        let rows = self.query(&format!("{BARE_PATH}; {query}")).await?;
        Ok(rows
            .into_iter()
            .filter_map(|row| row.into_iter().next()?)
            .collect())
    }

    async fn run_all(&mut self, statements: &[String]) -> Result<()> {
        for sql in statements {
            self.execute(sql)
                .await
                .map_err(|error| error.within(sql.lines().next().unwrap_or_default()))?;
        }
        Ok(())
    }

    async fn swap_in_transaction(&mut self, swaps: &[Swap], round: u32) -> Result<()> {
        let patience = (100 * (round + 1)).min(LONGEST_LOCK_MILLISECONDS);
        // Autovacuum gives way only after `deadlock_timeout`, so a lock that holds up no reader or writer waits that long.
        let tables = swaps.iter().flat_map(|own| [&own.table, &own.staging]);
        self.execute(&format!(
            "BEGIN; SELECT set_config('lock_timeout', (setting::bigint + 1000)::text, true) FROM pg_settings WHERE name = 'deadlock_timeout'; \
             LOCK {} IN SHARE UPDATE EXCLUSIVE MODE; SET LOCAL lock_timeout = {patience}",
            Vec::from_iter(tables.map(|own| SYNTAX.table(own))).join(", ")
        )).await?;
        let script = self
            .statements(&format!("{}{}", about(swaps), include_str!("swap.sql")))
            .await?;
        // Checking the foreign keys is wasted while a long transaction has the tables.
        if let Some(lock) = script
            .iter()
            .find(|sql| sql.starts_with("LOCK"))
            .filter(|_| round > 0)
        {
            self.execute(&format!("SAVEPOINT trial; {lock}; ROLLBACK TO trial"))
                .await?;
        }
        self.run_all(&script).await?;
        for Swap { table, staging, .. } in swaps {
            let wanted = format!(
                "WITH wanted (relation, prefix) AS (VALUES ({}, {}::text))",
                oid(table),
                SYNTAX.string(&staging.table)
            );
            let renames = self
                .statements(&format!("{wanted}\n{}", include_str!("names.sql")))
                .await?;
            self.run_all(&renames).await?;
        }
        self.commit().await
    }
}

#[async_trait]
impl TableReload for Session {
    async fn swap_obstacle(&mut self, tables: &[&Description], _: bool) -> Result<Option<String>> {
        let names = Vec::from_iter(tables.iter().map(|own| &own.table.name));
        let clauses = SystemCatalog(self)
            .ask_of_each(&names, &about_table(include_str!("obstacle.sql")))
            .await?;
        let obstacle = names
            .iter()
            .zip(clauses)
            .find_map(|(name, clause)| Some(format!("{name} {}", clause?)));
        if obstacle.is_some()
            || self
                .value("SELECT to_regclass('pg_publication')")
                .await?
                .is_none()
        {
            return Ok(obstacle);
        }
        // Its subscribers need the rows, and know no staging table.
        let published = self.query("SELECT schemaname, tablename, min(pubname::text) FROM pg_publication_tables GROUP BY 1, 2").await?;
        Ok(published.into_iter().find_map(|row| {
            let [schema, table, publication] = row.try_into().ok()?;
            let name = names
                .iter()
                .find(|own| own.schema == schema && Some(&own.table) == table.as_ref())?;
            Some(format!("{name} is in the publication {}", publication?))
        }))
    }

    async fn create_staging(&mut self, swap: &Swap, statements: &[String]) -> Result<()> {
        let (table, staging) = (oid(&swap.table), SYNTAX.table(&swap.staging));
        let twin = format!(
            "SELECT format('CREATE %sTABLE %s (LIKE %s INCLUDING ALL)%s', CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, {}, \
             oid::regclass, ' WITH (' || array_to_string(reloptions, ', ') || ')'), \
             format('COMMENT ON TABLE %s IS %L', {0}, obj_description(oid, 'pg_class')) FROM pg_class WHERE oid = {table}",
            SYNTAX.string(&staging)
        );
        let statements = match swap.is_twin {
            true => self
                .query(&twin)
                .await?
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            false => statements.to_vec(),
        };
        self.execute(&format!("BEGIN; {}", statements.join("\n;\n")))
            .await?;
        // Default privileges could show its rows to those who may not see the table's.
        let revocations = self.statements(&format!(
            "SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) \
             FROM pg_class, aclexplode(relacl) WHERE oid = {} AND grantee <> relowner",
            oid(&swap.staging)
        )).await?;
        self.run_all(&revocations).await?;
        self.commit().await
    }

    async fn open_snapshots(&mut self, _: Option<&str>) -> Result<Option<Vec<String>>> {
        let sql = "SELECT format('the transaction of process %s, which sees the rows as of %s', pid, backend_xmin) FROM pg_stat_activity \
            WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL AND backend_xmin IS NOT NULL \
            AND query !~* '^\\s*(vacuum|start_replication)'";
        Ok(Some(
            self.query(sql)
                .await?
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
        ))
    }

    async fn swap(&mut self, swaps: &[Swap], round: u32) -> Result<()> {
        let additions = self
            .statements(&format!(
                "{}{}",
                about(swaps),
                include_str!("added_indexes.sql")
            ))
            .await?;
        self.run_all(&additions).await?;
        let outcome = self.swap_in_transaction(swaps, round).await;
        if outcome.is_err() {
            let _ = self.roll_back().await;
        }
        outcome
    }

    /// In one statement, since their foreign keys may form a cycle.
    async fn delete_rows(&mut self, tables: &[TableName], _: &Syntax) -> Result<()> {
        let mut deletes = Vec::from_iter(
            tables
                .iter()
                .map(|name| format!("DELETE FROM {}", SYNTAX.table(name))),
        );
        let last = deletes.pop().unwrap_or_default();
        let others = Vec::from_iter(
            deletes
                .iter()
                .enumerate()
                .map(|(at, sql)| format!("d{at} AS ({sql})")),
        )
        .join(", ");
        self.execute(&if deletes.is_empty() {
            last
        } else {
            format!("WITH {others} {last}")
        })
        .await
    }
}
