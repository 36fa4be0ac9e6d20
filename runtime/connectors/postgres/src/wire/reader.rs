//! The server's messages.

use sinkc_model::Result;
use sinkc_socket::Inbox;

const HEAD_BYTES: usize = 5;

/// Its tag and its body.
pub type Message<'a> = (u8, &'a [u8]);

pub struct Reader(pub Inbox);

impl Reader {
    /// An error message becomes an error.
    pub async fn message(&mut self) -> Result<Message<'_>> {
        self.peek().await?;
        match self.take() {
            (b'E', body) => Err(super::refusal::error(body)),
            message => Ok(message),
        }
    }

    /// Waits for the whole of the next message, and gives its tag.
    pub(super) async fn peek(&mut self) -> Result<u8> {
        loop {
            match self.arrived() {
                Some(tag) => return Ok(tag),
                None => self.0.fill(self.size()).await?,
            }
        }
    }

    /// Waits only for the next message's head.
    pub async fn next_size(&mut self) -> Result<usize> {
        while self.0.arrived().len() < HEAD_BYTES {
            self.0.fill(HEAD_BYTES).await?;
        }
        Ok(self.size())
    }

    /// The next message's tag, if all of it is here.
    #[inline]
    pub fn arrived(&self) -> Option<u8> {
        let bytes = self.0.arrived();
        (bytes.len() >= self.size()).then(|| bytes[0])
    }

    /// The message that has arrived.
    #[inline]
    pub fn take(&mut self) -> Message<'_> {
        let message = self.0.take(self.size());
        (message[0], &message[HEAD_BYTES..])
    }

    /// Of the next message, or of its head while that is missing.
    #[inline]
    fn size(&self) -> usize {
        match self.0.arrived().first_chunk::<HEAD_BYTES>() {
            Some([_, length @ ..]) => 1 + (u32::from_be_bytes(*length) as usize).max(4),
            None => HEAD_BYTES,
        }
    }
}
