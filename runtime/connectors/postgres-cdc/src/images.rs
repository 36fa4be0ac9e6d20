//! The old and the new row in one of pgoutput's changes.

use bytes::Buf;
use sinkc_model::plan::SourceColumn;
use sinkc_model::rows::{Batch, Op};
use sinkc_model::schema::Type;
use sinkc_model::{Error, Result};
use sinkc_postgres::parsing;

/// A value's kind and its length.
const HEAD_BYTES: usize = 5;
const PIECE_DIGITS: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Null,
    /// A large value that the update left as it was.
    Unchanged,
    /// Where it starts and ends in its message.
    Text(usize, usize),
    /// The same for a byte string that has been decoded.
    Bytes(usize, usize),
}

pub fn damaged<T>(_: T) -> Error {
    Error::failed("the server sent a message that sinkc does not understand")
}

/// Reads the old row and the new one, and says which of them the message has.
pub fn read_images(message: &[u8], images: &mut [Vec<Value>; 2]) -> Result<[bool; 2]> {
    let (mut rest, mut found) = (message, [false; 2]);
    while let Ok(part) = rest.try_get_u8() {
        let which = usize::from(part == b'N');
        found[which] = true;
        images[which].clear();
        for _ in 0..rest.try_get_u16().map_err(damaged)? {
            images[which].push(match rest.try_get_u8().map_err(damaged)? {
                // Of such an old row the log has only the key, which a condition must not take for NULLs.
                b'n' if part == b'K' => Value::Unchanged,
                b'n' => Value::Null,
                b'u' => Value::Unchanged,
                kind @ (b't' | b'b') => {
                    let length = rest.try_get_u32().map_err(damaged)? as usize;
                    let start = message.len() - rest.len();
                    rest.split_off(..length).ok_or_else(|| damaged(()))?;
                    match kind {
                        b't' => Value::Text(start, start + length),
                        _ => Value::Bytes(start, start + length),
                    }
                }
                other => return Err(damaged(other)),
            });
        }
    }
    Ok(found)
}

/// Halves the byte strings of a message where they lie, by turning their hexadecimal digits into bytes.
/// Its images begin at `start`, and `is_bytes` takes the place of a field.
pub fn decode_in_place(
    message: &mut Vec<u8>,
    start: usize,
    is_bytes: impl Fn(usize) -> bool,
) -> Result<()> {
    let mut images = Default::default();
    read_images(message.get(start..).unwrap_or_default(), &mut images)?;
    let mut spans = Vec::new();
    for (place, value) in images.iter().flat_map(|own| own.iter().enumerate()) {
        if let Value::Text(from, to) = *value
            && is_bytes(place)
            && message[start + from..start + to].starts_with(br"\x")
        {
            spans.push((start + from - HEAD_BYTES, start + from + 2..start + to));
        }
    }
    spans.sort_by_key(|own| own.0);
    let (mut read, mut written) = (0, 0);
    for (head, digits) in spans {
        message.copy_within(read..head, written);
        written += head - read;
        let [a, b, c, d] = (digits.len() as u32 / 2).to_be_bytes();
        message[written..][..HEAD_BYTES].copy_from_slice(&[b'b', a, b, c, d]);
        written += HEAD_BYTES;
        for at in digits.clone().step_by(PIECE_DIGITS) {
            let bytes =
                hex::decode(&message[at..digits.end.min(at + PIECE_DIGITS)]).map_err(damaged)?;
            message[written..][..bytes.len()].copy_from_slice(&bytes);
            written += bytes.len();
        }
        read = digits.end;
    }
    message.drain(written..read);
    message.shrink_to_fit();
    Ok(())
}

pub fn push(
    columns: &[SourceColumn],
    message: &[u8],
    values: impl Iterator<Item = Option<Value>>,
    op: Op,
    money_scale: usize,
    batch: &mut Batch,
) -> Result<()> {
    let mut row = batch.begin_row(columns.len());
    for (column, value) in columns.iter().zip(values) {
        match value.ok_or_else(|| damaged(()))? {
            Value::Null => row.copy(None),
            Value::Unchanged => row.unchanged(),
            Value::Bytes(start, end) => row.copy(Some(&message[start..end])),
            Value::Text(start, end) => {
                let written = row.write(Some(&message[start..end]), |text, out| match column.ty {
                    // A decimal that a snapshot casts is money.
                    Type::Decimal(_) if column.select.is_some() => {
                        parsing::money(text, money_scale, out)
                    }
                    _ => parsing::convert(&column.ty, text, out),
                });
                written.map_err(|error| {
                    Error::failed(error.reason).within(format_args!("column {}", column.name))
                })?;
            }
        }
    }
    row.finish(op);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_byte_strings_are_decoded_in_place() {
        let mut message =
            b"UO\0\x03t\0\0\0\x06\\x00fft\0\0\0\x04\\x41nN\0\x03t\0\0\0\x02\\xut\0\0\0\x01z"
                .to_vec();
        decode_in_place(&mut message, 1, |place| place == 0).unwrap();
        assert_eq!(
            message,
            b"UO\0\x03b\0\0\0\x02\0\xfft\0\0\0\x04\\x41nN\0\x03b\0\0\0\0ut\0\0\0\x01z"
        );
    }
}
