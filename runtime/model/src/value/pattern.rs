//! Java's patterns for dates and times, such as `dd/MM/yyyy HH:mm`, in English.

use std::ops::Range;

use super::temporal::write_padded;
use super::{Date, NANOS_PER_SECOND, Time, Timestamp, Unfit};

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December",
];
#[rustfmt::skip]
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const LETTERS: &str = "yuMdDEHhamsSXxZ";

#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    /// Where each piece is in the text, and whether it is a field.
    parts: Vec<(Range<usize>, bool)>,
}

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text(&'a str),
    /// A letter, and how often it is repeated.
    Field(u8, usize),
}

impl Piece<'_> {
    fn is_number(self) -> bool {
        matches!(
            self,
            Self::Field(b'M', ..3)
                | Self::Field(
                    b'y' | b'u' | b'd' | b'D' | b'H' | b'h' | b'm' | b's' | b'S',
                    _
                )
        )
    }
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Unfit> {
        let pattern = Self::split(text);
        let is_unknown = |piece: &Piece| match *piece {
            Piece::Field(letter, count) => !LETTERS.contains(char::from(letter)) || count > 9,
            Piece::Text(_) => false,
        };
        let unknown = pattern.pieces().find(is_unknown);
        let reason = match unknown {
            Some(Piece::Field(b'Y', _)) => "`Y` is the year of a week; write `yyyy`".to_owned(),
            Some(Piece::Field(letter, count)) => format!(
                "`{}` is not supported. The letters are {LETTERS}; put other text in single quotes",
                char::from(letter).to_string().repeat(count)
            ),
            _ if text.matches('\'').count() % 2 == 1 => "a quote is not closed".to_owned(),
            _ => return Ok(pattern),
        };
        Err(Unfit::new(format_args!(
            "in the pattern {text:?}, {reason}"
        )))
    }

    /// The same, for one that leaves no doubt about what it reads.
    pub fn for_reading(text: &str) -> Result<Self, Unfit> {
        let pattern = Self::new(text)?;
        let reason = match () {
            () if pattern.has("h") && !pattern.has("a") => {
                "`h` needs `a` for AM and PM; `H` counts to 23"
            }
            () if pattern.has("D") => "`D` is the day of the year; write `dd`",
            () if pattern.has("m") && !pattern.has("Hh") => "`m` is the minute; the month is `MM`",
            () if pattern.has_date() && !(pattern.has("yu") && pattern.has("M")) => {
                "a date needs `yyyy` and `MM`"
            }
            () if !pattern.has_date() && !pattern.has_time() => {
                "there is neither a date nor a time"
            }
            () => return Ok(pattern),
        };
        Err(Unfit::new(format_args!(
            "in the pattern {text:?}, {reason}"
        )))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn has_date(&self) -> bool {
        self.has("yuMdDE")
    }

    pub fn has_time(&self) -> bool {
        self.has("HhamsS")
    }

    pub fn has_zone(&self) -> bool {
        self.has("XxZ")
    }

    fn has(&self, letters: &str) -> bool {
        self.pieces().any(|piece| matches!(piece, Piece::Field(letter, _) if letters.as_bytes().contains(&letter)))
    }

    fn split(text: &str) -> Self {
        let (mut at, mut is_quoted, mut parts) = (0, false, Vec::new());
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let (shown, length, is_field) = match first {
                '\'' if rest.starts_with("''") => (1, 2, false),
                '\'' => {
                    is_quoted = !is_quoted;
                    (0, 1, false)
                }
                'a'..='z' | 'A'..='Z' | '[' | ']' if !is_quoted => {
                    let count = rest.len() - rest.trim_start_matches(first).len();
                    (count, count, true)
                }
                _ => (first.len_utf8(), first.len_utf8(), false),
            };
            parts.push((at..at + shown, is_field));
            at += length;
        }
        Self {
            text: text.to_owned(),
            parts,
        }
    }

    fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        self.parts.iter().map(|(range, is_field)| match is_field {
            true => Piece::Field(self.text.as_bytes()[range.start], range.len()),
            false => Piece::Text(&self.text[range.clone()]),
        })
    }

    /// The zone is that of UTC. `None` if the calendar lacks the date.
    pub fn write(&self, Timestamp { date, time }: Timestamp, out: &mut Vec<u8>) -> Option<()> {
        let (seconds, weekday) = (time.nanos / NANOS_PER_SECOND, date.weekday()?);
        let named = |name: &'static str, count| if count > 3 { name } else { &name[..3] };
        for piece in self.pieces() {
            let text = match piece {
                Piece::Text(text) => text,
                Piece::Field(letter, count) if piece.is_number() => {
                    let number = match letter {
                        b'y' | b'u' if count == 2 => date.year.rem_euclid(100).into(),
                        b'y' | b'u' => date.year.into(),
                        b'M' => date.month.into(),
                        b'd' => date.day.into(),
                        b'D' => date.day_of_year()?,
                        b'H' => seconds / 3600,
                        b'h' => (seconds / 3600 + 11) % 12 + 1,
                        b'm' => seconds / 60 % 60,
                        b's' => seconds % 60,
                        _ => time.nanos % NANOS_PER_SECOND / 10_i64.pow(9 - count as u32),
                    };
                    write_padded(number, count, out);
                    continue;
                }
                Piece::Field(b'M', count) => named(MONTHS[usize::from(date.month) - 1], count),
                Piece::Field(b'E', count) => named(WEEKDAYS[weekday as usize - 1], count),
                Piece::Field(b'a', _) => ["AM", "PM"][usize::from(seconds >= 12 * 3600)],
                Piece::Field(b'X', _) => "Z",
                Piece::Field(b'x', 1) => "+00",
                Piece::Field(b'x', 3) => "+00:00",
                Piece::Field(..) => "+0000",
            };
            out.extend_from_slice(text.as_bytes());
        }
        Some(())
    }

    /// A time with an offset is moved to UTC. What the pattern lacks is that of 1970-01-01 00:00.
    pub fn read(&self, mut text: &str) -> Option<Timestamp> {
        let [mut year, mut month, mut day, mut hour] = [1970, 1, 1, 0];
        let (mut nanos, mut offset, mut weekday) = (0, 0, None);
        let (mut half, mut has_short_hour) = (0, false);
        let mut pieces = self.pieces().peekable();
        while let Some(piece) = pieces.next() {
            let (letter, count) = match piece {
                Piece::Field(letter, count) => (letter, count),
                Piece::Text(own) => {
                    text = text.strip_prefix(own)?;
                    continue;
                }
            };
            let (least, most) = match letter {
                b'y' | b'u' if count == 2 => (2, 2),
                b'y' | b'u' => (4, 4),
                _ if pieces.peek().is_some_and(|next| next.is_number()) => (count, count),
                b'S' => (1, 9),
                _ => (1, 2),
            };
            let width = text
                .bytes()
                .take(most)
                .take_while(u8::is_ascii_digit)
                .count();
            let mut number = 0;
            if piece.is_number() {
                number = text[..width].parse().ok().filter(|_| width >= least)?;
                text = &text[width..];
            }
            match letter {
                b'y' | b'u' => year = number + if count == 2 { 2000 } else { 0 },
                b'M' if count > 2 => month = take_name(&mut text, &MONTHS)?,
                b'M' => month = number,
                b'd' => day = number,
                b'E' => weekday = Some(take_name(&mut text, &WEEKDAYS)?),
                b'a' => half = 12 * (take_name(&mut text, &["AM", "PM"])? - 1),
                b'H' if number < 24 => hour = number,
                b'h' if (1..=12).contains(&number) => (hour, has_short_hour) = (number % 12, true),
                b'm' if number < 60 => nanos += 60 * number * NANOS_PER_SECOND,
                b's' if number < 60 => nanos += number * NANOS_PER_SECOND,
                b'S' => nanos += number * 10_i64.pow(9 - width as u32),
                b'X' | b'x' | b'Z' => offset = take_offset(&mut text)?,
                _ => return None,
            }
        }
        hour += if has_short_hour { half } else { 0 };
        let date = Date {
            year: year as i32,
            month: month as u8,
            day: day as u8,
        };
        let time = Time {
            nanos: nanos + hour * 3600 * NANOS_PER_SECOND,
        };
        let agrees = weekday.is_none_or(|day| date.weekday() == Some(day))
            && (!self.has("a") || hour / 12 == half / 12);
        Timestamp { date, time }
            .plus((-offset).into())
            .filter(|_| text.is_empty() && agrees)
    }
}

/// Takes a whole name or its first three letters, and counts from 1.
fn take_name(text: &mut &str, names: &[&str]) -> Option<i64> {
    let length = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let word;
    (word, *text) = text.split_at(length);
    let is_it = |name: &&str| {
        name.eq_ignore_ascii_case(word)
            || name
                .get(..3)
                .is_some_and(|short| short.eq_ignore_ascii_case(word))
    };
    Some(names.iter().position(is_it)? as i64 + 1)
}

/// Takes `Z`, `+01`, `+0130` or `-01:30`, in nanoseconds.
fn take_offset(text: &mut &str) -> Option<i64> {
    if let Some(rest) = text.strip_prefix('Z') {
        *text = rest;
        return Some(0);
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let two = |text: &str| {
        text.get(..2)
            .filter(|two| two.bytes().all(|byte| byte.is_ascii_digit()))?
            .parse::<i64>()
            .ok()
    };
    let rest = text.strip_prefix(['+', '-'])?;
    let hours = two(rest).filter(|hours| *hours <= 18)?;
    *text = &rest[2..];
    let rest = text.strip_prefix(':').unwrap_or(text);
    let minutes = two(rest)
        .filter(|minutes| *minutes < 60)
        .inspect(|_| *text = &rest[2..]);
    Some(sign * (hours * 60 + minutes.unwrap_or(0)) * 60 * NANOS_PER_SECOND)
}
