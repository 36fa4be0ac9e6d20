//! Dates and times. Calendar libraries stop at year 9999 and refuse MySQL's zero dates, and both
//! must pass through unchanged.

use std::fmt;

use super::Unfit;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;
/// From 0000-03-01, where a 400-year cycle starts, to 1970-01-01.
const DAYS_BEFORE_EPOCH: i64 = 719_468;
const DAYS_PER_CYCLE: i64 = 146_097;
/// From January on: the days since March 1 at its start, and its length in a common year.
#[rustfmt::skip]
const MONTHS: [(u16, u8); 12] = [
    (306, 31), (337, 28), (0, 31), (31, 30), (61, 31), (92, 30),
    (122, 31), (153, 31), (184, 30), (214, 31), (245, 30), (275, 31),
];

/// A proleptic Gregorian date, in which year 0 is 1 BC. It may be one that no calendar has, such
/// as `0000-00-00`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

impl Date {
    pub const ZERO: Self = Self {
        year: 0,
        month: 0,
        day: 0,
    };
    pub const INFINITY: Self = Self {
        year: i32::MAX,
        month: 0,
        day: 0,
    };
    pub const MINUS_INFINITY: Self = Self {
        year: i32::MIN,
        month: 0,
        day: 0,
    };

    #[inline]
    pub fn from_unix_days(days: i64) -> Self {
        let days = days + DAYS_BEFORE_EPOCH;
        let (cycle, day) = (
            days.div_euclid(DAYS_PER_CYCLE),
            days.rem_euclid(DAYS_PER_CYCLE) as u32,
        );
        // In quarters of a day, all centuries have one length, and so have all years of one.
        let quarters = 4 * day + 3;
        let (century, quarters) = (quarters / 146_097, (quarters % 146_097) | 3);
        let (year, day) = (100 * century + quarters / 1461, quarters % 1461 / 4);
        let from_march = (5 * day + 2) / 153;
        let is_next_year = from_march >= 10;
        Self {
            year: (cycle * 400 + i64::from(year + u32::from(is_next_year))) as i32,
            month: (from_march + 3 - 12 * u32::from(is_next_year)) as u8,
            day: (day - (153 * from_march + 2) / 5 + 1) as u8,
        }
    }

    /// `None` unless the calendar has this date.
    #[inline]
    pub fn unix_days(self) -> Option<i64> {
        let (since_march, length) = *MONTHS.get(usize::from(self.month).wrapping_sub(1))?;
        let is_leap = || self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0);
        if !(1..=length).contains(&self.day) && ((self.month, self.day) != (2, 29) || !is_leap()) {
            return None;
        }
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let (leaps, centuries) = (year >> 2, (year >> 2).div_euclid(25));
        let day = i64::from(since_march) + i64::from(self.day) - 1;
        Some(365 * year + leaps - centuries + (centuries >> 2) + day - DAYS_BEFORE_EPOCH)
    }

    #[inline(always)]
    fn plus(self, days: i64) -> Option<Self> {
        let later = i32::try_from(self.unix_days()?.checked_add(days)?).ok()?;
        Some(match i64::from(self.day) + days {
            // Every month has these.
            day @ 1..=28 => Self {
                day: day as u8,
                ..self
            },
            _ => Self::from_unix_days(later.into()),
        })
    }

    /// From 1 for Monday to 7.
    pub fn weekday(self) -> Option<i64> {
        Some((self.unix_days()? + 3).rem_euclid(7) + 1)
    }

    pub fn day_of_year(self) -> Option<i64> {
        let first = Self {
            month: 1,
            day: 1,
            ..self
        };
        Some(self.unix_days()? - first.unix_days()? + 1)
    }

    #[inline]
    pub fn is_infinite(self) -> bool {
        self == Self::INFINITY || self == Self::MINUS_INFINITY
    }

    /// Writes the date, then whatever `rest` adds, then the era if it is BC.
    fn write_around(self, out: &mut Vec<u8>, rest: impl FnOnce(&mut Vec<u8>)) {
        if self.is_infinite() {
            return out.extend_from_slice(if self.year < 0 {
                b"-infinity"
            } else {
                b"infinity"
            });
        }
        let before_christ = self.year < 0 || self.year == 0 && self.unix_days().is_some();
        let year = i64::from(self.year);
        write_padded(if before_christ { 1 - year } else { year }, 4, out);
        for part in [self.month, self.day] {
            write_part(b'-', part.into(), out);
        }
        rest(out);
        if before_christ {
            out.extend_from_slice(b" BC");
        }
    }

    pub fn write(self, out: &mut Vec<u8>) {
        self.write_around(out, |_| {});
    }

    /// Reads `2024-01-31`, if the calendar has it.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, before_christ) = without_era(text);
        Self::parse_in_era(text, before_christ)
    }

    fn parse_in_era(text: &str, before_christ: bool) -> Option<Self> {
        match text {
            "infinity" => return Some(Self::INFINITY),
            "-infinity" => return Some(Self::MINUS_INFINITY),
            _ => {}
        }
        let (year, rest) = cut(text, b"-").filter(|(year, _)| year.len() >= 4)?;
        let (month, day) = cut(rest, b"-")?;
        let year = i32::try_from(digits(year)?).ok()?;
        let date = Self {
            year: if before_christ { 1 - year } else { year },
            month: digits(month)?.try_into().ok()?,
            day: digits(day)?.try_into().ok()?,
        };
        date.unix_days().map(|_| date)
    }
}

/// A time of day, or a signed span of hours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    pub nanos: i64,
}

impl Time {
    pub const MIDNIGHT: Self = Self { nanos: 0 };

    #[inline]
    pub fn from_micros(micros: i64) -> Self {
        Self {
            nanos: micros.saturating_mul(1000),
        }
    }

    /// Servers round what is finer than a microsecond, so that is refused.
    #[inline]
    pub fn micros(self) -> Result<i64, Unfit> {
        let too_fine = || Unfit::new(format_args!("{self} is finer than a microsecond"));
        (self.nanos % 1000 == 0)
            .then_some(self.nanos / 1000)
            .ok_or_else(too_fine)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        if self.nanos < 0 {
            out.push(b'-');
        }
        let (seconds, fraction) = (
            (self.nanos / NANOS_PER_SECOND).abs(),
            (self.nanos % NANOS_PER_SECOND).abs(),
        );
        write_padded(seconds / 3600, 2, out);
        for part in [seconds / 60 % 60, seconds % 60] {
            write_part(b':', part, out);
        }
        if fraction != 0 {
            out.push(b'.');
            write_padded(fraction, 9, out);
            while out.last() == Some(&b'0') {
                out.pop();
            }
        }
    }

    /// Reads `12:30`, `12:30:59.5` or `-400:00:01`.
    pub fn parse(text: &str) -> Option<Self> {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
        let (hours, rest) = cut(text, b":")?;
        let (minutes, rest) = cut(rest, b":").unwrap_or((rest, "0"));
        let (seconds, fraction) = cut(rest, b".").unwrap_or((rest, "0"));
        let sixty = |text| digits(text).filter(|part| *part < 60);
        let hours = digits(hours).filter(|hours| *hours < 1_000_000)?;
        let seconds = hours * 3600 + sixty(minutes)? * 60 + sixty(seconds)?;
        let unit = 10_i64.pow(9_u32.checked_sub(fraction.len() as u32)?);
        Some(Self {
            nanos: sign * (seconds * NANOS_PER_SECOND + digits(fraction)? * unit),
        })
    }

    /// From 00:00:00 to 24:00:00.
    pub fn is_time_of_day(self) -> bool {
        (0..=NANOS_PER_DAY).contains(&self.nanos)
    }
}

/// A date and a time of day. For an instant, they are those of UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    pub date: Date,
    pub time: Time,
}

impl Timestamp {
    pub const fn midnight(date: Date) -> Self {
        Self {
            date,
            time: Time::MIDNIGHT,
        }
    }

    /// The time `micros` after the start of the given day since 1970.
    #[inline]
    pub fn after(unix_days: i64, micros: i64) -> Self {
        const DAY: i64 = NANOS_PER_DAY / 1000;
        Self {
            date: Date::from_unix_days(unix_days + micros.div_euclid(DAY)),
            time: Time::from_micros(micros.rem_euclid(DAY)),
        }
    }

    /// `None` if the calendar lacks its date, or the result is past any year.
    #[inline(always)]
    pub fn plus(self, nanos: i128) -> Option<Self> {
        let (nanos, day) = (
            nanos.checked_add(self.time.nanos.into())?,
            i128::from(NANOS_PER_DAY),
        );
        // Most fit 64 bits, with which division is quick.
        let days = i64::try_from(nanos).map_or_else(
            |_| nanos.div_euclid(day),
            |nanos| nanos.div_euclid(NANOS_PER_DAY).into(),
        );
        let nanos = nanos.wrapping_sub(days.wrapping_mul(day)) as i64;
        Some(Self {
            date: self.date.plus(days.try_into().ok()?)?,
            time: Time { nanos },
        })
    }

    /// As RFC 3339 writes a time in UTC.
    pub fn rfc3339(self) -> String {
        self.to_string().replacen(' ', "T", 1) + "Z"
    }

    pub fn now() -> Self {
        let since = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self::after(0, since.as_micros() as i64)
    }

    /// `zone` follows the time, as in `+00:00`.
    pub fn write(self, zone: &str, out: &mut Vec<u8>) {
        self.date.write_around(out, |out| {
            out.push(b' ');
            self.time.write(out);
            out.extend_from_slice(zone.as_bytes());
        });
    }

    /// Reads a date, then optionally a space or `T` and a time. One with `Z` or an offset is moved
    /// to UTC, and the flag says so.
    pub fn parse(text: &str) -> Option<(Self, bool)> {
        let (text, before_christ) = without_era(text);
        let Some((date, rest)) = cut(text, b" T") else {
            return Some((
                Self::midnight(Date::parse_in_era(text, before_christ)?),
                false,
            ));
        };
        let (time, zone) = rest.split_at(find(rest, b"Z+-").unwrap_or(rest.len()));
        let offset = match zone.trim_start_matches('+') {
            "" | "Z" => 0,
            offset if offset.contains(':') => Time::parse(offset)?.nanos,
            offset => {
                let (sign, own) = offset
                    .strip_prefix('-')
                    .map_or((1, offset), |own| (-1, own));
                let minutes = match (own.len(), digits(own)?) {
                    (1 | 2, hours) => 60 * hours,
                    (4, both) if both % 100 < 60 => both / 100 * 60 + both % 100,
                    _ => return None,
                };
                sign * minutes * 60 * NANOS_PER_SECOND
            }
        };
        let offset = Some(offset).filter(|offset| offset.abs() < NANOS_PER_DAY)?;
        let time = Time::parse(time.trim_end()).filter(|time| time.is_time_of_day())?;
        let nanos = time.nanos - offset;
        let date = Date::parse_in_era(date, before_christ).filter(|date| !date.is_infinite())?;
        let date = match nanos.div_euclid(NANOS_PER_DAY) {
            0 => date,
            days => Date::from_unix_days(date.unix_days()? + days),
        };
        Some((
            Self {
                date,
                time: Time {
                    nanos: nanos.rem_euclid(NANOS_PER_DAY),
                },
            },
            !zone.is_empty(),
        ))
    }
}

fn without_era(text: &str) -> (&str, bool) {
    text.strip_suffix(" BC")
        .map_or((text, false), |text| (text, true))
}

fn digits(text: &str) -> Option<i64> {
    let push = |sum: i64, byte: u8| {
        let digit = Some(byte.wrapping_sub(b'0')).filter(|digit| *digit < 10)?;
        sum.checked_mul(10)?.checked_add(digit.into())
    };
    text.bytes().try_fold(0, push).filter(|_| !text.is_empty())
}

/// For a few bytes, this is quicker than the searches of `str`. The marks are ASCII.
#[inline]
fn find<const N: usize>(text: &str, marks: &[u8; N]) -> Option<usize> {
    text.bytes()
        .position(|byte| marks.iter().fold(false, |is, mark| is | (*mark == byte)))
}

#[inline]
fn cut<'a, const N: usize>(text: &'a str, marks: &[u8; N]) -> Option<(&'a str, &'a str)> {
    find(text, marks).map(|at| (&text[..at], &text[at + 1..]))
}

#[inline]
fn write_part(mark: u8, part: i64, out: &mut Vec<u8>) {
    match part {
        0..100 => out.extend_from_slice(&[mark, b'0' + part as u8 / 10, b'0' + part as u8 % 10]),
        _ => {
            out.push(mark);
            write_padded(part, 2, out);
        }
    }
}

pub(super) fn write_padded(number: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

fn show(f: &mut fmt::Formatter<'_>, write: impl FnOnce(&mut Vec<u8>)) -> fmt::Result {
    let mut text = Vec::new();
    write(&mut text);
    f.write_str(&String::from_utf8_lossy(&text))
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |out| self.write(out))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |out| self.write(out))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |out| self.write("", out))
    }
}
