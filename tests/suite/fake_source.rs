//! FakeSource and the Console sink.

use serde_json::json;

use crate::support::Server::*;
use crate::support::{Database, Job, Server, test_on};

#[test]
fn console_prints_each_row_with_its_table_and_kind() {
    let job = Job::fake(r#"{ table = "shop.fruit", fields { id = int, name = string } }"#).rows([
        ("INSERT", json!([1, "apple"])),
        ("UPDATE_BEFORE", json!([1, "apple"])),
        ("UPDATE_AFTER", json!({ "id": 1, "name": "pear" })),
        ("DELETE", json!([1, "pear"])),
    ]);
    let outcome = job.env("parallelism", 2).run().succeeds();
    let lines: Vec<_> = outcome
        .stdout
        .lines()
        .filter(|line| line.contains("fruit"))
        .collect();
    let expected = [
        ("+I", "1, apple"),
        ("-U", "1, apple"),
        ("+U", "1, pear"),
        ("-D", "1, pear"),
    ];
    assert_eq!(lines.len(), expected.len(), "{outcome}");
    for (line, (kind, values)) in lines.iter().zip(expected) {
        assert!(line.contains(kind) && line.contains(values), "{outcome}");
    }
}

test_on!(every_type_of_a_job_file_arrives: Postgres, Mysql, Sqlite);
fn every_type_of_a_job_file_arrives(server: Server) {
    let schema = r#"{ table = "kinds", fields {
        flag = boolean, tiny = tinyint, small = smallint, mid = int, big = bigint, single = float,
        wide = double, exact = "decimal(38,18)", word = string, raw = bytes, day = date,
        clock = time, moment = timestamp, list = "array<int>", pairs = "map<string,int>",
        nested { n = int } } }"#;
    let rows = r#"[{ kind = INSERT, fields = [true, -128, -32768, -2147483648,
        -9223372036854775808, 0.5, 0.25, 99999999999999999999.999999999999999999, "Zoë 🦀", "AP8=",
        "0001-01-01", "23:59:59.999999", "9999-12-31T23:59:59.999999", [7], { k = 8 }, { n = 9 }] }]"#;
    let target = Database::new(server);
    let job = Job::fake(schema).source_hocon("rows", rows);
    job.writing_to(&target).run().copies(1);
    target.assert_rows(
        "SELECT tiny, small, mid, big, single, wide, exact, word, raw, day, clock, moment
         FROM kinds WHERE flag",
        &["-128|-32768|-2147483648|-9223372036854775808|0.5|0.25|\
           99999999999999999999.999999999999999999|Zoë 🦀|\\x00ff|\
           0001-01-01|23:59:59.999999|9999-12-31 23:59:59.999999"],
    );
    let list = if server == Postgres { "{7}" } else { "[7]" };
    let structures = target
        .rows("SELECT list, pairs, nested FROM kinds")
        .concat();
    let expected = format!(r#"{list}|{{"k":8}}|{{"n":9}}"#);
    assert_eq!(structures.replace(' ', ""), expected);
}

#[test]
fn random_rows_follow_their_options_for_each_reader() {
    let target = Database::new(Sqlite);
    let job =
        Job::fake(r#"{ table = "dice", fields { pips = int, side = tinyint, name = string } }"#)
            .env("parallelism", 2)
            .source("row.num", 200)
            .source("split.num", 3)
            .source("int.min", 1)
            .source("int.max", 4)
            .source("tinyint.template", [10, 20])
            .source("string.length", 8);
    job.writing_to(&target).run().copies(400);
    target.assert_rows("SELECT count(*) FROM dice", &["400"]);
    target.assert_rows("SELECT DISTINCT pips FROM dice", &["1", "2", "3"]);
    target.assert_rows("SELECT DISTINCT side FROM dice", &["10", "20"]);
    target.assert_rows("SELECT DISTINCT length(name) FROM dice", &["8"]);
}

#[test]
fn tables_configs_gives_each_table_its_schema_and_keys() {
    let tables = r#"[
        { schema { table = "db.keyed"
            columns = [{ name = id, type = bigint, nullable = false },
                       { name = code, type = string, columnLength = 8 }]
            primaryKey { name = pk, columnNames = [id] }
            constraintKeys = [{ constraintName = u, constraintType = UNIQUE_KEY,
                                constraintColumns = [{ columnName = code }] }] }
          rows = [{ kind = INSERT, fields = [1, "a"] }, { kind = INSERT, fields = [2, "b"] }] }
        { schema { table = "db.plain", fields { n = int } }, row.num = 2, int.template = [5] }]"#;
    let target = Database::new(Postgres);
    let job = Job::fake("null").source_hocon("tables_configs", tables);
    job.writing_to(&target).run().succeeds();
    target.assert_table("keyed", &["1|a", "2|b"]);
    target.assert_table("plain", &["5", "5"]);
    assert_eq!(target.indexes("keyed"), ["primary(id)", "unique(code)"]);
    assert_eq!(
        target.column_types("keyed"),
        ["bigint", "character varying(8)"]
    );
}

#[test]
fn a_field_that_does_not_fit_its_type_refuses() {
    let job = Job::fake("{ fields { age = tinyint } }").rows([("INSERT", json!([4711]))]);
    job.run().refuses().names(&["age", "4711"]);
}
