//! Where a job's sinks, logs and checkpoints are. It takes no schema.

use sinkc_runtime::Result;
use sinkc_runtime::cdc::Capture;
use sinkc_runtime::checkpoint::{Driver, JobEndpoints};
use sinkc_runtime::settings::Values;

use crate::dialect::{self, Dialect};
use crate::job::Job;
use crate::planner::Dialects;

pub fn of(
    job: &Job,
    dialects: &Dialects,
    values: &Values,
    state: Option<&str>,
) -> Result<JobEndpoints> {
    let as_sink = |dialect: &dyn Dialect| Driver {
        database: dialect.sink(&[]),
        connector: dialect.connector(),
    };
    let sinks = job
        .sinks
        .iter()
        .filter_map(|sink| Some((sink.id.clone(), as_sink(*dialects.get(&sink.id)?))));
    let captures = job
        .captures()
        .map(|(id, cdc)| Capture::new(id, &cdc.wanted, &as_source(dialects[id]), values));
    Ok(JobEndpoints {
        values: values.clone(),
        sinks: sinks.collect(),
        others: Vec::from_iter(state.and_then(dialect::of_url).map(as_sink)),
        state: state.map(str::to_owned),
        captures: captures.collect::<Result<_>>()?,
    })
}

pub fn as_source(dialect: &dyn Dialect) -> Driver {
    Driver {
        database: dialect.source(),
        connector: dialect.connector(),
    }
}
