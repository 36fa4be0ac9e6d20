//! A row that the target cannot take stops the job by name, or goes into `error_table`.

use serde_json::{Value, json};

use crate::support::Server::*;
use crate::support::{Database, Job, Server, test_on};

/// The rows 17, 117 and 217 are too long for the target.
fn source() -> Database {
    let source = Database::with_no_items(Postgres);
    source.execute(
        "INSERT INTO item SELECT n, CASE n % 100 WHEN 17 THEN 'it''s \\ too long' ELSE 'row-' || n END
         FROM generate_series(1, 300) n",
    );
    source
}

fn target(server: Server, key: &str) -> Database {
    let check = if server == Sqlite {
        "CHECK (length(label) <= 8)"
    } else {
        ""
    };
    Database::with(
        server,
        &format!("CREATE TABLE item (id int {key}, label varchar(8) {check})"),
    )
}

#[track_caller]
fn assert_sifted(source: &Database, target: &Database) {
    target.assert_holds(
        "item",
        &source.rows("SELECT * FROM item WHERE id % 100 <> 17"),
    );
    let mut bad = target.cells("SELECT row_data, reason, row_kind, target_table FROM rejects");
    bad.sort();
    let bad: Vec<_> = bad
        .into_iter()
        .map(|row| Vec::from_iter(row.into_iter().flatten()))
        .collect();
    let values = bad
        .iter()
        .map(|row| serde_json::from_str::<Value>(&row[0]).unwrap());
    let expected = ["117", "17", "217"].map(|id| json!({"id": id, "label": "it's \\ too long"}));
    assert_eq!(Vec::from_iter(values), expected);
    for row in bad {
        assert!(
            row[1].contains("label") || row[1].contains("too long"),
            "{row:?}"
        );
        assert!(row[2] == "+I" && row[3].ends_with("item"), "{row:?}");
    }
}

test_on!(the_first_one_stops_the_job_with_its_table_key_and_column);
fn the_first_one_stops_the_job_with_its_table_key_and_column(server: Server) {
    for key in ["", "PRIMARY KEY"] {
        let (source, target) = (source(), target(server, key));
        let plain = Job::copy(&source, "item", &target);
        for job in [plain.clone(), plain.exactly_once()] {
            job.run().fails().names(&["item", "id = 17:", "label"]);
            target.assert_table("item", &[]);
        }
        assert_eq!(target.prepared(), [""; 0]);
    }
}

test_on!(they_are_set_aside_and_counted);
fn they_are_set_aside_and_counted(server: Server) {
    for (key, is_once) in [("", false), ("PRIMARY KEY", false), ("", true)] {
        let (source, target) = (source(), target(server, key));
        let job = Job::copy(&source, "item", &target).sink("error_table", "rejects");
        let job = if is_once { job.exactly_once() } else { job };
        let counts = [
            "Failed Count : 3\n",
            "Read Count   : 300\n",
            "Write Count  : 297\n",
        ];
        job.sink("max_errors", 3)
            .run()
            .succeeds()
            .prints(&counts)
            .names(&["3 rows aside"]);
        assert_sifted(&source, &target);
    }
}

test_on!(one_more_than_max_errors_stops_the_job: Postgres, Mysql, Sqlite);
fn one_more_than_max_errors_stops_the_job(server: Server) {
    let (source, target) = (source(), target(server, ""));
    let job = Job::copy(&source, "item", &target).sink("error_table", "rejects");
    let job = job.sink("max_errors", 2).sink("batch_size", 200);
    job.run().fails().names(&["id = 217", "max_errors"]);
    assert_eq!((target.count("item"), target.count("rejects")), (0, 0));
}

test_on!(they_are_set_aside_once_across_kills: Postgres, Mysql, Sqlite);
fn they_are_set_aside_once_across_kills(server: Server) {
    let (source, target) = (source(), target(server, ""));
    let job = Job::copy(&source, "item", &target)
        .exactly_once()
        .env("checkpoint.interval", 20)
        .env("read_limit.rows_per_second", 300)
        .sink("error_table", "rejects")
        .sink("max_errors", 3);
    let (binary, run) = (job.binary(&source, &target), ["--run-id", "one"]);
    while let Ok(paused) = binary.try_pausing("flush:3", &run) {
        paused.kill();
    }
    binary.run(&run).succeeds().prints(&["Failed Count : 3\n"]);
    assert_sifted(&source, &target);
}

#[test]
fn a_value_that_cannot_even_be_sent_is_set_aside_too() {
    let source = Database::with_items(
        Mysql,
        "(1, 'a'), (2, concat('left', char(0), 'right')), (3, 'c')",
    );
    let target = Database::new(Postgres);
    let job = Job::copy(&source, "item", &target).sink("error_table", "audit.${table_name}_errors");
    job.run()
        .succeeds()
        .prints(&["Failed Count : 1\n", "Write Count  : 2\n"]);
    target.assert_table("item", &["1|a", "3|c"]);
    let kept = "SELECT row_data, reason LIKE 'column label:%NUL%' FROM audit.item_errors";
    target.assert_rows(kept, &[r#"{"id": "2", "label": "left\u0000right"}|t"#]);
}

test_on!(a_mistake_that_is_no_rows_fault_still_stops_the_job: Postgres, Mysql, Sqlite);
fn a_mistake_that_is_no_rows_fault_still_stops_the_job(server: Server) {
    let (source, target) = (source(), target(server, ""));
    let job = Job::copy(&source, "item", &target).sink("error_table", "rejects");
    job.sink_query("insert into missing values (?, ?)")
        .run()
        .fails()
        .names(&["missing"]);
    target.assert_table("rejects", &[]);
}

#[test]
fn no_row_is_sent_twice_to_a_table_without_transactions() {
    let target = Database::with(
        Mariadb,
        "CREATE TABLE item (id int CHECK (id <> 17), label text) ENGINE MyISAM",
    );
    target.execute("CREATE VIEW hidden AS SELECT * FROM item");
    let source = source();
    for table in ["item", "hidden"] {
        let job = Job::copy(&source, "item", &target).sink("error_table", "rejects");
        job.sink_query(&format!("insert into {table} values (?, ?)"))
            .sink("target_triggers", "FIRE")
            .run()
            .fails();
        assert_eq!(target.count("item"), 16);
        target.execute("DELETE FROM item");
    }
}
