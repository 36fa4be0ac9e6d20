//! Takes a run's checkpoints, and recovers from its last one.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinkc_connector::commit::CheckpointStore;
use sinkc_connector::failpoint;
use sinkc_connector::sink::{CommitMode, Sink};
use sinkc_model::checkpoint::{Phase, Position, Record, Run, Site};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result, log};

use super::participants::Participants;
use super::protocol::{Process, RunRequest};
use crate::writer::WriterPool;

pub struct CheckpointCoordinator {
    participants: Participants,
    process: Process,
    has_given_up: bool,
}

impl CheckpointCoordinator {
    /// `id` names this process, and the run too if it is the first. It must be random, unless the store is its own.
    pub fn new(store: impl CheckpointStore + 'static, id: u64, request: RunRequest) -> Self {
        Self {
            participants: Participants::new(store),
            process: Process::new(id, request),
            has_given_up: false,
        }
    }

    /// Takes over the stored run, if there is one, and settles its branches.
    pub(crate) async fn start(&mut self) -> Result<Run> {
        self.participants.disconnect();
        self.process.start(&mut self.participants).await?;
        Ok(self.run())
    }

    pub fn is_durable(&self) -> bool {
        self.participants.store.is_durable()
    }

    /// As of the last checkpoint.
    pub fn run(&self) -> Run {
        let record = self.process.record();
        record
            .map_or(self.process.first_run(), |record| &record.run)
            .clone()
    }

    pub fn is_stored(&self) -> bool {
        self.process.record().is_some()
    }

    /// Fails unless a run that others have begun reads and writes what this one would.
    pub fn check_subject(&self, other: &Run) -> Result<()> {
        self.process
            .first_run()
            .differing_subject(other)
            .map_or(Ok(()), |name| {
                Err(Error::config(format!(
                    "the other shards of this run have another {name}"
                )))
            })
    }

    /// If it is not stored yet, it starts after the save modes of another run, at this position.
    pub fn start_from(&mut self, shared: &Run, position: Position) {
        self.process.change_first_run(|run| {
            (run.targets, run.reloads) = (shared.targets.clone(), shared.reloads.clone());
            (run.phase, run.position) = (Phase::Loading, position);
        });
    }

    pub fn record(&self) -> Result<&Record> {
        let record = self.process.record();
        record.ok_or_else(|| Error::failed("the run is not stored"))
    }

    /// Stores the run, before any writer connects. There is a site for each sink, in their order.
    pub async fn enlist(&mut self, sites: Vec<Site>) -> Result<()> {
        self.participants.store.open(&sites).await?;
        self.process.enlist(&mut self.participants, sites).await
    }

    /// Once the save modes are done, or were by an earlier process. `may_change`: tables may have
    /// joined or left since then.
    pub(crate) async fn begin_loading(
        &mut self,
        sinks: &[Arc<dyn Sink>],
        may_change: bool,
    ) -> Result<()> {
        failpoint::after("save modes").await;
        let mut targets = BTreeMap::new();
        for spec in sinks.iter().map(|sink| sink.spec()) {
            // Rows that are committed outside checkpoints may come again.
            let is_once = spec.commit_mode != CommitMode::Direct;
            targets.extend(
                spec.tables
                    .iter()
                    .map(|own| (own.route.clone(), own.is_fresh && is_once)),
            );
        }
        let tables = sinks.iter().flat_map(|sink| &sink.spec().tables);
        let reloads = BTreeMap::from_iter(
            tables.filter_map(|own| Some((own.route.clone(), own.reload.as_ref()?.staging()))),
        );
        let stored = self.run();
        if stored.phase == Phase::Preparing {
            let begin = |run: &mut Run| {
                (run.phase, run.targets, run.reloads) = (Phase::Loading, targets, reloads)
            };
            return self.note(begin).await;
        }
        let (old, new) = (&stored.targets, &targets);
        let mut routes = old.keys().chain(new.keys());
        match routes.find(|route| old.contains_key(*route) != new.contains_key(*route)) {
            Some(_) if may_change => {
                self.note(|run| (run.targets, run.reloads) = (targets, reloads))
                    .await
            }
            None if may_change && stored.reloads != reloads => {
                self.note(|run| run.reloads = reloads).await
            }
            Some(route) => Err(Error::config(format!(
                "this run is stored with other tables ({route} differs). Start over with --fresh"
            ))),
            None => Ok(()),
        }
    }

    /// Tells each writer the id of its next branch, and gives back what it has lent.
    pub(crate) fn open_branches(&mut self, pools: &[WriterPool]) -> Result<()> {
        let mut branches = std::mem::take(&mut self.participants.branches);
        for (site, pool) in pools.iter().enumerate() {
            for (number, writer) in pool.writers.iter().enumerate() {
                let xid = self.record()?.next_branch(site, number);
                let own =
                    branches.extract_if(.., |old, _| (old.site, old.writer) == (site, number));
                let lent = match pool.spec().commit_mode {
                    CommitMode::Direct => continue,
                    CommitMode::Xa => own.last().map(|own| own.1),
                    CommitMode::WithCheckpoint => self.participants.holder.take(),
                };
                writer.open(xid, lent)?;
            }
        }
        Ok(())
    }

    /// Commits all that the writers were sent, with the change that `position` then makes.
    pub async fn checkpoint(
        &mut self,
        pools: &[WriterPool],
        position: impl FnOnce(&mut Run),
    ) -> Result<()> {
        let mut seals = Vec::new();
        for (site, pool) in pools.iter().enumerate() {
            pool.release_changes().await?;
            for (number, writer) in pool.writers.iter().enumerate() {
                let xid = self.record()?.next_branch(site, number);
                seals.push((xid, pool.spec().commit_mode, writer.seal()));
            }
        }
        for (xid, commit_mode, seal) in seals {
            match (seal.await?, commit_mode) {
                (Some(lent), CommitMode::Xa) => _ = self.participants.branches.insert(xid, lent),
                (Some(lent), _) => self.participants.holder = Some(lent),
                (None, _) => {}
            }
        }
        failpoint::after("flush").await;
        let branches = self.participants.branches.keys().copied().collect();
        self.process
            .checkpoint(&mut self.participants, branches, position)
            .await?;
        self.open_branches(pools)
    }

    /// Once every row is committed. A stream stays in its loading phase.
    pub async fn end_loading(&mut self, next: Phase) -> Result<()> {
        self.note(|run| run.phase = next).await?;
        self.process.tidy(&mut self.participants).await
    }

    pub async fn finish(&mut self) -> Result<()> {
        failpoint::after("indexing").await;
        self.note(|run| {
            run.phase = Phase::Done;
            let tables = std::mem::take(&mut run.position).into_iter();
            for (label, read) in tables {
                if !read.files.is_empty() {
                    run.loaded_files
                        .entry(label.clone())
                        .or_default()
                        .extend(read.files);
                }
                run.mark_texts
                    .extend(read.highest_text.map(|text| (label.clone(), text)));
                run.marks.extend(read.highest.map(|mark| (label, mark)));
            }
            run.logs.clear();
            run.reloads.clear();
        })
        .await
    }

    /// After `cause` has ended the job, releases what the run holds.
    pub async fn give_up(&mut self, cause: &Error) {
        if !self.process.has_tried_to_own() || !self.is_durable() {
            return;
        }
        self.participants.disconnect();
        let mut outcome = self.process.give_up(&mut self.participants).await;
        let stopped_by = match cause.kind {
            ErrorKind::SchemaChanged | ErrorKind::NextBuild => {
                Some("a change of schema".to_owned())
            }
            ErrorKind::Stopped => Some("a signal".to_owned()),
            _ => None,
        };
        if outcome.is_ok()
            && stopped_by.is_some()
            && !(self.run().logs.is_empty() && self.run().topics.is_empty())
        {
            outcome = self.note(|run| run.stopped_by = stopped_by).await;
        }
        self.has_given_up = outcome.is_ok();
        match outcome {
            Err(error) if error.message == cause.message => {}
            Err(error) => log::warn(format_args!(
                "{error}\n`status` shows what is left prepared; the next start or `reset` settles it"
            )),
            Ok(()) if self.run().phase == Phase::Done || cause.kind == ErrorKind::NextBuild => {}
            Ok(()) => log::info(format_args!(
                "the next start goes on from the last checkpoint, after {} rows",
                self.run().counts.read
            )),
        }
    }

    /// Whether it has released all that the run held after a failure, and so may still store a note.
    pub fn has_given_up(&self) -> bool {
        self.has_given_up
    }

    pub async fn note(&mut self, change: impl FnOnce(&mut Run)) -> Result<()> {
        self.process
            .checkpoint(&mut self.participants, Vec::new(), change)
            .await
    }
}
