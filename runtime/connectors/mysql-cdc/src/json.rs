//! MySQL's binary JSON, as the text that the server prints for it.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cells::{decimal, take, unsigned};

const DEEPEST: usize = 101;

/// `None` if it is damaged.
pub fn print(document: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match document.split_first() {
        Some((kind, data)) => value(*kind, data, 0, out),
        None => write!(out, "null").ok(),
    }
}

fn value(kind: u8, mut data: &[u8], depth: usize, out: &mut Vec<u8>) -> Option<()> {
    match kind {
        0..=3 if depth < DEEPEST => container(
            kind < 2,
            if kind.is_multiple_of(2) { 2 } else { 4 },
            data,
            depth,
            out,
        ),
        4 => write!(
            out,
            "{}",
            ["null", "true", "false"].get(usize::from(*data.first()?))?
        )
        .ok(),
        5 => write!(out, "{}", unsigned(&mut data, 2)? as i16).ok(),
        6 => write!(out, "{}", unsigned(&mut data, 2)?).ok(),
        7 => write!(out, "{}", unsigned(&mut data, 4)? as i32).ok(),
        8 => write!(out, "{}", unsigned(&mut data, 4)?).ok(),
        9 => write!(out, "{}", unsigned(&mut data, 8)? as i64).ok(),
        10 => write!(out, "{}", unsigned(&mut data, 8)?).ok(),
        11 => double(f64::from_bits(unsigned(&mut data, 8)?), out),
        12 => string(sized(&mut data)?, out),
        15 => opaque(unsigned(&mut data, 1)?, sized(&mut data)?, out),
        _ => None,
    }
}

/// `width`: the bytes of a count or an offset.
fn container(
    is_object: bool,
    width: usize,
    data: &[u8],
    depth: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    let mut keys = data;
    let (count, _size) = (
        unsigned(&mut keys, width)? as usize,
        unsigned(&mut keys, width)?,
    );
    let mut values = keys.get(if is_object { count * (width + 2) } else { 0 }..)?;
    out.push(if is_object { b'{' } else { b'[' });
    for at in 0..count {
        out.extend_from_slice(if at == 0 { b"" } else { b", " });
        if is_object {
            let (start, length) = (
                unsigned(&mut keys, width)? as usize,
                unsigned(&mut keys, 2)? as usize,
            );
            string(data.get(start..start + length)?, out)?;
            out.extend_from_slice(b": ");
        }
        let (kind, mut entry) = (unsigned(&mut values, 1)? as u8, take(&mut values, width)?);
        let is_inline = matches!(kind, 4..=6) || width == 4 && matches!(kind, 7 | 8);
        let own = if is_inline {
            entry
        } else {
            data.get(unsigned(&mut entry, width)? as usize..)?
        };
        value(kind, own, depth + 1, out)?;
    }
    out.push(if is_object { b'}' } else { b']' });
    Some(())
}

/// Bytes after their length, which has seven bits in each of its own.
fn sized<'a>(data: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut length = 0;
    for shift in (0..35).step_by(7) {
        let byte = unsigned(data, 1)? as usize;
        length |= (byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    take(data, length)
}

fn string(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    serde_json::to_writer(out, str::from_utf8(text).ok()?).ok()
}

fn double(number: f64, out: &mut Vec<u8>) -> Option<()> {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e')?;
    let (count, exponent) = (
        digits.bytes().filter(u8::is_ascii_digit).count() as i32,
        exponent.parse::<i32>().ok()?,
    );
    match exponent {
        ..-15 => write!(out, "{scientific}"),
        15.. if count <= exponent + 1 => write!(out, "{scientific}"),
        _ if number.fract() == 0.0 => write!(out, "{number}.0"),
        _ => write!(out, "{number}"),
    }
    .ok()
}

/// A value of an SQL type, by that type's code.
fn opaque(code: u64, mut data: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match code {
        246 => decimal(
            unsigned(&mut data, 1)? as usize,
            unsigned(&mut data, 1)? as usize,
            &mut data,
            out,
        ),
        7 | 10 | 11 | 12 => {
            let packed = unsigned(&mut data, 8)? as i64;
            let (whole, micros) = (
                packed.unsigned_abs() >> 24,
                packed.unsigned_abs() & 0xff_ffff,
            );
            let (months, day) = (whole >> 22, whole >> 17 & 31);
            let date = format!("{:04}-{:02}-{day:02}", months / 13, months % 13);
            let hours = whole >> 12 & if code == 11 { 1023 } else { 31 };
            let time = format!(
                "{hours:02}:{:02}:{:02}.{micros:06}",
                whole >> 6 & 63,
                whole & 63
            );
            match code {
                10 => write!(out, "\"{date}\""),
                11 => write!(out, "\"{}{time}\"", if packed < 0 { "-" } else { "" }),
                _ => write!(out, "\"{date} {time}\""),
            }
            .ok()
        }
        253 => string(data, out),
        _ => {
            let lines: Vec<_> = data
                .chunks(57)
                .map(|line| BASE64_STANDARD.encode(line))
                .collect();
            string(
                format!("base64:type{code}:{}", lines.join("\n")).as_bytes(),
                out,
            )
        }
    }
}
