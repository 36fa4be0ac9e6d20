//! One database of one Jdbc sink: whatever a single connection can write to.

use std::collections::BTreeSet;
use std::slice;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sinkc_connector::database::{Connection, Description, ManagedConnection, Purpose, Remote};
use sinkc_connector::sink::CommitMode;
use sinkc_model::Result;
use sinkc_model::database::Commits;
use sinkc_model::plan::{JdbcPlan, Plan};
use sinkc_model::schema::TableName;
use sinkc_model::sql::written_table;

use super::table::SinkTable;
use crate::checkpoints::Fence;
use crate::checks::targets::facts;
use crate::mapping::{DataMode, Options, TableMapping, Triggers};

pub struct SinkDatabase {
    pub id: String,
    pub jdbc: JdbcPlan,
    pub remote: Remote,
    pub options: Options,
    pub commit_mode: CommitMode,
    /// How many connections may build its indexes and constraints.
    pub(super) parallelism: usize,
    /// Held by whoever builds indexes while other tables still load.
    pub(super) early_builder: tokio::sync::Mutex<()>,
    /// Set if the run is stored.
    pub fence: Option<Fence>,
    /// Empty until the database exists.
    pub identity: String,
    pub targets: Vec<SinkTable>,
    /// The targets whose old rows the load's transaction deletes, children first.
    pub(super) replaced: Vec<TableName>,
    /// What a request takes that gives the server no work. Zero until the targets are prepared.
    pub(super) round_trip: Duration,
    /// A connection that one stage has left for the next.
    pub(super) spare: Mutex<ManagedConnection>,
}

impl SinkDatabase {
    pub fn set_parallelism(&mut self, most: usize) {
        self.parallelism = if self.remote.connector.is_concurrent() {
            most
        } else {
            1
        };
    }

    pub(super) async fn connect(&self, purpose: Purpose) -> Result<Box<dyn Connection>> {
        if purpose != Purpose::Write {
            return self.remote.connect(purpose).await;
        }
        let mut spare = std::mem::replace(&mut *self.spare(), ManagedConnection::to(&self.remote));
        let mut connection = match &self.fence {
            Some(fence) => fence.connect(&self.remote).await?,
            None => spare.take(self.remote.connect(purpose)).await?,
        };
        self.apply_options(&mut *connection).await?;
        Ok(connection)
    }

    /// For changing tables, which the stored runs of a job do one after another.
    pub(super) async fn connect_in_turn(&self) -> Result<Box<dyn Connection>> {
        let mut connection = self.connect(Purpose::Write).await?;
        if let Some(fence) = self.fence.as_ref().filter(|_| self.jdbc.database.has_locks) {
            fence.take_turn(&mut *connection).await?;
        }
        Ok(connection)
    }

    pub(super) async fn apply_options(&self, connection: &mut dyn Connection) -> Result<()> {
        if self.options.allow_rounding {
            connection.allow_rounding().await?;
        }
        if self.options.triggers == Triggers::Skip {
            connection.skip_triggers().await?;
        }
        Ok(())
    }

    /// The table that the sink's own statement writes to, if that is plain to see.
    pub(super) async fn query_table(
        &self,
        mapping: &TableMapping,
        connection: &mut dyn Connection,
    ) -> Result<Option<Description>> {
        let (database, query) = (&self.jdbc.database, mapping.query.as_ref());
        let Some(name) = query.and_then(|query| written_table(&query.text(), &database.syntax))
        else {
            return Ok(None);
        };
        let mut found = connection.describe_table(&name).await?;
        if let Some(found) = &mut found {
            facts::add(database, found, connection).await?;
        }
        Ok(found)
    }

    /// Runs each of the job's own statements once, in the database of the table that it comes with.
    pub(super) async fn run_own_sql(
        &self,
        option: &str,
        statements: Vec<(&TableName, &String)>,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let (jdbc, mut done) = (&self.jdbc, BTreeSet::new());
        for (name, sql) in statements {
            if !done.insert((&name.database, sql)) {
                continue;
            }
            if let (Some(enter), Some(_)) = (&jdbc.statements.use_namespace, &name.database) {
                connection
                    .execute(&enter.about(&jdbc.database.syntax, slice::from_ref(name)))
                    .await?;
            }
            connection
                .execute(sql)
                .await
                .map_err(|error| error.within(option))?;
        }
        Ok(())
    }

    pub(super) fn spare(&self) -> MutexGuard<'_, ManagedConnection> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it commits apart from checkpoints that the job goes on from.
    pub(super) fn resumes_unevenly(&self, plan: &Plan, is_stored: bool) -> bool {
        let resumes = plan.follows_log() || is_stored && self.options.checkpoint_interval.is_some();
        resumes && self.can_hold_back(plan)
    }

    fn can_hold_back(&self, plan: &Plan) -> bool {
        let is_endless = plan.streams && !plan.follows_log();
        self.commit_mode == CommitMode::Direct
            && !is_endless
            && self.jdbc.database.commits != Commits::EachStatement
    }

    /// Whether a later process may send it rows again that it could have held back.
    pub(super) fn may_double(&self, plan: &Plan) -> bool {
        let starts_anew =
            self.options.discards_rows() || self.options.data_mode == DataMode::ErrorIfRows;
        self.can_hold_back(plan) && !(starts_anew && self.fence.is_none())
    }

    /// Whether rows that it may have committed can be sent again by a new attempt.
    pub fn can_replay(&self) -> bool {
        self.commit_mode != CommitMode::Direct
            || self.targets.iter().all(|target| target.path.upserts_again)
    }
}
