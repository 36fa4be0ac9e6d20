//! Holds a log's changes back, so that independent ones go to several writers, and in long runs.
//!
//! No writer sees another's rows before the checkpoint. So once changes have gone out, all further
//! ones go to the same writer, and a window that is to be divided ends with a checkpoint.

use sinkc_connector::buffer::LARGE_BYTES;
use sinkc_connector::sink::Sink;
use sinkc_model::Result;
use sinkc_model::rows::Batch;

use super::handle::WriterHandle;
use super::window::Window;

/// A window of this size shows whether its changes are independent, and is worth a checkpoint.
const LEAST_BYTES: usize = 2 << 20;
const LEAST_TRANSACTIONS: usize = 8;
const FULL_BYTES: usize = 12 << 20;
/// A transaction that takes it past this has one writer.
const MOST_BYTES: usize = 16 << 20;
/// Unless `batch_size` is set, each further writer needs so many rows.
const SHARE_ROWS: usize = 1000;

#[derive(Default)]
pub struct Scheduler {
    window: Window,
    state: State,
}

/// Until the next checkpoint.
#[derive(Default, PartialEq)]
enum State {
    #[default]
    Undecided,
    Parallel,
    Serial,
}

impl Scheduler {
    pub async fn write(
        &mut self,
        sink: &dyn Sink,
        writers: &[WriterHandle],
        table: usize,
        rows: Batch,
    ) -> Result<()> {
        let size = rows.bytes().len();
        if writers.len() == 1 || self.window.bytes() + size > MOST_BYTES {
            self.state = State::Serial;
        }
        let has_ties = sink.spec().tables.iter().any(|own| own.is_tied);
        if self.state == State::Serial && (!has_ties || size >= LARGE_BYTES) {
            self.go_serial(writers).await?;
            return writers[0].write(table, rows).await;
        }
        let mut claims = Vec::new();
        for change in rows.changes() {
            claims.clear();
            sink.write_set(table, &rows, change.clone(), &mut claims);
            self.window.add(table, &rows, change, &claims);
        }
        if self.state == State::Serial && self.window.bytes() >= LEAST_BYTES {
            self.go_serial(writers).await?;
        }
        Ok(())
    }

    /// True if it is time for a checkpoint: the window is full, or its groups are growing together.
    pub fn end_transaction(&mut self) -> bool {
        let window = &mut self.window;
        window.end_transaction();
        let (rows, largest) = (window.rows(), window.rows_in_largest_group());
        let is_full = window.bytes() >= FULL_BYTES;
        let is_telling =
            window.bytes() >= LEAST_BYTES && window.transactions() >= LEAST_TRANSACTIONS;
        if self.state == State::Undecided && (is_telling || is_full) {
            self.state = match 4 * largest > 3 * rows {
                true => State::Serial,
                false => State::Parallel,
            };
        }
        self.state == State::Parallel && (is_full || 2 * largest > rows)
    }

    /// Sends what it holds to the first writer, which takes all else until the next checkpoint.
    pub async fn go_serial(&mut self, writers: &[WriterHandle]) -> Result<()> {
        self.state = State::Serial;
        self.send(&writers[..1]).await
    }

    /// Sends what it holds for a checkpoint. Returns whether several writers share that.
    pub async fn release(&mut self, sink: &dyn Sink, writers: &[WriterHandle]) -> Result<bool> {
        let (rows, share) = (
            self.window.rows(),
            sink.spec().batching.rows.unwrap_or(SHARE_ROWS),
        );
        let count = match std::mem::take(&mut self.state) {
            State::Serial => 1,
            _ if self.window.rows_in_largest_group() == rows => 1,
            State::Parallel => writers.len(),
            State::Undecided => rows.div_ceil(share).min(writers.len()),
        };
        self.send(&writers[..count]).await.map(|()| count > 1)
    }

    async fn send(&mut self, writers: &[WriterHandle]) -> Result<()> {
        for (table, shares) in std::mem::take(&mut self.window).divide(writers.len()) {
            for (writer, share) in writers.iter().zip(shares).filter(|own| !own.1.is_empty()) {
                writer.write(table, share).await?;
            }
        }
        Ok(())
    }
}
