//! The tables that a change stream asks for.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::checkpoint::CHECKPOINT_TABLE;
use crate::schema::TableName;
use crate::sql::Syntax;
use crate::{Error, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TableFilter {
    pub names: Vec<TableName>,
    /// For the whole name, and for the database's.
    pub pattern: Option<String>,
    pub database_pattern: Option<String>,
    /// Each is empty for any.
    pub databases: Vec<String>,
    pub schemas: Vec<String>,
    pub follows_schema: bool,
}

impl TableFilter {
    /// The database to connect to, where a connection sees only one.
    pub fn database(&self, syntax: &Syntax) -> Option<String> {
        let named = self.names.iter().find_map(|name| name.database.as_ref());
        self.databases
            .first()
            .or(named)
            .filter(|_| syntax.names_schema)
            .cloned()
    }

    pub fn matcher(&self) -> Result<impl Fn(&TableName) -> bool + '_> {
        let compile = |pattern: &Option<String>| {
            let compiled = pattern.as_ref().map(|pattern| {
                Regex::new(&format!("^(?:{pattern})$")).map_err(|error| {
                    Error::config(format!("`{pattern}` is no regular expression: {error}"))
                })
            });
            compiled.transpose()
        };
        let (tables, databases) = (compile(&self.pattern)?, compile(&self.database_pattern)?);
        Ok(move |name: &TableName| {
            let Some(tables) = &tables else {
                return self.names.iter().any(|listed| listed.stands_for(name));
            };
            let database = name.database.clone().unwrap_or_default();
            tables.is_match(&name.to_string())
                && databases
                    .as_ref()
                    .is_none_or(|pattern| pattern.is_match(&database))
                && (self.databases.is_empty() || self.databases.contains(&database))
                && (self.schemas.is_empty()
                    || name.schema.iter().all(|own| self.schemas.contains(own)))
                && name.table != CHECKPOINT_TABLE
        })
    }
}
