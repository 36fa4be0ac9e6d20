//! Whatever is folded, batched or resumed, a target ends as if each change had been applied in turn.

use std::env;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::Server::*;
use crate::support::{CATCH_UP, Database, Family, Job, Server, test_on};

const TABLES: [&str; 4] = ["item", "parent", "child", "keyless"];
const SCHEMA: &str = "
    CREATE TABLE item (id int PRIMARY KEY, code int UNIQUE, label varchar(20), big text);
    CREATE TABLE parent (id int PRIMARY KEY, label varchar(20));
    CREATE TABLE child (id int PRIMARY KEY, parent_id int, FOREIGN KEY (parent_id) REFERENCES parent (id));
    CREATE TABLE keyless (n int, label varchar(20))";

test_on!(from_postgres: Postgres, Postgres95, Mysql, Mariadb, Sqlite);
fn from_postgres(target: Server) {
    converges(PostgresAwkward, target);
}

test_on!(from_mysql: Postgres, Postgres95, Mysql, Mariadb, Sqlite);
fn from_mysql(target: Server) {
    converges(Mysql, target);
}

test_on!(from_mariadb: Postgres, Postgres95, Mysql, Mariadb, Sqlite);
fn from_mariadb(target: Server) {
    converges(Mariadb, target);
}

fn converges(source: Server, target: Server) {
    let (source, target) = (
        Database::with(source, SCHEMA),
        Database::with(target, SCHEMA),
    );
    if source.server.family() == Family::Postgres {
        source.execute("ALTER TABLE item ALTER big SET STORAGE EXTERNAL");
    }
    source.log_whole_rows("keyless");
    let job = Job::capture(&source, &TABLES, &target)
        .exactly_once()
        .source("snapshot.split.size", 2);
    let job = match target.server {
        Postgres95 => job.sink("compatible_mode", "postgresLow"),
        Sqlite => job.sink("url", target.url() + "?foreign_keys=true").built(),
        _ => job,
    };
    let binary = job.binary(&source, &target);
    let rounds = env::var("SINKC_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let mut random =
            Rng::with_seed(round * 256 + source.server as u64 * 16 + target.server as u64);
        let settings = [
            format!("sink.is_exactly_once={}", round % 2 == 0),
            format!(
                "sink.batch_size={}",
                [3, 1, 1000, 1000, 7][round as usize % 5]
            ),
            format!("env.parallelism={}", [3, 2, 1][round as usize % 3]),
            // So that kills fall into the snapshot too.
            format!(
                "env.read_limit.rows_per_second={}",
                [100_000, 150][round as usize / 2 % 2]
            ),
        ];
        let flags = Vec::from_iter(settings.iter().flat_map(|setting| ["--set", setting]));
        (0..40).for_each(|_| change(&source, &mut random));
        for _ in 0..4 {
            let (process, start) = (binary.start(&flags), Instant::now());
            let life = Duration::from_millis(random.u64(50..600));
            let process = process.reaches(|| {
                change(&source, &mut random);
                start.elapsed() > life
            });
            process.kill();
            (0..5).for_each(|_| change(&source, &mut random));
        }
        binary.run(&[&flags[..6], &CATCH_UP].concat()).succeeds();
        for table in TABLES {
            println!("round {round}, {settings:?}");
            target.assert_holds(table, &source.table(table));
        }
        assert!(source.count("parent") > 0);
        assert_eq!(target.prepared(), [""; 0]);
        binary.run(&["reset"]).succeeds();
        TABLES
            .iter()
            .rev()
            .for_each(|table| target.execute(&format!("DELETE FROM {table}")));
    }
}

/// One transaction on few keys, so that changes meet. The source refuses some.
fn change(source: &Database, random: &mut Rng) {
    if random.u32(..60) == 0 {
        return source.execute(&format!(
            "TRUNCATE TABLE {}",
            ["item", "child", "keyless"][random.usize(..3)]
        ));
    }
    let has_savepoints = source.server.family() == Family::Postgres;
    source.execute("BEGIN");
    for _ in 0..random.usize(1..12) {
        if has_savepoints {
            source.execute("SAVEPOINT s");
        }
        if !source.try_execute(&statement(random)) && has_savepoints {
            source.execute("ROLLBACK TO s");
        }
    }
    source.execute(if random.u32(..10) == 0 {
        "ROLLBACK"
    } else {
        "COMMIT"
    });
}

fn statement(random: &mut Rng) -> String {
    let [a, b, c] = [(); 3].map(|()| random.u32(..25));
    let label = ["'a'", "'A'", "'a '", "'b'", "NULL"][random.usize(..5)];
    let big = format!(
        "repeat('{}', {})",
        random.alphabetic(),
        [1, 4000][random.usize(..2)]
    );
    match random.u32(..24) {
        0..=2 => format!("INSERT INTO item VALUES ({a}, {b}, {label}, {big})"),
        3 => format!("UPDATE item SET label = {label} WHERE id BETWEEN {a} AND {a} + 3"),
        4 => format!("UPDATE item SET big = {big} WHERE id = {a}"),
        5 | 6 => format!("UPDATE item SET id = {b} WHERE id = {a}"),
        7 => format!("UPDATE item SET code = {b} WHERE id = {a}"),
        8 => format!(
            "UPDATE item SET code = NULL WHERE code = {a}; UPDATE item SET code = {a} WHERE id = {b}"
        ),
        9 => format!("DELETE FROM item WHERE id = {a}"),
        10 => format!(
            "DELETE FROM item WHERE id = {a}; INSERT INTO item VALUES ({a}, {b}, {label}, {big})"
        ),
        11 | 12 => format!("INSERT INTO parent VALUES ({a}, {label})"),
        13 => format!("UPDATE parent SET label = {label} WHERE id = {a}"),
        14 => format!("UPDATE parent SET id = {b} WHERE id = {a}"),
        15 => format!(
            "UPDATE child SET parent_id = {b} WHERE parent_id = {a}; DELETE FROM parent WHERE id = {a}"
        ),
        16 | 17 => format!("INSERT INTO child VALUES ({a}, {b})"),
        18 => format!("UPDATE child SET id = {b}, parent_id = {c} WHERE id = {a}"),
        19 => format!("DELETE FROM child WHERE id = {a}"),
        20 | 21 => format!(
            "INSERT INTO keyless VALUES ({}, {label}), ({}, 'a')",
            a % 6,
            b % 6
        ),
        22 => format!(
            "UPDATE keyless SET n = {} WHERE n = {} AND ascii(label) = 97",
            a % 6,
            b % 6
        ),
        _ => format!(
            "DELETE FROM keyless WHERE n = {} AND coalesce(length(label), 0) = {}",
            a % 6,
            b % 3
        ),
    }
}
