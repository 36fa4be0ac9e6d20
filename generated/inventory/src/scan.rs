use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};
use sinkc_runtime::value::Timestamp;

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Scan {
    pub part_id: Option<i32>,
    pub seen_at: Option<Timestamp>,
}

impl Scan {
    /// Decodes a row of the source.
    pub fn read(row: Row<'_>) -> Result<Self, CellError> {
        use sinkc_mysql::decode;
        let mut cells = row.cells();
        Ok(Self {
            part_id: cells.read(decode::i32)?,
            seen_at: cells.read(decode::timestamp)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_postgres::encode;
        let mut cells = batch.begin_row(2);
        cells.write(self.part_id, encode::i32)?;
        cells.write(self.seen_at, encode::timestamp)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Scan {
    const TABLE: usize = 1;
    fn encode(
        &self,
        op: Op,
        batches: &mut [Batch],
        _: &[String],
    ) -> Result<(), CellError> {
        self.write_sink(op, &mut batches[0])
    }
}

/// Adds a chunk of the source's rows to the batch of each sink.
pub fn transcode(
    chunk: &Batch,
    batches: &mut [Batch],
    _: &[String],
) -> Result<(), RowError> {
    chunk
        .try_for_each(|row| {
            let values = Scan::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
