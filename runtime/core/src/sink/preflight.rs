//! Looks at a sink's targets and changes nothing, so that every mistake that can be foreseen is
//! found before any table is emptied or dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{CommitMode, DataMode, Method, Options, SchemaMode, SinkDatabase, TableMapping, bind};
use crate::checks::targets::interceptors;
use crate::connector::{Connection, Connector, Description, Purpose};
use crate::endpoint::Endpoint;
use crate::error::ErrorKind;
use crate::link::{ManagedConnection, Remote};
use crate::plan::{JdbcPlan, KEYS_PENDING};
use crate::schema::TableName;
use crate::settings::Values;
use crate::{Error, Result};

/// What a run may assume of its targets.
#[derive(Clone)]
pub enum Start {
    Alone,
    /// Other runs of the job may write to a table that this one creates.
    AmongOthers,
    /// The save modes are done. It says, by route, which targets started empty.
    Resumed(BTreeMap<String, bool>),
}

pub struct Preflight {
    pub start: Start,
    pub sink: SinkDatabase,
    pub mappings: Vec<TableMapping>,
    /// The targets that exist.
    pub found: BTreeMap<TableName, Description>,
    pub database_exists: bool,
    /// The tables that will be written, and that ignore a rollback.
    pub without_transactions: BTreeSet<TableName>,
    /// What the user should know before rows are written.
    pub warnings: Vec<String>,
}

impl Preflight {
    /// One for each database that the sink's feeds go to.
    pub async fn of_sink(
        values: &Values,
        id: &str,
        jdbc: &JdbcPlan,
        connector: &'static dyn Connector,
        mappings: Vec<TableMapping>,
        start: &Start,
    ) -> Result<Vec<Self>> {
        let mut by_database = BTreeMap::<_, Vec<_>>::new();
        for mapping in mappings {
            let database = mapping
                .name
                .database
                .clone()
                .filter(|_| !jdbc.database.syntax.names_database);
            by_database.entry(database).or_default().push(mapping);
        }
        let mut preflights = Vec::new();
        for (database, mappings) in by_database {
            let mut endpoint = Endpoint::read(&values.scope(id))?;
            endpoint.database = database;
            let remote = Remote {
                database: jdbc.database.clone(),
                connector,
                endpoint,
            };
            let sink = SinkDatabase {
                id: id.to_owned(),
                jdbc: jdbc.clone(),
                spare: ManagedConnection::to(&remote).into(),
                remote,
                commit_mode: CommitMode::Direct,
                fence: None,
                options: Options::read(values, id, jdbc)?,
                identity: String::new(),
                targets: Vec::new(),
                round_trip: Duration::ZERO,
            };
            let (found, warnings) = Default::default();
            let mut preflight = Self {
                start: start.clone(),
                sink,
                mappings,
                found,
                database_exists: true,
                without_transactions: BTreeSet::new(),
                warnings,
            };
            preflight.look().await?;
            preflights.push(preflight);
        }
        Ok(preflights)
    }

    async fn look(&mut self) -> Result<()> {
        match self.sink.connect(Purpose::Inspect).await {
            Ok(mut connection) => {
                self.sink.identity = connection.server_identity().await?;
                self.describe_targets(&mut *connection).await?;
                self.sink.apply_options(&mut *connection).await?;
                self.check_written_tables(&mut *connection).await?;
                if matches!(self.start, Start::Resumed(_)) {
                    return Ok(());
                }
                self.check_rows(&mut *connection).await?;
                if self.sink.remote.connector.writes_as_it_inspects() {
                    self.sink.spare().put(connection);
                }
            }
            Err(error) if error.kind == ErrorKind::NoDatabase && self.may_create_database() => {
                self.database_exists = false;
            }
            Err(error) => return Err(error),
        }
        let mut warnings = Vec::new();
        for mapping in self
            .mappings
            .iter()
            .filter(|_| self.sink.options.names_targets)
        {
            self.check_mapping(mapping, &mut warnings)
                .map_err(|error| error.within(&mapping.name))?;
        }
        self.warnings = warnings;
        Ok(())
    }

    fn may_create_database(&self) -> bool {
        let SinkDatabase { jdbc, options, .. } = &self.sink;
        let is_a_file = !jdbc.database.syntax.names_database && !jdbc.database.syntax.names_schema;
        let is_named = self
            .mappings
            .iter()
            .all(|mapping| mapping.name.database.is_some());
        let may = options.creates_tables() && is_named
            || is_a_file && (options.creates_tables() || options.data_mode == DataMode::Custom);
        match &self.start {
            Start::Resumed(routes) => {
                may && self
                    .mappings
                    .iter()
                    .all(|mapping| mapping.is_joining(&self.sink.id, routes))
            }
            _ => may,
        }
    }

    /// Also replaces each name by the one that the catalog knows the table by.
    pub(super) async fn describe_targets(&mut self, connection: &mut dyn Connection) -> Result<()> {
        self.found.clear();
        if !self.sink.options.names_targets {
            return Ok(());
        }
        let names = BTreeSet::from_iter(self.mappings.iter().map(|mapping| mapping.name.clone()));
        let found = connection.describe_tables(&names).await?;
        for mapping in &mut self.mappings {
            if let Some(description) = found.get(&mapping.name) {
                mapping.name = description.table.name.clone();
                self.found.insert(mapping.name.clone(), description.clone());
            }
        }
        Ok(())
    }

    async fn check_written_tables(&mut self, connection: &mut dyn Connection) -> Result<()> {
        let is_kept = self.sink.options.schema_mode != SchemaMode::Recreate
            || matches!(self.start, Start::Resumed(_));
        let is_alone = self
            .mappings
            .iter()
            .all(|mapping| mapping.name == self.mappings[0].name);
        for mapping in &self.mappings {
            let named = self.found.get(&mapping.name).filter(|_| is_kept);
            let by_query = mapping.query_table(&self.sink.jdbc, connection).await?;
            for found in named.into_iter().chain(&by_query) {
                let name = &found.table.name;
                interceptors::check(&self.sink, mapping, found, is_alone)
                    .map_err(|error| error.within(name))?;
                self.without_transactions
                    .extend(found.ignores_rollback.then(|| name.clone()));
            }
        }
        Ok(())
    }

    async fn check_rows(&self, connection: &mut dyn Connection) -> Result<()> {
        let SinkDatabase { jdbc, options, .. } = &self.sink;
        let must_be_empty = options.data_mode == DataMode::ErrorIfRows
            && options.schema_mode != SchemaMode::Recreate;
        for name in self.found.keys() {
            let probe = jdbc
                .statements
                .has_rows
                .about(&jdbc.database.syntax, std::slice::from_ref(name));
            if must_be_empty && !connection.query(&probe).await?.is_empty() {
                let message =
                    format!("{name} has rows, and data_save_mode is ERROR_WHEN_DATA_EXISTS");
                return Err(Error::failed(message));
            }
            if !options.discards_rows() {
                continue;
            }
            let referrers: BTreeSet<_> = connection.referrers(name).await?.into_iter().collect();
            if let Some(outsider) = referrers
                .iter()
                .find(|other| !self.found.contains_key(other))
            {
                return Err(Error::failed(format!(
                    "{name} cannot be emptied or dropped: {outsider}, which this job does not \
                     write, has a foreign key to it"
                )));
            }
        }
        Ok(())
    }

    fn check_mapping(&self, mapping: &TableMapping, warnings: &mut Vec<String>) -> Result<()> {
        let SinkDatabase { jdbc, options, .. } = &self.sink;
        let found = self
            .found
            .get(&mapping.name)
            .filter(|_| options.schema_mode != SchemaMode::Recreate);
        let is_custom = options.data_mode == DataMode::Custom;
        match found {
            None if options.schema_mode == SchemaMode::ErrorIfMissing => Err(Error::failed(
                "the table does not exist, and schema_save_mode is ERROR_WHEN_SCHEMA_NOT_EXIST",
            )),
            // `custom_sql` may yet create or alter the table.
            _ if is_custom || mapping.query.is_some() => Ok(()),
            None if !options.creates_tables() => Err(Error::failed(
                "the table does not exist, and schema_save_mode is IGNORE",
            )),
            None => Method::choose(jdbc, mapping, true, jdbc.creates_keys, warnings).map(drop),
            Some(found) => {
                bind(&self.sink, mapping, found)?;
                let is_pending = found.table.comment.as_deref() == Some(KEYS_PENDING);
                let is_indexed = is_pending || mapping.has_key_index(jdbc, &found.table);
                Method::choose(jdbc, mapping, options.discards_rows(), is_indexed, warnings)
                    .map(drop)
            }
        }
    }
}
