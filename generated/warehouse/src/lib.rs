//! A job compiled by sinkc. Compiling it again overwrites these files.

pub mod movement;
pub mod product;

pub use sinkc_runtime as runtime;

pub static PROGRAM: runtime::Program = runtime::Program {
    hash: "30fee8e485519662",
    plan: include_str!("plan.json"),
    settings: include_str!("settings.json"),
    connectors: &[&sinkc_mysql::Mysql, &sinkc_postgres::Postgres],
    file_formats: &[],
    transcoders: &[movement::transcode, product::transcode],
};
