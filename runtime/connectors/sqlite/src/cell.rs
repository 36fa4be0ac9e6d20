//! A cell is a tag and a value. A number takes eight bytes, which its text may follow.

use std::io::Write;

pub use rusqlite::types::ValueRef;
use sinkc_model::value::Unfit;
use sinkc_model::value::text::encode::{Written, bytes};

pub const INTEGER: u8 = b'i';
pub const REAL: u8 = b'r';
pub const TEXT: u8 = b't';
pub const BLOB: u8 = b'b';

#[inline]
pub fn tagged(tag: u8, value: &[u8], out: &mut Vec<u8>) -> Written {
    out.push(tag);
    out.extend_from_slice(value);
    Ok(())
}

#[inline]
pub fn pack(value: ValueRef<'_>, out: &mut Vec<u8>) -> Written {
    match value {
        ValueRef::Null => Ok(()),
        ValueRef::Integer(number) => tagged(INTEGER, &number.to_le_bytes(), out),
        ValueRef::Real(number) => tagged(REAL, &number.to_le_bytes(), out),
        ValueRef::Text(text) => tagged(TEXT, text, out),
        ValueRef::Blob(blob) => tagged(BLOB, blob, out),
    }
}

/// For a decimal column, whose values borrow their digits from the cell.
pub fn pack_with_digits(value: ValueRef<'_>, out: &mut Vec<u8>) -> Written {
    pack(value, out)?;
    let written = match value {
        ValueRef::Integer(number) => write!(out, "{number}"),
        ValueRef::Real(number) => write!(out, "{number}"),
        _ => Ok(()),
    };
    written.map_err(Unfit::new)
}

#[inline]
pub fn unpack(cell: Option<&[u8]>) -> ValueRef<'_> {
    let Some((&tag, value)) = cell.and_then(<[u8]>::split_first) else {
        return ValueRef::Null;
    };
    match (tag, value.first_chunk()) {
        (INTEGER, Some(number)) => ValueRef::Integer(i64::from_le_bytes(*number)),
        (REAL, Some(number)) => ValueRef::Real(f64::from_le_bytes(*number)),
        (TEXT, _) => ValueRef::Text(value),
        _ => ValueRef::Blob(value),
    }
}

pub fn text(value: ValueRef<'_>) -> Option<String> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
        ValueRef::Blob(blob) => {
            let mut hex = Vec::new();
            bytes(blob, &mut hex).ok()?;
            String::from_utf8(hex).ok()?
        }
    })
}
