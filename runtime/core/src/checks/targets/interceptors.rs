//! Triggers, rules, policies and whatever else may store something other than was sent.

use serde::Deserialize;

use crate::connector::Description;
use crate::plan::Mode;
use crate::sink::{SinkDatabase, TableMapping, Triggers};
use crate::sql::has_word;
use crate::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Interceptor {
    /// As in "the trigger audit".
    pub name: String,
    pub on_insert: bool,
    pub on_update: bool,
    pub on_delete: bool,
    /// It can write only to other tables.
    pub spares_own_table: bool,
    /// It is off in a session that skips triggers, or on only there.
    pub can_be_skipped: bool,
    pub is_for_replicas: bool,
}

impl Interceptor {
    pub fn of_all_writes(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            on_insert: true,
            on_update: true,
            on_delete: true,
            ..Self::default()
        }
    }
}

/// Fails if something could change one of the feed's writes, and the job has not asked for that.
/// `is_alone`: the sink writes to no other table here.
pub fn check(
    sink: &SinkDatabase,
    mapping: &TableMapping,
    found: &Description,
    is_alone: bool,
) -> Result<()> {
    let SinkDatabase { jdbc, options, .. } = sink;
    let has_changes = mapping.source.has_changes();
    let (updates, deletes) = match &mapping.query {
        Some(query) => {
            let says = |words| has_word(&query.text(), jdbc.database.syntax.family, words);
            (says(&["update"]), says(&["delete", "replace"]))
        }
        None => {
            let is_loaded = options.discards_rows() && mapping.loads_plainly();
            let upserts = !mapping.plan.key.is_empty() && jdbc.mode == Mode::Upsert && !is_loaded;
            // A policy hides rows from a lookup as it does from a delete.
            let looks_up = upserts && jdbc.may_look_up;
            (
                has_changes || upserts,
                has_changes || looks_up || options.discards_rows(),
            )
        }
    };
    let is_active = |own: &&Interceptor| match options.triggers {
        Triggers::Refuse => !own.is_for_replicas,
        Triggers::Skip => !own.can_be_skipped,
        Triggers::Fire => false,
    };
    // That option says that the table's own clause replaces rows.
    let is_meant =
        |own: &Interceptor| jdbc.mode == Mode::InsertOnly && own.name.contains("ON CONFLICT");
    let intercepts = |own: &&Interceptor| {
        (own.on_insert || own.on_update && updates || own.on_delete && deletes)
            && !(own.spares_own_table && is_alone)
            && !is_meant(own)
    };
    let found = Vec::from_iter(
        found
            .interceptors
            .iter()
            .filter(is_active)
            .filter(intercepts),
    );
    if found.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(found.iter().map(|own| own.name.as_str())).join(" and ");
    let skip = match found.iter().all(|own| own.can_be_skipped) {
        true => ", or to SKIP to write without it",
        false => "",
    };
    Err(Error::failed(format!(
        "{names} could change or swallow what is written. Set target_triggers to FIRE if that is meant{skip}"
    )))
}
