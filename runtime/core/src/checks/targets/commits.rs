//! A sink without exactly-once may be sent its rows again, so it commits none early that a second
//! write would double.

use crate::connector::Connection;
use crate::plan::{Commits, Plan};
use crate::schema::TableName;
use crate::sink::{CommitMode, DataMode, Method, SinkDatabase, SinkTable};
use crate::{Error, Result};

/// Whether the target has a row twice if it is sent twice.
fn appends(target: &SinkTable) -> bool {
    !target.mapping.source.reads_changes()
        && match target.method {
            Method::Query => true,
            Method::Load => !target.has_key_index,
            Method::Replace | Method::Upsert | Method::LookUp => false,
        }
}

/// A table without transactions keeps the rows of a failed run, which cannot be told from others.
pub async fn check_rerun(
    sink: &SinkDatabase,
    target: &SinkTable,
    table: &TableName,
    connection: &mut dyn Connection,
) -> Result<()> {
    let SinkDatabase { jdbc, options, .. } = sink;
    if !appends(target) || options.is_at_least_once || options.data_mode == DataMode::Custom {
        return Ok(());
    }
    let probe = jdbc
        .statements
        .has_rows
        .about(&jdbc.database.syntax, std::slice::from_ref(table));
    match connection.query(&probe).await?.is_empty() {
        true => Ok(()),
        false => Err(Error::failed(
            "it has no transactions and has rows, which a failed run may have left, and this one would \
             double. Give it a key or ENGINE = InnoDB, use DROP_DATA, or set is_exactly_once = false to \
             append anyway",
        )),
    }
}

/// Has such a sink commit only with a checkpoint, or else once, after its last row.
pub fn hold_back(sink: &mut SinkDatabase, plan: &Plan) -> Result<()> {
    let SinkDatabase {
        options, targets, ..
    } = sink;
    let is_stored = sink.fence.is_some();
    let starts_anew = options.discards_rows() || options.data_mode == DataMode::ErrorIfRows;
    let is_endless = plan.streams && !plan.follows_log();
    let has_transactions = sink.jdbc.database.commits != Commits::EachStatement;
    if sink.commit_mode != CommitMode::Direct
        || starts_anew && !is_stored
        || is_endless
        || !has_transactions
    {
        return Ok(());
    }
    let appended = targets.iter().find(|own| appends(own));
    let resumes = plan.follows_log() || is_stored && options.checkpoint_interval.is_some();
    if let Some(target) = appended.filter(|_| resumes && !options.is_at_least_once) {
        return Err(Error::config(format!(
            "a restart could double the rows of {}, which are not upserted, and are committed apart \
             from the checkpoint. Set is_exactly_once to true, or to false to accept that",
            target.label()
        )));
    }
    let can_hold = targets
        .iter()
        .any(|own| appends(own) && !own.ignores_rollback);
    // Sent again, a row that must be new would look like a collision.
    if can_hold || plan.follows_log() && targets.iter().any(|own| own.key_check.is_some()) {
        (options.auto_commit, options.checkpoint_interval) = (false, None);
    }
    Ok(())
}
