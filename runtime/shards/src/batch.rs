//! A sharded batch has three phases: set-up, one copy for each shard, and building the indexes.
//!
//! The first and the last belong to a shared run, which holds the save modes' outcome and the split
//! plan. Each copy is an exactly-once run of its own. A lock only keeps the shards from taking the
//! shared run from each other; should it be lost, the run's epoch still lets just one of them write.

use std::collections::BTreeSet;
use std::pin::pin;

use sinkc_connector::database::{Connection, Purpose, Sharing};
use sinkc_connector::source::Splitting;
use sinkc_engine::attempt::Attempt;
use sinkc_engine::retries;
use sinkc_job::identity::Shard;
use sinkc_job::runner::{Runner, copy};
use sinkc_job::sources::Sources;
use sinkc_model::checkpoint::{Counts, Phase, Position, Record, SplitOffset, digest};
use sinkc_model::{Error, Result, log};
use sinkc_sql::checkpoints::{CheckpointTable, run_id};
use sinkc_sql::mapping::CaptureStates;

pub async fn run(
    mut runner: Runner,
    shard: Shard,
    stop: impl Future<Output = ()>,
) -> Result<Counts> {
    let job = &mut runner.job;
    job.values.set("env.shards".to_owned(), shard.count);
    for sink in &job.plan.sinks {
        job.values.set(format!("{}.is_exactly_once", sink.id), true);
    }
    let (endpoints, mut stop) = (runner.endpoints()?, pin!(stop));
    if !endpoints.home()?.remote.database.has_locks {
        return Err(Error::config(
            "shards agree through PostgreSQL or MySQL, so name one with --state",
        ));
    }
    let id = |run: &str| run_id(endpoints.job_name(), run);
    let (mut home, shared_id) = (endpoints.open_home().await?, id(&runner.choice.name));

    let turn = take_turn(&home, &shared_id, &mut stop).await?;
    let is_divided =
        |record: Record| record.run.phase > Phase::Loading || !record.run.position.is_empty();
    if !home.load(&shared_id).await?.is_some_and(is_divided) {
        let work = async |attempt: &mut Attempt<'_>| set_up(&runner, attempt, shard.count).await;
        retries::run(&runner.job, runner.coordinator()?.as_mut(), work, &mut stop).await?;
    }
    let shared = home
        .load(&shared_id)
        .await?
        .ok_or_else(|| Error::failed("the run has been reset"))?;
    drop(turn);

    // With the token in its name, a shard of a run that was reset is not taken for one of this.
    let name = |index| {
        format!(
            "{}, {} of {:016x}",
            runner.choice.name,
            Shard { index, ..shard },
            shared.token
        )
    };
    let mut own = runner.clone();
    own.choice.name = name(shard.index);
    let mut coordinator = own.coordinator()?;
    if let Some(coordinator) = &mut coordinator {
        coordinator.check_subject(&shared.run)?;
        coordinator.start_from(&shared.run, share_of(shared.run.position.clone(), shard));
    }
    if shared.run.phase == Phase::Done {
        log::info("this run has finished, so there is nothing to do");
        return Ok(Counts::default());
    }
    let work = async |attempt: &mut Attempt<'_>| {
        let sources = own.open(attempt).await?;
        copy(attempt, sources).await?;
        attempt.end_loading(Phase::Indexing).await?;
        attempt.finish_run().await
    };
    let counts = retries::run(&own.job, coordinator.as_mut(), work, &mut stop).await?;

    let (_turn, mut left) = (take_turn(&home, &shared_id, &mut stop).await?, 0);
    for index in 0..shard.count {
        let other = home.load(&id(&name(index))).await?;
        left += usize::from(other.is_none_or(|record| record.run.phase != Phase::Done));
    }
    if left > 0 {
        log::info(format_args!(
            "{shard} is done, and {left} more are to finish"
        ));
        return Ok(counts);
    }
    let work = async |attempt: &mut Attempt<'_>| {
        let mut sources = Sources::open(runner.program, &runner.job, &attempt.stored, true).await?;
        runner
            .open_sinks(attempt, &mut sources, &CaptureStates::new())
            .await?;
        attempt.finish(false).await
    };
    retries::run(&runner.job, runner.coordinator()?.as_mut(), work, stop).await?;
    Ok(counts)
}

/// Closing the connection ends the turn.
async fn take_turn(
    home: &CheckpointTable,
    id: &str,
    stop: impl Future<Output = ()>,
) -> Result<Box<dyn Connection>> {
    let mut connection = home.remote.connect(Purpose::Inspect).await?;
    tokio::select! {
        outcome = connection.lock(digest(id), Sharing::Alone) => outcome?,
        () = stop => return Err(Error::stopped()),
    }
    Ok(connection)
}

/// The other shards' parts count as read.
fn share_of(mut position: Position, shard: Shard) -> Position {
    for state in position.values_mut() {
        let parts = state
            .parts
            .iter_mut()
            .zip(std::mem::take(&mut state.shards));
        parts
            .filter(|(_, owner)| *owner != shard.index)
            .for_each(|(part, _)| *part = SplitOffset::End);
    }
    position
}

/// Applies the save modes, cuts every table, and deals the parts out. Tables that foreign keys tie go
/// to the first shard, which loads them in their order.
async fn set_up(runner: &Runner, attempt: &mut Attempt<'_>, shards: usize) -> Result<()> {
    let mut sources = runner.open(attempt).await?;
    let targets = || attempt.sinks().iter().flat_map(|sink| &sink.spec().tables);
    let parents = BTreeSet::from_iter(targets().flat_map(|own| &own.parents));
    let tied = targets().filter(|own| !own.parents.is_empty() || parents.contains(&own.name));
    let tied = BTreeSet::from_iter(tied.map(|own| own.target.0));
    let (mut position, mut next) = (Position::new(), (0..shards).cycle());
    for source in sources.all() {
        let (tables, how) = (
            source.tables(),
            Splitting {
                shards,
                has_checkpoints: true,
            },
        );
        let all = source
            .split_all(tables.iter().map(|own| (own.id, None)).collect(), how)
            .await?;
        for (table, (mut state, _)) in tables.into_iter().zip(all) {
            let parts = state.parts.len();
            // The last of several cuts has only the NULLs, so it takes no turn.
            let turns = if tied.contains(&table.id) {
                0
            } else {
                parts - usize::from(state.cuts.is_some())
            };
            state.shards = next.by_ref().take(turns).collect();
            state.shards.resize(parts, 0);
            position.insert(table.label, state);
        }
    }
    if let Some(coordinator) = &mut attempt.coordinator {
        coordinator.note(|run| run.position = position).await?;
    }
    Ok(())
}
