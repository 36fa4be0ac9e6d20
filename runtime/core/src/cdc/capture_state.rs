//! Where each captured table stands when an attempt begins.

use std::collections::BTreeMap;

use super::evolution::{is_same_shape, needs_recopy};
use crate::checkpoint::record::{Change, LogState, Logs, Run, SplitState, StoredTable};
use crate::error::ErrorKind;
use crate::plan::Plan;
use crate::schema::Table;
use crate::source::{Server, Source};
use crate::{Error, Result, log};

#[derive(Clone, Default)]
pub struct CaptureState {
    /// If not, this attempt reads it whole.
    pub takes_changes: bool,
    /// No part of it is left to read.
    pub is_whole: bool,
    /// The stream began with a copy of it, and leaves out no change.
    pub has_all_rows: bool,
    /// What its targets have yet to follow.
    pub change: Option<Change>,
    /// They are emptied first.
    pub is_copied_again: bool,
}

/// By the table's index in the plan.
pub type CaptureStates = BTreeMap<usize, CaptureState>;

/// Leaves `run` as it will be once the targets have followed the changes of schema.
pub async fn of_tables(
    plan: &Plan,
    sources: &mut [Source],
    run: &mut Run,
) -> Result<CaptureStates> {
    let mut capture_states = CaptureStates::new();
    for source in sources.iter_mut() {
        let skips_snapshot = source.skips_snapshot(&run.logs);
        let skipped = source
            .log
            .as_ref()
            .map(|(capture, _)| capture.skipped())
            .transpose()?;
        let has_all_rows =
            !source.skips_snapshot(&Logs::new()) && skipped.is_none_or(|own| own.ops.is_empty());
        let (Some(wanted), Some(server)) = (&source.plan.capture, &mut source.server) else {
            continue;
        };
        let mut none = LogState::default();
        let state = run.logs.get_mut(&source.plan.id).unwrap_or(&mut none);
        let is_compiled = |name: &String| source.tables.iter().any(|t| t.name.to_string() == *name);
        for name in Vec::from_iter(
            state
                .tables
                .keys()
                .filter(|name| !is_compiled(name))
                .cloned(),
        ) {
            state.let_go(&name);
            log::warn(format_args!(
                "{name} has left the job, and its targets stay as they are"
            ));
        }
        for table in &source.tables {
            let (compiled, mut capture_state) = (&plan.tables[table.id], CaptureState::default());
            let returning = state.departed.remove(&table.name.to_string());
            capture_state.change = returning.map(|before| Change {
                before,
                ..Change::default()
            });
            let stored = state.tables.get_mut(&table.name.to_string());
            let is_new = stored.is_none();
            if let Some((stored, schema)) = stored.zip(compiled.captured()) {
                capture_state.change = adopt(stored, schema, server, wanted.follows_schema).await?;
            }
            let type_of = |old: &_| server.remote.logical_type(old);
            capture_state.is_copied_again = capture_state
                .change
                .as_ref()
                .is_some_and(|change| needs_recopy(change, compiled, type_of));
            if capture_state.is_copied_again {
                log::warn(format_args!(
                    "{} is copied again, since its log does not show all its new values",
                    table.name
                ));
            }
            let has_begun = run
                .position
                .get(&table.label)
                .is_some_and(SplitState::has_begun);
            if is_new || capture_state.is_copied_again || !has_begun {
                run.position.remove(&table.label);
            }
            capture_state.has_all_rows = has_all_rows;
            capture_state.takes_changes = skips_snapshot || run.position.contains_key(&table.label);
            capture_state.is_whole = skips_snapshot
                || run
                    .position
                    .get(&table.label)
                    .is_some_and(SplitState::is_finished);
            capture_states.insert(table.id, capture_state);
        }
    }
    if plan.follows_log() {
        let tables = || sources.iter().flat_map(|source| &source.tables);
        run.position
            .retain(|label, _| tables().any(|table| table.label == *label));
        run.logs
            .retain(|id, _| sources.iter().any(|source| source.plan.id == *id));
    }
    Ok(capture_states)
}

/// Makes the compiled schema the stored one, and returns what that means for the targets.
async fn adopt(
    stored: &mut StoredTable,
    compiled: &Table,
    server: &mut Server,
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
    let live = server.idle[0].describe_table(&compiled.name).await?;
    if !follows || !live.is_some_and(|live| is_same_shape(&live.table, compiled)) {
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
