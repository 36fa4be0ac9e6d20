//! Where a stream starts, how its snapshot hands over, and where it ends.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::support::Server::*;
use crate::support::{CATCH_UP, Database, Job, Process, Server, test_on, unlogged_name};

#[test]
fn a_snapshot_cut_by_text_misses_no_change() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE t (k varchar(8) COLLATE utf8mb4_general_ci PRIMARY KEY, v int);
         INSERT INTO t VALUES ('1x', 0), ('ax', 0), ('Bx', 0), ('cx', 0), ('Dx', 0), ('ex', 0), ('Zx', 0);
         CREATE TABLE skewed (tenant varchar(8), seq int, PRIMARY KEY (tenant, seq)); INSERT INTO skewed VALUES ('two', 1);
         INSERT INTO skewed WITH RECURSIVE s (n) AS (SELECT 1 UNION SELECT n + 1 FROM s WHERE n < 1000) SELECT 'one', n FROM s",
    );
    let target = Database::new(Postgres);
    let job = Job::capture(&source, &["t", "skewed"], &target)
        .source("snapshot.split.size", 2)
        .env("parallelism", 2);
    let stream = job
        .env("read_limit.rows_per_second", 1000)
        .start()
        .reaches(|| {
            source.execute("UPDATE t SET v = v + 1");
            target
                .try_rows("SELECT count(*) FROM skewed")
                .is_some_and(|count| count == ["1001"])
        });
    stream
        .mirrors(&source, "t", &target)
        .mirrors(&source, "skewed", &target)
        .terminate()
        .succeeds();
}

test_on!(a_snapshot_resumes_where_it_was_killed: PostgresAwkward, Mysql);
fn a_snapshot_resumes_where_it_was_killed(server: Server) {
    let (source, target) = (
        Database::with_numbered_items(server, 1..=3000),
        Database::new(Postgres),
    );
    let job = Job::capture(&source, &["item"], &target)
        .env("parallelism", 2)
        .source("snapshot.split.size", 100)
        .sink("batch_size", 50);
    let binary = job.binary(&source, &target);
    let slow = binary.start(&["--set", "env.read_limit.rows_per_second=300"]);
    slow.reaches(|| {
        target
            .try_rows("SELECT id FROM item")
            .is_some_and(|rows| rows.len() > 100)
    })
    .kill();
    let early = target.rows("SELECT id, xmin FROM item WHERE id = 2");
    assert!(early.len() == 1 && target.count("item") < 3000);
    source.execute("UPDATE item SET id = -id WHERE id % 100 = 1; UPDATE item SET id = id + 5000 WHERE id % 100 = 3; DELETE FROM item WHERE id % 100 = 4");
    binary.run(&CATCH_UP).succeeds().names(&["resuming"]);
    target.assert_copy_of(&source, "item");
    assert_eq!(
        target.rows("SELECT id, xmin FROM item WHERE id = 2"),
        early,
        "it was copied twice"
    );
}

test_on!(latest_skips_the_snapshot: PostgresAwkward, Mysql, Mariadb);
fn latest_skips_the_snapshot(server: Server) {
    let (source, target) = (
        Database::with_items(server, "(1, 'a'), (2, 'b')"),
        Database::new(Sqlite),
    );
    let job = Job::capture(&source, &["item"], &target)
        .source("startup.mode", "latest")
        .source("stop.mode", "latest")
        .env("job.mode", "BATCH");
    job.run().succeeds();
    source.execute("INSERT INTO item VALUES (3, 'c'); UPDATE item SET label = 'new' WHERE id = 2");
    job.run().succeeds();
    target.assert_table("item", &["2|new", "3|c"]);
}

test_on!(a_job_may_name_places_in_the_binlog: Mysql, Mariadb);
fn a_job_may_name_places_in_the_binlog(server: Server) {
    let (source, target) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Sqlite),
    );
    let insert_after = |id: u32| {
        let status = source.cells(if server == Mysql {
            "SHOW BINARY LOG STATUS"
        } else {
            "SHOW MASTER STATUS"
        });
        source.execute(&format!("INSERT INTO item VALUES ({id}, 'b')"));
        [0, 1].map(|at| status[0][at].clone().unwrap())
    };
    let [start_file, start] = insert_after(2);
    sleep(Duration::from_millis(1100));
    let time = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_millis() as u64;
    let [stop_file, stop] = insert_after(3);
    let job = Job::capture(&source, &["item"], &target)
        .sink("data_save_mode", "DROP_DATA")
        .source("server-id", "5400-5408");
    job.clone()
        .source("startup.mode", "specific")
        .run()
        .finds_a_mistake()
        .names(&["needs `startup.specific-offset.pos`"]);
    let between = job
        .clone()
        .source("startup.mode", "specific")
        .source("startup.specific-offset.file", start_file)
        .source("startup.specific-offset.pos", start);
    between
        .source("stop.mode", "specific")
        .source("stop.specific-offset.file", stop_file)
        .source("stop.specific-offset.pos", stop)
        .run()
        .succeeds();
    target.assert_table("item", &["2|b"]);
    let since = job
        .source("startup.mode", "timestamp")
        .source("startup.timestamp", time)
        .source("stop.mode", "latest");
    since.sinkc("run", &["--fresh"]).succeeds();
    target.assert_table("item", &["3|b"]);
}

test_on!(earliest_reads_all_that_the_binlog_has: MysqlAwkward, MariadbAwkward);
fn earliest_reads_all_that_the_binlog_has(server: Server) {
    let _own = server.reserve();
    let (source, target) = (
        Database::named(server, &unlogged_name()),
        Database::new(Sqlite),
    );
    source.execute(
        "CREATE TABLE item (id int PRIMARY KEY); ALTER TABLE item ADD label text;
         INSERT INTO item VALUES (1, 'a'), (2, 'b'); CREATE TABLE later AS SELECT 5 AS n",
    );
    source.execute("DELETE FROM item WHERE id = 1; SET sql_log_bin = 0; INSERT INTO item VALUES (3, 'unlogged'); SET sql_log_bin = 1");
    let job = Job::capture(&source, &["item", "later"], &target)
        .source("startup.mode", "earliest")
        .source("stop.mode", "latest");
    job.run().succeeds();
    target.assert_table("item", &["2|b"]);
    target.assert_table("later", &["5"]);
    source.execute("ALTER TABLE item ADD n int FIRST");
    let over = job
        .sink("schema_save_mode", "RECREATE_SCHEMA")
        .sinkc("run", &["--fresh"]);
    over.fails().names(&["item was altered"]);
}

test_on!(snapshot_only_copies_once_and_keeps_nothing_on_the_source: PostgresAwkward, Mysql);
fn snapshot_only_copies_once_and_keeps_nothing_on_the_source(server: Server) {
    let (source, target) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Sqlite),
    );
    let job = Job::capture(&source, &["item"], &target)
        .source("startup.mode", "snapshot-only")
        .env("job.mode", "BATCH");
    job.run().copies(1);
    source.execute("INSERT INTO item VALUES (2, 'b')");
    job.run().copies(2);
    target.assert_copy_of(&source, "item");
    assert!(server == Mysql || source.slots().is_empty());
}

test_on!(the_console_shows_each_change: PostgresAwkward, Mysql);
fn the_console_shows_each_change(server: Server) {
    let (source, unused) = (
        Database::with_items(server, "(1, 'a')"),
        Database::new(Sqlite),
    );
    source.log_whole_rows("item");
    let stream = Job::capture(&source, &["item"], &unused)
        .printing()
        .follow();
    source.execute("UPDATE item SET label = 'b'; DELETE FROM item");
    let outcome = stream.reaches_output("-D").terminate().succeeds();
    outcome.prints(&["+I", "-U", "+U"]);
    assert!(server == Mysql || source.slots().is_empty());
}

#[test]
fn rows_that_were_committed_ahead_of_the_checkpoint_still_follow_the_log() {
    let (source, target) = (
        Database::with_numbered_items(Mysql, 1..=500),
        Database::new(Postgres),
    );
    let state = Database::new(Postgres);
    let job = Job::capture(&source, &["item"], &target)
        .env("checkpoint.interval", 600_000)
        .sink("batch_size", 5);
    let (binary, url) = (job.binary(&source, &target), state.url());
    let slow = binary.start(&[
        "--state",
        &url,
        "--set",
        "env.read_limit.rows_per_second=50",
    ]);
    slow.reaches(|| {
        target
            .try_rows("SELECT id FROM item")
            .is_some_and(|rows| !rows.is_empty())
    })
    .kill();
    source.execute("DELETE FROM item WHERE id <= 2");
    binary
        .run(&[&["--state", &url], &CATCH_UP[..]].concat())
        .succeeds();
    target.assert_copy_of(&source, "item");
}

#[test]
fn a_row_may_move_into_the_copied_part_without_its_large_value() {
    let source = Database::with(
        PostgresAwkward,
        "CREATE TABLE t (id int PRIMARY KEY, big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
         INSERT INTO t SELECT n, repeat('x', 4000) FROM generate_series(1, 300) n",
    );
    let target = Database::new(Postgres);
    let binary = Job::capture(&source, &["t"], &target).binary(&source, &target);
    let slow = ["--set", "env.read_limit.rows_per_second=50"];
    binary
        .start(&slow)
        .reaches(|| {
            target
                .try_rows("SELECT id FROM t")
                .is_some_and(|rows| !rows.is_empty())
        })
        .kill();
    source.execute("UPDATE t SET id = 0 WHERE id = 300");
    // This checkpoint has the move, and has the table read from its start.
    binary.paused("store:4", &slow).kill();
    source.execute("DELETE FROM t WHERE id = 1");
    binary.run(&CATCH_UP).succeeds();
    target.assert_copy_of(&source, "t");
}

#[test]
fn a_second_sink_does_not_make_the_first_get_a_keyless_row_twice() {
    let [first, second] = [Postgres; 2].map(Database::new);
    let source = Database::with_keyless_items(Mysql);
    source.execute("INSERT INTO item WITH RECURSIVE s (n) AS (SELECT 1 UNION SELECT n + 1 FROM s WHERE n < 500) SELECT n, 'a' FROM s");
    let job = Job::capture(&source, &["item"], &first).and_into(
        Job::sink_only()
            .writing_to(&second)
            .sink("is_exactly_once", false),
    );
    let slow = Process::start(&mut job.command(&[
        "run",
        "job.conf",
        "--set",
        "env.read_limit.rows_per_second=50",
    ]));
    slow.reaches(|| {
        second
            .try_rows("SELECT id FROM item")
            .is_some_and(|rows| !rows.is_empty())
    })
    .kill();
    source.execute("INSERT INTO item VALUES (0, 'late')");
    job.catch_up()
        .succeeds()
        .names(&["sink2 is not exactly-once"]);
    first.assert_copy_of(&source, "item");
}
