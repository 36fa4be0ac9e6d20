//! Puts a target's rows through its checks before any writer gets them.

use sinkc_model::bad_row::BadRow;
use sinkc_model::error::UNFIT;
use sinkc_model::rows::{Batch, Op, Row};
use sinkc_model::{Error, Result};

use super::database::SinkDatabase;
use super::table::SinkTable;
use crate::checks::targets::values;

impl SinkDatabase {
    /// Returns the good rows, and those to set aside. A log's rows are no news to the key check,
    /// since a snapshot brings them again.
    pub fn screen(
        &self,
        target: usize,
        rows: Batch,
        is_snapshot: bool,
    ) -> Result<(Batch, Vec<BadRow>)> {
        let target = &self.targets[target];
        let keys = target
            .key_check
            .as_ref()
            .filter(|own| own.has_memory() && is_snapshot);
        if target.narrow.is_empty() && keys.is_none() {
            return Ok((rows, Vec::new()));
        }
        let check =
            |row| match values::breach(&target.narrow, &target.columns, self.remote.connector, row)
            {
                Some(reason) => Err(Error::rejected(UNFIT, reason)),
                None => keys.map_or(Ok(()), |own| own.note(row)),
            };
        let (mut good, mut bad, mut start) = (Batch::default(), Vec::new(), 0);
        for change in rows.changes() {
            let row = rows.row(change.end - 1);
            if matches!(row.op, Op::Delete | Op::UpdateBefore) {
                continue;
            }
            let Err(error) = check(row) else { continue };
            let row = self.bad_row(target, row, &error.message);
            if target.mapping.error_table.is_none() || !self.jdbc.database.is_unfit(&error) {
                return Err(error.within(format_args!("{}, {}", target.mapping.label(), row.key)));
            }
            bad.push(row);
            good.extend(&rows, start..change.start);
            start = change.end;
        }
        if bad.is_empty() {
            return Ok((rows, bad));
        }
        good.extend(&rows, start..rows.len());
        Ok((good, bad))
    }

    pub(super) fn bad_row(&self, target: &SinkTable, row: Row<'_>, reason: &str) -> BadRow {
        let SinkTable {
            mapping, columns, ..
        } = target;
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        let show = |at: usize, cell: &[u8]| {
            self.remote
                .connector
                .show_written(&columns[at].ty, cell)
                .into_owned()
        };
        // A sink without a key still knows the source's.
        let key = if mapping.plan.key.is_empty() {
            mapping.source.key()
        } else {
            mapping.plan.key.clone()
        };
        BadRow::new(row, &key, &names, show, reason)
    }
}
