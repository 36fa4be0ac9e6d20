//! `sinkc check`, which also looks at the files, logs and targets, as the binary does before it writes.

use std::rc::Rc;

use super::loaded::Loaded;
use crate::diagnostics::Render;
use crate::linked;
use serde_json::{Value, json};
use sinkc_cdc::capture::Capture;
use sinkc_connector::files::Files;
use sinkc_job::terminal::{LogFormat, set_log_format};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result, log};
use sinkc_sql::checkpoints::JobEndpoints;
use sinkc_sql::sink::{Preflight, Start, commit_modes};
use sinkc_sql::source::parallelism;
use sinkc_topics::records::Decoder;
use sinkc_topics::source::KafkaSource;

use super::arguments::{Format, Job, Jobs};
use super::loaded::{compile_quietly, variables};
use super::output::print;
use crate::catalog::files;
use crate::compile::Compiled;
use crate::linked::{CDC, KAFKA, LINKED};
use crate::{endpoints, job, report};
use sinkc_planner::diagnostics::Diagnostics;

pub async fn check(jobs: Jobs, is_locked: bool, format: Format) -> Result<u8> {
    let found = jobs.find()?;
    if format == Format::Json {
        let mut all = Vec::new();
        for job in &found.jobs {
            all.push(as_json(job, is_locked).await);
        }
        let status = all
            .iter()
            .filter_map(|own| own["exit_status"].as_u64())
            .max();
        print(&format!("{:#}\n", json!({ "format": 1, "jobs": all })))?;
        return Ok(status.unwrap_or(0) as u8);
    }
    let work = async |job: &Job| {
        let mut loaded = Loaded::new(job, is_locked)?;
        loaded.is_reviewed = true;
        let compiled = loaded.compile(None).await?;
        let heading = if found.is_single {
            String::new()
        } else {
            format!("# {}\n", job.file.path.display())
        };
        print(&(heading + &report::summary(&compiled)))?;
        let ways = look_at_servers(compiled, is_locked).await?;
        print(&String::from_iter(
            ways.iter().map(|line| format!("{line}\n")),
        ))
    };
    found.each(work).await
}

async fn as_json(call: &Job, is_locked: bool) -> Value {
    let (usual, mut diagnostics, mut targets) = (
        set_log_format(LogFormat::Kept(Vec::new())),
        Diagnostics::default(),
        Vec::new(),
    );
    let (mut left_behind, mut reloads) = (Vec::new(), Vec::new());
    let work = async {
        let Some(job) = job::load(&call.file.path, variables(&call.file)?, &mut diagnostics) else {
            return Ok(());
        };
        let Some(compiled) =
            compile_quietly(&Rc::new(job), call, is_locked, None, true, &mut diagnostics).await?
        else {
            return Ok(());
        };
        targets = report::targets(&compiled);
        left_behind = compiled
            .schemas
            .other_objects
            .values()
            .flatten()
            .cloned()
            .collect();
        reloads = look_at_servers(compiled, is_locked).await?;
        Ok(())
    };
    let outcome: Result<()> = work.await;
    let status = if diagnostics.has_errors() {
        2
    } else {
        outcome.as_ref().err().map_or(0, Error::exit_status)
    };
    let (LogFormat::Kept(mut said), mut all) = (set_log_format(usual), diagnostics.take_json())
    else {
        return Value::Null;
    };
    said.retain(|(level, _)| *level != "info");
    said.extend(outcome.err().map(|error| ("error", error.message)));
    let placeless = |(severity, message)| json!({ "severity": severity, "message": message, "help": null, "file": null, "start": null, "end": null });
    all.extend(said.into_iter().map(placeless));
    json!({ "job": call.file.path.display().to_string(), "exit_status": status, "diagnostics": all, "targets": targets, "left_behind": left_behind, "reloads": reloads })
}

/// With a lock, it is a CI check that needs no credentials, so a refused login is no failure.
fn is_out_of_reach(error: &Error, is_locked: bool) -> bool {
    matches!(error.kind, ErrorKind::Disconnected | ErrorKind::NoDriver)
        || is_locked && error.message.contains("connecting to")
}

/// Returns, for each table that is reloaded, which way that takes.
async fn look_at_servers(mut compiled: Compiled, is_locked: bool) -> Result<Vec<String>> {
    let mappings = std::mem::take(&mut compiled.mappings);
    let (plan, values) = (&compiled.planned.plan, &compiled.values);
    compiled.unbound.values().for_each(log::warn);
    let endpoints = endpoints::of(&compiled.job, &compiled.dialects, values, None)?;
    look_at_files(&compiled, is_locked)?;
    look_at_logs(&compiled, &endpoints, is_locked).await?;
    look_at_topics(&compiled, is_locked).await?;
    let readers = plan
        .sources
        .iter()
        .filter_map(|plan| parallelism(values, plan).ok());
    let readers = readers.max().unwrap_or(1);
    let mut preflights = Vec::new();
    for (sink, mappings) in plan.sinks.iter().zip(mappings) {
        let (id, Some(jdbc)) = (&sink.id, &sink.jdbc) else {
            continue;
        };
        if !compiled.is_bound(id) || !compiled.is_bound("env") {
            log::warn(format_args!("the targets of {id} were not looked at"));
            continue;
        }
        let driver = linked::LINKED.driver(&jdbc.database)?;
        match Preflight::of_sink(values, id, jdbc, &driver, mappings, &Start::Alone).await {
            Err(error) if is_out_of_reach(&error, is_locked) => log::warn(format_args!(
                "the targets of {id} were not looked at: {error}"
            )),
            found => preflights.extend(found.map_err(|error| error.within(id))?),
        }
    }
    preflights
        .iter()
        .flat_map(|preflight| &preflight.warnings)
        .for_each(log::warn);
    commit_modes::assign(&endpoints, &mut preflights, readers, false).await?;
    let ways = preflights.iter().flat_map(|own| {
        own.reloaded()
            .into_iter()
            .map(|mapping| format!("{} {}", mapping.name, own.way))
    });
    Ok(ways.collect())
}

fn look_at_files(compiled: &Compiled, is_locked: bool) -> Result<()> {
    let (plan, values) = (&compiled.planned.plan, &compiled.values);
    for table in &plan.tables {
        let (id, Some(own)) = (&plan.sources[table.source].id, table.files()) else {
            continue;
        };
        if !compiled.is_bound(id) || files::is_absent(&own.scope, own.is_in_s3, values) {
            log::warn(format_args!(
                "the files of {id} were not looked at, since its path is not there"
            ));
            continue;
        }
        let columns = table.columns.iter().map(|own| own.name.clone()).collect();
        let probed = LINKED
            .list_files(own.is_in_s3, &values.scope(&own.scope))
            .and_then(|found| {
                Files::probe(
                    LINKED.file_format(own.format)?,
                    own,
                    columns,
                    found,
                    true,
                    values,
                )
            });
        match probed {
            Err(error) if own.is_in_s3 && is_locked => log::warn(format_args!(
                "the files of {id} were not looked at: {error}"
            )),
            probed => drop(probed.map_err(|error| error.within(id))?),
        }
    }
    Ok(())
}

async fn look_at_logs(
    compiled: &Compiled,
    endpoints: &JobEndpoints,
    is_locked: bool,
) -> Result<()> {
    let plan = &compiled.planned.plan;
    for source in &endpoints.captured {
        let id = source.id.clone();
        if !compiled.is_bound(&id) {
            log::warn(format_args!("the log of {id} was not looked at"));
            continue;
        }
        let looking = async {
            let mut capture = Capture::new(source, Some(plan));
            capture
                .tables
                .retain(|own| !source.filter.excludes(&own.schema.name));
            let mut reader = CDC.open(&capture)?;
            reader.check().await?;
            reader
                .risks()
                .await?
                .iter()
                .for_each(|risk| log::warn(format_args!("{id}: {risk}")));
            let join = |all: Error, next: Error| Error {
                message: format!("{all}\n{next}"),
                ..all
            };
            reader
                .obstacles(0)
                .await?
                .into_iter()
                .reduce(join)
                .map_or(Ok(()), Err)
        };
        match looking.await {
            Err(error) if is_out_of_reach(&error, is_locked) => {
                log::warn(format_args!("the log of {id} was not looked at: {error}"))
            }
            outcome => outcome.map_err(|error| error.within(id))?,
        }
    }
    Ok(())
}

async fn look_at_topics(compiled: &Compiled, is_locked: bool) -> Result<()> {
    let (plan, values) = (&compiled.planned.plan, &compiled.values);
    for (id, entry) in compiled.job.topics() {
        if !compiled.is_bound(id) {
            log::warn(format_args!("the topics of {id} were not looked at"));
            continue;
        }
        let settings = values.scope(&entry.plan.scope);
        let looking = async {
            for table in plan.tables.iter().filter(|table| {
                table
                    .topics()
                    .is_some_and(|own| own.scope == entry.plan.scope)
            }) {
                Decoder::new(plan, table, values, None)?;
            }
            KafkaSource::new(&settings.plugin(), KAFKA.registry)?
                .topics(&settings)
                .await
        };
        match looking.await {
            Ok(topics) if topics.is_empty() => log::warn(format_args!(
                "{id}: no topic matches {}",
                settings.required("topic")?
            )),
            Err(error) if is_out_of_reach(&error, is_locked) => log::warn(format_args!(
                "the topics of {id} were not looked at: {error}"
            )),
            outcome => drop(outcome.map_err(|error| error.within(id))?),
        }
    }
    Ok(())
}
