//! Reads pgoutput's messages into a change collector.

use std::collections::HashMap;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use bytes::Buf;
use sinkc_cdc::capture::CapturedTable;
use sinkc_cdc::checks::gap;
use sinkc_cdc::collector::ChangeCollector;
use sinkc_connector::buffer::LARGE_BYTES;
use sinkc_model::checkpoint::LogPosition;
use sinkc_model::error::ErrorKind;
use sinkc_model::plan::SourceColumn;
use sinkc_model::rows::Op;
use sinkc_model::schema::Type;
use sinkc_model::value::array;
use sinkc_model::{Error, Result};
use sinkc_postgres::wire::Reader;

use super::Slot;
use super::images::{Value, damaged, decode_in_place, push, read_images};
use super::shape::{Field, Shape};
use super::slot::since_1970;

const LOOK_AT_CATALOG: Duration = Duration::from_secs(2);
/// Two positions and a time, which come before each message.
const XLOG_HEAD_BYTES: usize = 24;

#[derive(Default)]
struct Relation {
    fields: Vec<Field>,
    /// Its primary key, if that is its replica identity.
    key: Option<Vec<String>>,
    /// The field of each compiled column, once the fields have been checked.
    places: Option<Vec<usize>>,
    /// The partitions that have been described since then, by oid.
    partitions: Vec<u32>,
    enums: Vec<Enum>,
}

/// A field whose labels are checked, since the log does not tell of a new one.
struct Enum {
    place: usize,
    is_array: bool,
    labels: HashSet<Vec<u8>>,
}

impl Enum {
    fn knows(&self, message: &[u8], row: &[Value]) -> bool {
        match row.get(self.place) {
            Some(&Value::Text(start, end)) if self.is_array => {
                array::elements(&String::from_utf8_lossy(&message[start..end]))
                    .all(|own| self.labels.contains(own.as_bytes()))
            }
            Some(&Value::Text(start, end)) => self.labels.contains(&message[start..end]),
            _ => true,
        }
    }
}

pub struct Decoder<'a> {
    pub slot: &'a mut Slot,
    pub collector: &'a mut ChangeCollector,
    until: Option<u64>,
    /// By oid.
    tables: HashMap<u32, (usize, Relation)>,
    /// The table that the last message described, after its oid. Its partition's description may follow.
    described: Option<(u32, usize)>,
    /// By oid, the tables and partitions whose old rows lack a column that the job needs, each with
    /// the table that its changes are sent as.
    unidentified: HashMap<u32, usize>,
    /// In a transaction, how many changes it has had.
    changes: Option<u64>,
    /// The id of the last one.
    transaction: u32,
    money_scale: usize,
    /// Kept from one change to the next, which so allocates nothing.
    images: [Vec<Value>; 2],
}

fn string(message: &mut &[u8]) -> Result<String> {
    let text = std::ffi::CStr::from_bytes_until_nul(message).map_err(damaged)?;
    let owned = text.to_string_lossy().into_owned();
    message.advance(text.count_bytes() + 1);
    Ok(owned)
}

/// A table's oid, its fields, the names of those that the log shows of an old row, and whether those
/// are its primary key.
pub fn read_relation(mut message: &[u8]) -> Result<(u32, Vec<Field>, Vec<String>, bool)> {
    let oid = message.try_get_u32().map_err(damaged)?;
    let _names = (string(&mut message)?, string(&mut message)?);
    let is_key = message.try_get_u8().map_err(damaged)? == b'd';
    let (mut fields, mut identity) = (Vec::new(), Vec::new());
    for _ in 0..message.try_get_u16().map_err(damaged)? {
        let (flags, name) = (
            message.try_get_u8().map_err(damaged)?,
            string(&mut message)?,
        );
        identity.extend((flags & 1 == 1).then(|| name.clone()));
        let ty = message.try_get_u32().map_err(damaged)?;
        fields.push(Field(name, ty, message.try_get_i32().map_err(damaged)?));
    }
    Ok((oid, fields, identity, is_key))
}

impl<'a> Decoder<'a> {
    pub async fn new(
        slot: &'a mut Slot,
        collector: &'a mut ChangeCollector,
        until: Option<&LogPosition>,
    ) -> Result<Self> {
        let mut tables = HashMap::new();
        for table in (0..slot.capture.tables.len()).filter(|table| collector.wants(*table)) {
            tables.insert(
                Shape::from_layout(collector.layout(table))?.oid,
                (table, Relation::default()),
            );
        }
        Ok(Self {
            money_scale: slot
                .value("SELECT scale(1::money::numeric)")
                .await?
                .parse()
                .unwrap_or(2),
            until: until.map(|position| position.offset),
            changes: None,
            described: None,
            unidentified: HashMap::new(),
            images: Default::default(),
            transaction: 0,
            slot,
            collector,
            tables,
        })
    }

    pub async fn run(mut self, reader: &mut Reader) -> Result<()> {
        let (mut looked, mut seen) = (Instant::now(), 0);
        self.look_at_labels().await?;
        while let Some((tag, message)) = self.collector.next(reader.message()).await? {
            let offset = match (tag, message.split_first()) {
                (b'd', Some((b'w', data))) if data.len() >= LARGE_BYTES => {
                    let size = data.len() - XLOG_HEAD_BYTES;
                    self.apply_large(reader.0.detach(size)).await?
                }
                (b'd', Some((b'w', data))) => {
                    self.apply(data.get(XLOG_HEAD_BYTES..).unwrap_or_default())
                        .await?
                }
                (b'd', Some((b'k', mut data))) if self.changes.is_none() => {
                    let end = data.try_get_u64().map_err(damaged)?;
                    if end > seen && looked.elapsed() > LOOK_AT_CATALOG {
                        (looked, seen) = (Instant::now(), end);
                        if !self.look_at_catalog().await? {
                            return Ok(());
                        }
                    }
                    Some(end)
                }
                (b'd' | b'N' | b'S', _) => None,
                _ => {
                    return Err(Error::new(
                        ErrorKind::Disconnected,
                        "the server ended the stream",
                    ));
                }
            };

            let Some(offset) = offset else { continue };
            let reached = self.until.map_or(offset, |until| until.min(offset));
            self.collector.reach(|position| {
                if position.skip == 0 {
                    position.offset = position.offset.max(reached);
                }
            });
            if let Some((_, shapes)) = self.slot.foreseen.take_if(|(end, _)| reached >= *end) {
                self.adopt(shapes).await?;
            }
            if self.until.is_some_and(|until| offset >= until) {
                return self.look_at_catalog().await.map(drop);
            }
        }
        Ok(())
    }

    /// The server's text is twice as long as a byte string, which a copy would then bring to three times.
    async fn apply_large(&mut self, mut message: Vec<u8>) -> Result<Option<u64>> {
        if let [b'I' | b'U' | b'D', a, b, c, d, ..] = message[..]
            && let Some((table, relation)) = self.tables.get(&u32::from_be_bytes([a, b, c, d]))
        {
            let columns = &self.slot.capture.tables[*table].columns;
            let is_bytes = |place: usize| {
                let name = relation.fields.get(place).map(|field| &field.0);
                columns
                    .iter()
                    .any(|own| Some(&own.name) == name && matches!(own.ty, Type::Bytes(_)))
            };
            decode_in_place(&mut message, 5, is_bytes)?;
        }
        self.apply(&message).await
    }

    /// Returns the offset up to which every transaction has been seen, if the message tells.
    async fn apply(&mut self, mut message: &[u8]) -> Result<Option<u64>> {
        let kind = message.try_get_u8().map_err(damaged)?;
        if !matches!(kind, b'R' | b'Y') {
            self.described = None;
        }
        match kind {
            b'B' => {
                let commit = message.try_get_u64().map_err(damaged)?;
                if self.until.is_some_and(|until| commit >= until) {
                    return Ok(Some(commit));
                }
                let micros = message.try_get_u64().map_err(damaged)?;
                self.collector.date(since_1970(micros));
                self.transaction = message.try_get_u32().map_err(damaged)?;
                self.changes = Some(0);
            }
            b'C' => {
                self.changes = None;
                self.collector.settle().await?;
                let end = message
                    .get(9..)
                    .unwrap_or_default()
                    .try_get_u64()
                    .map_err(damaged)?;
                self.collector
                    .reach(|position| (position.offset, position.skip) = (end, 0));
                return Ok(Some(end));
            }
            b'R' => self.describe(message)?,
            b'I' | b'U' | b'D' | b'T' => {
                let number = self.changes.ok_or_else(|| damaged(()))?;
                self.changes = Some(number + 1);
                match kind {
                    _ if number < self.collector.position().skip => {}
                    b'T' => self.truncate(message).await?,
                    _ => self.change(kind, message, number).await?,
                }
            }
            // An origin, a type, a message.
            b'O' | b'Y' | b'M' => {}
            other => return Err(damaged(other)),
        }
        Ok(None)
    }

    fn describe(&mut self, message: &[u8]) -> Result<()> {
        let (oid, fields, identity, is_key) = read_relation(message)?;
        if let Some((table, relation)) = self.tables.get_mut(&oid) {
            (self.described, relation.fields, relation.places) =
                (Some((oid, *table)), fields.clone(), None);
            relation.key = is_key.then(|| identity.clone());
        } else if let Some((_, relation)) = self
            .described
            .and_then(|(root, _)| self.tables.get_mut(&root))
        {
            relation.partitions.push(oid);
        }
        let Some((_, table)) = self.described else {
            return Ok(());
        };
        let captured = &self.slot.capture.tables[table];
        let mut needed = captured
            .identity
            .iter()
            .map(|at| &captured.columns[*at].name);
        // A column that is gone is a change of schema.
        let is_lacking =
            |name: &String| !identity.contains(name) && fields.iter().any(|own| own.0 == *name);
        match needed.any(is_lacking) {
            true => self.unidentified.insert(oid, table),
            false => self.unidentified.remove(&oid),
        };
        Ok(())
    }

    async fn truncate(&mut self, message: &[u8]) -> Result<()> {
        let oids = message.get(5..).unwrap_or_default().as_chunks().0.iter();
        let known = oids.filter_map(|oid| self.tables.get(&u32::from_be_bytes(*oid)));
        let tables = Vec::from_iter(known.map(|entry| entry.0));
        for &table in &tables {
            self.note_truncation(table, self.transaction).await?;
        }
        self.collector.truncate(&tables).await
    }

    /// `number`: the changes before it in its transaction.
    async fn change(&mut self, kind: u8, mut message: &[u8], number: u64) -> Result<()> {
        let oid = message.try_get_u32().map_err(damaged)?;
        let [has_old, has_new] = read_images(message, &mut self.images)?;
        let has_new_label = |own: &Self, relation: &Relation| {
            has_new
                && !relation
                    .enums
                    .iter()
                    .all(|field| field.knows(message, &own.images[1]))
        };
        if self
            .tables
            .get(&oid)
            .is_some_and(|(_, own)| own.places.is_none() || has_new_label(self, own))
        {
            self.check_fields(oid, number).await?;
            if self.collector.is_ending() {
                return Ok(());
            }
            if let Some((table, _)) = self
                .tables
                .get(&oid)
                .filter(|(_, own)| has_new_label(self, own))
            {
                let CapturedTable { id, schema, .. } = &self.slot.capture.tables[*table];
                return Err(gap(
                    *id,
                    format_args!(
                        "a row of {} has a label that its enum no longer has",
                        schema.name
                    ),
                ));
            }
        }
        let Some((
            table,
            Relation {
                places: Some(places),
                ..
            },
        )) = self.tables.get(&oid)
        else {
            return Ok(());
        };
        if kind != b'I' && self.unidentified.values().any(|own| own == table) {
            let CapturedTable { id, schema, .. } = &self.slot.capture.tables[*table];
            return Err(gap(
                *id,
                format_args!(
                    "the replica identity of {} has changed, and the log no longer shows which row a change is for",
                    schema.name
                ),
            ));
        }
        let [old, new] = &mut self.images;
        let (old, mut new) = (has_old.then_some(old), has_new.then_some(new));
        if let (Some(old), Some(new)) = (&old, &mut new) {
            let known = new
                .iter_mut()
                .zip(old.iter())
                .filter(|(new, old)| **new == Value::Unchanged && **old != Value::Null);
            known.for_each(|(new, old)| *new = *old);
        }
        let lacks_values = new.as_ref().is_some_and(|new| {
            places
                .iter()
                .any(|at| new.get(*at) == Some(&Value::Unchanged))
        });
        if lacks_values && (old.is_some() || self.slot.capture.tables[*table].is_filtered) {
            self.collector.moves_without_values(*table).await?;
        }
        let ops = match kind {
            b'I' => [Op::Insert; 2],
            b'D' => [Op::Delete; 2],
            _ => [
                Op::UpdateBefore,
                if lacks_values {
                    Op::Patch
                } else {
                    Op::UpdateAfter
                },
            ],
        };
        let (captured, batch) = (
            &self.slot.capture.tables[*table],
            self.collector.rows(*table).await?,
        );
        for (values, op) in [old, new].iter().zip(ops) {
            let Some(values) = values else { continue };
            let values = places.iter().map(|at| values.get(*at).copied());
            push(
                &captured.columns,
                message,
                values,
                op,
                self.money_scale,
                batch,
            )
            .map_err(|error| error.within(&captured.schema.name))?;
        }
        Ok(())
    }

    async fn check_fields(&mut self, oid: u32, number: u64) -> Result<()> {
        let Some((table, relation)) = self.tables.get_mut(&oid) else {
            return Ok(());
        };
        let (
            table,
            Relation {
                fields,
                key,
                partitions,
                ..
            },
        ) = (*table, std::mem::take(relation));
        self.slot.await_commit(self.transaction).await?;
        self.compare(table, &fields).await?;
        if let Some(key) = key.as_ref().filter(|_| !self.collector.is_ending()) {
            self.compare_key(table, key);
        }
        if !self.collector.is_ending() {
            self.meet_partitions(table, &partitions).await?;
        }
        if self.collector.is_ending() {
            // The rest of this transaction is for the next stage.
            self.collector.settle().await?;
            self.collector.reach(|position| position.skip = number);
            return Ok(());
        }
        let (shape, columns) = (
            self.stored(table)?,
            &self.slot.capture.tables[table].columns,
        );
        let places = columns
            .iter()
            .map(|column| fields.iter().position(|field| field.0 == column.name));
        let places: Vec<_> = places.collect::<Option<_>>().ok_or_else(|| damaged(()))?;
        let labelled = |(column, place): (&SourceColumn, &usize)| {
            let is_array = match &column.ty {
                Type::Text(_) => false,
                Type::Array(element) if matches!(**element, Type::Text(_)) => true,
                _ => return None,
            };
            Some(Enum {
                place: *place,
                is_array,
                labels: shape.labels_of(&column.name)?,
            })
        };
        let enums = columns.iter().zip(&places).filter_map(labelled).collect();
        self.tables.insert(
            oid,
            (
                table,
                Relation {
                    fields,
                    key,
                    places: Some(places),
                    partitions: Vec::new(),
                    enums,
                },
            ),
        );
        Ok(())
    }
}
