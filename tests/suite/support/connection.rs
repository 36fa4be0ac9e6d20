//! Blocking connections through sqlx, which shares no protocol code with sinkc. On all of them the same
//! SQL means the same, and values read as text: bytes as `\x00ff`, bits as `0101`, instants in UTC.

use std::cell::RefCell;

use sqlx::mysql::{MySqlConnectOptions, MySqlRow, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgRow, PgSslMode};
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Row, TypeInfo, ValueRef};
use tokio::runtime::{Builder, Runtime};

use super::patience::{give_up, patience};
use super::{Family, Server};

pub type Cell = Option<String>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Connection {
    client: RefCell<Option<Client>>,
    runtime: Runtime,
}

enum Client {
    Postgres(sqlx::PgConnection),
    Mysql(sqlx::MySqlConnection),
    Sqlite(sqlx::SqliteConnection),
}

impl Connection {
    pub fn open(server: Server, database: &str) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(connect(server, database));
        let client =
            client.unwrap_or_else(|error| panic!("can't open {database} on {server:?}: {error:?}"));
        Self {
            client: RefCell::new(Some(client)),
            runtime,
        }
    }

    /// Runs any number of statements.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.query(sql).map(drop)
    }

    pub fn query(&self, sql: &str) -> Result<Vec<Vec<Cell>>> {
        let (mut client, query) = (self.client.borrow_mut(), sqlx::raw_sql(AssertSqlSafe(sql)));
        let request = async {
            Ok(match client.as_mut().unwrap() {
                Client::Postgres(own) => cells(query.fetch_all(own).await?, postgres_cell),
                Client::Mysql(own) => cells(query.fetch_all(own).await?, mysql_cell),
                Client::Sqlite(own) => cells(query.fetch_all(own).await?, sqlite_cell),
            })
        };
        let outcome = self
            .runtime
            .block_on(async { tokio::time::timeout(patience(), request).await });
        outcome.unwrap_or_else(|_| give_up(&format!("{sql:.500}")))
    }
}

/// SQLite's own thread would otherwise hold its locks a little longer.
impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(Client::Sqlite(own)) = self.client.take() {
            let _ = self.runtime.block_on(sqlx::Connection::close(own));
        }
    }
}

pub fn postgres_options(server: Server, database: &str) -> PgConnectOptions {
    let login = server.login();
    let options = PgConnectOptions::new_without_pgpass()
        .host("127.0.0.1")
        .port(login.port)
        .ssl_mode(PgSslMode::Disable);
    // A pooler takes no settings.
    let digits = (server != Server::Pgbouncer).then_some(3);
    options
        .username(&login.user)
        .password(&login.password)
        .database(database)
        .extra_float_digits(digits)
}

pub fn mysql_options(server: Server, database: &str) -> MySqlConnectOptions {
    let login = server.login();
    let options = MySqlConnectOptions::new()
        .host("127.0.0.1")
        .port(login.port)
        .ssl_mode(MySqlSslMode::Disabled);
    options
        .username(&login.user)
        .password(&login.password)
        .database(database)
}

async fn connect(server: Server, database: &str) -> Result<Client> {
    Ok(match server.family() {
        Family::Postgres => Client::Postgres(postgres_options(server, database).connect().await?),
        Family::Mysql => {
            let mut client = mysql_options(server, database).connect().await?;
            let modes = "SET NAMES utf8mb4, sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'";
            sqlx::raw_sql(modes).execute(&mut client).await?;
            Client::Mysql(client)
        }
        Family::Sqlite => {
            let options = SqliteConnectOptions::new()
                .filename(database)
                .create_if_missing(true);
            Client::Sqlite(
                options
                    .synchronous(SqliteSynchronous::Off)
                    .statement_cache_capacity(0)
                    .connect()
                    .await?,
            )
        }
    })
}

fn cells<R: Row>(rows: Vec<R>, cell: fn(&R, usize) -> Cell) -> Vec<Vec<Cell>> {
    rows.iter()
        .map(|row| (0..row.len()).map(|at| cell(row, at)).collect())
        .collect()
}

fn postgres_cell(row: &PgRow, at: usize) -> Cell {
    row.get_unchecked(at)
}

fn mysql_cell(row: &MySqlRow, at: usize) -> Cell {
    let (bytes, ty) = (
        row.get_unchecked::<Option<&[u8]>, _>(at)?,
        row.column(at).type_info(),
    );
    // sqlx shows a column's length and character set only in this form.
    let facts = format!("{ty:?}");
    let number = |name: &str| {
        facts
            .split(name)
            .nth(1)?
            .split(|c: char| !c.is_ascii_digit())
            .find_map(|own| own.parse::<usize>().ok())
    };
    Some(match ty.name() {
        "BIT" => {
            let bits: String = bytes.iter().map(|byte| format!("{byte:08b}")).collect();
            bits[bits.len() - number("max_size").unwrap()..].to_owned()
        }
        "BINARY" | "VARBINARY" | "GEOMETRY" | "TINYBLOB" | "BLOB" | "MEDIUMBLOB" | "LONGBLOB"
            if number("collation") == Some(63) =>
        {
            hex(bytes)
        }
        _ => String::from_utf8(bytes.to_vec()).unwrap(),
    })
}

fn sqlite_cell(row: &SqliteRow, at: usize) -> Cell {
    let value = row.try_get_raw(at).ok().filter(|own| !own.is_null())?;
    Some(match value.type_info().name() {
        "INTEGER" => row.get_unchecked::<i64, _>(at).to_string(),
        "REAL" => format!("{:?}", row.get_unchecked::<f64, _>(at)),
        "BLOB" => hex(row.get_unchecked(at)),
        _ => String::from_utf8_lossy(row.get_unchecked(at)).into_owned(),
    })
}

fn hex(bytes: &[u8]) -> String {
    format!("\\x{}", hex::encode(bytes))
}
