//! Describes tables and queries.

mod parts;

use std::collections::{BTreeMap, BTreeSet};

use sinkc_connector::database::{Description, Descriptions, Interceptor, Reference, SqlSession};
use sinkc_model::schema::{Column, Table, TableName};
use sinkc_model::sql::{Syntax, words};
use sinkc_model::{Error, Result};

use crate::connection::{SYNTAX, Session};
use crate::types;
use parts::{COLUMN, Cells, INDEX_PART, KEY_PART, filled};

/// Those that store their own rows, each as it is written.
pub const PLAIN_ENGINES: [&str; 8] = [
    "InnoDB", "MyISAM", "Aria", "MEMORY", "ARCHIVE", "CSV", "ROCKSDB", "TokuDB",
];

/// Some tables of one database, as SQL.
struct Scope {
    database: String,
    /// The comparison that their names pass.
    names: String,
}

impl Scope {
    fn new(database: Option<&str>, names: &[&String]) -> Self {
        Self {
            database: database.map_or("database()".to_owned(), |name| SYNTAX.string(name)),
            // MariaDB opens only the one table that it is asked about so.
            names: match &Vec::from_iter(names.iter().map(|name| SYNTAX.string(name)))[..] {
                [only] => format!("= {only}"),
                all => format!("IN ({})", all.join(", ")),
            },
        }
    }
}

fn by_database<'a>(
    names: impl IntoIterator<Item = &'a TableName>,
) -> BTreeMap<Option<&'a str>, Vec<&'a TableName>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        all.entry(name.database.as_deref()).or_default().push(name);
    }
    all
}

/// Reads `information_schema` through any session.
pub struct InformationSchema<'a> {
    pub session: &'a mut dyn SqlSession,
    pub is_mariadb: bool,
}

impl InformationSchema<'_> {
    pub async fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[Option<String>; N]>> {
        Ok(self
            .session
            .query(sql)
            .await?
            .into_iter()
            .filter_map(|row| row.try_into().ok())
            .collect())
    }

    pub async fn names(&mut self, sql: &str) -> Result<Vec<TableName>> {
        let name = |[database, table]: [Option<String>; 2]| TableName {
            database,
            schema: None,
            table: table.unwrap_or_default(),
        };
        Ok(self.rows(sql).await?.into_iter().map(name).collect())
    }

    pub async fn table(&mut self, name: &TableName) -> Result<Option<Description>> {
        let mut found = self
            .in_database(name.database.as_deref(), &[&name.table])
            .await?;
        Ok(found.pop_first().map(|own| own.1))
    }

    pub async fn comment_on(&mut self, name: &TableName) -> Result<Option<String>> {
        let scope = Scope::new(name.database.as_deref(), &[&name.table]);
        let mut listed = self
            .list::<1>("table_comment", "tables", &scope, "")
            .await?;
        let row = listed.pop_first().and_then(|mut own| own.1.pop());
        Ok(row.map(|[comment]| comment.unwrap_or_default()))
    }

    pub async fn references_to(&mut self, parents: &[TableName]) -> Result<Vec<Reference>> {
        let mut all = Vec::new();
        for (database, parents) in by_database(parents) {
            let Scope { database, names } = Scope::new(
                database,
                &Vec::from_iter(parents.iter().map(|own| &own.table)),
            );
            let sql = format!(
                "SELECT constraint_schema, table_name, referenced_table_name FROM information_schema.referential_constraints \
                 WHERE unique_constraint_schema = {database} AND referenced_table_name {names}"
            );
            for row in self.rows(&sql).await? {
                let [database, table, parent] = row.map(Option::unwrap_or_default);
                // The server may take two spellings of a name for one.
                let exact = parents.iter().find(|own| own.table == parent);
                let parent = exact.or_else(|| {
                    parents
                        .iter()
                        .find(|own| own.table.to_lowercase() == parent.to_lowercase())
                });
                let child = TableName {
                    database: Some(database),
                    schema: None,
                    table,
                };
                all.extend(parent.map(|own| Reference {
                    child,
                    parent: (*own).clone(),
                }));
            }
        }
        Ok(all)
    }

    /// With the same few queries for all the tables of a database.
    pub async fn tables(&mut self, names: &BTreeSet<TableName>) -> Result<Descriptions> {
        let mut all = Descriptions::new();
        for (database, names) in by_database(names) {
            let mut found = self
                .in_database(
                    database,
                    &Vec::from_iter(names.iter().map(|own| &own.table)),
                )
                .await?;
            let folded = BTreeSet::from_iter(found.keys().map(|name| name.to_lowercase()));
            for name in names {
                let description = match found.remove(&name.table) {
                    // Only a question about one name tells whether the server takes the two for one.
                    None if folded.contains(&name.table.to_lowercase()) => self.table(name).await?,
                    exact => exact,
                };
                all.extend(description.map(|own| (name.clone(), own)));
            }
        }
        Ok(all)
    }

    /// By the names that the catalog has for them.
    async fn in_database(
        &mut self,
        database: Option<&str>,
        names: &[&String],
    ) -> Result<BTreeMap<String, Description>> {
        let scope = Scope::new(database, names);
        let listed = self
            .list(
                "table_schema, table_comment, table_collation, table_rows, table_type, engine, \
             (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine)",
                "tables t",
                &scope,
                "",
            )
            .await?;
        let mut all = BTreeMap::new();
        for (table, mut rows) in listed {
            let [
                database,
                comment,
                collation,
                rows,
                kind,
                engine,
                transactions,
            ] = rows.pop().unwrap_or_default();
            let (is_view, engine) = (kind.as_deref() == Some("VIEW"), engine.unwrap_or_default());
            let name = TableName {
                database,
                schema: None,
                table: table.clone(),
            };
            let interceptor = match is_view {
                true => Some(format!("the view {table}")),
                false => (!PLAIN_ENGINES.contains(&engine.as_str()))
                    .then(|| format!("the engine {engine}")),
            };
            let members = match engine.eq_ignore_ascii_case("mrg_myisam") {
                true => self.merged_tables(&name).await?,
                false => Vec::new(),
            };
            let description = Description {
                table: Table {
                    name,
                    comment: filled(comment).filter(|_| !is_view),
                    collation,
                    ..Table::default()
                },
                interceptors: interceptor
                    .map(Interceptor::of_all_writes)
                    .into_iter()
                    .collect(),
                members,
                primary_key_name: Some("PRIMARY".to_owned()),
                estimated_rows: rows
                    .and_then(|rows| rows.parse().ok())
                    .filter(|rows| *rows > 0),
                needs_insert: is_view,
                ignores_rollback: transactions.as_deref() == Some("NO"),
                ..Description::default()
            };
            all.insert(table, description);
        }
        if !all.is_empty() {
            self.add_parts(&scope, &mut all).await?;
            self.add_triggers(&scope, &mut all).await?;
        }
        Ok(all)
    }

    /// Rows of one of the catalog's views, by their table. `rest` ends the query.
    async fn list<const N: usize>(
        &mut self,
        columns: &str,
        view: &str,
        scope: &Scope,
        rest: &str,
    ) -> Result<BTreeMap<String, Vec<Cells<N>>>> {
        let (Scope { database, names }, mut listed) = (scope, BTreeMap::<_, Vec<_>>::new());
        let (home, table) = match view {
            "triggers" => ("event_object_schema", "event_object_table"),
            "referential_constraints" => ("constraint_schema", "table_name"),
            _ => ("table_schema", "table_name"),
        };
        let sql = format!(
            "SELECT {columns}, {table} FROM information_schema.{view} WHERE {home} = {database} AND {table} {names} {rest}"
        );
        for mut row in self.session.query(&sql).await? {
            let table = row.pop().flatten().unwrap_or_default();
            listed
                .entry(table)
                .or_default()
                .extend(Cells::try_from(row));
        }
        Ok(listed)
    }

    async fn add_parts(
        &mut self,
        scope: &Scope,
        all: &mut BTreeMap<String, Description>,
    ) -> Result<()> {
        let by_place = "ORDER BY ordinal_position";
        let mut columns = self.list(COLUMN, "columns", scope, by_place).await?;
        let by_index = "ORDER BY BINARY index_name, seq_in_index";
        let mut indexes = self.list(INDEX_PART, "statistics", scope, by_index).await?;
        let foreign = "AND referenced_table_name IS NOT NULL \
            ORDER BY BINARY constraint_name, ordinal_position";
        let mut keys = self
            .list(KEY_PART, "key_column_usage", scope, foreign)
            .await?;
        let is_check = "AND constraint_type = 'CHECK' ORDER BY 1";
        let mut checks = self
            .list::<1>("constraint_name", "table_constraints", scope, is_check)
            .await?;
        let acts = "AND NOT (delete_rule IN ('RESTRICT', 'NO ACTION') \
            AND update_rule IN ('RESTRICT', 'NO ACTION'))";
        let active = match keys.is_empty() {
            true => BTreeMap::new(),
            false => {
                self.list::<1>("1", "referential_constraints", scope, acts)
                    .await?
            }
        };
        for (name, found) in all {
            let table = &mut found.table;
            parts::add_columns(
                self.is_mariadb,
                columns.remove(name).unwrap_or_default(),
                table,
            );
            parts::add_indexes(&indexes.remove(name).unwrap_or_default(), table);
            parts::add_foreign_keys(&keys.remove(name).unwrap_or_default(), table);
            for check in checks
                .remove(name)
                .unwrap_or_default()
                .concat()
                .iter()
                .flatten()
            {
                table.other_objects.push(format!("the constraint {check}"));
            }
            let bare = |column: &Column| {
                column
                    .native
                    .split(['(', ' '])
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            };
            found.casts = table.columns.iter().map(bare).collect();
            found.has_passive_keys = !active.contains_key(name);
        }
        Ok(())
    }

    /// The catalog shows them only to a user who could create one.
    async fn add_triggers(
        &mut self,
        scope: &Scope,
        all: &mut BTreeMap<String, Description>,
    ) -> Result<()> {
        let is_granted = "privilege_type = 'TRIGGER' AND CAST(replace(grantee, char(39), space(0)) AS BINARY) = CAST(current_user() AS BINARY)";
        let home = all
            .values()
            .find_map(|own| own.table.name.database.as_deref());
        let sees = format!(
            "SELECT EXISTS (SELECT 1 FROM information_schema.user_privileges WHERE {is_granted}) \
             OR EXISTS (SELECT 1 FROM information_schema.schema_privileges WHERE {is_granted} AND {} LIKE table_schema)",
            SYNTAX.string(home.unwrap_or_default())
        );
        let seen = match self.rows(&sees).await? == [[Some("1".to_owned())]] {
            true => None,
            false => Some(
                self.list::<1>("1", "table_privileges", scope, &format!("AND {is_granted}"))
                    .await?,
            ),
        };
        let mut triggers = self
            .list(
                "trigger_name, event_manipulation, action_timing",
                "triggers",
                scope,
                "ORDER BY 1",
            )
            .await?;
        let trigger = |row: Cells<3>| {
            let [name, event, timing] = row.map(Option::unwrap_or_default);
            Interceptor {
                name: format!("the trigger {name}"),
                on_insert: event.contains("INSERT"),
                on_update: event.contains("UPDATE"),
                on_delete: event.contains("DELETE"),
                // Its own table is out of its reach, but for the row that is about to be written.
                spares_own_table: timing == "AFTER" || event == "DELETE",
                ..Interceptor::default()
            }
        };
        for (name, found) in all {
            found.hides_triggers = seen.as_ref().is_some_and(|own| !own.contains_key(name));
            found.interceptors.splice(
                ..0,
                triggers.remove(name).into_iter().flatten().map(trigger),
            );
        }
        Ok(())
    }

    async fn merged_tables(&mut self, name: &TableName) -> Result<Vec<TableName>> {
        let shown = self
            .session
            .query(&format!("SHOW CREATE TABLE {}", SYNTAX.table(name)))
            .await?;
        let definition = shown.concat().pop().flatten().unwrap_or_default();
        let words = words(&definition, SYNTAX.family);
        let union = words
            .rsplit(|word| *word == "UNION")
            .next()
            .unwrap_or_default();
        let member = |parts: &[&str]| {
            let (database, table) = match parts {
                [database, ".", table] => (Some(Syntax::unquote(database)), table),
                [table] => (name.database.clone(), table),
                _ => return None,
            };
            Some(TableName {
                database,
                schema: None,
                table: Syntax::unquote(table),
            })
        };
        Ok(union
            .split(|word| ["=", "(", ",", ")"].contains(word))
            .filter_map(member)
            .collect())
    }
}

impl Session {
    pub fn catalog(&mut self) -> InformationSchema<'_> {
        InformationSchema {
            is_mariadb: self.is_mariadb,
            session: self,
        }
    }

    pub async fn result_of(&mut self, sql: &str) -> Result<Description> {
        let (id, columns) = self.wire.prepare(sql).await?;
        self.wire.close(id).await?;
        Self::describe_result(&columns)
    }

    pub fn describe_result(columns: &[crate::wire::Column]) -> Result<Description> {
        let mut found = Description::default();
        for column in columns {
            let name = column.name_str().into_owned();
            found.table.columns.push(Column {
                name,
                native: types::native(column),
                ..Column::default()
            });
            let database = filled(Some(column.schema_str().into_owned()));
            let origin = TableName {
                database,
                schema: None,
                table: column.org_table_str().into_owned(),
            };
            if origin.database.is_some()
                && !origin.table.is_empty()
                && !found.origins.contains(&origin)
            {
                found.origins.push(origin);
            }
        }
        if found.table.columns.is_empty() {
            return Err(Error::config("it returns no columns"));
        }
        Ok(found)
    }
}
