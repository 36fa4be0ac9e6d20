//! Looks at a sink's targets and changes nothing, so that every mistake that can be foreseen is
//! found before any table is emptied or dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sinkc_connector::database::{
    Connection, Description, Driver, ManagedConnection, Purpose, Reference, Remote,
};
use sinkc_connector::endpoint::Endpoint;
use sinkc_connector::sink::CommitMode;
use sinkc_model::checkpoint::Site;
use sinkc_model::error::ErrorKind;
use sinkc_model::plan::{JdbcPlan, KEYS_PENDING};
use sinkc_model::schema::TableName;
use sinkc_model::settings::Values;
use sinkc_model::{Error, Result, log};

use super::binding::bind;
use super::database::SinkDatabase;
use crate::checks::targets::facts;
use crate::checks::targets::{interceptors, zones};
use crate::mapping::target_of;
use crate::mapping::{
    Coverage, DataMode, Method, Options, SchemaMode, TableMapping, Way, WritePath,
};

/// What a run may assume of its targets.
#[derive(Clone)]
pub enum Start {
    Alone,
    /// Other runs of the job may write to a table that this one creates.
    AmongOthers,
    /// The save modes are done.
    Resumed(Routes),
}

/// What a stored run knows of each route.
#[derive(Clone, Default)]
pub struct Routes {
    /// Whether its target started empty.
    pub targets: BTreeMap<String, bool>,
    /// As in [`sinkc_model::checkpoint::Run::reloads`].
    pub reloads: BTreeMap<String, Option<String>>,
}

pub struct Preflight {
    pub start: Start,
    pub sink: SinkDatabase,
    pub mappings: Vec<TableMapping>,
    /// For each mapping, unless `custom_sql` may yet decide it.
    pub(super) paths: Vec<Option<WritePath>>,
    /// The targets that exist.
    pub found: BTreeMap<TableName, Description>,
    pub database_exists: bool,
    /// How the save modes will get rid of the old rows.
    pub way: Way,
    /// No sink of the stream needs a checkpoint before each stage of a copy.
    pub(super) may_commit_once: bool,
    /// The tables that will be written, and that ignore a rollback.
    pub without_transactions: BTreeSet<TableName>,
    /// What the user should know before rows are written.
    pub warnings: Vec<String>,
}

impl Preflight {
    /// One for each database that the sink's tables go to.
    pub async fn of_sink(
        values: &Values,
        id: &str,
        jdbc: &JdbcPlan,
        driver: &Driver,
        mappings: Vec<TableMapping>,
        start: &Start,
    ) -> Result<Vec<Self>> {
        let mut by_database = BTreeMap::<_, Vec<_>>::new();
        for mut mapping in mappings {
            let before = mapping
                .cdc
                .change
                .as_ref()
                .map(|change| &change.before.name)
                .filter(|name| **name != mapping.upstream);
            mapping.former_name = before
                .map(|name| target_of(&mapping.plan.renamed(name), &values.scope(id), jdbc))
                .transpose()?;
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
            let remote = driver.at(endpoint);
            let mut preflight = Self::new(values, id, jdbc, remote, mappings, start)?;
            preflight.look().await?;
            preflights.push(preflight);
        }
        Ok(preflights)
    }

    pub(super) fn new(
        values: &Values,
        id: &str,
        jdbc: &JdbcPlan,
        remote: Remote,
        mappings: Vec<TableMapping>,
        start: &Start,
    ) -> Result<Self> {
        let sink = SinkDatabase {
            id: id.to_owned(),
            jdbc: jdbc.clone(),
            spare: ManagedConnection::to(&remote).into(),
            remote,
            commit_mode: CommitMode::Direct,
            fence: None,
            parallelism: 1,
            early_builder: Default::default(),
            options: Options::read(values, id, jdbc)?,
            identity: String::new(),
            targets: Vec::new(),
            replaced: Vec::new(),
            round_trip: Duration::ZERO,
        };
        let (paths, found, without_transactions, warnings) = Default::default();
        Ok(Self {
            start: start.clone(),
            sink,
            mappings,
            paths,
            found,
            database_exists: true,
            way: Way::InPlace(None),
            may_commit_once: true,
            without_transactions,
            warnings,
        })
    }

    async fn look(&mut self) -> Result<()> {
        match self.sink.connect(Purpose::Inspect).await {
            Ok(mut connection) => {
                self.sink.identity = connection.server_identity().await?;
                self.describe_targets(&mut *connection).await?;
                self.sink.apply_options(&mut *connection).await?;
                self.check_written_tables(&mut *connection).await?;
                self.check_increments()?;
                if self.is_resumed() {
                    return Ok(());
                }
                self.way = self.choose_way_to_discard(&mut *connection).await?;
                self.check_rows(&mut *connection).await?;
                if self.sink.remote.connector.writes_as_it_inspects() {
                    self.sink.spare().put(connection);
                }
            }
            Err(error) if error.kind == ErrorKind::NoDatabase && self.may_create_database() => {
                self.database_exists = false;
                self.check_increments()?;
            }
            Err(error) => return Err(error),
        }
        let mut warnings = Vec::new();
        for mapping in &self.mappings {
            let path = self.check_mapping(mapping, &mut warnings);
            self.paths
                .push(path.map_err(|error| error.within(&mapping.name))?);
        }
        self.warnings = warnings;
        Ok(())
    }

    pub(super) fn is_resumed(&self) -> bool {
        matches!(self.start, Start::Resumed(_))
    }

    /// What a stored run keeps of it.
    pub fn site(&self) -> Site {
        let endpoint = &self.sink.remote.endpoint;
        Site {
            sink: self.sink.id.clone(),
            database: endpoint.database.clone(),
            has_branches: self.sink.commit_mode == CommitMode::Xa,
            place: Endpoint::place(&endpoint.url),
        }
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
                may && self.mappings.iter().all(|mapping| {
                    mapping.is_joining(&self.sink.id, &routes.targets)
                        || mapping.cdc.is_copied_again
                })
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
        let mut found = connection.describe_tables(&names).await?;
        for description in found.values_mut() {
            facts::add(&self.sink.jdbc.database, description, connection).await?;
        }
        for mapping in &mut self.mappings {
            if let Some(description) = found.get(&mapping.name) {
                mapping.name = description.table.name.clone();
                self.found.insert(mapping.name.clone(), description.clone());
            }
        }
        Ok(())
    }

    pub(super) async fn check_written_tables(
        &mut self,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let is_kept = self.sink.options.schema_mode != SchemaMode::Recreate || self.is_resumed();
        let is_alone = self
            .mappings
            .iter()
            .all(|mapping| mapping.name == self.mappings[0].name);
        for mapping in &self.mappings {
            let named = self.found.get(&mapping.name).filter(|_| is_kept);
            let by_query = self.sink.query_table(mapping, connection).await?;
            for found in named.into_iter().chain(&by_query) {
                let name = &found.table.name;
                let SinkDatabase {
                    jdbc,
                    options,
                    remote,
                    ..
                } = &self.sink;
                interceptors::check(jdbc, options, mapping, found, is_alone)
                    .map_err(|error| error.within(name).blame(mapping.table))?;
                let columns = mapping.written_columns(jdbc, &found.table).into_iter();
                let columns = Vec::from_iter(
                    columns.map(|(at, column)| (&mapping.source.columns[at], column)),
                );
                zones::check(remote, &columns, connection)
                    .await
                    .map_err(|error| error.within(name).blame(mapping.table))?;
                self.without_transactions
                    .extend(found.ignores_rollback.then(|| name.clone()));
            }
        }
        Ok(())
    }

    pub(super) async fn check_rows(&self, connection: &mut dyn Connection) -> Result<()> {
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
        }
        if !options.discards_rows() || self.spares_outsiders(&self.way) {
            return Ok(());
        }
        let references = connection
            .references_to(&Vec::from_iter(self.found.keys().cloned()))
            .await?;
        match references
            .iter()
            .find(|own| !self.found.contains_key(&own.child))
        {
            Some(Reference { child, parent }) => Err(Error::failed(format!(
                "{parent} cannot be emptied or dropped: {child}, which this job does not \
                 write, has a foreign key to it"
            ))),
            None => Ok(()),
        }
    }

    /// A later incremental run has only some of the rows, so the target must have the others, and keep them.
    fn check_increments(&self) -> Result<()> {
        let options = &self.sink.options;
        let is_later =
            |own: &&TableMapping| own.coverage == Coverage::Increment { is_first: false };
        for TableMapping { name, .. } in self.mappings.iter().filter(is_later) {
            let loss = match () {
                () if options.discards_rows() => {
                    "DROP_DATA or RECREATE_SCHEMA would remove".to_owned()
                }
                () if options.names_targets && !self.found.contains_key(name) => {
                    format!("{name} is gone, with")
                }
                () if options.data_mode == DataMode::Custom => {
                    log::warn_once(
                        "custom_sql must keep the rows that incremental_column or remember_files does not read again"
                            .to_owned(),
                    );
                    continue;
                }
                () => continue,
            };
            return Err(Error::config(format!(
                "{loss} the rows that incremental_column or remember_files does not read again. --fresh reads them all"
            )));
        }
        Ok(())
    }

    fn check_mapping(
        &self,
        mapping: &TableMapping,
        warnings: &mut Vec<String>,
    ) -> Result<Option<WritePath>> {
        let SinkDatabase { jdbc, options, .. } = &self.sink;
        let found = self
            .found
            .get(&mapping.name)
            .filter(|_| options.schema_mode != SchemaMode::Recreate);
        let (is_fresh, is_indexed) = match found {
            None if options.schema_mode == SchemaMode::ErrorIfMissing => {
                return Err(Error::failed(
                    "the table does not exist, and schema_save_mode is ERROR_WHEN_SCHEMA_NOT_EXIST",
                ));
            }
            _ if mapping.query.is_some() => (false, false),
            // `custom_sql` may yet create or alter the table.
            _ if options.data_mode == DataMode::Custom => return Ok(None),
            None if !options.creates_tables() => {
                return Err(Error::failed(
                    "the table does not exist, and schema_save_mode is IGNORE",
                ));
            }
            None => (true, jdbc.creates_keys),
            Some(found) => {
                if self.alterations(mapping)[0].is_empty() {
                    bind(&self.sink, mapping, found)?;
                }
                let is_pending = found.table.comment.as_deref() == Some(KEYS_PENDING);
                (
                    options.discards_rows(),
                    is_pending || mapping.has_key_index(jdbc, &found.table),
                )
            }
        };
        let method = Method::choose(jdbc, mapping, is_fresh, is_indexed, warnings)?;
        Ok(Some(WritePath::new(jdbc, mapping, method, is_indexed)))
    }
}
