//! Packets, and the frames of at most 16 MiB that they travel in.

use std::borrow::Cow;
use std::iter;

use bytes::BufMut;
use mysql_common::proto::MySerialize;
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};
use sinkc_socket::{Inbox, Outbox, Socket};

const FULL_FRAME: usize = 0xff_ffff;
const QUIT: &[u8] = &[1, 0, 0, 0, 1];

pub struct Packets {
    pub inbox: Inbox,
    outbox: Outbox,
    /// Of the next frame. Each command starts again at zero.
    pub number: u8,
    /// A packet of several frames.
    joined: Vec<u8>,
}

impl Packets {
    pub fn over(socket: Socket, number: u8) -> Self {
        let (inbox, outbox) = sinkc_socket::split(socket, QUIT);
        Self {
            inbox,
            outbox,
            number,
            joined: Vec::new(),
        }
    }

    pub async fn receive(&mut self) -> Result<&[u8]> {
        self.joined = Vec::new();
        loop {
            let size = self.size();
            if self.inbox.arrived().len() < size {
                self.inbox.fill(size).await?;
                continue;
            }
            self.number = self.inbox.arrived()[3].wrapping_add(1);
            let is_last = size < 4 + FULL_FRAME;
            if is_last && self.joined.is_empty() {
                return Ok(&self.inbox.take(size)[4..]);
            }
            self.joined.extend_from_slice(&self.inbox.take(size)[4..]);
            if is_last {
                return Ok(&self.joined);
            }
        }
    }

    /// The size of the next packet's first frame, for whose head alone it waits.
    pub async fn next_size(&mut self) -> Result<usize> {
        while self.inbox.arrived().len() < 4 {
            self.inbox.fill(4).await?;
        }
        Ok(self.size())
    }

    /// Frees the last packet, if it had several frames.
    pub fn release(&mut self) {
        if !std::mem::take(&mut self.joined).is_empty() {
            self.inbox.shrink_to(0);
        }
    }

    /// The next packet, if it is all here in one frame and starts with this byte.
    #[inline]
    pub fn take_if(&mut self, first: u8) -> Option<&[u8]> {
        let size = self.size();
        let frame = self.inbox.arrived().get(..size)?;
        (size < 4 + FULL_FRAME && frame.get(4) == Some(&first)).then(|| &self.inbox.take(size)[4..])
    }

    /// Of the next frame, or of its head while that is missing.
    #[inline]
    fn size(&self) -> usize {
        let head = self.inbox.arrived().first_chunk();
        4 + head.map_or(0, |head| u32::from_le_bytes(*head) as usize & FULL_FRAME)
    }

    pub async fn send(&mut self, packet: &[u8]) -> Result<()> {
        self.send_pieces(packet.len(), &mut iter::once(packet.into()))
            .await
    }

    /// One packet of so many bytes, which need not be in memory all at once.
    pub async fn send_pieces<'a>(
        &mut self,
        mut left: usize,
        pieces: &mut (dyn Iterator<Item = Cow<'a, [u8]>> + Send),
    ) -> Result<()> {
        let (mut in_frame, ends_with_full_frame) = (0, left.is_multiple_of(FULL_FRAME));
        for piece in pieces {
            let mut piece = piece.as_ref();
            while !piece.is_empty() {
                if in_frame == 0 {
                    in_frame = FULL_FRAME.min(left);
                    self.begin_frame(in_frame);
                }
                let (own, later) = piece.split_at(in_frame.min(piece.len()));
                match own {
                    [command] => self.outbox.queue.put_u8(*command),
                    _ => self.outbox.flush(own).await?,
                }
                (piece, in_frame, left) = (later, in_frame - own.len(), left - own.len());
            }
        }
        if ends_with_full_frame {
            self.begin_frame(0);
        }
        self.outbox.flush(&[]).await
    }

    fn begin_frame(&mut self, length: usize) {
        self.outbox.queue.put_slice(&head(length, self.number));
        self.number = self.number.wrapping_add(1);
    }
}

pub fn head(length: usize, number: u8) -> [u8; 4] {
    (length as u32 | u32::from(number) << 24).to_le_bytes()
}

pub fn bytes_of(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

/// Fails if it is an error packet.
pub fn accepted(packet: &[u8]) -> Result<&[u8]> {
    let [0xff, low, high, rest @ ..] = packet else {
        return Ok(packet);
    };
    let code = u16::from_le_bytes([*low, *high]);
    let message = match rest {
        [b'#', _, _, _, _, _, message @ ..] | message => String::from_utf8_lossy(message),
    };
    let kind = match code {
        1049 => ErrorKind::NoDatabase,
        // Too many connections, a shutdown, a killed or timed-out connection.
        1040 | 1053 | 1152 | 1158..=1161 | 1927 | 3169 | 4031 => ErrorKind::Disconnected,
        _ => ErrorKind::Rejected,
    };
    Err(Error {
        kind,
        ..Error::rejected(code, message)
    })
}

pub fn garbled<T>(_: T) -> Error {
    sinkc_socket::unusable("the server sent a packet that sinkc does not understand")
}
