//! Turns the catalog's rows about one table into its columns, indexes and foreign keys.

use sinkc_model::schema::{Column, ColumnDefault, ForeignKey, Index, Table, TableName};
use sinkc_model::sql::constant;

use crate::connection::SYNTAX;

pub type Cells<const N: usize> = [Option<String>; N];

pub const COLUMN: &str =
    "column_name, column_type, is_nullable, collation_name, extra, column_default, column_comment";
pub const INDEX_PART: &str = "index_name, non_unique, index_type, column_name, sub_part, collation";
pub const KEY_PART: &str = "constraint_name, referenced_table_schema, referenced_table_name, \
    column_name, referenced_column_name";

pub fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub fn add_columns(is_mariadb: bool, rows: Vec<Cells<7>>, table: &mut Table) {
    for [name, native, nullable, collation, extra, default, comment] in rows {
        let (name, native) = (name.unwrap_or_default(), native.unwrap_or_default());
        let extra = extra.unwrap_or_default().to_ascii_lowercase();
        if extra.contains("on update") {
            table.other_objects.push(format!("the ON UPDATE of {name}"));
        }
        table.columns.push(Column {
            default: default.and_then(|sql| {
                default_of(
                    is_mariadb,
                    sql,
                    &native,
                    extra.contains("default_generated"),
                )
            }),
            not_null: nullable.as_deref() == Some("NO"),
            auto_increment: extra.contains("auto_increment"),
            generated: extra.contains(" generated"),
            comment: filled(comment),
            name,
            native,
            collation,
            ..Column::default()
        });
    }
}

/// MariaDB lists a default as SQL. MySQL lists a constant bare, and an expression escaped.
fn default_of(
    is_mariadb: bool,
    listed: String,
    native: &str,
    is_expression: bool,
) -> Option<ColumnDefault> {
    let is_now =
        native.contains("time") && listed.to_ascii_lowercase().starts_with("current_timestamp");
    let is_binary = native.contains("binary") || native.contains("blob");
    let value = match listed
        .strip_prefix('b')
        .filter(|_| native.starts_with("bit"))
    {
        Some(bits) => constant(bits, SYNTAX.family),
        None if is_mariadb && listed == "NULL" => return None,
        None if is_mariadb => constant(&listed, SYNTAX.family),
        None if is_expression => {
            return Some(ColumnDefault::Expression(
                constant(&format!("'{listed}'"), SYNTAX.family).unwrap_or(listed),
            ));
        }
        // The listing ends at the first zero byte, which for a BINARY column is mostly padding.
        None if is_binary && listed == "0x" => {
            return Some(ColumnDefault::Expression("''".to_owned()));
        }
        None => Some(listed.clone()).filter(|_| !(is_now || is_binary && listed.starts_with("0x"))),
    };
    Some(match value {
        // It is listed in the session's zone.
        Some(value) if native.starts_with("timestamp") => ColumnDefault::Dependent(value),
        Some(value) => ColumnDefault::Value(value),
        None if listed.starts_with("nextval(") => ColumnDefault::Dependent(listed),
        None => ColumnDefault::Expression(listed),
    })
}

pub fn add_indexes(rows: &[Cells<6>], table: &mut Table) {
    for parts in rows.chunk_by(|one, next| one[0] == next[0]) {
        let [name, repeats, method] = [0, 1, 2].map(|at| parts[0][at].clone().unwrap_or_default());
        let unique = repeats == "0";
        let Some(columns) = parts
            .iter()
            .map(|part| part[3].clone())
            .collect::<Option<Vec<_>>>()
        else {
            table.indexes.push(Index {
                name,
                unique,
                ..Index::default()
            });
            continue;
        };
        let is_descending = |part: &&[Option<String>; 6]| part[5].as_deref() == Some("D");
        let descending = parts
            .iter()
            .filter(is_descending)
            .filter_map(|part| part[3].clone())
            .collect();
        let is_tree = matches!(method.as_str(), "BTREE" | "HASH");
        let native = (!is_tree || parts.iter().any(|part| part[4].is_some())).then(|| {
            let list = parts.iter().zip(&columns).map(|(part, column)| {
                match part[4].as_ref().filter(|_| is_tree) {
                    Some(prefix) => format!("{}({prefix})", SYNTAX.name(column)),
                    None => SYNTAX.name(column),
                }
            });
            let head = match (name.as_str(), is_tree, unique) {
                ("PRIMARY", ..) => "PRIMARY KEY".to_owned(),
                (_, false, _) => format!("{method} KEY {}", SYNTAX.name(&name)),
                (_, _, true) => format!("UNIQUE KEY {}", SYNTAX.name(&name)),
                _ => format!("KEY {}", SYNTAX.name(&name)),
            };
            format!("{head} ({})", list.collect::<Vec<_>>().join(", "))
        });
        if name == "PRIMARY" {
            table.primary_key.clone_from(&columns);
        }
        if name != "PRIMARY" || native.is_some() {
            table.indexes.push(Index {
                name,
                columns,
                unique,
                descending,
                native,
                ..Index::default()
            });
        }
    }
}

pub fn add_foreign_keys(rows: &[Cells<5>], table: &mut Table) {
    for parts in rows.chunk_by(|one, next| one[0] == next[0]) {
        let all = |at: usize| parts.iter().filter_map(|part| part[at].clone()).collect();
        let [name, database, parent, ..] = parts[0].clone();
        let parent = TableName {
            database,
            schema: None,
            table: parent.unwrap_or_default(),
        };
        table.foreign_keys.push(ForeignKey {
            name: name.unwrap_or_default(),
            columns: all(3),
            parent,
            parent_columns: all(4),
            ..ForeignKey::default()
        });
    }
}
