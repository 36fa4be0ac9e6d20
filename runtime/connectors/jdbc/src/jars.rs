//! Where drivers are looked for.

use std::path::{Path, PathBuf};
use std::{env, fs};

use sinkc_model::log;

pub const WAYS: &str = "--jars, SINKC_JARS, env.jars or $SEATUNNEL_HOME/lib";

/// `given` is `--jars` or `env.jars`.
pub fn class_path(given: &str) -> String {
    let lists = [given.to_owned(), env::var("SINKC_JARS").unwrap_or_default()];
    let lists = lists.join(";").replace("file://", "").replace("file:", "");
    let named = lists.split([';', ',', ':']).map(str::trim);
    let (mut places, missing): (Vec<_>, Vec<_>) = named
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .partition(|path| path.exists());
    for path in missing {
        log::warn_once(format!("there is no jar or folder {}", path.display()));
    }
    places.extend(env::var_os("SEATUNNEL_HOME").map(|home| Path::new(&home).join("lib")));
    let jars = places.into_iter().flat_map(jars_in);
    let path = Vec::from_iter(jars.map(|jar| jar.display().to_string())).join(":");
    // An empty path would be the current folder.
    if path.is_empty() {
        "/dev/null".to_owned()
    } else {
        path
    }
}

fn jars_in(place: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&place) else {
        return vec![place];
    };
    let mut jars = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    jars.retain(|path| {
        path.extension()
            .is_some_and(|kind| kind.eq_ignore_ascii_case("jar"))
    });
    jars.sort();
    jars
}
