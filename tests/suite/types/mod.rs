//! Every built-in type at its extremes, in every direction: exact, or refused by name.

mod by_log;
mod samples;

use crate::support::{Cell, Database, Family, Job, Server, test_on};
use samples::{Column, Line};

test_on!(from_postgres: Postgres, Mysql, MysqlAwkward, Mariadb, MariadbAwkward, Sqlite);
fn from_postgres(target: Server) {
    Trip::new(Server::Postgres, target).check();
}

test_on!(from_mysql);
fn from_mysql(target: Server) {
    Trip::new(Server::Mysql, target).check();
}

test_on!(from_mariadb: Postgres, Mysql, MysqlAwkward, Mariadb, MariadbAwkward, Sqlite);
fn from_mariadb(target: Server) {
    Trip::new(Server::Mariadb, target).check();
}

test_on!(from_sqlite);
fn from_sqlite(target: Server) {
    Trip::new(Server::Sqlite, target).check();
}

/// One table with a column for each type, so that a direction costs one build.
struct Trip {
    source: Database,
    target: Database,
    columns: Vec<Column>,
}

/// A value for each column, or NULL.
type Row<'a> = Vec<Option<&'a Line>>;

impl Trip {
    fn new(source: Server, target: Server) -> Self {
        let samples = match source.scheme() {
            "postgresql" => include_str!("postgres.txt"),
            "mysql" => concat!(include_str!("mysql_family.txt"), include_str!("mysql.txt")),
            "mariadb" => concat!(
                include_str!("mysql_family.txt"),
                include_str!("mariadb.txt")
            ),
            _ => include_str!("sqlite.txt"),
        };
        let source = Database::new(source);
        if source.server.family() == Family::Postgres {
            source.execute(
                "CREATE TYPE mood AS ENUM ('sad', 'it''s ok', '1');
                 CREATE DOMAIN percent AS numeric(5, 2) CHECK (VALUE <= 100);
                 CREATE TYPE pair AS (n int, s text);
                 CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree",
            );
        }
        let columns = samples::parse(samples);
        let definition = |column: &Column| format!(", {} {}", column.name, column.declared.sql);
        let definitions: String = columns.iter().map(definition).collect();
        source.execute(&format!(
            "CREATE TABLE sample (id int NOT NULL PRIMARY KEY {definitions})"
        ));
        Self {
            source,
            target: Database::new(target),
            columns,
        }
    }

    fn check(&self) {
        let job = Job::copy(&self.source, "sample", &self.target).built();
        let rows = self.rows_that_must_arrive();
        self.fill_source(&rows);
        let mut faults = Vec::new();
        for write in ["load", "upsert"] {
            job.run().copies(rows.len());
            faults.extend(self.wrong_values(&rows, write));
            if write == "load" {
                job.sinkc("verify", &[]).succeeds();
            }
            self.blank_target();
        }
        faults.extend(self.wrong_types());
        faults.extend(self.try_values_that_may_be_refused(&job));
        assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    }

    fn right_results<'a>(&self, value: &'a Line) -> Vec<&'a str> {
        value.right_results(self.source.server.family(), self.target.server.family())
    }

    fn may_be_refused(&self, value: &Line) -> bool {
        self.right_results(value).contains(&"refused")
    }

    /// The last is all NULL.
    fn rows_that_must_arrive(&self) -> Vec<Row<'_>> {
        let height = self.columns.iter().map(|column| column.values.len()).max();
        let row = |n| {
            let values = self.columns.iter().map(|column| column.values.get(n));
            values
                .map(|value| value.filter(|value| !self.may_be_refused(value)))
                .collect()
        };
        (0..=height.unwrap()).map(row).collect()
    }

    fn try_values_that_may_be_refused(&self, job: &Job) -> Vec<String> {
        let mut faults = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            for value in column.values.iter().filter(|v| self.may_be_refused(v)) {
                let mut rows = [vec![None; self.columns.len()]];
                rows[0][position] = Some(value);
                self.fill_source(&rows);
                self.target.execute("DELETE FROM sample");
                let outcome = job.run();
                let by_name = outcome.status == Some(1) && outcome.stderr.contains(&column.name);
                if outcome.is_success() {
                    faults.extend(self.wrong_values(&rows, "alone"));
                } else if !by_name || !self.target.table("sample").is_empty() {
                    let (name, sql) = (&column.name, &value.sql);
                    faults.push(format!("{name} {sql} wasn't cleanly refused: {outcome}"));
                }
            }
        }
        faults
    }

    fn fill_source(&self, rows: &[Row]) {
        self.source.execute("DELETE FROM sample");
        for (id, row) in rows.iter().enumerate() {
            let values: Vec<_> = row.iter().map(|v| v.map_or("NULL", |v| &v.sql)).collect();
            let values = values.join(", ");
            let insert = format!("INSERT INTO sample VALUES ({id}, {values})");
            self.source.execute(&insert);
        }
    }

    /// So that an upsert which changes nothing can't pass.
    fn blank_target(&self) {
        let blank = |column: &Column| format!("{} = NULL", column.name);
        let blanks: Vec<_> = self.columns.iter().map(blank).collect();
        let update = format!("UPDATE sample SET {}", blanks.join(", "));
        self.target.execute(&update);
    }

    fn wrong_values(&self, rows: &[Row], write: &str) -> Vec<String> {
        let (sent, found) = (self.read(&self.source), self.read(&self.target));
        assert_eq!(found.len(), rows.len(), "rows after the {write}");
        let mut faults = Vec::new();
        for ((row, sent), found) in rows.iter().zip(sent).zip(found) {
            for (i, column) in self.columns.iter().enumerate() {
                let right = row[i].map_or(vec!["same"], |value| self.right_results(value));
                let is_right = |text: &&str| match (*text, &sent[i], &found[i]) {
                    ("same", None, None) => true,
                    ("same", Some(sent), Some(found)) => agree(column, sent, found),
                    (text, _, Some(found)) => {
                        agree(column, text, found) || json_agrees(text, found)
                    }
                    _ => false,
                };
                if !right.iter().any(is_right) {
                    let [sent, found] = [&sent[i], &found[i]].map(|cell| format!("{cell:?}"));
                    let name = &column.name;
                    faults.push(format!(
                        "{write}: {name} {sent:.99} became {found:.99}, not {right:?}"
                    ));
                }
            }
        }
        faults
    }

    fn wrong_types(&self) -> Vec<String> {
        let (source, target) = (self.source.server, self.target.server);
        let native = self.source.column_types("sample");
        let created = self.target.column_types("sample");
        let types = native.iter().zip(&created).skip(1);
        let fault = |(column, (native, created)): (&Column, (&String, &String))| {
            let expected = if source.scheme() == target.scheme() {
                native
            } else {
                column.declared.remark(source.family(), target.family())?
            };
            let is_right = expected.split(" or ").any(|right| right == created);
            (!is_right).then(|| format!("{} is {created}, not {expected}", column.name))
        };
        self.columns.iter().zip(types).filter_map(fault).collect()
    }

    fn read(&self, database: &Database) -> Vec<Vec<Cell>> {
        // MySQL prints only six digits of a FLOAT.
        let expression = |column: &Column| match database.server.family() {
            Family::Mysql if is_single(column) => format!("{} * 1e0", column.name),
            _ => column.name.clone(),
        };
        let list: Vec<_> = self.columns.iter().map(expression).collect();
        let list = list.join(", ");
        database.cells(&format!("SELECT {list} FROM sample ORDER BY id"))
    }
}

fn is_single(column: &Column) -> bool {
    matches!(&*column.declared.sql, "float4" | "float")
}

/// Servers spell floats differently, so those are compared as numbers.
fn agree(column: &Column, expected: &str, found: &str) -> bool {
    let is_double = matches!(&*column.declared.sql, "float8" | "double" | "real");
    match (expected.parse::<f64>(), found.parse::<f64>()) {
        _ if expected == found => true,
        (Ok(expected), Ok(found)) if is_single(column) => expected as f32 == found as f32,
        (Ok(expected), Ok(found)) if is_double => expected == found,
        _ => false,
    }
}

/// The spacing of a JSON array is free.
fn json_agrees(expected: &str, found: &str) -> bool {
    expected.starts_with('[') && expected == found.replace(", ", ",")
}
