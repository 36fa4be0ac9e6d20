//! A job compiled by sinkc. Compiling it again overwrites these files.

pub mod orders;

pub use sinkc_runtime as runtime;

pub static PROGRAM: runtime::Program = runtime::Program {
    hash: "b45b13d49c097a08",
    plan: include_str!("plan.json"),
    settings: include_str!("settings.json"),
    connectors: &[&sinkc_mysql::Mysql, &sinkc_postgres::Postgres],
    file_formats: &[],
    transcoders: &[orders::transcode],
};
