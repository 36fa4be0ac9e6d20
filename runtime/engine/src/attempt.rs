//! One try at a job. Whoever makes it opens the sources and sinks, and takes these steps in order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sinkc_connector::sink::{CommitMode, Sink, SinkSpec};
use sinkc_model::checkpoint::{Phase, Run};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};

use crate::checkpoint::CheckpointCoordinator;
use crate::context::Context;
use crate::job::Job;
use crate::pipeline::{Outputs, Pipeline};

const LONGEST_DISCARD: Duration = Duration::from_secs(5);

pub struct Attempt<'a> {
    pub context: Arc<Context>,
    /// `None` if the job keeps no state.
    pub coordinator: Option<&'a mut CheckpointCoordinator>,
    /// The run as the attempt finds it.
    pub stored: Run,
    /// The one before it has ended as it should, and not by an error.
    pub is_next_stage: bool,
    /// All its rows are a log's changes.
    pub is_following: bool,
    /// Each sink with prepared transactions gets one writer.
    is_narrow: bool,
    /// Set once it may have changed a sink: whether doing that again is harmless.
    may_repeat_setup: Option<bool>,
    is_set_up: bool,
    outputs: Outputs,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(
        job: &Job,
        coordinator: Option<&'a mut CheckpointCoordinator>,
        is_narrow: bool,
    ) -> Self {
        Self {
            context: Arc::new(Context::new(job)),
            coordinator,
            stored: Run::default(),
            is_narrow,
            may_repeat_setup: None,
            is_set_up: false,
            is_next_stage: false,
            is_following: false,
            outputs: Outputs::default(),
        }
    }

    /// Takes over the stored run. False if that has finished.
    pub(crate) async fn start(&mut self) -> Result<bool> {
        if let Some(coordinator) = &mut self.coordinator {
            self.stored = coordinator.start().await?;
        }
        self.context.progress.resume(&self.stored.counts);
        Ok(self.stored.phase != Phase::Done)
    }

    /// Goes on with another plan for the same job, before anything is opened.
    pub fn replan(&mut self, job: &Job) {
        self.context = Arc::new(Context::new(job));
        self.context.progress.resume(&self.stored.counts);
    }

    /// Everything is checked, and the sinks are about to be set up. From here on, a transient fault
    /// leads to another attempt, unless the setup cannot be repeated.
    pub fn begin_setup(&mut self, is_repeatable: bool) {
        self.may_repeat_setup = Some(is_repeatable);
    }

    /// The sinks are ready for rows.
    pub async fn end_setup(&mut self, outputs: Outputs) -> Result<()> {
        let job = &self.context.job;
        if let Some(coordinator) = &mut self.coordinator {
            coordinator
                .begin_loading(&outputs.sinks, job.is_unbounded)
                .await?;
        }
        job.metrics.is_failing.store(false, Relaxed);
        (self.outputs, self.is_set_up) = (outputs, true);
        Ok(())
    }

    pub fn is_set_up(&self) -> bool {
        self.is_set_up
    }

    pub fn sinks(&self) -> &[Arc<dyn Sink>] {
        &self.outputs.sinks
    }

    /// Starts up to so many writers for each sink, and has `drive` bring the rows.
    pub async fn load<T>(
        &mut self,
        writers: usize,
        drive: impl AsyncFnOnce(&mut Pipeline<'_>) -> Result<T>,
    ) -> Result<T> {
        let barrier = &self.context.barrier;
        barrier.position().clone_from(&self.stored.position);
        barrier.logs().clone_from(&self.stored.logs);
        barrier.topics().clone_from(&self.stored.topics);
        let count = |spec: &SinkSpec| match spec.commit_mode {
            _ if self.is_following && !spec.has_write_sets => 1,
            CommitMode::Xa if !self.is_narrow && !self.outputs.commit_once() => writers,
            // Without `auto_commit`, one transaction holds everything. Several would commit apart,
            // and could wait for each other's locks for ever.
            CommitMode::Direct if !spec.is_serial && spec.batching.auto_commit => writers,
            _ => 1,
        };
        Pipeline::run(
            &self.context,
            &self.outputs,
            self.coordinator.as_deref_mut(),
            count,
            drive,
        )
        .await
    }

    /// Once every row is committed. With `next` still loading, the next start goes on from here.
    pub async fn end_loading(&mut self, next: Phase) -> Result<()> {
        match &mut self.coordinator {
            Some(coordinator) => coordinator.end_loading(next).await,
            None => Ok(()),
        }
    }

    pub async fn finish_sinks(&self) -> Result<()> {
        for sink in self.sinks() {
            sink.finish()
                .await
                .map_err(|error| error.within(&sink.spec().id))?;
        }
        for sink in self.sinks() {
            sink.publish()
                .await
                .map_err(|error| error.within(&sink.spec().id))?;
        }
        Ok(())
    }

    /// After a failure. The next run clears whatever this cannot.
    pub(crate) async fn discard_staged_rows(&self) {
        for sink in self.sinks().iter().filter(|_| self.coordinator.is_none()) {
            let _ = tokio::time::timeout(LONGEST_DISCARD, sink.discard()).await;
        }
    }

    pub async fn finish_run(&mut self) -> Result<()> {
        match &mut self.coordinator {
            Some(coordinator) => coordinator.finish().await,
            None => Ok(()),
        }
    }

    /// The last three steps. A job that `goes_on` at its next start leaves its run unfinished.
    pub async fn finish(&mut self, goes_on: bool) -> Result<()> {
        self.end_loading(if goes_on {
            Phase::Loading
        } else {
            Phase::Indexing
        })
        .await?;
        self.finish_sinks().await?;
        if goes_on {
            Ok(())
        } else {
            self.finish_run().await
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.may_repeat_setup.is_some()
    }

    /// Whether another attempt would leave the sinks as if this one had not been.
    pub(crate) fn is_repeatable(&self) -> bool {
        let progress = &self.context.progress;
        let has_shown = progress.has_shown_rows.load(Relaxed);
        let is_harmless = |spec: &SinkSpec| {
            let is_untouched = !has_shown && !spec.tables.iter().any(|own| own.ignores_rollback);
            let has_errors = spec.commit_mode == CommitMode::Direct
                && progress.set_aside(&spec.id).load(Relaxed) > 0;
            is_untouched || !has_errors && spec.is_repeatable
        };
        let is_seen = has_shown && self.outputs.direct.values().any(|own| own.is_visible());
        self.may_repeat_setup != Some(false)
            && !(is_seen && self.coordinator.is_none())
            && self.sinks().iter().all(|sink| is_harmless(sink.spec()))
    }

    /// Whether changes may have been refused only because they were divided among writers, as by a
    /// constraint that no write set knows.
    pub(crate) fn may_have_misordered(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Rejected && self.context.progress.has_divided_changes.load(Relaxed)
    }

    /// Whether one writer may have waited for a lock in another's branch, which is released only at
    /// a checkpoint that waits for both.
    pub(crate) fn blocked_itself(&self, error: &Error) -> bool {
        let mut sinks = self.sinks().iter();
        !self.is_narrow
            && sinks
                .any(|sink| sink.spec().commit_mode == CommitMode::Xa && sink.is_lock_wait(error))
    }
}
