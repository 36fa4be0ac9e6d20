//! What the tasks of one attempt share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::barrier::CheckpointBarrier;
use crate::job::Job;
use crate::progress::Progress;

pub struct Context {
    pub job: Job,
    pub progress: Arc<Progress>,
    pub barrier: CheckpointBarrier,
    /// The attempt has ended, and a reader that is still at work must stop.
    pub is_over: AtomicBool,
    /// A source has had something other than rows for the next checkpoint.
    pub has_news: AtomicBool,
    /// A checkpoint has stored further rows.
    pub(crate) has_advanced: AtomicBool,
    /// Held by the one reader that may have a large row.
    pub(crate) large_row: Arc<Mutex<()>>,
    /// The sinks' work on tables that are loaded, while others are not.
    pub(crate) finishing: Mutex<JoinSet<()>>,
}

impl Context {
    pub fn new(job: &Job) -> Self {
        Self {
            job: job.clone(),
            progress: Arc::new(Progress::new(&job.plan, &job.metrics)),
            barrier: CheckpointBarrier::default(),
            is_over: AtomicBool::new(false),
            has_news: AtomicBool::new(false),
            has_advanced: AtomicBool::new(false),
            large_row: Arc::default(),
            finishing: Mutex::default(),
        }
    }
}
