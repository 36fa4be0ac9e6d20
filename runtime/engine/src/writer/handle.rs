//! The way to one writer's task.

use std::sync::Arc;

use sinkc_connector::buffer::LARGE_BYTES;
use sinkc_connector::command::Command;
use sinkc_model::bad_row::BadRow;
use sinkc_model::checkpoint::Xid;
use sinkc_model::rows::Batch;
use sinkc_model::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::message::{Message, Sealed};

#[derive(Clone)]
pub struct WriterHandle {
    messages: mpsc::UnboundedSender<Message>,
    room: Arc<Semaphore>,
    most_bytes: usize,
}

impl WriterHandle {
    /// Its queue takes so many bytes.
    pub(super) fn new(messages: mpsc::UnboundedSender<Message>, most_bytes: usize) -> Self {
        Self {
            messages,
            room: Arc::new(Semaphore::new(most_bytes)),
            most_bytes,
        }
    }

    pub fn connect(&self, must: bool) {
        let _ = self.send(Message::Connect { must });
    }

    /// Waits while the writer's queue is full, and for a large row until the writer has sent it.
    pub async fn write(&self, target: usize, rows: Batch) -> Result<()> {
        let size = rows.bytes().len();
        let room = self.room(size).await?;
        self.send(Message::Rows(target, rows, room))?;
        if size >= LARGE_BYTES {
            drop(self.room(size).await?);
        }
        Ok(())
    }

    pub(super) async fn command(&self, targets: Vec<usize>, command: &Command) -> Result<()> {
        let room = self.room(command.bytes()).await?;
        self.send(Message::Command(targets, command.clone(), room))
    }

    pub async fn set_aside(&self, target: usize, row: BadRow) -> Result<()> {
        let room = self.room(row.size()).await?;
        self.send(Message::Bad(target, row, room))
    }

    pub fn defer(&self, tables: Vec<usize>) -> Result<()> {
        self.send(Message::Defer(tables))
    }

    /// Starts a flush of all that was sent, and returns what waits for it. An exactly-once writer
    /// never commits by itself.
    pub fn flush(&self, commit: bool) -> impl Future<Output = Result<()>> + use<> {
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

    /// Names the next branch, and gives back what was lent, if it is still good.
    pub fn open(&self, branch: Xid, lent: Sealed) -> Result<()> {
        self.send(Message::Open(branch, lent))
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
