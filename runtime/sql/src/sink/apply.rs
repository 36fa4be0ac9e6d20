//! Applies a batch so that the target ends as if its rows had been applied one by one.

use std::borrow::Cow;
use std::collections::BTreeSet;

use sinkc_connector::database::{Connection, Savepoint};
use sinkc_connector::sink::{CommitMode, SetAside};
use sinkc_model::bad_row::BadRow;
use sinkc_model::error::{ErrorKind, UNFIT};
use sinkc_model::plan::{NEEDS_WHOLE_ROWS, Origin};
use sinkc_model::rows::{Batch, Op, Row};
use sinkc_model::sql::{Binding, Statement};
use sinkc_model::{Error, Result, log};

use super::database::SinkDatabase;
use super::error_table::insert_row;
use super::table::SinkTable;
use crate::checks::keys::KeyCheck;
use crate::checks::targets::read_back::ReadBack;
use crate::mapping::{Method, Triggers};

pub struct Applier<'a> {
    pub sink: &'a SinkDatabase,
    pub target: &'a SinkTable,
    pub connection: &'a mut dyn Connection,
    pub set_aside: &'a mut SetAside,
}

/// An error, and as much as is known of the rows that caused it.
struct Refusal {
    error: Error,
    suspects: Option<String>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self {
            error,
            suspects: None,
        }
    }
}

impl Applier<'_> {
    /// Needs an open transaction. What the server rejects is tried again in halves. That finds the
    /// row to blame, or gets through if the rows were wrong only as a set.
    pub async fn apply(&mut self, batch: &Batch) -> Result<()> {
        let mut pending = Vec::from_iter((!batch.is_empty()).then(|| 0..batch.len()));
        let mut load = self.target.load_for_inserts(self.sink.commit_mode);
        while let Some(rows) = pending.pop() {
            let part = if rows.len() == batch.len() {
                Cow::Borrowed(batch)
            } else {
                Cow::Owned(batch.slice(rows.clone()))
            };
            if !self.connection.savepoint(Savepoint::Set).await? {
                let outcome = self.write_runs(&part, None, false).await;
                return outcome.map_err(|refusal| self.blame(refusal));
            }
            let can_undo = !self.target.ignores_rollback;
            let Err(Refusal { error, .. }) = self.write_runs(&part, load, can_undo).await else {
                self.connection.savepoint(Savepoint::Release).await?;
                continue;
            };
            let is_about_rows = error.kind == ErrorKind::Rejected
                && !self.sink.jdbc.database.is_transient(&error)
                && can_undo;
            if !is_about_rows || self.connection.savepoint(Savepoint::Undo).await.is_err() {
                return Err(error.within(self.target.mapping.label()));
            }
            if load.take().is_some() {
                pending.push(rows);
            } else if rows.len() == 1 {
                self.refuse(&part, error).await?;
            } else {
                let middle = rows.start + rows.len() / 2;
                pending.extend([middle..rows.end, rows.start..middle]);
            }
            self.connection.savepoint(Savepoint::Release).await?;
        }
        Ok(())
    }

    /// Without a savepoint, nothing can be tried again or set aside.
    fn blame(
        &self,
        Refusal {
            mut error,
            suspects,
        }: Refusal,
    ) -> Error {
        let (database, label) = (&self.sink.jdbc.database, self.target.mapping.label());
        let is_about_rows = error.kind == ErrorKind::Rejected && !database.is_transient(&error);
        if is_about_rows && self.target.mapping.error_table.is_some() {
            error.message +=
                ". It cannot go into error_table, since this transaction can have no savepoints";
        }
        match suspects.filter(|_| is_about_rows) {
            Some(suspects) => error.within(format_args!("{label}, {suspects}")),
            None => error.within(label),
        }
    }

    fn suspects(&self, run: &Batch, error: Error) -> Refusal {
        let key = |at| self.bad_row(run.row(at), "").key;
        let suspects = match error.row.or((run.len() == 1).then_some(0)) {
            Some(at) if at < run.len() => key(at),
            _ => format!("one of {} rows, the first being {}", run.len(), key(0)),
        };
        Refusal {
            error,
            suspects: Some(suspects),
        }
    }

    /// Sets the row aside, or fails with its key.
    async fn refuse(&mut self, row: &Batch, mut error: Error) -> Result<()> {
        let SinkTable {
            load,
            columns,
            insert,
            ..
        } = self.target;
        if let Some(load) = load.as_ref().filter(|load| !insert.contains(load)) {
            let second = self.connection.write(load, columns, row).await.err();
            self.connection.savepoint(Savepoint::Undo).await?;
            let says_more = |second: &Error| {
                second.code == error.code && second.message.contains(&error.message)
            };
            error = second.filter(says_more).unwrap_or(error);
        }
        if let Some(check) = self
            .target
            .key_check
            .as_ref()
            .filter(|own| own.must_be_new(row))
        {
            let rival = check.find_rival(self.connection, row).await.err();
            self.connection.savepoint(Savepoint::Undo).await?;
            error = rival.filter(KeyCheck::is_collision).unwrap_or(error);
        }
        let targets = self.sink.targets.iter();
        let triggers = BTreeSet::from_iter(
            targets
                .flat_map(|own| &own.interceptors)
                .map(String::as_str),
        );
        if !triggers.is_empty() {
            let names = Vec::from_iter(triggers.into_iter().take(10)).join(", ");
            error.message += &format!(". It may be the work of {names}");
        }
        let bad = self.bad_row(row.row(0), &error.message);
        if self.target.mapping.error_table.is_some() && self.sink.jdbc.database.is_unfit(&error) {
            return self.set_aside(&bad).await;
        }
        Err(error.within(format_args!("{}, {}", self.target.mapping.label(), bad.key)))
    }

    pub async fn set_aside(&mut self, row: &BadRow) -> Result<()> {
        let (SinkDatabase { jdbc, options, .. }, mapping) = (self.sink, &self.target.mapping);
        let context = format!("{}, {}", self.target.mapping.label(), row.key);
        let count = self.set_aside.add_one();
        let Some(table) = mapping
            .error_table
            .as_ref()
            .filter(|_| count <= options.max_errors)
        else {
            let (reason, most) = (&row.reason, options.max_errors);
            return Err(Error::failed(format!(
                "{context}: {reason}. That is one bad row more than max_errors = {most}"
            )));
        };
        let outcome = self
            .connection
            .execute(&insert_row(row, jdbc, mapping, table))
            .await;
        outcome
            .map_err(|error| error.within(format_args!("{context}: setting it aside in {table}")))
    }

    fn bad_row(&self, row: Row<'_>, reason: &str) -> BadRow {
        self.sink.bad_row(self.target, row, reason)
    }

    /// `load` is for the inserts, if they are not to be upserted. Folded changes may break a further
    /// unique key that they kept one by one, so that is tried only if it `can_undo` them.
    async fn write_runs(
        &mut self,
        batch: &Batch,
        load: Option<&Statement>,
        can_undo: bool,
    ) -> Result<(), Refusal> {
        let target = self.target;
        let may_fold = can_undo || !target.has_other_unique_keys;
        let reordered = may_fold.then(|| target.reorder(batch)).flatten();
        let (batch, load) = (
            reordered.as_deref().unwrap_or(batch),
            load.filter(|_| reordered.is_some()),
        );
        for rows in target.runs(batch, load.is_some(), may_fold) {
            let first = batch.row(rows.start);
            if let Some(refusal) = target.refusal(first.op) {
                return Err(Error::failed(refusal)
                    .within(self.bad_row(first, "").key)
                    .into());
            }
            let patch;
            let (statements, columns) = match first.op {
                Op::Insert => (
                    load.map_or(&target.insert[..], std::slice::from_ref),
                    &target.columns,
                ),
                Op::UpdateAfter => (&target.update[..], &target.columns),
                Op::Delete | Op::UpdateBefore => (&target.delete[..], &target.columns),
                Op::Patch if target.key_fit.inserts_replace && !target.keeps_key(first) => {
                    let why = "a row's key has changed, which no UPDATE can do there, and the log lacks the values to insert it";
                    return Err(Error::gap(why).into());
                }
                Op::Patch => {
                    patch = target.patch(&self.sink.jdbc, first);
                    (&patch.0[..], &patch.1)
                }
            };
            let run = target.fold(batch, rows, reordered.is_some());
            let run = run.ok_or_else(|| Error::rejected(UNFIT, "a key cannot be NULL"))?;
            let outcome = self.write_run(statements, columns, &run).await;
            outcome.map_err(|error| self.suspects(&run, error))?;
        }
        Ok(())
    }

    async fn write_run(
        &mut self,
        statements: &[Statement],
        columns: &[Binding],
        run: &Batch,
    ) -> Result<()> {
        let (target, first) = (self.target, run.row(0));
        let is_whole_row = matches!(first.op, Op::Insert | Op::UpdateAfter);
        if let Some(check) = target.key_check.as_ref().filter(|_| is_whole_row) {
            check.look_ahead(self.connection, run).await?;
        }
        let mut has_matched = true;
        for statement in statements {
            if !statement.takes_rows() && target.path.method != Method::Query {
                self.connection.execute(&statement.text()).await?;
                continue;
            }
            let matched = self.connection.write(statement, columns, run).await?;
            if matched < run.len() as u64 {
                has_matched &= self.heed_shortfall(first)?;
            }
        }
        let is_doubted = |read_back: &&ReadBack| {
            read_back.has_values() || target.key_check.as_ref().is_some_and(KeyCheck::reads_back)
        };
        match target.read_back.as_ref().filter(is_doubted) {
            Some(read_back) if is_whole_row && has_matched => {
                read_back.confirm(self.connection, run).await
            }
            _ => Ok(()),
        }
    }

    /// A statement has matched fewer rows than it was given. Returns whether all are written even so.
    fn heed_shortfall(&self, first: Row<'_>) -> Result<bool> {
        let (
            SinkDatabase {
                options,
                commit_mode,
                ..
            },
            target,
        ) = (self.sink, self.target);
        let cause = match (target.path.method, first.op) {
            (_, Op::Patch) if target.mapping.cdc.is_whole && first.unchanged().next().is_some() => {
                let cause = "an update found no row, and the log lacks the values to insert it";
                // A change that is applied twice may come after the row's delete.
                if target.mapping.plan.is_filtered() || *commit_mode != CommitMode::Direct {
                    return Err(Error::rejected(
                        UNFIT,
                        format!("{cause}. {NEEDS_WHOLE_ROWS}"),
                    ));
                }
                cause
            }
            (Method::Load, Op::Insert) => {
                let cause = "the server reports fewer rows than were sent";
                if options.triggers != Triggers::Fire && self.sink.jdbc.database.profile.is_none() {
                    return Err(Error::failed(cause));
                }
                cause
            }
            (Method::Load, Op::UpdateAfter) => {
                "an update found no row, and enable_upsert = false keeps it from being inserted"
            }
            (Method::Load, Op::Delete) if target.mapping.plan.key.is_empty() => {
                let cause =
                    "it has no key, and no row equals one that the source deleted or updated";
                // Every row of the source has been written, so the table has this one in another form.
                if target.is_fresh
                    && target.mapping.cdc.has_all_rows
                    && target.mapping.error_table.is_none()
                    && *commit_mode != CommitMode::Direct
                {
                    return Err(Error::gap(cause));
                }
                cause
            }
            _ => return Ok(true),
        };
        log::warn_once(format!("{}: {cause}", target.mapping.label()));
        Ok(false)
    }
}

impl SinkTable {
    fn refusal(&self, op: Op) -> Option<&'static str> {
        match (self.path.method, op) {
            (Method::Query, Op::Delete) => Some(
                "a deleted row cannot go through the sink's `query`. Let sinkc generate the SQL, \
                 or leave deletes out with FilterRowKind",
            ),
            (Method::Query, Op::Patch) => Some(
                "the log lacks a large value that the sink's `query` needs. Give the source's table \
                 REPLICA IDENTITY FULL, and start over with --fresh",
            ),
            (Method::Query, _) | (_, Op::Insert) => None,
            (_, Op::Delete)
                if !matches!(self.mapping.source.origin, Origin::Fake { .. })
                    && !self.delete.is_empty() =>
            {
                None
            }
            _ if self.mapping.plan.key.is_empty() => {
                Some("updates and deletes need `primary_keys`")
            }
            _ => None,
        }
    }
}
