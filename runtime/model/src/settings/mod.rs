//! Settings: the options that are read when a job starts, so that changing them costs no build.

pub mod coerce;
mod text;
mod values;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub use text::{Form, Piece, Text, Unbound, Variables};
pub use values::{Scope, Values};

/// Keyed by section and option: `env.parallelism`, `sink.url`, `source2.properties.useSSL`.
pub type Settings = BTreeMap<String, Setting>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub text: Text,
    /// Decode it once its variables are filled in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base64: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

/// The environment variable that overrides a setting.
pub fn environment_name(setting: &str) -> String {
    let name = setting
        .to_ascii_uppercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("SINKC_{name}")
}

pub const JARS_HELP: &str = "A JDBC driver's jar, or a folder of them, in place of env.jars";

/// The assignment that `--jars` stands for.
pub fn jars_override<'a>(paths: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let paths = Vec::from_iter(paths);
    (!paths.is_empty()).then(|| format!("env.jars={}", paths.join(";")))
}

/// Applies the `SINKC_…` environment variables, then the `--set name=value` assignments. `names`
/// lists the settings that exist; one that ends in `*` stands for a map.
pub fn apply_overrides<'a>(
    settings: &mut Settings,
    names: &[String],
    assignments: impl IntoIterator<Item = &'a str>,
    variables: &Variables,
) -> Result<()> {
    let mut overrides = Vec::new();
    for name in names.iter().chain(settings.keys()) {
        let value = variables.environment.get(&environment_name(name));
        overrides.extend(value.map(|value| (name.clone(), value.as_str())));
    }
    for assignment in assignments {
        let (name, value) = assignment
            .split_once('=')
            .ok_or_else(|| Error::config("--set takes setting=value"))?;
        let covers = |known: &String| match known.strip_suffix('*') {
            Some(map) => name.starts_with(map),
            None => known == name,
        };
        if !names.iter().any(covers) {
            let known = names.join(", ");
            return Err(Error::config(format!(
                "`{name}` is no setting; this job has {known}"
            )));
        }
        overrides.push((name.to_owned(), value));
    }
    for (name, value) in overrides {
        let setting = settings.entry(name).or_default();
        *setting = Setting {
            text: Text::literal(value),
            base64: false,
            secret: setting.secret,
        };
    }
    Ok(())
}
