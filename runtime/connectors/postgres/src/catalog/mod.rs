//! Describes tables and queries. The server answers in JSON of the shape that a lock file stores.

mod details;

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use sinkc_connector::database::{Description, Descriptions, Interceptor, Reference, SqlSession};
use sinkc_model::error::ErrorKind;
use sinkc_model::schema::ForeignKey;
use sinkc_model::schema::{Column, ColumnDefault, Table, TableName, UserType};
use sinkc_model::sql::{Syntax, constant};
use sinkc_model::{Error, Result};

use crate::wire::Field;

const SYNTAX: Syntax = Syntax::POSTGRES;
/// It would take seconds to compile a query about many tables to machine code.
const NO_JIT: &str = "CASE WHEN current_setting('server_version_num')::int >= 110000 THEN set_config('jit', 'off', true) END";

#[derive(Deserialize)]
struct TableFacts {
    table: Table,
    estimated_rows: Option<u64>,
    needs_insert: bool,
    has_heirs: bool,
    members: Vec<TableName>,
    member_keys: Vec<(TableName, ForeignKey)>,
    partitioned_parents: Vec<TableName>,
    has_passive_keys: bool,
    has_deferrable_primary_key: bool,
    primary_key_name: Option<String>,
    loose_columns: Vec<String>,
    interceptors: Vec<Interceptor>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ColumnFacts {
    columns: Vec<Column>,
    casts: Vec<String>,
    identity_columns: Vec<String>,
    user_types: Vec<UserType>,
}

/// Reads the catalog through any session.
pub struct SystemCatalog<'a>(pub &'a mut dyn SqlSession);

impl SystemCatalog<'_> {
    pub async fn tables_where(&mut self, condition: &str) -> Result<Vec<TableName>> {
        let sql = format!(
            "SELECT current_database(), nspname, relname FROM pg_class c \
             JOIN pg_namespace n ON n.oid = relnamespace WHERE {condition}"
        );
        let name = |row: Vec<Option<String>>| {
            let [database, schema, table] = row.try_into().ok()?;
            Some(TableName {
                database,
                schema,
                table: table?,
            })
        };
        Ok(self
            .0
            .query(&sql)
            .await?
            .into_iter()
            .filter_map(name)
            .collect())
    }

    /// It takes no locks, so it asks again if something was dropped meanwhile.
    pub async fn tables(&mut self, names: &BTreeSet<TableName>) -> Result<Descriptions> {
        match self.try_tables(names).await {
            Err(error) if matches!(error.kind, ErrorKind::Failed | ErrorKind::Rejected) => {
                self.try_tables(names).await.or(Err(error))
            }
            outcome => outcome,
        }
    }

    /// In one query, since planning it takes longer than running it for a table.
    async fn try_tables(&mut self, names: &BTreeSet<TableName>) -> Result<Descriptions> {
        let (names, oids): (Vec<_>, Vec<_>) = self.oids(names).await?.into_iter().unzip();
        if names.is_empty() {
            return Ok(Descriptions::new());
        }
        let sql = format!(
            "SELECT ({}), ({}) FROM unnest('{{{}}}'::oid[]) WITH ORDINALITY u (asked, turn) ORDER BY turn",
            about_table(include_str!("table.sql")),
            about_columns(
                "SELECT attnum, attname, atttypid, atttypmod, attrelid, attnum FROM pg_attribute \
                 WHERE attrelid = asked AND attnum > 0 AND NOT attisdropped"
            ),
            oids.join(","),
        );
        let mut answers = self.ask(&sql).await?;
        let mut next = || answers.next().flatten();
        let describe = |name| Ok((name, description(next(), next())?));
        names.into_iter().map(describe).collect()
    }

    /// Of those that exist.
    async fn oids(&mut self, names: &BTreeSet<TableName>) -> Result<Vec<(TableName, String)>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let look_up = |name| format!("to_regclass({})", SYNTAX.string(&SYNTAX.table(name)));
        let sql = format!(
            "SELECT current_database(), (SELECT oid FROM pg_class \
             WHERE oid = asked AND relkind IN ('r', 'p', 'v', 'm', 'f')) \
             FROM unnest(ARRAY[{}]::oid[]) WITH ORDINALITY u (asked, turn) ORDER BY turn",
            Vec::from_iter(names.iter().map(look_up)).join(", ")
        );
        let mut found = Vec::new();
        for (name, row) in names.iter().zip(self.0.query(&sql).await?) {
            let [current, oid]: [Option<String>; 2] = row.try_into().unwrap_or_default();
            if name.database.is_some() && name.database != current {
                let current = current.unwrap_or_default();
                return Err(Error::config(format!(
                    "{name} is not in the URL's database, {current}"
                )));
            }
            found.extend(oid.map(|oid| (name.clone(), oid)));
        }
        Ok(found)
    }

    /// For each table, the one value of a query about the oid `asked`.
    pub async fn ask_of_each(
        &mut self,
        names: &[&TableName],
        query: &str,
    ) -> Result<Vec<Option<String>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT ({query}) FROM {} ORDER BY turn",
            each(names.iter().copied())
        );
        Ok(self
            .0
            .query(&format!("SELECT {NO_JIT}; {sql}"))
            .await?
            .into_iter()
            .skip(1)
            .flatten()
            .collect())
    }

    pub async fn references_to(&mut self, parents: &[TableName]) -> Result<Vec<Reference>> {
        let children = "SELECT coalesce(json_agg(json_build_object('database', current_database(), 'schema', nspname, 'table', relname)), '[]') \
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
            WHERE c.oid = ANY (ARRAY(SELECT conrelid FROM pg_depend JOIN pg_constraint k ON k.oid = objid \
              WHERE (refclassid, refobjid, classid) = ('pg_class'::regclass, asked, 'pg_constraint'::regclass) AND confrelid = asked)) \
            AND to_jsonb(c) ->> 'relispartition' IS DISTINCT FROM 'true'";
        let (answers, mut all) = (
            self.ask_of_each(&Vec::from_iter(parents), children).await?,
            Vec::new(),
        );
        for (parent, children) in parents.iter().zip(answers) {
            let reference = |child| Reference {
                child,
                parent: parent.clone(),
            };
            all.extend(parse::<Vec<_>>(children)?.into_iter().map(reference));
        }
        Ok(all)
    }

    /// The values of its rows. The bare search path makes the server qualify every name that is not
    /// built in.
    async fn ask(&mut self, sql: &str) -> Result<impl Iterator<Item = Option<String>> + use<>> {
        let script =
            format!("SELECT set_config('search_path', 'pg_catalog', true), {NO_JIT}; {sql}");
        Ok(self.0.query(&script).await?.into_iter().skip(1).flatten())
    }

    /// Describes a query whose result has these fields.
    pub async fn result_of(&mut self, fields: Vec<Field>) -> Result<Description> {
        let (mut rows, mut origins, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for (place, field) in fields.into_iter().enumerate() {
            let Field {
                name,
                relation,
                number,
                ty,
                modifier,
            } = field;
            let name = SYNTAX.string(&name);
            rows.push(format!(
                "({place}, {name}, {ty}::oid, {modifier}, {relation}::oid, {number})"
            ));
            if !seen.contains(&relation) {
                seen.push(relation);
                origins.extend(self.tables_where(&format!("c.oid = {relation}")).await?);
            }
        }
        if rows.is_empty() {
            return Err(Error::config("it returns no columns"));
        }
        let sql = about_columns(&format!("VALUES {}", rows.join(", ")));
        let facts = self.ask(&sql).await?.next().flatten();
        let ColumnFacts {
            columns,
            user_types,
            ..
        } = ColumnFacts::parse(facts)?;
        // A join can make any column NULL or repeat it, so only its type and comment carry over.
        let selected = |Column {
                            name,
                            native,
                            base,
                            collation,
                            comment,
                            ..
                        }| {
            Column {
                name,
                native,
                base,
                collation,
                comment,
                ..Column::default()
            }
        };
        let table = Table {
            columns: columns.into_iter().map(selected).collect(),
            user_types,
            ..Table::default()
        };
        Ok(Description {
            table,
            origins,
            ..Description::default()
        })
    }
}

impl ColumnFacts {
    fn parse(json: Option<String>) -> Result<Self> {
        let mut facts: Self = parse(json)?;
        for column in &mut facts.columns {
            if let Some(ColumnDefault::Expression(sql)) = &column.default
                && let Some(value) = constant(without_cast(sql), SYNTAX.family)
            {
                column.default = Some(ColumnDefault::Value(value));
            }
        }
        Ok(facts)
    }
}

fn description(table: Option<String>, columns: Option<String>) -> Result<Description> {
    let (facts, columns) = (parse::<TableFacts>(table)?, ColumnFacts::parse(columns)?);
    Ok(Description {
        table: Table {
            columns: columns.columns,
            user_types: columns.user_types,
            ..facts.table
        },
        estimated_rows: facts.estimated_rows,
        needs_insert: facts.needs_insert,
        has_heirs: facts.has_heirs,
        members: facts.members,
        member_keys: facts.member_keys,
        partitioned_parents: facts.partitioned_parents,
        primary_key_name: facts.primary_key_name,
        has_passive_keys: facts.has_passive_keys,
        has_deferrable_primary_key: facts.has_deferrable_primary_key,
        loose_columns: facts
            .loose_columns
            .into_iter()
            .map(|name| (name, String::new()))
            .collect(),
        interceptors: facts.interceptors,
        identity_columns: columns.identity_columns,
        casts: columns.casts,
        ..Description::default()
    })
}

fn about(wanted: &str, rest: &str) -> String {
    format!("WITH RECURSIVE wanted {wanted}\n{rest}")
}

/// A query about the table whose oid is `asked`.
pub fn about_table(rest: &str) -> String {
    about("(relation) AS (SELECT asked)", rest)
}

pub fn oid(name: &TableName) -> String {
    format!("{}::regclass::oid", SYNTAX.string(&SYNTAX.table(name)))
}

/// The rows `asked`, one for each table, which `turn` numbers.
fn each<'a>(names: impl Iterator<Item = &'a TableName>) -> String {
    let oids = Vec::from_iter(names.map(oid)).join(", ");
    format!("unnest(ARRAY[{oids}]::oid[]) WITH ORDINALITY u (asked, turn)")
}

fn about_columns(list: &str) -> String {
    let wanted = format!("(place, name, type, modifier, relation, number) AS ({list})");
    about(&wanted, include_str!("columns.sql"))
}

fn parse<T: DeserializeOwned>(json: Option<String>) -> Result<T> {
    serde_json::from_str(&json.unwrap_or_default())
        .map_err(|error| Error::failed(error).within("reading the catalog"))
}

/// The catalog brackets every operation, so a cast at the top is a literal's own.
fn without_cast(sql: &str) -> &str {
    sql.rfind("'::")
        .filter(|_| sql.starts_with('\''))
        .map_or(sql, |end| &sql[..=end])
}
