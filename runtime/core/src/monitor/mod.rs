//! What a running job tells those who operate it: metrics, a health check, and a report at its end.

mod endpoint;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use clap::{Arg, ArgMatches, Command, value_parser};
pub use endpoint::serve_during;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checkpoint::record::Counts;
use crate::progress::Counter;
use crate::{Error, Result, log};

/// The flags that `sinkc run` and its binaries share.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Monitoring {
    pub metrics_listen: Option<String>,
    pub logs_json: bool,
    pub report: Option<PathBuf>,
}

impl clap::Args for Monitoring {
    fn augment_args(command: Command) -> Command {
        let flag = |name, value| Arg::new(name).long(name).value_name(value);
        command
            .arg(
                flag("metrics-listen", "ADDR")
                    .help("Serves /metrics and /health there, as in 127.0.0.1:9464"),
            )
            .arg(
                flag("log-format", "FORMAT")
                    .value_parser(["text", "json"])
                    .help("json writes an object on each line"),
            )
            .arg(
                flag("report", "FILE")
                    .value_parser(value_parser!(PathBuf))
                    .help("Writes the run's outcome and counts there, as JSON"),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Monitoring {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            metrics_listen: matches.get_one("metrics-listen").cloned(),
            logs_json: matches
                .get_one::<String>("log-format")
                .is_some_and(|format| format == "json"),
            report: matches.get_one("report").cloned(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl Monitoring {
    /// An earlier run's report must not pass for this one's, and a wrong path must show now.
    pub fn begin(&self) -> Result<()> {
        if self.logs_json {
            log::set_format(log::Format::Json);
        }
        self.write_report(&json!({ "format": 1, "status": "running", "started": log::now() }))
    }

    pub fn end(&self, metrics: &Metrics, outcome: Result<&Counts, &Error>) -> Result<()> {
        let table = |(name, [rows, bytes]): (&String, &[u64; 2])| {
            (
                name.clone(),
                json!({ "rows_read": rows, "bytes_read": bytes }),
            )
        };
        let counts = outcome.ok();
        self.write_report(&json!({
            "format": 1,
            "status": if outcome.is_ok() { "done" } else { "failed" },
            "exit_status": outcome.err().map_or(0, Error::exit_status),
            "error": outcome.err().map(|error| &error.message),
            "started": metrics.started.0,
            "seconds": metrics.started.1.elapsed().as_secs_f64(),
            "rows_read": counts.map_or_else(|| metrics.state().tables.values().map(|own| own[0]).sum(), |counts| counts.read),
            "rows_written": counts.map_or(metrics.written.get(), |counts| counts.written),
            "rows_set_aside": counts.map_or(metrics.set_aside.get(), |counts| counts.set_aside.values().sum()),
            "retries": metrics.retries.get(),
            "tables": serde_json::Map::from_iter(metrics.tables().iter().map(table)),
        }))
    }

    fn write_report(&self, report: &serde_json::Value) -> Result<()> {
        let Some(path) = &self.report else {
            return Ok(());
        };
        std::fs::write(path, format!("{report:#}\n"))
            .map_err(|error| Error::failed(error).within(path.display()))
    }
}

/// They count this process's work, through all its restarts.
pub struct Metrics {
    started: (String, Instant),
    pub written: Counter,
    pub set_aside: Counter,
    pub retries: Counter,
    /// An attempt has failed, and none has got as far as the rows since.
    pub is_failing: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The rows and bytes read.
    tables: BTreeMap<String, [u64; 2]>,
    last_checkpoint: Option<Instant>,
    /// When the source committed the oldest change that has been read and is in no checkpoint.
    oldest_change: Option<SystemTime>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (written, set_aside, retries, is_failing, state) = Default::default();
        Self {
            started: (log::now(), Instant::now()),
            written,
            set_aside,
            retries,
            is_failing,
            state,
        }
    }
}

impl Metrics {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tables(&self) -> BTreeMap<String, [u64; 2]> {
        self.state().tables.clone()
    }

    pub fn count_read(&self, table: String, rows: u64, bytes: u64) {
        let mut state = self.state();
        let own = state.tables.entry(table).or_default();
        *own = [own[0] + rows, own[1] + bytes];
    }

    pub fn note_change(&self, committed: SystemTime) {
        self.state().oldest_change.get_or_insert(committed);
    }

    pub fn note_checkpoint(&self) {
        let mut state = self.state();
        (state.last_checkpoint, state.oldest_change) = (Some(Instant::now()), None);
    }

    /// In Prometheus's text format.
    fn text(&self) -> String {
        let (state, mut text) = (self.state(), String::new());
        let mut family = |name: &str, about: &str, samples: Vec<(String, f64)>| {
            let kind = if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            };
            text += &format!("# HELP sinkc_{name} {about}\n# TYPE sinkc_{name} {kind}\n");
            text.extend(
                samples
                    .iter()
                    .map(|(labels, value)| format!("sinkc_{name}{labels} {value}\n")),
            );
        };
        let label = |table: &str| {
            format!(
                "{{table=\"{}\"}}",
                table
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('\n', "\\n")
            )
        };
        let by_table = |at: usize| {
            state
                .tables
                .iter()
                .map(|(table, own)| (label(table), own[at] as f64))
                .collect()
        };
        let one = |value: Option<f64>| Vec::from_iter(value.map(|value| (String::new(), value)));
        let count = |counter: &Counter| one(Some(counter.get() as f64));
        let lag = state
            .oldest_change
            .and_then(|time| time.elapsed().ok())
            .unwrap_or(Duration::ZERO);
        family(
            "rows_read_total",
            "Rows read from each source table.",
            by_table(0),
        );
        family("bytes_read_total", "Bytes of those rows.", by_table(1));
        family(
            "rows_written_total",
            "Rows written, once for each sink.",
            count(&self.written),
        );
        family(
            "rows_set_aside_total",
            "Rows put into an error_table.",
            count(&self.set_aside),
        );
        family(
            "retries_total",
            "Flushes and attempts that were repeated after a fault.",
            count(&self.retries),
        );
        family(
            "checkpoint_age_seconds",
            "Since all that was read was last known to be stored.",
            one(state
                .last_checkpoint
                .map(|time| time.elapsed().as_secs_f64())),
        );
        family(
            "lag_seconds",
            "Since the source committed the oldest change that is read and not yet stored.",
            one(Some(lag.as_secs_f64())),
        );
        family(
            "healthy",
            "0 while the job is restarting after a fault.",
            one(Some(f64::from(!self.is_failing.load(Relaxed)))),
        );
        text
    }
}
