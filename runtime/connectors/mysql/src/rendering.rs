//! Fits an encoded cell to its target column, as a field of LOAD DATA or as a literal.

use std::borrow::Cow;

use sinkc_model::Result;
use sinkc_model::rows::Row;
use sinkc_model::schema::Type;
use sinkc_model::sql::Binding;
use sinkc_model::value::text::encode::hex;
use sinkc_model::value::text::{encode as text, escape_field};
use sinkc_model::value::{Unfit, respell};

#[inline]
pub fn for_target<'a>(column: &Binding, cell: &'a [u8]) -> Result<Cow<'a, [u8]>, Unfit> {
    let from = &column.ty;
    let (to, name) = column
        .target
        .as_ref()
        .map_or((from, ""), |target| (&target.ty, target.cast.as_str()));
    let text = respell(cell, from, to)?;
    match (from, to) {
        (Type::Bytes(_), _) => Ok(text),
        (Type::Bits { .. }, Type::Bytes(_)) | (_, Type::Bits { .. }) => {
            pack_bits(&text).map(Cow::Owned)
        }
        (_, Type::Json { .. }) => check_json_numbers(cell).map(|()| text),
        // As text, 0 is the year 2000.
        (_, Type::Int { .. }) if cell == b"0" && name == "year" => Ok(Cow::Borrowed(b"0000")),
        _ => Ok(text),
    }
}

/// Its cells go unchanged from bytes to bytes.
pub fn is_plain_bytes(column: &Binding) -> bool {
    matches!(
        (&column.ty, column.target_type()),
        (Type::Bytes(_), None | Some(Type::Bytes(_)))
    )
}

fn pack_bits(digits: &[u8]) -> Result<Vec<u8>, Unfit> {
    if !digits.iter().all(|digit| matches!(digit, b'0' | b'1')) {
        return Err(Unfit::not_a("a string of bits", digits));
    }
    let byte = |digits: &[u8]| digits.iter().fold(0, |byte, digit| byte << 1 | digit & 1);
    Ok(digits.rchunks(8).rev().map(byte).collect())
}

/// A JSON column keeps a number as a 64-bit integer or a double, and rounds without a warning.
fn check_json_numbers(json: &[u8]) -> Result<(), Unfit> {
    let significant = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa
            .replace(['-', '.'], "")
            .trim_matches('0')
            .to_owned()
    };
    let mut at = 0;
    while let Some(&first) = json.get(at) {
        let start = at;
        at += 1;
        if first == b'"' {
            while let Some(&byte) = json.get(at) {
                at += 1 + usize::from(byte == b'\\');
                if byte == b'"' {
                    break;
                }
            }
        } else if first == b'-' || first.is_ascii_digit() {
            at += json[at..]
                .iter()
                .take_while(|byte| b"0123456789+-.eE".contains(byte))
                .count();
            let number = str::from_utf8(&json[start..at]).unwrap_or_default();
            let is_short = number.len() <= 15 && !number.contains(['e', 'E']);
            if is_short || number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
                continue;
            }
            let mut kept = Vec::new();
            text::f64(number.parse().unwrap_or_default(), &mut kept)?;
            if significant(&String::from_utf8_lossy(&kept)) != significant(number) {
                return Err(Unfit::new(format_args!(
                    "MySQL's JSON would round the number {number:.60}; a text column would keep it"
                )));
            }
        }
    }
    Ok(())
}

type Field<'a> = (&'a Binding, Option<Cow<'a, [u8]>>);

/// Replaces `out` by the values that the row writes.
#[inline]
pub fn fields<'a>(columns: &'a [Binding], row: Row<'a>, out: &mut Vec<Field<'a>>) -> Result<()> {
    out.clear();
    for (column, cell) in columns
        .iter()
        .zip(row.cells())
        .filter(|own| own.0.is_written())
    {
        let value = cell.map(|cell| for_target(column, cell)).transpose();
        out.push((column, value.map_err(|reason| column.refuse(reason))?));
    }
    Ok(())
}

/// Writes such a value, or any slice of one.
#[inline]
pub fn field(column: &Binding, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if column.is_binary() {
        return hex(value, out).map_err(|reason| column.refuse(reason));
    }
    escape_field(value, out);
    Ok(())
}

#[inline]
pub fn literal(column: &Binding, cell: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
    let Some(cell) = cell else {
        out.extend_from_slice(b"NULL");
        return Ok(());
    };
    let value = for_target(column, cell).map_err(|reason| column.refuse(reason))?;
    // A bare number would pick an ENUM's label by position, and compare with text as a number.
    let is_number = |ty: &Type| ty.is_number() || *ty == Type::Bool;
    if matches!(column.target_type(), Some(Type::Bits { .. })) && value.len() <= 8 {
        // MariaDB compares a BIT with a string as with the number that the string spells.
        let number = value
            .iter()
            .fold(0, |number, byte| number << 8 | u64::from(*byte));
        out.extend_from_slice(format!(" {number}").as_bytes());
    } else if column.is_binary() {
        out.extend_from_slice(b" X'");
        hex(&value, out).map_err(|reason| column.refuse(reason))?;
        out.push(b'\'');
    } else if is_number(&column.ty) && column.target_type().is_none_or(is_number) {
        out.push(b' ');
        out.extend_from_slice(&value);
    } else {
        out.push(b'\'');
        for part in value.split_inclusive(|byte| matches!(byte, b'\'' | b'\\')) {
            out.extend_from_slice(part);
            out.extend(part.last().filter(|byte| matches!(byte, b'\'' | b'\\')));
        }
        out.push(b'\'');
    }
    Ok(())
}
