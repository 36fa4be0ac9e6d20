//! Swaps staging tables in with one RENAME TABLE. Views and grants go by name, and so stay.

use std::collections::BTreeSet;

use sinkc_connector::async_trait;
use sinkc_connector::database::{Catalog, Description, Reference, SqlSession, Swap, TableReload};
use sinkc_model::Result;
use sinkc_model::error::ErrorKind;
use sinkc_model::schema::{Index, TableName};
use sinkc_model::sql::Syntax;

use crate::connection::{SYNTAX, Session};
use crate::details::Definition;

/// It starts like a staging table's, so that the next reload drops it if this one cannot.
fn aside(staging: &TableName) -> String {
    SYNTAX.table(&TableName {
        table: format!("{}old", staging.table),
        ..staging.clone()
    })
}

/// Triggers would follow the old table, and a constraint's name cannot be had twice.
fn loss(
    found: &Description,
    is_remade: impl Fn(&TableName) -> bool,
    keeps_check_names: bool,
) -> Option<String> {
    let (table, name) = (&found.table, &found.table.name);
    let has_own_name = |own: &&String| {
        let check = own.strip_prefix("the constraint ");
        !keeps_check_names
            && check.is_some_and(|check| !check.starts_with(&format!("{}_chk_", name.table)))
    };
    if let Some(own) = found.interceptors.first() {
        Some(format!("a swap would lose {} of {name}", own.name))
    } else if let Some(key) = table
        .foreign_keys
        .iter()
        .find(|key| !is_remade(&key.parent))
    {
        Some(format!(
            "a swap would lose the foreign key {} of {name}",
            key.name
        ))
    } else {
        let check = table.other_objects.iter().find(has_own_name)?;
        Some(format!("a swap would rename {check} of {name}"))
    }
}

impl Session {
    /// Whether this user may create, rename and drop any table in the database.
    async fn may_swap_in(&mut self, database: &str) -> Result<bool> {
        let granted = |level: &str, condition: &str| {
            format!(
                "SELECT privilege_type FROM information_schema.{level}_privileges \
                 WHERE CAST(replace(grantee, char(39), space(0)) AS BINARY) = CAST(current_user() AS BINARY){condition}"
            )
        };
        let in_database = format!(" AND {} LIKE table_schema", SYNTAX.string(database));
        let sql = format!(
            "{} UNION {}",
            granted("user", ""),
            granted("schema", &in_database)
        );
        let held = self.query(&sql).await?.concat();
        Ok(["CREATE", "ALTER", "DROP", "INSERT", "SELECT"]
            .iter()
            .all(|own| held.contains(&Some((*own).to_owned()))))
    }

    /// OceanBase and TiDB only imitate InnoDB.
    async fn lists_transactions(&mut self) -> Result<bool> {
        match self
            .query("SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'INNODB_TRX'")
            .await
        {
            Err(error) if error.kind == ErrorKind::Rejected => Ok(false),
            found => Ok(!found?.is_empty()),
        }
    }

    /// Gives a staging table with the job's own definition the other indexes whose columns it still has.
    async fn add_indexes(&mut self, Swap { table, staging, .. }: &Swap) -> Result<()> {
        let old = self.describe_table(table).await?.unwrap_or_default().table;
        let new = self
            .describe_table(staging)
            .await?
            .unwrap_or_default()
            .table;
        let definition = Definition::of_each(self, &[table])
            .await?
            .pop()
            .unwrap_or_default();
        let is_alike = |one: &Index, other: &Index| {
            one.name == other.name
                || one.is_plain() && (&one.columns, one.unique) == (&other.columns, other.unique)
        };
        for index in old.indexes.iter().filter(|own| own.name != "PRIMARY") {
            let is_wanted = index
                .columns
                .iter()
                .all(|name| new.position(name).is_some())
                && !new.indexes.iter().any(|other| is_alike(index, other));
            let Some(line) = definition.index(&index.name).filter(|_| is_wanted) else {
                continue;
            };
            match self
                .execute(&format!("ALTER TABLE {} ADD {line}", SYNTAX.table(staging)))
                .await
            {
                // Its expression has lost a column.
                Err(error)
                    if error.kind == ErrorKind::Rejected
                        && error.code.as_deref() == Some("1054") => {}
                outcome => outcome
                    .map_err(|error| error.within(format_args!("the index {}", index.name)))?,
            }
        }
        Ok(())
    }
}

#[async_trait]
impl TableReload for Session {
    async fn swap_obstacle(
        &mut self,
        tables: &[&Description],
        remakes_constraints: bool,
    ) -> Result<Option<String>> {
        let names = Vec::from_iter(tables.iter().map(|own| own.table.name.clone()));
        let is_remade = |name: &TableName| remakes_constraints && names.contains(name);
        let keeps_check_names = self.is_mariadb || remakes_constraints;
        if let Some(loss) = tables
            .iter()
            .find_map(|own| loss(own, is_remade, keeps_check_names))
        {
            return Ok(Some(loss));
        }
        // Their foreign keys would follow the old table.
        let references = self.references_to(&names).await?;
        if let Some(Reference { child, parent }) =
            references.iter().find(|own| !is_remade(&own.child))
        {
            return Ok(Some(format!("{child} has a foreign key to {parent}")));
        }
        if !self.lists_transactions().await? {
            return Ok(Some(
                "this server does not list its transactions".to_owned(),
            ));
        }
        if let Some(found) = tables.iter().find(|own| own.hides_triggers) {
            let name = &found.table.name;
            return Ok(Some(format!(
                "without the privilege TRIGGER, this user cannot see whether {name} has triggers"
            )));
        }
        let mut databases = BTreeSet::new();
        for name in names.iter().filter(|own| databases.insert(&own.database)) {
            if !self
                .may_swap_in(name.database.as_deref().unwrap_or_default())
                .await?
            {
                return Ok(Some(format!(
                    "this user may not create, alter and drop tables beside {name}"
                )));
            }
        }
        Ok(None)
    }

    async fn create_staging(&mut self, swap: &Swap, statements: &[String]) -> Result<()> {
        let twin = format!(
            "CREATE TABLE {} LIKE {}",
            SYNTAX.table(&swap.staging),
            SYNTAX.table(&swap.table)
        );
        self.execute(&if swap.is_twin {
            twin
        } else {
            statements.join(";\n")
        })
        .await
    }

    /// Those of the sessions that are in this database or in none, since the server does not say which
    /// tables a transaction will read. At a lower level of isolation, each statement has its own snapshot.
    async fn open_snapshots(&mut self, database: Option<&str>) -> Result<Option<Vec<String>>> {
        let condition = format!(
            "trx_isolation_level = 'REPEATABLE READ' AND trx_mysql_thread_id IN (\
             SELECT id FROM information_schema.processlist WHERE coalesce(db = {}, user <> 'system user'))",
            SYNTAX.string(database.unwrap_or_default())
        );
        self.transactions(
            "concat('the transaction of session ', trx_mysql_thread_id, ' since ', trx_started)",
            &condition,
        )
        .await
    }

    async fn swap(&mut self, swaps: &[Swap], round: u32) -> Result<()> {
        for swap in swaps.iter().filter(|own| !own.is_twin && round == 0) {
            self.add_indexes(swap).await?;
        }
        let pair = |Swap { table, staging, .. }: &Swap| {
            format!(
                "{0} TO {1}, {2} TO {0}",
                SYNTAX.table(table),
                aside(staging),
                SYNTAX.table(staging)
            )
        };
        let pairs = Vec::from_iter(swaps.iter().map(pair)).join(", ");
        let old = Vec::from_iter(swaps.iter().map(|own| aside(&own.staging))).join(", ");
        // A second is the least that it can wait.
        self.execute("SET @sinkc_wait = @@lock_wait_timeout, lock_wait_timeout = 1")
            .await?;
        let renamed = self.execute(&format!("RENAME TABLE {pairs}")).await;
        let restored = self.execute("SET lock_wait_timeout = @sinkc_wait").await;
        renamed.and(restored)?;
        self.execute(&format!(
            "SET foreign_key_checks = 0; DROP TABLE {old}; SET foreign_key_checks = 1"
        ))
        .await
    }

    /// It sets off no cascade.
    async fn delete_rows(&mut self, tables: &[TableName], _: &Syntax) -> Result<()> {
        let deletes = String::from_iter(
            tables
                .iter()
                .map(|name| format!("DELETE FROM {}; ", SYNTAX.table(name))),
        );
        self.execute(&format!("SET @sinkc_checks = @@foreign_key_checks, foreign_key_checks = 0; {deletes}SET foreign_key_checks = @sinkc_checks")).await
    }
}
