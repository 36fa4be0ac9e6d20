//! When checkpoints are taken.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sinkc_model::checkpoint::{Advance, Run};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};
use tokio::time::{Instant, timeout};

use super::Pipeline;
use crate::context::Context;
use crate::writer::WriterPool;

/// An idle stream stores a slight advance ever more rarely, down to this.
const LONGEST_REST: Duration = Duration::from_secs(300);

impl Pipeline<'_> {
    /// Takes checkpoints until the reading ends, and tells `acknowledge` of each.
    pub async fn with_checkpoints(
        &mut self,
        reading: impl Future<Output = Result<()>>,
        mut acknowledge: impl AsyncFnMut(&Run) -> Result<()>,
    ) -> Result<()> {
        let Some(interval) = self.interval else {
            return reading.await;
        };
        let (mut reading, context) = (pin!(reading), Arc::clone(&self.context));
        let (mut rest, mut last) = (interval, Instant::now());
        loop {
            let pause = async {
                let _ = timeout(interval, context.barrier.comes_due()).await;
                context.barrier.close().await
            };
            tokio::select! {
                biased;
                outcome = &mut reading => {
                    context.barrier.open();
                    return outcome;
                }
                () = pause => {}
            }
            let advance = self.advance();
            if advance == Advance::Much || advance == Advance::Slight && last.elapsed() >= rest {
                acknowledge(&self.checkpoint().await?).await?;
                last = Instant::now();
                if self.deadline.is_some_and(|deadline| deadline <= last) {
                    return Err(Error::next_stage(
                        "the copy makes way for the changes of the other tables",
                    ));
                }
                rest = if advance == Advance::Much {
                    interval
                } else {
                    LONGEST_REST.min(2 * rest)
                };
            }
            context.job.metrics.note_checkpoint();
            context.barrier.open();
        }
    }

    /// Whether a sink divides changes among its writers, for which it asks for checkpoints.
    pub fn divides_changes(&self) -> bool {
        self.interval.is_some() && self.pools.iter().any(WriterPool::divides_changes)
    }

    fn stored(&self) -> Run {
        self.coordinator
            .as_ref()
            .map(|own| own.run())
            .unwrap_or_default()
    }

    fn advance(&self) -> Advance {
        let (
            Context {
                barrier,
                progress,
                has_news,
                ..
            },
            stored,
        ) = (&*self.context, self.stored());
        let is_idle = !has_news.load(Relaxed)
            && progress.read.get() == stored.counts.read
            && *barrier.position() == stored.position
            && *barrier.topics() == stored.topics;
        stored
            .advance_to(&barrier.logs())
            .or((!stored.topics.is_empty()).then_some(Advance::None))
            .filter(|_| is_idle)
            .unwrap_or(Advance::Much)
    }

    /// Commits all that was sent, and returns what is stored. No reader may be inside the barrier.
    pub async fn checkpoint(&mut self) -> Result<Run> {
        let before = self.stored().counts.read;
        let Some(coordinator) = &mut self.coordinator else {
            return self.flush(true).await.map(|()| Run::default());
        };
        let Context {
            job,
            barrier,
            progress,
            has_news,
            has_advanced,
            ..
        } = &*self.context;
        let limit = job.values.scope("env").milliseconds("checkpoint.timeout")?;
        has_news.store(false, Relaxed);
        let logs = barrier.logs().clone();
        let mark = |run: &mut Run| {
            (run.position, run.counts, run.logs) =
                (barrier.position().clone(), progress.counts(), logs);
            run.topics.clone_from(&barrier.topics());
        };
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
        job.metrics.note_checkpoint();
        has_advanced.fetch_or(progress.read.get() > before, Relaxed);
        Ok(coordinator.run())
    }
}
