//! A source's connections, and the snapshot that they share.
//!
//! A snapshot keeps its locks. If DDL waits for those of one reader and another reader waits behind
//! that DDL, no server sees the deadlock, so readers give up on a lock instead.

use std::slice;
use std::sync::Arc;

use sinkc_connector::database::{Connection, Purpose, Remote};
use sinkc_model::Result;
use sinkc_model::error::ErrorKind;
use sinkc_model::schema::{Table, TableName};

#[derive(Clone)]
pub struct Server {
    pub remote: Remote,
    pub identity: String,
    snapshot: Option<String>,
    /// The query that reads each table.
    selects: Arc<Vec<String>>,
    /// Connections inside the snapshot that no reader is using.
    pub idle: Arc<tokio::sync::Mutex<Vec<Box<dyn Connection>>>>,
}

impl Server {
    pub(super) async fn open(remote: Remote) -> Result<Self> {
        let mut connection = remote.connect(Purpose::Read).await?;
        Ok(Self {
            remote,
            identity: connection.server_identity().await?,
            snapshot: None,
            selects: Arc::default(),
            idle: Arc::new(vec![connection].into()),
        })
    }

    /// Each query comes after the name of its table.
    pub(super) async fn try_reading(&mut self, tables: Vec<(&TableName, String)>) -> Result<()> {
        let (names, selects): (Vec<_>, Vec<_>) = tables.into_iter().unzip();
        let connection = &mut self.idle.lock().await[0];
        match connection.probe(&selects).await {
            // A server may parse them all before it runs the first, so only one by one do they show whose fault it is.
            Err(error) if error.kind != ErrorKind::Disconnected => {
                for (name, select) in names.iter().zip(&selects) {
                    let outcome = connection.probe(slice::from_ref(select)).await;
                    outcome.map_err(|error| error.within(name))?;
                }
            }
            outcome => outcome?,
        }
        self.selects = Arc::new(selects);
        Ok(())
    }

    /// Returns whether so many readers will all see one moment.
    pub(super) async fn open_snapshot(&mut self, readers: usize) -> Result<bool> {
        // It has been idle while the targets were prepared.
        let mut first = self.idle.lock().await.remove(0);
        if first.ping().await.is_err() {
            first = self.remote.connect(Purpose::Read).await?;
        }
        let mut snapshot = first.open_snapshot(None, &self.selects).await?;
        // PostgreSQL shows a table that was rewritten since a snapshot as empty, so the one that
        // counts is taken while the tables are locked already.
        if snapshot.is_some() {
            let mut second = self.impatient().connect(Purpose::Read).await?;
            snapshot = second.open_snapshot(None, &self.selects).await?;
            first = second;
        }
        (self.snapshot, *self.idle.lock().await) = (snapshot, vec![first]);
        Ok(
            readers == 1
                || self.snapshot.is_some()
                || self.open_snapshots_together(readers).await?,
        )
    }

    /// Opens one for each reader, while no table can change.
    async fn open_snapshots_together(&mut self, count: usize) -> Result<bool> {
        if self.remote.database.profile.is_some() {
            return Ok(false);
        }
        let (remote, mut readers) = (self.impatient(), Vec::new());
        for _ in 0..count {
            readers.push(remote.connect(Purpose::Read).await?);
        }
        let mut holder = remote.connect(Purpose::Read).await?;
        if !holder.hold_writes(&self.selects).await? {
            return Ok(false);
        }
        for reader in &mut readers {
            reader.open_snapshot(None, &[]).await?;
        }
        // It fails if the hold was lost meanwhile.
        holder.ping().await?;
        drop(holder);
        for reader in &mut readers {
            reader.probe(&self.selects).await?;
        }
        *self.idle.lock().await = readers;
        Ok(true)
    }

    /// Replaces its connections by so many that are in no snapshot.
    pub async fn open_readers(&self, count: usize) -> Result<()> {
        let mut idle = self.idle.lock().await;
        idle.clear();
        for _ in 0..count {
            idle.push(self.impatient().connect(Purpose::Read).await?);
        }
        Ok(())
    }

    /// A connection inside the snapshot. Several can be opened at once.
    pub(super) async fn reader(&self) -> Result<Box<dyn Connection>> {
        let idle = self.idle.lock().await.pop();
        if let Some(connection) = idle {
            return Ok(connection);
        }
        let mut connection = self.impatient().connect(Purpose::Read).await?;
        connection
            .open_snapshot(self.snapshot.as_deref(), &self.selects)
            .await?;
        Ok(connection)
    }

    /// The table as the catalog has it now.
    pub async fn live_table(&self, name: &TableName) -> Result<Option<Table>> {
        let found = self.idle.lock().await[0].describe_table(name).await?;
        Ok(found.map(|found| found.table))
    }

    /// The same database, with sessions that give up on a lock.
    fn impatient(&self) -> Remote {
        let mut remote = self.remote.clone();
        let database = &mut remote.database;
        database.session.extend(database.limit_lock_waits.clone());
        remote
    }
}
