//! PostgreSQL, with COPY for loads and one array for each column in other statements.

use std::collections::BTreeSet;

use sinkc_connector::async_trait;
use sinkc_connector::database::{Connector, Description, SqlSession};
use sinkc_model::Result;
use sinkc_model::rows::Batch;
use sinkc_model::schema::{TableName, Type};
use sinkc_model::sql::{Binding, Statement, Stream};
use sinkc_model::value::Unfit;
use sinkc_postgres::catalog::SystemCatalog;
use sinkc_postgres::load::{self, Transport};
use sqlx::encode::IsNull;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgConnection, PgRow, PgTypeInfo, PgTypeKind};
use sqlx::{AssertSqlSafe, Postgres, Row, TypeInfo, ValueRef};

use crate::backend::{Backend, failure, text_of};

#[async_trait]
impl Backend for Postgres {
    const CONNECTOR: &'static str = "postgres";

    async fn query(connection: &mut PgConnection, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(connection)
            .await
            .map_err(failure)?;
        let texts = |row: &PgRow| {
            (0..row.len())
                .map(|at| row.try_get_unchecked(at).map_err(failure))
                .collect()
        };
        rows.iter().map(texts).collect()
    }

    async fn describe(
        session: &mut dyn SqlSession,
        name: &TableName,
    ) -> Result<Option<Description>> {
        // The catalog's query changes the search path until the transaction ends.
        session.execute("SAVEPOINT sinkc_catalog").await?;
        let found = SystemCatalog(session)
            .tables(&BTreeSet::from([name.clone()]))
            .await;
        session
            .execute("ROLLBACK TO SAVEPOINT sinkc_catalog; RELEASE SAVEPOINT sinkc_catalog")
            .await?;
        Ok(found?.remove(name))
    }

    fn stream_for(columns: &[Binding]) -> Option<Stream> {
        load::stream_for(columns)
    }

    async fn write(
        connection: &mut PgConnection,
        sql: &Statement,
        columns: &[Binding],
        rows: &Batch,
    ) -> Result<u64> {
        load::write(&mut Borrowed(connection), sql, columns, rows).await
    }

    fn cell(row: &PgRow, column: usize) -> Result<Option<Vec<u8>>, sqlx::Error> {
        let value = row.try_get_raw(column)?;
        if value.is_null() {
            return Ok(None);
        }
        let (info, bytes) = (
            value.type_info(),
            value.as_bytes().map_err(sqlx::Error::Decode)?,
        );
        let ty = match info.name() {
            "BOOL" => Type::Bool,
            "INT2" | "INT4" | "INT8" => Type::int(8 * bytes.len() as u8),
            "FLOAT4" | "FLOAT8" => Type::Float {
                bits: 8 * bytes.len() as u8,
            },
            "NUMERIC" => Type::Decimal(None),
            "DATE" => Type::Date,
            "TIME" => Type::Time { digits: 6 },
            "TIMESTAMP" => Type::Timestamp { digits: 6 },
            "TIMESTAMPTZ" => Type::Instant { digits: 6 },
            "UUID" => Type::Uuid,
            "JSONB" => Type::Json { verbatim: false },
            "TEXT" | "VARCHAR" | "CHAR" | "NAME" | "JSON" | "BYTEA" => {
                return Ok(Some(bytes.to_vec()));
            }
            _ if matches!(info.kind(), PgTypeKind::Enum(_)) => return Ok(Some(bytes.to_vec())),
            other => {
                return Err(sqlx::Error::Decode(
                    format!("select a column of type {other} with ::text").into(),
                ));
            }
        };
        text_of(|out| {
            let text = sinkc_postgres::Postgres
                .key_text(&ty, bytes)
                .ok_or_else(Unfit::malformed)?;
            sinkc_model::value::text::encode::text(&text, out)
        })
    }
}

struct Borrowed<'c>(&'c mut PgConnection);

#[async_trait]
impl Transport for Borrowed<'_> {
    async fn run(
        &mut self,
        sql: &str,
        parameters: &[(u32, Vec<u8>)],
        stream: &[&[u8]],
    ) -> Result<u64> {
        if stream.is_empty() {
            let bind = |query: sqlx::query::Query<'static, _, _>, (ty, bytes): &(u32, Vec<u8>)| {
                query.bind(Encoded(*ty, bytes))
            };
            let query = parameters
                .iter()
                .fold(sqlx::query(AssertSqlSafe(sql)), bind);
            return Ok(query
                .execute(&mut *self.0)
                .await
                .map_err(failure)?
                .rows_affected());
        }
        let mut copy = self.0.copy_in_raw(sql).await.map_err(failure)?;
        for piece in stream {
            copy.send(*piece).await.map_err(failure)?;
        }
        copy.finish().await.map_err(failure)
    }

    async fn execute(&mut self, sql: &str) -> Result<u64> {
        let outcome = sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut *self.0)
            .await;
        Ok(outcome.map_err(failure)?.rows_affected())
    }
}

/// A parameter's type, and its value in the binary format.
struct Encoded<'a>(u32, &'a [u8]);

impl sqlx::Type<Postgres> for Encoded<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_name("unknown")
    }
}

impl sqlx::Encode<'_, Postgres> for Encoded<'_> {
    fn encode_by_ref(
        &self,
        buffer: &mut PgArgumentBuffer,
    ) -> Result<IsNull, sqlx::error::BoxDynError> {
        buffer.extend_from_slice(self.1);
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(Oid(self.0)))
    }
}
