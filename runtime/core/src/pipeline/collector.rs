//! Where a reader puts its rows. Each chunk is transcoded once, then routed to the writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use super::attempt::Attempt;
use super::barrier::Cursor;
use super::table_route::{TableRoute, TargetRoute};
use super::{Task, interrupted};
use crate::checkpoint::record::SplitOffset;
use crate::connector::{Connection, Read};
use crate::files::{Files, Next};
use crate::plan::{Origin, TablePlan};
use crate::rows::{Batch, MAX_ROW_BYTES, Op, RowError};
use crate::sink::BadRow;
use crate::source::{Split, Work};
use crate::{Error, Result};

/// Small enough to stay in the processor's cache from decoding to routing.
pub(super) const CHUNK_BYTES: usize = 120 << 10;
const CHUNK_ROWS: u64 = 1000;

pub struct RowCollector {
    /// The reader adds rows here, in its own format, and calls [`Self::send`] when it is full.
    pub chunk: Batch,
    attempt: Arc<Attempt>,
    /// A row of a file that comes after the chunk's, and could not be read.
    unread: Option<Box<BadRow>>,
    pub(super) table_route: Arc<TableRoute>,
    reader: usize,
    /// `None` for the changes from a log, whose tap keeps the position.
    place: Option<(Split, Cursor)>,
    chunk_rows: usize,
    /// `read_limit`: rows and bytes a second.
    limits: [Option<u64>; 2],
    last_sent: Instant,
    is_sending: Arc<AtomicBool>,
}

impl RowCollector {
    pub(super) fn new(
        attempt: Arc<Attempt>,
        table_route: Arc<TableRoute>,
        reader: usize,
        place: Option<(Split, Cursor)>,
    ) -> Result<Self> {
        let env = attempt.job.values.scope("env");
        let rows = env.positive("read_limit.rows_per_second")?;
        let limits = [rows, env.positive("read_limit.bytes_per_second")?];
        let chunk_rows = rows.map_or(CHUNK_ROWS, |rows| rows.div_ceil(10).min(CHUNK_ROWS)) as usize;
        Ok(Self {
            chunk: Batch::default(),
            unread: None,
            attempt,
            table_route,
            reader,
            place,
            chunk_rows,
            limits,
            last_sent: Instant::now(),
            is_sending: Arc::default(),
        })
    }

    /// Reads its split to the end, unless a stream is stopped first.
    pub(super) async fn read(mut self, connection: Option<&mut Box<dyn Connection>>) -> Result<()> {
        let attempt = Arc::clone(&self.attempt);
        let table = &attempt.job.plan.tables[self.table_route.table];
        let split = self
            .place
            .as_ref()
            .map(|(split, _)| (split.part, split.work.clone()));
        match (split, &table.origin, connection) {
            (Some((_, Work::Select { sql, .. })), _, Some(connection)) => {
                let types: Vec<_> = table.columns.iter().map(|c| c.ty.clone()).collect();
                let read = Read {
                    sql: &sql,
                    types: &types,
                    shares_database: self.table_route.shares_database,
                };
                connection.read(&read, &mut self).await?;
            }
            (
                Some((
                    part,
                    Work::Counted {
                        files: Some(files),
                        after,
                    },
                )),
                ..,
            ) => {
                let outcome = self.read_file(&files, part, after).await;
                outcome.map_err(|error| error.within(&files.found[part]))?;
            }
            (Some((part, Work::Counted { after, .. })), Origin::Fake { rows, .. }, _) => {
                for (op, cells) in rows.rows(part, after) {
                    let mut row = self.chunk.begin_row(cells.len());
                    cells.iter().for_each(|cell| row.copy(cell.as_deref()));
                    row.finish(op);
                    // The two images of an update stay together.
                    if self.is_full() && op != Op::UpdateBefore {
                        self.send().await?;
                        if attempt.job.is_stopping() {
                            return Ok(());
                        }
                    }
                }
            }
            _ => return Err(Error::failed("damaged plan")),
        }
        self.send().await?;
        if let Some((_, cursor)) = self.place {
            cursor.finish(&attempt.barrier).await;
        }
        Ok(())
    }

    async fn read_file(&mut self, files: &Files, part: usize, after: u64) -> Result<()> {
        let mut records = files.open(part, &self.attempt.job.values)?;
        for _ in 0..after {
            records.next(&mut self.chunk)?;
            self.chunk.clear();
        }
        loop {
            match records.next(&mut self.chunk)? {
                Next::Row if !self.is_full() => continue,
                Next::Row => {}
                Next::Bad(row) => self.unread = Some(row),
                Next::End => return files.found[part].check_unchanged(),
            }
            self.send().await?;
            // A file never makes its reader wait, and the writer may be queued behind it.
            tokio::task::yield_now().await;
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.chunk.bytes().len() >= CHUNK_BYTES || self.chunk.len() >= self.chunk_rows
    }

    pub fn column_name(&self, column: usize) -> &str {
        &self.table().columns[column].name
    }

    /// Tells, at any later time, whether the reader is waiting for the writers.
    pub fn is_sending(&self) -> impl Fn() -> bool + use<> {
        let flag = Arc::clone(&self.is_sending);
        move || flag.load(Relaxed)
    }

    pub async fn send(&mut self) -> Result<()> {
        let is_stopped = self.attempt.job.is_stopping()
            && self.table_route.connector.is_some()
            && self.place.is_some();
        if is_stopped || self.attempt.is_over.load(Relaxed) {
            return Err(interrupted());
        }
        if let Some(skipped) = self
            .table_route
            .skipped
            .as_ref()
            .filter(|own| !own.ops.is_empty())
        {
            let all = std::mem::take(&mut self.chunk);
            all.rows()
                .filter(|row| !skipped.ops.contains(&row.op))
                .for_each(|row| self.chunk.push(row));
        }
        if self.chunk.is_empty() && self.unread.is_none() {
            return Ok(());
        }
        let last = self.chunk.rows().next_back();
        if let Some(last) = last.filter(|last| last.framed.len() > MAX_ROW_BYTES) {
            let row = self.bad_row(last, "").key;
            return Err(Error::failed(format!(
                "{row} is past the limit of 256 MiB for a row"
            )));
        }
        self.is_sending.store(true, Relaxed);
        if let Some((_, cursor)) = &mut self.place {
            cursor.enter(&self.attempt.barrier).await;
        }
        let has_patch = self.place.is_none() && self.chunk.rows().any(|row| row.op == Op::Patch);
        match (!has_patch).then(|| self.transcode(&self.chunk)) {
            Some(Ok(batches)) => self.deliver(batches).await?,
            _ => self.row_fallback().await?,
        }
        let rows = self.chunk.len() as u64 + u64::from(self.unread.is_some());
        if let Some(row) = self.unread.take() {
            self.refuse(*row).await?;
        }
        self.attempt.progress.read.add(rows);
        self.attempt.job.metrics.count_read(
            self.table_route.name.to_string(),
            rows,
            self.chunk.bytes().len() as u64,
        );
        if let (Some(reached), Some((_, cursor))) = (self.advance(rows), &mut self.place) {
            cursor.reach(&self.attempt.barrier, reached);
        }
        self.keep_pace().await;
        self.chunk.clear();
        self.is_sending.store(false, Relaxed);
        Ok(())
    }

    /// The key that the source keeps unique.
    pub(crate) fn key(&self) -> Vec<usize> {
        self.table().own_key()
    }

    pub(crate) fn stage(&self) -> usize {
        self.table_route.stage
    }

    pub(crate) async fn truncate(&self) -> Result<()> {
        for (route, plan) in self.table_route.routes.iter().zip(&self.table().targets) {
            match route {
                _ if self
                    .table_route
                    .skipped
                    .as_ref()
                    .is_some_and(|own| own.truncates) => {}
                _ if plan.shape.as_ref().is_some_and(|shape| shape.skips_deletes) => {}
                TargetRoute::Writers { target, pool, .. } => pool.truncate(*target)?,
                TargetRoute::Console(console, name) => console.truncate(name)?,
                TargetRoute::Assert { .. } => {}
            }
        }
        Ok(())
    }

    pub(super) fn table(&self) -> &TablePlan {
        &self.attempt.job.plan.tables[self.table_route.table]
    }

    /// Where the chunk ends, if a later run could go on from there.
    fn advance(&mut self, rows: u64) -> Option<SplitOffset> {
        if let Work::Counted { after, .. } = &mut self.place.as_mut()?.0.work {
            *after += rows;
            return Some(SplitOffset::Row(*after));
        }
        let (connector, last) = (self.table_route.connector?, self.chunk.rows().next_back()?);
        let text = |at: &usize| connector.key_text(&self.table().columns[*at].ty, last.cell(*at)?);
        match &self.place.as_ref()?.0.work {
            Work::Select { order, .. } if !order.is_empty() => order
                .iter()
                .map(text)
                .collect::<Option<_>>()
                .map(SplitOffset::Key),
            _ => None,
        }
    }

    pub(super) fn transcode(&self, rows: &Batch) -> Result<Vec<Batch>, RowError> {
        // Text is a little longer than binary, and a batch that outgrew its room would double.
        let (job, room) = (&self.attempt.job, rows.bytes().len() / 4 * 5);
        let batch = |_| Batch::with_capacity(room);
        let mut batches: Vec<_> = self.table_route.routes.iter().map(batch).collect();
        job.transcoders[self.table_route.table].transcode(rows, &mut batches, &job.literals)?;
        Ok(batches)
    }

    pub(super) async fn deliver(&self, batches: Vec<Batch>) -> Result<()> {
        match &self.attempt.job.task {
            Task::Compare(spill) => spill.take(self.table_route.table, &batches),
            _ => {
                self.table_route
                    .deliver(batches, self.reader, &self.attempt.progress)
                    .await
            }
        }
    }

    async fn keep_pace(&mut self) {
        let amounts = [self.chunk.len(), self.chunk.bytes().len()]
            .into_iter()
            .zip(self.limits);
        let owed = amounts.filter_map(|(amount, limit)| {
            Some(Duration::from_secs_f64(amount as f64 / limit? as f64))
        });
        if let Some(owed) = owed.max() {
            tokio::time::sleep_until(self.last_sent + owed).await;
            self.last_sent = Instant::now();
        }
    }
}
