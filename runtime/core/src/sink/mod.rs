//! The sinks: naming targets, save modes, choosing statements, and writing with retries.

mod apply;
mod assert;
mod bad_row;
mod changes;
mod console;
mod evolve;
mod fit;
mod mapping;
mod naming;
mod options;
mod order;
mod part;
mod pool;
mod preflight;
mod prepare;
mod screen;
mod target;
mod writer;

pub use assert::{Check, FieldRule, Rules};
pub use bad_row::{BAD_ROW_COLUMNS, BadRow, insert_bad_row};
pub use console::Console;
pub use mapping::TableMapping;
pub use naming::Upstream;
pub use options::{DataMode, Options, SchemaMode, Triggers};
pub use order::{LoadStage, stages};
pub use pool::{WriterHandle, WriterPool};
pub use preflight::{Preflight, Start};
pub use target::{Method, SinkTable, bind};

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Result;
use crate::checkpoint::Fence;
use crate::connector::{Connection, Purpose};
use crate::link::{ManagedConnection, Remote};
use crate::plan::JdbcPlan;

/// One database of one Jdbc sink: whatever a single connection can write to.
pub struct SinkDatabase {
    pub id: String,
    pub jdbc: JdbcPlan,
    pub remote: Remote,
    pub options: Options,
    pub commit_mode: CommitMode,
    /// Set if the run is stored.
    pub fence: Option<Fence>,
    /// Empty until the database exists.
    pub identity: String,
    pub targets: Vec<SinkTable>,
    /// What a request takes that gives the server no work. Zero until the targets are prepared.
    round_trip: Duration,
    /// A connection that one stage has left for the next.
    spare: Mutex<ManagedConnection>,
}

/// How a destination's rows are committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommitMode {
    /// By each writer, as it goes.
    Direct,
    /// In an XA branch for each writer, once the checkpoint is stored.
    Xa,
    /// In one transaction with the checkpoint.
    WithCheckpoint,
}

impl SinkDatabase {
    async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        if purpose != Purpose::Write {
            return self.remote.connect(purpose).await;
        }
        let mut spare = std::mem::replace(&mut *self.spare(), ManagedConnection::to(&self.remote));
        let mut connection = match &self.fence {
            Some(fence) => fence.connect(&self.remote).await?,
            None => spare.take(self.remote.connect(purpose)).await?,
        };
        self.apply_options(&mut *connection).await?;
        Ok(connection)
    }

    async fn apply_options(&self, connection: &mut dyn Connection) -> Result<()> {
        if self.options.allow_rounding {
            connection.allow_rounding().await?;
        }
        if self.options.triggers == Triggers::Skip {
            connection.skip_triggers().await?;
        }
        Ok(())
    }

    fn spare(&self) -> MutexGuard<'_, ManagedConnection> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn writers(&self, parallelism: usize) -> usize {
        match self.commit_mode {
            CommitMode::Xa => parallelism,
            // Without `auto_commit`, one transaction holds everything. Several would commit apart,
            // and could wait for each other's locks for ever.
            CommitMode::Direct
                if self.remote.connector.is_concurrent() && self.options.auto_commit =>
            {
                parallelism
            }
            CommitMode::Direct | CommitMode::WithCheckpoint => 1,
        }
    }

    /// Whether rows that it may have committed can be sent again by a new attempt.
    pub fn can_replay(&self) -> bool {
        self.commit_mode != CommitMode::Direct
            || self.targets.iter().all(|target| target.upserts_again)
    }
}
