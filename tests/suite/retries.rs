//! Jobs without `is_exactly_once`, when a server goes away or falls silent.

use crate::support::Server::*;
use crate::support::{Cue, Database, Job, Proxy, Server, test_on};

fn job(source: &Database, target: &Database) -> Job {
    Job::copy(source, "item", target).env("job.retry.interval.seconds", 0)
}

test_on!(a_job_restarts_only_where_that_doubles_nothing: Postgres, Mysql);
fn a_job_restarts_only_where_that_doubles_nothing(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let (keyless, keyed) = (Database::with_keyless_items, Database::with_no_items);
    type Create = fn(Server) -> Database;
    let cases: [(Create, _, _); 5] = [
        (keyed, "APPEND_DATA", true),
        (Database::new, "APPEND_DATA", true),
        (keyless, "DROP_DATA", true),
        (keyless, "APPEND_DATA", false),
        (keyed, "ERROR_WHEN_DATA_EXISTS", false),
    ];
    for (target, mode, restarts) in cases {
        let (target, proxy) = (target(server), Proxy::new(server, Cue::LoseCommitReply));
        let job = job(&source, &target).sink("url", proxy.url(&target));
        let outcome = job.sink("data_save_mode", mode).sink("batch_size", 5).run();
        if restarts {
            outcome.copies(10).names(&["restarting (1 of 3)"]);
            target.assert_copy_of(&source, "item");
        } else {
            outcome.fails().never_shows("restarting");
            // Appended rows have one commit, whose reply was lost.
            assert_eq!(
                target.count("item"),
                if mode == "APPEND_DATA" { 10 } else { 5 }
            );
        }
    }
}

#[test]
fn restarts_end_after_job_retry_times() {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let (target, proxy) = (
        Database::with_no_items(Postgres),
        Proxy::new(Postgres, Cue::CutAt("row-")),
    );
    let job = job(&source, &target)
        .sink("url", proxy.url(&target))
        .env("job.retry.times", 2);
    job.run().fails().names(&["restarting (2 of 2)"]);
    assert_eq!(proxy.strikes(), 3);
}

test_on!(a_connection_that_died_while_idle_is_replaced: Postgres, Mysql);
fn a_connection_that_died_while_idle_is_replaced(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=2);
    let target = Database::with_no_items(server);
    let job = job(&source, &target)
        .env("job.retry.times", 0)
        .sink("batch_size", 1);
    // Each row is a chunk of its own, and takes three seconds.
    let job = job
        .env("read_limit.rows_per_second", 1)
        .env("read_limit.bytes_per_second", 6);
    let running = job.start().reaches(|| target.count("item") == 1);
    target.end_sessions();
    running.finish().copies(2);
    target.assert_copy_of(&source, "item");
}

test_on!(a_silent_sink_is_noticed: Postgres, Postgres95, Mysql, Mariadb);
fn a_silent_sink_is_noticed(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let through = |proxy: &Proxy, target| {
        let job = job(&source, target).sink("url", proxy.url(target));
        job.sink("connection_check_timeout_sec", 2)
    };
    let (target, proxy) = (
        Database::with_no_items(server),
        Proxy::new(server, Cue::FreezeAt("row-")),
    );
    through(&proxy, &target)
        .env("job.retry.times", 0)
        .run()
        .fails()
        .names(&["no answer"]);

    // Here the server still takes new connections.
    let proxy = Proxy::new(server, Cue::SwallowOnce("commit"));
    through(&proxy, &target)
        .run()
        .copies(10)
        .names(&["no answer", "restarting"]);
    target.assert_copy_of(&source, "item");
}

test_on!(a_silent_source_is_noticed: Postgres, Mysql);
fn a_silent_source_is_noticed(server: Server) {
    let (source, target) = (
        Database::with_numbered_items(server, 1..=10),
        Database::new(Sqlite),
    );
    let snapshot = if server == Postgres {
        "COPY ("
    } else {
        "CONSISTENT SNAPSHOT"
    };
    let proxy = Proxy::new(server, Cue::SwallowOnce(snapshot));
    let job = job(&source, &target).source("url", proxy.url(&source));
    job.source("connection_check_timeout_sec", 2)
        .run()
        .copies(10)
        .names(&["no answer"]);
    target.assert_copy_of(&source, "item");
}

test_on!(a_slow_server_is_not_taken_for_a_silent_one: Postgres, Postgres95, Mysql, Mariadb);
fn a_slow_server_is_not_taken_for_a_silent_one(server: Server) {
    // The reader waits for the writer, with more rows than fit in between.
    let source = Database::with(
        Postgres,
        "CREATE TABLE page (id int PRIMARY KEY, body text);
         INSERT INTO page SELECT n, repeat('x', 100000) FROM generate_series(1, 400) n",
    );
    let target = Database::with(server, "CREATE TABLE page (id int, slept text)");
    let sleep = if server.scheme() == "postgresql" {
        "pg_sleep"
    } else {
        "sleep"
    };
    let job = Job::copy(&source, "page", &target)
        .env("job.retry.times", 0)
        .source("connection_check_timeout_sec", 2)
        .sink("connection_check_timeout_sec", 2)
        .sink_query(&format!(
            "insert into page select :id, concat({sleep}(case :id when 1 then 7 else 0 end))"
        ));
    job.run().copies(400);
    assert_eq!(target.count("page"), 400);
}
