//! What a change stream needs of the server and its tables.

use sinkc_connector::database::Purpose;
use sinkc_model::error::ErrorKind;
use sinkc_model::schema::TableName;
use sinkc_model::{Error, Result, log};
use sinkc_mysql::catalog::PLAIN_ENGINES;
use sinkc_mysql::connection::{SYNTAX, UNKNOWN_SYNTAX};

use super::Binlog;
use super::statement::Statement;

const TABLE_ACCESS_DENIED: &str = "1142";

impl Binlog {
    pub(crate) async fn check_settings(&mut self) -> Result<()> {
        if self.variable("log_bin").await? != "ON" {
            return Err(Error::failed(
                "the server writes no binlog. Start it with log_bin",
            ));
        }
        let needed = [
            ("binlog_format", "ROW"),
            ("binlog_row_image", "FULL"),
            ("binlog_row_value_options", ""),
            ("log_bin_compress", "OFF"),
        ];
        for (name, wanted) in needed {
            let value = self.variable(name).await?;
            if value != wanted && !value.is_empty() {
                let error =
                    Error::failed(format!("a change stream cannot work with {name} = {value}"));
                return Err(error.advise(format_args!("SET GLOBAL {name} = '{wanted}'")));
            }
        }
        Ok(())
    }

    /// Fails if the server applies another's changes, and keeps them out of its own binlog.
    pub(crate) async fn check_replica(&mut self) -> Result<()> {
        if self.logs_replicated_changes {
            return Ok(());
        }
        self.check_applied().await?;
        let running = "SHOW GLOBAL STATUS WHERE variable_name IN ('Slaves_running', 'wsrep_ready') AND value NOT IN ('0', 'OFF')";
        let sources = match self
            .rows(if self.is_mariadb {
                running
            } else {
                "SHOW REPLICA STATUS"
            })
            .await
        {
            Err(error) if error.code.as_deref() == Some(UNKNOWN_SYNTAX) => {
                self.rows("SHOW SLAVE STATUS").await?
            }
            outcome => outcome?,
        };
        match sources.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(
                "the server is a replica with log_slave_updates off, so its binlog lacks its primary's \
                 changes. Start it with log_slave_updates, or read the primary",
            )),
        }
    }

    /// A statement that is logged in place of its rows may reach any table through a trigger, a view
    /// or a function. Fails unless the catalog shows that it has none of those.
    pub(crate) async fn check_harmless(
        &mut self,
        statement: &Statement,
        place: &str,
    ) -> Result<()> {
        let written = statement.written_table();
        // The server's own tables can have no triggers.
        if written
            .as_ref()
            .is_some_and(|own| own.database.as_deref() == Some("mysql"))
        {
            return Ok(());
        }
        let mut connection = self
            .link
            .take(self.capture.remote.connect(Purpose::Read))
            .await?;
        let found = match &written {
            Some(name) => connection.describe_table(name).await?,
            None => None,
        };
        self.link.put(connection);
        let names =
            Vec::from_iter(statement.names().iter().map(|name| SYNTAX.string(name))).join(", ");
        let kinds = [
            ("views", "table_schema", "table_name"),
            ("routines", "routine_schema", "routine_name"),
            ("triggers", "event_object_schema", "event_object_table"),
        ];
        let indirect = kinds.map(|(kind, database, name)| {
            format!("EXISTS (SELECT 1 FROM information_schema.{kind} WHERE {database} IN ({names}) AND {name} IN ({names}))")
        });
        let is_plain = found.is_some_and(|own| own.interceptors.is_empty() && !own.hides_triggers);
        if is_plain
            && self
                .value(&format!("SELECT {}", indirect.join(" OR ")))
                .await?
                == "0"
        {
            return Ok(());
        }
        let table = written
            .map(|name| format!(" on {name}"))
            .unwrap_or_default();
        Err(Error::failed(format!(
            "a session with a binlog_format other than ROW ran a statement{table} before {place}. Through a \
             trigger, a view or a function it may have changed a captured table, whose rows are then not \
             in the binlog. If it uses none, grant this user TRIGGER on its table, to see that. Otherwise \
             start over with --fresh and DROP_DATA"
        )))
    }

    /// Fails unless the binlog has every change of the table, and this user sees all its columns.
    async fn check_kind(&mut self, name: &TableName) -> Result<()> {
        let sql = format!(
            "SELECT table_type, engine FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            SYNTAX.string(name.database.as_deref().unwrap_or_default()),
            SYNTAX.string(&name.table)
        );
        // The log may still have rows of a table that is gone.
        let [kind, engine] = &self.rows(&sql).await?.concat()[..] else {
            return Ok(());
        };
        let refuse = |why: String| Error::failed(format!("{name} cannot be captured: {why}"));
        if kind != "BASE TABLE" {
            return Err(refuse(format!("it is no plain table, but {kind}")));
        }
        if !PLAIN_ENGINES.contains(&engine.as_str()) {
            return Err(refuse(format!(
                "the binlog does not show what its engine {engine} stores"
            )));
        }
        match self.rows(&format!("SHOW CREATE TABLE {}", SYNTAX.table(name))).await {
            Err(error) if error.code.as_deref() == Some(TABLE_ACCESS_DENIED) => Err(refuse(
                "the binlog has all its columns and no names, and this user may see only some. Grant \
                 SELECT on the whole table, and leave columns out with debezium.column.exclude.list"
                    .to_owned(),
            )),
            outcome => outcome.map(drop),
        }
    }

    /// How many columns the server keeps behind the table's own: one for each part of an index that is
    /// an expression, and on MariaDB for each unique index on a hash.
    pub(crate) async fn hidden_columns(&mut self, name: &TableName) -> Result<usize> {
        let count = self.value(&format!(
            "SELECT count(*) FROM information_schema.statistics WHERE table_schema = {} AND table_name = {} \
             AND (column_name IS NULL OR index_type = 'HASH' AND non_unique = 0 AND seq_in_index = 1)",
            SYNTAX.string(name.database.as_deref().unwrap_or_default()),
            SYNTAX.string(&name.table)
        )).await?;
        Ok(count.parse().unwrap_or(0))
    }

    pub(crate) async fn check_grants(&mut self) -> Result<()> {
        let trial = async {
            let end = self.end().await?;
            self.scan(&end.file, end.offset).await?.next().await?;
            if self.capture.start()?.is_none() {
                // It needs the privilege that a snapshot's lock does, and finds nothing to flush.
                self.rows("FLUSH LOCAL TABLES mysql.sinkc_nothing").await?;
                // And this the one without which the statements of others are hidden.
                self.rows("SELECT 1 FROM information_schema.innodb_cmp")
                    .await?;
            }
            Ok::<_, Error>(())
        };
        match trial.await {
            Err(error) if error.kind == ErrorKind::Rejected => {
                let account = self.value("SELECT current_user()").await?;
                Err(error.advise(sinkc_mysql::connection::grant(
                    "PROCESS, RELOAD, REPLICATION SLAVE, REPLICATION CLIENT",
                    &account,
                )))
            }
            outcome => outcome,
        }
    }

    pub(crate) async fn check_tables(&mut self) -> Result<()> {
        let cascades = self
            .rows(
                "SELECT constraint_schema, table_name, constraint_name FROM information_schema.referential_constraints \
                 WHERE delete_rule NOT IN ('RESTRICT', 'NO ACTION') OR update_rule NOT IN ('RESTRICT', 'NO ACTION')",
            )
            .await?;
        let status = self.status().await?;
        let lists = |at: usize| {
            Vec::from_iter(
                status
                    .get(at)
                    .into_iter()
                    .flat_map(|list| list.split_terminator(',')),
            )
        };
        for name in &Vec::from_iter(
            self.capture
                .tables
                .iter()
                .map(|table| table.schema.name.clone()),
        ) {
            self.check_kind(name).await?;
            let database = name.database.as_deref().unwrap_or_default();
            if lists(3).contains(&database) || !lists(2).is_empty() && !lists(2).contains(&database)
            {
                return Err(Error::failed(format!(
                    "binlog_do_db or binlog_ignore_db keeps {name} out of the binlog"
                )));
            }
            for row in cascades
                .iter()
                .filter(|row| row[0] == database && row[1] == name.table)
            {
                log::warn_once(format!(
                    "the binlog does not show what the foreign key {} does to {name}. The target stays right only if it has that key too",
                    row[2]
                ));
            }
        }
        Ok(())
    }
}
