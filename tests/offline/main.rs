//! The tests that need no server and build no job.

mod codecs;
mod samples;
mod simulator;
mod snapshots;
