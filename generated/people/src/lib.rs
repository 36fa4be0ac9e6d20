//! A job compiled by sinkc. Compiling it again overwrites these files.

pub mod people;

pub use sinkc_runtime as runtime;

pub static PROGRAM: runtime::Program = runtime::Program {
    hash: "73ae4dec4346cf82",
    plan: include_str!("plan.json"),
    settings: include_str!("settings.json"),
    connectors: &[&sinkc_sqlite::Sqlite],
    file_formats: &[&sinkc_file::File],
    transcoders: &[people::transcode],
};
