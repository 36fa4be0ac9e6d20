//! Creates and empties targets, and adds their keys.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use sinkc_connector::database::{Connection, Description};
use sinkc_model::error::ErrorKind;
use sinkc_model::plan::KEYS_PENDING;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Family, Template};
use sinkc_model::{Error, Result, log};

use super::database::SinkDatabase;
use super::preflight::Preflight;
use crate::mapping::TableMapping;

/// How many tables' DDL may share a transaction, each of whose locks takes a place in the server.
pub(super) const TABLES_TOGETHER: usize = 25;

impl Preflight {
    pub(super) fn is_pending(&self, mapping: &TableMapping) -> bool {
        let found = self.found.get(&mapping.name);
        found.is_some_and(|found| found.table.comment.as_deref() == Some(KEYS_PENDING))
    }

    /// Each comes with the statements that create it.
    pub(super) async fn create(
        &self,
        tables: &[(&TableName, Vec<Template>)],
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let (mut namespaces, mut scripts) = (BTreeSet::new(), Vec::new());
        for (name, create) in tables {
            if namespaces.insert((&name.database, &name.schema)) {
                let outcome = self.create_namespace(name, connection).await;
                outcome.map_err(|error| error.within(format_args!("creating {name}")))?;
            }
            scripts.push(self.sink.script(name, create, self.is_resumed()));
        }
        for (tables, scripts) in tables
            .chunks(TABLES_TOGETHER)
            .zip(scripts.chunks(TABLES_TOGETHER))
        {
            let is_done = self.sink.try_together(scripts, connection).await?;
            for ((name, _), script) in tables.iter().zip(scripts) {
                if !is_done {
                    let outcome = connection.execute_together(script).await;
                    outcome.map_err(|error| error.within(format_args!("creating {name}")))?;
                }
                log::info(format_args!("created {name}"));
            }
        }
        Ok(())
    }

    /// The schema or database that is to hold the table, unless it exists.
    async fn create_namespace(
        &self,
        name: &TableName,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let jdbc = &self.sink.jdbc;
        let script = &jdbc.statements.create_namespace;
        if script.is_none()
            || jdbc.database.syntax.namespace(name).is_none()
            || connection.has_namespace(name).await?
        {
            return Ok(());
        }
        let script = self.sink.script(name, script, self.is_resumed());
        let Err(error) = connection.execute_together(&script).await else {
            return Ok(());
        };
        // Another job may have been quicker.
        let exists = connection.roll_back().await.is_ok() && connection.has_namespace(name).await?;
        exists.then_some(()).ok_or(error)
    }

    /// The statements that empty those of the targets that exist and are chosen.
    pub(super) fn emptying(&self, is_chosen: impl Fn(&TableName) -> bool) -> Vec<String> {
        let (jdbc, mut names) = (&self.sink.jdbc, children_first(&self.found));
        names.retain(is_chosen);
        let is_parent = |name: &mut TableName| {
            let mut keys = self
                .found
                .values()
                .flat_map(|found| &found.table.foreign_keys);
            !jdbc.statements.empties_parents && keys.any(|key| key.parent == *name)
        };
        let parents = Vec::from_iter(names.extract_if(.., is_parent));
        let steps = [(&jdbc.statements.empty, &names[..])]
            .into_iter()
            .filter(|_| !names.is_empty());
        let steps = steps.chain(
            parents
                .chunks(1)
                .map(|name| (&jdbc.statements.delete_all, name)),
        );
        steps
            .map(|(statement, names)| statement.about(&jdbc.database.syntax, names))
            .collect()
    }
}

pub(super) fn children_first(tables: &BTreeMap<TableName, Description>) -> Vec<TableName> {
    let (mut parents_first, mut seen) = (Vec::new(), BTreeSet::new());
    let mut path = Vec::from_iter(tables.keys().map(|name| (name, false)));
    while let Some((name, has_parents_listed)) = path.pop() {
        if has_parents_listed {
            parents_first.push(name.clone());
        } else if let Some(found) = tables.get(name).filter(|_| seen.insert(name)) {
            path.push((name, true));
            path.extend(
                found
                    .table
                    .foreign_keys
                    .iter()
                    .map(|key| (&key.parent, false)),
            );
        }
    }
    parents_first.reverse();
    parents_first
}

impl SinkDatabase {
    /// Unless another run or mapping has done it meanwhile.
    pub(super) async fn add_keys(
        &self,
        mappings: &[&TableMapping],
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let script = |own: &TableMapping| {
            self.script(
                &own.name,
                &own.plan.definition.finish,
                own.source.captured().is_some(),
            )
        };
        let is_alone = self.fence.is_none()
            && mappings
                .iter()
                .all(|own| !own.is_shared && own.source.captured().is_none());
        if is_alone
            && self
                .try_together(
                    &Vec::from_iter(mappings.iter().copied().map(script)),
                    connection,
                )
                .await?
        {
            return Ok(());
        }
        for mapping in mappings {
            let name = &mapping.name;
            let context = |error: Error| {
                error
                    .within(format_args!("adding the keys and indexes of {name}"))
                    .blame(mapping.table)
            };
            let comment = connection.comment_on(name).await.map_err(context)?;
            if comment.ok_or_else(|| context(Error::failed("the table is gone")))? == KEYS_PENDING {
                connection
                    .execute_together(&script(mapping))
                    .await
                    .map_err(context)?;
            }
        }
        Ok(())
    }

    /// Runs several tables' scripts in one transaction, where DDL can be in one. False if none has had
    /// any effect. They must then be run apart, which also shows whose is refused.
    pub(super) async fn try_together(
        &self,
        scripts: &[Vec<String>],
        connection: &mut dyn Connection,
    ) -> Result<bool> {
        let database = &self.jdbc.database;
        if scripts.len() < 2
            || database.profile.is_some()
            || database.syntax.family == Family::Mysql
        {
            return Ok(false);
        }
        match connection.execute_together(&scripts.concat()).await {
            Err(error) if error.kind == ErrorKind::Rejected && !database.is_transient(&error) => {
                connection.roll_back().await.map(|()| false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn script<'a>(
        &self,
        name: &TableName,
        statements: impl IntoIterator<Item = &'a Template>,
        is_logged: bool,
    ) -> Vec<String> {
        let about = |statement: &Template| {
            statement.about(&self.jdbc.database.syntax, slice::from_ref(name))
        };
        let script = Vec::from_iter(statements.into_iter().map(about));
        script.iter().filter(|_| is_logged).for_each(log::info);
        script
    }
}
