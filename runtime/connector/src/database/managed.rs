//! A connection that is opened when it is needed, and checked after a rest.

use std::sync::Mutex;
use std::time::Duration;

use sinkc_model::Result;
use tokio::time::Instant;

use super::connection::Connection;
use super::connector::{Purpose, Remote, within};

/// A connection that has been idle for this long is checked before it is used.
const IDLE: Duration = Duration::from_secs(1);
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
