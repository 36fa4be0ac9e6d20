//! The text format, with a text also for the values that a sink of text refuses.

use sinkc_model::value::text::encode as plain;
use sinkc_model::value::{Any, Array};

pub use sinkc_model::value::text::encode::*;

pub fn array(value: Array<'_>, out: &mut Vec<u8>) -> Written {
    match value.literal.starts_with('{') {
        true => plain::array(value, out),
        false => text(value.literal, out),
    }
}

pub fn any(value: Any<'_>, out: &mut Vec<u8>) -> Written {
    match value {
        Any::Bytes(blob) => bytes(blob, out),
        other => plain::any(other, out),
    }
}
