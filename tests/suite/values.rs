//! Values that tools of this kind are known to damage. `types` has the plain extremes.

use crate::support::Server::*;
use crate::support::{Database, Job, Outcome, Server, test_on};

const LEVELS: &str = "CREATE TABLE gauge (id int PRIMARY KEY, level tinyint(1))";

fn gauges() -> Database {
    let source = Database::with(Mysql, LEVELS);
    source.execute("INSERT INTO gauge VALUES (1, 0), (2, 1), (4711, 7), (4712, -3), (5, NULL)");
    source
}

#[test]
fn tinyint1_keeps_its_number_through_a_query() {
    let (source, target) = (gauges(), Database::with(Mysql, LEVELS));
    let job = Job::between(&source, &target).source("query", "select * from gauge");
    job.sink("table", "gauge").run().copies(5);
    target.assert_copy_of(&source, "gauge");
}

#[test]
fn tinyint1_that_is_no_boolean_stops_the_job_until_narrowing_is_off() {
    let (source, target) = (gauges(), Database::new(Postgres));
    let job = Job::copy(&source, "gauge", &target).sink("schema_save_mode", "RECREATE_SCHEMA");
    let names = ["gauge", "level", "4711", "int_type_narrowing"];
    job.run().fails().names(&names);

    job.source("int_type_narrowing", false).run().copies(5);
    target.assert_copy_of(&source, "gauge");
}

#[test]
fn only_a_zero_date_becomes_null_and_only_on_request() {
    let source = Database::with(
        Mysql,
        "CREATE TABLE diary (id int PRIMARY KEY, happened datetime NULL);
         INSERT INTO diary VALUES
           (4711, '0000-00-00 00:00:00'), (2, '0005-06-07 08:09:10'), (3, '9999-12-31 23:59:59')",
    );
    let target = Database::new(Postgres);
    let job = Job::copy(&source, "diary", &target);
    job.run().fails().names(&["diary", "happened", "4711"]);

    for (behavior, zero) in [
        ("convertToNull", "4711|NULL"),
        ("ROUND", "4711|0001-01-01 00:00:00"),
        ("CONVERT_TO_NULL", "4711|NULL"),
    ] {
        let url = format!("{}?zeroDateTimeBehavior={behavior}", source.url());
        job.clone().source("url", url).run().copies(3);
        let expected = [zero, "2|0005-06-07 08:09:10", "3|9999-12-31 23:59:59"];
        target.assert_table("diary", &expected);
    }
}

const MOMENTS: &str = "CREATE TABLE moment (
    id int PRIMARY KEY, span time(6), wall datetime(6), instant timestamp NULL)";

fn moments(values: &str) -> Database {
    let sql = format!("{MOMENTS}; SET time_zone = '+08:00'; INSERT INTO moment VALUES {values}");
    let source = Database::with(Mysql, &sql);
    source.execute("SET time_zone = '+00:00'");
    source
}

fn run_in_new_york(job: &Job) -> Outcome {
    Outcome::of(
        job.command(&["run", "job.conf"])
            .env("TZ", "America/New_York"),
    )
}

#[test]
fn times_keep_their_fractions_and_ignore_every_zone_there_and_back() {
    let source = moments(
        "(1, '23:59:59.999999', '2021-01-01 00:00:00.000001', NULL),
         (2, '-400:00:01', '2024-03-10 02:30:00', '2024-03-10 02:30:00')",
    );
    for use_copy in [false, true] {
        let there = Database::new(Postgres);
        let job = Job::copy(&source, "moment", &there).sink("use_copy_statement", use_copy);
        run_in_new_york(&job).copies(2);
        let expected = [
            "1|23:59:59.999999|2021-01-01 00:00:00.000001|NULL",
            "2|-400:00:01|2024-03-10 02:30:00|2024-03-09 18:30:00+00",
        ];
        there.assert_table("moment", &expected);

        let back = Database::with(Mysql, MOMENTS);
        run_in_new_york(&Job::copy(&there, "moment", &back)).copies(2);
        back.assert_copy_of(&source, "moment");
    }
}

#[test]
fn a_time_column_takes_times_of_day_and_refuses_longer_spans() {
    let source = moments("(1, '23:59:59.999999', NULL, NULL)");
    let target = Database::with(
        Postgres,
        "CREATE TABLE moment (id int PRIMARY KEY, span time, wall timestamp, instant timestamptz)",
    );
    let job = Job::copy(&source, "moment", &target);
    job.run().copies(1);
    for span in ["300:15:00", "-400:00:01", "838:59:59", "-00:00:00.5"] {
        source.execute(&format!("UPDATE moment SET span = '{span}'"));
        job.run().fails().names(&["moment", "span"]);
        target.assert_rows("SELECT span FROM moment", &["23:59:59.999999"]);
    }
}

#[test]
fn uuid_and_jsonb_need_no_casts_or_driver_options() {
    let create = "CREATE TABLE document (id uuid PRIMARY KEY, doc jsonb)";
    let [source, target] = [Postgres; 2].map(|server| Database::with(server, create));
    source.execute(
        r#"INSERT INTO document VALUES ('00000000-0000-4000-8000-00000000000a', '{"k":1}')"#,
    );
    let job = Job::copy(&source, "document", &target).sink("primary_keys", ["id"]);
    for _ in 0..2 {
        job.run().copies(1);
        target.assert_copy_of(&source, "document");
    }
}

#[test]
fn nul_in_text_is_refused_by_postgres_with_its_column_and_row() {
    let source = Database::with_items(Mysql, "(4711, concat('left', char(0), 'right'))");
    let target = Database::with_no_items(Postgres);
    let job = Job::copy(&source, "item", &target);
    job.run().fails().names(&["item", "label", "4711"]);
    target.assert_table("item", &[]);
}

test_on!(an_explicit_null_is_not_replaced_by_the_default);
fn an_explicit_null_is_not_replaced_by_the_default(server: Server) {
    let source = Database::with_items(Postgres, "(1, NULL), (2, 'done')");
    let create = "CREATE TABLE item (id int PRIMARY KEY, label varchar(20) DEFAULT 'new')";
    let target = Database::with(server, create);
    Job::copy(&source, "item", &target).run().copies(2);
    target.assert_table("item", &["1|NULL", "2|done"]);
}

test_on!(an_existing_table_may_have_wider_reordered_and_further_columns);
fn an_existing_table_may_have_wider_reordered_and_further_columns(server: Server) {
    let source = Database::with_items(Postgres, "(1, '007'), (2, NULL)");
    let create = "CREATE TABLE item (label text, extra int DEFAULT 9, id bigint PRIMARY KEY)";
    let target = Database::with(server, create);
    for _load_then_upsert in 0..2 {
        Job::copy(&source, "item", &target).run().copies(2);
        target.assert_table("item", &["007|9|1", "NULL|9|2"]);
    }
}

test_on!(a_narrower_column_never_truncates:
    Postgres, Postgres95, Mysql, MysqlAwkward, Mariadb, MariadbAwkward);
fn a_narrower_column_never_truncates(server: Server) {
    let source = Database::with_items(Postgres, "(1, 'abc')");
    let create = "CREATE TABLE item (id smallint PRIMARY KEY, label varchar(3))";
    let target = Database::with(server, create);
    let job = Job::copy(&source, "item", &target);
    job.run().copies(1);

    for misfit in ["(2, 'abcd')", "(40000, 'a')"] {
        source.execute(&format!(
            "DELETE FROM item; INSERT INTO item VALUES {misfit}"
        ));
        job.run().fails().names(&["item"]);
        target.assert_table("item", &["1|abc"]);
    }
}

test_on!(null_is_refused_by_a_required_column);
fn null_is_refused_by_a_required_column(server: Server) {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, NULL)");
    let create = "CREATE TABLE item (id int PRIMARY KEY, label varchar(20) NOT NULL)";
    let target = Database::with(server, create);
    let job = Job::copy(&source, "item", &target);
    job.run().fails().names(&["item", "label"]);
    target.assert_rows("SELECT * FROM item WHERE id = 2", &[]);
}

test_on!(a_narrower_character_set_never_stores_question_marks:
    Mysql, MysqlAwkward, Mariadb, MariadbAwkward);
fn a_narrower_character_set_never_stores_question_marks(server: Server) {
    let source = Database::with_items(Postgres, "(1, '🦀')");
    let create = "CREATE TABLE item (id int PRIMARY KEY, label varchar(20)) CHARSET latin1";
    let target = Database::with(server, create);
    let job = Job::copy(&source, "item", &target);
    job.run().fails().names(&["label"]);
    target.assert_table("item", &[]);
}

#[test]
fn a_databases_own_output_formats_change_nothing() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE styled (id int PRIMARY KEY, days daterange, span interval, spot point);
         INSERT INTO styled VALUES
           (1, '[2020-02-01,2020-03-04)', '-1 day 02:00:00', '(0.30000000000000004,1)')",
    );
    for setting in [
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "extra_float_digits = 0",
    ] {
        source.execute(&format!("ALTER DATABASE {} SET {setting}", source.name));
    }
    let target = Database::new(Sqlite);
    Job::copy(&source, "styled", &target).run().copies(1);
    target.assert_copy_of(&source, "styled");
}
