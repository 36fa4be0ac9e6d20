//! A reader gets each row once, from one moment.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::support::Server::*;
use crate::support::{CATCH_UP, Database, Family, Job, Server, test_on, wait_until};

#[test]
fn rows_that_a_policy_hides_are_not_left_out_in_silence() {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, 'b')");
    source.execute(
        "ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON item USING (id = 1)",
    );
    let target = Database::with_items(Postgres, "(9, 'old')");
    let job = Job::copy(&source, "item", &target)
        .source("user", source.user_with("SELECT ON item"))
        .sink("data_save_mode", "DROP_DATA");
    for command in ["run", "verify"] {
        job.sinkc(command, &[])
            .fails()
            .names(&["item", "row-level security"]);
    }
    target.assert_table("item", &["9|old"]);
    let asked = format!("{}?options=-c%20row_security=on", source.url());
    job.source("url", asked).run().copies(1);
}

test_on!(parallel_readers_see_one_moment: Mysql, Mariadb);
fn parallel_readers_see_one_moment(server: Server) {
    let source = Database::with(server, "CREATE TABLE t (id int PRIMARY KEY, place int)");
    let rows = Vec::from_iter((0..2000).map(|id| format!("({id}, {id})")));
    source.execute(&format!("INSERT INTO t VALUES {}", rows.join(",")));
    let target = Database::with(Sqlite, "CREATE TABLE t (id int, place int)");
    let job = Job::copy(&source, "t", &target)
        .source("partition_column", "place")
        .sink("data_save_mode", "DROP_DATA")
        .env("parallelism", 4);
    let without_locks = job.clone().source("user", source.user_with("SELECT ON t"));
    job.run().succeeds();
    let (is_over, session) = (AtomicBool::new(false), source.session());
    let outcomes = thread::scope(|scope| {
        scope.spawn(|| {
            let session = session;
            while !is_over.load(Relaxed) {
                session
                    .execute("UPDATE t SET place = (place + 700) % 2000 WHERE id < 50")
                    .unwrap();
            }
        });
        let run = |job: &&Job| {
            (
                job.run(),
                target.rows("SELECT count(*), count(DISTINCT id) FROM t"),
            )
        };
        let outcomes = Vec::from_iter([&job, &job, &job, &job, &without_locks].iter().map(run));
        is_over.store(true, Relaxed);
        outcomes
    });
    for (outcome, counts) in outcomes {
        outcome.copies(2000);
        assert_eq!(counts, ["2000|2000"]);
    }
    without_locks.run().names(&["one reader"]);
    source.execute("ALTER TABLE t ENGINE = MyISAM");
    job.run().copies(2000).names(&["one reader"]);
}

#[test]
fn a_row_that_shows_through_two_tables_is_read_once() {
    let source = Database::with_items(Postgres, "(1, 'parent')");
    source.execute(
        "CREATE TABLE heir () INHERITS (item); INSERT INTO heir VALUES (2, 'heir');
         CREATE TABLE whole (id int) PARTITION BY HASH (id);
         CREATE TABLE part PARTITION OF whole FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
    );
    let target = Database::new(Sqlite);
    Job::copy_all(&source, &["item", "heir"], &target)
        .run()
        .copies(2);
    target.assert_table("item", &["1|parent"]);
    target.assert_table("heir", &["2|heir"]);
    let both = Job::copy_all(&source, &["whole", "part"], &target);
    both.run()
        .finds_a_mistake()
        .names(&["whole", "part", "twice"]);

    let source = Database::with(
        Mysql,
        "CREATE TABLE part (id int) ENGINE = MyISAM; CREATE TABLE whole (id int) ENGINE = MERGE UNION = (part)",
    );
    let both = Job::copy_all(&source, &["whole", "part"], &target);
    both.run()
        .finds_a_mistake()
        .names(&["whole", "part", "twice"]);
}

test_on!(an_incremental_run_misses_no_late_commit: Postgres, Mysql, Mariadb);
fn an_incremental_run_misses_no_late_commit(server: Server) {
    let (source, target) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Postgres),
    );
    let job = Job::copy(&source, "item", &target).source("incremental_column", "id");
    job.run().succeeds();
    let late = source.session();
    late.execute("BEGIN; INSERT INTO item VALUES (2, 'late')")
        .unwrap();
    source.execute("INSERT INTO item VALUES (3, 'early')");
    job.run().succeeds().names(&["may yet commit"]);
    late.execute("COMMIT").unwrap();
    job.run().succeeds();
    target.assert_copy_of(&source, "item");
    if server.family() == Family::Mysql {
        let blind = job.source("user", source.user_with("SELECT ON item"));
        blind
            .run()
            .finds_a_mistake()
            .names(&["incremental_overlap"]);
        blind.source("incremental_overlap", 10).run().succeeds();
    }
}

#[test]
fn a_time_far_ahead_does_not_hide_the_rows_before_it() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE item (id int PRIMARY KEY, label varchar(9), at timestamptz);
         INSERT INTO item VALUES (1, 'a', '2024-01-01'), (2, 'typo', '2999-01-01')",
    );
    let target = Database::new(Postgres);
    let job = Job::copy(&source, "item", &target).source("incremental_column", "at");
    job.run().copies(2);
    source.execute("INSERT INTO item VALUES (3, 'c', now())");
    job.run().succeeds();
    target.assert_copy_of(&source, "item");
}

#[test]
fn a_table_is_not_rewritten_under_a_streams_snapshot() {
    let source = Database::with(
        PostgresAwkward,
        "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (1)",
    );
    let target = Database::new(Sqlite);
    let binary = Job::capture(&source, &["a", "b"], &target).binary(&source, &target);
    let stream = binary.paused("splitting:1", &CATCH_UP);
    let rewrite = source.in_background("ALTER TABLE b ADD uid uuid DEFAULT gen_random_uuid()");
    wait_until(|| source.has_lock_waits());
    stream.resume().succeeds();
    assert!(rewrite.join().unwrap());
    target.assert_table("b", &["1"]);
}

#[test]
fn a_stream_needs_a_key_in_a_table_without_transactions() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE item (id int, label varchar(20)) ENGINE = MyISAM",
    );
    let target = Database::new(Sqlite);
    let job = Job::capture(&source, &["item"], &target);
    job.catch_up()
        .fails()
        .names(&["item has no transactions", "InnoDB"]);
    source.execute("ALTER TABLE item ADD PRIMARY KEY (id); INSERT INTO item VALUES (1, 'a')");
    job.catch_up().succeeds();
    target.assert_copy_of(&source, "item");
}

#[test]
fn a_pattern_leaves_out_only_what_an_online_tool_works_on() {
    let real = ["_a_del", "_prices_new", "_prices_old", "a", "prices"];
    let source = Database::new(Mysql);
    for name in real.iter().chain(&["_a_gho"]) {
        source.execute(&format!("CREATE TABLE {name} (id int PRIMARY KEY)"));
    }
    source.execute(
        "CREATE TABLE _a_ghc (id int PRIMARY KEY, last_update timestamp, hint text, value text)",
    );
    let target = Database::new(Sqlite);
    let job =
        Job::streaming(&source, &target).source("table-pattern", format!("{}\\..*", source.name));
    job.catch_up().succeeds().names(&["_a_gho is left out"]);
    assert_eq!(
        target.tables(),
        [&real[..], &["sinkc_checkpoints"]].concat()
    );
}
