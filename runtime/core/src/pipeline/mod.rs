//! A job from start to end: attempts at it, until one succeeds or another would do harm.

mod attempt;
mod barrier;
mod checkpoints;
mod collector;
mod flow;
mod loader;
mod row_fallback;
mod shards;
mod stream;
mod table_route;

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use attempt::Attempt;
pub use collector::RowCollector;
pub use loader::{Loader, Rows};
pub(crate) use loader::{Supplier, supplied};
pub(crate) use shards::run_shard;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::checkpoint::record::{Counts, Phase, Run};
use crate::checkpoint::{CheckpointCoordinator, RunChoice, Shard, digest};
use crate::error::ErrorKind;
use crate::monitor::Metrics;
use crate::plan::{Plan, Program};
use crate::settings::Values;
use crate::transcode::Transcoder;
use crate::verify::Spill;
use crate::{Error, Result, log};

/// How long a change stream that is asked to stop may take for one more checkpoint.
const GRACE: Duration = Duration::from_secs(20);

/// What the attempts at a job are for.
#[derive(Clone, Default)]
pub(crate) enum Task {
    #[default]
    Copy,
    /// The rows go here, and to no sink.
    Compare(Arc<Spill>),
    /// The three stages of a sharded batch: the save modes and the split plan for so many shards,
    /// each shard's rows, and the keys.
    Divide(usize),
    Part,
    Conclude,
    /// Some of a stream's tables.
    Stream(Shard),
}

impl Task {
    pub fn shards_to_divide_for(&self) -> usize {
        if let Self::Divide(shards) = self {
            *shards
        } else {
            1
        }
    }

    pub fn stream_shard(&self) -> Option<Shard> {
        if let Self::Stream(shard) = self {
            Some(*shard)
        } else {
            None
        }
    }
}

pub struct Job {
    pub program: &'static Program,
    pub plan: Plan,
    pub values: Values,
    pub(crate) task: Task,
    pub(crate) metrics: Arc<Metrics>,
    /// One for each of the plan's tables.
    transcoders: Vec<Arc<dyn Transcoder>>,
    /// The value of each of the plan's.
    literals: Vec<String>,
    /// Set when the job is asked to stop.
    stopping: watch::Sender<bool>,
    /// The last checkpoint of a change stream that has no database to keep it.
    unkept: Mutex<Run>,
}

impl Job {
    pub fn new(
        program: &'static Program,
        plan: Plan,
        values: Values,
        metrics: &Arc<Metrics>,
    ) -> Result<Self> {
        let (stopping, unkept, task) = Default::default();
        let literals = plan.literals.iter().map(|literal| literal.value(&values));
        Ok(Self {
            literals: literals.collect::<Result<_>>()?,
            transcoders: (0..plan.tables.len())
                .map(|table| program.transcoder(&plan, table))
                .collect::<Result<_>>()?,
            metrics: Arc::clone(metrics),
            program,
            plan,
            values,
            task,
            stopping,
            unkept,
        })
    }

    /// The same job, for another task.
    pub(crate) fn doing(&self, task: Task) -> Result<Self> {
        let again = Self::new(
            self.program,
            self.plan.clone(),
            self.values.clone(),
            &self.metrics,
        )?;
        Ok(Self { task, ..again })
    }

    fn coordinator(&self, choice: &RunChoice) -> Result<Option<CheckpointCoordinator>> {
        CheckpointCoordinator::new(
            self.program.endpoints(&self.plan, &self.values, choice)?,
            choice,
            &self.plan,
        )
    }

    /// With a `supplier`, that gives the rows in place of the sources.
    pub(crate) async fn run(
        self,
        choice: &RunChoice,
        supplier: Option<&mut dyn Supplier>,
        stop: impl Future<Output = ()>,
    ) -> Result<Counts> {
        let coordinator = self.coordinator(choice)?;
        Arc::new(self).run_with(coordinator, supplier, stop).await
    }

    async fn run_with(
        self: &Arc<Self>,
        mut coordinator: Option<CheckpointCoordinator>,
        supplier: Option<&mut dyn Supplier>,
        stop: impl Future<Output = ()>,
    ) -> Result<Counts> {
        let captures = self
            .program
            .endpoints(&self.plan, &self.values, &RunChoice::default())?
            .captures;
        let (mut stop, follows_log) = (pin!(stop), self.plan.follows_log());
        let outcome = {
            let mut work = pin!(self.run_with_retries(&mut coordinator, supplier));
            tokio::select! {
                outcome = &mut work => outcome,
                () = &mut stop => {
                    self.stopping.send_replace(true);
                    match () {
                        () if follows_log => timeout(GRACE, work).await.unwrap_or(Err(interrupted())),
                        () if self.plan.streams => work.await,
                        () => Err(interrupted()),
                    }
                }
            }
        };
        // No later start will go on from there.
        let is_forgotten = |id| match &coordinator {
            Some(coordinator) => coordinator.run().phase == Phase::Done,
            None => self.unkept().logs.contains_key(id),
        };
        for capture in captures.iter().filter(|capture| is_forgotten(&capture.id)) {
            capture.log()?.release(self.token(&coordinator)?).await?;
        }
        match (&outcome, &mut coordinator) {
            (Ok(_), _) if self.plan.streams && !follows_log && !self.is_stopping() => stop.await,
            (Err(error), Some(coordinator)) => {
                coordinator.give_up(error).await;
                // Only the reply to the last step was lost.
                if coordinator.run().phase == Phase::Done {
                    return Ok(coordinator.run().counts);
                }
            }
            _ => {}
        }
        match outcome {
            Err(error) if error.kind == ErrorKind::Stopped && self.plan.streams && follows_log => {
                Ok(self.last_checkpoint(&coordinator).counts)
            }
            outcome => outcome,
        }
    }

    async fn run_with_retries(
        self: &Arc<Self>,
        coordinator: &mut Option<CheckpointCoordinator>,
        mut supplier: Option<&mut dyn Supplier>,
    ) -> Result<Counts> {
        let env = self.values.scope("env");
        let is_endless = self.plan.streams && self.plan.follows_log();
        let most = env.count("job.retry.times")?.or((!is_endless).then_some(3));
        let pause = Duration::from_secs(env.count("job.retry.interval.seconds")?.unwrap_or(3));
        let (mut failures, mut has_begun, mut is_narrow) = (0, false, false);
        loop {
            let attempt = Attempt::new(self, is_narrow);
            let error = match attempt.run(coordinator, &mut supplier).await {
                Ok(()) => return Ok(attempt.progress.counts()),
                Err(error) => error,
            };
            // A server that was never reached is more likely a mistake than a fault.
            has_begun |= attempt.has_begun();
            failures = if attempt.has_advanced() {
                1
            } else {
                failures + 1
            };
            let mut databases = self.plan.databases();
            let is_transient = error.kind == ErrorKind::InDoubt
                || databases.any(|database| database.is_transient(&error));
            let may_repeat = has_begun && is_transient && attempt.is_repeatable();
            if error.kind == ErrorKind::NextStage {
                log::info(error);
                failures = 0;
                self.go_on()?;
            } else if may_repeat && attempt.blocked_itself(&error) {
                log::warn(format_args!("{error}; going on with one writer"));
                (failures, is_narrow) = (failures - 1, true);
            } else if may_repeat && most.is_none_or(|most| failures <= most) && !self.is_stopping()
            {
                let of = most.map(|most| format!(" of {most}")).unwrap_or_default();
                log::warn(format_args!("{error}; restarting ({failures}{of})"));
                self.metrics.retries.add(1);
                self.metrics.is_failing.store(true, Relaxed);
                let _ = timeout(pause, self.stops()).await;
                self.go_on()?;
            } else {
                let rows = attempt.progress.written.get();
                if coordinator.is_none() && rows > 0 && !self.plan.follows_log() {
                    log::warn(format!("at least {rows} rows were committed, and stay"));
                }
                return Err(error);
            }
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    pub(crate) async fn stops(&self) {
        let _ = self.stopping.subscribe().wait_for(|is_set| *is_set).await;
    }

    /// Fails if the job has been asked to stop.
    fn go_on(&self) -> Result<()> {
        if self.is_stopping() {
            Err(interrupted())
        } else {
            Ok(())
        }
    }

    fn unkept(&self) -> MutexGuard<'_, Run> {
        self.unkept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn last_checkpoint(&self, coordinator: &Option<CheckpointCoordinator>) -> Run {
        coordinator
            .as_ref()
            .map_or_else(|| self.unkept().clone(), CheckpointCoordinator::run)
    }

    /// Without a stored run, the job's name is all that a later start could find its slot by.
    fn token(&self, coordinator: &Option<CheckpointCoordinator>) -> Result<u64> {
        let name = self
            .values
            .scope("env")
            .text("job.name")
            .unwrap_or_default();
        coordinator
            .as_ref()
            .map_or(Ok(digest(name)), CheckpointCoordinator::token)
    }
}

pub(crate) fn interrupted() -> Error {
    Error::new(
        ErrorKind::Stopped,
        "the job was stopped before its last row",
    )
}
