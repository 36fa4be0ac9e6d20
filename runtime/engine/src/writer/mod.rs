//! A sink's writers: scheduling, buffering, transactions and retries.

mod handle;
mod message;
mod part;
mod pool;
mod scheduler;
mod task;
mod window;

pub use handle::*;
pub use pool::*;
