//! Reads a call that was written for `seatunnel.sh`.

use std::ffi::OsString;

use sinkc_model::{Error, Result, log};

/// The same call in sinkc's own words. Any other call stays as it is.
pub fn translate(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let is_flag = |first: &str| {
        first.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&first)
    };
    if !arguments
        .get(1)
        .and_then(|first| first.to_str())
        .is_some_and(is_flag)
    {
        return Ok(arguments);
    }
    let mut rest = arguments.into_iter();
    let mut call = Vec::from_iter(rest.next().into_iter().chain(["run".into()]));
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy();
        let (flag, attached) = text
            .split_once('=')
            .map_or((&*text, None), |(flag, value)| (flag, Some(value)));
        let mut value = || {
            attached
                .map(OsString::from)
                .or_else(|| rest.next())
                .ok_or_else(|| Error::config(format!("{flag} needs a value")))
        };
        let explain = |why: &str| Err(Error::config(format!("{flag}: {why}")));
        match flag {
            "-c" | "--config" => call.push(value()?),
            "-i" | "--variable" | "--set" | "--lock" | "--run-id" | "--state" | "--shard"
            | "--metrics-listen" | "--log-format" | "--report" => {
                call.extend([flag.into(), value()?])
            }
            "--locked" | "--fresh" | "-h" | "--help" => call.push(flag.into()),
            "--check" => call[1] = "check".into(),
            "-m" | "--master" | "-e" | "--deploy-mode" => {
                if !value()?.eq_ignore_ascii_case("local") {
                    log::warn("sinkc has no cluster, so the job runs here");
                }
            }
            "-n" | "--name" => {
                let mut setting = OsString::from("env.job.name=");
                setting.push(value()?);
                call.extend(["--set".into(), setting]);
            }
            "--set-job-id" => drop(value()?),
            "--async" | "-cj" | "--close-job" => {}
            "--encrypt" | "--decrypt" => {
                return explain(
                    "sinkc never prints a secret. It reads those that SeaTunnel encoded, and `base64` encodes one",
                );
            }
            "-r" | "--restore" | "-s" | "--savepoint" => {
                return explain(
                    "sinkc keeps no savepoints. An exactly-once job resumes when it is run again",
                );
            }
            "-l"
            | "--list"
            | "-j"
            | "--job-id"
            | "-can"
            | "--cancel-job"
            | "--metrics"
            | "--get_running_job_metrics"
            | "-cn"
            | "--cluster" => {
                return explain(
                    "sinkc has no cluster. A job is one process, which Ctrl-C or SIGTERM stops",
                );
            }
            _ if flag.starts_with("-D") => {
                log::warn(format_args!("{flag} has no effect, since there is no JVM"))
            }
            _ if flag.starts_with('-') => {
                return explain("neither sinkc nor seatunnel.sh has this flag; see sinkc --help");
            }
            // It may be the rest of a secret.
            _ => {
                return Err(Error::config(
                    "an argument follows no flag; put a value that has spaces in quotes",
                ));
            }
        }
    }
    Ok(call)
}
