//! The tables that a job's sources give, with their logical types.

use std::collections::BTreeSet;

use sinkc_connector::endpoint::{Endpoint, Winner};
use sinkc_model::plan::{Origin, TablePlan};
use sinkc_model::schema::{Column, Digits, Table, Type, split_native, unique_key};
use sinkc_model::settings::Values;
use sinkc_model::sql::Syntax;

use super::{Dialects, captured, files};
use crate::catalog::Schemas;
use crate::diagnostics::{Diagnostics, Span};
use crate::dialect::Dialect;
use crate::job::{FakeTable, FileTable, JdbcSource, Job, Selection, SourceKind};

#[derive(Clone)]
pub struct Upstream {
    pub table: Table,
    pub types: Vec<Type>,
    pub dialect: Option<&'static dyn Dialect>,
    /// The keys that no two rows share. A file or a query may repeat its own.
    pub held_keys: Vec<Vec<String>>,
    pub follows_schema: bool,
    pub span: Span,
    pub label: String,
    pub plan: TablePlan,
}

pub fn all(
    job: &Job,
    dialects: &Dialects,
    schemas: &Schemas,
    values: &Values,
    diagnostics: &mut Diagnostics,
) -> Option<Vec<Upstream>> {
    let mut tables = Vec::new();
    for (index, source) in job.sources.iter().enumerate() {
        let jdbc = match &source.kind {
            SourceKind::Jdbc(jdbc) => jdbc,
            SourceKind::Cdc(cdc) => {
                let narrows = cdc.int_type_narrowing && narrows(job, index, dialects, values);
                let (found, dialect) = (schemas.tables.get(&source.id), dialects[&source.id]);
                tables.extend(captured::tables(
                    index,
                    cdc,
                    found,
                    dialect,
                    narrows,
                    diagnostics,
                ));
                continue;
            }
            SourceKind::Files(all) => {
                let found = |own: &FileTable| schemas.tables.get(&own.scope)?.first();
                tables.extend(
                    all.iter()
                        .filter_map(|own| files::table(index, own, found(own), diagnostics)),
                );
                continue;
            }
            SourceKind::Fake(fakes) => {
                tables.extend(fakes.iter().map(|table| fake(index, table)));
                continue;
            }
        };
        let dialect = dialects[&source.id];
        let reader = Reader {
            job,
            index,
            jdbc,
            dialect,
            narrows: jdbc.int_type_narrowing && narrows(job, index, dialects, values),
        };
        let mut seen = BTreeSet::new();
        for selection in &jdbc.selections {
            let Some(found) = schemas
                .tables
                .get(&selection.scope)
                .filter(|found| reader.agrees(selection, found))
            else {
                diagnostics
                    .error(selection.span, "the lock file does not have this")
                    .help("run `sinkc lock` again");
                continue;
            };
            for table in found {
                let upstream = reader.table(selection, table);
                if !reader.has_query(selection) && !seen.insert(&table.name) {
                    diagnostics.error(
                        selection.span,
                        format!(
                            "{} is selected twice, which would double its rows",
                            table.name
                        ),
                    );
                }
                check_columns(&upstream, diagnostics);
                tables.push(upstream);
            }
        }
    }
    (!diagnostics.has_errors()).then_some(tables)
}

/// Whether TINYINT(1) is a boolean. Between two MySQL servers it stays what it is.
fn narrows(job: &Job, index: usize, dialects: &Dialects, values: &Values) -> bool {
    let id = &job.sources[index].id;
    let is_off = |endpoint: Endpoint| {
        matches!(
            endpoint.properties(Winner::Options).flag("tinyInt1isBit"),
            Ok(Some(false))
        )
    };
    let is_mysql = |id: &String| {
        dialects
            .get(id)
            .is_some_and(|dialect| dialect.connector().name() == "mysql")
    };
    let is_kin = |sink: &String| {
        dialects.get(sink).map(|own| own.kin()) == dialects.get(id).map(|own| own.kin())
    };
    let mut sinks = job.sinks_of(index);
    is_mysql(id)
        && !Endpoint::read(&values.scope(id)).is_ok_and(is_off)
        && !sinks.all(|sink| is_kin(&sink.id))
}

pub fn type_of(column: &Column, dialect: &dyn Dialect, narrows: bool) -> Type {
    match dialect.logical_type(column) {
        Type::Int { .. } if narrows && column.native == "tinyint(1)" => Type::Bool,
        ty => ty,
    }
}

struct Reader<'a> {
    job: &'a Job,
    index: usize,
    jdbc: &'a JdbcSource,
    dialect: &'static dyn Dialect,
    narrows: bool,
}

impl Reader<'_> {
    fn has_query(&self, selection: &Selection) -> bool {
        self.job
            .settings
            .contains_key(&format!("{}.query", selection.scope))
    }

    /// The last part of `table_path`, as the job wrote it.
    fn written_name(&self, selection: &Selection) -> Option<String> {
        let path = self
            .job
            .settings
            .get(&format!("{}.table_path", selection.scope))?;
        Syntax::split_path(path.text.to_string().trim()).pop()
    }

    /// Whether these may be the selection's tables, rather than those of a job since edited.
    fn agrees(&self, selection: &Selection, found: &[Table]) -> bool {
        let name = self
            .written_name(selection)
            .filter(|name| !selection.use_regex && !name.contains(['$', '}']));
        let is_named = |table: &Table| {
            name.as_ref()
                .is_none_or(|name| name.to_lowercase() == table.name.table.to_lowercase())
        };
        found.iter().all(is_named) && (selection.use_regex || found.len() == 1)
    }

    fn type_of(&self, column: &Column) -> Type {
        let (words, digits) = split_native(&column.native);
        match type_of(column, self.dialect, self.narrows) {
            Type::Bytes(_) if self.jdbc.handle_blob_as_string => Type::Text(None),
            Type::Int { .. }
                if !self.jdbc.decimal_type_narrowing && words.eq_ignore_ascii_case("number") =>
            {
                let precision = digits.first().map_or(18, |digits| digits.unsigned_abs());
                Type::Decimal(Some(Digits {
                    precision,
                    scale: 0,
                }))
            }
            ty => ty,
        }
    }

    fn table(&self, selection: &Selection, table: &Table) -> Upstream {
        let types: Vec<_> = table
            .columns
            .iter()
            .map(|column| self.type_of(column))
            .collect();
        let matched = selection.use_regex.then(|| table.name.clone());
        let label = matched
            .as_ref()
            .map(|name| name.table.clone())
            .or(self.written_name(selection));
        let origin = Origin::Selection {
            scope: selection.scope.clone(),
            matched,
        };
        Upstream {
            plan: table_plan(self.index, origin, table, &types, Some(self.dialect)),
            table: table.clone(),
            types,
            dialect: Some(self.dialect),
            held_keys: if self.has_query(selection) {
                Vec::new()
            } else {
                held_keys(table)
            },
            follows_schema: false,
            span: selection.span,
            label: label.unwrap_or("query".to_owned()),
        }
    }
}

fn fake(
    source: usize,
    FakeTable {
        span,
        table,
        types,
        rows,
    }: &FakeTable,
) -> Upstream {
    let origin = Origin::Fake {
        name: table.name.clone(),
        rows: rows.clone(),
    };
    Upstream {
        plan: table_plan(source, origin, table, types, None),
        table: table.clone(),
        types: types.clone(),
        dialect: None,
        held_keys: Vec::new(),
        follows_schema: false,
        span: *span,
        label: table.name.table.clone(),
    }
}

pub fn held_keys(table: &Table) -> Vec<Vec<String>> {
    let keys = [table.primary_key.clone(), unique_key(table)];
    keys.into_iter().filter(|key| !key.is_empty()).collect()
}

pub fn table_plan(
    source: usize,
    origin: Origin,
    table: &Table,
    types: &[Type],
    dialect: Option<&dyn Dialect>,
) -> TablePlan {
    let driver = dialect.map(Dialect::as_source);
    TablePlan::new(source, origin, table, types, |column, ty| {
        driver.as_ref()?.select(column, ty)
    })
}

pub fn check_columns(Upstream { table, span, .. }: &Upstream, diagnostics: &mut Diagnostics) {
    let mut names = BTreeSet::new();
    if let Some(twin) = table
        .columns
        .iter()
        .find(|column| !names.insert(&column.name))
    {
        diagnostics
            .error(*span, format!("two columns are named `{}`", twin.name))
            .help("rename one with AS");
    }
    if table.columns.is_empty() {
        diagnostics.error(*span, format!("{} has no columns", table.name));
    }
}
