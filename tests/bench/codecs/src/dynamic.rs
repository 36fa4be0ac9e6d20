//! The codec that one would write without a compiler: a row is a list of tagged values. It calls
//! the same function for each cell as generated code does, and copies no text.

use sinkc_runtime::rows::{Batch, RowError};
use sinkc_runtime::schema::Type;
use sinkc_runtime::value::{Array, Decimal, Timestamp, Unfit, Uuid};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Bool(bool),
    Int(i64),
    Decimal(Decimal<'a>),
    Instant(Timestamp),
    Uuid(Uuid),
    Json(&'a str),
    Array(Array<'a>),
}

pub type Encode = fn(Value<'_>, &mut Vec<u8>) -> Result<(), Unfit>;

/// Both connectors' functions have the same names.
macro_rules! encoder {
    ($name:ident, $connector:ident) => {
        pub fn $name(value: Value<'_>, out: &mut Vec<u8>) -> Result<(), Unfit> {
            use $connector::write;
            match value {
                Value::Bool(own) => encode::bool(own, out),
                Value::Int(own) => encode::i64(own, out),
                Value::Decimal(own) => encode::decimal(own, out),
                Value::Instant(own) => encode::instant(own, out),
                Value::Uuid(own) => encode::uuid(own, out),
                Value::Json(own) => encode::jsonb(own, out),
                Value::Array(own) => encode::array(own, out),
            }
        }
    };
}
encoder!(for_mysql, sinkc_mysql);
encoder!(for_postgres, sinkc_postgres);

fn from_postgres<'a>(ty: &Type, cell: &'a [u8]) -> Result<Value<'a>, Unfit> {
    use sinkc_postgres::decode;
    Ok(match ty {
        Type::Bool => Value::Bool(decode::bool(cell)?),
        Type::Int { bits: 64, .. } => Value::Int(decode::i64(cell)?),
        Type::Decimal(_) => Value::Decimal(decode::decimal(cell)?),
        Type::Instant { .. } => Value::Instant(decode::instant(cell)?),
        Type::Uuid => Value::Uuid(decode::uuid(cell)?),
        Type::Json { .. } => Value::Json(decode::jsonb(cell)?),
        Type::Array(_) => Value::Array(decode::text_array(cell)?),
        other => return Err(Unfit::new(format_args!("{other:?} is not measured"))),
    })
}

pub fn transcode(
    types: &[Type],
    encode: Encode,
    chunk: &Batch,
    batch: &mut Batch,
) -> Result<(), RowError> {
    chunk.try_for_each(|row| {
        let (mut cells, mut values) = (row.cells(), Vec::with_capacity(types.len()));
        for ty in types {
            values.push(cells.read(|cell| from_postgres(ty, cell))?);
        }
        let mut written = batch.begin_row(values.len());
        for value in values {
            written.write(value, encode)?;
        }
        written.finish(row.op);
        Ok(())
    })
}
