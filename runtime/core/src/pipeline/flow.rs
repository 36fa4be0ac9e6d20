//! Runs the readers and writers, one wave of tables after another, with checkpoints in between.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Supplier;
use super::attempt::Attempt;
use super::barrier::{Cursor, Stretch};
use super::collector::RowCollector;
use super::table_route::TableRoute;
use crate::checkpoint::record::{SplitOffset, SplitState};
use crate::checkpoint::{CheckpointCoordinator, failpoint};
use crate::connector::Connection;
use crate::schema::TableName;
use crate::sink::{CommitMode, Console, LoadStage, SinkDatabase, WriterPool, stages};
use crate::source::{Server, Source, Split};
use crate::{Error, Result};

const STREAM_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Flow<'a> {
    pub attempt: &'a Arc<Attempt>,
    pub pools: Vec<WriterPool>,
    /// By sink.
    pub consoles: Vec<Arc<Console>>,
    /// By table.
    pub names: Vec<TableName>,
    /// Between stored checkpoints.
    pub interval: Option<Duration>,
}

type Queue = Arc<Mutex<VecDeque<(Arc<TableRoute>, Split, Cursor)>>>;

pub async fn move_rows(
    attempt: &Arc<Attempt>,
    mut sources: Vec<Source>,
    sinks: &[Arc<SinkDatabase>],
    coordinator: &mut Option<CheckpointCoordinator>,
    supplier: &mut Option<&mut dyn Supplier>,
) -> Result<()> {
    let job = &attempt.job;
    let count = |sink: &SinkDatabase| match sink.commit_mode {
        CommitMode::Xa if attempt.is_narrow => 1,
        _ if attempt.only_follows(&sources) || supplier.is_some() => 1,
        _ => sink.writers(Source::most_readers(&sources)),
    };
    let (report, mut failures) = mpsc::unbounded_channel();
    let mut tasks = JoinSet::new();
    let pool = |sink: &Arc<SinkDatabase>| {
        let neighbours = sinks.iter().filter(|d| d.identity == sink.identity);
        let has_rivals = neighbours.map(|other| count(other)).sum::<usize>() > 1;
        let (count, progress) = (count(sink), &attempt.progress);
        WriterPool::spawn(sink, count, has_rivals, progress, &report, &mut tasks)
    };
    let consoles = job.plan.sinks.iter();
    let consoles = consoles.map(|sink| Console::new(&job.values.scope(&sink.id)).map(Arc::new));
    let interval = job
        .values
        .scope("env")
        .milliseconds("checkpoint.interval")?;
    let interval = interval.or(job.plan.has_one_run().then_some(STREAM_INTERVAL));
    let flow = Flow {
        attempt,
        pools: sinks.iter().map(pool).collect(),
        consoles: consoles.collect::<Result<_>>()?,
        names: Source::names(&sources),
        interval: interval.filter(|_| coordinator.is_some() || job.plan.follows_log()),
    };
    flow.names
        .iter()
        .for_each(|name| job.metrics.count_read(name.to_string(), 0, 0));
    let stages = stages(job.plan.tables.len(), sinks);
    let outcome = tokio::select! {
        Some(error) = failures.recv() => Err(error),
        outcome = flow.run(&stages, &mut sources, coordinator, supplier) => outcome,
    };
    // Work on SQLite cannot be cut short, and must not go on beside the next attempt.
    attempt.is_over.store(true, Relaxed);
    tasks.shutdown().await;
    attempt.barrier.open();
    // A reader may only have noticed that its writer is gone.
    outcome.map_err(|error| failures.try_recv().unwrap_or(error))
}

impl Flow<'_> {
    async fn run(
        &self,
        stages: &[LoadStage],
        sources: &mut [Source],
        coordinator: &mut Option<CheckpointCoordinator>,
        supplier: &mut Option<&mut dyn Supplier>,
    ) -> Result<()> {
        if let Some(coordinator) = coordinator {
            // Joining the run reads its row, which a writer at work may have locked.
            self.flush(false).await?;
            coordinator.open_branches(&self.pools)?;
        }
        if let Some(supplier) = supplier {
            return self
                .take_from(&mut **supplier, stages, sources, coordinator)
                .await;
        }
        if self.attempt.job.plan.follows_log() {
            let only_follows = self.attempt.only_follows(sources);
            self.catch_up(stages, sources, coordinator).await?;
            if only_follows {
                return self.follow(stages, sources, coordinator).await;
            }
        }
        for source in sources.iter_mut() {
            let snapshot = source.open_snapshot(&self.attempt.job.values).await;
            snapshot.map_err(|error| error.within(&source.plan.id))?;
        }
        for (number, stage) in stages.iter().enumerate() {
            self.announce(stage, sources, coordinator).await?;
            if stage.has_fk_cycle {
                self.defer_foreign_keys(stage)?;
            }
            match self.read(number, stage, sources) {
                reading if stage.has_fk_cycle || self.checks_keys_whole(stage) => reading.await?,
                reading => self.with_checkpoints(reading, coordinator).await?,
            }
            let is_last = number + 1 == stages.len();
            if is_last && !self.attempt.job.plan.follows_log() {
                self.check_counts()?;
            }
            if is_last {
                // Open snapshots hold locks that a commit to the same database may need.
                let servers = sources.iter_mut().flat_map(|source| &mut source.server);
                servers.for_each(|server| server.idle.clear());
            }
            // A lone writer sees its own rows. Without checkpoints, it commits them all at the end.
            let is_alone = self.interval.is_none() && !self.pools.iter().any(|c| c.has_rivals);
            if self.interval.is_some() || coordinator.is_some() && (is_last || !is_alone) {
                self.checkpoint(coordinator).await?;
            } else {
                self.flush(is_last).await?;
            }
        }
        Ok(())
    }

    /// Whether a later process could not go on with the key check of one of the wave's tables.
    fn checks_keys_whole(&self, stage: &LoadStage) -> bool {
        self.pools.iter().any(|WriterPool { sink, .. }| {
            let may_repeat =
                sink.commit_mode == CommitMode::Direct || self.attempt.job.plan.follows_log();
            let own = sink
                .targets
                .iter()
                .filter(|own| stage.tables.contains(&own.mapping.table));
            own.flat_map(|own| &own.key_check)
                .any(|check| may_repeat || check.has_memory())
        })
    }

    pub async fn flush(&self, is_last: bool) -> Result<()> {
        // A sink that commits only at the end waits until no other can refuse a row.
        if is_last && self.pools.len() > 1 {
            self.flush_writers(|pool| pool.sink.options.auto_commit)
                .await?;
        }
        self.flush_writers(|pool| is_last || pool.sink.options.auto_commit || pool.has_rivals)
            .await
    }

    async fn flush_writers(&self, commits: impl Fn(&WriterPool) -> bool) -> Result<()> {
        let mut flushes = Vec::new();
        for pool in &self.pools {
            flushes.extend(
                pool.writers
                    .iter()
                    .map(|writer| writer.flush_writers(commits(pool))),
            );
        }
        for flush in flushes {
            flush.await?;
        }
        Ok(())
    }

    fn defer_foreign_keys(&self, stage: &LoadStage) -> Result<()> {
        for WriterPool { sink, writers, .. } in &self.pools {
            let in_stage = || {
                sink.targets
                    .iter()
                    .filter(|t| stage.tables.contains(&t.mapping.table))
            };
            // Changes come in an order that worked at the source, and may rely on cascades.
            if in_stage().any(|target| target.mapping.source.reads_changes()) {
                continue;
            }
            let mut keys = Vec::new();
            for target in in_stage() {
                let own = target
                    .foreign_keys
                    .iter()
                    .map(|key| (target.mapping.name.clone(), key.clone()));
                keys.extend(own.filter(|key| !keys.contains(key)).collect::<Vec<_>>());
            }
            writers[0].defer(keys)?;
        }
        Ok(())
    }

    async fn read(&self, number: usize, stage: &LoadStage, sources: &mut [Source]) -> Result<()> {
        let mut readers = JoinSet::new();
        for (index, source) in sources.iter_mut().enumerate() {
            let queue = self.queue(source, number, stage).await?;
            let count = source.readers().min(queue.len());
            failpoint::after("division").await;
            for (reader, (table_route, ..)) in queue.iter().take(count).enumerate() {
                table_route.expect_rows(reader);
            }
            let queue = Arc::new(Mutex::new(queue));
            for reader in 0..count {
                let (opening, id) = (
                    source.server.as_mut().map(Server::reader),
                    source.plan.id.clone(),
                );
                let (attempt, queue) = (Arc::clone(self.attempt), Arc::clone(&queue));
                readers.spawn(async move {
                    let connection = match opening {
                        Some(opening) => Some(opening.await.map_err(|error| error.within(id))?),
                        None => None,
                    };
                    Ok::<_, Error>((
                        index,
                        read_splits(attempt, reader, connection, queue).await?,
                    ))
                });
            }
        }
        while let Some(joined) = readers.join_next().await {
            let (index, connection) = joined.map_err(Error::failed)??;
            if let Some(server) = &mut sources[index].server {
                server.idle.extend(connection);
            }
        }
        Ok(())
    }

    /// What is left to read of the source's tables in this wave.
    async fn queue(
        &self,
        source: &mut Source,
        number: usize,
        stage: &LoadStage,
    ) -> Result<VecDeque<(Arc<TableRoute>, Split, Cursor)>> {
        let (Attempt { job, barrier, .. }, mut queue) = (&**self.attempt, VecDeque::new());
        for at in 0..source.tables.len() {
            if !stage.tables.contains(&source.tables[at].id) {
                continue;
            }
            let (table_route, label) = (
                Arc::new(self.table_route(source, at, number, stage.has_fk_cycle)),
                source.tables[at].label.clone(),
            );
            let stored = barrier.position().get(&label).cloned();
            if source.log.is_some() && stored.as_ref().is_some_and(SplitState::is_finished) {
                continue;
            }
            let has_begun = stored.as_ref().is_some_and(SplitState::has_begun);
            let divided = source
                .divide(job, at, stored, self.interval.is_some())
                .await;
            let (mut split_state, splits) =
                divided.map_err(|error| error.within(&table_route.name))?;
            if has_begun && !split_state.has_begun() {
                split_state.parts.fill(SplitOffset::Again);
            }
            barrier.position().insert(label.clone(), split_state);
            for part in splits.chunk_by(|one, other| one.part == other.part) {
                let stretch = (!part[0].has_order()).then(|| Stretch::new(part.len()));
                queue.extend(part.iter().map(|split| {
                    let cursor = Cursor::new(&label, split.part, stretch.clone());
                    (Arc::clone(&table_route), split.clone(), cursor)
                }));
            }
        }
        Ok(queue)
    }
}

async fn read_splits(
    attempt: Arc<Attempt>,
    reader: usize,
    mut connection: Option<Box<dyn Connection>>,
    queue: Queue,
) -> Result<Option<Box<dyn Connection>>> {
    let next = || {
        queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop_front()
    };
    while let Some((table_route, split, cursor)) = next() {
        let collector = RowCollector::new(
            Arc::clone(&attempt),
            Arc::clone(&table_route),
            reader,
            Some((split, cursor)),
        )?;
        let outcome = collector.read(connection.as_mut()).await;
        outcome.map_err(|error| error.within(&table_route.name))?;
    }
    Ok(connection)
}
