//! What differs between sqlx's databases.

use sinkc_connector::async_trait;
use sinkc_connector::database::{Description, SqlSession};
use sinkc_model::database::Database;
use sinkc_model::rows::Batch;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Binding, Statement, Stream};
use sinkc_model::{Error, Result};

/// `sqlx::Postgres`, `sqlx::MySql` or `sqlx::Sqlite`.
#[async_trait]
pub trait Backend: sqlx::Database {
    /// The name of the connector whose cells and statements it takes.
    #[doc(hidden)]
    const CONNECTOR: &'static str;

    /// Runs any number of statements, and returns their rows as text.
    #[doc(hidden)]
    async fn query(
        connection: &mut Self::Connection,
        sql: &str,
    ) -> Result<Vec<Vec<Option<String>>>>;

    #[doc(hidden)]
    async fn describe(
        session: &mut dyn SqlSession,
        name: &TableName,
    ) -> Result<Option<Description>>;

    /// Makes the session as the job's statements need it. Returns what undoes that, if anything must.
    #[doc(hidden)]
    async fn adjust(_: &mut Self::Connection, _: &Database) -> Result<Option<String>> {
        Ok(None)
    }

    #[doc(hidden)]
    fn stream_for(_: &[Binding]) -> Option<Stream> {
        None
    }

    #[doc(hidden)]
    async fn write(
        connection: &mut Self::Connection,
        sql: &Statement,
        columns: &[Binding],
        rows: &Batch,
    ) -> Result<u64>;

    /// A value in the text format.
    #[doc(hidden)]
    fn cell(row: &Self::Row, column: usize) -> Result<Option<Vec<u8>>, sqlx::Error>;
}

pub fn failure(error: sqlx::Error) -> Error {
    match error.as_database_error() {
        Some(refusal) => Error::rejected(refusal.code().unwrap_or_default(), refusal.message()),
        None => Error::disconnected(&error),
    }
}

#[cfg(any(feature = "mysql", feature = "postgres", feature = "sqlite"))]
pub fn text_of(
    encode: impl FnOnce(&mut Vec<u8>) -> Result<(), sinkc_model::value::Unfit>,
) -> Result<Option<Vec<u8>>, sqlx::Error> {
    let mut cell = Vec::new();
    encode(&mut cell).map_err(|reason| sqlx::Error::Decode(reason.to_string().into()))?;
    Ok(Some(cell))
}
