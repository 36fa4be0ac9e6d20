//! A run's row counts, which its checkpoints store.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinkc_model::checkpoint::Counts;
use sinkc_model::plan::Plan;

use crate::metrics::{Counter, Metrics};

#[derive(Default)]
pub struct Progress {
    pub read: Counter,
    /// Committed, or ready for a checkpoint to commit, and counted once for each sink.
    pub written: Counter,
    set_aside: BTreeMap<String, Arc<AtomicU64>>,
    pub metrics: Arc<Metrics>,
    asserted: Mutex<BTreeMap<String, u64>>,
    /// A row was printed, or may have been committed outside a checkpoint.
    pub has_shown_rows: AtomicBool,
    /// Several writers have shared a log's changes.
    pub(crate) has_divided_changes: AtomicBool,
}

impl Progress {
    pub fn new(plan: &Plan, metrics: &Arc<Metrics>) -> Self {
        let sinks = plan
            .sinks
            .iter()
            .map(|sink| (sink.id.clone(), Arc::default()));
        Self {
            set_aside: sinks.collect(),
            metrics: Arc::clone(metrics),
            ..Self::default()
        }
    }

    pub fn count_written(&self, rows: u64) {
        self.written.add(rows);
        self.metrics.written.add(rows);
    }

    pub fn set_aside(&self, sink: &str) -> &Arc<AtomicU64> {
        &self.set_aside[sink]
    }

    pub fn asserted(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.asserted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn resume(&self, counts: &Counts) {
        self.asserted().clone_from(&counts.asserted);
        self.read.add(counts.read);
        self.written.add(counts.written);
        for (sink, counter) in &self.set_aside {
            counter.store(counts.set_aside.get(sink).copied().unwrap_or(0), Relaxed);
        }
    }

    pub fn counts(&self) -> Counts {
        let set_aside = self
            .set_aside
            .iter()
            .map(|(sink, rows)| (sink.clone(), rows.load(Relaxed)));
        Counts {
            read: self.read.get(),
            written: self.written.get(),
            set_aside: set_aside.filter(|(_, rows)| *rows > 0).collect(),
            asserted: self.asserted().clone(),
        }
    }
}
