//! What exactly-once needs: a place for the run's record, and a way to end prepared transactions
//! whose writers are gone. Any call may fail having taken effect or not, or take effect later.

use async_trait::async_trait;
use sinkc_model::Result;
use sinkc_model::checkpoint::{Record, Site, Xid};

/// A step in the life of a prepared transaction, which XA calls a branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Start,
    Prepare,
    Commit,
    RollBack,
}

/// Holds one run's record.
#[async_trait(?Send)]
pub trait CheckpointStore {
    /// Gets ready to store a run that writes to these sites.
    async fn open(&mut self, _sites: &[Site]) -> Result<()> {
        Ok(())
    }

    async fn load(&mut self) -> Result<Option<Record>>;

    /// Replaces the record if it is still `old`.
    async fn swap(&mut self, old: Option<&Record>, new: Option<&Record>) -> Result<bool>;

    /// `None` if the job no longer has that sink.
    fn committer(&mut self, site: &Site) -> Result<Option<&mut dyn Committer>>;

    /// Closes every connection, since after a fault any of them may be broken.
    fn disconnect(&mut self) {}

    /// A later process will find the record.
    fn is_durable(&self) -> bool {
        true
    }
}

/// Ends and recovers the prepared transactions of one sink.
#[async_trait(?Send)]
pub trait Committer {
    /// Commits or rolls back.
    async fn resolve(&mut self, branch: Xid, verb: Verb) -> Result<()>;

    async fn prepared(&mut self) -> Result<Vec<Xid>>;

    /// The last branch that each of the run's writers has committed. Nothing else proves a commit.
    async fn committed(&mut self, token: u64) -> Result<Vec<Xid>>;

    /// Some servers make this wait for a prepared branch of the same writer, and `committed` for any
    /// of the run's.
    async fn is_committed(&mut self, branch: Xid) -> Result<bool> {
        Ok(self.committed(branch.token).await?.contains(&branch))
    }

    /// No recovery will ask about this branch again.
    async fn forget(&mut self, branch: Xid) -> Result<()>;

    /// The sessions that write for the run. Where they cannot be seen, an older process stops only
    /// at its next checkpoint.
    async fn sessions(&mut self, _token: u64) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    async fn end_session(&mut self, _session: u64) -> Result<()> {
        Ok(())
    }

    fn commit_attempts(&self) -> u32 {
        3
    }
}
