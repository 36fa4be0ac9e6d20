//! PostgreSQL's types as logical ones, and the type that each logical one is sent as.

use postgres_protocol::Oid;
use sinkc_connector::database::Limit;
use sinkc_model::schema::{Digits, Length, Type, split_native};
use sinkc_model::sql::Binding;

pub fn logical(native: &str) -> Type {
    // The elements of an array of boxes are not separated by commas.
    if let Some(element) = native
        .strip_suffix("[]")
        .filter(|element| *element != "box")
    {
        return Type::Array(Box::new(logical(element)));
    }
    let (name, numbers) = split_native(native);
    let length = numbers.first().map(|length| length.unsigned_abs());
    let digits = length.unwrap_or(6) as u8;
    let scale = numbers.get(1).copied().unwrap_or(0);
    match name.as_str() {
        "boolean" => Type::Bool,
        "smallint" => Type::int(16),
        "integer" => Type::int(32),
        "bigint" => Type::int(64),
        "oid" => Type::Int {
            bits: 32,
            signed: false,
        },
        "real" => Type::Float { bits: 32 },
        "double precision" => Type::Float { bits: 64 },
        "numeric" => Type::Decimal(length.map(|precision| Digits { precision, scale })),
        "money" => Type::Decimal(Some(Digits {
            precision: 19,
            scale: 2,
        })),
        "text" | "bpchar" | "character varying" => Type::Text(length.map(Length::Chars)),
        "character" => Type::Text(length.map(Length::Padded)),
        "bytea" => Type::Bytes(None),
        "bit" | "\"bit\"" | "bit varying" => Type::Bits {
            length,
            varying: name != "bit",
        },
        "date" => Type::Date,
        "time without time zone" => Type::Time { digits },
        "timestamp without time zone" => Type::Timestamp { digits },
        "timestamp with time zone" => Type::Instant { digits },
        "uuid" => Type::Uuid,
        "json" | "jsonb" => Type::Json {
            verbatim: name == "json",
        },
        _ if name.split(' ').next() == Some("interval") => Type::Interval,
        _ => Type::Opaque,
    }
}

pub fn limits(source: &Type, native: &str) -> Vec<Limit> {
    if let Some(element) = native
        .strip_suffix("[]")
        .filter(|_| !matches!(source, Type::Json { .. }))
    {
        let from = if let Type::Array(from) = source {
            from
        } else {
            source
        };
        return limits(from, element)
            .into_iter()
            .map(Box::new)
            .map(Limit::EachElement)
            .collect();
    }
    let (name, numbers) = split_native(native);
    let digits = numbers.first().map(|digits| digits.unsigned_abs() as usize);
    match name.as_str() {
        "name" => vec![Limit::MostBytes(63)],
        "\"char\"" => vec![Limit::MostBytes(1)],
        "interval" | "time with time zone" => vec![Limit::FractionDigits(digits.unwrap_or(6))],
        _ if name.starts_with("interval") && name.ends_with("second") => {
            vec![Limit::FractionDigits(digits.unwrap_or(6))]
        }
        // Such as `interval year`, which drops whatever is finer.
        _ if name.starts_with("interval") => vec![Limit::Unknown],
        _ => Limit::between(source, &logical(native)),
    }
}

/// The type that `write` encodes a value as, its array type, and the catalog's name for it.
pub fn sent_as(ty: &Type) -> (Oid, Oid, &'static str) {
    use Type::*;
    match *ty {
        Bool => (16, 1000, "boolean"),
        Int { bits, signed } => match Type::signed_width(bits, signed) {
            16 => (21, 1005, "smallint"),
            32 => (23, 1007, "integer"),
            64 => (20, 1016, "bigint"),
            _ => sent_as(&Decimal(None)),
        },
        Float { bits: 32 } => (700, 1021, "real"),
        Float { .. } => (701, 1022, "double precision"),
        Decimal(_) => (1700, 1231, "numeric"),
        Bytes(_) => (17, 1001, "bytea"),
        Bits { .. } => (1562, 1563, "bit varying"),
        Date => (1082, 1182, "date"),
        Time { .. } => (1083, 1183, "time without time zone"),
        Duration { .. } => (1186, 1187, "interval"),
        Timestamp { .. } => (1114, 1115, "timestamp without time zone"),
        Instant { .. } => (1184, 1185, "timestamp with time zone"),
        Uuid => (2950, 2951, "uuid"),
        Json { verbatim: false } => (3802, 3807, "jsonb"),
        Json { .. } | Text(_) | Interval | Array(_) | Opaque | Any => (25, 1009, "text"),
    }
}

/// How a column's cells can reach their target.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Passage {
    AsTheyAre,
    AsText,
    /// As they are, then through a cast. The text of `money` depends on the server's locale.
    ByCast,
}

pub fn passage(column: &Binding) -> Passage {
    let Some(target) = &column.target else {
        return Passage::AsText;
    };
    match (sent_as(&column.ty).2, target.cast.as_str()) {
        (sent, cast) if sent == cast => Passage::AsTheyAre,
        ("bit varying", "\"bit\"") => Passage::AsTheyAre,
        ("text", "json") if !matches!(column.ty, Type::Array(_)) => Passage::AsTheyAre,
        ("text", _) if matches!(target.ty, Type::Text(_)) => Passage::AsTheyAre,
        ("numeric" | "smallint" | "integer" | "bigint", "money") => Passage::ByCast,
        _ => Passage::AsText,
    }
}
