//! `--shard`: one job on many machines, which know of each other only through `sinkc_checkpoints`.
//!
//! A batch has a shared run, which holds the save modes' outcome and the split plan, and an
//! exactly-once run for each shard. A lock only keeps the shards from taking the shared run from each
//! other; should it be lost, the run's epoch still lets just one of them write.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use super::{Job, Task, interrupted};
use crate::checkpoint::record::{Counts, Phase, Position, Record, SplitOffset};
use crate::checkpoint::store::{CheckpointTable, run_id, runs_of};
use crate::checkpoint::{JobEndpoints, RunChoice, Shard, digest};
use crate::connector::{Connection, Purpose, Sharing};
use crate::sink::{SinkDatabase, TableMapping};
use crate::source::Source;
use crate::{Error, Result, log};

pub async fn run_shard(
    job: Job,
    choice: &RunChoice,
    shard: Shard,
    stop: impl Future<Output = ()>,
) -> Result<Counts> {
    let mut rules = job
        .plan
        .tables
        .iter()
        .flat_map(|table| &table.targets)
        .flat_map(|target| &target.rules);
    match () {
        () if job.plan.follows_log() => stream(job, choice, shard, stop).await,
        () if job.plan.streams => Err(Error::config(
            "a STREAMING job can be sharded only if it follows a log",
        )),
        () if !choice.is_given || choice.is_fresh => Err(Error::config(
            "--shard needs a --run-id that all the shards share. To start over, give another, and not --fresh",
        )),
        () if rules.any(|rules| rules.fewest_rows.or(rules.most_rows).is_some()) => Err(
            Error::config("no shard sees all the rows that MIN_ROW and MAX_ROW count"),
        ),
        () => batch(job, choice, shard, stop).await,
    }
}

async fn batch(
    mut job: Job,
    choice: &RunChoice,
    shard: Shard,
    stop: impl Future<Output = ()>,
) -> Result<Counts> {
    job.values.set("env.shards".to_owned(), shard.count);
    for sink in &job.plan.sinks {
        job.values.set(format!("{}.is_exactly_once", sink.id), true);
    }
    let endpoints = job.program.endpoints(&job.plan, &job.values, choice)?;
    let (mut shared, mut stop) = (Shared::open(&job, &endpoints, choice).await?, pin!(stop));

    let turn = shared.take_turn(&mut stop).await?;
    let is_divided =
        |record: &Record| record.run.phase > Phase::Loading || !record.run.position.is_empty();
    if !shared.record().await?.as_ref().is_some_and(is_divided) {
        job.doing(Task::Divide(shard.count))?
            .run(choice, None, &mut stop)
            .await?;
    }
    let plan = shared
        .record()
        .await?
        .ok_or_else(|| Error::failed("the run has been reset"))?;
    drop(turn);

    // With the token in its name, a shard of a run that was reset is not taken for one of this.
    let name = |index| {
        format!(
            "{}, {} of {:016x}",
            choice.name,
            Shard { index, ..shard },
            plan.token
        )
    };
    let mut position = plan.run.position.clone();
    for split_state in position.values_mut() {
        let parts = split_state
            .parts
            .iter_mut()
            .zip(std::mem::take(&mut split_state.shards));
        parts
            .filter(|(_, owner)| *owner != shard.index)
            .for_each(|(part, _)| *part = SplitOffset::End);
    }
    let mut coordinator = job.coordinator(&RunChoice {
        name: name(shard.index),
        ..choice.clone()
    })?;
    if let Some(coordinator) = &mut coordinator {
        coordinator.check_subject(&plan.run)?;
        coordinator.start_from(plan.run.targets.clone(), position);
    }
    if plan.run.phase == Phase::Done {
        log::info("this run has finished, so there is nothing to do");
        return Ok(Counts::default());
    }
    let counts = Arc::new(job.doing(Task::Part)?)
        .run_with(coordinator, None, &mut stop)
        .await?;

    let _turn = shared.take_turn(&mut stop).await?;
    let mut left = 0;
    for index in 0..shard.count {
        let own = shared
            .home
            .runs(&run_id(endpoints.job_name(), &name(index)))
            .await?;
        left += usize::from(
            own.first()
                .is_none_or(|(record, _)| record.run.phase != Phase::Done),
        );
    }
    match left {
        0 => _ = job.doing(Task::Conclude)?.run(choice, None, stop).await?,
        _ => log::info(format_args!(
            "{shard} is done, and {left} more are to finish"
        )),
    }
    Ok(counts)
}

/// The run that all the shards of a batch share.
struct Shared {
    home: CheckpointTable,
    id: String,
}

impl Shared {
    async fn open(job: &Job, endpoints: &JobEndpoints, choice: &RunChoice) -> Result<Self> {
        let mut home = endpoints.home()?;
        if !home.remote.database.has_locks {
            return Err(Error::config(
                "shards agree through PostgreSQL or MySQL, so name one with --state",
            ));
        }
        let id = &endpoints.home_sink()?.0;
        let sink = job
            .plan
            .sinks
            .iter()
            .find(|sink| sink.id == *id && endpoints.state.is_none());
        home.open(sink.and_then(|sink| sink.jdbc.as_ref()?.statements.create_home()))
            .await?;
        Ok(Self {
            home,
            id: run_id(endpoints.job_name(), &choice.name),
        })
    }

    async fn record(&mut self) -> Result<Option<Record>> {
        Ok(self
            .home
            .runs(&self.id)
            .await?
            .pop()
            .map(|(record, _)| record))
    }

    /// Closing the connection ends the turn.
    async fn take_turn(&self, stop: impl Future<Output = ()>) -> Result<Box<dyn Connection>> {
        let mut connection = self.home.remote.connect(Purpose::Inspect).await?;
        tokio::select! {
            outcome = connection.lock(digest(&self.id), Sharing::Alone) => outcome?,
            () = stop => return Err(interrupted()),
        }
        Ok(connection)
    }
}

/// Cuts every table, and deals the parts out. Tables that foreign keys tie go to the first shard,
/// which loads them in their order.
pub(super) async fn divide(
    job: &Job,
    sources: &mut [Source],
    sinks: &[Arc<SinkDatabase>],
    count: usize,
) -> Result<Position> {
    let targets = || sinks.iter().flat_map(|sink| &sink.targets);
    let parents = BTreeSet::from_iter(
        targets()
            .flat_map(|target| &target.foreign_keys)
            .map(|key| &key.parent),
    );
    let tied = targets()
        .filter(|target| !target.foreign_keys.is_empty() || parents.contains(&target.mapping.name));
    let tied = BTreeSet::from_iter(tied.map(|target| target.mapping.table));
    let (mut position, mut next) = (Position::new(), (0..count).cycle());
    for source in sources {
        for at in 0..source.tables.len() {
            let (mut split_state, _) = source.divide(job, at, None, true).await?;
            let (table, parts) = (&source.tables[at], split_state.parts.len());
            // The last of several cuts has only the NULLs, so it takes no turn.
            let turns = if tied.contains(&table.id) {
                0
            } else {
                parts - usize::from(split_state.cuts.is_some())
            };
            split_state.shards = next.by_ref().take(turns).collect();
            split_state.shards.resize(parts, 0);
            position.insert(table.label.clone(), split_state);
        }
    }
    Ok(position)
}

async fn stream(
    job: Job,
    choice: &RunChoice,
    shard: Shard,
    stop: impl Future<Output = ()>,
) -> Result<Counts> {
    let mut job = job.doing(Task::Stream(shard))?;
    let names: Option<Vec<_>> = job
        .plan
        .tables
        .iter()
        .map(|table| Some(table.captured()?.name.clone()))
        .collect();
    let is_united = job
        .plan
        .tables
        .iter()
        .flat_map(|table| &table.targets)
        .any(|target| target.named_after.is_some());
    let Some(names) = names.filter(|_| !is_united) else {
        return Err(Error::config(
            "a stream can be sharded only if all its sources follow a log, and it has no union",
        ));
    };
    for source in &job.plan.sources {
        let settings = job.values.scope(&source.id);
        if let Some(option) = ["slot.name", "server-id"]
            .into_iter()
            .find(|option| settings.filled(option).is_some())
        {
            return Err(Error::config(format!(
                "each shard needs a {option} of its own, so leave it out"
            )));
        }
    }
    let mappings = TableMapping::all(&job.plan, &job.values, &names)
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let (own, others): (Vec<_>, Vec<_>) = mappings
        .iter()
        .flatten()
        .filter(|mapping| mapping.is_shared)
        .partition(|mapping| shard.has(&mapping.upstream));
    if let Some(mapping) = own
        .iter()
        .find(|mapping| others.iter().any(|other| other.name == mapping.name))
    {
        return Err(Error::config(format!(
            "{} would be the target of several shards",
            mapping.name
        )));
    }
    let endpoints = job.program.endpoints(&job.plan, &job.values, choice)?;
    let suffix = format!("/{}", shard.count);
    let stored = if endpoints.sinks.is_empty() {
        Vec::new()
    } else {
        endpoints
            .home()?
            .runs(&runs_of(endpoints.job_name()))
            .await?
    };
    if stored
        .iter()
        .any(|(record, _)| !record.run.name.ends_with(&suffix))
    {
        return Err(Error::config(
            "this stream is stored with another number of shards. Put that back, or `reset` it",
        ));
    }

    let tables = std::mem::take(&mut job.plan.tables)
        .into_iter()
        .zip(std::mem::take(&mut job.transcoders))
        .zip(&names);
    (job.plan.tables, job.transcoders) = tables
        .filter(|(_, name)| shard.has(name))
        .map(|(own, _)| own)
        .unzip();
    // A source without tables here is not followed.
    let used = Vec::from_iter(BTreeSet::from_iter(
        job.plan.tables.iter().map(|table| table.source),
    ));
    job.plan
        .tables
        .iter_mut()
        .for_each(|table| table.source = used.partition_point(|source| *source < table.source));
    job.plan.sources = used
        .iter()
        .map(|source| job.plan.sources[*source].clone())
        .collect();
    log::info(format_args!(
        "{shard} has {} of the {} tables",
        job.plan.tables.len(),
        names.len()
    ));
    if job.plan.tables.is_empty() {
        log::warn("this shard has no table, and sees none that is created later. Use fewer shards");
        if endpoints
            .captures
            .iter()
            .any(|capture| capture.stop().is_ok_and(|mark| mark.is_none()))
        {
            stop.await;
        }
        return Ok(Counts::default());
    }
    job.run(choice, None, stop).await
}
