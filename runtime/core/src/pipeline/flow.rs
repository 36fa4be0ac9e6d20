//! Runs the readers and writers, one wave of tables after another, with checkpoints in between.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Supplier;
use super::attempt::Attempt;
use super::gate::{Cursor, Stretch};
use super::lane::Lane;
use super::outlet::Outlet;
use crate::checkpoint::record::{Division, Reached};
use crate::checkpoint::{Keeper, failpoint};
use crate::connector::Connection;
use crate::schema::TableName;
use crate::sink::{Console, Crew, Destination, Role, Wave, waves};
use crate::source::{Server, Source, Split};
use crate::{Error, Result};

const STREAM_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Flow<'a> {
    pub attempt: &'a Arc<Attempt>,
    pub crews: Vec<Crew>,
    /// By sink.
    pub consoles: Vec<Arc<Console>>,
    /// By table.
    pub names: Vec<TableName>,
    /// Between stored checkpoints.
    pub interval: Option<Duration>,
}

type Queue = Arc<Mutex<VecDeque<(Arc<Lane>, Split, Cursor)>>>;

pub async fn move_rows(
    attempt: &Arc<Attempt>,
    mut sources: Vec<Source>,
    destinations: &[Arc<Destination>],
    keeper: &mut Option<Keeper>,
    supplier: &mut Option<&mut dyn Supplier>,
) -> Result<()> {
    let job = &attempt.job;
    let count = |destination: &Destination| match destination.role {
        Role::Branches if attempt.is_narrow => 1,
        _ if attempt.only_follows(&sources) || supplier.is_some() => 1,
        _ => destination.writers(Source::most_readers(&sources)),
    };
    let (report, mut failures) = mpsc::unbounded_channel();
    let mut tasks = JoinSet::new();
    let crew = |destination: &Arc<Destination>| {
        let neighbours = destinations
            .iter()
            .filter(|d| d.identity == destination.identity);
        let has_rivals = neighbours.map(|other| count(other)).sum::<usize>() > 1;
        let (count, progress) = (count(destination), &attempt.progress);
        Crew::spawn(
            destination,
            count,
            has_rivals,
            progress,
            &report,
            &mut tasks,
        )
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
        crews: destinations.iter().map(crew).collect(),
        consoles: consoles.collect::<Result<_>>()?,
        names: Source::names(&sources),
        interval: interval.filter(|_| keeper.is_some() || job.plan.follows_log()),
    };
    flow.names
        .iter()
        .for_each(|name| job.metrics.count_read(name.to_string(), 0, 0));
    let waves = waves(job.plan.tables.len(), destinations);
    let outcome = tokio::select! {
        Some(error) = failures.recv() => Err(error),
        outcome = flow.run(&waves, &mut sources, keeper, supplier) => outcome,
    };
    // Work on SQLite cannot be cut short, and must not go on beside the next attempt.
    attempt.is_over.store(true, Relaxed);
    tasks.shutdown().await;
    attempt.gate.open();
    // A reader may only have noticed that its writer is gone.
    outcome.map_err(|error| failures.try_recv().unwrap_or(error))
}

impl Flow<'_> {
    async fn run(
        &self,
        waves: &[Wave],
        sources: &mut [Source],
        keeper: &mut Option<Keeper>,
        supplier: &mut Option<&mut dyn Supplier>,
    ) -> Result<()> {
        if let Some(keeper) = keeper {
            // Joining the run reads its row, which a writer at work may have locked.
            self.flush(false).await?;
            keeper.open_branches(&self.crews)?;
        }
        if let Some(supplier) = supplier {
            return self
                .take_from(&mut **supplier, waves, sources, keeper)
                .await;
        }
        if self.attempt.job.plan.follows_log() {
            let only_follows = self.attempt.only_follows(sources);
            self.catch_up(waves, sources, keeper).await?;
            if only_follows {
                return self.follow(waves, sources, keeper).await;
            }
        }
        for source in sources.iter_mut() {
            let snapshot = source.open_snapshot(&self.attempt.job.values).await;
            snapshot.map_err(|error| error.within(&source.plan.id))?;
        }
        for (number, wave) in waves.iter().enumerate() {
            self.announce(wave, sources, keeper).await?;
            if wave.is_knotted {
                self.defer_foreign_keys(wave)?;
            }
            match self.read(number, wave, sources) {
                reading if wave.is_knotted || self.checks_keys_whole(wave) => reading.await?,
                reading => self.with_checkpoints(reading, keeper).await?,
            }
            let is_last = number + 1 == waves.len();
            if is_last && !self.attempt.job.plan.follows_log() {
                self.check_counts()?;
            }
            if is_last {
                // Open snapshots hold locks that a commit to the same database may need.
                let servers = sources.iter_mut().flat_map(|source| &mut source.server);
                servers.for_each(|server| server.idle.clear());
            }
            // A lone writer sees its own rows. Without checkpoints, it commits them all at the end.
            let is_alone = self.interval.is_none() && !self.crews.iter().any(|c| c.has_rivals);
            if self.interval.is_some() || keeper.is_some() && (is_last || !is_alone) {
                self.checkpoint(keeper).await?;
            } else {
                self.flush(is_last).await?;
            }
        }
        Ok(())
    }

    /// Whether a later process could not go on with the key check of one of the wave's tables.
    fn checks_keys_whole(&self, wave: &Wave) -> bool {
        self.crews.iter().any(|Crew { destination, .. }| {
            let may_repeat = destination.role == Role::Plain || self.attempt.job.plan.follows_log();
            let own = destination
                .targets
                .iter()
                .filter(|own| wave.tables.contains(&own.feed.table));
            own.flat_map(|own| &own.key_check)
                .any(|check| may_repeat || check.has_memory())
        })
    }

    pub async fn flush(&self, is_last: bool) -> Result<()> {
        // A sink that commits only at the end waits until no other can refuse a row.
        if is_last && self.crews.len() > 1 {
            self.barrier(|crew| crew.destination.options.auto_commit)
                .await?;
        }
        self.barrier(|crew| is_last || crew.destination.options.auto_commit || crew.has_rivals)
            .await
    }

    async fn barrier(&self, commits: impl Fn(&Crew) -> bool) -> Result<()> {
        let mut flushes = Vec::new();
        for crew in &self.crews {
            flushes.extend(
                crew.writers
                    .iter()
                    .map(|writer| writer.barrier(commits(crew))),
            );
        }
        for flush in flushes {
            flush.await?;
        }
        Ok(())
    }

    fn defer_foreign_keys(&self, wave: &Wave) -> Result<()> {
        for Crew {
            destination,
            writers,
            ..
        } in &self.crews
        {
            let in_wave = || {
                destination
                    .targets
                    .iter()
                    .filter(|t| wave.tables.contains(&t.feed.table))
            };
            // Changes come in an order that worked at the source, and may rely on cascades.
            if in_wave().any(|target| target.feed.source.reads_changes()) {
                continue;
            }
            let mut keys = Vec::new();
            for target in in_wave() {
                let own = target
                    .foreign_keys
                    .iter()
                    .map(|key| (target.feed.name.clone(), key.clone()));
                keys.extend(own.filter(|key| !keys.contains(key)).collect::<Vec<_>>());
            }
            writers[0].defer(keys)?;
        }
        Ok(())
    }

    async fn read(&self, number: usize, wave: &Wave, sources: &mut [Source]) -> Result<()> {
        let mut readers = JoinSet::new();
        for (index, source) in sources.iter_mut().enumerate() {
            let queue = self.queue(source, number, wave).await?;
            let count = source.readers().min(queue.len());
            failpoint::after("division").await;
            for (reader, (lane, ..)) in queue.iter().take(count).enumerate() {
                lane.expect_rows(reader);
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
        wave: &Wave,
    ) -> Result<VecDeque<(Arc<Lane>, Split, Cursor)>> {
        let (Attempt { job, gate, .. }, mut queue) = (&**self.attempt, VecDeque::new());
        for at in 0..source.tables.len() {
            if !wave.tables.contains(&source.tables[at].id) {
                continue;
            }
            let (lane, label) = (
                Arc::new(self.lane(source, at, number, wave.is_knotted)),
                source.tables[at].label.clone(),
            );
            let stored = gate.position().get(&label).cloned();
            if source.log.is_some() && stored.as_ref().is_some_and(Division::is_finished) {
                continue;
            }
            let has_begun = stored.as_ref().is_some_and(Division::has_begun);
            let divided = source
                .divide(job, at, stored, self.interval.is_some())
                .await;
            let (mut division, splits) = divided.map_err(|error| error.within(&lane.name))?;
            if has_begun && !division.has_begun() {
                division.parts.fill(Reached::Again);
            }
            gate.position().insert(label.clone(), division);
            for part in splits.chunk_by(|one, other| one.part == other.part) {
                let stretch = (!part[0].has_order()).then(|| Stretch::new(part.len()));
                queue.extend(part.iter().map(|split| {
                    let cursor = Cursor::new(&label, split.part, stretch.clone());
                    (Arc::clone(&lane), split.clone(), cursor)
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
    while let Some((lane, split, cursor)) = next() {
        let outlet = Outlet::new(
            Arc::clone(&attempt),
            Arc::clone(&lane),
            reader,
            Some((split, cursor)),
        )?;
        let outcome = outlet.read(connection.as_mut()).await;
        outcome.map_err(|error| error.within(&lane.name))?;
    }
    Ok(connection)
}
