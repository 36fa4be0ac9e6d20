//! A job ends with the right table, or stops and names the cause.

mod binlog;
mod connections;
mod keys;
mod options;
mod sources;
mod targets;
mod wal;
mod witness;
