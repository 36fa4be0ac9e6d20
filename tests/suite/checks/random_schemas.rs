//! Random schemas, rows and changes. Either the target equals the source, or the job stops and says why.

use std::env;

use fastrand::Rng;

use crate::support::Server::*;
use crate::support::{CATCH_UP, Database, Family, Job, Outcome, Server};

/// A column beside `id`, `code` and `amount`: its type on PostgreSQL and on MySQL, some values, and the
/// types that an existing target may have in its place. A target may not keep every value.
struct Kind {
    types: [&'static str; 2],
    values: &'static [&'static str],
    targets: [&'static [&'static str]; 3],
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    Kind { types: ["timestamp(3)", "datetime(3)"], values: &["'2024-01-31 10:00:00'", "'2024-01-31 10:00:01'", "'2024-01-31 10:00:00.25'"],
        targets: [&["timestamp(0)", "timestamp(6)"], &["datetime", "datetime(6)", "date"], &["datetime"]] },
    Kind { types: ["bigint", "bigint"], values: &["0", "-7", "24", "70000", "9007199254740993"],
        targets: [&["smallint", "numeric(30,2)", "real", "text"], &["smallint", "int unsigned", "year", "decimal(20,0)", "varchar(4)"], &["text", "integer"]] },
    Kind { types: ["numeric(8,3)", "decimal(8,3)"], values: &["1", "2.5", "-0.125", "99999.999"],
        targets: [&["int", "numeric(6,1)", "numeric"], &["int", "decimal(6,1)", "double(9,2)"], &["text", "real"]] },
    Kind { types: ["text", "text"], values: &["''", "'x'", "'x '", "'2'", "'007'", "'1.5'", "'y,x'", "'né'"],
        targets: [&["varchar(1)", "int", "numeric"], &["enum('x', 'y')", "set('x', 'y')", "int", "char(3)", "varchar(9) CHARSET ascii"], &["integer", "numeric"]] },
    Kind { types: ["date", "date"], values: &["'2024-02-29'", "'1000-01-01'", "'9999-12-31'"],
        targets: [&["text"], &["varchar(10)", "year"], &["text"]] },
    Kind { types: ["time(2)", "time(2)"], values: &["'00:00:00'", "'23:59:59.99'"], targets: [&["time(0)", "time(6)"], &["time", "time(6)"], &["text"]] },
    Kind { types: ["double precision", "double"], values: &["0.5", "-3", "0.1", "123456.789"],
        targets: [&["real", "numeric(9,1)", "int"], &["decimal(9,1)", "int"], &["real"]] },
];
const KEYS: [&str; 3] = ["id", "code", ""];
#[rustfmt::skip]
const CAUSES: &[&str] = &[
    "would be one row", " would round ", " would drop ", " would cut ", " would reinterpret ", " would make a number",
    "on a unique key", "could change or swallow", "has no transactions", "changes may be missing", "has changed",
    "uplicate", "UNIQUE constraint", "ut of range", "overflow", "invalid input", "too long", "Incorrect ", "truncated",
];

struct Case<'a> {
    random: Rng,
    source: &'a Database,
    target: &'a Database,
    /// The further columns, `c0` and so on.
    kinds: Vec<&'static Kind>,
    /// What was run, for a failure's message.
    script: Vec<String>,
}

impl Case<'_> {
    fn pick<'t>(&mut self, choices: &[&'t str]) -> &'t str {
        choices[self.random.usize(..choices.len())]
    }

    /// Most schemas have few unusual features, so that most jobs get far.
    fn rarely<'t>(&mut self, usual: &'t str, others: &[&'t str]) -> &'t str {
        if self.random.u8(..4) == 0 {
            self.pick(others)
        } else {
            usual
        }
    }

    fn run(&mut self, database: &Database, sql: String) {
        if !sql.is_empty() {
            database.execute(&sql);
            self.script.push(format!("{:?}: {sql}", database.server));
        }
    }

    fn create_source(&mut self, key: &str, streams: bool) {
        let is_postgres = self.source.server.family() == Family::Postgres;
        let mut columns =
            "id int NOT NULL, code varchar(9) NOT NULL, amount decimal(10,4)".to_owned();
        for (at, kind) in self.kinds.iter().enumerate() {
            columns += &format!(", c{at} {}", kind.types[usize::from(!is_postgres)]);
        }
        let mut primary = if key.is_empty() {
            String::new()
        } else {
            format!(", PRIMARY KEY ({key})")
        };
        let rest = match (is_postgres, self.random.u8(..8)) {
            (true, 0 | 1) if !key.is_empty() => {
                primary += " DEFERRABLE";
                String::new()
            }
            (true, 2) if !key.is_empty() => format!(
                " PARTITION BY HASH ({key}); CREATE TABLE even PARTITION OF item FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                  CREATE TABLE odd PARTITION OF item FOR VALUES WITH (MODULUS 2, REMAINDER 1);
                  ALTER TABLE even REPLICA IDENTITY FULL; ALTER TABLE odd REPLICA IDENTITY FULL"
            ),
            (true, 3) if !streams => format!("; CREATE TABLE heir () INHERITS (item); INSERT INTO heir VALUES {}", self.row()),
            (false, 0) => " ENGINE = MyISAM".to_owned(),
            (false, 1) if key == "id" => " PARTITION BY HASH (id) PARTITIONS 2".to_owned(),
            _ => String::new(),
        };
        let is_whole = key.is_empty() || primary.contains("DEFERRABLE") || self.random.bool();
        self.run(
            self.source,
            format!("CREATE TABLE item ({columns}{primary}){rest}"),
        );
        if is_postgres && is_whole {
            self.run(
                self.source,
                "ALTER TABLE item REPLICA IDENTITY FULL".to_owned(),
            );
        }
    }

    fn create_target(&mut self, key: &str) {
        let (code, more) = match self.target.server.family() {
            Family::Postgres => (
                self.rarely("varchar(9)", &["varchar(9) COLLATE loose", "varchar(2)"]),

                self.rarely("", &[
                    "CREATE RULE mute AS ON DELETE TO item DO INSTEAD NOTHING",
                    "CREATE TRIGGER mute BEFORE UPDATE ON item FOR EACH ROW EXECUTE PROCEDURE mute()",
                    "CREATE UNIQUE INDEX ON item (amount)",
                ]),
            ),
            Family::Mysql => (
                self.pick(&["varchar(9)", "varchar(9) COLLATE utf8mb4_bin", "char(9)"]),

                self.rarely("", &[
                    "CREATE TRIGGER bump BEFORE UPDATE ON item FOR EACH ROW SET NEW.amount = 0",
                    "CREATE UNIQUE INDEX other ON item (amount)",
                ]),
            ),
            Family::Sqlite => (
                self.rarely("text", &["text COLLATE NOCASE", "text COLLATE RTRIM"]),
                self.rarely("", &[
                    "CREATE TRIGGER mute BEFORE DELETE ON item BEGIN SELECT raise(IGNORE); END",
                    "CREATE UNIQUE INDEX other ON item (amount)",
                ]),
            ),
        };
        let (family, mut others) = (self.target.server.family() as usize, String::new());
        for (at, kind) in self.kinds.clone().into_iter().enumerate() {
            let usual = kind.types.get(family).unwrap_or(&kind.targets[family][0]);
            others += &format!(", c{at} {}", self.rarely(usual, kind.targets[family]));
        }
        let amount = self.rarely("decimal(10,4)", &["decimal(8,2)", "double precision"]);
        let primary = if key.is_empty() || self.random.u8(..8) == 0 {
            String::new()
        } else {
            format!(", PRIMARY KEY ({key})")
        };
        self.run(
            self.target,
            format!("CREATE TABLE item (id int, code {code}, amount {amount}{others}{primary})"),
        );
        self.run(self.target, more.to_owned());
    }

    fn row(&mut self) -> String {
        let code = format!("{}{}", self.rarely("a", &["A", "á"]), self.random.u8(..6));
        let (space, id) = (
            if self.random.u8(..16) == 0 { " " } else { "" },
            self.random.u8(..8),
        );
        let amount = format!(
            "{}{}",
            self.random.u8(..100),
            self.rarely("", &[".5", ".25", ".125"])
        );
        let mut others = String::new();
        for kind in self.kinds.clone() {
            let value = self.pick(kind.values);
            others += &format!(", {}", self.rarely(value, &["NULL"]));
        }
        format!("({id}, '{code}{space}', {amount}{others})")
    }

    /// Those that the source refuses are no changes.
    fn change(&mut self, count: usize) {
        for _ in 0..count {
            let id = self.random.u8(..8);
            let sql = match self.random.u8(..16) {
                0 => "UPDATE item SET id = id + 1".to_owned(),
                1 => "UPDATE item SET id = 7 - id".to_owned(),
                2 => format!("UPDATE item SET code = upper(code) WHERE id = {id}"),
                3 | 4 => format!("UPDATE item SET amount = amount + 1 WHERE id >= {id}"),
                5 | 6 => format!("DELETE FROM item WHERE id = {id}"),
                7 if id == 0 => "TRUNCATE TABLE item".to_owned(),
                _ => format!("INSERT INTO item VALUES {}", self.row()),
            };
            let outcome = if self.source.try_execute(&sql) {
                ""
            } else {
                " (refused)"
            };
            self.script.push(sql + outcome);
        }
    }

    /// Whether the job has gone through.
    fn judge(&mut self, outcome: Outcome) -> bool {
        self.script.push("run".to_owned());
        let script = self.script.join("\n");
        if outcome.is_success() {
            assert_eq!(rows(self.target), rows(self.source), "{script}\n{outcome}");
        } else {
            let says_why = CAUSES.iter().any(|cause| outcome.stderr.contains(cause));
            assert!(
                says_why && outcome.stderr.contains("item"),
                "{script}\n{outcome}"
            );
        }
        outcome.is_success()
    }

    fn goes_through(&mut self, streams: bool) -> bool {
        self.kinds = (0..self.random.usize(..4))
            .map(|_| &KINDS[self.random.usize(..KINDS.len())])
            .collect();
        let key = self.pick(&KEYS);
        self.create_source(key, streams);
        let has_target = self.random.u8(..4) > 0;
        if has_target {
            self.create_target(key);
        }
        self.change(6);
        let job = match streams {
            true => Job::capture(self.source, &["item"], self.target),
            false => Job::copy(self.source, "item", self.target),
        };
        let job = job
            .env("parallelism", self.random.u8(1..3))
            .sink("batch_size", self.pick(&["1", "3", "1000"]));
        if !streams {
            let job = job.sink("data_save_mode", self.pick(&["APPEND_DATA", "DROP_DATA"]));
            return self.judge(job.run());
        }
        let goes_through = self.judge(job.sinkc("run", &CATCH_UP)) && {
            self.change(14);
            self.judge(job.catch_up())
        };
        job.sinkc("reset", &[]).succeeds();
        goes_through
    }
}

/// Without the zeros that end a fraction, which each server prints in its own way.
fn rows(database: &Database) -> Vec<String> {
    let plain = |cell: &str| match cell.contains('.') {
        true => cell.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => cell.to_owned(),
    };
    let rows = database.table("item").into_iter();
    let mut rows =
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.split('|').map(plain)).join("|")));
    rows.sort();
    rows
}

fn run_seeds(source: Server, target: Server, streams: bool, usual: u64) {
    let (source, target) = (Database::new(source), Database::new(target));
    if target.server == Postgres {
        target.execute(
            "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
             CREATE FUNCTION mute() RETURNS trigger AS 'BEGIN RETURN NULL; END' LANGUAGE plpgsql",
        );
    }
    let count = env::var("SINKC_SCHEMA_SEEDS").map_or(usual, |text| text.parse().unwrap());
    let mut through = 0;
    for seed in 0..count {
        for database in [&source, &target] {
            let cascade = if database.server.family() == Family::Postgres {
                " CASCADE"
            } else {
                ""
            };
            database.execute(&format!("DROP TABLE IF EXISTS item{cascade}"));
        }
        let (random, script) = (Rng::with_seed(seed), vec![format!("seed {seed}")]);
        through += u64::from(
            Case {
                random,
                source: &source,
                target: &target,
                script,
                kinds: Vec::new(),
            }
            .goes_through(streams),
        );
    }
    eprintln!("{through} of {count} jobs went through");
    assert!(through > 0, "every job stopped");
}

#[test]
fn copies_from_postgres_to_mysql() {
    run_seeds(Postgres, Mysql, false, 8);
}

#[test]
fn copies_from_mysql_to_postgres() {
    run_seeds(Mysql, Postgres, false, 8);
}

#[test]
fn copies_from_postgres_to_sqlite() {
    run_seeds(Postgres, Sqlite, false, 8);
}

#[test]
fn streams_from_postgres_to_mariadb() {
    run_seeds(PostgresAwkward, Mariadb, true, 4);
}

#[test]
fn streams_from_postgres_to_postgres() {
    run_seeds(PostgresAwkward, Postgres, true, 4);
}

#[test]
fn streams_from_mysql_to_sqlite() {
    run_seeds(Mysql, Sqlite, true, 4);
}
