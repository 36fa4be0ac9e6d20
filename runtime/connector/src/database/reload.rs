//! Replaces all the rows of some tables at one moment.

use async_trait::async_trait;
use sinkc_model::schema::TableName;
use sinkc_model::sql::Syntax;
use sinkc_model::{Error, Result};

use super::description::Description;
use super::session::SqlSession;

/// A table, and the staging table that is to take its place.
#[derive(Clone)]
pub struct Swap {
    pub table: TableName,
    pub staging: TableName,
    /// The staging table was made like the table, and not from the job's own definition.
    pub is_twin: bool,
}

#[async_trait]
pub trait TableReload: SqlSession {
    /// What a swap would lose of one of the tables, or be unable to do, as a clause.
    /// `remakes_constraints`: the job itself adds their checks and foreign keys afterwards.
    async fn swap_obstacle(
        &mut self,
        _: &[&Description],
        _remakes_constraints: bool,
    ) -> Result<Option<String>> {
        Ok(Some("sinkc swaps no tables on this database".to_owned()))
    }

    /// Runs the statements that create the staging table, or for a twin makes up its own.
    async fn create_staging(&mut self, _: &Swap, _statements: &[String]) -> Result<()> {
        Err(unable())
    }

    /// Ids of the sessions' snapshots that would show a swapped table half loaded. `None` if it
    /// cannot see them all.
    async fn open_snapshots(&mut self, _database: Option<&str>) -> Result<Option<Vec<String>>> {
        Ok(Some(Vec::new()))
    }

    /// Swaps all or none, and drops the old tables. It holds their readers up for only a moment,
    /// and then fails as at any lock. `round` counts those failures.
    async fn swap(&mut self, _: &[Swap], _round: u32) -> Result<()> {
        Err(unable())
    }

    /// Inside the open transaction. Children come first.
    async fn delete_rows(&mut self, tables: &[TableName], syntax: &Syntax) -> Result<()> {
        for table in tables {
            self.execute(&format!("DELETE FROM {}", syntax.table(table)))
                .await?;
        }
        Ok(())
    }
}

fn unable() -> Error {
    Error::failed("this database cannot swap tables")
}
