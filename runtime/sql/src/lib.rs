//! Database tables as sources and sinks: splits, preflight checks, save modes and statements.

pub mod checkpoints;
pub mod checks;
pub mod mapping;
pub mod sink;
pub mod source;
