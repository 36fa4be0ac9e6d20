//! Reads the sources' splits, one stage of tables after another, with checkpoints in between.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::command::Command;
use sinkc_connector::failpoint;
use sinkc_connector::sink::SinkSpec;
use sinkc_connector::source::{Source, SourceTable, Split, SplitReader, Splitting};
use sinkc_model::checkpoint::{Run, SplitOffset, SplitState};
use sinkc_model::{Error, Result};
use tokio::task::JoinSet;

use super::Pipeline;
use crate::barrier::{Cursor, Stretch};
use crate::collector::TableCollector;
use crate::context::Context;
use crate::route::TableRoute;
use crate::stages::LoadStage;

/// A table of this many rows is worth a commit and a connection of its own.
const EARLY_ROWS: u64 = 50_000;

#[derive(Default)]
struct Queue {
    splits: VecDeque<(Arc<TableRoute>, Box<dyn SplitReader>, Cursor)>,
    /// For each table that is finished as soon as it is read, the splits that have not ended.
    unfinished: BTreeMap<usize, usize>,
}

impl Queue {
    /// One of the table's splits has ended. True if the table is now to be finished.
    fn ends_table(&mut self, table: usize) -> bool {
        let left = self.unfinished.get_mut(&table).map(|count| {
            *count -= 1;
            *count
        });
        left == Some(0) && !self.splits.is_empty()
    }
}

impl Pipeline<'_> {
    /// Reads all that is left to read, and commits it.
    pub async fn read(&mut self, sources: &mut [&mut dyn Source]) -> Result<()> {
        self.open_snapshots(sources).await?;
        for stage in 0..self.stages.len() {
            self.read_stage(stage, sources).await?;
        }
        Ok(())
    }

    pub async fn open_snapshots(&self, sources: &mut [&mut dyn Source]) -> Result<()> {
        let tables = sources.iter().flat_map(|source| source.tables());
        let labels = BTreeSet::from_iter(tables.map(|table| table.label));
        if let Some(label) = self
            .context
            .barrier
            .position()
            .keys()
            .find(|own| !labels.contains(*own))
        {
            return Err(Error::config(format!(
                "this run is stored with other tables ({label} is gone). Start over with --fresh"
            )));
        }
        for source in sources {
            source.open_snapshot().await?;
        }
        Ok(())
    }

    pub async fn read_stage(
        &mut self,
        number: usize,
        sources: &mut [&mut dyn Source],
    ) -> Result<()> {
        let (stage, is_last) = (&self.stages[number], number + 1 == self.stages.len());
        for pool in self.pools.iter().filter(|_| number == 0) {
            pool.command(&Command::Replace(pool.spec().replaced()))
                .await?;
        }
        if stage.has_fk_cycle {
            self.defer_foreign_keys(stage)?;
        }
        let mut readers = JoinSet::new();
        for source in sources.iter_mut() {
            let queue = self.queue(&mut **source, stage).await?;
            failpoint::after("splitting").await;
            let count = source.readers().min(queue.splits.len());
            queue
                .splits
                .iter()
                .take(count)
                .enumerate()
                .for_each(|(reader, (route, ..))| route.expect_rows(reader));
            let queue = Arc::new(Mutex::new(queue));
            for reader in 0..count {
                readers.spawn(read_splits(
                    Arc::clone(&self.context),
                    reader,
                    Arc::clone(&queue),
                ));
            }
        }
        let reading = async {
            while let Some(joined) = readers.join_next().await {
                joined.map_err(Error::failed)??;
            }
            Ok(())
        };
        let mut tables = self.pools.iter().flat_map(|pool| &pool.spec().tables);
        let is_whole = stage.has_fk_cycle
            || self.outputs.commit_once()
            || tables.any(|own| own.forbids_checkpoints && stage.tables.contains(&own.target.0));
        match is_whole {
            true => reading.await?,
            false => {
                self.with_checkpoints(reading, async |run| acknowledge(sources, run).await)
                    .await?
            }
        }
        if is_last && !self.context.job.is_unbounded {
            self.check_direct_sinks()?;
        }
        // Open snapshots hold locks that a commit to the same database may need.
        for source in sources.iter_mut().filter(|_| is_last) {
            source.close().await;
        }
        // A lone writer sees its own rows. Without checkpoints, it commits them all at the end.
        let is_alone = self.interval.is_none() && !self.pools.iter().any(|pool| pool.has_rivals);
        if self.coordinator.is_some() && (is_last || !is_alone && !self.outputs.commit_once()) {
            acknowledge(sources, &self.checkpoint().await?).await
        } else {
            self.flush(is_last).await
        }
    }

    fn defer_foreign_keys(&self, stage: &LoadStage) -> Result<()> {
        for pool in &self.pools {
            let all = pool.spec().tables.iter().enumerate();
            let own = Vec::from_iter(all.filter(|(_, own)| stage.tables.contains(&own.target.0)));
            // Changes come in an order that worked at the source, and may rely on cascades.
            let plans = &self.context.job.plan.tables;
            if !own
                .iter()
                .any(|(_, own)| plans[own.target.0].reads_changes())
            {
                let children = own.iter().filter(|(_, own)| !own.parents.is_empty());
                pool.writers[0].defer(children.map(|(at, _)| *at).collect())?;
            }
        }
        Ok(())
    }

    /// Whether the one sink commits as it goes, with no checkpoint or check to wait for.
    fn commits_freely(&self) -> bool {
        let is_free = |spec: &SinkSpec| spec.batching.auto_commit && !spec.is_serial;
        self.coordinator.is_none()
            && self.outputs.direct.is_empty()
            && matches!(&self.pools[..], [only] if is_free(only.spec()))
    }

    /// What is left to read of the source's tables in this stage.
    async fn queue(&self, source: &mut dyn Source, stage: &LoadStage) -> Result<Queue> {
        let (barrier, mut queue) = (&self.context.barrier, Queue::default());
        let how = Splitting {
            shards: 1,
            has_checkpoints: self.interval.is_some(),
        };
        let (mut tables, is_parallel) = (source.tables(), source.readers() > 1);
        tables.retain(|own| stage.tables.contains(&own.id));
        if is_parallel {
            // So that no reader is left alone with a large table at the end.
            tables.sort_by_key(|own| Reverse(own.estimated_rows));
        }
        let may_finish_early = is_parallel && !stage.has_fk_cycle && self.commits_freely();
        let (mut routes, mut wanted) = (Vec::new(), Vec::new());
        for table in tables {
            let route = self.route(table, stage.has_fk_cycle)?;
            let SourceTable { id, label, .. } = &route.table;
            // A filter has left it out.
            if self.context.job.plan.tables[*id].targets.is_empty() {
                barrier.position().insert(
                    label.clone(),
                    SplitState {
                        parts: vec![SplitOffset::End],
                        ..SplitState::default()
                    },
                );
                continue;
            }
            let stored = barrier.position().get(label).cloned();
            let has_begun = stored.as_ref().is_some_and(SplitState::has_begun);
            if has_begun && stored.as_ref().is_some_and(SplitState::is_finished) {
                continue;
            }
            wanted.push((*id, stored.filter(SplitState::has_advanced)));
            routes.push((route, has_begun));
        }
        let named = |error: Error| match routes
            .iter()
            .find(|own| Some(own.0.table.id) == error.table)
        {
            Some((route, _)) => error.within(&route.table.name),
            None => error,
        };
        let all = source.split_all(wanted, how).await.map_err(named)?;
        for ((route, has_begun), (mut state, splits)) in routes.into_iter().zip(all) {
            let SourceTable { id, label, .. } = &route.table;
            if has_begun && !state.has_begun() {
                state.parts.fill(SplitOffset::Again);
            }
            barrier.position().insert(label.clone(), state);
            if may_finish_early && route.table.estimated_rows >= Some(EARLY_ROWS) {
                queue.unfinished.insert(*id, splits.len());
            }
            let mut stretches = BTreeMap::<_, Arc<Stretch>>::new();
            for Split {
                part,
                has_offsets,
                reader,
            } in splits
            {
                let stretch =
                    (!has_offsets).then(|| Arc::clone(stretches.entry(part).or_default()));
                queue.splits.push_back((
                    Arc::clone(&route),
                    reader,
                    Cursor::new(label, part, stretch),
                ));
            }
        }
        Ok(queue)
    }
}

async fn read_splits(context: Arc<Context>, reader: usize, queue: Arc<Mutex<Queue>>) -> Result<()> {
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || queue().splits.pop_front();
    while let Some((route, split, cursor)) = next() {
        let mut rows = RowBuffer::new(TableCollector::new(&context, &route, reader, Some(cursor))?);
        split
            .read(&mut rows)
            .await
            .map_err(|error| error.within(&route.table.name).blame(route.table.id))?;
        if queue().ends_table(route.table.id) {
            route.finish_early(&mut *context.finishing.lock().await);
        }
    }
    Ok(())
}

async fn acknowledge(sources: &mut [&mut dyn Source], stored: &Run) -> Result<()> {
    for source in sources {
        source.acknowledge(&stored.position).await?;
    }
    Ok(())
}
