//! One table's way from its source to its sinks.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::flow::Flow;
use crate::Result;
use crate::cdc::Skipped;
use crate::connector::Connector;
use crate::plan::{TablePlan, TargetPlan};
use crate::progress::Progress;
use crate::rows::Batch;
use crate::schema::TableName;
use crate::sink::{CommitMode, Console, Method, Rules, SinkTable, WriterHandle, WriterPool};
use crate::source::Source;

pub(super) struct TableRoute {
    pub table: usize,
    pub name: TableName,
    pub connector: Option<&'static dyn Connector>,
    pub shares_database: bool,
    /// Set if its rows are a log's changes.
    pub skipped: Option<Skipped>,
    /// Its parents in the targets have a lower one.
    pub stage: usize,
    /// One for each of the table's targets.
    pub routes: Vec<TargetRoute>,
}

pub(super) enum TargetRoute {
    Writers {
        target: usize,
        pool: WriterPool,
        partitioner: Partitioner,
    },
    Console(Arc<Console>, TableName),
    Assert {
        rules: Rules,
        table: Box<TablePlan>,
        /// What its rows are counted under.
        label: String,
    },
}

/// Which writer takes a row.
pub(super) enum Partitioner {
    First,
    ByReader,
    ByKey(Vec<usize>),
}

impl Flow<'_> {
    /// `is_serial`: its rows go through one writer, in their order.
    pub fn table_route(
        &self,
        source: &Source,
        at: usize,
        stage: usize,
        is_serial: bool,
    ) -> TableRoute {
        let (plan, table) = (&self.attempt.job.plan, &source.tables[at]);
        let route = |(place, own): (usize, &TargetPlan)| {
            let is_it = |t: &SinkTable| (t.mapping.table, t.mapping.place) == (table.id, place);
            let writers = self.pools.iter().find_map(|pool| {
                let targets = &pool.sink.targets;
                let target = targets.iter().position(is_it)?;
                Some(TargetRoute::Writers {
                    target,
                    pool: pool.clone(),
                    partitioner: partitioner(&targets[target], pool.sink.commit_mode, is_serial),
                })
            });
            writers.unwrap_or_else(|| match &own.rules {
                Some(rules) => TargetRoute::Assert {
                    rules: rules.clone(),
                    table: Box::new(plan.tables[table.id].seen_by(own)),
                    label: self.assertion(table.id, own),
                },
                None => {
                    let name = &self.names[own.named_after.unwrap_or(table.id)];
                    TargetRoute::Console(Arc::clone(&self.consoles[own.sink]), name.clone())
                }
            })
        };
        let server = source.server.as_ref();
        let is_written = |identity| self.pools.iter().any(|c| c.sink.identity == identity);
        TableRoute {
            table: table.id,
            skipped: None,
            stage,
            name: table.name.clone(),
            connector: server.map(|server| server.remote.connector),
            shares_database: server.is_some_and(|server| is_written(server.identity.as_str())),
            routes: plan.tables[table.id]
                .targets
                .iter()
                .enumerate()
                .map(route)
                .collect(),
        }
    }

    fn assertion(&self, table: usize, target: &TargetPlan) -> String {
        let sink = &self.attempt.job.plan.sinks[target.sink].id;
        format!(
            "{sink}: {}",
            self.names[target.named_after.unwrap_or(table)]
        )
    }

    /// Once all rows are read, and before the last of them are committed.
    pub fn check_counts(&self) -> Result<()> {
        for (id, table) in self.attempt.job.plan.tables.iter().enumerate() {
            for target in &table.targets {
                let Some(rules) = &target.rules else { continue };
                let label = self.assertion(id, target);
                let rows = self.attempt.progress.asserted().get(&label).copied();
                rules
                    .check_count(rows.unwrap_or(0))
                    .map_err(|error| error.within(label))?;
            }
        }
        Ok(())
    }
}

impl TableRoute {
    /// Has this reader's writers connect while it does.
    pub fn expect_rows(&self, reader: usize) {
        for route in &self.routes {
            if let TargetRoute::Writers {
                pool, partitioner, ..
            } = route
            {
                partitioner.writer(pool, reader).connect();
            }
        }
    }

    /// An Assert sink goes first, so that no other gets a row that breaks its rules.
    pub async fn deliver(
        &self,
        batches: Vec<Batch>,
        reader: usize,
        progress: &Progress,
    ) -> Result<()> {
        let mut routes = Vec::from_iter(self.routes.iter().zip(batches));
        routes.sort_by_key(|(route, _)| !matches!(route, TargetRoute::Assert { .. }));
        for (route, batch) in routes {
            route
                .deliver(batch, reader, self.skipped.is_some(), progress)
                .await?;
        }
        Ok(())
    }
}

impl TargetRoute {
    pub async fn deliver(
        &self,
        batch: Batch,
        reader: usize,
        is_from_log: bool,
        progress: &Progress,
    ) -> Result<()> {
        let rows = batch.len() as u64;
        match self {
            _ if batch.is_empty() => {}
            Self::Writers {
                target,
                pool,
                partitioner,
            } => {
                let (good, bad) = pool.sink.screen(*target, batch, is_from_log)?;
                for row in bad {
                    pool.writers[0].set_aside(*target, row).await?;
                }
                return partitioner.write(pool, *target, good, reader).await;
            }
            Self::Console(console, name) => {
                progress.has_shown_rows.store(true, Relaxed);
                console.print(reader, name, &batch).await?;
            }
            Self::Assert {
                rules,
                table,
                label,
            } => {
                rules
                    .check_rows(table, &batch)
                    .map_err(|error| error.within(label))?;
                *progress.asserted().entry(label.clone()).or_default() += rows;
            }
        }
        progress.count_written(rows);
        Ok(())
    }
}

impl Partitioner {
    /// By key, it is only one of those that take the reader's rows.
    fn writer<'a>(&self, pool: &'a WriterPool, reader: usize) -> &'a WriterHandle {
        match self {
            Self::First => &pool.writers[0],
            Self::ByReader | Self::ByKey(_) => &pool.writers[reader % pool.writers.len()],
        }
    }

    async fn write(
        &self,
        pool: &WriterPool,
        target: usize,
        batch: Batch,
        reader: usize,
    ) -> Result<()> {
        let writers = &pool.writers;
        match self {
            Self::ByKey(key) if writers.len() > 1 => {
                let mut shares = vec![Batch::default(); writers.len()];
                for row in batch.rows() {
                    let mut hasher = DefaultHasher::new();
                    key.iter()
                        .for_each(|column| row.cell(*column).hash(&mut hasher));
                    shares[hasher.finish() as usize % writers.len()].push(row);
                }
                for (writer, share) in writers.iter().zip(shares) {
                    writer.write(target, share).await?;
                }
                Ok(())
            }
            _ => self.writer(pool, reader).write(target, batch).await,
        }
    }
}

/// Rows that could meet in the target go through one writer, in their order.
fn partitioner(target: &SinkTable, commit_mode: CommitMode, is_serial: bool) -> Partitioner {
    let mapping = &target.mapping;
    let may_collide = target.has_loose_key || target.has_other_unique_keys;
    match target.method {
        _ if is_serial || mapping.source.reads_changes() => Partitioner::First,
        // A branch keeps its locks until the checkpoint.
        _ if commit_mode == CommitMode::Xa && may_collide => Partitioner::First,
        Method::Query | Method::Load => Partitioner::ByReader,
        _ if may_collide || mapping.is_shared => Partitioner::First,
        _ if mapping.plan.key_is_unique => Partitioner::ByReader,
        _ => Partitioner::ByKey(mapping.plan.key.clone()),
    }
}
