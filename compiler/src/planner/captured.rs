//! The tables of a source that follows a log.

use sinkc_model::plan::Origin;
use sinkc_model::schema::{Table, TableName};

use super::tables::{Upstream, check_columns, held_keys, table_plan, type_of};
use crate::diagnostics::Diagnostics;
use crate::dialect::Dialect;
use crate::job::{CdcSource, ColumnList, KeyOverride};

pub fn tables(
    source: usize,
    cdc: &CdcSource,
    found: Option<&Vec<Table>>,
    dialect: &'static dyn Dialect,
    narrows: bool,
    diagnostics: &mut Diagnostics,
) -> Vec<Upstream> {
    let Some(found) = found.filter(|found| agrees(cdc, found)) else {
        let error = diagnostics.error(cdc.span, "the lock file has other tables than these");
        error.help("run `sinkc lock` again");
        return Vec::new();
    };
    for key in cdc
        .keys
        .iter()
        .filter(|key| !has(found, &key.table) && !has(found, &key.table.folded()))
    {
        diagnostics.error(key.span, format!("{} is not captured", key.table));
    }
    let upstream = |schema: &Table| {
        let mut table = schema.clone();
        if let Some(key) = cdc.keys.iter().find(|key| {
            key.table.stands_for(&schema.name)
                || !has(found, &key.table) && key.table.folded().stands_for(&schema.name)
        }) {
            override_key(&mut table, key, diagnostics);
        }
        let types = Vec::from_iter(
            table
                .columns
                .iter()
                .map(|column| type_of(column, dialect, narrows)),
        );
        let origin = Origin::Capture {
            schema: schema.clone(),
        };
        let mut upstream = Upstream {
            plan: table_plan(source, origin, &table, &types, Some(dialect)),
            label: table.name.table.clone(),
            table,
            types,
            dialect: Some(dialect),
            // A key that the job gives it is no promise of the source's.
            held_keys: held_keys(schema),
            follows_schema: cdc.wanted.follows_schema,
            span: cdc.span,
        };
        check_columns(&upstream, diagnostics);
        if let Some(list) = &cdc.column_list {
            withhold(&mut upstream, list, diagnostics);
        }
        upstream
    };
    let tables = Vec::from_iter(found.iter().map(upstream));
    let mut columns = tables.iter().flat_map(|table| &table.plan.columns);
    if let Some(list) = cdc
        .column_list
        .as_ref()
        .filter(|list| !list.includes && !columns.any(|own| own.is_withheld))
    {
        let error = diagnostics.error(
            list.span,
            "this matches no column, so none would be left out",
        );
        error.help("write each as `db.table.column`, or on PostgreSQL `schema.table.column`");
    }
    tables
}

/// Marks the columns that the list leaves out.
fn withhold(
    Upstream { table, plan, .. }: &mut Upstream,
    list: &ColumnList,
    diagnostics: &mut Diagnostics,
) {
    let name = &table.name;
    let namespace = name
        .schema
        .as_ref()
        .or(name.database.as_ref())
        .map_or("", String::as_str);
    for column in &mut plan.columns {
        let whole = format!("{namespace}.{}.{}", name.table, column.name);
        column.is_withheld = list.pattern.is_match(&whole) != list.includes;
    }
    if plan.columns.iter().all(|column| column.is_withheld) {
        diagnostics.error(list.span, format!("this leaves no column of {name}"));
    }
}

fn has(tables: &[Table], name: &TableName) -> bool {
    tables.iter().any(|table| name.stands_for(&table.name))
}

/// Whether these may be the source's tables, rather than those of a job since edited.
fn agrees(cdc: &CdcSource, found: &[Table]) -> bool {
    let (names, Ok(matches)) = (&cdc.wanted.names, cdc.wanted.matcher()) else {
        return false;
    };
    // A server that folds case has found the tables under other spellings.
    let is_found_as =
        |name: &TableName, table: &Table| name.folded().stands_for(&table.name.folded());
    let is_wanted =
        |table: &Table| matches(&table.name) || names.iter().any(|name| is_found_as(name, table));
    found.iter().all(is_wanted)
        && names
            .iter()
            .all(|name| found.iter().any(|table| is_found_as(name, table)))
}

fn override_key(table: &mut Table, key: &KeyOverride, diagnostics: &mut Diagnostics) {
    table.primary_key.clear();
    for name in &key.columns {
        match table.position(&name.value) {
            Some(_) if table.primary_key.contains(&name.value) => {}
            Some(_) => table.primary_key.push(name.value.clone()),
            None => {
                _ = diagnostics.error(
                    name.span,
                    format!("{} has no column `{}`", table.name, name.value),
                )
            }
        }
    }
}
