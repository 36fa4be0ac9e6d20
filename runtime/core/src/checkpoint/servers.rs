//! Carries out the protocol's steps on the real databases.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};

use async_trait::async_trait;

use super::protocol::{World, admit};
use super::record::{Record, Site, Xid};
use super::store::{CheckpointTable, Entry, now};
use super::{JobEndpoints, failpoint};
use crate::connector::{Connection, Purpose, Sharing, Verb};
use crate::endpoint::Endpoint;
use crate::link::{Remote, back_off};
use crate::{Error, Result, log};

pub struct Servers {
    pub endpoints: JobEndpoints,
    pub home: CheckpointTable,
    /// The id of the run's row.
    id: String,
    sites: BTreeMap<Site, Option<CheckpointTable>>,
    /// The connections that writers have lent for a checkpoint, by the branch that is open on each.
    pub branches: BTreeMap<Xid, Box<dyn Connection>>,
    /// The same, for a transaction that holds the decision.
    pub holder: Option<Box<dyn Connection>>,
}

impl Servers {
    pub fn new(endpoints: JobEndpoints, id: String) -> Result<Self> {
        Ok(Self {
            home: endpoints.home()?,
            endpoints,
            id,
            sites: BTreeMap::new(),
            branches: BTreeMap::new(),
            holder: None,
        })
    }

    /// Closes every connection, since after a fault any of them may be broken.
    pub fn anew(&mut self) -> Result<()> {
        *self = Self::new(self.endpoints.clone(), self.id.clone())?;
        Ok(())
    }

    pub fn site(&mut self, site: &Site) -> Result<Option<&mut CheckpointTable>> {
        let store = match self.sites.entry(site.clone()) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => entry.insert(self.endpoints.site(site)?),
        };
        if store.is_none() {
            let sink = &site.sink;
            log::warn_once(format!(
                "the job has lost its {sink}, so what the run left there cannot be settled"
            ));
        }
        let url = store
            .as_ref()
            .map(|store| Endpoint::place(&store.remote.endpoint.url));
        if site.has_branches && url.is_some_and(|url| url != site.place) {
            log::warn_once(format!(
                "the run wrote to {}. If that is another server, it may still have the run's \
                 prepared transactions, whose ids start with sinkc",
                site.place
            ));
        }
        Ok(store.as_mut())
    }

    async fn ask<T: Default>(
        &mut self,
        site: &Site,
        work: impl AsyncFnOnce(&mut dyn Connection) -> Result<T>,
    ) -> Result<T> {
        match self.site(site)? {
            Some(store) => store.ask(work).await.map_err(|e| e.within(&site.sink)),
            None => Ok(T::default()),
        }
    }

    /// Whether `members` can tell a run that has stopped from one at work.
    pub fn shows_members(&mut self, site: &Site) -> Result<bool> {
        Ok(self
            .site(site)?
            .is_none_or(|store| store.remote.database.has_locks))
    }

    /// Their locks would make this run wait in silence.
    pub async fn warn_of_orphans(&mut self, site: &Site) -> Result<()> {
        for xid in self.prepared(site).await? {
            if self.shows_members(site)? && self.members(site, xid.token).await?.is_empty() {
                log::warn_once(format!(
                    "{}: {xid} was prepared by a run that has stopped. Its locks last until that \
                     run is started again or reset",
                    site.sink
                ));
            }
        }
        Ok(())
    }

    pub fn fence(&self, record: &Record) -> Fence {
        Fence {
            home: self.home.remote.clone(),
            id: self.id.clone(),
            record: record.clone(),
        }
    }
}

#[async_trait(?Send)]
impl World for Servers {
    async fn load(&mut self) -> Result<Option<Record>> {
        Ok(self.home.runs(&self.id).await?.pop().map(|run| run.0))
    }

    async fn swap(&mut self, old: Option<&Record>, new: Option<&Record>) -> Result<bool> {
        let (sql, entry) = (&self.home.sql, |record| Entry::of_run(&self.id, record));
        let statement = match (old, new) {
            (None, Some(new)) => sql.insert(&entry(new)?, &now()),
            (Some(old), Some(new)) => sql.update(&entry(new)?, &now(), Some(&old.version())),
            (Some(old), None) => sql.delete(&entry(old)?),
            (None, None) => return Ok(true),
        };
        let count = match &mut self.holder {
            Some(holder) => {
                let count = holder.modify(&statement).await?;
                failpoint::after("proposal").await;
                match count {
                    1 => holder.commit().await?,
                    _ => holder.roll_back().await?,
                }
                count
            }
            None => match self.home.modify(&statement).await {
                // Another process was the first to store the run.
                Err(error) if old.is_none() && self.home.remote.database.is_unfit(&error) => 0,
                count => count?,
            },
        };
        failpoint::after("store").await;
        Ok(count == 1)
    }

    async fn members(&mut self, site: &Site, token: u64) -> Result<Vec<u64>> {
        if !self.shows_members(site)? {
            return Ok(Vec::new());
        }
        self.ask(site, async |connection| connection.sharers(token).await)
            .await
    }

    async fn expel(&mut self, site: &Site, session: u64) -> Result<()> {
        self.ask(site, async |connection| {
            connection.end_session(session).await
        })
        .await?;
        failpoint::after("expulsion").await;
        Ok(())
    }

    async fn prepare(&mut self, site: &Site, xid: Xid) -> Result<()> {
        let unknown = || Error::failed(format!("no writer has {xid} open"));
        let store = self.site(site)?.ok_or_else(unknown)?;
        let (sql, remote) = (store.sql.clone(), store.remote.clone());
        let connection = self.branches.get_mut(&xid).ok_or_else(unknown)?;
        let work = async {
            let marker = Entry::of_marker(xid);
            if connection
                .modify(&sql.update(&marker, &now(), None))
                .await?
                == 0
            {
                connection.modify(&sql.insert(&marker, &now())).await?;
            }
            failpoint::after("marker").await;
            remote.branch(&mut **connection, Verb::Prepare, xid).await
        };
        work.await
            .map_err(|error| error.within(format_args!("{}: preparing", site.sink)))?;
        failpoint::after("prepare").await;
        Ok(())
    }

    async fn end(&mut self, site: &Site, xid: Xid, verb: Verb) -> Result<()> {
        let Some(store) = self.site(site)? else {
            return Ok(());
        };
        let remote = store.remote.clone();
        // Some servers tie a branch to its connection for as long as that is open.
        match self.branches.remove(&xid) {
            Some(mut own) => {
                remote.branch(&mut *own, verb, xid).await?;
                self.branches.insert(xid, own);
            }
            None => {
                self.ask(site, async |other| remote.branch(other, verb, xid).await)
                    .await?
            }
        }
        failpoint::after(if verb == Verb::Commit {
            "commit"
        } else {
            "rollback"
        })
        .await;
        Ok(())
    }

    async fn prepared(&mut self, site: &Site) -> Result<Vec<Xid>> {
        let ids = self.ask(site, async |connection| connection.prepared().await);
        Ok(ids.await?.iter().filter_map(|id| Xid::parse(id)).collect())
    }

    async fn markers(&mut self, site: &Site, token: u64) -> Result<Vec<Xid>> {
        match self.site(site)? {
            Some(store) => store.markers(token).await,
            None => Ok(Vec::new()),
        }
    }

    async fn is_marked(&mut self, site: &Site, xid: Xid) -> Result<bool> {
        match self.site(site)? {
            Some(store) => store.is_marked(xid).await,
            None => Ok(false),
        }
    }

    async fn unmark(&mut self, site: &Site, xid: Xid) -> Result<()> {
        if let Some(store) = self.site(site)? {
            store
                .modify(&store.sql.delete(&Entry::of_marker(xid)))
                .await?;
        }
        failpoint::after("unmarking").await;
        Ok(())
    }

    async fn pause(&mut self, failures: u32) {
        if failures == 7 {
            log::info("waiting for the sink's server to let go of the run's older work");
        }
        self.home.disconnect();
        back_off(failures).await;
    }

    fn commit_attempts(&self, site: &Site) -> u32 {
        let given = self
            .endpoints
            .values
            .scope(&site.sink)
            .positive("max_commit_attempts");
        given
            .ok()
            .flatten()
            .map_or(3, |most| most.min(1 << 20) as u32)
    }
}

/// What a connection must pass before it writes for a run.
#[derive(Clone)]
pub struct Fence {
    home: Remote,
    id: String,
    record: Record,
}

impl Fence {
    pub async fn connect(&self, to: &Remote) -> Result<Box<dyn Connection>> {
        let mut store = CheckpointTable::beside(self.home.clone());
        // Only the run's row has to be read after the lock is taken.
        let (connection, exists) = tokio::join!(to.connect(Purpose::Write), store.exists());
        let (mut connection, _) = (connection?, exists?);
        if to.database.has_locks {
            connection.lock(self.record.token, Sharing::Shared).await?;
        }
        let found = store.runs(&self.id).await?;
        admit(&self.record, found.first().map(|run| &run.0))?;
        failpoint::after("admission").await;
        Ok(connection)
    }

    /// Waits until no other run of the job is changing the tables. Closing the connection ends the
    /// turn.
    pub async fn take_turn(&self, connection: &mut dyn Connection) -> Result<()> {
        let name = super::identity::digest(&self.record.run.job);
        connection.lock(name, Sharing::Alone).await
    }
}
