//! The connections that work on a sink's tables once their rows are there.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use sinkc_connector::database::{Connection, Purpose};
use sinkc_model::Result;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::database::SinkDatabase;

/// It opens up to `parallelism` of them, and lends them in the order in which they are asked for.
pub struct ConnectionPool<'a> {
    sink: &'a SinkDatabase,
    permits: Semaphore,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

pub struct Lease<'a> {
    pool: &'a ConnectionPool<'a>,
    /// Always one, until it is given back.
    connection: Vec<Box<dyn Connection>>,
    _permit: Option<SemaphorePermit<'a>>,
}

impl<'a> ConnectionPool<'a> {
    /// No other run of the job changes the tables until it is dropped.
    pub async fn open(sink: &'a SinkDatabase) -> Result<Self> {
        Ok(Self {
            sink,
            permits: Semaphore::new(sink.parallelism),
            idle: vec![sink.connect_in_turn().await?].into(),
        })
    }

    pub async fn take(&self) -> Result<Lease<'_>> {
        let permit = self.permits.acquire().await.ok();
        let idle = self.idle().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => self.sink.connect(Purpose::Write).await?,
        };
        Ok(Lease {
            pool: self,
            connection: vec![connection],
            _permit: permit,
        })
    }

    /// Leaves a connection for the next step, unless it may hold the run's locks.
    pub fn close(self) {
        if let Some(connection) = self.idle().pop().filter(|_| self.sink.fence.is_none()) {
            self.sink.spare().put(connection);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Box<dyn Connection>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Deref for Lease<'_> {
    type Target = dyn Connection;

    fn deref(&self) -> &Self::Target {
        &*self.connection[0]
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.connection[0]
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle().append(&mut self.connection);
    }
}

/// Starts them in their order, and ends at the first failure.
pub async fn run_all(tasks: Vec<BoxFuture<'_, Result<()>>>) -> Result<()> {
    FuturesUnordered::from_iter(tasks).try_collect().await
}
