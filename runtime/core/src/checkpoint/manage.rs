//! `status` and `reset`.

use std::fmt::Write;

use super::protocol::{Process, RunRequest, World};
use super::record::{Logs, Phase, Record, Run, SplitOffset};
use super::servers::Servers;
use super::store::{run_id, runs_of};
use super::{JobEndpoints, RunChoice, Shard, coordinator};
use crate::{Error, Result};

pub const STATUS_HELP: &str =
    "Shows the job's stored runs, their prepared transactions and replication slots";
pub const RESET_HELP: &str = "Stops a run, settles its prepared transactions, drops its replication slots and forgets it. \
     Its committed rows stay";
pub const ALL_HELP: &str = "Resets every run of the job";
pub const FRESH_HELP: &str = "Starts an unfinished run over, rather than resuming it";

/// Shows every run, unless `--run-id` picks one.
pub async fn status(endpoints: JobEndpoints, choice: &RunChoice) -> Result<String> {
    let job = endpoints.job_name().to_owned();
    let mut servers = Servers::new(endpoints, String::new())?;
    let mut runs = servers.home.runs(&runs_of(&job)).await?;
    runs.retain(|(record, _)| !choice.is_given || record.run.belongs_to(&choice.name));
    runs.sort_by(|(one, at), (other, then)| (at, &one.run.name).cmp(&(then, &other.run.name)));
    let mut report = String::new();
    for (record, time) in &runs {
        report += &describe(&mut servers, record, time).await?;
    }
    if runs.is_empty() {
        report = format!("{job}: no run is stored\n");
    }
    Ok(report)
}

async fn describe(servers: &mut Servers, record: &Record, time: &str) -> Result<String> {
    let run = &record.run;
    let (mut connections, mut prepared, mut is_known) = (0, Vec::new(), true);
    let sites = record.sites.iter().enumerate();
    for (index, site) in sites.filter(|_| run.phase != Phase::Done) {
        connections += servers.members(site, record.token).await?.len();
        is_known &= servers.shows_members(site)?;
        if site.has_branches {
            let all = servers.prepared(site).await?.into_iter();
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
    for capture in &servers.endpoints.captures {
        if let Some(state) = run.logs.get(&capture.id) {
            line(format!(
                "{}: at {}",
                capture.id,
                capture.log()?.show(&state.position)
            ));
        }
        match capture.log()?.describe(record.token).await {
            Ok(kept) => kept
                .into_iter()
                .for_each(|kept| line(format!("{}: {kept}", capture.id))),
            Err(error) => line(format!(
                "{}: not asked for its replication slot: {error}",
                capture.id
            )),
        }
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
pub async fn reset(endpoints: JobEndpoints, choice: Option<&RunChoice>) -> Result<String> {
    let job = endpoints.job_name().to_owned();
    // A stream has one run, whatever its variables are.
    let choice = choice.filter(|_| endpoints.captures.is_empty());
    let mut runs = endpoints.home()?.runs(&runs_of(&job)).await?;
    runs.retain(|(record, _)| choice.is_none_or(|choice| record.run.belongs_to(&choice.name)));
    // The row that its shards share goes first, so that none of them starts again from it.
    runs.sort_by_key(|(record, _)| record.run.name.len());
    let mut report = String::new();
    for (Record { run, token, .. }, _) in runs {
        let mut servers = Servers::new(endpoints.clone(), run_id(&job, &run.name))?;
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
        if Process::new(coordinator::random(), request)
            .remove(&mut servers)
            .await?
        {
            report += &format!("{}: reset\n", title(&run));
        }
        for capture in &endpoints.captures {
            let name = capture.slot_name(token);
            let left = |error: Error| {
                error.within(format_args!(
                    "the run is reset, but its slot {name} is left"
                ))
            };
            capture.log()?.release(token).await.map_err(left)?;
        }
    }
    if report.is_empty() {
        report = format!("{job}: no such run is stored; `status` lists those that are\n");
    }
    Ok(report)
}

/// Where the job's stream stands, and with which schemas.
pub async fn logs(endpoints: &JobEndpoints, shard: Option<Shard>) -> Result<Logs> {
    let stored = endpoints
        .home()?
        .runs(&run_id(
            endpoints.job_name(),
            &RunChoice::stream_name(shard),
        ))
        .await?
        .pop();
    Ok(stored
        .map(|(record, _)| record.run.logs)
        .unwrap_or_default())
}

fn title(run: &Run) -> String {
    match run.name.as_str() {
        "" => run.job.clone(),
        name => format!("{}, run {name}", run.job),
    }
}
