//! Where a log's reader puts the changes. It is inside the barrier from a transaction's first change
//! until a checkpoint finds it between two transactions.

mod schema;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sinkc_connector::buffer::{LARGE_BYTES, RowBuffer};
use sinkc_connector::command::Command;
use sinkc_connector::database::{ManagedConnection, Remote};
use sinkc_connector::source::SourceTable;
use sinkc_connector::waits::waiting_for;
use sinkc_engine::collector::TableCollector;
use sinkc_engine::context::Context;
use sinkc_engine::pipeline::Pipeline;
use sinkc_engine::route::TableRoute;
use sinkc_engine::writer::WriterPool;
use sinkc_job::identity::Shard;
use sinkc_model::checkpoint::{LogPosition, LogState, SplitOffset, SplitState};
use sinkc_model::error::ErrorKind;
use sinkc_model::plan::TableFilter;
use sinkc_model::rows::Batch;
use sinkc_model::{Error, Result};
use tokio::sync::watch;

use crate::capture::{Capture, Skipped};
use crate::netting::Netting;

/// By the source's id.
pub type Offsets = BTreeMap<String, u64>;

/// What the collectors of one stream have in common.
pub(crate) struct Shared {
    pub shard: Option<Shard>,
    pub stored: watch::Receiver<Offsets>,
    pub ending: Arc<OnceLock<Error>>,
}

pub struct ChangeCollector {
    context: Arc<Context>,
    shared: Shared,
    id: String,
    filter: TableFilter,
    skipped: Skipped,
    remote: Remote,
    /// What a message calls it.
    server: Arc<str>,
    link: ManagedConnection,
    /// For each of the source's tables, with its [`Pipeline::stage_of`].
    routes: Vec<(Arc<TableRoute>, usize)>,
    /// The same. `None` until its snapshot has begun.
    buffers: Vec<Option<RowBuffer>>,
    /// By table, for those whose changes are held until their transaction ends.
    nettings: BTreeMap<usize, Netting>,
    /// The table whose buffer may hold rows.
    current: usize,
    state: LogState,
    /// More than the position has changed since it was last published.
    is_altered: bool,
    is_inside: bool,
    is_in_transaction: bool,
    committed: SystemTime,
    /// The same for the last row.
    noted: SystemTime,
    pools: Vec<WriterPool>,
    /// It tells them where transactions end, unless those of other logs may come in between.
    marks_transactions: bool,
    /// Why the reader is to end before its time.
    ending: Option<Error>,
}

impl ChangeCollector {
    pub(crate) fn new(
        pipeline: &Pipeline<'_>,
        capture: &Capture,
        filter: &TableFilter,
        tables: Vec<SourceTable>,
        shared: Shared,
    ) -> Result<Self> {
        let (context, mut routes, mut buffers) = (&pipeline.context, Vec::new(), Vec::new());
        for table in tables {
            let has_begun = context
                .barrier
                .position()
                .get(&table.label)
                .is_some_and(SplitState::has_begun);
            let (stage, route) = (pipeline.stage_of(table.id), pipeline.route(table, true)?);
            let buffer = TableCollector::new(context, &route, 0, None)?;
            buffers.push(has_begun.then(|| RowBuffer::new(buffer)));
            routes.push((route, stage));
        }
        let state = context
            .barrier
            .logs()
            .get(&capture.id)
            .cloned()
            .unwrap_or_default();
        Ok(Self {
            state,
            context: Arc::clone(context),
            shared,
            id: capture.id.clone(),
            filter: filter.clone(),
            skipped: capture.skipped()?,
            remote: capture.remote.clone(),
            server: capture.remote.server_name().into(),
            link: ManagedConnection::to(&capture.remote),
            routes,
            buffers,
            nettings: BTreeMap::new(),
            current: 0,
            is_altered: false,
            is_inside: false,
            is_in_transaction: false,
            committed: SystemTime::now(),
            noted: UNIX_EPOCH,
            pools: pipeline.pools.clone(),
            marks_transactions: pipeline.divides_changes() && context.barrier.logs().len() == 1,
            ending: None,
        })
    }

    fn table(&self, table: usize) -> &SourceTable {
        &self.routes[table].0.table
    }

    /// Where the last transaction ended.
    pub fn position(&self) -> &LogPosition {
        &self.state.position
    }

    /// The offsets that are stored, and so may be acknowledged.
    pub fn stored(&self) -> watch::Receiver<Offsets> {
        self.shared.stored.clone()
    }

    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }

    /// Whether the reader must not advance.
    pub fn is_stopped(&self) -> bool {
        self.ending
            .as_ref()
            .is_some_and(|own| own.kind != ErrorKind::NextStage)
    }

    pub fn follows_schema(&self) -> bool {
        self.filter.follows_schema
    }

    /// False for a table that a snapshot is still to read whole.
    pub fn wants(&self, table: usize) -> bool {
        self.buffers[table].is_some()
    }

    /// Waits for the log's next message. `None` if the reader is to end.
    pub async fn next<T>(&mut self, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let held = self.buffers.get(self.current).and_then(Option::as_ref);
        if held.is_some_and(|own| own.chunk.bytes().len() >= LARGE_BYTES) {
            self.send().await?;
        }
        let mut read = pin!(read);
        if !self.context.barrier.is_due()
            && self.ending.is_none()
            && !self.context.job.is_stopping()
            && let Poll::Ready(message) =
                poll_fn(|context| Poll::Ready(read.as_mut().poll(context))).await
        {
            return message.map(Some);
        }
        let (context, server) = (Arc::clone(&self.context), Arc::clone(&self.server));
        let mut read = pin!(waiting_for(
            || format!("{server}, which sends no heartbeat"),
            read
        ));
        loop {
            let is_between = !self.is_in_transaction;
            if is_between && context.barrier.is_due() {
                self.yield_to_checkpoint().await?;
            }
            if is_between && (self.ending.is_some() || context.job.is_stopping()) {
                return Ok(None);
            }
            tokio::select! {
                biased;
                message = &mut read => return message.map(Some),
                () = context.barrier.comes_due(), if is_between => {}
                () = context.job.stops() => if !is_between { return Err(Error::stopped()) },
            }
        }
    }

    async fn yield_to_checkpoint(&mut self) -> Result<()> {
        self.publish().await?;

        // The monitor or another source's reader may have ended the stage.
        self.ending = self
            .ending
            .take()
            .or_else(|| self.shared.ending.get().cloned());
        self.context.barrier.enter(false).await;
        self.is_inside = true;
        Ok(())
    }

    /// The rows of a change go here, in the format of the connector's reads.
    pub async fn rows(&mut self, table: usize) -> Result<&mut Batch> {
        if !self.nettings.contains_key(&table) {
            return self.chunk(table).await;
        }
        self.begin(false).await?;
        let netting = self
            .nettings
            .entry(table)
            .or_insert_with(|| Netting::new(Vec::new()));
        netting.make_room()?;
        Ok(&mut netting.rows)
    }

    /// From now on, only each transaction's net effect on the table goes to its targets.
    pub fn defer_key(&mut self, table: usize) {
        if self.wants(table) {
            let key = self.context.job.plan.tables[self.table(table).id].own_key();
            self.nettings
                .entry(table)
                .or_insert_with(|| Netting::new(key));
        }
    }

    /// Passes on the changes that were held. Call it before a transaction ends.
    pub async fn settle(&mut self) -> Result<()> {
        let mut nettings = std::mem::take(&mut self.nettings);
        for (table, netting) in &mut nettings {
            while let Some(net) = netting.take()? {
                for change in net.changes() {
                    self.chunk(*table).await?.extend(&net, change);
                }
            }
        }
        self.nettings = nettings;
        Ok(())
    }

    async fn chunk(&mut self, table: usize) -> Result<&mut Batch> {
        let is_full = self.buffers[table].as_ref().is_some_and(RowBuffer::is_full);
        if !self.is_in_transaction
            || table != self.current
            || is_full
            || self.noted != self.committed
        {
            let mut shapes = self.context.job.plan.tables[self.table(table).id]
                .targets
                .iter()
                .flat_map(|own| &own.shape);
            let is_dated = shapes.any(|own| own.is_dated);
            self.begin(table != self.current || is_full || is_dated)
                .await?;
            (self.current, self.noted) = (table, self.committed);
            if let Some(buffer) = self.buffers[table].as_mut().filter(|_| is_dated) {
                buffer.date(
                    self.committed
                        .duration_since(UNIX_EPOCH)
                        .unwrap_or_default()
                        .as_millis(),
                );
            }
            self.context.progress.metrics.note_change(self.committed);
        }
        let buffer = self.buffers[table].as_mut();
        Ok(&mut buffer
            .ok_or_else(|| Error::failed("a row came before its snapshot"))?
            .chunk)
    }

    async fn begin(&mut self, sends: bool) -> Result<()> {
        if !self.is_inside {
            self.context.barrier.enter(false).await;
        }
        let marks_end = self.marks_transactions && !self.is_in_transaction;
        (self.is_inside, self.is_in_transaction) = (true, true);
        if sends || marks_end {
            self.send().await?;
        }
        for pool in self.pools.iter().filter(|_| marks_end) {
            if pool.end_transaction().await {
                self.context.barrier.request();
            }
        }
        Ok(())
    }

    async fn send(&mut self) -> Result<()> {
        let Some(Some(buffer)) = self.buffers.get_mut(self.current) else {
            return Ok(());
        };
        if !self.skipped.ops.is_empty() {
            let all = std::mem::take(&mut buffer.chunk);
            let kept = all.rows().filter(|row| !self.skipped.ops.contains(&row.op));
            kept.for_each(|row| buffer.chunk.push(row));
        }
        buffer.send().await
    }

    pub async fn truncate(&mut self, tables: &[usize]) -> Result<()> {
        let mut tables = Vec::from_iter(
            tables
                .iter()
                .copied()
                .filter(|at| self.wants(*at) && !self.skipped.truncates),
        );
        // A foreign key's child goes first.
        tables.sort_by_key(|at| std::cmp::Reverse(self.routes[*at].1));
        for table in tables {
            self.command(table, Command::Truncate(self.table(table).id))
                .await?;
        }
        Ok(())
    }

    /// Sends a command about the table, after the changes so far.
    pub async fn command(&mut self, table: usize, command: Command) -> Result<()> {
        self.settle().await?;
        self.begin(true).await?;
        self.context.has_news.store(true, Relaxed);
        self.context.progress.metrics.note_change(self.committed);
        self.routes[table]
            .0
            .command(&self.context.job.plan, &self.pools, &command)
            .await
    }

    /// A row has changed its key or may have come to pass a condition, and the log lacks some of its
    /// values. If the snapshot has not brought it, only reading the table again finds them.
    pub async fn moves_without_values(&mut self, table: usize) -> Result<()> {
        self.begin(false).await?;
        let mut position = self.context.barrier.position();
        if let Some(split_state) = position
            .get_mut(&self.table(table).label)
            .filter(|d| !d.is_finished())
        {
            split_state.parts.fill(SplitOffset::Again);
        }
        Ok(())
    }

    /// Says when the source committed what is being read.
    pub fn date(&mut self, since_1970: Duration) {
        self.committed = UNIX_EPOCH + since_1970;
    }

    /// Ends a transaction, or notes that the log has nothing for the job up to here.
    pub fn reach(&mut self, advance: impl FnOnce(&mut LogPosition)) {
        advance(&mut self.state.position);
        self.is_in_transaction = false;
    }

    /// Sends what it holds, and lets a checkpoint store its position.
    async fn publish(&mut self) -> Result<()> {
        if self.is_inside {
            self.begin(true).await?;
        }
        let mut logs = self.context.barrier.logs();
        let published = logs.entry(self.id.clone()).or_default();
        published.position.clone_from(&self.state.position);
        if std::mem::take(&mut self.is_altered) {
            published.clone_from(&self.state);
            self.context.has_news.store(true, Relaxed);
        }
        if std::mem::take(&mut self.is_inside) {
            self.context.barrier.leave(false);
        }
        self.is_in_transaction = false;
        Ok(())
    }

    /// Once the reader has ended between two transactions.
    pub(crate) async fn close(mut self) -> Result<()> {
        self.publish().await?;
        self.ending
            .into_iter()
            .for_each(|own| drop(self.shared.ending.set(own)));
        Ok(())
    }
}
