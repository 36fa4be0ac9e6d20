//! A connection whose rows go through a loader. The statements that it runs see those rows.

use async_trait::async_trait;
use sinkc_model::Result;
use sinkc_model::rows::Batch;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Binding, Statement, Stream};

use super::connection::{
    Catalog, Connection, Read, Reference, Savepoint, TableReader, TableWriter, TwoPhase,
};
use super::connector::BulkLoader;
use super::description::Description;
use super::reload::TableReload;
use super::session::SqlSession;
use crate::buffer::RowBuffer;
use crate::commit::Verb;

pub(super) struct Loading {
    pub inner: Box<dyn Connection>,
    pub loader: Box<dyn BulkLoader>,
}

/// A method that is marked `after` runs once the loader has sent the rows that it holds.
macro_rules! forward {
    ($part:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $(, after $flush:ident)?;)* $(async $($own:tt)*)?) => {
        #[async_trait]
        impl $part for Loading {
            $(async fn $name(&mut self, $($argument: $type),*) -> Result<$result> {
                $(self.loader.$flush(&mut *self.inner).await?;)?
                self.inner.$name($($argument),*).await
            })*

            $(async $($own)*)?
        }
    };
}

forward! { SqlSession:
    fn execute(sql: &str) -> (), after flush;
    fn modify(sql: &str) -> u64, after flush;
    fn query(sql: &str) -> Vec<Vec<Option<String>>>, after flush;
    fn commit() -> (), after flush;
    fn roll_back() -> ();
    fn begin() -> ();
    fn ping() -> ();
    fn server_identity() -> String;
}

forward! { Catalog:
    fn list_tables() -> Vec<TableName>;
    fn describe_table(name: &TableName) -> Option<Description>;
    fn describe_query(sql: &str) -> Description;
    fn has_namespace(name: &TableName) -> bool;
    fn references_to(parents: &[TableName]) -> Vec<Reference>;
}

forward! { TableReader:
    fn probe(selects: &[String]) -> ();
    fn read(read: &Read<'_>, buffer: &mut RowBuffer) -> (), after flush;
}

forward! { TableWriter:
    fn savepoint(step: Savepoint) -> bool;

    async fn stream_for(&mut self, columns: &[Binding]) -> Result<Option<Stream>> {
        Ok(self.loader.suits(columns).then_some(Stream::Text))
    }

    async fn write(&mut self, sql: &Statement, columns: &[Binding], rows: &Batch) -> Result<u64> {
        let Self { inner, loader } = self;
        if let Some(count) = loader.write(&mut **inner, sql, columns, rows).await? {
            return Ok(count);
        }
        loader.flush(&mut **inner).await?;
        inner.write(sql, columns, rows).await
    }
}

impl TableReload for Loading {}

#[async_trait]
impl TwoPhase for Loading {
    async fn branch(&mut self, verb: Verb, xid: &str) -> Result<()> {
        self.loader.branch(&mut *self.inner, verb, xid).await
    }

    async fn can_prepare(&mut self, branches: usize) -> Result<bool> {
        self.loader.can_prepare(&mut *self.inner, branches).await
    }

    async fn prepared(&mut self) -> Result<Vec<String>> {
        self.loader.prepared(&mut *self.inner).await
    }
}
