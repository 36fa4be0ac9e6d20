//! What a log tells of a change of schema.

use std::collections::BTreeMap;

use sinkc_model::checkpoint::Change;
use sinkc_model::schema::{Column, Table};

use crate::checks::loses_key;

/// A change of a table's schema, as its log shows it.
#[derive(Default)]
pub struct Alteration {
    /// The table's layout after it.
    pub layout: Vec<String>,
    pub renames: BTreeMap<String, String>,
    /// The columns that it dropped, and those that it may have given another type.
    pub dropped: Vec<String>,
    pub redefined: Vec<String>,
    pub added: Vec<String>,
    /// The catalog shows the table as this change left it.
    pub is_current: bool,
    /// It may have changed values without logging them.
    pub is_opaque: bool,
    /// The server replaced the values that no longer fit, rather than refusing.
    pub is_lenient: bool,
}

impl Alteration {
    /// Whether a redefined column may have other values, even if its type is the same.
    pub(crate) fn rewrites(&self, compiled: &Table, current: Option<&Table>) -> bool {
        let is_rewritten = |old: &Column| {
            let new = current.and_then(|table| {
                table
                    .position(self.new_name(&old.name))
                    .map(|at| &table.columns[at])
            });
            // Even a strict MySQL gives a TIMESTAMP the present time for NULL.
            let fills_nulls = self.is_lenient || old.native.starts_with("timestamp");
            let loses_nulls = fills_nulls && !old.not_null && new.is_none_or(|new| new.not_null);
            // A new counter replaces zeros and NULLs.
            let is_counted = new.is_some_and(|new| new.auto_increment != old.auto_increment);
            loses_nulls || is_counted || old.generated || new.is_some_and(|new| new.generated)
        };
        compiled
            .columns
            .iter()
            .any(|old| self.redefined.contains(&old.name) && is_rewritten(old))
    }

    /// Whether rows with one compiled key could now be different rows.
    pub(crate) fn loses_key(&self, compiled: &Table, live: &Table) -> bool {
        loses_key(compiled, live, |name| self.new_name(name))
    }

    fn new_name<'a>(&'a self, name: &'a String) -> &'a String {
        self.renames.get(name).unwrap_or(name)
    }

    /// Whether the compiled columns are as they were. `current` is the table after the change.
    pub(crate) fn spares(&self, compiled: &Table, current: Option<&Table>) -> bool {
        !self.is_opaque
            && compiled.columns.iter().all(|old| {
                let new =
                    current.and_then(|table| table.columns.iter().find(|c| c.name == old.name));
                let is_alike = new
                    .is_some_and(|new| new.native == old.native && new.collation == old.collation);
                !self.dropped.contains(&old.name)
                    && !self.renames.contains_key(&old.name)
                    && (is_alike || !self.redefined.contains(&old.name))
            })
    }

    pub(crate) fn change_from(&self, before: &Table) -> Change {
        // Altering a target twice must do no harm, so a name may mean only one column.
        let is_reused = |name: &String| before.position(name).is_some();
        let is_plain = !self.renames.values().chain(&self.added).any(is_reused);
        let is_known = |name: &String| is_reused(name) || self.added.contains(name);
        let has_no_strangers = self.renames.keys().chain(&self.redefined).all(is_known);
        // The catalog's columns may have other names again.
        let renames = (is_plain && self.is_current).then(|| self.renames.clone());
        Change {
            before: before.clone(),
            is_exact: renames.is_some() && has_no_strangers && !self.is_opaque,
            renames: renames.unwrap_or_default(),
        }
    }
}

impl std::fmt::Display for Alteration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lists = [
            ("added", &self.added),
            ("dropped", &self.dropped),
            ("redefined", &self.redefined),
        ];
        let parts = lists
            .into_iter()
            .flat_map(|(verb, names)| names.iter().map(move |name| format!("{verb} {name}")));
        let renames = self
            .renames
            .iter()
            .map(|(old, new)| format!("renamed {old} to {new}"));
        let opaque = self.is_opaque.then(|| "rewritten or replaced".to_owned());
        f.write_str(&Vec::from_iter(parts.chain(renames).chain(opaque)).join(", "))
    }
}
