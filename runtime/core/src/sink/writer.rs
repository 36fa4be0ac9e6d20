//! One connection's worth of writing: buffering, transactions and retries.
//!
//! Rows stay buffered until they are committed, so a retry rolls back and sends all of them again.
//! An exactly-once writer keeps none, since its job restarts from the checkpoint instead.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::apply::Applier;
use super::part::{Part, size};
use super::pool::Message;
use super::{CommitMode, SinkDatabase};
use crate::checkpoint::record::Xid;
use crate::connector::{Connection, Purpose, Verb};
use crate::database::lists;
use crate::error::ErrorKind;
use crate::link::{ManagedConnection, back_off};
use crate::progress::Progress;
use crate::rows::{Batch, Op};
use crate::schema::{ForeignKey, TableName};
use crate::{Error, Result, log};

/// A transaction past this size is no longer kept for a retry.
const REPLAY_BYTES: usize = 16 << 20;
/// This many rows are flushed when the source pauses for this long.
const PAUSE: (usize, Duration) = (1000, Duration::from_millis(250));

/// Changes that alternate between tied tables are flushed after so many turns.
const MOST_PARTS: usize = 256;

pub struct Writer {
    sink: Arc<SinkDatabase>,
    progress: Arc<Progress>,
    /// When nothing is queued, and when something is.
    flush_bytes: [usize; 2],
    is_behind: bool,
    has_rivals: bool,
    link: ManagedConnection,
    /// It has tried to connect, whatever came of it.
    has_dialled: bool,
    /// The connection, while it has a transaction open.
    transaction: Option<Box<dyn Connection>>,
    opened: Instant,
    last_commit: Instant,
    branch: Option<Xid>,
    deferred: Vec<(TableName, ForeignKey)>,
    /// The first `sent` are in the open transaction.
    parts: Vec<Part>,
    sent: usize,
    /// Those of all the parts.
    rows: Batch,
    /// Those of the part that is being sent, if there are several.
    scratch: Batch,
    /// Rows of the open transaction that are no longer kept, and those that it has set aside.
    forgotten: u64,
    set_aside: u64,
    oldest_unsent: Option<Instant>,
}

impl Writer {
    pub fn new(
        sink: &Arc<SinkDatabase>,
        progress: &Arc<Progress>,
        flush_bytes: [usize; 2],
        has_rivals: bool,
    ) -> Self {
        Self {
            sink: Arc::clone(sink),
            progress: Arc::clone(progress),
            flush_bytes,
            is_behind: false,
            has_rivals,
            link: ManagedConnection::to(&sink.remote),
            has_dialled: false,
            transaction: None,
            opened: Instant::now(),
            last_commit: Instant::now(),
            branch: None,
            deferred: Vec::new(),
            parts: Vec::new(),
            sent: 0,
            rows: Batch::default(),
            scratch: Batch::default(),
            forgotten: 0,
            set_aside: 0,
            oldest_unsent: None,
        }
    }

    /// What no barrier has committed when the inbox closes is rolled back.
    pub async fn run(&mut self, inbox: &mut mpsc::UnboundedReceiver<Message>) -> Result<()> {
        if self.sink.fence.is_some() {
            self.connect_ahead().await?;
        }
        loop {
            let message = match self.deadline() {
                Some(deadline) if deadline <= Instant::now() => None,
                Some(deadline) => timeout_at(deadline, inbox.recv()).await.ok(),
                None => Some(inbox.recv().await),
            };
            self.is_behind = !inbox.is_empty();
            match message {
                None => self.flush(self.commit_is_due()).await?,
                Some(None) => return Ok(()),
                Some(Some(message)) => self.obey(message).await?,
            }
        }
    }

    async fn obey(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Connect if self.has_dialled => {}
            // A failure is left to the first flush, which may try again.
            Message::Connect => drop(self.connect_ahead().await),
            Message::Rows(target, rows, room) => {
                drop(room);
                self.buffer(target, &rows).await?;
            }
            Message::Bad(target, row, room) => {
                drop(room);
                let part = self.part(target);
                self.parts[part].add_bad(row);
                self.flush_if_full().await?;
            }
            Message::Truncate(target) => {
                self.parts.push(Part::new(target, true));
                self.flush_if_full().await?;
            }
            Message::Defer(keys) => self.deferred = keys,
            Message::Flush { commit, done } => {
                let outcome = self.drain(commit).await;
                let _ = done.send(outcome.clone());
                outcome?;
            }
            Message::Seal(done) => {
                let outcome = self.drain(true).await;
                self.count_as_written(outcome.is_ok());
                let _ = done.send(outcome.clone().map(|()| self.transaction.take()));
                outcome?;
            }
            Message::Open(branch, connection) => {
                self.branch = Some(branch);
                connection
                    .into_iter()
                    .for_each(|connection| self.link.put(connection));
            }
        }
        Ok(())
    }

    async fn drain(&mut self, commit: bool) -> Result<()> {
        self.flush(commit || !self.deferred.is_empty()).await?;
        self.deferred.clear();
        Ok(())
    }

    fn is_plain(&self) -> bool {
        self.sink.commit_mode == CommitMode::Direct
    }

    fn unsent(&self) -> (usize, usize) {
        size(&self.parts[self.sent..])
    }

    fn deadline(&self) -> Option<Instant> {
        let options = &self.sink.options;
        let by_age = self
            .oldest_unsent
            .zip(options.flush_interval)
            .map(|(since, most)| since + most);
        let by_pause = (self.unsent().0 >= PAUSE.0).then(|| Instant::now() + PAUSE.1);
        let by_transaction = match &self.transaction {
            Some(_) if !self.is_plain() => self.expiry(),
            Some(_) if self.deferred.is_empty() => options
                .checkpoint_interval
                .map(|every| self.last_commit + every),
            _ => None,
        };
        [by_age, by_pause, by_transaction]
            .into_iter()
            .flatten()
            .min()
    }

    fn expiry(&self) -> Option<Instant> {
        let limit = self.sink.options.transaction_timeout;
        limit
            .filter(|_| !self.is_plain())
            .map(|limit| self.opened + limit)
    }

    fn commit_is_due(&self) -> bool {
        let options = &self.sink.options;
        let at_checkpoint = options
            .checkpoint_interval
            .is_some_and(|every| self.last_commit.elapsed() >= every);
        self.deferred.is_empty() && (options.auto_commit || at_checkpoint)
    }

    /// The place of the target's part that has not been sent.
    fn part(&mut self, target: usize) -> usize {
        self.oldest_unsent.get_or_insert_with(Instant::now);
        let is_tied = |target: usize| self.sink.targets[target].is_tied();
        let unsent = &self.parts[self.sent..];
        let last = unsent
            .iter()
            .rposition(|part| part.target == target || is_tied(target) && is_tied(part.target));
        let open = last.filter(|at| unsent[*at].target == target);
        let open = open.map_or(self.parts.len(), |at| self.sent + at);
        if open == self.parts.len() {
            self.parts.push(Part::new(target, false));
        }
        open
    }

    fn most_rows(&self) -> usize {
        self.sink.options.batch_size.unwrap_or(usize::MAX)
    }

    /// A part that shares its flush is copied, so in a copy a long one goes alone. Changes stay
    /// together, since more of them fold better.
    fn would_mix_long_part(&self, target: usize) -> bool {
        let unsent = &self.parts[self.sent..];
        !self.sink.targets[target].mapping.cdc.takes_changes
            && unsent.iter().any(|part| part.target != target)
            && (unsent.iter()).any(|part| part.bytes() >= self.flush_bytes[1] / 4)
    }

    async fn buffer(&mut self, target: usize, rows: &Batch) -> Result<()> {
        if self.would_mix_long_part(target) {
            self.flush(self.commit_is_due()).await?;
        }
        let mut start = 0;
        while start < rows.len() {
            let room = self.most_rows() - self.unsent().0;
            let mut end = rows.len().min(start.saturating_add(room));
            // The two images of an update stay together.
            end += usize::from(end < rows.len() && rows.row(end - 1).op == Op::UpdateBefore);
            let settled = self.sink.targets[target].settle_updates(rows, start..end);
            let part = self.part(target);
            self.parts[part].add(&mut self.rows, end - start, |all| match settled {
                Some(settled) => all.append(&settled),
                None => all.extend(rows, start..end),
            });
            self.flush_if_full().await?;
            start = end;
        }
        Ok(())
    }

    async fn flush_if_full(&mut self) -> Result<()> {
        let (rows, bytes) = self.unsent();
        if rows >= self.most_rows()
            || bytes >= self.flush_bytes[usize::from(self.is_behind)]
            || self.parts.len() - self.sent >= MOST_PARTS
        {
            self.flush(self.commit_is_due()).await?;
        }
        Ok(())
    }

    /// `is_whole`: the transaction has all its rows, so a plain one is committed.
    async fn flush(&mut self, is_whole: bool) -> Result<()> {
        let most = if self.is_plain() {
            self.sink.options.max_retries
        } else {
            0
        };
        for attempt in 1.. {
            let Err(error) = self.flush_in_time(is_whole).await else {
                break;
            };
            let targets = &self.sink.targets;
            let is_stuck = self
                .parts
                .iter()
                .any(|part| targets[part.target].ignores_rollback);
            let can_undo = self.forgotten == 0 && !is_stuck;
            if attempt > most || !can_undo || !self.sink.jdbc.database.is_transient(&error) {
                return Err(error);
            }
            log::warn(format_args!("{error}; trying again ({attempt} of {most})"));
            let set_aside = self.progress.set_aside(&self.sink.id);
            set_aside.subtract(std::mem::take(&mut self.set_aside));
            self.sent = 0;
            self.progress.metrics.retries.add(1);
            back_off(attempt).await;
        }
        self.oldest_unsent = None;
        let (is_committed, (rows, bytes)) = (is_whole && self.is_plain(), size(&self.parts));
        if is_committed || most == 0 || self.forgotten > 0 || bytes > REPLAY_BYTES {
            self.forgotten += rows as u64;
            self.parts.clear();
            match bytes > REPLAY_BYTES {
                true => (self.rows, self.scratch) = Default::default(),
                false => self.rows.clear(),
            }
            self.sent = 0;
        }
        self.count_as_written(is_committed);
        Ok(())
    }

    fn count_as_written(&mut self, is_over: bool) {
        if is_over {
            self.progress.count_written(self.forgotten - self.set_aside);
            self.progress.metrics.set_aside.add(self.set_aside);
            (self.forgotten, self.set_aside, self.last_commit) = (0, 0, Instant::now());
        }
    }

    async fn flush_in_time(&mut self, is_whole: bool) -> Result<()> {
        if self.transaction.is_none() {
            if self.parts.is_empty() {
                return Ok(());
            }
            self.opened = Instant::now();
        }
        let expired = || {
            Error::failed(
                "a transaction was open for longer than transaction_timeout_sec, and is rolled \
                 back. Raise that, or lower checkpoint.interval",
            )
        };
        match self.expiry() {
            None => self.try_flush(is_whole).await,
            Some(expiry) if expiry <= Instant::now() => Err(expired()),
            Some(expiry) => timeout_at(expiry, self.try_flush(is_whole))
                .await
                .map_err(|_| expired())?,
        }
    }

    /// A failure closes the connection, which rolls back whatever state its transaction is in.
    async fn try_flush(&mut self, is_whole: bool) -> Result<()> {
        let mut connection = match self.transaction.take() {
            Some(connection) => connection,
            None => self.begin().await?,
        };
        let sink = &*self.sink;
        if !self.deferred.is_empty() {
            connection.defer_foreign_keys(&self.deferred).await?;
        }
        for part in &self.parts[self.sent..] {
            let target = &sink.targets[part.target];
            if part.truncates {
                let (jdbc, name) = (&sink.jdbc, &target.mapping.name);
                let sql = jdbc
                    .statements
                    .delete_all
                    .about(&jdbc.database.syntax, std::slice::from_ref(name));
                connection
                    .execute(&sql)
                    .await
                    .map_err(|error| error.within(name))?;
            }
            let mut applier = Applier {
                sink,
                target,
                connection: &mut *connection,
                set_aside: (&mut self.set_aside, self.progress.set_aside(&sink.id)),
            };
            for row in part.bad() {
                applier.set_aside(row).await?;
            }
            applier
                .apply(part.rows(&self.rows, &mut self.scratch))
                .await?;
        }
        self.sent = self.parts.len();
        if is_whole && !self.deferred.is_empty() {
            connection.check_foreign_keys(&self.deferred).await?;
        }
        if is_whole && self.is_plain() {
            self.progress.has_shown_rows.store(true, Relaxed);
            let outcome = connection.commit().await;
            outcome.map_err(|error| self.failed_commit(error))?;
            self.link.put(connection);
        } else {
            self.transaction = Some(connection);
        }
        Ok(())
    }

    async fn connection(&mut self) -> Result<Box<dyn Connection>> {
        self.has_dialled = true;
        let (sink, has_rivals) = (&self.sink, self.has_rivals);
        let connect = async {
            let mut connection = sink.connect(Purpose::Write).await?;
            let limit = sink.jdbc.database.limit_lock_waits.as_ref();
            // Where no older process can be expelled, one may prepare a branch after the recovery.
            let may_wait = has_rivals || !sink.jdbc.database.has_locks;
            if let Some(limit) = limit.filter(|_| may_wait && sink.fence.is_some()) {
                connection.execute(limit).await?;
            }
            Ok(connection)
        };
        let connection = self.link.take(connect).await;
        connection.map_err(|error| error.within(&sink.id))
    }

    async fn connect_ahead(&mut self) -> Result<()> {
        let connection = self.connection().await?;
        self.link.put(connection);
        Ok(())
    }

    async fn begin(&mut self) -> Result<Box<dyn Connection>> {
        let mut connection = self.connection().await?;
        match self
            .branch
            .filter(|_| self.sink.commit_mode == CommitMode::Xa)
        {
            Some(xid) => {
                let remote = &self.sink.remote;
                remote.branch(&mut *connection, Verb::Start, xid).await?;
            }
            None => connection.begin().await?,
        }
        for sql in self.sink.targets.iter().flat_map(|own| &own.defer_keys) {
            connection.execute(sql).await?;
        }
        Ok(connection)
    }

    fn failed_commit(&self, error: Error) -> Error {
        let targets = &self.sink.targets;
        let is_harmless = self.set_aside == 0
            && self.forgotten == 0
            && self
                .parts
                .iter()
                .all(|part| targets[part.target].is_replayable());
        // Some drivers report a lost reply as an error of the server's. Class 40 is a rollback.
        let database = &self.sink.jdbc.database;
        let is_vague = database.profile.is_some()
            && database.is_transient(&error)
            && !database.is_lock_wait(&error)
            && !lists("40*", &error);
        if error.kind != ErrorKind::Disconnected && !is_vague || is_harmless {
            return error.within("committing");
        }
        let message = format!("{error}, during a commit. Its rows may or may not be in the target");
        Error::new(ErrorKind::InDoubt, message)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.sink.fence.is_none() {
            self.link.hand_to(&mut self.sink.spare());
        }
    }
}
