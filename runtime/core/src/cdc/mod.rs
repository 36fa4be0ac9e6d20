//! Change streams: what the core needs from a database's log, and what it makes of the changes.
//!
//! The target always holds the source's rows as of the stored position, or a part of them. So a
//! snapshot that resumes first applies the log up to its own moment, and then reads on.

mod alteration;
pub mod capture_state;
mod collector;
pub mod evolution;
mod netting;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

pub use alteration::Alteration;
pub use collector::{ChangeCollector, Ending, rebuild};

use crate::checkpoint::Driver;
use crate::checkpoint::record::LogPosition;
use crate::connector::Connection;
use crate::endpoint::Endpoint;
use crate::link::Remote;
use crate::plan::{Mode, Plan, SourceColumn, TablePlan, TargetPlan};
use crate::rows::Op;
use crate::schema::{Table, TableName};
use crate::settings::{Scope, Values};
use crate::sink::TableMapping;
use crate::{Error, Result, log};

/// What a log is read for.
#[derive(Clone)]
pub struct Capture {
    pub remote: Remote,
    pub values: Values,
    /// The source's id.
    pub id: String,
    pub tables: Vec<CapturedTable>,
}

#[derive(Clone)]
pub struct CapturedTable {
    pub schema: Table,
    pub columns: Vec<SourceColumn>,
    /// The columns whose old values its sinks need, to find a changed row.
    pub identity: Vec<usize>,
    /// An update may bring a target a row that it has not had.
    pub is_filtered: bool,
}

impl CapturedTable {
    fn of(plan: &Plan, table: &TablePlan, shares_target: bool) -> Option<Self> {
        let needs = |target: &TargetPlan| {
            let jdbc = plan.sinks[target.sink].jdbc.as_ref();
            let Some(jdbc) = jdbc.filter(|jdbc| jdbc.mode != Mode::Query) else {
                return Vec::new();
            };
            let all = Vec::from_iter(0..table.columns.len());
            // Without the old row, a delete passes any condition, and an update may be an insert.
            let is_sure = !target.is_filtered()
                || target.key_is_unique && !shares_target && jdbc.mode != Mode::InsertOrUpdate;
            match &target.shape {
                Some(shape) if shape.only_inserts() && !target.is_filtered() => table.own_key(),
                _ if target.key.is_empty() || !is_sure => all,
                Some(shape) if target.key.iter().any(|at| !shape.lineage[*at].is_copy) => all,
                Some(shape) => target
                    .key
                    .iter()
                    .flat_map(|at| table.positions(&shape.lineage[*at].inputs))
                    .collect(),
                None => target.key.clone(),
            }
        };
        Some(Self {
            schema: table.captured()?.clone(),
            columns: table.columns.clone(),
            identity: table.targets.iter().flat_map(needs).collect(),
            is_filtered: table.targets.iter().any(TargetPlan::is_filtered),
        })
    }
}

impl Capture {
    /// It has no tables yet.
    pub fn new(id: &str, wanted: &TableFilter, kind: &Driver, values: &Values) -> Result<Self> {
        let mut endpoint = Endpoint::read(&values.scope(id))?;
        if kind.database.syntax.names_schema {
            let named = wanted.names.iter().find_map(|name| name.database.as_ref());
            endpoint.database = wanted.databases.first().or(named).cloned();
        }
        Ok(Self {
            remote: kind.at(endpoint),
            values: values.clone(),
            id: id.to_owned(),
            tables: Vec::new(),
        })
    }

    pub fn with_tables(self, plan: &Plan) -> Self {
        let name = |table: &TablePlan| table.captured().map(|own| own.name.clone());
        let names = Vec::from_iter(plan.tables.iter().map(|own| name(own).unwrap_or_default()));
        let mappings = TableMapping::all(plan, &self.values, &names)
            .into_iter()
            .flatten()
            .flatten();
        let sharing =
            BTreeSet::from_iter(mappings.filter(|own| own.is_shared).map(|own| own.table));
        let tables = plan
            .tables
            .iter()
            .enumerate()
            .filter(|(_, table)| plan.sources[table.source].id == self.id)
            .filter_map(|(at, table)| CapturedTable::of(plan, table, sharing.contains(&at)))
            .collect();
        Self { tables, ..self }
    }

    pub fn settings(&self) -> Scope<'_> {
        self.values.scope(&self.id)
    }

    pub fn log(&self) -> Result<Box<dyn ChangeSource>> {
        let log = self.remote.connector.log(self.clone());
        log.ok_or_else(|| Error::config("this kind of database has no log of changes"))
    }

    pub fn slot_name(&self, token: u64) -> String {
        let given = self.settings().filled("slot.name");
        given.map_or_else(|| self.default_name(token), |name| name.trim().to_owned())
    }

    /// What the server knows a run's reader by, unless the job says.
    pub fn default_name(&self, token: u64) -> String {
        format!("sinkc_{token:016x}_{}", self.id)
    }

    pub fn start(&self) -> Result<Option<Mark>> {
        let settings = self.settings();
        let modes = [
            "initial",
            "snapshot-only",
            "earliest",
            "latest",
            "specific",
            "timestamp",
        ];
        Ok(
            match settings.choice("startup.mode", &modes.map(|mode| (mode, mode)))? {
                "earliest" => Some(Mark::Earliest),
                "latest" => Some(Mark::Latest),
                "specific" => Some(Mark::specific(&settings, "startup")?),
                "timestamp" => {
                    settings.required("startup.timestamp")?;
                    settings.count("startup.timestamp")?.map(Mark::Milliseconds)
                }
                _ => None,
            },
        )
    }

    pub fn stop(&self) -> Result<Option<Mark>> {
        let settings = self.settings();
        let modes = ["never", "latest", "specific"].map(|mode| (mode, mode));
        Ok(match settings.choice("stop.mode", &modes)? {
            "latest" => Some(Mark::Latest),
            "specific" => Some(Mark::specific(&settings, "stop")?),
            _ => None,
        })
    }

    pub fn skipped(&self) -> Result<Skipped> {
        let mut skipped = Skipped::default();
        for letter in self.settings().list("debezium.skipped.operations") {
            match letter.trim().to_ascii_lowercase().as_str() {
                "c" => skipped.ops.push(Op::Insert),
                "u" => skipped
                    .ops
                    .extend([Op::UpdateBefore, Op::UpdateAfter, Op::Patch]),
                "d" => skipped.ops.push(Op::Delete),
                "t" => skipped.truncates = true,
                "none" => {}
                _ => {
                    return Err(Error::config(format!(
                        "debezium.skipped.operations has `{letter}`, which is none of c, u, d, t and none"
                    )));
                }
            }
        }
        Ok(skipped)
    }

    pub fn is_snapshot_only(&self) -> bool {
        let mode = self.settings().filled("startup.mode");
        mode.is_some_and(|mode| mode.trim().eq_ignore_ascii_case("snapshot-only"))
    }
}

/// The changes that a job leaves out.
#[derive(Clone, Default)]
pub struct Skipped {
    pub ops: Vec<Op>,
    pub truncates: bool,
}

/// A place in a log, as a job names it.
#[derive(Debug, Clone, PartialEq)]
pub enum Mark {
    Earliest,
    Latest,
    Specific { file: String, offset: u64 },
    Milliseconds(u64),
}

impl Mark {
    fn specific(settings: &Scope<'_>, end: &str) -> Result<Self> {
        let [file, offset] = ["file", "pos"].map(|part| format!("{end}.specific-offset.{part}"));
        settings.required(&offset)?;
        Ok(Self::Specific {
            file: settings.required(&file)?.trim().to_owned(),
            offset: settings.count(&offset)?.unwrap_or(0),
        })
    }
}

/// A database's log of changes.
#[async_trait]
pub trait ChangeSource: Send {
    /// Fails, with the fix, if a setting, a grant or a table stands in the way. It changes nothing.
    async fn check(&mut self) -> Result<()>;

    /// Has the server keep its log for this run, and checks that it still has all since `stored`.
    async fn attach(&mut self, token: u64, stored: Option<&LogPosition>) -> Result<()>;

    /// Once attached, what identifies the log and its filters.
    fn history(&self) -> String;

    /// `is_start`: reading is to begin there.
    async fn locate(&mut self, mark: &Mark, is_start: bool) -> Result<LogPosition>;

    /// Makes the connections see one moment, and says where that is in the log.
    async fn snapshot(&mut self, connections: &mut [Box<dyn Connection>]) -> Result<LogPosition>;

    /// What it needs to remember of a table as it is now, to read its rows and notice its changes.
    async fn layout(&mut self, table: &TableName) -> Result<Vec<String>>;

    /// Feeds the tap from its position on, until the tap says to end or `until` is reached.
    async fn follow(
        &mut self,
        collector: &mut ChangeCollector,
        until: Option<&LogPosition>,
    ) -> Result<()>;

    /// Tells the server of the last stored position, once the reader has ended.
    async fn close(&mut self) {}

    /// As the server spells it.
    fn show(&self, position: &LogPosition) -> String;

    /// What the server keeps for the run, in a few words.
    async fn describe(&mut self, _token: u64) -> Result<Option<String>> {
        Ok(None)
    }

    /// Has the server keep nothing more.
    async fn release(&mut self, _token: u64) -> Result<()> {
        Ok(())
    }
}

/// The tables that a job asks for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TableFilter {
    pub names: Vec<TableName>,
    /// For the whole name, and for the database's.
    pub pattern: Option<String>,
    pub database_pattern: Option<String>,
    /// Each is empty for any.
    pub databases: Vec<String>,
    pub schemas: Vec<String>,
    pub follows_schema: bool,
}

impl TableFilter {
    pub fn matcher(&self) -> Result<impl Fn(&TableName) -> bool + '_> {
        let compile = |pattern: &Option<String>| {
            let compiled = pattern.as_ref().map(|pattern| {
                Regex::new(&format!("^(?:{pattern})$")).map_err(|error| {
                    Error::config(format!("`{pattern}` is no regular expression: {error}"))
                })
            });
            compiled.transpose()
        };
        let (tables, databases) = (compile(&self.pattern)?, compile(&self.database_pattern)?);
        Ok(move |name: &TableName| {
            let Some(tables) = &tables else {
                return self.names.iter().any(|listed| listed.stands_for(name));
            };
            let database = name.database.clone().unwrap_or_default();
            tables.is_match(&name.to_string())
                && databases
                    .as_ref()
                    .is_none_or(|pattern| pattern.is_match(&database))
                && (self.databases.is_empty() || self.databases.contains(&database))
                && (self.schemas.is_empty()
                    || name.schema.iter().all(|own| self.schemas.contains(own)))
                && name.table != crate::checkpoint::store::TABLE
        })
    }

    /// Those that a pattern matches now.
    pub async fn matching(&self, connection: &mut dyn Connection) -> Result<Vec<TableName>> {
        let (all, matches) = (connection.list_tables().await?, self.matcher()?);
        let mut names = Vec::new();
        for name in all.iter().filter(|name| matches(name)) {
            match is_scaffolding(name, &all, connection).await? {
                true => log::warn_once(format!(
                    "{name} is left out, since an online schema change works on it"
                )),
                false => names.push(name.clone()),
            }
        }
        names.sort();
        Ok(names)
    }
}

/// Whether it is a table that gh-ost or pt-online-schema-change is working on. Its name alone does
/// not tell: the first also keeps a changelog, and the second puts triggers on the original.
async fn is_scaffolding(
    name: &TableName,
    all: &[TableName],
    connection: &mut dyn Connection,
) -> Result<bool> {
    let Some((original, ending)) = name
        .table
        .strip_prefix('_')
        .and_then(|own| own.rsplit_once('_'))
    else {
        return Ok(false);
    };
    let beside = |table: String| TableName {
        table,
        ..name.clone()
    };
    let (changelog, original) = (
        beside(format!("_{original}_ghc")),
        beside(original.to_owned()),
    );
    let tool = match ending {
        _ if name.schema.is_some() || !all.contains(&original) => return Ok(false),
        "gho" | "ghc" => &changelog,
        "new" | "old" => &original,
        _ => return Ok(false),
    };
    let found = connection.describe_table(tool).await?.unwrap_or_default();
    let is_changelog =
        ["last_update", "hint", "value"].map(|own| found.table.position(own).is_some());
    Ok(is_changelog == [true; 3]
        || found
            .interceptors
            .iter()
            .any(|own| own.name.contains("pt_osc_")))
}

/// By the source's id.
pub type Offsets = BTreeMap<String, u64>;
