//! The stages of a change stream: attach to the log, catch up with a new snapshot, and follow.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::collector::RowCollector;
use super::flow::Flow;
use super::table_route::TableRoute;
use crate::cdc::{ChangeCollector, ChangeSource, Ending, rebuild};
use crate::checkpoint::CheckpointCoordinator;
use crate::checkpoint::record::{Change, LogPosition, SplitOffset, SplitState, StoredTable};
use crate::error::ErrorKind;
use crate::schema::{Column, Table};
use crate::sink::{CommitMode, LoadStage};
use crate::source::Source;
use crate::{Error, Result, log};

impl Flow<'_> {
    /// Attaches each source to its log. One with rows left to copy gets a snapshot, and its targets
    /// are brought up to that.
    pub(super) async fn catch_up(
        &self,
        stages: &[LoadStage],
        sources: &mut [Source],
        coordinator: &mut Option<CheckpointCoordinator>,
    ) -> Result<()> {
        let mut moments = Vec::new();
        let token = self.attempt.job.token(coordinator)?;
        for source in sources.iter_mut() {
            let id = source.plan.id.clone();
            moments.push(self.attach(source, token).await.map_err(|e| e.within(id))?);
        }
        self.checkpoint(coordinator).await?;
        let limits = moments.into_iter().map(|moment| moment.map(Some)).collect();
        self.follow_until(stages, sources, limits, coordinator)
            .await?;
        self.attempt.job.go_on()
    }

    /// Returns its snapshot's position, if it needs one.
    async fn attach(&self, source: &mut Source, token: u64) -> Result<Option<LogPosition>> {
        let (barrier, plan, readers) = (
            &self.attempt.barrier,
            &self.attempt.job.plan,
            source.readers(),
        );
        let (Some((capture, log)), Some(server)) = (&mut source.log, &mut source.server) else {
            return Ok(None);
        };
        let stored = barrier.logs().get(&source.plan.id).cloned();
        log.attach(token, stored.as_ref().map(|state| &state.position))
            .await?;
        let (start, mut state) = (capture.start()?, stored.clone().unwrap_or_default());
        if let Some(mark) = start.as_ref().filter(|_| stored.is_none()) {
            state.position = log.locate(mark, true).await?;
        }
        let is_skipped = start.is_some() && stored.is_none();
        let is_read = |label| {
            barrier
                .position()
                .get(label)
                .is_some_and(SplitState::is_finished)
        };
        let mut moment = None;
        if !is_skipped && !source.tables.iter().all(|table| is_read(&table.label)) {
            server.open_readers(readers).await?;
            let position = log.snapshot(&mut server.idle).await?;
            if stored.is_none() {
                state.position = position.clone();
            }
            moment = Some(position);
        }
        for table in &source.tables {
            if barrier.position().contains_key(&table.label) {
                continue;
            }
            let schema = plan.tables[table.id]
                .captured()
                .cloned()
                .unwrap_or_default();
            let layout = log.layout(&table.name).await?;
            let live = server.idle[0]
                .describe_table(&table.name)
                .await?
                .map(|found| found.table);
            let mut own = StoredTable {
                schema,
                layout,
                change: None,
            };
            let is_new = !state.tables.contains_key(&table.name.to_string());
            let ending = own.meet(
                live,
                is_new,
                source
                    .plan
                    .capture
                    .as_ref()
                    .is_some_and(|w| w.follows_schema),
            )?;
            state.tables.insert(table.name.to_string(), own);
            if ending.is_some() {
                *self.attempt.ending() = ending;
            }
            if is_skipped {
                let parts = vec![SplitOffset::End];
                barrier.position().insert(
                    table.label.clone(),
                    SplitState {
                        parts,
                        ..SplitState::default()
                    },
                );
            }
        }
        state.position.history = Some(log.history());
        barrier.logs().insert(source.plan.id.clone(), state);
        Ok(moment)
    }

    /// A sink that commits by itself gets rows that no checkpoint knows of, so one says beforehand
    /// which tables may have any.
    pub(super) async fn announce(
        &self,
        stage: &LoadStage,
        sources: &[Source],
        coordinator: &mut Option<CheckpointCoordinator>,
    ) -> Result<()> {
        let is_plain = self
            .pools
            .iter()
            .any(|pool| pool.sink.commit_mode == CommitMode::Direct);
        if !is_plain || !self.attempt.job.plan.follows_log() {
            return Ok(());
        }
        let captured = sources.iter().filter(|source| source.log.is_some());
        let tables = captured.flat_map(|source| &source.tables);
        let plan = &self.attempt.job.plan;
        for table in
            tables.filter(|table| stage.tables.contains(&table.id) && plan.is_upserted(table.id))
        {
            let mut position = self.attempt.barrier.position();
            let split_state = position.entry(table.label.clone()).or_default();
            if !split_state.has_begun() {
                split_state.parts = vec![SplitOffset::Again];
            }
        }
        self.checkpoint(coordinator).await
    }

    /// Follows each log to its `stop.mode`.
    pub(super) async fn follow(
        &self,
        stages: &[LoadStage],
        sources: &mut [Source],
        coordinator: &mut Option<CheckpointCoordinator>,
    ) -> Result<()> {
        let mut limits = Vec::new();
        for source in sources.iter_mut() {
            source
                .server
                .iter_mut()
                .for_each(|server| server.idle.clear());
            limits.push(
                match source
                    .log
                    .as_mut()
                    .filter(|(capture, _)| !capture.is_snapshot_only())
                {
                    Some((capture, log)) => match capture.stop()? {
                        Some(mark) => Some(Some(log.locate(&mark, false).await?)),
                        None => Some(None),
                    },
                    None => None,
                },
            );
        }
        log::info("following the changes");
        self.follow_until(stages, sources, limits, coordinator)
            .await?;
        if !self.attempt.job.plan.streams {
            self.attempt.job.go_on()?;
        }
        self.check_counts()
    }

    /// A source without an entry is left alone, and one without a limit is followed for ever.
    async fn follow_until(
        &self,
        stages: &[LoadStage],
        sources: &mut [Source],
        limits: Vec<Option<Option<LogPosition>>>,
        coordinator: &mut Option<CheckpointCoordinator>,
    ) -> Result<()> {
        if let Some(ending) = self.attempt.ending().take() {
            return Err(ending);
        }
        let mut readers = JoinSet::new();
        for (index, (source, limit)) in sources.iter_mut().zip(limits).enumerate() {
            let Some(limit) = limit else { continue };
            let mut collector = self.collector(source, stages)?;
            let Some((capture, mut log)) = source.log.take() else {
                continue;
            };
            let attempt = Arc::clone(self.attempt);
            readers.spawn(async move {
                let is_there = limit
                    .as_ref()
                    .is_some_and(|limit| limit.is_at(collector.position()));
                let outcome = if is_there {
                    Ok(())
                } else {
                    ChangeSource::follow(&mut *log, &mut collector, limit.as_ref()).await
                };
                outcome.map_err(|error| error.within(&capture.id))?;
                let ending: Ending = collector.close().await?;
                if ending.is_some() {
                    *attempt.ending() = ending;
                }
                Ok::<_, Error>((index, (capture, log)))
            });
        }
        if readers.is_empty() {
            return Ok(());
        }
        let reading = async {
            while let Some(joined) = readers.join_next().await {
                let (index, log) = joined.map_err(Error::failed)??;
                sources[index].log = Some(log);
            }
            Ok(())
        };
        self.with_checkpoints(reading, coordinator).await?;
        self.checkpoint(coordinator).await?;
        for (_, log) in sources.iter_mut().flat_map(|source| &mut source.log) {
            log.close().await;
        }
        self.attempt.ending().take().map_or(Ok(()), Err)
    }

    fn collector(&self, source: &Source, stages: &[LoadStage]) -> Result<ChangeCollector> {
        let skipped = source
            .log
            .as_ref()
            .map(|(capture, _)| capture.skipped())
            .transpose()?;
        let mut tables = Vec::new();
        for (at, table) in source.tables.iter().enumerate() {
            let has_begun = self
                .attempt
                .barrier
                .position()
                .get(&table.label)
                .is_some_and(SplitState::has_begun);
            let stage = stages
                .iter()
                .position(|stage| stage.tables.contains(&table.id));
            let table_route = Arc::new(TableRoute {
                skipped: skipped.clone(),
                ..self.table_route(source, at, stage.unwrap_or(0), true)
            });
            let collector = has_begun
                .then(|| RowCollector::new(Arc::clone(self.attempt), table_route, 0, None));
            tables.push((
                (table.name.clone(), table.label.clone()),
                collector.transpose()?,
            ));
        }
        let (Some(wanted), Some(server)) = (&source.plan.capture, &source.server) else {
            return Err(Error::failed("damaged plan"));
        };
        Ok(ChangeCollector::new(
            self.attempt,
            &source.plan.id,
            wanted,
            &server.remote,
            tables,
        ))
    }
}

impl StoredTable {
    /// Before a table is read whole, it must be as it was compiled.
    fn meet(&mut self, live: Option<Table>, is_new: bool, follows: bool) -> Result<Ending> {
        let name = self.schema.name.clone();
        let live =
            live.ok_or_else(|| Error::failed(format!("{name} is gone. Take it out of the job")))?;
        let is_kept = |old: &Column| {
            live.columns
                .iter()
                .any(|new| (&new.name, &new.native) == (&old.name, &old.native))
        };
        let has_key =
            self.schema.primary_key.is_empty() || self.schema.primary_key == live.primary_key;
        let has_all = has_key && self.schema.columns.iter().all(is_kept);
        if has_all && (!follows || live.columns.len() == self.schema.columns.len()) {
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
        let before = std::mem::replace(&mut self.schema, live);
        self.change = Some(Change {
            before,
            ..Change::default()
        });
        Ok(Some(rebuild(&name, "has changed")))
    }
}
