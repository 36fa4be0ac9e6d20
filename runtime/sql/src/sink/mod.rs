//! A Jdbc sink: its preflight checks, save modes, statements and writers.

mod apply;
mod binding;
mod borrowed;
mod changes;
pub mod commit_modes;
mod database;
mod error_table;
mod evolve;
mod fit;
mod folding;
mod preflight;
mod prepare;
mod screen;
mod setup;
mod spec;
mod table;
mod writer;

pub use binding::bind;
pub use borrowed::*;
pub use database::*;
pub use error_table::*;
pub use evolve::*;
pub use preflight::*;
pub use setup::*;
pub use table::*;
