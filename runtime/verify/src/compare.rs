//! Finds the rows that are missing, extra or different, and mends them.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap};
use std::io::{BufWriter, Stdout, Write};

use sinkc_job::loader::Rows;
use sinkc_model::Result;
use sinkc_model::rows::{Batch, Op, Row};
use sinkc_model::spill::{Pile, Piles};

use crate::pairing::{Pairing, Verification};
use crate::spill::{Entry, Spill};

/// A larger pile is spread again. One that stays large has few keys, and only its keys take memory.
const MOST_PILE_BYTES: u64 = 16 << 20;
const MOST_ROUNDS: u32 = 3;
const OPS: [Op; 3] = [Op::Delete, Op::Insert, Op::UpdateAfter];

#[derive(Clone, Copy, Default)]
struct Tally {
    rows: u64,
    missing: u64,
    extra: u64,
    different: u64,
    /// The source rows whose key another has too.
    repeated: u64,
}

/// The last row with one key on one side, and how many there are.
#[derive(Default)]
struct Side {
    last: Vec<u8>,
    count: u64,
}

pub struct Findings {
    /// By pairing.
    tallies: Vec<Tally>,
    /// Rows for the sink, by whether they are written rather than deleted, their table and their target.
    repairs: BTreeMap<(bool, usize, usize), Pile>,
    listing: BufWriter<Stdout>,
}

impl Findings {
    pub fn of(plan: &Verification, spill: &Spill) -> Result<Self> {
        let tallies = vec![Tally::default(); plan.pairings.len()];
        let mut findings = Self {
            tallies,
            repairs: BTreeMap::new(),
            listing: BufWriter::new(std::io::stdout()),
        };
        spill
            .piles()
            .into_iter()
            .try_for_each(|pile| findings.compare(plan, pile, 0))?;
        let _ = findings.listing.flush();
        Ok(findings)
    }

    fn compare(&mut self, plan: &Verification, mut pile: Pile, round: u32) -> Result<()> {
        let is_large = pile.bytes > MOST_PILE_BYTES && round < MOST_ROUNDS;
        let (mut next, mut record) = (pile.read()?, Vec::new());
        if is_large {
            let mut piles = Piles::new()?;
            while next(&mut record)? {
                piles.push(Entry(&record).key(), &record)?;
            }
            return piles
                .all
                .into_iter()
                .try_for_each(|pile| self.compare(plan, pile, round + 1));
        }
        let mut keys = HashMap::<Vec<u8>, [Side; 2]>::new();
        while next(&mut record)? {
            let entry = Entry(&record);
            let is_target = entry.origin() == plan.pairings[entry.pairing()].target;
            let side = &mut keys.entry(entry.key().to_owned()).or_default()[usize::from(is_target)];
            (side.count, side.last) = (side.count + 1, std::mem::take(&mut record));
        }
        keys.values()
            .try_for_each(|[source, target]| self.judge(plan, source, target))
    }

    fn judge(&mut self, plan: &Verification, source: &Side, target: &Side) -> Result<()> {
        let [ours, theirs] = [source, target].map(|side| Entry(&side.last));
        let any = if source.count > 0 { ours } else { theirs };
        let (pairing, tally) = (
            &plan.pairings[any.pairing()],
            &mut self.tallies[any.pairing()],
        );
        let repeated = match pairing.key.is_empty() || pairing.last_row_wins {
            true => 0,
            false => source.count.saturating_sub(1),
        };
        tally.repeated += repeated;
        // Of the source's rows with one key, the last is the one that an upsert leaves.
        let wanted = if pairing.key.is_empty() {
            source.count
        } else {
            source.count.min(1)
        };
        let (missing, extra) = (
            wanted.saturating_sub(target.count),
            target.count.saturating_sub(wanted),
        );
        let is_different =
            wanted > 0 && target.count > 0 && ours.values().framed != theirs.values().framed;
        (tally.rows, tally.missing, tally.extra) = (
            tally.rows + source.count,
            tally.missing + missing,
            tally.extra + extra,
        );
        tally.different += u64::from(is_different);
        for (word, count) in [
            ("repeated in the source, and so lost", repeated),
            ("missing", missing),
            ("extra", extra),
            ("different", u64::from(is_different)),
        ] {
            if count > 0 {
                let times = if count > 1 {
                    format!(", {count} times")
                } else {
                    String::new()
                };
                let how = if word == "different" {
                    difference(pairing, ours.values(), theirs.values())
                } else {
                    times
                };
                // The exit status still tells, if nobody reads this.
                let _ = writeln!(
                    self.listing,
                    "{word} in {}: {}{how}",
                    pairing.name,
                    describe(pairing, any.values())
                );
            }
        }
        let steps = match (pairing.key.is_empty(), wanted) {
            _ if !plan.repairs => [0; 3],
            (_, 0) if pairing.is_partial => [0; 3],
            (true, _) => [if pairing.is_partial { 0 } else { extra }, missing, 0],
            // A delete by key takes all its rows.
            _ if extra > 0 => [1, wanted, 0],
            _ => [0, missing, u64::from(is_different)],
        };
        for (kind, times) in steps
            .into_iter()
            .enumerate()
            .filter(|(_, times)| *times > 0)
        {
            let entry = if kind == 0 { theirs } else { ours };
            let pile = match self
                .repairs
                .entry((kind > 0, entry.origin().0, entry.origin().1))
            {
                Slot::Occupied(own) => own.into_mut(),
                Slot::Vacant(own) => own.insert(Pile::new()?),
            };
            (0..times).try_for_each(|_| pile.push(&[&[kind as u8], entry.encoded()].concat()))?;
        }
        Ok(())
    }

    /// All deletes go first, since a row may be extra under a key that its target takes for a missing one's.
    pub async fn mend(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        let stage = |table: usize| rows.stage_of(table) as isize;
        let mut piles = Vec::from_iter(&mut self.repairs);
        piles.sort_by_key(|((writes, table, _), _)| {
            (
                *writes,
                if *writes {
                    stage(*table)
                } else {
                    -stage(*table)
                },
            )
        });
        for ((_, table, place), pile) in piles {
            let (mut next, mut record, mut batch) = (pile.read()?, Vec::new(), Batch::default());
            while next(&mut record)? {
                batch.push(Row {
                    op: OPS[usize::from(record[0])],
                    framed: &record[1..],
                });
                if batch.bytes().len() > 1 << 17 {
                    rows.send_encoded((*table, *place), std::mem::take(&mut batch))
                        .await?;
                }
            }
            rows.send_encoded((*table, *place), batch).await?;
        }
        Ok(())
    }

    pub fn is_equal(&self) -> bool {
        self.tallies
            .iter()
            .all(|own| own.missing + own.extra + own.different + own.repeated == 0)
    }

    /// No repair can store two rows under one key.
    pub fn has_repeats(&self) -> bool {
        self.tallies.iter().any(|own| own.repeated > 0)
    }

    /// The extra rows that a repair leaves.
    pub fn kept(&self, plan: &Verification) -> u64 {
        let partial = self
            .tallies
            .iter()
            .zip(&plan.pairings)
            .filter(|(_, pairing)| pairing.is_partial);
        partial.map(|(tally, _)| tally.extra).sum()
    }

    pub fn summary(&self, plan: &Verification) -> String {
        let line = |(
            Tally {
                rows,
                missing,
                extra,
                different,
                repeated,
            },
            pairing,
        ): (&Tally, &Pairing)| {
            let repeats = match repeated {
                0 => String::new(),
                _ => format!(", {repeated} with a repeated key"),
            };
            format!(
                "{}: {rows} rows, {missing} missing, {extra} extra, {different} different{repeats}\n",
                pairing.name
            )
        };
        self.tallies.iter().zip(&plan.pairings).map(line).collect()
    }
}

fn describe(pairing: &Pairing, row: Row<'_>) -> String {
    let names = Vec::from_iter(pairing.columns.iter().map(|(name, _)| name.as_str()));
    row.describe(&pairing.key, &names, |_, cell| {
        String::from_utf8_lossy(cell).into_owned()
    })
}

fn difference(pairing: &Pairing, source: Row<'_>, target: Row<'_>) -> String {
    let show = |cell: Option<&[u8]>| {
        cell.map_or("NULL".to_owned(), |cell| {
            format!("{:?}", String::from_utf8_lossy(&cell[..cell.len().min(80)]))
        })
    };
    let cells = pairing
        .columns
        .iter()
        .zip(source.cells().zip(target.cells()));
    let differing = cells.filter(|(_, (ours, theirs))| ours != theirs);
    differing
        .map(|((name, _), (ours, theirs))| {
            format!("; {name} is {}, not {}", show(theirs), show(ours))
        })
        .collect()
}
