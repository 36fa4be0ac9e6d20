//! One table's way from its source to its sinks.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sinkc_connector::command::Command;
use sinkc_connector::sink::{DirectSink, Partitioner};
use sinkc_connector::source::SourceTable;
use sinkc_model::bad_row::BadRow;
use sinkc_model::plan::Plan;
use sinkc_model::rows::Batch;
use sinkc_model::{Error, Result};
use tokio::task::JoinSet;

use crate::progress::Progress;
use crate::writer::{WriterHandle, WriterPool};

pub struct TableRoute {
    pub table: SourceTable,
    /// One for each of the table's targets.
    pub(crate) targets: Vec<TargetRoute>,
}

pub(crate) enum TargetRoute {
    Writers {
        pool: WriterPool,
        /// Its index among the sink's tables.
        table: usize,
        partitioner: Partitioner,
    },
    Direct(Arc<dyn DirectSink>),
}

impl TableRoute {
    /// Has this reader's writers connect while it does.
    pub(crate) fn expect_rows(&self, reader: usize) {
        for target in &self.targets {
            if let TargetRoute::Writers {
                pool, partitioner, ..
            } = target
            {
                writer(pool, partitioner, reader).connect(false);
            }
        }
    }

    /// `batches` has one for each target. Those that only check rows go first, so that no other gets
    /// a row that they refuse.
    pub async fn deliver(
        &self,
        batches: Vec<Batch>,
        reader: usize,
        is_snapshot: bool,
        progress: &Progress,
    ) -> Result<()> {
        let mut targets = Vec::from_iter(self.targets.iter().zip(batches));
        targets.sort_by_key(
            |(target, _)| !matches!(target, TargetRoute::Direct(own) if !own.is_visible()),
        );
        for (target, batch) in targets.into_iter().filter(|own| !own.1.is_empty()) {
            match target {
                TargetRoute::Writers {
                    pool,
                    table,
                    partitioner,
                } => {
                    let (good, bad) = pool.sink.screen(*table, batch, is_snapshot)?;
                    for row in bad {
                        pool.writers[0].set_aside(*table, row).await?;
                    }
                    match partitioner {
                        Partitioner::First if !is_snapshot => {
                            pool.write_changes(*table, good).await?
                        }
                        _ => distribute(pool, partitioner, *table, good, reader).await?,
                    }
                }
                TargetRoute::Direct(sink) => {
                    progress.has_shown_rows.fetch_or(sink.is_visible(), Relaxed);
                    sink.write(&batch, reader).await?;
                    progress.count_written(batch.len() as u64);
                }
            }
        }
        Ok(())
    }

    /// Once all its rows are delivered, commits them, and has the sinks finish its targets.
    pub(crate) fn finish_early(&self, tasks: &mut JoinSet<()>) {
        for target in &self.targets {
            let TargetRoute::Writers { pool, table, .. } = target else {
                continue;
            };
            let (sink, table) = (Arc::clone(&pool.sink), *table);
            let flushes = Vec::from_iter(pool.writers.iter().map(|own| own.flush(true)));
            tasks.spawn(async move {
                for flush in flushes {
                    // The writer reports that itself.
                    if flush.await.is_err() {
                        return;
                    }
                }
                sink.finish_table(table).await;
            });
        }
    }

    /// A bad row is set aside in every sink, or stops the job.
    pub(crate) async fn refuse(&self, bad: BadRow) -> Result<()> {
        for target in &self.targets {
            match target {
                TargetRoute::Writers { pool, table, .. }
                    if pool.spec().tables[*table].sets_aside =>
                {
                    pool.writers[0].set_aside(*table, bad.clone()).await?;
                }
                _ => return Err(Error::failed(format!("{}, {}", bad.key, bad.reason))),
            }
        }
        Ok(())
    }

    /// A command about this table may change others too, so it goes to all the `pools`.
    pub async fn command(
        &self,
        plan: &Plan,
        pools: &[WriterPool],
        command: &Command,
    ) -> Result<()> {
        for (target, own) in self.targets.iter().zip(&plan.tables[self.table.id].targets) {
            if let TargetRoute::Direct(sink) = target
                && !own.skips_deletes()
            {
                sink.run(command)?;
            }
        }
        for pool in pools {
            pool.command(command).await?;
        }
        Ok(())
    }
}

/// By key, it is only one of those that take the reader's rows.
fn writer<'a>(pool: &'a WriterPool, partitioner: &Partitioner, reader: usize) -> &'a WriterHandle {
    match partitioner {
        Partitioner::First => &pool.writers[0],
        Partitioner::ByReader | Partitioner::ByKey(_) => &pool.writers[reader % pool.writers.len()],
    }
}

async fn distribute(
    pool: &WriterPool,
    partitioner: &Partitioner,
    table: usize,
    batch: Batch,
    reader: usize,
) -> Result<()> {
    let writers = &pool.writers;
    match partitioner {
        Partitioner::ByKey(key) if writers.len() > 1 => {
            let mut shares = vec![Batch::default(); writers.len()];
            for row in batch.rows() {
                let mut hasher = DefaultHasher::new();
                key.iter()
                    .for_each(|column| row.cell(*column).hash(&mut hasher));
                shares[hasher.finish() as usize % writers.len()].push(row);
            }
            drop(batch);
            for (writer, share) in writers.iter().zip(shares) {
                writer.write(table, share).await?;
            }
            Ok(())
        }
        _ => writer(pool, partitioner, reader).write(table, batch).await,
    }
}
