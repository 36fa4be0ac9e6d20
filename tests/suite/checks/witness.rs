//! `verify` shares none of a copy's assumptions.

use crate::support::Server::*;
use crate::support::{Database, Job, Server};

#[test]
fn it_counts_rows_before_their_keys_fold_them() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE part_0 (id int PRIMARY KEY, label varchar(20)); INSERT INTO part_0 VALUES (1, 'a'), (2, 'b');
         CREATE TABLE part_1 LIKE part_0; INSERT INTO part_1 VALUES (1, 'c'), (3, 'd')",
    );
    let target = Database::with_items(Postgres, "(1, 'c'), (2, 'b'), (3, 'd')");
    let job = Job::copy_all(&source, &["part_0", "part_1"], &target).sink("table", "item");
    let found = [
        "repeated in the source",
        "id = 1",
        "4 rows",
        "1 with a repeated key",
    ];
    job.sinkc("verify", &[]).fails().prints(&found);
    job.sinkc("verify", &["--repair"])
        .fails()
        .prints(&["Nothing is repaired"]);
}

/// A source, and the wrong copy that a job would leave if it trusted its key, target, source or log.
struct Wrong {
    cause: &'static str,
    servers: (Server, Server),
    source: &'static str,
    target: &'static str,
    finding: &'static str,
}

/// `T` stands for the statement that creates `t (id, v)`, and `ROWS` for the start of an insert there.
#[rustfmt::skip]
const WRONG: &[Wrong] = &[
    Wrong { cause: "two keys within one second", servers: (Postgres, Postgres), finding: "2 missing, 1 extra",
        source: "CREATE TABLE t (at timestamp PRIMARY KEY); ROWS ('2024-01-01 10:00:00.1'), ('2024-01-01 10:00:00.2')",
        target: "CREATE TABLE t (at timestamp(0) PRIMARY KEY); ROWS ('2024-01-01 10:00:00.2')" },
    Wrong { cause: "a deferrable key that moved", servers: (Postgres, Postgres), finding: "2 missing",
        source: "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); ROWS (2, 'a'), (3, 'b'), (4, 'c')", target: "T; ROWS (4, 'c')" },
    Wrong { cause: "a stream that stopped at a deferrable constraint", servers: (Postgres, Postgres), finding: "2 different",
        source: "CREATE TABLE t (id int PRIMARY KEY, pos int UNIQUE DEFERRABLE); ROWS (1, 2), (2, 3)",
        target: "CREATE TABLE t (id int PRIMARY KEY, pos int UNIQUE); ROWS (1, 1), (2, 2)" },
    Wrong { cause: "1 deleted for 1.0", servers: (Mysql, Mysql), finding: "1 missing, 1 extra",
        source: "CREATE TABLE t (v json); ROWS ('1')", target: "CREATE TABLE t (v json); ROWS ('1.0')" },
    Wrong { cause: "a stream that stopped at a swap of unique values", servers: (Postgres, Mysql), finding: "2 different",
        source: "T; ROWS (1, 'y'), (2, 'a')", target: "CREATE TABLE t (id int PRIMARY KEY, v varchar(9) UNIQUE); ROWS (1, 'a'), (2, 'b')" },
    Wrong { cause: "a rounded decimal", servers: (Postgres, Postgres), finding: r#"v is "10", not "9.9999""#,
        source: "CREATE TABLE t (id int PRIMARY KEY, v numeric); ROWS (1, 9.9999)",
        target: "CREATE TABLE t (id int PRIMARY KEY, v numeric(8,2)); ROWS (1, 9.9999)" },
    Wrong { cause: "text as an integer", servers: (Postgres, Mysql), finding: r#"v is "2", not "1.5""#,
        source: "T; ROWS (1, '1.5')", target: "CREATE TABLE t (id int PRIMARY KEY, v int); ROWS (1, '1.5')" },
    Wrong { cause: "text as a label's number", servers: (Postgres, Mysql), finding: r#"v is "y", not "2""#,
        source: "T; ROWS (1, '2')", target: "CREATE TABLE t (id int PRIMARY KEY, v enum('x', 'y')); ROWS (1, '2')" },
    Wrong { cause: "text as a year", servers: (Postgres, Mysql), finding: r#"v is "2024", not "24""#,
        source: "T; ROWS (1, '24')", target: "CREATE TABLE t (id int PRIMARY KEY, v year); ROWS (1, '24')" },
    Wrong { cause: "text as a set", servers: (Postgres, Mysql), finding: r#"v is "a,b", not "b,a,b""#,
        source: "T; ROWS (1, 'b,a,b')", target: "CREATE TABLE t (id int PRIMARY KEY, v set('a', 'b')); ROWS (1, 'b,a,b')" },
    Wrong { cause: "a decimal that a query rounded", servers: (Mysql, Mysql), finding: r#"v is "1.24", not "1.239""#,
        source: "CREATE TABLE t (id int PRIMARY KEY, v decimal(6,3)); ROWS (1, 1.239)",
        target: "CREATE TABLE t (id int PRIMARY KEY, v decimal(5,2)); ROWS (1, 1.239)" },
    Wrong { cause: "a trigger's time", servers: (Mysql, Mysql), finding: "1 different",
        source: "CREATE TABLE t (id int PRIMARY KEY, at datetime); ROWS (1, '2006-02-15')",
        target: "CREATE TABLE t (id int PRIMARY KEY, at datetime); CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW SET NEW.at = now(); ROWS (1, '2006-02-15')" },
    Wrong { cause: "a rerun's rows", servers: (Postgres, Postgres), finding: "2 extra",
        source: "CREATE TABLE t (id int); ROWS (1), (2), (3)", target: "CREATE TABLE t (id int); ROWS (1), (2), (1), (2), (3)" },
    Wrong { cause: "rows that moved between splits", servers: (Mysql, Postgres), finding: "1 missing, 1 extra",
        source: "CREATE TABLE t (id int); ROWS (1), (2), (3)", target: "CREATE TABLE t (id int); ROWS (1), (3), (3)" },
    Wrong { cause: "a table rewritten under a snapshot", servers: (Postgres, Postgres), finding: "1 missing",
        source: "T; ROWS (1, 'a'); ALTER TABLE t ADD uid uuid DEFAULT gen_random_uuid()", target: "T; ALTER TABLE t ADD uid uuid" },
    Wrong { cause: "inserts into MyISAM during a snapshot", servers: (Mysql, Postgres), finding: "1 extra",
        source: "CREATE TABLE t (id int) ENGINE = MyISAM; ROWS (1), (2)", target: "CREATE TABLE t (id int); ROWS (1), (2), (2)" },
    Wrong { cause: "a gap in the publication", servers: (Postgres, Postgres), finding: "1 missing, 0 extra",
        source: "T; ROWS (1, 'a'), (2, 'b')", target: "T; ROWS (1, 'a')" },
    Wrong { cause: "a failover", servers: (Postgres, Postgres), finding: "1 missing, 1 extra",
        source: "T; ROWS (1, 'a'), (3, 'c'), (4, 'd')", target: "T; ROWS (1, 'a'), (2, 'b'), (4, 'd')" },
    Wrong { cause: "a reset binlog, a silent replica or a statement's hidden write", servers: (Mariadb, Postgres), finding: "2 missing, 0 extra",
        source: "T; ROWS (1, 'a'), (2, 'b'), (3, 'c')", target: "T; ROWS (1, 'a')" },
    Wrong { cause: "a logged column taken for another", servers: (Mariadb, Postgres), finding: r#"v is "swordfish", not "b""#,
        source: "T; ROWS (2, 'b')", target: "T; ROWS (2, 'swordfish')" },
    Wrong { cause: "system versioning", servers: (Mariadb, Postgres), finding: "1 extra, 1 different",
        source: "T WITH SYSTEM VERSIONING; ROWS (1, 'a'), (2, 'b'); UPDATE t SET v = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2",
        target: "T; ROWS (1, 'a'), (2, 'b')" },
    Wrong { cause: "a missed TRUNCATE", servers: (Mysql, Postgres), finding: "0 rows, 0 missing, 1 extra", source: "T", target: "T; ROWS (1, 'a')" },
    Wrong { cause: "a new counter", servers: (Mysql, Postgres), finding: "1 missing, 1 extra",
        source: "T; ROWS (0, 'a'); ALTER TABLE t MODIFY id int NOT NULL AUTO_INCREMENT", target: "T; ROWS (0, 'a')" },
    Wrong { cause: "a default that a partitioned table forgot", servers: (Postgres, Postgres), finding: "n is NULL",
        source: "T PARTITION BY HASH (id); CREATE TABLE whole PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0); ROWS (1, 'a');
                 ALTER TABLE t ADD n int DEFAULT 7; ALTER TABLE t ALTER n DROP DEFAULT",
        target: "T; ROWS (1, 'a'); ALTER TABLE t ADD n int" },
    Wrong { cause: "another replica identity", servers: (Postgres, Postgres), finding: "0 missing, 1 extra",
        source: "T; ROWS (10, 'a')", target: "T; ROWS (1, 'a'), (10, 'a')" },
];

#[test]
fn it_finds_each_wrong_table() {
    let database = |server, sql: &str| {
        let sql = sql.strip_prefix('T').map_or(sql.to_owned(), |rest| {
            format!("CREATE TABLE t (id int PRIMARY KEY, v varchar(20)){rest}")
        });
        Database::with(server, &sql.replace("ROWS", "INSERT INTO t VALUES"))
    };
    for Wrong {
        cause,
        servers,
        source,
        target,
        finding,
    } in WRONG
    {
        eprintln!("{cause}");
        let (source, target) = (database(servers.0, source), database(servers.1, target));
        for job in [
            Job::copy(&source, "t", &target),
            Job::capture(&source, &["t"], &target),
        ] {
            job.sinkc("verify", &[]).fails().prints(&[finding]);
        }
    }
}

#[test]
fn it_reads_all_rows_of_an_incremental_job() {
    let source = Database::with_items(Postgres, "(1, 'a'), (3, 'c')");
    let target = Database::new(Postgres);
    let job = Job::copy(&source, "item", &target).source("incremental_column", "id");
    job.run().copies(2);
    source.execute("INSERT INTO item VALUES (2, 'late')");
    job.sinkc("verify", &[])
        .fails()
        .prints(&["missing in", "id = 2"]);
}

#[test]
fn it_misses_no_table_that_a_pattern_matches() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE prices (id int PRIMARY KEY); CREATE TABLE _prices_old LIKE prices",
    );
    let target = Database::with(Postgres, "CREATE TABLE prices (id int PRIMARY KEY)");
    let job = Job::streaming(&source, &target).source("table-pattern", source.whole_name(".*"));
    job.sinkc("verify", &[])
        .fails()
        .names(&["_prices_old", "does not exist"]);
}

#[test]
fn a_binary_verifies_and_repairs_its_computed_columns() {
    let (source, target) = (
        Database::with_items(Postgres, "(1, 'a'), (2, 'b')"),
        Database::new(Postgres),
    );
    let job =
        Job::copy(&source, "item", &target).sql("select id, label, upper(label) as loud from item");
    let binary = job.binary(&source, &target);
    binary.run(&[]).copies(2);
    binary.run(&["verify"]).succeeds();
    target.execute("UPDATE item SET loud = label WHERE id = 2");
    binary
        .run(&["verify"])
        .fails()
        .prints(&[r#"id = 2; loud is "b", not "B""#]);
    binary.run(&["verify", "--repair"]).succeeds();
    target.assert_table("item", &["1|a|A", "2|b|B"]);
}

#[test]
fn it_reads_a_wall_clock_time_in_the_zone_that_it_was_written_in() {
    let create = "CREATE TABLE tick (at timestamp PRIMARY KEY)";
    let [source, target] = [Postgres, Mysql].map(|server| Database::with(server, create));
    source.execute("INSERT INTO tick VALUES ('2024-01-01 10:00:00')");
    let job = Job::copy(&source, "tick", &target);
    job.run().copies(1);
    job.sinkc("verify", &[]).succeeds();
    target.execute("UPDATE tick SET at = at + INTERVAL 8 HOUR");
    job.sinkc("verify", &[])
        .fails()
        .prints(&["1 missing, 1 extra"]);
}
