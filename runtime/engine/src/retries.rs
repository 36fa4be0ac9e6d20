//! A job from start to end: attempts at it, until one succeeds or another would do harm.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sinkc_model::checkpoint::{Counts, Phase};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result, log};
use tokio::time::timeout;

use crate::attempt::Attempt;
use crate::checkpoint::CheckpointCoordinator;
use crate::job::Job;

/// How long an unbounded job that is asked to stop may take for one more checkpoint.
const GRACE: Duration = Duration::from_secs(20);

/// How often an endless job tries to start while it has found no stored run.
const STARTS: u64 = 3;

/// `work` makes one attempt. `stop` completes when the job is asked to stop.
pub async fn run(
    job: &Job,
    mut coordinator: Option<&mut CheckpointCoordinator>,
    work: impl AsyncFnMut(&mut Attempt<'_>) -> Result<()>,
    stop: impl Future<Output = ()>,
) -> Result<Counts> {
    let (mut stop, streams) = (pin!(stop), job.plan.streams);
    let outcome = {
        let mut work = pin!(run_with_retries(job, coordinator.as_deref_mut(), work));
        tokio::select! {
            // A signal is heard only once `stop` has been polled, and the work may not yield for long.
            biased;
            () = &mut stop => {
                job.stop();
                match () {
                    () if job.is_unbounded => timeout(GRACE, work).await.unwrap_or_else(|_| Err(out_of_grace())),
                    () if streams => work.await,
                    () => Err(Error::stopped()),
                }
            }
            outcome = &mut work => outcome,
        }
    };
    match (outcome, coordinator) {
        (Ok(counts), _) if streams && !job.is_unbounded && !job.is_stopping() => {
            stop.await;
            Ok(counts)
        }
        (Err(error), Some(coordinator)) => {
            coordinator.give_up(&error).await;
            let run = coordinator.run();
            let has_ended_stream = error.kind == ErrorKind::Stopped && streams && job.is_unbounded;
            // If the run is done, only the reply to its last step was lost.
            if run.phase == Phase::Done || has_ended_stream {
                Ok(run.counts)
            } else {
                Err(error)
            }
        }
        (outcome, _) => outcome,
    }
}

fn out_of_grace() -> Error {
    log::warn(format_args!(
        "the last checkpoint is given up, since it did not succeed within {} s of the signal. The next start reads its changes again",
        GRACE.as_secs()
    ));
    Error::stopped()
}

async fn run_with_retries(
    job: &Job,
    mut coordinator: Option<&mut CheckpointCoordinator>,
    mut work: impl AsyncFnMut(&mut Attempt<'_>) -> Result<()>,
) -> Result<Counts> {
    let env = job.values.scope("env");
    let is_endless = job.plan.streams && job.is_unbounded;
    let most = env.count("job.retry.times")?.or((!is_endless).then_some(3));
    let pause = Duration::from_secs(env.count("job.retry.interval.seconds")?.unwrap_or(3));
    let (mut failures, mut has_begun, mut is_narrow) = (0, false, false);
    let mut is_next_stage = false;
    loop {
        let mut attempt = Attempt::new(job, coordinator.as_deref_mut(), is_narrow);
        attempt.is_next_stage = std::mem::take(&mut is_next_stage);
        let outcome = match attempt.start().await {
            Ok(true) => work(&mut attempt).await,
            Ok(false) => {
                log::info("this run has finished, so there is nothing to do");
                Ok(())
            }
            Err(error) => Err(error),
        };
        // A server that was never reached is more likely a mistake than a fault.
        has_begun |= attempt.has_begun() || is_endless && attempt.stored.phase != Phase::Preparing;
        let error = match outcome {
            Ok(()) => return Ok(attempt.context.progress.counts()),
            Err(why) if why.kind == ErrorKind::NextStage => {
                log::info(why);
                (failures, is_next_stage) = (0, true);
                job.go_on()?;
                continue;
            }
            Err(error) => error,
        };
        attempt.discard_staged_rows().await;
        failures = if attempt.context.has_advanced.load(Relaxed) {
            1
        } else {
            failures + 1
        };
        let is_transient = matches!(error.kind, ErrorKind::InDoubt | ErrorKind::Disconnected)
            || job.plan.is_transient(&error);
        let may_start_again = is_endless && failures < STARTS;
        let may_repeat = (has_begun || may_start_again) && is_transient && attempt.is_repeatable();
        let is_misordered =
            !is_transient && attempt.may_have_misordered(&error) && attempt.is_repeatable();
        if is_misordered || may_repeat && attempt.blocked_itself(&error) {
            log::warn(format_args!("{error}; going on with one writer"));
            (failures, is_narrow) = (failures - 1, true);
        } else if may_repeat && most.is_none_or(|most| failures <= most) && !job.is_stopping() {
            let of = most.map(|most| format!(" of {most}")).unwrap_or_default();
            log::warn(format_args!("{error}; restarting ({failures}{of})"));
            job.metrics.retries.add(1);
            job.metrics.is_failing.store(true, Relaxed);
            let _ = timeout(pause, job.stops()).await;
            job.go_on()?;
        } else {
            let rows = attempt.context.progress.written.get();
            let is_atomic =
                attempt.sinks().iter().all(|sink| sink.is_atomic()) && !attempt.sinks().is_empty();
            if attempt.coordinator.is_none() && rows > 0 && !is_atomic {
                log::warn(format!("at least {rows} rows were committed, and stay"));
            }
            return Err(error);
        }
    }
}
