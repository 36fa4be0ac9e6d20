//! Logical replication through pgoutput, with a slot and a publication for each run.

mod catalog;
mod checks;
#[cfg(test)]
mod fuzz;
mod history;
mod images;
mod obstacles;
mod partitions;
mod pgoutput;
mod publication;
mod shape;
mod slot;

use std::time::Duration;
use std::time::SystemTime;

use bytes::{BufMut, BytesMut};
use sinkc_cdc::capture::{Capture, Mark};
use sinkc_cdc::change_source::{ChangeSource, LogConnector};
use sinkc_cdc::collector::ChangeCollector;
use sinkc_connector::async_trait;
use sinkc_connector::database::{Connection, ManagedConnection, Purpose};
use sinkc_connector::retry::back_off;
use sinkc_model::checkpoint::LogState;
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
    is_standby: bool,
    /// The shapes from just before the snapshot.
    snapshot_shapes: Vec<Shape>,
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
            is_standby: false,
            snapshot_shapes: Vec::new(),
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
        let remote = &self.capture.remote;
        let opening = sinkc_postgres::connect::open_database(&remote.endpoint, &SETTINGS);
        Ok(remote.opening(opening).await?.wire)
    }

    /// A replication command that waits for nothing.
    async fn command(&self, wire: &mut Wire, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        self.capture.remote.promptly(wire.query(sql)).await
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
        let mark = if self.is_standby {
            "SELECT pg_last_wal_replay_lsn()"
        } else {
            mark
        };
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
}

#[async_trait]
impl ChangeSource for Slot {
    async fn check(&mut self) -> Result<()> {
        self.server = self.check_server().await?;
        Ok(())
    }

    async fn obstacles(&mut self, first: usize) -> Result<Vec<Error>> {
        let mut errors = self.find_obstacles(first).await?.errors;
        if let Some(publication) = self.named_publication() {
            for (place, table) in self.capture.tables.clone().iter().enumerate().skip(first) {
                let found = self.check_publication(&publication, table).await?;
                errors.extend(
                    found
                        .filter(|_| !errors.contains_key(&place))
                        .map(|error| (place, error.blame(table.id))),
                );
            }
        }
        Ok(errors.into_values().collect())
    }

    async fn protect(&mut self, token: u64) -> Result<bool> {
        self.choose_names(token);
        let found = self.find_obstacles(0).await?;
        self.withdraw(&found).await?;
        Ok(!found.errors.is_empty())
    }

    async fn risks(&mut self) -> Result<Vec<String>> {
        self.find_risks().await
    }

    async fn attach(&mut self, token: u64, stored: Option<&LogPosition>) -> Result<()> {
        self.choose_names(token);
        let mut wire = self.wire().await?;
        self.capture
            .remote
            .promptly(self.history.read_timeline(&mut wire, stored))
            .await?;
        let followed = Vec::from_iter(self.capture.tables.iter().map(|own| own.stored.is_some()));
        self.read_publication(stored.and_then(History::of).as_ref(), |table| {
            followed[table]
        })
        .await?;
        // The slot decodes with the catalog of its own time, so the publication comes first.
        self.publish(stored.is_some()).await?;
        self.read_publication(None, |_| false).await?;
        self.claim(token, stored).await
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
    async fn snapshot(
        &mut self,
        tables: &[&TableName],
        connections: &mut [Box<dyn Connection>],
    ) -> Result<LogPosition> {
        let mut connection = self.connection().await?;
        self.snapshot_shapes = Shape::of(tables, &mut *connection).await?;
        self.link.put(connection);
        let (mut wire, name) = (self.wire().await?, format!("sinkc_snapshot_{:x}", random()));
        let created = self
            .create_slot(
                &mut wire,
                &format!("{name} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"),
            )
            .await?;
        let [_, Some(lsn), Some(snapshot), ..] = &created.concat()[..] else {
            return Err(Error::failed("the server exported no snapshot"));
        };
        for connection in connections.iter_mut() {
            connection.open_snapshot(Some(snapshot), &[]).await?;
        }
        self.command(&mut wire, &format!("DROP_REPLICATION_SLOT {name}"))
            .await?;
        Self::lock_tables(tables, connections).await?;
        Ok(self.position(offset(lsn)?))
    }

    async fn layout(&mut self, table: &TableName) -> Result<Vec<String>> {
        let mut connection = self.connection().await?;
        let shape = Shape::of(&[table], &mut *connection)
            .await?
            .pop()
            .unwrap_or_default();
        self.link.put(connection);
        // What has become of its partitions and labels since then may not be in the snapshot.
        let earlier = self.snapshot_shapes.iter().find(|own| own.oid == shape.oid);
        Ok(earlier
            .map_or(shape.clone(), |earlier| shape.with_contents_of(earlier))
            .layout())
    }

    async fn follow(
        &mut self,
        collector: &mut ChangeCollector,
        until: Option<&LogPosition>,
    ) -> Result<()> {
        let mut wire = self.wire().await?;
        // The URL may lead to another server by now.
        self.capture
            .remote
            .promptly(
                self.history
                    .read_timeline(&mut wire, Some(collector.position())),
            )
            .await?;
        collector.reach(|position| position.history = Some(self.history.text()));
        self.command(
            &mut wire,
            &format!(
                "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{}')",
                SYNTAX.name(&self.name),
                lsn(collector.position().offset),
                SYNTAX.name(&self.publication).replace('\'', "''")
            ),
        )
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
        let condition = format!("slot_name = {}", SYNTAX.string(&self.name));
        Ok(self.describe_slots(&condition).await?.pop())
    }

    async fn oldest_change(&mut self, token: u64, stored: &LogState) -> Result<Option<SystemTime>> {
        self.choose_names(token);
        self.peek(stored.position.offset).await
    }

    async fn describe_others(&mut self, tokens: &[u64]) -> Result<Vec<String>> {
        let own = Vec::from_iter(
            tokens
                .iter()
                .map(|token| SYNTAX.string(&self.capture.slot_name(*token))),
        )
        .join(", ");
        let condition = format!(
            "slot_name ~ '^sinkc_[0-9a-f]{{16}}_' AND NOT active AND slot_name <> ALL (ARRAY[{own}]::name[])"
        );
        let advise = |slot| {
            format!(
                "another run has the {slot}. If its job is retired or renamed, `reset` that under its old name, or call pg_drop_replication_slot"
            )
        };
        Ok(self
            .describe_slots(&condition)
            .await?
            .into_iter()
            .map(advise)
            .collect())
    }

    /// A publication that the job named is not the job's own.
    async fn release(&mut self, token: u64) -> Result<()> {
        self.choose_names(token);
        self.free().await?;
        self.fact("pg_drop_replication_slot(slot_name)").await?;
        // A standby refuses the statement even if there is nothing to drop.
        let own = self.capture.default_name(token);
        let exists = format!(
            "SELECT 1 FROM pg_publication WHERE pubname = {} AND NOT pg_is_in_recovery()",
            SYNTAX.string(&own)
        );
        if !self.value(&exists).await?.is_empty() {
            self.rows(&format!("DROP PUBLICATION IF EXISTS {}", SYNTAX.name(&own)))
                .await?;
        }
        Ok(())
    }
}
