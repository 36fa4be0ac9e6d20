//! What a catalog says of a table.

use std::collections::BTreeMap;

use serde::Deserialize;
use sinkc_model::schema::ForeignKey;
use sinkc_model::schema::{Table, TableName};

/// A table's schema, and facts about it that no lock file keeps.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub table: Table,
    pub estimated_rows: Option<u64>,
    /// For a query, the tables that its columns come from.
    pub origins: Vec<TableName>,
    /// It has rules or policies, or is a view, so only INSERT writes to it properly.
    pub needs_insert: bool,
    /// Reading it also reads tables that inherit from it.
    pub has_heirs: bool,
    /// The tables whose rows it shows: its heirs, its partitions, or those that it merges.
    pub members: Vec<TableName>,
    /// The foreign keys that those have of their own.
    pub member_keys: Vec<(TableName, ForeignKey)>,
    /// The tables whose partitions its foreign keys or theirs point at.
    pub partitioned_parents: Vec<TableName>,
    /// It is known that none of its foreign keys cascades or sets a value.
    pub has_passive_keys: bool,
    pub has_deferrable_primary_key: bool,
    /// What its primary key is dropped by. `None` if it cannot be.
    pub primary_key_name: Option<String>,
    /// The columns that a unique index compares otherwise than their types say, each with the clause
    /// that makes a query compare it so.
    pub loose_columns: BTreeMap<String, String>,
    pub interceptors: Vec<Interceptor>,
    /// It may have triggers that this user cannot see.
    pub hides_triggers: bool,
    /// Its server is set to store NULL for an empty text.
    pub nulls_empty: bool,
    /// A rollback leaves its rows as they are.
    pub ignores_rollback: bool,
    /// The columns that take a value only when a statement overrides their counter.
    pub identity_columns: Vec<String>,
    /// The Windows code pages of the columns that have one.
    pub code_pages: BTreeMap<String, u32>,
    /// For the columns that have their own, what makes a value compare as theirs do.
    pub operands: BTreeMap<String, String>,
    /// For each column, its type without a length. Text cast to that is checked, not cut, when it is
    /// assigned.
    pub casts: Vec<String>,
}

impl Description {
    /// Whether one of the unique keys that `is_it` picks may repeat until a commit.
    pub fn defers(&self, is_it: impl Fn(&[String]) -> bool) -> bool {
        let mut indexes = self.table.indexes.iter();
        self.has_deferrable_primary_key && is_it(&self.table.primary_key)
            || indexes.any(|index| index.deferrable && is_it(&index.columns))
    }
}

/// The tables that exist, by the names that they were asked for by.
pub type Descriptions = BTreeMap<TableName, Description>;

/// A trigger, a rule, a policy or whatever else may store something other than was sent.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Interceptor {
    /// As in "the trigger audit".
    pub name: String,
    pub on_insert: bool,
    pub on_update: bool,
    pub on_delete: bool,
    /// It can write only to other tables.
    pub spares_own_table: bool,
    /// It is off in a session that skips triggers, or on only there.
    pub can_be_skipped: bool,
    pub is_for_replicas: bool,
    /// It is a clause of the table that says what becomes of a row whose key is taken.
    pub resolves_conflicts: bool,
}

impl Interceptor {
    pub fn of_all_writes(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            on_insert: true,
            on_update: true,
            on_delete: true,
            ..Self::default()
        }
    }
}
