//! A reader gets every row of each table exactly once, from one moment.
//!
//! `source/server.rs` gives all readers that one moment, and PostgreSQL's sessions refuse a table
//! whose policies would hide rows.

use std::collections::BTreeSet;
use std::time::Duration;

use sinkc_connector::database::{Connection, Description};
use sinkc_model::plan::Plan;
use sinkc_model::schema::TableName;
use sinkc_model::{Error, Result};
use tokio::time::{Instant, sleep};

/// How long an incremental run waits for the transactions that were open when it began.
const WAIT_FOR_COMMITS: Duration = Duration::from_secs(2);

/// Whether the table must be read without its heirs, since the source reads those by themselves.
/// Fails if it shows the rows of another of the `read` tables in any other way.
pub fn excludes_heirs(found: &Description, read: &BTreeSet<&TableName>) -> Result<bool> {
    let name = &found.table.name;
    let Some(member) = found.members.iter().find(|own| read.contains(own)) else {
        return Ok(false);
    };
    if found.has_heirs && found.members.iter().all(|own| read.contains(own)) {
        return Ok(true);
    }
    Err(Error::config(format!(
        "{name} also shows the rows of {member}, so they would be read twice. Leave one of the two out"
    )))
}

/// A table without versions is read as it is by then, and the log brings some of that again.
pub fn check_snapshot(plan: &Plan, table: usize, found: &Description) -> Result<()> {
    if !found.ignores_rollback || plan.is_upserted(table) {
        return Ok(());
    }
    Err(Error::failed(format!(
        "{} has no transactions, so no snapshot shows it at one place in the log, and without a key \
         some rows could come twice. Give it a key, or ENGINE = InnoDB",
        found.table.name
    )))
}

/// Whether every transaction that is open now ends soon, so that none can commit a row behind what
/// is read after that. `None` if the server does not show them.
pub async fn await_open_transactions(connection: &mut dyn Connection) -> Result<Option<bool>> {
    let (start, Some(mut open)) = (Instant::now(), connection.open_transactions().await?) else {
        return Ok(None);
    };
    while !open.is_empty() && start.elapsed() < WAIT_FOR_COMMITS {
        sleep(WAIT_FOR_COMMITS / 16).await;
        if let Some(still) = connection.open_transactions().await? {
            open.retain(|id| still.contains(id));
        }
    }
    Ok(Some(open.is_empty()))
}
