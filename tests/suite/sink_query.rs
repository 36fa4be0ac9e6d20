//! The sink's own `query`.

use serde_json::json;

use crate::support::Server::*;
use crate::support::{Database, Job, Server, test_on};

#[test]
fn the_option_pages_simple_example() {
    let target = Database::with(Mysql, "CREATE TABLE test_table (name text, age int)");
    let job = Job::fake("{ fields { name = string, age = int } }")
        .rows([
            ("INSERT", json!(["Zoë", 30])),
            ("INSERT", json!(["Al", null])),
        ])
        .writing_to(&target)
        .sink_query("insert into test_table(name,age) values(?,?)");
    job.run().copies(2);
    target.assert_table("test_table", &["Zoë|30", "Al|NULL"]);
}

test_on!(question_marks_bind_by_position);
fn question_marks_bind_by_position(server: Server) {
    let source = Database::with_numbered_items(Postgres, 1..=2500);
    source.execute(r"INSERT INTO item VALUES (0, NULL), (-1, 'it''s \ ? :id 🦀')");
    let target = Database::with_no_items(server);
    let job = Job::copy(&source, "item", &target).sink_query("insert into item values (?, ?)");
    job.env("parallelism", 2).built().run().copies(2502);
    target.assert_copy_of(&source, "item");
}

test_on!(names_may_repeat_reorder_and_go_unused: Postgres, Mysql, Sqlite);
fn names_may_repeat_reorder_and_go_unused(server: Server) {
    let source = Database::with_items(Postgres, "(1, 'a'), (2, 'b')");
    let target = Database::with(server, "CREATE TABLE o (label text, n int, twice int)");
    let job = Job::copy(&source, "item", &target);
    let insert = "insert into o values (:label, :id, :id * 2)";
    job.clone().sink_query(insert).run().copies(2);
    target.assert_table("o", &["a|1|2", "b|2|4"]);

    let update = "update o set twice = twice + 1 /* :label? */ where n = :id";
    job.sink_query(update).run().copies(2);
    target.assert_table("o", &["a|1|3", "b|2|5"]);
}

#[test]
fn literals_and_casts_hold_no_parameters() {
    let source = Database::with(Mysql, "CREATE TABLE t (id int); INSERT INTO t VALUES (1)");
    for parameter in [":id", "?"] {
        let target = Database::with(Postgres, "CREATE TABLE o (id int, label text, n int)");
        let query = format!("insert into o values ({parameter}, 'at HH:mm, ok?', '5'::int)");
        let job = Job::copy(&source, "t", &target).sink_query(&query);
        job.run().copies(1);
        target.assert_table("o", &["1|at HH:mm, ok?|5"]);
    }
}

#[test]
fn a_query_with_its_own_upsert_applies_rows_in_order() {
    let source = Database::with_numbered_items(Postgres, 1..=4);
    let target = Database::with_no_items(Postgres);
    let job = Job::copy(&source, "item", &target).sink_query(
        "insert into item values (? % 2, ?)
         on conflict (id) do update set label = item.label || '+' || excluded.label",
    );
    job.run().copies(4);
    target.assert_table("item", &["1|row-1+row-3", "0|row-2+row-4"]);
}

test_on!(a_value_is_never_cut_to_fit: Postgres, Mysql, MysqlAwkward, MariadbAwkward);
fn a_value_is_never_cut_to_fit(server: Server) {
    let source = Database::with_items(Postgres, "(1, 'too long')");
    let target = Database::with(server, "CREATE TABLE item (id int, label varchar(3))");
    let job = Job::copy(&source, "item", &target).sink_query("insert into item values (?, ?)");
    job.run().fails();
    target.assert_table("item", &[]);
}

#[test]
fn parameters_that_do_not_match_the_fields_are_refused() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let target = Database::with_no_items(Postgres);
    let job = Job::copy(&source, "item", &target);
    let too_few = job.clone().sink_query("insert into item values (?, 'x')");
    too_few.run().finds_a_mistake().names(&["query"]);
    let unknown = job.sink_query("insert into item values (:id, :lable)");
    unknown.run().finds_a_mistake().names(&["lable", "label"]);
    target.assert_table("item", &[]);
}

#[test]
fn database_and_table_win_over_query_unless_generation_is_off() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let target = Database::with_no_items(Postgres);
    let job = Job::copy(&source, "item", &target)
        .without("generate_sink_sql")
        .sink("table", "generated")
        .sink("query", "insert into item values (?, ?)");
    job.run().copies(1).names(&["query"]);
    target.assert_table("generated", &["1|a"]);
    target.assert_table("item", &[]);

    job.sink("generate_sink_sql", false).run().copies(1);
    target.assert_table("item", &["1|a"]);
}

#[test]
fn a_blank_query_is_absent() {
    let source = Database::with_items(Postgres, "(1, 'a')");
    let target = Database::new(Postgres);
    let job = Job::copy(&source, "item", &target).sink("query", " ");
    job.run().copies(1);
    target.assert_copy_of(&source, "item");
}

#[test]
fn save_modes_beside_a_query_run_or_are_refused_but_are_never_skipped() {
    let source = Database::with_items(Postgres, "(1, 'new')");
    let target = Database::with_items(Mysql, "(9, 'old')");
    let job = Job::copy(&source, "item", &target).sink_query("insert into item values (?, ?)");

    let dropping = job.clone().sink("data_save_mode", "DROP_DATA");
    dropping
        .run()
        .finds_a_mistake()
        .names(&["DROP_DATA", "query"]);
    target.assert_table("item", &["9|old"]);

    let explicit = dropping
        .sink("database", &*target.name)
        .sink("table", "item")
        .sink("generate_sink_sql", false);
    explicit.run().copies(1);
    target.assert_table("item", &["1|new"]);

    let custom = job
        .sink("data_save_mode", "CUSTOM_PROCESSING")
        .sink("custom_sql", "update item set id = 2");
    custom.run().copies(1);
    target.assert_table("item", &["1|new", "2|new"]);
}

#[test]
fn updates_run_the_query_and_a_delete_stops_the_job() {
    let target = Database::with(Sqlite, "CREATE TABLE log (id int, label text)");
    let job = Job::fake("{ fields { id = int, label = string } }")
        .writing_to(&target)
        .sink_query("insert into log values (?, ?)");
    let updates = job.clone().rows([
        ("INSERT", json!([1, "old"])),
        ("UPDATE_BEFORE", json!([1, "old"])),
        ("UPDATE_AFTER", json!([1, "new"])),
    ]);
    updates.run().succeeds();
    target.assert_table("log", &["1|old", "1|new"]);

    let delete = job.rows([("DELETE", json!([1, "new"]))]);
    delete.run().refuses().names(&["FilterRowKind"]);
    target.assert_table("log", &["1|old", "1|new"]);
}
