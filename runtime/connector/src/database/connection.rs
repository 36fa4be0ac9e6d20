//! A connection to a database, in five parts beside the statements that all of them run. Its
//! caller alone decides when to begin, commit and roll back.

use std::collections::BTreeSet;

use async_trait::async_trait;
use sinkc_model::rows::Batch;
use sinkc_model::schema::Table;
use sinkc_model::schema::{ForeignKey, TableName, Type};
use sinkc_model::sql::{Binding, Statement, Stream};
use sinkc_model::{Error, Result};

use super::description::{Description, Descriptions};
use super::reload::TableReload;
use super::session::SqlSession;
use crate::buffer::RowBuffer;
use crate::commit::Verb;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Savepoint {
    Set,
    Release,
    Undo,
}

impl Savepoint {
    pub fn sql(self) -> &'static str {
        match self {
            Self::Set => "SAVEPOINT sinkc",
            Self::Release => "RELEASE SAVEPOINT sinkc",
            Self::Undo => "ROLLBACK TO SAVEPOINT sinkc",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    Alone,
}

/// One table has a foreign key to another.
#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    pub child: TableName,
    /// As it was asked about.
    pub parent: TableName,
}

pub trait Connection: Catalog + TableReader + TableWriter + TableReload + TwoPhase {}

impl<T: Catalog + TableReader + TableWriter + TableReload + TwoPhase> Connection for T {}

#[async_trait]
pub trait Catalog: SqlSession {
    async fn list_tables(&mut self) -> Result<Vec<TableName>>;

    /// Missing parts of the name are the connection's defaults.
    async fn describe_table(&mut self, name: &TableName) -> Result<Option<Description>>;

    /// The same for many, which a connector may do at once.
    async fn describe_tables(&mut self, names: &BTreeSet<TableName>) -> Result<Descriptions> {
        let mut found = Descriptions::new();
        for name in names {
            if let Some(description) = self.describe_table(name).await? {
                found.insert(name.clone(), description);
            }
        }
        Ok(found)
    }

    /// Empty if the table has none, and `None` if there is no such table.
    async fn comment_on(&mut self, name: &TableName) -> Result<Option<String>> {
        let found = self.describe_table(name).await?;
        Ok(found.map(|found| found.table.comment.unwrap_or_default()))
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Description>;

    /// Whether the schema or database that would hold this table exists.
    async fn has_namespace(&mut self, name: &TableName) -> Result<bool>;

    /// Adds the facts that only a migration needs, as far as it knows them.
    async fn add_details(&mut self, _: &mut [&mut Table]) -> Result<()> {
        Ok(())
    }

    /// The views, triggers, routines and the like beside these tables, each in a few words.
    async fn other_objects(&mut self, _: &[TableName]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The foreign keys that point at any of these tables, which must exist.
    async fn references_to(&mut self, _parents: &[TableName]) -> Result<Vec<Reference>> {
        Ok(Vec::new())
    }
}

#[async_trait]
pub trait TableReader: SqlSession {
    /// Checks queries, and takes their locks, without reading a row.
    async fn probe(&mut self, selects: &[String]) -> Result<()> {
        let probes = Vec::from_iter(selects.iter().map(|select| without_rows(select)));
        self.query_each(&probes, &mut Vec::new()).await
    }

    /// Makes all later reads see one moment, and probes these queries in it. Returns what other
    /// connections pass as `shared` to see the same moment, where the database can do that.
    async fn open_snapshot(
        &mut self,
        _shared: Option<&str>,
        selects: &[String],
    ) -> Result<Option<String>> {
        self.probe(selects).await.map(|()| None)
    }

    /// Where a snapshot cannot be shared, keeps the tables that these queries read from changing
    /// until the session ends. False if it cannot.
    async fn hold_writes(&mut self, _selects: &[String]) -> Result<bool> {
        Ok(false)
    }

    /// Ids of the other sessions' transactions that may yet commit rows, with values that they
    /// have drawn already. `None` if it cannot see them all.
    async fn open_transactions(&mut self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// For each table, predicates that divide it by its storage into at most so many parts, within one
    /// snapshot. A table that is not worth that or cannot be divided so has none.
    async fn physical_splits(&mut self, tables: &[(&TableName, u64)]) -> Result<Vec<Vec<String>>> {
        Ok(vec![Vec::new(); tables.len()])
    }

    async fn read(&mut self, read: &Read<'_>, buffer: &mut RowBuffer) -> Result<()>;
}

#[async_trait]
pub trait TableWriter: SqlSession {
    /// Has the server round a value where it would otherwise refuse it.
    async fn allow_rounding(&mut self) -> Result<()> {
        Ok(())
    }

    /// Turns triggers and rules off for this connection.
    async fn skip_triggers(&mut self) -> Result<()> {
        Err(Error::config(
            "this database cannot skip its triggers. Set target_triggers to FIRE, or drop them",
        ))
    }

    /// The fastest stream that can load these columns, if any.
    async fn stream_for(&mut self, _: &[Binding]) -> Result<Option<Stream>> {
        Ok(None)
    }

    /// Runs the statement for all the rows, and returns how many it matched or wrote.
    async fn write(&mut self, sql: &Statement, columns: &[Binding], rows: &Batch) -> Result<u64>;

    /// False if the open transaction can have none.
    async fn savepoint(&mut self, step: Savepoint) -> Result<bool> {
        self.execute(step.sql()).await.map(|()| true)
    }

    /// Lets the rows of this transaction break these foreign keys for now.
    async fn defer_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        Ok(())
    }

    /// Fails unless the keys that were deferred hold.
    async fn check_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        Ok(())
    }
}

/// Prepared transactions, and the locks by which a run's sessions are found.
#[async_trait]
pub trait TwoPhase: SqlSession {
    /// For a connector that has no [`Connector::branch_sql`].
    async fn branch(&mut self, _: Verb, _xid: &str) -> Result<()> {
        Err(Error::failed("the database has no XA"))
    }

    /// Waits for a lock that means nothing to the database, and holds it until the session ends.
    async fn lock(&mut self, _name: u64, _: Sharing) -> Result<()> {
        Ok(())
    }

    /// The sessions that share such a lock.
    async fn sharers(&mut self, _name: u64) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }

    /// False if it has no XA. Fails, with the remedy, if it cannot prepare and recover so many.
    async fn can_prepare(&mut self, _branches: usize) -> Result<bool> {
        Ok(false)
    }

    /// The ids of the prepared branches that this connection could commit.
    async fn prepared(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

pub fn without_rows(select: &str) -> String {
    format!("SELECT 1 FROM ({select}) probe LIMIT 0")
}

pub struct Read<'a> {
    pub sql: &'a str,
    pub types: &'a [Type],
    /// The job also writes to the database that it reads.
    pub shares_database: bool,
}
