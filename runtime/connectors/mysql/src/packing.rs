//! Reads a query through the binary protocol, which alone carries every digit of a FLOAT, and packs
//! its values into cells.

use sinkc_connector::buffer::RowBuffer;
use sinkc_connector::database::Read;
use sinkc_model::rows::{Op, RowWriter};
use sinkc_model::schema::Type;
use sinkc_model::value::text::encode as text;
use sinkc_model::value::{Date, Time, Timestamp, Unfit};
use sinkc_model::{Error, Result};

use crate::decode;
use crate::wire::{BinaryRow, Value, Wire, garbled};

/// `zeroDateTimeBehavior`.
#[derive(Clone, Copy)]
pub enum ZeroDates {
    /// A target that cannot hold them stops the job.
    Keep,
    Null,
    Round,
}

pub async fn read(
    wire: &mut Wire,
    read: &Read<'_>,
    zero_dates: ZeroDates,
    buffer: &mut RowBuffer,
) -> Result<()> {
    let (statement, _) = wire.prepare(read.sql).await?;
    let columns = wire.select_prepared(statement).await?;
    if columns.len() < read.types.len() {
        return Err(misfit(columns.len(), buffer));
    }
    loop {
        buffer.make_room(wire.packets.next_size().await?).await?;
        let Some(first) = wire.row().await? else {
            break;
        };
        let mut next = Some(first);
        while let Some(packet) = next {
            let mut row = BinaryRow::new(packet, columns.len()).ok_or_else(|| garbled(()))?;
            let mut cells = buffer.chunk.begin_row(read.types.len());
            for (column, ty) in columns.iter().enumerate().zip(read.types) {
                let packed = row.next(
                    column,
                    #[inline(always)]
                    |value| pack(value, ty, zero_dates, &mut cells),
                );
                if packed.is_none() {
                    return Err(misfit(column.0, buffer));
                }
            }
            cells.finish(Op::Insert);
            next = if buffer.is_full() {
                None
            } else {
                wire.packets.take_if(0)
            };
        }
        if buffer.is_full() {
            wire.packets.release();
            buffer.send().await?;
        }
    }
    wire.finish().await?;
    wire.close(statement).await
}

#[cold]
pub fn misfit(column: usize, buffer: &RowBuffer) -> Error {
    Error::failed(Unfit::malformed()).within(format_args!("column {}", buffer.column_name(column)))
}

/// `None` if the value is not of the type.
#[inline(always)]
pub fn pack(
    value: Value<'_>,
    ty: &Type,
    zero_dates: ZeroDates,
    cells: &mut RowWriter<'_>,
) -> Option<()> {
    use Type::*;
    let mut copy = |bytes: &[u8]| cells.copy(Some(bytes));
    let micros = |hours: i64, minutes: u8, seconds: u8, micros: u32| {
        ((hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * 1_000_000
            + i64::from(micros)
    };
    match (value, ty) {
        (Value::Null, _) => cells.copy(None),
        (
            Value::Int(number),
            Int {
                bits: 64,
                signed: false,
            },
        ) => copy(&u64::try_from(number).ok()?.to_le_bytes()),
        (
            Value::UInt(number),
            Int {
                bits: 64,
                signed: false,
            },
        ) => copy(&number.to_le_bytes()),
        (Value::Int(number), Int { .. } | Bool) => copy(&number.to_le_bytes()),
        (Value::UInt(number), Int { .. } | Bool) => {
            copy(&i64::try_from(number).ok()?.to_le_bytes())
        }
        (Value::Float(number), Float { bits: 32 }) => copy(&number.to_le_bytes()),
        (Value::Double(number), Float { bits: 64 }) => copy(&number.to_le_bytes()),
        (Value::Bytes(bytes), Bits { length, .. }) => {
            copy(&[&[length.unwrap_or(1) as u8], bytes].concat())
        }
        (Value::Bytes(bytes), Text(_) | Bytes(_) | Decimal(_) | Json { .. } | Uuid | Opaque) => {
            copy(bytes)
        }
        (Value::Time(negative, days, hours, minutes, seconds, fraction), Duration { .. }) => {
            let span = micros(
                i64::from(days) * 24 + i64::from(hours),
                minutes,
                seconds,
                fraction,
            );
            copy(&(if negative { -span } else { span }).to_le_bytes());
        }
        (
            Value::Date(year, month, day, hours, minutes, seconds, fraction),
            Date | Timestamp { .. },
        ) => {
            let date = self::Date {
                year: year.into(),
                month,
                day,
            };
            pack_moment(
                date,
                micros(hours.into(), minutes, seconds, fraction),
                zero_dates,
                cells,
            );
        }
        (Value::Int(seconds), Instant { .. }) => {
            pack_instant(seconds.checked_mul(1_000_000)?, zero_dates, cells)
        }
        (Value::Bytes(seconds), Instant { .. }) => {
            let seconds = str::from_utf8(seconds).ok()?;
            let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
            let unit = 10_i64.pow(6_u32.checked_sub(fraction.len() as u32)?);
            let micros = whole.parse::<i64>().ok()?.checked_mul(1_000_000)?
                + fraction.parse::<i64>().ok()? * unit;
            pack_instant(micros, zero_dates, cells);
        }
        _ => return None,
    }
    Some(())
}

/// A TIMESTAMP is read as seconds since 1970, which no zone can shift. Its zero date is zero.
pub fn pack_instant(micros: i64, zero_dates: ZeroDates, cells: &mut RowWriter<'_>) {
    let Timestamp {
        date,
        time: Time { nanos },
    } = Timestamp::after(0, micros);
    pack_moment(
        if micros == 0 { Date::ZERO } else { date },
        nanos / 1000,
        zero_dates,
        cells,
    );
}

#[inline]
fn pack_moment(date: Date, micros: i64, zero_dates: ZeroDates, cells: &mut RowWriter<'_>) {
    let date = match zero_dates {
        ZeroDates::Null if date == Date::ZERO && micros == 0 => return cells.copy(None),
        ZeroDates::Round if date == Date::ZERO && micros == 0 => Date {
            year: 1,
            month: 1,
            day: 1,
        },
        _ => date,
    };
    let mut cell = [
        date.year as u8,
        (date.year >> 8) as u8,
        date.month,
        date.day,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
    ];
    cell[4..].copy_from_slice(&micros.to_le_bytes());
    cells.copy(Some(&cell));
}

pub fn show(ty: &Type, cell: &[u8]) -> String {
    let mut shown = Vec::new();
    let out = &mut shown;
    let written = match ty {
        Type::Int {
            bits: 64,
            signed: false,
        } => decode::u64(cell).and_then(|value| text::u64(value, out)),
        Type::Int { .. } | Type::Bool => decode::i64(cell).and_then(|value| text::i64(value, out)),
        Type::Float { bits: 32 } => decode::f32(cell).and_then(|value| text::f32(value, out)),
        Type::Float { .. } => decode::f64(cell).and_then(|value| text::f64(value, out)),
        Type::Bits { .. } => decode::bits(cell).and_then(|value| text::bits(value, out)),
        Type::Date => decode::date(cell).and_then(|value| text::date(value, out)),
        Type::Duration { .. } => {
            decode::duration(cell).and_then(|value| text::duration(value, out))
        }
        Type::Timestamp { .. } | Type::Instant { .. } => {
            decode::timestamp(cell).and_then(|value| text::timestamp(value, out))
        }
        Type::Bytes(_) => text::bytes(cell, out),
        _ => return String::from_utf8_lossy(cell).into_owned(),
    };
    written.map_or_else(
        |reason| reason.to_string(),
        |()| String::from_utf8_lossy(&shown).into_owned(),
    )
}
