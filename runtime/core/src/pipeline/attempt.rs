//! One try at a job: check everything, apply the save modes, move the rows, add the keys.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::sync::watch;

use super::barrier::CheckpointBarrier;
use super::{Job, Supplier, Task, flow, shards};
use crate::cdc::capture_state::{self, CaptureStates};
use crate::cdc::{Ending, Offsets};
use crate::checkpoint::CheckpointCoordinator;
use crate::checkpoint::record::{Phase, Run, SplitState};
use crate::checks::keys::{self, Coverage};
use crate::checks::targets::commits;
use crate::error::ErrorKind;
use crate::plan::Commits;
use crate::progress::Progress;
use crate::schema::TableName;
use crate::sink::{CommitMode, DataMode, Preflight, SinkDatabase, Start, TableMapping};
use crate::source::incremental::Window;
use crate::source::{Source, SourceTable};
use crate::{Error, Result, log};

pub struct Attempt {
    pub job: Arc<Job>,
    pub progress: Arc<Progress>,
    pub barrier: CheckpointBarrier,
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
    sinks: OnceLock<Vec<Arc<SinkDatabase>>>,
}

impl Attempt {
    pub fn new(job: &Arc<Job>, is_narrow: bool) -> Arc<Self> {
        Arc::new(Self {
            job: Arc::clone(job),
            progress: Arc::new(Progress::new(&job.plan, &job.metrics)),
            barrier: CheckpointBarrier::default(),
            is_narrow,
            has_advanced: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
            has_news: AtomicBool::new(false),
            stored: watch::Sender::default(),
            ending: Mutex::default(),
            has_custom_sql: OnceLock::new(),
            sinks: OnceLock::new(),
        })
    }

    pub(super) async fn run(
        self: &Arc<Self>,
        coordinator: &mut Option<CheckpointCoordinator>,
        supplier: &mut Option<&mut dyn Supplier>,
    ) -> Result<()> {
        let (job, plan) = (&self.job, &self.job.plan);
        if let Some(coordinator) = coordinator {
            coordinator.start().await?;
        }
        let mut stored = job.last_checkpoint(coordinator);
        self.progress.resume(&stored.counts);
        match stored.phase {
            Phase::Preparing => {}
            Phase::Done => {
                log::info("this run has finished, so there is nothing to do");
                return Ok(());
            }
            _ if matches!(job.task, Task::Conclude) => stored.phase = Phase::Indexing,
            _ if coordinator
                .as_ref()
                .is_some_and(|coordinator| !coordinator.is_stored()) => {}
            _ => log::info(format_args!("resuming after {} rows", stored.counts.read)),
        }
        let mut sources = Vec::new();
        for (index, plan) in plan.sources.iter().enumerate() {
            let source = Source::open(job, index, &stored, coordinator.is_some()).await;
            sources.push(source.map_err(|error| error.within(&plan.id))?);
        }
        let capture_states = capture_state::of_tables(plan, &mut sources, &mut stored).await?;
        let sinks = self
            .prepare(&sources, &stored, &capture_states, coordinator.as_mut())
            .await?;
        job.metrics.is_failing.store(false, Relaxed);
        if let (Task::Divide(count), Some(coordinator)) = (&job.task, &mut *coordinator) {
            let position = shards::divide(job, &mut sources, sinks, *count).await?;
            return coordinator.note(|run| run.position = position).await;
        }
        let mut captures = sources.iter().flat_map(|source| &source.log);
        let goes_on = match plan.follows_log() {
            true => captures.any(|(capture, _)| !capture.is_snapshot_only()),
            false => plan.streams,
        };
        let mut has_more = false;
        if stored.phase != Phase::Indexing {
            self.barrier
                .resume(stored.position, stored.logs, &sources)?;
            let only_follows = self.only_follows(&sources);
            has_more = goes_on && plan.follows_log() && !only_follows;
            let tables = sources.iter().flat_map(|source| &source.tables);
            let expected = tables
                .map(|table| table.estimated_rows.filter(|_| !only_follows))
                .sum();
            tokio::select! {
                outcome = flow::move_rows(self, sources, sinks, coordinator, supplier) => outcome?,
                () = self.progress.show(expected) => {}
            }
        }
        if let Some(coordinator) = coordinator {
            let next = if goes_on {
                Phase::Loading
            } else {
                Phase::Indexing
            };
            coordinator.end_loading(next).await?;
        }
        for sink in sinks.iter().filter(|_| !matches!(job.task, Task::Part)) {
            let outcome = sink.finish().await;
            outcome.map_err(|error| error.within(&sink.id))?;
        }
        match coordinator {
            _ if has_more => Err(Error::new(ErrorKind::NextStage, "the snapshot is complete")),
            Some(coordinator) if !goes_on => coordinator.finish().await,
            _ => Ok(()),
        }
    }

    /// Whether nothing is left to read but logs.
    pub fn only_follows(&self, sources: &[Source]) -> bool {
        let (position, logs) = (self.barrier.position(), self.barrier.logs());
        let is_read = |source: &Source| {
            let is_finished = |table: &SourceTable| {
                position
                    .get(&table.label)
                    .is_some_and(SplitState::is_finished)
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
        capture_states: &CaptureStates,
        mut coordinator: Option<&mut CheckpointCoordinator>,
    ) -> Result<&[Arc<SinkDatabase>]> {
        let start = match &coordinator {
            _ if stored.phase != Phase::Preparing => Start::Resumed(stored.targets.clone()),
            Some(coordinator) if coordinator.may_overlap => Start::AmongOthers,
            _ => Start::Alone,
        };
        let window = |id: usize| {
            let mut tables = sources.iter().flat_map(|source| &source.tables);
            tables.find(|table| table.id == id)?.window.as_ref()
        };
        let mut preflights = self.preflight(sources, capture_states, &start).await?;
        for preflight in &preflights {
            spare_sources(preflight, sources)?;
            for mapping in &preflight.mappings {
                window(mapping.table)
                    .map_or(Ok(()), |window| window.check_save_modes(preflight, mapping))?;
            }
        }
        if let Some(coordinator) = &mut coordinator {
            coordinator
                .enlist(&mut preflights, Source::most_readers(sources))
                .await?;
        }
        let is_custom =
            |preflight: &Preflight| preflight.sink.options.data_mode == DataMode::Custom;
        let _ = self
            .has_custom_sql
            .set(coordinator.is_none() && preflights.iter().any(is_custom));
        let mut sinks = Vec::new();
        for preflight in preflights {
            let id = preflight.sink.id.clone();
            let sink = preflight
                .prepare()
                .await
                .map_err(|error| error.within(&id))?;
            let mut incremental = sink
                .targets
                .iter()
                .filter(|target| window(target.mapping.table).is_some());
            incremental.try_for_each(Window::check_target)?;
            sinks.push(sink);
        }
        keys::plan(&mut sinks, |mapping| match self.job.task {
            _ if window(mapping.table).is_some() => Coverage::Increment,
            Task::Divide(_) | Task::Part | Task::Conclude | Task::Stream(_) => Coverage::Shard,
            Task::Copy | Task::Compare(_) => Coverage::All,
        })?;
        for sink in &mut sinks {
            let id = sink.id.clone();
            commits::hold_back(sink, &self.job.plan).map_err(|error| error.within(&id))?;
            if stored.phase == Phase::Loading && !sink.can_replay() {
                log::warn(format_args!(
                    "{id} is not exactly-once, so it may get the rows since the last checkpoint twice"
                ));
            }
        }
        let sinks = Vec::from_iter(sinks.into_iter().map(Arc::new));
        if let Some(coordinator) = coordinator {
            coordinator.begin_loading(&sinks).await?;
        }
        Ok(self.sinks.get_or_init(|| sinks))
    }

    async fn preflight(
        &self,
        sources: &[Source],
        capture_states: &CaptureStates,
        start: &Start,
    ) -> Result<Vec<Preflight>> {
        let Job {
            plan,
            values,
            program,
            ..
        } = &*self.job;
        let names = Source::names(sources);
        let mut preflights = Vec::new();
        for (sink, mappings) in plan
            .sinks
            .iter()
            .zip(TableMapping::all(plan, values, &names))
        {
            let Some(jdbc) = &sink.jdbc else { continue };
            let connector = program.connector(&jdbc.database)?;
            let found = async {
                let mut mappings = mappings?;
                for mapping in &mut mappings {
                    mapping.cdc = capture_states
                        .get(&mapping.table)
                        .cloned()
                        .unwrap_or_default();
                    let mut tables = sources.iter().flat_map(|source| &source.tables);
                    let doubt = tables
                        .find(|own| own.id == mapping.table)
                        .and_then(|own| own.key_doubt);
                    mapping.key_doubt = doubt.filter(|_| mapping.plan.key_is_unique);
                    mapping.plan.key_is_unique &= doubt.is_none();
                }
                Preflight::of_sink(values, &sink.id, jdbc, connector, mappings, start).await
            };
            preflights.extend(found.await.map_err(|error| error.within(&sink.id))?);
        }
        Ok(preflights)
    }

    pub fn has_begun(&self) -> bool {
        self.has_custom_sql.get().is_some()
    }

    pub fn has_advanced(&self) -> bool {
        self.has_advanced.load(Relaxed)
    }

    /// Whether another attempt would leave the targets as if this one had not been.
    pub fn is_repeatable(&self) -> bool {
        let sinks = self.sinks.get().map_or(&[][..], Vec::as_slice);
        let is_stored = sinks.iter().any(|d| d.fence.is_some()) || self.job.plan.follows_log();
        let has_shown = self.progress.has_shown_rows.load(Relaxed);
        let is_harmless = |sink: &Arc<SinkDatabase>| {
            let options = &sink.options;
            let is_untouched = !has_shown && !sink.targets.iter().any(|t| t.ignores_rollback);
            // A driver's thread cannot be stopped, and might write on after the target is emptied.
            let database = &sink.jdbc.database;
            let may_linger =
                database.connector == "jdbc" && database.commits == Commits::EachStatement;
            let is_cleared = !is_stored && options.discards_rows() && !may_linger;
            let is_refused = !is_stored && options.data_mode == DataMode::ErrorIfRows;
            let has_errors = sink.commit_mode == CommitMode::Direct
                && self.progress.set_aside(&sink.id).get() > 0;
            is_untouched || !has_errors && (is_cleared || !is_refused && sink.can_replay())
        };
        let plan = &self.job.plan;
        let mut targets = plan.tables.iter().flat_map(|table| &table.targets);
        let prints = targets.any(|t| plan.sinks[t.sink].jdbc.is_none() && t.rules.is_none());
        self.has_custom_sql.get() != Some(&true)
            && !(prints && has_shown && !is_stored)
            && sinks.iter().all(is_harmless)
    }

    /// Whether one writer may have waited for a lock in another's branch, which is released only at
    /// a checkpoint that waits for both.
    pub fn blocked_itself(&self, error: &Error) -> bool {
        let mut sinks = self.sinks.get().into_iter().flatten();
        !self.is_narrow
            && sinks.any(|d| d.commit_mode == CommitMode::Xa && d.jdbc.database.is_lock_wait(error))
    }
}

fn spare_sources(preflight: &Preflight, sources: &[Source]) -> Result<()> {
    let sink = &preflight.sink;
    let is_same = |source: &&Source| {
        source
            .server
            .as_ref()
            .is_some_and(|s| s.identity == sink.identity)
    };
    for wanted in sources
        .iter()
        .filter(is_same)
        .flat_map(|source| &source.plan.capture)
    {
        let (is_wanted, schema) = (wanted.matcher()?, sink.jdbc.database.syntax.names_schema);
        let database = sink.remote.database_name();
        let mut names = preflight
            .mappings
            .iter()
            .flat_map(|mapping| mapping.error_table.iter().chain([&mapping.name]));
        let whole = |name: &TableName| TableName {
            database: name.database.clone().or(database.clone()),
            schema: name.schema.clone().or(schema.then(|| "public".to_owned())),
            table: name.table.clone(),
        };
        if let Some(name) = names.find(|name| is_wanted(&whole(name))) {
            return Err(Error::config(format!(
                "{name} is both captured and a target, so its rows would feed back for ever"
            )));
        }
    }
    let tables = sources
        .iter()
        .filter(is_same)
        .flat_map(|source| &source.tables);
    let mut read = tables.flat_map(|table| &table.origins);
    match read.find(|name| sink.options.discards_rows() && preflight.found.contains_key(name)) {
        Some(name) => Err(Error::config(format!(
            "{name} is both source and target, so DROP_DATA or RECREATE_SCHEMA would destroy the \
             rows before they are read"
        ))),
        None => Ok(()),
    }
}
