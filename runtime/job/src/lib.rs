//! Connects a compiled plan to the engine: it opens the plan's sources and sinks through the
//! connectors that a program links, and runs a copy or takes the program's own rows.

pub mod direct;
pub mod identity;
pub mod loader;
pub mod manage;
pub mod program;
pub mod runner;
pub mod sources;
pub mod terminal;
