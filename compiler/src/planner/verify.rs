//! Turns a plan that writes into one that compares: each target is read as one more table.

use std::collections::BTreeMap;

use sinkc_runtime::connector::Description;
use sinkc_runtime::plan::{Origin, SinkPlan, SourcePlan, TablePlan, TargetPlan};
use sinkc_runtime::schema::Type;
use sinkc_runtime::settings::Values;
use sinkc_runtime::sink::{Preflight, Start, TableMapping, bind};
use sinkc_runtime::value::Form;
use sinkc_runtime::verify::{Pairing, Verification};
use sinkc_runtime::{Error, Result, log};

use super::tables::table_plan;
use super::{Flow, Planned};
use crate::compile::Compiled;
use crate::dialect::Dialect;

pub async fn plan(compiled: &mut Compiled, repairs: bool) -> Result<()> {
    let preflights = look_at_targets(compiled).await?;
    let partial = Vec::from_iter(
        compiled
            .planned
            .plan
            .tables
            .iter()
            .map(|table| is_partial(compiled, table)),
    );
    let planned = &mut compiled.planned;
    let (text, mut pairings) = (planned.plan.sinks.len(), Vec::new());
    planned.plan.sinks.push(SinkPlan {
        id: "text".to_owned(),
        jdbc: None,
    });
    planned.plan.streams = false;
    for source in &mut planned.plan.sources {
        let wanted = source.capture.take().filter(|_| {
            source
                .database
                .as_ref()
                .is_some_and(|own| own.syntax.names_schema)
        });
        source.database_name = wanted.and_then(|own| {
            own.databases
                .into_iter()
                .chain(own.names.into_iter().filter_map(|name| name.database))
                .next()
        });
    }
    let ends = Vec::from_iter(
        planned
            .flows
            .iter_mut()
            .map(|flow| std::mem::take(&mut flow.ends)),
    );
    planned
        .plan
        .tables
        .iter_mut()
        .for_each(|table| table.targets.clear());
    // Gives a table a target that takes text, and after it the sink's own if that is to repair.
    let attach = |planned: &mut Planned, table: usize, own: TargetPlan, end: Option<usize>| {
        let targets = &mut planned.plan.tables[table].targets;
        let place = targets.len();
        targets.push(TargetPlan {
            sink: text,
            shape: own.shape.clone(),
            ..TargetPlan::default()
        });
        targets.extend(repairs.then_some(own));
        planned.flows[table].ends.resize(targets.len(), end);
        (table, place)
    };
    for preflight in &preflights {
        let (sink, dialect) = (&preflight.sink, compiled.dialects[&preflight.sink.id]);
        planned.plan.sources.push(SourcePlan {
            id: sink.id.clone(),
            database: Some(dialect.source()),
            database_name: sink.remote.endpoint.database.clone(),
            capture: None,
        });
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        preflight
            .mappings
            .iter()
            .for_each(|mapping| groups.entry(&mapping.name).or_default().push(mapping));
        for (name, mappings) in groups {
            let (first, found) = (mappings[0], &preflight.found[name]);
            let (table, columns) = read_back(
                preflight,
                &mappings,
                found,
                dialect,
                planned.plan.sources.len() - 1,
            )
            .map_err(|error| error.within(name))?;
            let index = planned.plan.tables.len();
            planned.plan.tables.push(table);
            planned.flows.push(Flow::default());
            planned.names.push(name.clone());
            planned
                .labels
                .push(format!("{}_in_{}", name.table, sink.id));
            let deleter = TargetPlan {
                sink: first.plan.sink,
                named_after: first.plan.named_after.or(Some(first.table)),
                key: first.plan.key.clone(),
                ..TargetPlan::default()
            };
            pairings.push(Pairing {
                name: name.clone(),
                sources: mappings
                    .iter()
                    .map(|mapping| {
                        attach(
                            planned,
                            mapping.table,
                            mapping.plan.clone(),
                            ends[mapping.table][mapping.place],
                        )
                    })
                    .collect(),
                target: attach(planned, index, deleter, None),
                columns,
                key: first.plan.key.clone(),
                last_row_wins: mappings.iter().all(|mapping| mapping.plan.key_is_explicit),
                is_partial: mappings.iter().any(|mapping| partial[mapping.table]),
            });
        }
    }
    planned.plan.verification = Some(Verification {
        pairings,
        names: planned.names.clone(),
        repairs,
    });
    Ok(())
}

async fn look_at_targets(compiled: &mut Compiled) -> Result<Vec<Preflight>> {
    let (plan, mut values, mut preflights) =
        (&compiled.planned.plan, compiled.values.clone(), Vec::new());
    for (sink, mappings) in plan
        .sinks
        .iter()
        .zip(std::mem::take(&mut compiled.mappings))
    {
        let (id, Some(jdbc)) = (&sink.id, &sink.jdbc) else {
            continue;
        };
        if mappings.iter().any(|mapping| mapping.query.is_some()) {
            return Err(Error::config(format!(
                "{id} has its own query, so sinkc cannot know what its rows should be"
            )));
        }
        keep_targets(&mut values, id);
        let found = Preflight::of_sink(
            &values,
            id,
            jdbc,
            compiled.dialects[id].connector(),
            mappings,
            &Start::Alone,
        )
        .await;
        preflights.extend(found.map_err(|error| {
            Error {
                message: error
                    .message
                    .replace(", and schema_save_mode is IGNORE", ""),
                ..error
            }
            .within(id)
        })?);
    }
    match preflights.is_empty() {
        true => Err(Error::config("the job has no Jdbc sink to compare with")),
        false => Ok(preflights),
    }
}

fn keep_targets(values: &mut Values, sink: &str) {
    values.set(format!("{sink}.schema_save_mode"), "IGNORE");
    values.set(format!("{sink}.data_save_mode"), "APPEND_DATA");
    values.set(format!("{sink}.target_triggers"), "FIRE");
}

/// Whether other runs of the job write other rows, as those of other days.
fn is_partial(compiled: &Compiled, table: &TablePlan) -> bool {
    let (job, source) = (
        &compiled.job,
        &compiled.planned.plan.sources[table.source].id,
    );
    let has_variables = |name: &String| {
        job.settings
            .get(name)
            .is_some_and(|own| own.text.variables().next().is_some())
    };
    let is_chosen = match &table.origin {
        Origin::Selection { scope, .. } => has_variables(&format!("{scope}.query")),
        // Yesterday's file may be gone, with its rows still wanted.
        Origin::Files(_) => true,
        _ => false,
    };
    let has_open_condition =
        table.targets.iter().any(TargetPlan::is_filtered) && !job.literals.is_empty();
    is_chosen
        || has_open_condition
        || compiled
            .values
            .scope(source)
            .filled("where_condition")
            .is_some()
}

/// The table that reads a target's columns in the order of its feeds', and how each is compared.
fn read_back(
    preflight: &Preflight,
    mappings: &[&TableMapping],
    found: &Description,
    dialect: &dyn Dialect,
    source: usize,
) -> Result<(TablePlan, Vec<(String, Form)>)> {
    let first = mappings[0];
    let layout = |mapping: &TableMapping| {
        (
            Vec::from_iter(
                mapping
                    .source
                    .columns
                    .iter()
                    .map(|column| column.name.clone()),
            ),
            mapping.plan.key.clone(),
        )
    };
    if mappings
        .iter()
        .any(|mapping| layout(mapping) != layout(first))
    {
        return Err(Error::config(
            "its sources have different columns or keys, so it cannot be compared",
        ));
    }
    if mappings
        .iter()
        .any(|mapping| mapping.is_random() || mapping.source.reads_changes())
    {
        return Err(Error::config(
            "its rows depend on chance, the clock or made-up changes, so it cannot be compared",
        ));
    }
    let types = Vec::from_iter(
        found
            .table
            .columns
            .iter()
            .map(|column| dialect.written_type(column, &preflight.sink.jdbc.database)),
    );
    let mut table = table_plan(
        source,
        Origin::Capture {
            schema: found.table.clone(),
        },
        &found.table,
        &types,
        Some(dialect),
    );
    let (all, mut columns) = (std::mem::take(&mut table.columns), Vec::new());
    for (at, binding) in bind(&preflight.sink, first, found)?.into_iter().enumerate() {
        let own = all
            .iter()
            .find(|column| column.name == binding.name)
            .ok_or_else(|| Error::failed("a column is gone"))?;
        let is_skipped = mappings.iter().any(|mapping| mapping.lineage(at).is_random);
        // One kind of server prints one value in one way, so no spelling needs forgiving.
        let is_alike = |mapping: &&TableMapping| {
            let source = &mapping.source.columns[at];
            (&source.native, &source.ty) == (&own.native, &own.ty)
        };
        if is_skipped {
            log::warn(format_args!(
                "{}.{} is not compared, since it is random or the time",
                first.name, own.name
            ));
        }
        columns.push((
            own.name.clone(),
            if is_skipped {
                Form::Ignored
            } else if matches!(own.ty, Type::Json { .. }) && mappings.iter().all(is_alike) {
                Form::Same
            } else {
                Form::between(&binding.ty, &own.ty)
            },
        ));
        table.columns.push(own.clone());
    }
    Ok((table, columns))
}
