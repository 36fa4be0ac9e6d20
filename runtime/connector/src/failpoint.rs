//! Lets a test hold a job between two steps of the protocol.
//!
//! With `SINKC_FAILPOINT=step:n`, the job pauses after the `n`th step whose name starts with `step`,
//! until it gets SIGUSR1.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sinkc_model::log;
use tokio::signal::unix::{SignalKind, signal};

pub async fn after(step: &str) {
    static CHOSEN: LazyLock<Option<(String, u32)>> = LazyLock::new(|| {
        let chosen = std::env::var("SINKC_FAILPOINT").ok()?;
        let (step, number) = chosen.split_once(':')?;
        Some((step.to_owned(), number.parse().ok()?))
    });
    static PASSED: AtomicU32 = AtomicU32::new(0);
    if let Some((chosen, number)) = &*CHOSEN
        && step.starts_with(chosen)
        && PASSED.fetch_add(1, Relaxed) + 1 == *number
        && let Ok(mut resume) = signal(SignalKind::user_defined1())
    {
        log::info(format_args!("paused after {step}"));
        resume.recv().await;
    }
}
