//! What is found before a job runs, and where the message points.

use crate::support::{Job, Outcome};

fn job() -> Job {
    Job::fake(
        r#"{ table = item, fields { id = int, name = string, day = date, tags = "array<int>" }, primaryKey { columnNames = [id] } }"#,
    )
}

fn check(job: &Job) -> Outcome {
    job.sinkc("check", &[])
}

#[test]
fn all_are_reported_together_and_point_inside_the_query() {
    let query = "select id, nmae,\n  uper(name) as a,\n  day + 1 as b\nfrom item where name > id";
    insta::assert_snapshot!(check(&job().sql(query)).finds_a_mistake().stderr);
}

#[test]
fn a_query_with_escapes_is_shown_by_itself() {
    let job = job().transform(r#"Sql { query = "select \"id\",\n 'é' || nmae from item" }"#);
    check(&job).finds_a_mistake().names(&[
        "the value at line",
        "job.conf:2:",
        "did you mean `name`",
    ]);
}

#[test]
fn each_has_its_message() {
    let deep = format!("select {}1{} from item", "(".repeat(200), ")".repeat(200));
    let long = format!("select 1{} from item", "+1".repeat(20_000));
    let longest = format!(
        "select {0}{1}{2} from item",
        "(".repeat(20),
        "1",
        format!("{})", "+1".repeat(490)).repeat(20)
    );
    let doubling = format!(
        "select {}id{} from item",
        "nullif(".repeat(22),
        ", 1)".repeat(22)
    );
    let huge = format!("select '{}' from item", "x".repeat(70_000));
    for (query, message) in [
        ("select id from item order by id", "no joins"),
        ("select distinct id from item", "no joins"),
        ("select id from item i join other o on true", "no joins"),
        ("select id from item group by id", "no joins"),
        ("select id from item limit 1", "no joins"),
        ("select id from item; select 1", "no joins"),
        ("delete from item", "no joins"),
        ("select id from item where", "Expected"),
        ("select 'open from item", "Unterminated"),
        ("select count(*) from item", "one row at a time"),
        ("select abs(id) over () from item", "one row at a time"),
        ("select (select 1) from item", "no such expression"),
        ("select * except (id) from item", "neither `*`"),
        (
            "select id, name as id from item",
            "two columns are named `id`",
        ),
        ("select left(name) from item", "write LEFT(string, int)"),
        ("select rand(1) from item", "write RAND()"),
        ("select year(name) from item", "CAST it"),
        ("select id from item where id", "boolean"),
        ("select id from item where day = '31/01/2024'", "2024-01-31"),
        (
            "select id from item where tags = tags",
            "cannot be compared",
        ),
        ("select cast(day as int) from item", "cannot become"),
        ("select cast(id as money) from item", "no CAST to"),
        ("select dateadd(day, 1, 'fortnight') from item", "WEEK"),
        ("select formatdatetime(day, 'YYYY') from item", "`yyyy`"),
        (
            "select regexp_like(name, '(?<=a)') from item",
            "no regular expression",
        ),
        ("select name.first from item", "no field `first`"),
        (&deep, "limit"),
        (&long, "limit"),
        (&longest, "limit"),
        (
            &format!("select 1{} from item", "+1".repeat(490)),
            "64 levels",
        ),
        (&doubling, "limit"),
        (&huge, "64 KiB"),
    ] {
        check(&job().sql(query)).finds_a_mistake().names(&[message]);
    }
    for (plugin, message) in [
        ("Sql {}", "needs `query`"),
        (
            "Filter { include_fields = [id], exclude_fields = [name] }",
            "either",
        ),
        (
            "Filter { exclude_fields = [id, name, day, tags] }",
            "no column",
        ),
        (
            "FieldMapper { field_mapper { idd = x } }",
            "did you mean `id`",
        ),
        ("FilterRowKind { include_kinds = [UPSERT] }", "UPDATE_AFTER"),
        (
            "Replace { replace_field = id, pattern = a, replacement = b }",
            "needs a string",
        ),
        (
            r#"Replace { replace_field = name, pattern = a, replacement = "$1", is_regex = true }"#,
            "no group",
        ),
        (
            r#"Split { split_field = name, separator = "|", output_fields = [a] }"#,
            "[|]",
        ),
        (
            "Filter { table_transform = [{ table_path = itme, include_fields = [id] }] }",
            "the tables here are item",
        ),
        (
            "Filter { table_match_regex = other, include_fields = [id] }",
            "matches no table",
        ),
    ] {
        check(&job().transform(plugin))
            .finds_a_mistake()
            .names(&[message]);
    }
}

#[test]
fn a_key_that_is_lost_gets_a_warning() {
    check(&job().sql("select name from item"))
        .succeeds()
        .names(&["leaves out the key of item (id)"]);
}
