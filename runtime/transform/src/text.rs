//! Functions on text. Positions count characters, from 1.

use std::iter::{once, repeat_n};

use sinkc_model::value::Unfit;
use sinkc_model::value::text::encode;

use crate::{Scope, Sql, given, unfit};

fn count(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

/// After so many characters, or at the end.
#[inline]
pub(crate) fn split(text: &str, chars: i64) -> (&str, &str) {
    let least = count(chars).min(text.len());
    if least == text.len() || text.as_bytes()[..least].is_ascii() {
        return text.split_at(least);
    }
    let at = text.char_indices().nth(least);
    text.split_at(at.map_or(text.len(), |(at, _)| at))
}

pub fn ascii(text: &str) -> Sql<i64> {
    Ok(u32::from(given(text.chars().next())?).into())
}

pub fn character<'a>(scope: &'a Scope<'_>, code: i64) -> Sql<&'a str> {
    let found = u32::try_from(code).ok().and_then(char::from_u32);
    scope.collect([found.ok_or_else(|| unfit(format_args!("{code} is no character")))?])
}

#[inline]
pub fn length(text: &str) -> Sql<i64> {
    Ok(text.chars().count() as i64)
}

pub fn octet_length(value: impl AsRef<[u8]>) -> Sql<i64> {
    Ok(value.as_ref().len() as i64)
}

pub fn bit_length(value: impl AsRef<[u8]>) -> Sql<i64> {
    Ok(8 * octet_length(value)?)
}

#[inline]
pub fn append<'a>(scope: &'a Scope<'_>, parts: &[&str]) -> Sql<&'a str> {
    scope.join(parts.iter().copied())
}

#[inline]
pub fn concat<'a>(scope: &'a Scope<'_>, parts: &[Option<&str>]) -> Sql<&'a str> {
    scope.join(parts.iter().flatten().copied())
}

pub fn concat_with<'a>(
    scope: &'a Scope<'_>,
    separator: Option<&str>,
    parts: &[Option<&str>],
) -> Sql<&'a str> {
    let separated = parts
        .iter()
        .flatten()
        .flat_map(|part| [separator.unwrap_or_default(), part]);
    scope.join(separated.skip(1))
}

/// Four hexadecimal digits for each UTF-16 unit.
pub fn text_to_hex<'a>(scope: &'a Scope<'_>, text: &str) -> Sql<&'a str> {
    scope.text(|out| {
        Ok(text
            .encode_utf16()
            .try_for_each(|unit| encode::hex(&unit.to_be_bytes(), out))?)
    })
}

pub fn bytes_to_hex<'a>(scope: &'a Scope<'_>, bytes: &[u8]) -> Sql<&'a str> {
    scope.text(|out| Ok(encode::hex(bytes, out)?))
}

pub fn hex_to_text<'a>(scope: &'a Scope<'_>, hex: &str) -> Sql<&'a str> {
    let unit = |digits: &[u8]| {
        let digits = str::from_utf8(digits)
            .ok()
            .filter(|own| own.len() == 4 && !own.starts_with('+'));
        u16::from_str_radix(digits?, 16).ok()
    };
    let units: Option<Vec<_>> = hex.as_bytes().chunks(4).map(unit).collect();
    let text = units.and_then(|units| String::from_utf16(&units).ok());
    let expected = "four hexadecimal digits for each character";
    scope.join([&*text.ok_or_else(|| Unfit::not_a(expected, hex.as_bytes()))?])
}

pub fn insert<'a>(
    scope: &'a Scope<'_>,
    text: &'a str,
    start: i64,
    removed: i64,
    added: &str,
) -> Sql<&'a str> {
    if start < 1 || removed < 0 || start > length(text)? + 1 {
        return Ok(text);
    }
    let (before, rest) = split(text, start - 1);
    scope.join([before, added, split(rest, removed).1])
}

#[inline]
pub fn lower<'a>(scope: &'a Scope<'_>, text: &str) -> Sql<&'a str> {
    recase(scope, text, str::make_ascii_lowercase, str::to_lowercase)
}

#[inline]
pub fn upper<'a>(scope: &'a Scope<'_>, text: &str) -> Sql<&'a str> {
    recase(scope, text, str::make_ascii_uppercase, str::to_uppercase)
}

#[inline]
fn recase<'a>(
    scope: &'a Scope<'_>,
    text: &str,
    ascii: impl Fn(&mut str),
    other: fn(&str) -> String,
) -> Sql<&'a str> {
    if !text.is_ascii() {
        return scope.join([&*other(text)]);
    }
    let copy = scope.copy(text)?;
    ascii(copy);
    Ok(copy)
}

#[inline]
pub fn left(text: &str, chars: i64) -> Sql<&str> {
    Ok(split(text, chars).0)
}

pub fn right(text: &str, chars: i64) -> Sql<&str> {
    Ok(split(text, length(text)? - chars.max(0)).1)
}

/// A negative start counts from the end, and searches backwards.
pub fn locate(sought: &str, text: &str, start: i64) -> Sql<i64> {
    let found = if start < 0 {
        let end = length(text)?.saturating_add(start);
        let before = split(text, end.saturating_add(length(sought)?)).0;
        before.rfind(sought).filter(|_| end >= 0)
    } else {
        let (before, rest) = split(text, start - 1);
        rest.find(sought).map(|at| before.len() + at)
    };
    found.map_or(Ok(0), |at| Ok(length(&text[..at])? + 1))
}

pub fn locate_in(text: &str, sought: &str, start: i64) -> Sql<i64> {
    locate(sought, text, start)
}

/// The text cut to the width, and what fills the rest.
fn padded<'a>(scope: &'a Scope<'_>, text: &'a str, width: i64, filler: &str) -> Sql<[&'a str; 2]> {
    let text = left(text, width)?;
    let missing = count(width) - text.chars().count();
    scope.has_room(missing)?;
    Ok([text, scope.collect(filler.chars().cycle().take(missing))?])
}

pub fn pad_left<'a>(scope: &'a Scope<'_>, text: &'a str, width: i64, filler: &str) -> Sql<&'a str> {
    scope.join(padded(scope, text, width, filler)?.into_iter().rev())
}

pub fn pad_right<'a>(
    scope: &'a Scope<'_>,
    text: &'a str,
    width: i64,
    filler: &str,
) -> Sql<&'a str> {
    scope.join(padded(scope, text, width, filler)?)
}

pub fn trim_left<'a>(text: &'a str, chars: &str) -> Sql<&'a str> {
    Ok(text.trim_start_matches(|c| chars.contains(c)))
}

pub fn trim_right<'a>(text: &'a str, chars: &str) -> Sql<&'a str> {
    Ok(text.trim_end_matches(|c| chars.contains(c)))
}

pub fn trim<'a>(text: &'a str, chars: &str) -> Sql<&'a str> {
    trim_left(trim_right(text, chars)?, chars)
}

pub fn repeat<'a>(scope: &'a Scope<'_>, text: &str, times: i64) -> Sql<&'a str> {
    let times = if text.is_empty() { 0 } else { count(times) };
    scope.has_room(text.len().saturating_mul(times))?;
    scope.join(repeat_n(text, times))
}

pub fn space<'a>(scope: &'a Scope<'_>, times: i64) -> Sql<&'a str> {
    repeat(scope, " ", times)
}

pub fn replace<'a>(scope: &'a Scope<'_>, text: &'a str, old: &str, new: &str) -> Sql<&'a str> {
    if old.is_empty() {
        return Ok(text);
    }
    scope.join(text.split(old).flat_map(|part| [new, part]).skip(1))
}

pub fn soundex<'a>(scope: &'a Scope<'_>, text: &str) -> Sql<&'a str> {
    // For A to Z. A vowel parts two equal sounds, and H and W do not.
    const SOUNDS: &[u8; 26] = b"0123012-02245501262301-202";
    let sound = |letter: u8| SOUNDS[usize::from(letter - b'A')];
    let mut letters = text
        .bytes()
        .filter(u8::is_ascii_alphabetic)
        .map(|letter| letter.to_ascii_uppercase());
    let first = letters.next();
    let mut last = first.map(sound);
    let is_new = |own: &u8| *own != b'-' && last.replace(*own) != Some(*own) && *own != b'0';
    let code = once(first.unwrap_or(b'0')).chain(letters.map(sound).filter(is_new));
    scope.collect(code.chain(*b"000").take(4).map(char::from))
}

/// A negative start counts from the end.
#[inline]
pub fn substring(text: &str, start: i64, chars: i64) -> Sql<&str> {
    let start = match start {
        ..0 => length(text)? + 1 + start,
        _ => start.max(1),
    };
    let outside = 1_i64.saturating_sub(start).max(0);
    left(
        split(text, start.saturating_sub(1)).1,
        chars.saturating_sub(outside),
    )
}

/// A character without a counterpart is removed.
pub fn translate<'a>(scope: &'a Scope<'_>, text: &str, from: &str, to: &str) -> Sql<&'a str> {
    let translated = |c| match from.chars().position(|own| own == c) {
        Some(at) => to.chars().nth(at),
        None => Some(c),
    };
    scope.collect(text.chars().filter_map(translated))
}

pub fn uuid<'a>(scope: &'a Scope<'_>) -> Sql<&'a str> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(unfit)?;
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    scope.text(|out| Ok(encode::uuid(bytes, out)?))
}
