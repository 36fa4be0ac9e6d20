//! Splits CSV and text into records and fields.

use std::io::{self, BufRead, BufReader, Read};

use csv::{ByteRecord, ReaderBuilder};
use memchr::{memchr, memchr_iter, memmem};
use sinkc_connector::files::DataFile;
use sinkc_model::plan::Format;
use sinkc_model::rows::MAX_ROW_BYTES;
use sinkc_model::settings::Scope;
use sinkc_model::{Error, Result};

use crate::input::{self, BUFFER_BYTES, Input, at_line, read_line};

pub struct Splitter {
    source: Source,
    pub delimiter: String,
    pub is_decoded: bool,
    /// The current record, and the line on which it starts.
    pub fields: ByteRecord,
    pub line: u64,
    /// The lines that `skip_header_row_number` leaves out, or the last of them.
    pub skipped: Vec<u8>,
    skipped_lines: u64,
}

enum Source {
    Csv(Box<csv::Reader<Tape>>),
    Text {
        input: BufReader<Input>,
        end: String,
        text: Vec<u8>,
        is_split: bool,
    },
}

/// Keeps the bytes of the current record, since the csv crate forgives what would alter a value.
struct Tape {
    input: BufReader<Input>,
    kept: Vec<u8>,
    /// The offsets in the input of `kept`, and of the current record.
    base: u64,
    record: std::ops::Range<u64>,
}

impl Read for Tape {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.kept.drain(..(self.record.end - self.base) as usize);
        (self.base, self.record.start) = (self.record.end, self.record.end);
        if self.kept.len() > MAX_ROW_BYTES {
            return Err(input::too_long());
        }
        let length = self.input.read(buffer)?;
        self.kept.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}

impl Tape {
    /// The line ends before the record, and the record without its own.
    fn record(&self) -> (&[u8], &[u8]) {
        let raw = &self.kept
            [(self.record.start - self.base) as usize..(self.record.end - self.base) as usize];
        let is_end = |byte: &&u8| matches!(byte, b'\r' | b'\n');
        let (before, raw) = raw.split_at(raw.iter().take_while(is_end).count());
        (
            before,
            &raw[..raw.len() - raw.iter().rev().take_while(is_end).count()],
        )
    }
}

/// SeaTunnel takes a delimiter for a regular expression, so jobs escape it.
fn unescaped(text: &str) -> String {
    let code = |digits: &str, radix| {
        u32::from_str_radix(digits, radix)
            .ok()
            .and_then(char::from_u32)
    };
    let coded = text
        .strip_prefix('\\')
        .and_then(|rest| match rest.strip_prefix(['u', 'x']) {
            Some(digits) => code(digits, 16),
            None => code(rest, 8),
        });
    let mut chars = text.chars();
    let plain = std::iter::from_fn(|| match chars.next()? {
        '\\' => Some(match chars.next() {
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            other => other.unwrap_or('\\'),
        }),
        c => Some(c),
    });
    coded.map_or_else(|| plain.collect(), String::from)
}

impl Splitter {
    pub fn open(file: &DataFile, format: Format, settings: &Scope<'_>) -> Result<Self> {
        let option = |name| {
            settings
                .text(name)
                .filter(|text| !text.is_empty())
                .map(unescaped)
        };
        let usual = if format == Format::Csv { "," } else { "\u{1}" };
        let delimiter = option("field_delimiter").unwrap_or(usual.to_owned());
        let end = option("row_delimiter")
            .filter(|end| end != "\r\n")
            .unwrap_or("\n".to_owned());
        let (input, is_decoded) = input::open(file, settings)?;
        let (mut input, mut skipped) = (BufReader::with_capacity(BUFFER_BYTES, input), Vec::new());
        let skipped_lines = settings.count("skip_header_row_number")?.unwrap_or(0);
        let mut text = Vec::new();
        for line in 1..=skipped_lines {
            if !read_line(&mut input, end.as_bytes(), &mut text)
                .map_err(|error| at_line(line, error))?
            {
                break;
            }
            check_line_end(&text, &end).map_err(|reason| at_line(line, reason))?;
            skipped.clone_from(&text);
        }
        let source = match (format, delimiter.as_bytes(), end.as_bytes()) {
            (Format::Csv, &[delimiter], &[end]) => {
                let mut builder = ReaderBuilder::new();
                builder
                    .has_headers(false)
                    .flexible(true)
                    .delimiter(delimiter)
                    .buffer_capacity(BUFFER_BYTES);
                if !matches!(end, b'\n' | b'\r') {
                    return Err(Error::config(
                        "csv has no other row_delimiter than a line end. Use file_format_type = text",
                    ));
                }
                let tape = Tape {
                    input,
                    kept: Vec::new(),
                    base: 0,
                    record: 0..0,
                };
                Source::Csv(Box::new(builder.from_reader(tape)))
            }
            (Format::Csv, ..) => {
                return Err(Error::config(
                    "in csv, a delimiter is one ASCII character. Use file_format_type = text",
                ));
            }
            _ => Source::Text {
                input,
                end,
                text,
                is_split: format != Format::Lines,
            },
        };
        Ok(Self {
            source,
            delimiter,
            is_decoded,
            fields: ByteRecord::new(),
            line: skipped_lines,
            skipped,
            skipped_lines,
        })
    }

    /// Moves to the next record that has anything in it.
    pub fn next(&mut self) -> Result<bool> {
        while self.next_record()? {
            if !self.fields.as_slice().trim_ascii().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn next_record(&mut self) -> Result<bool> {
        match &mut self.source {
            Source::Csv(reader) => {
                self.line = self.skipped_lines + reader.position().line();
                let found = reader
                    .read_byte_record(&mut self.fields)
                    .map_err(|error| at_line(self.line, error))?;
                let (end, tape) = (reader.position().byte(), reader.get_mut());
                tape.record = tape.record.end..end;
                let (before, raw) = tape.record();
                self.line += before.iter().filter(|byte| **byte == b'\n').count() as u64;
                if found
                    && memchr(b'"', raw).is_some()
                    && let Some(column) = misquoted(raw, &self.fields)
                {
                    return Err(at_line(
                        self.line,
                        format_args!(
                            "the quote that opens column {} is not closed at the column's end. If field_delimiter \
                         is not {:?}, set it; if quotes mean nothing here, set file_format_type = text",
                            column + 1,
                            self.delimiter
                        ),
                    ));
                }
                Ok(found)
            }
            Source::Text {
                input,
                end,
                text,
                is_split,
            } => {
                self.line += 1;
                let found = read_line(input, end.as_bytes(), text)
                    .map_err(|error| at_line(self.line, error))?;
                text.pop_if(|byte| *byte == b'\r' && end == "\n");
                if self.line == 1 && input.fill_buf().is_ok_and(<[u8]>::is_empty) {
                    check_line_end(text, end).map_err(|reason| at_line(1, reason))?;
                }
                self.fields.clear();
                let mut start = 0;
                for at in memmem::find_iter(text, &self.delimiter).take_while(|_| *is_split) {
                    self.fields.push_field(&text[start..at]);
                    start = at + self.delimiter.len();
                }
                self.fields.push_field(&text[start..]);
                Ok(found)
            }
        }
    }

    /// The current record, as the file has it.
    pub fn raw(&self) -> &[u8] {
        match &self.source {
            Source::Csv(reader) => reader.get_ref().record().1,
            Source::Text { text, .. } => text,
        }
    }
}

/// Such a file would be one line.
fn check_line_end(line: &[u8], end: &str) -> Result<(), &'static str> {
    match end == "\n" && line.trim_ascii().contains(&b'\r') {
        true => Err(r#"lines end in a carriage return alone. Set row_delimiter = "\r""#),
        false => Ok(()),
    }
}

/// The first field that starts with a quote, and is not just its value in quotes.
fn misquoted(mut raw: &[u8], fields: &ByteRecord) -> Option<usize> {
    fields.iter().position(|field| {
        let is_quoted = raw.starts_with(b"\"");
        let quotes = if is_quoted {
            2 + memchr_iter(b'"', field).count()
        } else {
            0
        };
        let Some((own, rest)) = raw.split_at_checked(field.len() + quotes) else {
            return true;
        };
        raw = rest.get(1..).unwrap_or_default();
        is_quoted && (!own.ends_with(b"\"") || memchr_iter(b'"', own).count() != 2 * quotes - 2)
    })
}
