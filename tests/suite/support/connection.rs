//! Blocking connections on which the same SQL means the same, and values read as text:
//! bytes as `\x00ff`, bits as `0101`, instants in UTC.

use std::cell::RefCell;
use std::error::Error;

use mysql_async::consts::ColumnType;
use mysql_async::prelude::Queryable;
use rusqlite::types::ValueRef;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::patience::{give_up, patience};
use super::{Family, Server};

pub type Cell = Option<String>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub enum Connection {
    Postgres(tokio_postgres::Client, Runtime),
    Mysql(RefCell<mysql_async::Conn>, Runtime),
    Sqlite(rusqlite::Connection),
}

impl Connection {
    pub fn open(server: Server, database: &str) -> Self {
        let opened = match server.family() {
            Family::Postgres => open_postgres(server, database),
            Family::Mysql => open_mysql(server, database),
            Family::Sqlite => open_sqlite(database),
        };
        opened.unwrap_or_else(|error| {
            panic!("can't open {database} on {server:?}: {error:?}\nIf it is down, use tests/run")
        })
    }

    /// Runs any number of statements.
    pub fn execute(&self, sql: &str) -> Result<()> {
        match self {
            Self::Postgres(client, runtime) => answer(runtime, sql, client.batch_execute(sql))?,
            Self::Mysql(conn, runtime) => answer(runtime, sql, conn.borrow_mut().query_drop(sql))?,
            Self::Sqlite(connection) => connection.execute_batch(sql)?,
        }
        Ok(())
    }

    pub fn query(&self, sql: &str) -> Result<Vec<Vec<Cell>>> {
        match self {
            Self::Postgres(client, runtime) => {
                let messages = answer(runtime, sql, client.simple_query(sql))?;
                Ok(messages.iter().filter_map(postgres_row).collect())
            }
            Self::Mysql(conn, runtime) => {
                let rows = answer(runtime, sql, conn.borrow_mut().query(sql))?;
                Ok(rows.iter().map(mysql_row).collect())
            }
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(sql)?;
                let width = statement.column_count();
                let rows = statement.query_map([], |row| {
                    (0..width)
                        .map(|i| row.get_ref(i).map(sqlite_cell))
                        .collect()
                })?;
                Ok(rows.collect::<rusqlite::Result<_>>()?)
            }
        }
    }
}

fn answer<T>(runtime: &Runtime, sql: &str, request: impl Future<Output = T>) -> T {
    let outcome = runtime.block_on(async { tokio::time::timeout(patience(), request).await });
    outcome.unwrap_or_else(|_| give_up(&format!("{sql:.500}")))
}

fn open_postgres(server: Server, database: &str) -> Result<Connection> {
    let login = server.login();
    let mut config = tokio_postgres::Config::new();
    config
        .host("127.0.0.1")
        .port(login.port)
        .user(&login.user)
        .password(&login.password)
        .dbname(database);
    // A pooler takes none.
    if server != Server::Pgbouncer {
        config.options("-c TimeZone=UTC -c extra_float_digits=3");
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let (client, driver) = runtime.block_on(config.connect(NoTls))?;
    runtime.spawn(driver);
    Ok(Connection::Postgres(client, runtime))
}

fn open_mysql(server: Server, database: &str) -> Result<Connection> {
    let login = server.login();
    let options = mysql_async::OptsBuilder::default()
        .ip_or_hostname("127.0.0.1")
        .tcp_port(login.port)
        .prefer_socket(false)
        .user(Some(&login.user))
        .pass(Some(&login.password))
        .db_name(Some(database))
        .init(vec![
            "SET NAMES utf8mb4, time_zone = '+00:00',
             sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'",
        ]);
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let conn = runtime.block_on(mysql_async::Conn::new(options))?;
    Ok(Connection::Mysql(RefCell::new(conn), runtime))
}

fn open_sqlite(path: &str) -> Result<Connection> {
    let connection = rusqlite::Connection::open(path)?;
    connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")?;
    Ok(Connection::Sqlite(connection))
}

fn postgres_row(message: &SimpleQueryMessage) -> Option<Vec<Cell>> {
    let SimpleQueryMessage::Row(row) = message else {
        return None;
    };
    let cell = |i| row.get(i).map(str::to_owned);
    Some((0..row.len()).map(cell).collect())
}

fn mysql_row(row: &mysql_async::Row) -> Vec<Cell> {
    let columns = row.columns_ref().iter().enumerate();
    columns
        .map(|(i, column)| match &row[i] {
            mysql_async::Value::Bytes(bytes) => Some(mysql_text(column, bytes)),
            _ => None,
        })
        .collect()
}

fn mysql_text(column: &mysql_async::Column, bytes: &[u8]) -> String {
    use ColumnType::*;
    const BINARY_CHARSET: u16 = 63;
    match column.column_type() {
        MYSQL_TYPE_BIT => {
            let bits: String = bytes.iter().map(|byte| format!("{byte:08b}")).collect();
            bits[bits.len() - column.column_length() as usize..].to_owned()
        }
        MYSQL_TYPE_BLOB | MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_GEOMETRY
            if column.character_set() == BINARY_CHARSET =>
        {
            hex(bytes)
        }
        _ => String::from_utf8(bytes.to_vec()).unwrap(),
    }
}

fn sqlite_cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(format!("{number:?}")),
        ValueRef::Text(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        ValueRef::Blob(bytes) => Some(hex(bytes)),
    }
}

fn hex(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("\\x{digits}")
}
