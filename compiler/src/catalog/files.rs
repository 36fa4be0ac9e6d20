//! What only a table's files can tell: Parquet's columns, and the partitions in their paths.

use std::path::Path;

use sinkc_connector::files::{self, FileFormat};
use sinkc_model::plan::Format;
use sinkc_model::schema::{Column, Table};
use sinkc_model::settings::Values;
use sinkc_model::{Error, Result};

use crate::job::FileTable;

/// The type of a column that comes from the path.
pub const PARTITION: &str = "partition";

pub fn reader(format: Format) -> &'static dyn FileFormat {
    match format {
        Format::Parquet => &sinkc_parquet::Parquet,
        _ => &sinkc_file::File,
    }
}

/// A job with a schema may be compiled before its files are there.
pub fn is_absent(scope: &str, values: &Values) -> bool {
    let path = values
        .scope(scope)
        .filled("path")
        .map(|path| Path::new(path.strip_prefix("file://").unwrap_or(path)));
    path.is_none_or(|path| !path.exists())
}

pub fn describe(own: &FileTable, values: &Values) -> Result<Table> {
    let settings = values.scope(&own.scope);
    let lacks_columns = own.table.columns.is_empty() && own.format != Format::Lines;
    let mut table = Table {
        name: own.table.name.clone(),
        ..Table::default()
    };
    if !lacks_columns && is_absent(&own.scope, values) {
        return Ok(table);
    }
    let found = files::list(&settings)?;
    match found.first() {
        None if lacks_columns => {
            return Err(Error::config(format!(
                "{} has no file to take the columns from",
                settings.required("path")?
            )));
        }
        Some(file) if lacks_columns && own.format == Format::Parquet => {
            table.columns = sinkc_parquet::describe(file).map_err(|error| error.within(file))?;
        }
        Some(file) if lacks_columns => {
            let options = sinkc_file::sample(file, own.format, &settings)
                .map_err(|error| error.within(file))?;
            return Err(Error::config(format!(
                "LocalFile needs `schema`. This fits the first rows of {file}; check it, and paste it into the source:\n\n{options}"
            )));
        }
        _ => {}
    }
    for (name, _) in found
        .iter()
        .take(usize::from(own.parses_partitions))
        .flat_map(|file| &file.partitions)
    {
        if table.position(name).or(own.table.position(name)).is_none() {
            table.columns.push(Column {
                name: name.clone(),
                native: PARTITION.to_owned(),
                ..Column::default()
            });
        }
    }
    Ok(table)
}
