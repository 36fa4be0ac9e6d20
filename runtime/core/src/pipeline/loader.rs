//! Rows that a Rust program gives, in place of a job's sources.

use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;

use super::Job;
use super::collector::CHUNK_BYTES;
use super::flow::Flow;
use super::table_route::TableRoute;
use crate::checkpoint::record::{Counts, SplitOffset, SplitState};
use crate::checkpoint::{CheckpointCoordinator, RunChoice, RunFlags};
use crate::plan::{Origin, Plan, Program};
use crate::rows::{Batch, MAX_ROW_BYTES, Op, Record};
use crate::schema::TableName;
use crate::settings::{self, Values, Variables};
use crate::sink::LoadStage;
use crate::source::{Selection, Source};
use crate::{Error, Result};

/// What a stored position calls the program's own.
pub(super) const LABEL: &str = "the program";

/// Writes a program's own rows to a compiled job's sinks, with the job's transforms, save modes,
/// batching, retries and commits. Its settings come as a binary's do, from the job and the environment.
pub struct Loader {
    program: &'static Program,
    overrides: Vec<String>,
    variables: Variables,
    flags: RunFlags,
}

impl Loader {
    pub fn new(program: &'static Program) -> Self {
        let flags = RunFlags {
            state: RunFlags::state_from_environment(),
            ..RunFlags::default()
        };
        Self {
            program,
            overrides: Vec::new(),
            variables: Variables::default().with_process_environment(),
            flags,
        }
    }

    /// As `--set`.
    pub fn set(mut self, setting: &str, value: impl std::fmt::Display) -> Self {
        self.overrides.push(format!("{setting}={value}"));
        self
    }

    /// As `-i`.
    pub fn variable(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.variables
            .given
            .insert(name.to_owned(), value.to_string());
        self
    }

    /// As `--run-id`.
    pub fn run_id(mut self, id: &str) -> Self {
        self.flags.run_id = Some(id.to_owned());
        self
    }

    /// Applies the save modes, calls `supply`, and commits. After a transient fault from which an
    /// exactly-once job can restart, `supply` is called again, to go on from [`Rows::position`].
    pub async fn run(
        self,
        mut supply: impl AsyncFnMut(&mut Rows<'_>) -> Result<()>,
    ) -> Result<Counts> {
        let (plan, mut settings) = (self.program.read_plan()?, self.program.read_settings()?);
        let choice = RunChoice::new(self.flags, &settings, &self.variables)?;
        let overrides = self.overrides.iter().map(String::as_str);
        settings::apply_overrides(
            &mut settings,
            &plan.setting_names,
            overrides,
            &self.variables,
        )?;
        let values = Values::resolve_without_sources(&settings, &self.variables)?;
        let name = |table: &crate::plan::TablePlan| match (
            &table.origin,
            &plan.sources[table.source].database,
        ) {
            (Origin::Selection { scope, matched }, Some(database)) => {
                let named =
                    Selection::read(&values.scope(scope), &database.syntax, matched.as_ref())?
                        .table;
                Ok(named.unwrap_or(TableName {
                    table: "default".to_owned(),
                    ..TableName::default()
                }))
            }
            (Origin::Fake { name, .. } | Origin::Supplied { name }, _) => Ok(name.clone()),
            (Origin::Files(files), _) => Ok(files.name.clone()),
            (Origin::Capture { schema }, _) => Ok(schema.name.clone()),
            (Origin::Selection { .. }, None) => Err(Error::failed("damaged plan")),
        };
        let names = plan.tables.iter().map(name).collect::<Result<Vec<_>>>()?;
        let job = Job::new(
            self.program,
            supplied(plan, &names),
            values,
            &Arc::default(),
        )?;
        job.run(&choice, Some(&mut supply), pending()).await
    }
}

/// The plan without its sources, and without what they promised about keys.
pub(crate) fn supplied(mut plan: Plan, names: &[TableName]) -> Plan {
    plan.streams = false;
    for source in &mut plan.sources {
        (source.database, source.capture) = (None, None);
    }
    for (table, name) in plan.tables.iter_mut().zip(names) {
        table.origin = Origin::Supplied { name: name.clone() };
        table
            .targets
            .iter_mut()
            .for_each(|target| target.key_is_unique = false);
    }
    plan
}

#[async_trait(?Send)]
pub(crate) trait Supplier {
    async fn supply(&mut self, rows: &mut Rows<'_>) -> Result<()>;
}

#[async_trait(?Send)]
impl<F: AsyncFnMut(&mut Rows<'_>) -> Result<()>> Supplier for F {
    async fn supply(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        self(rows).await
    }
}

/// Takes rows in their order. Each call waits while the sinks are behind.
pub struct Rows<'a> {
    flow: &'a Flow<'a>,
    coordinator: &'a mut Option<CheckpointCoordinator>,
    pub(crate) stages: &'a [LoadStage],
    /// By table.
    table_routes: Vec<TableRoute>,
    /// The rows that are not sent yet, all of one table, for each of its targets.
    table: usize,
    batches: Vec<Batch>,
    count: u64,
}

impl Flow<'_> {
    pub(super) async fn take_from(
        &self,
        supplier: &mut dyn Supplier,
        stages: &[LoadStage],
        sources: &[Source],
        coordinator: &mut Option<CheckpointCoordinator>,
    ) -> Result<()> {
        let table_routes = sources.iter().flat_map(|source| {
            (0..source.tables.len()).map(|at| self.table_route(source, at, 0, true))
        });
        let mut table_routes = Vec::from_iter(table_routes);
        table_routes.sort_by_key(|table_route| table_route.table);
        let mut rows = Rows {
            flow: self,
            coordinator,
            stages,
            table_routes,
            table: 0,
            batches: Vec::new(),
            count: 0,
        };
        supplier.supply(&mut rows).await?;
        rows.send().await?;
        self.check_counts()?;
        rows.commit(rows.position()).await
    }
}

impl Rows<'_> {
    /// An upsert, if the sink has a key.
    pub async fn insert<R: Record>(&mut self, row: &R) -> Result<()> {
        self.write(&[(Op::Insert, row)]).await
    }

    pub async fn update<R: Record>(&mut self, old: &R, new: &R) -> Result<()> {
        self.write(&[(Op::UpdateBefore, old), (Op::UpdateAfter, new)])
            .await
    }

    pub async fn delete<R: Record>(&mut self, row: &R) -> Result<()> {
        self.write(&[(Op::Delete, row)]).await
    }

    /// Commits all rows so far. With `is_exactly_once`, `position` is stored in the same decision.
    pub async fn commit(&mut self, position: u64) -> Result<()> {
        self.send().await?;
        if self.coordinator.is_none() {
            return self.flow.flush(true).await;
        }
        let own = SplitState {
            parts: vec![SplitOffset::Row(position)],
            ..SplitState::default()
        };
        self.flow
            .attempt
            .barrier
            .position()
            .insert(LABEL.to_owned(), own);
        self.flow.checkpoint(self.coordinator).await
    }

    /// That of the run's last stored commit, else 0.
    pub fn position(&self) -> u64 {
        match self
            .flow
            .attempt
            .barrier
            .position()
            .get(LABEL)
            .map(|own| &own.parts[..])
        {
            Some([SplitOffset::Row(position)]) => *position,
            _ => 0,
        }
    }

    /// A row that cannot be encoded reaches no sink, and leaves the others as they are.
    async fn write<R: Record>(&mut self, images: &[(Op, &R)]) -> Result<()> {
        let job = &self.flow.attempt.job;
        let table = job
            .plan
            .tables
            .get(R::TABLE)
            .ok_or_else(|| Error::config("the row is one of another job"))?;
        if self.table != R::TABLE
            || self
                .batches
                .iter()
                .any(|batch| batch.bytes().len() >= CHUNK_BYTES)
        {
            self.send().await?;
        }
        self.table = R::TABLE;
        self.batches.resize(table.targets.len(), Batch::default());
        let before = Vec::from_iter(self.batches.iter().map(Batch::len));
        let encoded = images
            .iter()
            .try_for_each(|(op, row)| row.encode(*op, &mut self.batches, &job.literals));
        let mut outcome = encoded.map_err(|cell| {
            format!(
                "column {}: {}",
                cell.name
                    .unwrap_or_else(|| &table.columns[cell.column].name),
                cell.reason
            )
        });
        if self
            .batches
            .iter()
            .any(|batch| batch.bytes().len() > MAX_ROW_BYTES + CHUNK_BYTES)
        {
            outcome = Err("the row is past the limit of 256 MiB".to_owned());
        }
        match outcome {
            Ok(()) => self.count += images.len() as u64,
            Err(_) => self
                .batches
                .iter_mut()
                .zip(before)
                .for_each(|(batch, rows)| batch.truncate(rows)),
        }
        outcome.map_err(|reason| Error::failed(reason).within(&self.table_routes[R::TABLE].name))
    }

    async fn send(&mut self) -> Result<()> {
        let progress = &self.flow.attempt.progress;
        progress.read.add(std::mem::take(&mut self.count));
        self.table_routes[self.table]
            .deliver(std::mem::take(&mut self.batches), 0, progress)
            .await
    }

    /// Rows in the format of one of a table's targets.
    pub(crate) async fn send_encoded(
        &self,
        (table, place): (usize, usize),
        rows: Batch,
    ) -> Result<()> {
        self.table_routes[table].routes[place]
            .deliver(rows, 0, false, &self.flow.attempt.progress)
            .await
    }
}
