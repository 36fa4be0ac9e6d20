//! A job compiled by sinkc. Compiling it again overwrites these files.

pub mod customer;
pub mod invoice;

pub use sinkc_runtime as runtime;

pub static PROGRAM: runtime::Program = runtime::Program {
    hash: "6722ae48a48b59cb",
    plan: include_str!("plan.json"),
    settings: include_str!("settings.json"),
    connectors: &[&sinkc_jdbc::Jdbc, &sinkc_mysql::Mysql],
    file_formats: &[],
    transcoders: &[customer::transcode, invoice::transcode],
};
