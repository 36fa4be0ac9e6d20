//! The two halves of a socket. Bytes are read where they arrive, and sent from where they lie.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use sinkc_model::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use crate::{Socket, broken, unusable};

const READ_BYTES: usize = 128 << 10;

pub struct Inbox {
    socket: ReadHalf<Socket>,
    buffer: Vec<u8>,
    taken: usize,
    /// How long the server may be silent, unless a watchdog sees to that.
    pub patience: Option<Duration>,
}

pub struct Outbox {
    socket: WriteHalf<Socket>,
    /// What goes out with the next flush.
    pub queue: BytesMut,
    /// Sent when it is dropped between two messages, or the server would log an error.
    goodbye: &'static [u8],
    is_between_messages: bool,
}

pub fn split(socket: Socket, goodbye: &'static [u8]) -> (Inbox, Outbox) {
    let (incoming, outgoing) = tokio::io::split(socket);
    let inbox = Inbox {
        socket: incoming,
        buffer: Vec::new(),
        taken: 0,
        patience: None,
    };
    let outbox = Outbox {
        socket: outgoing,
        queue: BytesMut::new(),
        goodbye,
        is_between_messages: true,
    };
    (inbox, outbox)
}

impl Inbox {
    #[inline]
    pub fn arrived(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    /// So many of the bytes that have arrived.
    #[inline]
    pub fn take(&mut self, size: usize) -> &[u8] {
        self.taken += size;
        &self.buffer[self.taken - size..self.taken]
    }

    /// Gives away the last so many bytes that were taken, with the memory that they lie in.
    pub fn detach(&mut self, size: usize) -> Vec<u8> {
        let rest = self.buffer.split_off(std::mem::take(&mut self.taken));
        let mut taken = std::mem::replace(&mut self.buffer, rest);
        taken.drain(..taken.len() - size);
        taken
    }

    /// Frees what a long message has taken, beyond room for one of this size.
    pub fn shrink_to(&mut self, size: usize) {
        if self.buffer.capacity() > size.max(READ_BYTES) {
            self.buffer.drain(..std::mem::take(&mut self.taken));
            self.buffer.shrink_to(size.max(READ_BYTES));
        }
    }

    /// Waits for more of a message that has this size, and has not all arrived.
    pub async fn fill(&mut self, size: usize) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        self.shrink_to(size);
        // Room is given as bytes come, since a server of another kind may seem to announce any size.
        let room = size.min(4 * self.buffer.len()).max(READ_BYTES);
        self.buffer.reserve_exact(room - self.buffer.len());
        let read = self.socket.read_buf(&mut self.buffer);
        let count = match self.patience {
            Some(most) => tokio::time::timeout(most, read)
                .await
                .map_err(|_| Error::silence(most))?,
            None => read.await,
        };
        match count.map_err(broken)? {
            0 => Err(unusable("the server closed the connection")),
            _ => Ok(()),
        }
    }
}

impl Outbox {
    /// Sends the queue, and then the rest of its last message.
    pub async fn flush(&mut self, rest: &[u8]) -> Result<()> {
        let mut bytes = Buf::chain(std::mem::take(&mut self.queue), rest);
        self.is_between_messages = false;
        self.socket
            .write_all_buf(&mut bytes)
            .await
            .map_err(broken)?;
        self.socket.flush().await.map_err(broken)?;
        self.is_between_messages = true;
        Ok(())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        if self.is_between_messages {
            self.queue.clear();
            let _ = tokio::task::unconstrained(self.flush(self.goodbye)).now_or_never();
        }
    }
}
