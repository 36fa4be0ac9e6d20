//! Decodes the cells that `packing` makes of the binary protocol's values.

pub use sinkc_model::value::text::decode::{bytes, decimal, jsonb, text, uuid};

use sinkc_model::value::{Bits, Date, Time, Timestamp, Unfit, fixed};

type Read<T> = Result<T, Unfit>;

#[inline]
pub fn bool(cell: &[u8]) -> Read<bool> {
    match i64(cell)? {
        number @ (0 | 1) => Ok(number == 1),
        number => Err(Unfit::new(format_args!(
            "TINYINT(1) is read as a boolean, which {number} is not. Set int_type_narrowing = false \
             on the source to keep the numbers"
        ))),
    }
}

#[inline]
pub fn i16(cell: &[u8]) -> Read<i16> {
    i64(cell)?.try_into().map_err(|_| Unfit::malformed())
}

#[inline]
pub fn i32(cell: &[u8]) -> Read<i32> {
    i64(cell)?.try_into().map_err(|_| Unfit::malformed())
}

#[inline]
pub fn i64(cell: &[u8]) -> Read<i64> {
    fixed(cell).map(i64::from_le_bytes)
}

#[inline]
pub fn u64(cell: &[u8]) -> Read<u64> {
    fixed(cell).map(u64::from_le_bytes)
}

#[inline]
pub fn f32(cell: &[u8]) -> Read<f32> {
    fixed(cell).map(f32::from_le_bytes)
}

#[inline]
pub fn f64(cell: &[u8]) -> Read<f64> {
    fixed(cell).map(f64::from_le_bytes)
}

#[inline]
pub fn bits(cell: &[u8]) -> Read<Bits<'_>> {
    let (&length, bytes) = cell.split_first().ok_or_else(Unfit::malformed)?;
    let skipped = (8 * bytes.len())
        .checked_sub(length.into())
        .ok_or_else(Unfit::malformed)?;
    Ok(Bits {
        bytes,
        skipped,
        length: length.into(),
    })
}

#[inline]
pub fn date(cell: &[u8]) -> Read<Date> {
    Ok(timestamp(cell)?.date)
}

#[inline]
pub fn duration(cell: &[u8]) -> Read<Time> {
    i64(cell).map(Time::from_micros)
}

#[inline]
pub fn timestamp(cell: &[u8]) -> Read<Timestamp> {
    let (&[low, high, month, day], time) = cell.split_first_chunk().ok_or_else(Unfit::malformed)?;
    Ok(Timestamp {
        date: Date {
            year: u16::from_le_bytes([low, high]).into(),
            month,
            day,
        },
        time: duration(time)?,
    })
}

pub use self::timestamp as instant;
