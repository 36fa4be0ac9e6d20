//! Finds which field of a CSV or text record is which column, and says why it cannot.

use std::io::BufReader;

use sinkc_connector::files::{Cell, Next, Reading, Records};
use sinkc_model::plan::Format;
use sinkc_model::rows::Batch;
use sinkc_model::{Error, Result};

use crate::delimited::Splitter;
use crate::input::{self, at_line, read_line};
use crate::{Raw, RowMaker};

pub const DELIMITERS: [&str; 5] = [",", ";", "\t", "|", "\u{1}"];
/// How far down a header is looked for, to explain a mismatch.
const SEARCHED_LINES: u64 = 50;

pub struct Rows {
    splitter: Splitter,
    maker: RowMaker,
    /// The place in a record of each of the schema's fields, and how many a record has.
    places: Vec<usize>,
    width: usize,
    /// The splitter is at a record that is yet to be a row.
    is_ahead: bool,
}

impl Rows {
    pub fn open(reading: &Reading<'_>) -> Result<Self> {
        let names = Vec::from_iter(reading.plan.fields.iter().map(|field| field.name.as_str()));
        let mut splitter = Splitter::open(reading.file, reading.plan.format, &reading.settings)?;
        let has_header = reading
            .settings
            .flag("csv_use_header_line")?
            .unwrap_or(false);
        let (mut places, mut width) = (Vec::from_iter(0..names.len()), names.len());
        // The line that is meant to be the header is in order, so the fault is elsewhere.
        let skipped = String::from_utf8_lossy(&splitter.skipped);
        let titles = Vec::from_iter(skipped.split(&splitter.delimiter));
        let skips_header = !has_header
            && titles.len() == names.len()
            && names.iter().zip(titles).all(|(a, b)| is_alike(a, b));
        let advice = |delimiter: &str| advice(reading, &names, delimiter).filter(|_| !skips_header);
        let advised = |error: Error, delimiter: &str| match advice(delimiter) {
            Some(advice) => Error::failed(format_args!(
                "{}. {advice}",
                error.message.split(". ").next().unwrap_or_default()
            )),
            None => error,
        };
        let has_any = splitter
            .next()
            .map_err(|error| advised(error, &splitter.delimiter))?;
        if has_any && reading.plan.format != Format::Lines {
            let first = Vec::from_iter(splitter.fields.iter().map(String::from_utf8_lossy));
            let outcome = match has_header {
                true => by_header(reading, &first)
                    .map(|found| (places, width) = (found, without_blanks(&first))),
                false => by_position(&splitter, &names, &first),
            };
            outcome
                .map_err(|reason| advised(at_line(splitter.line, reason), &splitter.delimiter))?;
        }
        Ok(Self {
            maker: RowMaker::new(reading, splitter.is_decoded)?,
            is_ahead: has_any && !has_header,
            splitter,
            places,
            width,
        })
    }
}

impl Records for Rows {
    fn next(&mut self, rows: &mut Batch) -> Result<Next> {
        if !std::mem::take(&mut self.is_ahead) && !self.splitter.next()? {
            return Ok(Next::End);
        }
        let (splitter, fields) = (&self.splitter, &self.splitter.fields);
        let mut extra = fields.iter().skip(self.width);
        let outcome =
            if fields.len() < self.width || extra.any(|field| !field.trim_ascii().is_empty()) {
                Err(miscount(splitter, self.width))
            } else {
                self.maker
                    .push(rows, |field| Raw::Text(&fields[self.places[field]]))
            };
        Ok(self.maker.outcome(outcome, || {
            (format!("line {}", splitter.line), splitter.raw())
        }))
    }
}

fn miscount(splitter: &Splitter, width: usize) -> String {
    let (count, delimiter) = (splitter.fields.len(), &splitter.delimiter);
    let splits = |other: &&&str| {
        String::from_utf8_lossy(splitter.raw())
            .split(**other)
            .count()
            == width
    };
    let remedy = match DELIMITERS
        .iter()
        .find(splits)
        .filter(|other| **other != delimiter && width > 1)
    {
        Some(other) => format!("Set field_delimiter = {}", quoted(other)),
        None if count > width => format!(
            "A value with {delimiter:?} in it, such as a decimal comma, needs quotes or another field_delimiter"
        ),
        None => {
            "If it is a title, raise skip_header_row_number; else check field_delimiter".to_owned()
        }
    };
    format!(
        "column {}: the record has {count} fields, not {width}. {remedy}",
        count.min(width) + 1
    )
}

/// As a job writes it.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// How many fields there are, but for the empty ones at the end.
pub fn without_blanks(fields: &[impl AsRef<str>]) -> usize {
    fields
        .iter()
        .rposition(|field| !field.as_ref().trim().is_empty())
        .map_or(0, |last| last + 1)
}

pub fn is_alike(name: &str, other: &str) -> bool {
    let folded = |name: &'_ str| name.trim().trim_matches('"').to_lowercase();
    folded(name) == folded(other)
}

/// The places of the fields that have this name, or else one like it.
fn find(name: &str, header: &[impl AsRef<str>]) -> Vec<usize> {
    let places = |is_it: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..header.len()).filter(|at| is_it(header[*at].as_ref())))
    };
    Some(places(&|own| own == name))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| places(&|own| is_alike(own, name)))
}

fn by_header(reading: &Reading<'_>, header: &[impl AsRef<str>]) -> Result<Vec<usize>, String> {
    let mut places = vec![0; reading.plan.fields.len()];
    for cell in &reading.cells {
        let Cell::Field(field) = *cell else { continue };
        let name = &reading.plan.fields[field].name;
        places[field] = match find(name, header)[..] {
            [place] => place,
            [] => {
                let names: String = Vec::from_iter(header.iter().map(AsRef::as_ref))
                    .join(", ")
                    .chars()
                    .take(200)
                    .collect();
                return Err(format!(
                    "the header has no column `{name}`, only {names:?}. Check the schema, field_delimiter, skip_header_row_number and encoding"
                ));
            }
            _ => return Err(format!("the header has the column `{name}` twice")),
        };
    }
    Ok(places)
}

fn by_position(
    splitter: &Splitter,
    names: &[&str],
    first: &[impl AsRef<str>],
) -> Result<(), String> {
    if names.iter().all(|name| !find(name, first).is_empty()) {
        return Err("this is a header, and no row. Set csv_use_header_line = true".to_owned());
    }
    let skipped = String::from_utf8_lossy(&splitter.skipped);
    let header = Vec::from_iter(skipped.split(&splitter.delimiter));
    let is_moved =
        |(at, name): (usize, &&str)| matches!(find(name, &header)[..], [place] if place != at);
    if let Some(at) = names.iter().enumerate().position(is_moved) {
        return Err(format!(
            "the header above has `{}` elsewhere than the schema. Set csv_use_header_line = true in place of skipping it",
            names[at]
        ));
    }
    match first.len() < names.len() || without_blanks(first) > names.len() {
        true => Err(miscount(splitter, names.len())),
        false => Ok(()),
    }
}

/// The options that would read the file, if it has the schema's names on some line.
fn advice(reading: &Reading<'_>, names: &[&str], delimiter: &str) -> Option<String> {
    let mut input = BufReader::new(input::open(reading.file, &reading.settings).ok()?.0);
    let mut line = Vec::new();
    for above in 0..SEARCHED_LINES {
        read_line(&mut input, b"\n", &mut line)
            .ok()?
            .then_some(())?;
        let text = String::from_utf8_lossy(&line);
        let has_names = |other: &&str| {
            let header = Vec::from_iter(text.split(other));
            names.iter().all(|name| find(name, &header).len() == 1)
        };
        if let Some(found) = [delimiter].into_iter().chain(DELIMITERS).find(has_names) {
            let mut options = vec![
                "csv_use_header_line = true".to_owned(),
                format!("skip_header_row_number = {above}"),
            ];
            options.extend(
                (found != delimiter).then(|| format!("field_delimiter = {}", quoted(found))),
            );
            return Some(format!(
                "The header is on line {}, so set {}",
                above + 1,
                options.join(", ")
            ));
        }
    }
    None
}
