//! Rows that travel alone, and that are sent in slices.

use crate::support::Server::*;
use crate::support::{Database, Family, Job, Server, test_on};

const SUMMARY: &str = "SELECT id, md5(words), md5(content), label FROM page ORDER BY id";

/// Each twelve bytes have a character of three, and several that a loader must escape.
fn pages(server: Server) -> Database {
    let (columns, unit, bytes) = match server.family() {
        Family::Postgres => (
            "words text, content bytea",
            r"E'a\t€\\\n''b,c\r'",
            r"'\x005c0a09ff'::bytea",
        ),
        _ => (
            "words longtext, content longblob",
            r"'a\t€\\\n''b,c\r'",
            "x'005c0a09ff'",
        ),
    };
    let many = |times: u32| match server.family() {
        Family::Postgres => format!("decode(repeat(encode({bytes}, 'hex'), {times}), 'hex')"),
        _ => format!("repeat({bytes}, {times})"),
    };
    Database::with(server, &format!(
        "CREATE TABLE page (id int PRIMARY KEY, {columns}, label varchar(9));
         INSERT INTO page VALUES (1, {unit}, {bytes}, 'small'), (2, repeat({unit}, 1500000), NULL, 'words'), (3, '', {bytes}, NULL),
           (4, {unit}, {}, 'content'), (5, NULL, NULL, 'last')", many(3_500_000)))
}

test_on!(from_postgres: Postgres, Mysql);
fn from_postgres(target: Server) {
    are_loaded_and_upserted_among_small_ones(Postgres, target);
}

test_on!(from_mysql: Postgres, Mysql);
fn from_mysql(target: Server) {
    are_loaded_and_upserted_among_small_ones(Mysql, target);
}

fn are_loaded_and_upserted_among_small_ones(source: Server, target: Server) {
    let (source, target) = (pages(source), Database::new(target));
    let (job, expected) = (
        Job::copy(&source, "page", &target).env("parallelism", 2),
        source.rows(SUMMARY),
    );
    for _ in 0..2 {
        job.run().copies(5);
        assert_eq!(target.rows(SUMMARY), expected);
        target.execute("UPDATE page SET words = 'stale', content = NULL");
    }
}

test_on!(are_streamed_among_small_ones: PostgresAwkward, Mysql);
fn are_streamed_among_small_ones(server: Server) {
    let (source, target) = (pages(server), Database::new(Postgres));
    source.execute("CREATE TABLE later AS SELECT * FROM page; DELETE FROM page");
    let job = Job::capture(&source, &["page"], &target).env("parallelism", 2);
    job.catch_up().succeeds();
    source.execute(
        "INSERT INTO page SELECT * FROM later ORDER BY id;
         UPDATE page SET label = 'changed' WHERE id < 3; UPDATE page SET id = 40 WHERE id = 4",
    );
    job.catch_up().succeeds();
    assert_eq!(target.rows(SUMMARY), source.rows(SUMMARY));
}
