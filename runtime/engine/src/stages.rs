//! Orders the tables so that a target's rows arrive after those that its foreign keys point at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinkc_connector::sink::Sink;

/// Tables that can be loaded at the same time.
#[derive(Clone)]
pub struct LoadStage {
    pub tables: Vec<usize>,
    /// They point at themselves or each other, so no order helps. They go in one transaction, whose
    /// foreign keys are checked at its end.
    pub has_fk_cycle: bool,
}

pub fn stages(table_count: usize, sinks: &[Arc<dyn Sink>]) -> Vec<LoadStage> {
    let targets = || {
        let specs = sinks.iter().map(|sink| sink.spec());
        specs.flat_map(|spec| spec.tables.iter().map(|table| (&spec.server, table)))
    };
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    for (server, table) in targets() {
        sources
            .entry((server, &table.name))
            .or_default()
            .push(table.target.0);
    }
    let mut waiting: BTreeMap<_, _> = (0..table_count).map(|id| (id, BTreeSet::new())).collect();
    for (server, table) in targets() {
        let parents = table
            .parents
            .iter()
            .filter_map(|parent| sources.get(&(server, parent)));
        waiting
            .entry(table.target.0)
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
