//! What the compiler decided, as data. It depends on the job's structure and the source schemas
//! alone: whatever is a setting is looked up by name when the job starts.

mod sinks;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub use sinks::*;

use crate::cdc::{Capture, TableFilter};
use crate::checkpoint::{Driver, JobEndpoints, RunChoice};
use crate::connector::Connector;
pub use crate::database::{Codes, Commits, Database, UNFIT};
use crate::fake::Fake;
use crate::files::{FileFormat, FilePlan};

use crate::schema::{Table, TableName, Type};
use crate::settings::{Settings, Values};
use crate::shape::Literal;
use crate::transcode::{self, CellFormat, Generated, Interpreter, Transcoder};
use crate::verify::Verification;
use crate::{Error, Result};

/// A compiled job.
pub struct Program {
    /// Of the rest of its crate.
    pub hash: &'static str,
    /// A [`Plan`] as JSON.
    pub plan: &'static str,
    /// The job's own [`crate::settings::Settings`] as JSON, without secrets.
    pub settings: &'static str,
    pub connectors: &'static [&'static dyn Connector],
    pub file_formats: &'static [&'static dyn FileFormat],
    /// One for each of the plan's tables, or none if the job has not been built.
    pub transcoders: &'static [Generated],
}

impl Program {
    pub fn read_plan(&self) -> Result<Plan> {
        from_json(self.plan)
    }

    pub fn read_settings(&self) -> Result<Settings> {
        from_json(self.settings)
    }

    pub fn connector(&self, database: &Database) -> Result<&'static dyn Connector> {
        let found = self
            .connectors
            .iter()
            .find(|linked| linked.name() == database.connector);
        let missing = || Error::failed(format!("{} is not linked", database.connector));
        found.copied().ok_or_else(missing)
    }

    /// The format of a database's cells. Without a database, it is text.
    pub fn cells(&self, database: Option<&Database>) -> Result<&'static CellFormat> {
        database.map_or(Ok(&transcode::TEXT), |own| Ok(self.connector(own)?.cells()))
    }

    /// The format that a table's source reads, and the one that each of its targets writes.
    pub fn formats(
        &self,
        plan: &Plan,
        table: &TablePlan,
    ) -> Result<(&'static CellFormat, Vec<&'static CellFormat>)> {
        let written = |target: &TargetPlan| match &plan.sinks[target.sink].jdbc {
            None if plan.verification.is_some() => Ok(&crate::verify::CELLS),
            jdbc => self.cells(jdbc.as_ref().map(|jdbc| &jdbc.database)),
        };
        let read = self.cells(plan.sources[table.source].database.as_ref())?;
        Ok((
            read,
            table.targets.iter().map(written).collect::<Result<_>>()?,
        ))
    }

    pub fn transcoder(&self, plan: &Plan, table: usize) -> Result<Arc<dyn Transcoder>> {
        if let Some(generated) = self.transcoders.get(table) {
            return Ok(Arc::new(*generated));
        }
        let (read, written) = self.formats(plan, &plan.tables[table])?;
        Ok(Arc::new(Interpreter::new(
            &plan.tables[table],
            read,
            &written,
        )?))
    }

    pub fn file_format(&self, files: &FilePlan) -> Result<&'static dyn FileFormat> {
        let mut linked = self.file_formats.iter().copied();
        let found = linked.find(|format| format.name() == files.format.reader());
        found.ok_or_else(|| Error::failed(format!("{} is not linked", files.format.reader())))
    }

    pub fn endpoints(
        &self,
        plan: &Plan,
        values: &Values,
        choice: &RunChoice,
    ) -> Result<JobEndpoints> {
        let kind = |database: &Database| {
            let (connector, database) = (self.connector(database)?, database.clone());
            Ok(Driver {
                database,
                connector,
            })
        };
        let sinks = plan.sinks.iter().filter_map(|sink| {
            Some(kind(&sink.jdbc.as_ref()?.database).map(|kind| (sink.id.clone(), kind)))
        });
        let captures = plan.sources.iter().filter_map(|source| {
            let (wanted, kind) = (source.capture.as_ref()?, kind(source.database.as_ref()?));
            Some(kind.and_then(|kind| Capture::new(&source.id, wanted, &kind, values)))
        });
        Ok(JobEndpoints {
            captures: captures.collect::<Result<_>>()?,
            values: values.clone(),
            sinks: sinks.collect::<Result<_>>()?,
            others: plan.databases().map(kind).collect::<Result<_>>()?,
            state: choice.state.clone(),
        })
    }
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::failed(error).within("damaged job data"))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// A signal is how it is meant to end.
    pub streams: bool,
    pub setting_names: Vec<String>,
    pub sources: Vec<SourcePlan>,
    pub sinks: Vec<SinkPlan>,
    pub tables: Vec<TablePlan>,
    /// Of the transforms as the job writes them, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transforms_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub literals: Vec<Literal>,
    /// Set if it compares rather than writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// The kind of database that `--state` named when the job was compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Database>,
}

impl Plan {
    pub fn follows_log(&self) -> bool {
        self.sources.iter().any(|source| source.capture.is_some())
    }

    /// Whether a row of this table may reach its targets twice.
    pub fn is_upserted(&self, table: usize) -> bool {
        self.tables[table].targets.iter().all(|target| {
            let replaces = |jdbc: &JdbcPlan| matches!(jdbc.mode, Mode::Upsert | Mode::InsertOnly);
            self.sinks[target.sink]
                .jdbc
                .as_ref()
                .is_none_or(|jdbc| replaces(jdbc) && !target.key.is_empty())
        })
    }

    /// Each start goes on where the last one ended.
    pub fn has_one_run(&self) -> bool {
        self.streams || self.follows_log()
    }

    pub fn databases(&self) -> impl Iterator<Item = &Database> {
        let sinks = self
            .sinks
            .iter()
            .filter_map(|sink| Some(&sink.jdbc.as_ref()?.database));
        let sources = self
            .sources
            .iter()
            .filter_map(|source| source.database.as_ref());
        self.state.iter().chain(sinks).chain(sources)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourcePlan {
    pub id: String,
    /// `None` for files and FakeSource.
    pub database: Option<Database>,
    /// In place of the database that its URL names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database_name: Option<String>,
    /// Set if it follows the database's log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capture: Option<TableFilter>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TablePlan {
    pub source: usize,
    pub origin: Origin,
    pub columns: Vec<SourceColumn>,
    /// Those that no target needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<SourceColumn>,
    pub primary_key: Vec<String>,
    /// The first unique key whose columns are all NOT NULL.
    pub unique_key: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_transformed: bool,
    pub targets: Vec<TargetPlan>,
}

impl TablePlan {
    /// Whether an expression gives a target a column or decides on its rows, which takes generated code.
    pub fn is_computed(&self) -> bool {
        let mut shapes = self.targets.iter().flat_map(|target| &target.shape);
        shapes
            .any(|shape| shape.condition.is_some() || shape.lineage.iter().any(|own| !own.is_copy))
    }

    pub fn has_changes(&self) -> bool {
        self.reads_changes() || self.captured().is_some()
    }

    /// Whether reading it gives updates and deletes. A log's snapshot has none.
    pub fn reads_changes(&self) -> bool {
        match &self.origin {
            Origin::Fake { rows, .. } => rows.has_changes(),
            origin => matches!(origin, Origin::Supplied { .. }),
        }
    }

    pub fn captured(&self) -> Option<&Table> {
        match &self.origin {
            Origin::Capture { schema } => Some(schema),
            _ => None,
        }
    }

    pub fn files(&self) -> Option<&FilePlan> {
        match &self.origin {
            Origin::Files(files) => Some(files),
            _ => None,
        }
    }

    /// With the columns and keys that its transforms give a target.
    pub fn seen_by(&self, target: &TargetPlan) -> Self {
        let mut seen = self.clone();
        if let Some(shape) = target.shape.clone() {
            (seen.columns, seen.primary_key, seen.unique_key) =
                (shape.columns, shape.primary_key, shape.unique_key);
        }
        seen
    }

    /// Whether reading it again gives other rows.
    pub fn is_random(&self) -> bool {
        matches!(
            &self.origin,
            Origin::Fake {
                rows: Fake::Random { .. },
                ..
            }
        )
    }

    /// The key that a sink inherits.
    pub fn key(&self) -> Vec<usize> {
        let key = if self.primary_key.is_empty() {
            &self.unique_key
        } else {
            &self.primary_key
        };
        self.positions(key)
    }

    /// The key that the source keeps unique. A job may give a captured table another.
    pub fn own_key(&self) -> Vec<usize> {
        match self.captured() {
            Some(schema) if schema.primary_key.is_empty() => self.positions(&self.unique_key),
            Some(schema) => self.positions(&schema.primary_key),
            None => self.key(),
        }
    }

    pub fn positions(&self, names: &[String]) -> Vec<usize> {
        let position = |name: &String| self.columns.iter().position(|column| column.name == *name);
        names.iter().filter_map(position).collect()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The settings under `scope` say what to read. If they hold a pattern, `matched` is one of the
    /// tables that it matched.
    Selection {
        scope: String,
        matched: Option<TableName>,
    },
    Fake {
        name: TableName,
        rows: Fake,
    },
    Files(FilePlan),
    /// A program supplies its rows, of any kind.
    Supplied {
        name: TableName,
    },
    /// A snapshot, and then the changes in its source's log.
    Capture {
        schema: Table,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceColumn {
    pub name: String,
    pub native: String,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collation: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
    /// The source computes it from other columns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub generated: bool,
    /// No sink may get its values, not even in a bad row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_withheld: bool,
    /// The expression that reads it, where that is not just its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub select: Option<String>,
}
