//! Binaries by the hash of their source, flags and toolchain, and the one workspace in which they are all built.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use sinkc_model::{Error, Result, log};

use super::{cargo, workspace};
use crate::emit::JobCrate;

/// For the binaries. What cargo keeps beside them does not grow with the jobs.
const USUAL_MEGABYTES: u64 = 1000;

/// The path of the job's binary, which is built unless it is there. `triple` is cargo's `--target`.
pub fn binary(job: &JobCrate, triple: Option<&str>) -> Result<PathBuf> {
    // Even unused, sqlx would be fetched, and would change the features of the other crates.
    let job = &JobCrate {
        sqlx: BTreeSet::new(),
        ..job.clone()
    };
    let (root, mut hasher) = (root()?, Sha256::new());
    hasher.update(triple.unwrap_or_default());
    hasher.update(toolchain(&root));
    hasher.update(cargo::configuration(&root));
    for (path, bytes) in workspace::files(job, "job", None)? {
        hasher.update(format!("{} {}\n", path.display(), bytes.len()));
        hasher.update(bytes);
    }
    // With a name of its own, cargo cannot take it for the job that was built before.
    let package = format!("job-{}", hex::encode(&hasher.finalize()[..16]));
    let binary = root.join("bin").join(&package);
    // Its time says when it was last used. A cache that cannot be written to still serves.
    let _ = File::open(&binary).and_then(|file| file.set_modified(SystemTime::now()));
    if !binary.exists() {
        // Without cargo, nothing is written to the cache.
        cargo::version().map_err(Error::failed)?;
        let files = workspace::files(job, &package, None)?;
        build(&files, &root, &binary, triple).map_err(|error| {
            Error::failed(error).within(format_args!("building in {}", root.display()))
        })?;
    }
    Ok(binary)
}

/// Without cargo, the binaries of the toolchain that built last still serve.
fn toolchain(root: &Path) -> String {
    let version = cargo::version().or_else(|_| fs::read_to_string(root.join("target/stamp")));
    version.unwrap_or_default().lines().take(1).collect()
}

fn root() -> Result<PathBuf> {
    let chosen = std::env::var_os("SINKC_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("sinkc")));
    let root = chosen.ok_or_else(|| {
        Error::failed("there is no home folder; set SINKC_CACHE to a folder for builds")
    })?;
    std::path::absolute(root).map_err(Error::failed)
}

fn build(
    files: &workspace::Files,
    root: &Path,
    binary: &Path,
    triple: Option<&str>,
) -> io::Result<()> {
    let room = match std::env::var("SINKC_CACHE_MB") {
        Ok(text) => text
            .trim()
            .parse()
            .map_err(|_| io::Error::other("SINKC_CACHE_MB must be a whole number"))?,
        Err(_) => USUAL_MEGABYTES,
    };
    fs::create_dir_all(root.join("bin"))?;
    let lock = File::create(root.join("lock"))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        log::info("waiting for another build");
    }
    lock.lock()?;
    if binary.exists() {
        return Ok(());
    }
    let (folder, target) = (root.join("workspace"), root.join("target"));
    discard_if_stale(&target, files)?;
    log::info(match target.join("release").exists() {
        true => "building the job",
        false => "building the job and, this once, its runtime, which takes a few minutes",
    });
    // First, so that a full disk gets room.
    evict(&root.join("bin"), room)?;
    workspace::write(files, &folder)?;
    let built = cargo::build(
        &binary.file_name().unwrap_or_default().to_string_lossy(),
        &folder,
        &target,
        triple,
        &lock,
    )?;
    // A rename is atomic, so that a binary that exists is whole.
    File::open(&built)?.sync_all()?;
    fs::rename(&built, binary)?;
    discard_leftovers(built.parent().unwrap_or(&target))
}

/// Cargo never removes what another compiler, or other versions of the dependencies, have left.
fn discard_if_stale(target: &Path, files: &workspace::Files) -> io::Result<()> {
    let pinned = files
        .get(Path::new("Cargo.lock"))
        .map_or(&[][..], Vec::as_slice);
    let (path, stamp) = (
        target.join("stamp"),
        format!(
            "{}{}\n",
            cargo::version()?,
            hex::encode(Sha256::digest(pinned))
        ),
    );
    if fs::read_to_string(&path).ok().as_ref() == Some(&stamp) {
        return Ok(());
    }
    if target.exists() {
        fs::remove_dir_all(target)?;
    }
    fs::create_dir_all(target)?;
    fs::write(path, stamp)
}

/// Removes the binaries that have gone unused for longest. One that is running goes on.
fn evict(folder: &Path, megabytes: u64) -> io::Result<()> {
    let mut binaries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let facts = entry.metadata()?;
        binaries.push((facts.modified()?, facts.len(), entry.path()));
    }
    binaries.sort();
    let mut total = 0;
    for (used, bytes, path) in binaries.into_iter().rev() {
        total += bytes;
        // Another process may be about to start it.
        if total / 1_000_000 >= megabytes && used.elapsed().is_ok_and(|since| since.as_secs() > 60)
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// No later build can use what cargo kept of a job, be it this one or one whose build was killed.
fn discard_leftovers(profile: &Path) -> io::Result<()> {
    for folder in ["", "deps", ".fingerprint"] {
        for entry in fs::read_dir(profile.join(folder)).into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().replace('_', "-");
            match name.trim_start_matches("lib").starts_with("job-") {
                true if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path())?,
                true => fs::remove_file(entry.path())?,
                false => {}
            }
        }
    }
    Ok(())
}
