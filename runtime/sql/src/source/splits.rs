//! The queries that read a table in splits. Whatever the bounds are, the splits take each row once.

use sinkc_model::checkpoint::{SplitOffset, SplitState};
use sinkc_model::database::Database;
use sinkc_model::plan::{Origin, Plan, SourceColumn, TablePlan};
use sinkc_model::schema::Type;
use sinkc_model::settings::{Scope, Values};
use sinkc_model::sql::{Syntax, without_terminator};
use sinkc_model::{Error, Result};

use super::predicates::{self, literal};
use super::selection::Selection;

/// What one reader reads of a part of a table.
pub struct Select {
    pub part: usize,
    pub sql: String,
    /// The columns of the key by which the rows are sorted, if they are.
    pub order: Vec<usize>,
}

pub struct Splitter<'a> {
    pub database: &'a Database,
    syntax: &'a Syntax,

    /// The table's index in the plan.
    pub id: usize,
    pub table: &'a TablePlan,
    pub selection: Selection,
    /// The source's settings, and the selection's.
    pub source: Scope<'a>,
    pub own: Scope<'a>,
    /// The rows to read, as a relation.
    pub from: String,
    pub is_filtered: bool,
}

impl<'a> Splitter<'a> {
    pub fn new(
        plan: &'a Plan,
        values: &'a Values,
        id: usize,
        excludes_heirs: bool,
        database: &'a Database,
    ) -> Result<Self> {
        let syntax = &database.syntax;
        let table = &plan.tables[id];
        let source = &plan.sources[table.source].id;
        let (scope, matched) = match &table.origin {
            Origin::Selection { scope, matched } => (scope, matched.as_ref()),
            Origin::Capture { schema } => (source, Some(&schema.name)),
            Origin::Fake { .. }
            | Origin::Files(_)
            | Origin::Topics(_)
            | Origin::Supplied { .. } => {
                return Err(Error::failed("damaged plan"));
            }
        };
        let source = values.scope(source);
        let own = values.scope(scope);
        let selection = Selection::read(&own, syntax, matched)?;
        let only = if excludes_heirs { "ONLY " } else { "" };
        let mut splitter = Self {
            from: format!("{only}{} tmp", selection.relation(syntax)),
            is_filtered: false,

            database,
            syntax,
            id,
            table,
            selection,
            source,
            own,
        };
        let conditions = [
            source.filled("where_condition").map(str::to_owned),
            splitter.bounds()?,
        ];
        for condition in conditions.iter().flatten() {
            splitter.filter(without_terminator(condition, syntax.family));
        }
        Ok(splitter)
    }

    /// `condition` starts with WHERE.
    pub fn filter(&mut self, condition: &str) {
        self.from = format!("(SELECT * FROM {} {condition}) tmp", self.from);
        self.is_filtered = true;
    }

    /// The column that one of the selection's settings names, whether it is read or not.
    pub fn column_in(&self, option: &str) -> Result<Option<&'a SourceColumn>> {
        let find = |name| {
            self.column(name).ok_or_else(|| {
                let names = Vec::from_iter(self.columns().map(|column| column.name.as_str()));
                Error::config(format!("{option} `{name}` is none of {}", names.join(", ")))
            })
        };
        self.own.filled(option).map(find).transpose()
    }

    fn columns(&self) -> impl Iterator<Item = &'a SourceColumn> + use<'a> {
        self.table.columns.iter().chain(&self.table.unread)
    }

    fn column(&self, name: &str) -> Option<&'a SourceColumn> {
        self.columns().find(|column| column.name == name)
    }

    /// One SELECT for all the rows.
    pub fn whole(&self) -> String {
        self.select(&[], &[])
    }

    pub fn select(&self, conditions: &[String], order: &[String]) -> String {
        let columns = &self.table.columns;
        // Some servers drop the ORDER BY of a subquery, so a query is wrapped only where needed.
        let as_written = conditions.is_empty()
            && !self.is_filtered
            && columns.iter().all(|column| column.select.is_none());
        if let Some(query) = self.selection.query.clone().filter(|_| as_written) {
            return query;
        }
        let select = |c: &SourceColumn| {
            c.select
                .clone()
                .unwrap_or_else(|| self.syntax.name(&c.name))
        };
        let list: Vec<_> = columns.iter().map(select).collect();
        let mut sql = format!("SELECT {} FROM {}", list.join(", "), self.from);
        if !conditions.is_empty() {
            sql += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if !order.is_empty() {
            let names = order
                .iter()
                .map(|name| format!("tmp.{}", self.syntax.name(name)));
            sql += &format!(" ORDER BY {}", Vec::from_iter(names).join(", "));
        }
        sql
    }

    /// The splits that are not finished.
    pub fn splits(&self, split_state: &SplitState) -> Result<Vec<Select>> {
        let changed =
            || Error::config("its key has changed since the run began. Start over with --fresh");
        let ranges = match &split_state.cuts {
            Some((name, bounds)) => {
                let column = self.column(name).ok_or_else(changed)?;
                Vec::from_iter(
                    predicates::partition(self.database, column, bounds)
                        .into_iter()
                        .map(Some),
                )
            }
            None => vec![None],
        };
        let order = if split_state.order.is_empty() {
            Vec::new()
        } else {
            self.table.own_key()
        };
        let key: Vec<_> = order.iter().map(|at| &self.table.columns[*at]).collect();
        if key.iter().map(|c| &c.name).ne(&split_state.order)
            || ranges.len() != split_state.parts.len()
        {
            return Err(changed());
        }
        let split = |(part, (range, reached)): (usize, (Option<String>, &SplitOffset))| {
            let after = match reached {
                SplitOffset::End => return None,
                SplitOffset::Key(values) => Some(predicates::after(self.database, &key, values)),
                SplitOffset::Start | SplitOffset::Again | SplitOffset::Row(_) => None,
            };
            let sql = self.select(
                &Vec::from_iter(range.into_iter().chain(after)),
                &split_state.order,
            );
            let order = order.clone();
            Some(Select { part, sql, order })
        };
        Ok(ranges
            .into_iter()
            .zip(&split_state.parts)
            .enumerate()
            .filter_map(split)
            .collect())
    }

    /// As in SeaTunnel, a top-level query with both bounds reads only the rows between them.
    fn bounds(&self) -> Result<Option<String>> {
        let is_fixed = self.source.filled("query").is_some();
        let (Some(column), Some(lower), Some(upper)) = (
            self.column_in("partition_column")?
                .filter(|column| is_fixed && !matches!(column.ty, Type::Text(_))),
            self.own.filled("partition_lower_bound"),
            self.own.filled("partition_upper_bound"),
        ) else {
            return Ok(None);
        };
        let name = self.syntax.name(&column.name);
        let [lower, upper] = [lower, upper].map(|text| literal(self.database, column, text));
        Ok(Some(format!(
            "WHERE {name} BETWEEN {lower} AND {upper} OR {name} IS NULL"
        )))
    }
}
