//! Every decision about committing and recovering. It does no I/O: it suspends at each step of a
//! [`World`], which is the real servers in a job and a simulator in the tests.
//!
//! The run's row is the commit decision. It changes only by compare-and-swap, so once a start has
//! raised the epoch, no older process can decide anything, and no write in flight can land.

use sinkc_connector::async_trait;
use sinkc_connector::commit::Verb;
use sinkc_model::checkpoint::{Phase, Record, Run, Site, Xid, admit, superseded};
use sinkc_model::{Error, Result};

/// About ten minutes of pauses, since a server may need that to roll back an ended session.
const EVICTION_ROUNDS: u32 = 100;

/// Any step may fail having taken effect or not, or take effect later.
#[async_trait(?Send)]
pub trait World {
    async fn load(&mut self) -> Result<Option<Record>>;

    /// Replaces the row if it is still `old`. An open transaction that holds the decision commits
    /// with it, or not at all.
    async fn swap(&mut self, old: Option<&Record>, new: Option<&Record>) -> Result<bool>;

    /// The sessions that write for the run.
    async fn members(&mut self, site: &Site, token: u64) -> Result<Vec<u64>>;

    async fn expel(&mut self, site: &Site, session: u64) -> Result<()>;

    /// Writes the branch's marker inside it, and prepares it.
    async fn prepare(&mut self, site: &Site, xid: Xid) -> Result<()>;

    /// Commits or rolls back a prepared branch.
    async fn end(&mut self, site: &Site, xid: Xid, verb: Verb) -> Result<()>;

    async fn prepared(&mut self, site: &Site) -> Result<Vec<Xid>>;

    /// The last branch that each of the run's writers has committed.
    async fn markers(&mut self, site: &Site, token: u64) -> Result<Vec<Xid>>;

    /// Some servers make this wait for a prepared branch of the same writer, and `markers` for any
    /// of the run's.
    async fn is_marked(&mut self, site: &Site, xid: Xid) -> Result<bool> {
        Ok(self.markers(site, xid.token).await?.contains(&xid))
    }

    async fn unmark(&mut self, site: &Site, xid: Xid) -> Result<()>;

    async fn pause(&mut self, failures: u32);

    fn commit_attempts(&mut self, site: &Site) -> u32;
}

/// What a process was started to do.
#[derive(Clone, Default)]
pub struct RunRequest {
    /// As it would be at its start.
    pub run: Run,
    pub is_fresh: bool,
    /// If the run has finished, it is not started anew.
    pub is_once: bool,
}

/// One process's part in a run. After any failure, only `start` and `give_up` may be called.
pub struct Process {
    id: u64,
    request: RunRequest,
    has_owned: bool,
    has_tried_to_own: bool,
    record: Option<Record>,
}

impl Process {
    /// `id` must be random.
    pub fn new(id: u64, request: RunRequest) -> Self {
        Self {
            id,
            request,
            has_owned: false,
            has_tried_to_own: false,
            record: None,
        }
    }

    /// The row as this process last saw it.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    /// What it stores if it finds no run.
    pub fn first_run(&self) -> &Run {
        &self.request.run
    }

    pub fn change_first_run(&mut self, change: impl FnOnce(&mut Run)) {
        change(&mut self.request.run);
    }

    /// If not, it has nothing to give up.
    pub fn has_tried_to_own(&self) -> bool {
        self.has_tried_to_own
    }

    /// Takes the run over, if it is stored and has work left, and settles its branches.
    pub async fn start(&mut self, world: &mut dyn World) -> Result<()> {
        self.record = None;
        while let Some(found) = world.load().await? {
            let is_own = found.owner == self.id;
            if self.has_owned && !is_own {
                break;
            }
            let run = if is_own {
                found.run.clone()
            } else {
                self.request.continuing(&found.run)?
            };
            if run.phase == Phase::Done {
                self.record = Some(found);
                return Ok(());
            }
            // If the owner finishes the run first, it has done what this process came for.
            self.request.is_once |= found.run.phase != Phase::Done;
            if self.take_over(world, found, run).await? {
                return Ok(());
            }
        }
        if self.has_owned {
            Err(superseded())
        } else {
            Ok(())
        }
    }

    /// Records the sites, which must come before any connection joins the run.
    pub async fn enlist(&mut self, world: &mut dyn World, sites: Vec<Site>) -> Result<()> {
        let stops_branching = |(_, old): (usize, &Site)| {
            sites.contains(&Site {
                has_branches: false,
                ..old.clone()
            })
        };
        if self.record.iter().flat_map(branching).any(stops_branching) {
            // Nothing would look for that site's markers again.
            self.checkpoint(world, Vec::new(), |_| {}).await?;
            self.tidy(world).await?;
        }
        let first = || Record {
            token: self.id,
            epoch: 1,
            owner: self.id,
            run: self.request.run.clone(),
            ..Record::default()
        };
        let mut record = self.record.clone().unwrap_or_else(first);
        (record.sites, record.branches) = (sites, Vec::new());
        self.store(world, record).await
    }

    /// Commits the writers' open `branches` and the change to the run, all or none.
    pub async fn checkpoint(
        &mut self,
        world: &mut dyn World,
        branches: Vec<Xid>,
        change: impl FnOnce(&mut Run),
    ) -> Result<()> {
        let mut record = self.record.clone().ok_or_else(superseded)?;
        for xid in &branches {
            world.prepare(&record.sites[xid.site], *xid).await?;
        }
        record.branches = branches;
        change(&mut record.run);
        if !self.try_to_store(world, record.clone()).await? {
            // No decision covers them, and a process that has finished the run will not look for them.
            for xid in &record.branches {
                let _ = world
                    .end(&record.sites[xid.site], *xid, Verb::RollBack)
                    .await;
            }
            return Err(superseded());
        }
        let lost = commit(world, &record.sites, &record.branches).await?;
        self.mourn(world, &lost).await
    }

    /// Removes the markers, once a checkpoint without branches has made them needless.
    pub async fn tidy(&mut self, world: &mut dyn World) -> Result<()> {
        let record = self.record.as_ref().ok_or_else(superseded)?;
        for (_, site) in branching(record) {
            for xid in world.markers(site, record.token).await? {
                if xid.checkpoint < record.checkpoint {
                    world.unmark(site, xid).await?;
                }
            }
        }
        Ok(())
    }

    /// After a failure, leaves no branch prepared and no lock held.
    pub async fn give_up(&mut self, world: &mut dyn World) -> Result<()> {
        while let Some(found) = world.load().await? {
            if found.owner != self.id && self.has_owned {
                return Err(superseded());
            }
            let run = Run {
                has_failed: true,
                ..found.run.clone()
            };
            if found.owner != self.id {
                break;
            }
            self.record = Some(found.clone());
            if run.phase == Phase::Done || self.take_over(world, found, run).await? {
                break;
            }
        }
        Ok(())
    }

    /// Settles the run's branches and forgets it. False if it was not stored.
    pub async fn remove(&mut self, world: &mut dyn World) -> Result<bool> {
        self.request.is_fresh = true;
        self.start(world).await?;
        if self.record.is_none() {
            return Ok(false);
        }
        self.checkpoint(world, Vec::new(), |_| {}).await?;
        self.tidy(world).await?;
        let is_removed = world.swap(self.record.as_ref(), None).await?;
        is_removed.then_some(true).ok_or_else(superseded)
    }

    async fn store(&mut self, world: &mut dyn World, record: Record) -> Result<()> {
        let is_stored = self.try_to_store(world, record).await?;
        is_stored.then_some(()).ok_or_else(superseded)
    }

    async fn try_to_store(&mut self, world: &mut dyn World, mut record: Record) -> Result<bool> {
        record.checkpoint += 1;
        if record.run.phase == Phase::Done {
            record.sites.clear();
        }
        self.swap(world, self.record.clone(), record).await
    }

    async fn swap(
        &mut self,
        world: &mut dyn World,
        old: Option<Record>,
        new: Record,
    ) -> Result<bool> {
        self.has_tried_to_own = true;
        let is_swapped = world.swap(old.as_ref(), Some(&new)).await?;
        if is_swapped {
            (self.record, self.has_owned) = (Some(new), true);
        }
        Ok(is_swapped)
    }

    /// False if the row has changed meanwhile.
    async fn take_over(&mut self, world: &mut dyn World, found: Record, run: Run) -> Result<bool> {
        // A stalled owner may have the row locked.
        if expel_members(world, &found).await?.is_none() {
            return Ok(false);
        }
        let record = Record {
            epoch: found.epoch + 1,
            owner: self.id,
            run,
            ..found.clone()
        };
        if !self.swap(world, Some(found), record.clone()).await? {
            return Ok(false);
        }
        evict(world, &record).await?;
        roll_back_strays(world, &record).await?;
        let mut undone = Vec::new();
        for &xid in &record.branches {
            let site = &record.sites[xid.site];
            if world.prepared(site).await?.contains(&xid) || !world.is_marked(site, xid).await? {
                undone.push(xid);
            }
        }
        let lost = commit(world, &record.sites, &undone).await?;
        let mut ahead = Vec::new();
        for (_, site) in branching(&record) {
            let markers = world.markers(site, record.token).await?.into_iter();
            ahead.extend(
                markers
                    .filter(|xid| xid.checkpoint > record.checkpoint)
                    .map(|xid| (site, xid)),
            );
        }
        if !ahead.is_empty() {
            admit(&record, world.load().await?.as_ref())?;
            if !(self.request.is_fresh && record.run.phase == Phase::Preparing) {
                return Err(Error::failed(format!(
                    "the sink has rows from a later checkpoint than the stored one, as after a \
                     restore from a backup. {REMEDY}"
                )));
            }
            for (site, xid) in ahead {
                world.unmark(site, xid).await?;
            }
        }
        // What became of an abandoned run's rows no longer matters.
        if record.run.phase == Phase::Preparing {
            return Ok(true);
        }
        self.mourn(world, &lost).await.map(|()| true)
    }

    async fn mourn(&self, world: &mut dyn World, lost: &[Xid]) -> Result<()> {
        let Some(record) = self.record.as_ref().filter(|_| !lost.is_empty()) else {
            return Ok(());
        };
        // A newer process may have committed them, and moved the markers on.
        admit(record, world.load().await?.as_ref())?;
        let names: Vec<_> = lost.iter().map(Xid::to_string).collect();
        Err(Error::failed(format!(
            "rows are missing: something else rolled back the prepared transaction {}. {REMEDY}",
            names.join(", ")
        )))
    }
}

const REMEDY: &str =
    "Remove the run's rows from the target, or use DROP_DATA, and run with --fresh";

impl RunRequest {
    /// What becomes of a run that another process stored.
    fn continuing(&self, stored: &Run) -> Result<Run> {
        let difference = self.run.differing_subject(stored);
        let is_void = stored.has_failed
            && stored.counts.read == 0
            && stored.logs.is_empty()
            && stored.topics.is_empty();
        // Whatever else has changed, the target has their rows.
        let next = || Run {
            loaded_files: stored.loaded_files.clone(),
            ..self.run.clone()
        };
        match difference {
            _ if self.is_fresh => Ok(self.run.clone()),
            None if stored.phase == Phase::Done && !self.is_once => Ok(Run {
                marks: stored.marks.clone(),
                mark_texts: stored.mark_texts.clone(),
                ..next()
            }),
            Some(_) if stored.phase == Phase::Done && !self.is_once => Ok(next()),
            Some(_) if is_void => Ok(next()),
            None => Ok(Run {
                has_failed: false,
                stopped_by: None,
                ..stored.clone()
            }),
            Some(name) => Err(Error::config(format!(
                "this run is stored with another {name}. Put that back, give another --run-id or \
                 job.name, or start over with --fresh"
            ))),
        }
    }
}

fn branching(record: &Record) -> impl Iterator<Item = (usize, &Site)> {
    let sites = record.sites.iter().enumerate();
    sites.filter(|(_, site)| site.has_branches)
}

/// Returns how many there were, or `None` if the epoch has moved on, and they may be newer.
async fn expel_members(world: &mut dyn World, record: &Record) -> Result<Option<usize>> {
    let mut count = 0;
    for site in &record.sites {
        let members = world.members(site, record.token).await?;
        if !members.is_empty() && admit(record, world.load().await?.as_ref()).is_err() {
            return Ok(None);
        }
        count += members.len();
        for session in members {
            world.expel(site, session).await?;
        }
    }
    Ok(Some(count))
}

async fn evict(world: &mut dyn World, record: &Record) -> Result<()> {
    for round in 0..EVICTION_ROUNDS {
        if expel_members(world, record).await?.ok_or_else(superseded)? == 0 {
            return Ok(());
        }
        world.pause(round).await;
    }
    Err(Error::failed(
        "an older process of this run still has a connection open",
    ))
}

/// Returns the branches that are neither committed nor prepared.
async fn commit(world: &mut dyn World, sites: &[Site], branches: &[Xid]) -> Result<Vec<Xid>> {
    let mut lost = Vec::new();
    for &xid in branches {
        let site = &sites[xid.site];
        for attempt in 1.. {
            match try_commit(world, site, xid).await {
                Ok(is_committed) => {
                    lost.extend((!is_committed).then_some(xid));
                    break;
                }
                Err(error) if attempt >= world.commit_attempts(site) => {
                    return Err(error.within(format_args!(
                        "{xid} is not committed after {attempt} attempts, and awaits the next start"
                    )));
                }
                Err(_) => world.pause(attempt).await,
            }
        }
    }
    Ok(lost)
}

/// Neither "done" nor "unknown id" proves anything. Only the marker shows a commit.
async fn try_commit(world: &mut dyn World, site: &Site, xid: Xid) -> Result<bool> {
    let outcome = world.end(site, xid, Verb::Commit).await;
    if outcome.is_ok() && world.is_marked(site, xid).await? {
        return Ok(true);
    }
    if world.prepared(site).await?.contains(&xid) {
        return outcome.and(Err(Error::failed("it is still prepared")));
    }
    // A commit that was in flight may have landed meanwhile.
    world.is_marked(site, xid).await
}

async fn roll_back_strays(world: &mut dyn World, record: &Record) -> Result<()> {
    for (index, site) in branching(record) {
        let mut failure = Error::failed("it is still prepared");
        for attempt in 0.. {
            let mut strays = world.prepared(site).await?;
            strays.retain(|xid| {
                let is_older = xid.token == record.token && xid.epoch < record.epoch;
                is_older && xid.site == index && !record.branches.contains(xid)
            });
            let Some(first) = strays.first() else { break };
            if attempt >= world.commit_attempts(site) {
                return Err(failure.within(format_args!("rolling back {first}")));
            }
            for xid in strays {
                if let Err(error) = world.end(site, xid, Verb::RollBack).await {
                    failure = error;
                    world.pause(attempt).await;
                }
            }
        }
    }
    Ok(())
}
