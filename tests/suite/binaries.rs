//! What `build` and `emit` produce works without `sinkc`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::Server::*;
use crate::support::{Database, Job, Outcome};

fn build(job: &Job, flags: &[&str]) -> impl Fn() -> Command + use<> {
    job.sinkc("build", &[&["-o", "job"], flags].concat())
        .succeeds();
    let program = job.path("job");
    move || {
        let mut command = Command::new(&program);
        command.env_clear();
        command
    }
}

fn holds(path: &Path, secret: &str) -> bool {
    if path.is_dir() {
        let mut entries = fs::read_dir(path).unwrap();
        return entries.any(|entry| holds(&entry.unwrap().path(), secret));
    }
    String::from_utf8_lossy(&fs::read(path).unwrap()).contains(secret)
}

#[test]
fn no_secret_reaches_the_binary_or_the_crate() {
    let (source, target) = (Database::with_no_items(Mysql), Database::new(Postgres));
    let secrets = [Mysql, Postgres].map(|server| &*server.login().password);
    let url = format!("{}?password={}", target.url(), secrets[1]);
    let job = Job::copy(&source, "item", &target).sink("url", url);
    job.sinkc("build", &["-o", "job"]).succeeds();
    job.sinkc("emit", &["-o", "crate"]).succeeds();
    for output in [job.path("job"), job.path("crate")] {
        assert!(holds(&output, "label"));
        assert!(!secrets.iter().any(|secret| holds(&output, secret)));
    }
}

#[test]
fn a_binary_takes_its_settings_at_start_up() {
    let source = Database::with_numbered_items(Sqlite, 1..=3);
    let [built_for, by_flag, by_environment] = [Postgres, Postgres95, Postgres].map(Database::new);
    let job = Job::copy(&source, "item", &built_for)
        .source("where_condition", "where id = ${wanted}")
        .sink("database", "${database}");
    job.sinkc("lock", &[]).succeeds();
    let binary = build(&job, &["--locked"]);
    let aimed_at = |target: &Database, wanted: u32| {
        let mut command = binary();
        command.args(["-i", &format!("database={},wanted={wanted}", target.name)]);
        command.env("SINKC_SINK_PASSWORD", &target.server.login().password);
        command
    };

    Outcome::of(binary().arg("--help"))
        .succeeds()
        .prints(&["sink.url", "wanted"]);
    Outcome::of(aimed_at(&built_for, 1).env_clear())
        .refuses()
        .names(&["password"]);
    Outcome::of(binary().args(["--set", "sink.ulr=x"]))
        .finds_a_mistake()
        .names(&["sink.ulr"]);

    Outcome::of(&mut aimed_at(&built_for, 1)).copies(1);
    let flag = format!("sink.url={}", by_flag.url());
    Outcome::of(aimed_at(&by_flag, 2).args(["--set", &flag])).copies(1);
    let mut command = aimed_at(&by_environment, 3);
    let url = format!("{}?currentSchema=side", by_environment.url());
    by_environment.execute("CREATE SCHEMA side");
    Outcome::of(command.env("SINKC_SINK_URL", url)).copies(1);

    built_for.assert_table("item", &["1|row-1"]);
    by_flag.assert_table("item", &["2|row-2"]);
    by_environment.assert_rows("SELECT * FROM side.item", &["3|row-3"]);
}

#[test]
fn a_binary_exits_with_3_before_writing_once_the_source_has_changed() {
    let source = Database::with_items(Sqlite, "(1, 'new')");
    let target = Database::with_items(Sqlite, "(9, 'old')");
    let job = Job::copy(&source, "item", &target).sink("data_save_mode", "DROP_DATA");
    let binary = build(&job, &[]);
    source.execute("ALTER TABLE item DROP label; ALTER TABLE item ADD label blob");
    Outcome::of(&mut binary())
        .exits(3)
        .names(&["item", "label"]);
    target.assert_table("item", &["9|old"]);
}

#[test]
fn a_cached_job_runs_with_new_settings_and_no_cargo() {
    let (source, target) = (
        Database::with_items(Sqlite, "(1, 'a')"),
        Database::new(Sqlite),
    );
    Job::copy(&source, "item", &target).built().run().copies(1);

    let elsewhere = Database::new(Sqlite);
    let job = Job::copy(&source, "item", &elsewhere)
        .built()
        .env("parallelism", 2)
        .sink("table", "renamed")
        .sink("batch_size", 5)
        .sink("data_save_mode", "DROP_DATA");
    let mut command = job.command(&["run", "job.conf"]);
    command.env("PATH", job.path("nothing")).env_remove("CARGO");
    Outcome::of(&mut command)
        .copies(1)
        .never_shows("without a build");
    elsewhere.assert_table("renamed", &["1|a"]);
}

#[test]
fn its_version_names_the_job_its_hash_and_the_compiler() {
    let (source, target) = (Database::with_no_items(Sqlite), Database::new(Sqlite));
    let version = |job: Job| {
        Outcome::of(build(&job.env("job.name", "nightly"), &[])().arg("--version"))
            .succeeds()
            .stdout
    };
    let job = Job::copy(&source, "item", &target);
    let (first, second) = (version(job.clone()), version(job.sink("table", "other")));
    let (hash, compiler) = first
        .strip_prefix("nightly ")
        .unwrap()
        .split_once(", ")
        .unwrap();
    assert_eq!(
        (hash.len(), compiler.trim()),
        (16, concat!("compiled by sinkc ", env!("CARGO_PKG_VERSION")))
    );
    assert_ne!(first, second);
}

#[test]
fn two_hundred_tables_share_a_few_connections() {
    let create = |at| format!("CREATE TABLE t{at} AS SELECT {at} AS c{at};");
    let (source, target) = (
        Database::with(Postgres, &String::from_iter((0..200).map(create))),
        Database::new(Postgres),
    );
    let job = Job::copy(&source, "t.*", &target)
        .built()
        .source("use_regex", true)
        .env("parallelism", 2);
    job.run().copies(200);
    target.assert_rows("SELECT c0, c199 FROM t0, t199", &["0|199"]);
    for database in [source, target] {
        let sessions = &database
            .rows("SELECT sessions FROM pg_stat_database WHERE datname = current_database()")[0];
        assert!(
            (2..12).contains(&sessions.parse().unwrap()),
            "{sessions} sessions"
        );
    }
}
