//! Change rows leave the target as if they had been applied one by one, however batched.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Server::*;
use crate::support::{Database, Job, Server, test_on};

const SCHEMA: &str = "{ fields { key1 = int, key2 = string, tag = int } }";
const COLUMNS: &str = "key1 int NOT NULL, key2 varchar(10) NOT NULL, tag int";

/// Changes, and the table that they lead to. No two live rows ever share a tag.
#[derive(Default)]
struct History {
    rows: Vec<(&'static str, Value)>,
    tags: BTreeMap<u32, u32>,
}

impl History {
    fn new() -> Self {
        let mut history = Self::default();
        history.add_known_traps();
        history.add_seeded_changes();
        history
    }

    fn add_known_traps(&mut self) {
        // Deleted and inserted again; inserted and deleted.
        self.insert(100, 100);
        self.delete(100);
        self.insert(100, 101);
        self.insert(101, 102);
        self.delete(101);
        // Updated right after its insert; given another key.
        self.insert(102, 103);
        self.update(102, 102, 104);
        self.update(102, 103, 104);
        // Two rows swap their tags by way of a third.
        self.update(100, 100, 105);
        self.update(103, 103, 101);
        self.update(100, 100, 104);
    }

    fn add_seeded_changes(&mut self) {
        let mut state = 1_u64;
        let mut below = |limit: u64| {
            state = state * 48271 % 2_147_483_647;
            (state % limit) as u32
        };
        while self.rows.len() < 300 {
            let (key, other_key, tag) = (below(12), below(12), below(16));
            let tag_is_free = self.tags.values().all(|&taken| taken != tag);
            match (self.tags.contains_key(&key), tag_is_free) {
                (false, true) => self.insert(key, tag),
                (true, true) if self.tags.contains_key(&other_key) => self.update(key, key, tag),
                (true, true) => self.update(key, other_key, tag),
                (true, false) => self.delete(key),
                (false, false) => {}
            }
        }
    }

    fn insert(&mut self, key: u32, tag: u32) {
        self.add("INSERT", key, tag);
    }

    fn update(&mut self, old_key: u32, key: u32, tag: u32) {
        self.remove("UPDATE_BEFORE", old_key);
        self.add("UPDATE_AFTER", key, tag);
    }

    fn delete(&mut self, key: u32) {
        self.remove("DELETE", key);
    }

    fn add(&mut self, kind: &'static str, key: u32, tag: u32) {
        self.tags.insert(key, tag);
        self.record(kind, key, tag);
    }

    fn remove(&mut self, kind: &'static str, key: u32) {
        let tag = self.tags.remove(&key).unwrap();
        self.record(kind, key, tag);
    }

    fn record(&mut self, kind: &'static str, key: u32, tag: u32) {
        let fields = json!([key / 3, format!("k{}", key % 3), tag]);
        self.rows.push((kind, fields));
    }

    fn table(&self) -> Vec<String> {
        let row = |(key, tag)| format!("{}|k{}|{tag}", key / 3, key % 3);
        self.tags.iter().map(row).collect()
    }
}

/// The option page's sink for changes, whose URL names no database.
fn job(target: &Database) -> Job {
    let job = Job::fake(SCHEMA)
        .rows(History::new().rows)
        .writing_to(target)
        .without("generate_sink_sql")
        .sink("table", "sink_table")
        .sink("primary_keys", ["key1", "key2"]);
    match target.server {
        Sqlite => job,
        server => job.sink("url", server.url()),
    }
}

fn check_at_every_batch_size(job: &Job, target: &Database) {
    let sized = [1, 2, 7, 1000].map(|size| job.clone().sink("batch_size", size));
    let parallel = sized[2].clone().env("parallelism", 3);
    let in_one_transaction = sized[2].clone().sink("auto_commit", false);
    for job in [job, &parallel, &in_one_transaction]
        .into_iter()
        .chain(&sized)
    {
        job.run().succeeds();
        target.assert_holds("sink_table", &History::new().table());
        target.execute("DELETE FROM sink_table");
    }
}

fn existing(server: Server, constraints: &str) -> Database {
    let create = format!("CREATE TABLE sink_table ({COLUMNS} {constraints})");
    Database::with(server, &create)
}

test_on!(into_a_created_table);
fn into_a_created_table(server: Server) {
    let target = Database::absent(server);
    let job = job(&target)
        .sink("schema_save_mode", "CREATE_SCHEMA_WHEN_NOT_EXIST")
        .sink("data_save_mode", "APPEND_DATA")
        .built();
    check_at_every_batch_size(&job, &target);
    assert_eq!(target.indexes("sink_table"), ["primary(key1,key2)"]);
}

test_on!(into_a_table_with_a_further_unique_key);
fn into_a_table_with_a_further_unique_key(server: Server) {
    let target = existing(server, ", PRIMARY KEY (key1, key2), UNIQUE (tag)");
    check_at_every_batch_size(&job(&target), &target);
}

test_on!(by_lookup_where_no_unique_index_exists);
fn by_lookup_where_no_unique_index_exists(server: Server) {
    let target = existing(server, "");
    let job = job(&target).sink("support_upsert_by_query_primary_key_exist", true);
    check_at_every_batch_size(&job, &target);
}

#[test]
fn the_option_pages_postgres_low_example() {
    for target in [Database::new(Postgres95), existing(Postgres95, "")] {
        let job = job(&target)
            .sink("compatible_mode", "postgresLow")
            .sink("support_upsert_by_query_primary_key_exist", true)
            .sink("generate_sink_sql", true);
        check_at_every_batch_size(&job, &target);
        job.sinkc("sql", &[]).succeeds().never_shows("ON CONFLICT");
    }
}

test_on!(with_upserts_disabled: Postgres, Mysql, Sqlite);
fn with_upserts_disabled(server: Server) {
    let target = Database::new(server);
    check_at_every_batch_size(&job(&target).sink("enable_upsert", false), &target);
}

#[test]
fn key_columns_can_be_kept_out_of_updates() {
    let target = existing(Sqlite, ", PRIMARY KEY (key1, key2)");
    target.execute(
        "CREATE TRIGGER fixed_key BEFORE UPDATE OF key1, key2 ON sink_table
         BEGIN SELECT raise(ABORT, 'a key column was set'); END",
    );
    let job = job(&target)
        .sink("enable_upsert", false)
        .sink("is_primary_key_updated", false)
        .sink("target_triggers", "FIRE");
    check_at_every_batch_size(&job, &target);
}

#[test]
fn a_before_image_with_no_after_image_deletes_its_row() {
    let target = Database::new(Sqlite);
    let job = job(&target).rows([
        ("INSERT", json!([1, "a", 1])),
        ("INSERT", json!([2, "a", 2])),
        ("UPDATE_BEFORE", json!([1, "a", 1])),
        ("INSERT", json!([3, "a", 3])),
        ("UPDATE_BEFORE", json!([3, "a", 3])),
    ]);
    job.run().succeeds();
    target.assert_table("sink_table", &["2|a|2"]);
}

#[test]
fn a_null_key_refuses() {
    let target = existing(Sqlite, ", PRIMARY KEY (key1, key2)");
    let job = job(&target).rows([("DELETE", json!([1, null, 1]))]);
    job.run().refuses().names(&["key2"]);
}

#[test]
fn changes_are_refused_where_there_is_no_key() {
    let target = existing(Sqlite, "");
    let job = job(&target).without("primary_keys");
    job.run().refuses().names(&["primary_keys"]);
}
