//! Drives the runtime's commit protocol through seeded histories of crashes, lost replies, zombies
//! and overlapping runs. The checker looks only at the simulated databases and at exit statuses.

mod cluster;
mod job;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use sinkc_engine::checkpoint::protocol::{Process, RunRequest};
use sinkc_model::checkpoint::Phase;

use cluster::{Client, Cluster};
use job::{ROWS, Shape};

const SEEDS: u64 = 10_000;
const RUNS: usize = 2;

/// Mistakes that other tools have made, to show that the checker notices them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bug {
    RollsBackWhenInDoubt,
    TrustsUnknownId,
    StoresWithoutComparing,
    LeavesOlderSessions,
    WritesWithoutCheckingTheEpoch,
}

type Verdict = Result<(), String>;

struct Task {
    run: usize,
    work: Pin<Box<dyn Future<Output = sinkc_model::Result<()>>>>,
    /// A zombie sleeps until this step.
    wakes_at: u32,
}

struct History {
    cluster: Rc<RefCell<Cluster>>,
    rng: Rng,
    shape: Shape,
    bug: Option<Bug>,
    tasks: Vec<Task>,
    /// The tokens of the runs whose branches an administrator rolled back.
    wronged: BTreeSet<u64>,
    tally: BTreeMap<&'static str, u64>,
}

impl History {
    fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_xa = rng.u8(..5) > 0;
        let [sites, writers] = [2, 3].map(|most| if has_xa { rng.usize(1..=most) } else { 1 });
        let cluster = Cluster {
            faults: rng.u8(..10),
            ties_branches: rng.bool(),
            databases: (0..sites).map(|_| Default::default()).collect(),
            records: BTreeMap::new(),
            in_flight: Vec::new(),
            next_session: 0,
            rng: rng.fork(),
        };
        Self {
            cluster: Rc::new(RefCell::new(cluster)),
            shape: Shape {
                sites,
                writers,
                has_xa,
                appends: rng.bool(),
            },
            tasks: Vec::new(),
            wronged: BTreeSet::new(),
            tally: BTreeMap::new(),
            rng,
            bug,
        }
    }

    fn spawn(&mut self, run: usize, is_fresh: bool, is_reset: bool) {
        let wish = RunRequest {
            is_fresh,
            is_once: true,
            ..RunRequest::default()
        };
        let mut process = Process::new(self.rng.u64(..), wish);
        let mut client = Client {
            cluster: Rc::clone(&self.cluster),
            run,
            bug: self.bug,
            branches: BTreeMap::new(),
            holder: None,
        };
        let work: Pin<Box<dyn Future<Output = _>>> = match is_reset {
            true => Box::pin(async move { process.remove(&mut client).await.map(drop) }),
            false => Box::pin(job::run(process, client, self.shape, self.rng.u8(..4))),
        };
        self.tasks.push(Task {
            run,
            work,
            wakes_at: 0,
        });
    }

    /// Lets a task take a step. Returns how it ended, if it did.
    fn poll(&mut self, at: usize) -> Result<Option<sinkc_model::Result<()>>, String> {
        let step = self.tasks[at]
            .work
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        self.check()?;
        let Poll::Ready(outcome) = step else {
            return Ok(None);
        };
        let run = self.tasks.swap_remove(at).run;
        if let Err(error) = &outcome
            && error.message.contains("--fresh")
        {
            self.count("losses reported");
            if self.wronged.is_empty() {
                return Err(format!("run {run} has lost rows: {error}"));
            }
        }
        Ok(Some(outcome))
    }

    fn deliver(&mut self) -> Verdict {
        let mut cluster = self.cluster.borrow_mut();
        if !cluster.in_flight.is_empty() {
            let at = self.rng.usize(..cluster.in_flight.len());
            cluster.in_flight.swap_remove(at)(&mut cluster);
        }
        drop(cluster);
        self.check()
    }

    fn count(&mut self, event: &'static str) {
        *self.tally.entry(event).or_default() += 1;
    }

    fn storm(&mut self) -> Verdict {
        let may_start_over = !self.shape.appends;
        let has_vandal = may_start_over && self.rng.u8(..4) == 0;
        for step in 0..self.rng.u32(50..500) {
            let site = self.rng.usize(..self.shape.sites);
            let at = self.rng.usize(..self.tasks.len().max(1));
            let dice = self.rng.u16(..1000);
            match dice {
                _ if self.tasks.is_empty() || dice < 20 => {
                    let (run, kind) = (self.rng.usize(..RUNS), self.rng.u8(..12));
                    self.spawn(run, may_start_over && kind < 2, may_start_over && kind == 2);
                }
                20..32 => {
                    self.count("crashes");
                    self.tasks.swap_remove(at);
                }
                32..47 => {
                    self.count("zombies");
                    self.tasks[at].wakes_at = step + self.rng.u32(..300);
                }
                47..50 => {
                    self.count("server restarts");
                    self.cluster.borrow_mut().databases[site].sessions.clear();
                }
                50..90 => self.deliver()?,
                90..120 if has_vandal => {
                    let branch = self.cluster.borrow_mut().databases[site]
                        .prepared
                        .pop_first();
                    self.wronged.extend(branch.map(|(xid, _)| xid.token));
                }
                _ if self.tasks[at].wakes_at <= step => drop(self.poll(at)?),
                _ => {}
            }
        }
        Ok(())
    }

    /// With no more faults, each run is started once more, and must finish. So it must again after
    /// the zombies have had their say, which may have been `--fresh` or `reset`.
    fn calm(&mut self) -> Verdict {
        self.cluster.borrow_mut().faults = 0;
        for _ in 0..2 {
            for run in 0..RUNS {
                self.finish(run)?;
            }
            while !self.tasks.is_empty() || !self.cluster.borrow().in_flight.is_empty() {
                self.deliver()?;
                if !self.tasks.is_empty() {
                    let at = self.rng.usize(..self.tasks.len());
                    self.poll(at)?;
                }
            }
        }
        let cluster = self.cluster.borrow();
        match cluster
            .databases
            .iter()
            .find_map(|database| database.prepared.keys().next())
        {
            Some(xid) => Err(format!("{xid} stays prepared")),
            None if cluster.records.values().all(|r| r.run.phase == Phase::Done) => Ok(()),
            None => Err("a run is unfinished".to_owned()),
        }
    }

    fn finish(&mut self, run: usize) -> Verdict {
        let mut is_fresh = false;
        loop {
            self.spawn(run, is_fresh, false);
            let outcome = loop {
                if let Some(outcome) = self.poll(self.tasks.len() - 1)? {
                    break outcome;
                }
            };
            match outcome {
                Ok(()) => return Ok(()),
                Err(error) if error.message.contains("--fresh") && !is_fresh => is_fresh = true,
                Err(error) => return Err(format!("run {run} cannot finish: {error}")),
            }
        }
    }

    /// No row is ever there twice, and a finished run has each row and nothing prepared.
    fn check(&self) -> Verdict {
        let cluster = self.cluster.borrow();
        for (site, database) in cluster.databases.iter().enumerate() {
            let mut copies = [[0; ROWS as usize]; RUNS];
            database
                .table
                .iter()
                .for_each(|(run, row)| copies[*run][*row as usize] += 1);
            for (run, copies) in copies.iter().enumerate() {
                let done = cluster
                    .records
                    .get(&run)
                    .filter(|r| r.run.phase == Phase::Done);
                if copies
                    .iter()
                    .any(|count| *count > 1 || done.is_some() && *count == 0)
                {
                    return Err(format!(
                        "site {site} has {copies:?} of the rows of run {run}"
                    ));
                }
                let is_left = |token| database.prepared.keys().any(|xid| xid.token == token);
                if done.is_some_and(|record| is_left(record.token)) {
                    return Err(format!(
                        "run {run} is done, and has a branch at site {site}"
                    ));
                }
            }
        }
        Ok(())
    }

    fn play(&mut self) -> Verdict {
        self.storm()?;
        self.calm()
    }
}

#[test]
fn every_history_ends_with_each_row_once_and_nothing_prepared() {
    let mut tally = BTreeMap::<_, u64>::new();
    for seed in 0..SEEDS {
        let mut history = History::new(seed, None);
        assert_eq!(history.play(), Ok(()), "seed {seed}");
        for (event, count) in history.tally {
            *tally.entry(event).or_default() += count;
        }
    }
    println!("{tally:?}");
    assert!(
        tally.len() == 4 && tally.values().all(|count| *count > 100),
        "{tally:?}"
    );
}

#[test]
fn each_planted_bug_is_caught() {
    use Bug::*;
    for bug in [
        RollsBackWhenInDoubt,
        TrustsUnknownId,
        StoresWithoutComparing,
        LeavesOlderSessions,
        WritesWithoutCheckingTheEpoch,
    ] {
        let fault = |seed| Some((seed, History::new(seed, Some(bug)).play().err()?));
        let caught = (0..SEEDS).find_map(fault);
        println!("{bug:?}: {caught:?}");
        assert!(caught.is_some(), "{bug:?} went unnoticed");
    }
}
