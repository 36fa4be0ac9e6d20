//! One table's way from its source to its sinks.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::flow::Flow;
use crate::Result;
use crate::capture::Skipped;
use crate::connector::Connector;
use crate::plan::{TablePlan, TargetPlan};
use crate::progress::Progress;
use crate::rows::Batch;
use crate::schema::TableName;
use crate::sink::{Console, Crew, Method, Role, Rules, Target, WriterHandle};
use crate::source::Source;

pub(super) struct Lane {
    pub table: usize,
    pub name: TableName,
    pub connector: Option<&'static dyn Connector>,
    pub shares_database: bool,
    /// Set if its rows are a log's changes.
    pub skipped: Option<Skipped>,
    /// Its parents in the targets have a lower one.
    pub wave: usize,
    /// One for each of the table's targets.
    pub routes: Vec<Route>,
}

pub(super) enum Route {
    Writers {
        target: usize,
        crew: Crew,
        spread: Spread,
    },
    Console(Arc<Console>, TableName),
    Assert {
        rules: Rules,
        table: Box<TablePlan>,
        /// What its rows are counted under.
        label: String,
    },
}

/// Which writer takes a row.
pub(super) enum Spread {
    First,
    ByReader,
    ByKey(Vec<usize>),
}

impl Flow<'_> {
    /// `is_serial`: its rows go through one writer, in their order.
    pub fn lane(&self, source: &Source, at: usize, wave: usize, is_serial: bool) -> Lane {
        let (plan, table) = (&self.attempt.job.plan, &source.tables[at]);
        let route = |(place, own): (usize, &TargetPlan)| {
            let is_it = |t: &Target| (t.feed.table, t.feed.place) == (table.id, place);
            let writers = self.crews.iter().find_map(|crew| {
                let targets = &crew.destination.targets;
                let target = targets.iter().position(is_it)?;
                Some(Route::Writers {
                    target,
                    crew: crew.clone(),
                    spread: spread(&targets[target], crew.destination.role, is_serial),
                })
            });
            writers.unwrap_or_else(|| match &own.rules {
                Some(rules) => Route::Assert {
                    rules: rules.clone(),
                    table: Box::new(plan.tables[table.id].seen_by(own)),
                    label: self.assertion(table.id, own),
                },
                None => {
                    let name = &self.names[own.named_after.unwrap_or(table.id)];
                    Route::Console(Arc::clone(&self.consoles[own.sink]), name.clone())
                }
            })
        };
        let server = source.server.as_ref();
        let is_written = |identity| {
            self.crews
                .iter()
                .any(|c| c.destination.identity == identity)
        };
        Lane {
            table: table.id,
            skipped: None,
            wave,
            name: table.name.clone(),
            connector: server.map(|server| server.remote.connector),
            shares_database: server.is_some_and(|server| is_written(server.identity.as_str())),
            routes: plan.tables[table.id]
                .targets
                .iter()
                .enumerate()
                .map(route)
                .collect(),
        }
    }

    fn assertion(&self, table: usize, target: &TargetPlan) -> String {
        let sink = &self.attempt.job.plan.sinks[target.sink].id;
        format!(
            "{sink}: {}",
            self.names[target.named_after.unwrap_or(table)]
        )
    }

    /// Once all rows are read, and before the last of them are committed.
    pub fn check_counts(&self) -> Result<()> {
        for (id, table) in self.attempt.job.plan.tables.iter().enumerate() {
            for target in &table.targets {
                let Some(rules) = &target.rules else { continue };
                let label = self.assertion(id, target);
                let rows = self.attempt.progress.asserted().get(&label).copied();
                rules
                    .check_count(rows.unwrap_or(0))
                    .map_err(|error| error.within(label))?;
            }
        }
        Ok(())
    }
}

impl Lane {
    /// Has this reader's writers connect while it does.
    pub fn expect_rows(&self, reader: usize) {
        for route in &self.routes {
            if let Route::Writers { crew, spread, .. } = route {
                spread.writer(crew, reader).connect();
            }
        }
    }

    /// An Assert sink goes first, so that no other gets a row that breaks its rules.
    pub async fn deliver(
        &self,
        batches: Vec<Batch>,
        reader: usize,
        progress: &Progress,
    ) -> Result<()> {
        let mut routes = Vec::from_iter(self.routes.iter().zip(batches));
        routes.sort_by_key(|(route, _)| !matches!(route, Route::Assert { .. }));
        for (route, batch) in routes {
            route
                .deliver(batch, reader, self.skipped.is_some(), progress)
                .await?;
        }
        Ok(())
    }
}

impl Route {
    pub async fn deliver(
        &self,
        batch: Batch,
        reader: usize,
        is_from_log: bool,
        progress: &Progress,
    ) -> Result<()> {
        let rows = batch.len() as u64;
        match self {
            _ if batch.is_empty() => {}
            Self::Writers {
                target,
                crew,
                spread,
            } => {
                let (good, bad) = crew.destination.screen(*target, batch, is_from_log)?;
                for row in bad {
                    crew.writers[0].set_aside(*target, row).await?;
                }
                return spread.write(crew, *target, good, reader).await;
            }
            Self::Console(console, name) => {
                progress.has_shown_rows.store(true, Relaxed);
                console.print(reader, name, &batch).await?;
            }
            Self::Assert {
                rules,
                table,
                label,
            } => {
                rules
                    .check_rows(table, &batch)
                    .map_err(|error| error.within(label))?;
                *progress.asserted().entry(label.clone()).or_default() += rows;
            }
        }
        progress.count_written(rows);
        Ok(())
    }
}

impl Spread {
    /// By key, it is only one of those that take the reader's rows.
    fn writer<'a>(&self, crew: &'a Crew, reader: usize) -> &'a WriterHandle {
        match self {
            Self::First => &crew.writers[0],
            Self::ByReader | Self::ByKey(_) => &crew.writers[reader % crew.writers.len()],
        }
    }

    async fn write(&self, crew: &Crew, target: usize, batch: Batch, reader: usize) -> Result<()> {
        let writers = &crew.writers;
        match self {
            Self::ByKey(key) if writers.len() > 1 => {
                let mut shares = vec![Batch::default(); writers.len()];
                for row in batch.rows() {
                    let mut hasher = DefaultHasher::new();
                    key.iter()
                        .for_each(|column| row.cell(*column).hash(&mut hasher));
                    shares[hasher.finish() as usize % writers.len()].push(row);
                }
                for (writer, share) in writers.iter().zip(shares) {
                    writer.write(target, share).await?;
                }
                Ok(())
            }
            _ => self.writer(crew, reader).write(target, batch).await,
        }
    }
}

/// Rows that could meet in the target go through one writer, in their order.
fn spread(target: &Target, role: Role, is_serial: bool) -> Spread {
    let feed = &target.feed;
    let may_collide = target.has_loose_key || target.has_other_unique_keys;
    match target.method {
        _ if is_serial || feed.source.reads_changes() => Spread::First,
        // A branch keeps its locks until the checkpoint.
        _ if role == Role::Branches && may_collide => Spread::First,
        Method::Query | Method::Load => Spread::ByReader,
        _ if may_collide || feed.is_shared => Spread::First,
        _ if feed.plan.key_is_unique => Spread::ByReader,
        _ => Spread::ByKey(feed.plan.key.clone()),
    }
}
