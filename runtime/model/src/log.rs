//! The log, as `tracing` events. A program that embeds a job can route them with a subscriber.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

pub const TARGET: &str = "sinkc";

pub fn info(message: impl Display) {
    tracing::info!(target: TARGET, "{message}");
}

pub fn warn(message: impl Display) {
    tracing::warn!(target: TARGET, "{message}");
}

/// For what each connection or batch would otherwise repeat.
pub fn warn_once(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(message.clone())
    {
        warn(message);
    }
}

pub fn error(message: impl Display) {
    tracing::error!(target: TARGET, "{message}");
}
