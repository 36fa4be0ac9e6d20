//! Turning a source's cells into each sink's.
//!
//! Generated code does that for a compiled job, and [`Interpreter`] for one that has not been built.
//! Both call the same function for each cell, and so give the same bytes.

mod format;
mod interpreter;

pub use format::{CellFormat, Decode, Encode, Reuse, TEXT, Value};
pub use interpreter::Interpreter;

use crate::rows::{Batch, RowError};

/// Carries one table's rows through its transforms.
pub trait Transcoder: Send + Sync {
    /// Adds the chunk's rows to the batch of each of the table's targets. `literals` has the value
    /// of each of the plan's literals.
    fn transcode(
        &self,
        chunk: &Batch,
        batches: &mut [Batch],
        literals: &[String],
    ) -> Result<(), RowError>;
}

/// The function that is generated for a table.
pub type Generated = fn(&Batch, &mut [Batch], &[String]) -> Result<(), RowError>;

impl Transcoder for Generated {
    fn transcode(
        &self,
        chunk: &Batch,
        batches: &mut [Batch],
        literals: &[String],
    ) -> Result<(), RowError> {
        self(chunk, batches, literals)
    }
}
