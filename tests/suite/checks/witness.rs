//! `verify` shares none of a copy's assumptions.

use crate::support::Server::*;
use crate::support::{Database, Job};

#[test]
fn it_counts_rows_before_their_keys_fold_them() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE part_0 (id int PRIMARY KEY, label varchar(20)); INSERT INTO part_0 VALUES (1, 'a'), (2, 'b');
         CREATE TABLE part_1 LIKE part_0; INSERT INTO part_1 VALUES (1, 'c'), (3, 'd')",
    );
    let target = Database::with_items(Postgres, "(1, 'c'), (2, 'b'), (3, 'd')");
    let job = Job::copy_all(&source, &["part_0", "part_1"], &target).sink("table", "item");
    let found = [
        "repeated in the source",
        "id = 1",
        "4 rows",
        "1 with a repeated key",
    ];
    job.sinkc("verify", &[]).fails().prints(&found);
    job.sinkc("verify", &["--repair"])
        .fails()
        .prints(&["Nothing is repaired"]);
}

/// Each is what a copy that trusted its key, its target, its source or its log would leave.
#[test]
fn it_finds_each_kind_of_wrong_table() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE t (at timestamp PRIMARY KEY, amount numeric, body text);
         INSERT INTO t VALUES ('2024-01-01 10:00:00.1', 9.9999, 'b,a,b'), ('2024-01-01 10:00:00.2', 1, '2')",
    );
    let target = Database::with(
        Postgres,
        "CREATE TABLE t (at timestamp, amount numeric, body text)",
    );
    let job = Job::copy(&source, "t", &target).sink("data_save_mode", "DROP_DATA");
    let cases = [
        (
            "DELETE FROM t WHERE amount > 1; UPDATE t SET at = at::timestamp(0)",
            "2 missing, 1 extra",
        ),
        (
            "UPDATE t SET amount = round(amount, 2)",
            r#"amount is "10", not "9.9999""#,
        ),
        ("UPDATE t SET body = 'a,b' WHERE amount > 1", "1 different"),
        ("INSERT INTO t SELECT * FROM t", "2 extra"),
        ("DELETE FROM t", "2 missing"),
    ];
    for (harm, finding) in cases {
        job.run().copies(2);
        job.sinkc("verify", &[]).succeeds();
        target.execute(harm);
        job.sinkc("verify", &[]).fails().prints(&[finding]);
    }
}

#[test]
fn it_reads_a_wall_clock_time_in_the_zone_that_it_was_written_in() {
    let create = "CREATE TABLE tick (at timestamp PRIMARY KEY)";
    let [source, target] = [Postgres, Mysql].map(|server| Database::with(server, create));
    source.execute("INSERT INTO tick VALUES ('2024-01-01 10:00:00')");
    let job = Job::copy(&source, "tick", &target);
    job.run().copies(1);
    job.sinkc("verify", &[]).succeeds();
    target.execute("UPDATE tick SET at = at + INTERVAL 8 HOUR");
    job.sinkc("verify", &[])
        .fails()
        .prints(&["1 missing, 1 extra"]);
}
