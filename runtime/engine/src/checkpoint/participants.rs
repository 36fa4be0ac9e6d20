//! Carries out the protocol's steps on a store, its committers and the writers.

use std::collections::BTreeMap;

use sinkc_connector::commit::{CheckpointStore, Committer, Verb};
use sinkc_connector::retry::back_off;
use sinkc_connector::sink::SinkWriter;
use sinkc_connector::{async_trait, failpoint};
use sinkc_model::checkpoint::{Record, Site, Xid};
use sinkc_model::{Error, Result, log};

use super::protocol::World;

pub struct Participants {
    pub(super) store: Box<dyn CheckpointStore>,
    /// The writers that are lent for a checkpoint, by the branch that each has open.
    pub(super) branches: BTreeMap<Xid, Box<dyn SinkWriter>>,
    /// The same, for a transaction that holds the decision.
    pub(super) holder: Option<Box<dyn SinkWriter>>,
}

impl Participants {
    pub fn new(store: impl CheckpointStore + 'static) -> Self {
        Self {
            store: Box::new(store),
            branches: BTreeMap::new(),
            holder: None,
        }
    }

    pub(super) fn disconnect(&mut self) {
        self.store.disconnect();
        self.branches.clear();
        self.holder = None;
    }

    /// A sink that the job has lost holds nothing.
    async fn ask<T: Default>(
        &mut self,
        site: &Site,
        work: impl AsyncFnOnce(&mut dyn Committer) -> Result<T>,
    ) -> Result<T> {
        match self.store.committer(site)? {
            Some(committer) => work(committer)
                .await
                .map_err(|error| error.within(&site.sink)),
            None => Ok(T::default()),
        }
    }
}

#[async_trait(?Send)]
impl World for Participants {
    async fn load(&mut self) -> Result<Option<Record>> {
        let record = self.store.load().await?;
        failpoint::after("recall").await;
        Ok(record)
    }

    async fn swap(&mut self, old: Option<&Record>, new: Option<&Record>) -> Result<bool> {
        let is_swapped = match (&mut self.holder, old, new) {
            (Some(holder), Some(old), Some(new)) => holder.commit_with(old, new).await?,
            _ => self.store.swap(old, new).await?,
        };
        failpoint::after("store").await;
        Ok(is_swapped)
    }

    async fn members(&mut self, site: &Site, token: u64) -> Result<Vec<u64>> {
        self.ask(site, async |own| own.sessions(token).await).await
    }

    async fn expel(&mut self, site: &Site, session: u64) -> Result<()> {
        self.ask(site, async |own| own.end_session(session).await)
            .await?;
        failpoint::after("expulsion").await;
        Ok(())
    }

    async fn prepare(&mut self, site: &Site, xid: Xid) -> Result<()> {
        let writer = self.branches.get_mut(&xid);
        let writer = writer.ok_or_else(|| Error::failed(format!("no writer has {xid} open")))?;
        let outcome = writer.prepare(xid).await;
        outcome.map_err(|error| error.within(format_args!("{}: preparing", site.sink)))?;
        failpoint::after("prepare").await;
        Ok(())
    }

    async fn end(&mut self, site: &Site, xid: Xid, verb: Verb) -> Result<()> {
        // Some servers tie a branch to its connection for as long as that is open.
        let mut is_resolved = false;
        if let Some(mut writer) = self.branches.remove(&xid) {
            is_resolved = writer.resolve(xid, verb).await?;
            self.branches.insert(xid, writer);
        }
        if !is_resolved {
            self.ask(site, async |own| own.resolve(xid, verb).await)
                .await?;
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
        self.ask(site, async |own| own.prepared().await).await
    }

    async fn markers(&mut self, site: &Site, token: u64) -> Result<Vec<Xid>> {
        self.ask(site, async |own| own.committed(token).await).await
    }

    async fn is_marked(&mut self, site: &Site, xid: Xid) -> Result<bool> {
        self.ask(site, async |own| own.is_committed(xid).await)
            .await
    }

    async fn unmark(&mut self, site: &Site, xid: Xid) -> Result<()> {
        self.ask(site, async |own| own.forget(xid).await).await?;
        failpoint::after("unmarking").await;
        Ok(())
    }

    async fn pause(&mut self, failures: u32) {
        if failures == 7 {
            log::info("waiting for the sink's server to let go of the run's older work");
        }
        self.store.disconnect();
        back_off(failures).await;
    }

    fn commit_attempts(&mut self, site: &Site) -> u32 {
        let committer = self.store.committer(site).ok().flatten();
        committer.map_or(1, |own| own.commit_attempts())
    }
}
