//! Decides where tables are cut for their readers. It asks about all of them at once.

use std::slice;

use sinkc_connector::database::{Connection, TextRows};
use sinkc_model::Result;
use sinkc_model::checkpoint::{SplitOffset, SplitState};
use sinkc_model::plan::SourceColumn;
use sinkc_model::schema::{TableName, Type};
use sinkc_model::sql::has_word;

use super::predicates::{can_resume, has_order};
use super::splits::{Select, Splitter};

const DEFAULT_SPLIT_SIZE: u64 = 8096;
const MOST_SPLITS: u64 = 256;
const NTH_ROW: &str = "ORDER BY # LIMIT 1 OFFSET @";
/// Each split would run such a clause anew, and might be given other rows.
const LIMITS: [&str; 6] = ["limit", "fetch", "offset", "top", "rownum", "sample"];

/// What a checkpoint may fall between.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    Row,
    Part,
    Table,
}

/// One table's way to its splits. It is whole until it has been measured.
pub struct Division<'a> {
    splitter: Splitter<'a>,
    pub state: SplitState,
    most_parts: u64,
    /// The table, if it may be cut by where its rows lie.
    by_storage: Option<TableName>,
    /// The predicates that do so. They hold only within a snapshot, so their splits are one part.
    ranges: Vec<String>,
    /// Where there are none.
    by_column: Option<Cut<'a>>,
}

#[derive(Clone, Copy)]
struct Cut<'a> {
    column: &'a SourceColumn,
    /// The fewest values that are worth a split.
    smallest: u64,
    /// The end of a query for the nth row. `None` where the span of the numbers is divided evenly.
    nth_row: Option<&'a str>,
}

impl<'a> Division<'a> {
    /// It stays as an earlier process has cut it.
    pub fn resume(splitter: Splitter<'a>, state: SplitState) -> Self {
        Self {
            splitter,
            state,
            most_parts: 1,
            by_storage: None,
            ranges: Vec::new(),
            by_column: None,
        }
    }

    pub fn new(splitter: Splitter<'a>, readers: usize, grain: Grain) -> Result<Self> {
        let Splitter {
            database,
            table,
            selection,
            source,
            own,
            ..
        } = &splitter;
        let (database, table) = (*database, *table);
        let is_limited = has_word(&splitter.from, database.syntax.family, &LIMITS);
        let name = selection
            .table
            .clone()
            .filter(|_| selection.query.is_none());
        let key = table.own_key().into_iter().map(|at| &table.columns[at]);
        let key = Vec::from_iter(key.filter(|_| name.is_some()));
        let mut state = SplitState {
            parts: vec![SplitOffset::Start],
            ..SplitState::default()
        };
        if grain == Grain::Row
            && !is_limited
            && key.iter().all(|column| can_resume(database, column))
        {
            state.order = key.iter().map(|column| column.name.clone()).collect();
        }
        let is_allowed = source.flag("enable_concurrent_read")?.unwrap_or(true);
        if readers < 2 || is_limited || !is_allowed {
            return Ok(Self::resume(splitter, state));
        }
        let named = splitter.column_in("partition_column")?;
        let smallest = match named {
            Some(_) => 1,
            None => source.positive("split.size")?.unwrap_or(DEFAULT_SPLIT_SIZE),
        };
        let cut = |column: &'a SourceColumn| {
            let profile = database.profile.as_ref();
            let is_even =
                matches!(column.ty, Type::Int { .. }) || column.ty.is_number() && profile.is_some();
            let nth_row = match is_even {
                true => None,
                false => Some(profile.map_or(Some(NTH_ROW), |own| own.nth_row.as_deref())?),
            };
            Some(Cut {
                column,
                smallest,
                nth_row,
            })
        };
        let column = named.or(key.first().copied());
        let parts = own.positive("partition_num")?.unwrap_or(readers as u64);
        Ok(Self {
            most_parts: parts.min(MOST_SPLITS),
            by_storage: name
                .filter(|_| !splitter.is_filtered && named.is_none() && state.order.is_empty()),
            by_column: column
                .filter(|own| has_order(database, own) && grain != Grain::Table)
                .and_then(cut),
            ..Self::resume(splitter, state)
        })
    }

    /// Its index in the plan.
    pub fn table(&self) -> usize {
        self.splitter.id
    }

    /// The splits that are not finished.
    pub fn selects(&self) -> Result<Vec<Select>> {
        let select = |range| Select {
            part: 0,
            sql: self.splitter.select(slice::from_ref(range), &[]),
            order: Vec::new(),
        };
        match self.ranges.is_empty() {
            true => self.splitter.splits(&self.state),
            false => Ok(self.ranges.iter().map(select).collect()),
        }
    }

    /// Asks for the column's least and greatest value, or for how many it has.
    fn extent_query(&self, cut: Cut<'_>) -> String {
        let (name, from) = (
            self.splitter.database.syntax.name(&cut.column.name),
            &self.splitter.from,
        );
        match cut.nth_row {
            None => format!("SELECT MIN({name}), MAX({name}) FROM {from}"),
            Some(_) => format!("SELECT COUNT({name}) FROM {from}"),
        }
    }

    async fn cut(
        &mut self,
        cut: Cut<'_>,
        extent: TextRows,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let (name, from) = (
            self.splitter.database.syntax.name(&cut.column.name),
            &self.splitter.from,
        );
        let offsets = |size: i128| {
            let parts = (size / i128::from(cut.smallest)).clamp(1, self.most_parts.into());
            (1..parts).map(move |part| size * part / parts)
        };
        let mut bounds = Vec::new();
        match (cut.nth_row, &whole_numbers(extent)[..]) {
            (None, &[min, max]) => {
                bounds.extend(offsets(max - min + 1).map(|offset| (min + offset).to_string()))
            }
            (Some(nth_row), &[count]) => {
                let shown = cut.column.select.as_ref().unwrap_or(&name);
                for offset in offsets(count) {
                    let nth = nth_row
                        .replace('@', &offset.to_string())
                        .replace('#', &format!("tmp.{name}"));
                    let sql = format!("SELECT {shown} FROM {from} WHERE {name} IS NOT NULL {nth}");
                    bounds.extend(
                        connection
                            .query(&sql)
                            .await?
                            .into_iter()
                            .take(1)
                            .flatten()
                            .flatten(),
                    );
                }
                bounds.dedup();
            }
            _ => {}
        }
        if !bounds.is_empty() {
            self.state.parts = vec![SplitOffset::Start; bounds.len() + 2];
            self.state.cuts = Some((cut.column.name.clone(), bounds));
        }
        Ok(())
    }
}

/// Cuts the tables that are worth it.
pub async fn measure(
    divisions: &mut [Division<'_>],
    connection: &mut dyn Connection,
) -> Result<()> {
    let stored = divisions
        .iter()
        .filter_map(|own| Some((own.by_storage.as_ref()?, own.most_parts)));
    let ranges = connection.physical_splits(&Vec::from_iter(stored)).await?;
    for (division, ranges) in divisions
        .iter_mut()
        .filter(|own| own.by_storage.is_some())
        .zip(ranges)
    {
        division.ranges = ranges;
    }
    let whole = divisions.iter_mut().filter(|own| own.ranges.is_empty());
    let cuts = Vec::from_iter(whole.filter_map(|own| Some((own.by_column?, own))));
    let queries = Vec::from_iter(cuts.iter().map(|(cut, own)| own.extent_query(*cut)));
    let mut extents = Vec::new();
    if let Err(error) = connection.query_each(&queries, &mut extents).await {
        return Err(match cuts.get(extents.len()) {
            Some((_, own)) => error.blame(own.table()),
            None => error,
        });
    }
    for ((cut, division), extent) in cuts.into_iter().zip(extents) {
        let outcome = division.cut(cut, extent, connection).await;
        outcome.map_err(|error| error.blame(division.table()))?;
    }
    Ok(())
}

fn whole_numbers(rows: TextRows) -> Vec<i128> {
    let values = rows.into_iter().take(1).flatten();
    let numbers = values.filter_map(|value| value?.split('.').next()?.parse().ok());
    // Sums and products of them must not overflow.
    numbers
        .filter(|number: &i128| number.unsigned_abs() < 1 << 100)
        .collect()
}
