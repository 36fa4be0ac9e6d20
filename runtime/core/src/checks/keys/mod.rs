//! No two different source rows meet in one target row.
//!
//! Where that is not proved, there are two ways to see it. If every row that the table has is the
//! job's own, an insert must be new, and the table's own index tells. If not, the run remembers the
//! keys that it has sent. Only the server knows which texts its collation takes for one, so such
//! keys are also read back.

pub mod proof;
mod seen;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use seen::SeenKeys;

use super::targets::read_back::{ReadBack, Texts, comparable, stored_type};
use super::targets::values::NarrowColumn;
use crate::connector::Connection;
use crate::database::lists;
use crate::plan::UNFIT;
use crate::rows::{Batch, Op, Row};
use crate::sink::{Method, SinkDatabase, SinkTable, TableMapping};
use crate::{Error, Result, spill};

/// The code of its errors.
const COLLISION: &str = "collision";

pub struct KeyCheck {
    /// Why the key is not proved unique.
    doubt: String,
    /// An insert may not replace a row.
    pub inserts_are_new: bool,
    /// Otherwise, the keys that any feed has sent to the table in this run.
    seen: Option<Arc<Mutex<SeenKeys>>>,
    /// Those are all that the source has.
    sees_all: bool,
    /// Rows with equal keys are meant to replace each other.
    is_explicit: bool,
    /// The key's columns that `allow_rounding` lets round.
    rounded: Vec<NarrowColumn>,
    /// In a stream, a later change of a row that was set aside would hit the other row.
    stops_job: bool,
}

/// What a run sees of the rows that feed a table.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    All,
    /// Other shards send the others.
    Shard,
    /// Earlier runs sent the others.
    Increment,
}

/// Gives each target the check that its key needs.
pub fn plan(
    sinks: &mut [SinkDatabase],
    coverage: impl Fn(&TableMapping) -> Coverage,
) -> Result<()> {
    let mut tables = BTreeMap::<_, Vec<&mut SinkTable>>::new();
    for SinkDatabase {
        identity, targets, ..
    } in sinks
    {
        for target in targets.iter_mut().filter(|own| own.read_back.is_some()) {
            tables
                .entry((identity.clone(), target.mapping.name.clone()))
                .or_default()
                .push(target);
        }
    }
    for mut targets in tables.into_values() {
        let feeders = Vec::from_iter(
            targets
                .iter()
                .take(4)
                .map(|own| own.mapping.upstream.to_string()),
        );
        let more = if targets.len() > feeders.len() {
            " and others"
        } else {
            ""
        };
        let table = SharedTable {
            doubt: (targets.len() > 1)
                .then(|| format!("the table is fed by {}{more}", feeders.join(" and "))),
            is_fresh: targets.iter().any(|own| own.is_fresh),
            is_mirror: targets.iter().any(|own| own.mapping.cdc.is_whole),
            is_catching_up: targets
                .iter()
                .any(|own| own.mapping.cdc.takes_changes && !own.mapping.cdc.is_whole),
            seen: Arc::default(),
        };
        for target in &mut targets {
            let check = table.check_for(target, coverage(&target.mapping));
            let check = check.map_err(|error| error.within(target.label()))?;
            target.check_keys_by(check);
        }
    }
    Ok(())
}

/// What all the feeds of one table have in common.
struct SharedTable {
    doubt: Option<String>,
    is_fresh: bool,
    /// It takes the changes of a table that it has whole.
    is_mirror: bool,
    /// A snapshot will bring rows that the log has brought already.
    is_catching_up: bool,
    seen: Arc<Mutex<SeenKeys>>,
}

impl SharedTable {
    fn check_for(&self, target: &SinkTable, coverage: Coverage) -> Result<Option<KeyCheck>> {
        let (mapping, is_explicit) = (&target.mapping, target.mapping.plan.key_is_explicit);
        // Made-up changes and a program's own rows replace each other by design.
        let repeats_are_meant =
            is_explicit || mapping.source.reads_changes() || mapping.is_random();
        let repeats = self
            .doubt
            .clone()
            .or(proof::doubt_of_mapping(mapping))
            .filter(|_| !repeats_are_meant);
        let coarse = target
            .coarse_key
            .clone()
            .filter(|_| !mapping.source.reads_changes());
        let is_appended = target.method == Method::Load && !mapping.source.has_changes();
        let Some(doubt) = repeats
            .clone()
            .or(coarse)
            .filter(|_| !is_appended || target.enforces_key)
        else {
            return Ok(None);
        };
        if coverage == Coverage::Increment && repeats.is_some() {
            return Err(Error::config(format!(
                "{doubt}, so two rows may have one key, which a run that reads only the new rows \
                 cannot see. Name its columns in `primary_keys` if the last row with a key is to win"
            )));
        }
        let has_only_own_rows = self.is_mirror
            || self.is_fresh && target.enforces_key
            || coverage == Coverage::Shard && repeats.is_some();
        let inserts_are_new =
            is_appended || has_only_own_rows && !self.is_catching_up && !repeats_are_meant;
        let sees_all = coverage == Coverage::All && !mapping.cdc.is_whole;
        let is_key = |column: &&NarrowColumn| mapping.plan.key.contains(&column.at);
        Ok(Some(KeyCheck {
            doubt,
            inserts_are_new,
            sees_all,
            seen: (!mapping.cdc.is_whole && !inserts_are_new).then(|| Arc::clone(&self.seen)),
            is_explicit: repeats_are_meant,
            rounded: target.rounded.iter().filter(is_key).cloned().collect(),
            stops_job: mapping.source.captured().is_some(),
        }))
    }
}

impl KeyCheck {
    /// Whether it rests on what only this process knows, so that no other can go on from the middle.
    pub fn has_memory(&self) -> bool {
        self.seen.is_some()
    }

    fn seen(&self) -> Option<MutexGuard<'_, SeenKeys>> {
        Some(
            self.seen
                .as_ref()?
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }

    /// Notes the row's key, and fails if an earlier row has the same in the target.
    pub fn note(&self, target: &SinkTable, row: Row<'_>) -> Result<()> {
        let (Some(read_back), Some(mut seen)) = (&target.read_back, self.seen()) else {
            return Ok(());
        };
        let sent = read_back.sent_key(row);
        // The server refuses that.
        if sent.contains(&None) {
            return Ok(());
        }
        let key = read_back.describe_key(&sent);
        let label = format!("{key} from {}", target.mapping.upstream);
        if self.is_explicit
            && seen
                .add(("sent", &sent), "")
                .map_err(spill::failed)?
                .is_some()
        {
            return Ok(());
        }
        for stored in self.outcomes(target, &sent).into_iter().enumerate() {
            if let Some(earlier) = seen.add(stored, &label).map_err(spill::failed)? {
                return Err(self.collision(target, &key, &earlier));
            }
        }
        Ok(())
    }

    /// What the table may make of a key.
    fn outcomes(&self, target: &SinkTable, sent: &Texts) -> Vec<Texts> {
        let outcome = |way: usize| {
            let column = |(at, text): (&usize, &Option<String>)| {
                let limits = self
                    .rounded
                    .iter()
                    .filter(|own| own.at == *at)
                    .flat_map(|own| &own.limits);
                let round = |text: String, limit: &super::targets::Limit| {
                    limit.outcomes(&text).map_or(text, |all| all[way].clone())
                };
                Some(comparable(
                    stored_type(&target.columns[*at]),
                    &limits.fold(text.clone()?, round),
                ))
            };
            target
                .mapping
                .plan
                .key
                .iter()
                .zip(sent)
                .map(column)
                .collect()
        };
        (0..=usize::from(!self.rounded.is_empty()))
            .map(outcome)
            .collect()
    }

    /// Before the rows are written, fails if one would replace a stored row that is another's.
    pub async fn look_ahead(
        &self,
        target: &SinkTable,
        connection: &mut dyn Connection,
        rows: &Batch,
    ) -> Result<()> {
        let must_be_new = self.inserts_are_new && rows.row(0).op == Op::Insert;
        let is_needed = if must_be_new {
            !target.enforces_key
        } else {
            self.reads_back(target)
        };
        match target.read_back.as_ref().filter(|_| is_needed) {
            Some(read_back) => self.find_rival(target, read_back, connection, rows).await,
            None => Ok(()),
        }
    }

    /// Whether an upsert's key may be stored under another spelling.
    pub fn reads_back(&self, target: &SinkTable) -> bool {
        target.merges_texts && !(self.inserts_are_new && target.enforces_key)
    }

    pub async fn find_rival(
        &self,
        target: &SinkTable,
        read_back: &ReadBack,
        connection: &mut dyn Connection,
        rows: &Batch,
    ) -> Result<()> {
        let must_be_new = self.inserts_are_new && rows.row(0).op == Op::Insert;
        let sent = HashSet::<_>::from_iter(
            rows.rows()
                .map(|row| read_back.exact_key(&read_back.sent_key(row))),
        );
        for stored in read_back.stored(connection, rows).await? {
            let key = read_back.exact_key(&stored);
            let rival = match self.seen().filter(|_| self.sees_all) {
                _ if !must_be_new && sent.contains(&key) => None,
                // If this run has not sent it, the row is an old one whose key is now spelt otherwise.
                Some(seen) => seen.find((0_usize, &key)).map_err(spill::failed)?,
                None => Some(format!("{} in the table", read_back.describe_key(&stored))),
            };
            if let Some(rival) = rival {
                let own = match rows.len() {
                    1 => read_back.describe_key(&read_back.sent_key(rows.row(0))),
                    _ => "a row".to_owned(),
                };
                return Err(self.collision(target, &own, &rival));
            }
        }
        Ok(())
    }

    pub fn is_collision(error: &Error) -> bool {
        lists(COLLISION, error)
    }

    fn collision(&self, target: &SinkTable, own: &str, rival: &str) -> Error {
        let remedy = match target.coarse_key {
            Some(_) => "Give the table a key that tells them apart",
            None => {
                "Add a column that tells them apart to the key, or name its columns in `primary_keys` if the last is to win"
            }
        };
        let (upstream, doubt) = (&target.mapping.upstream, &self.doubt);
        let message =
            format!("{own} from {upstream} and {rival} would be one row, since {doubt}. {remedy}");
        let code = if self.stops_job {
            COLLISION.to_owned()
        } else {
            format!("{COLLISION} {UNFIT}")
        };
        Error::rejected(code, message)
    }
}
