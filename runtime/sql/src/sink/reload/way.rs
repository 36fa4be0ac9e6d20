//! Decides which way a sink's reload takes. It changes nothing.

use std::collections::BTreeSet;

use sinkc_connector::database::{Connection, Description, Interceptor};
use sinkc_model::database::Commits;
use sinkc_model::schema::TableName;
use sinkc_model::sql::Family;
use sinkc_model::{Error, Result};

use crate::mapping::{Coverage, DataMode, SchemaMode, TableMapping, Triggers, Way};
use crate::sink::preflight::Preflight;

pub const IN_PLACE: &str = "With atomic_reload = false, it is emptied in place";
/// It is the one obstacle that a swap loses nothing to.
pub const HIDDEN_SNAPSHOTS: &str =
    "without the privilege PROCESS, this user cannot see when a swap is safe for every reader";

impl Preflight {
    /// Those whose old rows the save modes discard.
    pub fn reloaded(&self) -> Vec<&TableMapping> {
        let is_reloaded = |own: &&TableMapping| {
            self.sink.options.discards_rows() && self.found.contains_key(&own.name)
        };
        self.mappings.iter().filter(is_reloaded).collect()
    }

    pub(in crate::sink) async fn choose_way_to_discard(
        &self,
        connection: &mut dyn Connection,
    ) -> Result<Way> {
        let (options, mappings) = (&self.sink.options, self.reloaded());
        let is_recreated = options.schema_mode == SchemaMode::Recreate;
        let in_place = |why: &str| Ok(Way::InPlace(Some(why.to_owned())));
        let way = match () {
            () if mappings.is_empty() || !options.is_atomic => return Ok(Way::InPlace(None)),
            () if mappings
                .iter()
                .any(|own| own.is_endless || own.cdc.takes_changes) =>
            {
                return in_place("its load has no end");
            }
            () if is_recreated && options.data_mode == DataMode::Custom => {
                return in_place("custom_sql is meant for the new table");
            }
            () if is_recreated && self.sink.jdbc.database.profile.is_some() => {
                return in_place("sinkc swaps no tables on this database");
            }
            () => self.choose_way(&mappings, is_recreated, connection).await?,
        };
        let Way::Transaction(why) = &way else {
            return Ok(way);
        };
        let hindrance = match self.without_rollback(&mappings) {
            Some(name) => format!("{name} has no transactions"),
            None if mappings.iter().any(|own| own.coverage == Coverage::Shard) => {
                "shards share no transaction".to_owned()
            }
            None => return Ok(way),
        };
        match why == HIDDEN_SNAPSHOTS && self.without_rollback(&mappings).is_some() {
            true => Ok(Way::Swap),
            false => Err(Error::failed(format!(
                "no reload can be atomic here, since {why}, and {hindrance}. {IN_PLACE}"
            ))),
        }
    }

    pub(super) fn without_rollback(&self, mappings: &[&TableMapping]) -> Option<TableName> {
        let mut names = mappings.iter().map(|own| &own.name);
        names
            .find(|name| self.found[*name].ignores_rollback)
            .cloned()
    }

    /// Their targets must exist.
    pub(super) async fn choose_way(
        &self,
        mappings: &[&TableMapping],
        is_recreated: bool,
        connection: &mut dyn Connection,
    ) -> Result<Way> {
        if self.sink.jdbc.database.commits == Commits::EachStatement {
            return Ok(Way::InPlace(Some(
                "this database has no transactions".to_owned(),
            )));
        }
        let needs_own_table =
            |own: &&TableMapping| self.needs_own_table(own, &self.found[&own.name], is_recreated);
        if let Some(why) = mappings.iter().find_map(needs_own_table) {
            return Ok(Way::Transaction(why));
        }
        let names = BTreeSet::from_iter(mappings.iter().map(|own| &own.name));
        let tables = Vec::from_iter(names.into_iter().map(|name| &self.found[name]));
        let remakes_constraints = is_recreated && self.sink.jdbc.creates_constraints;
        if let Some(why) = connection
            .swap_obstacle(&tables, remakes_constraints)
            .await?
        {
            return Ok(Way::Transaction(why));
        }
        Ok(
            match connection
                .open_snapshots(tables[0].table.name.database.as_deref())
                .await?
            {
                Some(_) => Way::Swap,
                None => Way::Transaction(HIDDEN_SNAPSHOTS.to_owned()),
            },
        )
    }

    /// Why the rows must go straight into the table.
    fn needs_own_table(
        &self,
        mapping: &TableMapping,
        found: &Description,
        is_recreated: bool,
    ) -> Option<String> {
        let name = &mapping.name;
        let fires = |own: &&Interceptor| {
            self.sink.options.triggers == Triggers::Fire
                && own.on_insert
                && !own.resolves_conflicts
                && !is_recreated
        };
        Some(match found.interceptors.iter().find(fires) {
            _ if mapping.query.is_some() => format!("the sink's query writes to {name}"),
            Some(own) => format!("{} on {name} is to fire", own.name),
            None if mapping.error_table.is_some()
                && !is_recreated
                && !found.table.foreign_keys.is_empty() =>
            {
                format!("rows that break the foreign keys of {name} are to be set aside")
            }
            None => return None,
        })
    }

    /// Whether tables that the job does not write may have foreign keys to its targets.
    pub(in crate::sink) fn spares_outsiders(&self, way: &Way) -> bool {
        let database = &self.sink.jdbc.database;
        match way {
            Way::Swap => true,
            // Only there does a delete leave the children alone.
            Way::Transaction(_) => {
                database.syntax.family == Family::Mysql && database.profile.is_none()
            }
            Way::InPlace(_) => false,
        }
    }

    /// Fails if a sink in `all` writes to a table that this one's transaction replaces.
    pub(in crate::sink) fn check_sharing(&self, all: &[Self]) -> Result<()> {
        let others = all
            .iter()
            .filter(|own| own.sink.id != self.sink.id && own.sink.identity == self.sink.identity);
        let mut names = others.flat_map(|own| own.found.keys());
        match (&self.way, names.find(|name| self.found.contains_key(name))) {
            (Way::Transaction(why), Some(name)) => Err(Error::failed(format!(
                "no reload can be atomic here, since {why}, and another sink writes to {name} too. {IN_PLACE}"
            ))),
            _ => Ok(()),
        }
    }
}
