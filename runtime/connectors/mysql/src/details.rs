//! The facts that only a migration or a reload needs, which the server shows only as a CREATE TABLE.

use std::collections::BTreeSet;

use sinkc_connector::database::{SqlSession, TextRows};
use sinkc_model::Result;
use sinkc_model::schema::{Check, Partitioning, Table, TableName};
use sinkc_model::sql::{Family, Syntax, bracketed, clause_at, words};

use crate::types::labels;

const SYNTAX: Syntax = Syntax::MYSQL;
const FAMILY: Family = Family::Mysql;

#[derive(Default)]
pub struct Definition(String);

impl Definition {
    pub async fn of_each(session: &mut dyn SqlSession, tables: &[&TableName]) -> Result<Vec<Self>> {
        // The mode decides how it quotes, and what it leaves out.
        session
            .execute("SET @sinkc_mode = @@sql_mode, sql_mode = '', sql_quote_show_create = 1")
            .await?;
        let show = |name: &&TableName| format!("SHOW CREATE TABLE {}", SYNTAX.table(name));
        let mut shown = Vec::new();
        let outcome = session
            .query_each(&Vec::from_iter(tables.iter().map(show)), &mut shown)
            .await;
        session.execute("SET sql_mode = @sinkc_mode").await?;
        let definition = |rows: TextRows| {
            Self(
                rows.into_iter()
                    .flatten()
                    .nth(1)
                    .flatten()
                    .unwrap_or_default(),
            )
        };
        outcome.map(|()| shown.into_iter().map(definition).collect())
    }

    /// The one whose first name is this, and comes after one of these words.
    fn line(&self, name: &str, after: &[&str]) -> Option<&str> {
        let is_it = |line: &&str| {
            let words = words(line, FAMILY);
            let at = words.iter().position(|word| word.starts_with('`'));
            at.is_some_and(|at| {
                Syntax::unquote(words[at]) == name
                    && after.contains(&at.checked_sub(1).map_or("", |before| words[before]))
            })
        };
        bracketed(&self.0, FAMILY).0.into_iter().find(is_it)
    }

    pub fn index(&self, name: &str) -> Option<&str> {
        self.line(name, &["KEY"])
    }
}

pub async fn add(session: &mut dyn SqlSession, tables: &mut [&mut Table]) -> Result<()> {
    let names = Vec::from_iter(tables.iter().map(|own| &own.name));
    for (definition, table) in Definition::of_each(session, &names)
        .await?
        .iter()
        .zip(tables)
    {
        add_to(table, definition);
    }
    Ok(())
}

fn add_to(table: &mut Table, definition: &Definition) {
    for column in &mut table.columns {
        let line = definition.line(&column.name, &[""]).unwrap_or_default();
        let all = words(line, FAMILY);
        let kind = if all.contains(&"STORED") {
            "STORED"
        } else {
            "VIRTUAL"
        };
        let stamp = all
            .windows(2)
            .any(|pair| pair == ["ON", "UPDATE"])
            .then(|| {
                let digits = column
                    .native
                    .find('(')
                    .map_or("", |at| &column.native[at..]);
                format!("ON UPDATE CURRENT_TIMESTAMP{digits}")
            });
        let formula = clause_at(line, "GENERATED", FAMILY).map(|own| format!("{} {kind}", own.0));
        column.formula = formula.or(stamp);
        column.labels = if column.native.starts_with("enum(") {
            labels(&column.native)
        } else {
            Vec::new()
        };
        table
            .checks
            .extend(clause_at(line, "CHECK", FAMILY).map(|own| Check {
                name: column.name.clone(),
                definition: own.0.to_owned(),
            }));
    }
    for index in table
        .indexes
        .iter_mut()
        .filter(|own| own.columns.is_empty())
    {
        index.native = definition.index(&index.name).map(str::to_owned);
    }
    for key in &mut table.foreign_keys {
        let line = definition
            .line(&key.name, &["CONSTRAINT"])
            .unwrap_or_default();
        let actions = clause_at(line, "REFERENCES", FAMILY)
            .unwrap_or_default()
            .1
            .split(" ON ")
            .skip(1);
        key.actions = actions.map(|action| format!("ON {action}")).collect();
    }
    let (lines, options) = bracketed(&definition.0, FAMILY);
    for line in lines {
        if let ["CONSTRAINT", name, "CHECK", ..] = words(line, FAMILY)[..]
            && let Some((check, rest)) = clause_at(line, "CHECK", FAMILY)
        {
            table.checks.push(Check {
                name: Syntax::unquote(name),
                definition: format!("{check}{rest}"),
            });
        }
    }
    // It has a line of its own, which no comment can imitate.
    let partitioning = options
        .split_once('\n')
        .map(|own| own.1.trim())
        .filter(|own| own.contains("PARTITION BY"));
    table.partitioning = partitioning.map(|clause| Partitioning {
        clause: clause.to_owned(),
        ..Partitioning::default()
    });
}

pub async fn other_objects(
    session: &mut dyn SqlSession,
    tables: &[TableName],
) -> Result<Vec<String>> {
    let databases = BTreeSet::from_iter(
        tables
            .iter()
            .flat_map(|name| &name.database)
            .map(|own| SYNTAX.string(own)),
    );
    let databases = Vec::from_iter(databases).join(", ");
    let kinds = [
        ("views", "'view'", "table_schema", "table_name"),
        ("triggers", "'trigger'", "trigger_schema", "trigger_name"),
        (
            "routines",
            "lower(routine_type)",
            "routine_schema",
            "routine_name",
        ),
        ("events", "'event'", "event_schema", "event_name"),
    ];
    let mut found = Vec::new();
    for (list, kind, database, name) in kinds {
        let sql = format!(
            "SELECT {kind}, {database}, {name} FROM information_schema.{list} WHERE {database} IN ({databases}) ORDER BY 1, 2, 3"
        );
        for row in session.query(&sql).await? {
            let [kind, database, name] = [0, 1, 2].map(|at| row[at].clone().unwrap_or_default());
            found.push(format!("the {kind} {database}.{name}"));
        }
    }
    Ok(found)
}
