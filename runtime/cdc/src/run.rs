//! A stream from start to end. Each stage is an attempt of its own: the snapshot, following the log,
//! and following it again after a table's change.

use std::pin::Pin;

use sinkc_connector::async_trait;
use sinkc_connector::source::SourceTable;
use sinkc_engine::attempt::Attempt;
use sinkc_engine::checkpoint::protocol::RunRequest;
use sinkc_engine::checkpoint::{CheckpointCoordinator, MemoryStore};
use sinkc_engine::job::Job;
use sinkc_engine::pipeline::Pipeline;
use sinkc_engine::retries::{self, Outcome};
use sinkc_job::identity::RunChoice;
use sinkc_job::program::{ChangeCapture, Program};
use sinkc_job::runner::{Runner, load};
use sinkc_model::checkpoint::{Counts, Phase, Record, SplitState, digest};
use sinkc_model::{Error, Result};
use sinkc_sql::checkpoints::CapturedSource;
use sinkc_sql::mapping::CaptureStates;

use crate::capture::Capture;
use crate::capture_state::capture_states;
use crate::change_source::{ChangeSource, LogConnector};
use crate::collector::Ending;
use crate::stream::{Log, Stream, source_of};

/// Change capture, with the connectors that a program links for it.
pub struct Cdc(pub &'static [&'static dyn LogConnector]);

impl Cdc {
    pub fn open(&self, capture: &Capture) -> Result<Box<dyn ChangeSource>> {
        let found = self
            .0
            .iter()
            .find(|own| own.name() == capture.remote.connector.name());
        let connector =
            found.ok_or_else(|| Error::config("this kind of database has no log of changes"))?;
        Ok(connector.open(capture.clone()))
    }

    async fn attempt(&self, runner: &Runner, attempt: &mut Attempt<'_>) -> Result<Outcome> {
        let (plan, mut sources) = (&runner.job.plan, runner.open_sources(attempt).await?);
        let mut logs = Vec::new();
        for source in runner.endpoints()?.captured {
            let capture = Capture::new(&source, Some(plan));
            let mut reader = self.open(&capture)?;
            reader
                .check()
                .await
                .map_err(|error| error.within(&source.id))?;
            logs.push(Log {
                filter: source.filter,
                capture,
                reader: Some(reader),
            });
        }
        let mut states = CaptureStates::new();
        for Log {
            capture, filter, ..
        } in &logs
        {
            let source = source_of(&sources, capture)?;
            states
                .extend(capture_states(plan, capture, filter, source, &mut attempt.stored).await?);
        }
        let (tables, stored) = (sources.tables(), &mut attempt.stored);
        stored
            .position
            .retain(|label, _| tables.iter().any(|table| table.label == *label));
        stored
            .logs
            .retain(|id, _| plan.sources.iter().any(|source| source.id == *id));
        let is_read = |table: &SourceTable| {
            let is_whole = states.get(&table.id).is_some_and(|own| own.is_whole);
            is_whole
                || stored
                    .position
                    .get(&table.label)
                    .is_some_and(SplitState::is_finished)
        };
        let only_follows = tables.iter().all(is_read);
        runner.open_sinks(attempt, &mut sources, &states).await?;
        let goes_on = logs.iter().any(|log| !log.capture.is_snapshot_only());
        if attempt.stored.phase != Phase::Indexing {
            let writers = if only_follows {
                1
            } else {
                sources.parallelism()
            };
            let expected = tables
                .iter()
                .map(|own| own.estimated_rows.filter(|_| !only_follows))
                .sum();
            let mut stream = Stream::new(sources, logs, runner.choice.shard);
            let drive =
                async |pipeline: &mut Pipeline<'_>| stream.run(pipeline, only_follows).await;
            match load(attempt, writers, expected, drive).await? {
                Some(Ending::Recopy) => {
                    return Ok(Outcome::NextStage("a table is to be copied again"));
                }
                Some(Ending::Stop(error)) => return Err(error),
                None => {}
            }
        }
        attempt.finish(goes_on).await?;
        Ok(if goes_on && !only_follows {
            Outcome::NextStage("the snapshot is complete")
        } else {
            Outcome::Finished
        })
    }
}

#[async_trait(?Send)]
impl ChangeCapture for Cdc {
    async fn run(
        &self,
        program: &'static Program,
        job: Job,
        choice: &RunChoice,
        stop: Pin<&mut dyn Future<Output = ()>>,
    ) -> Result<Counts> {
        let runner = Runner {
            program,
            job,
            choice: choice.clone(),
        };
        let mut coordinator = runner.coordinator()?.unwrap_or_else(|| {
            // Without a stored run, the job's name is all that a later start could find its slot by.
            let name = runner
                .job
                .values
                .scope("env")
                .text("job.name")
                .unwrap_or_default();
            CheckpointCoordinator::new(MemoryStore::default(), digest(name), RunRequest::default())
        });
        let work = async |attempt: &mut Attempt<'_>| self.attempt(&runner, attempt).await;
        let outcome = retries::run(&runner.job, Some(&mut coordinator), work, stop).await;
        let run = coordinator.run();
        for source in runner.endpoints()?.captured {
            // No later start will go on from there.
            if run.phase == Phase::Done
                || !coordinator.is_durable() && run.logs.contains_key(&source.id)
            {
                self.release(&source, coordinator.record()?.token).await?;
            }
        }
        outcome
    }

    async fn status(&self, source: &CapturedSource, record: &Record) -> Result<Vec<String>> {
        let mut log = self.open(&Capture::new(source, None))?;
        let position = record
            .run
            .logs
            .get(&source.id)
            .map(|state| format!("at {}", log.show(&state.position)));
        let kept = log.describe(record.token).await;
        let kept = kept
            .unwrap_or_else(|error| Some(format!("not asked for its replication slot: {error}")));
        Ok(position.into_iter().chain(kept).collect())
    }

    async fn release(&self, source: &CapturedSource, token: u64) -> Result<()> {
        let capture = Capture::new(source, None);
        let outcome = self.open(&capture)?.release(token).await;
        outcome.map_err(|error| {
            error.within(format_args!(
                "its slot {} is left",
                capture.slot_name(token)
            ))
        })
    }
}
