//! Simulated databases, and a network that loses and delays what is sent to them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use fastrand::Rng;
use sinkc_connector::async_trait;
use sinkc_connector::commit::Verb;
use sinkc_engine::checkpoint::protocol::World;
use sinkc_model::checkpoint::{Record, Site, Xid};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};

use super::Bug;

/// The run that wrote it, and its number.
pub type Row = (usize, u64);

#[derive(Default)]
pub struct Database {
    pub table: Vec<Row>,
    pub prepared: BTreeMap<Xid, Vec<Row>>,
    /// By token and writer.
    pub markers: BTreeMap<(u64, usize), Xid>,
    pub sessions: BTreeMap<u64, Session>,
}

#[derive(Default)]
pub struct Session {
    pub token: u64,
    pub uncommitted: Vec<Row>,
    /// As on MariaDB, no other session can end this branch.
    tied: Option<Xid>,
}

type Effect = Box<dyn FnOnce(&mut Cluster)>;

pub struct Cluster {
    pub rng: Rng,
    /// Of 100 requests.
    pub faults: u8,
    pub records: BTreeMap<usize, Record>,
    pub databases: Vec<Database>,
    pub in_flight: Vec<Effect>,
    pub ties_branches: bool,
    pub next_session: u64,
}

/// One process's view of the cluster.
pub struct Client {
    pub cluster: Rc<RefCell<Cluster>>,
    pub run: usize,
    pub bug: Option<Bug>,
    /// The session on which each branch is open.
    pub branches: BTreeMap<Xid, u64>,
    /// The session at the first site whose transaction holds the decision.
    pub holder: Option<u64>,
}

fn broken() -> Error {
    Error::new(ErrorKind::Disconnected, "the connection broke")
}

async fn let_others_run() {
    let mut has_waited = false;
    poll_fn(|_| match std::mem::replace(&mut has_waited, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

impl Database {
    pub fn session(&mut self, id: u64) -> Result<&mut Session> {
        self.sessions.get_mut(&id).ok_or_else(broken)
    }
}

impl Client {
    /// The request may be lost, arrive at any later time, or lose its reply.
    pub async fn request<T>(
        &self,
        effect: impl FnOnce(&mut Cluster) -> Result<T> + 'static,
    ) -> Result<T> {
        let_others_run().await;
        let cluster = &mut *self.cluster.borrow_mut();
        if cluster.rng.u8(..100) >= cluster.faults {
            return effect(cluster);
        }
        match cluster.rng.u8(..3) {
            0 => {}
            1 => drop(effect(cluster)),
            _ => cluster
                .in_flight
                .push(Box::new(|cluster| drop(effect(cluster)))),
        }
        Err(broken())
    }

    pub async fn at<T>(
        &self,
        site: usize,
        effect: impl FnOnce(&mut Database) -> Result<T> + 'static,
    ) -> Result<T> {
        self.request(move |cluster| effect(&mut cluster.databases[site]))
            .await
    }

    pub async fn join(&self, site: usize, token: u64) -> Result<u64> {
        self.request(move |cluster| {
            cluster.next_session += 1;
            let session = Session {
                token,
                ..Session::default()
            };
            cluster.databases[site]
                .sessions
                .insert(cluster.next_session, session);
            Ok(cluster.next_session)
        })
        .await
    }
}

fn index(site: &Site) -> usize {
    site.sink.parse().unwrap()
}

#[async_trait(?Send)]
impl World for Client {
    async fn load(&mut self) -> Result<Option<Record>> {
        let run = self.run;
        self.request(move |cluster| Ok(cluster.records.get(&run).cloned()))
            .await
    }

    async fn swap(&mut self, old: Option<&Record>, new: Option<&Record>) -> Result<bool> {
        let (run, holder, old, new) = (
            self.run,
            self.holder,
            old.map(Record::version),
            new.cloned(),
        );
        let is_blind = self.bug == Some(Bug::StoresWithoutComparing);
        self.request(move |cluster| {
            let database = &mut cluster.databases[0];
            let rows = match holder {
                Some(id) => std::mem::take(&mut database.session(id)?.uncommitted),
                None => Vec::new(),
            };
            if cluster.records.get(&run).map(Record::version) != old && !is_blind {
                return Ok(false);
            }
            database.table.extend(rows);
            cluster.records.remove(&run);
            cluster.records.extend(new.map(|new| (run, new)));
            Ok(true)
        })
        .await
    }

    async fn members(&mut self, site: &Site, token: u64) -> Result<Vec<u64>> {
        let is_blind = self.bug == Some(Bug::LeavesOlderSessions);
        self.at(index(site), move |database| {
            let own = database
                .sessions
                .iter()
                .filter(|(_, s)| s.token == token && !is_blind);
            Ok(own.map(|(id, _)| *id).collect())
        })
        .await
    }

    /// The session ends a little later, as it does on a real server.
    async fn expel(&mut self, site: &Site, session: u64) -> Result<()> {
        let site = index(site);
        self.request(move |cluster| {
            let end = move |cluster: &mut Cluster| {
                drop(cluster.databases[site].sessions.remove(&session))
            };
            if cluster.rng.bool() {
                cluster.in_flight.push(Box::new(end));
            } else {
                end(cluster);
            }
            Ok(())
        })
        .await
    }

    async fn prepare(&mut self, site: &Site, xid: Xid) -> Result<()> {
        let (id, ties) = (self.branches[&xid], self.cluster.borrow().ties_branches);
        self.at(index(site), move |database| {
            let session = database.session(id)?;
            session.tied = ties.then_some(xid);
            let rows = std::mem::take(&mut session.uncommitted);
            assert!(
                database.prepared.insert(xid, rows).is_none(),
                "{xid} is used twice"
            );
            Ok(())
        })
        .await
    }

    async fn end(&mut self, site: &Site, xid: Xid, verb: Verb) -> Result<()> {
        let own = self.branches.remove(&xid);
        self.at(index(site), move |database| {
            if let Some(id) = own {
                database.session(id)?.tied = None;
            }
            let is_tied = database
                .sessions
                .values()
                .any(|session| session.tied == Some(xid));
            let rows = if is_tied {
                None
            } else {
                database.prepared.remove(&xid)
            };
            let rows = rows.ok_or_else(|| Error::rejected(1397, "unknown id"))?;
            if verb == Verb::Commit {
                database.table.extend(rows);
                database.markers.insert((xid.token, xid.writer), xid);
            }
            Ok(())
        })
        .await
    }

    async fn prepared(&mut self, site: &Site) -> Result<Vec<Xid>> {
        self.at(index(site), |database| {
            Ok(database.prepared.keys().copied().collect())
        })
        .await
    }

    async fn markers(&mut self, site: &Site, token: u64) -> Result<Vec<Xid>> {
        let (run, site, is_trusting) = (
            self.run,
            index(site),
            self.bug == Some(Bug::TrustsUnknownId),
        );
        self.request(move |cluster| {
            let database = &cluster.databases[site];
            let decided = cluster
                .records
                .get(&run)
                .into_iter()
                .flat_map(|r| &r.branches);
            let assumed = decided.filter(|xid| {
                is_trusting && xid.site == site && !database.prepared.contains_key(xid)
            });
            let all = database.markers.values().chain(assumed);
            Ok(all.filter(|xid| xid.token == token).copied().collect())
        })
        .await
    }

    async fn unmark(&mut self, site: &Site, xid: Xid) -> Result<()> {
        self.at(index(site), move |database| {
            database.markers.retain(|_, marker| *marker != xid);
            Ok(())
        })
        .await
    }

    async fn pause(&mut self, _: u32) {
        let_others_run().await;
    }

    fn commit_attempts(&mut self, _: &Site) -> u32 {
        3
    }
}
