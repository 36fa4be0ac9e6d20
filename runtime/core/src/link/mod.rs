//! Connections that are opened when needed, checked after a rest, and watched while they work.

mod watch;

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::checkpoint::record::Xid;
use crate::checks::targets::Limit;
use crate::connector::{Connection, Connector, Purpose, Verb};
use crate::database::Home;
use crate::endpoint::Endpoint;
use crate::plan::Database;
use crate::schema::{Column, Type};
use crate::{Error, Result};

/// A connection that has been idle for this long is checked before it is used.
const IDLE: Duration = Duration::from_secs(1);
/// For all of a URL's hosts together. Each has its own `connectTimeout`.
const LONGEST_CONNECT: Duration = Duration::from_secs(300);

/// A database, and the way to it.
#[derive(Clone)]
pub struct Remote {
    pub database: Database,
    pub connector: &'static dyn Connector,
    pub endpoint: Endpoint,
}

impl Remote {
    pub async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let connection = self.connect_unwatched(purpose).await?;
        let watched = watch::watched(connection, self, purpose);
        within(self.endpoint.patience, watched).await
    }

    /// The database that the URL names, or that replaces it.
    pub fn database_name(&self) -> Option<String> {
        let endpoint = &self.endpoint;
        match self.database.home() {
            Home::Fixed => None,
            Home::Path => endpoint.database_name(),
            Home::Property(name) => endpoint.database.clone().or(endpoint.property(name)),
        }
    }

    pub fn logical_type(&self, column: &Column) -> Type {
        self.connector.logical_type(&self.database.familiar(column))
    }

    /// What `target` asks of values of type `source`, if it is to keep them as they are.
    pub fn limits(&self, source: &Type, target: &Column) -> Vec<Limit> {
        let mut limits = self
            .connector
            .limits(source, &self.database.familiar(target));
        let has_no_empty = self
            .database
            .profile
            .as_ref()
            .is_some_and(|own| own.empty_is_null);
        if has_no_empty
            && matches!(
                source,
                Type::Text(_) | Type::Bytes(_) | Type::Opaque | Type::Any
            )
        {
            limits.push(Limit::NotEmpty);
        }
        limits
    }

    pub fn merges_texts(&self, column: &Column) -> bool {
        match &self.database.profile {
            Some(own) => own.merges_texts && matches!(self.logical_type(column), Type::Text(_)),
            None => self.connector.merges_texts(column),
        }
    }

    /// Takes a step in the life of an XA branch.
    pub async fn branch(&self, on: &mut dyn Connection, verb: Verb, xid: Xid) -> Result<()> {
        let xid = xid.to_string();
        match self.connector.branch_sql(verb, &xid) {
            Some(sql) => on.execute(&sql).await,
            None => on.branch(verb, &xid).await,
        }
    }

    async fn connect_unwatched(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let opening = self.connector.connect(self, purpose);
        let mut connection = within(LONGEST_CONNECT, opening).await?;
        within(
            self.endpoint.patience,
            connection.set_up(&self.database.session),
        )
        .await?;
        Ok(connection)
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work)
        .await
        .unwrap_or_else(|_| Err(Error::silence(limit)))
}

/// Where a connection rests between transactions.
pub struct ManagedConnection {
    /// The mutex only makes its holder `Sync`.
    resting: Option<(Mutex<Box<dyn Connection>>, Instant)>,
    patience: Duration,
}

impl ManagedConnection {
    pub fn to(remote: &Remote) -> Self {
        Self {
            resting: None,
            patience: remote.endpoint.patience,
        }
    }

    /// The resting connection if it still answers, or else a new one.
    pub async fn take(
        &mut self,
        connect: impl Future<Output = Result<Box<dyn Connection>>>,
    ) -> Result<Box<dyn Connection>> {
        if let Some((connection, since)) = self.resting.take()
            && let Ok(mut connection) = connection.into_inner()
            && (since.elapsed() < IDLE || within(self.patience, connection.ping()).await.is_ok())
        {
            return Ok(connection);
        }
        connect.await
    }

    /// The rows of a query about the server, with NULL as empty text.
    pub async fn ask(&mut self, remote: &Remote, sql: &str) -> Result<Vec<Vec<String>>> {
        let mut connection = self.take(remote.connect(Purpose::Read)).await?;
        let rows = connection.query(sql).await?.into_iter();
        self.put(connection);
        Ok(rows
            .map(|row| row.into_iter().map(Option::unwrap_or_default).collect())
            .collect())
    }

    /// Moves the resting connection, if there is one.
    pub fn hand_to(&mut self, other: &mut Self) {
        other.resting = self.resting.take().or(other.resting.take());
    }

    /// One that has failed is dropped instead, which rolls back whatever it was doing.
    pub fn put(&mut self, connection: Box<dyn Connection>) {
        self.resting = Some((Mutex::new(connection), Instant::now()));
    }
}

/// The pause before another try: a tenth of a second, doubling up to about six.
pub async fn back_off(failures: u32) {
    tokio::time::sleep(Duration::from_millis(50 << failures.min(7))).await;
}
