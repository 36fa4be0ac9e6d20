//! Where each captured table stands when an attempt begins.

use sinkc_connector::source::{Source, SourceTable};
use sinkc_model::checkpoint::{Change, LogState, Run, SplitState, StoredTable};
use sinkc_model::error::ErrorKind;
use sinkc_model::plan::{Plan, TableFilter};
use sinkc_model::schema::Table;
use sinkc_model::{Error, Result, log};
use sinkc_sql::mapping::{CaptureState, CaptureStates};
use sinkc_sql::source::{Server, TableSource};

use crate::capture::Capture;
use crate::evolution::{is_same_shape, needs_recopy};

/// Leaves `run` as it will be once the targets have followed the changes of schema.
pub async fn capture_states(
    plan: &Plan,
    capture: &Capture,
    filter: &TableFilter,
    source: &TableSource,
    run: &mut Run,
) -> Result<CaptureStates> {
    let (tables, has_start) = (source.tables(), capture.start()?.is_some());
    // Its log is about to be read for the first time, from a place that the job names.
    let skips_snapshot = has_start && !run.logs.contains_key(&capture.id);
    let has_all_rows = !has_start && capture.skipped()?.ops.is_empty();
    let mut none = LogState::default();
    let log = run.logs.get_mut(&capture.id).unwrap_or(&mut none);
    let is_compiled = |name: &String| tables.iter().any(|own| own.name.to_string() == *name);
    for name in Vec::from_iter(log.tables.keys().filter(|name| !is_compiled(name)).cloned()) {
        log.let_go(&name);
        log::warn(format_args!(
            "{name} has left the job, and its targets stay as they are"
        ));
    }
    let mut states = CaptureStates::new();
    for SourceTable {
        id, name, label, ..
    } in tables
    {
        let (compiled, returning) = (&plan.tables[id], log.departed.remove(&name.to_string()));
        let mut change = returning.map(|before| Change {
            before,
            ..Change::default()
        });
        let stored = log.tables.get_mut(&name.to_string());
        let is_new = stored.is_none();
        if let Some((stored, schema)) = stored.zip(compiled.captured()) {
            change = adopt(stored, schema, &source.server, filter.follows_schema).await?;
        }
        let type_of = |old: &_| source.server.remote.logical_type(old);
        let is_copied_again = change
            .as_ref()
            .is_some_and(|change| needs_recopy(change, compiled, type_of));
        if is_copied_again {
            log::warn(format_args!(
                "{name} is copied again, since its log does not show all its new values"
            ));
        }
        if is_new || is_copied_again || !run.position.get(&label).is_some_and(SplitState::has_begun)
        {
            run.position.remove(&label);
        }
        let read = run.position.get(&label);
        let (takes_changes, is_whole) = (
            skips_snapshot || read.is_some(),
            skips_snapshot || read.is_some_and(SplitState::is_finished),
        );
        states.insert(
            id,
            CaptureState {
                takes_changes,
                is_whole,
                has_all_rows,
                change,
                is_copied_again,
            },
        );
    }
    Ok(states)
}

/// Makes the compiled schema the stored one, and returns what that means for the targets.
async fn adopt(
    stored: &mut StoredTable,
    compiled: &Table,
    server: &Server,
    follows: bool,
) -> Result<Option<Change>> {
    let (change, before) = (
        stored.change.take(),
        std::mem::replace(&mut stored.schema, compiled.clone()),
    );
    if is_same_shape(&before, compiled) {
        return Ok(change);
    }
    // A binary that was built from the live source is ahead of the log, and can only copy again.
    let live = server.live_table(&compiled.name).await?;
    if !follows || !live.is_some_and(|live| is_same_shape(&live, compiled)) {
        let name = &compiled.name;
        return Err(Error::new(
            ErrorKind::SchemaChanged,
            format_args!(
                "{name} has another schema at the checkpoint than in this binary. Run `sinkc lock JOB` \
             where it reaches the sink, build the job again and start that"
            ),
        ));
    }
    let before = change.map_or(before, |change| change.before);
    Ok(Some(Change {
        before,
        ..Change::default()
    }))
}
