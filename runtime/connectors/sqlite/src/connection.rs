//! One connection, as sources and sinks use it.

use rusqlite::types::{ToSqlOutput, ValueRef};
use sinkc_connector::async_trait;
use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::database::{
    Catalog, Description, Read, Reference, Sharing, SqlSession, TableReader, TableWriter, TwoPhase,
};
use sinkc_model::rows::{Batch, Op};
use sinkc_model::schema::Table;
use sinkc_model::schema::{Column, ForeignKey, TableName, Type};
use sinkc_model::sql::{Binding, Statement};
use sinkc_model::{Error, Result};
use tokio::runtime::Handle;

use crate::busy::blocking;
use crate::catalog::{SchemaTable, named};
use crate::cell;
use crate::details;
use crate::lock_file::LockFile;

pub struct Session {
    pub database: rusqlite::Connection,
    /// They are released after the database is closed.
    pub locks: Vec<LockFile>,
}

pub fn failure(error: rusqlite::Error) -> Error {
    let code = error
        .sqlite_error()
        .map_or(1, |error| error.extended_code & 0xff);
    Error::rejected(code, error)
}

impl Session {
    fn rows(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let mut statement = self.database.prepare(sql).map_err(failure)?;
        let width = statement.column_count();
        let rows = statement.query_map([], |row| {
            (0..width)
                .map(|at| row.get_ref(at).map(cell::text))
                .collect()
        });
        rows.and_then(Iterator::collect).map_err(failure)
    }

    fn result_of(&self, sql: &str) -> Result<Description> {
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

    fn lock_path(&self, name: u64) -> String {
        format!(
            "{}-sinkc-{name:016x}",
            self.database.path().unwrap_or_default()
        )
    }

    fn scan(&self, sql: &str, types: &[Type], buffer: &mut RowBuffer) -> Result<()> {
        let mut statement = self.database.prepare(sql).map_err(failure)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(failure)? {
            let mut cells = buffer.chunk.begin_row(types.len());
            for (at, ty) in types.iter().enumerate() {
                let value = Some(row.get_ref(at).map_err(failure)?)
                    .filter(|value| *value != ValueRef::Null);
                let pack = if matches!(ty, Type::Decimal(_)) {
                    cell::pack_with_digits
                } else {
                    cell::pack
                };
                cells
                    .write(value, pack)
                    .map_err(|error| Error::failed(error.reason))?;
            }
            cells.finish(Op::Insert);
            if buffer.is_full() {
                Handle::current().block_on(buffer.send())?;
            }
        }
        Ok(())
    }

    fn run_for_each(&self, sql: &Statement, rows: &Batch) -> rusqlite::Result<u64> {
        let mut statement = self
            .database
            .prepare_cached(&sql.with_parameters(|column| format!("?{}", column + 1)))?;
        let mut count = 0;
        for row in rows.rows() {
            for (number, cell) in (1..=statement.parameter_count()).zip(row.cells()) {
                statement.raw_bind_parameter(number, ToSqlOutput::Borrowed(cell::unpack(cell)))?;
            }
            count += statement.raw_execute()? as u64;
        }
        Ok(count)
    }
}

#[async_trait]
impl SqlSession for Session {
    async fn execute(&mut self, sql: &str) -> Result<()> {
        blocking(|| self.database.execute_batch(sql)).map_err(failure)
    }

    async fn modify(&mut self, sql: &str) -> Result<u64> {
        let count = blocking(|| self.database.execute(sql, []));
        count.map(|count| count as u64).map_err(failure)
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        blocking(|| self.rows(sql))
    }

    async fn server_identity(&mut self) -> Result<String> {
        Ok(self.database.path().unwrap_or_default().to_owned())
    }

    async fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE").await
    }
}

#[async_trait]
impl Catalog for Session {
    async fn list_tables(&mut self) -> Result<Vec<TableName>> {
        SchemaTable(self).names("SELECT name FROM sqlite_master WHERE type = 'table' AND substr(name, 1, 7) <> 'sqlite_'").await
    }

    async fn describe_table(&mut self, name: &TableName) -> Result<Option<Description>> {
        SchemaTable(self).table(&name.table).await
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Description> {
        self.result_of(sql)
    }

    async fn has_namespace(&mut self, _: &TableName) -> Result<bool> {
        Ok(true)
    }

    async fn add_details(&mut self, tables: &mut [&mut Table]) -> Result<()> {
        for table in tables {
            details::add(self, table).await?;
        }
        Ok(())
    }

    async fn other_objects(&mut self, _: &[TableName]) -> Result<Vec<String>> {
        details::other_objects(self).await
    }

    async fn references_to(&mut self, parents: &[TableName]) -> Result<Vec<Reference>> {
        if parents.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT m.name, k.\"table\" FROM sqlite_master m, pragma_foreign_key_list(m.name) k \
                   WHERE m.type = 'table'";
        let reference = |[child, parent]: [String; 2]| {
            let parent = parents
                .iter()
                .find(|own| own.table.eq_ignore_ascii_case(&parent))?;
            Some(Reference {
                child: named(child),
                parent: parent.clone(),
            })
        };
        let keys = SchemaTable(self).facts(sql).await?;
        Ok(keys.into_iter().filter_map(reference).collect())
    }
}

#[async_trait]
impl TableReader for Session {
    /// The first read opens the snapshot, once it is known whether its lock would be in a writer's way.
    async fn read(&mut self, read: &Read<'_>, buffer: &mut RowBuffer) -> Result<()> {
        if !read.shares_database {
            if self.database.is_autocommit() {
                self.execute("BEGIN").await?;
            }
            return blocking(|| self.scan(read.sql, read.types, buffer));
        }
        // A reader's lock keeps every writer from committing, so the rows are set aside first.
        self.execute(&format!("CREATE TEMP TABLE sinkc_rows AS {}", read.sql))
            .await?;
        blocking(|| self.scan("SELECT * FROM temp.sinkc_rows", read.types, buffer))?;
        self.execute("DROP TABLE temp.sinkc_rows").await
    }

    /// It has one writer at a time, so no row commits behind a later one.
    async fn open_transactions(&mut self) -> Result<Option<Vec<String>>> {
        Ok(Some(Vec::new()))
    }
}

#[async_trait]
impl TableWriter for Session {
    async fn write(&mut self, sql: &Statement, _: &[Binding], rows: &Batch) -> Result<u64> {
        blocking(|| self.run_for_each(sql, rows)).map_err(failure)
    }

    async fn skip_triggers(&mut self) -> Result<()> {
        let triggers = rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
        self.database
            .set_db_config(triggers, false)
            .map(drop)
            .map_err(failure)
    }

    /// The commit checks them.
    async fn defer_foreign_keys(&mut self, _: &[(TableName, ForeignKey)]) -> Result<()> {
        self.execute("PRAGMA defer_foreign_keys = ON").await
    }
}

#[async_trait]
impl TwoPhase for Session {
    async fn lock(&mut self, name: u64, sharing: Sharing) -> Result<()> {
        let path = self.lock_path(name);
        let lock = blocking(|| LockFile::take(&path, sharing));
        self.locks
            .push(lock.map_err(|error| Error::failed(error).within(path))?);
        Ok(())
    }

    /// They have no ids and cannot be ended, only waited out.
    async fn sharers(&mut self, name: u64) -> Result<Vec<u64>> {
        let path = self.lock_path(name);
        let is_held =
            LockFile::is_held(&path).map_err(|error| Error::failed(error).within(path))?;
        Ok(Vec::from_iter(is_held.then_some(0)))
    }
}
