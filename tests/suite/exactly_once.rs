//! `is_exactly_once`: what it needs, what it covers, and how it fails.

use serde_json::json;

use crate::support::Server::*;
use crate::support::{Cue, Database, Family, Job, Proxy, Server, test_on, unique_name};

fn job(source: &Database, target: &Database) -> Job {
    Job::copy(source, "item", target).exactly_once()
}

#[test]
fn the_option_pages_example_runs() {
    let target = Database::with(Mysql, "CREATE TABLE test_table (name varchar(20), age int)");
    let job = Job::fake("{ fields { name = string, age = int } }")
        .env("parallelism", 2)
        .source("row.num", 8)
        .writing_to(&target)
        .sink_query("insert into test_table(name,age) values(?,?)")
        .sink("max_retries", 0)
        .sink("is_exactly_once", "true")
        .sink(
            "xa_data_source_class_name",
            "com.mysql.cj.jdbc.MysqlXADataSource",
        );
    job.run().copies(16);
    assert_eq!(target.count("test_table"), 16);
    assert_eq!(target.prepared(), [""; 0]);
}

test_on!(several_writers_and_tables_commit_together: Postgres, Postgres95, PostgresAwkward, Mysql,
    MysqlAwkward, Mariadb, MariadbAwkward, Sqlite);
fn several_writers_and_tables_commit_together(server: Server) {
    let (source, target) = (Database::new(Postgres), Database::new(server));
    for table in ["a", "b", "c"] {
        source.execute(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY, link int);
             INSERT INTO {table} SELECT n, n % 7 FROM generate_series(1, 3000) n"
        ));
    }
    let job = Job::copy_all(&source, &["a", "b", "c"], &target)
        .built()
        .exactly_once()
        .env("parallelism", 3)
        .env("checkpoint.interval", 10)
        .source("split.size", 500);
    for _load_then_upsert in 0..2 {
        job.run().copies(9000);
        for table in ["a", "b", "c"] {
            target.assert_copy_of(&source, table);
            assert_eq!(target.indexes(table), ["primary(id)"]);
        }
        assert_eq!(target.prepared(), [""; 0]);
        source.execute("UPDATE b SET link = -link");
    }
}

#[test]
fn a_plain_job_creates_no_table_of_its_own() {
    let (source, target) = (
        Database::with_numbered_items(Postgres, 1..=3),
        Database::new(Postgres),
    );
    Job::copy(&source, "item", &target).run().copies(3);
    assert_eq!(target.tables(), ["item"]);
}

test_on!(a_session_that_ends_after_the_decision_is_made_up_for: Postgres, Mysql, Mariadb);
fn a_session_that_ends_after_the_decision_is_made_up_for(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let target = Database::with_keyless_items(server);
    let binary = job(&source, &target)
        .env("job.retry.times", 0)
        .binary(&source, &target);
    let paused = binary.paused("store:3", &[]);
    assert_eq!((target.prepared().len(), target.count("item")), (1, 0));
    target.end_sessions();
    paused.resume().copies(10);
    target.assert_settled_copy_of(&source);
}

test_on!(a_branch_that_vanishes_is_named_and_never_taken_for_committed: Postgres, Mysql, Mariadb);
fn a_branch_that_vanishes_is_named_and_never_taken_for_committed(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let target = Database::with_keyless_items(server);
    let binary = job(&source, &target).binary(&source, &target);
    let paused = binary.paused("store:3", &[]);
    let branch = target.prepared().remove(0);
    // MariaDB lets nobody else end a branch while its session lasts.
    target.end_sessions();
    target.end_branch(&branch, "ROLLBACK");
    paused
        .resume()
        .fails()
        .names(&["rows are missing", &branch]);
    binary
        .run(&[])
        .fails()
        .names(&["rows are missing", "--fresh"]);
    target.assert_table("item", &[]);
    binary.run(&["--fresh"]).copies(10);
    target.assert_settled_copy_of(&source);
}

test_on!(a_branch_that_an_administrator_commits_counts_as_committed: Postgres, Mysql);
fn a_branch_that_an_administrator_commits_counts_as_committed(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let target = Database::with_keyless_items(server);
    let paused = job(&source, &target)
        .binary(&source, &target)
        .paused("store:3", &[]);
    target.end_branch(&target.prepared()[0], "COMMIT");
    paused.resume().copies(10);
    target.assert_settled_copy_of(&source);
}

#[test]
fn a_commit_that_keeps_failing_fails_the_job_and_the_next_start_finishes_it() {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let target = Database::with_keyless_items(Postgres);
    let cue = Cue::CutAt("COMMIT PREPARED");
    let proxy = Proxy::new(Postgres, cue);
    let blocked = job(&source, &target)
        .env("job.retry.times", 0)
        .sink("url", proxy.url(&target))
        .sink("max_commit_attempts", 2);
    blocked.run().fails().names(&["after 2 attempts"]);
    // Giving up tries as often again.
    assert_eq!((proxy.strikes(), target.prepared().len()), (4, 1));
    job(&source, &target)
        .run()
        .copies(10)
        .names(&["resuming after 10 rows"]);
    target.assert_settled_copy_of(&source);
}

test_on!(another_programs_branch_is_left_alone: Postgres, Mysql);
fn another_programs_branch_is_left_alone(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let (target, stranger) = (Database::with_keyless_items(server), unique_name());
    let insert = "INSERT INTO item VALUES (0, 'other')";
    target.execute(&match server.family() {
        Family::Postgres => format!("BEGIN; {insert}; PREPARE TRANSACTION '{stranger}'"),
        _ => {
            format!("XA START '{stranger}'; {insert}; XA END '{stranger}'; XA PREPARE '{stranger}'")
        }
    });
    let binary = job(&source, &target).binary(&source, &target);
    binary.paused("prepare:1", &[]).kill();
    binary.run(&[]).copies(10);
    binary.run(&["reset"]).succeeds();
    target.end_branch(&stranger, "COMMIT");
    assert_eq!(target.count("item"), 11);
}

test_on!(a_transaction_that_outlives_its_timeout_fails_loudly: Postgres, Mysql, Sqlite);
fn a_transaction_that_outlives_its_timeout_fails_loudly(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=30);
    let target = Database::with_keyless_items(server);
    let job = job(&source, &target)
        .env("read_limit.rows_per_second", 10)
        .sink("batch_size", 1)
        .sink("transaction_timeout_sec", 1);
    job.run().fails().names(&["transaction_timeout_sec"]);
    target.assert_table("item", &[]);
    job.env("checkpoint.interval", 100)
        .sink("transaction_timeout_sec", 60)
        .run()
        .copies(30);
    target.assert_settled_copy_of(&source);
}

#[test]
fn a_checkpoint_that_outlives_its_timeout_fails_loudly() {
    let source = Database::with_numbered_items(Postgres, 1..=3);
    let target = Database::with_keyless_items(Postgres);
    let job = job(&source, &target)
        .env("checkpoint.timeout", 200)
        .env("job.retry.times", 0)
        .sink_query("insert into item select ?, ? from pg_sleep(60)");
    job.run().fails().names(&["checkpoint.timeout"]);
    assert_eq!((target.count("item"), target.prepared().len()), (0, 0));
}

#[test]
fn too_few_prepared_transactions_are_found_before_any_write() {
    let source = Database::with_numbered_items(Postgres, 1..=3);
    let target = Database::with_items(Postgres, "(9, 'old')");
    let job = job(&source, &target)
        .env("parallelism", 101)
        .sink("data_save_mode", "DROP_DATA");
    for command in ["check", "run"] {
        job.sinkc(command, &[])
            .fails()
            .names(&["ALTER SYSTEM SET max_prepared_transactions = 202;"]);
    }
    assert_eq!(
        (target.tables(), target.count("item")),
        (vec!["item".to_owned()], 1)
    );
}

test_on!(the_statement_that_a_refusal_gives_cures_it: Postgres, Mysql);
fn the_statement_that_a_refusal_gives_cures_it(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=3);
    let (target, user) = (Database::with_items(server, "(9, 'old')"), unique_name());
    let password = &server.login().password;
    target.execute(&format!("DROP USER IF EXISTS {user}"));
    target.execute(&match server {
        Postgres => {
            format!("CREATE USER {user} PASSWORD '{password}'; GRANT ALL ON item TO {user}")
        }
        _ => format!("CREATE USER {user} IDENTIFIED BY '{password}'; GRANT ALL ON item TO {user}"),
    });
    let job = job(&source, &target)
        .sink("user", user)
        .sink("data_save_mode", "DROP_DATA");
    let mut cures = Vec::new();
    while let Some((_, cure)) = job.run().stderr.split_once("Have an administrator run\n") {
        target.assert_table("item", &["9|old"]);
        assert!(!cures.contains(&cure.to_owned()), "{cure} did not help");
        target.execute(cure.trim());
        cures.push(cure.to_owned());
    }
    assert_eq!(
        cures.len(),
        if server == Postgres { 1 } else { 2 },
        "{cures:?}"
    );
    target.assert_settled_copy_of(&source);
}

#[test]
fn a_table_without_transactions_is_refused() {
    let source = Database::with_numbered_items(Postgres, 1..=3);
    let target = Database::with(
        Mysql,
        "CREATE TABLE item (id int, label text) ENGINE MyISAM",
    );
    let generated = job(&source, &target);
    for job in [
        generated.clone(),
        generated.sink_query("INSERT IGNORE INTO `item` VALUES (?, ?)"),
    ] {
        job.run()
            .finds_a_mistake()
            .names(&["item", "no transactions"]);
    }
    target.assert_table("item", &[]);
}

#[test]
fn without_xa_the_state_must_be_beside_the_rows() {
    let source = Database::with_numbered_items(Postgres, 1..=3);
    let [target, other] = [PostgresAwkward; 2].map(Database::with_keyless_items);
    let job = job(&source, &target);
    job.sinkc("run", &["--state", &other.url()])
        .finds_a_mistake()
        .names(&["--state"]);
    job.sink("url", other.url())
        .run()
        .finds_a_mistake()
        .names(&["URL"]);
    assert_eq!([target.tables(), other.tables()], [["item"]; 2]);
}

test_on!(writers_that_block_each_other_go_on_as_one: Postgres, Mysql);
fn writers_that_block_each_other_go_on_as_one(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=100);
    let target = Database::with(server, "CREATE TABLE total (id int PRIMARY KEY, n int)");
    target.execute("INSERT INTO total VALUES (1, 0)");
    let job = job(&source, &target)
        .env("parallelism", 2)
        .env("job.retry.times", 0)
        .env("read_limit.rows_per_second", 100)
        .source("partition_column", "id")
        .sink_query("update total set n = n + :id");
    job.run().copies(100).names(&["one writer"]);
    target.assert_table("total", &["1|5050"]);
}

test_on!(a_stream_of_changes_is_applied_once_across_restarts: Postgres, Mysql, Sqlite);
fn a_stream_of_changes_is_applied_once_across_restarts(server: Server) {
    let target = Database::with_keyless_items(server);
    let job = Job::fake("{ table = item, fields { id = int, label = string } }")
        .rows([("INSERT", json!([1, "a"])), ("INSERT", json!([2, "b"]))])
        .env("job.mode", "STREAMING")
        .writing_to(&target)
        .exactly_once();
    let first = job.start().reaches(|| target.count("item") == 2);
    first.terminate().copies(2);
    let second = job
        .start()
        .until_it_says("resuming after 2 rows")
        .ok()
        .unwrap();
    second.terminate().copies(2);
    target.assert_table("item", &["1|a", "2|b"]);
}
