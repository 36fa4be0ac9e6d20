//! Describes tables and queries.

use sinkc_connector::database::{Description, Interceptor};
use sinkc_model::schema::{Column, ColumnDefault, ForeignKey, Index, Table, TableName};
use sinkc_model::sql::{constant, has_word, words};
use sinkc_model::{Error, Result};

use crate::connection::{SYNTAX, Session, failure};

fn named(table: impl Into<String>) -> TableName {
    TableName {
        table: table.into(),
        ..TableName::default()
    }
}

impl Session {
    /// NULL becomes empty text.
    fn facts<const N: usize>(&self, sql: &str) -> Result<Vec<[String; N]>> {
        let texts = |row: Vec<Option<String>>| {
            row.into_iter()
                .map(Option::unwrap_or_default)
                .collect::<Vec<_>>()
                .try_into()
                .ok()
        };
        Ok(self.rows(sql)?.into_iter().filter_map(texts).collect())
    }

    pub fn names(&self, sql: &str) -> Result<Vec<TableName>> {
        Ok(self
            .facts(sql)?
            .into_iter()
            .map(|[name]| named(name))
            .collect())
    }

    pub fn table(&self, name: &str) -> Result<Option<Description>> {
        let sql = format!(
            "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name = {} COLLATE NOCASE",
            SYNTAX.string(name)
        );
        let Some([name, definition]) = self.facts(&sql)?.pop() else {
            return Ok(None);
        };
        let own = SYNTAX.string(&name);
        let key = self.facts::<1>(&format!(
            "SELECT name FROM pragma_table_xinfo({own}) WHERE pk ORDER BY pk"
        ))?;
        let mut table = Table {
            name: named(name),
            primary_key: key.concat(),
            ..Table::default()
        };
        if has_word(&definition, SYNTAX.family, &["check"]) {
            table.other_objects.push("its CHECK constraints".to_owned());
        }
        self.add_columns(&own, &mut table)?;
        self.add_indexes(&own, &mut table)?;
        self.add_foreign_keys(&own, &mut table)?;
        let collations = self.facts::<2>(&format!(
            "SELECT i.name, coll FROM pragma_index_list({own}) l, pragma_index_xinfo(l.name) i \
             WHERE l.\"unique\" AND key AND upper(coll) <> 'BINARY'"
        ))?;
        let clause = |[column, collation]: [String; 2]| {
            (column, format!(" COLLATE {}", SYNTAX.name(&collation)))
        };
        Ok(Some(Description {
            loose_columns: collations.into_iter().map(clause).collect(),
            interceptors: self.interceptors(&own, &definition)?,
            table,
            ..Description::default()
        }))
    }

    fn interceptors(&self, own: &str, definition: &str) -> Result<Vec<Interceptor>> {
        let triggers = self.facts::<2>(&format!(
            "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = {own} COLLATE NOCASE"
        ))?;
        let trigger = |[name, sql]: [String; 2]| {
            let mut words = words(&sql, SYNTAX.family)
                .into_iter()
                .map(str::to_ascii_lowercase);
            let event = words.find(|word| ["insert", "update", "delete"].contains(&word.as_str()));
            let is_on = |verb| event.as_deref() == Some(verb);
            Interceptor {
                name: format!("the trigger {name}"),
                on_insert: is_on("insert"),
                on_update: is_on("update"),
                on_delete: is_on("delete"),
                can_be_skipped: true,
                ..Interceptor::default()
            }
        };
        let definition = words(definition, SYNTAX.family)
            .join(" ")
            .to_ascii_uppercase();
        let clauses = ["ON CONFLICT IGNORE", "ON CONFLICT REPLACE"].into_iter();
        let clauses = clauses.filter(|clause| definition.contains(clause));
        let clauses = clauses.map(|clause| Interceptor {
            resolves_conflicts: true,
            ..Interceptor::of_all_writes(format!("its clause {clause}"))
        });
        Ok(triggers.into_iter().map(trigger).chain(clauses).collect())
    }

    fn add_columns(&self, own: &str, table: &mut Table) -> Result<()> {
        let sql = format!(
            "SELECT name, type, \"notnull\", dflt_value, hidden FROM pragma_table_xinfo({own}) WHERE hidden <> 1"
        );
        for [name, native, not_null, default, hidden] in self.facts(&sql)? {
            let is_rowid =
                table.primary_key == [name.clone()] && native.eq_ignore_ascii_case("integer");
            // A view's columns have no metadata.
            let metadata = self
                .database
                .column_metadata(None, table.name.table.as_str(), name.as_str())
                .ok();
            let collation = metadata.as_ref().and_then(|metadata| {
                Some(metadata.1.as_ref()?.to_string_lossy().to_ascii_uppercase())
            });
            let default =
                Some(default).filter(|sql| !sql.is_empty() && !sql.eq_ignore_ascii_case("null"));
            table.columns.push(Column {
                not_null: not_null == "1" || is_rowid,
                collation: collation.filter(|name| name != "BINARY"),
                auto_increment: is_rowid && metadata.is_some_and(|metadata| metadata.4),
                generated: hidden != "0",
                default: default.map(|sql| {
                    constant(&sql, SYNTAX.family)
                        .map_or(ColumnDefault::Expression(sql), ColumnDefault::Value)
                }),
                name,
                native,
                ..Column::default()
            });
        }
        Ok(())
    }

    fn add_indexes(&self, own: &str, table: &mut Table) -> Result<()> {
        let sql = format!(
            "SELECT l.name, \"unique\", partial, i.name, \"desc\", cid FROM pragma_index_list({own}) l, \
             pragma_index_xinfo(l.name) i WHERE origin <> 'pk' AND key ORDER BY l.name, seqno"
        );
        for parts in self
            .facts::<6>(&sql)?
            .chunk_by(|one, next| one[0] == next[0])
        {
            let [name, unique, partial, ..] = &parts[0];
            let is_plain = partial == "0" && parts.iter().all(|part| !part[5].starts_with('-'));
            let columns = parts.iter().filter(|_| is_plain);
            table.indexes.push(Index {
                name: name.clone(),
                unique: unique == "1",
                columns: columns.clone().map(|part| part[3].clone()).collect(),
                descending: columns
                    .filter(|part| part[4] == "1")
                    .map(|part| part[3].clone())
                    .collect(),
                ..Index::default()
            });
        }
        Ok(())
    }

    fn add_foreign_keys(&self, own: &str, table: &mut Table) -> Result<()> {
        let sql = format!(
            "SELECT id, coalesce(m.name, \"table\"), \"from\", \"to\" FROM pragma_foreign_key_list({own}) \
             LEFT JOIN sqlite_master m ON m.name = \"table\" COLLATE NOCASE ORDER BY id, seq"
        );
        for parts in self
            .facts::<4>(&sql)?
            .chunk_by(|one, next| one[0] == next[0])
        {
            let all = |at: usize| {
                parts
                    .iter()
                    .map(|part| part[at].clone())
                    .collect::<Vec<_>>()
            };
            let (name, parent) = (format!("on {}", all(2).join(", ")), named(&parts[0][1]));
            table.foreign_keys.push(ForeignKey {
                name,
                columns: all(2),
                parent,
                parent_columns: all(3),
            });
        }
        Ok(())
    }

    pub fn result_of(&self, sql: &str) -> Result<Description> {
        let statement = self.database.prepare(sql).map_err(failure)?;
        let mut found = Description::default();
        for (column, origin) in statement.columns().zip(statement.columns_with_metadata()) {
            let (name, native) = (
                column.name().to_owned(),
                column.decl_type().unwrap_or_default().to_owned(),
            );
            found.table.columns.push(Column {
                name,
                native,
                ..Column::default()
            });
            found.origins.extend(
                origin
                    .table_name()
                    .map(named)
                    .filter(|origin| !found.origins.contains(origin)),
            );
        }
        if found.table.columns.is_empty() {
            return Err(Error::config("it returns no columns"));
        }
        Ok(found)
    }
}
