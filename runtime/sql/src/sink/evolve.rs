//! Alters a target after its source's schema has changed. Doing so twice does no harm.

use std::slice;

use sinkc_connector::database::Connection;
use sinkc_connector::failpoint;
use sinkc_model::checkpoint::{Change, ancestor};
use sinkc_model::schema::{Column, Table, TableName, is_retyped};
use sinkc_model::sql::Template;
use sinkc_model::{Error, Result, log};

use super::preflight::Preflight;
use crate::mapping::{TableMapping, find_column};

pub fn key_changed(table: &TableName) -> Error {
    Error::failed(format!(
        "the key of {table} has changed. Start over with --fresh and RECREATE_SCHEMA"
    ))
}

impl Preflight {
    pub(super) async fn evolve(
        &self,
        mapping: &TableMapping,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let (Some(change), Some(schema)) = (&mapping.cdc.change, mapping.source.captured()) else {
            return Ok(());
        };
        let (jdbc, mut statements) = (&self.sink.jdbc, Vec::new());
        if mapping.cdc.is_copied_again {
            let is_tied = mapping.is_shared
                || mapping.query.is_some()
                || connection
                    .referrers(&mapping.name)
                    .await?
                    .iter()
                    .any(|other| *other != mapping.name);
            if is_tied {
                return Err(Error::failed(format!(
                    "{} must be copied again, but its target is shared, has foreign keys to it or \
                     is behind a query. Alter the target, and start over with --fresh and DROP_DATA",
                    mapping.upstream
                )));
            }
            statements.push(jdbc.statements.empty.clone());
        }
        let old_key = schema
            .primary_key
            .iter()
            .map(|name| ancestor(change, name).map(|old| &old.name));
        if old_key.ne(change.before.primary_key.iter().map(Some)) {
            return Err(key_changed(&mapping.upstream));
        }
        // Another source table's change may have altered it since the preflight check.
        if mapping.query.is_none()
            && let Some(found) = connection.describe_table(&mapping.name).await?
        {
            statements.extend(self.alterations(mapping, change, schema, &found.table));
        }
        for statement in statements {
            let sql = statement.about(&jdbc.database.syntax, slice::from_ref(&mapping.name));
            log::info(&sql);
            connection
                .execute(&sql)
                .await
                .map_err(|error| error.within(&sql))?;
            failpoint::after("alteration").await;
        }
        Ok(())
    }

    fn alterations(
        &self,
        mapping: &TableMapping,
        change: &Change,
        schema: &Table,
        target: &Table,
    ) -> Vec<Template> {
        let (jdbc, mut statements) = (&self.sink.jdbc, Vec::new());
        let find = |name: &str| {
            find_column(jdbc, target, &jdbc.case.apply(name)).map(|at| &target.columns[at])
        };
        let quoted = |name: &str| jdbc.database.syntax.name(name);
        let mut indexes = target.indexes.clone();
        let mut drop = |column: &Column, name: &str| {
            let own = indexes.extract_if(.., |index| index.columns.contains(&column.name));
            let first = own.filter_map(|index| jdbc.statements.drop_index(&quoted(&index.name)));
            Vec::from_iter(first.chain([jdbc.statements.drop_column(&quoted(name))]))
        };
        let ancestors: Vec<_> = schema
            .columns
            .iter()
            .map(|new| ancestor(change, &new.name))
            .collect();
        let columns = &mapping.source.columns;
        let is_computed = |name: &str| {
            let place = columns.iter().position(|column| column.name == name);
            place.is_some_and(|at| !mapping.lineage(at).is_copy_of(name))
        };
        // The other tables that share the target may still have the column.
        let gone = change.before.columns.iter().filter(|old| {
            !ancestors.contains(&Some(old)) && !mapping.is_shared && !is_computed(&old.name)
        });
        for column in gone.filter_map(|old| find(&old.name)) {
            statements.extend(drop(column, &column.name));
        }
        let has_other_type = |name: &String| {
            let new = schema.position(name).map(|at| &schema.columns[at]);
            ancestor(change, name)
                .zip(new)
                .is_some_and(|(old, new)| is_retyped(old, new))
        };
        for (at, (new, sql)) in columns
            .iter()
            .zip(&mapping.plan.definition.alterations)
            .enumerate()
        {
            let (name, lineage) = (jdbc.case.apply(&new.name), mapping.lineage(at));
            let is_own = lineage.is_copy_of(&new.name);
            let old = ancestor(change, &new.name).filter(|_| is_own);
            let Some(present) = find(&new.name).or_else(|| find(&old?.name)) else {
                // Only a new copy could fill a column that a transform has gained.
                statements.extend(
                    sql.add
                        .iter()
                        .filter(|_| is_own || mapping.cdc.is_copied_again)
                        .cloned(),
                );
                continue;
            };
            if present.name != name && old.is_some_and(|old| old.name != new.name) {
                let (from, to) = (quoted(&present.name), quoted(&name));
                statements.push(jdbc.statements.rename_column(&from, &to));
            }
            match &sql.retype {
                _ if !lineage.inputs.iter().any(has_other_type) => {}
                Some(retype) if mapping.cdc.is_copied_again => {
                    statements.extend(retype.iter().cloned())
                }
                None if mapping.cdc.is_copied_again
                    && !present.native.eq_ignore_ascii_case(&sql.ty) =>
                {
                    statements.extend(
                        drop(present, &name)
                            .into_iter()
                            .chain(sql.add.iter().cloned()),
                    );
                }
                _ => statements.extend(sql.widen.iter().cloned()),
            }
        }
        statements
    }
}
