//! What the engine needs from a source: its tables, each cut into splits that can be read apart.

use async_trait::async_trait;
use sinkc_model::Result;
use sinkc_model::checkpoint::{Position, SplitOffset, SplitState, label};
use sinkc_model::schema::TableName;

use crate::buffer::RowBuffer;
use crate::database::Connector;

#[async_trait]
pub trait Source: Send {
    fn tables(&self) -> Vec<SourceTable>;

    /// How many of its splits may be read at once.
    fn readers(&self) -> usize;

    /// From here on, all its splits show one moment.
    async fn open_snapshot(&mut self) -> Result<()> {
        Ok(())
    }

    /// Cuts a table into parts, unless `stored` says how far an earlier process has read each, and
    /// lists what is left to read. The engine stores the state, and does not look into its offsets.
    async fn splits(
        &mut self,
        table: usize,
        stored: Option<SplitState>,
        how: Splitting,
    ) -> Result<(SplitState, Vec<Split>)>;

    /// The same for many tables, which a source may do at once. A failure blames its table.
    async fn split_all(
        &mut self,
        tables: Vec<(usize, Option<SplitState>)>,
        how: Splitting,
    ) -> Result<Vec<(SplitState, Vec<Split>)>> {
        let mut all = Vec::new();
        for (table, stored) in tables {
            let splits = self.splits(table, stored, how).await;
            all.push(splits.map_err(|error| error.blame(table))?);
        }
        Ok(all)
    }

    /// The rows up to this position are committed, and will not be asked for again.
    async fn acknowledge(&mut self, _stored: &Position) -> Result<()> {
        Ok(())
    }

    /// All is read, so it gives up its snapshot.
    async fn close(&mut self) {}
}

#[derive(Clone, Default)]
pub struct SourceTable {
    /// Its index in the plan.
    pub id: usize,
    pub name: TableName,
    /// What a stored position calls it.
    pub label: String,
    pub estimated_rows: Option<u64>,
    /// The connector in whose format it is read. `None` is text.
    pub connector: Option<&'static dyn Connector>,
}

impl SourceTable {
    /// `earlier` has the tables that come before it in its source, which may read one table twice.
    pub fn new<'a>(
        id: usize,
        name: TableName,
        source: &str,
        earlier: impl Iterator<Item = &'a Self>,
    ) -> Self {
        let label = match earlier.filter(|other| other.name == name).count() {
            0 => label(source, &name),
            namesakes => format!("{} #{}", label(source, &name), namesakes + 1),
        };
        Self {
            id,
            name,
            label,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy)]
pub struct Splitting {
    /// How many processes will share the parts.
    pub shards: usize,
    /// Checkpoints will be taken while the splits are read.
    pub has_checkpoints: bool,
}

pub struct Split {
    /// Its index in the table's [`SplitState`]. Splits that track no offsets may share a part.
    pub part: usize,
    /// Its reader calls [`RowBuffer::track`].
    pub has_offsets: bool,
    pub reader: Box<dyn SplitReader>,
}

#[async_trait]
pub trait SplitReader: Send {
    /// Calls [`RowBuffer::finish`] if it reaches the split's end.
    async fn read(self: Box<Self>, rows: &mut RowBuffer) -> Result<()>;
}

/// A split for each unfinished part, where offsets count records. `reader` takes the part's index and
/// the records that an earlier process has read.
pub fn counted_splits<R: SplitReader + 'static>(
    state: &SplitState,
    reader: impl Fn(usize, u64) -> R,
) -> Vec<Split> {
    let split = |(part, offset): (usize, &SplitOffset)| {
        let after = match offset {
            SplitOffset::End => return None,
            SplitOffset::Row(rows) => *rows,
            SplitOffset::Start | SplitOffset::Again | SplitOffset::Key(_) => 0,
        };
        Some(Split {
            part,
            has_offsets: true,
            reader: Box::new(reader(part, after)),
        })
    };
    state.parts.iter().enumerate().filter_map(split).collect()
}
