//! A transaction's net effect on a table whose key is deferrable.
//!
//! Such a key may repeat between two of the transaction's changes, so applying those one by one would
//! lose rows. Before and after it the key is unique, so each key has at most one old row and one new.

use std::collections::HashMap;

use sinkc_model::Result;
use sinkc_model::rows::{Batch, Op, Row};
use sinkc_model::spill::{Pile, Piles};

const MOST_BYTES: usize = 8 << 20;

pub struct Netting {
    key: Vec<usize>,
    /// The log's reader adds whole rows here.
    pub rows: Batch,
    /// Each record says whether its row comes or goes, and then has the row.
    spilled: Option<Piles>,
    /// Those that are left to give, once the transaction has ended.
    ready: Vec<Pile>,
}

impl Netting {
    pub fn new(key: Vec<usize>) -> Self {
        Self {
            key,
            rows: Batch::default(),
            spilled: None,
            ready: Vec::new(),
        }
    }

    fn key_of(&self, row: Row<'_>) -> Vec<u8> {
        let mut key = Batch::default();
        let mut cells = key.begin_row(self.key.len());
        self.key.iter().for_each(|at| cells.copy(row.cell(*at)));
        key.bytes().to_vec()
    }

    pub fn make_room(&mut self) -> Result<()> {
        match self.rows.bytes().len() < MOST_BYTES {
            true => Ok(()),
            false => self.spill(),
        }
    }

    fn spill(&mut self) -> Result<()> {
        let mut piles = self.spilled.take().map_or_else(Piles::new, Ok)?;
        for row in std::mem::take(&mut self.rows).rows() {
            piles.push(
                &self.key_of(row),
                &[&[u8::from(comes(row))], row.framed].concat(),
            )?;
        }
        self.spilled = Some(piles);
        Ok(())
    }

    /// The next of the changes that stand for all that it has been given.
    pub fn take(&mut self) -> Result<Option<Batch>> {
        if self.spilled.is_some() {
            self.spill()?;
            self.ready = self
                .spilled
                .take()
                .map(|piles| piles.all)
                .unwrap_or_default();
        }
        let mut rows = std::mem::take(&mut self.rows);
        let Some(mut pile) = self.ready.pop() else {
            return Ok((!rows.is_empty()).then(|| self.net(&rows)));
        };
        let (mut next, mut record) = (pile.read()?, Vec::new());
        while next(&mut record)? {
            let op = if record[0] == 1 {
                Op::Insert
            } else {
                Op::Delete
            };
            rows.push(Row {
                op,
                framed: &record[1..],
            });
        }
        Ok(Some(self.net(&rows)))
    }

    fn net(&self, rows: &Batch) -> Batch {
        let mut counts = HashMap::<_, i64>::new();
        for row in rows.rows() {
            *counts.entry(row.framed).or_default() += if comes(row) { 1 } else { -1 };
        }
        let (mut old, mut new) = (HashMap::new(), Vec::new());
        for Row { framed, .. } in rows.rows() {
            let row = |op| Row { op, framed };
            match counts.remove(framed) {
                Some(..=-1) => drop(old.insert(self.key_of(row(Op::Delete)), framed)),
                Some(1..) => new.push(row(Op::Insert)),
                _ => {}
            }
        }
        let mut written = Batch::default();
        for row in new {
            match old.remove(&self.key_of(row)) {
                Some(framed) => {
                    written.push(Row {
                        op: Op::UpdateBefore,
                        framed,
                    });
                    written.push(Row {
                        op: Op::UpdateAfter,
                        ..row
                    });
                }
                None => written.push(row),
            }
        }
        let mut net = Batch::default();
        old.into_values().for_each(|framed| {
            net.push(Row {
                op: Op::Delete,
                framed,
            })
        });
        net.append(&written);
        net
    }
}

fn comes(row: Row<'_>) -> bool {
    !matches!(row.op, Op::Delete | Op::UpdateBefore)
}
