//! Lost connections and killed jobs.

use crate::support::Server::*;
use crate::support::{Cue, Database, Job, Proxy, Server, test_on};

fn behind(proxy: &Proxy, source: &Database, target: &Database) -> Job {
    Job::copy(source, "item", target).sink("url", proxy.url(target))
}

test_on!(a_connection_lost_at_commit_neither_loses_nor_doubles_rows: Postgres, Mysql, MariadbAwkward);
fn a_connection_lost_at_commit_neither_loses_nor_doubles_rows(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    for cue in [Cue::LoseCommit, Cue::LoseCommitReply] {
        for key in ["PRIMARY KEY", ""] {
            let create = format!("CREATE TABLE item (id int {key}, label varchar(20))");
            let (target, proxy) = (Database::with(server, &create), Proxy::new(server, cue));
            let job = behind(&proxy, &source, &target)
                .sink("auto_commit", false)
                .sink("batch_size", 5)
                .sink("max_retries", 3);
            let outcome = job.run();
            assert!(proxy.has_struck(), "{outcome}");
            if outcome.is_success() {
                target.assert_copy_of(&source, "item");
            } else {
                outcome.fails();
                target.assert_rows("SELECT id FROM item GROUP BY id HAVING count(*) > 1", &[]);
            }
        }
    }
}

test_on!(max_retries_replays_a_flush_where_that_is_harmless: Postgres, Mysql);
fn max_retries_replays_a_flush_where_that_is_harmless(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    for cue in [Cue::LoseCommit, Cue::LoseCommitReply] {
        let (target, proxy) = (
            Database::with_items(server, "(1, 'old')"),
            Proxy::new(server, cue),
        );
        let job = behind(&proxy, &source, &target)
            .env("job.retry.times", 0)
            .sink("batch_size", 5)
            .sink("max_retries", 1);
        job.run().copies(10);
        assert!(proxy.has_struck());
        target.assert_copy_of(&source, "item");
    }
}

#[test]
fn only_transient_errors_are_retried() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    for (error, rows, status) in [("deadlock_detected", "1", 0), ("check_violation", "0", 1)] {
        let target = Database::with_no_items(Postgres);
        target.execute(&format!(
            "CREATE SEQUENCE attempt;
             CREATE FUNCTION fail_twice() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN IF nextval('attempt') < 3 THEN RAISE {error}; END IF; RETURN NEW; END $$;
             CREATE TRIGGER flaky BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION fail_twice()"
        ));
        let job = Job::copy(&source, "item", &target).sink("max_retries", 3);
        let outcome = job.sink("target_triggers", "FIRE").run().exits(status);
        assert_eq!(outcome.stderr.contains("trying again"), status == 0);
        target.assert_rows("SELECT count(*) FROM item", &[rows]);
    }
}

test_on!(a_run_killed_mid_load_is_completed_by_the_next:
    Postgres, Postgres95, Mysql, MysqlAwkward, Mariadb);
fn a_run_killed_mid_load_is_completed_by_the_next(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=20_000);
    let (target, proxy) = (
        Database::new(server),
        Proxy::new(server, Cue::StallAfter(100_000)),
    );
    let stalling = behind(&proxy, &source, &target).sink("batch_size", 500);
    stalling.start().reaches(|| proxy.has_struck()).kill();

    source.execute("UPDATE item SET label = 'changed' WHERE id % 100 = 1");
    Job::copy(&source, "item", &target).run().copies(20_000);
    target.assert_copy_of(&source, "item");
    assert_eq!(target.indexes("item"), ["primary(id)"]);
    assert_eq!(target.tables(), ["item"]);
}

#[test]
fn a_run_killed_while_it_adds_the_key_leaves_that_to_the_next() {
    let source = Database::with_numbered_items(Postgres, 1..=10);
    let target = Database::with(
        Postgres,
        "CREATE TABLE hurdle ();
         CREATE FUNCTION wait() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN LOCK hurdle; END $$;
         CREATE EVENT TRIGGER slow ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION wait()",
    );
    let (job, holder) = (Job::copy(&source, "item", &target), target.session());
    holder.execute("BEGIN; LOCK hurdle").unwrap();
    job.start().reaches(|| target.has_lock_waits()).kill();
    holder.execute("COMMIT").unwrap();
    target.execute("BEGIN; LOCK item; COMMIT");
    assert!(target.indexes("item").is_empty());

    job.run().copies(10);
    target.assert_copy_of(&source, "item");
    assert_eq!(target.indexes("item"), ["primary(id)"]);
}

test_on!(a_run_that_failed_mid_load_is_completed_by_the_next);
fn a_run_that_failed_mid_load_is_completed_by_the_next(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=20_000);
    let target = Database::new(server);
    let job = Job::copy(&source, "item", &target).sink("batch_size", 500);
    let failing = job
        .clone()
        .source("where_condition", "where 1 / (id - 19000) <= 1");
    failing.run().fails();

    job.run().copies(20_000);
    target.assert_copy_of(&source, "item");
    assert_eq!(target.indexes("item"), ["primary(id)"]);
}

#[test]
fn sigterm_ends_an_unfinished_batch_with_a_failure_and_no_commit() {
    let source = Database::with_numbered_items(Postgres, 1..=20_000);
    let target = Database::with_no_items(Postgres);
    let job = Job::copy(&source, "item", &target)
        .source(
            "where_condition",
            "where pg_sleep(0.002 + 0 * id) is not null",
        )
        .sink("batch_size", 10)
        .sink("auto_commit", false);
    let writers = "SELECT pid FROM pg_stat_activity
                   WHERE datname = current_database() AND backend_xid IS NOT NULL";
    let running = job.start().reaches(|| !target.rows(writers).is_empty());
    let outcome = running.terminate();
    assert!(!outcome.is_success(), "{outcome}");

    // Waits for the writer's transaction, which would go on if only its supervisor had ended.
    target.execute("BEGIN; LOCK item; COMMIT");
    target.assert_table("item", &[]);
}
