//! What a connector that reads a log provides.

use sinkc_connector::async_trait;
use sinkc_connector::database::Connection;
use sinkc_model::Result;
use sinkc_model::checkpoint::LogPosition;
use sinkc_model::schema::TableName;

use crate::capture::{Capture, Mark};
use crate::collector::ChangeCollector;

/// Opens the logs of one connector's databases.
pub trait LogConnector: Sync {
    /// That connector's name.
    fn name(&self) -> &'static str;

    fn open(&self, capture: Capture) -> Box<dyn ChangeSource>;
}

/// A database's log of changes.
#[async_trait]
pub trait ChangeSource: Send {
    /// Fails, with the fix, if a setting, a grant or a table stands in the way. It changes nothing.
    async fn check(&mut self) -> Result<()>;

    /// Has the server keep its log for this run, and checks that it still has all since `stored`.
    async fn attach(&mut self, token: u64, stored: Option<&LogPosition>) -> Result<()>;

    /// Once attached, what identifies the log and its filters.
    fn history(&self) -> String;

    /// `is_start`: reading is to begin there.
    async fn locate(&mut self, mark: &Mark, is_start: bool) -> Result<LogPosition>;

    /// Makes the connections see one moment, and says where that is in the log.
    async fn snapshot(&mut self, connections: &mut [Box<dyn Connection>]) -> Result<LogPosition>;

    /// What it needs to remember of a table as it is now, to read its rows and notice its changes.
    async fn layout(&mut self, table: &TableName) -> Result<Vec<String>>;

    /// Feeds the collector from its position on, until that says to end or `until` is reached.
    async fn follow(
        &mut self,
        collector: &mut ChangeCollector,
        until: Option<&LogPosition>,
    ) -> Result<()>;

    /// Tells the server of the last stored position, once the reader has ended.
    async fn close(&mut self) {}

    /// As the server spells it.
    fn show(&self, position: &LogPosition) -> String;

    /// What the server keeps for the run, in a few words.
    async fn describe(&mut self, _token: u64) -> Result<Option<String>> {
        Ok(None)
    }

    /// Has the server keep nothing more.
    async fn release(&mut self, _token: u64) -> Result<()> {
        Ok(())
    }
}
