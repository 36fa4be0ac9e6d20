//! The tests that need no server and build no job.

mod architecture;
mod codecs;
mod custom_connectors;
mod every_type;
mod samples;
mod simulator;
mod snapshots;
