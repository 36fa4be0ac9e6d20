//! Checkpoints, by which a run commits each row once and resumes.
//!
//! [`protocol`] makes every decision and does no I/O. `participants` carries its steps out, and
//! [`CheckpointCoordinator`] is what an attempt sees of both.

mod coordinator;
mod memory;
mod participants;
pub mod protocol;

pub use coordinator::*;
pub use memory::*;
pub use participants::*;
