//! What a declared type means, and what its affinity does to a value.

use sinkc_connector::database::Limit;
use sinkc_model::schema::{Type, split_native};

#[derive(PartialEq)]
enum Affinity {
    Integer,
    Text,
    None,
    Real,
    Numeric,
}

/// SQLite's own rule, in its order.
fn affinity(declared: &str) -> Affinity {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match declared.as_str() {
        _ if has(&["INT"]) => Affinity::Integer,
        _ if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
        "" | "ANY" => Affinity::None,
        _ if has(&["BLOB"]) => Affinity::None,
        _ if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
        _ => Affinity::Numeric,
    }
}

/// Declared lengths and scales are not enforced, so they say nothing about the values.
pub fn logical(declared: &str) -> Type {
    let name = split_native(declared).0.to_ascii_uppercase();
    match (affinity(declared), name.trim()) {
        (Affinity::Integer, _) => Type::int(64),
        (Affinity::Text, _) => Type::Text(None),
        (Affinity::Real, _) => Type::Float { bits: 64 },
        (Affinity::None, name) if name.contains("BLOB") => Type::Bytes(None),
        (_, "BOOL" | "BOOLEAN") => Type::Bool,
        (_, "NUMERIC" | "DECIMAL" | "NUMBER") => Type::Decimal(None),
        (_, "DATE") => Type::Date,
        (_, "TIME") => Type::Time { digits: 6 },
        (_, "DATETIME" | "TIMESTAMP") => Type::Timestamp { digits: 6 },
        (_, "TIMESTAMPTZ") => Type::Instant { digits: 6 },
        _ => Type::Any,
    }
}

pub fn limits(source: &Type, declared: &str) -> Vec<Limit> {
    use Type::*;
    let is_text = matches!(source, Text(_) | Json { .. } | Bits { .. } | Opaque | Any);
    let is_wide = match source {
        Decimal(Some(digits)) => digits.precision > 15,
        Decimal(None) | Int { bits: 64, .. } => true,
        _ => is_text,
    };
    let digits = match affinity(declared) {
        Affinity::None => return Vec::new(),
        Affinity::Text => {
            return Vec::from_iter(matches!(source, Float { .. }).then_some(Limit::Precision(15)));
        }
        _ if is_text && !logical(declared).is_number() => return vec![Limit::NoNumberSpelling],
        Affinity::Real => Some(Limit::Float { bits: 64 }),
        _ => (*source != Type::int(64)).then_some(Limit::IntegerOrDouble),
    };
    let zeros = is_text.then_some(Limit::NoLeadingZeros);
    zeros
        .into_iter()
        .chain(digits.filter(|_| is_wide))
        .collect()
}
