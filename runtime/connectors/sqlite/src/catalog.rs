//! Describes tables and queries.

use sinkc_connector::database::{Description, Interceptor, SqlSession};
use sinkc_model::Result;
use sinkc_model::schema::{Column, ColumnDefault, ForeignKey, Index, Table, TableName};
use sinkc_model::sql::{Family, Syntax, constant, has_word, words};

pub const SYNTAX: Syntax = Syntax::SQLITE;

pub fn named(table: impl Into<String>) -> TableName {
    TableName {
        table: table.into(),
        ..TableName::default()
    }
}

/// One for each column of a CREATE TABLE, in order. No pragma shows them.
fn collations(definition: &str) -> Vec<Option<String>> {
    // SQLite takes names in brackets too.
    let words = words(definition, Family::Tsql);
    let (mut found, mut depth) = (vec![None], 0);
    if !words
        .get(1)
        .is_some_and(|kind| kind.eq_ignore_ascii_case("table"))
    {
        return found;
    }
    for pair in words.windows(2) {
        match pair[0] {
            "(" => depth += 1,
            ")" => depth -= 1,
            "," if depth == 1 => found.push(None),
            word if depth == 1 && word.eq_ignore_ascii_case("collate") => {
                let name =
                    constant(pair[1], SYNTAX.family).unwrap_or_else(|| Syntax::unquote(pair[1]));
                found.pop();
                found.push(Some(name.to_ascii_uppercase()));
            }
            _ => {}
        }
    }
    found
}

/// Reads the schema table and the pragmas through any session.
pub struct SchemaTable<'a>(pub &'a mut dyn SqlSession);

impl SchemaTable<'_> {
    /// NULL becomes empty text.
    pub async fn facts<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>> {
        let texts = |row: Vec<Option<String>>| {
            row.into_iter()
                .map(Option::unwrap_or_default)
                .collect::<Vec<_>>()
                .try_into()
                .ok()
        };
        Ok(self
            .0
            .query(sql)
            .await?
            .into_iter()
            .filter_map(texts)
            .collect())
    }

    pub async fn names(&mut self, sql: &str) -> Result<Vec<TableName>> {
        Ok(self
            .facts(sql)
            .await?
            .into_iter()
            .map(|[name]| named(name))
            .collect())
    }

    pub async fn table(&mut self, name: &str) -> Result<Option<Description>> {
        let sql = format!(
            "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name = {} COLLATE NOCASE",
            SYNTAX.string(name)
        );
        let Some([name, definition]) = self.facts(&sql).await?.pop() else {
            return Ok(None);
        };
        let own = SYNTAX.string(&name);
        let key = self
            .facts::<1>(&format!(
                "SELECT name FROM pragma_table_xinfo({own}) WHERE pk ORDER BY pk"
            ))
            .await?;
        let mut table = Table {
            name: named(name),
            primary_key: key.concat(),
            ..Table::default()
        };
        if has_word(&definition, SYNTAX.family, &["check"]) {
            table.other_objects.push("its CHECK constraints".to_owned());
        }
        self.add_columns(&own, &definition, &mut table).await?;
        self.add_indexes(&own, &mut table).await?;
        self.add_foreign_keys(&own, &mut table).await?;
        let collations = self
            .facts::<2>(&format!(
                "SELECT i.name, coll FROM pragma_index_list({own}) l, pragma_index_xinfo(l.name) i \
             WHERE l.\"unique\" AND key AND upper(coll) <> 'BINARY'"
            ))
            .await?;
        let clause = |[column, collation]: [String; 2]| {
            (column, format!(" COLLATE {}", SYNTAX.name(&collation)))
        };
        Ok(Some(Description {
            loose_columns: collations.into_iter().map(clause).collect(),
            interceptors: self.interceptors(&own, &definition).await?,
            table,
            ..Description::default()
        }))
    }

    async fn interceptors(&mut self, own: &str, definition: &str) -> Result<Vec<Interceptor>> {
        let triggers = self.facts::<2>(&format!(
            "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = {own} COLLATE NOCASE"
        )).await?;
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

    async fn add_columns(&mut self, own: &str, definition: &str, table: &mut Table) -> Result<()> {
        let sql = format!(
            "SELECT name, type, \"notnull\", dflt_value, hidden FROM pragma_table_xinfo({own}) WHERE hidden <> 1"
        );
        let mut collations = collations(definition).into_iter();
        let counts_on = has_word(definition, SYNTAX.family, &["autoincrement"]);
        for [name, native, not_null, default, hidden] in self.facts(&sql).await? {
            let is_rowid =
                table.primary_key == [name.clone()] && native.eq_ignore_ascii_case("integer");
            let default =
                Some(default).filter(|sql| !sql.is_empty() && !sql.eq_ignore_ascii_case("null"));
            table.columns.push(Column {
                not_null: not_null == "1" || is_rowid,
                collation: collations.next().flatten().filter(|name| name != "BINARY"),
                auto_increment: is_rowid && counts_on,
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

    async fn add_indexes(&mut self, own: &str, table: &mut Table) -> Result<()> {
        let sql = format!(
            "SELECT l.name, \"unique\", partial, i.name, \"desc\", cid FROM pragma_index_list({own}) l, \
             pragma_index_xinfo(l.name) i WHERE origin <> 'pk' AND key ORDER BY l.name, seqno"
        );
        for parts in self
            .facts::<6>(&sql)
            .await?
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

    async fn add_foreign_keys(&mut self, own: &str, table: &mut Table) -> Result<()> {
        let sql = format!(
            "SELECT id, coalesce(m.name, \"table\"), \"from\", \"to\" FROM pragma_foreign_key_list({own}) \
             LEFT JOIN sqlite_master m ON m.name = \"table\" COLLATE NOCASE ORDER BY id, seq"
        );
        for parts in self
            .facts::<4>(&sql)
            .await?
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
                ..ForeignKey::default()
            });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_collation_is_found_only_among_a_columns_own_constraints() {
        let table = "CREATE TABLE \"a,(\" (id decimal(5, 2), [x,] text DEFAULT 'collate a' COLLATE nocase, \
                     y AS (id COLLATE rtrim), z /* , */ COLLATE 'RTrim', UNIQUE (y COLLATE nocase))";
        let expected = [None, Some("NOCASE"), None, Some("RTRIM"), None];
        assert_eq!(
            super::collations(table),
            expected.map(|own| own.map(String::from))
        );
        assert_eq!(
            super::collations("CREATE VIEW v AS SELECT (a COLLATE nocase) FROM t"),
            [None]
        );
    }
}
