//! The commands that take many jobs. Each goes on after a job that fails.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use sinkc_model::{Error, Result, log};
use walkdir::WalkDir;

use super::arguments::{Job, JobFile, Jobs};
use super::loaded::compile;
use super::output::{compare, install, print, written};
use crate::catalog::lock;
use crate::compile::Compiled;
use crate::emit::emit;
use crate::{build, report};

pub struct Found {
    pub jobs: Vec<Job>,
    /// The call named one file, and not a folder that happens to have one.
    pub is_single: bool,
}

impl Jobs {
    pub fn find(self) -> Result<Found> {
        let is_single = matches!(&self.paths[..], [path] if !path.is_dir());
        if self.paths.is_empty() || self.options.lock.is_some() && !is_single {
            return Err(Error::config(
                "name one job, or without --lock several jobs or a folder",
            ));
        }
        let mut paths = Vec::new();
        for path in self.paths {
            if !path.is_dir() {
                paths.push(path);
                continue;
            }
            let is_shown = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            let (entries, before) = (
                WalkDir::new(&path)
                    .sort_by_file_name()
                    .into_iter()
                    .filter_entry(is_shown),
                paths.len(),
            );
            for entry in entries {
                let found = entry.map_err(Error::config)?.into_path();
                paths.extend(
                    (found.extension().is_some_and(|own| own == "conf") && found.is_file())
                        .then_some(found),
                );
            }
            if paths.len() == before {
                return Err(Error::config(format!(
                    "{} has no .conf file",
                    path.display()
                )));
            }
        }
        let job = |path| Job {
            file: JobFile {
                path,
                variables: self.variables.clone(),
            },
            options: self.options.clone(),
        };
        Ok(Found {
            jobs: paths.into_iter().map(job).collect(),
            is_single,
        })
    }
}

impl Found {
    /// Gives the highest exit status.
    pub async fn each(&self, mut work: impl AsyncFnMut(&Job) -> Result<()>) -> Result<u8> {
        let (mut status, mut failures) = (0, 0);
        for job in &self.jobs {
            match work(job).await {
                Err(error) if !self.is_single => {
                    (status, failures) = (status.max(error.exit_status()), failures + 1);
                    log::error(error.within(job.file.path.display()));
                }
                outcome => outcome?,
            }
        }
        if failures > 0 {
            log::error(format_args!(
                "{failures} of {} jobs failed",
                self.jobs.len()
            ));
        }
        Ok(status)
    }
}

fn spare_job(job: &Job, path: PathBuf) -> Result<PathBuf> {
    match path == job.file.path {
        true => Err(Error::config(format!(
            "{} would overwrite the job",
            path.display()
        ))),
        false => Ok(path),
    }
}

pub async fn sql(
    mut jobs: Jobs,
    is_locked: bool,
    mut check: Option<Option<PathBuf>>,
    writes: bool,
) -> Result<u8> {
    // In `--check jobs`, the flag has taken the only path.
    if jobs.paths.is_empty() {
        jobs.paths.extend(check.as_mut().and_then(Option::take));
    }
    let found = jobs.find()?;
    if matches!(check, Some(Some(_))) && !found.is_single {
        return Err(Error::config(
            "--check FILE is for one job. For several, put --check after them",
        ));
    }
    let work = async |job: &Job| {
        let (sql, beside) = (
            report::sql(&compile(job, is_locked).await?),
            job.file.path.with_extension("sql"),
        );
        match &check {
            Some(path) => compare(path.as_ref().unwrap_or(&beside), &sql),
            None if writes => written(&beside, fs::write(spare_job(job, beside.clone())?, sql)),
            None if found.is_single => print(&sql),
            None => print(&format!(
                "-- ######## {:?} ########\n\n{sql}\n",
                job.file.path
            )),
        }
    };
    found.each(work).await
}

pub async fn lock(jobs: Jobs, checks: bool) -> Result<u8> {
    let work = async |job: &Job| {
        let (path, text) = (
            spare_job(job, job.lock_path())?,
            lock::text(&compile(job, false).await?.schemas)?,
        );
        if checks {
            compare(&path, &text)
        } else {
            written(&path, fs::write(&path, text))
        }
    };
    jobs.find()?.each(work).await
}

pub async fn build(jobs: Jobs, is_locked: bool, output: &Path, triple: Option<&str>) -> Result<u8> {
    let (found, mut names) = (jobs.find()?, BTreeSet::new());
    let name = |job: &Job| job.file.path.file_stem().unwrap_or_default().to_owned();
    if let Some(twin) = found.jobs.iter().find(|job| !names.insert(name(job))) {
        return Err(Error::config(format!(
            "two binaries would be named {}",
            name(twin).display()
        )));
    }
    let work = async |call: &Job| {
        let Compiled { job, planned, .. } = compile(call, is_locked).await?;
        let path = if found.is_single && !output.is_dir() {
            output.to_owned()
        } else {
            output.join(name(call))
        };
        install(
            &build::binary(&emit(&planned, &job.settings)?, triple)?,
            &spare_job(call, path)?,
        )
    };
    found.each(work).await
}
