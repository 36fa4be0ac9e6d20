//! Keeps a run's state for the pipeline.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::protocol::{Process, RunRequest};
use super::record::{Phase, Position, Record, Run, Site};
use super::servers::Servers;
use super::store::run_id;
use super::{JobEndpoints, RunChoice, commit_modes, failpoint, identity};
use crate::endpoint::Endpoint;
use crate::error::ErrorKind;
use crate::plan::Plan;
use crate::sink::{CommitMode, Preflight, SinkDatabase, WriterPool};
use crate::source::incremental;
use crate::{Error, Result, log};

pub struct CheckpointCoordinator {
    servers: Servers,
    process: Process,
    /// Other runs of the job may be writing to the same tables.
    pub may_overlap: bool,
}

impl CheckpointCoordinator {
    /// `None` if the job keeps no state.
    pub fn new(endpoints: JobEndpoints, choice: &RunChoice, plan: &Plan) -> Result<Option<Self>> {
        let is_stream = plan.has_one_run();
        let flags = endpoints
            .sinks
            .iter()
            .map(|(id, _)| endpoints.is_exactly_once(id));
        let follows_log = !endpoints.captures.is_empty() && !endpoints.sinks.is_empty();
        let is_incremental = incremental::is_asked(&endpoints.values);
        if is_incremental && choice.is_given {
            return Err(Error::config(
                "--run-id does not go with incremental_column, whose runs follow one another",
            ));
        }
        if !flags.collect::<Result<Vec<_>>>()?.contains(&true) && !follows_log && !is_incremental {
            if choice.is_given || choice.is_fresh {
                log::warn("--run-id and --fresh have no effect without is_exactly_once");
            }
            return Ok(None);
        }
        let mut run = Run {
            job: endpoints.job_name().to_owned(),
            name: if is_stream {
                RunChoice::stream_name(choice.shard)
            } else {
                choice.name.clone()
            },
            subject: identity::subject(&endpoints.values),
            ..Run::default()
        };
        run.subject.extend(
            plan.transforms_digest
                .clone()
                .map(|digest| ("transform".to_owned(), digest)),
        );
        if endpoints.state.is_none() {
            // The state is inside that database, by whatever address it is reached.
            run.subject
                .remove(&format!("{}.url", endpoints.home_sink()?.0));
        }
        for capture in &endpoints.captures {
            // Its log tells whether this is the same source, which a failover may have moved.
            run.subject.remove(&format!("{}.url", capture.id));
        }
        let (id, may_overlap) = (
            run_id(&run.job, &run.name),
            !run.name.is_empty() && choice.shard.is_none(),
        );
        let request = RunRequest {
            run,
            is_fresh: choice.is_fresh,
            is_once: choice.is_given && !is_stream,
        };
        Ok(Some(Self {
            servers: Servers::new(endpoints, id)?,
            process: Process::new(random(), request),
            may_overlap,
        }))
    }

    /// Takes over the stored run, if there is one, and settles its branches.
    pub async fn start(&mut self) -> Result<Run> {
        self.servers.anew()?;
        self.process.start(&mut self.servers).await?;
        Ok(self.run())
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

    /// If it is not stored yet, it starts after the save modes, at this position.
    pub fn start_from(&mut self, targets: BTreeMap<String, bool>, position: Position) {
        self.process.change_first_run(|run| {
            (run.phase, run.targets, run.position) = (Phase::Loading, targets, position)
        });
    }

    pub fn token(&self) -> Result<u64> {
        Ok(self.record()?.token)
    }

    fn record(&self) -> Result<&Record> {
        let record = self.process.record();
        record.ok_or_else(|| Error::failed("the run is not stored"))
    }

    /// Gives each destination its role, and stores the run.
    pub async fn enlist(&mut self, preflights: &mut [Preflight], parallelism: usize) -> Result<()> {
        commit_modes::assign(&self.servers.endpoints, preflights, parallelism).await?;
        let home = self.servers.endpoints.home_sink()?.0.clone();
        let home = preflights
            .iter()
            .find(|preflight| preflight.sink.id == home);
        let home = home.filter(|_| self.servers.endpoints.state.is_none());
        let create = home.and_then(|preflight| preflight.sink.jdbc.statements.create_home());
        self.servers.home.open(create).await?;
        let mut sites = Vec::new();
        for preflight in preflights.iter_mut() {
            preflight.create_database().await?;
            let sink = &preflight.sink;
            let site = Site {
                sink: sink.id.clone(),
                database: sink.remote.endpoint.database.clone(),
                has_branches: sink.commit_mode == CommitMode::Xa,
                place: Endpoint::place(&sink.remote.endpoint.url),
            };
            if let Some(store) = self.servers.site(&site)?.filter(|_| site.has_branches) {
                store.open(sink.jdbc.statements.create_home()).await?;
                self.servers.warn_of_orphans(&site).await?;
            }
            sites.push(site);
        }
        self.process.enlist(&mut self.servers, sites).await?;
        let fence = self.servers.fence(self.record()?);
        for preflight in preflights {
            preflight.sink.fence = Some(fence.clone());
        }
        Ok(())
    }

    /// Once the save modes are done, or were by an earlier process.
    pub async fn begin_loading(&mut self, sinks: &[Arc<SinkDatabase>]) -> Result<()> {
        failpoint::after("save modes").await;
        let targets = sinks.iter().flat_map(|sink| {
            let targets = sink.targets.iter();
            targets.map(|target| {
                // Rows that are committed outside checkpoints may come again.
                let stays_fresh = target.is_fresh && sink.commit_mode != CommitMode::Direct;
                (target.mapping.route(&sink.id), stays_fresh)
            })
        });
        let targets: BTreeMap<_, _> = targets.collect();
        let stored = self.run();
        if stored.phase == Phase::Preparing {
            let begin = |run: &mut Run| (run.phase, run.targets) = (Phase::Loading, targets);
            return self.note(begin).await;
        }
        let (old, new) = (&stored.targets, &targets);
        let mut routes = old.keys().chain(new.keys());
        match routes.find(|route| old.contains_key(*route) != new.contains_key(*route)) {
            // Tables join and leave a change stream.
            Some(_) if !self.servers.endpoints.captures.is_empty() => {
                self.note(|run| run.targets = targets).await
            }
            Some(route) => Err(Error::config(format!(
                "this run is stored with other tables ({route} differs). Start over with --fresh"
            ))),
            None => Ok(()),
        }
    }

    /// Tells each writer the id of its next branch.
    pub fn open_branches(&mut self, pools: &[WriterPool]) -> Result<()> {
        let mut lent = std::mem::take(&mut self.servers.branches);
        for (site, pool) in pools.iter().enumerate() {
            for (number, writer) in pool.writers.iter().enumerate() {
                let xid = self.record()?.next_branch(site, number);
                let own = lent.extract_if(.., |old, _| (old.site, old.writer) == (site, number));
                let connection = match pool.sink.commit_mode {
                    CommitMode::Direct => continue,
                    CommitMode::Xa => own.last().map(|own| own.1),
                    CommitMode::WithCheckpoint => self.servers.holder.take(),
                };
                writer.open(xid, connection)?;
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
            for (number, writer) in pool.writers.iter().enumerate() {
                let xid = self.record()?.next_branch(site, number);
                seals.push((xid, pool.sink.commit_mode, writer.seal()));
            }
        }
        for (xid, commit_mode, seal) in seals {
            match (seal.await?, commit_mode) {
                (Some(connection), CommitMode::Xa) => {
                    _ = self.servers.branches.insert(xid, connection)
                }
                (Some(connection), _) => self.servers.holder = Some(connection),
                (None, _) => {}
            }
        }
        failpoint::after("flush").await;
        let branches = self.servers.branches.keys().copied().collect();
        self.process
            .checkpoint(&mut self.servers, branches, position)
            .await?;
        self.open_branches(pools)
    }

    /// Once every row is committed. A stream stays in its loading phase.
    pub async fn end_loading(&mut self, next: Phase) -> Result<()> {
        self.note(|run| run.phase = next).await?;
        self.process.tidy(&mut self.servers).await
    }

    pub async fn finish(&mut self) -> Result<()> {
        failpoint::after("indexing").await;
        self.note(|run| {
            run.phase = Phase::Done;
            let tables = std::mem::take(&mut run.position).into_iter();
            run.marks
                .extend(tables.filter_map(|(label, read)| Some((label, read.highest?))));
            run.logs.clear();
        })
        .await
    }

    /// After `cause` has ended the job, releases what the run holds.
    pub async fn give_up(&mut self, cause: &Error) {
        if !self.process.has_tried_to_own() {
            return;
        }
        let outcome = match self.servers.anew() {
            Ok(()) => self.process.give_up(&mut self.servers).await,
            failure => failure,
        };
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

    pub async fn note(&mut self, change: impl FnOnce(&mut Run)) -> Result<()> {
        self.process
            .checkpoint(&mut self.servers, Vec::new(), change)
            .await
    }
}

/// From the operating system, since two processes may share a clock and a process id.
pub fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(())
}
