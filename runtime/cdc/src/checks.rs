//! The log carries every change.
//!
//! A connector stores what identifies its log and the log's filters with each position, and compares
//! that at every start and while it reads. This is what all connectors share.

use sinkc_model::Error;
use sinkc_model::schema::{Table, unique_key};

/// The log does not go on from the stored position.
pub fn lost(why: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "{why}, so changes may be missing. Start over with --fresh and DROP_DATA"
    ))
}

/// Whether rows with one compiled key could be different rows of `live`. `new_name` gives the name
/// that a column has there.
pub fn loses_key<'a>(
    compiled: &'a Table,
    live: &Table,
    new_name: impl Fn(&'a String) -> &'a String,
) -> bool {
    if !compiled.primary_key.is_empty() {
        return compiled
            .primary_key
            .iter()
            .map(new_name)
            .ne(&live.primary_key);
    }
    let own = unique_key(compiled);
    let columns = compiled.columns.iter().map(|column| &column.name);
    let key = Vec::from_iter(columns.filter(|name| own.contains(name)).map(new_name));
    let is_within = |other: &[String]| other.iter().all(|name| key.contains(&name));
    !key.is_empty() && !live.unique_keys().any(is_within)
}
