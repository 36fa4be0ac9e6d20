//! Decodes PostgreSQL's binary format.

pub use sinkc_model::value::text::decode::{
    bool_array, bytes, json, json_array, number_array, text, text_array,
};

use sinkc_model::value::{Bits, Date, Decimal, Time, Timestamp, Unfit, Uuid, fixed};

type Read<T> = Result<T, Unfit>;

/// 2000-01-01, from which the server counts, in days since 1970.
pub const EPOCH: i64 = 10_957;

#[inline]
pub fn bool(cell: &[u8]) -> Read<bool> {
    fixed(cell).map(|[byte]| byte != 0)
}

#[inline]
pub fn i16(cell: &[u8]) -> Read<i16> {
    fixed(cell).map(i16::from_be_bytes)
}

#[inline]
pub fn i32(cell: &[u8]) -> Read<i32> {
    fixed(cell).map(i32::from_be_bytes)
}

#[inline]
pub fn i64(cell: &[u8]) -> Read<i64> {
    fixed(cell).map(i64::from_be_bytes)
}

#[inline]
pub fn f32(cell: &[u8]) -> Read<f32> {
    fixed(cell).map(f32::from_be_bytes)
}

#[inline]
pub fn f64(cell: &[u8]) -> Read<f64> {
    fixed(cell).map(f64::from_be_bytes)
}

#[inline]
pub fn decimal(cell: &[u8]) -> Read<Decimal<'_>> {
    Decimal::packed(cell)
}

#[inline]
pub fn bits(cell: &[u8]) -> Read<Bits<'_>> {
    let (length, bytes) = cell.split_first_chunk().ok_or_else(Unfit::malformed)?;
    let length = u32::from_be_bytes(*length) as usize;
    let is_whole = bytes.len() == length.div_ceil(8);
    is_whole
        .then_some(Bits {
            bytes,
            skipped: 0,
            length,
        })
        .ok_or_else(Unfit::malformed)
}

#[inline]
pub fn date(cell: &[u8]) -> Read<Date> {
    Ok(match i32(cell)? {
        i32::MAX => Date::INFINITY,
        i32::MIN => Date::MINUS_INFINITY,
        days => Date::from_unix_days(EPOCH + i64::from(days)),
    })
}

#[inline]
pub fn time(cell: &[u8]) -> Read<Time> {
    i64(cell).map(Time::from_micros)
}

/// An interval without days or months.
#[inline]
pub fn duration(cell: &[u8]) -> Read<Time> {
    time(cell.strip_suffix(&[0; 8]).ok_or_else(Unfit::malformed)?)
}

#[inline]
pub fn timestamp(cell: &[u8]) -> Read<Timestamp> {
    Ok(match i64(cell)? {
        i64::MAX => Timestamp::midnight(Date::INFINITY),
        i64::MIN => Timestamp::midnight(Date::MINUS_INFINITY),
        micros => Timestamp::after(EPOCH, micros),
    })
}

pub use self::timestamp as instant;

#[inline]
pub fn uuid(cell: &[u8]) -> Read<Uuid> {
    fixed(cell)
}

#[inline]
pub fn jsonb(cell: &[u8]) -> Read<&str> {
    text(cell.strip_prefix(&[1]).ok_or_else(Unfit::malformed)?)
}
