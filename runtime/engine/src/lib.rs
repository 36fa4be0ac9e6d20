//! Moves rows from sources to sinks in batches, with retries, checkpoints and two-phase commits.
//!
//! ```text
//! readers ─chunks─▶ collector: transcode, route ─batches─▶ writer pools ─▶ sinks
//!    └─── barrier ─── checkpoint: coordinator ▶ protocol ▶ store, committers ───┘
//! ```
//!
//! [`retries::run`] makes [`attempt`]s at a [`job`], and each of those has a [`pipeline`].

pub mod attempt;
pub mod barrier;
pub mod checkpoint;
pub mod collector;
pub mod context;
pub mod job;
pub mod metrics;
pub mod pipeline;
pub mod progress;
pub mod retries;
pub mod route;
pub mod stages;
pub mod writer;
