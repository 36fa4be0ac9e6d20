//! One attempt's rows: it attaches to the logs, catches up with a new snapshot, and copies or follows.

use std::sync::{Arc, OnceLock};

use sinkc_connector::sink::CommitMode;
use sinkc_connector::source::{Source, SourceTable};
use sinkc_engine::context::Context;
use sinkc_engine::pipeline::Pipeline;
use sinkc_job::identity::Shard;
use sinkc_job::sources::Sources;
use sinkc_model::checkpoint::{Change, LogPosition, Run, SplitOffset, SplitState, StoredTable};
use sinkc_model::error::ErrorKind;
use sinkc_model::plan::TableFilter;
use sinkc_model::schema::{Column, Table};
use sinkc_model::{Error, Result, log};
use sinkc_sql::source::TableSource;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::capture::Capture;
use crate::change_source::ChangeSource;
use crate::collector::{ChangeCollector, Ending, Offsets, Shared, rebuild};

/// A source's log.
pub struct Log {
    pub capture: Capture,
    pub filter: TableFilter,
    /// `None` while a task follows it.
    pub reader: Option<Box<dyn ChangeSource>>,
}

pub struct Stream {
    sources: Sources,
    logs: Vec<Log>,
    shard: Option<Shard>,
    /// Where the logs are in the last checkpoint.
    stored: watch::Sender<Offsets>,
    /// Set by the first reader that ends before its time.
    ending: Arc<OnceLock<Ending>>,
}

/// How far to follow a log.
enum Until {
    Position(LogPosition),
    Stopped,
}

pub fn source_of<'a>(sources: &'a Sources, capture: &Capture) -> Result<&'a TableSource> {
    let found = sources
        .databases
        .iter()
        .find(|own| own.plan().id == capture.id);
    found.ok_or_else(|| Error::failed("damaged plan"))
}

impl Stream {
    pub fn new(sources: Sources, logs: Vec<Log>, shard: Option<Shard>) -> Self {
        Self {
            sources,
            logs,
            shard,
            stored: watch::Sender::default(),
            ending: Arc::default(),
        }
    }

    /// `only_follows`: nothing is left to read but logs.
    pub async fn run(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        only_follows: bool,
    ) -> Result<Option<Ending>> {
        self.catch_up(pipeline).await?;
        if self.ending.get().is_none() {
            pipeline.context.job.go_on()?;
            match only_follows {
                true => self.follow(pipeline).await?,
                false => self.copy(pipeline).await?,
            }
        }
        Ok(self.ending.get().cloned())
    }

    /// Attaches each source to its log. One with rows left to copy gets a snapshot, and its targets
    /// are brought up to that.
    async fn catch_up(&mut self, pipeline: &mut Pipeline<'_>) -> Result<()> {
        let token = pipeline
            .coordinator
            .as_ref()
            .map_or(Ok(0), |own| own.record().map(|record| record.token))?;
        let mut moments = Vec::new();
        for log in &mut self.logs {
            let source = source_of(&self.sources, &log.capture)?;
            let moment = log
                .attach(source, &pipeline.context, token, &self.ending)
                .await;
            moments.push(
                moment
                    .map_err(|error| error.within(&log.capture.id))?
                    .map(Until::Position),
            );
        }
        acknowledge(&self.stored, &pipeline.checkpoint().await?);
        if self.ending.get().is_some() {
            Ok(())
        } else {
            self.follow_until(pipeline, moments).await
        }
    }

    async fn copy(&mut self, pipeline: &mut Pipeline<'_>) -> Result<()> {
        let (context, tables) = (Arc::clone(&pipeline.context), self.sources.tables());
        let commits_apart = pipeline
            .pools
            .iter()
            .any(|pool| pool.spec().commit_mode == CommitMode::Direct);
        let (plan, mut sources) = (&context.job.plan, self.sources.all());
        pipeline.open_snapshots(&mut sources).await?;
        for stage in 0..pipeline.stages.len() {
            // Such a sink gets rows that no checkpoint knows of, so one says beforehand which tables may have any.
            if commits_apart {
                let is_kept_current =
                    |id: usize| plan.tables[id].captured().is_some() && plan.is_upserted(id);
                for id in pipeline.stages[stage]
                    .tables
                    .iter()
                    .filter(|id| is_kept_current(**id))
                {
                    let mut position = context.barrier.position();
                    let state = position.entry(tables[*id].label.clone()).or_default();
                    if !state.has_begun() {
                        state.parts = vec![SplitOffset::Again];
                    }
                }
                pipeline.checkpoint().await?;
            }
            pipeline.read_stage(stage, &mut sources).await?;
        }
        Ok(())
    }

    /// Follows each log to its `stop.mode`.
    async fn follow(&mut self, pipeline: &mut Pipeline<'_>) -> Result<()> {
        for source in self.sources.all() {
            source.close().await;
        }
        let mut limits = Vec::new();
        for Log {
            capture, reader, ..
        } in &mut self.logs
        {
            limits.push(match (reader, capture.stop()?) {
                _ if capture.is_snapshot_only() => None,
                (Some(reader), Some(mark)) => {
                    Some(Until::Position(reader.locate(&mark, false).await?))
                }
                _ => Some(Until::Stopped),
            });
        }
        log::info("following the changes");
        self.follow_until(pipeline, limits).await?;
        let job = &pipeline.context.job;
        match self.ending.get() {
            Some(_) => Ok(()),
            None if job.plan.streams => pipeline.check_direct_sinks(),
            None => job.go_on().and_then(|()| pipeline.check_direct_sinks()),
        }
    }

    /// There is a limit for each log. One without is left alone.
    async fn follow_until(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        limits: Vec<Option<Until>>,
    ) -> Result<()> {
        let mut readers = JoinSet::new();
        for (index, (log, limit)) in self.logs.iter_mut().zip(limits).enumerate() {
            let limit = match limit {
                Some(Until::Position(position)) => Some(position),
                Some(Until::Stopped) => None,
                None => continue,
            };
            let tables = source_of(&self.sources, &log.capture)?.tables();
            let shared = Shared {
                shard: self.shard,
                stored: self.stored.subscribe(),
                ending: Arc::clone(&self.ending),
            };
            let mut collector =
                ChangeCollector::new(pipeline, &log.capture, &log.filter, tables, shared)?;
            let (Some(mut reader), id) = (log.reader.take(), log.capture.id.clone()) else {
                continue;
            };
            readers.spawn(async move {
                if !limit
                    .as_ref()
                    .is_some_and(|limit| limit.is_at(collector.position()))
                {
                    reader
                        .follow(&mut collector, limit.as_ref())
                        .await
                        .map_err(|error| error.within(id))?;
                }
                collector.close().await.map(|()| (index, reader))
            });
        }
        if readers.is_empty() {
            return Ok(());
        }
        let reading = async {
            while let Some(joined) = readers.join_next().await {
                let (index, reader) = joined.map_err(Error::failed)??;
                self.logs[index].reader = Some(reader);
            }
            Ok(())
        };
        let acknowledge_each = async |run: &Run| {
            acknowledge(&self.stored, run);
            Ok(())
        };
        pipeline.with_checkpoints(reading, acknowledge_each).await?;
        acknowledge(&self.stored, &pipeline.checkpoint().await?);
        for reader in self.logs.iter_mut().flat_map(|log| &mut log.reader) {
            reader.close().await;
        }
        Ok(())
    }
}

fn acknowledge(stored: &watch::Sender<Offsets>, run: &Run) {
    stored.send_replace(
        run.logs
            .iter()
            .map(|(id, log)| (id.clone(), log.position.offset))
            .collect(),
    );
}

impl Log {
    /// Returns its snapshot's position, if it needs one.
    async fn attach(
        &mut self,
        source: &TableSource,
        context: &Context,
        token: u64,
        ending: &OnceLock<Ending>,
    ) -> Result<Option<LogPosition>> {
        let (
            Self {
                capture,
                filter,
                reader: Some(reader),
            },
            barrier,
        ) = (self, &context.barrier)
        else {
            return Ok(None);
        };
        let (stored, tables) = (barrier.logs().get(&capture.id).cloned(), source.tables());
        reader
            .attach(token, stored.as_ref().map(|state| &state.position))
            .await?;
        let (start, mut state) = (
            capture.start()?.filter(|_| stored.is_none()),
            stored.clone().unwrap_or_default(),
        );
        let is_read = |table: &SourceTable| {
            barrier
                .position()
                .get(&table.label)
                .is_some_and(SplitState::is_finished)
        };
        let mut moment = None;
        if let Some(mark) = &start {
            state.position = reader.locate(mark, true).await?;
        } else if !tables.iter().all(is_read) {
            source.server.open_readers(source.readers()).await?;
            let position = reader
                .snapshot(&mut source.server.idle.lock().await)
                .await?;
            if stored.is_none() {
                state.position = position.clone();
            }
            moment = Some(position);
        }
        for SourceTable {
            id, name, label, ..
        } in tables
        {
            if barrier.position().contains_key(&label) {
                continue;
            }
            let schema = context.job.plan.tables[id]
                .captured()
                .cloned()
                .unwrap_or_default();
            let mut own = StoredTable {
                schema,
                layout: reader.layout(&name).await?,
                change: None,
            };
            let (live, is_new) = (
                source.server.live_table(&name).await?,
                !state.tables.contains_key(&name.to_string()),
            );
            if let Some(found) = meet(&mut own, live, is_new, filter.follows_schema)? {
                let _ = ending.set(found);
            }
            state.tables.insert(name.to_string(), own);
            if start.is_some() {
                barrier.position().insert(
                    label,
                    SplitState {
                        parts: vec![SplitOffset::End],
                        ..SplitState::default()
                    },
                );
            }
        }
        state.position.history = Some(reader.history());
        barrier.logs().insert(capture.id.clone(), state);
        Ok(moment)
    }
}

/// Before a table is read whole, it must be as it was compiled.
fn meet(
    stored: &mut StoredTable,
    live: Option<Table>,
    is_new: bool,
    follows: bool,
) -> Result<Option<Ending>> {
    let name = stored.schema.name.clone();
    let live =
        live.ok_or_else(|| Error::failed(format!("{name} is gone. Take it out of the job")))?;
    let is_kept = |old: &Column| {
        live.columns
            .iter()
            .any(|new| (&new.name, &new.native) == (&old.name, &old.native))
    };
    let has_key =
        stored.schema.primary_key.is_empty() || stored.schema.primary_key == live.primary_key;
    let has_all = has_key && stored.schema.columns.iter().all(is_kept);
    if has_all && (!follows || live.columns.len() == stored.schema.columns.len()) {
        return Ok(None);
    }
    if !follows {
        let remedy = if is_new {
            "Compile the job again"
        } else {
            "Set schema-changes.enabled = true to follow it"
        };
        return Err(Error::new(
            ErrorKind::SchemaChanged,
            format!("{name} differs from what was compiled. {remedy}"),
        ));
    }
    let before = std::mem::replace(&mut stored.schema, live);
    stored.change = Some(Change {
        before,
        ..Change::default()
    });
    Ok(Some(rebuild(&name, "has changed")))
}
