//! One connection's transactions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sinkc_connector::async_trait;
use sinkc_connector::command::Command;
use sinkc_connector::commit::Verb;
use sinkc_connector::database::{Connection, ManagedConnection, Purpose};
use sinkc_connector::sink::{SetAside, SinkWriter};
use sinkc_model::bad_row::BadRow;
use sinkc_model::checkpoint::{Record, Xid};
use sinkc_model::database::{Commits, lists};
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::Batch;
use sinkc_model::schema::{ForeignKey, TableName};
use sinkc_model::{Error, Result};

use super::apply::Applier;
use super::cascade::Cascader;
use super::counters::Counters;
use super::database::SinkDatabase;
use super::spellings::Spellings;
use super::table::SinkTable;
use crate::checkpoints::prepare_branch;

pub struct SqlWriter {
    sink: Arc<SinkDatabase>,
    has_rivals: bool,
    resting: ManagedConnection,
    /// The connection, while it has a transaction open or prepared. Closing it rolls an open one back.
    transaction: Option<Box<dyn Connection>>,
    spellings: Spellings,
    counters: Counters,
    /// The open transaction has deleted the targets' old rows.
    has_replaced: bool,
}

impl SqlWriter {
    pub fn new(sink: &Arc<SinkDatabase>, has_rivals: bool) -> Self {
        Self {
            sink: Arc::clone(sink),
            has_rivals,
            resting: ManagedConnection::to(&sink.remote),
            transaction: None,
            spellings: Spellings::default(),
            counters: Counters::default(),
            has_replaced: false,
        }
    }

    async fn connection(&mut self) -> Result<Box<dyn Connection>> {
        let (sink, has_rivals) = (&self.sink, self.has_rivals);
        let connect = async {
            let mut connection = sink.connect(Purpose::Write).await?;
            let limit = sink.jdbc.database.limit_lock_waits.as_ref();
            // Where no older process can be expelled, one may prepare a branch after the recovery.
            let may_wait = has_rivals || !sink.jdbc.database.has_locks;
            if let Some(limit) = limit.filter(|_| may_wait && sink.fence.is_some()) {
                connection.execute(limit).await?;
            }
            for sql in BTreeSet::from_iter(sink.targets.iter().flat_map(|own| &own.set_up)) {
                let created = connection.execute(sql).await;
                created.map_err(|error| error.within(sql))?;
            }
            Ok(connection)
        };
        self.resting
            .take(connect)
            .await
            .map_err(|error| error.within(&sink.id))
    }

    fn open(&mut self) -> Result<(&SinkDatabase, &mut dyn Connection)> {
        match &mut self.transaction {
            Some(connection) => Ok((&self.sink, &mut **connection)),
            None => Err(not_open()),
        }
    }

    /// What is left to do in the transaction once it has all its rows.
    async fn conclude(&mut self) -> Result<()> {
        let connection = self.transaction.as_deref_mut().ok_or_else(not_open)?;
        if std::mem::take(&mut self.has_replaced) {
            self.sink.check_outsiders(connection).await?;
        }
        self.spellings.check(&self.sink, connection).await?;
        self.counters.advance(&self.sink, connection).await
    }

    fn rest(&mut self) {
        self.transaction
            .take()
            .into_iter()
            .for_each(|connection| self.resting.put(connection));
    }
}

fn not_open() -> Error {
    Error::failed("no transaction is open")
}

fn foreign_keys(sink: &SinkDatabase, tables: &[usize]) -> Vec<(TableName, ForeignKey)> {
    let mut keys = Vec::new();
    for SinkTable {
        mapping,
        foreign_keys,
        member_keys,
        ..
    } in tables.iter().map(|at| &sink.targets[*at])
    {
        let own = foreign_keys
            .iter()
            .map(|key| (mapping.name.clone(), key.clone()))
            .chain(member_keys.iter().cloned());
        keys.extend(own.filter(|key| !keys.contains(key)).collect::<Vec<_>>());
    }
    keys
}

#[async_trait]
impl SinkWriter for SqlWriter {
    async fn connect(&mut self) -> Result<()> {
        let connection = self.connection().await?;
        self.resting.put(connection);
        Ok(())
    }

    async fn begin(&mut self, branch: Option<Xid>) -> Result<()> {
        if branch.is_some() && self.sink.jdbc.database.commits == Commits::EachStatement {
            self.sink
                .targets
                .iter()
                .try_for_each(SinkTable::check_unseen_rows)?;
        }
        let mut connection = self.connection().await?;
        match branch {
            Some(xid) => {
                self.sink
                    .remote
                    .branch(&mut *connection, Verb::Start, xid)
                    .await?
            }
            None => connection.begin().await?,
        }
        for sql in self.sink.targets.iter().flat_map(|own| &own.defer_keys) {
            connection.execute(sql).await?;
        }
        self.transaction = Some(connection);
        Ok(())
    }

    async fn write(
        &mut self,
        table: usize,
        rows: &Batch,
        bad: &[BadRow],
        set_aside: &mut SetAside,
    ) -> Result<()> {
        self.counters.note(&self.sink, table, rows);
        self.sink.targets[table]
            .bytes
            .fetch_add(rows.bytes().len(), Relaxed);
        let (sink, connection) = self.open()?;
        let mut applier = Applier {
            sink,
            target: &sink.targets[table],
            connection,
            set_aside,
        };
        for row in bad {
            applier.set_aside(row).await?;
        }
        applier.apply(rows).await
    }

    async fn run(&mut self, command: &Command, set_aside: &SetAside) -> Result<()> {
        let (sink, spellings) = (&*self.sink, &mut self.spellings);
        let connection = self.transaction.as_deref_mut().ok_or_else(not_open)?;
        match command {
            Command::Replace(_) => {
                self.has_replaced = true;
                sink.delete_old_rows(connection).await
            }
            Command::Truncate(table) => sink.truncate(*table, connection).await,
            Command::Delete(table, ranges) => sink.delete_ranges(*table, ranges, connection).await,
            Command::Cascade(cascade) => {
                let has_bad_rows = set_aside.in_sink.load(Relaxed) > 0;
                Cascader {
                    sink,
                    connection,
                    spellings,
                    cascade,
                    has_bad_rows,
                }
                .run()
                .await?;
                if spellings.is_full() {
                    spellings.check(sink, connection).await?;
                }
                Ok(())
            }
        }
    }

    async fn defer_foreign_keys(&mut self, tables: &[usize]) -> Result<()> {
        let (sink, connection) = self.open()?;
        connection
            .defer_foreign_keys(&foreign_keys(sink, tables))
            .await
    }

    async fn check_foreign_keys(&mut self, tables: &[usize]) -> Result<()> {
        let (sink, connection) = self.open()?;
        connection
            .check_foreign_keys(&foreign_keys(sink, tables))
            .await
    }

    async fn commit(&mut self) -> Result<()> {
        self.conclude().await?;
        let (sink, connection) = self.open()?;
        let Err(error) = connection.commit().await else {
            self.rest();
            return Ok(());
        };
        // Some drivers report a lost reply as an error of the server's. Class 40 is a rollback.
        let database = &sink.jdbc.database;
        let is_vague = database.profile.is_some()
            && database.is_transient(&error)
            && !database.is_lock_wait(&error)
            && !lists("40*", &error);
        Err(if is_vague {
            Error {
                kind: ErrorKind::Disconnected,
                ..error
            }
        } else {
            error
        })
    }

    async fn prepare(&mut self, branch: Xid) -> Result<()> {
        self.conclude().await?;
        let (sink, connection) = self.open()?;
        prepare_branch(&sink.remote, connection, branch).await
    }

    async fn resolve(&mut self, branch: Xid, verb: Verb) -> Result<bool> {
        // It has tried already, and its answer proved nothing.
        let Ok((sink, connection)) = self.open() else {
            return Ok(false);
        };
        sink.remote.branch(connection, verb, branch).await?;
        self.rest();
        Ok(true)
    }

    async fn commit_with(&mut self, old: &Record, new: &Record) -> Result<bool> {
        self.conclude().await?;
        let (sink, connection) = self.open()?;
        let fence = sink
            .fence
            .as_ref()
            .ok_or_else(|| Error::failed("the run is not stored"))?;
        let is_swapped = fence.commit_with(connection, old, new).await?;
        self.rest();
        Ok(is_swapped)
    }
}

impl Drop for SqlWriter {
    fn drop(&mut self) {
        if self.sink.fence.is_none() {
            self.resting.hand_to(&mut self.sink.spare());
        }
    }
}
