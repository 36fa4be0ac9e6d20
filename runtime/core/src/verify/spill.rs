//! The rows of both sides, spread over temporary files by their keys.

use std::sync::{Mutex, PoisonError};

use super::Verification;
use crate::Result;
use crate::rows::{Batch, Op, Row};
use crate::spill::{Pile, Piles};
use crate::value::Form;

/// One row of either side: its parts, each after its length.
#[derive(Clone, Copy)]
pub struct Entry<'a>(pub &'a [u8]);

impl<'a> Entry<'a> {
    fn part(self, index: usize) -> &'a [u8] {
        Row {
            op: Op::Insert,
            framed: self.0,
        }
        .cell(index)
        .unwrap_or_default()
    }

    /// The pairing's index, and then the key's cells.
    pub fn key(self) -> &'a [u8] {
        self.part(0)
    }

    pub fn pairing(self) -> usize {
        number(self.key())
    }

    /// The table, and the place of its target that takes text.
    pub fn origin(self) -> (usize, usize) {
        (number(self.part(1)), number(self.part(2)))
    }

    pub fn values(self) -> Row<'a> {
        Row {
            op: Op::Insert,
            framed: self.part(3),
        }
    }

    /// For the sink, if it is to repair.
    pub fn encoded(self) -> &'a [u8] {
        self.part(4)
    }
}

fn number(bytes: &[u8]) -> usize {
    bytes
        .first_chunk()
        .map_or(0, |four| u32::from_be_bytes(*four) as usize)
}

pub struct Spill {
    pub plan: Verification,
    piles: Mutex<Piles>,
}

impl Spill {
    pub fn new(plan: Verification) -> Result<Self> {
        Ok(Self {
            plan,
            piles: Mutex::new(Piles::new()?),
        })
    }

    pub fn piles(&self) -> Vec<Pile> {
        std::mem::take(
            &mut self
                .piles
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .all,
        )
    }

    /// `batches` has one chunk of a table for each of its targets.
    pub fn take(&self, table: usize, batches: &[Batch]) -> Result<()> {
        let (mut entries, mut values, mut key) = (Batch::default(), Batch::default(), Vec::new());
        for (index, pairing) in self.plan.pairings.iter().enumerate() {
            for &(_, place) in pairing
                .sources
                .iter()
                .chain([&pairing.target])
                .filter(|own| own.0 == table)
            {
                for (at, row) in batches[place].rows().enumerate() {
                    values.clear();
                    let mut cells = values.begin_row(pairing.columns.len());
                    for (cell, (_, form)) in row.cells().zip(&pairing.columns) {
                        let _ =
                            cells.write(cell.filter(|_| *form != Form::Ignored), |cell, out| {
                                form.write(cell, out);
                                Ok(())
                            });
                    }
                    cells.finish(Op::Insert);
                    key.clear();
                    key.extend((index as u32).to_be_bytes());
                    for cell in pairing.key.iter().map(|column| values.row(0).cell(*column)) {
                        key.extend(cell.map_or(-1, |cell| cell.len() as i32).to_be_bytes());
                        key.extend_from_slice(cell.unwrap_or_default());
                    }
                    key.extend_from_slice(if pairing.key.is_empty() {
                        values.bytes()
                    } else {
                        &[]
                    });
                    let encoded = if self.plan.repairs {
                        batches[place + 1].row(at).framed
                    } else {
                        &[]
                    };
                    let mut entry = entries.begin_row(5);
                    for part in [
                        &key,
                        &(table as u32).to_be_bytes()[..],
                        &(place as u32).to_be_bytes(),
                        values.bytes(),
                        encoded,
                    ] {
                        entry.copy(Some(part));
                    }
                    entry.finish(Op::Insert);
                }
            }
        }
        let mut piles = self.piles.lock().unwrap_or_else(PoisonError::into_inner);
        entries
            .rows()
            .try_for_each(|entry| piles.push(Entry(entry.framed).key(), entry.framed))
    }
}
