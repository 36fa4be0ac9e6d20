//! Orders the tables so that a target's rows arrive after those that its foreign keys point at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::SinkDatabase;

/// Tables that can be loaded at the same time.
pub struct LoadStage {
    pub tables: Vec<usize>,
    /// They point at themselves or each other, so no order helps. They go in one transaction, whose
    /// foreign keys are checked at its end.
    pub has_fk_cycle: bool,
}

pub fn stages(table_count: usize, sinks: &[Arc<SinkDatabase>]) -> Vec<LoadStage> {
    let targets = || {
        sinks
            .iter()
            .flat_map(|d| d.targets.iter().map(|t| (&d.identity, t)))
    };
    let mut feeders = BTreeMap::<_, Vec<_>>::new();
    for (server, target) in targets() {
        feeders
            .entry((server, &target.mapping.name))
            .or_default()
            .push(target.mapping.table);
    }
    let mut waiting: BTreeMap<_, _> = (0..table_count).map(|id| (id, BTreeSet::new())).collect();
    for (server, target) in targets() {
        let parents = target
            .foreign_keys
            .iter()
            .filter_map(|key| feeders.get(&(server, &key.parent)));
        waiting
            .entry(target.mapping.table)
            .or_default()
            .extend(parents.flatten().copied());
    }
    let mut stages = Vec::new();
    while !waiting.is_empty() {
        let is_ready =
            |parents: &BTreeSet<usize>| parents.iter().all(|id| !waiting.contains_key(id));
        let ready = waiting
            .iter()
            .filter(|(_, parents)| is_ready(parents))
            .map(|(id, _)| *id);
        let ready: Vec<_> = ready.collect();
        let has_fk_cycle = ready.is_empty();
        let tables = if has_fk_cycle {
            waiting.keys().copied().collect()
        } else {
            ready
        };
        tables.iter().for_each(|id| drop(waiting.remove(id)));
        stages.push(LoadStage {
            tables,
            has_fk_cycle,
        });
    }
    stages
}
