//! A run's row in `sinkc_checkpoints`, and the committers of its sinks.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};

use sinkc_connector::async_trait;
use sinkc_connector::commit::{CheckpointStore, Committer};
use sinkc_model::Result;
use sinkc_model::checkpoint::{Record, Site};

use super::committer::XaCommitter;
use super::endpoints::JobEndpoints;
use super::table::{CheckpointTable, run_id};

pub struct TableStore {
    endpoints: JobEndpoints,
    home: CheckpointTable,
    /// The id of the run's row.
    id: String,
    sites: BTreeMap<Site, Option<XaCommitter>>,
}

impl TableStore {
    pub fn new(endpoints: &JobEndpoints, run: &str) -> Result<Self> {
        Ok(Self {
            home: endpoints.home()?,
            id: run_id(endpoints.job_name(), run),
            endpoints: endpoints.clone(),
            sites: BTreeMap::new(),
        })
    }

    /// `None` if the job no longer has the sink.
    pub fn site(&mut self, site: &Site) -> Result<Option<&mut XaCommitter>> {
        let committer = match self.sites.entry(site.clone()) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => entry.insert(XaCommitter::at(&self.endpoints, site)?),
        };
        Ok(committer.as_mut())
    }
}

#[async_trait(?Send)]
impl CheckpointStore for TableStore {
    async fn open(&mut self, sites: &[Site]) -> Result<()> {
        self.home = self.endpoints.open_home().await?;
        for site in sites.iter().filter(|site| site.has_branches) {
            if let Some(committer) = self.site(site)? {
                committer.open().await?;
            }
        }
        Ok(())
    }

    async fn load(&mut self) -> Result<Option<Record>> {
        self.home.load(&self.id).await
    }

    async fn swap(&mut self, old: Option<&Record>, new: Option<&Record>) -> Result<bool> {
        let Some(statement) = self.home.sql.swap(&self.id, old, new)? else {
            return Ok(true);
        };
        match self.home.modify(&statement).await {
            // Another process was the first to store the run.
            Err(error) if old.is_none() && self.home.remote.database.is_unfit(&error) => Ok(false),
            count => Ok(count? == 1),
        }
    }

    fn committer(&mut self, site: &Site) -> Result<Option<&mut dyn Committer>> {
        Ok(self.site(site)?.map(|own| own as _))
    }

    fn disconnect(&mut self) {
        self.home.disconnect();
        self.sites.clear();
    }
}
