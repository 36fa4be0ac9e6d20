//! The tables of one source, as the engine reads them.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinkc_connector::async_trait;
use sinkc_connector::database::{Descriptions, Driver};
use sinkc_connector::endpoint::Endpoint;
use sinkc_connector::source::{Source, SourceTable, Split, Splitting};
use sinkc_model::checkpoint::{RowRange, Run, SplitState, within_any};
use sinkc_model::plan::{Origin, Plan, SourcePlan};
use sinkc_model::schema::TableName;
use sinkc_model::settings::Values;
use sinkc_model::{Error, Result, log};

use super::division::{Division, Grain, measure};
use super::drift;
use super::incremental::Window;
use super::reader::SelectReader;
use super::selection::Selection;
use super::server::Server;
use super::splits::{Select, Splitter};
use crate::checks::keys::proof::doubt_of_source;
use crate::checks::sources;
use crate::mapping::Coverage;

/// More would only queue for the server's connections.
const MOST_READERS: u64 = 256;

pub struct TableSource {
    plan: Arc<Plan>,
    values: Values,
    /// Its index in the plan.
    index: usize,
    pub parallelism: usize,
    pub found: Vec<FoundTable>,
    pub server: Server,
    /// The job also writes to this database.
    pub shares_database: bool,
}

/// A table of the plan, and what the catalog says of it now.
pub struct FoundTable {
    pub table: SourceTable,
    /// The tables that its rows come from.
    pub origins: Vec<TableName>,
    /// Why it may repeat the key that it was compiled with.
    pub key_doubt: Option<&'static str>,
    has_heirs: bool,
    /// The source reads those by themselves.
    excludes_heirs: bool,
    /// Only one statement sees it at one moment.
    lacks_versions: bool,
    window: Option<Window>,
}

impl FoundTable {
    fn splitter<'a>(
        &self,
        plan: &'a Plan,
        values: &'a Values,
        server: &'a Server,
    ) -> Result<Splitter<'a>> {
        Splitter::new(
            plan,
            values,
            self.table.id,
            self.excludes_heirs,
            &server.remote.database,
        )
    }

    /// `None` unless it is read incrementally.
    pub fn coverage(&self) -> Option<Coverage> {
        self.window.as_ref().map(|own| Coverage::Increment {
            is_first: own.condition.is_none(),
        })
    }
}

pub fn parallelism(values: &Values, source: &SourcePlan) -> Result<usize> {
    match values.scope(&source.id).positive("parallelism")? {
        Some(own) => Ok(own.min(MOST_READERS) as usize),
        None => job_parallelism(values),
    }
}

pub fn job_parallelism(values: &Values) -> Result<usize> {
    let asked = values.scope("env").positive("parallelism")?;
    Ok(asked.unwrap_or(1).min(MOST_READERS) as usize)
}

impl TableSource {
    pub async fn open(
        plan: &Arc<Plan>,
        values: &Values,
        index: usize,
        driver: &Driver,
        stored: &Run,
    ) -> Result<Self> {
        let own = &plan.sources[index];
        let mut endpoint = Endpoint::read(&values.scope(&own.id))?;
        let captured = own
            .capture
            .as_ref()
            .and_then(|filter| filter.database(&driver.database.syntax));
        endpoint.database = own.database_name.clone().or(captured);
        let mut source = Self {
            plan: Arc::clone(plan),
            values: values.clone(),
            index,
            parallelism: parallelism(values, own)?,
            found: Vec::new(),
            server: Server::open(driver.at(endpoint)).await?,
            shares_database: false,
        };
        // Its tables are then as the log has them, and the catalog may be further on.
        let is_in_log = stored.logs.contains_key(&own.id);
        let described = source.describe_tables().await?;
        for (id, _) in plan.tables_of(index) {
            let table = source
                .find(id, &described, is_in_log)
                .await
                .map_err(|error| error.blame(id))?;
            source.found.push(table);
        }
        if !is_in_log {
            source.try_reading(stored).await?;
        }
        Ok(source)
    }

    pub fn plan(&self) -> &SourcePlan {
        &self.plan.sources[self.index]
    }

    /// Has it read only these rows of a table, which gets a place of its own in the position for that.
    /// Returns the label of that place.
    pub fn restrict(&mut self, table: usize, ranges: &[RowRange]) -> Result<String> {
        let syntax = &self.server.remote.database.syntax;
        let condition = within_any(ranges, |bound| {
            bound.condition(&syntax.name(bound.column()), |text| Ok(syntax.string(text)))
        })?;
        let found = self
            .found
            .iter_mut()
            .find(|own| own.table.id == table)
            .ok_or_else(|| Error::failed("damaged plan"))?;
        found.window = Some(Window {
            condition: Some(format!("WHERE {condition}")),
            ..Window::default()
        });
        found.table.label += " (stale rows)";
        Ok(found.table.label.clone())
    }

    async fn describe_tables(&self) -> Result<Descriptions> {
        let (syntax, mut names) = (&self.server.remote.database.syntax, BTreeSet::new());
        for (_, table) in self.plan.tables_of(self.index) {
            names.extend(match &table.origin {
                Origin::Selection { scope, matched } => {
                    Selection::read(&self.values.scope(scope), syntax, matched.as_ref())?.table
                }
                _ => table.captured().map(|schema| schema.name.clone()),
            });
        }
        self.server.idle.lock().await[0]
            .describe_tables(&names)
            .await
    }

    /// `all` has the tables that the source reads.
    async fn find(&self, id: usize, all: &Descriptions, is_in_log: bool) -> Result<FoundTable> {
        let (plan, remote) = (&self.plan.tables[id], &self.server.remote);
        let mut own = match &plan.origin {
            Origin::Selection { scope, matched } => {
                let connection = &mut *self.server.idle.lock().await[0];
                drift::check_pattern(&self.plan, &self.values, id, connection).await?;
                let selection = Selection::read(
                    &self.values.scope(scope),
                    &remote.database.syntax,
                    matched.as_ref(),
                )?;
                let own = selection.describe(all, connection).await?;
                drift::check_table(plan, &own.table)?;
                own
            }
            Origin::Capture { schema } => {
                let mut own = all.get(&schema.name).cloned().unwrap_or_default();
                if !is_in_log {
                    drift::check_captured(schema, &own.table)?;
                }
                if self.plan().capture.is_some() {
                    sources::check_snapshot(&self.plan, id, &own)?;
                }
                (own.table.name, own.origins) = (schema.name.clone(), vec![schema.name.clone()]);
                own
            }
            _ => return Err(Error::failed("damaged plan")),
        };
        let read = all.values().map(|other| &other.table.name);
        let excludes_heirs =
            !own.members.is_empty() && sources::excludes_heirs(&own, &read.collect())?;
        own.has_heirs &= !excludes_heirs;
        let earlier = self.found.iter().map(|other| &other.table);
        Ok(FoundTable {
            key_doubt: doubt_of_source(remote, plan, &own),
            table: SourceTable {
                estimated_rows: own.estimated_rows,
                connector: Some(remote.connector),
                ..SourceTable::new(id, own.table.name, &self.plan().id, earlier)
            },
            origins: own.origins,
            has_heirs: own.has_heirs,
            excludes_heirs,
            lacks_versions: own.ignores_rollback,
            window: None,
        })
    }

    /// A wrong condition or a missing privilege must show before any target is emptied.
    async fn try_reading(&mut self, stored: &Run) -> Result<()> {
        let mut selects = Vec::new();
        for found in &self.found {
            let splitter = found.splitter(&self.plan, &self.values, &self.server)?;
            selects.push((&found.table.name, splitter.whole()));
        }
        self.server.try_reading(selects).await?;
        for found in &mut self.found {
            let window = Window::open(
                found.splitter(&self.plan, &self.values, &self.server)?,
                &self.server.remote,
                stored.marks.get(&found.table.label),
                &mut *self.server.idle.lock().await[0],
            )
            .await;
            found.window = window.map_err(|error| error.within(&found.table.name))?;
        }
        Ok(())
    }

    fn split(&self, table: usize, select: Select) -> Split {
        let columns = &self.plan.tables[table].columns;
        Split {
            part: select.part,
            has_offsets: !select.order.is_empty(),
            reader: Box::new(SelectReader {
                server: self.server.clone(),
                select,
                types: columns.iter().map(|own| own.ty.clone()).collect(),
                shares_database: self.shares_database,
            }),
        }
    }

    fn grain(&self, found: &FoundTable, has_checkpoints: bool) -> Grain {
        // After a restart, the log may bring a row that a later part then brings again.
        if self.plan().capture.is_some()
            && (found.lacks_versions || !self.plan.is_upserted(found.table.id))
        {
            return Grain::Table;
        }
        // A table's key says nothing of the rows in those that inherit from it.
        if has_checkpoints && !found.has_heirs {
            Grain::Row
        } else {
            Grain::Part
        }
    }
}

#[async_trait]
impl Source for TableSource {
    fn tables(&self) -> Vec<SourceTable> {
        self.found.iter().map(|own| own.table.clone()).collect()
    }

    fn readers(&self) -> usize {
        if self.server.remote.connector.is_concurrent() {
            self.parallelism
        } else {
            1
        }
    }

    /// Where several readers cannot see one moment, there is only one.
    async fn open_snapshot(&mut self) -> Result<()> {
        // A log's snapshot is opened where its position is known.
        if self.plan().capture.is_some() {
            return Ok(());
        }
        let (id, readers) = (self.plan().id.clone(), self.readers());
        let is_asked = self.values.scope(&id).flag("enable_concurrent_read")? == Some(true);
        let is_shared = self.server.open_snapshot(readers).await;
        if !is_shared.map_err(|error| error.within(&id))? && !is_asked {
            log::info(format_args!(
                "{id} has one reader, since several would not see the same moment"
            ));
            self.parallelism = 1;
        }
        Ok(())
    }

    async fn splits(
        &mut self,
        table: usize,
        stored: Option<SplitState>,
        how: Splitting,
    ) -> Result<(SplitState, Vec<Split>)> {
        let mut all = self.split_all(vec![(table, stored)], how).await?;
        all.pop().ok_or_else(|| Error::failed("damaged plan"))
    }

    async fn split_all(
        &mut self,
        tables: Vec<(usize, Option<SplitState>)>,
        how: Splitting,
    ) -> Result<Vec<(SplitState, Vec<Split>)>> {
        let (readers, mut divisions) = (self.readers() * how.shards, Vec::new());
        for (table, stored) in tables {
            let found = self.found.iter().find(|own| own.table.id == table);
            let found = found.ok_or_else(|| Error::failed("damaged plan"))?;
            let begin = || {
                let mut splitter = found.splitter(&self.plan, &self.values, &self.server)?;
                let window = found.window.clone().unwrap_or_default();
                window.condition.iter().for_each(|own| splitter.filter(own));
                if let Some(stored) = stored {
                    return Ok(Division::resume(splitter, stored));
                }
                let mut division =
                    Division::new(splitter, readers, self.grain(found, how.has_checkpoints))?;
                (division.state.highest, division.state.highest_text) =
                    (window.highest, window.highest_text);
                Ok(division)
            };
            divisions.push(begin().map_err(|error: Error| error.blame(table))?);
        }
        measure(&mut divisions, &mut *self.server.idle.lock().await[0]).await?;
        let finish = |division: Division<'_>| {
            let table = division.table();
            let selects = division.selects().map_err(|error| error.blame(table))?;
            Ok((
                division.state,
                selects
                    .into_iter()
                    .map(|own| self.split(table, own))
                    .collect(),
            ))
        };
        divisions.into_iter().map(finish).collect()
    }

    async fn close(&mut self) {
        self.server.idle.lock().await.clear();
    }
}
