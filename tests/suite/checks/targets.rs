//! A target stores what it is sent, or the job says why not.

use crate::support::Server::*;
use crate::support::{Database, Family, Job, Server, test_on};

/// Each case is a column's type, a text that it keeps, and one that it would alter.
fn assert_bad_rows(server: Server, cases: &[(&str, &str, &str)]) {
    let source = Database::with(
        Postgres,
        "CREATE TABLE page (id int PRIMARY KEY, body text)",
    );
    let target = Database::new(server);
    for (ty, good, bad) in cases {
        source.execute(&format!(
            "TRUNCATE page; INSERT INTO page VALUES (1, '{good}'), (2, '{bad}')"
        ));
        target.execute(&format!(
            "DROP TABLE IF EXISTS rejects; DROP TABLE IF EXISTS page; CREATE TABLE page (id int PRIMARY KEY, body {ty})"
        ));
        Job::copy(&source, "page", &target)
            .sink("error_table", "rejects")
            .run()
            .succeeds();
        assert_eq!(target.rows("SELECT id FROM page"), ["1"], "{ty}");
        let reasons = target.rows("SELECT reason FROM rejects");
        assert!(
            reasons.len() == 1 && reasons[0].contains("column body"),
            "{ty}: {reasons:?}"
        );
    }
}

#[test]
fn values_that_postgres_would_alter_are_bad_rows() {
    assert_bad_rows(
        Postgres,
        &[
            ("numeric(8,2)", "9.9900", "9.9999"),
            ("numeric(8,2)[]", "{1.5,NULL}", "{1.5,2.555}"),
            ("int", "7", "007"),
            ("real", "0.1", "16777217"),
            ("date", "2024/01/31", "2024-01-31 10:00"),
            ("date", "20240131", "01/02/2024"),
            (
                "timestamp",
                "2024-01-31T10:00:00Z",
                "2024-01-31 10:00:00+02",
            ),
            ("time(0)", "10:00:00", "10:00:00.5"),
            ("interval(0)", "1 day 10:00:00", "10:00:00.5"),
            ("varchar(2)", "ab", "ab "),
            ("char(3)", "ab", "ab "),
            ("\"char\"", "a", "ab"),
            (
                "jsonb",
                r#"{"b": 1, "a": {"b": 2}}"#,
                r#"[{"a": 1, "a": 2}]"#,
            ),
        ],
    );
}

test_on!(values_that_mysql_would_alter_are_bad_rows: Mysql, MariadbAwkward);
fn values_that_mysql_would_alter_are_bad_rows(server: Server) {
    assert_bad_rows(
        server,
        &[
            ("int", "2", "1.5"),
            ("enum('x','y')", "y", "2"),
            ("enum('x','y')", "y", "Y"),
            ("year", "2024", "24"),
            ("set('a','b')", "a,b", "b,a,b"),
            ("double(8,2)", "1.25", "1.255"),
            ("datetime", "2024-01-31 10:00:00", "2024-01-31 10:00:00.5"),
            ("time", "10:00:00", "1000"),
            ("binary(4)", "abcd", "ab"),
        ],
    );
}

#[test]
fn values_that_sqlite_would_alter_are_bad_rows() {
    assert_bad_rows(
        Sqlite,
        &[
            ("integer", "7", "007"),
            ("numeric", "0.25", "0.12345678901234567891"),
            ("string", "12", "1e3"),
        ],
    );
}

test_on!(rounding_is_asked_for_by_name: Postgres, Mysql, Mariadb);
fn rounding_is_asked_for_by_name(server: Server) {
    let source = Database::with(
        Postgres,
        "CREATE TABLE price (id int PRIMARY KEY, amount numeric); INSERT INTO price VALUES (1, 1.239)",
    );
    let target = Database::with(
        server,
        "CREATE TABLE price (id int PRIMARY KEY, amount decimal(5,2))",
    );
    let job = Job::copy(&source, "price", &target);
    let own = job.clone().sink_query("insert into price values (?, ?)");
    for job in [job, own] {
        job.run().fails().names(&[
            "id = 1",
            "amount",
            "would round \"1.239\"",
            "allow_rounding",
        ]);
        target.assert_table("price", &[]);
        job.sink("allow_rounding", true).run().copies(1);
        target.assert_table("price", &["1|1.24"]);
        target.execute("DELETE FROM price");
    }
}

test_on!(a_counter_does_not_replace_null: Mysql, Sqlite);
fn a_counter_does_not_replace_null(server: Server) {
    let source = Database::with_keyless_items(Postgres);
    source.execute("INSERT INTO item VALUES (NULL, 'a')");
    let counter = if server == Mysql {
        "AUTO_INCREMENT"
    } else {
        ""
    };
    let create = format!("CREATE TABLE item (id integer PRIMARY KEY {counter}, label varchar(20))");
    let target = Database::with(server, &create);
    Job::copy(&source, "item", &target)
        .run()
        .fails()
        .names(&["column id", "NULL"]);
}

fn stamp(server: Server) -> &'static str {
    match server.family() {
        Family::Postgres => {
            "CREATE FUNCTION stamp() RETURNS trigger AS 'BEGIN NEW.label = ''stamped''; RETURN NEW; END' LANGUAGE plpgsql;
             CREATE TRIGGER stamp BEFORE INSERT ON item FOR EACH ROW EXECUTE PROCEDURE stamp()"
        }
        Family::Mysql => "CREATE TRIGGER stamp BEFORE INSERT ON item FOR EACH ROW SET NEW.label = 'stamped'",
        Family::Sqlite => "CREATE TRIGGER stamp AFTER INSERT ON item BEGIN UPDATE item SET label = 'stamped'; END",
    }
}

test_on!(a_trigger_is_named_unless_it_is_to_fire_or_be_skipped: Postgres, Postgres95, Mysql, Mariadb, Sqlite);
fn a_trigger_is_named_unless_it_is_to_fire_or_be_skipped(server: Server) {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let target = Database::with_items(server, "(9, 'old')");
    target.execute(stamp(server));
    let job = Job::copy(&source, "item", &target).sink("data_save_mode", "DROP_DATA");
    for command in ["check", "run"] {
        job.sinkc(command, &[])
            .fails()
            .names(&["the trigger stamp", "target_triggers"]);
    }
    target.assert_table("item", &["9|old"]);
    job.clone().sink("target_triggers", "FIRE").run().copies(1);
    target.assert_table("item", &["1|stamped"]);
    job.sinkc("verify", &[]).fails().prints(&["1 different"]);
    let skipping = job.sink("target_triggers", "SKIP").run();
    if server.family() == Family::Mysql {
        skipping.finds_a_mistake().names(&["cannot skip"]);
    } else {
        skipping.copies(1);
        target.assert_table("item", &["1|a"]);
    }
}

#[test]
fn whatever_could_swallow_a_write_is_named() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let table = "CREATE TABLE item (id int PRIMARY KEY, label varchar(20))";
    let function =
        "CREATE FUNCTION skip() RETURNS trigger AS 'BEGIN RETURN NULL; END' LANGUAGE plpgsql";
    let cases = [
        (Postgres, format!("{table}; CREATE RULE mute AS ON INSERT TO item DO INSTEAD NOTHING"), "the rule mute"),
        (
            Postgres,
            format!("{table}; {function}; CREATE TRIGGER late BEFORE UPDATE ON item FOR EACH ROW EXECUTE PROCEDURE skip()"),
            "the trigger late",
        ),
        (
            Postgres,
            format!(
                "{table} PARTITION BY HASH (id); CREATE TABLE part PARTITION OF item FOR VALUES WITH (MODULUS 1, REMAINDER 0);
                 {function}; CREATE TRIGGER deep BEFORE INSERT ON part FOR EACH ROW EXECUTE PROCEDURE skip()"
            ),
            "the trigger deep",
        ),
        (
            Postgres,
            "CREATE TABLE base (id int, label text); CREATE VIEW item AS SELECT * FROM base WHERE id > 5".to_owned(),
            "the view item",
        ),
        (Mysql, format!("{table} ENGINE = BLACKHOLE"), "the engine BLACKHOLE"),
        (
            Sqlite,
            "CREATE TABLE item (id int PRIMARY KEY, label text UNIQUE ON CONFLICT IGNORE)".to_owned(),
            "ON CONFLICT IGNORE",
        ),
    ];
    for (server, create, name) in cases {
        let target = Database::with(server, &create);
        Job::copy(&source, "item", &target)
            .run()
            .fails()
            .names(&[name]);
    }
}

#[test]
fn a_duplicate_that_a_trigger_makes_names_the_trigger() {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, 'b')");
    let target = Database::with(
        Mysql,
        "CREATE TABLE item (id int PRIMARY KEY, label varchar(20) UNIQUE)",
    );
    target.execute(stamp(Mysql));
    let job = Job::copy(&source, "item", &target).sink("target_triggers", "FIRE");
    job.run().fails().names(&["id = 2", "the trigger stamp"]);
}

#[test]
fn rows_are_read_back_where_triggers_are_hidden() {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, NULL)");
    let target = Database::with_no_items(Mysql);
    let job = Job::copy(&source, "item", &target)
        .sink("user", target.user_with("SELECT, INSERT, UPDATE ON item"));
    job.run().copies(2);
    target.assert_copy_of(&source, "item");
    target.execute(&format!("DELETE FROM item; {}", stamp(Mysql)));
    job.run()
        .fails()
        .names(&["id = 1", "has stored stamped for a"]);
    target.assert_table("item", &[]);
    target.execute("ALTER TABLE item DROP PRIMARY KEY");
    job.run().fails().names(&["Grant the user TRIGGER"]);
}

test_on!(a_formula_must_give_the_sources_value: Postgres, Mysql, Sqlite);
fn a_formula_must_give_the_sources_value(server: Server) {
    let source = Database::with_items(Postgres, "(1, 'one')");
    let target = Database::with(
        server,
        "CREATE TABLE item (id int PRIMARY KEY,
           label varchar(20) GENERATED ALWAYS AS (CASE id WHEN 1 THEN 'one' ELSE 'many' END) STORED)",
    );
    let job = Job::copy(&source, "item", &target);
    job.run().copies(1);
    source.execute("INSERT INTO item VALUES (2, 'two')");
    job.run()
        .fails()
        .names(&["id = 2", "has stored many for two"]);
    target.assert_table("item", &["1|one"]);
}

test_on!(a_failed_run_leaves_nothing_for_its_rerun_to_double: Postgres, Mysql, Sqlite);
fn a_failed_run_leaves_nothing_for_its_rerun_to_double(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=3000);
    let create = "CREATE TABLE item (id int, label varchar(20) CHECK (label <> 'row-2500'))";
    let target = Database::with(server, create);
    let job = Job::copy(&source, "item", &target)
        .sink("batch_size", 1000)
        .env("parallelism", 2)
        .env("checkpoint.interval", 1);
    job.run().fails().names(&["id = 2500"]);
    target.assert_table("item", &[]);
    source.execute("UPDATE item SET label = 'mended' WHERE id = 2500");
    job.run().copies(3000);
    target.assert_copy_of(&source, "item");
}

#[test]
fn a_stream_that_could_double_rows_must_say_so() {
    let (source, target) = (
        Database::with_keyless_items(Mariadb),
        Database::new(Postgres),
    );
    source.execute("INSERT INTO item VALUES (1, 'a')");
    let (job, state) = (Job::capture(&source, &["item"], &target), target.url());
    let flags = ["--set", "source.stop.mode=latest", "--state", &state];
    job.sinkc("run", &flags)
        .finds_a_mistake()
        .names(&["is_exactly_once"]);
    job.sink("is_exactly_once", false)
        .sinkc("run", &flags)
        .succeeds();
    target.assert_copy_of(&source, "item");
}

#[test]
fn a_rerun_does_not_append_to_what_a_failed_run_may_have_left() {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, 'bad')");
    let create =
        "CREATE TABLE item (id int, label varchar(20) CHECK (label <> 'bad')) ENGINE = MyISAM";
    let target = Database::with(Mysql, create);
    let job = Job::copy(&source, "item", &target).sink("batch_size", 1);
    job.run().fails();
    source.execute("UPDATE item SET label = 'b' WHERE id = 2");
    job.run()
        .fails()
        .names(&["item", "no transactions", "DROP_DATA"]);
    target.assert_table("item", &["1|a"]);
    job.clone()
        .sink("data_save_mode", "DROP_DATA")
        .run()
        .copies(2);
    job.sink("is_exactly_once", false).run().copies(2);
    assert_eq!(target.count("item"), 4);
}

#[test]
fn floats_and_bits_are_read_back_too() {
    let create = "CREATE TABLE item (id int PRIMARY KEY, weight float, flags bit(9))";
    let source = Database::with(
        Mysql,
        &format!("{create}; INSERT INTO item VALUES (1, 1.2345678, b'101')"),
    );
    let target = Database::with(Mysql, create);
    let job = Job::copy(&source, "item", &target)
        .sink("user", target.user_with("SELECT, INSERT, UPDATE ON item"));
    job.run().copies(1);
    for (column, value) in [("weight", "1.23457"), ("flags", "4")] {
        target.execute(&format!(
            "DELETE FROM item; DROP TRIGGER IF EXISTS stamp;
             CREATE TRIGGER stamp BEFORE INSERT ON item FOR EACH ROW SET NEW.{column} = {value}"
        ));
        job.run()
            .fails()
            .names(&[&format!("column {column}: a formula or a trigger")]);
    }
}

#[test]
fn a_formula_whose_result_cannot_be_compared_is_refused() {
    let source = Database::with(
        Postgres,
        "CREATE TABLE item (id int PRIMARY KEY, ids int[]); INSERT INTO item VALUES (1, '{7}')",
    );
    let target = Database::with(
        Postgres,
        "CREATE TABLE item (id int PRIMARY KEY, ids int[] GENERATED ALWAYS AS (ARRAY[id]) STORED)",
    );
    Job::copy(&source, "item", &target)
        .run()
        .fails()
        .names(&["ids", "cannot compare"]);
    target.assert_table("item", &[]);
}

#[test]
fn a_rerun_does_not_double_a_sink_that_committed_before_another_failed() {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, 'a')");
    let first = Database::with_keyless_items(Mysql);
    let second = Database::with(
        Postgres,
        "CREATE TABLE item (id int, label varchar(20) UNIQUE DEFERRABLE INITIALLY DEFERRED)",
    );
    let job = Job::copy(&source, "item", &first).and_into(Job::sink_only().writing_to(&second));
    job.run().fails().names(&["committing"]);
    // The commits race, so the first may have gone through.
    first.execute("DELETE FROM item; INSERT INTO item VALUES (1, 'a'), (2, 'a')");
    second.execute("ALTER TABLE item DROP CONSTRAINT item_label_key");
    job.run()
        .fails()
        .names(&["committed apart from another sink", "is_exactly_once"]);
    first.assert_copy_of(&source, "item");
    first.execute("DELETE FROM item");
    job.run().succeeds();
    [first, second]
        .iter()
        .for_each(|target| target.assert_copy_of(&source, "item"));
}

#[test]
fn a_sink_that_appends_commits_after_the_others() {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, 'a')");
    let appended = Database::with_keyless_items(Mysql);
    let keyed = Database::with(
        Postgres,
        "CREATE TABLE item (id int PRIMARY KEY, label varchar(20) UNIQUE DEFERRABLE INITIALLY DEFERRED)",
    );
    let other = Job::sink_only()
        .writing_to(&keyed)
        .sink("auto_commit", false);
    Job::copy(&source, "item", &appended)
        .and_into(other)
        .run()
        .fails()
        .names(&["committing"]);
    appended.assert_table("item", &[]);
}

#[test]
fn a_job_that_would_repeat_rows_is_refused_before_its_save_modes() {
    let source = Database::with_items(PostgresAwkward, "(1, 'a')");
    let [first, target] = [Postgres, Postgres].map(Database::with_keyless_items);
    target.execute("INSERT INTO item VALUES (9, 'old')");
    let emptying = |job: Job| job.sink("data_save_mode", "DROP_DATA");
    let incremental =
        emptying(Job::copy(&source, "item", &target)).source("incremental_column", "id");
    incremental
        .run()
        .finds_a_mistake()
        .names(&["would double them"]);
    let by_query = incremental
        .source("query", "select * from item")
        .sink("support_upsert_by_query_primary_key_exist", true);
    by_query.run().finds_a_mistake();
    let second = emptying(Job::sink_only().writing_to(&target)).sink("enable_upsert", false);
    Job::capture(&source, &["item"], &first)
        .and_into(second)
        .catch_up()
        .finds_a_mistake()
        .names(&["a restart could double"]);
    target.assert_table("item", &["9|old"]);
}

test_on!(a_wall_clock_time_does_not_shift_with_the_sinks_other_columns: Mysql, Mariadb);
fn a_wall_clock_time_does_not_shift_with_the_sinks_other_columns(server: Server) {
    let source = Database::with(
        Postgres,
        "CREATE TABLE tick (id int PRIMARY KEY, at timestamp, sent timestamptz);
         INSERT INTO tick VALUES (1, '2024-01-01 10:00:00', '2024-01-01 10:00:00Z')",
    );
    let target = Database::with(
        server,
        "CREATE TABLE tick (id int PRIMARY KEY, at timestamp NULL, sent timestamp NULL)",
    );
    let job = Job::copy(&source, "tick", &target);
    job.run().fails().names(&["column at", "as UTC"]);
    target.assert_table("tick", &[]);
    let url = target.url() + "?sessionVariables=time_zone='%2B00:00'";
    job.sink("url", url).run().copies(1);
    target.assert_rows(
        "SELECT unix_timestamp(at), unix_timestamp(sent) FROM tick",
        &["1704103200|1704103200"],
    );
}
