//! An Assert sink's rules, and whether rows keep them.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TablePlan;
use crate::rows::Batch;
use crate::schema::Type;
use crate::{Error, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    pub fewest_rows: Option<u64>,
    pub most_rows: Option<u64>,
    pub fields: Vec<FieldRule>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FieldRule {
    pub column: usize,
    pub check: Check,
}

/// A value is given as its text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Null,
    NotNull,
    Min(String),
    Max(String),
    MinLength(usize),
    MaxLength(usize),
    EqualsTo(String),
}

impl Rules {
    /// `rows` are in the text format.
    pub fn check_rows(&self, table: &TablePlan, rows: &Batch) -> Result<()> {
        for row in rows.rows() {
            for FieldRule { column, check } in &self.fields {
                let text = row.cell(*column).map(String::from_utf8_lossy);
                let own = &table.columns[*column];
                // A value that the log lacks was checked when it was written.
                if check.holds(&own.ty, text.as_deref()) || row.unchanged().any(|at| at == *column)
                {
                    continue;
                }
                let names = Vec::from_iter(table.columns.iter().map(|column| column.name.as_str()));
                let show = |_, cell: &[u8]| String::from_utf8_lossy(cell).into_owned();
                let value: String = text.as_deref().unwrap_or("NULL").chars().take(80).collect();
                return Err(Error::failed(format!(
                    "{}, column {}: {value} breaks the rule {}",
                    row.describe(&table.key(), &names, show),
                    own.name,
                    check.as_written()
                )));
            }
        }
        Ok(())
    }

    pub fn check_count(&self, rows: u64) -> Result<()> {
        let rule = match (self.fewest_rows, self.most_rows) {
            (Some(fewest), _) if rows < fewest => format!("MIN_ROW {fewest}"),
            (_, Some(most)) if rows > most => format!("MAX_ROW {most}"),
            _ => return Ok(()),
        };
        Err(Error::failed(format!("{rows} rows break the rule {rule}")))
    }
}

impl Check {
    fn holds(&self, ty: &Type, text: Option<&str>) -> bool {
        let Some(text) = text else {
            return matches!(self, Self::Null);
        };
        let json = |text| serde_json::from_str::<Value>(text).ok();
        match self {
            Self::Null => false,
            Self::NotNull => true,
            Self::Min(bound) => compare(ty, text, bound).is_some_and(Ordering::is_ge),
            Self::Max(bound) => compare(ty, text, bound).is_some_and(Ordering::is_le),
            Self::MinLength(length) => text.chars().count() >= *length,
            Self::MaxLength(length) => text.chars().count() <= *length,
            Self::EqualsTo(value) if ty.is_number() => {
                compare(ty, text, value).is_some_and(Ordering::is_eq)
            }
            Self::EqualsTo(value) if matches!(ty, Type::Json { .. } | Type::Array(_)) => {
                json(text) == json(value)
            }
            Self::EqualsTo(value) => text == value,
        }
    }

    fn as_written(&self) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::NotNull => "NOT_NULL".to_owned(),
            Self::Min(bound) => format!("MIN {bound}"),
            Self::Max(bound) => format!("MAX {bound}"),
            Self::MinLength(length) => format!("MIN_LENGTH {length}"),
            Self::MaxLength(length) => format!("MAX_LENGTH {length}"),
            Self::EqualsTo(value) => format!("equals_to {value}"),
        }
    }
}

/// Integers and decimals are compared digit by digit, so exactly.
fn compare(ty: &Type, one: &str, other: &str) -> Option<Ordering> {
    fn parts(text: &str) -> Option<(bool, (usize, &str, &str))> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let (whole, fraction) = (
            whole.trim_start_matches('0'),
            fraction.trim_end_matches('0'),
        );
        let is_negative = digits.len() < text.len() && whole.len() + fraction.len() > 0;
        let is_plain = whole
            .bytes()
            .chain(fraction.bytes())
            .all(|byte| byte.is_ascii_digit());
        is_plain.then_some((is_negative, (whole.len(), whole, fraction)))
    }
    Some(match (ty, parts(one), parts(other)) {
        (Type::Float { bits: 32 }, ..) => {
            one.parse::<f32>().ok()?.partial_cmp(&other.parse().ok()?)?
        }
        (Type::Float { .. }, ..) | (_, None, _) | (_, _, None) => {
            one.parse::<f64>().ok()?.partial_cmp(&other.parse().ok()?)?
        }
        (_, Some((true, one)), Some((true, other))) => other.cmp(&one),
        (_, Some((false, one)), Some((false, other))) => one.cmp(&other),
        (_, Some((one, _)), Some((other, _))) => other.cmp(&one),
    })
}
