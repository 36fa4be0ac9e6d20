use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Part<'a> {
    pub id: Option<i32>,
    pub title: Option<&'a str>,
    pub in_stock: Option<i32>,
}

impl<'a> Part<'a> {
    /// Decodes a row of the source.
    pub fn read(row: Row<'a>) -> Result<Self, CellError> {
        use sinkc_mysql::decode;
        let mut cells = row.cells();
        Ok(Self {
            id: cells.read(decode::i32)?,
            title: cells.read(decode::text)?,
            in_stock: cells.read(decode::i32)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_postgres::encode;
        let mut cells = batch.begin_row(3);
        cells.write(self.id, encode::i32)?;
        cells.write(self.title, encode::text)?;
        cells.write(self.in_stock, encode::i32)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Part<'_> {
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
            let values = Part::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
