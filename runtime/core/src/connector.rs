//! What the core needs from a protocol. A connector owns its URLs, catalog look-ups and cell
//! format; the core alone decides when to begin, commit and roll back.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use crate::cdc::{Capture, ChangeSource};
use crate::checks::targets::Limit;
use crate::checks::targets::interceptors::Interceptor;
use crate::link::Remote;
use crate::pipeline::RowCollector;
use crate::rows::Batch;
use crate::schema::{Column, ForeignKey, Table, TableName, Type};
use crate::sql::{Statement, Stream};
use crate::transcode::CellFormat;
use crate::value::Unfit;
use crate::{Error, Result};

#[async_trait]
pub trait Connector: Sync {
    fn name(&self) -> &'static str;

    fn cells(&self) -> &'static CellFormat;

    /// What follows `jdbc:` in its URLs.
    fn schemes(&self) -> &'static [&'static str];

    /// Fails with [`crate::error::ErrorKind::NoDatabase`] if only the database is missing.
    async fn connect(&self, remote: &Remote, purpose: Purpose) -> Result<Box<dyn Connection>>;

    fn logical_type(&self, column: &Column) -> Type;

    /// What `target` asks of values of type `source`, if it is to keep them as they are.
    fn limits(&self, source: &Type, target: &Column) -> Vec<Limit> {
        Limit::between(source, &self.logical_type(target))
    }

    /// Whether the column takes different texts, such as `a` and `A`, for the same.
    fn merges_texts(&self, _: &Column) -> bool {
        false
    }

    /// The text of a cell that it read, for a message.
    fn show_read(&self, ty: &Type, cell: &[u8]) -> String;

    /// The text of a cell that it is to write, for a check or a message.
    fn show_written<'a>(&self, ty: &Type, cell: &'a [u8]) -> Cow<'a, str> {
        self.show_read(ty, cell).into()
    }

    /// The text of a key that it read, if a literal with that text means just that key.
    fn key_text(&self, ty: &Type, cell: &[u8]) -> Option<String>;

    /// A step in the life of an XA branch, whose id needs no escaping. `None` if that takes no SQL.
    fn branch_sql(&self, _: Verb, _xid: &str) -> Option<String> {
        None
    }

    /// `None` if the database has no log of changes.
    fn log(&self, _: Capture) -> Option<Box<dyn ChangeSource>> {
        None
    }

    /// Whether a connection that was opened to inspect is as good as one that was opened to write.
    fn writes_as_it_inspects(&self) -> bool {
        false
    }

    /// Whether several connections can work on one database at once.
    fn is_concurrent(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    /// To look at targets, creating nothing.
    Inspect,
    Write,
    /// To create the endpoint's database, so from outside it.
    CreateDatabase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Start,
    Prepare,
    Commit,
    RollBack,
}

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

#[async_trait]
pub trait Connection: Send {
    /// The first call: runs the statements that every session of the dialect starts with.
    async fn set_up(&mut self, statements: &[String]) -> Result<()> {
        for statement in statements {
            self.execute(statement).await?;
        }
        Ok(())
    }

    /// Runs one or more statements.
    async fn execute(&mut self, sql: &str) -> Result<()>;

    /// Runs them in a transaction of their own.
    async fn execute_together(&mut self, statements: &[String]) -> Result<()> {
        self.begin().await?;
        for statement in statements {
            self.execute(statement).await?;
        }
        self.commit().await
    }

    /// Runs one statement, and returns how many rows it matched.
    async fn modify(&mut self, sql: &str) -> Result<u64>;

    /// Runs a query with a small result, and returns its values as text.
    async fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>>;

    /// Fails unless the server still answers.
    async fn ping(&mut self) -> Result<()> {
        self.execute("SELECT 1").await
    }

    /// Checks queries, and takes their locks, without reading a row.
    async fn probe(&mut self, selects: &[String]) -> Result<()> {
        for select in selects {
            self.query(&without_rows(select)).await?;
        }
        Ok(())
    }

    /// Equal for two connections that reach the same tables by the same names.
    async fn server_identity(&mut self) -> Result<String>;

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

    /// The tables whose foreign keys point at this one.
    async fn referrers(&mut self, _: &TableName) -> Result<Vec<TableName>> {
        Ok(Vec::new())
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

    /// Predicates that divide a table by its storage, within one snapshot.
    async fn physical_splits(&mut self, _: &TableName, _parts: u64) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn read(&mut self, read: &Read<'_>, collector: &mut RowCollector) -> Result<()>;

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

    /// This, and setting or releasing a savepoint, may wait for the next request, which then fails
    /// in its place.
    async fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN").await
    }

    async fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT").await
    }

    async fn roll_back(&mut self) -> Result<()> {
        self.execute("ROLLBACK").await
    }

    /// False if the open transaction can have none.
    async fn savepoint(&mut self, step: Savepoint) -> Result<bool> {
        self.execute(step.sql()).await.map(|()| true)
    }

    /// For a connector that has no [`Connector::branch_sql`].
    async fn branch(&mut self, _: Verb, _xid: &str) -> Result<()> {
        Err(Error::failed("the database has no XA"))
    }

    /// Lets the rows of this transaction break these foreign keys for now.
    async fn defer_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        Ok(())
    }

    /// Fails unless the keys that were deferred hold.
    async fn check_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        Ok(())
    }

    /// What the server calls this connection. `None` where there is no server.
    async fn session(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// False if the session is gone, or waits for its client.
    async fn is_working_for(&mut self, _session: u64) -> Result<bool> {
        Ok(true)
    }

    /// Asks the server to end it, if it is still there.
    async fn end_session(&mut self, _session: u64) -> Result<()> {
        Ok(())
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
    pub has_deferrable_primary_key: bool,
    /// The columns that a unique index compares otherwise than their types say, each with the clause
    /// that makes a query compare it so.
    pub loose_columns: BTreeMap<String, String>,
    pub interceptors: Vec<Interceptor>,
    /// It may have triggers that this user cannot see.
    pub hides_triggers: bool,
    /// A rollback leaves its rows as they are.
    pub ignores_rollback: bool,
    /// The columns that take a value only when a statement overrides their counter.
    pub identity_columns: Vec<String>,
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

pub struct Read<'a> {
    pub sql: &'a str,
    pub types: &'a [Type],
    /// The job also writes to the database that it reads.
    pub shares_database: bool,
}

/// A column of the rows being written, and where it goes.
#[derive(Debug, Clone)]
pub struct Binding {
    pub name: String,
    /// The type that its cells were encoded as.
    pub ty: Type,
    /// `None` under the sink's own query, whose target is unknown.
    pub target: Option<TargetColumn>,
}

#[derive(Debug, Clone)]
pub struct TargetColumn {
    pub ty: Type,
    pub cast: String,
    pub generated: bool,
    pub identity: bool,
}

impl Binding {
    pub fn target_type(&self) -> Option<&Type> {
        self.target.as_ref().map(|target| &target.ty)
    }

    /// Whether its cells must reach the server as bytes, which no character set may touch.
    pub fn is_binary(&self) -> bool {
        matches!(self.ty, Type::Bytes(_)) || self.target_type().unwrap_or(&self.ty).is_binary()
    }

    /// A value that the server would alter or misread, refused as the server should have.
    pub fn refuse(&self, reason: Unfit) -> Error {
        Error::rejected(
            crate::plan::UNFIT,
            format_args!("column {}: {reason}", self.name),
        )
    }

    pub fn is_written(&self) -> bool {
        !self.target.as_ref().is_some_and(|target| target.generated)
    }
}
