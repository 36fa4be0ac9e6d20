//! A source's connections, and the snapshot that they share.
//!
//! A snapshot keeps its locks. If DDL waits for those of one reader and another reader waits behind
//! that DDL, no server sees the deadlock, so readers give up on a lock instead.

use std::slice;

use crate::Result;
use crate::connector::{Connection, Purpose};
use crate::link::Remote;
use crate::schema::TableName;

pub struct Server {
    pub remote: Remote,
    pub identity: String,
    snapshot: Option<String>,
    /// The query that reads each table.
    selects: Vec<String>,
    /// Connections inside the snapshot that no reader is using.
    pub idle: Vec<Box<dyn Connection>>,
}

impl Server {
    pub(super) async fn open(remote: Remote) -> Result<Self> {
        let mut connection = remote.connect(Purpose::Read).await?;
        Ok(Self {
            remote,
            identity: connection.server_identity().await?,
            snapshot: None,
            selects: Vec::new(),
            idle: vec![connection],
        })
    }

    pub(super) async fn try_reading(&mut self, name: &TableName, select: String) -> Result<()> {
        let outcome = self.idle[0].probe(slice::from_ref(&select)).await;
        outcome.map_err(|error| error.within(name))?;
        self.selects.push(select);
        Ok(())
    }

    /// Returns whether so many readers will all see one moment.
    pub(super) async fn open_snapshot(&mut self, readers: usize) -> Result<bool> {
        // It has been idle while the targets were prepared.
        let mut first = self.idle.remove(0);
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
        (self.snapshot, self.idle) = (snapshot, vec![first]);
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
        self.idle = readers;
        Ok(true)
    }

    /// Replaces its connections by so many that are in no snapshot.
    pub async fn open_readers(&mut self, count: usize) -> Result<()> {
        self.idle.clear();
        for _ in 0..count {
            self.idle
                .push(self.impatient().connect(Purpose::Read).await?);
        }
        Ok(())
    }

    /// A connection inside the snapshot. Several can be opened at once.
    pub fn reader(&mut self) -> impl Future<Output = Result<Box<dyn Connection>>> + use<> {
        let (idle, remote) = (self.idle.pop(), self.impatient());
        let (snapshot, selects) = (self.snapshot.clone(), self.selects.clone());
        async move {
            if let Some(connection) = idle {
                return Ok(connection);
            }
            let mut connection = remote.connect(Purpose::Read).await?;
            connection
                .open_snapshot(snapshot.as_deref(), &selects)
                .await?;
            Ok(connection)
        }
    }

    /// The same database, with sessions that give up on a lock.
    fn impatient(&self) -> Remote {
        let mut remote = self.remote.clone();
        let database = &mut remote.database;
        database.session.extend(database.limit_lock_waits.clone());
        remote
    }
}
