//! One stage of a stream, which is one attempt: a copy, or following the logs until something changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sinkc_connector::database::ManagedConnection;
use sinkc_connector::source::SourceTable;
use sinkc_engine::attempt::Attempt;
use sinkc_engine::pipeline::Pipeline;
use sinkc_job::runner::{Runner, load};
use sinkc_model::checkpoint::{Phase, Run};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};
use sinkc_sql::mapping::CaptureStates;
use tokio::time::Instant;

use crate::admission::Admission;
use crate::capture::Capture;
use crate::capture_state::capture_states;
use crate::change_source::Cdc;
use crate::monitor::Monitor;
use crate::stream::{Log, Stream, Work};
use crate::troubles::Troubles;

/// How long a copy holds up the changes of the tables that are whole.
const COPY_SLICE: Duration = Duration::from_secs(10);

pub struct Stages<'a> {
    pub cdc: Cdc,
    /// Its job is as it was compiled.
    pub runner: &'a Runner,
    pub troubles: Troubles,
}

/// The run's token, once that is stored.
fn token(attempt: &Attempt<'_>) -> Option<u64> {
    Some(attempt.coordinator.as_ref()?.record().ok()?.token)
}

/// Stores what has been decided about the tables.
async fn store(attempt: &mut Attempt<'_>, decided: &Run) -> Result<()> {
    let Some(coordinator) = attempt.coordinator.as_mut().filter(|own| own.is_stored()) else {
        return Ok(());
    };
    let (
        stored,
        Run {
            logs,
            position,
            paused,
            ..
        },
    ) = (coordinator.run(), decided.clone());
    if (&stored.logs, &stored.position, &stored.paused) == (&logs, &position, &paused) {
        return Ok(());
    }
    coordinator
        .note(|run| (run.logs, run.position, run.paused) = (logs, position, paused))
        .await
}

impl<'a> Stages<'a> {
    pub async fn next(&mut self, attempt: &mut Attempt<'_>) -> Result<()> {
        let (admission, runner) = self.admit(attempt).await?;
        let start = Instant::now();
        let outcome = self.run(attempt, &admission, &runner).await;
        outcome.map_err(|error| self.troubles.judge(error, attempt, start.elapsed()))
    }

    /// Returns the job with this stage's tables.
    async fn admit(&mut self, attempt: &mut Attempt<'_>) -> Result<(Admission<'a>, Runner)> {
        let is_durable = attempt
            .coordinator
            .as_ref()
            .is_some_and(|own| own.is_durable());
        let (mut home, mut requests) = (None, Vec::new());
        if let Some(token) = token(attempt).filter(|_| is_durable) {
            requests = home
                .insert(self.runner.endpoints()?.home()?)
                .recopy_requests(token)
                .await?;
        }
        let mut admission = Admission::new(
            self.cdc,
            self.runner,
            attempt.stored.clone(),
            token(attempt),
            self.troubles.clone(),
        );
        let job = admission
            .decide(BTreeSet::from_iter(
                requests.iter().flat_map(|own| own.tables.clone()),
            ))
            .await;
        // The next binary is compiled from what is stored. A mere pause is stored only once the
        // other tables are seen to work, in case they all have the same trouble.
        let is_needed = job.as_ref().map_or_else(
            |error| error.kind == ErrorKind::NextBuild,
            |_| admission.changes_targets(),
        );
        if is_needed {
            store(attempt, &admission.run).await?;
            self.troubles.settle(&admission.run);
        }
        let job = job?;
        if let Some(home) = &mut home {
            home.remove_requests(&requests).await?;
        }
        let paused = admission
            .run
            .paused
            .values()
            .map(|own| (own.table.to_string(), own.to_string()));
        job.metrics.state().paused = paused.collect();
        attempt.stored.clone_from(&admission.run);
        attempt.replan(&job);
        Ok((
            admission,
            Runner {
                program: self.runner.program,
                job,
                choice: self.runner.choice.clone(),
            },
        ))
    }

    async fn run(
        &mut self,
        attempt: &mut Attempt<'_>,
        admission: &Admission<'_>,
        runner: &Runner,
    ) -> Result<()> {
        let (plan, endpoints) = (&runner.job.plan, runner.endpoints()?);
        let mut sources = runner.open_sources(attempt).await?;
        let (mut logs, mut watched, mut states) = (Vec::new(), Vec::new(), CaptureStates::new());
        for source in &endpoints.captured {
            let capture = Capture::new(source, Some(plan)).with_stored(&attempt.stored);
            let mut reader = self.cdc.open(&capture)?;
            let ready = async {
                reader.check().await?;
                // No target is emptied for a log that cannot be read.
                match (token(attempt), attempt.stored.logs.get(&source.id)) {
                    (Some(token), Some(stored)) => {
                        reader.attach(token, Some(&stored.position)).await
                    }
                    _ => Ok(()),
                }
            };
            ready.await.map_err(|error| error.within(&source.id))?;
            states.extend(capture_states(
                &capture,
                &source.filter,
                &mut attempt.stored,
            )?);
            watched.push((
                source.clone(),
                self.cdc.open(&capture)?,
                ManagedConnection::to(&source.remote),
            ));
            logs.push(Log {
                filter: source.filter.clone(),
                capture,
                reader: Some(reader),
            });
        }
        let (tables, stored) = (sources.tables(), &mut attempt.stored);
        stored
            .position
            .retain(|label, _| tables.iter().any(|table| table.label == *label));
        stored
            .logs
            .retain(|id, _| plan.sources.iter().any(|source| source.id == *id));
        let is_whole = |table: &&SourceTable| {
            states
                .get(&table.id)
                .map_or(stored.has_read(&table.label), |own| own.is_whole)
        };
        let (whole, left): (Vec<_>, Vec<_>) = tables.iter().partition(is_whole);
        let has_stale_rows = left.iter().any(|table| stored.has_read(&table.label));
        let goes_on = logs.iter().any(|log| !log.capture.is_snapshot_only());
        let yields = goes_on
            && !has_stale_rows
            && whole.iter().any(|own| states.contains_key(&own.id))
            && self.troubles.copies_may_yield(stored);
        let (work, expected) = match left.is_empty() {
            true => (Work::Follow, None),
            false => (
                Work::Copy(yields.then_some(COPY_SLICE)),
                left.iter().map(|own| own.estimated_rows).sum(),
            ),
        };
        attempt.is_following = left.is_empty();
        let writers = match has_stale_rows {
            // They are deleted and written in one transaction.
            true => 1,
            false => runner.writers(attempt, &sources)?,
        };
        runner.open_sinks(attempt, &mut sources, &states).await?;
        store(attempt, &admission.run).await?;
        self.troubles.settle(&admission.run);
        let mut stream = Stream::new(sources, logs, runner.choice.shard);
        let ending = Arc::clone(&stream.ending);
        if attempt.stored.phase != Phase::Indexing {
            let is_durable = attempt
                .coordinator
                .as_ref()
                .is_some_and(|own| own.is_durable());
            let (home, token) = (
                is_durable.then(|| endpoints.home()).transpose()?,
                token(attempt).unwrap_or(0),
            );
            let monitor = Monitor {
                admission,
                sources: watched,
                home,
                token,
            };
            let drive = async |pipeline: &mut Pipeline<'_>| stream.run(pipeline, work).await;
            tokio::select! {
                outcome = load(attempt, writers, expected, drive) => outcome?,
                never = monitor.watch(&ending), if goes_on => match never {},
            }
        }
        if let Some(coordinator) = &mut attempt.coordinator
            && !admission.run.paused.is_empty()
        {
            coordinator
                .note(|run| {
                    tables
                        .iter()
                        .for_each(|own| drop(run.paused.remove(&own.label)))
                })
                .await?;
        }
        attempt.finish(goes_on).await?;
        match work {
            Work::Copy(_) if goes_on => Err(Error::next_stage("the snapshot is complete")),
            _ => Ok(()),
        }
    }
}
