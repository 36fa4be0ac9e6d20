use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Product<'a> {
    pub id: Option<i64>,
    pub name: Option<&'a str>,
    pub size: Option<&'a str>,
    pub is_listed: Option<bool>,
}

impl<'a> Product<'a> {
    /// Decodes a row of the source.
    pub fn read(row: Row<'a>) -> Result<Self, CellError> {
        use sinkc_mysql::decode;
        let mut cells = row.cells();
        Ok(Self {
            id: cells.read(decode::i64)?,
            name: cells.read(decode::text)?,
            size: cells.read(decode::text)?,
            is_listed: cells.read(decode::bool)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_postgres::encode;
        let mut cells = batch.begin_row(4);
        cells.write(self.id, encode::i64)?;
        cells.write(self.name, encode::text)?;
        cells.write(self.size, encode::text)?;
        cells.write(self.is_listed, encode::bool)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Product<'_> {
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
            let values = Product::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
