//! Checks a job's sinks against its sources and each other, and sets them up.

use std::collections::BTreeMap;

use sinkc_engine::attempt::Attempt;
use sinkc_engine::job::Job;
use sinkc_engine::pipeline::Outputs;
use sinkc_model::checkpoint::Phase;
use sinkc_model::log;
use sinkc_model::plan::Definition;
use sinkc_model::schema::TableName;
use sinkc_model::{Error, Result};
use sinkc_sql::checkpoints::Fence;
use sinkc_sql::mapping::{CaptureStates, Coverage, DataMode, TableMapping};
use sinkc_sql::sink::Routes;
use sinkc_sql::sink::{Preflight, Start, check_together, commit_modes, set_up};
use sinkc_sql::source::{TableSource, job_parallelism};

use super::Runner;
use crate::direct::direct_sinks;
use crate::sources::Sources;

impl Runner {
    /// `captured` says where each table of a change stream stands.
    pub async fn open_sinks(
        &self,
        attempt: &mut Attempt<'_>,
        sources: &mut Sources,
        captured: &CaptureStates,
    ) -> Result<()> {
        let (plan, names) = (&self.job.plan, sources.names());
        let coordinator = attempt.coordinator.as_ref();
        let may_overlap = coordinator.is_some_and(|own| !own.run().name.is_empty())
            && self.choice.shard.is_none();
        let start = match attempt.stored.phase {
            Phase::Preparing if may_overlap => Start::AmongOthers,
            Phase::Preparing => Start::Alone,
            _ => Start::Resumed(Routes {
                targets: attempt.stored.targets.clone(),
                reloads: attempt.stored.reloads.clone(),
            }),
        };
        let coverage = if self.choice.shard.is_some() {
            Coverage::Shard
        } else {
            Coverage::All
        };
        let found = BTreeMap::from_iter(
            sources
                .databases
                .iter()
                .flat_map(|own| &own.found)
                .map(|own| (own.table.id, own)),
        );
        let tables = sources.tables();
        let complete = |mapping: &mut TableMapping| {
            mapping.is_read = attempt.stored.phase == Phase::Indexing
                || attempt.stored.has_read(&tables[mapping.table].label);
            let found = found.get(&mapping.table);
            mapping.cdc = captured.get(&mapping.table).cloned().unwrap_or_default();
            let is_first = !attempt
                .stored
                .loaded_files
                .contains_key(&tables[mapping.table].label);
            let new_files = mapping
                .source
                .remembers_files()
                .then_some(Coverage::Increment { is_first });
            mapping.coverage = found
                .and_then(|own| own.coverage())
                .or(new_files)
                .unwrap_or(coverage);
            mapping.key_doubt = found
                .and_then(|own| own.key_doubt)
                .filter(|_| mapping.plan.key_is_unique);
            mapping.plan.key_is_unique &= mapping.key_doubt.is_none();
            Ok(())
        };
        let mut preflights = self.preflights(&names, &start, complete).await?;
        preflights
            .iter()
            .try_for_each(|own| spare_sources(own, &sources.databases))?;
        for preflight in &mut preflights {
            preflight.sink.set_parallelism(sources.parallelism());
        }
        let endpoints = self.endpoints()?;
        if coordinator.is_some() {
            let writers = self.writers(attempt, sources)?;
            commit_modes::assign(&endpoints, &mut preflights, writers, attempt.is_following)
                .await?;
        }
        check_together(&preflights, plan, coordinator.is_some())?;
        if let Some(coordinator) = &mut attempt.coordinator {
            for preflight in &mut preflights {
                preflight.create_database().await?;
            }
            coordinator
                .enlist(preflights.iter().map(Preflight::site).collect())
                .await?;
            let again = Vec::from_iter(
                preflights
                    .iter()
                    .flat_map(Preflight::partly_read_with_new_columns),
            );
            if let Some(first) = again.first() {
                // Before any target is altered, so that no later run takes the old rows for whole.
                coordinator
                    .note(|run| {
                        again
                            .iter()
                            .for_each(|id| drop(run.marks.remove(&tables[*id].label)))
                    })
                    .await?;
                return Err(Error::next_stage(format_args!(
                    "{} has a new column, so all its rows are read again",
                    names[*first]
                )));
            }
            for preflight in &mut preflights {
                preflight.sink.fence = Some(Fence::new(&endpoints, coordinator.record()?)?);
            }
        }
        let has_custom_sql = preflights
            .iter()
            .any(|own| own.sink.options.data_mode == DataMode::Custom);
        attempt.begin_setup(attempt.coordinator.is_some() || !has_custom_sql);
        let sinks = set_up(preflights, plan).await?;
        for source in &mut sources.databases {
            source.shares_database = sinks
                .iter()
                .any(|sink| sink.spec().server == source.server.identity);
        }
        self.report_differences(&names);
        let direct = direct_sinks(&attempt.context, &names)?;
        attempt.end_setup(Outputs { sinks, direct }).await
    }

    /// How many a sink may have.
    pub fn writers(&self, attempt: &Attempt<'_>, sources: &Sources) -> Result<usize> {
        match attempt.is_following {
            true => job_parallelism(&self.job.values),
            false => Ok(sources.parallelism()),
        }
    }

    /// Tells what a migration leaves behind or changes.
    fn report_differences(&self, names: &[TableName]) {
        let (plan, mut lines) = (&self.job.plan, [Vec::new(), Vec::new()]);
        lines[0].extend(plan.sources.iter().flat_map(|own| own.left_behind.clone()));
        for (table, name) in plan.tables.iter().zip(names) {
            for Definition {
                left_out, changes, ..
            } in table.targets.iter().map(|own| &own.definition)
            {
                lines[0].extend(left_out.iter().map(|what| format!("{name}: {what}")));
                lines[1].extend(changes.iter().map(|what| format!("{name}: {what}")));
            }
        }
        for (title, lines) in ["left behind", "changed in meaning"]
            .iter()
            .zip(&lines)
            .filter(|own| !own.1.is_empty())
        {
            log::info_once(format!("{title}:\n  {}", lines.join("\n  ")));
        }
        self.job.metrics.state().differences = lines;
    }

    /// Looks at the targets of each Jdbc sink, after `complete` has seen each of its mappings.
    pub async fn preflights(
        &self,
        names: &[TableName],
        start: &Start,
        complete: impl Fn(&mut TableMapping) -> Result<()>,
    ) -> Result<Vec<Preflight>> {
        let (Job { plan, values, .. }, mut preflights) = (&self.job, Vec::new());
        for (sink, mappings) in plan
            .sinks
            .iter()
            .zip(TableMapping::all(plan, values, names))
        {
            let Some(jdbc) = &sink.jdbc else { continue };
            let found = async {
                let (mut mappings, driver) = (mappings?, self.program.driver(&jdbc.database)?);
                mappings.iter_mut().try_for_each(&complete)?;
                Preflight::of_sink(values, &sink.id, jdbc, &driver, mappings, start).await
            };
            preflights.extend(found.await.map_err(|error| error.within(&sink.id))?);
        }
        Ok(preflights)
    }
}

fn spare_sources(preflight: &Preflight, sources: &[TableSource]) -> Result<()> {
    let sink = &preflight.sink;
    let is_same = |source: &&TableSource| source.server.identity == sink.identity;
    for wanted in sources
        .iter()
        .filter(is_same)
        .flat_map(|source| &source.plan().capture)
    {
        let (is_wanted, schema) = (wanted.matcher()?, sink.jdbc.database.syntax.names_schema);
        let database = sink.remote.database_name();
        let mut names = preflight.mappings.iter().flat_map(|mapping| {
            mapping
                .error_table
                .iter()
                .chain([&mapping.name])
                .map(|name| (name, mapping.table))
        });
        let whole = |name: &TableName| TableName {
            database: name.database.clone().or(database.clone()),
            schema: name.schema.clone().or(schema.then(|| "public".to_owned())),
            table: name.table.clone(),
        };
        if let Some((name, table)) = names.find(|own| is_wanted(&whole(own.0))) {
            return Err(Error::config(format!(
                "{name} is both captured and a target, so its rows would feed back for ever"
            ))
            .blame(table));
        }
    }
    let tables = sources
        .iter()
        .filter(is_same)
        .flat_map(|source| &source.found);
    let mut read = tables.flat_map(|table| &table.origins);
    match read.find(|name| sink.options.discards_rows() && preflight.found.contains_key(name)) {
        Some(name) => Err(Error::config(format!(
            "{name} is both source and target, so DROP_DATA or RECREATE_SCHEMA would destroy the \
             rows before they are read"
        ))),
        None => Ok(()),
    }
}
