//! `verify`: reads a job's sources and targets as text, and compares them by key.
//!
//! Neither side passes through a sink's encoder, so what that got wrong shows. No server is asked to
//! sort, since no two collations agree: rows are spread over files by the hash of their key.

mod compare;
pub mod encode;
mod pairing;
mod run;
mod spill;

pub use run::{CELLS, verify};
