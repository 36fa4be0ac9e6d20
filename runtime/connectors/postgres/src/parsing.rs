//! Turns the text of a value, as a log has it, into the cell that binary COPY would have given.

use sinkc_model::schema::Type;
use sinkc_model::value::text::decode;
use sinkc_model::value::text::encode::Written;
use sinkc_model::value::{Bits, Date, Decimal, Timestamp, Unfit};

use crate::encode;

pub fn convert(ty: &Type, text: &[u8], out: &mut Vec<u8>) -> Written {
    use Type::*;
    match *ty {
        Bool => encode::bool(text == b"t", out),
        Int { bits, signed } => match Type::signed_width(bits, signed) {
            16 => encode::i16(decode::i16(text)?, out),
            32 => encode::i32(decode::i32(text)?, out),
            _ => encode::i64(decode::i64(text)?, out),
        },
        Float { bits: 32 } => encode::f32(decode::f32(text)?, out),
        Float { .. } => encode::f64(decode::f64(text)?, out),
        Decimal(_) => encode::decimal(decode::decimal(text)?, out),
        Bytes(_) => {
            let (digits, start) = (text.strip_prefix(br"\x").unwrap_or(text), out.len());
            out.resize(start + digits.len() / 2, 0);
            hex::decode_to_slice(digits, &mut out[start..]).map_err(Unfit::new)
        }
        Bits { .. } => bits(text, out),
        Date => encode::date(decode::date(text)?, out),
        Time { .. } => encode::time(decode::time(text)?, out),
        Timestamp { .. } | Instant { .. } => encode::timestamp(moment(text)?, out),
        Uuid => encode::uuid(decode::uuid(text)?, out),
        Json { verbatim: false } => encode::jsonb(decode::text(text)?, out),
        Json { .. } | Text(_) | Duration { .. } | Interval | Array(_) | Opaque | Any => {
            encode::bytes(text, out)
        }
    }
}

fn moment(text: &[u8]) -> Result<Timestamp, Unfit> {
    match text {
        b"infinity" => Ok(Timestamp::midnight(Date::INFINITY)),
        b"-infinity" => Ok(Timestamp::midnight(Date::MINUS_INFINITY)),
        _ => decode::instant(text),
    }
}

/// `scale`: the digits after the point in the server's currency.
pub fn money(text: &[u8], scale: usize, out: &mut Vec<u8>) -> Written {
    let mut digits: Vec<_> = text.iter().copied().filter(u8::is_ascii_digit).collect();
    let point = digits
        .len()
        .checked_sub(scale)
        .ok_or_else(Unfit::malformed)?;
    digits.insert(point, b'.');
    if text.contains(&b'-') || text.contains(&b'(') {
        digits.insert(0, b'-');
    }
    encode::decimal(Decimal::parse(&digits)?, out)
}

fn bits(text: &[u8], out: &mut Vec<u8>) -> Written {
    let byte = |digits: &[u8]| {
        (0..)
            .zip(digits)
            .map(|(at, digit)| (digit & 1) << (7 - at))
            .sum()
    };
    let bytes: Vec<u8> = text.chunks(8).map(byte).collect();
    encode::bits(
        Bits {
            bytes: &bytes,
            skipped: 0,
            length: text.len(),
        },
        out,
    )
}
