//! Opens a snapshot on each reader, all at one known place in the binlog.

use std::time::Duration;

use sinkc_connector::database::{Connection, Purpose};
use sinkc_connector::retry::back_off;
use sinkc_model::checkpoint::LogPosition;
use sinkc_model::{Result, log};
use tokio::time::{Instant, sleep};

use super::Binlog;

type Readers = [Box<dyn Connection>];

/// How long a pause between commits is looked for, before the lock makes one.
const WAIT_FOR_A_PAUSE: Duration = Duration::from_secs(3);
const LOCK_TIMEOUT: &str = "1205";
/// Once MySQL has tried to flush a table that one of these uses, its writers wait for that
/// statement, even if the flush has given up.
const LONG_STATEMENTS: &str = "SELECT id FROM information_schema.processlist \
    WHERE command IN ('Query', 'Execute') AND info IS NOT NULL AND time > 0 \
    AND NOT state <=> 'User lock' AND id <> connection_id()";

impl Binlog {
    pub(crate) async fn open_snapshots(&mut self, readers: &mut Readers) -> Result<LogPosition> {
        let mut round = 2;
        loop {
            let start = Instant::now();
            // MariaDB does not show its commits under way, and its lock leaves nobody waiting.
            while !self.is_mariadb && start.elapsed() < WAIT_FOR_A_PAUSE {
                if let Some(position) = self.open_in_a_pause(readers).await? {
                    return Ok(position);
                }
                sleep(Duration::from_millis(1)).await;
            }
            if let Some(position) = self.open_under_lock(readers).await? {
                return Ok(position);
            }
            log::warn_once(
                "the snapshot waits for a long statement on the source to end".to_owned(),
            );
            round += 1;
            back_off(round).await;
        }
    }

    /// A transaction reaches the binlog before it becomes visible, and owns its GTID, or counts as
    /// anonymous, from before the one until after the other. So if there is no such transaction and
    /// the binlog does not grow, a snapshot sees all that is in the binlog and nothing else.
    async fn open_in_a_pause(&mut self, readers: &mut Readers) -> Result<Option<LogPosition>> {
        const ANONYMOUS: &str = "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'";
        let before = self.status().await?;
        let is_paused = self.value("SELECT @@global.gtid_owned").await?.is_empty()
            && self.value(ANONYMOUS).await? == "0";
        if !is_paused {
            return Ok(None);
        }
        open(readers).await?;
        let end = self.end().await?;
        if before.starts_with(&[end.file.clone(), end.offset.to_string()]) {
            return Ok(Some(end));
        }
        for reader in readers {
            reader.execute("COMMIT").await?;
        }
        Ok(None)
    }

    async fn open_under_lock(&mut self, readers: &mut Readers) -> Result<Option<LogPosition>> {
        let mut locker = self.capture.remote.connect(Purpose::Read).await?;
        // Writers queue behind the lock while it waits, so it does not wait long.
        locker.execute("SET lock_wait_timeout = 1").await?;
        if !locker.query(LONG_STATEMENTS).await?.is_empty() {
            return Ok(None);
        }
        match locker.execute("FLUSH LOCAL TABLES WITH READ LOCK").await {
            Err(error) if error.code.as_deref() == Some(LOCK_TIMEOUT) => return Ok(None),
            outcome => outcome?,
        }
        open(readers).await?;
        let position = self.end().await?;
        // It fails if the lock was lost meanwhile.
        locker.execute("UNLOCK TABLES").await?;
        Ok(Some(position))
    }
}

async fn open(readers: &mut Readers) -> Result<()> {
    for reader in readers {
        reader.open_snapshot(None, &[]).await?;
    }
    Ok(())
}
