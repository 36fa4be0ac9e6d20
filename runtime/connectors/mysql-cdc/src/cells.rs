//! Turns a row image of the binlog into the cells that a snapshot would have read.

use std::collections::HashMap;
use std::io::Write;

use sinkc_model::plan::SourceColumn;
use sinkc_model::rows::RowWriter;
use sinkc_model::schema::Type;
use sinkc_mysql::connection::SYNTAX;
use sinkc_mysql::packing::{ZeroDates, pack, pack_instant};
use sinkc_mysql::wire::Value;

use super::json;

#[inline]
pub fn take<'a>(data: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    data.split_off(..count)
}

#[inline]
pub fn unsigned(data: &mut &[u8], bytes: usize) -> Option<u64> {
    Some(
        take(data, bytes)?
            .iter()
            .rfold(0, |sum, byte| sum << 8 | u64::from(*byte)),
    )
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

/// How a column is stored, as a table map says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Storage {
    Int(usize),
    Year,
    Float(usize),
    Decimal {
        precision: usize,
        scale: usize,
    },
    Bits(usize),
    Date,
    /// These three have so many bytes after the second.
    Time(usize),
    DateTime(usize),
    Timestamp(usize),
    Enum(usize),
    Set(usize),
    /// These two have so many bytes of length.
    String(usize),
    Json(usize),
}

const DIGIT_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

impl Storage {
    /// `None` for a type that is not understood.
    pub fn read(code: u8, metadata: &mut &[u8]) -> Option<Self> {
        let mut byte = || unsigned(metadata, 1).map(|byte| byte as usize);
        let prefix = |length: usize| Self::String(if length > 255 { 2 } else { 1 });
        let fraction = |digits: usize| (digits <= 6).then_some(digits.div_ceil(2));
        Some(match code {
            1 | 2 => Self::Int(code.into()),
            3 => Self::Int(4),
            8 => Self::Int(8),
            9 => Self::Int(3),
            4 | 5 => Self::Float(byte()?),
            10 | 14 => Self::Date,
            13 => Self::Year,
            15 => prefix(byte()? | byte()? << 8),
            16 => Self::Bits(byte()?.div_ceil(8) + byte()?),
            17 => Self::Timestamp(fraction(byte()?)?),
            18 => Self::DateTime(fraction(byte()?)?),
            19 => Self::Time(fraction(byte()?)?),
            245 => Self::Json(byte()?),
            246 => Self::Decimal {
                precision: byte()?,
                scale: byte()?,
            },
            242 | 252 | 255 => Self::String(byte()?),
            254 => match (byte()?, byte()?) {
                (247, size) => Self::Enum(size),
                (248, size) => Self::Set(size),
                (high, low) => prefix(((high & 0x30) ^ 0x30) << 4 | low),
            },
            _ => return None,
        })
    }

    /// The next value's bytes.
    #[inline]
    pub fn take<'a>(self, data: &mut &'a [u8]) -> Option<&'a [u8]> {
        let digits = |count: usize| count / 9 * 4 + DIGIT_BYTES[count % 9];
        let size = match self {
            Self::Int(size)
            | Self::Float(size)
            | Self::Bits(size)
            | Self::Enum(size)
            | Self::Set(size) => size,
            Self::Year => 1,
            Self::Date => 3,
            Self::Decimal { precision, scale } => {
                digits(precision.checked_sub(scale)?) + digits(scale)
            }
            Self::Time(fraction) => 3 + fraction,
            Self::Timestamp(fraction) => 4 + fraction,
            Self::DateTime(fraction) => 5 + fraction,
            Self::String(prefix) | Self::Json(prefix) => unsigned(data, prefix)? as usize,
        };
        take(data, size)
    }
}

pub fn decimal(precision: usize, scale: usize, data: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (whole, is_negative) = (precision.checked_sub(scale)?, data.first()? & 0x80 == 0);
    let nines = |count: usize| std::iter::repeat_n(9, count / 9);
    let groups = [whole % 9]
        .into_iter()
        .chain(nines(whole))
        .chain(nines(scale))
        .chain([scale % 9]);
    let (mut digits, mut count) = ([b'0'; 96], 1);
    for (at, length) in groups.filter(|length| *length > 0).enumerate() {
        let bits = 8 * DIGIT_BYTES[length];
        let flips =
            if is_negative { (1 << bits) - 1 } else { 0 } ^ u64::from(at == 0) << (bits - 1);
        let mut number = big_endian(take(data, bits / 8)?) ^ flips;
        for digit in digits.get_mut(count..count + length)?.iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
        count += length;
    }
    let (before, after) = digits[..count].split_at(1 + whole);
    let zeros = before[..whole]
        .iter()
        .take_while(|digit| **digit == b'0')
        .count();
    out.extend(is_negative.then_some(b'-'));
    out.extend_from_slice(&before[zeros..]);
    out.extend((scale > 0).then_some(b'.'));
    out.extend_from_slice(after);
    Some(())
}

/// Why a value could not be turned into its cell.
pub enum Stuck {
    Misfit,
    /// Only the server knows. This query gives the text.
    Ask(String),
}

/// How a compiled column's bytes become its value.
pub struct Reading {
    pub column: SourceColumn,
    /// The server's text for each byte, in a character set that has one for each character.
    pub alphabet: Option<Vec<String>>,
    labels: Vec<String>,
    table: String,
}

/// The server's answers to [`Stuck::Ask`].
pub type Answers = HashMap<String, Option<String>>;

impl Reading {
    pub fn new(column: &SourceColumn, table: String) -> Self {
        Self {
            labels: sinkc_mysql::types::labels(&column.native),
            column: column.clone(),
            alphabet: None,
            table,
        }
    }

    /// Unless it is UTF-8, or the column holds no text.
    pub fn charset(&self) -> Option<&str> {
        let charset = self.column.collation.as_ref()?.split('_').next()?;
        Some(charset).filter(|name| !name.starts_with("utf8") && *name != "binary")
    }

    #[inline]
    pub fn convert(
        &self,
        (storage, mut bytes): (Storage, &[u8]),
        (zero_dates, answers): (ZeroDates, &Answers),
        scratch: &mut Vec<u8>,
        cells: &mut RowWriter<'_>,
    ) -> Result<(), Stuck> {
        let ty = &self.column.ty;
        let ask = |sql: String| {
            answers
                .get(&sql)
                .map(Option::as_deref)
                .ok_or(Stuck::Ask(sql))
        };
        scratch.clear();
        let text: &[u8] = match (storage, ty) {
            (Storage::String(_), Type::Text(_) | Type::Json { .. }) => {
                match (self.charset(), &self.alphabet) {
                    (None, _) if self.column.collation.is_some() => bytes,
                    (None, _) => self.padded(bytes, scratch),
                    (_, Some(alphabet)) => {
                        bytes.iter().for_each(|byte| {
                            scratch.extend_from_slice(alphabet[usize::from(*byte)].as_bytes())
                        });
                        scratch
                    }
                    (Some(charset), None) if bytes.is_ascii() && !charset.starts_with('u') => bytes,
                    (Some(charset), None) => {
                        let sql = format!(
                            "SELECT CONVERT(CONVERT(x'{}' USING {charset}) USING utf8mb4)",
                            hex::encode(bytes)
                        );
                        ask(sql)?.ok_or(Stuck::Misfit)?.as_bytes()
                    }
                }
            }
            (Storage::String(_), Type::Bytes(_)) => self.padded(bytes, scratch),
            (Storage::String(_), Type::Uuid | Type::Opaque) => {
                let (native, digits) = (&self.column.native, hex::encode(bytes));
                let size = if native == "inet4" { 8 } else { 32 };
                match ty {
                    Type::Uuid => write!(scratch, "{digits:0<32}")
                        .map(|()| &scratch[..])
                        .map_err(|_| Stuck::Misfit)?,
                    _ => ask(format!("SELECT CAST(x'{digits:0<size$}' AS {native})"))?
                        .ok_or(Stuck::Misfit)?
                        .as_bytes(),
                }
            }
            (Storage::Enum(size) | Storage::Set(size), Type::Text(_)) => {
                let number = unsigned(&mut bytes, size).ok_or(Stuck::Misfit)?;
                let text = self.label(storage, number).ok_or(Stuck::Misfit)?;
                // The catalog shows a character that is past U+FFFF as a question mark.
                let name = SYNTAX.name(&self.column.name);
                let exact = || {
                    format!(
                        "SELECT {name} FROM {} WHERE {name} + 0 = {number} LIMIT 1",
                        self.table
                    )
                };
                let asked = if text.contains('?') {
                    ask(exact())?
                } else {
                    None
                };
                scratch.extend_from_slice(asked.unwrap_or(&text).as_bytes());
                scratch
            }
            (Storage::Json(_), Type::Json { .. }) => json::print(bytes, scratch)
                .map(|()| &scratch[..])
                .ok_or(Stuck::Misfit)?,
            (Storage::Decimal { precision, scale }, Type::Decimal(_)) => {
                decimal(precision, scale, &mut bytes, scratch).ok_or(Stuck::Misfit)?;
                while self.column.native.ends_with("zerofill")
                    && scratch.len() < precision + usize::from(scale > 0)
                {
                    scratch.insert(0, b'0');
                }
                scratch
            }
            (Storage::Timestamp(_), Type::Instant { .. }) => {
                let (seconds, fraction) = bytes.split_at(4);
                pack_instant(
                    big_endian(seconds) as i64 * 1_000_000 + i64::from(micros(fraction)),
                    zero_dates,
                    cells,
                );
                return Ok(());
            }
            _ => {
                return number(storage, bytes, ty)
                    .and_then(|value| pack(value, ty, zero_dates, cells))
                    .ok_or(Stuck::Misfit);
            }
        };
        cells.copy(Some(text));
        Ok(())
    }

    /// The log leaves out the zeros at the end of a BINARY.
    fn padded<'a>(&self, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let length = self
            .column
            .native
            .strip_prefix("binary(")
            .and_then(|rest| rest.trim_end_matches(')').parse().ok());
        let Some(length) = length else { return bytes };
        scratch.extend_from_slice(bytes);
        scratch.resize(length, 0);
        scratch
    }

    fn label(&self, storage: Storage, number: u64) -> Option<String> {
        match (storage, number) {
            (_, 0) => Some(String::new()),
            (Storage::Enum(_), _) => self.labels.get(number as usize - 1).cloned(),
            _ => {
                let chosen = (0..64)
                    .filter(|bit| number >> bit & 1 == 1)
                    .map(|bit| self.labels.get(bit).cloned());
                Some(chosen.collect::<Option<Vec<_>>>()?.join(","))
            }
        }
    }
}

fn micros(fraction: &[u8]) -> u32 {
    (big_endian(fraction) * 100_u64.pow(3 - fraction.len().min(3) as u32)) as u32
}

/// The value as the binary protocol has it.
#[inline]
fn number<'a>(storage: Storage, mut bytes: &'a [u8], ty: &Type) -> Option<Value<'a>> {
    Some(match (storage, ty) {
        (Storage::Int(size), Type::Int { signed: false, .. }) => {
            Value::UInt(unsigned(&mut bytes, size)?)
        }
        (Storage::Int(size), Type::Int { .. } | Type::Bool) => {
            let unused = 64 - 8 * size;
            Value::Int((unsigned(&mut bytes, size)? << unused) as i64 >> unused)
        }
        (Storage::Year, _) => Value::Int(if bytes[0] == 0 {
            0
        } else {
            1900 + i64::from(bytes[0])
        }),
        (Storage::Float(4), _) => Value::Float(f32::from_bits(unsigned(&mut bytes, 4)? as u32)),
        (Storage::Float(_), _) => Value::Double(f64::from_bits(unsigned(&mut bytes, 8)?)),
        (Storage::Bits(_), Type::Bits { .. }) => Value::Bytes(bytes),
        (Storage::Date, _) => {
            let date = unsigned(&mut bytes, 3)?;
            Value::Date(
                (date >> 9) as u16,
                (date >> 5 & 15) as u8,
                (date & 31) as u8,
                0,
                0,
                0,
                0,
            )
        }
        (Storage::DateTime(_), _) => {
            let whole = big_endian(&bytes[..5]) & !(1 << 39);
            let [day, hours, minutes, seconds] = [
                whole >> 17 & 31,
                whole >> 12 & 31,
                whole >> 6 & 63,
                whole & 63,
            ]
            .map(|part| part as u8);
            Value::Date(
                ((whole >> 22) / 13) as u16,
                ((whole >> 22) % 13) as u8,
                day,
                hours,
                minutes,
                seconds,
                micros(&bytes[5..]),
            )
        }
        (Storage::Time(size), _) => {
            // The whole and its fraction are one number, offset to sort as bytes.
            let span = big_endian(bytes) as i64 - (1 << (8 * bytes.len() - 1));
            let (whole, all) = (
                span.unsigned_abs() >> (8 * size),
                span.unsigned_abs().to_be_bytes(),
            );
            let hours = (whole >> 12 & 1023) as u32;
            Value::Time(
                span < 0,
                hours / 24,
                (hours % 24) as u8,
                (whole >> 6 & 63) as u8,
                (whole & 63) as u8,
                micros(&all[8 - size.min(3)..]),
            )
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_decimal_is_read_in_groups_of_nine_digits_with_its_sign_in_the_first_bit() {
        let read = |mut data: &[u8]| {
            let mut text = Vec::new();
            super::decimal(14, 4, &mut data, &mut text).and_then(|()| String::from_utf8(text).ok())
        };
        let packed = [0x81, 0x0d, 0xfb, 0x38, 0xd2, 0x04, 0xd2];
        assert_eq!(read(&packed).unwrap(), "1234567890.1234");
        assert_eq!(read(&packed.map(|byte| !byte)).unwrap(), "-1234567890.1234");
        assert_eq!(read(&packed[..6]), None);
    }
}
