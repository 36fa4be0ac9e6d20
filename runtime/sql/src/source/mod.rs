//! A Jdbc source: its check against what was compiled, its snapshot, and its splits.

mod division;
mod drift;
mod incremental;
mod predicates;
mod reader;
mod selection;
mod server;
mod splits;
mod tables;

pub use drift::{RECOMPILE, changed_tables};
pub use incremental::is_incremental;
pub use selection::*;
pub use server::*;
pub use tables::*;
