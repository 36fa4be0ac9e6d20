//! In most of these tests, `sinkc` runs a job and the rows are read back from a real server.

mod support;

mod allocations;
mod asserts;
mod bad_input;
mod bad_rows;
mod binaries;
mod bridge;
mod cache;
mod changes;
mod checks;
mod codecs;
mod commands;
mod conformance;
mod connections;
mod crashes;
mod created_tables;
mod deploy;
mod dialects;
mod exactly_once;
mod examples;
mod fake_source;
mod faults;
mod files;
mod foreign_keys;
mod incremental;
mod init;
mod job_files;
mod library;
mod manual;
mod many_tables;
mod monitoring;
mod names;
mod progress;
mod resuming;
mod retries;
mod review;
mod round_trips;
mod save_modes;
mod shards;

mod sink_query;

mod sources;
mod splits;
mod streams;
mod templates;
mod transforms;
mod types;
mod upserts;
mod values;
mod verify;
mod wiring;
