//! Where a reader puts its rows.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use sinkc_model::Result;
use sinkc_model::bad_row::BadRow;
use sinkc_model::checkpoint::SplitOffset;
use sinkc_model::rows::Batch;

/// Small enough to stay in the processor's cache from decoding to routing.
pub const CHUNK_BYTES: usize = 120 << 10;
/// A row of this size travels alone, and each copy of it is freed once the next is made.
pub const LARGE_BYTES: usize = 16 << 20;

/// The engine's side of a [`RowBuffer`].
#[async_trait]
pub trait RowCollector: Send + Sync {
    /// The most rows that it takes at once.
    fn chunk_rows(&self) -> usize;

    fn column_name(&self, column: usize) -> &str;

    /// Says when the source committed the next rows, in milliseconds since 1970.
    fn date(&mut self, millis: u128);

    /// Waits until no other reader holds a large row. Its turn ends with the next rows that it takes.
    async fn wait_for_turn(&mut self) {}

    /// Waits while the sinks are behind, and may use the rows up. `unread` is a record after them that
    /// is no row, and `offset` says where both end, if reading can go on from there.
    async fn collect(
        &mut self,
        rows: &mut Batch,
        unread: Option<BadRow>,
        offset: Option<SplitOffset>,
    ) -> Result<()>;

    /// The split has no more rows.
    async fn finish(&mut self);
}

/// Takes a chunk and how many records it stands for, and says where in the split it ends.
type Tracker = Box<dyn FnMut(&Batch, u64) -> Option<SplitOffset> + Send + Sync>;

pub struct RowBuffer {
    /// The reader adds rows here, in its own format, and calls [`Self::send`] when it is full.
    pub chunk: Batch,
    pub unread: Option<BadRow>,
    collector: Box<dyn RowCollector>,
    chunk_rows: usize,
    tracker: Option<Tracker>,
    is_sending: Arc<AtomicBool>,
}

impl RowBuffer {
    pub fn new(collector: impl RowCollector + 'static) -> Self {
        Self {
            chunk: Batch::default(),
            unread: None,
            chunk_rows: collector.chunk_rows(),
            collector: Box::new(collector),
            tracker: None,
            is_sending: Arc::default(),
        }
    }

    /// Lets a checkpoint fall between two chunks.
    pub fn track(
        &mut self,
        tracker: impl FnMut(&Batch, u64) -> Option<SplitOffset> + Send + Sync + 'static,
    ) {
        self.tracker = Some(Box::new(tracker));
    }

    /// The same by counting records, of which so many have been read before.
    pub fn count_from(&mut self, mut records: u64) {
        self.track(move |_, more| {
            records += more;
            Some(SplitOffset::Row(records))
        });
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.chunk.bytes().len() >= CHUNK_BYTES || self.chunk.len() >= self.chunk_rows
    }

    pub fn column_name(&self, column: usize) -> &str {
        self.collector.column_name(column)
    }

    /// Says when the source committed the rows of this chunk, in milliseconds since 1970.
    pub fn date(&mut self, millis: u128) {
        self.collector.date(millis);
    }

    /// Tells, at any later time, whether the reader is waiting for the writers.
    pub fn is_sending(&self) -> impl Fn() -> bool + use<> {
        let flag = Arc::clone(&self.is_sending);
        move || flag.load(Relaxed)
    }

    /// Before the reader takes in a row of at least this size.
    pub async fn make_room(&mut self, bytes: usize) -> Result<()> {
        if bytes >= LARGE_BYTES {
            self.send().await?;
            self.is_sending.store(true, Relaxed);
            self.collector.wait_for_turn().await;
            self.is_sending.store(false, Relaxed);
        }
        Ok(())
    }

    pub async fn send(&mut self) -> Result<()> {
        let records = self.chunk.len() as u64 + u64::from(self.unread.is_some());
        let offset = self
            .tracker
            .as_mut()
            .and_then(|track| track(&self.chunk, records));
        self.is_sending.store(true, Relaxed);
        self.collector
            .collect(&mut self.chunk, self.unread.take(), offset)
            .await?;
        self.is_sending.store(false, Relaxed);
        self.chunk.clear();
        Ok(())
    }

    /// Sends the split's last rows.
    pub async fn finish(&mut self) -> Result<()> {
        self.send().await?;
        self.collector.finish().await;
        Ok(())
    }
}
