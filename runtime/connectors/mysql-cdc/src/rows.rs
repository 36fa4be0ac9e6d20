//! Table maps and row events.

use std::collections::HashMap;

use sinkc_cdc::capture::CapturedTable;
use sinkc_cdc::collector::ChangeCollector;
use sinkc_model::rows::{Batch, Op};
use sinkc_model::schema::TableName;
use sinkc_model::sql::Syntax;
use sinkc_model::{Error, Result};
use sinkc_mysql::packing::ZeroDates;

use super::Binlog;
use super::cells::{Answers, Reading, Storage, Stuck, take, unsigned};

pub const TABLE_MAP: u8 = 19;

/// A captured table as the current statement logs it.
struct Mapped {
    table: usize,
    storages: Vec<Storage>,
    /// The place of each compiled column.
    places: Vec<usize>,
}

pub struct Rows {
    /// By table, then by compiled column.
    readings: Vec<Vec<Reading>>,
    tables: HashMap<Name, usize>,
    /// By table, the most columns that it is known to have had behind its own.
    hidden: Vec<usize>,
    /// By the id that a table map gives.
    mapped: HashMap<u64, Mapped>,
    zero_dates: ZeroDates,
    answers: Answers,
    scratch: Vec<u8>,
}

fn length_encoded(data: &mut &[u8]) -> Option<usize> {
    Some(match unsigned(data, 1)? {
        252 => unsigned(data, 2)?,
        253 => unsigned(data, 3)?,
        254 => unsigned(data, 8)?,
        small => small,
    } as usize)
}

/// The database's and the table's.
type Name = (Vec<u8>, Vec<u8>);

pub fn name_in_log(name: &TableName) -> Name {
    (
        name.database.clone().unwrap_or_default().into_bytes(),
        name.table.clone().into_bytes(),
    )
}

/// The id and the name in a table map.
pub fn mapped_name(data: &mut &[u8]) -> Option<(u64, Name)> {
    let (id, _flags) = (unsigned(data, 6)?, take(data, 2)?);
    let mut name = || {
        let length = unsigned(data, 1)? as usize;
        Some(take(data, length + 1)?[..length].to_vec())
    };
    Some((id, (name()?, name()?)))
}

fn damaged() -> Error {
    Error::failed("a row event is damaged")
}

impl Rows {
    pub async fn new(log: &mut Binlog, zero_dates: ZeroDates) -> Result<Self> {
        let (mut readings, mut tables, mut alphabets) =
            (Vec::new(), HashMap::new(), HashMap::new());
        for (at, table) in log.capture.tables.clone().into_iter().enumerate() {
            let name = &table.schema.name;
            tables.insert(name_in_log(name), at);
            let mut own: Vec<_> = table
                .columns
                .iter()
                .map(|column| Reading::new(column, Syntax::MYSQL.table(name)))
                .collect();
            for reading in &mut own {
                let Some(charset) = reading.charset().map(str::to_owned) else {
                    continue;
                };
                if !alphabets.contains_key(&charset) {
                    alphabets.insert(charset.clone(), alphabet(log, &charset).await?);
                }
                reading.alphabet.clone_from(&alphabets[&charset]);
            }
            readings.push(own);
        }
        let (mapped, answers, scratch) = Default::default();
        let on_expressions = |table: &CapturedTable| {
            table
                .schema
                .indexes
                .iter()
                .filter(|own| own.columns.is_empty())
                .count()
        };
        Ok(Self {
            hidden: log.capture.tables.iter().map(on_expressions).collect(),
            readings,
            tables,
            mapped,
            zero_dates,
            answers,
            scratch,
        })
    }

    /// The id and the captured table that a table map is for. It leaves `data` at the columns.
    pub fn table_of(&self, data: &mut &[u8]) -> Option<(u64, Option<usize>)> {
        let (id, name) = mapped_name(data)?;
        Some((id, self.tables.get(&name).copied()))
    }

    pub fn forget_tables(&mut self) {
        self.mapped.clear();
    }

    pub async fn apply(
        &mut self,
        code: u8,
        data: &[u8],
        log: &mut Binlog,
        collector: &mut ChangeCollector,
    ) -> Result<()> {
        match code {
            TABLE_MAP => self.map(data, log, collector).await,
            _ => self.change(code, data, log, collector).await,
        }
    }

    async fn map(
        &mut self,
        mut data: &[u8],
        log: &mut Binlog,
        collector: &mut ChangeCollector,
    ) -> Result<()> {
        let (id, table) = self.table_of(&mut data).ok_or_else(damaged)?;
        let Some(table) = table.filter(|table| collector.wants(*table)) else {
            self.mapped.remove(&id);
            return Ok(());
        };
        let (schema, layout) = (&log.capture.tables[table].schema, collector.layout(table));
        let mut part = || length_encoded(&mut data).and_then(|length| take(&mut data, length));
        let (codes, mut metadata) = part().zip(part()).ok_or_else(damaged)?;
        let storages = codes
            .iter()
            .map(|code| Storage::read(*code, &mut metadata).ok_or(code));
        let storages: Vec<_> = storages.collect::<Result<_, _>>().map_err(|code| {
            Error::failed(format!("{} has a column of type {code}, which is compressed or in an old format. Rebuild it", schema.name))
        })?;
        let surplus = storages.len().checked_sub(layout.len());
        if surplus > Some(self.hidden[table]) {
            let name = schema.name.clone();
            self.hidden[table] = self.hidden[table].max(log.hidden_columns(&name).await?);
        }
        let (schema, layout) = (&log.capture.tables[table].schema, collector.layout(table));
        let places = schema
            .columns
            .iter()
            .map(|column| layout.iter().position(|name| *name == column.name));
        let places = places
            .collect::<Option<_>>()
            .filter(|_| surplus.is_some_and(|own| own <= self.hidden[table]));
        let places = places.ok_or_else(|| {
            Error::failed(format!(
                "{} has {} columns in the binlog, and {} by its logged statements. Start over with --fresh",
                schema.name,
                storages.len(),
                layout.len()
            ))
        })?;
        self.mapped.insert(
            id,
            Mapped {
                table,
                storages,
                places,
            },
        );
        Ok(())
    }

    async fn change(
        &mut self,
        code: u8,
        mut data: &[u8],
        log: &mut Binlog,
        collector: &mut ChangeCollector,
    ) -> Result<()> {
        let id = unsigned(&mut data, 6).ok_or_else(damaged)?;
        let Some((table, width)) = self
            .mapped
            .get(&id)
            .map(|mapped| (mapped.table, mapped.storages.len()))
        else {
            return Ok(());
        };
        let unreadable = |setting: &str| {
            let name = &log.capture.tables[table].schema.name;
            Error::failed(format!(
                "a change of {name} cannot be read, since it was logged with {setting}"
            ))
        };
        let ops: &[Op] = match code {
            23 | 30 => &[Op::Insert],
            24 | 31 => &[Op::UpdateBefore, Op::UpdateAfter],
            25 | 32 => &[Op::Delete],
            39 => return Err(unreadable("binlog_row_value_options = PARTIAL_JSON")),
            _ => return Err(unreadable("log_bin_compress")),
        };
        let mut header = || {
            take(&mut data, 2)?;
            if code >= 30 {
                let extra = unsigned(&mut data, 2)? as usize;
                take(&mut data, extra.checked_sub(2)?)?;
            }
            length_encoded(&mut data)?;
            let present = take(&mut data, ops.len() * width.div_ceil(8))?.chunks(width.div_ceil(8));
            Some(
                present
                    .into_iter()
                    .all(|bits| (0..width).all(|at| bits[at / 8] >> (at % 8) & 1 == 1)),
            )
        };
        if !header().ok_or_else(damaged)? {
            return Err(unreadable("a binlog_row_image other than FULL"));
        }
        let mut values = Vec::with_capacity(width);
        while !data.is_empty() {
            let batch = collector.rows(table).await?;
            for op in ops {
                split(&self.mapped[&id].storages, &mut data, &mut values).ok_or_else(damaged)?;
                while let Err((column, stuck)) = self.push(id, &values, *op, batch) {
                    let Stuck::Ask(sql) = stuck else {
                        let captured = &log.capture.tables[table];
                        let (name, column) = (&captured.schema.name, &captured.columns[column]);
                        return Err(Error::failed(format!(
                            "{name}.{} is no {} in the binlog",
                            column.name, column.native
                        )));
                    };
                    let answer = log.rows(&sql).await?.pop().and_then(|mut row| row.pop());
                    self.answers.insert(sql, answer);
                }
            }
            if self.answers.keys().map(String::len).sum::<usize>() > 1 << 14 {
                self.answers.clear();
            }
        }
        Ok(())
    }

    fn push(
        &mut self,
        id: u64,
        values: &[Option<&[u8]>],
        op: Op,
        batch: &mut Batch,
    ) -> Result<(), (usize, Stuck)> {
        let Mapped {
            table,
            storages,
            places,
        } = &self.mapped[&id];
        let mut cells = batch.begin_row(places.len());
        for (column, (reading, at)) in self.readings[*table].iter().zip(places).enumerate() {
            let Some(bytes) = values[*at] else {
                cells.copy(None);
                continue;
            };
            let context = (self.zero_dates, &self.answers);
            reading
                .convert(
                    (storages[*at], bytes),
                    context,
                    &mut self.scratch,
                    &mut cells,
                )
                .map_err(|stuck| (column, stuck))?;
        }
        cells.finish(op);
        Ok(())
    }
}

/// Reads one row image.
pub fn split<'a>(
    storages: &[Storage],
    data: &mut &'a [u8],
    values: &mut Vec<Option<&'a [u8]>>,
) -> Option<()> {
    let nulls = take(data, storages.len().div_ceil(8))?;
    values.clear();
    for (at, storage) in storages.iter().enumerate() {
        values.push(if nulls[at / 8] >> (at % 8) & 1 == 1 {
            None
        } else {
            Some(storage.take(data)?)
        });
    }
    Some(())
}

/// The server's own reading of each byte, if the character set has no longer characters.
async fn alphabet(log: &mut Binlog, charset: &str) -> Result<Option<Vec<String>>> {
    let longest = format!(
        "SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = {}",
        Syntax::MYSQL.string(charset)
    );
    if log.value(&longest).await? != "1" {
        return Ok(None);
    }
    let each = (0..=255).map(|byte: u8| {
        format!("coalesce(CONVERT(CONVERT(x'{byte:02x}' USING {charset}) USING utf8mb4), '?')")
    });
    Ok(log
        .rows(&format!("SELECT {}", Vec::from_iter(each).join(", ")))
        .await?
        .pop())
}
