//! FakeSource: rows that the job lists, or random ones. Cells are in the text format.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::rows::Op;
use crate::value::{Timestamp, array, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fake {
    Listed(Vec<(Op, Vec<Option<Recipe>>)>),
    Random {
        per_reader: u64,
        columns: Vec<Option<Recipe>>,
    },
}

/// How to make a cell that is not NULL, or a part of one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipe {
    Text(String),
    Bytes(Vec<u8>),
    Letters(usize),
    /// From `min` to `max` inclusive, padded with zeros to `width`.
    Int {
        min: i64,
        max: i64,
        width: usize,
    },
    Float {
        min: f64,
        max: f64,
        bits: u8,
    },
    Decimal {
        whole: u32,
        scale: u32,
    },
    /// This and the next two are in UTC.
    ThisYear,
    Today,
    Now {
        with_date: bool,
        digits: u8,
    },
    OneOf(Vec<Recipe>),
    Joined(Vec<Recipe>),
    Array {
        size: usize,
        element: Box<Recipe>,
    },
    Base64(Box<Recipe>),
    JsonString(Box<Recipe>),
    JsonArray {
        size: usize,
        element: Box<Recipe>,
    },
    /// It has fewer entries if a key comes up twice.
    JsonObject {
        size: usize,
        key: Box<Recipe>,
        value: Box<Recipe>,
    },
}

impl Fake {
    /// How many rows all readers give together.
    pub fn count(&self, readers: usize) -> u64 {
        match self {
            Self::Listed(rows) => rows.len() as u64,
            Self::Random { per_reader, .. } => per_reader.saturating_mul(readers as u64),
        }
    }

    pub fn has_changes(&self) -> bool {
        matches!(self, Self::Listed(rows) if rows.iter().any(|(op, _)| *op != Op::Insert))
    }

    /// Listed rows all go to the first reader, so that they arrive once and in order.
    pub fn rows(
        &self,
        reader: usize,
        after: u64,
    ) -> impl Iterator<Item = (Op, Vec<Option<Vec<u8>>>)> + Send {
        let count = match self {
            Self::Listed(_) if reader > 0 => 0,
            _ => self.count(1),
        };
        let mut rng = Rng::new();
        (after..count).map(move |index| {
            let (op, recipes) = match self {
                Self::Listed(rows) => (rows[index as usize].0, &rows[index as usize].1),
                Self::Random { columns, .. } => (Op::Insert, columns),
            };
            let cell = |recipe: &Option<Recipe>| Some(recipe.as_ref()?.make(&mut rng));
            (op, recipes.iter().map(cell).collect())
        })
    }
}

impl Recipe {
    fn make(&self, rng: &mut Rng) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(rng, &mut out);
        out
    }

    fn make_text(&self, rng: &mut Rng) -> String {
        String::from_utf8_lossy(&self.make(rng)).into_owned()
    }

    fn write(&self, rng: &mut Rng, out: &mut Vec<u8>) {
        match self {
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
            Self::Letters(count) => out.extend((0..*count).map(|_| rng.alphabetic() as u8)),
            Self::Int { min, max, width } => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(rng.i64(*min..=*max));
                out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
                out.extend_from_slice(digits.as_bytes());
            }
            Self::Float { min, max, bits } => {
                let share = rng.f64();
                let number = (min * (1.0 - share) + max * share).min(*max).max(*min);
                // Writing a float cannot fail.
                let _ = match bits {
                    32 => text::encode::f32(number as f32, out),
                    _ => text::encode::f64(number, out),
                };
            }
            Self::Decimal { whole, scale } => {
                out.push(if *whole == 0 {
                    b'0'
                } else {
                    rng.u8(b'1'..=b'9')
                });
                out.extend((1..*whole).map(|_| rng.u8(b'0'..=b'9')));
                out.extend((*scale > 0).then_some(b'.'));
                out.extend((0..*scale).map(|_| rng.u8(b'0'..=b'9')));
            }
            Self::ThisYear => out.extend(Timestamp::now().date.year.to_string().bytes()),
            Self::Today => Timestamp::now().date.write(out),
            Self::Now { with_date, digits } => {
                let mut now = Timestamp::now();
                now.time.nanos -= now.time.nanos % 10_i64.pow(9_u8.saturating_sub(*digits).into());
                match with_date {
                    true => now.write("", out),
                    false => now.time.write(out),
                }
            }
            Self::OneOf(choices) => {
                if let Some(choice) = rng.choice(choices) {
                    choice.write(rng, out);
                }
            }
            Self::Joined(parts) => parts.iter().for_each(|part| part.write(rng, out)),
            Self::Array { size, element } => {
                let elements = (0..*size).map(|_| Some(element.make_text(rng)));
                out.extend(array::literal(elements).bytes());
            }
            Self::Base64(bytes) => out.extend(BASE64_STANDARD.encode(bytes.make(rng)).bytes()),
            Self::JsonString(text) => out.extend(json_string(text.make_text(rng)).bytes()),
            Self::JsonArray { size, element } => {
                let elements: Vec<_> = (0..*size).map(|_| element.make_text(rng)).collect();
                out.extend(format!("[{}]", elements.join(",")).bytes());
            }
            Self::JsonObject { size, key, value } => {
                let keys: BTreeSet<_> = (0..*size).map(|_| key.make_text(rng)).collect();
                let entry = |key| format!("{}:{}", json_string(key), value.make_text(rng));
                let entries: Vec<_> = keys.into_iter().map(entry).collect();
                out.extend(format!("{{{}}}", entries.join(",")).bytes());
            }
        }
    }
}

fn json_string(text: String) -> String {
    serde_json::Value::String(text).to_string()
}
