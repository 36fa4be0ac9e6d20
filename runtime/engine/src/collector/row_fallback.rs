//! Takes a chunk one change at a time, if it has a bad row or cells that its source lacks.

use sinkc_connector::buffer::{CHUNK_BYTES, RowCollector};
use sinkc_model::Result;
use sinkc_model::bad_row::BadRow;
use sinkc_model::plan::with_unchanged;
use sinkc_model::rows::{Batch, Op, Row, RowError};

use super::TableCollector;

impl TableCollector {
    pub(super) async fn one_by_one(&self, chunk: &Batch) -> Result<()> {
        let empty = || vec![Batch::default(); self.route.targets.len()];
        let mut good = empty();
        for rows in chunk.changes() {
            let change = chunk.slice(rows);
            match self.transcode(&change) {
                Ok(batches) => {
                    let batches = self.keep_unchanged(&change, batches)?;
                    good.iter_mut()
                        .zip(&batches)
                        .for_each(|(good, batch)| good.append(batch));
                }
                Err(RowError { row, cell }) => {
                    let column = cell.name.unwrap_or_else(|| self.column_name(cell.column));
                    let reason = format!("column {column}: {}", cell.reason);
                    self.route
                        .refuse(self.bad_row(change.row(row), &reason))
                        .await?;
                }
            }
            if good.iter().any(|batch| batch.bytes().len() > CHUNK_BYTES) {
                self.deliver(std::mem::replace(&mut good, empty())).await?;
            }
        }
        self.deliver(good).await
    }

    /// Generated code reads an unchanged cell as NULL.
    fn keep_unchanged(&self, change: &Batch, batches: Vec<Batch>) -> Result<Vec<Batch>> {
        let Some(patch) = change.rows().find(|row| row.op == Op::Patch) else {
            return Ok(batches);
        };
        let table = self.table();
        let mark = |(at, batch): (usize, Batch)| {
            let unchanged = match &table.targets[at].shape {
                Some(shape) if shape.only_inserts() && shape.condition.is_none() => {
                    return Ok(batch);
                }
                Some(shape) => shape
                    .unchanged(table, patch)
                    .map_err(|error| error.within(self.bad_row(patch, "").key))?,
                None => patch.unchanged().collect(),
            };
            Ok(with_unchanged(&batch, &unchanged))
        };
        batches.into_iter().enumerate().map(mark).collect()
    }

    pub(super) fn bad_row(&self, row: Row<'_>, reason: &str) -> BadRow {
        let columns = &self.table().columns;
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let show = |at: usize, cell: &[u8]| match self.route.table.connector {
            _ if columns[at].is_withheld => "(withheld)".to_owned(),
            Some(connector) => connector.show_read(&columns[at].ty, cell),
            None => String::from_utf8_lossy(cell).into_owned(),
        };
        BadRow::new(row, &self.table().key(), &names, show, reason)
    }
}
