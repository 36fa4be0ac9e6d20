//! Runs cargo.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use sinkc_model::log;

const LINE_EVERY: Duration = Duration::from_secs(5);

fn command() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

fn missing(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cargo cannot be run ({error}). Install Rust, or deploy what `sinkc build` wrote elsewhere"
    ))
}

pub fn has_cargo() -> bool {
    version().is_ok()
}

pub fn version() -> io::Result<String> {
    let output = command()
        .arg("--version")
        .current_dir("/")
        .output()
        .map_err(missing)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(missing(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim(),
        ))),
    }
}

/// What shapes a binary that is built under `root`, beside its source and the toolchain.
pub fn configuration(root: &Path) -> Vec<u8> {
    const VARIABLES: &str = "RUSTFLAGS RUSTC CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_RUST CARGO_BUILD_TARGET \
        CARGO_PROFILE_RELEASE_ CARGO_TARGET_ CC CFLAGS TARGET_CC TARGET_CFLAGS";
    let shapes = |name: &str| {
        VARIABLES
            .split_whitespace()
            .any(|own| name.starts_with(own))
            && !name.ends_with("_DIR")
    };
    let variables =
        BTreeMap::from_iter(std::env::vars_os().filter(|own| own.0.to_str().is_some_and(shapes)));
    let folders = root
        .ancestors()
        .map(|folder| folder.join(".cargo"))
        .chain(home());
    let files = folders
        .flat_map(|folder| ["config", "config.toml"].map(|name| std::fs::read(folder.join(name))));
    let facts = format!("{variables:?}");
    facts.bytes().chain(files.flatten().flatten()).collect()
}

fn home() -> Option<PathBuf> {
    std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::home_dir()?.join(".cargo")))
}

/// Returns the path of the executable. Cargo holds `lock` too, in case it outlives this process.
pub fn build(
    package: &str,
    folder: &Path,
    target: &Path,
    triple: Option<&str>,
    lock: &File,
) -> io::Result<PathBuf> {
    let mut cargo = command();
    cargo
        .args([
            "build",
            "--release",
            "--quiet",
            "--workspace",
            "--message-format=json-render-diagnostics",
            "--target-dir",
        ])
        .arg(target)
        .args(["--bin", package]);
    cargo.args(triple.map(|triple| format!("--target={triple}")));
    // The binary would otherwise name the folders of whoever built it.
    let home = home();
    let remaps = [(home.as_deref(), "cargo"), (Some(target), "target")].into_iter();
    let flags = remaps
        .filter_map(|(path, name)| Some(format!("--remap-path-prefix={}={name}", path?.display())));
    cargo.arg("--config").arg(format!(
        "build.rustflags={}",
        toml::Value::from(Vec::from_iter(flags))
    ));
    let mut child = cargo
        .current_dir(folder)
        .stdin(lock.try_clone()?)
        .stdout(Stdio::piped())
        .spawn()
        .map_err(missing)?;

    let (mut executable, mut compiled, start, mut shown) =
        (None, 0, Instant::now(), Instant::now());
    for line in child
        .stdout
        .take()
        .into_iter()
        .flat_map(|output| BufReader::new(output).lines())
    {
        let message: Value = serde_json::from_str(&line?).unwrap_or_default();
        executable = message["executable"]
            .as_str()
            .map(PathBuf::from)
            .or(executable);
        compiled += usize::from(message["fresh"] == false);
        if let Some(name) = message["target"]["name"]
            .as_str()
            .filter(|_| shown.elapsed() >= LINE_EVERY)
        {
            log::info(format_args!(
                "compiled {compiled} crates in {} s, the last being {name}",
                start.elapsed().as_secs()
            ));
            shown = Instant::now();
        }
    }
    let has_succeeded = child.wait()?.success();
    executable.filter(|_| has_succeeded).ok_or_else(|| match Command::new("cc").arg("--version").output() {
        Ok(_) => io::Error::other("cargo failed"),
        Err(_) => io::Error::other("there is no `cc`, which Rust needs as its linker. Install a C toolchain, such as Debian's build-essential"),
    })
}
