//! Turns a batch of changes into few statements that end as the changes would, one by one.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::Hash;
use std::ops::Range;

use sinkc_connector::sink::CommitMode;
use sinkc_model::plan::JdbcPlan;
use sinkc_model::rows::{Batch, Op, Row};
use sinkc_model::sql::{Binding, Holes, Statement, Stream};

use super::folding::{by_key, net_effect, rearranged};
use super::table::SinkTable;
use crate::mapping::Method;

/// A statement's rows are copied several times on their way, so a large batch goes in pieces.
/// Changes gain more from larger ones, since each statement visits its pages in order.
const RUN_BYTES: usize = 1 << 20;
const CHANGES_RUN_BYTES: usize = 4 << 20;

impl SinkTable {
    fn key_of<'a>(&self, row: Row<'a>) -> impl Iterator<Item = Option<&'a [u8]>> {
        self.mapping.plan.key.iter().map(move |at| row.cell(*at))
    }

    /// A longer number is a greater one, be it text or binary. The usual key, of one column, takes
    /// no allocation.
    fn rank<'a>(&self, row: Row<'a>) -> impl Ord + Hash + use<'a> {
        let mut cells = self.key_of(row).map(|cell| Some((cell?.len(), cell?)));
        (cells.next(), Vec::from_iter(cells))
    }

    /// Gives each row what it means for this target. A before-image goes: it becomes a delete, or
    /// the old key at the end of a patch. `None` if the rows need none of that.
    pub(super) fn settle_updates(&self, batch: &Batch, rows: Range<usize>) -> Option<Batch> {
        let rows = rows.map(|at| batch.row(at));
        if rows
            .clone()
            .all(|row| !matches!(row.op, Op::UpdateBefore | Op::Patch))
        {
            return None;
        }
        let (mut settled, mut rows) = (Batch::default(), rows.peekable());
        let is_keyed = !self.mapping.plan.key.is_empty();
        while let Some(row) = rows.next() {
            let (before, after) = match row.op {
                Op::UpdateBefore => (
                    row,
                    rows.next_if(|next| matches!(next.op, Op::UpdateAfter | Op::Patch)),
                ),
                _ => (row, Some(row)),
            };
            match after {
                Some(after) if self.path.method == Method::Query => settled.push(after),
                None if self.path.method == Method::Query => {}
                Some(after) if after.op == Op::Patch => {
                    settled.push_with(after, Op::Patch, self.key_of(before))
                }
                Some(after) if row.op != Op::UpdateBefore => settled.push(after),
                Some(after) if is_keyed && self.key_of(after).eq(self.key_of(before)) => {
                    settled.push(after)
                }
                _ => {
                    let is_moved = self.is_referred_to && is_keyed;
                    let op = if is_moved && self.inserts_are_new() {
                        Op::UpdateAfter
                    } else {
                        Op::Insert
                    };
                    match after.filter(|_| is_moved) {
                        // A delete would cascade, where the source's update did not.
                        Some(after) => settled.push_with(after, Op::Patch, self.key_of(before)),
                        None => settled.push(Row {
                            op: Op::Delete,
                            ..before
                        }),
                    }
                    after
                        .into_iter()
                        .for_each(|new| settled.push(Row { op, ..new }));
                }
            }
        }
        Some(settled)
    }

    /// Between patches, puts the deletes first, and then the last row of each key that remains.
    /// `None` if the rows must stay as they are.
    pub(super) fn reorder<'a>(&self, batch: &'a Batch) -> Option<Cow<'a, Batch>> {
        let is_own_parent = self
            .foreign_keys
            .iter()
            .any(|key| key.parent == self.mapping.name);
        match self.path.method {
            _ if !self.mapping.cdc.takes_changes || is_own_parent || self.has_loose_key => {
                return None;
            }
            Method::Load if self.mapping.plan.key.is_empty() => {
                return Some(rearranged(batch, net_effect(batch)));
            }
            Method::Query | Method::Load => return None,
            Method::Replace | Method::Upsert | Method::LookUp => {}
        }
        let mut ordered = Vec::with_capacity(batch.len());
        for stretch in Vec::from_iter(batch.rows()).split_inclusive(|row| row.op == Op::Patch) {
            let (changes, patch) = stretch
                .split_at(stretch.len() - usize::from(stretch[stretch.len() - 1].op == Op::Patch));
            ordered.extend(by_key(
                changes,
                |row| self.rank(row),
                self.inserts_are_new(),
                self.has_other_unique_keys,
            )?);
            ordered.extend(patch);
        }
        Some(rearranged(batch, ordered))
    }

    /// The bulk load, if a log's inserts are likely to be new to the target and fail if they are not.
    pub(super) fn load_for_inserts(&self, commit_mode: CommitMode) -> Option<&Statement> {
        let is_mirror = commit_mode != CommitMode::Direct
            && self.mapping.cdc.is_whole
            && !self.mapping.is_shared
            && !self.mapping.plan.logs_changes();
        let is_safe = self.path.method == Method::Upsert && !self.has_other_unique_keys;
        let load = self.load.as_ref().filter(|_| is_mirror && is_safe);
        load.filter(|load| load.stream == Some(Stream::Binary))
    }

    pub(super) fn keeps_key(&self, patch: Row<'_>) -> bool {
        patch
            .cells()
            .skip(self.columns.len())
            .eq(self.key_of(patch))
    }

    /// The UPDATE for such a patch, and its columns: the table's, then the old key.
    pub(super) fn patch(&self, jdbc: &JdbcPlan, patch: Row<'_>) -> (Vec<Statement>, Vec<Binding>) {
        let (mut columns, key) = (self.columns.clone(), &self.mapping.plan.key);
        let old_key = Vec::from_iter(columns.len()..columns.len() + key.len());
        columns.extend(key.iter().map(|at| self.columns[*at].clone()));
        let kept = key.iter().copied().filter(|_| self.keeps_key(patch));
        for at in patch.unchanged().chain(kept) {
            columns[at]
                .target
                .iter_mut()
                .for_each(|target| target.generated = true);
        }
        let holes = Holes {
            key: &old_key,
            updates_key: false,
            ..self.mapping.holes(jdbc, &columns)
        };
        (vec![jdbc.statements.update.fill(&holes)], columns)
    }

    /// The stretches of rows that can share their statements. `loads`: inserts have their own.
    /// Unless it `may_fold` them, no stretch has a key twice.
    pub(super) fn runs(&self, batch: &Batch, loads: bool, may_fold: bool) -> Vec<Range<usize>> {
        let loads = loads || self.inserts_are_new();
        let is_unchecked = self.inserts_are_new() && !self.key_fit.is_enforced;
        let (splits_at_repeats, mut keys) = (
            !self.mapping.plan.key.is_empty() && (!may_fold || is_unchecked),
            HashSet::new(),
        );
        let action = |row: Row<'_>| match row.op {
            Op::UpdateAfter if self.path.method != Method::Load && !loads => Op::Insert,
            op => op,
        };
        let can_share = |first: Row<'_>, next: Row<'_>| match action(first) {
            op if op != action(next) => false,
            // Two such rows might both be found missing, and then both be inserted.
            _ if self.path.method == Method::LookUp && self.has_loose_key => false,
            Op::Patch => {
                self.keeps_key(first)
                    && self.keeps_key(next)
                    && first.unchanged().eq(next.unchanged())
            }
            _ => true,
        };
        let is_streamed = self.insert.iter().all(|own| own.stream.is_some());
        let most = match is_streamed {
            _ if self.is_bulk => usize::MAX,
            _ if self.mapping.cdc.takes_changes => CHANGES_RUN_BYTES,
            true => usize::MAX,
            false => RUN_BYTES,
        };
        let (mut runs, mut bytes): (Vec<Range<usize>>, _) = (Vec::new(), 0);
        for (at, row) in batch.rows().enumerate() {
            let repeats = splits_at_repeats && !keys.insert(self.rank(row));
            match runs.last_mut() {
                Some(run) if bytes < most && !repeats && can_share(batch.row(run.start), row) => {
                    run.end += 1
                }
                _ => {
                    keys.clear();
                    keys.extend(splits_at_repeats.then(|| self.rank(row)));
                    runs.push(at..at + 1);
                    bytes = 0;
                }
            }
            bytes += row.framed.len();
        }
        runs
    }

    /// Keeps the last row for each key, since one statement cannot write a key twice. `None` if a
    /// key is NULL. `is_reordered`: that has been done, except for patches.
    pub(super) fn fold<'a>(
        &self,
        batch: &'a Batch,
        rows: Range<usize>,
        is_reordered: bool,
    ) -> Option<Cow<'a, Batch>> {
        let key = &self.mapping.plan.key;
        let is_keyed = match self.path.method {
            Method::Query => false,
            Method::Load => !key.is_empty() && batch.row(rows.start).op != Op::Insert,
            Method::Replace | Method::Upsert | Method::LookUp => true,
        };
        let has_null = |row: usize| {
            key.iter()
                .any(|column| batch.row(row).cell(*column).is_none())
        };
        if is_keyed && rows.clone().any(has_null) {
            return None;
        }
        let whole = || match rows.len() == batch.len() {
            true => Cow::Borrowed(batch),
            false => Cow::Owned(batch.slice(rows.clone())),
        };
        let op = batch.row(rows.start).op;
        let is_folded = is_reordered && op != Op::Patch;
        let must_be_new = op == Op::Insert && self.inserts_are_new();
        if !is_keyed
            || is_folded
            || must_be_new
            || self.mapping.plan.key_is_unique && !self.mapping.cdc.takes_changes
        {
            return Some(whole());
        }
        let mut seen = HashSet::with_capacity(rows.len());
        let is_last = |row: &usize| seen.insert(self.rank(batch.row(*row)));
        let kept: Vec<_> = rows.clone().rev().filter(is_last).collect();
        Some(rearranged(
            batch,
            kept.into_iter().rev().map(|row| batch.row(row)).collect(),
        ))
    }
}
