//! A job ends with the right table, or stops and names the cause.

mod binlog;
mod connections;
mod features;
mod keys;
mod options;
mod random_schemas;
mod sources;
mod targets;
mod wal;
mod witness;
