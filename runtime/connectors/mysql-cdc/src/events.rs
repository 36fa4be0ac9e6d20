//! The binlog as a stream of the few kinds of event that matter here.

use std::io::Cursor;
use std::time::Duration;

use mysql_common::binlog::EventStreamReader;
use mysql_common::binlog::consts::BinlogVersion;
use mysql_common::binlog::events::{Event as Raw, GtidEvent, TransactionPayloadEvent};
use mysql_common::packets::binlog_request::BinlogRequest;
use mysql_common::packets::{BinlogDumpFlags, ComRegisterSlave};
use sinkc_connector::database::{Connection, SqlSession};
use sinkc_model::checkpoint::LogPosition;
use sinkc_model::{Error, Result};
use sinkc_mysql::connection::{SYNTAX, Session};
use sinkc_mysql::wire::{Wire, garbled};

use super::FIRST;
use super::cells::{take, unsigned};
use super::gtids::{Gtids, Origin};
use super::history::Landmark;

/// STRICT_TRANS_TABLES and STRICT_ALL_TABLES.
const STRICT: u64 = 3 << 21;
const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;
const IGNORABLE: u16 = 0x80;
const COMPRESSED: u8 = 40;

#[derive(Clone)]
pub enum Event {
    /// A transaction begins. Only MariaDB says here whether it is one statement, which no commit
    /// follows, or an XA branch.
    Gtid {
        id: Option<(Origin, u64)>,
        stands_alone: Option<bool>,
        is_branch: bool,
    },
    Query(Query),
    Commit,
    /// With the branch's id, spelt as in the statement that will end it.
    Prepare {
        xid: String,
        commits: bool,
    },
    /// A table map, or rows. It has the event's type.
    Table(u8, Vec<u8>),
    Other,
}

#[derive(Clone)]
pub struct Query {
    /// The session's current one.
    pub database: String,
    pub sql: Vec<u8>,
    /// The id of a collation of the character set that `sql` is in.
    pub collation: Option<u16>,
    mode: u64,
}

impl Query {
    pub fn read(data: &mut &[u8]) -> Option<Self> {
        let (_, length, _) = (take(data, 8)?, unsigned(data, 1)?, take(data, 2)?);
        let size = unsigned(data, 2)?;
        let (mut variables, mut mode, mut collation) = (take(data, size as usize)?, 0, None);
        // Those that matter come before any that has another length in another version.
        while let Some(code) = unsigned(&mut variables, 1) {
            let variables = &mut variables;
            match code {
                0 | 3 => _ = take(variables, 4)?,
                1 => mode = unsigned(variables, 8)?,
                4 => {
                    collation = Some(unsigned(variables, 2)? as u16);
                    break;
                }
                6 => {
                    _ = unsigned(variables, 1)
                        .and_then(|length| take(variables, length as usize))?
                }
                _ => break,
            }
        }
        let (database, _) = (take(data, length as usize)?, take(data, 1)?);
        Some(Self {
            database: String::from_utf8_lossy(database).into_owned(),
            sql: data.to_vec(),
            collation,
            mode,
        })
    }

    /// Whether its `sql_mode` refuses a value that does not fit.
    pub fn is_strict(&self) -> bool {
        self.mode & STRICT != 0
    }

    pub fn has_backslash_escapes(&self) -> bool {
        self.mode & NO_BACKSLASH_ESCAPES == 0
    }
}

pub struct Dump {
    wire: Wire,
    reader: EventStreamReader,
    /// The events of a compressed transaction that are still to come.
    unpacked: Cursor<Vec<u8>>,
    files: Vec<String>,
    /// Where the last event ended.
    pub file: String,
    pub offset: u64,
    /// When it was written, in seconds since 1970.
    pub time: u32,
    /// The last commit or statement of this file, or else its start.
    pub landmark: Option<Landmark>,
}

impl Dump {
    /// The log may be silent for `patience`.
    pub async fn open(
        mut session: Session,
        from: &LogPosition,
        server_id: Option<u32>,
        patience: Duration,
    ) -> Result<Self> {
        let setup = "SET @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, \
                     @master_binlog_checksum = 'ALL', @mariadb_slave_capability = 4, net_write_timeout = 86400";
        session.execute(setup).await?;
        let files = files(&mut session).await?;
        let mut request = BinlogRequest::new(server_id.unwrap_or(0));
        let gtids = from
            .gtids
            .as_ref()
            .and_then(|text| Gtids::parse(text, session.is_mariadb));
        request = match &gtids {
            Some(gtids @ Gtids::Mysql(_)) => request.with_use_gtid(true).with_sids(gtids.sids()),
            Some(gtids) => {
                session
                    .execute(&format!(
                        "SET @slave_connect_state = {}",
                        SYNTAX.string(&gtids.to_string())
                    ))
                    .await?;
                request
            }
            None => request
                .with_filename(from.file.as_bytes())
                .with_pos(from.offset),
        };
        if server_id.is_none() {
            request = request.with_flags(BinlogDumpFlags::BINLOG_DUMP_NON_BLOCK);
        }
        let (file, offset) = if gtids.is_some() {
            (String::new(), 0)
        } else {
            (from.file.clone(), from.offset)
        };
        let mut wire = session.wire;
        wire.packets.inbox.patience = Some(patience);
        wire.send(&ComRegisterSlave::new(request.server_id()))
            .await?;
        wire.packet().await?;
        wire.send(&request.as_cmd()).await?;
        Ok(Self {
            wire,
            reader: EventStreamReader::new(BinlogVersion::Version4),
            unpacked: Cursor::default(),
            files,
            file,
            offset,
            time: 0,
            landmark: None,
        })
    }

    async fn raw(&mut self) -> Result<Option<Raw>> {
        let damaged = |error| Error::failed(error).within("an event of the binlog is damaged");
        if self.unpacked.position() < self.unpacked.get_ref().len() as u64 {
            return self
                .reader
                .read_decompressed(&mut self.unpacked)
                .map_err(damaged);
        }
        let raw = match self.wire.packet().await? {
            [0, event @ ..] => self.reader.read(event).map_err(damaged)?,
            [0xfe, ..] => None,
            other => return Err(garbled(other)),
        };
        self.wire.packets.release();
        self.unpacked = Cursor::default();
        if let Some(raw) = raw
            .as_ref()
            .filter(|raw| raw.header().event_type_raw() == COMPRESSED)
        {
            let packed: TransactionPayloadEvent = raw.read_event().map_err(damaged)?;
            // It gives nothing if it fails.
            self.unpacked = Cursor::new(packed.danger_decompress());
            if self.unpacked.get_ref().is_empty() {
                return Err(Error::failed(
                    "a compressed transaction of the binlog is damaged",
                ));
            }
        }
        Ok(raw)
    }

    pub async fn next(&mut self) -> Result<Option<Event>> {
        let Some(raw) = self.raw().await? else {
            return Ok(None);
        };
        let (code, end) = (raw.header().event_type_raw(), raw.header().log_pos());
        // The header has only 32 bits for it, and none in an event that the server makes up.
        let step = end.wrapping_sub(self.offset as u32);
        if code != 4 && end != 0 && step < 1 << 31 {
            self.offset += u64::from(step);
        }
        self.time = raw.header().timestamp();
        let start = self.offset.saturating_sub(raw.header().event_size().into());
        let (offset, checksum) = match code {
            2 | 16 if end != 0 => (start, raw.checksum().map(u32::from_le_bytes)),
            15 => (FIRST, None),
            _ => (0, None),
        };
        if offset > 0 {
            let (file, time) = (self.file.clone(), self.time);
            self.landmark = Some(Landmark {
                file,
                offset,
                time,
                checksum,
            });
        }
        let event = self.read(code, &raw).ok_or_else(|| {
            let setting = match code {
                165 => "log_bin_compress",
                17 | 18 => "binlog_format = STATEMENT",
                _ => "a feature that sinkc does not know",
            };
            Error::failed(format!(
                "the event of type {code} before {}:{} cannot be read: it comes of {setting}",
                self.file, self.offset
            ))
        });
        event.map(Some)
    }

    fn read(&mut self, code: u8, raw: &Raw) -> Option<Event> {
        let (mut data, header) = (raw.data(), raw.header());
        let data = &mut data;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Some(match code {
            2 => Event::Query(Query::read(data)?),
            4 => {
                self.offset = unsigned(data, 8)?;
                // The first comes before the event that says whether events end in a checksum.
                let name = self
                    .files
                    .iter()
                    .filter(|name| data.starts_with(name.as_bytes()))
                    .max_by_key(|name| name.len());
                self.file = name
                    .filter(|_| raw.checksum().is_none())
                    .cloned()
                    .unwrap_or_else(|| text(data));
                Event::Other
            }
            16 => Event::Commit,
            19 | 23..=25 | 30..=32 | 39 | 166..=171 => Event::Table(code, data.to_vec()),
            33 | 42 => {
                let own: GtidEvent = raw.read_event().ok()?;
                let tag = own.tag().map(ToString::to_string).unwrap_or_default();
                Event::Gtid {
                    id: Some(((own.sid(), tag), own.gno())),
                    stands_alone: None,
                    is_branch: false,
                }
            }
            34 => Event::Gtid {
                id: None,
                stands_alone: None,
                is_branch: false,
            },
            38 => {
                let (commits, format) = (unsigned(data, 1)? != 0, unsigned(data, 4)?);
                let lengths = [unsigned(data, 4)?, unsigned(data, 4)?];
                let [global, branch] =
                    lengths.map(|length| take(data, length as usize).map(hex::encode));
                Event::Prepare {
                    xid: format!("x'{}',x'{}',{format}", global?, branch?),
                    commits,
                }
            }
            162 => {
                let (number, mut origin) = (unsigned(data, 8)?, [0; 16]);
                origin[..4].copy_from_slice(take(data, 4)?);
                origin[4..8].copy_from_slice(&header.server_id().to_le_bytes());
                let flags = unsigned(data, 1)?;
                Event::Gtid {
                    id: Some(((origin, String::new()), number)),
                    stands_alone: Some(flags & 1 != 0),
                    is_branch: flags & 64 != 0,
                }
            }
            // Stops, values for statements, descriptions, heartbeats, annotations, a compressed
            // transaction's wrapper and the bookkeeping of clusters.
            3 | 5 | 13..=15 | 27..=29 | 35..=37 | 40 | 41 | 160 | 161 | 163 | 164 => Event::Other,
            _ if header.flags_raw() & IGNORABLE != 0 => Event::Other,
            _ => return None,
        })
    }
}

pub async fn files(connection: &mut dyn Connection) -> Result<Vec<String>> {
    let rows = connection.query("SHOW BINARY LOGS").await?.into_iter();
    Ok(rows.filter_map(|row| row.into_iter().next()?).collect())
}
