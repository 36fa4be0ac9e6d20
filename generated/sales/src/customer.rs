use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};
use sinkc_runtime::value::Timestamp;

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Customer<'a> {
    pub id: Option<i32>,
    pub name: Option<&'a str>,
    pub joined: Option<Timestamp>,
}

impl<'a> Customer<'a> {
    /// Decodes a row of the source.
    pub fn read(row: Row<'a>) -> Result<Self, CellError> {
        use sinkc_jdbc::decode;
        let mut cells = row.cells();
        Ok(Self {
            id: cells.read(decode::i32)?,
            name: cells.read(decode::text)?,
            joined: cells.read(decode::timestamp)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_mysql::encode;
        let mut cells = batch.begin_row(3);
        cells.write(self.id, encode::i32)?;
        cells.write(self.name, encode::text)?;
        cells.write(self.joined, encode::timestamp)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Customer<'_> {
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
            let values = Customer::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
