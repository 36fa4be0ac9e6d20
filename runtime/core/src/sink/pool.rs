//! A destination's writers, and the messages that they take.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;

use super::writer::Writer;
use super::{BadRow, SinkDatabase};
use crate::checkpoint::record::Xid;
use crate::connector::Connection;
use crate::progress::Progress;
use crate::rows::Batch;
use crate::schema::{ForeignKey, TableName};
use crate::{Error, Result};

/// The bytes of a flush, shared among a destination's writers.
const FLUSH_BYTES: usize = 4 << 20;
const LEAST_FLUSH_BYTES: usize = 512 << 10;
/// What writers who are behind take at once of changes. As much again may be queued.
const CHANGES_BYTES: usize = 12 << 20;
/// The same for a copy, for each millisecond of a round trip, and at most.
const BYTES_PER_MILLISECOND: usize = 768 << 10;
const MOST_BYTES: usize = 15 << 20;

pub enum Message {
    /// Rows are about to come.
    Connect,
    Rows(usize, Batch, OwnedSemaphorePermit),
    Bad(usize, BadRow, OwnedSemaphorePermit),
    Truncate(usize),
    /// Holds the transaction open, and these keys unchecked, until the next barrier.
    Defer(Vec<(TableName, ForeignKey)>),
    Flush {
        commit: bool,
        done: oneshot::Sender<Result<()>>,
    },
    Seal(oneshot::Sender<Result<Sealed>>),
    Open(Xid, Sealed),
}

/// The connection of a transaction that is ready for a checkpoint to end it.
pub type Sealed = Option<Box<dyn Connection>>;

#[derive(Clone)]
pub struct WriterPool {
    pub sink: Arc<SinkDatabase>,
    pub writers: Vec<WriterHandle>,
    /// The job has several writers in this database.
    pub has_rivals: bool,
}

impl WriterPool {
    /// A writer that fails reports to `failures` before its handles notice.
    pub fn spawn(
        sink: &Arc<SinkDatabase>,
        count: usize,
        has_rivals: bool,
        progress: &Arc<Progress>,
        failures: &mpsc::UnboundedSender<Error>,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let [flush_bytes, most_bytes] =
            [FLUSH_BYTES, backlog_bytes(sink)].map(|all| (all / count).max(LEAST_FLUSH_BYTES));
        let spawn = |_| {
            let ((messages, mut inbox), failures) = (mpsc::unbounded_channel(), failures.clone());
            let mut writer = Writer::new(sink, progress, [flush_bytes, most_bytes], has_rivals);
            tasks.spawn(async move {
                if let Err(error) = writer.run(&mut inbox).await {
                    let _ = failures.send(error);
                }
            });
            WriterHandle {
                messages,
                room: Arc::new(Semaphore::new(most_bytes)),
                most_bytes,
            }
        };
        Self {
            sink: Arc::clone(sink),
            has_rivals,
            writers: (0..count).map(spawn).collect(),
        }
    }

    /// Through the writer that takes the changes.
    pub fn truncate(&self, target: usize) -> Result<()> {
        let mapping = &self.sink.targets[target].mapping;
        if mapping.is_shared || mapping.query.is_some() {
            return Err(Error::failed(format!(
                "{} was truncated, and its rows cannot be told from others in a target that is \
                 shared or behind a query. Start over with --fresh",
                mapping.upstream
            )));
        }
        self.writers[0].send(Message::Truncate(target))
    }

    pub fn sets_aside(&self, target: usize) -> bool {
        self.sink.targets[target].mapping.error_table.is_some()
    }
}

/// More than a flush pays only for changes, which fold and sort better, and to save slow round trips.
fn backlog_bytes(sink: &SinkDatabase) -> usize {
    let targets = &sink.targets;
    if targets
        .iter()
        .any(|target| target.mapping.cdc.takes_changes)
    {
        return CHANGES_BYTES;
    }
    let milliseconds = sink.round_trip.as_millis() as usize;
    (milliseconds.saturating_mul(BYTES_PER_MILLISECOND)).clamp(FLUSH_BYTES, MOST_BYTES)
}

#[derive(Clone)]
pub struct WriterHandle {
    messages: mpsc::UnboundedSender<Message>,
    room: Arc<Semaphore>,
    most_bytes: usize,
}

impl WriterHandle {
    pub fn connect(&self) {
        let _ = self.send(Message::Connect);
    }

    /// Waits while the writer's queue is full.
    pub async fn write(&self, target: usize, rows: Batch) -> Result<()> {
        let room = self.room(rows.bytes().len()).await?;
        self.send(Message::Rows(target, rows, room))
    }

    pub async fn set_aside(&self, target: usize, row: BadRow) -> Result<()> {
        let room = self.room(row.size()).await?;
        self.send(Message::Bad(target, row, room))
    }

    pub fn defer(&self, keys: Vec<(TableName, ForeignKey)>) -> Result<()> {
        self.send(Message::Defer(keys))
    }

    /// Starts a flush of all that was sent, and returns what waits for it. An exactly-once writer
    /// never commits by itself.
    pub fn flush_writers(&self, commit: bool) -> impl Future<Output = Result<()>> + use<> {
        let (done, flushed) = oneshot::channel();
        let _ = self.send(Message::Flush { commit, done });
        async { flushed.await.map_err(|_| stopped())? }
    }

    /// The same for a checkpoint, to which an exactly-once writer lends its open transaction.
    pub fn seal(&self) -> impl Future<Output = Result<Sealed>> + use<> {
        let (done, sealed) = oneshot::channel();
        let _ = self.send(Message::Seal(done));
        async { sealed.await.map_err(|_| stopped())? }
    }

    /// Names the next branch, and gives back the connection, if it is still good.
    pub fn open(&self, branch: Xid, connection: Sealed) -> Result<()> {
        self.send(Message::Open(branch, connection))
    }

    async fn room(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let room = Arc::clone(&self.room).acquire_many_owned(bytes.min(self.most_bytes) as u32);
        room.await.map_err(|_| stopped())
    }

    fn send(&self, message: Message) -> Result<()> {
        self.messages.send(message).map_err(|_| stopped())
    }
}

fn stopped() -> Error {
    Error::failed("a writer has stopped")
}
