//! What identifies a server's binlog. After a reset, file names, offsets and GTIDs all come again, so
//! a position is stored with an event that must still be there.

use serde::{Deserialize, Serialize};
use sinkc_cdc::checks::lost;
use sinkc_model::Result;
use sinkc_model::checkpoint::LogPosition;
use sinkc_model::error::ErrorKind;

use super::{Binlog, FIRST, order};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    server: String,
    landmark: Landmark,
    /// How far MariaDB had applied a primary's changes, if it keeps those out of its binlog.
    applied: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Landmark {
    pub file: String,
    pub offset: u64,
    pub time: u32,
    pub checksum: Option<u32>,
}

impl History {
    pub fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// A reader passes the start of a file again whenever it connects.
    pub fn advance(&mut self, landmark: &Landmark) {
        if order(&landmark.file, landmark.offset) > order(&self.landmark.file, self.landmark.offset)
        {
            self.landmark.clone_from(landmark);
        }
    }
}

impl Binlog {
    /// Fails if this is the server that `stored` is from, and its binlog is another by now.
    pub(crate) async fn check_history(&mut self, stored: Option<&LogPosition>) -> Result<()> {
        let before =
            stored.and_then(|own| serde_json::from_str::<History>(own.history.as_ref()?).ok());
        let before = before.filter(|own| own.server == self.server);
        let files = self.files().await?;
        if let Some(History {
            landmark, applied, ..
        }) = &before
        {
            self.history.applied.clone_from(applied);
            self.check_applied().await?;
            let is_purged = files
                .first()
                .is_some_and(|first| order(first, 0) > order(&landmark.file, 0));
            if !is_purged
                && self
                    .landmark_at(&landmark.file, landmark.offset)
                    .await?
                    .as_ref()
                    != Some(landmark)
            {
                return Err(lost(format_args!(
                    "the binlog has been reset or replaced: {} no longer has the event that was at {}",
                    landmark.file, landmark.offset
                )));
            }
        }
        let last = files.last().cloned().unwrap_or_default();
        let mut history = before.unwrap_or_default();
        history.advance(&self.landmark_at(&last, FIRST).await?.unwrap_or_default());
        history.server.clone_from(&self.server);
        history.applied = match self.logs_replicated_changes {
            true => None,
            false => Some(self.variable("gtid_slave_pos").await?),
        };
        self.history = history;
        Ok(())
    }

    async fn landmark_at(&self, file: &str, offset: u64) -> Result<Option<Landmark>> {
        let read = async {
            let mut dump = self.scan(file, offset).await?;
            while dump.offset <= offset && dump.next().await?.is_some() {}
            Ok::<_, sinkc_model::Error>(dump.landmark)
        };
        match read.await {
            Err(error) if error.kind != ErrorKind::Disconnected => Ok(None),
            outcome => outcome,
        }
    }

    /// Fails if the server has applied a primary's changes that it has not logged.
    pub(crate) async fn check_applied(&mut self) -> Result<()> {
        match self.history.applied.clone() {
            Some(before) if before != self.variable("gtid_slave_pos").await? => Err(lost(
                "the server has applied a primary's changes while log_slave_updates was off",
            )),
            _ => Ok(()),
        }
    }
}
