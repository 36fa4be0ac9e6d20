//! The Assert sink, which fails the job at a row or a count that breaks a rule.

use std::sync::Arc;

use sinkc_connector::async_trait;
use sinkc_connector::sink::DirectSink;
use sinkc_engine::progress::Progress;
use sinkc_model::Result;
use sinkc_model::plan::{Rules, TablePlan};
use sinkc_model::rows::Batch;

pub struct Assert {
    pub rules: Rules,
    pub table: TablePlan,
    /// What its rows are counted under.
    pub label: String,
    pub progress: Arc<Progress>,
}

#[async_trait]
impl DirectSink for Assert {
    async fn write(&self, rows: &Batch, _: usize) -> Result<()> {
        self.rules
            .check_rows(&self.table, rows)
            .map_err(|error| error.within(&self.label))?;
        *self
            .progress
            .asserted()
            .entry(self.label.clone())
            .or_default() += rows.len() as u64;
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let rows = self.progress.asserted().get(&self.label).copied();
        self.rules
            .check_count(rows.unwrap_or(0))
            .map_err(|error| error.within(&self.label))
    }
}
