//! Tells a server that has stopped answering from one that is busy. No statement has a time limit:
//! while one is silent, a second connection asks the server what the first is doing.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};

use async_trait::async_trait;
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::Batch;
use sinkc_model::schema::{ForeignKey, TableName};
use sinkc_model::sql::{Binding, Statement, Stream};
use sinkc_model::{Error, Result};

use super::connection::{
    Catalog, Connection, Read, Savepoint, Sharing, SqlSession, TableReader, TableWriter, TwoPhase,
};
use super::connector::{Purpose, Remote, within};
use super::description::{Description, Descriptions};
use crate::buffer::RowBuffer;
use crate::commit::Verb;

impl Remote {
    pub async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let connection = self.connect_unwatched(purpose).await?;
        let watched = watched(connection, self, purpose);
        within(self.endpoint.patience, watched).await
    }
}

async fn watched(
    mut inner: Box<dyn Connection>,
    remote: &Remote,
    purpose: Purpose,
) -> Result<Box<dyn Connection>> {
    let Some(session) = inner.session().await? else {
        return Ok(inner);
    };
    let watchdog = Watchdog {
        remote: remote.clone(),
        purpose,
        server: inner.server_identity().await?,
        session,
    };
    Ok(Box::new(Watched { inner, watchdog }))
}

struct Watchdog {
    remote: Remote,
    purpose: Purpose,
    server: String,
    session: u64,
}

/// Notes that a future was woken, which means that bytes have moved.
struct Pulse {
    has_beaten: Arc<AtomicBool>,
    task: Waker,
}

impl Wake for Pulse {
    fn wake(self: Arc<Self>) {
        self.has_beaten.store(true, Relaxed);
        self.task.wake_by_ref();
    }
}

impl Watchdog {
    /// While `is_excused` holds, the work waits for something other than the server.
    async fn watch<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        is_excused: impl Fn() -> bool,
    ) -> Result<T> {
        let (mut work, has_beaten) = (pin!(work), Arc::new(AtomicBool::new(false)));
        let work = poll_fn(|context| {
            let (has_beaten, task) = (Arc::clone(&has_beaten), context.waker().clone());
            let waker = Arc::new(Pulse { has_beaten, task }).into();
            work.as_mut().poll(&mut Context::from_waker(&waker))
        });
        let has_moved = || has_beaten.swap(false, Relaxed) || is_excused();
        let probe = tokio::select! {
            biased;
            outcome = work => return outcome,
            probe = self.alarm(&has_moved) => probe,
        };
        let patience = self.remote.endpoint.patience;
        if let Some(mut probe) = probe {
            // Its locks would be in the way of another try.
            let _ = within(patience, probe.end_session(self.session)).await;
        }
        Err(Error::silence(patience))
    }

    /// Returns once no answer will come, with a new connection if the server still takes one.
    async fn alarm(&self, has_moved: &impl Fn() -> bool) -> Option<Box<dyn Connection>> {
        let patience = self.remote.endpoint.patience;
        // A reader's probe may be sent to any of several replicas.
        let most_strangers = if self.purpose == Purpose::Read { 10 } else { 2 };
        let (mut was_idle, mut strangers) = (false, 0);
        loop {
            tokio::time::sleep(patience / 2).await;
            let answer = match has_moved() {
                true => Ok(Answer::Working),
                false => within(patience, Box::pin(self.probe())).await,
            };
            match if has_moved() {
                Ok(Answer::Working)
            } else {
                answer
            } {
                Ok(Answer::Idle(probe)) if was_idle => return Some(probe),
                Ok(Answer::Idle(_)) => was_idle = true,
                Ok(Answer::Stranger) if strangers + 1 == most_strangers => return None,
                Ok(Answer::Stranger) => strangers += 1,
                // Even a refusal shows that the server is there.
                Err(error) if error.kind == ErrorKind::Disconnected && error.code.is_none() => {
                    return None;
                }
                Ok(Answer::Working) | Err(_) => (was_idle, strangers) = (false, 0),
            }
        }
    }

    async fn probe(&self) -> Result<Answer> {
        let mut probe = self.remote.connect_unwatched(self.purpose).await?;
        Ok(if probe.server_identity().await? != self.server {
            Answer::Stranger
        } else if probe.is_working_for(self.session).await? {
            Answer::Working
        } else {
            Answer::Idle(probe)
        })
    }
}

/// What a new connection learns about the silent one.
enum Answer {
    Working,
    Idle(Box<dyn Connection>),
    /// It has reached another server, as after a restart or a failover.
    Stranger,
}

struct Watched {
    inner: Box<dyn Connection>,
    watchdog: Watchdog,
}

macro_rules! watch_each {
    ($part:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)* $(async $($own:tt)*)?) => {
        #[async_trait]
        impl $part for Watched {
            $(async fn $name(&mut self, $($argument: $type),*) -> Result<$result> {
                self.watchdog.watch(self.inner.$name($($argument),*), || false).await
            })*

            $(async $($own)*)?
        }
    };
}

watch_each! { SqlSession:
    fn execute(sql: &str) -> ();
    fn execute_together(statements: &[String]) -> ();
    fn modify(sql: &str) -> u64;
    fn query(sql: &str) -> Vec<Vec<Option<String>>>;
    fn ping() -> ();
    fn begin() -> ();
    fn commit() -> ();
    fn roll_back() -> ();
    fn session() -> Option<u64>;
    fn is_working_for(session: u64) -> bool;
    fn end_session(session: u64) -> ();

    async fn server_identity(&mut self) -> Result<String> {
        Ok(self.watchdog.server.clone())
    }
}

watch_each! { Catalog:
    fn list_tables() -> Vec<TableName>;
    fn describe_table(name: &TableName) -> Option<Description>;
    fn describe_tables(names: &BTreeSet<TableName>) -> Descriptions;
    fn comment_on(name: &TableName) -> Option<String>;
    fn describe_query(sql: &str) -> Description;
    fn has_namespace(name: &TableName) -> bool;
    fn referrers(name: &TableName) -> Vec<TableName>;
}

watch_each! { TableReader:
    fn probe(selects: &[String]) -> ();
    fn open_snapshot(shared: Option<&str>, selects: &[String]) -> Option<String>;
    fn hold_writes(selects: &[String]) -> bool;
    fn open_transactions() -> Option<Vec<String>>;
    fn physical_splits(name: &TableName, parts: u64) -> Vec<String>;

    async fn read(&mut self, read: &Read<'_>, buffer: &mut RowBuffer) -> Result<()> {
        let is_sending = buffer.is_sending();
        self.watchdog.watch(self.inner.read(read, buffer), is_sending).await
    }
}

watch_each! { TableWriter:
    fn allow_rounding() -> ();
    fn skip_triggers() -> ();
    fn stream_for(columns: &[Binding]) -> Option<Stream>;
    fn write(sql: &Statement, columns: &[Binding], rows: &Batch) -> u64;
    fn savepoint(step: Savepoint) -> bool;
    fn defer_foreign_keys(keys: &[(TableName, ForeignKey)]) -> ();
    fn check_foreign_keys(keys: &[(TableName, ForeignKey)]) -> ();
}

watch_each! { TwoPhase:
    fn branch(verb: Verb, xid: &str) -> ();
    fn lock(name: u64, sharing: Sharing) -> ();
    fn sharers(name: u64) -> Vec<u64>;
    fn can_prepare(branches: usize) -> bool;
    fn prepared() -> Vec<String>;
}
