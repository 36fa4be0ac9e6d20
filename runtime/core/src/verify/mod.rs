//! `sinkc verify`: reads the sources and the targets as text, and compares them by key.
//!
//! Neither side passes through a sink's encoder, so what that got wrong shows. No server is asked to
//! sort, since no two collations agree: rows are spread over files by the hash of their key.

mod compare;
pub mod encode;
mod spill;

use std::sync::Arc;

use compare::Findings;
use serde::{Deserialize, Serialize};
pub(crate) use spill::Spill;

use crate::checkpoint::RunChoice;
use crate::pipeline::{Job, Rows, Task, supplied};
use crate::schema::TableName;
use crate::transcode::CellFormat;
use crate::value::Form;
use crate::{Error, Result};

pub static CELLS: CellFormat =
    crate::cell_format!("sinkc_runtime::verify", Never, decode: [], encode);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verification {
    pub pairings: Vec<Pairing>,
    /// That of each of the plan's tables.
    pub names: Vec<TableName>,
    pub repairs: bool,
}

/// A target, and the tables that are written to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pairing {
    pub name: TableName,
    /// Each is a table of the plan and the place of a target that takes text. To repair, the next
    /// place takes the same rows for the sink.
    pub sources: Vec<(usize, usize)>,
    pub target: (usize, usize),
    pub columns: Vec<(String, Form)>,
    /// Empty if rows are compared whole.
    pub key: Vec<usize>,
    /// The job has named the key, so rows that share one are meant to replace each other.
    pub last_row_wins: bool,
    /// A run writes only some of the target's rows, so no other is deleted.
    pub is_partial: bool,
}

/// Returns the summary, and whether the targets are right now.
pub(crate) async fn run(
    mut job: Job,
    own: Verification,
    stop: impl Future<Output = ()>,
) -> Result<(String, bool)> {
    let settings = [
        ("is_exactly_once", "false"),
        ("schema_save_mode", "IGNORE"),
        ("data_save_mode", "APPEND_DATA"),
        ("error_table", ""),
    ];
    for (sink, (option, value)) in job
        .plan
        .sinks
        .iter()
        .flat_map(|sink| settings.map(|own| (&sink.id, own)))
    {
        job.values.set(format!("{sink}.{option}"), value);
    }
    let incremental = job
        .values
        .entries()
        .filter(|(name, _)| name.ends_with(".incremental_column"));
    for name in Vec::from_iter(incremental.map(|(name, _)| name.to_owned())) {
        job.values.set(name, "");
    }
    // Another attempt would spill the same rows again.
    job.values.set("env.job.retry.times".to_owned(), 0);
    let (spill, choice, mut stop) = (
        Arc::new(Spill::new(own.clone())?),
        RunChoice::default(),
        std::pin::pin!(stop),
    );
    let mut reading = job.doing(Task::Compare(Arc::clone(&spill)))?;
    reading
        .plan
        .sinks
        .iter_mut()
        .for_each(|sink| sink.jdbc = None);
    reading.run(&choice, None, &mut stop).await?;

    let comparing = tokio::task::spawn_blocking(move || Findings::of(&spill));
    let mut findings = tokio::select! {
        findings = comparing => findings.map_err(Error::failed)??,
        () = &mut stop => return Err(crate::pipeline::interrupted()),
    };
    let (summary, is_equal) = (findings.summary(&own), findings.is_equal());
    if findings.has_repeats() && own.repairs {
        return Ok((
            summary + "Nothing is repaired, since the source's keys repeat.\n",
            false,
        ));
    }
    if is_equal || !own.repairs {
        return Ok((summary, is_equal));
    }
    job.plan = supplied(job.plan.clone(), &own.names);
    job.run(
        &choice,
        Some(&mut async |rows: &mut Rows<'_>| findings.mend(rows).await),
        stop,
    )
    .await?;
    Ok(match findings.kept(&own) {
        0 => (summary + "All are repaired.\n", true),
        kept => (
            format!(
                "{summary}All are repaired but {kept} extra rows, which another run with other variables or conditions may have written.\n"
            ),
            false,
        ),
    })
}
