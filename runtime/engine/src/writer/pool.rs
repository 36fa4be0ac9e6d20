//! A sink's writers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sinkc_connector::command::Command;
use sinkc_connector::sink::{Sink, SinkSpec};
use sinkc_model::rows::Batch;
use sinkc_model::{Error, Result};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::handle::WriterHandle;
use super::scheduler::Scheduler;
use super::task::WriterTask;
use crate::progress::Progress;

const LEAST_FLUSH_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct WriterPool {
    pub sink: Arc<dyn Sink>,
    pub writers: Vec<WriterHandle>,
    /// The job has several writers in this database.
    pub has_rivals: bool,
    /// Only for a sink that has write sets.
    scheduler: Option<Arc<Mutex<Scheduler>>>,
    progress: Arc<Progress>,
}

impl WriterPool {
    /// A writer that fails reports to `failures` before its handles notice.
    pub fn spawn(
        sink: &Arc<dyn Sink>,
        count: usize,
        has_rivals: bool,
        progress: &Arc<Progress>,
        failures: &mpsc::UnboundedSender<Error>,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let batching = &sink.spec().batching;
        let [flush_bytes, most_bytes] = [batching.bytes, batching.backlog_bytes]
            .map(|all| (all / count).max(LEAST_FLUSH_BYTES));
        let spawn = |_| {
            let ((messages, mut inbox), failures) = (mpsc::unbounded_channel(), failures.clone());
            let mut writer = WriterTask::new(sink, progress, [flush_bytes, most_bytes], has_rivals);
            tasks.spawn(async move {
                if let Err(error) = writer.run(&mut inbox).await {
                    let _ = failures.send(error);
                }
            });
            WriterHandle::new(messages, most_bytes)
        };
        Self {
            sink: Arc::clone(sink),
            has_rivals,
            writers: (0..count).map(spawn).collect(),
            scheduler: sink.spec().has_write_sets.then(Arc::default),
            progress: Arc::clone(progress),
        }
    }

    /// Through the writer that takes the changes, if the command concerns the sink.
    pub async fn command(&self, command: &Command) -> Result<()> {
        let (tables, all) = (command.tables(), self.spec().tables.iter().enumerate());
        let own = Vec::from_iter(
            all.filter(|own| tables.contains(&own.1.target.0))
                .map(|own| own.0),
        );
        if own.is_empty() {
            return Ok(());
        }
        if let Some(scheduler) = &self.scheduler {
            scheduler.lock().await.go_serial(&self.writers).await?;
        }
        self.writers[0].command(own, command).await
    }

    /// Takes rows whose order matters.
    pub(crate) async fn write_changes(&self, table: usize, rows: Batch) -> Result<()> {
        match &self.scheduler {
            Some(scheduler) => {
                scheduler
                    .lock()
                    .await
                    .write(&*self.sink, &self.writers, table, rows)
                    .await
            }
            None => self.writers[0].write(table, rows).await,
        }
    }

    /// Whether it needs to know where the source's transactions end.
    pub fn divides_changes(&self) -> bool {
        self.scheduler.is_some() && self.writers.len() > 1
    }

    /// The changes so far are those of whole transactions. True if it asks for a checkpoint.
    pub async fn end_transaction(&self) -> bool {
        match &self.scheduler {
            Some(scheduler) => scheduler.lock().await.end_transaction(),
            None => false,
        }
    }

    /// Before a checkpoint, gives the writers the changes that were held back.
    pub(crate) async fn release_changes(&self) -> Result<()> {
        if let Some(scheduler) = &self.scheduler {
            let is_divided = scheduler
                .lock()
                .await
                .release(&*self.sink, &self.writers)
                .await?;
            self.progress
                .has_divided_changes
                .fetch_or(is_divided, Relaxed);
        }
        Ok(())
    }

    pub fn spec(&self) -> &SinkSpec {
        self.sink.spec()
    }
}
