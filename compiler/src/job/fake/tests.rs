use insta::assert_snapshot;
use proptest::prelude::*;
use sinkc_model::rows::Op;
use sinkc_model::schema::{Length, Type};

use crate::job::tests::{CONSOLE, job, outcome, report};
use crate::job::{FakeTable, SourceKind};
use crate::language::tests::seeded;

fn with_fake(options: &str) -> String {
    format!("source {{ FakeSource {{\n{options}\n}} }}\n{CONSOLE}")
}

fn fake_table(options: &str) -> FakeTable {
    match job(&with_fake(options), &[]).sources.remove(0).kind {
        SourceKind::Fake(mut tables) => tables.remove(0),
        other => panic!("{other:?}"),
    }
}

fn rows(table: &FakeTable) -> Vec<(Op, String)> {
    let text =
        |cell: Option<_>| cell.map_or("NULL".into(), |cell| String::from_utf8(cell).unwrap());
    let row = |cells: Vec<_>| Vec::from_iter(cells.into_iter().map(text)).join("|");
    table
        .rows
        .rows(0, 0)
        .map(|(op, cells)| (op, row(cells)))
        .collect()
}

#[test]
fn mistakes_in_a_schema() {
    assert_snapshot!(report(&with_fake(
        r#"tables_configs = [
  { schema { fields { a = varchar, b = "decimal(5)", c = "array<date>" } } }
  { schema { fields { id = int, age = tinyint }, primaryKey { columnNames = [idd] } }
    rows = [{ kind = INSERT, fields = [1, 4711] }, { kind = UPSERT, fields = [1] }] }
]"#
    )));
}

#[test]
fn a_schema_gives_a_table_with_keys() {
    let FakeTable { table, types, .. } = fake_table(
        r#"schema { table = "s.t", schema_first = true
            columns = [{ name = id, type = LONG }, { name = code, type = string, columnLength = 8 }]
            primaryKey { name = pk, columnNames = [id] }
            constraintKeys = [{ constraintName = u, constraintType = UNIQUE_KEY
                                constraintColumns = [{ columnName = code, sortType = DESC }] }] }"#,
    );
    assert_eq!(
        (table.name.database, table.name.schema),
        (None, Some("s".into()))
    );
    assert_eq!(types, [Type::int(64), Type::Text(Some(Length::Chars(8)))]);
    assert_eq!(table.primary_key, ["id"]);
    assert!(table.columns[0].not_null && !table.columns[1].not_null);
    assert!(table.indexes[0].unique);
    assert_eq!(table.indexes[0].descending, ["code"]);
}

fn one_cell(field_type: &str, value: &str) -> String {
    format!(
        "schema {{ fields {{ a = \"{field_type}\" }} }}\nrows = [{{ kind = DELETE, fields = [{value}] }}]"
    )
}

#[test]
fn listed_values_are_exact() {
    for (field_type, value, expected) in [
        ("bigint", "-9223372036854775808", "-9223372036854775808"),
        ("int", "\"1.5e3\"", "1500"),
        (
            "decimal(22, 20)",
            "10.00000000000000000001",
            "10.00000000000000000001",
        ),
        ("decimal(3,2)", "-.5", "-0.50"),
        ("string", "0.10", "0.10"),
        ("string", "null", "NULL"),
        ("bytes", "\"aGk=\"", "hi"),
        ("date", "20240229", "2024-02-29"),
        (
            "timestamp",
            "\"2024-01-31T23:59:00.000000001\"",
            "2024-01-31 23:59:00.000000001",
        ),
        (
            "map<int, array<string>>",
            "{ 1 = [x, null] }",
            r#"{"1":["x",null]}"#,
        ),
        ("{ b = int, c = date }", "{ b = 1 }", r#"{"b":1,"c":null}"#),
    ] {
        let table = fake_table(&one_cell(field_type, value));
        assert_eq!(
            rows(&table),
            [(Op::Delete, expected.to_owned())],
            "{field_type}"
        );
    }
}

#[test]
fn listed_values_are_never_rounded() {
    for (field_type, value, expected) in [
        ("int", "1.5", "must be a whole number"),
        ("decimal(3,2)", "0.125", "more than 2 decimals"),
        ("decimal(3,2)", "1e999999999", "more than 1 digits before"),
        ("float", "1e39", "out of range"),
        ("date", "2023-02-29", "must be a date"),
        ("timestamp", "\"2024-01-31 00:00:00+02:00\"", "has a zone"),
    ] {
        let report = report(&with_fake(&one_cell(field_type, value)));
        assert!(report.contains(expected), "{report}");
    }
}

#[test]
fn random_rows_follow_their_options() {
    let table = fake_table(
        "row.num = 3, int { min = 7, max = 8 }, string.template = [x], map.size = 2
         date.year.template = [2024], date.month.template = [2], date.day.template = [29]
         schema { fields { a = int, b = date, c { d = \"map<string,int>\" }, e = \"null\" } }",
    );
    let row = r#"7|2024-02-29|{"d":{"x":7}}|NULL"#.to_owned();
    assert_eq!(rows(&table), vec![(Op::Insert, row); 3]);
}

#[test]
fn a_fake_source_cannot_grow_past_the_limits() {
    let columns = String::from_iter((0..2100).map(|n| format!("c{n} = string\n")));
    for (options, limit) in [
        (format!("rows = [{}]", "{},".repeat(2100)), "64 MiB"),
        (
            format!("string.template = [{}]", "x".repeat(40_000)),
            "64 MiB",
        ),
        ("string.length = 1000000".to_owned(), "256 MiB"),
    ] {
        let report = report(&with_fake(&format!(
            "{options}\nschema->fields {{ {columns} }}"
        )));
        assert!(report.contains(limit), "{report}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_of_any_type_gives_rows_or_an_error(
        field_type in "int|float|date|time|timestamp_tz|bytes|decimal\\([0-3],[0-3]\\)|map<int,",
        value in "([-+.:eTZ é]|[0-9]{1,4}|2024-01-31|23:59){0,6}",
    ) {
        let (job, report) = outcome(&with_fake(&one_cell(&field_type, &format!("\"{value}\""))), &[]);
        prop_assert_eq!(job.is_some(), report.is_empty(), "{}", report);
    }
}
