//! Asks the sources.

use std::collections::BTreeSet;

use sinkc_connector::database::{Connection, Purpose};
use sinkc_connector::endpoint::Endpoint;
use sinkc_model::checkpoint::Logs;
use sinkc_model::error::ErrorKind;
use sinkc_model::settings::{Scope, Values};
use sinkc_model::sql::Syntax;
use sinkc_model::{Error, Result};
use sinkc_sql::checkpoints::CapturedSource;
use sinkc_sql::source::{Selection, matching_tables};

use super::{Schemas, captured, files, topics};
use crate::job::{Job, SourceKind};
use crate::linked;
use crate::planner::Dialects;

/// Reports all the tables that cannot be described, not only the first.
pub async fn read(
    job: &Job,
    dialects: &Dialects,
    values: &Values,
    stored: &Logs,
    plans_later: bool,
    has_details: bool,
) -> Result<Schemas> {
    let databases = dialects
        .iter()
        .map(|(id, dialect)| (id.clone(), dialect.name().to_owned()));
    let mut schemas = Schemas {
        databases: databases.collect(),
        ..Schemas::default()
    };
    let mut failures: Vec<Error> = Vec::new();
    for source in &job.sources {
        if let SourceKind::Files(tables) = &source.kind {
            for own in tables {
                match files::describe(own, values) {
                    Ok(table) => drop(schemas.tables.insert(own.scope.clone(), vec![table])),
                    Err(error) => failures.push(error.within(&source.id)),
                }
            }
        }
        let SourceKind::Jdbc(jdbc) = &source.kind else {
            continue;
        };
        let remote = linked::source(dialects[&source.id])
            .driver()
            .at(Endpoint::read(&values.scope(&source.id))?);
        let connection = remote.connect(Purpose::Read).await;
        let mut connection = connection.map_err(|error| error.within(&source.id))?;
        let mut entries = Vec::new();
        for entry in &jdbc.selections {
            let settings = values.scope(&entry.scope);
            entries.push(
                select(
                    &settings,
                    entry.use_regex,
                    &remote.database.syntax,
                    &mut *connection,
                )
                .await,
            );
        }
        let named = entries
            .iter()
            .flatten()
            .flatten()
            .filter_map(|own| own.table.clone());
        let found = connection
            .describe_tables(&named.collect())
            .await
            .map_err(|error| error.within(&source.id))?;
        let mut migrated = BTreeSet::new();
        for (selection, chosen) in jdbc.selections.iter().zip(entries) {
            let settings = values.scope(&selection.scope);
            if has_details && settings.filled("query").is_none() {
                migrated.insert(&selection.scope);
            }
            let described = async {
                let mut tables = Vec::new();
                for own in chosen? {
                    tables.push(own.describe(&found, &mut *connection).await?.table);
                }
                Ok::<_, sinkc_model::Error>(tables)
            };
            match described.await {
                Ok(tables) => drop(schemas.tables.insert(selection.scope.clone(), tables)),
                Err(error) if error.kind == ErrorKind::Disconnected => {
                    return Err(error.within(&source.id));
                }
                Err(error) => failures.push(error.within(&source.id)),
            }
        }
        let tables = schemas
            .tables
            .iter_mut()
            .filter(|own| migrated.contains(own.0));
        let mut tables = Vec::from_iter(tables.flat_map(|own| own.1));
        if !tables.is_empty() {
            let names = Vec::from_iter(tables.iter().map(|own| own.name.clone()));
            let objects = async {
                connection.add_details(&mut tables).await?;
                connection.other_objects(&names).await
            };
            let objects = objects.await.map_err(|error| error.within(&source.id))?;
            schemas
                .other_objects
                .extend((!objects.is_empty()).then(|| (source.id.clone(), objects)));
        }
    }
    for (id, cdc) in job.captures() {
        let tables = async {
            let capture = CapturedSource::new(
                id,
                &cdc.wanted,
                &linked::source(dialects[id]).driver(),
                values,
            )?;
            let mut connection = capture.remote.connect(Purpose::Read).await?;
            captured::describe(
                &capture.filter,
                stored.get(id),
                plans_later,
                &mut *connection,
            )
            .await
        };
        match tables.await {
            Ok(tables) => drop(schemas.tables.insert(id.clone(), tables)),
            Err(error) => failures.push(error.within(id)),
        }
    }
    for (id, entry) in job.topics().filter(|own| own.1.plan.declared.is_none()) {
        match topics::describe(entry, values).await {
            Ok(tables) => drop(schemas.tables.insert(entry.plan.scope.clone(), tables)),
            Err(error) => failures.push(error.within(id)),
        }
    }
    let join = |all: Error, next: Error| Error {
        message: format!("{all}\n{next}"),
        ..all
    };
    failures.into_iter().reduce(join).map_or(Ok(schemas), Err)
}

/// What one entry of a source reads.
async fn select(
    settings: &Scope<'_>,
    is_pattern: bool,
    syntax: &Syntax,
    connection: &mut dyn Connection,
) -> Result<Vec<Selection>> {
    let matched = match is_pattern {
        true => matching_tables(settings.required("table_path")?, connection)
            .await?
            .into_iter()
            .map(Some)
            .collect(),
        false => vec![None],
    };
    let read = |name: &Option<_>| Selection::read(settings, syntax, name.as_ref());
    matched.iter().map(read).collect()
}
