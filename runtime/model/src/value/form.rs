//! One text for a value that two databases spell differently.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::schema::{Length, Type};
use crate::value::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Same,
    Bool,
    Number,
    Single,
    Moment,
    /// Spaces at the end mean nothing.
    Padded,
    Json,
    /// It cannot be the same twice.
    Ignored,
}

impl Form {
    pub fn between(source: &Type, target: &Type) -> Self {
        use Type::*;
        match (source, target) {
            (Json { verbatim: true }, Json { verbatim: true } | Text(_)) => Self::Same,
            (Json { .. } | Array(_), _) | (_, Json { verbatim: false }) => Self::Json,
            (Text(Some(Length::Padded(_))), _) | (_, Text(Some(Length::Padded(_)))) => Self::Padded,
            (Decimal(_), _) => Self::Number,
            _ if source == target => Self::Same,
            (Int { .. }, Int { .. }) | (Timestamp { .. }, Timestamp { .. }) => Self::Same,
            (Bool, _) | (_, Bool) => Self::Bool,
            (Float { bits: 32 }, _) => Self::Single,
            (Int { .. } | Float { .. } | Any, _) if source != &Any || target.is_number() => {
                Self::Number
            }
            (Date | Timestamp { .. } | Instant { .. }, _) => Self::Moment,
            _ => Self::Same,
        }
    }

    /// A cell that is not what its form expects stays as it is, and so differs.
    #[inline]
    pub fn write(self, cell: &[u8], out: &mut Vec<u8>) {
        let text = || str::from_utf8(cell).ok();
        let plain = match self {
            Self::Same => cell,
            Self::Ignored => b"",
            Self::Bool => match cell {
                b"true" => b"1",
                b"false" => b"0",
                other => other,
            },
            Self::Padded => {
                &cell[..cell
                    .iter()
                    .rposition(|byte| *byte != b' ')
                    .map_or(0, |last| last + 1)]
            }
            Self::Number => return number(cell, out),
            Self::Single => match text()
                .and_then(|text| text.parse::<f64>().ok().zip(text.parse::<f32>().ok()))
            {
                // A wider column holds either its exact value or its shortest text.
                Some((wide, single))
                    if wide == f64::from(single) || single.to_string().parse() == Ok(wide) =>
                {
                    return out.extend(single.to_string().bytes());
                }
                _ => cell,
            },
            Self::Moment => match text().and_then(Timestamp::parse) {
                Some((value, _)) => return value.write("", out),
                None => cell.strip_suffix(b"+00:00").unwrap_or(cell),
            },
            Self::Json => match text().and_then(|text| json(serde_json::from_str(text).ok()?, 0)) {
                Some(text) => return out.extend(text.bytes()),
                None => cell,
            },
        };
        out.extend_from_slice(plain);
    }
}

/// Without an exponent, or zeros at the end of its fraction.
fn number(cell: &[u8], out: &mut Vec<u8>) {
    let has_exponent = cell.iter().any(|byte| matches!(byte, b'e' | b'E'));
    if let Some(value) = str::from_utf8(cell)
        .ok()
        .filter(|_| has_exponent)
        .and_then(|text| text.parse::<f64>().ok())
        .filter(|own| own.is_finite())
    {
        return out.extend(value.to_string().bytes());
    }
    let zeros = cell.iter().rev().take_while(|byte| **byte == b'0').count();
    let cut = if cell.contains(&b'.') && !has_exponent {
        &cell[..cell.len() - zeros]
    } else {
        cell
    };
    out.extend_from_slice(cut.strip_suffix(b".").unwrap_or(cut));
}

/// With its keys in order, and no spaces.
fn json(value: &RawValue, depth: usize) -> Option<String> {
    let (text, inner) = (value.get(), |own| json(own, depth + 1));
    Some(match text.as_bytes().first().filter(|_| depth <= 100)? {
        b'{' => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let entries = entries
                .into_iter()
                .map(|(key, own)| Some(format!("{key:?}:{}", inner(own)?)));
            format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(","))
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            format!(
                "[{}]",
                items
                    .into_iter()
                    .map(inner)
                    .collect::<Option<Vec<_>>>()?
                    .join(",")
            )
        }
        b'"' => format!("{:?}", serde_json::from_str::<String>(text).ok()?),
        _ => {
            let mut plain = Vec::new();
            number(text.as_bytes(), &mut plain);
            String::from_utf8(plain).ok()?
        }
    })
}
