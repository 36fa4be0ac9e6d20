//! What a person sees on standard error: the log, and the progress.

mod lines;
mod progress;

pub use lines::*;
pub use progress::*;
