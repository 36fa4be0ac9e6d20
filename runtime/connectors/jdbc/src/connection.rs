//! One connection, as sources and sinks use it.

use sinkc_connector::async_trait;
use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::commit::Verb;
use sinkc_connector::database::TableReload;
use sinkc_connector::database::{
    Catalog, Description, Read, Reference, Savepoint, SqlSession, TableReader, TableWriter,
    TwoPhase,
};
use sinkc_model::error::ErrorKind;
use sinkc_model::rows::Batch;
use sinkc_model::schema::TableName;
use sinkc_model::sql::{Binding, Statement};
use sinkc_model::{Error, Result};

use crate::java::{Open, api};
use crate::reading::{Cursor, texts};
use crate::worker::Session;

#[async_trait]
impl SqlSession for Session {
    async fn execute(&mut self, sql: &str) -> Result<()> {
        let sql = sql.to_owned();
        self.run(move |worker| worker.execute(&sql)).await
    }

    async fn modify(&mut self, sql: &str) -> Result<u64> {
        let sql = sql.to_owned();
        let count = self.run(move |worker| worker.statement()?.executeUpdate(&sql));
        Ok(count.await?.max(0) as u64)
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let sql = sql.to_owned();
        self.run(move |worker| texts(&Open(worker.statement()?.executeQuery(&sql)?)))
            .await
    }

    async fn ping(&mut self) -> Result<()> {
        let is_valid =
            self.run(|worker| worker.connection.isValid(worker.patience.as_secs() as i32));
        let lost = || Error::new(ErrorKind::Disconnected, "the connection is lost");
        is_valid.await?.then_some(()).ok_or_else(lost)
    }

    async fn server_identity(&mut self) -> Result<String> {
        self.run(|worker| {
            let (place, catalog) = (worker.address.place(), worker.current_database());
            // The catalog stands for the ways in which a URL may or may not name it.
            let server = match (&catalog, place.split_once("//")) {
                (Some(_), Some((_, rest))) => rest.split(['/', '?']).next().unwrap_or_default(),
                _ => &place,
            };
            Ok(format!("{server}/{}", catalog.clone().unwrap_or_default()))
        })
        .await
    }

    async fn begin(&mut self) -> Result<()> {
        self.run(|worker| worker.begin()).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.run(|worker| worker.end_transaction(api::Connection::commit))
            .await
    }

    async fn roll_back(&mut self) -> Result<()> {
        self.run(|worker| worker.end_transaction(api::Connection::rollback))
            .await
    }
}

#[async_trait]
impl Catalog for Session {
    async fn list_tables(&mut self) -> Result<Vec<TableName>> {
        self.run(|worker| worker.catalog()?.list()).await
    }

    async fn describe_table(&mut self, name: &TableName) -> Result<Option<Description>> {
        let name = name.clone();
        self.run(move |worker| worker.catalog()?.table(&name)).await
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Description> {
        let sql = sql.to_owned();
        self.run(move |worker| worker.catalog()?.result_of(&sql))
            .await
    }

    async fn has_namespace(&mut self, name: &TableName) -> Result<bool> {
        let name = name.clone();
        self.run(move |worker| worker.catalog()?.has_namespace(&name))
            .await
    }

    async fn references_to(&mut self, parents: &[TableName]) -> Result<Vec<Reference>> {
        let mut all = Vec::new();
        for parent in parents {
            let name = parent.clone();
            let children = self.run(move |worker| worker.catalog()?.referrers(&name));
            let reference = |child| Reference {
                child,
                parent: parent.clone(),
            };
            all.extend(children.await?.into_iter().map(reference));
        }
        Ok(all)
    }
}

#[async_trait]
impl TableReader for Session {
    async fn probe(&mut self, selects: &[String]) -> Result<()> {
        let selects = selects.to_vec();
        self.run(move |worker| {
            selects.iter().try_for_each(|select| {
                let statement = Open(worker.connection.prepareStatement(select)?);
                statement.getMetaData().map(drop)
            })
        })
        .await
    }

    /// Each statement sees its own moment. Some drivers stream rows only inside a transaction.
    async fn open_snapshot(
        &mut self,
        _: Option<&str>,
        selects: &[String],
    ) -> Result<Option<String>> {
        self.begin().await?;
        self.probe(selects).await.map(|()| None)
    }

    async fn read(&mut self, read: &Read<'_>, buffer: &mut RowBuffer) -> Result<()> {
        let (sql, types) = (read.sql.to_owned(), read.types.to_vec());
        let names = Vec::from_iter((0..types.len()).map(|at| buffer.column_name(at).to_owned()));
        let open = self.run(move |worker| {
            worker.cursor = Some(Cursor::open(
                worker.statement()?,
                &worker.address.driver,
                &sql,
                names.into_iter().zip(types).collect(),
            )?);
            Ok(())
        });
        open.await?;
        loop {
            let next = self.run(|worker| {
                let Some(cursor) = worker.cursor.take() else {
                    return Ok(Batch::default());
                };
                let (rows, has_more) = cursor.next_rows()?;
                worker.cursor = has_more.then_some(cursor);
                Ok(rows)
            });
            let rows = next.await?;
            if rows.is_empty() {
                return Ok(());
            }
            for row in rows.rows() {
                buffer.chunk.push(row);
                if buffer.is_full() {
                    buffer.send().await?;
                }
            }
        }
    }
}

#[async_trait]
impl TableWriter for Session {
    async fn write(&mut self, sql: &Statement, columns: &[Binding], rows: &Batch) -> Result<u64> {
        let (sql, columns, rows) = (sql.clone(), columns.to_vec(), rows.clone());
        self.run(move |worker| worker.write(&sql, &columns, &rows))
            .await
    }

    async fn savepoint(&mut self, step: Savepoint) -> Result<bool> {
        self.run(move |worker| worker.savepoint(step)).await
    }
}

impl TableReload for Session {}

#[async_trait]
impl TwoPhase for Session {
    async fn branch(&mut self, verb: Verb, xid: &str) -> Result<()> {
        let xid = xid.to_owned();
        self.run(move |worker| worker.branch(verb, &xid)).await
    }

    /// Recovery takes the grants and procedures that are most often missing.
    async fn can_prepare(&mut self, _: usize) -> Result<bool> {
        let listed = self.prepared().await;
        listed
            .map(|_| true)
            .map_err(|error| error.within("listing prepared transactions"))
    }

    async fn prepared(&mut self) -> Result<Vec<String>> {
        self.run(|worker| worker.xa()?.prepared()).await
    }
}
