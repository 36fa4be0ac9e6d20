//! A row that a target cannot take, as `error_table` keeps it.

use serde_json::Value;

use super::TableMapping;
use crate::plan::JdbcPlan;
use crate::rows::{Op, Row};
use crate::schema::TableName;

#[derive(Clone)]
pub struct BadRow {
    /// What a message calls it.
    pub key: String,
    pub reason: String,
    op: Op,
    /// A JSON object with the text of each value.
    values: String,
}

impl BadRow {
    pub fn new(
        row: Row<'_>,
        key: &[usize],
        names: &[&str],
        show: impl Fn(usize, &[u8]) -> String,
        reason: &str,
    ) -> Self {
        let entry = |(at, (name, cell)): (usize, (&&str, Option<&[u8]>))| {
            let value = Value::from(cell.map(|cell| show(at, cell)));
            format!("{}: {value}", Value::from(*name))
        };
        let entries: Vec<_> = names
            .iter()
            .zip(row.cells())
            .enumerate()
            .map(entry)
            .collect();
        Self {
            key: row.describe(key, names, &show),
            reason: reason.replace('\0', "\u{fffd}"),
            op: row.op,
            values: format!("{{{}}}", entries.join(", ")),
        }
    }

    /// A record of a file that is no row. `place` says where it is, and `raw` what it has.
    pub fn of_record(place: String, file: &str, raw: &str, reason: &str) -> Self {
        let [file, place_json, raw] = [file, &place, raw].map(Value::from);
        Self {
            values: format!("{{\"file\": {file}, \"place\": {place_json}, \"record\": {raw}}}"),
            key: place,
            reason: reason.replace('\0', "\u{fffd}"),
            op: Op::Insert,
        }
    }

    pub fn size(&self) -> usize {
        self.values.len()
    }

    pub fn insert(&self, jdbc: &JdbcPlan, mapping: &TableMapping, table: &TableName) -> String {
        let target = match mapping.query {
            Some(_) => "the sink's query".to_owned(),
            None => mapping.name.to_string(),
        };
        let source = mapping.upstream.to_string();
        let texts = [
            &source,
            &target,
            self.op.symbol(),
            &self.values,
            &self.reason,
        ];
        let values = texts.map(|text| jdbc.database.syntax.string(text));
        insert_bad_row(jdbc, table, &values.join(", "))
    }
}

pub const BAD_ROW_COLUMNS: [&str; 5] = [
    "source_table",
    "target_table",
    "row_kind",
    "row_data",
    "reason",
];

pub fn insert_bad_row(jdbc: &JdbcPlan, table: &TableName, values: &str) -> String {
    let syntax = &jdbc.database.syntax;
    let columns = BAD_ROW_COLUMNS.map(|name| syntax.name(name)).join(", ");
    format!(
        "INSERT INTO {} ({columns}) VALUES ({values})",
        syntax.table(table)
    )
}
