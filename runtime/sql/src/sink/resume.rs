//! Prepares the targets of a run whose save modes are done. In a stream, tables may have joined or
//! changed since then.

use std::collections::BTreeMap;

use sinkc_connector::database::Connection;
use sinkc_model::{Error, Result};

use super::alterations::run_logged;
use super::labels::follow_labels;
use super::preflight::Preflight;
use super::preflight::Routes;
use crate::mapping::TableMapping;

impl Preflight {
    /// Returns, for each mapping, whether its target has no rows but those before the position.
    pub(super) async fn resume(
        &mut self,
        stored: &Routes,
        connection: &mut dyn Connection,
    ) -> Result<Vec<bool>> {
        let routes = &stored.targets;
        if self.rename_targets(connection).await? {
            self.describe_targets(connection).await?;
        }
        for mapping in &self.mappings {
            self.check_route(mapping, routes)?;
        }
        self.resume_reloads(stored, connection).await?;
        // A record says which columns it has, but not how they came about.
        if self
            .mappings
            .iter()
            .any(|own| own.source.topics().is_some())
        {
            self.follow_sources(connection).await?;
        }
        let mut empty = Vec::new();
        for mapping in &self.mappings {
            let is_empty = self
                .make_ready(mapping, routes, connection)
                .await
                .map_err(|error| error.blame(mapping.table))?;
            empty.push(
                is_empty
                    || mapping.cdc.is_copied_again
                    || mapping.replacement.is_some()
                        && !mapping.cdc.takes_changes
                        && mapping.is_joining(&self.sink.id, routes),
            );
        }
        self.evolve(connection).await?;
        let mut fresh = Vec::new();
        for (mapping, is_empty) in self.mappings.iter().zip(&empty) {
            let is_fresh = *is_empty || routes.get(&mapping.route(&self.sink.id)) == Some(&true);
            if (*is_empty || self.is_pending(mapping)) && !(is_fresh && mapping.loads_plainly()) {
                self.sink.add_keys(&[mapping], connection).await?;
            }
            fresh.push(is_fresh);
        }
        if self
            .mappings
            .iter()
            .zip(empty)
            .any(|(own, is_empty)| is_empty || own.cdc.change.is_some() || self.is_pending(own))
        {
            self.describe_targets(connection).await?;
        }
        Ok(fresh)
    }

    fn check_route(&self, mapping: &TableMapping, routes: &BTreeMap<String, bool>) -> Result<()> {
        let route = mapping.route(&self.sink.id);
        let is_known = routes.contains_key(&route)
            || mapping.cdc.change.is_some()
            || mapping.is_new_to(&self.sink.id, routes);
        match is_known || !self.found.contains_key(&mapping.name) {
            true => Ok(()),
            false => Err(Error::config(format!(
                "this run is stored with other tables ({route} differs). Start over with --fresh"
            ))),
        }
    }

    /// Applies the save modes to a table that joins. Returns whether that has left its target empty.
    async fn make_ready(
        &self,
        mapping: &TableMapping,
        routes: &BTreeMap<String, bool>,
        connection: &mut dyn Connection,
    ) -> Result<bool> {
        let (options, is_joining) = (
            &self.sink.options,
            mapping.is_joining(&self.sink.id, routes),
        );
        if (is_joining || mapping.cdc.change.is_some())
            && !mapping.plan.definition.alterations.is_empty()
        {
            follow_labels(&self.sink.jdbc, mapping, connection).await?;
        }
        if (is_joining || mapping.cdc.is_copied_again)
            && options.creates_tables()
            && connection.describe_table(&mapping.name).await?.is_none()
        {
            self.create(
                &[(&mapping.name, mapping.plan.definition.create.clone())],
                connection,
            )
            .await?;
            return Ok(true);
        }
        let is_discarded = is_joining
            && options.discards_rows()
            && !mapping.is_shared
            && !mapping.cdc.is_copied_again
            && mapping.replacement.is_none();
        if is_discarded {
            for sql in self.emptying(|name| *name == mapping.name) {
                run_logged(&sql, connection).await?;
            }
        }
        Ok(is_discarded)
    }
}
