//! Logical replication through pgoutput, with a slot and a publication for each run.

mod checks;
#[cfg(test)]
mod fuzz;
mod history;
mod pgoutput;
mod publication;
mod shape;

use std::time::Duration;

use bytes::{BufMut, BytesMut};
use sinkc_cdc::capture::{Capture, Mark};
use sinkc_cdc::change_source::{ChangeSource, LogConnector};
use sinkc_cdc::checks::lost;
use sinkc_cdc::collector::ChangeCollector;
use sinkc_connector::async_trait;
use sinkc_connector::database::{Connection, ManagedConnection, Purpose};
use sinkc_connector::retry::back_off;
use sinkc_model::checkpoint::{LogPosition, random};
use sinkc_model::schema::TableName;
use sinkc_model::sql::Syntax;
use sinkc_model::{Error, Result};
use sinkc_postgres::wire::{Reader, Wire};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use history::History;
use pgoutput::Decoder;
use shape::Shape;

const SYNTAX: Syntax = Syntax::POSTGRES;
const HEARTBEAT: Duration = Duration::from_secs(1);
/// What the session's statements would set on another connection.
const SETTINGS: [(&str, &str); 6] = [
    ("replication", "database"),
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
];

pub struct PostgresCdc;

impl LogConnector for PostgresCdc {
    fn name(&self) -> &'static str {
        "postgres"
    }

    fn open(&self, capture: Capture) -> Box<dyn ChangeSource> {
        Box::new(Slot::new(capture))
    }
}

pub struct Slot {
    capture: Capture,
    link: ManagedConnection,
    name: String,
    publication: String,
    /// The cluster's system identifier.
    server: String,
    version: u32,
    history: History,
    stream: Option<Stream>,
    /// An offset, and the shapes that the tables had by then.
    foreseen: Option<(u64, Vec<Shape>)>,
}

/// Dropping `stop` ends the task that acknowledges, after a last acknowledgement.
struct Stream {
    reader: Reader,
    stop: oneshot::Sender<()>,
    acknowledging: JoinHandle<Result<()>>,
}

fn lsn(offset: u64) -> String {
    format!("{:X}/{:X}", offset >> 32, offset as u32)
}

fn offset(lsn: &str) -> Result<u64> {
    let part = |digits| u64::from_str_radix(digits, 16).ok();
    let parsed = lsn
        .split_once('/')
        .and_then(|(high, low)| Some(part(high)? << 32 | part(low)?));
    parsed.ok_or_else(|| Error::failed(format!("`{lsn}` is no position in the log")))
}

/// Acknowledges the log up to `flushed`, and asks for a sign of life.
fn acknowledge(flushed: u64, out: &mut BytesMut) {
    out.put_slice(b"d\0\0\0\x26r");
    [flushed, flushed, flushed, 0]
        .into_iter()
        .for_each(|number| out.put_u64(number));
    out.put_u8(1);
}

impl Slot {
    pub fn new(capture: Capture) -> Self {
        Self {
            link: ManagedConnection::to(&capture.remote),
            capture,
            name: String::new(),
            publication: String::new(),
            server: String::new(),
            version: 0,
            history: History::default(),
            stream: None,
            foreseen: None,
        }
    }

    fn choose_names(&mut self, token: u64) {
        self.publication = self
            .named_publication()
            .unwrap_or(self.capture.default_name(token));
        self.name = self.capture.slot_name(token);
    }

    async fn connection(&mut self) -> Result<Box<dyn Connection>> {
        self.link
            .take(self.capture.remote.connect(Purpose::Read))
            .await
    }

    async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        self.link.ask(&self.capture.remote, sql).await
    }

    /// The first value of the last row, or nothing.
    async fn value(&mut self, sql: &str) -> Result<String> {
        let last = self.rows(sql).await?.pop().unwrap_or_default();
        Ok(last.into_iter().next().unwrap_or_default())
    }

    /// An expression over the slot's row in the catalog.
    async fn fact(&mut self, expression: &str) -> Result<String> {
        let name = SYNTAX.string(&self.name);
        self.value(&format!(
            "SELECT {expression} FROM pg_replication_slots s WHERE slot_name = {name}"
        ))
        .await
    }

    async fn wire(&self) -> Result<Wire> {
        let endpoint = &self.capture.remote.endpoint;
        Ok(sinkc_postgres::connect::open_database(endpoint, &SETTINGS)
            .await?
            .wire)
    }

    fn position(&self, offset: u64) -> LogPosition {
        LogPosition {
            server: self.server.clone(),
            offset,
            ..LogPosition::default()
        }
    }

    async fn shapes(&mut self) -> Result<Vec<Shape>> {
        let mut connection = self.connection().await?;
        let names = self.capture.tables.iter().map(|table| &table.schema.name);
        let shapes = Shape::of(&Vec::from_iter(names), &mut *connection).await?;
        self.link.put(connection);
        Ok(shapes)
    }

    /// Returns the log's present end, after which no row has an older shape than its table's now.
    async fn foresee(&mut self) -> Result<u64> {
        let shapes = self.shapes().await?;
        // Its commit flushes every commit before it.
        let mark = "SET LOCAL synchronous_commit = local; SELECT pg_logical_emit_message(true, 'sinkc', '')";
        let end = offset(&self.value(mark).await?)?;
        self.foreseen = Some((end, shapes));
        Ok(end)
    }

    /// The log has a commit a moment before the catalog shows what it did.
    async fn await_commit(&mut self, transaction: u32) -> Result<()> {
        let sql =
            format!("SELECT 1 FROM pg_locks WHERE transactionid = '{transaction}' AND granted");
        for round in 0..8 {
            if self.value(&sql).await?.is_empty() {
                break;
            }
            back_off(round).await;
        }
        Ok(())
    }

    /// Ends the reader that an older process has left on the slot.
    async fn free(&mut self) -> Result<()> {
        for round in 0..12 {
            if self
                .fact("pg_terminate_backend(active_pid)")
                .await?
                .is_empty()
            {
                break;
            }
            back_off(round).await;
        }
        Ok(())
    }
}

#[async_trait]
impl ChangeSource for Slot {
    async fn check(&mut self) -> Result<()> {
        self.server = self.check_server().await?;
        self.check_tables().await
    }

    async fn attach(&mut self, token: u64, stored: Option<&LogPosition>) -> Result<()> {
        self.choose_names(token);
        let mut wire = self.wire().await?;
        self.history.read_timeline(&mut wire, stored).await?;
        self.read_publication(stored.and_then(History::of).as_ref())
            .await?;
        // The slot decodes with the catalog of its own time, so the publication comes first.
        self.publish(stored.is_some()).await?;
        self.read_publication(None).await?;
        let name = self.name.clone();
        let state = "CASE WHEN plugin <> 'pgoutput' OR database <> current_database() THEN 'foreign' \
                     ELSE coalesce(wal_status, 'lost') END";
        match (self.fact(state).await?.as_str(), stored) {
            ("foreign", _) => Err(Error::config(format!(
                "the slot {name} is another database's, or another plugin's"
            ))),
            ("" | "lost", Some(_)) => {
                Err(lost(format_args!("the replication slot {name} is lost")))
            }
            (_, Some(stored)) => {
                self.free().await?;
                match offset(&self.fact("confirmed_flush_lsn").await?)? {
                    confirmed if confirmed > stored.offset => Err(lost(format_args!(
                        "the slot {name} is ahead of the checkpoint"
                    ))),
                    _ => Ok(()),
                }
            }
            (state, None) => {
                if state == "lost" {
                    self.fact("pg_drop_replication_slot(slot_name)").await?;
                }
                if state.is_empty() || state == "lost" {
                    self.rows(&format!(
                        "SELECT pg_create_logical_replication_slot({}, 'pgoutput')",
                        SYNTAX.string(&name)
                    ))
                    .await?;
                } else if name == self.capture.default_name(token) {
                    self.free().await?;
                } else if self.fact("active").await? == "t" {
                    return Err(Error::failed(format!(
                        "another program is reading the slot {name}"
                    )));
                }
                Ok(())
            }
        }
    }

    fn history(&self) -> String {
        self.history.text()
    }

    async fn locate(&mut self, mark: &Mark, _: bool) -> Result<LogPosition> {
        let offset = match mark {
            Mark::Earliest => offset(&self.fact("confirmed_flush_lsn").await?)?,
            _ => self.foresee().await?,
        };
        Ok(self.position(offset))
    }

    /// Only a new slot has a snapshot whose place in the log is known.
    async fn snapshot(&mut self, connections: &mut [Box<dyn Connection>]) -> Result<LogPosition> {
        let (mut wire, name) = (self.wire().await?, format!("sinkc_snapshot_{:x}", random()));
        let created = wire
            .query(&format!(
                "CREATE_REPLICATION_SLOT {name} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"
            ))
            .await?;
        let [_, Some(lsn), Some(snapshot), ..] = &created.concat()[..] else {
            return Err(Error::failed("the server exported no snapshot"));
        };
        for connection in connections.iter_mut() {
            connection.open_snapshot(Some(snapshot), &[]).await?;
        }
        wire.execute(&format!("DROP_REPLICATION_SLOT {name}"))
            .await?;
        self.lock_tables(connections).await?;
        Ok(self.position(offset(lsn)?))
    }

    async fn layout(&mut self, table: &TableName) -> Result<Vec<String>> {
        let mut connection = self.connection().await?;
        let shape = Shape::of(&[table], &mut *connection)
            .await?
            .pop()
            .unwrap_or_default();
        self.link.put(connection);
        Ok(shape.layout())
    }

    async fn follow(
        &mut self,
        collector: &mut ChangeCollector,
        until: Option<&LogPosition>,
    ) -> Result<()> {
        let mut wire = self.wire().await?;
        // The URL may lead to another server by now.
        self.history
            .read_timeline(&mut wire, Some(collector.position()))
            .await?;
        collector.reach(|position| position.history = Some(self.history.text()));
        wire.query(&format!(
            "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{}')",
            SYNTAX.name(&self.name),
            lsn(collector.position().offset),
            SYNTAX.name(&self.publication).replace('\'', "''")
        ))
        .await?;
        let (mut reader, mut writer) = (wire.reader, wire.writer);
        reader.0.patience = Some(2 * self.capture.remote.endpoint.patience);
        let (stop, mut stopped) = oneshot::channel();
        let (mut stored, id) = (collector.stored(), self.capture.id.clone());
        // A task of its own, so that the server hears from the job while the sink is slow.
        let acknowledging = tokio::spawn(async move {
            let mut is_last = false;
            while !is_last {
                is_last = tokio::select! {
                    _ = &mut stopped => true,
                    Ok(()) = stored.changed() => false,
                    () = tokio::time::sleep(HEARTBEAT) => false,
                };
                let offset = stored.borrow().get(&id).copied().unwrap_or(0);
                acknowledge(offset, &mut writer.queue);
                writer.flush(&[]).await?;
            }
            Ok(())
        });
        Decoder::new(self, collector, until)
            .await?
            .run(&mut reader)
            .await?;
        self.stream = Some(Stream {
            reader,
            stop,
            acknowledging,
        });
        Ok(())
    }

    async fn close(&mut self) {
        let Some(Stream {
            mut reader,
            stop,
            acknowledging,
        }) = self.stream.take()
        else {
            return;
        };
        drop(stop);
        // If this is cut short, the next start acknowledges.
        let _ = tokio::time::timeout(2 * HEARTBEAT, async {
            while reader.message().await.is_ok() {}
            acknowledging.await
        })
        .await;
    }

    fn show(&self, position: &LogPosition) -> String {
        lsn(position.offset)
    }

    async fn describe(&mut self, token: u64) -> Result<Option<String>> {
        self.choose_names(token);
        let text = "format('replication slot %s, %s, keeping %s of WAL', slot_name, \
                    CASE WHEN active THEN 'in use' ELSE 'idle' END, \
                    coalesce(pg_size_pretty(pg_current_wal_lsn() - restart_lsn), 'none'))";
        Ok(Some(self.fact(text).await?).filter(|text| !text.is_empty()))
    }

    /// A publication that the job named is not the job's own.
    async fn release(&mut self, token: u64) -> Result<()> {
        self.choose_names(token);
        self.free().await?;
        self.fact("pg_drop_replication_slot(slot_name)").await?;
        let own = SYNTAX.name(&self.capture.default_name(token));
        self.rows(&format!("DROP PUBLICATION IF EXISTS {own}"))
            .await
            .map(drop)
    }
}
