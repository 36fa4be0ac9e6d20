//! Change streams: what sinkc needs from a database's log, and what it makes of the changes.
//!
//! The target's rows match the source at the stored position, though during the snapshot some are
//! still missing. So a snapshot that resumes first applies the log up to its own moment, and then reads on.

pub mod alteration;
pub mod capture;
mod capture_state;
pub mod change_source;
pub mod checks;
pub mod collector;
mod evolution;
mod netting;
pub mod pattern;
mod run;
mod stream;

pub use run::Cdc;
