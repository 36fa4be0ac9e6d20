//! Where a log's reader puts the changes. It is inside the gate from a transaction's first change
//! until a checkpoint finds it between two transactions.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::sync::watch;
use tokio::time::Instant;

use super::evolution::{is_same_shape, key_changed};
use super::netting::Netting;
use super::{Alteration, Offsets, TableFilter};
use crate::checkpoint::record::{LogPosition, LogState, SplitOffset};
use crate::connector::Purpose;
use crate::error::ErrorKind;
use crate::link::{ManagedConnection, Remote};
use crate::pipeline::{Attempt, RowCollector, interrupted};
use crate::rows::Batch;
use crate::schema::TableName;
use crate::{Error, Result, log};

const LOOK_FOR_TABLES: Duration = Duration::from_secs(2);

/// Why a reader has ended before its time. What came before is committed first.
pub type Ending = Option<Error>;

pub struct ChangeCollector {
    attempt: Arc<Attempt>,
    id: String,
    wanted: TableFilter,
    remote: Remote,
    link: ManagedConnection,
    /// For each of the source's tables. `None` until its snapshot has begun.
    collectors: Vec<Option<RowCollector>>,
    names: Vec<(TableName, String)>,
    /// By table, for those whose changes are held until their transaction ends.
    nettings: BTreeMap<usize, Netting>,
    /// The table whose outlet may hold rows.
    current: usize,
    state: LogState,
    /// More than the position has changed since it was last published.
    is_altered: bool,
    is_inside: bool,
    is_in_transaction: bool,
    committed: SystemTime,
    next_look: Instant,
    ending: Ending,
}

impl ChangeCollector {
    /// Each table comes with its name and its label.
    pub fn new(
        attempt: &Arc<Attempt>,
        id: &str,
        wanted: &TableFilter,
        remote: &Remote,
        tables: Vec<((TableName, String), Option<RowCollector>)>,
    ) -> Self {
        let (names, collectors) = tables.into_iter().unzip();
        Self {
            state: attempt.barrier.logs().get(id).cloned().unwrap_or_default(),
            attempt: Arc::clone(attempt),
            id: id.to_owned(),
            wanted: wanted.clone(),
            remote: remote.clone(),
            link: ManagedConnection::to(remote),
            collectors,
            names,
            nettings: BTreeMap::new(),
            current: 0,
            is_altered: false,
            is_inside: false,
            is_in_transaction: false,
            committed: SystemTime::now(),
            next_look: Instant::now(),
            ending: None,
        }
    }

    /// Where the last transaction ended.
    pub fn position(&self) -> &LogPosition {
        &self.state.position
    }

    /// The offsets that are stored, and so may be acknowledged.
    pub fn stored(&self) -> watch::Receiver<Offsets> {
        self.attempt.stored.subscribe()
    }

    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub fn follows_schema(&self) -> bool {
        self.wanted.follows_schema
    }

    /// False for a table that a snapshot is still to read whole.
    pub fn wants(&self, table: usize) -> bool {
        self.collectors[table].is_some()
    }

    pub fn layout(&self, table: usize) -> &[String] {
        let stored = self.state.tables.get(&self.names[table].0.to_string());
        stored.map_or(&[], |stored| &stored.layout)
    }

    pub fn set_layout(&mut self, table: usize, layout: Vec<String>) {
        if let Some(stored) = self.state.tables.get_mut(&self.names[table].0.to_string()) {
            self.is_altered |= stored.layout != layout;
            stored.layout = layout;
        }
    }

    /// Waits for the log's next message. `None` if the reader is to end.
    pub async fn next<T>(&mut self, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let attempt = Arc::clone(&self.attempt);
        let mut read = pin!(read);
        loop {
            let is_between = !self.is_in_transaction;
            if is_between && attempt.barrier.is_due() {
                self.yield_to_checkpoint().await?;
            }
            if is_between && (self.ending.is_some() || attempt.job.is_stopping()) {
                return Ok(None);
            }
            tokio::select! {
                biased;
                message = &mut read => return message.map(Some),
                () = attempt.barrier.comes_due(), if is_between => {}
                () = attempt.job.stops() => if !is_between { return Err(interrupted()) },
            }
        }
    }

    async fn yield_to_checkpoint(&mut self) -> Result<()> {
        self.publish().await?;
        self.look_for_tables().await?;
        // Another source's reader may have ended the stage.
        self.ending = self.ending.take().or_else(|| self.attempt.ending().clone());
        self.attempt.barrier.enter(false).await;
        self.is_inside = true;
        Ok(())
    }

    /// The rows of a change go here, in the format of the connector's reads.
    pub async fn rows(&mut self, table: usize) -> Result<&mut Batch> {
        if !self.nettings.contains_key(&table) {
            return self.chunk(table).await;
        }
        self.begin(false).await?;
        let netting = self
            .nettings
            .entry(table)
            .or_insert_with(|| Netting::new(Vec::new()));
        netting.make_room()?;
        Ok(&mut netting.rows)
    }

    /// From now on, only each transaction's net effect on the table goes to its targets.
    pub fn defer_key(&mut self, table: usize) {
        if let Some(collector) = &self.collectors[table] {
            self.nettings
                .entry(table)
                .or_insert_with(|| Netting::new(collector.key()));
        }
    }

    /// Passes on the changes that were held. Call it before a transaction ends.
    pub async fn settle(&mut self) -> Result<()> {
        let mut nettings = std::mem::take(&mut self.nettings);
        for (table, netting) in &mut nettings {
            while let Some(net) = netting.take()? {
                for change in net.changes() {
                    self.chunk(*table).await?.extend(&net, change);
                }
            }
        }
        self.nettings = nettings;
        Ok(())
    }

    async fn chunk(&mut self, table: usize) -> Result<&mut Batch> {
        let is_full = self.collectors[table]
            .as_ref()
            .is_some_and(RowCollector::is_full);
        if !self.is_in_transaction || table != self.current || is_full {
            self.begin(table != self.current || is_full).await?;
            self.current = table;
            self.attempt.progress.metrics.note_change(self.committed);
        }
        let collector = self.collectors[table].as_mut();
        Ok(&mut collector
            .ok_or_else(|| Error::failed("a row came before its snapshot"))?
            .chunk)
    }

    async fn begin(&mut self, sends: bool) -> Result<()> {
        if !self.is_inside {
            self.attempt.barrier.enter(false).await;
        }
        (self.is_inside, self.is_in_transaction) = (true, true);
        match self.collectors.get_mut(self.current) {
            Some(Some(collector)) if sends => collector.send().await,
            _ => Ok(()),
        }
    }

    pub async fn truncate(&mut self, tables: &[usize]) -> Result<()> {
        self.settle().await?;
        self.begin(true).await?;
        self.is_altered = true;
        let mut collectors: Vec<_> = tables
            .iter()
            .filter_map(|at| self.collectors[*at].as_ref())
            .collect();
        // A foreign key's child goes first.
        collectors.sort_by_key(|collector| std::cmp::Reverse(collector.stage()));
        for collector in collectors {
            collector.truncate().await?;
        }
        Ok(())
    }

    /// A row has changed its key or may have come to pass a condition, and the log lacks some of its
    /// values. If the snapshot has not brought it, only reading the table again finds them.
    pub async fn moves_without_values(&mut self, table: usize) -> Result<()> {
        self.begin(false).await?;
        let mut position = self.attempt.barrier.position();
        if let Some(split_state) = position
            .get_mut(&self.names[table].1)
            .filter(|d| !d.is_finished())
        {
            split_state.parts.fill(SplitOffset::Again);
        }
        Ok(())
    }

    /// Says when the source committed what is being read.
    pub fn date(&mut self, since_1970: Duration) {
        self.committed = UNIX_EPOCH + since_1970;
    }

    /// Ends a transaction, or notes that the log has nothing for the job up to here.
    pub fn reach(&mut self, advance: impl FnOnce(&mut LogPosition)) {
        advance(&mut self.state.position);
        self.is_in_transaction = false;
    }

    /// Sends what it holds, and lets a checkpoint store its position.
    async fn publish(&mut self) -> Result<()> {
        if self.is_inside {
            self.begin(true).await?;
        }
        let mut logs = self.attempt.barrier.logs();
        let published = logs.entry(self.id.clone()).or_default();
        published.position.clone_from(&self.state.position);
        if std::mem::take(&mut self.is_altered) {
            published.clone_from(&self.state);
            self.attempt.has_news.store(true, Relaxed);
        }
        if std::mem::take(&mut self.is_inside) {
            self.attempt.barrier.leave(false);
        }
        self.is_in_transaction = false;
        Ok(())
    }

    /// Once the reader has ended between two transactions.
    pub async fn close(mut self) -> Result<Ending> {
        self.publish().await?;
        Ok(self.ending)
    }

    async fn look_for_tables(&mut self) -> Result<()> {
        if self.wanted.pattern.is_none() || Instant::now() < self.next_look {
            return Ok(());
        }
        let mut connection = self.link.take(self.remote.connect(Purpose::Read)).await?;
        let mut found = self.wanted.matching(&mut *connection).await?;
        self.link.put(connection);
        self.next_look = Instant::now() + LOOK_FOR_TABLES;
        let shard = self.attempt.job.task.stream_shard();
        found.retain(|name| {
            shard.is_none_or(|own| own.has(name)) && self.names.iter().all(|known| known.0 != *name)
        });
        match found.first() {
            Some(name) if self.wanted.follows_schema => self.end_for(name, "is new"),
            Some(name) => log::warn_once(format!(
                "{name} is new. It joins the job when that is compiled again"
            )),
            None => {}
        }
        Ok(())
    }

    /// Call it between transactions, at the change. Returns whether the reader is past the change:
    /// if not, it must not advance its position, and its next step ends it.
    pub async fn alter(&mut self, table: usize, mut alteration: Alteration) -> Result<bool> {
        let name = self.names[table].0.clone();
        let mut connection = self.link.take(self.remote.connect(Purpose::Read)).await?;
        let live = connection
            .describe_table(&name)
            .await?
            .map(|found| found.table);
        self.link.put(connection);
        let Some(stored) = self.state.tables.get_mut(&name.to_string()) else {
            return Ok(true);
        };
        if live
            .as_ref()
            .is_some_and(|live| alteration.loses_key(&stored.schema, live))
        {
            self.ending = Some(key_changed(&name));
            return Ok(false);
        }
        let current = live.as_ref().filter(|_| alteration.is_current);
        alteration.is_opaque |= alteration.rewrites(&stored.schema, current);
        let is_untouched = alteration.spares(&stored.schema, current);
        let is_idle = alteration.added.is_empty()
            && current.is_some_and(|l| is_same_shape(&stored.schema, l));
        if is_untouched && (is_idle || !self.wanted.follows_schema) {
            for column in &alteration.added {
                log::warn_once(format!(
                    "{name} has a new column `{column}`, which is not copied without \
                     schema-changes.enabled"
                ));
            }
            self.set_layout(table, alteration.layout);
            return Ok(true);
        }
        let may_leave = self.wanted.follows_schema && self.wanted.pattern.is_some();
        match live {
            None if !may_leave => {
                let message = format!("{name} has been dropped or renamed. Take it out of the job");
                self.ending = Some(Error::failed(message));
                return Ok(false);
            }
            None => {
                self.state.let_go(&name.to_string());
                self.end_for(&name, "is gone");
            }
            Some(_) if !self.wanted.follows_schema => {
                self.ending = Some(Error::new(
                    ErrorKind::SchemaChanged,
                    format!(
                        "the schema of {name} has changed ({alteration}). Everything before that is \
                     committed. Set schema-changes.enabled = true to follow it"
                    ),
                ));
                return Ok(false);
            }
            Some(live) => {
                let needs_build = !is_same_shape(&stored.schema, &live);
                stored.change = Some(alteration.change_from(&stored.schema));
                stored.layout = alteration.layout.clone();
                if needs_build {
                    stored.schema = live;
                    self.end_for(&name, &format!("has changed ({alteration})"));
                } else {
                    self.ending = Some(Error::new(
                        ErrorKind::NextStage,
                        "a table is to be copied again",
                    ));
                }
            }
        }
        self.is_altered = true;
        Ok(true)
    }

    fn end_for(&mut self, table: &TableName, news: &str) {
        self.ending = Some(rebuild(table, news));
    }
}

pub fn rebuild(table: &TableName, news: &str) -> Error {
    Error::new(
        ErrorKind::NextBuild,
        format!("{table} {news}. Everything before that is committed"),
    )
}
