//! Adds the checks and foreign keys that the targets lack, once all their rows are there.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use futures_util::FutureExt;
use sinkc_connector::database::Connection;
use sinkc_model::plan::Constraint;
use sinkc_model::schema::{ForeignKey, Table, TableName};
use sinkc_model::sql::{Family, Syntax};
use sinkc_model::{Error, Result};
use tokio::sync::Mutex;

use super::connections::{ConnectionPool, run_all};
use super::database::SinkDatabase;
use crate::mapping::TableMapping;

/// Fails if a row of `child` has a key that `parent` lacks.
pub async fn check_orphans(
    syntax: &Syntax,
    child: &TableName,
    key: &ForeignKey,
    parent: &TableName,
    connection: &mut dyn Connection,
) -> Result<()> {
    let mut key = key.clone();
    // SQLite may leave the primary key's columns unnamed.
    if key.parent_columns.iter().all(String::is_empty) {
        key.parent_columns = connection
            .describe_table(parent)
            .await?
            .unwrap_or_default()
            .table
            .primary_key;
    }
    let orphan = connection
        .query(&key.orphan_query(syntax, child, parent))
        .await?
        .pop();
    orphan.map_or(Ok(()), |values| {
        Err(Error::failed(key.broken_by(child, values)))
    })
}

/// The statement that adds it.
pub fn add_constraint(mapping: &TableMapping, constraint: &Constraint, syntax: &Syntax) -> String {
    let (table, name) = (
        mapping.target(),
        syntax.name(&mapping.own_name(&constraint.name)),
    );
    let definition = constraint.definition.about(syntax, slice::from_ref(table));
    format!(
        "ALTER TABLE {} ADD CONSTRAINT {name} {definition}",
        syntax.table(table)
    )
}

fn has(table: &Table, mapping: &TableMapping, constraint: &Constraint) -> bool {
    match &constraint.key {
        Some((key, _)) => table.foreign_keys.iter().any(|own| {
            own.columns == key.columns && own.parent.table.eq_ignore_ascii_case(&key.parent.table)
        }),
        None => table.other_objects.contains(&format!(
            "the constraint {}",
            mapping.own_name(&constraint.name)
        )),
    }
}

/// The tables that a server may lock to give this one its constraints: itself and its parents. Two
/// that share one take turns, or they could deadlock.
fn locked_names(mapping: &TableMapping, table: &Table) -> BTreeSet<String> {
    let planned = mapping
        .plan
        .definition
        .constraints
        .iter()
        .filter_map(|own| Some(&own.key.as_ref()?.0));
    let parents = planned.chain(&table.foreign_keys).map(|key| &key.parent);
    parents
        .chain([&table.name])
        .map(|name| name.table.to_lowercase())
        .collect()
}

impl SinkDatabase {
    /// It adds all that it can before it fails for the others.
    pub(super) async fn add_constraints(&self, pool: &ConnectionPool<'_>) -> Result<()> {
        let mappings = self
            .targets
            .iter()
            .map(|own| &own.mapping)
            .filter(|own| !own.plan.definition.constraints.is_empty());
        let names = BTreeSet::from_iter(mappings.clone().map(|own| own.target().clone()));
        let mut found = pool.take().await?.describe_tables(&names).await?;
        let tables = Vec::from_iter(
            mappings.filter_map(|own| Some((own, found.remove(own.target())?.table))),
        );
        let touched = Vec::from_iter(
            tables
                .iter()
                .map(|(mapping, table)| locked_names(mapping, table)),
        );
        let locks =
            BTreeMap::from_iter(touched.iter().flatten().map(|name| (name, Mutex::new(()))));
        let failures = Mutex::new(BTreeSet::new());
        let tasks = tables
            .iter()
            .zip(&touched)
            .map(|((mapping, table), touched)| {
                async {
                    let mut held = Vec::new();
                    for name in touched.iter() {
                        held.push(locks[name].lock().await);
                    }
                    let connection = &mut *pool.take().await?;
                    for constraint in mapping
                        .plan
                        .definition
                        .constraints
                        .iter()
                        .filter(|own| !has(table, mapping, own))
                    {
                        match self.add(mapping, constraint, connection).await {
                            Err(error) if !self.jdbc.database.is_transient(&error) => {
                                let failure =
                                    format!("{} of {}: {error}", constraint.name, mapping.target());
                                failures.lock().await.insert(failure);
                            }
                            outcome => outcome?,
                        }
                    }
                    Ok(())
                }
                .boxed()
            });
        run_all(tasks.collect()).await?;
        let failures = Vec::from_iter(failures.into_inner());
        match failures.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(format!(
                "all rows are loaded, but these constraints could not be added. The next run tries again\n  {}",
                failures.join("\n  ")
            ))),
        }
    }

    async fn add(
        &self,
        mapping: &TableMapping,
        constraint: &Constraint,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let syntax = &self.jdbc.database.syntax;
        let sql = add_constraint(mapping, constraint, syntax);
        let Some((key, _)) = constraint
            .key
            .as_ref()
            .filter(|_| syntax.family == Family::Mysql)
        else {
            return connection.execute(&sql).await;
        };
        // To check the key itself, MySQL would copy the table.
        check_orphans(syntax, mapping.target(), key, &key.parent, connection).await?;
        connection.execute("SET foreign_key_checks = 0").await?;
        let added = connection.execute(&sql).await;
        added.and(connection.execute("SET foreign_key_checks = 1").await)
    }
}
