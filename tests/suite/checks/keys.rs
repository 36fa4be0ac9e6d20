//! Two source rows never meet in one target row.

use serde_json::json;

use crate::support::Server::*;
use crate::support::{Database, Job, Server, jar, test_on};

const MEET: &str = "would be one row";

fn parts(server: Server, second: &str) -> Database {
    Database::with(
        server,
        &format!(
            "CREATE TABLE part_0 (id int PRIMARY KEY, label varchar(20)); INSERT INTO part_0 VALUES (1, 'a'), (2, 'b');
             CREATE TABLE part_1 (id int PRIMARY KEY, label varchar(20)); INSERT INTO part_1 VALUES {second}"
        ),
    )
}

fn into_one(source: &Database, target: &Database) -> Job {
    Job::copy_all(source, &["part_0", "part_1"], target).sink("table", "item")
}

test_on!(tables_that_share_a_target_may_not_share_a_key: Postgres, Mysql, Sqlite);
fn tables_that_share_a_target_may_not_share_a_key(server: Server) {
    let source = parts(Mysql, "(1, 'c'), (3, 'd')");
    // The index of a new table finds the collision, and the run's memory that in an old one.
    for target in [
        Database::new(server),
        Database::with_items(server, "(9, 'old')"),
    ] {
        let job = into_one(&source, &target);
        job.run()
            .fails()
            .names(&[MEET, "id = 1", "part_0", "part_1"]);
        job.sink("error_table", "rejects").run().succeeds();
        target.assert_rows(
            "SELECT id, label FROM item WHERE id < 9",
            &["1|a", "2|b", "3|d"],
        );
        target.assert_rows(
            "SELECT row_data FROM rejects",
            &[r#"{"id": "1", "label": "c"}"#],
        );
    }
    source.execute("UPDATE part_1 SET id = 4 WHERE id = 1");
    let target = Database::new(server);
    for _ in 0..2 {
        into_one(&source, &target).run().copies(4);
        target.assert_table("item", &["1|a", "2|b", "3|d", "4|c"]);
    }
}

#[test]
fn names_that_differ_only_in_case_share_a_target() {
    let source = Database::with(
        Postgres,
        r#"CREATE TABLE "Foo" (id int PRIMARY KEY); CREATE TABLE foo (id int PRIMARY KEY);
           INSERT INTO "Foo" VALUES (1); INSERT INTO foo VALUES (1)"#,
    );
    let target = Database::new(Postgres);
    let job = Job::copy_all(&source, &["Foo", "foo"], &target).sink("field_ide", "LOWERCASE");
    job.run().fails().names(&[MEET, "Foo", "foo"]);
}

#[test]
fn a_query_or_a_transform_may_not_repeat_the_key_that_it_inherits() {
    let source = Database::with_items(Postgres, "(1, 'a'), (11, 'b')");
    let target = Database::with_no_items(Postgres);
    let job = Job::copy(&source, "item", &target);
    let query = job
        .clone()
        .source("query", "select id % 10 as id, label from item");
    for job in [
        query.clone(),
        job.sql("select id % 10 as id, label from item"),
    ] {
        job.run().fails().names(&[MEET, "id = 1"]);
    }
    let incremental = query.source("incremental_column", "id");
    incremental.run().finds_a_mistake().names(&["primary_keys"]);
    target.assert_table("item", &[]);
}

#[test]
fn a_table_does_not_vouch_for_the_keys_of_its_heirs() {
    let source = Database::with_items(Postgres, "(1, 'parent')");
    source.execute("CREATE TABLE heir () INHERITS (item); INSERT INTO heir VALUES (1, 'heir')");
    for target in [Database::new(Postgres), Database::with_no_items(Postgres)] {
        Job::copy(&source, "item", &target)
            .run()
            .fails()
            .names(&[MEET, "inherit"]);
    }
}

test_on!(keys_that_a_collation_merges_are_both_named: Postgres, Mysql, Mariadb, Sqlite);
fn keys_that_a_collation_merges_are_both_named(server: Server) {
    let source = Database::with(
        Postgres,
        "CREATE TABLE tag (name varchar(9) PRIMARY KEY, n int); INSERT INTO tag VALUES ('ab', 1), ('c', 2)",
    );
    let target = Database::with(
        server,
        match server {
            Postgres => {
                "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
                 CREATE TABLE tag (name varchar(9) COLLATE loose PRIMARY KEY, n int)"
            }
            Sqlite => "CREATE TABLE tag (name text, n int, PRIMARY KEY (name COLLATE NOCASE))",
            _ => "CREATE TABLE tag (name varchar(9) PRIMARY KEY, n int)",
        },
    );
    let job = Job::copy(&source, "tag", &target);
    job.run().copies(2);
    source.execute("UPDATE tag SET name = 'aB' WHERE n = 1");
    job.run().copies(2);
    target.assert_copy_of(&source, "tag");

    source.execute("INSERT INTO tag VALUES ('AB', 3)");
    job.run().fails().names(&[MEET, "name = aB", "name = AB"]);
    target.execute("DELETE FROM tag");
    for mode in ["APPEND_DATA", "DROP_DATA"] {
        let outcome = job.clone().sink("data_save_mode", mode).run();
        outcome.fails().names(&[MEET, "name = aB", "name = AB"]);
    }
}

test_on!(keys_that_round_to_one_are_both_named: Postgres, Mysql, Mariadb);
fn keys_that_round_to_one_are_both_named(server: Server) {
    let source = Database::with(
        Postgres,
        "CREATE TABLE tick (at timestamp PRIMARY KEY); INSERT INTO tick VALUES ('2024-01-01 10:00:00.1')",
    );
    let ty = if server == Postgres {
        "timestamp(0)"
    } else {
        "datetime"
    };
    let target = Database::with(server, &format!("CREATE TABLE tick (at {ty} PRIMARY KEY)"));
    let job = Job::copy(&source, "tick", &target).sink("batch_size", 1);
    job.run().fails().names(&["would round", "allow_rounding"]);
    let job = job.sink("allow_rounding", true);
    job.run().copies(1);
    target.assert_rows(
        "SELECT count(*) FROM tick WHERE at = '2024-01-01 10:00:00'",
        &["1"],
    );
    source.execute("INSERT INTO tick VALUES ('2024-01-01 10:00:00.2')");
    job.run().fails().names(&[MEET, "10:00:00.1", "10:00:00.2"]);
}

#[test]
fn a_stream_stops_where_one_table_takes_the_key_of_another() {
    let (source, target) = (parts(Mysql, "(3, 'c')"), Database::new(Postgres));
    let job = Job::capture(&source, &["part_0", "part_1"], &target).sink("table", "item");
    let job = job.sink("error_table", "rejects");
    job.catch_up().succeeds();
    source.execute(
        "UPDATE part_0 SET id = 4 WHERE id = 2; INSERT INTO part_1 VALUES (2, 'moved');
         UPDATE part_1 SET label = 'new' WHERE id = 2; DELETE FROM part_1 WHERE id = 3;
         INSERT INTO part_0 VALUES (3, 'back')",
    );
    job.catch_up().succeeds();
    let rows = ["1|a", "2|new", "3|back", "4|b"];
    target.assert_table("item", &rows);
    // A key that is gone again within the batch does no harm.
    source.execute("INSERT INTO part_1 VALUES (1, 'twin'); DELETE FROM part_1 WHERE id = 1");
    job.clone()
        .env("checkpoint.interval", 60_000)
        .catch_up()
        .succeeds();
    target.assert_table("item", &rows);
    source.execute(
        "INSERT INTO part_1 VALUES (1, 'twin'); UPDATE part_1 SET label = 'x' WHERE id = 1",
    );
    job.catch_up().fails().names(&[MEET, "id = 1", "part_1"]);
    target.assert_table("item", &rows);
}

test_on!(a_deferrable_key_may_repeat_within_a_transaction: Postgres, Sqlite);
fn a_deferrable_key_may_repeat_within_a_transaction(server: Server) {
    let create =
        "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, pos int UNIQUE DEFERRABLE, v text)";
    let source = Database::with(PostgresAwkward, create);
    source.execute("INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'a'), (3, 3, 'c')");
    source.log_whole_rows("t");
    let target = Database::with(server, if server == Postgres { create } else { "" });
    let job = Job::capture(&source, &["t"], &target).sink("batch_size", 2);
    job.catch_up().succeeds();
    for change in [
        "UPDATE t SET id = id + 1",
        "UPDATE t SET id = 5 - id",
        "UPDATE t SET pos = pos + 1",
        "BEGIN; SET CONSTRAINTS ALL DEFERRED; UPDATE t SET id = 2 WHERE pos = 2; INSERT INTO t VALUES (2, 9, 'z');
         UPDATE t SET id = 7 WHERE pos = 2; DELETE FROM t WHERE pos = 3; COMMIT",
        // This is more than is held in memory.
        "INSERT INTO t SELECT n, n, repeat('x', 1500) FROM generate_series(100, 4000) n; UPDATE t SET id = id + 1",
    ] {
        source.execute(change);
        let job = job.clone().sink("batch_size", if change.contains("repeat") { 5000 } else { 2 });
        job.catch_up().succeeds();
        target.assert_copy_of(&source, "t");
    }
}

#[test]
fn a_keyless_delete_tells_json_numbers_apart() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE t (doc json); INSERT INTO t VALUES ('1'), ('1.0')",
    );
    let target = Database::new(Mysql);
    let job = Job::capture(&source, &["t"], &target);
    job.catch_up().succeeds();
    source.execute("DELETE FROM t WHERE json_type(doc) = 'DOUBLE'");
    job.catch_up().succeeds();
    target.assert_table("t", &["1"]);
    target.execute("DELETE FROM t; INSERT INTO t VALUES ('1.0')");
    job.sinkc("verify", &[])
        .fails()
        .prints(&["1 missing, 1 extra"]);
}

#[test]
fn without_savepoints_changes_keep_their_order() {
    let create = "CREATE TABLE item (id int PRIMARY KEY, label varchar(20) UNIQUE)";
    let (source, target) = (
        Database::with(Mysql, create),
        Database::with(Postgres, create),
    );
    source.execute("INSERT INTO item VALUES (1, 'a'), (2, 'b')");
    let job = Job::capture(&source, &["item"], &target)
        .exactly_once()
        .sink("use_jdbc_driver", true)
        .sink(
            "xa_data_source_class_name",
            "org.postgresql.xa.PGXADataSource",
        )
        .env("jars", json!(jar("postgresql")));
    job.catch_up().succeeds();
    source.execute(
        "BEGIN; UPDATE item SET label = 'x' WHERE id = 1; UPDATE item SET label = 'a' WHERE id = 2;
         UPDATE item SET label = 'y' WHERE id = 1; COMMIT",
    );
    job.catch_up().succeeds();
    target.assert_table("item", &["1|y", "2|a"]);
}

#[test]
fn a_row_that_a_condition_drops_does_not_delete_another_tables() {
    let (source, target) = (
        parts(PostgresAwkward, "(1, 'hidden')"),
        Database::new(Sqlite),
    );
    let job = Job::capture(&source, &["part_0", "part_1"], &target)
        .sql("select * from dual where label <> 'hidden'")
        .sink("table", "item");
    job.catch_up().fails().names(&["REPLICA IDENTITY FULL"]);
    source.log_whole_rows("part_0");
    source.log_whole_rows("part_1");
    job.catch_up().succeeds();
    source.execute("UPDATE part_1 SET id = 2; DELETE FROM part_1");
    job.catch_up().succeeds();
    target.assert_table("item", &["1|a", "2|b"]);
}
