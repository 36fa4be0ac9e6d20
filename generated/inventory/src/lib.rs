//! A job compiled by sinkc. Compiling it again overwrites these files.

pub mod part;
pub mod scan;

pub use sinkc_runtime as runtime;

pub static PROGRAM: runtime::Program = runtime::Program {
    hash: "8e2ac5de038ee955",
    plan: include_str!("plan.json"),
    settings: include_str!("settings.json"),
    connectors: &[&sinkc_mysql::Mysql, &sinkc_postgres::Postgres],
    file_formats: &[],
    transcoders: &[part::transcode, scan::transcode],
};
