//! After the last row: keys and counters, the swap, and then statistics, constraints and `post_sql`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use sinkc_connector::database::{Connection, Purpose};
use sinkc_model::sql::Template;
use sinkc_model::{Result, log};

use super::connections::{ConnectionPool, run_all};
use super::counters::advance;
use super::database::SinkDatabase;
use super::ddl::TABLES_TOGETHER;
use super::table::SinkTable;

/// Such a table's indexes take about as long as a round trip and a commit.
const SMALL_BYTES: usize = 256 << 10;

impl SinkDatabase {
    /// Adds a table's keys while others still load.
    pub async fn finish_early(&self, target: &SinkTable) {
        if !target.keys_are_pending || target.mapping.is_shared {
            return;
        }
        let _turn = self.early_builder.lock().await;
        let mut outcome = target.added_keys.lock().await;
        if outcome.is_none()
            && let Ok(mut connection) = self.connect(Purpose::Write).await
        {
            *outcome = Some(self.add_keys(&[&target.mapping], &mut *connection).await);
        }
    }

    /// Once every row is committed.
    pub async fn finish(&self) -> Result<()> {
        let has_work = |target: &SinkTable| target.keys_are_pending || !target.counters.is_empty();
        let groups = self.groups(has_work);
        if groups.is_empty() {
            return Ok(());
        }
        let pool = ConnectionPool::open(self).await?;
        run_all(
            groups
                .iter()
                .map(|own| self.finish_group(own, &pool).boxed())
                .collect(),
        )
        .await?;
        pool.close();
        Ok(())
    }

    async fn finish_group(&self, group: &[&SinkTable], pool: &ConnectionPool<'_>) -> Result<()> {
        let (mut pending, mut locks) = (Vec::new(), Vec::new());
        for target in group.iter().filter(|own| own.keys_are_pending) {
            let mut outcome = target.added_keys.lock().await;
            match outcome.replace(Ok(())) {
                Some(earlier) => earlier?,
                None => pending.push(&target.mapping),
            }
            locks.push(outcome);
        }
        let connection = &mut *pool.take().await?;
        self.add_keys(&pending, connection).await?;
        for target in group {
            for counter in &target.counters {
                // The rows are right either way, and the user may lack this one privilege.
                if let Err(error) = advance(self, target, counter, None, connection).await {
                    log::warn(error.within(format_args!(
                        "the counter of {} was not advanced",
                        target.mapping.target()
                    )));
                }
            }
        }
        Ok(())
    }

    /// What one connection takes at a time: first each large table, the largest first, and then
    /// several small ones. Those that may be one table stay together.
    fn groups(&self, is_chosen: impl Fn(&SinkTable) -> bool) -> Vec<Vec<&SinkTable>> {
        let (shared, mut large): (Vec<_>, Vec<_>) = self
            .targets
            .iter()
            .filter(|own| is_chosen(own))
            .partition(|own| own.mapping.is_shared);
        // Another process may have written its rows.
        let is_small =
            |own: &mut &SinkTable| own.bytes.load(Relaxed) < SMALL_BYTES && !own.mapping.is_read;
        let small = Vec::from_iter(large.extract_if(.., is_small));
        large.sort_by_key(|own| Reverse(own.bytes.load(Relaxed)));
        let together = small
            .len()
            .div_ceil(self.parallelism)
            .clamp(1, TABLES_TOGETHER);
        let groups = shared
            .chunks(usize::MAX)
            .chain(large.chunks(1))
            .chain(small.chunks(together));
        groups.map(<[_]>::to_vec).collect()
    }

    /// Once every sink has finished.
    pub async fn publish(&self) -> Result<()> {
        let mappings = || self.targets.iter().map(|own| &own.mapping);
        let swaps = Vec::from_iter(
            mappings()
                .filter(|own| !own.is_guest)
                .filter_map(|own| Some((own.table, own.swap()?.clone()))),
        );
        let analyze = self.jdbc.statements.analyze.as_ref();
        let loaded =
            self.groups(|own| own.is_loaded && own.mapping.query.is_none() && analyze.is_some());
        let statements = Vec::from_iter(
            mappings().filter_map(|own| Some((own.target(), own.post_sql.as_ref()?))),
        );
        let has_constraints = mappings().any(|own| !own.plan.definition.constraints.is_empty());
        if swaps.is_empty() && loaded.is_empty() && statements.is_empty() && !has_constraints {
            return Ok(());
        }
        let pool = ConnectionPool::open(self).await?;
        self.swap(swaps, &mut *pool.take().await?).await?;
        let tasks = loaded
            .iter()
            .zip(analyze.into_iter().cycle())
            .map(|(group, statement)| {
                async {
                    self.analyze(group, statement, &mut *pool.take().await?)
                        .await
                }
                .boxed()
            });
        run_all(tasks.collect()).await?;
        self.add_constraints(&pool).await?;
        self.run_own_sql("post_sql", statements, &mut *pool.take().await?)
            .await
    }

    async fn analyze(
        &self,
        group: &[&SinkTable],
        statement: &Template,
        connection: &mut dyn Connection,
    ) -> Result<()> {
        let names = BTreeSet::from_iter(group.iter().map(|own| own.mapping.target()));
        let about = |name| vec![statement.about(&self.jdbc.database.syntax, slice::from_ref(name))];
        let scripts = Vec::from_iter(names.iter().copied().map(about));
        if self
            .try_together(&scripts, connection)
            .await
            .unwrap_or(false)
        {
            return Ok(());
        }
        for (name, script) in names.iter().zip(scripts) {
            if let Err(error) = connection.execute(&script[0]).await {
                log::warn(error.within(format_args!("{name} has no new statistics")));
            }
        }
        Ok(())
    }
}
