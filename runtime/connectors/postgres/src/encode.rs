//! Encodes PostgreSQL's binary format.

use sinkc_model::value::text::encode as canonical;
use sinkc_model::value::text::encode::Written;
use sinkc_model::value::{Any, Array, Bits, Date, Decimal, Time, Timestamp, Unfit, Uuid};

use crate::decode::EPOCH;

#[inline]
pub fn bytes(value: &[u8], out: &mut Vec<u8>) -> Written {
    out.extend_from_slice(value);
    Ok(())
}

#[inline]
pub fn bool(value: bool, out: &mut Vec<u8>) -> Written {
    bytes(&[value.into()], out)
}

#[inline]
pub fn i16(value: i16, out: &mut Vec<u8>) -> Written {
    bytes(&value.to_be_bytes(), out)
}

#[inline]
pub fn i32(value: i32, out: &mut Vec<u8>) -> Written {
    bytes(&value.to_be_bytes(), out)
}

#[inline]
pub fn i64(value: i64, out: &mut Vec<u8>) -> Written {
    bytes(&value.to_be_bytes(), out)
}

/// As a numeric of five groups of digits.
#[inline]
pub fn u64(value: u64, out: &mut Vec<u8>) -> Written {
    let groups = [4, 3, 2, 1, 0].map(|power| (value / 10_000_u64.pow(power) % 10_000) as i16);
    [5, 4, 0, 0]
        .into_iter()
        .chain(groups)
        .try_for_each(|word| i16(word, out))
}

#[inline]
pub fn f32(value: f32, out: &mut Vec<u8>) -> Written {
    bytes(&value.to_be_bytes(), out)
}

#[inline]
pub fn f64(value: f64, out: &mut Vec<u8>) -> Written {
    bytes(&value.to_be_bytes(), out)
}

#[inline]
pub fn decimal(value: Decimal<'_>, out: &mut Vec<u8>) -> Written {
    value.write_packed(out)
}

#[inline]
pub fn text(value: &str, out: &mut Vec<u8>) -> Written {
    // With no early exit it is vectorized, which beats a call to `memchr` on a short text.
    if value.bytes().fold(false, |found, byte| found | (byte == 0)) {
        return Err(Unfit::new(
            "PostgreSQL cannot store the NUL character in text",
        ));
    }
    bytes(value.as_bytes(), out)
}

pub use self::text as json;

#[inline]
pub fn jsonb(value: &str, out: &mut Vec<u8>) -> Written {
    out.push(1);
    text(value, out)
}

#[inline]
pub fn bits(value: Bits<'_>, out: &mut Vec<u8>) -> Written {
    i32(value.length as i32, out)?;
    value.pack(0, out);
    Ok(())
}

#[inline]
fn days(date: Date) -> Result<i64, Unfit> {
    let no_date = || {
        Unfit::new(format_args!(
            "{date} is no date of the calendar. For zero dates, zeroDateTimeBehavior=convertToNull \
             in the source's URL gives NULL"
        ))
    };
    Ok(date.unix_days().ok_or_else(no_date)? - EPOCH)
}

fn out_of_range(date: Date) -> Unfit {
    Unfit::new(format_args!("{date} is out of PostgreSQL's range"))
}

#[inline]
pub fn date(value: Date, out: &mut Vec<u8>) -> Written {
    if value.is_infinite() {
        return i32(value.year, out);
    }
    i32(
        days(value)?.try_into().map_err(|_| out_of_range(value))?,
        out,
    )
}

#[inline]
pub fn time(value: Time, out: &mut Vec<u8>) -> Written {
    i64(value.micros()?, out)
}

#[inline]
pub fn duration(value: Time, out: &mut Vec<u8>) -> Written {
    time(value, out)?;
    bytes(&[0; 8], out)
}

#[inline]
pub fn timestamp(Timestamp { date, time }: Timestamp, out: &mut Vec<u8>) -> Written {
    if date.is_infinite() {
        return i64(if date.year < 0 { i64::MIN } else { i64::MAX }, out);
    }
    let micros = i128::from(days(date)?) * 86_400_000_000 + i128::from(time.micros()?);
    i64(micros.try_into().map_err(|_| out_of_range(date))?, out)
}

pub use self::timestamp as instant;

#[inline]
pub fn uuid(value: Uuid, out: &mut Vec<u8>) -> Written {
    bytes(&value, out)
}

#[inline]
pub fn array(value: Array<'_>, out: &mut Vec<u8>) -> Written {
    text(value.literal, out)
}

#[inline]
pub fn any(value: Any<'_>, out: &mut Vec<u8>) -> Written {
    match value {
        Any::Text(value) => text(value, out),
        other => canonical::any(other, out),
    }
}
