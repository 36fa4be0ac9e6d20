//! Stops the readers where the position says exactly which rows the writers have been sent.
//!
//! A reader is inside while it has sent rows that the position lacks: for one chunk if it
//! reads in the order of a key, and otherwise for a whole stretch, until its part ends. A reader
//! that fails inside never leaves, so that no checkpoint follows.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sinkc_model::checkpoint::{Logs, Position, SplitOffset, Topics};
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, timeout};

#[derive(Default)]
pub struct CheckpointBarrier {
    traffic: watch::Sender<Traffic>,
    position: Mutex<Position>,
    logs: Mutex<Logs>,
    topics: Mutex<Topics>,
}

#[derive(Default)]
struct Traffic {
    chunks: usize,
    stretches: usize,
    /// Since when a checkpoint has been waiting.
    due: Option<Instant>,
}

/// While a checkpoint waits for a long stretch, others are held back for one of these in four.
const TURN: Duration = Duration::from_millis(250);

impl Traffic {
    fn try_to_enter(&mut self, is_stretch: bool) -> bool {
        let may = self.due.is_none_or(|due| {
            let turn = due.elapsed().as_millis() / TURN.as_millis();
            self.stretches > 0 && (!is_stretch || !turn.is_multiple_of(4))
        });
        *self.count(is_stretch) += usize::from(may);
        may
    }

    fn count(&mut self, is_stretch: bool) -> &mut usize {
        if is_stretch {
            &mut self.stretches
        } else {
            &mut self.chunks
        }
    }
}

impl CheckpointBarrier {
    pub fn position(&self) -> MutexGuard<'_, Position> {
        self.position.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn logs(&self) -> MutexGuard<'_, Logs> {
        self.logs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn topics(&self) -> MutexGuard<'_, Topics> {
        self.topics.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a checkpoint is waiting, or under way.
    pub fn is_due(&self) -> bool {
        self.traffic.borrow().due.is_some()
    }

    pub async fn comes_due(&self) {
        let _ = self
            .traffic
            .subscribe()
            .wait_for(|traffic| traffic.due.is_some())
            .await;
    }

    /// Asks for a checkpoint before its time.
    pub fn request(&self) {
        self.traffic
            .send_modify(|traffic| _ = traffic.due.get_or_insert_with(Instant::now));
    }

    /// Returns once nobody is inside. Nobody enters until it is opened.
    pub async fn close(&self) {
        self.request();
        let is_empty = |traffic: &Traffic| traffic.chunks + traffic.stretches == 0;
        let _ = self.traffic.subscribe().wait_for(is_empty).await;
    }

    pub fn open(&self) {
        self.traffic.send_modify(|traffic| traffic.due = None);
    }

    pub async fn enter(&self, is_stretch: bool) {
        let mut changes = self.traffic.subscribe();
        while !self
            .traffic
            .send_if_modified(|traffic| traffic.try_to_enter(is_stretch))
        {
            let _ = timeout(TURN, changes.changed()).await;
        }
    }

    pub fn leave(&self, is_stretch: bool) {
        self.traffic
            .send_modify(|traffic| *traffic.count(is_stretch) -= 1);
    }
}

/// A part without an order, which several readers may share.
#[derive(Default)]
pub struct Stretch {
    entered: OnceCell<()>,
    unfinished: AtomicUsize,
}

/// One reader's way through the barrier.
pub struct Cursor {
    table: String,
    part: usize,
    stretch: Option<Arc<Stretch>>,
    is_inside: bool,
}

impl Cursor {
    pub fn new(table: &str, part: usize, stretch: Option<Arc<Stretch>>) -> Self {
        stretch
            .iter()
            .for_each(|own| _ = own.unfinished.fetch_add(1, SeqCst));
        Self {
            table: table.to_owned(),
            part,
            stretch,
            is_inside: false,
        }
    }

    /// Before it sends rows.
    pub async fn enter(&mut self, barrier: &CheckpointBarrier) {
        match &self.stretch {
            Some(stretch) => _ = stretch.entered.get_or_init(|| barrier.enter(true)).await,
            None if self.is_inside => {}
            None => barrier.enter(false).await,
        }
        self.is_inside = true;
    }

    /// After it has sent every row up to here.
    pub fn reach(&mut self, barrier: &CheckpointBarrier, reached: SplitOffset) {
        if let Some(split_state) = barrier.position().get_mut(&self.table) {
            split_state.parts[self.part] = reached;
        }
        barrier.leave(self.stretch.is_some());
        self.is_inside = false;
    }

    pub async fn finish(mut self, barrier: &CheckpointBarrier) {
        self.enter(barrier).await;
        let is_last = |stretch: &Arc<Stretch>| stretch.unfinished.fetch_sub(1, SeqCst) == 1;
        if self.stretch.as_ref().is_none_or(is_last) {
            self.reach(barrier, SplitOffset::End);
        }
    }
}
