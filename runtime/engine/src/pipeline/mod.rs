//! The writers of an attempt while its rows move, and what those who bring rows can do with them.

mod checkpoints;
mod reading;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sinkc_connector::sink::{DirectSink, Partitioner, Sink, SinkSpec};
use sinkc_connector::source::SourceTable;
use sinkc_model::{Error, Result};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::checkpoint::CheckpointCoordinator;
use crate::context::Context;
use crate::route::{TableRoute, TargetRoute};
use crate::stages::{LoadStage, stages};
use crate::writer::WriterPool;

const STREAM_INTERVAL: Duration = Duration::from_secs(10);

/// Where an attempt's rows go.
#[derive(Clone, Default)]
pub struct Outputs {
    pub sinks: Vec<Arc<dyn Sink>>,
    /// By the table's index in the plan, and the target's among that table's.
    pub direct: BTreeMap<(usize, usize), Arc<dyn DirectSink>>,
}

impl Outputs {
    /// Whether a sink replaces rows in one transaction, so that no checkpoint may come before the last row.
    pub(crate) fn commit_once(&self) -> bool {
        self.sinks
            .iter()
            .any(|sink| !sink.spec().replaced().is_empty())
    }
}

pub struct Pipeline<'a> {
    pub context: Arc<Context>,
    pub stages: Vec<LoadStage>,
    pub coordinator: Option<&'a mut CheckpointCoordinator>,
    pub pools: Vec<WriterPool>,
    /// The first checkpoint after this time ends the attempt, and the next reads on.
    pub deadline: Option<Instant>,
    outputs: &'a Outputs,
    /// Between stored checkpoints.
    interval: Option<Duration>,
}

impl<'a> Pipeline<'a> {
    /// Starts as many writers for each sink as `count` says, and has `drive` bring the rows.
    pub(crate) async fn run<T>(
        context: &Arc<Context>,
        outputs: &'a Outputs,
        coordinator: Option<&'a mut CheckpointCoordinator>,
        count: impl Fn(&SinkSpec) -> usize,
        drive: impl AsyncFnOnce(&mut Pipeline<'a>) -> Result<T>,
    ) -> Result<T> {
        let ((report, mut failures), mut tasks) = (mpsc::unbounded_channel(), JoinSet::new());
        let specs = || outputs.sinks.iter().map(|sink| sink.spec());
        let pool = |sink: &Arc<dyn Sink>| {
            let neighbours = specs().filter(|other| other.server == sink.spec().server);
            let has_rivals = neighbours.map(&count).sum::<usize>() > 1;
            WriterPool::spawn(
                sink,
                count(sink.spec()),
                has_rivals,
                &context.progress,
                &report,
                &mut tasks,
            )
        };
        let job = &context.job;
        let interval = job
            .values
            .scope("env")
            .milliseconds("checkpoint.interval")?;
        let interval = interval.or(job.has_one_run().then_some(STREAM_INTERVAL));
        let mut pipeline = Self {
            context: Arc::clone(context),
            stages: stages(job.plan.tables.len(), &outputs.sinks),
            pools: outputs.sinks.iter().map(pool).collect(),
            interval: interval.filter(|_| coordinator.is_some()),
            coordinator,
            outputs,
            deadline: None,
        };
        let work = async {
            pipeline.join_run().await?;
            drive(&mut pipeline).await
        };
        let outcome = tokio::select! {
            Some(error) = failures.recv() => Err(error),
            outcome = work => outcome,
        };
        // Some work cannot be cut short, and must not go on beside the next attempt.
        context.is_over.store(true, Relaxed);
        tasks.shutdown().await;
        if outcome.is_err() {
            context.finishing.lock().await.shutdown().await;
        }
        context.barrier.open();
        // A reader may only have noticed that its writer is gone.
        outcome.map_err(|error| failures.try_recv().unwrap_or(error))
    }

    /// Joining a run reads its record, which a writer at work may have locked, so all connect first.
    async fn join_run(&mut self) -> Result<()> {
        if self.coordinator.is_some() {
            self.pools
                .iter()
                .flat_map(|pool| &pool.writers)
                .for_each(|writer| writer.connect(true));
            self.flush(false).await?;
        }
        self.coordinator
            .as_mut()
            .map_or(Ok(()), |own| own.open_branches(&self.pools))
    }

    /// The same pipeline, for a shorter time.
    pub fn reborrow(&mut self) -> Pipeline<'_> {
        Pipeline {
            context: Arc::clone(&self.context),
            stages: self.stages.clone(),
            coordinator: self.coordinator.as_deref_mut(),
            pools: self.pools.clone(),
            deadline: self.deadline,
            outputs: self.outputs,
            interval: self.interval,
        }
    }

    /// The tables that its targets' foreign keys point at have a lower one.
    pub fn stage_of(&self, table: usize) -> usize {
        self.stages
            .iter()
            .position(|stage| stage.tables.contains(&table))
            .unwrap_or(0)
    }

    /// `is_serial`: its rows go through one writer, in their order.
    pub fn route(&self, table: SourceTable, is_serial: bool) -> Result<Arc<TableRoute>> {
        let job = &self.context.job;
        job.metrics.count_read(table.name.to_string(), 0, 0);
        let target = |place: usize| {
            let writers = self.pools.iter().find_map(|pool| {
                let tables = &pool.spec().tables;
                let at = tables
                    .iter()
                    .position(|own| own.target == (table.id, place))?;
                let partitioner = if is_serial {
                    Partitioner::First
                } else {
                    tables[at].partitioner.clone()
                };
                Some(TargetRoute::Writers {
                    pool: pool.clone(),
                    table: at,
                    partitioner,
                })
            });
            let direct = || {
                self.outputs
                    .direct
                    .get(&(table.id, place))
                    .cloned()
                    .map(TargetRoute::Direct)
            };
            writers
                .or_else(direct)
                .ok_or_else(|| Error::failed(format!("no sink takes {}", table.name)))
        };
        let targets = (0..job.plan.tables[table.id].targets.len())
            .map(target)
            .collect::<Result<_>>()?;
        Ok(Arc::new(TableRoute { table, targets }))
    }

    /// Once all rows are read, and before the last of them are committed.
    pub fn check_direct_sinks(&self) -> Result<()> {
        self.outputs
            .direct
            .values()
            .try_for_each(|sink| sink.check())
    }

    /// Waits until the writers have sent all their rows. After the last flush, they have committed them.
    pub async fn flush(&self, is_last: bool) -> Result<()> {
        // A sink that commits only at the end waits until no other can refuse a row.
        if is_last && self.pools.len() > 1 {
            self.flush_writers(|pool| pool.spec().batching.auto_commit)
                .await?;
            self.flush_writers(|pool| !pool.spec().commits_last).await?;
        }
        let is_shared = |pool: &WriterPool| pool.has_rivals && pool.spec().replaced().is_empty();
        self.flush_writers(|pool| is_last || pool.spec().batching.auto_commit || is_shared(pool))
            .await
    }

    async fn flush_writers(&self, commits: impl Fn(&WriterPool) -> bool) -> Result<()> {
        let mut flushes = Vec::new();
        for pool in &self.pools {
            flushes.extend(
                pool.writers
                    .iter()
                    .map(|writer| writer.flush(commits(pool))),
            );
        }
        for flush in flushes {
            flush.await?;
        }
        Ok(())
    }
}
