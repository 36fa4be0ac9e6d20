//! The table `sinkc_checkpoints`. It has a row for each run, and a marker row for each writer.

use std::slice;

use sinkc_connector::database::{Connection, ManagedConnection, Purpose, Remote};
use sinkc_model::checkpoint::{CHECKPOINT_COLUMNS, CHECKPOINT_TABLE, FORMAT, Record, Xid, digest};
use sinkc_model::database::Home;
use sinkc_model::error::ErrorKind;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Syntax, Template};
use sinkc_model::value::Timestamp;
use sinkc_model::{Error, Result};

/// For a URL that names no database.
const DATABASE: &str = "sinkc";

pub struct CheckpointTable {
    pub remote: Remote,
    pub sql: CheckpointSql,
    link: ManagedConnection,
    has_table: bool,
}

/// The statements on the table.
#[derive(Clone)]
pub struct CheckpointSql {
    pub syntax: Syntax,
    pub name: TableName,
}

/// A row's columns, but for its time.
pub struct Entry {
    pub id: String,
    pub format: u32,
    pub version: String,
    pub state: String,
}

impl Entry {
    pub fn of_run(id: &str, record: &Record) -> Result<Self> {
        Ok(Self {
            id: id.to_owned(),
            format: record.run.format(),
            version: record.version(),
            state: serde_json::to_string(record).map_err(Error::failed)?,
        })
    }

    pub fn of_marker(xid: Xid) -> Self {
        Self {
            id: format!("{}{}-{}", markers_of(xid.token), xid.site, xid.writer),
            format: 1,
            version: xid.to_string(),
            state: String::new(),
        }
    }
}

/// How the ids of a job's runs start.
pub fn runs_of(job: &str) -> String {
    format!("run-{:016x}-", digest(job))
}

pub fn run_id(job: &str, run: &str) -> String {
    format!("{}{:016x}", runs_of(job), digest(run))
}

fn markers_of(token: u64) -> String {
    format!("writer-{token:016x}-")
}

impl CheckpointSql {
    /// Takes an id, or the start of several up to a hyphen. A search of a range may wait for the
    /// locks of rows outside it.
    pub fn select(&self, ids: &str) -> String {
        let [id, others @ ..] = self.columns();
        let condition = match ids.ends_with('-') {
            true => format!("LIKE {}", self.syntax.string(&format!("{ids}%"))),
            false => format!("= {}", self.syntax.string(ids)),
        };
        format!(
            "SELECT {} FROM {} WHERE {id} {condition}",
            others.join(", "),
            self.table()
        )
    }

    pub fn insert(&self, entry: &Entry, time: &str) -> String {
        let [id, format, version, state, time] = self.values(entry, time);
        let (table, columns) = (self.table(), self.columns().join(", "));
        format!(
            "INSERT INTO {table} ({columns}) VALUES ({id}, {format}, {version}, {state}, {time})"
        )
    }

    /// With `expected`, only if the row has that version.
    pub fn update(&self, entry: &Entry, time: &str, expected: Option<&str>) -> String {
        let [id, format, version, state, time] = self.equations(entry, time);
        let [_, _, column, ..] = self.columns();
        let condition = expected.map(|old| format!(" AND {column} = {}", self.syntax.string(old)));
        let (table, condition) = (self.table(), condition.unwrap_or_default());
        format!("UPDATE {table} SET {format}, {version}, {state}, {time} WHERE {id}{condition}")
    }

    /// Changes one row if the run's record is still `old`. `None` if both are none.
    pub fn swap(
        &self,
        id: &str,
        old: Option<&Record>,
        new: Option<&Record>,
    ) -> Result<Option<String>> {
        let entry = |record| Entry::of_run(id, record);
        Ok(match (old, new) {
            (None, Some(new)) => Some(self.insert(&entry(new)?, &now())),
            (Some(old), Some(new)) => Some(self.update(&entry(new)?, &now(), Some(&old.version()))),
            (Some(old), None) => Some(self.delete(&entry(old)?)),
            (None, None) => None,
        })
    }

    pub fn delete(&self, entry: &Entry) -> String {
        let [id, _, version, ..] = self.equations(entry, "");
        format!("DELETE FROM {} WHERE {id} AND {version}", self.table())
    }

    /// They need each privilege, and find no row.
    fn probes(&self) -> [String; 3] {
        let (table, [id, _, version, ..]) = (self.table(), self.columns());
        [
            format!("INSERT INTO {table} SELECT * FROM {table} WHERE {id} = ''"),
            format!("UPDATE {table} SET {version} = {version} WHERE {id} = ''"),
            format!("DELETE FROM {table} WHERE {id} = ''"),
        ]
    }

    fn columns(&self) -> [String; 5] {
        CHECKPOINT_COLUMNS.map(|name| self.syntax.name(name))
    }

    fn equations(&self, entry: &Entry, time: &str) -> [String; 5] {
        let (columns, values) = (self.columns(), self.values(entry, time));
        std::array::from_fn(|at| format!("{} = {}", columns[at], values[at]))
    }

    fn table(&self) -> String {
        self.syntax.table(&self.name)
    }

    fn values(&self, entry: &Entry, time: &str) -> [String; 5] {
        let [id, version, state, time] =
            [&entry.id, &entry.version, &entry.state, time].map(|text| self.syntax.string(text));
        [id, entry.format.to_string(), version, state, time]
    }
}

pub fn now() -> String {
    format!("{:.19} UTC", Timestamp::now().to_string())
}

/// A URL whose path names none leads to no database in particular.
fn database_of(remote: &Remote) -> Option<String> {
    let own = (*remote.database.home() == Home::Path).then(|| DATABASE.to_owned());
    remote.database_name().or(own)
}

impl CheckpointTable {
    /// The one that holds the runs.
    pub fn home(mut remote: Remote) -> Self {
        if remote.database.syntax.names_schema {
            remote.endpoint.database = database_of(&remote);
        }
        Self::beside(remote)
    }

    /// The one that this connection's transactions can write to.
    pub fn beside(remote: Remote) -> Self {
        let (syntax, named) = (remote.database.syntax, remote.database_name());
        let database = match syntax.names_database {
            true => database_of(&remote),
            false => named.filter(|_| syntax.names_schema),
        };
        let name = TableName {
            database,
            schema: None,
            table: CHECKPOINT_TABLE.to_owned(),
        };
        Self {
            link: ManagedConnection::to(&remote),
            sql: CheckpointSql { syntax, name },
            has_table: false,
            remote,
        }
    }

    async fn connection(&mut self) -> Result<Option<Box<dyn Connection>>> {
        match self.link.take(self.remote.connect(Purpose::Inspect)).await {
            Err(error) if error.kind == ErrorKind::NoDatabase => Ok(None),
            connection => connection.map(Some),
        }
    }

    /// Runs `work` on its connection. A database that does not exist holds nothing.
    pub async fn ask<T: Default>(
        &mut self,
        work: impl AsyncFnOnce(&mut dyn Connection) -> Result<T>,
    ) -> Result<T> {
        let Some(mut connection) = self.connection().await? else {
            return Ok(T::default());
        };
        let answer = work(&mut *connection).await?;
        self.link.put(connection);
        Ok(answer)
    }

    pub async fn modify(&mut self, sql: &str) -> Result<u64> {
        let count = self.ask(async |connection| connection.modify(sql).await);
        count.await.map_err(|error| error.within(CHECKPOINT_TABLE))
    }

    pub async fn exists(&mut self) -> Result<bool> {
        if !self.has_table
            && let Some(mut connection) = self.connection().await?
        {
            self.has_table = connection.comment_on(&self.sql.name).await?.is_some();
            self.link.put(connection);
        }
        Ok(self.has_table)
    }

    /// Creates it if need be, with its database if that can be done, and checks the privileges.
    pub async fn open(&mut self, create_database: Option<&Template>) -> Result<()> {
        let CheckpointSql { syntax, name } = self.sql.clone();
        let about = |template: &Template| template.about(&syntax, slice::from_ref(&name));
        let create = self
            .remote
            .database
            .create_checkpoint_table
            .as_ref()
            .map(about);
        let create = create.ok_or_else(|| {
            Error::config("this database cannot keep checkpoints. Name another with --state")
        })?;
        if !self.exists().await?
            && let Err(error) = self.create(create_database.map(about), &create).await
            // Another process may have been quicker.
            && !self.exists().await?
        {
            let error = error.within(format_args!("creating {name}"));
            return Err(self.refused(error, &format!("{create};\n")));
        }
        for probe in self.sql.probes() {
            let outcome = self.modify(&probe).await;
            outcome.map_err(|error| self.refused(error, ""))?;
        }
        Ok(())
    }

    /// Adds the grant that a refusal calls for, after the statements in `first`.
    fn refused(&self, error: Error, first: &str) -> Error {
        let is_refusal =
            error.kind == ErrorKind::Rejected && !self.remote.database.is_transient(&error);
        let Some(user) = self.remote.endpoint.user().filter(|_| is_refusal) else {
            return error;
        };
        let (table, user) = (self.sql.table(), self.sql.syntax.name(user));
        error.advise(format_args!(
            "{first}GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {user}"
        ))
    }

    /// Closes its connection, which the fault that broke another may have broken too.
    pub fn disconnect(&mut self) {
        self.link = ManagedConnection::to(&self.remote);
    }

    async fn create(&mut self, database: Option<String>, table: &str) -> Result<()> {
        let attempt = async || {
            self.remote
                .connect(Purpose::Write)
                .await?
                .execute(table)
                .await
        };
        match (attempt().await, database) {
            (Err(error), Some(database)) if error.kind == ErrorKind::NoDatabase => {
                let mut outside = self.remote.connect(Purpose::CreateDatabase).await?;
                let created = outside.execute(&database).await;
                attempt()
                    .await
                    .map_err(|error| created.err().unwrap_or(error))
            }
            (outcome, _) => outcome,
        }
    }

    /// Each row's version, state and time.
    pub(super) async fn rows(&mut self, ids: &str) -> Result<Vec<[String; 3]>> {
        if !self.exists().await? {
            return Ok(Vec::new());
        }
        let Some(mut connection) = self.connection().await? else {
            return Ok(Vec::new());
        };
        let rows = connection.query(&self.sql.select(ids)).await;
        let rows = rows.inspect(|_| self.link.put(connection));
        let read =
            |row: Vec<Option<String>>| {
                let mut values = row.into_iter().map(Option::unwrap_or_default);
                let [format, rest @ ..] = [(); 4].map(|()| values.next().unwrap_or_default());
                format.parse().is_ok_and(|own| (1..=FORMAT).contains(&own))
                .then_some(rest)
                .ok_or_else(|| {
                    Error::failed(format!(
                        "a row has format {format}, and this sinkc reads only up to format {FORMAT}"
                    ))
                })
            };
        let rows = rows.and_then(|rows| rows.into_iter().map(read).collect());
        rows.map_err(|error| self.refused(error.within(CHECKPOINT_TABLE), ""))
    }

    /// Each with the time of its last change.
    pub async fn runs(&mut self, ids: &str) -> Result<Vec<(Record, String)>> {
        let read = |[version, state, time]: [String; 3]| {
            let record = serde_json::from_str::<Record>(&state).ok();
            let record = record.filter(|record| {
                let has_site = |xid: &Xid| xid.site < record.sites.len();
                record.version() == version && record.branches.iter().all(has_site)
            });
            let damaged =
                || Error::failed(format!("{CHECKPOINT_TABLE}: the row {version} is damaged"));
            Ok((record.ok_or_else(damaged)?, time))
        };
        self.rows(ids).await?.into_iter().map(read).collect()
    }

    pub async fn load(&mut self, id: &str) -> Result<Option<Record>> {
        Ok(self.runs(id).await?.pop().map(|run| run.0))
    }

    pub async fn is_marked(&mut self, xid: Xid) -> Result<bool> {
        let Entry { id, version, .. } = Entry::of_marker(xid);
        Ok(self.rows(&id).await?.iter().any(|row| row[0] == version))
    }

    pub async fn markers(&mut self, token: u64) -> Result<Vec<Xid>> {
        let rows = self.rows(&markers_of(token)).await?;
        Ok(rows.iter().filter_map(|row| Xid::parse(&row[0])).collect())
    }
}
