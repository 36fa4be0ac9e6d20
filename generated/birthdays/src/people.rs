use sinkc_runtime::rows::{Batch, CellError, Op, Record, Row, RowError};
use sinkc_runtime::value::Date;
use sinkc_transform as sql;

/// One row. `None` is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct People<'a> {
    pub name: Option<&'a str>,
    pub born: Option<Date>,
}

impl<'a> People<'a> {
    /// Decodes a row of the source.
    pub fn read(row: Row<'a>) -> Result<Self, CellError> {
        use sinkc_runtime::value::text::decode;
        let mut cells = row.cells();
        Ok(Self {
            name: cells.read(decode::text)?,
            born: cells.read(decode::date)?,
        })
    }
}

/// A row as a transform leaves it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TransformRow<'a> {
    pub name: Option<&'a str>,
    pub centenary: Option<i32>,
    pub birthday: Option<&'a str>,
}

impl<'a> TransformRow<'a> {
    fn compute(row: &People<'a>, scope: &'a sql::Scope<'_>) -> Result<Self, CellError> {
        Ok(Self {
            name: sql::column(
                "name",
                || sql::text::upper(scope, sql::given(row.name)?),
            )?,
            centenary: sql::column(
                "centenary",
                || sql::cast::narrow(
                    sql::cast::within(
                        sql::number::Number::add(
                            sql::time::extract(
                                sql::cast::at_midnight(sql::given(row.born)?)?,
                                sql::time::Unit::Year,
                            )?,
                            100_i64,
                        )?,
                        32_i64,
                    )?,
                ),
            )?,
            birthday: sql::column(
                "birthday",
                || sql::time::format(
                    scope,
                    sql::cast::at_midnight(sql::given(row.born)?)?,
                    "d MMMM",
                ),
            )?,
        })
    }
    /// For an old row of which the log has only the key.
    fn carry(_row: &People<'a>) -> Self {
        Self {
            name: None,
            centenary: None,
            birthday: None,
        }
    }
    fn blame(error: CellError) -> CellError {
        error.among(&["name", "centenary", "birthday"])
    }
    fn write_sink(&self, op: Op, batch: &mut Batch) -> Result<(), CellError> {
        use sinkc_runtime::value::text::encode;
        let mut cells = batch.begin_row(3);
        cells.write(self.name, encode::text).map_err(Self::blame)?;
        cells.write(self.centenary, encode::i32).map_err(Self::blame)?;
        cells.write(self.birthday, encode::text).map_err(Self::blame)?;
        cells.finish(op);
        Ok(())
    }
}

fn passes_transform_where(
    row: &People<'_>,
    scope: &sql::Scope<'_>,
) -> Result<bool, CellError> {
    sql::passes(|| sql::logic::at_least(
        sql::given(row.born)?,
        sql::cast::parse(scope.literal(0), sql::cast::decode::date)?,
    ))
}

/// Takes a change through the transforms, and adds what is left of it to each batch.
fn deliver(
    source: sql::Change<&People<'_>>,
    batches: &mut [Batch],
    scope: &sql::Scope<'_>,
) -> Result<(), CellError> {
    let transform_where = source.filter(|row| passes_transform_where(row, scope))?;
    let transform = transform_where
        .map(scope, |row| TransformRow::compute(row, scope), TransformRow::carry)?;
    transform.write(&mut batches[0], TransformRow::write_sink)
}

impl Record for People<'_> {
    const TABLE: usize = 0;
    fn encode(
        &self,
        op: Op,
        batches: &mut [Batch],
        literals: &[String],
    ) -> Result<(), CellError> {
        deliver(sql::Change::of(op, self), batches, &sql::Scope::new(literals))
    }
}

/// Adds a chunk of the source's rows to the batch of each sink.
pub fn transcode(
    chunk: &Batch,
    batches: &mut [Batch],
    literals: &[String],
) -> Result<(), RowError> {
    sql::for_each_change(
        chunk,
        literals,
        |change, scope| deliver(change.read(scope, People::read)?, batches, scope),
    )
}
