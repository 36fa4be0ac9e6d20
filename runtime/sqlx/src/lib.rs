//! A job's typed rows, written through a program's own sqlx pool or transaction, and read back with `query_as`.

mod backend;
#[cfg(feature = "mysql")]
mod mysql;
mod owned;
#[cfg(feature = "postgres")]
mod postgres;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
mod writer;

pub use backend::Backend;
pub use owned::{FromCells, Owned};
pub use writer::Writer;
