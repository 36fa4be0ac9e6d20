//! `status` and `reset`.

use std::fmt::Write;

use sinkc_connector::commit::Committer;
use sinkc_engine::checkpoint::Participants;
use sinkc_engine::checkpoint::protocol::{Process, RunRequest};
use sinkc_model::checkpoint::{Logs, Phase, Record, Run, SplitOffset, random};
use sinkc_model::{Error, Result};
use sinkc_sql::checkpoints::{JobEndpoints, TableStore, run_id, runs_of};

use crate::identity::{RunChoice, Shard};
use crate::program::Program;

pub const STATUS_HELP: &str =
    "Shows the job's stored runs, their prepared transactions and replication slots";
pub const RESET_HELP: &str = "Stops a run, settles its prepared transactions, drops its replication slots and forgets it. \
     Its committed rows stay";
pub const ALL_HELP: &str = "Resets every run of the job";
pub const FRESH_HELP: &str = "Starts an unfinished run over, rather than resuming it";

/// Shows every run, unless `--run-id` picks one.
pub async fn status(
    program: &Program,
    endpoints: &JobEndpoints,
    choice: &RunChoice,
) -> Result<String> {
    let (job, mut store) = (endpoints.job_name(), TableStore::new(endpoints, "")?);
    let mut runs = endpoints.home()?.runs(&runs_of(job)).await?;
    runs.retain(|(record, _)| !choice.is_given || record.run.belongs_to(&choice.name));
    runs.sort_by(|(one, at), (other, then)| (at, &one.run.name).cmp(&(then, &other.run.name)));
    let mut report = String::new();
    for (record, time) in &runs {
        report += &describe(&mut store, record, time).await?;
        for source in &endpoints.captured {
            let lines = program.change_capture()?.status(source, record).await?;
            report.extend(
                lines
                    .iter()
                    .map(|line| format!("  {}: {line}\n", source.id)),
            );
        }
    }
    if runs.is_empty() {
        report = format!("{job}: no run is stored\n");
    }
    Ok(report)
}

async fn describe(store: &mut TableStore, record: &Record, time: &str) -> Result<String> {
    let run = &record.run;
    let (mut connections, mut prepared, mut is_known) = (0, Vec::new(), true);
    let sites = record.sites.iter().enumerate();
    for (index, site) in sites.filter(|_| run.phase != Phase::Done) {
        let Some(committer) = store.site(site)? else {
            continue;
        };
        let within = |error: Error| error.within(&site.sink);
        connections += committer
            .sessions(record.token)
            .await
            .map_err(within)?
            .len();
        is_known &= committer.shows_sessions();
        if site.has_branches {
            let all = committer.prepared().await.map_err(within)?.into_iter();
            prepared.extend(all.filter(|xid| (xid.token, xid.site) == (record.token, index)));
        }
    }
    let state = match (run.phase, connections) {
        (Phase::Done, _) => "done".to_owned(),
        (phase, 0) if run.has_failed => format!("failed while {phase:?}"),
        (phase, 0) if !is_known => format!("{phase:?}, or stopped while doing so"),
        (phase, 0) => format!("stopped while {phase:?}"),
        (phase, _) => format!("{phase:?}"),
    };
    let mut text = format!("{}: {}, as of {time}\n", title(run), state.to_lowercase());
    let mut line = |line: String| _ = writeln!(text, "  {line}");
    let (counts, aside) = (&run.counts, run.counts.set_aside.values().sum::<u64>());
    line(format!(
        "{} rows read, {} written, {aside} set aside",
        counts.read, counts.written
    ));
    for (table, split_state) in &run.position {
        let parts = &split_state.parts;
        let ended = parts
            .iter()
            .filter(|part| **part == SplitOffset::End)
            .count();
        line(format!(
            "{table}: {ended} of {} splits finished",
            parts.len()
        ));
    }
    for (table, mark) in &run.marks {
        line(format!("{table}: read up to {mark}"));
    }
    for xid in prepared {
        let fate = match record.branches.contains(&xid) {
            true => "to be committed",
            false => "undecided",
        };
        line(format!(
            "prepared in {}: {xid}, {fate}",
            record.sites[xid.site].sink
        ));
    }
    Ok(text)
}

/// Without a choice, resets every run.
pub async fn reset(
    program: &Program,
    endpoints: &JobEndpoints,
    choice: Option<&RunChoice>,
) -> Result<String> {
    let job = endpoints.job_name().to_owned();
    // A stream has one run, whatever its variables are.
    let choice = choice.filter(|_| endpoints.captured.is_empty());
    let mut runs = endpoints.home()?.runs(&runs_of(&job)).await?;
    runs.retain(|(record, _)| choice.is_none_or(|choice| record.run.belongs_to(&choice.name)));
    // The row that its shards share goes first, so that none of them starts again from it.
    runs.sort_by_key(|(record, _)| record.run.name.len());
    let mut report = String::new();
    for (Record { run, token, .. }, _) in runs {
        let mut participants = Participants::new(TableStore::new(endpoints, &run.name)?);
        let request = RunRequest {
            run: Run {
                job: run.job.clone(),
                name: run.name.clone(),
                // So that any later start may take its place, if this one is cut short.
                has_failed: true,
                ..Run::default()
            },
            ..RunRequest::default()
        };
        if Process::new(random(), request)
            .remove(&mut participants)
            .await?
        {
            report += &format!("{}: reset\n", title(&run));
        }
        for source in &endpoints.captured {
            let released = program.change_capture()?.release(source, token).await;
            released.map_err(|error| Error {
                message: format!("the run is reset, but {error}"),
                ..error
            })?;
        }
    }
    if report.is_empty() {
        report = format!("{job}: no such run is stored; `status` lists those that are\n");
    }
    Ok(report)
}

/// Where the job's stream stands, and with which schemas.
pub async fn logs(endpoints: &JobEndpoints, shard: Option<Shard>) -> Result<Logs> {
    let id = run_id(endpoints.job_name(), &RunChoice::stream_name(shard));
    let stored = endpoints.home()?.load(&id).await?;
    Ok(stored.map(|record| record.run.logs).unwrap_or_default())
}

fn title(run: &Run) -> String {
    match run.name.as_str() {
        "" => run.job.clone(),
        name => format!("{}, run {name}", run.job),
    }
}
