//! The tables that a stream's pattern matches.

use sinkc_connector::database::Connection;
use sinkc_model::plan::TableFilter;
use sinkc_model::schema::TableName;
use sinkc_model::{Result, log};

/// The tables that its pattern matches now.
pub async fn matching(
    filter: &TableFilter,
    connection: &mut dyn Connection,
) -> Result<Vec<TableName>> {
    let (all, matches) = (connection.list_tables().await?, filter.matcher()?);
    let mut names = Vec::new();
    for name in all.iter().filter(|name| matches(name)) {
        match is_scaffolding(name, &all, connection).await? {
            true => log::warn_once(format!(
                "{name} is left out, since an online schema change works on it"
            )),
            false => names.push(name.clone()),
        }
    }
    names.sort();
    Ok(names)
}

/// Whether it is a table that gh-ost or pt-online-schema-change is working on. Its name alone does
/// not tell: the first also keeps a changelog, and the second puts triggers on the original.
async fn is_scaffolding(
    name: &TableName,
    all: &[TableName],
    connection: &mut dyn Connection,
) -> Result<bool> {
    let Some((original, ending)) = name
        .table
        .strip_prefix('_')
        .and_then(|own| own.rsplit_once('_'))
    else {
        return Ok(false);
    };
    let beside = |table: String| TableName {
        table,
        ..name.clone()
    };
    let (changelog, original) = (
        beside(format!("_{original}_ghc")),
        beside(original.to_owned()),
    );
    let tool = match ending {
        _ if name.schema.is_some() || !all.contains(&original) => return Ok(false),
        "gho" | "ghc" => &changelog,
        "new" | "old" => &original,
        _ => return Ok(false),
    };
    let found = connection.describe_table(tool).await?.unwrap_or_default();
    let is_changelog =
        ["last_update", "hint", "value"].map(|own| found.table.position(own).is_some());
    Ok(is_changelog == [true; 3]
        || found
            .interceptors
            .iter()
            .any(|own| own.name.contains("pt_osc_")))
}
