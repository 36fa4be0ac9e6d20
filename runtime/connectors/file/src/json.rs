//! JSON files: values one after another, or one array of objects.

use std::io::{BufRead, BufReader};

use sinkc_connector::files::{Cell, DataFile, Next, Reading, Records};
use sinkc_model::rows::{Batch, MAX_ROW_BYTES};
use sinkc_model::settings::Scope;
use sinkc_model::{Result, log};

use crate::input::{self, BUFFER_BYTES, Input, at_line};
use crate::nested::by_names;
use crate::{Raw, RowMaker};

/// Finds where each record ends, so that one is in memory at a time, whatever the lines are.
pub struct Splitter {
    input: BufReader<Input>,
    pub is_decoded: bool,
    /// The current record, and the line on which it starts.
    pub record: Vec<u8>,
    pub line: u64,
    lines: u64,
    /// An array that starts with an object is a list of records.
    is_in_list: bool,
}

impl Splitter {
    pub fn open(file: &DataFile, settings: &Scope<'_>) -> Result<Self> {
        let (input, is_decoded) = input::open(file, settings)?;
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Ok(Self {
            input,
            is_decoded,
            record: Vec::new(),
            line: 1,
            lines: 1,
            is_in_list: false,
        })
    }

    /// Skips spaces, and returns the next byte.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let buffer = self
                .input
                .fill_buf()
                .map_err(|error| at_line(self.lines, error))?;
            match buffer.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.lines += u64::from(byte == b'\n'),
                next => return Ok(next),
            }
            self.input.consume(1);
        }
    }

    pub fn next(&mut self) -> Result<bool> {
        loop {
            let first = self.peek()?;
            self.line = self.lines;
            self.input.consume(usize::from(first.is_some()));
            match first {
                None if self.is_in_list => {
                    return Err(at_line(self.line, "the file ends inside its array"));
                }
                None => return Ok(false),
                Some(b',') => {}
                Some(b']') if self.is_in_list => self.is_in_list = false,
                Some(b'[') if !self.is_in_list && matches!(self.peek()?, Some(b'{' | b']')) => {
                    self.is_in_list = true
                }
                Some(first @ (b'[' | b'{')) => return self.take(first).map(|()| true),
                Some(_) => {
                    return Err(at_line(
                        self.line,
                        "neither an object nor an array starts here. Check file_format_type and encoding",
                    ));
                }
            }
        }
    }

    fn take(&mut self, first: u8) -> Result<()> {
        let (mut depth, mut is_quoted, mut is_escaped) = (1_usize, false, false);
        self.record.clear();
        self.record.push(first);
        while depth > 0 {
            let buffer = self
                .input
                .fill_buf()
                .map_err(|error| at_line(self.lines, error))?;
            let end = buffer.iter().position(|byte| {
                match byte {
                    b'\n' => self.lines += 1,
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = true,
                    b'"' => is_quoted = !is_quoted,
                    b'{' | b'[' if !is_quoted => depth += 1,
                    b'}' | b']' if !is_quoted => depth -= 1,
                    _ => {}
                }
                // No string has a line break, so the next line is the next record.
                depth *= usize::from(!(is_quoted && *byte == b'\n'));
                depth == 0
            });
            let length = end.map_or(buffer.len(), |end| end + 1);
            self.record.extend_from_slice(&buffer[..length]);
            self.input.consume(length);
            match self.record.len() {
                _ if length == 0 => {
                    return Err(at_line(self.line, "the value that starts here never ends"));
                }
                ..=MAX_ROW_BYTES => {}
                _ => return Err(at_line(self.line, input::too_long())),
            }
        }
        Ok(())
    }
}

pub struct Rows {
    splitter: Splitter,
    maker: RowMaker,
    file: String,
    names: Vec<String>,
    /// The fields that are read, and that no record has had so far.
    unseen: Vec<usize>,
    has_rows: bool,
}

impl Rows {
    pub fn open(reading: &Reading<'_>) -> Result<Self> {
        let splitter = Splitter::open(reading.file, &reading.settings)?;
        let field = |cell: &Cell| {
            if let Cell::Field(at) = cell {
                Some(*at)
            } else {
                None
            }
        };
        Ok(Self {
            maker: RowMaker::new(reading, splitter.is_decoded)?,
            splitter,
            file: reading.file.to_string(),
            names: reading
                .plan
                .fields
                .iter()
                .map(|field| field.name.clone())
                .collect(),
            unseen: reading.cells.iter().filter_map(field).collect(),
            has_rows: false,
        })
    }
}

impl Records for Rows {
    fn next(&mut self, rows: &mut Batch) -> Result<Next> {
        if !self.splitter.next()? {
            for at in self.unseen.drain(..).filter(|_| self.has_rows) {
                log::warn_once(format!(
                    "{}: no record has the key `{}`, so that column is NULL",
                    self.file, self.names[at]
                ));
            }
            return Ok(Next::End);
        }
        let (record, names) = (
            &self.splitter.record,
            Vec::from_iter(self.names.iter().map(String::as_str)),
        );
        let text = str::from_utf8(record)
            .map_err(|_| "the record is not UTF-8. Set `encoding`".to_owned());
        let outcome = text
            .and_then(|text| {
                by_names(text, &names).map_err(|reason| format!("in the record: {reason}"))
            })
            .and_then(|values| {
                if values.iter().all(Option::is_none) {
                    return Err(format!(
                        "column {}: the object has none of the schema's names",
                        names[0]
                    ));
                }
                self.has_rows = true;
                self.unseen.retain(|at| values[*at].is_none());
                self.maker
                    .push(rows, |field| values[field].map_or(Raw::Null, Raw::Json))
            });
        Ok(self
            .maker
            .outcome(outcome, || (format!("line {}", self.splitter.line), record)))
    }
}
