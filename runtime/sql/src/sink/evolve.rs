//! Has the targets follow their sources' changes of schema. Doing so twice does no harm.

use std::collections::BTreeSet;
use std::slice;

use sinkc_connector::database::{Connection, Description};
use sinkc_model::sql::{Family, Template};
use sinkc_model::{Error, Result};

use super::alterations::{Alterations, run_logged};
use super::binding::bind;
use super::preflight::Preflight;
use crate::mapping::TableMapping;

impl Preflight {
    /// Returns whether it has renamed any.
    pub(super) async fn rename_targets(&self, connection: &mut dyn Connection) -> Result<bool> {
        let (syntax, mut has_renamed) = (&self.sink.jdbc.database.syntax, false);
        for mapping in self
            .mappings
            .iter()
            .filter(|_| self.sink.options.names_targets)
        {
            let Some(former) = &mapping.former_name else {
                continue;
            };
            let old = connection
                .describe_table(former)
                .await?
                .map(|own| own.table.name);
            let is_in_use = |name: &_| {
                self.mappings.iter().any(|own| {
                    own.name == *name && (own.cdc.takes_changes || mapping.cdc.is_copied_again)
                })
            };
            match (&old, self.found.contains_key(&mapping.name)) {
                (Some(old), true) if *old == mapping.name => {}
                (None, true) => {}
                (Some(old), false)
                    if !is_in_use(old)
                        && syntax.namespace(former) == syntax.namespace(&mapping.name) =>
                {
                    let rename = &self.sink.jdbc.statements.rename_table;
                    let sql = rename
                        .naming(syntax, "", &mapping.name.table)
                        .about(syntax, slice::from_ref(old));
                    run_logged(&sql, connection)
                        .await
                        .map_err(|error| mapping.blame(error))?;
                    has_renamed = true;
                }
                _ if mapping.cdc.is_copied_again => {}
                _ => {
                    return Err(mapping.blame(Error::gap(format!(
                        "its source was renamed, and {former} cannot take that name"
                    ))));
                }
            }
        }
        Ok(has_renamed)
    }

    /// Empties the targets that are to be copied again, and alters all that have a change.
    pub(super) async fn evolve(&self, connection: &mut dyn Connection) -> Result<()> {
        let changed = Vec::from_iter(self.mappings.iter().filter(|own| own.cdc.change.is_some()));
        let emptied = Vec::from_iter(
            changed
                .iter()
                .copied()
                .filter(|own| own.cdc.is_copied_again && !own.is_replaced_in_transaction()),
        );
        // Where it can, a target that refuses a statement keeps its rows.
        let is_atomic =
            !changed.is_empty() && self.sink.jdbc.database.syntax.family == Family::Postgres;
        if is_atomic {
            connection.execute("BEGIN").await?;
        }
        let names = BTreeSet::from_iter(emptied.iter().map(|own| &own.name));
        for sql in self.emptying(|name| names.contains(name)) {
            run_logged(&sql, connection)
                .await
                .map_err(|error| emptied[0].blame(error))?;
        }
        for mapping in changed.into_iter().filter(|own| {
            !own.is_replaced_in_transaction()
                && own.query.is_none()
                && !own.plan.definition.alterations.is_empty()
        }) {
            self.alter(mapping, connection)
                .await
                .map_err(|error| mapping.blame(error))?;
        }
        if is_atomic {
            connection.execute("COMMIT").await?;
        }
        Ok(())
    }

    /// Fails if emptying the target would lose rows that the new copy does not bring back, or be in vain.
    pub(super) async fn check_emptying(
        &self,
        mapping: &TableMapping,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let refuse = |why: String| {
            Err(Error::failed(format!(
                "{} must be copied again, but {why}",
                mapping.upstream
            )))
        };
        if mapping.query.is_some() {
            return refuse(
                "the sink has its own query. Mend its target, and start over with --fresh"
                    .to_owned(),
            );
        }
        let sharers = Vec::from_iter(self.mappings.iter().filter(|own| own.name == mapping.name));
        if mapping.has_other_sources
            && (sharers.len() == 1 || sharers.iter().any(|own| !own.cdc.is_copied_again))
        {
            return refuse("its target is shared. `sinkc recopy` for each of its sources at once empties it, as --fresh with DROP_DATA does".to_owned());
        }
        let Some(found) = self.found.get(&mapping.name) else {
            return Ok(());
        };
        let is_emptied = |name: &_| {
            self.mappings
                .iter()
                .any(|own| own.name == *name && own.cdc.is_copied_again)
        };
        let references = connection
            .references_to(std::slice::from_ref(&mapping.name))
            .await?;
        if let Some(other) = references
            .iter()
            .map(|own| &own.child)
            .find(|own| !is_emptied(own))
        {
            return refuse(format!(
                "{other}, which is not copied with it, has a foreign key to its target. Drop that key"
            ));
        }
        if mapping.plan.definition.alterations.is_empty() {
            bind(&self.sink, mapping, found)?;
        }
        Ok(())
    }

    async fn alter(&self, mapping: &TableMapping, connection: &mut dyn Connection) -> Result<()> {
        let (Some(change), Some(schema), jdbc) = (
            &mapping.cdc.change,
            mapping.source.captured(),
            &self.sink.jdbc,
        ) else {
            return Ok(());
        };
        // Another source table's change may have altered it since the preflight check.
        let Some(mut found) = connection.describe_table(&mapping.name).await? else {
            return Ok(());
        };
        let alterations = Alterations {
            jdbc,
            mapping,
            change,
            schema,
        };
        alterations.check(&found.table)?;
        if alterations.needs_new_table(&found) && self.sink.options.creates_tables() {
            let statements = [
                slice::from_ref(&jdbc.statements.drop),
                &mapping.plan.definition.create,
            ]
            .concat();
            return self.run_on(&mut found, &statements, connection).await;
        }
        for step in Alterations::STEPS {
            let statements = step(&alterations, &found);
            self.run_on(&mut found, &statements, connection).await?;
        }
        Ok(())
    }

    async fn run_on(
        &self,
        found: &mut Description,
        statements: &[Template],
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let name = found.table.name.clone();
        for statement in statements {
            run_logged(
                &statement.about(&self.sink.jdbc.database.syntax, slice::from_ref(&name)),
                connection,
            )
            .await?;
        }
        if !statements.is_empty() {
            *found = connection.describe_table(&name).await?.unwrap_or_default();
        }
        Ok(())
    }
}
