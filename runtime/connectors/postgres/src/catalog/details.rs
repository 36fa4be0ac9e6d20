//! The facts that only a migration needs.

use std::collections::BTreeMap;

use serde::Deserialize;
use sinkc_model::Result;
use sinkc_model::schema::{Check, ColumnDefault, Partitioning, Table, TableName};
use sinkc_model::sql::{constant, words};

use super::{SYNTAX, SystemCatalog, about, about_table, each, parse, without_cast};

/// It has only those parts that need nothing of their own database but extensions.
#[derive(Deserialize)]
struct Details {
    extensions: Vec<String>,
    /// By column, with whether it is virtual.
    expressions: BTreeMap<String, (String, Option<bool>)>,
    identities: BTreeMap<String, String>,
    labels: BTreeMap<String, Vec<String>>,
    constraints: BTreeMap<String, String>,
    checks: Vec<String>,
    indexes: BTreeMap<String, (String, Vec<String>)>,
    /// The oids of each one and of its parent, the table's own first.
    partitions: Vec<[u32; 2]>,
}

impl Details {
    /// Those of these clauses that the constraint has after its columns.
    fn clauses(&self, name: &str, wanted: &[&str]) -> Vec<String> {
        let definition = self.constraints.get(name).map_or("", String::as_str);
        let text = words(definition, SYNTAX.family).join(" ");
        wanted
            .iter()
            .filter(|own| text.contains(&format!(" {own}")))
            .map(|own| (*own).to_owned())
            .collect()
    }

    fn deferral(&self, name: &str) -> Option<String> {
        Some(
            self.clauses(name, &["DEFERRABLE", "INITIALLY DEFERRED"])
                .join(" "),
        )
        .filter(|own| !own.is_empty())
    }

    fn actions(&self, name: &str) -> Vec<String> {
        let definition = self.constraints.get(name).map_or("", String::as_str);
        let action = |event: &str| {
            let rest = definition.rsplit_once(event)?.1;
            let end = [" ON ", " DEFERRABLE", " NOT "]
                .iter()
                .filter_map(|end| rest.find(end))
                .min();
            Some(format!("{event}{}", &rest[..end.unwrap_or(rest.len())]))
        };
        ["ON DELETE", "ON UPDATE"]
            .into_iter()
            .filter_map(action)
            .collect()
    }

    fn add_to(mut self, table: &mut Table) {
        for column in &mut table.columns {
            column.identity = self.identities.remove(&column.name);
            column.labels = self.labels.remove(&column.name).unwrap_or_default();
            match (self.expressions.remove(&column.name), &column.default) {
                (Some((sql, is_virtual)), _) if column.generated => {
                    let kind = if is_virtual == Some(true) {
                        "VIRTUAL"
                    } else {
                        "STORED"
                    };
                    column.formula = Some(format!("GENERATED ALWAYS AS ({sql}) {kind}"));
                }
                (Some((sql, _)), Some(ColumnDefault::Dependent(_))) => {
                    column.default = Some(
                        constant(without_cast(&sql), SYNTAX.family)
                            .map_or(ColumnDefault::Expression(sql), ColumnDefault::Value),
                    );
                }
                _ => {}
            }
        }
        for index in &mut table.indexes {
            index.deferral = self.deferral(&index.name);
            if let Some((native, columns)) = self
                .indexes
                .remove(&index.name)
                .filter(|_| index.native.is_none() && index.columns.is_empty())
            {
                (index.native, index.columns) = (Some(native), columns);
            }
        }
        for key in &mut table.foreign_keys {
            key.actions = self.actions(&key.name);
            key.checking = self.clauses(
                &key.name,
                &[
                    "MATCH FULL",
                    "DEFERRABLE",
                    "INITIALLY DEFERRED",
                    "NOT VALID",
                ],
            );
        }
        let primary = self
            .constraints
            .iter()
            .find(|own| own.1.starts_with("PRIMARY KEY"));
        table.key_deferral = primary.and_then(|own| self.deferral(own.0));
        let check = |name: &String| Check {
            name: name.clone(),
            definition: self.constraints.get(name).cloned().unwrap_or_default(),
        };
        table.checks = self.checks.iter().map(check).collect();
        table.extensions = self.extensions;
    }
}

impl SystemCatalog<'_> {
    pub async fn add_details(&mut self, tables: &mut [&mut Table]) -> Result<()> {
        let sql = format!(
            "SELECT ({}) FROM {} ORDER BY turn",
            about_table(include_str!("details.sql")),
            each(tables.iter().map(|own| &own.name))
        );
        for (answer, table) in self.ask(&sql).await?.zip(tables) {
            let details: Details = parse(answer)?;
            table.partitioning = self.partitioning(&details.partitions).await?;
            details.add_to(table);
        }
        Ok(())
    }

    /// It takes functions that a server without partitions lacks.
    async fn partitioning(&mut self, members: &[[u32; 2]]) -> Result<Option<Partitioning>> {
        let rows = Vec::from_iter(
            members
                .iter()
                .enumerate()
                .map(|(at, [own, parent])| format!("({at}, {own}::oid, {parent}::oid)")),
        );
        if rows.is_empty() {
            return Ok(None);
        }
        let sql = format!(
            "SELECT json_agg(json_build_array(c.relname, coalesce(p.relname, ''), concat_ws(' ', \
             CASE WHEN turn > 0 THEN pg_get_expr(c.relpartbound, 0) END, 'PARTITION BY ' || pg_get_partkeydef(c.oid))) ORDER BY turn) \
             FROM (VALUES {}) members (turn, own, parent) JOIN pg_class c ON c.oid = own LEFT JOIN pg_class p ON p.oid = parent",
            rows.join(", ")
        );
        let mut partitions: Vec<[String; 3]> = parse(self.ask(&sql).await?.next().flatten())?;
        let [_, _, clause] = partitions.remove(0);
        Ok(Some(Partitioning { clause, partitions }))
    }

    pub async fn other_objects(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        let sql = about(
            &format!("(relation) AS (SELECT asked FROM {})", each(tables.iter())),
            include_str!("objects.sql"),
        );
        Ok(self.ask(&sql).await?.flatten().collect())
    }
}
