//! What the engine needs from a sink: writers with transactions, and a few facts about its tables.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use sinkc_model::bad_row::BadRow;
use sinkc_model::checkpoint::{Record, Xid};
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::Batch;
use sinkc_model::schema::TableName;
use sinkc_model::{Error, Result};

use crate::claim::Claim;
use crate::command::Command;
use crate::commit::Verb;

#[async_trait]
pub trait Sink: Send + Sync {
    fn spec(&self) -> &SinkSpec;

    /// `has_rivals`: the job has other writers on the same server.
    fn writer(self: Arc<Self>, has_rivals: bool) -> Box<dyn SinkWriter>;

    /// Checks a table's rows before any writer gets them. Returns the good ones, and those to set
    /// aside. `is_snapshot` is false for changes that a snapshot may bring again.
    fn screen(
        &self,
        _table: usize,
        rows: Batch,
        _is_snapshot: bool,
    ) -> Result<(Batch, Vec<BadRow>)> {
        Ok((rows, Vec::new()))
    }

    /// What a writer is to buffer in the place of these rows, if not they themselves.
    fn rewrite(&self, _table: usize, _batch: &Batch, _rows: Range<usize>) -> Option<Batch> {
        None
    }

    /// Adds the claims of the change that these rows make up, if it [`SinkSpec::has_write_sets`].
    fn write_set(&self, _table: usize, _batch: &Batch, _rows: Range<usize>, _: &mut Vec<Claim>) {}

    fn is_transient(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Disconnected
    }

    fn is_lock_wait(&self, _: &Error) -> bool {
        false
    }

    /// This table's rows are committed, and others still load. It may be cut short, and what it
    /// leaves undone is left to [`Self::finish`].
    async fn finish_table(&self, _table: usize) {}

    /// Once every row is committed.
    async fn finish(&self) -> Result<()> {
        Ok(())
    }

    /// Once every sink has finished, it shows its readers any rows that it has staged.
    async fn publish(&self) -> Result<()> {
        Ok(())
    }

    /// Removes the staged rows of a run that has failed, and that no other will resume.
    async fn discard(&self) -> Result<()> {
        Ok(())
    }

    /// Whether readers see none of the run's rows before it is published.
    fn is_atomic(&self) -> bool {
        false
    }
}

/// One transaction after another. After any failure it is dropped, which must roll back what it has
/// not prepared. `table` is an index in [`SinkSpec::tables`].
#[async_trait]
pub trait SinkWriter: Send {
    /// Rows are about to come.
    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    /// `branch` is set under [`CommitMode::Xa`].
    async fn begin(&mut self, branch: Option<Xid>) -> Result<()>;

    /// `bad` has rows that could not be encoded, if the table sets such aside.
    async fn write(
        &mut self,
        table: usize,
        rows: &Batch,
        bad: &[BadRow],
        set_aside: &mut SetAside,
    ) -> Result<()>;

    async fn run(&mut self, _: &Command, _: &SetAside) -> Result<()> {
        Err(unable("change rows by a condition"))
    }

    /// Lets this transaction's rows break the tables' foreign keys until they are checked.
    async fn defer_foreign_keys(&mut self, _tables: &[usize]) -> Result<()> {
        Ok(())
    }

    async fn check_foreign_keys(&mut self, _tables: &[usize]) -> Result<()> {
        Ok(())
    }

    /// Fails with [`ErrorKind::Disconnected`] if the outcome is unknown.
    async fn commit(&mut self) -> Result<()>;

    /// Makes the transaction durable but undecided, so that a [`crate::commit::Committer`] can end it by its id.
    async fn prepare(&mut self, _branch: Xid) -> Result<()> {
        Err(unable("prepare a transaction"))
    }

    /// Ends the branch that it has prepared. False leaves that to the committer.
    async fn resolve(&mut self, _branch: Xid, _: Verb) -> Result<bool> {
        Ok(false)
    }

    /// Replaces the run's record inside the transaction and commits, or rolls back and returns false
    /// if the record is no longer `old`.
    async fn commit_with(&mut self, _old: &Record, _new: &Record) -> Result<bool> {
        Err(unable("hold a checkpoint"))
    }
}

fn unable(action: &str) -> Error {
    Error::failed(format_args!("this sink cannot {action}"))
}

/// A sink without transactions for one table, which its readers call themselves.
#[async_trait]
pub trait DirectSink: Send + Sync {
    async fn write(&self, rows: &Batch, reader: usize) -> Result<()>;

    fn run(&self, _: &Command) -> Result<()> {
        Ok(())
    }

    /// Someone sees its rows, so they cannot be taken back. The others get each chunk first, and may refuse it.
    fn is_visible(&self) -> bool {
        false
    }

    /// Once all rows are read, and before the last of them are committed.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct SinkSpec {
    pub id: String,
    /// Equal for sinks whose writers can wait for each other's locks.
    pub server: String,
    pub commit_mode: CommitMode,
    /// It takes only one writer.
    pub is_serial: bool,
    /// Another attempt at the job would not double the rows that this one has committed.
    pub is_repeatable: bool,
    /// If a run fails after its commit, the rerun doubles its rows.
    pub commits_last: bool,
    /// It knows which of a log's changes depend on each other, and shows none before a checkpoint.
    pub has_write_sets: bool,
    pub batching: Batching,
    pub tables: Vec<SinkTableSpec>,
}

impl SinkSpec {
    /// The tables that it replaces in its one transaction, by their indexes in the plan.
    pub fn replaced(&self) -> Vec<usize> {
        let tables = self
            .tables
            .iter()
            .filter(|own| own.reload == Some(Reload::Transaction));
        tables.map(|own| own.target.0).collect()
    }
}

/// How a sink's rows are committed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CommitMode {
    /// By each writer, as it goes.
    #[default]
    Direct,
    /// In a prepared transaction for each writer, once the checkpoint is stored.
    Xa,
    /// In one transaction with the checkpoint.
    WithCheckpoint,
}

/// When a sink's writers flush, commit and try again.
pub struct Batching {
    pub rows: Option<usize>,
    /// The bytes of a flush, shared among its writers.
    pub bytes: usize,
    /// The same for writers that are behind. As much again may be queued.
    pub backlog_bytes: usize,
    /// The longest that a row waits for its flush.
    pub flush_interval: Option<Duration>,
    /// Each flush is committed. If not, that happens at `commit_interval`, and at the end.
    pub auto_commit: bool,
    pub commit_interval: Option<Duration>,
    pub max_retries: u32,
    pub transaction_timeout: Option<Duration>,
}

impl Batching {
    pub const USUAL_BYTES: usize = 4 << 20;
}

impl Default for Batching {
    fn default() -> Self {
        Self {
            rows: None,
            bytes: Self::USUAL_BYTES,
            backlog_bytes: Self::USUAL_BYTES,
            flush_interval: None,
            auto_commit: true,
            commit_interval: None,
            max_retries: 0,
            transaction_timeout: None,
        }
    }
}

/// One source table's way into a sink.
#[derive(Default)]
pub struct SinkTableSpec {
    /// The table's index in the plan, and this one's among that table's targets.
    pub target: (usize, usize),
    pub name: TableName,
    /// What a stored run calls it.
    pub route: String,
    /// It started empty.
    pub is_fresh: bool,
    /// The tables that its foreign keys point at.
    pub parents: Vec<TableName>,
    pub partitioner: Partitioner,
    pub takes_changes: bool,
    /// Its changes must keep their order among those of other such tables.
    pub is_tied: bool,
    pub ignores_rollback: bool,
    /// Writing the same rows again changes nothing.
    pub is_idempotent: bool,
    pub sets_aside: bool,
    /// Another process could not go on from the middle of its load.
    pub forbids_checkpoints: bool,
    /// Set if its old rows stay until all the new ones are there.
    pub reload: Option<Reload>,
}

#[derive(Clone, PartialEq)]
pub enum Reload {
    /// Its rows go into the staging table of this name.
    Swap(String),
    /// [`Command::Replace`] and all its rows go into one transaction.
    Transaction,
}

impl Reload {
    pub fn staging(&self) -> Option<String> {
        match self {
            Self::Swap(name) => Some(name.clone()),
            Self::Transaction => None,
        }
    }
}

/// Which writer takes a row.
#[derive(Clone, Default)]
pub enum Partitioner {
    First,
    #[default]
    ByReader,
    ByKey(Vec<usize>),
}

/// Counts the bad rows of a writer's open transaction, and those of its whole sink.
pub struct SetAside {
    pub in_transaction: u64,
    pub in_sink: Arc<AtomicU64>,
}

impl SetAside {
    /// Returns the sink's new count.
    pub fn add_one(&mut self) -> u64 {
        self.in_transaction += 1;
        self.in_sink.fetch_add(1, Relaxed) + 1
    }

    pub fn roll_back(&mut self) {
        self.in_sink
            .fetch_sub(std::mem::take(&mut self.in_transaction), Relaxed);
    }
}
