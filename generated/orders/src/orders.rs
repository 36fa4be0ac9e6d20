use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};
use sinkc_runtime::value::{Array, Decimal, Timestamp, Uuid};

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Orders<'a> {
    pub id: Option<i64>,
    pub reference: Option<Uuid>,
    pub placed_at: Option<Timestamp>,
    pub total: Option<Decimal<'a>>,
    pub is_paid: Option<bool>,
    pub tags: Option<Array<'a>>,
    pub address: Option<&'a str>,
}

impl<'a> Orders<'a> {
    /// Decodes a row of the source.
    pub fn read(row: Row<'a>) -> Result<Self, CellError> {
        use sinkc_postgres::decode;
        let mut cells = row.cells();
        Ok(Self {
            id: cells.read(decode::i64)?,
            reference: cells.read(decode::uuid)?,
            placed_at: cells.read(decode::instant)?,
            total: cells.read(decode::decimal)?,
            is_paid: cells.read(decode::bool)?,
            tags: cells.read(decode::text_array)?,
            address: cells.read(decode::jsonb)?,
        })
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_mysql::encode;
        let mut cells = batch.begin_row(7);
        cells.write(self.id, encode::i64)?;
        cells.write(self.reference, encode::uuid)?;
        cells.write(self.placed_at, encode::instant)?;
        cells.write(self.total, encode::decimal)?;
        cells.write(self.is_paid, encode::bool)?;
        cells.write(self.tags, encode::array)?;
        cells.write(self.address, encode::jsonb)?;
        cells.finish(op);
        Ok(())
    }
}

impl Record for Orders<'_> {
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
            let values = Orders::read(row)?;
            values.write_sink(row.op, &mut batches[0])
        })
}
