//! Runs that keep their state in `sinkc_checkpoints`, so that they commit each row once and resume.
//!
//! `protocol` makes every decision and does no I/O, `servers` carries its steps out, and `coordinator`
//! is what the pipeline sees of both.

pub mod commit_modes;
mod coordinator;
mod endpoints;
pub(crate) mod failpoint;
mod identity;
pub mod manage;
pub mod protocol;
pub mod record;
mod servers;
pub mod store;

pub use coordinator::{CheckpointCoordinator, random};
pub use endpoints::{Driver, JobEndpoints};
pub use identity::{RunChoice, RunFlags, Shard, digest};
pub use servers::Fence;
