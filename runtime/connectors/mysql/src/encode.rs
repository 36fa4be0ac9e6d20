//! Encodes cells as the text that MySQL reads, and refuses what it has no place for.

use sinkc_model::value::text::encode as canonical;
use sinkc_model::value::text::encode::Written;
use sinkc_model::value::{Any, Date, Decimal, Time, Timestamp, Unfit};

pub use sinkc_model::value::text::encode::{
    array, bits, i16, i32, i64, json, jsonb, text, u64, uuid,
};

#[inline]
pub fn bool(value: bool, out: &mut Vec<u8>) -> Written {
    text(if value { "1" } else { "0" }, out)
}

#[inline]
pub fn f32(value: f32, out: &mut Vec<u8>) -> Written {
    // The server reads a double and rounds that, which a float's shortest text may not survive.
    let start = out.len();
    canonical::f32(value, out)?;
    let read = sinkc_model::value::text::decode::f64(&out[start..])?;
    if read.abs() <= f32::MAX.into() && read as f32 == value {
        return Ok(());
    }
    out.truncate(start);
    f64(value.into(), out)
}

#[inline]
pub fn f64(value: f64, out: &mut Vec<u8>) -> Written {
    if !value.is_finite() {
        return Err(Unfit::new(format_args!("MySQL cannot store {value}")));
    }
    canonical::f64(value, out)
}

#[inline]
pub fn decimal(value: Decimal<'_>, out: &mut Vec<u8>) -> Written {
    if !value.is_finite() {
        return Err(Unfit::new("MySQL cannot store NaN or infinity"));
    }
    canonical::decimal(value, out)
}

#[inline]
pub fn bytes(value: &[u8], out: &mut Vec<u8>) -> Written {
    out.extend_from_slice(value);
    Ok(())
}

/// Its own zero dates pass.
fn in_range(date: Date) -> Written {
    if (1..=9999).contains(&date.year) || date.year == 0 && date.unix_days().is_none() {
        return Ok(());
    }
    Err(Unfit::new(format_args!(
        "{date} is outside MySQL's years 1 to 9999"
    )))
}

#[inline]
pub fn date(value: Date, out: &mut Vec<u8>) -> Written {
    in_range(value)?;
    canonical::date(value, out)
}

#[inline]
pub fn time(value: Time, out: &mut Vec<u8>) -> Written {
    value.micros()?;
    canonical::time(value, out)
}

pub use self::time as duration;

#[inline]
pub fn timestamp(value: Timestamp, out: &mut Vec<u8>) -> Written {
    in_range(value.date)?;
    value.time.micros()?;
    canonical::timestamp(value, out)
}

/// A session that writes instants is in UTC.
pub use self::timestamp as instant;

#[inline]
pub fn any(value: Any<'_>, out: &mut Vec<u8>) -> Written {
    match value {
        Any::Real(value) => f64(value, out),
        other => canonical::any(other, out),
    }
}
