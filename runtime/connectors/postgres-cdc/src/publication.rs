//! The publication, which says what the slot sends.

use sinkc_cdc::checks::lost;
use sinkc_model::schema::TableName;
use sinkc_model::{Error, Result};

use super::{SYNTAX, Slot};

impl Slot {
    /// `None` if the run makes its own.
    pub(crate) fn named_publication(&self) -> Option<String> {
        let given = self.capture.settings().filled("debezium.publication.name");
        given.map(|name| name.trim().to_owned())
    }

    /// `is_resumed`: the slot has been reading through it already.
    pub(crate) async fn publish(&mut self, is_resumed: bool) -> Result<()> {
        let (name, string) = (
            SYNTAX.name(&self.publication),
            SYNTAX.string(&self.publication),
        );
        let tables: Vec<_> = self
            .capture
            .tables
            .iter()
            .map(|table| SYNTAX.table(&table.schema.name))
            .collect();
        let listed = self
            .rows(&format!(
                "SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = {string}"
            ))
            .await?;
        let listed: Vec<_> = listed
            .iter()
            .map(|parts| Vec::from_iter(parts.iter().map(|part| SYNTAX.name(part))).join("."))
            .collect();
        let facts = format!(
            "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE pubname = {string}"
        );
        let mut statements = Vec::new();
        match self.value(&facts).await?.as_str() {
            "" if is_resumed => {
                return Err(lost(format_args!(
                    "the publication {name} has been dropped"
                )));
            }
            "" => {
                let generated = if self.version >= 180_000 {
                    ", publish_generated_columns = stored"
                } else {
                    ""
                };
                statements.push(format!(
                    "CREATE PUBLICATION {name} WITH (publish_via_partition_root = true{generated})"
                ));
            }
            "t" => {}
            _ => {
                return Err(Error::config(format!(
                    "the publication {name} leaves out some kinds of change"
                )));
            }
        }
        for table in tables.iter().filter(|table| !listed.contains(table)) {
            // The log may still have rows of a table that is gone.
            if !self
                .value(&format!("SELECT to_regclass({})", SYNTAX.string(table)))
                .await?
                .is_empty()
            {
                statements.push(format!("ALTER PUBLICATION {name} ADD TABLE {table}"));
            }
        }
        if !statements.is_empty() {
            self.rows(&statements.join(";\n"))
                .await
                .map_err(|error| error.within("publishing the tables"))?;
        }
        Ok(())
    }

    /// One that the job names may have been made for another purpose.
    pub(crate) async fn check_publication(
        &mut self,
        publication: &str,
        table: &TableName,
    ) -> Result<()> {
        let oid = format!("to_regclass({})", SYNTAX.string(&SYNTAX.table(table)));
        let sql = format!(
            "SELECT CASE WHEN relkind = 'p' AND NOT pubviaroot THEN 'lacks publish_via_partition_root for'
                         WHEN to_jsonb(r) ->> 'prqual' IS NOT NULL THEN 'leaves out rows of'
                         WHEN to_jsonb(r) ->> 'prattrs' IS NOT NULL THEN 'lists the columns of'
                         WHEN relispartition AND pubviaroot AND (puballtables OR EXISTS (
                             SELECT FROM pg_partition_ancestors(c.oid) a JOIN pg_publication_rel ON prrelid = a.relid
                             WHERE prpubid = p.oid AND a.relid <> c.oid))
                           THEN 'gives the name of its parent to'
                         WHEN to_jsonb(p) ->> 'pubgencols' = 'n' AND EXISTS (
                             SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 's' AND NOT attisdropped)
                           THEN 'lacks publish_generated_columns for'
                         WHEN NOT EXISTS (SELECT FROM pg_publication_tables t WHERE t.pubname = p.pubname
                                          AND tablename = relname AND quote_ident(schemaname)::regnamespace = relnamespace)
                           THEN 'lacks' END
             FROM pg_publication p CROSS JOIN pg_class c LEFT JOIN pg_publication_rel r ON (prpubid, prrelid) = (p.oid, c.oid)
             WHERE pubname = {} AND c.oid = {oid}",
            SYNTAX.string(publication)
        );
        match self.value(&sql).await?.as_str() {
            "" => Ok(()),
            // Adding it would send its rows to the publication's other subscribers too.
            "lacks" => {
                let (name, quoted) = (SYNTAX.name(publication), SYNTAX.table(table));
                let error = Error::config(format!("the publication {publication} lacks {table}"));
                Err(error.advise(format_args!("ALTER PUBLICATION {name} ADD TABLE {quoted}")))
            }
            fault => Err(Error::config(format!(
                "the publication {publication} {fault} {table}, so changes would be missed"
            ))),
        }
    }
}
