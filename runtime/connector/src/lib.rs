//! The seams between the engine and whatever it reads or writes.
//!
//! The engine knows only [`source`], [`sink`] and [`commit`]. A database's connector implements
//! [`database`] instead, and a file format [`files`], from which other crates make sources and sinks.

pub mod buffer;
pub mod claim;
pub mod command;
pub mod commit;
pub mod database;
pub mod endpoint;
pub mod failpoint;
pub mod files;
pub mod planner;
pub mod registry;
pub mod retry;
pub mod sink;
pub mod source;
pub mod waits;

pub use async_trait::async_trait;
