//! The rows of both sides, spread over temporary files by their keys.

use std::sync::{Arc, Mutex, PoisonError};

use sinkc_connector::async_trait;
use sinkc_connector::sink::DirectSink;
use sinkc_model::Result;
use sinkc_model::rows::{Batch, Op, Row, RowError};
use sinkc_model::spill::{Pile, Piles};
use sinkc_model::transcode::Transcoder;
use sinkc_model::value::Form;

use crate::pairing::Verification;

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

    /// The table, and the place of its target.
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

pub struct Spill(Mutex<Piles>);

impl Spill {
    pub fn new() -> Result<Self> {
        Ok(Self(Mutex::new(Piles::new()?)))
    }

    pub fn piles(&self) -> Vec<Pile> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).all)
    }
}

#[async_trait]
impl DirectSink for Spill {
    async fn write(&self, entries: &Batch, _: usize) -> Result<()> {
        let mut piles = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries
            .rows()
            .try_for_each(|entry| piles.push(Entry(entry.framed).key(), entry.framed))
    }
}

/// Makes an [`Entry`] of each row that a table gives a paired target.
pub struct EntryMaker {
    pub plan: Arc<Verification>,
    pub table: usize,
    /// How many the table has in the job.
    pub targets: usize,
    pub text: Arc<dyn Transcoder>,
    /// The job's own, if it is to repair.
    pub encoded: Option<Arc<dyn Transcoder>>,
}

impl Transcoder for EntryMaker {
    fn transcode(
        &self,
        chunk: &Batch,
        batches: &mut [Batch],
        literals: &[String],
    ) -> Result<(), RowError> {
        let [mut texts, mut encoded] = [(); 2].map(|()| vec![Batch::default(); self.targets]);
        self.text.transcode(chunk, &mut texts, literals)?;
        self.encoded
            .iter()
            .try_for_each(|own| own.transcode(chunk, &mut encoded, literals))?;
        let (table, entries) = (self.table, &mut batches[0]);
        let (mut values, mut key) = (Batch::default(), Vec::new());
        for (index, pairing) in self.plan.pairings.iter().enumerate() {
            for &(_, place) in pairing
                .sources
                .iter()
                .chain([&pairing.target])
                .filter(|own| own.0 == table)
            {
                for (at, row) in texts[place].rows().enumerate() {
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
                        encoded[place].row(at).framed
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
        Ok(())
    }
}
