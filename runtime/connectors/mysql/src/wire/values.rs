//! The values of a row, in the text protocol and in the binary one.

use mysql_common::constants::{ColumnFlags, ColumnType};

use super::Column;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    Bytes(&'a [u8]),
    Int(i64),
    UInt(u64),
    Float(f32),
    Double(f64),
    /// From the year to the microsecond.
    Date(u16, u8, u8, u8, u8, u8, u32),
    /// Whether it is negative, and from the days to the microseconds.
    Time(bool, u32, u8, u8, u8, u32),
}

pub fn text_cells(mut row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || match row.strip_prefix(&[0xfb]) {
        Some(rest) => {
            row = rest;
            Some(None)
        }
        None => string(&mut row).map(Some),
    })
}

pub struct BinaryRow<'a> {
    nulls: &'a [u8],
    rest: &'a [u8],
}

impl<'a> BinaryRow<'a> {
    #[inline]
    pub fn new(packet: &'a [u8], columns: usize) -> Option<Self> {
        let (nulls, rest) = packet
            .get(1..)?
            .split_at_checked((columns + 2).div_ceil(8))?;
        Some(Self { nulls, rest })
    }

    /// Gives `take` the next value, which is that of this column. Since each kind of value has its
    /// own call, an inlined `take` need not tell the kinds apart again.
    #[inline(always)]
    pub fn next<T>(
        &mut self,
        (at, column): (usize, &Column),
        mut take: impl FnMut(Value<'a>) -> Option<T>,
    ) -> Option<T> {
        use ColumnType::*;
        if self.nulls[(at + 2) / 8] >> ((at + 2) % 8) & 1 == 1 {
            return take(Value::Null);
        }
        let (rest, is_signed) = (
            &mut self.rest,
            !column.flags().contains(ColumnFlags::UNSIGNED_FLAG),
        );
        let (number, bits) = match column.column_type() {
            MYSQL_TYPE_TINY => (u64::from(u8::from_le_bytes(fixed(rest)?)), 8),
            MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => (u16::from_le_bytes(fixed(rest)?).into(), 16),
            MYSQL_TYPE_LONG | MYSQL_TYPE_INT24 => (u32::from_le_bytes(fixed(rest)?).into(), 32),
            MYSQL_TYPE_LONGLONG => (u64::from_le_bytes(fixed(rest)?), 64),
            MYSQL_TYPE_FLOAT => return take(Value::Float(f32::from_le_bytes(fixed(rest)?))),
            MYSQL_TYPE_DOUBLE => return take(Value::Double(f64::from_le_bytes(fixed(rest)?))),
            MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
                let [low, high, month, day, hour, minute, second, micros @ ..] =
                    padded::<11>(rest)?;
                let (year, micros) = (u16::from_le_bytes([low, high]), u32::from_le_bytes(micros));
                return take(Value::Date(year, month, day, hour, minute, second, micros));
            }
            MYSQL_TYPE_TIME => {
                let [sign, a, b, c, d, hours, minutes, seconds, micros @ ..] = padded::<12>(rest)?;
                let (days, micros) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes(micros));
                return take(Value::Time(
                    sign == 1,
                    days,
                    hours,
                    minutes,
                    seconds,
                    micros,
                ));
            }
            _ => return take(Value::Bytes(string(rest)?)),
        };
        match i64::try_from(number) {
            _ if is_signed => take(Value::Int(
                (number << (64 - bits)).cast_signed() >> (64 - bits),
            )),
            Ok(number) => take(Value::Int(number)),
            Err(_) => take(Value::UInt(number)),
        }
    }
}

#[inline]
fn fixed<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

/// A date or a time, whose zeros at the end the server leaves out.
#[inline]
fn padded<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let given = string(rest)?;
    Some(std::array::from_fn(|at| {
        given.get(at).copied().unwrap_or(0)
    }))
}

#[inline]
fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match fixed(rest)? {
        [0xfc] => u16::from_le_bytes(fixed(rest)?).into(),
        [0xfd] => fixed(rest)
            .map(|[a, b, c]| u32::from_le_bytes([a, b, c, 0]))?
            .into(),
        [0xfe] => u64::from_le_bytes(fixed(rest)?),
        [short] => short.into(),
    };
    rest.split_off(..usize::try_from(length).ok()?)
}
