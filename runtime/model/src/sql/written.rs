//! Where a user's own INSERT, REPLACE, UPDATE or DELETE writes.

use super::{Family, Statement, Syntax, words};
use crate::schema::TableName;

const BEFORE_TABLE: &str = "insert replace update delete merge low_priority high_priority delayed \
    quick ignore or abort fail rollback into from only";
/// A value stands as this, and then its column's place.
const VALUE: &str = "sinkc_value_";

/// A column of the written table.
pub enum Slot {
    Named(String),
    At(usize),
}

fn is(word: &str, keywords: &str) -> bool {
    keywords
        .split_whitespace()
        .any(|known| known.eq_ignore_ascii_case(word))
}

fn name(word: &str, syntax: &Syntax) -> String {
    match syntax.family == Family::Postgres && !word.starts_with('"') {
        true => word.to_ascii_lowercase(),
        false => Syntax::unquote(word),
    }
}

/// The table, and the words after it.
fn split_at_table<'a>(words: &'a [&'a str], syntax: &Syntax) -> Option<(TableName, &'a [&'a str])> {
    let start = words.iter().position(|word| !is(word, BEFORE_TABLE));
    let (namespace, table, rest) = match &words[start.filter(|start| *start > 0)?..] {
        [_, ".", namespace, ".", table, rest @ ..] | [namespace, ".", table, rest @ ..] => {
            (Some(name(namespace, syntax)), table, rest)
        }
        [table, rest @ ..] => (None, table, rest),
        [] => return None,
    };
    let table = TableName {
        database: namespace.clone().filter(|_| syntax.names_database),
        schema: namespace.filter(|_| syntax.names_schema),
        table: name(table, syntax),
    };
    Some((table, rest))
}

pub fn written_table(sql: &str, syntax: &Syntax) -> Option<TableName> {
    Some(split_at_table(&words(sql, syntax.family), syntax)?.0)
}

/// The items of the list in brackets that the words start with, and the words after it.
fn list<'a>(words: &'a [&'a str]) -> Option<(Vec<&'a [&'a str]>, &'a [&'a str])> {
    let depth = |depth: &mut i32, word: &str| {
        *depth += i32::from(word == "(") - i32::from(word == ")");
        *depth
    };
    let (inside, mut outer, mut inner) = (words.strip_prefix(&["("])?, 1, 0);
    let end = inside
        .iter()
        .position(|word| depth(&mut outer, word) == 0)?;
    let items = inside[..end].split(|word| depth(&mut inner, word) == 0 && *word == ",");
    Some((items.collect(), &inside[end + 1..]))
}

/// Each value that goes into a column with nothing computed from it, by its place in a row.
pub fn assignments(statement: &Statement, syntax: &Syntax) -> Vec<(usize, Slot)> {
    let sql = statement.with_parameters(|column| format!(" {VALUE}{column} "));
    let words = words(&sql, syntax.family);
    let value = |word: &str| word.strip_prefix(VALUE)?.parse().ok();
    let Some((_, rest)) = split_at_table(&words, syntax) else {
        return Vec::new();
    };
    let rest = rest.get(2..).filter(|_| is(rest[0], "as")).unwrap_or(rest);
    let (names, after) = list(rest).unwrap_or((Vec::new(), rest));
    let values = after
        .split_first()
        .filter(|(verb, _)| is(verb, "values value"));
    let values = values
        .and_then(|(_, rest)| list(rest))
        .unwrap_or_default()
        .0;
    let inserted = values.into_iter().enumerate().filter_map(|(at, item)| {
        let slot = match names.get(at) {
            Some(own) => Slot::Named(name(own.last()?, syntax)),
            None => Slot::At(at),
        };
        Some((value(item.first().filter(|_| item.len() == 1)?)?, slot))
    });
    let before_where = rest
        .split(|word| is(word, "where"))
        .next()
        .unwrap_or_default();
    let padded = [before_where, &[","]].concat();
    let set = padded.windows(5).filter_map(|words| match words {
        [before, column, "=", own, after]
            if is(before, ", set update") && is(after, ", returning on") =>
        {
            Some((value(own)?, Slot::Named(name(column, syntax))))
        }
        _ => None,
    });
    inserted.chain(set).collect()
}
