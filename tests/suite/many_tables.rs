//! Long and short tables in one job, which share catalog queries, writers and flushes.

use crate::support::Server::Postgres;
use crate::support::{Cue, Database, Job, Outcome, Proxy};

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
