//! The moment at which the new rows take the place of the old.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::slice;
use std::time::Duration;

use sinkc_connector::database::{Connection, Purpose, Swap};
use sinkc_connector::failpoint;
use sinkc_connector::retry::back_off;
use sinkc_connector::waits::waiting_for;
use sinkc_model::Result;
use sinkc_model::schema::{ForeignKey, TableName};
use sinkc_model::sql::Family;
use tokio::time::sleep;

use crate::sink::constraints::check_orphans;
use crate::sink::database::SinkDatabase;

const GLANCE: Duration = Duration::from_millis(120);

impl SinkDatabase {
    pub(in crate::sink) async fn drop_table(
        &self,
        name: &TableName,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        connection
            .execute(
                &self
                    .jdbc
                    .statements
                    .drop
                    .about(&self.jdbc.database.syntax, slice::from_ref(name)),
            )
            .await
    }

    pub(in crate::sink) async fn drop_staging(&self) -> Result<()> {
        let swaps = Vec::from_iter(self.targets.iter().filter_map(|own| own.mapping.swap()));
        if swaps.is_empty() {
            return Ok(());
        }
        let mut connection = self.remote.connect(Purpose::Write).await?;
        for Swap { staging, .. } in swaps {
            if connection.comment_on(staging).await?.is_some() {
                self.drop_table(staging, &mut *connection).await?;
            }
        }
        Ok(())
    }

    /// Each comes with the index in the plan of the table to blame.
    pub(in crate::sink) async fn swap(
        &self,
        swaps: Vec<(usize, Swap)>,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let Some(blamed) = swaps.first().map(|own| own.0) else {
            return Ok(());
        };
        let swaps = BTreeMap::from_iter(swaps.into_iter().map(|(_, own)| (own.table.clone(), own)));
        let names = Vec::from_iter(swaps.keys().take(5).map(ToString::to_string)).join(", ");
        let work = async {
            self.check_staged_rows(&swaps, connection).await?;
            for database in BTreeSet::from_iter(swaps.keys().map(|own| own.database.as_deref())) {
                await_older_snapshots(database, &names, connection).await?;
            }
            failpoint::after("staging").await;
            let swaps = Vec::from_iter(swaps.into_values());
            let attempts = async {
                for round in 0.. {
                    match connection.swap(&swaps, round).await {
                        Err(error) if self.jdbc.database.is_lock_wait(&error) => {
                            back_off(round.min(4)).await
                        }
                        outcome => return outcome,
                    }
                }
                Ok(())
            };
            waiting_for(
                || {
                    format!(
                        "a moment in which no transaction uses {names}, to swap in the new rows"
                    )
                },
                attempts,
            )
            .await
        };
        work.await.map_err(|error| {
            error
                .within(format_args!("{names} keeps its old rows"))
                .blame(blamed)
        })?;
        failpoint::after("swap").await;
        Ok(())
    }

    /// The foreign keys that other tables have to these, each with its own table.
    async fn keys_to(
        &self,
        names: &[TableName],
        connection: &mut dyn Connection,
    ) -> Result<Vec<(TableName, ForeignKey)>> {
        let children = connection
            .references_to(names)
            .await?
            .into_iter()
            .map(|own| own.child);
        let outsiders = children.filter(|own| !names.contains(own)).collect();
        let found = connection.describe_tables(&outsiders).await?.into_values();
        let keys = found.flat_map(|own| {
            own.table
                .foreign_keys
                .into_iter()
                .map(move |key| (own.table.name.clone(), key))
        });
        Ok(keys
            .filter(|(_, key)| names.contains(&key.parent))
            .collect())
    }

    /// PostgreSQL checks the foreign keys by itself. SQLite's are a promise only to its other clients,
    /// which the job's own tables need not keep.
    async fn check_staged_rows(
        &self,
        swaps: &BTreeMap<TableName, Swap>,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let syntax = &self.jdbc.database.syntax;
        let written = |name: &TableName| {
            self.targets
                .iter()
                .map(|own| &own.mapping)
                .find(|own| name.stands_for(own.target()))
                .map_or(name.clone(), |own| own.name.clone())
        };
        for mapping in self
            .targets
            .iter()
            .map(|own| &own.mapping)
            .filter(|own| own.swap().is_some() && syntax.family == Family::Mysql)
        {
            for (key, _) in mapping
                .plan
                .definition
                .constraints
                .iter()
                .flat_map(|own| &own.key)
            {
                check_orphans(
                    syntax,
                    &mapping.name,
                    key,
                    &written(&key.parent),
                    connection,
                )
                .await?;
            }
        }
        if syntax.family != Family::Postgres {
            for (child, key) in self
                .keys_to(&Vec::from_iter(swaps.keys().cloned()), connection)
                .await?
            {
                check_orphans(
                    syntax,
                    &child,
                    &key,
                    &swaps[&key.parent].staging,
                    connection,
                )
                .await?;
            }
        }
        Ok(())
    }

    pub(in crate::sink) async fn delete_old_rows(
        &self,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let deleted = connection
            .delete_rows(&self.replaced, &self.jdbc.database.syntax)
            .await;
        deleted.map_err(|error| error.within("deleting the old rows"))
    }

    /// Fails if the transaction would leave another table's rows without their parents.
    pub(in crate::sink) async fn check_outsiders(
        &self,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        for (child, key) in self.keys_to(&self.replaced, connection).await? {
            check_orphans(
                &self.jdbc.database.syntax,
                &child,
                &key,
                &key.parent,
                connection,
            )
            .await?;
        }
        Ok(())
    }
}

/// A transaction that began during the load would see only some of the staged rows.
async fn await_older_snapshots(
    database: Option<&str>,
    names: &str,
    connection: &mut dyn Connection,
) -> Result<()> {
    let mut open = connection
        .open_snapshots(database)
        .await?
        .unwrap_or_default();
    while let Some(oldest) = open.first().cloned() {
        let wait = async {
            while open.contains(&oldest) {
                sleep(GLANCE).await;
                let still = connection
                    .open_snapshots(database)
                    .await?
                    .unwrap_or_default();
                open.retain(|own| still.contains(own));
            }
            Result::Ok(())
        };
        waiting_for(
            || format!("the end of {oldest}, which could otherwise see {names} half loaded"),
            wait,
        )
        .await?;
    }
    Ok(())
}
