//! The three ways to send rows: a COPY stream, one array for each column, and literals.

use sinkc_connector::async_trait;
use sinkc_model::rows::{Batch, Row};
use sinkc_model::schema::Type;
use sinkc_model::sql::{Binding, Statement, Stream};
use sinkc_model::value::text::escape_field;
use sinkc_model::{Error, Result};

use crate::copy_out::{HEADER, TRAILER};
use crate::rendering;
use crate::types::{Passage, passage, sent_as};
use crate::wire::Wire;

const SCRIPT_BYTES: usize = 256 << 10;

/// What sending rows needs of a connection.
#[async_trait]
pub trait Transport: Send {
    /// Runs one statement with these binary parameters, or with this stream for its COPY. Like
    /// `execute`, it returns how many rows were matched.
    async fn run(
        &mut self,
        sql: &str,
        parameters: &[(u32, Vec<u8>)],
        stream: &[&[u8]],
    ) -> Result<u64>;

    /// Runs any number of statements.
    async fn execute(&mut self, sql: &str) -> Result<u64>;
}

#[async_trait]
impl Transport for Wire {
    async fn run(
        &mut self,
        sql: &str,
        parameters: &[(u32, Vec<u8>)],
        stream: &[&[u8]],
    ) -> Result<u64> {
        self.run(sql, parameters, stream).await
    }

    async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.execute(sql).await
    }
}

/// The fastest COPY that can load these columns, if any.
pub fn stream_for(columns: &[Binding]) -> Option<Stream> {
    match columns
        .iter()
        .filter(|column| column.is_written())
        .map(passage)
        .max()?
    {
        Passage::AsTheyAre => Some(Stream::Binary),
        Passage::AsText => Some(Stream::Text),
        Passage::ByCast => None,
    }
}

pub async fn write(
    wire: &mut dyn Transport,
    sql: &Statement,
    columns: &[Binding],
    rows: &Batch,
) -> Result<u64> {
    match sql.stream {
        Some(stream) => copy_in(wire, &sql.text(), stream, columns, rows).await,
        None if sql.takes_sets() => with_arrays(wire, sql, columns, rows).await,
        None => with_literals(wire, sql, columns, rows, usize::MAX, rendering::literal).await,
    }
}

async fn copy_in(
    wire: &mut dyn Transport,
    sql: &str,
    stream: Stream,
    columns: &[Binding],
    rows: &Batch,
) -> Result<u64> {
    if stream == Stream::Binary && columns.iter().all(Binding::is_written) {
        return wire.run(sql, &[], &[HEADER, rows.bytes(), TRAILER]).await;
    }
    let (mut data, mut scratch) = (Vec::with_capacity(rows.bytes().len()), Vec::new());
    for row in rows.rows() {
        match stream {
            Stream::Binary => binary_row(row, columns, &mut data),
            Stream::Text => text_row(row, columns, &mut scratch, &mut data)?,
        }
    }
    match stream {
        Stream::Binary => wire.run(sql, &[], &[HEADER, &data, TRAILER]).await,
        Stream::Text => wire.run(sql, &[], &[&data]).await,
    }
}

fn written<'a>(
    row: Row<'a>,
    columns: &'a [Binding],
) -> impl Iterator<Item = (&'a Binding, Option<&'a [u8]>)> {
    columns
        .iter()
        .zip(row.cells())
        .filter(|(column, _)| column.is_written())
}

fn frame(cell: Option<&[u8]>, out: &mut Vec<u8>) {
    out.extend_from_slice(&cell.map_or(-1, |cell| cell.len() as i32).to_be_bytes());
    out.extend_from_slice(cell.unwrap_or_default());
}

fn binary_row(row: Row<'_>, columns: &[Binding], out: &mut Vec<u8>) {
    out.extend_from_slice(&(written(row, columns).count() as i16).to_be_bytes());
    written(row, columns).for_each(|(_, cell)| frame(cell, out));
}

fn text_row(
    row: Row<'_>,
    columns: &[Binding],
    text: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> Result<()> {
    for (column, cell) in written(row, columns) {
        match cell {
            None => out.extend_from_slice(br"\N"),
            Some(cell) => {
                text.clear();
                rendering::for_target(column, cell, text)?;
                escape_field(text, out);
            }
        }
        out.push(b'\t');
    }
    out.pop();
    out.push(b'\n');
    Ok(())
}

async fn with_arrays(
    wire: &mut dyn Transport,
    sql: &Statement,
    columns: &[Binding],
    rows: &Batch,
) -> Result<u64> {
    let mut used = Vec::new();
    let sql = sql.with_parameters(|column| {
        if !used.contains(&column) {
            used.push(column);
        }
        let number = used.iter().take_while(|other| **other != column).count() + 1;
        let cast = columns[column]
            .target
            .as_ref()
            .map_or("text", |target| &target.cast);
        format!("unnest(${number})::{cast}")
    });
    let mut arrays: Vec<_> = columns.iter().map(|_| None).collect();
    for &at in &used {
        let as_text = passage(&columns[at]) == Passage::AsText;
        let (element, array, _) = sent_as(if as_text {
            &Type::Opaque
        } else {
            &columns[at].ty
        });
        // Dimensions, whether there may be NULLs, the element type, the length and the first index.
        let header = [1, 1, element, rows.len() as u32, 1];
        arrays[at] = Some((header.map(u32::to_be_bytes).concat(), array, as_text));
    }
    let mut text = Vec::new();
    for row in rows.rows() {
        for ((cell, column), array) in row.cells().zip(columns).zip(&mut arrays) {
            match (array, cell) {
                (Some((out, _, true)), Some(cell)) => {
                    text.clear();
                    rendering::for_target(column, cell, &mut text)?;
                    frame(Some(&text), out);
                }
                (Some((out, ..)), cell) => frame(cell, out),
                (None, _) => {}
            }
        }
    }
    let used = used.iter().filter_map(|at| arrays[*at].take());
    let parameters = Vec::from_iter(used.map(|(array, ty, _)| (ty, array)));
    wire.run(&sql, &parameters, &[]).await
}

pub async fn with_literals(
    wire: &mut dyn Transport,
    sql: &Statement,
    columns: &[Binding],
    rows: &Batch,
    most_rows: usize,
    literal: impl Fn(&Binding, Option<&[u8]>, &mut Vec<u8>) -> Result<()>,
) -> Result<u64> {
    let (mut rows, mut count) = (rows.rows(), 0);
    while rows.len() > 0 {
        let literal =
            |at: usize, cell: Option<&[u8]>, out: &mut Vec<u8>| literal(&columns[at], cell, out);
        let script = sql.next_script(&mut rows.by_ref().take(most_rows), SCRIPT_BYTES, literal)?;
        count += wire
            .execute(&String::from_utf8(script).map_err(Error::failed)?)
            .await?;
    }
    Ok(count)
}
