//! A stream says what it is waiting for, and how far it is.

use crate::support::Server::*;
use crate::support::{Cue, Database, Job, Proxy, Server, test_on};

test_on!(a_locked_target_is_named: Postgres, Mysql, Sqlite);
fn a_locked_target_is_named(server: Server) {
    let (source, target) = (
        Database::with_items(Mysql, "(1, 'a')"),
        Database::new(server),
    );
    let job = Job::capture(&source, &["item"], &target);
    let (stream, monitor) = job.start_monitored();
    let (stream, blocker) = (stream.says("following the changes"), target.session());
    let (lock, words) = match server {
        Postgres => ("BEGIN; LOCK item", "item"),
        Mysql => ("LOCK TABLES item WRITE", "metadata lock"),
        _ => ("BEGIN IMMEDIATE", "lock"),
    };
    blocker.execute(lock).unwrap();
    source.execute("INSERT INTO item VALUES (2, 'b')");
    let stream = stream
        .says("s so far, for")
        .reaches(|| monitor.complains_of(words));
    if server == Postgres {
        stream
            .terminate()
            .succeeds()
            .names(&["checkpoint is given up"]);
        drop(blocker);
        job.catch_up().succeeds();
    } else {
        drop(blocker);
        stream
            .mirrors(&source, "item", &target)
            .reaches(|| monitor.is_healthy())
            .kill();
    }
    target.assert_copy_of(&source, "item");
}

/// A source, another database on its server that has a transaction open, and a target.
fn with_slots_held_up() -> [Database; 3] {
    let source = Database::with_items(PostgresFragile, "(1, 'a')");
    let other = Database::with_no_items(PostgresFragile);
    other.execute("BEGIN; INSERT INTO item VALUES (1, 'a')");
    [source, other, Database::new(Sqlite)]
}

#[test]
fn a_transaction_that_holds_up_a_new_slot_is_named() {
    let _own = PostgresFragile.reserve();
    let [source, other, target] = with_slots_held_up();
    let (stream, monitor) = Job::capture(&source, &["item"], &target)
        .source("connection_check_timeout_sec", 4)
        .start_monitored();
    let stream = stream
        .says(&other.rows("SELECT pg_backend_pid()")[0])
        .reaches(|| monitor.complains_of(&other.name));
    assert!(!stream.log().contains("no answer"), "{}", stream.log());
    other.execute("COMMIT");
    stream
        .mirrors(&source, "item", &target)
        .terminate()
        .succeeds();
}

#[test]
fn a_slot_that_a_killed_process_was_creating_is_created_again() {
    let _own = PostgresFragile.reserve();
    let [source, other, target] = with_slots_held_up();
    let job = Job::capture(&source, &["item"], &target);
    let creators = || {
        source.rows("SELECT active_pid FROM pg_replication_slots WHERE database = current_database() AND active")
    };
    job.start().reaches(|| !creators().is_empty()).kill();
    let first = creators();
    let stream = job.start().reaches(|| creators() != first);
    other.execute("COMMIT");
    let stream = stream.says("following the changes");
    source.execute("INSERT INTO item VALUES (2, 'b')");
    stream
        .mirrors(&source, "item", &target)
        .terminate()
        .succeeds();
}

test_on!(a_frozen_source_is_noticed_within_twice_the_timeout: MysqlFragile, PostgresFragile);
fn a_frozen_source_is_noticed_within_twice_the_timeout(server: Server) {
    let _own = server.reserve();
    let (source, target) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Sqlite),
    );
    let proxy = Proxy::new(server, Cue::FreezeAt("never sent"));
    let job = Job::capture(&source, &["item"], &target).source("url", proxy.url(&source));
    let stream = job.source("connection_check_timeout_sec", 2).follow();
    proxy.freeze();
    // It may have been waiting for the log, or connecting.
    let log = stream.says("; restarting").log();
    assert!(
        log.contains("no answer in 4s") || log.contains("no answer in 2s"),
        "{log}"
    );
}

test_on!(a_source_that_freezes_while_its_log_is_opened_is_noticed: MysqlFragile, PostgresFragile);
fn a_source_that_freezes_while_its_log_is_opened_is_noticed(server: Server) {
    let _own = server.reserve();
    let source = Database::with_items(server, "(1, 'a')");
    let requests: &[&str] = match server {
        MysqlFragile => &[
            "@@max_allowed_packet",
            "@@enable_insert_strict",
            "@@local_infile",
            "heartbeat_period",
        ],
        _ => &[
            "IDENTIFY_SYSTEM",
            "CREATE_REPLICATION_SLOT",
            "DROP_REPLICATION_SLOT",
            "START_REPLICATION",
        ],
    };
    for request in requests {
        let (proxy, target) = (
            Proxy::new(server, Cue::SwallowOnce(request)),
            Database::new(Sqlite),
        );
        let job = Job::capture(&source, &["item"], &target).source("url", proxy.url(&source));
        let job = job.source("connection_check_timeout_sec", 1);
        let stream = job.start().reaches(|| proxy.has_struck());
        // The first request of its kind may be the compiler's, which does not try again.
        match stream.until_it_says("following the changes") {
            Ok(stream) => stream
                .says("no answer in 1s")
                .mirrors(&source, "item", &target)
                .kill(),
            Err(outcome) => drop(outcome.fails().names(&["no answer in 1s"])),
        }
        job.sinkc("reset", &[]).succeeds();
    }
}

test_on!(status_tells_the_lag_in_words: PostgresAwkward, Mysql);
fn status_tells_the_lag_in_words(server: Server) {
    let (source, target) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Postgres),
    );
    let job = Job::capture(&source, &["item"], &target);
    let stream = job.follow();
    job.sinkc("status", &[]).succeeds().prints(&[
        ": following changes",
        "caught up",
        "item: copied",
    ]);
    stream.terminate().succeeds();
    source.execute("INSERT INTO item VALUES (2, 'b'); ALTER TABLE item DROP COLUMN label; INSERT INTO item VALUES (3)");
    job.sinkc("status", &[])
        .succeeds()
        .prints(&["behind by", "UTC"]);
    job.catch_up().exits(3);
    job.sinkc("status", &[])
        .succeeds()
        .prints(&["stopped by", "schema"]);
}
