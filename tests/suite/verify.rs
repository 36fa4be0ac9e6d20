//! `sinkc verify`.

use crate::support::Server::*;
use crate::support::{Database, Job, Outcome, Server, test_on};

fn verify(job: &Job) -> Outcome {
    job.sinkc("verify", &[])
}

fn repair(job: &Job) -> Outcome {
    job.sinkc("verify", &["--repair"])
}

test_on!(it_lists_and_mends_just_the_rows_that_differ: Postgres, Mysql, Sqlite);
fn it_lists_and_mends_just_the_rows_that_differ(server: Server) {
    let (source, target) = (
        Database::with_numbered_items(Mariadb, 1..=900),
        Database::new(server),
    );
    let job = Job::copy(&source, "item", &target)
        .sql("select id as number, upper(label) as label, uuid() as tag from item where id > 1");
    let job = job
        .sink("data_save_mode", "DROP_DATA")
        .env("parallelism", 2);
    let lack = if server == Sqlite {
        "no database file"
    } else {
        "does not exist"
    };
    verify(&job).fails().names(&[lack]);
    job.run().succeeds();
    verify(&job)
        .succeeds()
        .prints(&["899 rows, 0 missing, 0 extra, 0 different"])
        .names(&["tag is not compared"]);

    target.execute(
        "DELETE FROM item WHERE number = 2; INSERT INTO item VALUES (1, 'x', ''); UPDATE item SET label = 'row-3' WHERE number = 3;
         UPDATE item SET label = 'ROW-4 ' WHERE number = 4; UPDATE item SET label = NULL WHERE number = 5; UPDATE item SET tag = 'untouched'",
    );
    let lines = [
        "number = 2\n",
        "number = 1\n",
        r#"number = 3; label is "row-3", not "ROW-3""#,
        "label is NULL",
        "1 missing, 1 extra, 3 different",
    ];
    verify(&job).fails().prints(&lines);
    repair(&job).succeeds().prints(&["All are repaired"]);
    target.assert_rows(
        "SELECT number, label FROM item WHERE number < 6",
        &["2|ROW-2", "3|ROW-3", "4|ROW-4", "5|ROW-5"],
    );
    target.assert_rows(
        "SELECT count(*) FROM item WHERE tag = 'untouched'",
        &["895"],
    );
    verify(&job).succeeds();
}

#[test]
fn it_notices_what_writing_itself_has_altered() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE item (id int PRIMARY KEY, n numeric, at timestamp); INSERT INTO item VALUES (1, 1.25, NULL), (2, 1.50, '2024-01-01 00:00:00.6')",
    );
    let target = Database::with(
        Postgres,
        "CREATE TABLE item (id bigint PRIMARY KEY, n decimal(9,1), at timestamp(0), own int DEFAULT 7)",
    );
    let job = Job::copy(&source, "item", &target).sink("allow_rounding", true);
    job.run().copies(2);
    verify(&job)
        .fails()
        .prints(&[r#"id = 1; n is "1.3", not "1.25""#, "id = 2; at is"]);
}

#[test]
fn a_blob_in_a_column_without_a_type_is_compared() {
    let table = "CREATE TABLE item (id int PRIMARY KEY, value);";
    let rows = "INSERT INTO item VALUES (1, x'00ff'), (2, 'text')";
    let source = Database::with(Sqlite, &format!("{table} {rows}"));
    let target = Database::with(Sqlite, table);
    let job = Job::copy(&source, "item", &target);
    job.run().copies(2);
    verify(&job).succeeds();
    target.execute("UPDATE item SET value = x'00fe' WHERE id = 1");
    verify(&job).fails().prints(&["id = 1; value is"]);
}

#[test]
fn keys_are_compared_exactly_whatever_the_collations() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE item (code text PRIMARY KEY); INSERT INTO item VALUES ('a'), ('B'), ('é')",
    );
    let target = Database::with(
        Mysql,
        "CREATE TABLE item (code varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY); INSERT INTO item VALUES ('A'), ('B'), ('e')",
    );
    let job = Job::copy(&source, "item", &target);
    repair(&job).succeeds().prints(&["2 missing, 2 extra"]);
    target.assert_copy_of(&source, "item");
}

#[test]
fn rows_without_a_key_are_counted_and_doubled_ones_found() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE item (id int, label varchar(20)); INSERT INTO item VALUES (1, 'a'), (1, 'a'), (2, NULL)",
    );
    let target = Database::with_keyless_items(Postgres);
    target.execute("INSERT INTO item VALUES (1, 'a'), (2, NULL), (2, NULL), (2, NULL)");
    let job = Job::copy(&source, "item", &target);
    repair(&job)
        .succeeds()
        .prints(&["2 times", "1 missing, 2 extra"]);
    target.assert_copy_of(&source, "item");
    repair(
        &job.sink("primary_keys", ["id"])
            .sink("support_upsert_by_query_primary_key_exist", true),
    )
    .succeeds()
    .prints(&["0 missing, 1 extra"]);
    target.assert_table("item", &["1|a", "2|NULL"]);
}

#[test]
fn a_repair_keeps_the_rows_of_other_runs() {
    let (source, target) = (
        Database::with_numbered_items(Postgres, 1..=3),
        Database::with_items(Postgres, "(1, 'old')"),
    );
    repair(&Job::copy(&source, "item", &target).source("where_condition", "where id > 1"))
        .fails()
        .prints(&["but 1 extra"]);
    target.assert_table("item", &["1|old", "2|row-2", "3|row-3"]);
}

#[test]
fn a_streams_tables_are_mended_in_the_order_of_their_foreign_keys() {
    let tables = "CREATE TABLE a_child (id int PRIMARY KEY, parent int); CREATE TABLE parent (id int PRIMARY KEY);";
    let source = Database::with(
        PostgresAwkward,
        &format!("{tables} INSERT INTO parent VALUES (1); INSERT INTO a_child VALUES (1, 1)"),
    );
    let target = Database::with(
        Postgres,
        &format!(
            "{tables} ALTER TABLE a_child ADD FOREIGN KEY (parent) REFERENCES parent; INSERT INTO parent VALUES (2); INSERT INTO a_child VALUES (2, 2)"
        ),
    );
    repair(&Job::capture(&source, &["a_child", "parent"], &target)).succeeds();
    ["a_child", "parent"]
        .into_iter()
        .for_each(|table| target.assert_copy_of(&source, table));
    assert_eq!(source.slots(), [""; 0]);
}
