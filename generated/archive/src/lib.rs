//! A job compiled by sinkc. Compiling it again overwrites these files.

pub mod orders;

pub use sinkc_runtime as runtime;

pub static PROGRAM: runtime::Program = runtime::Program {
    hash: "772086b5b6030e47",
    plan: include_str!("plan.json"),
    settings: include_str!("settings.json"),
    connectors: &[&sinkc_postgres::Postgres],
    file_formats: &[],
    transcoders: &[orders::transcode],
};
