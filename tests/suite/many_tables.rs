//! Long and short tables in one job, which share catalog queries, writers and flushes.

use crate::support::Server::*;
use crate::support::{Cue, Database, Job, Outcome, Proxy, Server, test_on};

/// The longest take several flushes.
const TABLES: [(&str, u32); 8] = [
    ("t0", 10),
    ("t1", 40_000),
    ("t2", 2),
    ("t3", 1500),
    ("t4", 7000),
    ("t5", 1),
    ("t6", 25_000),
    ("t7", 3000),
];

fn create(name: &str) -> String {
    format!("CREATE TABLE {name} (id int PRIMARY KEY, label text)")
}

/// Returns the strikes of a proxy to the target. Tables that exist are upserted, the others loaded.
fn copy(existing: &[&str], settings: &[&str], cue: Cue) -> usize {
    let (source, target) = (Database::new(Postgres), Database::new(Postgres));
    for (name, rows) in TABLES {
        source.execute(&format!(
            "{}; INSERT INTO {name} SELECT n, rpad('row-' || n, 150, '{name}') \
             FROM generate_series(1, {rows}) n",
            create(name)
        ));
    }
    existing
        .iter()
        .for_each(|name| target.execute(&create(name)));
    let job = Job::copy_all(&source, &TABLES.map(|table| table.0), &target);
    let (binary, proxy) = (job.binary(&source, &target), Proxy::new(Postgres, cue));
    let url = format!("sink.url={}", proxy.url(&target));
    let settings = settings.iter().copied().chain([url.as_str()]);
    let arguments = Vec::from_iter(settings.flat_map(|setting| ["--set", setting]));
    Outcome::of(&mut binary.command(&arguments)).succeeds();
    for (name, _) in TABLES {
        target.assert_copy_of(&source, name);
    }
    proxy.strikes()
}

#[test]
fn targets_are_described_together() {
    let queries = copy(
        &["t3", "t6"],
        &["env.parallelism=2"],
        Cue::Notice("WITH RECURSIVE"),
    );
    // In the preflight check, and before and after the save modes.
    assert_eq!(queries, 3);
}

#[test]
fn readers_of_different_tables_share_a_writer() {
    let settings = ["env.parallelism=4", "sink.auto_commit=false"];
    let statements = copy(&[], &settings, Cue::Notice("FROM STDIN"));
    // The readers hand over about a hundred chunks.
    assert!((7..50).contains(&statements), "{statements}");
}

#[test]
fn a_transaction_of_several_tables_is_sent_again_whole() {
    let settings = [
        "env.parallelism=4",
        "sink.auto_commit=false",
        "sink.max_retries=1",
    ];
    let all = TABLES.map(|table| table.0);
    let commits = copy(&all, &settings, Cue::LoseCommit);
    assert_eq!(commits, 2);
}

#[test]
fn the_largest_table_goes_first_and_gets_its_key_while_others_load() {
    let (source, target) = (Database::new(Postgres), Database::new(Postgres));
    let tables = [
        ("a", 25_000),
        ("b", 20_000),
        ("c", 20_000),
        ("d", 20_000),
        ("large", 50_000),
    ];
    for (name, rows) in tables {
        source.execute(&format!("{}; INSERT INTO {name} SELECT n, 'row' FROM generate_series(1, {rows}) n; ANALYZE {name}", create(name)));
    }
    let job = Job::copy_all(&source, &tables.map(|own| own.0), &target);
    job.env("parallelism", 2)
        .env("read_limit.rows_per_second", 20_000)
        .run()
        .copies(135_000);
    tables
        .iter()
        .for_each(|own| target.assert_copy_of(&source, own.0));
    target.assert_rows(
        "SELECT relname FROM pg_class WHERE relname LIKE '%pkey' AND age(xmin) > (SELECT min(age(xmin)) FROM d)",
        &["large_pkey"],
    );
}

/// Each has a key, an index and two rows.
fn small_tables(server: Server, count: usize) -> (Database, Vec<String>) {
    let (source, names) = (
        Database::new(server),
        Vec::from_iter((0..count).map(|n| format!("t{n}"))),
    );
    for name in &names {
        source.execute(&format!(
            "CREATE TABLE {name} (id int PRIMARY KEY, of_{name} int); CREATE INDEX by_{name} ON {name} (of_{name});
             INSERT INTO {name} VALUES (1, 2), (3, 4)"
        ));
    }
    (source, names)
}

fn copying(source: &Database, names: &[String], target: &Database) -> Job {
    Job::copy_all(
        source,
        &Vec::from_iter(names.iter().map(String::as_str)),
        target,
    )
    .env("parallelism", 2)
}

#[test]
fn small_tables_share_their_ddl_and_a_refusal_names_its_table() {
    let ((source, names), target) = (
        small_tables(Postgres, 30),
        Database::with(Postgres, "CREATE DOMAIN t0 AS int"),
    );
    let job = copying(&source, &names, &target);
    job.run()
        .fails()
        .names(&["creating", "t0", "already exists"]);
    target.execute("DROP DOMAIN t0");
    job.run().copies(60);
    for name in &names {
        target.assert_copy_of(&source, name);
        assert_eq!(target.indexes(name), source.indexes(name));
    }
    let transactions = "SELECT count(DISTINCT a.xmin::text) FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid";
    for kind in ["r", "i"] {
        target.assert_rows(
            &format!("{transactions} WHERE attname LIKE 'of_t%' AND relkind = '{kind}'"),
            &["2"],
        );
    }
}

test_on!(more_tables_take_no_more_questions: Postgres, Mysql, Mariadb);
fn more_tables_take_no_more_questions(server: Server) {
    const QUESTIONS: &[&str] = &[
        "LIMIT 0",
        "SELECT MIN(",
        "pg_relation_size",
        "confrelid",
        "pg_publication_tables",
        "information_schema.columns",
        "referential_constraints",
        "schema_privileges",
        "SHOW CREATE TABLE",
    ];
    let [few, many] = [2, 10].map(|count| {
        let ((source, names), target) = (small_tables(server, count), Database::new(server));
        let proxy = Proxy::new(server, Cue::NoticeAny(QUESTIONS));
        let job = copying(&source, &names, &target)
            .source("url", proxy.url(&source))
            .sink("url", proxy.url(&target))
            .sink("data_save_mode", "DROP_DATA");
        job.clone()
            .sink("create_constraints", true)
            .run()
            .copies(2 * count);
        job.run().copies(2 * count);
        for name in &names {
            assert_eq!(target.indexes(name), source.indexes(name));
        }
        proxy.strikes()
    });
    // In each run, the second reader may find a connection idle, or probe the tables with its own.
    assert!(few > 0 && many <= few + 2, "{few}, {many}");
}

test_on!(a_question_about_all_tables_that_fails_names_the_one: Postgres, Mysql);
fn a_question_about_all_tables_that_fails_names_the_one(server: Server) {
    let ((source, names), target) = (small_tables(server, 3), Database::new(server));
    source.execute("INSERT INTO t1 VALUES (5, 6)");
    let job = copying(&source, &names, &target);
    let overflows = job
        .clone()
        .source("where_condition", "WHERE id + 9223372036854775803 > id");
    overflows.run().fails().names(&[".t1:", "out of range"]);
    let lacks_column = job.source("where_condition", "WHERE of_t0 > 0");
    lacks_column.run().fails().names(&[".t1:", "of_t0"]);
}

#[test]
fn a_schema_that_another_job_is_creating_is_used() {
    let (source, target) = (
        Database::with_items(Postgres, "(1, 'a')"),
        Database::new(Postgres),
    );
    let other = target.session();
    other.execute("BEGIN; CREATE SCHEMA shared").unwrap();
    let is_waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let job = Job::copy(&source, "item", &target).sink("table", "shared.item");
    let running = job.start().reaches(|| !target.rows(is_waiting).is_empty());
    other.execute("COMMIT").unwrap();
    running.finish().copies(1);
    target.assert_rows("SELECT * FROM shared.item", &["1|a"]);
}

test_on!(tables_whose_names_differ_in_case_are_told_apart: Mysql, Mariadb);
fn tables_whose_names_differ_in_case_are_told_apart(server: Server) {
    let source = Database::with(server, "CREATE TABLE item (id int PRIMARY KEY, a int); INSERT INTO item VALUES (1, 2);
        CREATE TABLE Item (n int PRIMARY KEY, b text, c int UNIQUE); INSERT INTO Item VALUES (3, 'x', 4)");
    let target = Database::new(server);
    Job::copy_all(&source, &["item", "Item"], &target)
        .run()
        .copies(2);
    ["item", "Item"]
        .iter()
        .for_each(|name| target.assert_like(&source, name));
}
