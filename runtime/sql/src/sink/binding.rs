//! Fits the compiled columns to the table that is really there, and picks its statements.

use sinkc_connector::database::{Connection, Description};
use sinkc_connector::sink::CommitMode;
use sinkc_model::database::Commits;
use sinkc_model::plan::{JdbcPlan, Origin};
use sinkc_model::plan::{KEYS_PENDING, Mode, UpsertMatch};
use sinkc_model::schema::Table;
use sinkc_model::schema::{TableName, Type};
use sinkc_model::sql::{Binding, Effect, Statement, Stream, TargetColumn, Template};
use sinkc_model::{Error, Result, log};
use std::slice;

use super::database::SinkDatabase;
use super::fit::Fit;
use super::table::Counter;
use super::table::SinkTable;
use crate::checks::keys::proof::Equality;
use crate::mapping::Coverage;
use crate::mapping::{Method, TableMapping, Triggers, WritePath, find_column};

/// Matches the incoming columns with the table's.
pub fn bind(
    sink: &SinkDatabase,
    mapping: &TableMapping,
    found: &Description,
) -> Result<Vec<Binding>> {
    let (jdbc, remote) = (&sink.jdbc, &sink.remote);
    let mut bindings = mapping.bindings(jdbc);
    for binding in &mut bindings {
        let position = find_column(jdbc, &found.table, &binding.name).ok_or_else(|| {
            let names: Vec<_> = found
                .table
                .columns
                .iter()
                .map(|c| c.name.as_str())
                .collect();
            Error::failed(format!(
                "it has no column `{}`, only {}{}",
                binding.name,
                names.join(", "),
                advice(jdbc, mapping, &found.table)
            ))
        })?;
        let column = &found.table.columns[position];
        let name = &column.name;
        binding.name.clone_from(name);
        binding.target = Some(TargetColumn {
            ty: remote.logical_type(column),
            cast: found.casts.get(position).cloned().unwrap_or_default(),
            generated: column.generated,
            identity: found.identity_columns.contains(name),
            operand: (found.operands.get(name).cloned())
                .or_else(|| jdbc.database.operand(&column.native)),
            code_page: found.code_pages.get(name).copied(),
        });
    }
    Ok(bindings)
}

/// How to give the table the columns that it lacks.
fn advice(jdbc: &JdbcPlan, mapping: &TableMapping, table: &Table) -> String {
    let syntax = &jdbc.database.syntax;
    let add = |column: Binding| {
        let line = mapping
            .plan
            .definition
            .line_of(&syntax.name(&column.name))
            .filter(|_| find_column(jdbc, table, &column.name).is_none())?;
        let line = line.about(syntax, slice::from_ref(&table.name));
        // The old rows have no value for it.
        let line = if line.contains(" DEFAULT ") {
            line
        } else {
            line.replacen(" NOT NULL", "", 1)
        };
        Some(format!(
            "\n  ALTER TABLE {} ADD {line};",
            syntax.table(mapping.target())
        ))
    };
    let statements = String::from_iter(mapping.bindings(jdbc).into_iter().filter_map(add));
    let is_from_database = matches!(mapping.source.origin, Origin::Selection { .. })
        && jdbc.database.profile.is_none();
    let option = if is_from_database {
        "Set schema-changes.enabled = true in the source, or run"
    } else {
        "Run"
    };
    let then = match mapping.coverage {
        Coverage::Increment { is_first: false } => {
            "\nand then the job with --fresh, so that the old rows get their values"
        }
        _ => "",
    };
    match statements.is_empty() {
        true => statements,
        false => format!(". {option}{statements}{then}"),
    }
}

/// What is known of a target once the save modes are done.
#[derive(Default)]
pub(super) struct TargetState {
    pub is_fresh: bool,
    pub is_created: bool,
    pub is_referred_to: bool,
}

impl SinkTable {
    pub(super) async fn new(
        sink: &SinkDatabase,
        mapping: TableMapping,
        found: Option<&Description>,
        TargetState {
            is_fresh,
            is_created,
            is_referred_to,
        }: TargetState,
        connection: &mut dyn Connection,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (jdbc, unknown) = (&sink.jdbc, Description::default());
        let columns = match found {
            _ if mapping.query.is_some() => mapping.bindings(jdbc),
            Some(found) => bind(sink, &mapping, found)?,
            None => return Err(Error::failed("the table does not exist")),
        };
        let found = found.unwrap_or(&unknown);
        let Description {
            table,
            needs_insert,
            ignores_rollback,
            ..
        } = found;
        let is_indexed = mapping.has_key_index(jdbc, table);
        let method = Method::choose(jdbc, &mapping, is_fresh, is_indexed, warnings)?;
        let uniques = table.indexes.iter().filter(|index| index.unique).count();
        let has_other_unique_keys =
            uniques + usize::from(!table.primary_key.is_empty()) > usize::from(is_indexed);

        let (statements, holes) = (&jdbc.statements, mapping.holes(jdbc, &columns));
        let fill = |template: &Template| template.fill(&holes);
        let stream = connection
            .stream_for(&columns)
            .await?
            .filter(|_| !needs_insert);
        let is_bulk =
            stream.is_some() && mapping.query.is_none() && jdbc.database.profile.is_some();
        let effect = |key: &[usize], deletes| Effect {
            table: mapping.name.clone(),
            key: key.to_vec(),
            deletes,
            is_partial: columns.len() < table.columns.len(),
        };
        let load = stream
            .filter(|_| mapping.query.is_none())
            .and_then(|stream| {
                let is_binary = stream == Stream::Binary;
                let template = if is_binary {
                    &statements.load_binary
                } else {
                    &statements.load_text
                };
                Some(Statement {
                    stream: Some(stream),
                    effect: Some(effect(&[], false)),
                    ..fill(template.as_ref()?)
                })
            });
        let guarded = statements
            .guarded_upsert
            .as_ref()
            .filter(|_| has_other_unique_keys);
        let may_stray = has_other_unique_keys && statements.upsert_match == UpsertMatch::AnyIndex;
        let key = &mapping.plan.key;
        let is_key = |names: &[String]| {
            names.len() == key.len() && key.iter().all(|at| names.contains(&columns[*at].name))
        };
        let defers_key = found.defers(is_key);
        let method = match method {
            Method::Upsert if may_stray && guarded.is_none() => Method::LookUp,
            // No upsert finds its row through a deferrable index.
            Method::Upsert if defers_key => Method::LookUp,
            chosen => chosen,
        };
        // Only a statement does all that a trigger or a view expects.
        let is_plain = jdbc.database.profile.is_some()
            && found.interceptors.is_empty()
            && !found.hides_triggers;
        let with_effect = |statement: Statement, key: &[usize], deletes| Statement {
            effect: is_plain.then(|| effect(key, deletes)),
            ..statement
        };
        let by_key = |template, deletes| match is_indexed {
            true => with_effect(fill(template), key, deletes),
            false => fill(template),
        };
        let plain_insert = load
            .clone()
            .unwrap_or_else(|| with_effect(fill(&statements.insert), &[], false));
        let staging = statements
            .staging
            .as_ref()
            .filter(|_| method == Method::Upsert);
        let staged = staging.into_iter().flat_map(|own| {
            let rows = match is_bulk {
                true => Statement {
                    effect: Some(effect(&[], false)),
                    ..fill(&own.load)
                },
                false => fill(&own.insert),
            };
            [fill(&own.clear), rows]
        });
        let insert = match method {
            Method::Query => mapping.query.iter().cloned().collect(),
            Method::Load => vec![plain_insert.clone()],
            Method::Replace => vec![by_key(&statements.insert, false)],
            Method::Upsert => {
                let upsert = guarded.or(statements.upsert(mapping.source.has_changes()));
                staged.chain(upsert.map(|own| by_key(own, false))).collect()
            }
            Method::LookUp => vec![fill(&statements.update), fill(&statements.insert_missing)],
        };
        let stage = statements
            .staging
            .as_ref()
            .and_then(|own| own.create_stage.as_ref());
        let set_up = stage
            .filter(|_| is_bulk)
            .into_iter()
            .chain(staging.map(|own| &own.create));
        let set_up = set_up.map(|own| fill(own).text()).collect();
        let update = if method == Method::Load {
            vec![fill(&statements.update)]
        } else {
            insert.clone()
        };
        let delete = match mapping.plan.key.is_empty() {
            true => statements.delete_equal.iter().map(fill).collect(),
            false => vec![by_key(&statements.delete, true)],
        };
        let target_of = |at: usize| {
            table
                .position(&columns[at].name)
                .map(|at| &table.columns[at])
        };
        let by_query = sink.query_table(&mapping, connection).await?;
        let keys_are_pending = table.comment.as_deref() == Some(KEYS_PENDING);
        let path = WritePath::new(jdbc, &mapping, method, is_indexed || keys_are_pending);
        let written = by_query.as_ref().unwrap_or(found);
        let fit = Fit::new(sink, &mapping, written, &columns, method);
        fit.check_own_key()?;
        let may_hide = written.hides_triggers && !is_created;
        let read_back = fit.read_back(path.has_key_index, may_hide)?;
        let has_spellings = |at: &usize| {
            use Type::*;
            matches!(
                columns[*at].ty,
                Float { .. } | Decimal(None) | Interval | Opaque | Any
            ) || target_of(*at).is_some_and(|column| sink.remote.merges_texts(column))
        };
        let profile = jdbc.database.profile.as_ref();
        let key_fit = fit.key_fit(
            is_indexed
                && !defers_key
                && jdbc.mode != Mode::InsertOnly
                && profile.is_none_or(|own| own.has_constraints),
        );
        let has_loose_key = key_fit.coarseness.is_some() || key.iter().any(has_spellings);
        let syntax = &jdbc.database.syntax;
        let deferrable = table
            .indexes
            .iter()
            .filter(|own| own.deferrable && !is_key(&own.columns));
        let deferrable = Vec::from_iter(deferrable.map(|own| {
            syntax.table(&TableName {
                table: own.name.clone(),
                ..mapping.name.clone()
            })
        }));
        let defer_keys = (mapping.cdc.takes_changes && !deferrable.is_empty())
            .then(|| format!("SET CONSTRAINTS {} DEFERRED", deferrable.join(", ")));
        let fires = sink.options.triggers == Triggers::Fire;
        let interceptors = written.interceptors.iter().filter(|_| fires);
        let interceptors = interceptors
            .map(|own| format!("{} on {}", own.name, written.table.name))
            .collect();
        let counters = Vec::from_iter(
            (0..columns.len())
                .filter_map(|at| Some((at, Counter::of(jdbc, &columns[at], target_of(at)?)?))),
        );
        let equality = |(at, source)| {
            target_of(at).map_or(Equality::Exact, |column| {
                Equality::of(&sink.remote, found, source, column)
            })
        };
        let equalities = mapping
            .source
            .columns
            .iter()
            .enumerate()
            .map(equality)
            .collect();
        let ignores_rollback = *ignores_rollback
            || jdbc.database.commits == Commits::EachStatement
                && sink.commit_mode != CommitMode::Xa
            || written.ignores_rollback;
        if ignores_rollback {
            let name = &mapping.upstream;
            warnings.push(format!(
                "the target of {name} has no transactions, so a failed batch stays half written"
            ));
        }
        log::info_once(format!(
            "{} -> {}",
            mapping.upstream,
            describe(&mapping, method, &insert, is_bulk)
        ));
        Ok(Self {
            is_loaded: (is_fresh || is_created || sink.options.discards_rows())
                && !mapping.cdc.is_whole,
            is_fresh,
            path,
            insert,
            update,
            delete,
            load,
            plain_insert,
            set_up,
            is_bulk,
            is_staged: staging.is_some(),
            narrow: fit.narrow,
            read_back,
            key_check: None,
            key_fit,
            interceptors,
            defer_keys,
            has_loose_key,
            has_other_unique_keys,
            is_referred_to,
            unique_keys: unique_keys(table),
            foreign_keys: table.foreign_keys.clone(),
            has_passive_keys: found.has_passive_keys,
            member_keys: found.member_keys.clone(),
            partitioned_parents: found.partitioned_parents.clone(),
            ignores_rollback,
            keys_are_pending,
            added_keys: Default::default(),
            bytes: Default::default(),
            counters,
            equalities,
            columns,
            mapping,
        })
    }
}

fn unique_keys(table: &Table) -> Vec<Vec<String>> {
    let indexes = table.indexes.iter().filter(|own| own.unique);
    let columns = indexes.map(|own| {
        if own.is_plain() {
            own.columns.clone()
        } else {
            Vec::new()
        }
    });
    columns
        .chain(Some(table.primary_key.clone()).filter(|own| !own.is_empty()))
        .collect()
}

fn describe(mapping: &TableMapping, method: Method, insert: &[Statement], is_bulk: bool) -> String {
    let first = insert.first();
    let text = first.map(Statement::text).unwrap_or_default();
    let verb = text
        .split(['"', '`', '\''])
        .next()
        .unwrap_or_default()
        .trim_end();
    let how = match (method, first.and_then(|statement| statement.stream)) {
        (Method::Query, _) => return "the sink's query".to_owned(),
        (Method::Upsert, _) if insert.len() > 1 => "a staging table and a merge".to_owned(),
        (_, None) if is_bulk && first.is_some_and(|own| own.effect.is_some()) => {
            "Stream Load".to_owned()
        }
        (_, Some(Stream::Binary)) => format!("binary {verb}"),
        (_, Some(Stream::Text)) => format!("text {verb}"),
        (Method::Load | Method::Replace, None) => "INSERT".to_owned(),
        (Method::Upsert, None) => "upsert".to_owned(),
        (Method::LookUp, None) => "key lookup".to_owned(),
    };
    format!("{}, by {how}", mapping.target())
}
