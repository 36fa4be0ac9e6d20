//! The servers' features that no other test tries, on a source and on a target.

use std::{fs, process::Command};

use crate::support::Server::*;
use crate::support::{Database, Job, Outcome, Server, repository};

const ITEM: &str = "CREATE TABLE item (id int PRIMARY KEY, label varchar(20))";
const FILL: &str = "INSERT INTO item (id, label) VALUES (1, 'a'), (2, 'b'), (3, 'b')";
const ROWS: &str = "SELECT id, label FROM item ORDER BY id";
/// In place of the words that a refusal must have.
const WORKS: &str = "";

#[track_caller]
fn judge(outcome: Outcome, cause: &str, [source, target]: [&Database; 2], case: &str) {
    if cause == WORKS {
        assert!(outcome.is_success(), "{case}\n{outcome}");
        assert_eq!(target.rows(ROWS), source.rows(ROWS), "{case}\n{outcome}");
    } else {
        let is_named = !outcome.is_success() && outcome.stderr.contains(cause);
        assert!(is_named, "{case}\n{outcome}");
    }
}

#[test]
fn kinds_of_source_table() {
    let keyless = "(id int, label varchar(20))";
    let base = format!("CREATE TABLE base {keyless}; INSERT INTO base VALUES (1, 'a')");
    let cases = [
        (
            PostgresAwkward,
            format!("{base}; CREATE VIEW item AS TABLE base"),
            "no table",
        ),
        (
            PostgresAwkward,
            format!("{base}; CREATE MATERIALIZED VIEW item AS TABLE base"),
            "no table",
        ),
        (
            PostgresAwkward,
            format!("{ITEM}; ALTER TABLE item SET UNLOGGED; {FILL}"),
            "not logged",
        ),
        (
            PostgresAwkward,
            format!("{ITEM}; CREATE TABLE heir () INHERITS (item); {FILL}"),
            "inherit",
        ),
        (
            PostgresAwkward,
            format!("{ITEM}; ALTER TABLE item ADD gone int; {FILL}; ALTER TABLE item DROP gone"),
            WORKS,
        ),
        (
            PostgresAwkward,
            format!("{ITEM}; {FILL}; CREATE RULE mute AS ON DELETE TO item DO INSTEAD NOTHING"),
            WORKS,
        ),
        (Mysql, format!("{ITEM} ENGINE = MEMORY; {FILL}"), WORKS),
        (
            Mysql,
            format!("{ITEM}; ALTER TABLE item ALTER label SET INVISIBLE; {FILL}"),
            WORKS,
        ),
        (Mariadb, format!("{ITEM} ENGINE = Aria; {FILL}"), WORKS),
    ];
    for (server, create, in_a_stream) in cases {
        let (source, target) = (Database::with(server, &create), Database::new(Sqlite));
        let copied = Job::copy(&source, "item", &target).run();
        judge(copied, WORKS, [&source, &target], &create);
        target.execute("DROP TABLE item");
        let streamed = Job::capture(&source, &["item"], &target).catch_up();
        judge(streamed, in_a_stream, [&source, &target], &create);
    }
}

#[test]
fn kinds_of_target_table() {
    let identity =
        "CREATE TABLE item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, label varchar(20))";
    let foreign =
        "CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
                   CREATE FOREIGN TABLE item (id int, label varchar(20)) SERVER nowhere";
    let parts = "PARTITION BY HASH (id); CREATE TABLE part PARTITION OF item FOR VALUES WITH (MODULUS 1, REMAINDER 0)";
    let cases = [
        (Postgres, identity.to_owned(), WORKS),
        (Postgres, format!("{ITEM} {parts}"), WORKS),
        (
            Postgres,
            format!("{ITEM}; ALTER TABLE item SET UNLOGGED"),
            WORKS,
        ),
        (
            Postgres,
            format!("{ITEM}; ALTER TABLE item ADD EXCLUDE USING hash (label WITH =)"),
            "exclusion constraint",
        ),
        (
            Postgres,
            format!("{ITEM}; CREATE UNIQUE INDEX folded ON item (upper(label)) WHERE id > 1"),
            "folded",
        ),
        (Postgres, foreign.to_owned(), "the foreign table item"),
        (
            Mysql,
            format!("{ITEM} PARTITION BY HASH (id) PARTITIONS 2"),
            WORKS,
        ),
        (
            Mysql,
            format!("{ITEM}; ALTER TABLE item ALTER label SET INVISIBLE"),
            WORKS,
        ),
        (
            Mysql,
            format!("{ITEM}; CREATE UNIQUE INDEX prefix ON item (label(1))"),
            "unique key",
        ),
        (Mariadb, format!("{ITEM} WITH SYSTEM VERSIONING"), WORKS),
    ];
    let source = Database::with(Postgres, &format!("{ITEM}; {FILL}"));
    for (server, create, cause) in cases {
        let target = Database::with(server, &create);
        // The second run meets the rows of the first.
        for label in ["b", "c"] {
            source.execute(&format!("UPDATE item SET label = '{label}' WHERE id > 1"));
            let outcome = Job::copy(&source, "item", &target).run();
            judge(outcome, cause, [&source, &target], &create);
        }
    }
}

#[test]
fn a_policy_that_would_hide_rows_from_a_delete_is_named() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let target = Database::with_items(Postgres, "(9, 'hidden')");
    target.execute(
        "ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON item USING (id < 5)",
    );
    let job = Job::copy(&source, "item", &target).sink("user", target.user_with("ALL ON item"));
    let emptying = job.clone().sink("data_save_mode", "DROP_DATA");
    emptying.run().fails().names(&["row security"]);
    job.run().copies(1);
    source.execute("INSERT INTO item VALUES (9, 'new')");
    job.run().fails().names(&["id = 9", "row-level security"]);
}

/// Each statement runs while a stream is down, and is followed by a change of a row.
fn follow_statements(server: Server, create: &str, cases: &[(&str, &str)]) {
    for (statement, cause) in cases {
        let source = Database::with(server, &format!("{create}; {FILL}"));
        let target = Database::new(Sqlite);
        let mut job = Job::capture(&source, &["item"], &target).following_schema();
        if create.contains("PUBLICATION") {
            job = job.source("debezium.publication.name", "everything");
        }
        job.catch_up().succeeds();
        source.execute(&format!(
            "{statement}; INSERT INTO item VALUES (8, 'later')"
        ));
        judge(job.catch_up(), cause, [&source, &target], statement);
    }
}

#[test]
fn statements_of_postgres() {
    let create = format!("{ITEM}; CREATE PUBLICATION everything FOR ALL TABLES");
    follow_statements(
        PostgresAwkward,
        &create,
        &[
            ("TRUNCATE item", WORKS),
            ("CLUSTER item USING item_pkey; REINDEX TABLE item", WORKS),
            (
                "MERGE INTO item USING (VALUES (1)) old (id) ON item.id = old.id WHEN MATCHED THEN DELETE",
                WORKS,
            ),
            (
                "ALTER TABLE item ALTER label TYPE varchar(20) USING upper(label)",
                WORKS,
            ),
            (
                "ALTER TABLE item SET UNLOGGED; DELETE FROM item WHERE id = 1; ALTER TABLE item SET LOGGED",
                WORKS,
            ),
            (
                "CREATE TABLE twin (LIKE item INCLUDING ALL); DROP TABLE item; ALTER TABLE twin RENAME TO item",
                WORKS,
            ),
            (
                "CREATE TABLE heir () INHERITS (item); INSERT INTO heir VALUES (7, 'heir')",
                "inherit",
            ),
        ],
    );
}

#[test]
fn statements_of_mysql() {
    let create = format!(
        "{ITEM} PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (2), PARTITION high VALUES LESS THAN (9))"
    );
    let twin = "CREATE TABLE twin (id int PRIMARY KEY, label varchar(20)); INSERT INTO twin VALUES (0, 'twin')";
    follow_statements(
        Mysql,
        &create,
        &[
            (
                "OPTIMIZE TABLE item; ANALYZE TABLE item; ALTER TABLE item REMOVE PARTITIONING",
                WORKS,
            ),
            ("ALTER TABLE item TRUNCATE PARTITION low", WORKS),
            ("ALTER TABLE item DROP PARTITION low", WORKS),
            (
                &format!("{twin}; ALTER TABLE item EXCHANGE PARTITION low WITH TABLE twin"),
                WORKS,
            ),
            (
                &format!("{twin}; RENAME TABLE item TO old, twin TO item"),
                WORKS,
            ),
            (
                "REPLACE INTO item VALUES (1, 'new'); CREATE TABLE copy SELECT * FROM item",
                WORKS,
            ),
        ],
    );
}

#[test]
fn statements_of_mariadb() {
    follow_statements(
        Mariadb,
        ITEM,
        &[
            ("ALTER IGNORE TABLE item ADD UNIQUE (label)", WORKS),
            (
                "CREATE OR REPLACE TABLE item (id int PRIMARY KEY, label varchar(20)) SELECT 5 AS id, 'e' AS label",
                WORKS,
            ),
            (
                "SET STATEMENT max_statement_time = 60 FOR TRUNCATE item",
                WORKS,
            ),
            ("ALTER TABLE item ADD SYSTEM VERSIONING", "SYSTEM VERSIONED"),
        ],
    );
}

#[test]
fn each_row_of_the_manuals_table_names_a_test() {
    let page = fs::read_to_string(repository().join("docs/checks.md")).unwrap();
    let mut list = Command::new(std::env::current_exe().unwrap());
    let tests = Outcome::of(list.arg("--list")).succeeds().stdout;
    let table = page.split("## Database features").nth(1).unwrap();
    let rows = Vec::from_iter(table.lines().filter(|line| line.starts_with("| ")).skip(1));
    assert!(!rows.is_empty());
    for row in rows {
        let name = row.rsplit('`').nth(1).unwrap_or(row);
        assert!(tests.contains(&format!("::{name}:")), "{row}");
    }
}
