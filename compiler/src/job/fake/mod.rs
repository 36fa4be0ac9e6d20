//! FakeSource: its tables, and the rows that it lists.

mod budget;
mod random;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use sinkc_model::plan::{Fake, Recipe};
use sinkc_model::rows::Op;

use super::loader::Loader;
use super::options::{Options, tables};
use super::schema::{self, Misfit, Schema};
use super::{FakeTable, SourceKind};
use crate::language::Value;

pub use budget::Budget;

pub fn source(loader: &mut Loader, options: &Options) -> Option<SourceKind> {
    if !options.has("tables_configs") {
        return Some(SourceKind::Fake(vec![table(loader, options, options)?]));
    }
    let list_span = options.span_of("tables_configs");
    if options.is_empty_list("tables_configs") {
        loader.error(list_span, "`tables_configs` is empty");
    }
    for name in tables::TABLES_CONFIGS
        .options()
        .map(|option| option.name)
        .filter(|name| options.has(name))
    {
        loader
            .warning(
                options.span_of(name),
                format!("`{name}` has no effect beside `tables_configs`"),
            )
            .also(list_span, "move it into an entry of this");
    }
    let mut seen = HashMap::new();
    let entry = |block| {
        let entry = Options::of_block(block, &tables::TABLES_CONFIGS, loader)?;
        let table = table(loader, &entry, options)?;
        if let Some(first) = seen.insert(table.table.name.clone(), table.span) {
            loader
                .error(
                    table.span,
                    format!("two tables are named `{}`", table.table.name),
                )
                .also(first, "the other one")
                .help("give each `schema` a `table` of its own");
        }
        Some(table)
    };
    let tables: Vec<_> = options.blocks("tables_configs").map(entry).collect();
    Some(SourceKind::Fake(tables.into_iter().collect::<Option<_>>()?))
}

fn table(loader: &mut Loader, options: &Options, source: &Options) -> Option<FakeTable> {
    if !options.has("schema") {
        loader
            .error(options.span, "FakeSource needs `schema`")
            .help("such as: schema { fields { id = bigint, name = string } }");
    }
    let schema = schema::read(
        options.block("schema")?,
        source.text("plugin_output"),
        loader,
    )?;
    let rows = if options.has("rows") {
        listed_rows(&schema, options, loader)?
    } else {
        random::rows(&schema, options, loader)?
    };
    Some(FakeTable {
        span: schema.name_span,
        types: schema
            .fields
            .iter()
            .map(|field| field.field_type.logical())
            .collect(),
        table: schema.table,
        rows,
    })
}

fn listed_rows(schema: &Schema, options: &Options, loader: &mut Loader) -> Option<Fake> {
    let span = options.span_of("rows");
    let cells = options
        .blocks("rows")
        .count()
        .saturating_mul(schema.fields.len());
    loader.budget.spend(cells, 0);
    let mut rows = Vec::new();
    for block in options.blocks("rows") {
        budget::check(span, loader)?;
        rows.extend(listed_row(block, schema, loader));
    }
    budget::check(span, loader)?;
    Some(Fake::Listed(rows))
}

fn listed_row(
    block: &Value,
    schema: &Schema,
    loader: &mut Loader,
) -> Option<(Op, Vec<Option<Recipe>>)> {
    let options = Options::of_block(block, &tables::FAKE_ROW, loader)?;
    let (row, columns) = (options.known("fields")?, &schema.table.columns);
    let names = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
    let values = schema::in_order(&names, row).map_err(|misfit| misfit.report("fields", loader));
    let mut cells = Vec::new();
    for ((column, field), value) in columns.iter().zip(&schema.fields).zip(values.ok()?) {
        let cell = match value.map_or(Ok(None), |value| schema::cell(&field.field_type, value)) {
            Ok(None) if column.not_null => Err(Misfit {
                span: value.unwrap_or(row).span,
                reason: "is NULL, which the column does not allow".to_owned(),
            }),
            other => other,
        };
        if let Ok(Some(Recipe::Text(text))) = &cell {
            loader.budget.spend(0, text.len());
        }
        if loader.budget.is_spent() {
            return None;
        }
        cells.extend(cell.map_err(|misfit| misfit.report(&column.name, loader)));
    }
    let op = match options.choice("kind")? {
        "UPDATE_BEFORE" => Op::UpdateBefore,
        "UPDATE_AFTER" => Op::UpdateAfter,
        "DELETE" => Op::Delete,
        _ => Op::Insert,
    };
    Some((op, cells))
}
