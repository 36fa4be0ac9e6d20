//! Logical types: what a column's values are, whichever database holds them.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Bool,
    Int {
        bits: u8,
        signed: bool,
    },
    Float {
        bits: u8,
    },
    Decimal(Option<Digits>),
    Text(Option<Length>),
    Bytes(Option<u32>),
    Bits {
        length: Option<u32>,
        varying: bool,
    },
    Date,
    /// A time of day. Here and below, `digits` counts those after the second.
    Time {
        digits: u8,
    },
    /// Hours, minutes and seconds that may be negative or pass a day, as MySQL's TIME.
    Duration {
        digits: u8,
    },
    /// What a wall clock shows, in no zone.
    Timestamp {
        digits: u8,
    },
    Instant {
        digits: u8,
    },
    /// Months, days and seconds. It travels as text.
    Interval,
    Uuid,
    /// `verbatim` JSON keeps its spacing, key order and repeated keys.
    Json {
        verbatim: bool,
    },
    /// It travels as an array literal: `{1,NULL,"a b"}`.
    Array(Box<Type>),
    /// A type that only its own database understands. It travels as text.
    Opaque,
    /// An untyped SQLite column, in which each value has a type of its own.
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digits {
    pub precision: u32,
    pub scale: i32,
}

impl Digits {
    /// The digits before the point.
    pub fn whole(self) -> i32 {
        self.precision as i32 - self.scale
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Length {
    Chars(u32),
    /// Padded with spaces to this many characters.
    Padded(u32),
    Bytes(u32),
}

impl Length {
    pub fn most_chars(self) -> u32 {
        let (Self::Chars(length) | Self::Padded(length) | Self::Bytes(length)) = self;
        length
    }

    pub fn most_bytes(self) -> u32 {
        match self {
            Self::Chars(chars) | Self::Padded(chars) => chars.saturating_mul(4),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// Splits a type as SQL spells it, `timestamp(3) with time zone`, into its words and its numbers.
pub fn split_native(native: &str) -> (String, Vec<i32>) {
    let (name, rest) = native.split_once('(').unwrap_or((native, ""));
    let (arguments, suffix) = rest.rsplit_once(')').unwrap_or((rest, ""));
    let numbers = arguments
        .split(',')
        .filter_map(|number| number.trim().parse().ok());
    (format!("{name}{suffix}"), numbers.collect())
}

impl Type {
    pub const fn int(bits: u8) -> Self {
        Self::Int { bits, signed: true }
    }

    /// The width of the narrowest signed integer, of 16 bits or more, that holds this one's values.
    pub const fn signed_width(bits: u8, signed: bool) -> u8 {
        match bits + !signed as u8 {
            ..=16 => 16,
            17..=32 => 32,
            33..=64 => 64,
            _ => 128,
        }
    }

    /// The same kind of value, with any number of digits or characters.
    pub fn unbounded(self) -> Self {
        use Type::*;
        match self {
            Decimal(_) => Decimal(None),
            Text(Some(Length::Chars(_))) => Text(None),
            Time { .. } => Time { digits: 9 },
            Duration { .. } => Duration { digits: 9 },
            Timestamp { .. } => Timestamp { digits: 9 },
            Instant { .. } => Instant { digits: 9 },
            Array(element) => Array(Box::new(element.unbounded())),
            other => other,
        }
    }

    pub fn is_binary(&self) -> bool {
        matches!(self, Self::Bytes(_) | Self::Bits { .. })
    }

    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Int { .. } | Self::Float { .. } | Self::Decimal(_)
        )
    }

    /// The digits that a value can have after the point.
    pub fn scale(&self) -> i32 {
        use Type::*;
        match self {
            Bool | Int { .. } | Date => 0,
            Decimal(Some(digits)) => digits.scale,
            Time { digits } | Duration { digits } | Timestamp { digits } | Instant { digits } => {
                i32::from(*digits)
            }
            _ => i32::MAX,
        }
    }
}
