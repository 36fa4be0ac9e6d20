//! MySQL and MariaDB. Cells are read from the binary protocol, and written as text.

mod catalog;
mod compat;
mod connect;
mod connection;
pub mod decode;
pub mod encode;
mod load;
mod log;
mod packing;
mod rendering;
mod tls;
mod types;
mod wire;

use std::borrow::Cow;

use sinkc_runtime::cdc::{Capture, ChangeSource};
use sinkc_runtime::checks::targets::Limit;
use sinkc_runtime::connector::{Connection, Connector, Purpose, Verb};
use sinkc_runtime::link::Remote;
use sinkc_runtime::schema::{Column, Type};
use sinkc_runtime::transcode::CellFormat;
use sinkc_runtime::{Result, async_trait, cell_format};

pub struct Mysql;

#[async_trait]
impl Connector for Mysql {
    fn name(&self) -> &'static str {
        "mysql"
    }

    fn schemes(&self) -> &'static [&'static str] {
        &connect::SCHEMES
    }

    fn cells(&self) -> &'static CellFormat {
        &cell_format!("sinkc_mysql", Never, decode: [
            bool i16 i32 i64 u64 f32 f64 decimal text jsonb bytes bits date duration timestamp instant uuid
        ], encode)
    }

    async fn connect(&self, remote: &Remote, purpose: Purpose) -> Result<Box<dyn Connection>> {
        Ok(match &remote.database.profile {
            None => Box::new(connect::open(&remote.endpoint, purpose).await?),
            Some(profile) => Box::new(compat::Compat::open(remote, profile, purpose).await?),
        })
    }

    fn writes_as_it_inspects(&self) -> bool {
        true
    }

    fn logical_type(&self, column: &Column) -> Type {
        types::logical(&column.native)
    }

    fn limits(&self, source: &Type, target: &Column) -> Vec<Limit> {
        types::limits(source, target)
    }

    fn merges_texts(&self, column: &Column) -> bool {
        let is_exact = |name: &String| name.ends_with("_0900_bin") || name.ends_with("_nopad_bin");
        column
            .collation
            .as_ref()
            .is_some_and(|name| !is_exact(name))
    }

    fn show_read(&self, ty: &Type, cell: &[u8]) -> String {
        packing::show(ty, cell)
    }

    fn key_text(&self, ty: &Type, cell: &[u8]) -> Option<String> {
        let is_exact = match ty {
            // A zero date is no literal, and may have been rounded to the year 1.
            Type::Date | Type::Timestamp { .. } => {
                decode::date(cell).is_ok_and(|date| date.year > 1 && date.unix_days().is_some())
            }
            Type::Text(_) => str::from_utf8(cell).is_ok(),
            _ => true,
        };
        is_exact.then(|| packing::show(ty, cell))
    }

    fn log(&self, capture: Capture) -> Option<Box<dyn ChangeSource>> {
        Some(Box::new(log::Binlog::new(capture)))
    }

    fn branch_sql(&self, verb: Verb, xid: &str) -> Option<String> {
        Some(match verb {
            Verb::Start => format!("XA START '{xid}'"),
            Verb::Prepare => format!("XA END '{xid}'; XA PREPARE '{xid}'"),
            Verb::Commit => format!("XA COMMIT '{xid}'"),
            Verb::RollBack => format!("XA ROLLBACK '{xid}'"),
        })
    }

    fn show_written<'a>(&self, ty: &Type, cell: &'a [u8]) -> Cow<'a, str> {
        match ty {
            Type::Bytes(_) => format!("0x{}", hex::encode(cell)).into(),
            _ => String::from_utf8_lossy(cell),
        }
    }
}
