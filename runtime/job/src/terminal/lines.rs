//! Shows the log's events as lines, kept clear of the progress bar.

use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};

use indicatif::MultiProgress;
use sinkc_model::log;
use sinkc_model::value::Timestamp;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

pub(crate) static TERMINAL: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static FORMAT: Mutex<LogFormat> = Mutex::new(LogFormat::Text);

pub enum LogFormat {
    Text,
    /// An object on each line.
    Json,
    /// Nothing is shown, and each level and message is kept.
    Kept(Vec<(&'static str, String)>),
}

/// Does nothing in a program that has set a subscriber of its own.
pub fn show_log() {
    let _ = tracing::subscriber::set_global_default(Lines);
}

/// Returns the one before.
pub fn set_log_format(format: LogFormat) -> LogFormat {
    std::mem::replace(
        &mut FORMAT.lock().unwrap_or_else(PoisonError::into_inner),
        format,
    )
}

pub fn is_text() -> bool {
    matches!(
        *FORMAT.lock().unwrap_or_else(PoisonError::into_inner),
        LogFormat::Text
    )
}

struct Lines;

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == log::TARGET
    }

    fn event(&self, event: &Event<'_>) {
        let mut message = String::new();
        event.record(
            &mut |_: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                message += &format!("{value:?}")
            },
        );
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "info",
        };
        let line = match &mut *FORMAT.lock().unwrap_or_else(PoisonError::into_inner) {
            LogFormat::Text if level == "info" => message,
            LogFormat::Text => format!("{level}: {message}"),
            LogFormat::Json => {
                let time = Timestamp::now().rfc3339();
                serde_json::json!({ "time": time, "level": level, "message": message }).to_string()
            }
            LogFormat::Kept(lines) => return lines.push((level, message)),
        };
        // A log that cannot be written is no reason to stop moving rows.
        let _ = TERMINAL.suspend(|| std::io::stderr().write_all((line + "\n").as_bytes()));
    }

    // The log has no spans.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
