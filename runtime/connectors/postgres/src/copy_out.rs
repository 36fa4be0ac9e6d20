//! Reads a query through binary COPY, whose rows are already framed as a batch's are.

use sinkc_connector::buffer::{LARGE_BYTES, RowBuffer};
use sinkc_model::{Error, Result};

use crate::wire::{Wire, row};

/// The signature, no flags and no extension.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = &[0xff, 0xff];

pub async fn read(wire: &mut Wire, sql: &str, buffer: &mut RowBuffer) -> Result<()> {
    wire.ask(&format!("COPY ({sql}) TO STDOUT (FORMAT binary)"))
        .await?;
    let (mut header, mut is_complete) = (HEADER, false);
    loop {
        buffer.make_room(wire.reader.next_size().await?).await?;
        let Some((tag, first)) = wire.next().await? else {
            break;
        };
        // The protocol promises one message for each row.
        let mut next = (tag == b'd').then_some(first);
        while let Some(message) = next {
            match message.strip_prefix(std::mem::take(&mut header)) {
                None => return Err(Error::failed("the server sent an unknown COPY header")),
                Some(TRAILER) => is_complete = true,
                Some(framed) => buffer.chunk.push(row(framed)),
            }
            let goes_on = !buffer.is_full() && wire.reader.arrived() == Some(b'd');
            next = goes_on.then(|| wire.reader.take().1);
        }
        if buffer.is_full() {
            wire.reader.0.shrink_to(LARGE_BYTES);
            buffer.send().await?;
        }
    }
    match is_complete {
        true => Ok(()),
        false => Err(Error::failed(
            "the server ended the rows without saying that they were complete",
        )),
    }
}
