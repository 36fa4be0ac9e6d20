//! The table-driven transcoder, for a table whose targets only copy, drop and rename its columns.

use super::{CellFormat, Decode, Encode, Transcoder};
use crate::plan::{TablePlan, TargetPlan};
use crate::rows::{Batch, CellError, Op, Row, RowError};
use crate::{Error, Result};

pub struct Interpreter {
    /// For each of the source's columns. Empty if no target needs values.
    decoders: Vec<Decode>,
    projections: Vec<Projection>,
}

/// What one target gets of a row.
struct Projection {
    /// The source's column for each of its own.
    columns: Vec<usize>,
    kinds: Vec<Op>,
    encoding: Encoding,
}

enum Encoding {
    WholeChunks,
    SameCells,
    Converted(Vec<Encode>),
}

impl Interpreter {
    /// `formats` has the one that each of the table's targets writes.
    pub fn new(table: &TablePlan, source: &CellFormat, formats: &[&CellFormat]) -> Result<Self> {
        if table.is_computed() {
            return Err(Error::failed("computed columns need generated code"));
        }
        let project = |(target, format): (&TargetPlan, &&CellFormat)| {
            let own = table.seen_by(target).columns;
            let encoding = match source.passes_to(format, table, target) {
                true if table.is_transformed => Encoding::SameCells,
                true => Encoding::WholeChunks,
                false => Encoding::Converted(
                    own.iter()
                        .map(|column| format.encoder(&column.ty))
                        .collect::<Result<_>>()?,
                ),
            };
            let (columns, kinds) = match &target.shape {
                Some(shape) => {
                    let inputs = shape
                        .lineage
                        .iter()
                        .flat_map(|own| table.positions(&own.inputs));
                    (inputs.collect(), shape.kinds.clone())
                }
                None => ((0..own.len()).collect(), Op::KINDS.to_vec()),
            };
            Ok(Projection {
                columns,
                kinds,
                encoding,
            })
        };
        let projections: Vec<_> = table
            .targets
            .iter()
            .zip(formats)
            .map(project)
            .collect::<Result<_>>()?;
        let decodes = projections
            .iter()
            .any(|own| matches!(own.encoding, Encoding::Converted(_)));
        let decoded = table.columns.iter().filter(|_| decodes);
        Ok(Self {
            decoders: decoded
                .map(|column| source.decoder(&column.ty))
                .collect::<Result<_>>()?,
            projections,
        })
    }
}

impl Transcoder for Interpreter {
    fn transcode(
        &self,
        chunk: &Batch,
        batches: &mut [Batch],
        _: &[String],
    ) -> Result<(), RowError> {
        let mut by_row = Vec::new();
        for (projection, batch) in self.projections.iter().zip(batches) {
            match projection.encoding {
                Encoding::WholeChunks => batch.append(chunk),
                _ => by_row.push((projection, batch)),
            }
        }
        if by_row.is_empty() {
            return Ok(());
        }
        let (mut cells, mut values) = (Vec::new(), Vec::new());
        chunk.try_for_each(|row: Row<'_>| {
            let mut read = row.cells();
            values.clear();
            for decode in &self.decoders {
                values.push(read.read(decode)?);
            }
            for (
                Projection {
                    columns,
                    kinds,
                    encoding,
                },
                batch,
            ) in &mut by_row
            {
                if !kinds.contains(&row.op.kind()) {
                    continue;
                }
                let mut written = batch.begin_row(columns.len());
                if let Encoding::Converted(encoders) = encoding {
                    for (&column, encode) in columns.iter().zip(encoders) {
                        let outcome = written.write(values[column], encode);
                        outcome.map_err(|error| CellError { column, ..error })?;
                    }
                } else {
                    cells.clear();
                    cells.extend(row.cells());
                    columns
                        .iter()
                        .for_each(|column| written.copy(cells[*column]));
                }
                written.finish(row.op);
            }
            Ok(())
        })
    }
}
