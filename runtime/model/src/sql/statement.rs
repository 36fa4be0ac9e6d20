//! A statement in which only the rows are left to fill in.

use crate::Result;
use crate::rows::Row;
use crate::schema::TableName;

#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub pieces: Vec<Piece>,
    /// The rows follow the statement as a stream in this format.
    pub stream: Option<Stream>,
    pub effect: Option<Effect>,
}

/// What a statement does with its rows, for a connector that has a faster way to do the same.
#[derive(Debug, Clone, PartialEq)]
pub struct Effect {
    pub table: TableName,
    /// The columns by which a row replaces or deletes another. Empty if rows are only added.
    pub key: Vec<usize>,
    pub deletes: bool,
    /// The table has further columns, which the statement does not name.
    pub is_partial: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Binary,
    Text,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Sql(String),
    /// A column's value. Outside `Rows`, it makes the statement run once for each row.
    Value(usize),
    /// A column's values in all the rows, as a set.
    Values(usize),
    /// Repeated for each row, between separators.
    Rows(Vec<Piece>, String),
    /// Where a loader has put a file with all the rows.
    File,
}

type Parts<'a> = (&'a [Piece], &'a [Piece], &'a [Piece], &'a str);

impl Piece {
    pub(super) fn push_sql(pieces: &mut Vec<Piece>, text: &str) {
        match pieces.last_mut() {
            Some(Piece::Sql(sql)) => sql.push_str(text),
            _ => pieces.push(Piece::Sql(text.to_owned())),
        }
    }
}

impl From<Vec<Piece>> for Statement {
    fn from(pieces: Vec<Piece>) -> Self {
        Self {
            pieces,
            stream: None,
            effect: None,
        }
    }
}

impl Statement {
    /// The statement for one row, or for sets, with `parameter` standing for each column.
    pub fn with_parameters(&self, mut parameter: impl FnMut(usize) -> String) -> String {
        fn write(pieces: &[Piece], parameter: &mut dyn FnMut(usize) -> String) -> String {
            let piece = |piece: &Piece| match piece {
                Piece::Sql(text) => text.clone(),
                Piece::Value(column) | Piece::Values(column) => parameter(*column),
                Piece::Rows(row, _) => write(row, parameter),
                Piece::File => "'…'".to_owned(),
            };
            pieces.iter().map(piece).collect()
        }
        write(&self.pieces, &mut parameter)
    }

    /// The text of a statement that takes no values.
    pub fn text(&self) -> String {
        self.with_parameters(|_| "?".to_owned())
    }

    /// If not, it runs once, whatever the rows are.
    pub fn takes_rows(&self) -> bool {
        self.stream.is_some()
            || self
                .pieces
                .iter()
                .any(|piece| !matches!(piece, Piece::Sql(_)))
    }

    pub fn takes_file(&self) -> bool {
        self.pieces.contains(&Piece::File)
    }

    /// The text of such a statement. `place` is SQL.
    pub fn with_file(&self, place: &str) -> String {
        let filled = self.pieces.iter().map(|piece| match piece {
            Piece::File => Piece::Sql(place.to_owned()),
            other => other.clone(),
        });
        Self::from(Vec::from_iter(filled)).text()
    }

    pub fn takes_sets(&self) -> bool {
        self.pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Values(_)))
    }

    /// What comes before the rows, one row, what comes after them, and what between two.
    pub fn around_rows(&self) -> Option<Parts<'_>> {
        let mut pieces = self.pieces.iter().enumerate();
        pieces.find_map(|(at, piece)| match piece {
            Piece::Rows(row, separator) => Some((
                &self.pieces[..at],
                &row[..],
                &self.pieces[at + 1..],
                &**separator,
            )),
            _ => None,
        })
    }

    /// SQL for the next rows, with their values as literals: one statement for many rows, or one
    /// for each. It takes rows until it is `size` bytes long, and is empty when none are left.
    pub fn next_script<'a>(
        &self,
        rows: &mut impl Iterator<Item = Row<'a>>,
        size: usize,
        mut literal: impl FnMut(usize, Option<&'a [u8]>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let (head, body, tail, separator) =
            self.around_rows()
                .unwrap_or((&[], &self.pieces, &[], ";\n"));
        let mut write = |pieces: &[Piece], cells: &[Option<&'a [u8]>], script: &mut Vec<u8>| {
            pieces.iter().try_for_each(|piece| match piece {
                Piece::Value(column) => literal(*column, cells[*column], script),
                Piece::Sql(text) => {
                    script.extend_from_slice(text.as_bytes());
                    Ok(())
                }
                Piece::Values(_) | Piece::Rows(..) | Piece::File => Ok(()),
            })
        };
        let (mut script, mut cells) = (Vec::new(), Vec::new());
        while script.len() < size {
            let Some(row) = rows.next() else { break };
            cells.clear();
            cells.extend(row.cells());
            if script.is_empty() {
                write(head, &[], &mut script)?;
            } else {
                script.extend_from_slice(separator.as_bytes());
            }
            write(body, &cells, &mut script)?;
        }
        if !script.is_empty() {
            write(tail, &[], &mut script)?;
        }
        Ok(script)
    }
}
