//! Encodes tagged cells. What SQLite has no type for becomes its canonical text.

use sinkc_model::value::text::encode as canonical;
use sinkc_model::value::text::encode::Written;
use sinkc_model::value::{Any, Array, Bits, Date, Decimal, Time, Timestamp, Unfit, Uuid};

use crate::cell::{BLOB, INTEGER, REAL, TEXT, tagged};

pub fn bool(value: bool, out: &mut Vec<u8>) -> Written {
    i64(value.into(), out)
}

pub fn i16(value: i16, out: &mut Vec<u8>) -> Written {
    i64(value.into(), out)
}

pub fn i32(value: i32, out: &mut Vec<u8>) -> Written {
    i64(value.into(), out)
}

pub fn i64(value: i64, out: &mut Vec<u8>) -> Written {
    tagged(INTEGER, &value.to_le_bytes(), out)
}

pub fn f32(value: f32, out: &mut Vec<u8>) -> Written {
    f64(value.into(), out)
}

pub fn f64(value: f64, out: &mut Vec<u8>) -> Written {
    if value.is_nan() {
        return Err(Unfit::new("SQLite would store NaN as NULL"));
    }
    tagged(REAL, &value.to_le_bytes(), out)
}

pub fn bytes(value: &[u8], out: &mut Vec<u8>) -> Written {
    tagged(BLOB, value, out)
}

pub fn any(value: Any<'_>, out: &mut Vec<u8>) -> Written {
    match value {
        Any::Integer(value) => i64(value, out),
        Any::Real(value) => f64(value, out),
        Any::Text(value) => text(value, out),
        Any::Bytes(value) => bytes(value, out),
    }
}

macro_rules! as_text {
    ($($name:ident: $type:ty),*) => {$(
        pub fn $name(value: $type, out: &mut Vec<u8>) -> Written {
            out.push(TEXT);
            canonical::$name(value, out)
        }
    )*};
}

as_text!(
    text: &str, json: &str, jsonb: &str, u64: u64, decimal: Decimal<'_>, bits: Bits<'_>, date: Date,
    time: Time, duration: Time, timestamp: Timestamp, instant: Timestamp, uuid: Uuid, array: Array<'_>
);
