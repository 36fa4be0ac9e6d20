//! How each sink takes part in a checkpoint. It changes nothing, so that a missing setting
//! or grant is found before any write.

use sinkc_connector::database::{Connection, Purpose};
use sinkc_connector::sink::CommitMode;
use sinkc_model::database::{Commits, Loader};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result, log};

use super::binding::bind;
use super::database::SinkDatabase;
use super::preflight::Preflight;
use crate::checkpoints::{CheckpointTable, JobEndpoints};

/// `is_following`: all the rows will be a log's changes.
pub async fn assign(
    endpoints: &JobEndpoints,
    preflights: &mut [Preflight],
    parallelism: usize,
    is_following: bool,
) -> Result<()> {
    let server = |preflight: &Preflight| {
        let is_once = endpoints
            .is_exactly_once(&preflight.sink.id)
            .unwrap_or(false);
        (is_once, preflight.sink.remote.endpoint.hosts().to_owned())
    };
    let servers: Vec<_> = preflights.iter().map(server).collect();
    for (preflight, own) in preflights.iter_mut().zip(&servers) {
        let branches = parallelism * servers.iter().filter(|other| *other == own).count();
        let commit_mode = choose(
            endpoints,
            preflight,
            branches,
            is_following && parallelism > 1,
        )
        .await;
        preflight.sink.commit_mode =
            commit_mode.map_err(|error| error.within(&preflight.sink.id))?;
    }
    Ok(())
}

async fn choose(
    endpoints: &JobEndpoints,
    preflight: &Preflight,
    branches: usize,
    divides_changes: bool,
) -> Result<CommitMode> {
    let sink = &preflight.sink;
    let commits = sink.jdbc.database.commits;
    if !endpoints.is_exactly_once(&sink.id)? {
        let is_holder = endpoints.keeps_place
            && commits != Commits::EachStatement
            && preflight.without_transactions.is_empty()
            && obstacle_to_holding(endpoints, sink)?.is_none();
        return Ok(match is_holder {
            true if divides_changes && may_divide(preflight, branches).await? => CommitMode::Xa,
            true => CommitMode::WithCheckpoint,
            false => CommitMode::Direct,
        });
    }
    let prepares_loads = sink
        .jdbc
        .database
        .loader()
        .is_some_and(Loader::is_two_phase);
    if commits == Commits::EachStatement && !prepares_loads {
        return Err(Error::config(
            "this database has no transactions, so is_exactly_once cannot hold for it",
        ));
    }
    if let Some(name) = preflight.without_transactions.first() {
        return Err(Error::config(format!(
            "{name} has no transactions, so is_exactly_once cannot hold for it"
        )));
    }
    let purpose = match preflight.database_exists {
        true => Purpose::Inspect,
        false => Purpose::CreateDatabase,
    };
    if commits == Commits::TwoPhase || prepares_loads {
        let mut connection = sink.remote.connect(purpose).await?;
        if prepares_loads {
            check_loads(preflight, &mut *connection).await?;
        }
        if connection.can_prepare(branches).await? {
            return Ok(CommitMode::Xa);
        }
        log::info("the server prepares no transactions, so one writer commits with the checkpoint");
    }
    match obstacle_to_holding(endpoints, sink)? {
        None => Ok(CommitMode::WithCheckpoint),
        Some(remedy) => Err(Error::config(format!(
            "without XA, the rows and the checkpoint must share a transaction, so {remedy}"
        ))),
    }
}

/// Whether several writers can share the changes, which they must then commit together.
async fn may_divide(preflight: &Preflight, branches: usize) -> Result<bool> {
    let SinkDatabase {
        id,
        jdbc,
        options,
        remote,
        ..
    } = &preflight.sink;
    let database = &jdbc.database;
    if database.commits != Commits::TwoPhase
        || database.profile.is_some()
        || options.is_at_least_once
        || preflight.mappings.iter().any(|own| own.query.is_some())
        || !preflight.database_exists
    {
        return Ok(false);
    }
    match remote
        .connect(Purpose::Inspect)
        .await?
        .can_prepare(branches)
        .await
    {
        Err(error) if error.kind != ErrorKind::Disconnected => {
            log::warn_once(format!("{id}: one writer applies the changes. {error}"));
            Ok(false)
        }
        outcome => outcome,
    }
}

/// Fails if a target's rows would need statements, which no branch of loads can hold.
async fn check_loads(preflight: &Preflight, connection: &mut dyn Connection) -> Result<()> {
    for mapping in &preflight.mappings {
        let found = preflight.found.get(&mapping.name);
        let columns = found.and_then(|own| bind(&preflight.sink, mapping, own).ok());
        let obstacle = match columns {
            _ if mapping.query.is_some() => "runs no `query`",
            Some(columns) if connection.stream_for(&columns).await?.is_none() => {
                "fills no column of bytes, arrays, maps or structs"
            }
            _ => continue,
        };
        return Err(Error::config(format!(
            "{}: is_exactly_once needs Stream Load, which {obstacle}",
            mapping.label()
        )));
    }
    Ok(())
}

fn obstacle_to_holding(
    endpoints: &JobEndpoints,
    sink: &SinkDatabase,
) -> Result<Option<&'static str>> {
    Ok(if endpoints.state.is_some() {
        Some("leave --state out")
    } else if endpoints.home_sink()?.id != sink.id {
        Some("it must be the job's first exactly-once sink, and its only one without XA")
    } else if CheckpointTable::beside(sink.remote.clone()).sql.name != endpoints.home()?.sql.name {
        Some("its URL must name the one database that it writes to")
    } else {
        None
    })
}
