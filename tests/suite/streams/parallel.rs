//! With `parallelism`, source transactions that do not depend on each other go to several writers.

use std::env;

use fastrand::Rng;

use crate::support::Server::*;
use crate::support::{CATCH_UP, Cue, Database, Family, Job, Proxy, Server, test_on};

/// What a job says when it finds that it should not have divided its changes.
const GIVING_UP: &str = "going on with one writer";

/// A run with `CATCH_UP` takes one checkpoint, and two rows are worth a writer.
fn dividing(source: &Database, tables: &[&str], target: &Database) -> Job {
    Job::capture(source, tables, target)
        .env("parallelism", 3)
        .env("checkpoint.interval", 600_000)
        .sink("batch_size", 2)
}

/// Each of its strikes is a branch of one writer.
fn counting_branches(job: Job, target: &Database) -> (Job, Proxy) {
    let prepare = match target.server.family() {
        Family::Postgres => "PREPARE TRANSACTION",
        _ => "XA PREPARE",
    };
    let proxy = Proxy::new(target.server, Cue::Notice(prepare));
    (job.sink("url", proxy.url(target)), proxy)
}

fn insert_pairs(source: &Database) {
    for n in 0..12 {
        source.execute(&format!(
            "BEGIN; INSERT INTO item VALUES ({n}, 'pair-{n}'); INSERT INTO item VALUES ({n} + 100, 'pair-{n}'); COMMIT"
        ));
    }
}

test_on!(each_transaction_stays_whole: PostgresAwkward, Mysql, Mariadb);
fn each_transaction_stays_whole(server: Server) {
    let source = Database::with_no_items(server);
    let target = Database::with(
        Postgres,
        "CREATE TABLE item (id int PRIMARY KEY, label varchar(20), branch bigint DEFAULT txid_current())",
    );
    let job = dividing(&source, &["item"], &target);
    job.catch_up().succeeds();
    insert_pairs(&source);
    job.catch_up().succeeds();
    target.assert_rows(
        "SELECT count(DISTINCT label), count(DISTINCT branch) FROM item GROUP BY branch",
        &["4|1"; 3],
    );
    target.assert_rows(
        "SELECT count(*), count(DISTINCT label) FROM item",
        &["24|12"],
    );
    assert_eq!(target.prepared(), [""; 0]);
}

test_on!(a_kill_among_the_commits_loses_and_doubles_nothing: Postgres, Mysql, Mariadb);
fn a_kill_among_the_commits_loses_and_doubles_nothing(server: Server) {
    for failpoint in ["prepare:2", "commit:1", "commit:2"] {
        let (source, target) = (
            Database::with_no_items(PostgresAwkward),
            Database::with_no_items(server),
        );
        let binary = dividing(&source, &["item"], &target).binary(&source, &target);
        binary.run(&CATCH_UP).succeeds();
        insert_pairs(&source);
        let paused = binary.paused(failpoint, &CATCH_UP);
        target.assert_rows(
            "SELECT label FROM item GROUP BY label HAVING count(*) <> 2",
            &[],
        );
        assert_ne!(target.prepared(), [""; 0], "{failpoint}");
        paused.kill();
        source.execute("UPDATE item SET id = id + 1000 WHERE id < 6");
        // A start with one writer settles the branches too.
        binary
            .run(&[&CATCH_UP[..], &["--set", "env.parallelism=1"]].concat())
            .succeeds();
        assert_eq!(target.prepared(), [""; 0]);
        binary.run(&["reset"]).succeeds();
        target.assert_settled_copy_of(&source);
    }
}

#[test]
fn one_writer_serves_unless_several_are_asked_for_and_can_prepare() {
    type Setting = fn(Job) -> Job;
    let cases: [(_, Setting); 3] = [
        (PostgresAwkward, |job| job),
        (Postgres, |job| job.sink("is_exactly_once", false)),
        (Postgres, |job| {
            job.env("parallelism", 1).source("parallelism", 3)
        }),
    ];
    for (server, change) in cases {
        let (source, target) = (
            Database::with_no_items(Mysql),
            Database::with_no_items(server),
        );
        let (job, proxy) =
            counting_branches(change(dividing(&source, &["item"], &target)), &target);
        job.catch_up().succeeds();
        insert_pairs(&source);
        job.catch_up().succeeds();
        target.assert_copy_of(&source, "item");
        assert_eq!(proxy.strikes(), 0);
    }
}

#[test]
fn a_constraint_without_a_write_set_still_gets_the_changes_in_order() {
    let schema = "CREATE TABLE stay (id int PRIMARY KEY, nights int4range, EXCLUDE USING gist (nights WITH &&))";
    let (source, target) = (
        Database::with(PostgresAwkward, schema),
        Database::with(Postgres, schema),
    );
    source.execute(
        "INSERT INTO stay SELECT n, int4range(10 * n, 10 * n + 5) FROM generate_series(1, 6) n",
    );
    let job = dividing(&source, &["stay"], &target);
    job.catch_up().succeeds();
    for n in 1..=6 {
        source.execute(&format!("DELETE FROM stay WHERE id = {n}"));
        source.execute(&format!(
            "INSERT INTO stay VALUES ({n} + 10, int4range({n}1, {n}7))"
        ));
    }
    job.catch_up().succeeds();
    target.assert_copy_of(&source, "stay");
}

test_on!(writers_do_not_wait_for_gaps_that_a_foreign_key_has_locked: Mysql, Mariadb);
fn writers_do_not_wait_for_gaps_that_a_foreign_key_has_locked(server: Server) {
    // The parents fill many pages, at whose ends InnoDB locks a gap.
    let schema = "CREATE TABLE invoice (id int PRIMARY KEY, note text);
        CREATE TABLE line (id int PRIMARY KEY, invoice int, FOREIGN KEY (invoice) REFERENCES invoice (id))";
    let (source, target) = (
        Database::with(PostgresAwkward, schema),
        Database::with(server, schema),
    );
    let job = dividing(&source, &["invoice", "line"], &target).sink("batch_size", 20);
    job.catch_up().succeeds();
    for n in 0..600 {
        // With the update, each writer goes back and forth between the tables.
        source.execute(&format!("INSERT INTO invoice VALUES ({n}, repeat('x', 2000)); INSERT INTO line VALUES ({n}, {n});
             UPDATE invoice SET note = repeat('y', 2000) WHERE id = {n}"));
    }
    job.catch_up().succeeds().never_shows(GIVING_UP);
    target.assert_copy_of(&source, "invoice");
    target.assert_copy_of(&source, "line");
}

/// Tables, and statements whose `$a`, `$b` and `$c` become small numbers.
struct Application {
    tables: &'static [&'static str],
    schema: &'static str,
    statements: &'static [&'static str],
}

const UNIQUE_VALUES: Application = Application {
    tables: &["seat", "tag"],
    schema: "CREATE TABLE seat (id int PRIMARY KEY, place int UNIQUE, label varchar(20));
        CREATE TABLE tag (id int, name varchar(20), n int, PRIMARY KEY (id, name))",
    statements: &[
        "INSERT INTO seat VALUES ($a, $b, 'new')",
        "INSERT INTO seat VALUES ($a, NULL, 'new')",
        "UPDATE seat SET place = $b WHERE id = $a",
        "UPDATE seat SET id = $b WHERE id = $a",
        "UPDATE seat SET label = 'at $b' WHERE id = $a",
        "DELETE FROM seat WHERE id = $a",
        "DELETE FROM tag WHERE id = $a; INSERT INTO tag VALUES ($a, 'x', $b)",
        "UPDATE tag SET n = n + $b, name = upper(name) WHERE id = $a",
        "DELETE FROM tag WHERE id = $b; UPDATE tag SET id = $b WHERE id = $a",
        "DELETE FROM tag WHERE id = $a",
    ],
};

const FOREIGN_KEYS: Application = Application {
    tables: &["customer", "purchase", "line"],
    schema: "CREATE TABLE customer (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES customer (id));
        CREATE TABLE purchase (id int PRIMARY KEY, customer int, FOREIGN KEY (customer) REFERENCES customer (id));
        CREATE TABLE line (id int PRIMARY KEY, purchase int, FOREIGN KEY (purchase) REFERENCES purchase (id))",
    statements: &[
        "INSERT INTO customer VALUES ($a, NULL)",
        "INSERT INTO customer VALUES ($a, $b)",
        "UPDATE customer SET boss = NULL WHERE boss = $a",
        "UPDATE customer SET id = $b WHERE id = $a AND boss IS NULL",
        "DELETE FROM customer WHERE id = $a",
        "INSERT INTO purchase VALUES ($a, $b)",
        "INSERT INTO purchase VALUES ($a, $b)",
        "UPDATE purchase SET customer = $b WHERE id = $a",
        "UPDATE purchase SET id = $b, customer = $c WHERE id = $a",
        "DELETE FROM purchase WHERE id = $a",
        "INSERT INTO line VALUES ($a, $b)",
        "UPDATE line SET purchase = $b WHERE purchase = $a",
        "DELETE FROM line WHERE id = $a",
    ],
};

const CASCADES: Application = Application {
    schema: "CREATE TABLE customer (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES customer (id) ON DELETE SET NULL);
        CREATE TABLE purchase (id int PRIMARY KEY, customer int, FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE line (id int PRIMARY KEY, purchase int, FOREIGN KEY (purchase) REFERENCES purchase (id) ON DELETE CASCADE)",
    ..FOREIGN_KEYS
};

test_on!(random_changes_from_postgres: Postgres, Mysql, Mariadb);
fn random_changes_from_postgres(target: Server) {
    for application in [UNIQUE_VALUES, FOREIGN_KEYS, CASCADES] {
        application.converges(PostgresAwkward, target);
    }
}

test_on!(random_changes_from_mysql: Postgres, Mysql, Mariadb);
fn random_changes_from_mysql(target: Server) {
    for application in [UNIQUE_VALUES, FOREIGN_KEYS, CASCADES] {
        application.converges(Mysql, target);
    }
}

impl Application {
    /// The target has the source's constraints, so it refuses changes that come out of order.
    fn converges(&self, source: Server, target: Server) {
        let mut random = Rng::with_seed(source as u64 * 16 + target as u64);
        let (source, target) = (
            Database::with(source, self.schema),
            Database::with(target, self.schema),
        );
        let (job, proxy) = counting_branches(dividing(&source, self.tables, &target), &target);
        println!("{}", self.schema);
        let binary = job.binary(&source, &target);
        let inserts = Vec::from_iter(
            self.statements
                .iter()
                .copied()
                .filter(|own| own.contains("INSERT")),
        );
        (0..100).for_each(|_| change(&source, &inserts, &mut random));
        binary.run(&CATCH_UP).succeeds();
        let (rounds, mut most_branches) = (
            env::var("SINKC_ROUNDS").map_or(4, |own| own.parse().unwrap()),
            0,
        );
        for round in 0.. {
            if round >= rounds && most_branches > 1 {
                break;
            }
            assert!(round < rounds + 30, "no round was divided");
            // With all of them in each round, some statement would always tie the others together.
            let some =
                random.choose_multiple(self.statements.iter().copied(), [4, 2, 4, 12][round % 4]);
            (0..30).for_each(|_| change(&source, &some, &mut random));
            println!("round {round}");
            let before = proxy.strikes();
            binary.run(&CATCH_UP).succeeds().never_shows(GIVING_UP);
            most_branches = most_branches.max(proxy.strikes() - before);
            self.tables
                .iter()
                .for_each(|table| target.assert_like(&source, table));
        }

        binary.run(&["reset"]).succeeds();
    }
}

/// One transaction, unless the source refuses a statement.
fn change(source: &Database, statements: &[&str], random: &mut Rng) {
    source.execute("BEGIN");
    let is_accepted = (0..[1, 1, 1, 3][random.usize(..4)]).all(|_| {
        let mut sql = statements[random.usize(..statements.len())].to_owned();
        for name in ["$a", "$b", "$c"] {
            sql = sql.replace(name, &random.u32(..20).to_string());
        }
        source.try_execute(&sql)
    });
    source.execute(if is_accepted { "COMMIT" } else { "ROLLBACK" });
}
