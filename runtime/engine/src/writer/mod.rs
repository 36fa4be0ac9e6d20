//! A sink's writers: buffering, transactions and retries.

mod message;
mod part;
mod pool;
mod task;

pub use pool::*;
