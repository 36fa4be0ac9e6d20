//! A sink without exactly-once may be sent its rows again, so it commits none early that a second
//! write would double.

use crate::plan::{Commits, Plan};
use crate::sink::{DataMode, Destination, Method, Role, Target};
use crate::{Error, Result};

/// Whether the target has a row twice if it is sent twice.
fn appends(target: &Target) -> bool {
    !target.feed.source.reads_changes()
        && match target.method {
            Method::Query => true,
            Method::Load => !target.has_key_index,
            Method::Replace | Method::Upsert | Method::LookUp => false,
        }
}

/// Has such a sink commit only with a checkpoint, or else once, after its last row.
pub fn hold_back(destination: &mut Destination, plan: &Plan) -> Result<()> {
    let Destination {
        options, targets, ..
    } = destination;
    let is_stored = destination.fence.is_some();
    let starts_anew = options.discards_rows() || options.data_mode == DataMode::ErrorIfRows;
    let is_endless = plan.streams && !plan.follows_log();
    let has_transactions = destination.jdbc.database.commits != Commits::EachStatement;
    if destination.role != Role::Plain
        || starts_anew && !is_stored
        || is_endless
        || !has_transactions
    {
        return Ok(());
    }
    let appended = targets
        .iter()
        .find(|own| appends(own) && !own.ignores_rollback);
    let resumes = plan.follows_log() || is_stored && options.checkpoint_interval.is_some();
    if let Some(target) = appended.filter(|_| resumes && !options.is_at_least_once) {
        return Err(Error::mistake(format!(
            "a restart could double the rows of {}, which are not upserted, and are committed apart \
             from the checkpoint. Set is_exactly_once to true, or to false to accept that",
            target.label()
        )));
    }
    // Sent again, a row that must be new would look like a collision.
    if appended.is_some() || plan.follows_log() && targets.iter().any(|own| own.key_check.is_some())
    {
        (options.auto_commit, options.checkpoint_interval) = (false, None);
    }
    Ok(())
}
