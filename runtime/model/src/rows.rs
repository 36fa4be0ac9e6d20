//! Rows in transit. Every source and sink frames its cells alike, so routing, folding and finding
//! a bad row need not know what is inside a cell.
//!
//! A row is a big-endian `i16` cell count, then for each cell a big-endian `i32` length (-1 for
//! NULL, -2 for unchanged) and its bytes. That is also PostgreSQL's binary COPY framing, which so needs no copying.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::value::Unfit;

/// The most bytes that one row may take.
pub const MAX_ROW_BYTES: usize = 256 << 20;

const UNCHANGED: [u8; 4] = (-2_i32).to_be_bytes();

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Insert,
    /// The row as it was before an update.
    UpdateBefore,
    UpdateAfter,
    /// The same, but the log lacks some cells, which are unchanged. They read as NULL.
    Patch,
    Delete,
}

impl Op {
    /// Those that a job can name.
    pub const KINDS: [Self; 4] = [
        Self::Insert,
        Self::UpdateBefore,
        Self::UpdateAfter,
        Self::Delete,
    ];

    /// The one of [`Self::KINDS`] that it counts as.
    #[inline]
    pub fn kind(self) -> Self {
        if self == Self::Patch {
            Self::UpdateAfter
        } else {
            self
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Insert => "+I",
            Self::UpdateBefore => "-U",
            Self::UpdateAfter | Self::Patch => "+U",
            Self::Delete => "-D",
        }
    }
}

/// Rows of one table, in the encoding of one source or sink.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    bytes: Vec<u8>,
    ends: Vec<u32>,
    ops: Vec<Op>,
}

impl Batch {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(bytes),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// All rows, framed.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn start(&self, row: usize) -> usize {
        row.checked_sub(1)
            .map_or(0, |previous| self.ends[previous] as usize)
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        let framed = &self.bytes[self.start(index)..self.ends[index] as usize];
        Row {
            op: self.ops[index],
            framed,
        }
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator {
        (0..self.len()).map(|index| self.row(index))
    }

    /// Calls `each` for every row, and says at which one it failed.
    pub fn try_for_each<'a>(
        &'a self,
        mut each: impl FnMut(Row<'a>) -> Result<(), CellError>,
    ) -> Result<(), RowError> {
        (0..self.len())
            .try_for_each(|row| each(self.row(row)).map_err(|cell| RowError { row, cell }))
    }

    /// Keeps the first rows, and nothing of one that was never finished.
    pub fn truncate(&mut self, rows: usize) {
        self.bytes.truncate(self.start(rows));
        self.ends.truncate(rows);
        self.ops.truncate(rows);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.ops.clear();
    }

    pub fn append(&mut self, other: &Batch) {
        self.extend(other, 0..other.len());
    }

    #[inline]
    pub fn push(&mut self, row: Row<'_>) {
        self.bytes.extend_from_slice(row.framed);
        self.end_row(row.op);
    }

    /// Adds the row with further cells at its end.
    pub fn push_with<'a>(
        &mut self,
        row: Row<'_>,
        op: Op,
        more: impl Iterator<Item = Option<&'a [u8]>>,
    ) {
        self.bytes.extend_from_slice(row.framed);
        let mut cells = RowWriter {
            batch: self,
            column: 0,
        };
        more.for_each(|cell| cells.copy(cell));
        cells.finish(op);
    }

    pub fn extend(&mut self, other: &Batch, rows: Range<usize>) {
        let (from, to) = (other.start(rows.start), other.start(rows.end));
        let base = self.bytes.len() as u32;
        self.bytes.extend_from_slice(&other.bytes[from..to]);
        self.ends.extend(
            other.ends[rows.clone()]
                .iter()
                .map(|end| end - from as u32 + base),
        );
        self.ops.extend_from_slice(&other.ops[rows]);
    }

    /// The rows of each change. The two images of an update are one.
    pub fn changes(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let images = match self.ops[start..] {
                [] => return None,
                [Op::UpdateBefore, Op::UpdateAfter | Op::Patch, ..] => 2,
                _ => 1,
            };
            start += images;
            Some(start - images..start)
        })
    }

    pub fn slice(&self, rows: Range<usize>) -> Batch {
        let mut slice = Batch::default();
        slice.extend(self, rows);
        slice
    }

    /// Starts a row of `cells` cells. One that is never finished is dropped by the next.
    #[inline]
    pub fn begin_row(&mut self, cells: usize) -> RowWriter<'_> {
        self.bytes.truncate(self.start(self.len()));
        self.bytes.extend_from_slice(&(cells as i16).to_be_bytes());
        RowWriter {
            batch: self,
            column: 0,
        }
    }

    #[inline]
    fn end_row(&mut self, op: Op) {
        self.ends.push(self.bytes.len() as u32);
        self.ops.push(op);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub op: Op,
    pub framed: &'a [u8],
}

impl<'a> Row<'a> {
    /// Points at the row in a message: by its key, or else by its first values.
    pub fn describe(
        &self,
        key: &[usize],
        names: &[&str],
        show: impl Fn(usize, &[u8]) -> String,
    ) -> String {
        let first: Vec<_> = (0..self.cells().count().min(3)).collect();
        let columns = if key.is_empty() { &first } else { key };
        let value = |&column: &usize| {
            let text = self
                .cell(column)
                .map_or("NULL".to_owned(), |cell| show(column, cell));
            let start: String = text.chars().take(80).collect();
            format!(
                "{} = {}",
                names[column],
                start.replace(char::is_control, "\u{fffd}")
            )
        };
        let values: Vec<_> = columns.iter().map(value).collect();
        format!("the row with {}", values.join(", "))
    }

    #[inline]
    pub fn cells(&self) -> Cells<'a> {
        Cells {
            rest: self.framed.get(2..).unwrap_or_default(),
            column: 0,
        }
    }

    /// The columns that a patch leaves as they are, or that the log lacks of an old row.
    pub fn unchanged(&self) -> impl Iterator<Item = usize> + use<'a> {
        let mut cells = self.cells();
        let marks = std::iter::from_fn(move || {
            let is_unchanged = cells.rest.starts_with(&UNCHANGED);
            cells.next().map(|_| is_unchanged)
        });
        marks
            .enumerate()
            .filter_map(|(at, mark)| mark.then_some(at))
    }

    pub fn cell(&self, column: usize) -> Option<&'a [u8]> {
        self.cells().nth(column).flatten()
    }
}

/// A table's row struct in a compiled job.
pub trait Record {
    /// The table's index in the plan.
    const TABLE: usize;

    /// Adds the row to the batch of each of the table's sinks.
    fn encode(&self, op: Op, batches: &mut [Batch], literals: &[String]) -> Result<(), CellError>;
}

/// A value that could not be read or written, and the column it is in.
#[derive(Debug, Clone, PartialEq)]
pub struct CellError {
    pub column: usize,
    /// Set if it is not the source's column, but a transform's.
    pub name: Option<&'static str>,
    pub reason: Unfit,
}

impl CellError {
    #[cold]
    fn at(column: usize, reason: Unfit) -> Self {
        Self {
            column,
            name: None,
            reason,
        }
    }

    #[cold]
    pub fn named(name: &'static str, reason: Unfit) -> Self {
        Self {
            column: 0,
            name: Some(name),
            reason,
        }
    }

    /// For a row whose columns have these names.
    #[cold]
    pub fn among(self, names: &[&'static str]) -> Self {
        Self {
            name: names.get(self.column).copied(),
            ..self
        }
    }
}

/// The same, with the row's place in its batch.
#[derive(Debug, Clone, PartialEq)]
pub struct RowError {
    pub row: usize,
    pub cell: CellError,
}

pub struct Cells<'a> {
    rest: &'a [u8],
    column: usize,
}

impl<'a> Cells<'a> {
    /// Decodes the next cell with one of a format's `decode` functions.
    #[inline(always)]
    pub fn read<T>(
        &mut self,
        read: impl Fn(&'a [u8]) -> Result<T, Unfit>,
    ) -> Result<Option<T>, CellError> {
        let column = self.column;
        let cell = self.next().ok_or_else(Unfit::malformed);
        cell.and_then(|cell| cell.map(read).transpose())
            .map_err(|reason| CellError::at(column, reason))
    }

    /// The same for a column that is NOT NULL.
    pub fn require<T>(
        &mut self,
        read: impl Fn(&'a [u8]) -> Result<T, Unfit>,
    ) -> Result<T, CellError> {
        let column = self.column;
        self.read(read)?
            .ok_or_else(|| CellError::at(column, Unfit::new("it is NULL")))
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Option<&'a [u8]>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (length, rest) = self.rest.split_first_chunk()?;
        self.column += 1;
        let Ok(length) = usize::try_from(i32::from_be_bytes(*length)) else {
            self.rest = rest;
            return Some(None);
        };
        let (cell, rest) = rest.split_at_checked(length)?;
        self.rest = rest;
        Some(Some(cell))
    }
}

pub struct RowWriter<'a> {
    batch: &'a mut Batch,
    column: usize,
}

impl RowWriter<'_> {
    /// Encodes the next cell with one of a format's `encode` functions.
    #[inline(always)]
    pub fn write<T>(
        &mut self,
        value: Option<T>,
        write: impl Fn(T, &mut Vec<u8>) -> Result<(), Unfit>,
    ) -> Result<(), CellError> {
        let column = self.column;
        self.column += 1;
        let bytes = &mut self.batch.bytes;
        let start = bytes.len();
        bytes.extend_from_slice(&(-1_i32).to_be_bytes());
        let Some(value) = value else { return Ok(()) };
        write(value, bytes).map_err(|reason| CellError::at(column, reason))?;
        if let Some((length, cell)) = bytes[start..].split_first_chunk_mut() {
            *length = (cell.len() as i32).to_be_bytes();
        }
        Ok(())
    }

    /// Adds a cell that is already encoded.
    #[inline]
    pub fn copy(&mut self, cell: Option<&[u8]>) {
        self.column += 1;
        let length = cell.map_or(-1, |cell| cell.len() as i32);
        self.batch.bytes.extend_from_slice(&length.to_be_bytes());
        self.batch.bytes.extend_from_slice(cell.unwrap_or_default());
    }

    pub fn unchanged(&mut self) {
        self.column += 1;
        self.batch.bytes.extend_from_slice(&UNCHANGED);
    }

    #[inline]
    pub fn finish(self, op: Op) {
        self.batch.end_row(op);
    }
}
