//! Every connector and file format, which `sinkc` links so that it can run a job without a build.

use sinkc_runtime::Program;

pub static LINKED: Program = Program {
    hash: "",
    plan: "",
    settings: "",
    connectors: &[
        &sinkc_postgres::Postgres,
        &sinkc_mysql::Mysql,
        &sinkc_sqlite::Sqlite,
        &sinkc_jdbc::Jdbc,
    ],
    file_formats: &[&sinkc_file::File, &sinkc_parquet::Parquet],
    transcoders: &[],
};
