//! Swaps a staging table in, and gives it the old table's indexes and triggers.

use sinkc_connector::async_trait;
use sinkc_connector::database::{Catalog, Description, SqlSession, Swap, TableReload};
use sinkc_model::Result;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Family, Syntax, has_word, tokens};

use crate::catalog::SYNTAX;
use crate::connection::Session;

/// What follows the table's name in a CREATE TABLE or a CREATE INDEX.
fn body(definition: &str) -> &str {
    // SQLite takes names in brackets too.
    let head = tokens(definition, Family::Tsql).take_while(|token| token.1 != "(");
    &definition[head.map(|token| token.1.len()).sum()..]
}

/// An index that was created by a statement.
struct Index {
    name: String,
    definition: String,
}

impl Index {
    fn is_unique(&self) -> bool {
        self.definition.starts_with("CREATE UNIQUE")
    }

    fn define(&self, name: &str, table: &TableName) -> String {
        let unique = if self.is_unique() { "UNIQUE " } else { "" };
        format!(
            "CREATE {unique}INDEX {} ON {} {}",
            SYNTAX.name(name),
            SYNTAX.table(table),
            body(&self.definition)
        )
    }

    fn equals(&self, other: &Self) -> bool {
        (self.is_unique(), body(&self.definition)) == (other.is_unique(), body(&other.definition))
    }
}

impl Session {
    /// The names and the definitions of the table's objects of one kind.
    async fn objects(&mut self, kind: &str, table: &TableName) -> Result<Vec<[String; 2]>> {
        let sql = format!(
            "SELECT name, sql FROM sqlite_master WHERE type = '{kind}' AND tbl_name = {} COLLATE NOCASE AND sql IS NOT NULL ORDER BY rowid",
            SYNTAX.string(&table.table)
        );
        let rows = self.query(&sql).await?.into_iter();
        Ok(rows
            .filter_map(|row| Vec::from_iter(row.into_iter().flatten()).try_into().ok())
            .collect())
    }

    async fn indexes(&mut self, table: &TableName) -> Result<Vec<Index>> {
        let all = self.objects("index", table).await?.into_iter();
        Ok(all
            .map(|[name, definition]| Index { name, definition })
            .collect())
    }

    /// Gives the staging table the indexes that it lacks, and whose columns it has.
    async fn add_indexes(&mut self, Swap { table, staging, .. }: &Swap) -> Result<()> {
        let mut present = self.indexes(staging).await?;
        let old = self.describe_table(table).await?.unwrap_or_default().table;
        let new = self
            .describe_table(staging)
            .await?
            .unwrap_or_default()
            .table;
        let gone = Vec::from_iter(
            old.columns
                .iter()
                .map(|own| &own.name)
                .filter(|name| new.position(name).is_none()),
        );
        for (number, index) in self.indexes(table).await?.iter().enumerate() {
            let words =
                tokens(body(&index.definition), Family::Tsql).map(|token| Syntax::unquote(token.1));
            let is_lost = words
                .into_iter()
                .any(|word| gone.iter().any(|name| SYNTAX.same_column(name, &word)));
            match present.iter().position(|other| other.equals(index)) {
                Some(at) => drop(present.remove(at)),
                None if is_lost => {}
                None => {
                    let sql = index.define(&format!("{}_{number}", staging.table), staging);
                    self.execute(&sql)
                        .await
                        .map_err(|error| error.within(format_args!("the index {}", index.name)))?;
                }
            }
        }
        Ok(())
    }

    async fn swap_in_transaction(&mut self, swaps: &[Swap]) -> Result<()> {
        // Without the first, a rename would rewrite the views, or refuse those that lack their table.
        self.execute("PRAGMA legacy_alter_table = ON; BEGIN IMMEDIATE")
            .await?;
        let mut renames = Vec::new();
        for Swap { table, staging, .. } in swaps {
            let (mut old, triggers) = (
                self.indexes(table).await?,
                self.objects("trigger", table).await?,
            );
            for new in self.indexes(staging).await? {
                let (name, definition) = match old
                    .iter()
                    .position(|own| own.equals(&new))
                    .map(|at| old.remove(at))
                {
                    Some(Index { name, definition }) => (name, definition),
                    None => {
                        let name = new.name.replacen(&staging.table, &table.table, 1);
                        (name.clone(), new.define(&name, table))
                    }
                };
                renames.push([name, definition, new.name].map(|text| SYNTAX.string(&text)));
            }
            self.execute(&format!(
                "DROP TABLE {0}; ALTER TABLE {1} RENAME TO {0}",
                SYNTAX.table(table),
                SYNTAX.table(staging)
            ))
            .await?;
            for [_, definition] in triggers {
                self.execute(&definition).await?;
            }
        }
        // No statement renames an index, and building it again would keep the readers out.
        self.execute("PRAGMA writable_schema = ON").await?;
        for [name, definition, present] in renames {
            self.execute(&format!(
                "UPDATE sqlite_master SET name = {name}, sql = {definition} WHERE name = {present} \
                 AND NOT EXISTS (SELECT 1 FROM sqlite_master WHERE name = {name} COLLATE NOCASE)"
            ))
            .await?;
        }
        self.commit().await
    }
}

#[async_trait]
impl TableReload for Session {
    async fn swap_obstacle(&mut self, tables: &[&Description], _: bool) -> Result<Option<String>> {
        let is_enforced = self.query("PRAGMA foreign_keys").await? == [[Some("1".to_owned())]];
        let names = Vec::from_iter(tables.iter().map(|own| own.table.name.clone()));
        let references = self.references_to(&names).await?;
        for (name, found) in names.iter().zip(tables) {
            let definition = self.objects("table", name).await?.pop();
            if !definition.is_some_and(|[_, sql]| sql.starts_with("CREATE TABLE")) {
                return Ok(Some(format!("{name} is no plain table")));
            }
            let has_keys = !found.table.foreign_keys.is_empty()
                || references.iter().any(|own| own.parent == *name);
            if is_enforced && has_keys {
                return Ok(Some(format!("the foreign keys of {name} are enforced")));
            }
        }
        Ok(None)
    }

    async fn create_staging(&mut self, swap: &Swap, statements: &[String]) -> Result<()> {
        let Swap {
            table,
            staging,
            is_twin,
        } = swap;
        let Some([_, definition]) = self
            .objects("table", table)
            .await?
            .pop()
            .filter(|_| *is_twin)
        else {
            return self.execute_together(statements).await;
        };
        let mut statements = vec![format!(
            "CREATE TABLE {} {}",
            SYNTAX.table(staging),
            body(&definition)
        )];
        // Such a key is never used twice.
        if has_word(&definition, SYNTAX.family, &["autoincrement"]) {
            let [old, new] = [table, staging].map(|name| SYNTAX.string(&name.table));
            statements.push(format!("INSERT INTO sqlite_sequence SELECT {new}, seq FROM sqlite_sequence WHERE name = {old}"));
        }
        self.execute_together(&statements).await?;
        self.add_indexes(swap).await
    }

    async fn swap(&mut self, swaps: &[Swap], _: u32) -> Result<()> {
        for swap in swaps.iter().filter(|own| !own.is_twin) {
            self.add_indexes(swap).await?;
        }
        let outcome = self.swap_in_transaction(swaps).await;
        if outcome.is_err() {
            let _ = self.roll_back().await;
        }
        outcome.and(
            self.execute("PRAGMA writable_schema = RESET; PRAGMA legacy_alter_table = OFF")
                .await,
        )
    }

    /// The commit checks the foreign keys.
    async fn delete_rows(&mut self, tables: &[TableName], _: &Syntax) -> Result<()> {
        let deletes = String::from_iter(
            tables
                .iter()
                .map(|name| format!("; DELETE FROM {}", SYNTAX.table(name))),
        );
        self.execute(&format!("PRAGMA defer_foreign_keys = ON{deletes}"))
            .await
    }
}
