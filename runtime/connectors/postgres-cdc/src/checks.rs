//! What a change stream needs of the server and its tables.

use sinkc_connector::database::{Connection, without_rows};
use sinkc_model::{Error, Result};

use super::{SYNTAX, Slot};

/// It is transient.
const SERIALIZATION_FAILURE: &str = "40001";

impl Slot {
    /// Returns the cluster's system identifier.
    pub(crate) async fn check_server(&mut self) -> Result<String> {
        let sql = "SELECT current_setting('server_version_num'), \
                   current_setting('wal_level'), quote_ident(current_user), \
                   quote_ident(current_database()), has_database_privilege(current_database(), 'CREATE')";
        let facts = self.rows(sql).await?.concat().try_into();
        let [version, wal_level, user, database, may_publish]: [String; 5] =
            facts.unwrap_or_default();
        self.version = version.parse().unwrap_or(0);
        if self.version < 130_000 {
            return Err(Error::failed(
                "a change stream needs PostgreSQL 13 or later",
            ));
        }
        if wal_level != "logical" {
            let error =
                Error::failed("a change stream needs wal_level = logical, which takes a restart");
            return Err(error.advise("ALTER SYSTEM SET wal_level = logical"));
        }
        if self.named_publication().is_none() && may_publish != "t" {
            let error = Error::failed(format!("{user} may not create a publication"));
            return Err(error.advise(format_args!(
                "GRANT CREATE ON DATABASE {database} TO {user}"
            )));
        }
        let mut wire = self
            .wire()
            .await
            .map_err(|error| match error.code.as_deref() {
                Some("42501") => error.advise(format_args!("ALTER ROLE {user} REPLICATION")),
                _ => error,
            })?;
        let identity = wire.query("IDENTIFY_SYSTEM").await?.concat();
        Ok(identity.into_iter().flatten().next().unwrap_or_default())
    }

    /// Keeps the tables as they are while they are read. One that was rewritten after the snapshot
    /// and before the lock would read as empty. Locking first could deadlock with the new slot.
    pub(crate) async fn lock_tables(&self, readers: &mut [Box<dyn Connection>]) -> Result<()> {
        let names = self
            .capture
            .tables
            .iter()
            .map(|table| SYNTAX.string(&SYNTAX.table(&table.schema.name)));
        let tables = format!(
            "unnest(ARRAY[{}]::text[]) name",
            Vec::from_iter(names).join(", ")
        );
        let existing = format!("SELECT 'SELECT FROM ' || to_regclass(name) FROM {tables}");
        // The catalog's rows are as of the snapshot, and its functions see the present.
        let rewritten = format!(
            "SELECT name FROM {tables}, LATERAL (
                 SELECT to_regclass(name) UNION SELECT relid FROM pg_partition_tree(to_regclass(name))) parts (part)
             LEFT JOIN pg_class c ON c.oid = part
             WHERE CASE WHEN c.oid IS NULL THEN part = to_regclass(name) ELSE relfilenode <> pg_relation_filenode(part) END"
        );
        for reader in readers {
            let selects = Vec::from_iter(
                reader
                    .query(&existing)
                    .await?
                    .into_iter()
                    .flatten()
                    .flatten(),
            );
            reader
                .execute(&Vec::from_iter(selects.iter().map(|own| without_rows(own))).join("; "))
                .await?;
            if let Some(name) = reader.query(&rewritten).await?.concat().pop().flatten() {
                return Err(Error::rejected(
                    SERIALIZATION_FAILURE,
                    format_args!("{name} was rewritten as the snapshot began"),
                ));
            }
        }
        Ok(())
    }

    pub(crate) async fn check_tables(&mut self) -> Result<()> {
        let named = self.named_publication();
        for table in self.capture.tables.clone() {
            if let Some(publication) = &named {
                self.check_publication(publication, &table.schema.name)
                    .await?;
            }
            let (name, quoted) = (&table.schema.name, SYNTAX.table(&table.schema.name));
            let needed = table
                .identity
                .iter()
                .map(|at| SYNTAX.string(&table.columns[*at].name));
            let oid = format!("to_regclass({})", SYNTAX.string(&quoted));
            // For the table and each partition: whether the log would show enough of an old row.
            let sql = format!(
                "SELECT c.oid::regclass, relreplident = 'f' OR (
                     SELECT coalesce(array_agg(attname::text) @> ARRAY[{}]::text[], false)
                     FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
                     WHERE indrelid = c.oid AND indimmediate
                       AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate)
                       AND CASE relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END),
                   pg_has_role(relowner, 'USAGE'), relowner::regrole || ' TO ' || quote_ident(current_user),
                   CASE WHEN relkind NOT IN ('r', 'p') THEN 'it is no table'
                        WHEN relpersistence <> 'p' THEN 'it is not logged'
                        WHEN relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
                          THEN 'other tables inherit from it'
                        WHEN row_security_active(c.oid) THEN 'its policies hide rows that the log would show'
                        WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped AND (
                            attgenerated = 'v' OR attgenerated = 's' AND current_setting('server_version_num')::int < 180000))
                          THEN 'the log lacks its generated column' END
                 FROM pg_class c WHERE c.oid = {oid} OR c.oid IN (SELECT relid FROM pg_partition_tree({oid}))",
                Vec::from_iter(needed).join(", ")
            );
            for row in self.rows(&sql).await? {
                let [part, has_identity, is_owned, grant, obstacle] = &row[..] else {
                    continue;
                };
                if !obstacle.is_empty() {
                    return Err(Error::failed(format!(
                        "{name} cannot be captured: {obstacle}"
                    )));
                }
                if has_identity != "t" {
                    // Publishing a table without any identity would make its own updates fail.
                    let error = Error::failed(format!(
                        "the log would not show which row of {name} a change is for"
                    ));
                    return Err(
                        error.advise(format_args!("ALTER TABLE {part} REPLICA IDENTITY FULL"))
                    );
                }
                if named.is_none() && is_owned != "t" {
                    let error = Error::failed(format!(
                        "only its owner may publish {name}. Name a publication in debezium.publication.name, or"
                    ));
                    return Err(error.advise(format_args!("GRANT {grant}")));
                }
            }
        }
        Ok(())
    }
}
