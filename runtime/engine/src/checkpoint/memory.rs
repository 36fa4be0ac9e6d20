//! The checkpoints of a job that has nowhere to keep them, which serve only its own restarts.

use sinkc_connector::async_trait;
use sinkc_connector::commit::{CheckpointStore, Committer};
use sinkc_model::Result;
use sinkc_model::checkpoint::{Record, Site};

#[derive(Default)]
pub struct MemoryStore(Option<Record>);

#[async_trait(?Send)]
impl CheckpointStore for MemoryStore {
    async fn load(&mut self) -> Result<Option<Record>> {
        Ok(self.0.clone())
    }

    async fn swap(&mut self, _: Option<&Record>, new: Option<&Record>) -> Result<bool> {
        self.0 = new.cloned();
        Ok(true)
    }

    fn committer(&mut self, _: &Site) -> Result<Option<&mut dyn Committer>> {
        Ok(None)
    }

    fn is_durable(&self) -> bool {
        false
    }
}
