//! Parallel splits neither lose nor repeat a row, whatever the key.

use crate::support::Server::*;
use crate::support::{Database, Family, Job, Server, test_on, wait_until};

/// A table's name, its columns after `n`, and their values in each row.
type Shape = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const SHAPES: [Shape; 9] = [
    ("extremes", "k bigint PRIMARY KEY",
     "-9223372036854775808; -9223372036854775807; -1; 0; 1; 2; 3; 9223372036854775807"),
    ("words", "k varchar(8) PRIMARY KEY",
     r"''; '1x'; 'ax'; 'Bx'; 'cx'; 'Dx'; 'éx'; 'Zx'; 'it''s'; 'x\'; '%'; '🦀'"),
    ("tenants", "k varchar(8), seq int, PRIMARY KEY (k, seq)",
     "'one', 1; 'one', 2; 'one', 3; 'one', 4; 'one', 5; 'one', 6; 'one', 7; 'two', 1"),
    ("fractions", "k decimal(20, 10) PRIMARY KEY",
     "-1.5; 0; 0.0000000001; 0.0000000002; 0.5; 1; 1.5; 99999.25"),
    ("floats", "k float PRIMARY KEY", "-1e30; 0.1; 0.2; 0.3; 0.7; 1.1; 16777215; 1e30"),
    ("days", "k date PRIMARY KEY",
     "'0001-01-01'; '1999-12-31'; '2000-01-01'; '2000-01-02'; '2024-02-29'; '9999-12-31'"),
    ("nullable", "k int UNIQUE", "NULL; 1; NULL; 2; 3; NULL; 4; 5; 6"),
    ("keyless", "k int", "1; 1; 1; NULL; NULL; 2; 2"),
    ("single", "k int PRIMARY KEY", "7"),
];

#[rustfmt::skip]
fn own_shapes(family: Family) -> [Shape; 2] {
    match family {
        Family::Postgres => [
            ("moments", "k timestamptz PRIMARY KEY",
             "'-infinity'; '2024-11-03 05:30Z'; '2024-11-03 05:30:00.000001Z';
              '2024-11-03 06:30Z'; '2025-01-01Z'; 'infinity'"),
            ("uuids", "k uuid PRIMARY KEY",
             "md5('1')::uuid; md5('2')::uuid; md5('3')::uuid; md5('4')::uuid; md5('5')::uuid"),
        ],
        Family::Mysql => [
            ("ranks", "k enum('z', 'm', 'a', '2', '1') PRIMARY KEY", "'z'; 'm'; 'a'; '2'; '1'"),
            ("huge", "k bigint unsigned, b varbinary(2), PRIMARY KEY (k, b)",
             "0, x''; 9223372036854775808, x'00'; 18446744073709551614, x'ff';
              18446744073709551615, x'27'; 18446744073709551615, x'5c'; 18446744073709551615, x'ff'"),
        ],
        Family::Sqlite => [
            ("caseless", "k text COLLATE NOCASE PRIMARY KEY", "'a'; 'B'; 'c'; 'D'; 'e'; 'F'"),
            ("blobs", "k blob PRIMARY KEY", "x''; x'00'; x'0000'; x'27'; x'80'; x'ff'"),
        ],
    }
}

test_on!(every_row_arrives_once: Postgres, Mysql, Mariadb, Sqlite);
fn every_row_arrives_once(server: Server) {
    let source = Database::new(server);
    let shapes = [&SHAPES[..], &own_shapes(server.family())].concat();
    let mut total = 0;
    for (table, columns, rows) in &shapes {
        source.execute(&format!("CREATE TABLE {table} (n int, {columns})"));
        for row in rows.split(';') {
            total += 1;
            source.execute(&format!("INSERT INTO {table} VALUES ({total}, {row})"));
        }
    }
    let tables: Vec<_> = shapes.iter().map(|shape| shape.0).collect();
    for (split_size, parallelism) in [(1, 2), (2, 4), (3, 1), (8096, 2)] {
        // Without a key, no upsert can hide a repeated row.
        let target = Database::new(Sqlite);
        let job = Job::copy_all(&source, &tables, &target)
            .env("parallelism", parallelism)
            .source("split.size", split_size)
            .sink("primary_keys", [""; 0]);
        job.run().copies(total);
        for table in &tables {
            let numbers = format!("SELECT n FROM {table} ORDER BY n");
            assert_eq!(target.rows(&numbers), source.rows(&numbers), "{table}");
        }
    }
}

test_on!(a_partition_column_may_repeat_and_be_null: Postgres, Postgres95, Mysql, Sqlite);
fn a_partition_column_may_repeat_and_be_null(server: Server) {
    let source = Database::with(
        server,
        "CREATE TABLE mix (n int, word varchar(5));
         INSERT INTO mix VALUES (NULL, 'a'), (NULL, NULL), (-7, 'A'), (0, 'b'), (1, NULL),
           (1, 'b'), (1, 'b'), (5, ''), (10, 'z'), (11, 'Z'), (2147483647, 'c')",
    );
    let target = Database::new(Sqlite);
    let job = Job::between(&source, &target)
        .env("parallelism", 3)
        .source("query", "select * from mix")
        .sink("table", "mix")
        .sink("data_save_mode", "DROP_DATA");
    for (column, splits) in [("n", 1), ("n", 4), ("n", 100), ("word", 3)] {
        let job = job.clone().source("partition_column", column);
        job.source("partition_num", splits).run().copies(11);
        target.assert_copy_of(&source, "mix");
    }

    let bounded = job
        .source("partition_column", "n")
        .source("partition_num", 3)
        .source("partition_lower_bound", 1)
        .source("partition_upper_bound", 10);
    bounded.run().succeeds();
    let within = "SELECT n FROM mix WHERE n IS NOT NULL";
    target.assert_rows(within, &["1", "1", "1", "5", "10"]);
}

test_on!(postgres_is_read_from_one_snapshot: Postgres, Postgres95);
fn postgres_is_read_from_one_snapshot(server: Server) {
    let source = Database::with_numbered_items(server, 1..=300);
    let target = Database::with(Postgres, "CREATE TABLE item (id int, label varchar(20))");
    let job = Job::copy(&source, "item", &target)
        .env("parallelism", 3)
        .source("split.size", 20)
        .source(
            "where_condition",
            "where pg_sleep(0.005 + 0 * id) is not null",
        );
    job.sinkc("build", &["-o", "warm-cache"]).succeeds();

    // Each step sends half of the rows to the other end of the key's range.
    let mut halves = [0, 1].into_iter().cycle();
    let outcome = job.start().finish_while(|| {
        let half = halves.next().unwrap();
        source.execute(&format!(
            "UPDATE item SET id = -id WHERE abs(id) % 2 = {half}"
        ));
    });
    outcome.copies(300);
    let labels = "SELECT abs(id), label FROM item ORDER BY 1";
    assert_eq!(target.rows(labels), source.rows(labels));
}

// PostgreSQL would show the snapshot an empty table, and MySQL would refuse to read it.
test_on!(a_table_is_not_rewritten_before_it_is_read: Postgres, Mysql);
fn a_table_is_not_rewritten_before_it_is_read(server: Server) {
    let source = Database::with_numbered_items(server, 1..=300);
    let target = Database::new(Sqlite);
    let binary = Job::copy(&source, "item", &target).binary(&source, &target);
    let paused = binary.paused("splitting:1", &[]);
    let rewrite = source.in_background(match server {
        Postgres => "ALTER TABLE item ALTER id TYPE bigint",
        _ => "ALTER TABLE item MODIFY id bigint",
    });
    wait_until(|| rewrite.is_finished() || source.has_lock_waits());
    paused.resume().copies(300).never_shows("restarting");
    assert!(rewrite.join().unwrap());
    target.assert_copy_of(&source, "item");
}
