//! One partition's part of a fetch. Its batches are checked and decompressed one at a time.

use std::collections::BTreeSet;
use std::io::Read;
use std::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::compression::{Decompressor, Gzip, Snappy, Zstd};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::records::{Compression, Record, RecordBatchDecoder};
use lz4_flex::frame::FrameDecoder;
use sinkc_model::{Error, Result};

pub struct Fetched {
    pub tag: usize,
    /// The partition's end, as far as the consumer may see.
    pub end: i64,
    wanted: Range<i64>,
    bytes: Bytes,
    /// The first offset and the producer of each aborted transaction that is yet to begin, the last first.
    aborted: Vec<(i64, i64)>,
    /// The producers that are inside one.
    aborting: BTreeSet<i64>,
}

pub struct RecordBatch {
    /// Without the markers of transactions, and without what was aborted.
    pub records: Vec<Record>,
    /// Where reading goes on. Compaction may have removed the records before that.
    pub next: i64,
    pub epoch: Option<i32>,
}

struct Header {
    size: usize,
    epoch: Option<i32>,
    next: i64,
}

/// `None` unless the whole batch is there. A broker cuts its answer at any byte.
fn header(bytes: &[u8]) -> Option<Header> {
    let mut rest = bytes;
    let (first, length, epoch) = (
        rest.try_get_i64().ok()?,
        rest.try_get_u32().ok()?,
        rest.try_get_i32().ok()?,
    );
    // The format's version, the checksum and the attributes come in between.
    let last = rest.get(7..)?.try_get_i32().ok()?;
    let header = Header {
        size: 12 + length as usize,
        epoch: (epoch >= 0).then_some(epoch),
        next: first.saturating_add(i64::from(last) + 1),
    };
    (header.size <= bytes.len()).then_some(header)
}

impl Fetched {
    pub(crate) fn new(tag: usize, wanted: Range<i64>, end: i64, data: PartitionData) -> Self {
        let aborted = data.aborted_transactions.into_iter().flatten();
        let mut aborted = Vec::from_iter(aborted.map(|own| (own.first_offset, own.producer_id.0)));
        aborted.sort_by(|one, other| other.cmp(one));
        Self {
            tag,
            end,
            wanted,
            bytes: data.records.unwrap_or_default(),
            aborted,
            aborting: BTreeSet::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The offset after it, and its epoch.
    pub(crate) fn last_batch(&self) -> Option<(i64, Option<i32>)> {
        let mut rest = &self.bytes[..];
        let headers = std::iter::from_fn(|| header(rest).inspect(|own| rest = &rest[own.size..]));
        headers.last().map(|own| (own.next, own.epoch))
    }

    fn decode(&mut self, Header { size, epoch, next }: Header) -> Result<RecordBatch> {
        let take = |plain: &mut Bytes| Ok(std::mem::take(plain));
        let decompress = |packed: &mut Bytes, codec| match codec {
            Compression::None => take(packed),
            Compression::Gzip => Gzip::decompress(packed, take),
            Compression::Snappy => Snappy::decompress(packed, take),
            Compression::Zstd => Zstd::decompress(packed, take),
            // The decoder's own LZ4 is a C library that takes long to build.
            Compression::Lz4 => {
                let mut plain = Vec::new();
                FrameDecoder::new(&packed[..]).read_to_end(&mut plain)?;
                Ok(plain.into())
            }
        };
        let mut batch = self.bytes.split_to(size);
        let decoded =
            RecordBatchDecoder::decode_with_custom_compression(&mut batch, Some(decompress));
        let damaged = |error| {
            Error::failed(format_args!(
                "the records from offset {} on cannot be read: {error}",
                self.wanted.start
            ))
        };
        let mut records = decoded.map_err(damaged)?.records;
        while let Some((_, producer)) = self.aborted.pop_if(|own| own.0 < next) {
            self.aborting.insert(producer);
        }
        match records.first() {
            Some(marker) if marker.control => {
                // Its key is a version, and then 0 for an abort.
                if marker.key.as_ref().and_then(|key| key.get(2..4)) == Some(&[0, 0]) {
                    self.aborting.remove(&marker.producer_id);
                }
                records.clear();
            }
            Some(first) if first.transactional && self.aborting.contains(&first.producer_id) => {
                records.clear()
            }
            _ => records.retain(|own| self.wanted.contains(&own.offset)),
        }
        self.wanted.start = next.clamp(self.wanted.start, self.wanted.end);
        Ok(RecordBatch {
            records,
            next: self.wanted.start,
            epoch,
        })
    }
}

impl Iterator for Fetched {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let header = header(&self.bytes).filter(|_| !self.wanted.is_empty())?;
        Some(self.decode(header))
    }
}
