//! The core that every compiled job links. It reads the job's settings, checks sources and targets,
//! and moves rows in batches with retries and checkpoints. It knows no job language, SQL dialect or
//! type mapping: the compiler hands it those as a [`plan::Plan`], and each protocol is a
//! [`connector::Connector`].

pub mod cdc;
pub mod checkpoint;
pub mod checks;
mod cli;
pub mod connector;
pub mod database;
pub mod endpoint;
pub mod error;
pub mod fake;
pub mod files;
pub mod link;
pub mod log;
pub mod monitor;
pub mod pipeline;
pub mod plan;
mod progress;
pub mod rows;
pub mod schema;
pub mod settings;
pub mod shape;
pub mod sink;
pub mod source;
mod spill;
pub mod sql;
pub mod transcode;
pub mod value;
pub mod verify;

pub use async_trait::async_trait;
pub use cli::{HANDOVER_FLAG, Handover, execute, main, share_one_heap, signalled};
pub use error::{Error, Result};
pub use pipeline::{Loader, Rows};
pub use plan::Program;
