//! Results: printed, saved, or compared with what was saved.

use std::fs;
use std::io::Write;
use std::path::Path;

use sinkc_model::{Error, Result, log};

pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::failed(error)),
        _ => Ok(()),
    }
}

pub fn written(path: &Path, outcome: std::io::Result<()>) -> Result<()> {
    outcome.map_err(|error| Error::failed(error).within(path.display()))?;
    log::info(format_args!("wrote {}", path.display()));
    Ok(())
}

/// Git may have changed the file's line ends, and an editor may have added a BOM.
pub fn compare(path: &Path, current: &str) -> Result<()> {
    let saved =
        fs::read_to_string(path).map_err(|error| Error::config(error).within(path.display()))?;
    let [saved, current] =
        [&saved, current].map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    if saved == current {
        return Ok(());
    }
    let name = path.display().to_string();
    print(
        &similar::TextDiff::from_lines(&saved, &current)
            .unified_diff()
            .header(&name, "now")
            .to_string(),
    )?;
    Err(Error::failed(format_args!("{name} is out of date")))
}

/// A rename replaces even a binary that is running.
pub fn install(binary: &Path, path: &Path) -> Result<()> {
    let staged = path.with_added_extension("part");
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    written(
        path,
        folder
            .and_then(|()| fs::copy(binary, &staged))
            .and_then(|_| fs::rename(&staged, path)),
    )
}
