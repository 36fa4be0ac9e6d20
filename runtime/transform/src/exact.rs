//! Decimals to compute with. The libraries for this either allocate, or round in silence past 28 digits.

use std::cmp::Ordering;

use sinkc_model::value::Decimal;

use crate::{Halt, Sql, unfit};

pub const MOST_DIGITS: u32 = 38;
const LIMIT: u128 = 10_u128.pow(MOST_DIGITS);
const POWERS: [i128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// `units` over ten to the power of `scale`.
#[derive(Debug, Clone, Copy)]
pub struct Exact {
    pub units: i128,
    pub scale: u32,
}

#[cold]
fn overflow() -> Halt {
    unfit(format_args!(
        "overflow: a computed decimal has at most {MOST_DIGITS} digits"
    ))
}

#[inline]
fn product(one: i128, other: i128) -> Option<i128> {
    // Most fit 64 bits, and then cannot overflow.
    match (i64::try_from(one), i64::try_from(other)) {
        (Ok(one), Ok(other)) => Some(i128::from(one) * i128::from(other)),
        _ => one.checked_mul(other),
    }
}

#[inline]
fn shifted(units: i128, digits: u32) -> Option<i128> {
    match (units, digits) {
        (0, _) | (_, 0) => Some(units),
        _ => product(units, *POWERS.get(digits as usize)?),
    }
}

impl Exact {
    /// The places of a quotient, unless an operand has more.
    pub const QUOTIENT_SCALE: u32 = 16;

    pub const fn new(units: i128, scale: u32) -> Self {
        Self { units, scale }
    }

    #[inline]
    fn checked(units: Option<i128>, scale: u32) -> Option<Self> {
        let units = units.filter(|units| units.unsigned_abs() < LIMIT)?;
        Some(Self { units, scale })
    }

    #[inline(always)]
    pub fn of(decimal: Decimal<'_>) -> Sql<Self> {
        match decimal.small_units() {
            Some((units, scale)) => Ok(Self::new(units.into(), scale.into())),
            None => Self::of_any(decimal),
        }
    }

    fn of_any(decimal: Decimal<'_>) -> Sql<Self> {
        if !decimal.is_finite() {
            return Err(unfit(
                "a decimal that is NaN or infinite cannot be computed with",
            ));
        }
        let (units, scale) = decimal.units().ok_or_else(overflow)?;
        Self::checked(Some(units), scale).ok_or_else(overflow)
    }

    /// Without the zeros at the end of its fraction.
    #[cold]
    fn trimmed(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self = Self::new(self.units / 10, self.scale - 1);
        }
        self
    }

    /// Zeros at the end are no reason to overflow.
    #[inline(always)]
    fn combine(self, other: Self, operation: impl Fn(Self, Self) -> Option<Self>) -> Sql<Self> {
        let again = || operation(self.trimmed(), other.trimmed());
        operation(self, other).or_else(again).ok_or_else(overflow)
    }

    #[inline]
    fn aligned(self, other: Self) -> Option<(i128, i128, u32)> {
        let scale = self.scale.max(other.scale);
        Some((
            shifted(self.units, scale - self.scale)?,
            shifted(other.units, scale - other.scale)?,
            scale,
        ))
    }

    #[inline]
    pub fn plus(self, other: Self) -> Sql<Self> {
        self.combine(other, |one, other| {
            let (one, other, scale) = one.aligned(other)?;
            Self::checked(one.checked_add(other), scale)
        })
    }

    #[inline]
    pub fn times(self, other: Self) -> Sql<Self> {
        self.combine(other, |one, other| {
            Self::checked(product(one.units, other.units), one.scale + other.scale)
        })
    }

    /// `other` is not zero. A half is rounded away from zero.
    pub fn over(self, other: Self) -> Sql<Self> {
        let scale = Self::QUOTIENT_SCALE.max(self.scale).max(other.scale);
        self.combine(other, |one, other| {
            let (divisor, mut left) = (other.units.abs(), scale + other.scale - one.scale);
            let (mut units, mut rest) = (one.units.abs() / divisor, one.units.abs() % divisor);
            // Long division, by as many digits at a time as fit.
            while left > 0 {
                let step = left.min((37 - divisor.ilog10()).max(1));
                let part = shifted(rest, step)?;
                units = shifted(units, step)?.checked_add(part / divisor)?;
                (rest, left) = (part % divisor, left - step);
            }
            let units = units.checked_add(i128::from(rest >= divisor - rest))?;
            Self::checked(
                Some(units * one.units.signum() * other.units.signum()),
                scale,
            )
        })
    }

    /// `other` is not zero.
    pub fn modulo(self, other: Self) -> Sql<Self> {
        self.combine(other, |one, other| {
            let (one, other, scale) = one.aligned(other)?;
            Some(Self::new(one % other, scale))
        })
    }

    /// To at most so many places, which may be fewer than none. `step` says, from what is cut off and
    /// from the last unit that is kept, whether to go one unit away from zero.
    #[inline]
    pub fn cut(self, places: i64, step: impl Fn(i128, i128) -> bool) -> Sql<Self> {
        if places >= self.scale.into() {
            return Ok(self);
        }
        let places = places.max(-40);
        let unit = POWERS.get((i64::from(self.scale) - places) as usize);
        let unit = unit.copied().unwrap_or(i128::MAX);
        let (kept, rest) = match (i64::try_from(self.units), i64::try_from(unit)) {
            (Ok(units), Ok(unit)) => ((units / unit).into(), (units % unit).into()),
            _ => (self.units / unit, self.units % unit),
        };
        let too_small = unit == i128::MAX && places < 0;
        let kept = kept
            + if !too_small && step(rest, unit) {
                self.units.signum()
            } else {
                0
            };
        Self::checked(shifted(kept, (-places).max(0) as u32), places.max(0) as u32)
            .ok_or_else(overflow)
    }

    #[inline]
    pub fn rounded(self, places: i64) -> Sql<Self> {
        self.cut(places, |rest, unit| {
            unit < i128::MAX && rest.abs() >= unit / 2 && rest != 0
        })
    }

    /// As a column of this precision and scale holds it.
    pub fn fitted(self, precision: u32, scale: u32) -> Sql<Self> {
        let rounded = self.rounded(scale.into())?;
        let units = shifted(rounded.units, scale - rounded.scale);
        let fits = |units: &i128| units.abs() < POWERS[precision.min(MOST_DIGITS) as usize];
        let too_large = || {
            unfit(format_args!(
                "overflow: {self} does not fit decimal({precision},{scale})"
            ))
        };
        Ok(Self::new(units.filter(fits).ok_or_else(too_large)?, scale))
    }

    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        Decimal::write_units(self.units, self.scale as usize, out);
    }

    pub fn to_float(self) -> f64 {
        // Both are then exact, so that their quotient is the nearest float.
        if self.units.unsigned_abs() < 1 << 53 && self.scale <= 22 {
            return self.units as f64 / POWERS[self.scale as usize] as f64;
        }
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// The shortest decimal that reads as this float.
    pub fn of_float(value: impl std::fmt::Display) -> Sql<Self> {
        let text = value.to_string();
        Self::of(Decimal::parse(text.as_bytes())?)
    }
}

impl std::fmt::Display for Exact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Exact {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(match self.aligned(*other) {
            Some((one, other, _)) => one.cmp(&other),
            // The one with the smaller scale overflowed, and so is the further from zero.
            None if self.scale < other.scale => self.units.cmp(&0),
            None => 0.cmp(&other.units),
        })
    }
}
