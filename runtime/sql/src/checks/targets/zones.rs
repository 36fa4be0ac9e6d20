//! A time without a zone must mean the same in a column of instants, whatever else the sink writes.

use sinkc_connector::database::{Connection, Remote};
use sinkc_model::database::Zone;
use sinkc_model::plan::SourceColumn;
use sinkc_model::schema::{Column, Type};
use sinkc_model::{Error, Result};

/// Fails if the session has left the server's zone for the sake of instants, and would so shift a
/// wall-clock time.
pub async fn check(
    remote: &Remote,
    columns: &[(&SourceColumn, &Column)],
    connection: &mut dyn Connection,
) -> Result<()> {
    let is_instant = |ty: &Type| matches!(ty, Type::Instant { .. });
    let mut shifted = columns
        .iter()
        .filter(|(from, to)| !is_instant(&from.ty) && is_instant(&remote.logical_type(to)));
    let (Zone::Overridden(differs), Some((_, column))) = (&remote.database.zone, shifted.next())
    else {
        return Ok(());
    };
    match connection.query(differs).await?.is_empty() {
        true => Ok(()),
        false => Err(Error::failed(format!(
            "column {} ({}) would take a time without a zone as UTC, since this sink also writes instants, \
             and other clients take it in the server's zone. Make it a DATETIME, or put \
             sessionVariables=time_zone='%2B00:00' in the URL if UTC is meant",
            column.name, column.native
        ))),
    }
}
