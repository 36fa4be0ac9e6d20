//! The replication slot, which has the server keep its log for a run.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sinkc_cdc::checks::lost;
use sinkc_connector::database::Purpose;
use sinkc_connector::retry::back_off;
use sinkc_connector::waits::{Cause, announced};
use sinkc_model::checkpoint::{LogPosition, random};
use sinkc_model::{Error, Result, log};
use sinkc_postgres::wire::Wire;

use super::{SYNTAX, Slot, lsn, offset};

/// How long after 1970 a time in the log is.
pub fn since_1970(micros: u64) -> Duration {
    Duration::from_secs(86_400 * sinkc_postgres::decode::EPOCH.unsigned_abs())
        + Duration::from_micros(micros)
}

impl Slot {
    /// Creates it for a new run, and else checks that it has all since `stored`.
    pub(crate) async fn claim(&mut self, token: u64, stored: Option<&LogPosition>) -> Result<()> {
        let name = self.name.clone();
        let is_own = name == self.capture.default_name(token);
        if is_own && stored.is_none() {
            // A slot that a killed process was still creating goes with that one's session.
            self.free().await?;
        }
        let state = "CASE WHEN plugin <> 'pgoutput' OR database <> current_database() THEN 'foreign' \
                     WHEN coalesce(wal_status, 'lost') = 'lost' THEN 'lost' \
                     WHEN active THEN 'active' ELSE 'idle' END";
        match (self.fact(state).await?.as_str(), stored) {
            ("foreign", _) => Err(Error::config(format!(
                "the slot {name} is another database's, or another plugin's"
            ))),
            ("" | "lost", Some(_)) => {
                Err(lost(format_args!("the replication slot {name} is lost")))
            }
            (_, Some(stored)) => {
                self.free().await?;
                match offset(&self.fact("confirmed_flush_lsn").await?)? {
                    confirmed if confirmed > stored.offset => Err(lost(format_args!(
                        "the slot {name} is ahead of the checkpoint"
                    ))),
                    _ if is_own => self.turn_failover_on().await,
                    _ => Ok(()),
                }
            }
            ("active", None) if !is_own => Err(Error::failed(format!(
                "another program is reading the slot {name}"
            ))),
            (state, None) => {
                if state == "lost" {
                    self.fact("pg_drop_replication_slot(slot_name)").await?;
                }
                if state.is_empty() || state == "lost" {
                    let options = if self.has_failover() {
                        "(SNAPSHOT 'nothing', FAILOVER true)"
                    } else {
                        "NOEXPORT_SNAPSHOT"
                    };
                    let mut wire = self.wire().await?;
                    self.create_slot(
                        &mut wire,
                        &format!("{} LOGICAL pgoutput {options}", SYNTAX.name(&name)),
                    )
                    .await?;
                }
                Ok(())
            }
        }
    }

    /// Ends the reader that an older process has left on the slot.
    pub(crate) async fn free(&mut self) -> Result<()> {
        for round in 0..12 {
            if self
                .fact("pg_terminate_backend(active_pid)")
                .await?
                .is_empty()
            {
                break;
            }
            back_off(round).await;
        }
        Ok(())
    }

    /// Whether the server can keep a copy of a slot on its standbys.
    fn has_failover(&self) -> bool {
        self.version >= 170_000 && !self.is_standby
    }

    /// For a slot that an earlier release or server has created.
    async fn turn_failover_on(&mut self) -> Result<()> {
        if self.has_failover() && self.fact("failover").await? == "f" {
            let sql = format!(
                "ALTER_REPLICATION_SLOT {} (FAILOVER true)",
                SYNTAX.name(&self.name)
            );
            log::info(&sql);
            self.command(&mut self.wire().await?, &sql).await?;
        }
        Ok(())
    }

    /// A new slot waits for every transaction that has written, in any of the server's databases.
    pub(crate) async fn create_slot(
        &mut self,
        wire: &mut Wire,
        arguments: &str,
    ) -> Result<Vec<Vec<Option<String>>>> {
        let mut connection = self.connection().await?;
        let server = connection.server_identity().await?;
        self.link.put(connection);
        let (remote, is_standby) = (&self.capture.remote, self.is_standby);
        let session = wire.process_id.map_or(0, u64::from);
        let cause = || async {
            Some(match remote.cause_of_wait(Purpose::Read, session).await {
                Cause::Work(_) if is_standby => Cause::Obstacle(
                    "the primary to log its running transactions, which a new slot on a standby needs. SELECT pg_log_standby_snapshot() there does that".to_owned()),
                cause => cause,
            })
        };
        let sql = format!("CREATE_REPLICATION_SLOT {arguments}");
        tokio::select! {
            biased;
            outcome = announced(wire.query(&sql), cause) => outcome,
            error = remote.silence_of(server, session) => Err(error),
        }
    }

    pub(crate) async fn describe_slots(&mut self, condition: &str) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT format('replication slot %s, %s, keeping %s of WAL', slot_name,
                CASE WHEN active THEN 'in use' ELSE 'idle' END || CASE WHEN database <> current_database() THEN ' in ' || database ELSE '' END,
                coalesce(pg_size_pretty(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn), 'none'))
            FROM pg_replication_slots WHERE {condition} ORDER BY slot_name"
        );
        Ok(self.rows(&sql).await?.concat())
    }

    /// When the first transaction after this offset was committed. It reads a copy of the slot, which
    /// ends with its session, since the job may be reading the slot itself.
    pub(crate) async fn peek(&mut self, after: u64) -> Result<Option<SystemTime>> {
        let [slot, copy, publication] = [
            self.name.clone(),
            format!("sinkc_status_{:x}", random()),
            SYNTAX.name(&self.publication),
        ]
        .map(|own| SYNTAX.string(&own));
        let mut connection = self.capture.remote.connect(Purpose::Read).await?;
        connection.execute(&format!("SET statement_timeout = '10s'; SELECT pg_copy_logical_replication_slot({slot}, {copy}, true)")).await?;
        connection.execute(&format!(
            "SELECT pg_replication_slot_advance(slot_name, '{0}') FROM pg_replication_slots WHERE slot_name = {copy} AND confirmed_flush_lsn < '{0}'", lsn(after))).await?;
        // Before version 15, a transaction is sent even if it has none of the tables.
        let first = connection.query(&format!(
            "SELECT encode(substr(data, 10, 8), 'hex') FROM (
                SELECT data, lead(get_byte(data, 0)) OVER () AS next FROM pg_logical_slot_peek_binary_changes({copy}, NULL,
                    CASE WHEN current_setting('server_version_num')::int >= 150000 THEN 1 END, 'proto_version', '1', 'publication_names', {publication})
            ) messages WHERE get_byte(data, 0) = ascii('B') AND next <> ascii('C') LIMIT 1"
        )).await?;
        connection
            .execute(&format!("SELECT pg_drop_replication_slot({copy})"))
            .await?;
        let micros = first
            .concat()
            .pop()
            .flatten()
            .and_then(|digits| u64::from_str_radix(&digits, 16).ok());
        Ok(micros.map(|own| UNIX_EPOCH + since_1970(own)))
    }
}
