//! One try at a job: check everything, apply the save modes, move the rows, add the keys.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::sync::watch;

use super::gate::Gate;
use super::{Job, Supplier, Task, flow, shards};
use crate::capture::stage::{self, Stages};
use crate::capture::{Ending, Offsets};
use crate::checkpoint::Keeper;
use crate::checkpoint::record::{Division, Phase, Run};
use crate::checks::keys::{self, Sight};
use crate::checks::targets::commits;
use crate::error::Class;
use crate::plan::Commits;
use crate::progress::Progress;
use crate::schema::TableName;
use crate::sink::{DataMode, Destination, Feed, Role, Start, Survey};
use crate::source::incremental::Window;
use crate::source::{Source, SourceTable};
use crate::{Error, Result, log};

pub struct Attempt {
    pub job: Arc<Job>,
    pub progress: Arc<Progress>,
    pub gate: Gate,
    /// Each exactly-once destination gets one writer.
    pub is_narrow: bool,
    /// A checkpoint has stored further rows.
    pub has_advanced: AtomicBool,
    pub is_over: AtomicBool,
    /// A log has had something other than rows for the next checkpoint.
    pub has_news: AtomicBool,
    /// Where the logs are in the last checkpoint.
    pub stored: watch::Sender<Offsets>,
    ending: Mutex<Ending>,
    /// Set once all is checked.
    has_custom_sql: OnceLock<bool>,
    destinations: OnceLock<Vec<Arc<Destination>>>,
}

impl Attempt {
    pub fn new(job: &Arc<Job>, is_narrow: bool) -> Arc<Self> {
        Arc::new(Self {
            job: Arc::clone(job),
            progress: Arc::new(Progress::new(&job.plan, &job.metrics)),
            gate: Gate::default(),
            is_narrow,
            has_advanced: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
            has_news: AtomicBool::new(false),
            stored: watch::Sender::default(),
            ending: Mutex::default(),
            has_custom_sql: OnceLock::new(),
            destinations: OnceLock::new(),
        })
    }

    pub(super) async fn run(
        self: &Arc<Self>,
        keeper: &mut Option<Keeper>,
        supplier: &mut Option<&mut dyn Supplier>,
    ) -> Result<()> {
        let (job, plan) = (&self.job, &self.job.plan);
        if let Some(keeper) = keeper {
            keeper.start().await?;
        }
        let mut stored = job.last_checkpoint(keeper);
        self.progress.resume(&stored.counts);
        match stored.phase {
            Phase::Preparing => {}
            Phase::Done => {
                log::info("this run has finished, so there is nothing to do");
                return Ok(());
            }
            _ if matches!(job.task, Task::Conclude) => stored.phase = Phase::Indexing,
            _ if keeper.as_ref().is_some_and(|keeper| !keeper.is_stored()) => {}
            _ => log::info(format_args!("resuming after {} rows", stored.counts.read)),
        }
        let mut sources = Vec::new();
        for (index, plan) in plan.sources.iter().enumerate() {
            let source = Source::open(job, index, &stored, keeper.is_some()).await;
            sources.push(source.map_err(|error| error.within(&plan.id))?);
        }
        let stages = stage::of_tables(plan, &mut sources, &mut stored).await?;
        let destinations = self
            .prepare(&sources, &stored, &stages, keeper.as_mut())
            .await?;
        job.metrics.is_failing.store(false, Relaxed);
        if let (Task::Divide(count), Some(keeper)) = (&job.task, &mut *keeper) {
            let position = shards::divide(job, &mut sources, destinations, *count).await?;
            return keeper.note(|run| run.position = position).await;
        }
        let mut captures = sources.iter().flat_map(|source| &source.log);
        let goes_on = match plan.follows_log() {
            true => captures.any(|(capture, _)| !capture.is_snapshot_only()),
            false => plan.streams,
        };
        let mut has_more = false;
        if stored.phase != Phase::Indexing {
            self.gate.resume(stored.position, stored.logs, &sources)?;
            let only_follows = self.only_follows(&sources);
            has_more = goes_on && plan.follows_log() && !only_follows;
            let tables = sources.iter().flat_map(|source| &source.tables);
            let expected = tables
                .map(|table| table.estimated_rows.filter(|_| !only_follows))
                .sum();
            tokio::select! {
                outcome = flow::move_rows(self, sources, destinations, keeper, supplier) => outcome?,
                () = self.progress.show(expected) => {}
            }
        }
        if let Some(keeper) = keeper {
            let next = if goes_on {
                Phase::Loading
            } else {
                Phase::Indexing
            };
            keeper.end_loading(next).await?;
        }
        for destination in destinations
            .iter()
            .filter(|_| !matches!(job.task, Task::Part))
        {
            let outcome = destination.finish().await;
            outcome.map_err(|error| error.within(&destination.id))?;
        }
        match keeper {
            _ if has_more => Err(Error::new(Class::NextStage, "the snapshot is complete")),
            Some(keeper) if !goes_on => keeper.finish().await,
            _ => Ok(()),
        }
    }

    /// Whether nothing is left to read but logs.
    pub fn only_follows(&self, sources: &[Source]) -> bool {
        let (position, logs) = (self.gate.position(), self.gate.logs());
        let is_read = |source: &Source| {
            let is_finished = |table: &SourceTable| {
                position
                    .get(&table.label)
                    .is_some_and(Division::is_finished)
            };
            source.skips_snapshot(&logs) || source.tables.iter().all(is_finished)
        };
        self.job.plan.follows_log() && sources.iter().all(is_read)
    }

    pub fn ending(&self) -> MutexGuard<'_, Ending> {
        self.ending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn prepare(
        &self,
        sources: &[Source],
        stored: &Run,
        stages: &Stages,
        mut keeper: Option<&mut Keeper>,
    ) -> Result<&[Arc<Destination>]> {
        let start = match &keeper {
            _ if stored.phase != Phase::Preparing => Start::Resumed(stored.targets.clone()),
            Some(keeper) if keeper.may_overlap => Start::AmongOthers,
            _ => Start::Alone,
        };
        let window = |id: usize| {
            let mut tables = sources.iter().flat_map(|source| &source.tables);
            tables.find(|table| table.id == id)?.window.as_ref()
        };
        let mut surveys = self.survey(sources, stages, &start).await?;
        for survey in &surveys {
            spare_sources(survey, sources)?;
            for feed in &survey.feeds {
                window(feed.table)
                    .map_or(Ok(()), |window| window.check_save_modes(survey, feed))?;
            }
        }
        if let Some(keeper) = &mut keeper {
            keeper
                .enlist(&mut surveys, Source::most_readers(sources))
                .await?;
        }
        let is_custom = |survey: &Survey| survey.destination.options.data_mode == DataMode::Custom;
        let _ = self
            .has_custom_sql
            .set(keeper.is_none() && surveys.iter().any(is_custom));
        let mut destinations = Vec::new();
        for survey in surveys {
            let id = survey.destination.id.clone();
            let destination = survey.prepare().await.map_err(|error| error.within(&id))?;
            let mut incremental = destination
                .targets
                .iter()
                .filter(|target| window(target.feed.table).is_some());
            incremental.try_for_each(Window::check_target)?;
            destinations.push(destination);
        }
        keys::plan(&mut destinations, |feed| match self.job.task {
            _ if window(feed.table).is_some() => Sight::Increment,
            Task::Divide(_) | Task::Part | Task::Conclude | Task::Stream(_) => Sight::Shard,
            Task::Copy | Task::Compare(_) => Sight::All,
        })?;
        for destination in &mut destinations {
            let id = destination.id.clone();
            commits::hold_back(destination, &self.job.plan).map_err(|error| error.within(&id))?;
            if stored.phase == Phase::Loading && !destination.can_replay() {
                log::warn(format_args!(
                    "{id} is not exactly-once, so it may get the rows since the last checkpoint twice"
                ));
            }
        }
        let destinations = Vec::from_iter(destinations.into_iter().map(Arc::new));
        if let Some(keeper) = keeper {
            keeper.begin_loading(&destinations).await?;
        }
        Ok(self.destinations.get_or_init(|| destinations))
    }

    async fn survey(
        &self,
        sources: &[Source],
        stages: &Stages,
        start: &Start,
    ) -> Result<Vec<Survey>> {
        let Job {
            plan,
            values,
            program,
            ..
        } = &*self.job;
        let names = Source::names(sources);
        let mut surveys = Vec::new();
        for (sink, feeds) in plan.sinks.iter().zip(Feed::all(plan, values, &names)) {
            let Some(jdbc) = &sink.jdbc else { continue };
            let connector = program.connector(&jdbc.database)?;
            let found = async {
                let mut feeds = feeds?;
                for feed in &mut feeds {
                    feed.stage = stages.get(&feed.table).cloned().unwrap_or_default();
                    let mut tables = sources.iter().flat_map(|source| &source.tables);
                    let doubt = tables
                        .find(|own| own.id == feed.table)
                        .and_then(|own| own.key_doubt);
                    feed.key_doubt = doubt.filter(|_| feed.plan.key_is_unique);
                    feed.plan.key_is_unique &= doubt.is_none();
                }
                Survey::of_sink(values, &sink.id, jdbc, connector, feeds, start).await
            };
            surveys.extend(found.await.map_err(|error| error.within(&sink.id))?);
        }
        Ok(surveys)
    }

    pub fn has_begun(&self) -> bool {
        self.has_custom_sql.get().is_some()
    }

    pub fn has_advanced(&self) -> bool {
        self.has_advanced.load(Relaxed)
    }

    /// Whether another attempt would leave the targets as if this one had not been.
    pub fn is_repeatable(&self) -> bool {
        let destinations = self.destinations.get().map_or(&[][..], Vec::as_slice);
        let is_stored =
            destinations.iter().any(|d| d.fence.is_some()) || self.job.plan.follows_log();
        let has_shown = self.progress.has_shown_rows.load(Relaxed);
        let is_harmless = |destination: &Arc<Destination>| {
            let options = &destination.options;
            let is_untouched =
                !has_shown && !destination.targets.iter().any(|t| t.ignores_rollback);
            // A driver's thread cannot be stopped, and might write on after the target is emptied.
            let database = &destination.jdbc.database;
            let may_linger =
                database.connector == "jdbc" && database.commits == Commits::EachStatement;
            let is_cleared = !is_stored && options.discards_rows() && !may_linger;
            let is_refused = !is_stored && options.data_mode == DataMode::ErrorIfRows;
            let has_errors = destination.role == Role::Plain
                && self.progress.set_aside(&destination.id).get() > 0;
            is_untouched || !has_errors && (is_cleared || !is_refused && destination.can_replay())
        };
        let plan = &self.job.plan;
        let mut targets = plan.tables.iter().flat_map(|table| &table.targets);
        let prints = targets.any(|t| plan.sinks[t.sink].jdbc.is_none() && t.rules.is_none());
        self.has_custom_sql.get() != Some(&true)
            && !(prints && has_shown && !is_stored)
            && destinations.iter().all(is_harmless)
    }

    /// Whether one writer may have waited for a lock in another's branch, which is released only at
    /// a checkpoint that waits for both.
    pub fn blocked_itself(&self, error: &Error) -> bool {
        let mut destinations = self.destinations.get().into_iter().flatten();
        !self.is_narrow
            && destinations.any(|d| d.role == Role::Branches && d.jdbc.database.is_lock_wait(error))
    }
}

fn spare_sources(survey: &Survey, sources: &[Source]) -> Result<()> {
    let destination = &survey.destination;
    let is_same = |source: &&Source| {
        source
            .server
            .as_ref()
            .is_some_and(|s| s.identity == destination.identity)
    };
    for wanted in sources
        .iter()
        .filter(is_same)
        .flat_map(|source| &source.plan.capture)
    {
        let (is_wanted, schema) = (
            wanted.matcher()?,
            destination.jdbc.database.syntax.names_schema,
        );
        let database = destination.remote.database_name();
        let mut names = survey
            .feeds
            .iter()
            .flat_map(|feed| feed.error_table.iter().chain([&feed.name]));
        let whole = |name: &TableName| TableName {
            database: name.database.clone().or(database.clone()),
            schema: name.schema.clone().or(schema.then(|| "public".to_owned())),
            table: name.table.clone(),
        };
        if let Some(name) = names.find(|name| is_wanted(&whole(name))) {
            return Err(Error::mistake(format!(
                "{name} is both captured and a target, so its rows would feed back for ever"
            )));
        }
    }
    let tables = sources
        .iter()
        .filter(is_same)
        .flat_map(|source| &source.tables);
    let mut read = tables.flat_map(|table| &table.origins);
    match read.find(|name| destination.options.discards_rows() && survey.found.contains_key(name)) {
        Some(name) => Err(Error::mistake(format!(
            "{name} is both source and target, so DROP_DATA or RECREATE_SCHEMA would destroy the \
             rows before they are read"
        ))),
        None => Ok(()),
    }
}
