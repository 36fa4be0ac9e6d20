//! A target table as its writers see it: its statements, and what they must check.

use std::sync::atomic::AtomicUsize;

use sinkc_model::plan::JdbcPlan;
use sinkc_model::schema::{Column, ColumnDefault, ForeignKey, TableName, Type};
use sinkc_model::sql::{Binding, Statement, Template};
use sinkc_model::{Error, Result};

use crate::checks::keys::proof::Equality;
use crate::checks::keys::{KeyCheck, KeyFit, TableKey};
use crate::checks::targets::read_back::ReadBack;
use crate::checks::targets::values::NarrowColumn;
use crate::mapping::{TableMapping, WritePath};

#[derive(Clone)]
pub enum Counter {
    /// The statement finds it in the catalog.
    Found(Template),
    /// A sequence of MariaDB's, by its name as SQL.
    Named(String),
}

impl Counter {
    pub(super) fn of(jdbc: &JdbcPlan, sent: &Binding, column: &Column) -> Option<Self> {
        let is_number = sent.target_type().is_some_and(Type::is_number);
        match (&jdbc.statements.advance_counter, &column.default) {
            (Some(template), _) => {
                (column.auto_increment && is_number).then(|| Self::Found(template.clone()))
            }
            (None, Some(ColumnDefault::Dependent(sql))) if is_number => Some(Self::Named(
                sql.strip_prefix("nextval(")?.strip_suffix(')')?.to_owned(),
            )),
            _ => None,
        }
    }
}

pub struct SinkTable {
    pub mapping: TableMapping,
    pub path: WritePath,
    pub columns: Vec<Binding>,
    /// What to run for each kind of row.
    pub insert: Vec<Statement>,
    pub update: Vec<Statement>,
    pub delete: Vec<Statement>,
    /// A bulk load of one row may name the column that another statement only complains of.
    pub load: Option<Statement>,
    /// Writes a row that the table must not have yet.
    pub(super) plain_insert: Statement,
    /// What each connection must run before its first transaction.
    pub(super) set_up: Vec<String>,
    /// Its rows are merged from a staging table.
    pub(super) is_staged: bool,
    /// A loader takes its rows, and does best with many at once.
    pub(super) is_bulk: bool,
    /// The columns whose values are checked.
    pub narrow: Vec<NarrowColumn>,
    /// `None` if its rows cannot be found by a key.
    pub read_back: Option<ReadBack>,
    /// `None` if the key is proved unique, or need not be.
    pub key_check: Option<KeyCheck>,
    pub key_fit: KeyFit,
    /// The names of those that fire.
    pub interceptors: Vec<String>,
    /// Lets further unique keys repeat until a transaction commits, where the table allows it.
    pub defer_keys: Option<String>,
    /// Keys whose cells differ may be equal in the table.
    pub has_loose_key: bool,
    /// Rows with different keys can collide, so their order matters.
    pub has_other_unique_keys: bool,
    /// The columns of each, the primary key's included. One that is no plain list of columns has none.
    pub(super) unique_keys: Vec<Vec<String>>,
    pub foreign_keys: Vec<ForeignKey>,
    /// None of those changes its rows when a parent goes.
    pub(super) has_passive_keys: bool,
    /// As in its [`sinkc_connector::database::Description`].
    pub member_keys: Vec<(TableName, ForeignKey)>,
    pub partitioned_parents: Vec<TableName>,
    /// It takes a log's changes, and foreign keys point at it.
    pub is_referred_to: bool,
    pub ignores_rollback: bool,
    pub keys_are_pending: bool,
    /// What came of adding them, once that has been tried.
    pub(super) added_keys: tokio::sync::Mutex<Option<Result<()>>>,
    /// Of the rows that this attempt has written.
    pub(super) bytes: AtomicUsize,
    /// It started empty.
    pub is_fresh: bool,
    /// This run gives it all its rows, so its statistics are out of date.
    pub is_loaded: bool,
    /// The columns that draw on a counter which does not follow their values by itself.
    pub counters: Vec<(usize, Counter)>,
    /// For each column.
    pub equalities: Vec<Equality>,
}

impl SinkTable {
    /// `None` if its rows cannot be found by a key.
    pub fn key(&self) -> Option<TableKey<'_>> {
        Some(TableKey {
            mapping: &self.mapping,
            path: self.path,
            read_back: self.read_back.as_ref()?,
            fit: &self.key_fit,
            is_fresh: self.is_fresh,
        })
    }

    pub fn check_keys_by(&mut self, check: Option<KeyCheck>) {
        self.key_check = check;
        if self.inserts_are_new() {
            self.insert = vec![self.plain_insert.clone()];
        }
    }

    /// For rows that nothing can read until they are committed.
    pub(super) fn check_unseen_rows(&self) -> Result<()> {
        match self.inserts_are_new() {
            true => Err(Error::config(format!(
                "{}: its key is checked by reading rows back, and a prepared load shows none. Name the key \
                 in `primary_keys` if the last row is to win, or turn is_exactly_once off",
                self.mapping.label()
            ))),
            false => Ok(()),
        }
    }

    pub fn inserts_are_new(&self) -> bool {
        self.key_check
            .as_ref()
            .is_some_and(|own| own.inserts_are_new)
    }
}
