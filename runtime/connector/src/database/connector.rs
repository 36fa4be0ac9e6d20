//! A protocol: its URLs, types and cell format.

use std::borrow::Cow;

use async_trait::async_trait;
use sinkc_model::Result;
use sinkc_model::schema::{Column, Type};
use sinkc_model::transcode::CellFormat;

use super::connection::Connection;
use super::limit::Limit;
use super::remote::Remote;
use crate::commit::Verb;

#[async_trait]
pub trait Connector: Sync {
    fn name(&self) -> &'static str;

    fn cells(&self) -> &'static CellFormat;

    /// What follows `jdbc:` in its URLs.
    fn schemes(&self) -> &'static [&'static str];

    /// Fails with [`sinkc_model::error::ErrorKind::NoDatabase`] if only the database is missing.
    async fn connect(&self, remote: &Remote, purpose: Purpose) -> Result<Box<dyn Connection>>;

    fn logical_type(&self, column: &Column) -> Type;

    /// The expression that reads a column as `ty`, where its name alone does not.
    fn select(&self, _: &Column, _ty: &Type) -> Option<String> {
        None
    }

    /// What `target` asks of values of type `source`, if it is to keep them as they are.
    fn limits(&self, source: &Type, target: &Column) -> Vec<Limit> {
        Limit::between(source, &self.logical_type(target))
    }

    /// Whether the column takes different texts, such as `a` and `A`, for the same.
    fn merges_texts(&self, _: &Column) -> bool {
        false
    }

    /// The text of a cell that it read, for a message.
    fn show_read(&self, ty: &Type, cell: &[u8]) -> String;

    /// The text of a cell that it is to write, for a check or a message.
    fn show_written<'a>(&self, ty: &Type, cell: &'a [u8]) -> Cow<'a, str> {
        self.show_read(ty, cell).into()
    }

    /// The text of a key that it read, if a literal with that text means just that key.
    fn key_text(&self, ty: &Type, cell: &[u8]) -> Option<String>;

    /// A step in the life of an XA branch, whose id needs no escaping. `None` if that takes no SQL.
    fn branch_sql(&self, _: Verb, _xid: &str) -> Option<String> {
        None
    }

    /// Whether a connection that was opened to inspect is as good as one that was opened to write.
    fn writes_as_it_inspects(&self) -> bool {
        false
    }

    /// Whether several connections can work on one database at once.
    fn is_concurrent(&self) -> bool {
        true
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    /// To look at targets, creating nothing.
    Inspect,
    Write,
    /// To create the endpoint's database, so from outside it.
    CreateDatabase,
}
