//! Folds a batch's changes into their net effect on the table.

use std::borrow::Cow;
use std::collections::HashMap;

use sinkc_model::rows::{Batch, Op, Row};

/// The deletes, and then the last row of each key that remains. Unless `keeps_order` is set, the rows
/// are sorted by key, so that the server visits each page once. With `must_be_new`, an insert stays an
/// insert, and `None` means that one of them meets a row that is already there.
pub fn by_key<'a, K: Ord>(
    changes: &[Row<'a>],
    key: impl Fn(Row<'a>) -> K,
    must_be_new: bool,
    keeps_order: bool,
) -> Option<Vec<Row<'a>>> {
    let mut sorted = Vec::from_iter(changes.iter().map(|row| key(*row)).zip(0..));
    sorted.sort();
    let (mut deleted, mut kept) = (Vec::new(), Vec::new());
    for history in sorted.chunk_by(|one, other| one.0 == other.0) {
        let change = |(_, at): &(_, usize)| (*at, changes[*at]);
        let rows = history.iter().map(change);
        let first = |op| rows.clone().find(|own| own.1.op == op);
        let (at, mut last) = rows.clone().next_back()?;
        let (mut delete, insert) = (first(Op::Delete), first(Op::Insert));
        if must_be_new && insert.is_some() {
            let mut steps = rows.clone().zip(rows.clone().skip(1));
            if steps.any(|(one, next)| one.1.op != Op::Delete && next.1.op == Op::Insert) {
                return None;
            }
            // If the key's history starts with an insert, a row that the table has under it is another's.
            delete = delete.filter(|own| insert.is_some_and(|insert| own.0 < insert.0));
            last.op = if last.op == Op::Delete {
                last.op
            } else {
                Op::Insert
            };
        }
        kept.extend((last.op != Op::Delete).then_some((at, last)));
        deleted.extend(delete);
    }
    match keeps_order {
        true => kept.sort_unstable_by_key(|own| own.0),
        false => kept.sort_by_key(|own| own.1.op == Op::Insert),
    }
    Some(deleted.into_iter().chain(kept).map(|own| own.1).collect())
}

/// For a table without a key: the deletes that undo no insert, then the inserts that remain.
pub fn net_effect(batch: &Batch) -> Vec<Row<'_>> {
    let (mut net, mut inserted) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for (at, row) in batch.rows().enumerate() {
        let equals = inserted.entry(row.framed).or_default();
        if row.op != Op::Delete {
            equals.push(at);
        } else if equals.pop().is_none() {
            net.push(row);
        }
    }
    let mut remaining = Vec::from_iter(inserted.into_values().flatten());
    remaining.sort_unstable();
    net.extend(remaining.into_iter().map(|at| batch.row(at)));
    net
}

/// Some of the batch's rows, which are copied only if they differ from all of it.
pub fn rearranged<'a>(batch: &'a Batch, rows: Vec<Row<'_>>) -> Cow<'a, Batch> {
    let is_same = |(own, other): (&Row<'_>, Row<'_>)| {
        own.op == other.op && std::ptr::eq(own.framed, other.framed)
    };
    if rows.len() == batch.len() && rows.iter().zip(batch.rows()).all(is_same) {
        return Cow::Borrowed(batch);
    }
    let mut copy = Batch::with_capacity(rows.iter().map(|row| row.framed.len()).sum());
    rows.into_iter().for_each(|row| copy.push(row));
    Cow::Owned(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is an operation, a key and a value: `+a1` inserts, `=a2` updates and `-a2` deletes.
    fn batch(changes: &str) -> Batch {
        let mut batch = Batch::default();
        for change in changes.split(' ').map(str::as_bytes) {
            let mut row = batch.begin_row(2);
            change[1..].chunks(1).for_each(|cell| row.copy(Some(cell)));
            row.finish(OPS.iter().find(|own| own.0 == change[0]).unwrap().1);
        }
        batch
    }

    const OPS: [(u8, Op); 3] = [
        (b'+', Op::Insert),
        (b'=', Op::UpdateAfter),
        (b'-', Op::Delete),
    ];

    fn shown<'a>(rows: impl IntoIterator<Item = Row<'a>>) -> String {
        let word = |row: Row<'_>| {
            let sign = OPS.iter().find(|own| own.1 == row.op).unwrap().0;
            let cells = row.cells().flatten().flatten().copied();
            String::from_iter([sign].into_iter().chain(cells).map(char::from))
        };
        Vec::from_iter(rows.into_iter().map(word)).join(" ")
    }

    fn folded(changes: &str, must_be_new: bool, keeps_order: bool) -> Option<String> {
        let batch = batch(changes);
        by_key(
            &Vec::from_iter(batch.rows()),
            |row| row.cell(0),
            must_be_new,
            keeps_order,
        )
        .map(shown)
    }

    #[test]
    fn deletes_come_first_and_each_key_keeps_its_last_row() {
        let changes = "+c1 =b1 =c2 -a1 +a2 +d1 -d1";
        assert_eq!(
            folded(changes, false, false).unwrap(),
            "-a1 -d1 =b1 =c2 +a2"
        );
        assert_eq!(
            folded("=b1 =a1 =c1 =a2", false, true).unwrap(),
            "=b1 =c1 =a2"
        );
    }

    #[test]
    fn an_insert_that_must_be_new_stays_an_insert_and_deletes_no_other_row() {
        assert_eq!(
            folded("+a1 =a2 +b1 -b1 -c1 +c2", true, false).unwrap(),
            "-c1 +a2 +c2"
        );
        assert_eq!(folded("+a1 +a2", true, false), None);
        assert_eq!(folded("=a1 +a2", true, false), None);
    }

    #[test]
    fn without_a_key_a_delete_cancels_one_equal_insert() {
        let changes = batch("+a1 +a1 -b1 +b1 -a1 -a2");
        assert_eq!(shown(net_effect(&changes)), "-b1 -a2 +a1 +b1");
    }
}
