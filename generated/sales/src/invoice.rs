use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};
use sinkc_runtime::value::Decimal;

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Invoice<'a> {
    pub id: Option<i64>,
    pub customer: Option<i32>,
    pub total: Option<Decimal<'a>>,
}

impl<'a> Invoice<'a> {
    /// Decodes a row of the source.
    pub fn read(row: Row<'a>) -> Result<Self, CellError> {
        use sinkc_jdbc::decode;
        let mut cells = row.cells();
        Ok(Self {
            id: cells.read(decode::i64)?,
            customer: cells.read(decode::i32)?,
            total: cells.read(decode::decimal)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_mysql::encode;
        let mut cells = batch.begin_row(3);
        cells.write(self.id, encode::i64)?;
        cells.write(self.customer, encode::i32)?;
        cells.write(self.total, encode::decimal)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Invoice<'_> {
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
            let values = Invoice::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
