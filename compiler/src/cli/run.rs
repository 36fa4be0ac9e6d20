//! `sinkc run`, which builds the job and runs it, and does both again after each change of schema;
//! and `sinkc verify`.

use std::pin::pin;
use std::time::{Duration, Instant};

use sinkc_engine::metrics::Metrics;
use sinkc_job::identity::{RunChoice, RunFlags};
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result, log};
use sinkc_runtime::monitor::Monitoring;
use sinkc_runtime::{Handover, signalled};

use super::arguments::Source;
use super::launch::{Build, Launch};
use super::loaded::Loaded;

const SCHEMA_CHANGED: u8 = 3;
const PAUSE: Duration = Duration::from_secs(3);
/// A binary that keeps asking for itself within this time gets nowhere.
const QUICK: Duration = Duration::from_secs(60);
const MOST_REPEATS: u32 = 3;

pub async fn verify(source: &Source, repairs: bool) -> Result<u8> {
    // Checkpoints say nothing of what the source is now.
    let run = RunChoice {
        is_fresh: true,
        ..RunChoice::default()
    };
    let compiled = Loaded::new(&source.job, source.locked)?
        .compile(Some(&run))
        .await?;
    let launch = Launch::new(
        compiled,
        Handover {
            verify: Some(repairs),
            ..Handover::default()
        },
        Build::IfNeeded,
    )?;
    Ok(launch.run(signalled()).await?.status)
}

pub async fn run(
    source: &Source,
    flags: RunFlags,
    is_fresh: bool,
    no_build: bool,
    mut monitoring: Monitoring,
) -> Result<u8> {
    monitoring.begin()?;
    let build = if no_build {
        Build::Never
    } else {
        Build::IfPossible
    };
    let outcome = compile_and_run(source, flags, is_fresh, build, &monitoring).await;
    outcome.inspect_err(|error| _ = monitoring.end(&Metrics::default(), Err(error)))
}

async fn compile_and_run(
    source: &Source,
    flags: RunFlags,
    is_fresh: bool,
    build: Build,
    monitoring: &Monitoring,
) -> Result<u8> {
    // It is read once, so that an edit of the file never takes effect unasked.
    let mut loaded = Loaded::new(&source.job, source.locked)?;
    let mut run = RunChoice::new(flags, &loaded.job.settings, &loaded.job.variables)?;
    run.is_fresh = is_fresh;
    let follows = !source.locked
        && loaded
            .job
            .captures()
            .any(|(_, cdc)| cdc.wanted.follows_schema);
    let (mut stop, mut last, mut repeats) = (pin!(signalled()), None, 0);
    loop {
        let launch = match loaded.compile(Some(&run)).await {
            Err(error) if error.kind == ErrorKind::Disconnected && last.is_some() => {
                log::warn(format_args!("{error}; trying again"));
                match tokio::time::timeout(PAUSE, &mut stop).await {
                    Ok(()) => return Err(error),
                    Err(_) => continue,
                }
            }
            compiled => {
                let handover = Handover {
                    run: run.clone(),
                    monitoring: monitoring.clone(),
                    rebuilds: follows,
                    ..Handover::default()
                };
                Launch::new(compiled?, handover, build)?
            }
        };
        let (start, plan) = (Instant::now(), serde_json::to_string(&launch.plan).ok());
        let ended = launch.run(&mut stop).await?;
        if !follows || ended.was_stopped || ended.status != SCHEMA_CHANGED {
            return Ok(ended.status);
        }
        let is_repeat = last.replace(plan.clone()) == Some(plan) && start.elapsed() < QUICK;
        repeats = if is_repeat { repeats + 1 } else { 0 };
        if repeats == MOST_REPEATS {
            return Err(Error::new(
                ErrorKind::SchemaChanged,
                "compiling again has not helped",
            ));
        }
        log::info("compiling the job again");
        run.is_fresh = false;
    }
}
