//! The data that all of sinkc's runtime shares: values, rows, schemas, settings, SQL templates, the
//! compiler's plan and the stored checkpoint. Nothing here opens a connection.

pub mod bad_row;
pub mod checkpoint;
pub mod database;
pub mod error;
pub mod log;
pub mod plan;
pub mod rows;
pub mod schema;
pub mod settings;
pub mod spill;
pub mod sql;
pub mod transcode;
pub mod value;

pub use error::{Error, Result};
