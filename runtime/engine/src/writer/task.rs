//! Drives one [`SinkWriter`].
//!
//! Rows stay buffered until they are committed, so a retry rolls back and sends all of them again.
//! An exactly-once writer keeps none, since its job restarts from the checkpoint instead.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sinkc_connector::buffer::LARGE_BYTES;
use sinkc_connector::retry::back_off;
use sinkc_connector::sink::{Batching, CommitMode, SetAside, Sink, SinkTableSpec, SinkWriter};
use sinkc_model::checkpoint::Xid;
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::{Batch, Op};
use sinkc_model::{Error, Result, log};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::message::Message;
use super::part::{Part, size};
use crate::progress::Progress;

/// A transaction past this size is no longer kept for a retry.
const REPLAY_BYTES: usize = 16 << 20;
/// This many rows are flushed when the source pauses for this long.
const PAUSE: (usize, Duration) = (1000, Duration::from_millis(250));
/// Changes that alternate between tied tables are flushed after so many turns.
const MOST_PARTS: usize = 256;

pub struct WriterTask {
    sink: Arc<dyn Sink>,
    progress: Arc<Progress>,
    /// When nothing is queued, and when something is.
    flush_bytes: [usize; 2],
    is_behind: bool,
    has_rivals: bool,
    /// It has tried to connect, whatever came of it.
    has_dialled: bool,
    /// `None` after a failure, and while a checkpoint has borrowed it.
    writer: Option<Box<dyn SinkWriter>>,
    /// When the open transaction began.
    opened: Option<Instant>,
    last_commit: Instant,
    branch: Option<Xid>,
    deferred: Vec<usize>,
    /// The first `sent` are in the open transaction.
    parts: Vec<Part>,
    sent: usize,
    /// Those of all the parts.
    rows: Batch,
    /// Those of the part that is being sent, if there are several.
    scratch: Batch,
    /// Rows of the open transaction that are no longer kept.
    forgotten: u64,
    set_aside: SetAside,
    oldest_unsent: Option<Instant>,
}

impl WriterTask {
    pub fn new(
        sink: &Arc<dyn Sink>,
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
            has_dialled: false,
            writer: None,
            opened: None,
            last_commit: Instant::now(),
            branch: None,
            deferred: Vec::new(),
            parts: Vec::new(),
            sent: 0,
            rows: Batch::default(),
            scratch: Batch::default(),
            forgotten: 0,
            set_aside: SetAside {
                in_transaction: 0,
                in_sink: Arc::clone(progress.set_aside(&sink.spec().id)),
            },
            oldest_unsent: None,
        }
    }

    /// What is not committed when the inbox closes is rolled back.
    pub async fn run(&mut self, inbox: &mut mpsc::UnboundedReceiver<Message>) -> Result<()> {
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
            Message::Connect { .. } if self.has_dialled => {}
            Message::Connect { must } => {
                let mut writer = self.take_writer();
                match writer.connect().await {
                    Ok(()) => self.writer = Some(writer),
                    Err(error) if must => return Err(error),
                    Err(_) => {}
                }
            }
            Message::Rows(target, rows, room) => {
                // Whoever brings a large row waits for that room.
                let _room = (rows.bytes().len() >= LARGE_BYTES).then_some(room);
                self.buffer(target, rows).await?;
            }
            Message::Bad(target, row, room) => {
                drop(room);
                let part = self.part(target);
                self.parts[part].add_bad(row);
                self.flush_if_full().await?;
            }
            Message::Command(targets, command, room) => {
                drop(room);
                self.oldest_unsent.get_or_insert_with(Instant::now);
                let left = match self.last_part_before(&targets) {
                    Some(at) => self.parts[at].absorb(command),
                    None => Some(command),
                };
                self.parts
                    .extend(left.map(|own| Part::of_command(targets, own)));
                self.flush_if_full().await?;
            }
            Message::Defer(tables) => self.deferred = tables,
            Message::Flush { commit, done } => {
                let outcome = self.drain(commit).await;
                let _ = done.send(outcome.clone());
                outcome?;
            }
            Message::Seal(done) => {
                let outcome = self.drain(true).await;
                self.count_as_written(outcome.is_ok());
                let lent = self.opened.take().and_then(|_| self.writer.take());
                let _ = done.send(outcome.clone().map(|()| lent));
                outcome?;
            }
            Message::Open(branch, lent) => {
                self.branch = Some(branch);
                self.writer = lent.or(self.writer.take());
            }
        }
        Ok(())
    }

    fn take_writer(&mut self) -> Box<dyn SinkWriter> {
        self.has_dialled = true;
        self.writer
            .take()
            .unwrap_or_else(|| Arc::clone(&self.sink).writer(self.has_rivals))
    }

    async fn drain(&mut self, commit: bool) -> Result<()> {
        self.flush(commit || !self.deferred.is_empty()).await?;
        self.deferred.clear();
        Ok(())
    }

    fn is_direct(&self) -> bool {
        self.sink.spec().commit_mode == CommitMode::Direct
    }

    fn batching(&self) -> &Batching {
        &self.sink.spec().batching
    }

    fn table(&self, target: usize) -> &SinkTableSpec {
        &self.sink.spec().tables[target]
    }

    fn unsent(&self) -> (usize, usize) {
        size(&self.parts[self.sent..])
    }

    fn deadline(&self) -> Option<Instant> {
        let batching = self.batching();
        let by_age = self
            .oldest_unsent
            .zip(batching.flush_interval)
            .map(|(since, most)| since + most);
        let by_pause = (self.unsent().0 >= PAUSE.0).then(|| Instant::now() + PAUSE.1);
        let by_transaction = match self.opened {
            Some(opened) if !self.is_direct() => self.expiry(opened),
            Some(_) if self.deferred.is_empty() => batching
                .commit_interval
                .map(|every| self.last_commit + every),
            _ => None,
        };
        [by_age, by_pause, by_transaction]
            .into_iter()
            .flatten()
            .min()
    }

    fn expiry(&self, opened: Instant) -> Option<Instant> {
        let limit = self.batching().transaction_timeout;
        limit
            .filter(|_| !self.is_direct())
            .map(|limit| opened + limit)
    }

    fn commit_is_due(&self) -> bool {
        let batching = self.batching();
        let is_late = batching
            .commit_interval
            .is_some_and(|every| self.last_commit.elapsed() >= every);
        self.deferred.is_empty() && (batching.auto_commit || is_late)
    }

    /// The last unsent part that a change of these targets may not overtake.
    fn last_part_before(&self, targets: &[usize]) -> Option<usize> {
        let is_tied = |target: &usize| self.table(*target).is_tied;
        let has_ties = targets.iter().any(is_tied);
        let precedes = |own: &usize| targets.contains(own) || has_ties && is_tied(own);
        let last = self.parts[self.sent..]
            .iter()
            .rposition(|part| part.targets().iter().any(precedes));
        last.map(|at| self.sent + at)
    }

    /// The place of the target's part that has not been sent.
    fn part(&mut self, target: usize) -> usize {
        self.oldest_unsent.get_or_insert_with(Instant::now);
        let is_open =
            |at: &usize| self.parts[*at].target == target && self.parts[*at].command.is_none();
        self.last_part_before(&[target])
            .filter(is_open)
            .unwrap_or_else(|| {
                self.parts.push(Part::new(target));
                self.parts.len() - 1
            })
    }

    fn most_rows(&self) -> usize {
        self.batching().rows.unwrap_or(usize::MAX)
    }

    /// A part that shares its flush is copied, so in a copy a long one goes alone. Changes stay
    /// together, since more of them fold better.
    fn would_mix_long_part(&self, target: usize) -> bool {
        let unsent = &self.parts[self.sent..];
        !self.table(target).takes_changes
            && unsent.iter().any(|part| part.target != target)
            && (unsent.iter()).any(|part| part.bytes() >= self.flush_bytes[1] / 4)
    }

    async fn buffer(&mut self, target: usize, mut rows: Batch) -> Result<()> {
        if rows.bytes().len() >= LARGE_BYTES || self.would_mix_long_part(target) {
            self.flush(self.commit_is_due()).await?;
        }
        let mut start = 0;
        while start < rows.len() {
            let room = self.most_rows() - self.unsent().0;
            let mut end = rows.len().min(start.saturating_add(room));
            // The two images of an update stay together.
            end += usize::from(end < rows.len() && rows.row(end - 1).op == Op::UpdateBefore);
            let rewritten = self.sink.rewrite(target, &rows, start..end);
            let part = self.part(target);
            self.parts[part].add(&mut self.rows, end - start, |all| match rewritten {
                Some(rewritten) => all.append(&rewritten),
                None => all.extend(&rows, start..end),
            });
            if end == rows.len() {
                rows = Batch::default();
            }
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

    /// `is_whole`: the transaction has all its rows, so a direct one is committed.
    async fn flush(&mut self, is_whole: bool) -> Result<()> {
        let most = if self.is_direct() {
            self.batching().max_retries
        } else {
            0
        };
        for attempt in 1.. {
            let Err(error) = self.flush_in_time(is_whole).await else {
                break;
            };
            let is_stuck = self
                .parts
                .iter()
                .any(|part| self.table(part.target).ignores_rollback);
            let can_undo = self.forgotten == 0 && !is_stuck;
            if attempt > most || !can_undo || !self.sink.is_transient(&error) {
                return Err(error);
            }
            log::warn(format_args!("{error}; trying again ({attempt} of {most})"));
            self.set_aside.roll_back();
            self.sent = 0;
            self.progress.metrics.retries.add(1);
            back_off(attempt).await;
        }
        self.oldest_unsent = None;
        let (is_committed, (rows, bytes)) = (is_whole && self.is_direct(), size(&self.parts));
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
            let set_aside = std::mem::take(&mut self.set_aside.in_transaction);
            self.progress.count_written(self.forgotten - set_aside);
            self.progress.metrics.set_aside.add(set_aside);
            (self.forgotten, self.last_commit) = (0, Instant::now());
        }
    }

    async fn flush_in_time(&mut self, is_whole: bool) -> Result<()> {
        if self.opened.is_none() && self.parts.is_empty() {
            return Ok(());
        }
        let expired = || {
            Error::failed(
                "a transaction was open for longer than transaction_timeout_sec, and is rolled \
                 back. Raise that, or lower checkpoint.interval",
            )
        };
        match self.expiry(self.opened.unwrap_or_else(Instant::now)) {
            None => self.try_flush(is_whole).await,
            Some(expiry) if expiry <= Instant::now() => Err(expired()),
            Some(expiry) => timeout_at(expiry, self.try_flush(is_whole))
                .await
                .map_err(|_| expired())?,
        }
    }

    /// A failure drops the writer, which rolls back whatever state its transaction is in.
    async fn try_flush(&mut self, is_whole: bool) -> Result<()> {
        let (mut writer, opened, now) = (self.take_writer(), self.opened.take(), Instant::now());
        if opened.is_none() {
            let is_xa = self.sink.spec().commit_mode == CommitMode::Xa;
            writer.begin(self.branch.filter(|_| is_xa)).await?;
        }
        if !self.deferred.is_empty() {
            writer.defer_foreign_keys(&self.deferred).await?;
        }
        for part in &self.parts[self.sent..] {
            let outcome = match &part.command {
                Some((command, _)) => writer.run(command, &self.set_aside).await,
                None => {
                    let rows = part.rows(&self.rows, &mut self.scratch);
                    writer
                        .write(part.target, rows, part.bad(), &mut self.set_aside)
                        .await
                }
            };
            outcome.map_err(|error| error.blame(self.table(part.target).target.0))?;
        }
        self.sent = self.parts.len();
        if is_whole && !self.deferred.is_empty() {
            writer.check_foreign_keys(&self.deferred).await?;
        }
        if is_whole && self.is_direct() {
            self.progress.has_shown_rows.store(true, Relaxed);
            writer
                .commit()
                .await
                .map_err(|error| self.failed_commit(error))?;
        } else {
            self.opened = opened.or(Some(now));
        }
        self.writer = Some(writer);
        Ok(())
    }

    fn failed_commit(&self, error: Error) -> Error {
        let is_harmless = self.set_aside.in_transaction == 0
            && self.forgotten == 0
            && self
                .parts
                .iter()
                .all(|part| part.command.is_none() && self.table(part.target).is_idempotent);
        if error.kind != ErrorKind::Disconnected || is_harmless {
            return error.within("committing");
        }
        let message = format!("{error}, during a commit. Its rows may or may not be in the target");
        Error::new(ErrorKind::InDoubt, message)
    }
}
