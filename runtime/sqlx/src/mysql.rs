//! MySQL and MariaDB, with many rows in each statement, since sqlx has no LOAD DATA LOCAL.

use sinkc_connector::async_trait;
use sinkc_connector::database::{Description, SqlSession};
use sinkc_model::database::Database;
use sinkc_model::rows::Batch;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Binding, Family, Statement, has_word};
use sinkc_model::value::text::encode;
use sinkc_model::value::{Date, Time, Timestamp};
use sinkc_model::{Error, Result};
use sinkc_mysql::catalog::InformationSchema;
use sinkc_mysql::connection::SCRIPT_ROWS;
use sinkc_mysql::load::{SCRIPT_BYTES, check_warnings};
use sinkc_mysql::rendering;
use sqlx::mysql::{MySqlConnection, MySqlDatabaseError, MySqlRow};
use sqlx::{AssertSqlSafe, MySql, Row, TypeInfo, ValueRef};

use crate::backend::{self, Backend, text_of};
use crate::session::Session;

/// The dialect lists errors by their numbers.
fn failure(error: sqlx::Error) -> Error {
    let own = error
        .as_database_error()
        .and_then(|own| own.try_downcast_ref::<MySqlDatabaseError>());
    own.map(|own| Error::rejected(own.number(), own.message()))
        .unwrap_or_else(|| backend::failure(error))
}

#[async_trait]
impl Backend for MySql {
    const CONNECTOR: &'static str = "mysql";

    async fn query(
        connection: &mut MySqlConnection,
        sql: &str,
    ) -> Result<Vec<Vec<Option<String>>>> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(connection)
            .await
            .map_err(failure)?;
        let text = |row: &MySqlRow, at| {
            let bytes: Option<&[u8]> = row.try_get_unchecked(at).map_err(failure)?;
            Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
        };
        rows.iter()
            .map(|row| (0..row.len()).map(|at| text(row, at)).collect())
            .collect()
    }

    async fn describe(
        session: &mut dyn SqlSession,
        name: &TableName,
    ) -> Result<Option<Description>> {
        let is_mariadb = !session
            .query("SELECT 1 FROM DUAL WHERE version() LIKE '%MariaDB%'")
            .await?
            .is_empty();
        InformationSchema {
            session,
            is_mariadb,
        }
        .table(name)
        .await
    }

    /// The job's own settings, but for those that last beyond the statements or cannot change in a transaction.
    async fn adjust(
        connection: &mut MySqlConnection,
        database: &Database,
    ) -> Result<Option<String>> {
        const KEPT: [&str; 4] = ["sql_mode", "sql_notes", "sql_select_limit", "time_zone"];
        let each = |assignment: &str| KEPT.map(|name| assignment.replace('#', name)).join(", ");
        let own = database
            .session
            .iter()
            .filter(|sql| KEPT.iter().any(|name| sql.contains(name)));
        let own = Vec::from_iter(own.map(|sql| sql.replace("NAMES utf8mb4, autocommit = 1, ", "")))
            .join("; ");
        Self::query(
            connection,
            &format!("SET {}; {own}", each("@sinkc_# = @@#")),
        )
        .await?;
        Ok(Some(format!("SET {}", each("# = @sinkc_#"))))
    }

    async fn write(
        connection: &mut MySqlConnection,
        sql: &Statement,
        columns: &[Binding],
        rows: &Batch,
    ) -> Result<u64> {
        // Only a script's last statement shows its warnings.
        let most = if sql.around_rows().is_some() {
            SCRIPT_ROWS
        } else {
            1
        };
        let ignores = has_word(&sql.text(), Family::Mysql, &["ignore"]);
        let (mut rows, mut count) = (rows.rows(), 0);
        while rows.len() > 0 {
            let literal = |at: usize, cell: Option<&[u8]>, out: &mut Vec<u8>| {
                rendering::literal(&columns[at], cell, out)
            };
            let script = sql.next_script(&mut rows.by_ref().take(most), SCRIPT_BYTES, literal)?;
            let script = AssertSqlSafe(String::from_utf8(script).map_err(Error::failed)?);
            count += sqlx::raw_sql(script)
                .execute(&mut *connection)
                .await
                .map_err(failure)?
                .rows_affected();
            if !ignores {
                let session = &mut Session::<Self>(connection);
                check_warnings(session, 0).await?;
            }
        }
        Ok(count)
    }

    fn cell(row: &MySqlRow, column: usize) -> Result<Option<Vec<u8>>, sqlx::Error> {
        let value = row.try_get_raw(column)?;
        if value.is_null() {
            return Ok(None);
        }
        let (info, bytes) = (
            value.type_info(),
            row.try_get_unchecked::<&[u8], _>(column)?,
        );
        // A date or a time starts with its length, and leaves out the zeros at its end.
        let byte = |at: usize| bytes.get(at).copied().unwrap_or(0);
        let word =
            |at: usize| i64::from(u32::from_le_bytes([0, 1, 2, 3].map(|step| byte(at + step))));
        let micros = |at: usize| {
            (at..at + 3).fold(0, |sum, at| sum * 60 + i64::from(byte(at))) * 1_000_000
                + word(at + 3)
        };
        let date = Date {
            year: u16::from_le_bytes([byte(1), byte(2)]).into(),
            month: byte(3),
            day: byte(4),
        };
        match info.name() {
            "FLOAT" => row
                .try_get_unchecked(column)
                .and_then(|own| text_of(|out| encode::f32(own, out))),
            "DOUBLE" => row
                .try_get_unchecked(column)
                .and_then(|own| text_of(|out| encode::f64(own, out))),
            "DATE" => text_of(|out| encode::date(date, out)),
            "DATETIME" | "TIMESTAMP" => text_of(|out| {
                encode::timestamp(
                    Timestamp {
                        date,
                        time: Time::from_micros(micros(5)),
                    },
                    out,
                )
            }),
            "TIME" => {
                let length = word(2) * 86_400_000_000 + micros(6);
                text_of(|out| {
                    encode::time(
                        Time::from_micros(if byte(1) == 1 { -length } else { length }),
                        out,
                    )
                })
            }
            name if name.ends_with("INT UNSIGNED") || name == "YEAR" => row
                .try_get_unchecked(column)
                .and_then(|own| text_of(|out| encode::u64(own, out))),
            name if name.ends_with("INT") || name == "BOOLEAN" => row
                .try_get_unchecked(column)
                .and_then(|own| text_of(|out| encode::i64(own, out))),
            _ => Ok(Some(bytes.to_vec())),
        }
    }
}
