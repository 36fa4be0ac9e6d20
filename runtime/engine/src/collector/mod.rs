//! Takes a reader's chunks. Each is transcoded once, then routed to the writers.

mod row_fallback;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sinkc_connector::async_trait;
use sinkc_connector::buffer::{LARGE_BYTES, RowCollector};
use sinkc_model::bad_row::BadRow;
use sinkc_model::checkpoint::SplitOffset;
use sinkc_model::plan::{Provenance, TablePlan};
use sinkc_model::rows::{Batch, MAX_ROW_BYTES, Op, RowError};
use sinkc_model::{Error, Result};
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::barrier::Cursor;
use crate::context::Context;
use crate::route::TableRoute;

const CHUNK_ROWS: u64 = 1000;

pub struct TableCollector {
    context: Arc<Context>,
    route: Arc<TableRoute>,
    literals: Vec<String>,
    reader: usize,
    /// `None` for changes, whose reader passes the barrier and keeps its position by itself.
    cursor: Option<Cursor>,
    /// `read_limit`: rows and bytes a second.
    limits: [Option<u64>; 2],
    last_sent: Instant,
    turn: Option<OwnedMutexGuard<()>>,
}

impl TableCollector {
    pub fn new(
        context: &Arc<Context>,
        route: &Arc<TableRoute>,
        reader: usize,
        cursor: Option<Cursor>,
    ) -> Result<Self> {
        let env = context.job.values.scope("env");
        Ok(Self {
            context: Arc::clone(context),
            route: Arc::clone(route),
            literals: context.job.literals_for(&route.table.name),
            reader,
            cursor,
            limits: [
                env.positive("read_limit.rows_per_second")?,
                env.positive("read_limit.bytes_per_second")?,
            ],
            last_sent: Instant::now(),
            turn: None,
        })
    }

    fn table(&self) -> &TablePlan {
        &self.context.job.plan.tables[self.route.table.id]
    }

    fn transcode(&self, rows: &Batch) -> Result<Vec<Batch>, RowError> {
        // Text is a little longer than binary, and a batch that outgrew its room would double.
        let (job, room) = (&self.context.job, rows.bytes().len() / 4 * 5);
        let mut batches = Vec::from_iter(
            self.route
                .targets
                .iter()
                .map(|_| Batch::with_capacity(room)),
        );
        job.transcoders[self.route.table.id].transcode(rows, &mut batches, &self.literals)?;
        Ok(batches)
    }

    async fn deliver(&self, batches: Vec<Batch>) -> Result<()> {
        self.route
            .deliver(
                batches,
                self.reader,
                self.cursor.is_some(),
                &self.context.progress,
            )
            .await
    }

    async fn keep_pace(&mut self, rows: usize, bytes: usize) {
        let amounts = [rows, bytes].into_iter().zip(self.limits);
        let owed = amounts.filter_map(|(amount, limit)| {
            Some(Duration::from_secs_f64(amount as f64 / limit? as f64))
        });
        if let Some(owed) = owed.max() {
            tokio::time::sleep_until(self.last_sent + owed).await;
            self.last_sent = Instant::now();
        }
    }
}

#[async_trait]
impl RowCollector for TableCollector {
    fn chunk_rows(&self) -> usize {
        self.limits[0].map_or(CHUNK_ROWS, |rows| rows.div_ceil(10).min(CHUNK_ROWS)) as usize
    }

    fn column_name(&self, column: usize) -> &str {
        &self.table().columns[column].name
    }

    fn date(&mut self, millis: u128) {
        let place = Provenance::CommitTime.place_among(&self.literals);
        self.literals[place] = millis.to_string();
    }

    async fn wait_for_turn(&mut self) {
        self.turn = Some(Arc::clone(&self.context.large_row).lock_owned().await);
    }

    async fn collect(
        &mut self,
        chunk: &mut Batch,
        unread: Option<BadRow>,
        offset: Option<SplitOffset>,
    ) -> Result<()> {
        let context = Arc::clone(&self.context);
        if context.job.is_stopping() && self.cursor.is_some() || context.is_over.load(Relaxed) {
            return Err(Error::stopped());
        }
        let (rows, bytes, turn) = (chunk.len(), chunk.bytes().len(), self.turn.take());
        let records = rows as u64 + u64::from(unread.is_some());
        if records == 0 {
            return Ok(());
        }
        if let Some(last) = chunk
            .rows()
            .next_back()
            .filter(|last| last.framed.len() > MAX_ROW_BYTES)
        {
            let row = self.bad_row(last, "").key;
            return Err(Error::failed(format!(
                "{row} is past the limit of 256 MiB for a row"
            )));
        }
        if let Some(cursor) = &mut self.cursor {
            cursor.enter(&context.barrier).await;
        }
        let has_patch = self.cursor.is_none() && chunk.rows().any(|row| row.op == Op::Patch);
        match (!has_patch).then(|| self.transcode(chunk)) {
            Some(Ok(batches)) => {
                if bytes >= LARGE_BYTES {
                    *chunk = Batch::default();
                }
                self.deliver(batches).await?
            }
            _ => self.one_by_one(chunk).await?,
        }
        drop(turn);
        if let Some(row) = unread {
            self.route.refuse(row).await?;
        }
        context.progress.read.add(records);
        context
            .job
            .metrics
            .count_read(self.route.table.name.to_string(), records, bytes as u64);
        if let (Some(offset), Some(cursor)) = (offset, &mut self.cursor) {
            cursor.reach(&context.barrier, offset);
        }
        self.keep_pace(rows, bytes).await;
        Ok(())
    }

    async fn finish(&mut self) {
        if let Some(cursor) = self.cursor.take() {
            cursor.finish(&self.context.barrier).await;
        }
    }
}
