//! A log's changes since the last checkpoint, arranged by what they depend on.
//!
//! Source transactions that conflict form a group, which one writer applies. A change joins its
//! table's last run of rows, unless it must follow a change in a later run.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use sinkc_connector::claim::Claim;
use sinkc_model::rows::Batch;

/// About what an entry in `owners` takes.
const CLAIM_BYTES: usize = 100;

#[derive(Default)]
pub struct Window {
    runs: Vec<Run>,
    /// By the table.
    last_runs: HashMap<usize, usize>,
    owners: HashMap<u64, Owners>,
    groups: Groups,
    /// The source transaction that has not ended.
    open: Option<usize>,
    row_bytes: usize,
}

struct Run {
    table: usize,
    rows: Batch,
    /// For each row.
    transactions: Vec<usize>,
}

#[derive(Default)]
struct Owners {
    last_run: usize,
    /// At least one from each group.
    transactions: Vec<usize>,
}

/// Disjoint sets of transactions.
#[derive(Default)]
struct Groups {
    parents: Vec<usize>,
    /// Zero, except at a group's root.
    rows: Vec<usize>,
    largest: usize,
    total: usize,
}

impl Groups {
    fn add(&mut self) -> usize {
        self.rows.push(0);
        self.parents.push(self.parents.len());
        self.parents.len() - 1
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    fn grow(&mut self, member: usize, rows: usize) {
        let root = self.root(member);
        self.rows[root] += rows;
        self.largest = self.largest.max(self.rows[root]);
    }

    fn merge(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        let rows = std::mem::take(&mut self.rows[one]);
        self.parents[one] = other;
        self.grow(other, rows);
    }
}

impl Window {
    pub fn add(&mut self, table: usize, batch: &Batch, change: Range<usize>, claims: &[Claim]) {
        let transaction = *self.open.get_or_insert_with(|| self.groups.add());
        let mut earliest = 0;
        for claim in claims {
            let Some(rivals) = self.owners.get_mut(&claim.rival) else {
                continue;
            };
            for rival in &rivals.transactions {
                self.groups.merge(transaction, *rival);
            }
            rivals.transactions.truncate(1);
            if claim.is_ordered {
                earliest = earliest.max(rivals.last_run);
            }
        }
        let at = self.run_from(table, earliest);
        for claim in claims {
            let owners = self.owners.entry(claim.own).or_default();
            owners.last_run = owners.last_run.max(at);
            if owners.transactions.last() != Some(&transaction) {
                owners.transactions.push(transaction);
            }
        }
        self.groups.grow(transaction, change.len());
        self.groups.total += change.len();
        let run = &mut self.runs[at];
        let before = run.rows.bytes().len();
        run.rows.extend(batch, change);
        run.transactions.resize(run.rows.len(), transaction);
        self.row_bytes += run.rows.bytes().len() - before;
    }

    /// The table's last run, which is a new one if that came before `earliest`.
    fn run_from(&mut self, table: usize, earliest: usize) -> usize {
        if self.last_runs.get(&table).is_none_or(|at| *at < earliest) {
            self.last_runs.insert(table, self.runs.len());
            self.runs.push(Run {
                table,
                rows: Batch::default(),
                transactions: Vec::new(),
            });
        }
        self.last_runs[&table]
    }

    pub fn end_transaction(&mut self) {
        self.open = None;
    }

    pub fn transactions(&self) -> usize {
        self.groups.parents.len()
    }

    pub fn rows(&self) -> usize {
        self.groups.total
    }

    pub fn rows_in_largest_group(&self) -> usize {
        self.groups.largest
    }

    pub fn bytes(&self) -> usize {
        self.row_bytes + CLAIM_BYTES * (self.owners.len() + self.runs.len())
    }

    /// Each run in turn, with its table and its rows for each writer.
    pub fn divide(self, writers: usize) -> impl Iterator<Item = (usize, Vec<Batch>)> {
        let Self {
            runs, mut groups, ..
        } = self;
        let mut by_size = Vec::from_iter(0..groups.rows.len());
        by_size.sort_by_key(|root| Reverse(groups.rows[*root]));
        let (mut loads, mut chosen) = (vec![0; writers], vec![0; by_size.len()]);
        for root in by_size {
            chosen[root] = (0..writers).min_by_key(|at| loads[*at]).unwrap_or(0);
            loads[chosen[root]] += groups.rows[root];
        }
        runs.into_iter().map(move |run| {
            if writers == 1 {
                return (run.table, vec![run.rows]);
            }
            let mut shares = vec![Batch::default(); writers];
            for (row, transaction) in run.rows.rows().zip(run.transactions) {
                shares[chosen[groups.root(transaction)]].push(row);
            }
            (run.table, shares)
        })
    }
}

#[cfg(test)]
mod tests {
    use sinkc_model::rows::Op;

    use super::*;

    /// `;` ends a transaction. A change is its table's digit and a name, and then claims: `=a` is
    /// exclusive, `?a` needs, `!a` affects, and `~a` affects in any order.
    fn divided(log: &str, writers: usize) -> Vec<String> {
        let mut window = Window::default();
        for transaction in log.split(';') {
            for change in transaction.split_whitespace().map(str::as_bytes) {
                let claim = |pair: &[u8]| match pair[0] {
                    b'=' => Claim::exclusive(pair[1]),
                    b'?' => Claim::needs(pair[1]),
                    b'!' => Claim::affects(pair[1]),
                    _ => Claim::affects(pair[1]).unordered(),
                };
                let mut batch = Batch::default();
                let mut row = batch.begin_row(1);
                row.copy(Some(&change[1..2]));
                row.finish(Op::Insert);
                let claims = Vec::from_iter(change[2..].chunks(2).map(claim));
                window.add(change[0].into(), &batch, 0..1, &claims);
            }
            window.end_transaction();
        }
        let mut sent = vec![Vec::new(); writers];
        for (_, shares) in window.divide(writers) {
            for (own, share) in sent.iter_mut().zip(shares).filter(|own| !own.1.is_empty()) {
                own.push(String::from_iter(
                    share.rows().map(|row| char::from(row.cell(0).unwrap()[0])),
                ));
            }
        }
        sent.iter().map(|runs| runs.join(" ")).collect()
    }

    #[test]
    fn transactions_stay_whole_and_join_those_that_they_conflict_with() {
        assert_eq!(
            divided("1A=a 1B=b; 1C=c; 1D=d; 1E=b 1F=c; 1G=g", 2),
            ["ABCEF", "DG"]
        );
    }

    #[test]
    fn those_that_need_one_value_are_independent_until_it_is_affected() {
        assert_eq!(divided("1A?p; 1B?p", 2), ["A", "B"]);
        assert_eq!(divided("1A?p; 1B?p; 2C!p; 1D?p", 2), ["AB C D", ""]);
    }

    #[test]
    fn a_change_overtakes_other_tables_only_where_it_depends_on_nothing() {
        assert_eq!(
            divided("1A!p 2B?p 1C!q 2D?q 1E!p 2F?r 2G?p", 1),
            ["AC BDF E G"]
        );
        assert_eq!(divided("1A; 2B?p; 1C~p", 2), ["C B", "A"]);
    }
}
