//! Follows the binlog's transactions into a change collector.
//!
//! An XA branch is logged when it is prepared, and counts only if it is committed later. A small one
//! is held until then. A large one, or one from before this process, is read from the log again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use sinkc_cdc::alteration::Alteration;
use sinkc_cdc::checks::lost;
use sinkc_cdc::collector::ChangeCollector;
use sinkc_model::checkpoint::LogPosition;
use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};

use super::cells::unsigned;
use super::events::{Dump, Event, Query};
use super::gtids::Gtids;
use super::rows::{Rows, TABLE_MAP};
use super::statement::{self, Effect, Statement};
use super::{Binlog, order};

const HELD_BYTES: usize = 8 << 20;
const LOOK_AT_REPLICATION: Duration = Duration::from_secs(2);

type Held = Vec<(u8, Vec<u8>)>;

#[derive(Default)]
struct Transaction {
    id: Option<([u8; 16], u64)>,
    /// It goes on past its first statement.
    is_open: bool,
    has_rows: bool,
    /// For an XA branch, its captured events and their size. They are dropped once they are too many.
    branch: Option<(Held, usize)>,
}

pub struct Follower<'a> {
    log: &'a mut Binlog,
    collector: &'a mut ChangeCollector,
    rows: Rows,
    gtids: Option<Gtids>,
    transaction: Option<Transaction>,
    /// The definitions still to come that the compiled schemas already include.
    skip: u64,
    prepared: HashMap<String, Held>,
}

fn size(held: &Held) -> usize {
    held.iter().map(|event| event.1.len()).sum()
}

impl<'a> Follower<'a> {
    pub async fn run(
        log: &'a mut Binlog,
        collector: &'a mut ChangeCollector,
        until: Option<&LogPosition>,
    ) -> Result<()> {
        let (session, from) = (log.session().await?, collector.position().clone());
        let rows = Rows::new(log, session.zero_dates).await?;
        let mut dump = Dump::open(session, &from, Some(log.server_id), log.patience()).await?;
        let gtids = from
            .gtids
            .as_ref()
            .and_then(|text| Gtids::parse(text, log.is_mariadb));
        let mut follower = Self {
            log,
            collector,
            rows,
            gtids,
            transaction: None,
            skip: from.skip,
            prepared: HashMap::new(),
        };
        follower.adopt_columns().await?;
        let (mut file, mut looked) = (String::new(), Instant::now());
        while let Some(event) = follower.collector.next(dump.next()).await? {
            let event = event.ok_or_else(|| {
                Error::new(ErrorKind::Disconnected, "the server ended the binlog")
            })?;
            if order(&dump.file, 0) < order(&file, 0) {
                return Err(lost(format_args!("the binlog has been reset after {file}")));
            }
            file.clone_from(&dump.file);
            if looked.elapsed() > LOOK_AT_REPLICATION {
                follower.log.check_replica().await?;
                looked = Instant::now();
            }
            follower
                .collector
                .date(Duration::from_secs(dump.time.into()));
            if !follower.take(event, &dump).await? {
                break;
            }
            if follower.transaction.is_none() && !dump.file.is_empty() {
                dump.landmark
                    .iter()
                    .for_each(|own| follower.log.history.advance(own));
                let history = Some(follower.log.history.text());
                let (gtids, server, skip) = (&follower.gtids, &follower.log.server, follower.skip);
                follower.collector.reach(|position| {
                    position.gtids = gtids.as_ref().map(Gtids::to_string);
                    position.server.clone_from(server);
                    position.history = history;
                    position.file.clone_from(&dump.file);
                    (position.offset, position.skip) = (dump.offset, skip);
                });
                if until.is_some_and(|until| {
                    order(&dump.file, dump.offset) >= order(&until.file, until.offset)
                }) {
                    break;
                }
            }
        }
        follower.log.check_replica().await
    }

    /// Columns that were passed over have no values in the target, now that they are wanted.
    async fn adopt_columns(&mut self) -> Result<()> {
        for table in (0..self.log.capture.tables.len())
            .filter(|_| self.collector.follows_schema())
            .collect::<Vec<_>>()
        {
            let layout = self.collector.layout(table).to_vec();
            if self.collector.wants(table)
                && layout.len() > self.log.capture.tables[table].columns.len()
            {
                self.collector
                    .alter(
                        table,
                        Alteration {
                            layout,
                            is_opaque: true,
                            ..Alteration::default()
                        },
                    )
                    .await?;
            }
        }
        Ok(())
    }

    /// False if the reader must stop short of this event.
    async fn take(&mut self, event: Event, dump: &Dump) -> Result<bool> {
        match event {
            Event::Gtid { .. } if self.transaction.as_ref().is_some_and(|open| open.is_open) => {
                return Err(Error::failed(format!(
                    "a transaction before {}:{} has no end",
                    dump.file, dump.offset
                )));
            }
            Event::Gtid {
                id,
                stands_alone,
                is_branch,
            } => {
                let (is_open, branch) = (
                    stands_alone == Some(false),
                    is_branch.then(Default::default),
                );
                self.transaction = Some(Transaction {
                    id,
                    is_open,
                    has_rows: false,
                    branch,
                });
            }
            Event::Table(code, data) => self.table_event(code, data).await?,
            Event::Commit => self.end(),
            Event::Prepare { xid, commits } => {
                let room = HELD_BYTES.saturating_sub(self.prepared.values().map(size).sum());
                let branch = self
                    .transaction
                    .as_mut()
                    .and_then(|open| open.branch.take());
                self.prepared.remove(&xid);
                self.prepared.extend(
                    branch
                        .filter(|branch| branch.1 <= room)
                        .map(|branch| (xid.clone(), branch.0)),
                );
                if commits {
                    self.commit_branch(&xid, dump).await?;
                }
                self.end();
            }
            Event::Query(query) => return self.query(&query, dump).await,
            Event::Other => {}
        }
        Ok(true)
    }

    fn end(&mut self) {
        self.rows.forget_tables();
        if let (Some((origin, number)), Some(gtids)) = (
            self.transaction.take().and_then(|open| open.id),
            &mut self.gtids,
        ) {
            gtids.add(origin, number);
        }
    }

    async fn table_event(&mut self, code: u8, data: Vec<u8>) -> Result<()> {
        let transaction = self.transaction.get_or_insert_default();
        let is_captured = code == TABLE_MAP
            && self
                .rows
                .table_of(&mut &data[..])
                .is_some_and(|found| found.1.is_some());
        transaction.has_rows |= is_captured;
        let Some((held, bytes)) = &mut transaction.branch else {
            return self.rows.apply(code, &data, self.log, self.collector).await;
        };
        let id = |data: &[u8]| unsigned(&mut &data[..], 6);
        if is_captured
            || held
                .iter()
                .rev()
                .any(|map| map.0 == TABLE_MAP && id(&map.1) == id(&data))
        {
            *bytes += data.len();
            held.extend((*bytes <= HELD_BYTES).then_some((code, data)));
        }
        Ok(())
    }

    async fn query(&mut self, query: &Query, dump: &Dump) -> Result<bool> {
        let sql = String::from_utf8_lossy(&query.sql);
        let transaction = self.transaction.get_or_insert_default();
        let xid = |verb: &str| {
            sql.strip_prefix(verb)
                .map(|xid| xid.trim().to_ascii_lowercase())
        };
        if sql == "BEGIN" || sql.starts_with("XA START") {
            transaction.is_open = true;
            transaction.branch = (sql != "BEGIN").then(Default::default);
        } else if sql.starts_with("ROLLBACK") && transaction.has_rows {
            return Err(Error::failed(format!(
                "the binlog has a rollback of logged rows before {}:{}, which comes of mixing tables with and without transactions",
                dump.file, dump.offset
            )));
        } else if sql == "COMMIT" || sql == "ROLLBACK" {
            transaction.is_open = false;
        } else if let Some(xid) = xid("XA COMMIT") {
            transaction.is_open = false;
            self.commit_branch(&xid, dump).await?;
        } else if let Some(xid) = xid("XA ROLLBACK") {
            transaction.is_open = false;
            self.prepared.remove(&xid);
        } else {
            // CREATE TABLE … SELECT logs its rows in the same transaction.
            transaction.is_open |= sql.ends_with("START TRANSACTION");
            let statement = self.log.statement(query).await?;
            if !self.statement(&statement, query.is_strict(), dump).await? {
                return Ok(false);
            }
        }
        if self.transaction.as_ref().is_some_and(|open| !open.is_open) {
            self.end();
        }
        Ok(true)
    }

    async fn statement(
        &mut self,
        statement: &Statement,
        is_strict: bool,
        dump: &Dump,
    ) -> Result<bool> {
        for table in 0..self.log.capture.tables.len() {
            let name = self.log.capture.tables[table].schema.name.clone();
            let effect = statement
                .effect_on(&name, self.log.folds_case)
                .filter(|_| self.collector.wants(table));
            let alteration = match effect {
                None => None,
                Some(effect) if self.skip > 0 && effect.redefines() => {
                    self.skip -= 1;
                    None
                }
                Some(Effect::Truncate) => self.collector.truncate(&[table]).await.map(|()| None)?,
                Some(Effect::Write) => {
                    return Err(Error::failed(format!(
                        "a session has changed {name} with a binlog_format other than ROW, so its rows are not in the binlog"
                    )));
                }
                Some(Effect::Replace) => Some(Alteration {
                    is_opaque: true,
                    ..Alteration::default()
                }),
                Some(Effect::Alter(clauses)) => {
                    statement::alteration(&clauses, self.collector.layout(table))
                }
            };
            let Some(mut alteration) = alteration else {
                continue;
            };
            alteration.is_lenient = !is_strict;
            // The catalog is read first, so that a later statement cannot slip in between.
            let live = self.log.columns(&name).await?;
            alteration.is_current = live == alteration.layout
                && !self
                    .log
                    .is_altered_after(&dump.file, dump.offset, &name)
                    .await?;
            if !self.collector.alter(table, alteration).await? {
                return Ok(false);
            }
        }
        if statement.may_write() {
            let place = format!("{}:{}", dump.file, dump.offset);
            self.log.check_harmless(statement, &place).await?;
        }
        Ok(true)
    }

    async fn commit_branch(&mut self, xid: &str, dump: &Dump) -> Result<()> {
        if let Some(held) = self.prepared.remove(xid) {
            for (code, data) in held {
                self.rows
                    .apply(code, &data, self.log, self.collector)
                    .await?;
            }
            return Ok(());
        }
        let (file, offset) = self.log.find_branch(xid, &dump.file, dump.offset).await?;
        let mut earlier = self.log.scan(&file, offset).await?;
        loop {
            match earlier.next().await? {
                Some(Event::Table(code, data)) => {
                    self.rows
                        .apply(code, &data, self.log, self.collector)
                        .await?
                }
                Some(Event::Prepare { .. }) => return Ok(()),
                Some(_) => {}
                None => {
                    return Err(Error::new(
                        ErrorKind::Disconnected,
                        "the server ended the binlog",
                    ));
                }
            }
        }
    }
}
