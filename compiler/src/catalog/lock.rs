//! The lock file: TOML that holds the catalog's own facts, so that a better mapping of types needs
//! no new format.

use std::path::Path;

use sinkc_model::{Error, Result};

use super::Schemas;

const FORMAT: i64 = 1;

pub fn text(schemas: &Schemas) -> Result<String> {
    let body = toml::to_string(schemas).map_err(Error::failed)?;
    Ok(format!(
        "# The source schemas of a job, written by `sinkc lock`.\nformat = {FORMAT}\n\n{body}"
    ))
}

pub fn parse(text: &str) -> Result<Schemas> {
    let damaged = |error: toml::de::Error| {
        Error::config(format_args!(
            "it is no lock file: {}",
            error.to_string().trim_end()
        ))
    };
    let mut document: toml::Table = text.parse().map_err(damaged)?;
    match document
        .remove("format")
        .and_then(|format| format.as_integer())
    {
        Some(FORMAT) => document.try_into().map_err(damaged),
        Some(format) => Err(Error::config(format!(
            "it has format {format}, and this sinkc reads format {FORMAT}"
        ))),
        None => Err(Error::config("it is no lock file: it has no `format`")),
    }
}

pub fn read(path: &Path) -> Result<Schemas> {
    let unreadable = |error| Error::config(format_args!("{error}; `sinkc lock` writes it"));
    let schemas = std::fs::read_to_string(path)
        .map_err(unreadable)
        .and_then(|text| parse(&text));
    schemas.map_err(|error| error.within(path.display()))
}
