//! A row that `query_as` has read.

use std::marker::PhantomData;

use sinkc_model::rows::{Batch, CellError, Op, Row};
use sqlx::Column;

use crate::backend::Backend;

/// A table's row struct, as generated code describes it.
pub trait FromCells {
    /// The same struct, borrowing for another lifetime.
    type Borrowed<'a>;
    const COLUMNS: &'static [&'static str];

    /// The cells are in the text format.
    fn from_cells(row: Row<'_>) -> Result<Self::Borrowed<'_>, CellError>;
}

/// Holds the texts and bytes that a row struct borrows. Columns are matched by name, in any case.
pub struct Owned<R> {
    cells: Batch,
    row: PhantomData<fn() -> R>,
}

impl<R: FromCells> Owned<R> {
    pub fn get(&self) -> R::Borrowed<'_> {
        R::from_cells(self.cells.row(0)).expect("it was decoded when it was read")
    }
}

impl<'r, R: FromCells, Q> sqlx::FromRow<'r, Q> for Owned<R>
where
    Q: sqlx::Row<Database: Backend + sqlx::Database<Row = Q>>,
{
    fn from_row(row: &'r Q) -> Result<Self, sqlx::Error> {
        let mut cells = Batch::default();
        let mut written = cells.begin_row(R::COLUMNS.len());
        for name in R::COLUMNS {
            let names = || row.columns().iter().map(Column::name);
            let at = names()
                .position(|own| own == *name)
                .or_else(|| names().position(|own| own.eq_ignore_ascii_case(name)));
            let at = at.ok_or_else(|| sqlx::Error::ColumnNotFound((*name).to_owned()))?;
            written.copy(Q::Database::cell(row, at)?.as_deref());
        }
        written.finish(Op::Insert);
        if let Err(CellError { column, reason, .. }) = R::from_cells(cells.row(0)) {
            return Err(sqlx::Error::ColumnDecode {
                index: R::COLUMNS[column].to_owned(),
                source: reason.to_string().into(),
            });
        }
        Ok(Self {
            cells,
            row: PhantomData,
        })
    }
}
