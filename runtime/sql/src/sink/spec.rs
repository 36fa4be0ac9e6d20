//! A prepared [`SinkDatabase`], as the engine sees it.

use std::ops::Range;
use std::sync::Arc;

use sinkc_connector::async_trait;
use sinkc_connector::claim::Claim;
use sinkc_connector::sink::Reload;
use sinkc_connector::sink::{
    Batching, CommitMode, Partitioner, Sink, SinkSpec, SinkTableSpec, SinkWriter,
};
use sinkc_model::bad_row::BadRow;
use sinkc_model::database::Commits;
use sinkc_model::plan::Plan;
use sinkc_model::rows::Batch;
use sinkc_model::{Error, Result};

use super::database::SinkDatabase;
use super::table::SinkTable;
use super::write_set::WriteSet;
use super::writer::SqlWriter;
use crate::mapping::Replacement;
use crate::mapping::{DataMode, Method};

/// What writers who are behind take at once of changes.
const CHANGES_BYTES: usize = 12 << 20;
/// The same for a copy, for each millisecond of a round trip, and at most.
const BYTES_PER_MILLISECOND: usize = 768 << 10;
const MOST_BYTES: usize = 15 << 20;
/// A warehouse takes about as long for a small load as for a large one.
const BULK_BYTES: usize = 32 << 20;

pub struct SqlSink {
    database: Arc<SinkDatabase>,
    spec: SinkSpec,
    /// One for each target, or none.
    write_sets: Vec<WriteSet>,
}

impl SqlSink {
    pub fn new(database: SinkDatabase, plan: &Plan) -> Self {
        let SinkDatabase {
            options,
            targets,
            jdbc,
            ..
        } = &database;
        // A table that would double its rows commits them only with a checkpoint, or else once, at the
        // end. Sent again, a row that must be new would look like a collision.
        let must_wait = |own: &SinkTable| {
            own.path.appends && !own.ignores_rollback
                || plan.follows_log() && own.key_check.is_some()
        };
        let holds_back = database.may_double(plan) && targets.iter().any(must_wait)
            || targets
                .iter()
                .any(|own| own.mapping.is_replaced_in_transaction());
        // A driver's thread cannot be stopped, and might write on after the target is emptied.
        let may_linger = jdbc
            .database
            .profile
            .as_ref()
            .is_some_and(|own| own.driver.is_some())
            && jdbc.database.commits == Commits::EachStatement;
        let is_bulk = targets.iter().any(|own| own.is_bulk);
        let is_stored = database.fence.is_some();
        let is_cleared = !is_stored && options.discards_rows() && !may_linger;
        let is_refused = !is_stored && options.data_mode == DataMode::ErrorIfRows;
        let is_scheduled = plan.captures() && database.commit_mode != CommitMode::Direct;
        let write_sets = is_scheduled.then(|| WriteSet::of_all(&database)).flatten();
        let spec = SinkSpec {
            id: database.id.clone(),
            server: database.identity.clone(),
            commit_mode: database.commit_mode,
            is_serial: !database.remote.connector.is_concurrent(),
            is_repeatable: is_cleared || !is_refused && database.can_replay(),
            commits_last: holds_back,
            has_write_sets: write_sets.is_some(),
            batching: Batching {
                rows: options.batch_size,
                bytes: if is_bulk {
                    BULK_BYTES
                } else {
                    Batching::USUAL_BYTES
                },
                backlog_bytes: if is_bulk {
                    BULK_BYTES
                } else {
                    backlog_bytes(&database)
                },
                flush_interval: options.flush_interval,
                auto_commit: options.auto_commit && !holds_back,
                commit_interval: options.checkpoint_interval.filter(|_| !holds_back),
                max_retries: options.max_retries,
                transaction_timeout: options.transaction_timeout,
            },
            tables: targets
                .iter()
                .map(|own| table_spec(&database, own, plan))
                .collect(),
        };
        Self {
            database: Arc::new(database),
            spec,
            write_sets: write_sets.unwrap_or_default(),
        }
    }
}

fn table_spec(sink: &SinkDatabase, table: &SinkTable, plan: &Plan) -> SinkTableSpec {
    let SinkTable {
        mapping,
        foreign_keys,
        path,
        ..
    } = table;
    let may_repeat = sink.commit_mode == CommitMode::Direct || plan.follows_log();
    let keys = foreign_keys
        .iter()
        .chain(table.member_keys.iter().map(|own| &own.1));
    let is_related = table.is_referred_to
        || mapping.is_shared
        || mapping.query.is_some()
        || keys.clone().next().is_some();
    SinkTableSpec {
        target: (mapping.table, mapping.place),
        name: mapping.name.clone(),
        route: mapping.route(&sink.id),
        is_fresh: table.is_fresh,
        parents: keys
            .map(|key| &key.parent)
            .chain(&table.partitioned_parents)
            .cloned()
            .collect(),
        reload: mapping.replacement.as_ref().map(|own| match own {
            Replacement::Swap(swap) => Reload::Swap(swap.staging.table.clone()),
            Replacement::Transaction => Reload::Transaction,
        }),
        partitioner: partitioner(table, sink.commit_mode),
        takes_changes: mapping.cdc.takes_changes,
        is_tied: mapping.cdc.takes_changes && is_related,
        ignores_rollback: table.ignores_rollback,
        is_idempotent: matches!(path.method, Method::Upsert | Method::LookUp)
            && path.upserts_again
            && !table.inserts_are_new(),
        sets_aside: mapping.error_table.is_some(),
        forbids_checkpoints: table
            .key_check
            .as_ref()
            .is_some_and(|check| may_repeat || check.has_memory()),
    }
}

/// Rows that could meet in the target go through one writer, in their order.
fn partitioner(table: &SinkTable, mode: CommitMode) -> Partitioner {
    let mapping = &table.mapping;
    let may_collide = table.has_loose_key || table.has_other_unique_keys;
    match table.path.method {
        _ if mapping.source.reads_changes() => Partitioner::First,
        // A branch keeps its locks until the checkpoint.
        _ if mode == CommitMode::Xa && may_collide => Partitioner::First,
        // A warehouse's merges into one table wait for each other, or conflict.
        _ if table.is_staged => Partitioner::First,
        Method::Query | Method::Load => Partitioner::ByReader,
        _ if may_collide || mapping.is_shared => Partitioner::First,
        _ if mapping.plan.key_is_unique => Partitioner::ByReader,
        _ => Partitioner::ByKey(mapping.plan.key.clone()),
    }
}

/// More than a flush pays only for changes, which fold and sort better, and to save slow round trips.
fn backlog_bytes(sink: &SinkDatabase) -> usize {
    if sink
        .targets
        .iter()
        .any(|target| target.mapping.cdc.takes_changes)
    {
        return CHANGES_BYTES;
    }
    let milliseconds = sink.round_trip.as_millis() as usize;
    (milliseconds.saturating_mul(BYTES_PER_MILLISECOND)).clamp(Batching::USUAL_BYTES, MOST_BYTES)
}

#[async_trait]
impl Sink for SqlSink {
    fn spec(&self) -> &SinkSpec {
        &self.spec
    }

    fn writer(self: Arc<Self>, has_rivals: bool) -> Box<dyn SinkWriter> {
        Box::new(SqlWriter::new(&self.database, has_rivals))
    }

    fn screen(&self, table: usize, rows: Batch, is_snapshot: bool) -> Result<(Batch, Vec<BadRow>)> {
        self.database.screen(table, rows, is_snapshot)
    }

    fn rewrite(&self, table: usize, batch: &Batch, rows: Range<usize>) -> Option<Batch> {
        self.database.targets[table].settle_updates(batch, rows)
    }

    fn write_set(&self, table: usize, batch: &Batch, rows: Range<usize>, claims: &mut Vec<Claim>) {
        self.write_sets[table].add_claims(batch, rows, claims);
    }

    fn is_transient(&self, error: &Error) -> bool {
        self.database.jdbc.database.is_transient(error)
    }

    fn is_lock_wait(&self, error: &Error) -> bool {
        self.database.jdbc.database.is_lock_wait(error)
    }

    async fn finish_table(&self, table: usize) {
        self.database
            .finish_early(&self.database.targets[table])
            .await
    }

    async fn finish(&self) -> Result<()> {
        self.database.finish().await
    }

    async fn publish(&self) -> Result<()> {
        self.database.publish().await
    }

    async fn discard(&self) -> Result<()> {
        self.database.drop_staging().await
    }

    fn is_atomic(&self) -> bool {
        self.database
            .targets
            .iter()
            .all(|own| own.mapping.replacement.is_some())
    }
}
