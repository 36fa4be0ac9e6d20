//! One table of a sink, written on a connection and in a transaction that belong to a program.
//!
//! It has the job's statements and its checks on values and triggers, and no save modes.

use std::sync::Arc;

use sinkc_connector::database::{Connection, Driver};
use sinkc_connector::endpoint::Endpoint;
use sinkc_connector::sink::SetAside;
use sinkc_model::plan::JdbcPlan;
use sinkc_model::rows::Batch;
use sinkc_model::settings::Values;
use sinkc_model::{Result, log};

use super::apply::Applier;
use super::binding::TargetState;
use super::database::SinkDatabase;
use super::preflight::{Preflight, Start};
use super::table::SinkTable;
use crate::mapping::{SchemaMode, TableMapping};

pub struct BorrowedTable(SinkDatabase);

impl BorrowedTable {
    pub async fn open(
        values: &Values,
        id: &str,
        jdbc: &JdbcPlan,
        driver: &Driver,
        mapping: TableMapping,
        connection: &mut dyn Connection,
    ) -> Result<Self> {
        let mut preflight = Preflight::new(
            values,
            id,
            jdbc,
            driver.at(Endpoint::default()),
            vec![mapping],
            &Start::Alone,
        )?;
        preflight.sink.options.schema_mode = SchemaMode::Ignore;
        preflight.describe_targets(connection).await?;
        preflight.check_written_tables(connection).await?;
        let Preflight {
            mut sink,
            mappings,
            found,
            mut warnings,
            ..
        } = preflight;
        for mapping in mappings {
            let (name, own) = (mapping.name.clone(), found.get(&mapping.name));
            let table = SinkTable::new(
                &sink,
                mapping,
                own,
                TargetState::default(),
                connection,
                &mut warnings,
            )
            .await;
            sink.targets
                .push(table.map_err(|error| error.within(name))?);
        }
        warnings.into_iter().for_each(log::warn_once);
        Ok(Self(sink))
    }

    /// After a failure, the caller must roll back.
    pub async fn write(&self, connection: &mut dyn Connection, rows: Batch) -> Result<()> {
        let (sink, target) = (&self.0, &self.0.targets[0]);
        let (rows, _) = sink.screen(0, rows, true)?;
        let rows = target.settle_updates(&rows, 0..rows.len()).unwrap_or(rows);
        let set_aside = &mut SetAside {
            in_transaction: 0,
            in_sink: Arc::default(),
        };
        Applier {
            sink,
            target,
            connection,
            set_aside,
        }
        .apply(&rows)
        .await
    }
}
