//! Tells a server that has stopped answering from one that is busy. No statement has a time limit:
//! while one is silent, a second connection asks the server what the first is doing.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use async_trait::async_trait;
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::Batch;
use sinkc_model::schema::Table;
use sinkc_model::schema::{ForeignKey, TableName};
use sinkc_model::sql::Syntax;
use sinkc_model::sql::{Binding, Statement, Stream};
use sinkc_model::{Error, Result};

use super::connection::{
    Catalog, Connection, Read, Reference, Savepoint, Sharing, TableReader, TableWriter, TwoPhase,
};
use super::connector::{Purpose, Remote, within};
use super::description::{Description, Descriptions};
use super::loading::Loading;
use super::reload::{Swap, TableReload};
use super::session::{SqlSession, TextRows};
use crate::buffer::RowBuffer;
use crate::commit::Verb;
use crate::endpoint::Endpoint;
use crate::waits::{Cause, announced, waiting_for};

const GLANCE: Duration = Duration::from_millis(500);
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

impl Remote {
    pub async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        let mut connection = self.opening(self.connect_unwatched(purpose)).await?;
        if let Some(open) = self.loader.filter(|_| purpose != Purpose::Read) {
            connection = Box::new(Loading {
                inner: connection,
                loader: open(self)?,
            });
        }
        within(self.endpoint.patience, watched(connection, self, purpose)).await
    }

    /// Announces the opening of a connection if that takes long.
    pub async fn opening<T>(&self, work: impl Future<Output = T>) -> T {
        waiting_for(|| format!("a connection to {}", self.server_name()), work).await
    }

    /// For a short exchange on a connection that has no watchdog, such as one for replication.
    pub async fn promptly<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let obstacle = || format!("{}, which does not answer", self.server_name());
        waiting_for(obstacle, within(self.endpoint.patience, work)).await
    }

    /// For a long one. Returns once no answer will come to this session of this server.
    pub async fn silence_of(&self, server: String, session: u64) -> Error {
        let watchdog = Watchdog {
            remote: self.clone(),
            purpose: Purpose::Read,
            server,
            session: Some(session),
        };
        watchdog.alarm(session, || false).await;
        Error::silence(self.endpoint.patience)
    }

    pub fn server_name(&self) -> String {
        let place = Endpoint::place(&self.endpoint.url);
        format!(
            "the server at {}",
            place.split(['?', ';']).next().unwrap_or_default()
        )
    }

    /// Asks the server what one of its sessions is waiting for.
    pub async fn cause_of_wait(&self, purpose: Purpose, session: u64) -> Cause {
        let ask = async {
            self.connect_unwatched(purpose)
                .await?
                .blocker_of(session)
                .await
        };
        let server = self.server_name();
        match within(PROBE_PATIENCE, ask).await {
            Ok(Some(blocker)) => Cause::Obstacle(format!("{blocker}, on {server}")),
            Err(error) if error.kind == ErrorKind::Disconnected => {
                Cause::Obstacle(format!("{server}, which does not answer"))
            }
            _ => Cause::Work(format!("{server} to finish a statement")),
        }
    }
}

async fn watched(
    mut inner: Box<dyn Connection>,
    remote: &Remote,
    purpose: Purpose,
) -> Result<Box<dyn Connection>> {
    if !remote.connector.is_concurrent() {
        return Ok(inner);
    }
    let watchdog = Watchdog {
        remote: remote.clone(),
        purpose,
        session: inner.session().await?,
        server: inner.server_identity().await?,
    };
    Ok(Box::new(Watched { inner, watchdog }))
}

struct Watchdog {
    remote: Remote,
    purpose: Purpose,
    server: String,
    /// `None` if the server cannot be asked about it.
    session: Option<u64>,
}

/// Notes that a future was woken, which means that bytes have moved.
struct Pulse {
    beats: Arc<AtomicU64>,
    task: Waker,
}

impl Wake for Pulse {
    fn wake(self: Arc<Self>) {
        self.beats.fetch_add(1, Relaxed);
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
        let (mut work, beats) = (pin!(work), Arc::new(AtomicU64::new(0)));
        let work = poll_fn(|context| {
            let (beats, task) = (Arc::clone(&beats), context.waker().clone());
            let waker = Arc::new(Pulse { beats, task }).into();
            work.as_mut().poll(&mut Context::from_waker(&waker))
        });
        let [alarm_saw, log_saw] = [0, 0].map(AtomicU64::new);
        let has_moved = |seen: &AtomicU64| {
            let now = beats.load(Relaxed);
            seen.swap(now, Relaxed) != now || is_excused()
        };
        let cause = || async {
            // Sending the request counts as moving, so the last moment decides.
            has_moved(&log_saw);
            tokio::time::sleep(GLANCE).await;
            match self.session {
                _ if has_moved(&log_saw) => None,
                Some(session) => Some(self.remote.cause_of_wait(self.purpose, session).await),
                None => Some(Cause::Work(format!(
                    "{} to finish a statement",
                    self.remote.server_name()
                ))),
            }
        };
        let work = announced(work, cause);
        let Some(session) = self.session else {
            return tokio::select! {
                biased;
                outcome = work => outcome,
                () = self.outage(|| has_moved(&alarm_saw)) => Err(Error::silence(self.remote.endpoint.patience)),
            };
        };
        let probe = tokio::select! {
            biased;
            outcome = work => return outcome,
            probe = self.alarm(session, || has_moved(&alarm_saw)) => probe,
        };
        let patience = self.remote.endpoint.patience;
        if let Some(mut probe) = probe {
            // Its locks would be in the way of another try.
            let _ = within(patience, probe.end_session(session)).await;
        }
        Err(Error::silence(patience))
    }

    /// For a server that cannot be asked about a session. Returns once it has twice in a row not
    /// answered another connection either.
    async fn outage(&self, has_moved: impl Fn() -> bool) {
        let (patience, mut failures) = (self.remote.endpoint.patience, 0);
        // It is kept, since a login may be slow, or ask a person.
        let mut probe = None;
        while failures < 2 {
            tokio::time::sleep(patience / 2).await;
            let ask = async {
                let mut connection = match probe.take() {
                    Some(connection) => connection,
                    None => self.remote.connect_unwatched(self.purpose).await?,
                };
                connection.ping().await.map(|()| probe = Some(connection))
            };
            let is_silent = !has_moved()
                && (within(patience, Box::pin(ask)).await)
                    .is_err_and(|error| error.kind == ErrorKind::Disconnected)
                && !has_moved();
            failures = if is_silent { failures + 1 } else { 0 };
        }
    }

    /// Returns once no answer will come, with a new connection if the server still takes one.
    async fn alarm(
        &self,
        session: u64,
        has_moved: impl Fn() -> bool,
    ) -> Option<Box<dyn Connection>> {
        let patience = self.remote.endpoint.patience;
        // A reader's probe may be sent to any of several replicas.
        let most_strangers = if self.purpose == Purpose::Read { 10 } else { 2 };
        let (mut was_idle, mut strangers) = (false, 0);
        loop {
            tokio::time::sleep(patience / 2).await;
            let answer = match has_moved() {
                true => Ok(Answer::Working),
                false => within(patience, Box::pin(self.probe(session))).await,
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

    async fn probe(&self, session: u64) -> Result<Answer> {
        let mut probe = self.remote.connect_unwatched(self.purpose).await?;
        Ok(if probe.server_identity().await? != self.server {
            Answer::Stranger
        } else if probe.is_working_for(session).await? {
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
    fn query(sql: &str) -> TextRows;
    fn query_each(queries: &[String], results: &mut Vec<TextRows>) -> ();
    fn ping() -> ();
    fn begin() -> ();
    fn commit() -> ();
    fn roll_back() -> ();
    fn session() -> Option<u64>;
    fn is_working_for(session: u64) -> bool;
    fn blocker_of(session: u64) -> Option<String>;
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
    fn add_details(tables: &mut [&mut Table]) -> ();
    fn other_objects(tables: &[TableName]) -> Vec<String>;
    fn references_to(parents: &[TableName]) -> Vec<Reference>;
}

watch_each! { TableReader:
    fn probe(selects: &[String]) -> ();
    fn open_snapshot(shared: Option<&str>, selects: &[String]) -> Option<String>;
    fn hold_writes(selects: &[String]) -> bool;
    fn open_transactions() -> Option<Vec<String>>;
    fn physical_splits(tables: &[(&TableName, u64)]) -> Vec<Vec<String>>;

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

watch_each! { TableReload:
    fn swap_obstacle(tables: &[&Description], remakes_constraints: bool) -> Option<String>;
    fn create_staging(swap: &Swap, statements: &[String]) -> ();
    fn open_snapshots(database: Option<&str>) -> Option<Vec<String>>;
    fn swap(swaps: &[Swap], round: u32) -> ();
    fn delete_rows(tables: &[TableName], syntax: &Syntax) -> ();
}

watch_each! { TwoPhase:
    fn branch(verb: Verb, xid: &str) -> ();
    fn lock(name: u64, sharing: Sharing) -> ();
    fn sharers(name: u64) -> Vec<u64>;
    fn can_prepare(branches: usize) -> bool;
    fn prepared() -> Vec<String>;
}
