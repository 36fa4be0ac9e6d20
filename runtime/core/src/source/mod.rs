//! Opens a source, checks it against what was compiled, and hands out its readers and splits.

mod drift;
pub mod incremental;
mod predicates;
mod selection;
mod server;
mod splits;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use drift::unique_key;
pub use selection::{Selection, matching_tables, parse_path};
pub use server::Server;
use splits::Grain;

use crate::cdc::{Capture, ChangeSource};
use crate::checkpoint::Driver;
use crate::checkpoint::record::{Logs, Run, SplitOffset, SplitState};
use crate::checks::keys::proof::doubt_of_source;
use crate::checks::sources;
use crate::connector::{Description, Descriptions};
use crate::endpoint::Endpoint;
use crate::files::{self, Files};
use crate::link::Remote;
use crate::pipeline::Job;
use crate::plan::{Origin, SourcePlan, TablePlan};
use crate::schema::TableName;
use crate::settings::Values;
use crate::{Error, Result, log};

/// More would only queue for the server's connections.
const MOST_READERS: u64 = 256;

pub struct Source {
    pub plan: SourcePlan,
    pub parallelism: usize,
    pub tables: Vec<SourceTable>,
    pub server: Option<Server>,
    pub log: Option<(Capture, Box<dyn ChangeSource>)>,
}

#[derive(Default)]
pub struct SourceTable {
    /// Its index in the plan.
    pub id: usize,
    pub name: TableName,
    /// What a stored position calls it.
    pub label: String,
    /// The tables that its rows come from.
    pub origins: Vec<TableName>,
    pub estimated_rows: Option<u64>,
    /// Why it may repeat the key that it was compiled with.
    pub key_doubt: Option<&'static str>,
    has_heirs: bool,
    /// The source reads those by themselves.
    excludes_heirs: bool,
    /// Only one statement sees it at one moment.
    lacks_versions: bool,
    files: Option<Arc<Files>>,
    fingerprint: Option<String>,
    pub window: Option<incremental::Window>,
}

/// What one reader reads of a part of a table.
#[derive(Clone)]
pub struct Split {
    pub part: usize,
    pub work: Work,
}

#[derive(Clone)]
pub enum Work {
    /// `order` has the columns of the key by which the rows are sorted, if they are.
    Select { sql: String, order: Vec<usize> },
    /// The split's part of a FakeSource, or its file, after so many rows.
    Counted {
        files: Option<Arc<Files>>,
        after: u64,
    },
}

impl Split {
    /// Whether a reader can go on from the middle of it.
    pub fn has_order(&self) -> bool {
        !matches!(&self.work, Work::Select { order, .. } if order.is_empty())
    }
}

pub fn parallelism(values: &Values, source: &SourcePlan) -> Result<usize> {
    let inherited = values.scope("env").positive("parallelism")?;
    let asked = values
        .scope(&source.id)
        .positive("parallelism")?
        .or(inherited);
    Ok(asked.unwrap_or(1).min(MOST_READERS) as usize)
}

impl Source {
    /// `is_kept`: a later process may go on with this run.
    pub async fn open(job: &Job, index: usize, stored: &Run, is_kept: bool) -> Result<Self> {
        let plan = job.plan.sources[index].clone();
        let settings = job.values.scope(&plan.id);
        let mut source = Self {
            parallelism: parallelism(&job.values, &plan)?,
            tables: Vec::new(),
            server: None,
            log: None,
            plan: plan.clone(),
        };
        if let Some(database) = plan.database {
            let kind = Driver {
                connector: job.program.connector(&database)?,
                database,
            };
            let mut remote = kind.at(Endpoint::read(&settings)?);
            remote.endpoint.database.clone_from(&plan.database_name);
            if let Some(wanted) = &plan.capture {
                let capture =
                    Capture::new(&plan.id, wanted, &kind, &job.values)?.with_tables(&job.plan);
                remote = capture.remote.clone();
                source.log = Some((capture.clone(), capture.log()?));
            }
            source.server = Some(Server::open(remote).await?);
        }
        // Its tables are then as the log has them, and the catalog may be further on.
        let is_in_log = stored.logs.contains_key(&plan.id);
        let own = job.plan.tables.iter().enumerate();
        let ids = Vec::from_iter(own.filter_map(|(id, own)| (own.source == index).then_some(id)));
        let found = source.describe_tables(job, &ids).await?;
        for id in ids {
            let mut table = source.find(job, id, &found, is_in_log).await?;
            let namesakes = source
                .tables
                .iter()
                .filter(|other| other.name == table.name);
            table.label = match namesakes.count() {
                0 => format!("{} {}", plan.id, table.name),
                earlier => format!("{} {} #{}", plan.id, table.name, earlier + 1),
            };
            if is_kept {
                table.recall_files(stored)?;
            }
            source.tables.push(table);
        }
        if !is_in_log {
            source.try_reading(job, stored).await?;
        }
        if let Some((_, log)) = &mut source.log {
            log.check().await?;
        }
        Ok(source)
    }

    async fn describe_tables(&mut self, job: &Job, ids: &[usize]) -> Result<Descriptions> {
        let Some(server) = &mut self.server else {
            return Ok(Descriptions::new());
        };
        let (syntax, mut names) = (&server.remote.database.syntax, BTreeSet::new());
        for id in ids {
            names.extend(match &job.plan.tables[*id].origin {
                Origin::Selection { scope, matched } => {
                    Selection::read(&job.values.scope(scope), syntax, matched.as_ref())?.table
                }
                Origin::Capture { schema } => Some(schema.name.clone()),
                _ => None,
            });
        }
        server.idle[0].describe_tables(&names).await
    }

    async fn find(
        &mut self,
        job: &Job,
        id: usize,
        found: &Descriptions,
        is_in_log: bool,
    ) -> Result<SourceTable> {
        let table = &job.plan.tables[id];
        match (&table.origin, &mut self.server) {
            (Origin::Selection { scope, matched }, Some(server)) => {
                let (settings, connection) = (job.values.scope(scope), &mut *server.idle[0]);
                drift::check_pattern(job, id, connection).await?;
                let syntax = &server.remote.database.syntax;
                let selection = Selection::read(&settings, syntax, matched.as_ref())?;
                let own = selection.describe(found, connection).await?;
                drift::check_table(table, &own.table)?;
                SourceTable::new(id, table, own, found, &server.remote)
            }
            (Origin::Capture { schema }, Some(server)) => {
                let mut own = found.get(&schema.name).cloned().unwrap_or_default();
                if !is_in_log {
                    drift::check_captured(schema, &own.table)?;
                }
                if self.log.is_some() {
                    sources::check_snapshot(&job.plan, id, &own)?;
                }
                (own.table.name, own.origins) = (schema.name.clone(), vec![schema.name.clone()]);
                SourceTable::new(id, table, own, found, &server.remote)
            }
            (Origin::Fake { name, rows }, _) => Ok(SourceTable {
                id,
                name: name.clone(),
                estimated_rows: Some(rows.count(self.parallelism)),
                ..SourceTable::default()
            }),
            (Origin::Files(plan), _) => {
                let format = job.program.file_format(plan)?;
                Ok(SourceTable {
                    id,
                    name: plan.name.clone(),
                    files: Some(Arc::new(Files::find(format, table, &job.values)?)),
                    ..SourceTable::default()
                })
            }
            (Origin::Supplied { name }, _) => Ok(SourceTable {
                id,
                name: name.clone(),
                ..SourceTable::default()
            }),
            (_, None) => Err(Error::failed("damaged plan")),
        }
    }

    /// A wrong condition or a missing privilege must show before any target is emptied.
    async fn try_reading(&mut self, job: &Job, stored: &Run) -> Result<()> {
        for table in &mut self.tables {
            let Some(server) = &mut self.server else {
                break;
            };
            let splitter = splits::Splitter::new(job, table, &server.remote.database)?;
            let (whole, mark) = (splitter.whole(), stored.marks.get(&table.label));
            let window = incremental::Window::open(splitter, mark, &mut *server.idle[0]).await;
            table.window = window.map_err(|error| error.within(&table.name))?;
            server.try_reading(&table.name, whole).await?;
        }
        Ok(())
    }

    /// Whether its log is about to be read for the first time, from a place that the job names.
    pub fn skips_snapshot(&self, logs: &Logs) -> bool {
        let has_mark =
            |(capture, _): &(Capture, _)| capture.start().is_ok_and(|mark| mark.is_some());
        !logs.contains_key(&self.plan.id) && self.log.as_ref().is_some_and(has_mark)
    }

    pub fn readers(&self) -> usize {
        let server = self.server.as_ref();
        let is_concurrent = server.is_none_or(|server| server.remote.connector.is_concurrent());
        if is_concurrent { self.parallelism } else { 1 }
    }

    /// The name of each of the plan's tables.
    pub fn names(sources: &[Self]) -> Vec<TableName> {
        let mut tables = Vec::from_iter(sources.iter().flat_map(|source| &source.tables));
        tables.sort_by_key(|table| table.id);
        tables.into_iter().map(|table| table.name.clone()).collect()
    }

    pub fn most_readers(sources: &[Self]) -> usize {
        let each = sources.iter().map(|source| source.parallelism);
        each.max().unwrap_or(1)
    }

    /// From here on, all readers see one moment. Where they cannot, there is only one.
    pub async fn open_snapshot(&mut self, values: &Values) -> Result<()> {
        let readers = self.readers();
        // A log's snapshot is opened where its position is known.
        let Some(server) = self.server.as_mut().filter(|_| self.log.is_none()) else {
            return Ok(());
        };
        let is_asked = values.scope(&self.plan.id).flag("enable_concurrent_read")? == Some(true);
        if !server.open_snapshot(readers).await? && !is_asked {
            log::info(format_args!(
                "{} has one reader, since several would not see the same moment",
                self.plan.id
            ));
            self.parallelism = 1;
        }
        Ok(())
    }

    /// Divides a table, unless an earlier process has begun on it, and lists what is left to read.
    /// `in_order` asks for parts that a checkpoint can interrupt.
    pub async fn divide(
        &mut self,
        job: &Job,
        at: usize,
        stored: Option<SplitState>,
        in_order: bool,
    ) -> Result<(SplitState, Vec<Split>)> {
        let (table, readers) = (&self.tables[at], self.readers());
        let (stored, shards) = (
            stored.filter(SplitState::has_advanced),
            job.task.shards_to_divide_for(),
        );
        let Some(server) = &mut self.server else {
            let parts = table
                .files
                .as_ref()
                .map_or(readers, |files| files.found.len());
            let split_state = stored.unwrap_or_else(|| SplitState {
                parts: vec![SplitOffset::Start; parts],
                fingerprint: table.fingerprint.clone(),
                ..SplitState::default()
            });
            let split = |(part, reached): (usize, &SplitOffset)| {
                let after = match reached {
                    SplitOffset::End => return None,
                    SplitOffset::Row(rows) => *rows,
                    SplitOffset::Start | SplitOffset::Again | SplitOffset::Key(_) => 0,
                };
                Some(Split {
                    part,
                    work: Work::Counted {
                        files: table.files.clone(),
                        after,
                    },
                })
            };
            let splits = split_state
                .parts
                .iter()
                .enumerate()
                .filter_map(split)
                .collect();
            return Ok((split_state, splits));
        };
        let mut splitter = splits::Splitter::new(job, table, &server.remote.database)?;
        let window = table.window.clone().unwrap_or_default();
        window
            .condition
            .iter()
            .for_each(|condition| splitter.filter(condition));
        match stored {
            Some(stored) => splitter.splits(&stored).map(|splits| (stored, splits)),
            None => {
                // A table's key says nothing of the rows in those that inherit from it.
                let in_order = in_order && !table.has_heirs;
                // After a restart, the log may bring a row that a later part then brings again.
                let is_whole =
                    self.log.is_some() && (table.lacks_versions || !job.plan.is_upserted(table.id));
                let grain = if is_whole {
                    Grain::Table
                } else if in_order {
                    Grain::Row
                } else {
                    Grain::Part
                };
                let (split_state, splits) = splitter
                    .divide(readers * shards, grain, &mut *server.idle[0])
                    .await?;
                Ok((
                    SplitState {
                        highest: window.highest,
                        ..split_state
                    },
                    splits,
                ))
            }
        }
    }
}

impl SourceTable {
    /// `all` has the tables that its source reads.
    fn new(
        id: usize,
        plan: &TablePlan,
        mut own: Description,
        all: &Descriptions,
        remote: &Remote,
    ) -> Result<Self> {
        let read = all.values().map(|other| &other.table.name);
        let excludes_heirs =
            !own.members.is_empty() && sources::excludes_heirs(&own, &read.collect())?;
        own.has_heirs &= !excludes_heirs;
        Ok(Self {
            id,
            key_doubt: doubt_of_source(remote, plan, &own),
            name: own.table.name,
            origins: own.origins,
            estimated_rows: own.estimated_rows,
            has_heirs: own.has_heirs,
            excludes_heirs,
            lacks_versions: own.ignores_rollback,
            ..Self::default()
        })
    }

    /// A position counts rows, which means nothing in other files.
    fn recall_files(&mut self, stored: &Run) -> Result<()> {
        let Some(own) = &self.files else {
            return Ok(());
        };
        self.fingerprint = Some(files::fingerprint(&own.found)?);
        match stored.position.get(&self.label) {
            Some(read)
                if (read.has_advanced() || read.parts.is_empty())
                    && read.fingerprint != self.fingerprint =>
            {
                Err(Error::failed(
                    "its files have changed since this run began, and the target has some of their old \
                 rows. Put them back, or start over with --fresh and DROP_DATA",
                ))
            }
            _ => Ok(()),
        }
    }
}
