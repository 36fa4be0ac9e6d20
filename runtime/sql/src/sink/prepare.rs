//! Save modes, before the first row.

use std::collections::BTreeSet;

use sinkc_connector::database::{Connection, Purpose, Swap};
use sinkc_model::plan::Plan;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Statement, has_word};
use sinkc_model::{Error, Result, log};
use tokio::time::Instant;

use super::binding::TargetState;
use super::database::SinkDatabase;
use super::ddl::{TABLES_TOGETHER, children_first};
use super::preflight::{Preflight, Start};
use super::table::SinkTable;
use crate::checks::targets::commits::{self, Leftovers};
use crate::mapping::{DataMode, SchemaMode, TableMapping, Way};

impl Preflight {
    /// `is_last`: no other sink can fail after this one has committed.
    /// `staged` has the swaps of the sinks that are prepared already, with their servers.
    pub(super) async fn prepare(
        mut self,
        plan: &Plan,
        is_last: bool,
        staged: &[(String, Swap)],
    ) -> Result<SinkDatabase> {
        let is_resumed = self.is_resumed();
        self.create_database().await?;
        let mut connection = self.sink.connect_in_turn().await?;
        let connection = &mut *connection;
        self.sink.identity = connection.server_identity().await?;
        let asked = Instant::now();
        // Not every driver can ping, and the next request reports a connection that is lost.
        if connection.ping().await.is_ok() {
            self.sink.round_trip = asked.elapsed();
        }
        // Another sink or run may have been at work since the preflight check.
        self.describe_targets(connection).await?;
        let is_kept = self.sink.options.schema_mode != SchemaMode::Recreate || is_resumed;
        let mut existing = BTreeSet::from_iter(self.found.keys().filter(|_| is_kept).cloned());
        let fresh = match self.start.clone() {
            Start::Resumed(routes) => self.resume(&routes, connection).await?,
            _ => self.apply_save_modes(staged, connection).await?,
        };
        existing.extend(self.sink.replaced.iter().cloned());
        for mapping in &mut self.mappings {
            mapping.is_guest = staged.iter().any(|(server, swap)| {
                *server == self.sink.identity && swap.staging == mapping.name
            });
        }
        self.create_error_tables(connection).await?;
        let follows = |own: &TableMapping| own.cdc.takes_changes && own.query.is_none();
        let followers = self
            .mappings
            .iter()
            .filter(|own| follows(own) && self.found.contains_key(&own.name));
        let followers = Vec::from_iter(followers.map(|own| own.name.clone()));
        let references = connection.references_to(&followers).await?;
        let parents = BTreeSet::from_iter(references.into_iter().map(|own| own.parent));
        let mut warnings = self.warnings;
        for (mapping, is_fresh) in self.mappings.into_iter().zip(fresh) {
            let (table, name, found) = (
                mapping.table,
                mapping.name.clone(),
                self.found.get(&mapping.name),
            );
            if found.is_none() && mapping.query.is_none() && is_resumed {
                return Err(Error::failed(format!(
                    "{name} is gone, with the rows that this run wrote. Start over with --fresh"
                ))
                .blame(table));
            }
            let label = mapping.target().clone();
            let state = TargetState {
                is_fresh,
                is_created: !existing.contains(&name),
                is_referred_to: follows(&mapping) && parents.contains(&name),
            };
            let target =
                SinkTable::new(&self.sink, mapping, found, state, connection, &mut warnings);
            let target = target
                .await
                .map_err(|error| error.within(label).blame(table))?;
            // `custom_sql` may have made another table than the preflight could foresee.
            commits::check_repeats(
                &self.sink.options,
                &target.mapping,
                target.path,
                self.sink.resumes_unevenly(plan, self.sink.fence.is_some()),
            )
            .map_err(|error| error.blame(table))?;
            self.sink
                .check_rerun(&target, plan, is_last, connection)
                .await
                .map_err(|error| target.mapping.blame(error))?;
            self.sink.targets.push(target);
        }
        warnings.into_iter().for_each(log::warn_once);
        Ok(self.sink)
    }

    /// Returns, for each mapping, whether its target is known to be empty.
    async fn apply_save_modes(
        &mut self,
        staged: &[(String, Swap)],
        connection: &mut dyn Connection,
    ) -> Result<Vec<bool>> {
        self.follow_sources(connection).await?;
        let mut created = self.begin_reload(staged, connection).await?;
        if matches!(self.way, Way::InPlace(_)) {
            self.discard_rows(connection).await?;
        }
        created.extend(self.create_tables(connection).await?);
        let options = &self.sink.options;
        let is_custom = options.data_mode == DataMode::Custom;
        // If adding the keys fails, the rows are committed already.
        let may_run_again = options.discards_rows()
            || self.sink.fence.is_some()
            || self
                .mappings
                .iter()
                .all(|mapping| !mapping.plan.key.is_empty());
        let (mut fresh, mut unkeyed) = (Vec::new(), Vec::new());
        for (at, mapping) in self.mappings.iter().enumerate() {
            let is_own = created.contains(&at) && matches!(self.start, Start::Alone);
            fresh.push(!is_custom && (options.discards_rows() || is_own));
            let defers_keys =
                created.contains(&at) && fresh[at] && mapping.loads_plainly() && may_run_again;
            if (self.is_pending(mapping) || created.contains(&at)) && !defers_keys {
                unkeyed.push(mapping);
            }
        }
        for group in unkeyed.chunks(TABLES_TOGETHER) {
            self.sink.add_keys(group, connection).await?;
        }
        if is_custom {
            let statements = self
                .mappings
                .iter()
                .filter_map(|own| Some((&own.name, own.custom_sql.as_ref()?)));
            self.sink
                .run_own_sql("custom_sql", statements.collect(), connection)
                .await?;
        }
        self.describe_targets(connection).await?;
        Ok(fresh)
    }

    /// Unless it exists.
    pub async fn create_database(&mut self) -> Result<()> {
        let jdbc = &self.sink.jdbc;
        let Some(statement) = jdbc
            .statements
            .create_home()
            .filter(|_| !self.database_exists)
        else {
            return Ok(());
        };
        let mut outside = self.sink.connect(Purpose::CreateDatabase).await?;
        let databases: BTreeSet<_> = self
            .mappings
            .iter()
            .map(|mapping| &mapping.name.database)
            .collect();
        for database in databases {
            let name = TableName {
                database: database.clone(),
                ..TableName::default()
            };
            let sql = statement.about(&jdbc.database.syntax, &[name]);
            if let Err(error) = outside.execute(&sql).await
                // Another sink or run may have been quicker.
                && self.sink.connect(Purpose::Inspect).await.is_err()
            {
                return Err(error.within(&sql));
            }
        }
        self.database_exists = true;
        Ok(())
    }

    async fn create_error_tables(&self, connection: &mut dyn Connection) -> Result<()> {
        let names: BTreeSet<_> = self
            .mappings
            .iter()
            .flat_map(|mapping| &mapping.error_table)
            .collect();
        for name in names {
            let create = Vec::from_iter(self.sink.jdbc.statements.create_error_table.clone());
            match connection.describe_table(name).await? {
                None => self.create(&[(name, create)], connection).await?,
                Some(found)
                    if found.ignores_rollback || found.table.position("row_data").is_none() =>
                {
                    return Err(Error::config(format!(
                        "error_table must be a table that sinkc creates, which {name} is not"
                    )));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    async fn discard_rows(&mut self, connection: &mut dyn Connection) -> Result<()> {
        let SinkDatabase { jdbc, options, .. } = &self.sink;
        if self.found.is_empty() || !options.discards_rows() {
            return Ok(());
        }
        let mut statements = self.emptying(|_| true);
        if options.schema_mode == SchemaMode::Recreate {
            statements = vec![
                jdbc.statements
                    .drop
                    .about(&jdbc.database.syntax, &children_first(&self.found)),
            ];
            self.found.clear();
        }
        for statement in statements {
            connection
                .execute(&statement)
                .await
                .map_err(|error| error.within("discarding the old rows"))?;
        }
        Ok(())
    }

    /// Returns the mappings whose tables it created.
    async fn create_tables(&self, connection: &mut dyn Connection) -> Result<BTreeSet<usize>> {
        let (mut created, mut waiting) = (BTreeSet::new(), Vec::new());
        let mappings = self.mappings.iter().enumerate();
        for (at, mapping) in mappings.filter(|_| self.sink.options.creates_tables()) {
            if self.found.contains_key(&mapping.name) {
                continue;
            }
            if mapping.is_shared {
                self.create(&std::mem::take(&mut waiting), connection)
                    .await?;
                if connection.describe_table(&mapping.name).await?.is_some() {
                    continue;
                }
            }
            let definition = &mapping.plan.definition;
            waiting.push((
                &mapping.name,
                [&definition.create[..], &definition.partitions].concat(),
            ));
            created.insert(at);
        }
        self.create(&waiting, connection).await?;
        Ok(created)
    }
}

impl SinkDatabase {
    async fn check_rerun(
        &self,
        target: &SinkTable,
        plan: &Plan,
        is_last: bool,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let (Self { jdbc, options, .. }, mapping) = (self, &target.mapping);
        let is_upsert =
            |query: &Statement| has_word(&query.text(), jdbc.database.syntax.family, &["upsert"]);
        let why = match () {
            // It replaces rows by the table's key.
            () if mapping.query.as_ref().is_some_and(is_upsert) => return Ok(()),
            () if !target.path.appends
                || options.is_at_least_once
                || options.data_mode == DataMode::Custom =>
            {
                return Ok(());
            }
            () if mapping.is_replaced_in_transaction() => return Ok(()),
            () if target.ignores_rollback => Leftovers::NoTransactions,
            () if !is_last && self.may_double(plan) => Leftovers::OtherSinks,
            () => return Ok(()),
        };
        let by_query = self.query_table(mapping, connection).await?;
        let table = match &by_query {
            Some(found) if mapping.fills_unique_key(jdbc, &found.table) => return Ok(()),
            Some(found) => Some(&found.table.name),
            None => mapping.query.is_none().then_some(&mapping.name),
        };
        commits::check_rerun(jdbc, table, why, connection).await
    }
}
