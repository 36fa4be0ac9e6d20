//! Where a job's state and sinks are. It takes no schema and no plan, so that `status` and `reset`
//! work when nothing else does.

use super::record::Site;
use super::store::CheckpointTable;
use crate::cdc::Capture;
use crate::connector::Connector;
use crate::endpoint::Endpoint;
use crate::link::Remote;
use crate::plan::{Commits, Database};
use crate::settings::Values;
use crate::{Error, Result};

/// A kind of database that the job can reach.
#[derive(Clone)]
pub struct Driver {
    pub database: Database,
    pub connector: &'static dyn Connector,
}

#[derive(Clone)]
pub struct JobEndpoints {
    pub values: Values,
    /// The Jdbc sinks in the job's order, by id.
    pub sinks: Vec<(String, Driver)>,
    /// What else `--state` may name.
    pub others: Vec<Driver>,
    pub state: Option<String>,
    /// The sources that follow a log, without their tables.
    pub captures: Vec<Capture>,
}

impl JobEndpoints {
    pub fn job_name(&self) -> &str {
        let name = self.values.scope("env").filled("job.name");
        name.unwrap_or("job")
    }

    pub fn is_exactly_once(&self, sink: &str) -> Result<bool> {
        let flag = self.values.scope(sink).flag("is_exactly_once")?;
        Ok(flag.unwrap_or(false))
    }

    /// The sink that keeps the state, unless `--state` does. An exactly-once sink that never has
    /// XA must, since the decision has to be part of its transaction.
    pub fn home_sink(&self) -> Result<&(String, Driver)> {
        let rank = |(id, kind): &&(String, Driver)| {
            let is_once = self.is_exactly_once(id).unwrap_or(false);
            (
                !is_once,
                is_once && kind.database.commits == Commits::TwoPhase,
            )
        };
        let first = self.sinks.iter().min_by_key(rank);
        first.ok_or_else(|| Error::config("the job has no Jdbc sink, so it keeps no state"))
    }

    pub fn home(&self) -> Result<CheckpointTable> {
        let (id, kind) = self.home_sink()?;
        let endpoint = Endpoint::read(&self.values.scope(id))?;
        let Some(url) = &self.state else {
            return Ok(CheckpointTable::home(kind.at(endpoint)));
        };
        let endpoint = endpoint.moved_to(url);
        let mut kinds = self
            .others
            .iter()
            .chain(self.sinks.iter().map(|sink| &sink.1));
        let is_native = |kind: &&Driver| {
            kind.database.profile.is_none() && endpoint.address(kind.connector.schemes()).is_ok()
        };
        let kind = kinds.find(is_native);
        let kind = kind.ok_or_else(|| {
            Error::config("--state must be the JDBC URL of PostgreSQL, MySQL or SQLite, whichever the job uses")
        })?;
        Ok(CheckpointTable::home(kind.at(endpoint)))
    }

    /// `None` if the job no longer has the sink.
    pub fn site(&self, site: &Site) -> Result<Option<CheckpointTable>> {
        let Some((id, kind)) = self.sinks.iter().find(|sink| sink.0 == site.sink) else {
            return Ok(None);
        };
        let mut endpoint = Endpoint::read(&self.values.scope(id))?;
        endpoint.database.clone_from(&site.database);
        Ok(Some(CheckpointTable::beside(kind.at(endpoint))))
    }
}

impl Driver {
    pub fn at(&self, endpoint: Endpoint) -> Remote {
        Remote {
            database: self.database.clone(),
            connector: self.connector,
            endpoint,
        }
    }
}
