//! SQLite, with one prepared statement for all the rows.

use std::sync::Arc;

use sinkc_connector::async_trait;
use sinkc_connector::database::{Description, SqlSession};
use sinkc_model::Result;
use sinkc_model::rows::Batch;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Binding, Statement};
use sinkc_model::value::text::encode;
use sinkc_sqlite::catalog::SchemaTable;
use sinkc_sqlite::cell::{self, ValueRef as Cell};
use sqlx::sqlite::{SqliteConnection, SqliteRow};
use sqlx::{AssertSqlSafe, Row, Sqlite, TypeInfo, ValueRef};

use crate::backend::{Backend, failure, text_of};

#[async_trait]
impl Backend for Sqlite {
    const CONNECTOR: &'static str = "sqlite";

    async fn query(
        connection: &mut SqliteConnection,
        sql: &str,
    ) -> Result<Vec<Vec<Option<String>>>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(connection)
            .await
            .map_err(failure)?;
        let text = |row: &SqliteRow, at| value(row, at).map(cell::text).map_err(failure);
        rows.iter()
            .map(|row| (0..row.len()).map(|at| text(row, at)).collect())
            .collect()
    }

    async fn describe(
        session: &mut dyn SqlSession,
        name: &TableName,
    ) -> Result<Option<Description>> {
        SchemaTable(session).table(&name.table).await
    }

    async fn write(
        connection: &mut SqliteConnection,
        sql: &Statement,
        _: &[Binding],
        rows: &Batch,
    ) -> Result<u64> {
        let (mut used, mut count) = (0, 0);
        let text: Arc<str> = sql
            .with_parameters(|column| {
                used = used.max(column + 1);
                format!("?{}", column + 1)
            })
            .into();
        for row in rows.rows() {
            let mut query = sqlx::query(AssertSqlSafe(Arc::clone(&text)));
            for own in row.cells().take(used) {
                query = match cell::unpack(own) {
                    Cell::Null => query.bind(None::<i64>),
                    Cell::Integer(number) => query.bind(number),
                    Cell::Real(number) => query.bind(number),
                    Cell::Text(text) => query.bind(String::from_utf8_lossy(text).into_owned()),
                    Cell::Blob(bytes) => query.bind(bytes.to_vec()),
                };
            }
            count += query
                .execute(&mut *connection)
                .await
                .map_err(failure)?
                .rows_affected();
        }
        Ok(count)
    }

    fn cell(row: &SqliteRow, column: usize) -> Result<Option<Vec<u8>>, sqlx::Error> {
        match value(row, column)? {
            Cell::Null => Ok(None),
            Cell::Integer(number) => text_of(|out| encode::i64(number, out)),
            Cell::Real(number) => text_of(|out| encode::f64(number, out)),
            Cell::Text(bytes) | Cell::Blob(bytes) => Ok(Some(bytes.to_vec())),
        }
    }
}

fn value(row: &SqliteRow, column: usize) -> Result<Cell<'_>, sqlx::Error> {
    let value = row.try_get_raw(column)?;
    Ok(match value.type_info().name() {
        _ if value.is_null() => Cell::Null,
        "INTEGER" => Cell::Integer(row.try_get_unchecked(column)?),
        "REAL" => Cell::Real(row.try_get_unchecked(column)?),
        "BLOB" => Cell::Blob(row.try_get_unchecked(column)?),
        _ => Cell::Text(row.try_get_unchecked(column)?),
    })
}
