//! Turns encoded cells back into text, for targets whose types are not those that were compiled.

use sinkc_model::Result;
use sinkc_model::schema::Type;
use sinkc_model::sql::{Binding, Syntax};
use sinkc_model::value::array::Element;
use sinkc_model::value::text::encode as text;
use sinkc_model::value::text::encode::Written;
use sinkc_model::value::{Array, respell};

use crate::decode;

pub fn canonical(ty: &Type, cell: &[u8], out: &mut Vec<u8>) -> Written {
    use Type::*;
    match *ty {
        Bool => text::bool(decode::bool(cell)?, out),
        Int { bits, signed } => match Type::signed_width(bits, signed) {
            16 => text::i16(decode::i16(cell)?, out),
            32 => text::i32(decode::i32(cell)?, out),
            64 => text::i64(decode::i64(cell)?, out),
            _ => text::decimal(decode::decimal(cell)?, out),
        },
        Float { bits: 32 } => text::f32(decode::f32(cell)?, out),
        Float { .. } => text::f64(decode::f64(cell)?, out),
        Decimal(_) => text::decimal(decode::decimal(cell)?, out),
        Bytes(_) => text::bytes(cell, out),
        Bits { .. } => text::bits(decode::bits(cell)?, out),
        Date => text::date(decode::date(cell)?, out),
        Time { .. } => text::time(decode::time(cell)?, out),
        Duration { .. } => text::duration(decode::duration(cell)?, out),
        Timestamp { .. } => text::timestamp(decode::timestamp(cell)?, out),
        Instant { .. } => text::instant(decode::instant(cell)?, out),
        Uuid => text::uuid(decode::uuid(cell)?, out),
        Json { verbatim: false } => text::text(decode::jsonb(cell)?, out),
        Json { .. } | Text(_) | Interval | Array(_) | Opaque | Any => {
            crate::encode::bytes(cell, out)
        }
    }
}

/// The text that the column's target reads as the same value.
pub fn for_target(column: &Binding, cell: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let written = match (&column.ty, column.target_type()) {
        // As text, a backslash would be read as an escape.
        (Type::Text(_) | Type::Opaque | Type::Any, Some(Type::Bytes(_))) => text::bytes(cell, out),
        (Type::Array(element), Some(Type::Json { .. })) => decode::text(cell).and_then(|literal| {
            Array {
                literal,
                element: Element::of(element),
            }
            .write_json(out)
        }),
        (from, to) => {
            let start = out.len();
            canonical(from, cell, out).and_then(|()| {
                let respelt = respell(&out[start..], from, to.unwrap_or(from))?;
                if *respelt != out[start..] {
                    let respelt = respelt.into_owned();
                    out.truncate(start);
                    out.extend(respelt);
                }
                Ok(())
            })
        }
    };
    written.map_err(|reason| column.refuse(reason))
}

/// A value in a user's own statement. Strings stay untyped, so that the server reads them as
/// whatever their place calls for.
pub fn literal(column: &Binding, cell: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
    let Some(cell) = cell else {
        out.extend_from_slice(b"NULL");
        return Ok(());
    };
    let mut text = Vec::new();
    for_target(column, cell, &mut text)?;
    let text = String::from_utf8_lossy(&text);
    let quoted = || Syntax::POSTGRES.string(&text);
    let literal = match column.ty {
        Type::Bool => text.to_string(),
        Type::Float { bits } => format!("({}::float{})", quoted(), bits / 8),
        Type::Bytes(_) => format!("({}::bytea)", quoted()),
        // The brackets keep a minus sign from joining its neighbour.
        Type::Int { .. } | Type::Decimal(_) if text.ends_with(|c: char| c.is_ascii_digit()) => {
            format!("({text})")
        }
        _ => format!(" {}", quoted()),
    };
    out.extend_from_slice(literal.as_bytes());
    Ok(())
}
