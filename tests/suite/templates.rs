//! Target names: placeholders over many tables, prefixes, schemas and `field_ide`.

use serde_json::json;

use crate::support::Server::*;
use crate::support::{Database, Job, Server, test_on, unique_name};

fn two_tables(schema: &str) -> Database {
    let sql = format!(
        "CREATE SCHEMA {schema};
         CREATE TABLE {schema}.north (id int PRIMARY KEY, label text NOT NULL UNIQUE);
         CREATE TABLE {schema}.south (id int PRIMARY KEY, label text NOT NULL UNIQUE);
         INSERT INTO {schema}.north VALUES (1, 'n1'), (2, 'n2');
         INSERT INTO {schema}.south VALUES (2, 's2'), (3, 's3')"
    );
    Database::with(Postgres, &sql)
}

fn copy_both(source: &Database, schema: &str, target: &Database) -> Job {
    let entry = |table| json!({ "table_path": format!("{schema}.{table}") });
    Job::between(source, target).source("table_list", ["north", "south"].map(entry))
}

#[test]
fn the_option_pages_table_list_example() {
    let schema = unique_name();
    let source = two_tables(&schema);
    let target = Database::absent_named(Mysql, format!("{schema}_test"));
    let job = copy_both(&source, &schema, &target)
        .sink("url", Mysql.url())
        .sink("database", "${schema_name}_test")
        .sink("table", "${table_name}_test")
        .sink("primary_keys", ["${primary_key}"]);
    job.run().copies(4);
    target.assert_table("north_test", &["1|n1", "2|n2"]);
    target.assert_table("south_test", &["2|s2", "3|s3"]);
    assert!(target.indexes("south_test").contains(&"primary(id)".into()));
}

#[test]
fn tables_of_several_databases_go_to_a_database_each() {
    let first = Database::with_items(Mysql, "(1, 'first')");
    let second = Database::with(
        Mysql,
        "CREATE TABLE Bucket (n int); INSERT INTO Bucket VALUES (2)",
    );
    let [first_copy, second_copy] = [&first, &second]
        .map(|source| Database::absent_named(Postgres, format!("{}_test", source.name)));
    let paths = [first.table_path("item"), second.table_path("Bucket")];
    let job = Job::between(&first, &first_copy)
        .source(
            "table_list",
            paths.map(|path| json!({ "table_path": path })),
        )
        .sink("url", Postgres.url())
        .sink("database", "${database_name}_test")
        .sink("table", "${schema_name:public}.${table_name}_test")
        .sink("primary_keys", ["${primary_key}"]);
    let warning_of_no_key = ["Bucket", "primary_key"];
    job.run().copies(2).names(&warning_of_no_key);
    first_copy.assert_table("item_test", &["1|first"]);
    second_copy.assert_table("Bucket_test", &["2"]);
}

#[test]
fn schema_prefix_and_suffix_shape_the_name() {
    let (source, target) = (two_tables("sales"), Database::new(Postgres));
    let job = copy_both(&source, "sales", &target);
    let templated = job.sink("table", "${schema_name}.tt_${table_name}_sink");
    templated.run().copies(4);
    let wrapped = templated
        .sink("schema", "archive")
        .sink("tablePrefix", "old_")
        .sink("tableSuffix", "_v1");
    wrapped.run().copies(4);
    for table in ["sales.tt_south_sink", "archive.old_tt_south_sink_v1"] {
        target.assert_rows(&format!("SELECT * FROM {table}"), &["2|s2", "3|s3"]);
    }
}

#[test]
fn custom_sql_sees_every_placeholder_and_runs_once_per_distinct_text() {
    let source = two_tables("sales");
    let target = Database::with(Postgres, "CREATE TABLE log (line text)");
    let log = |line: &str| {
        target.execute("DELETE FROM log");
        let job = copy_both(&source, "sales", &target)
            .sink("data_save_mode", "CUSTOM_PROCESSING")
            .sink("custom_sql", format!("insert into log values ('{line}')"));
        job.run().copies(4);
    };
    let database = &source.name;
    log("${schema_full_name}");
    target.assert_holds("log", &[format!("{database}.sales")]);
    log("${table_full_name} ${primary_key} ${unique_key} ${field_names}");
    let line = |table| format!("{database}.sales.{table} id label id,label");
    target.assert_holds("log", &["north", "south"].map(line));
}

#[test]
fn a_query_is_filled_in_for_each_table() {
    let source = two_tables("sales");
    let target = Database::with(Postgres, "CREATE TABLE o (origin text, id int, label text)");
    let job = copy_both(&source, "sales", &target)
        .sink_query("insert into o (origin, ${field_names}) values ('${table_name}', ?, ?)");
    job.run().copies(4);
    let expected = ["north|1|n1", "north|2|n2", "south|2|s2", "south|3|s3"];
    target.assert_table("o", &expected);
}

test_on!(several_tables_merge_into_one_that_is_emptied_once: Postgres, Mysql);
fn several_tables_merge_into_one_that_is_emptied_once(server: Server) {
    let (source, target) = (two_tables("sales"), Database::new(server));
    let job = copy_both(&source, "sales", &target)
        .env("parallelism", 2)
        .sink("table", "merged")
        .sink("primary_keys", ["id"])
        .sink("data_save_mode", "DROP_DATA");
    for _created_then_emptied in 0..2 {
        job.run().succeeds();
        target.assert_rows("SELECT id FROM merged", &["1", "2", "3"]);
        target.execute("INSERT INTO merged VALUES (9, 'stale')");
    }
}

test_on!(field_ide_recases_the_table_and_its_columns: Postgres, Mysql);
fn field_ide_recases_the_table_and_its_columns(server: Server) {
    let source = Database::with(
        Sqlite,
        "CREATE TABLE Mixed (RowKey int PRIMARY KEY, userName text);
         CREATE INDEX by_name ON Mixed (userName);
         INSERT INTO Mixed VALUES (1, 'Ann')",
    );
    let target = Database::new(server);
    for (case, table, key, column) in [
        ("UPPERCASE", "MIXED", "ROWKEY", "USERNAME"),
        ("LOWERCASE", "mixed", "rowkey", "username"),
        ("ORIGINAL", "Mixed", "RowKey", "userName"),
    ] {
        let job = Job::copy(&source, "Mixed", &target)
            .sink("field_ide", case)
            .sink("primary_keys", ["RowKey"]);
        for _load_then_upsert in 0..2 {
            job.run().copies(1);
        }
        assert_eq!(target.tables(), [table]);
        assert_eq!(target.columns(table), [key, column]);
        target.assert_table(table, &["1|Ann"]);
        target.execute(&format!("DROP TABLE \"{table}\""));
    }
}
