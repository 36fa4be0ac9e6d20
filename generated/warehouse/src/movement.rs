use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};
use sinkc_runtime::value::Timestamp;

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Movement {
    pub product_id: Option<i64>,
    pub moved_at: Option<Timestamp>,
    pub quantity: Option<i16>,
}

impl Movement {
    /// Decodes a row of the source.
    pub fn read(row: Row<'_>) -> Result<Self, CellError> {
        use sinkc_mysql::decode;
        let mut cells = row.cells();
        Ok(Self {
            product_id: cells.read(decode::i64)?,
            moved_at: cells.read(decode::timestamp)?,
            quantity: cells.read(decode::i16)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_postgres::encode;
        let mut cells = batch.begin_row(3);
        cells.write(self.product_id, encode::i64)?;
        cells.write(self.moved_at, encode::timestamp)?;
        cells.write(self.quantity, encode::i16)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Movement {
    const TABLE: usize = 0;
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
            let values = Movement::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
