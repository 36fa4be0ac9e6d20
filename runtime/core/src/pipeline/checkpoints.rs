//! When checkpoints are taken.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::attempt::Attempt;
use super::flow::Flow;
use crate::checkpoint::CheckpointCoordinator;
use crate::checkpoint::record::{LogPosition, Run};
use crate::error::ErrorKind;
use crate::{Error, Result};

/// Storing a position may itself add to the log, so an idle stream stores a smaller step ever more
/// rarely.
const SMALL_STEP: u64 = 1 << 20;
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum News {
    None,
    SmallStep,
    Much,
}

impl Flow<'_> {
    pub async fn with_checkpoints(
        &self,
        reading: impl Future<Output = Result<()>>,
        coordinator: &mut Option<CheckpointCoordinator>,
    ) -> Result<()> {
        let Some(interval) = self.interval else {
            return reading.await;
        };
        let (mut reading, barrier) = (pin!(reading), &self.attempt.barrier);
        let (mut rest, mut last) = (interval, Instant::now());
        loop {
            tokio::select! {
                biased;
                outcome = &mut reading => {
                    barrier.open();
                    return outcome;
                }
                () = async { sleep(interval).await; barrier.close().await } => {}
            }
            let news = self.news(&self.attempt.job.last_checkpoint(coordinator));
            if news == News::Much || news == News::SmallStep && last.elapsed() >= rest {
                self.checkpoint(coordinator).await?;
                last = Instant::now();
                rest = if news == News::Much {
                    interval
                } else {
                    LONGEST_REST.min(2 * rest)
                };
            }
            self.attempt.progress.metrics.note_checkpoint();
            barrier.open();
        }
    }

    fn news(&self, stored: &Run) -> News {
        let Attempt {
            barrier,
            progress,
            has_news,
            ..
        } = &**self.attempt;
        let is_idle = !has_news.load(Relaxed)
            && progress.read.get() == stored.counts.read
            && *barrier.position() == stored.position;
        let step = |old: &LogPosition, new: &LogPosition| match new.offset.abs_diff(old.offset) {
            _ if old == new => News::None,
            ..SMALL_STEP if old.file == new.file => News::SmallStep,
            _ => News::Much,
        };
        let logs = barrier.logs();
        let steps = stored
            .logs
            .values()
            .zip(logs.values())
            .map(|(old, new)| step(&old.position, &new.position));
        steps.max().filter(|_| is_idle).unwrap_or(News::Much)
    }

    /// No reader may be inside the gate.
    pub async fn checkpoint(&self, coordinator: &mut Option<CheckpointCoordinator>) -> Result<()> {
        let Attempt {
            job,
            barrier,
            progress,
            has_news,
            has_advanced,
            ..
        } = &**self.attempt;
        let limit = job.values.scope("env").milliseconds("checkpoint.timeout")?;
        let before = job.last_checkpoint(coordinator).counts.read;
        has_news.store(false, Relaxed);
        let logs = barrier.logs().clone();
        let offsets = logs
            .iter()
            .map(|(id, log)| (id.clone(), log.position.offset))
            .collect();
        let mark = |run: &mut Run| {
            (run.position, run.counts, run.logs) =
                (barrier.position().clone(), progress.counts(), logs);
        };
        match coordinator {
            Some(coordinator) => {
                let work = timeout(
                    limit.unwrap_or(Duration::MAX),
                    coordinator.checkpoint(&self.pools, mark),
                );
                let late = |_| {
                    Error::new(
                        ErrorKind::Disconnected,
                        "a checkpoint ran past checkpoint.timeout",
                    )
                };
                work.await.map_err(late)??;
            }
            None => mark(&mut job.unkept()),
        }
        progress.metrics.note_checkpoint();
        self.attempt.stored.send_replace(offsets);
        has_advanced.fetch_or(progress.read.get() > before, Relaxed);
        Ok(())
    }
}
