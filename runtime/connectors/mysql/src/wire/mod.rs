//! MySQL's protocol. Rows stay the bytes that arrived, where a driver would allocate each value.

mod login;
mod packets;
mod script;
mod values;

use mysql_common::constants::{Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::proto::MySerialize;
use sinkc_connector::database::TextRows;
use sinkc_model::{Error, Result};
use sinkc_socket::unusable;

use packets::{Packets, accepted, bytes_of};

pub use mysql_common::packets::Column;

pub use login::Login;
pub use packets::garbled;
pub use script::Script;
pub use values::{BinaryRow, Value, text_cells};

/// A row may be larger than the server lets a packet be.
const LOAD_PACKET_BYTES: usize = 256 << 10;

pub struct Wire {
    pub packets: Packets,
    pub version: (u16, u16, u16),
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// If it stays set, a request was cut short, and the session is of no further use.
    is_open: bool,
    outcome: Outcome,
}

/// Of all of a request's statements.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub matched: u64,
    pub warnings: usize,
}

impl Wire {
    fn new(packets: Packets, version: (u16, u16, u16)) -> Self {
        Self {
            packets,
            version,
            turn: Turn::default(),
        }
    }

    /// Runs any number of statements.
    pub async fn run(&mut self, script: &[u8]) -> Result<Outcome> {
        self.command(Command::COM_QUERY, script).await?;
        self.finish().await
    }

    /// The same, without holding all of it.
    pub async fn run_script(&mut self, script: &Script<'_>) -> Result<Outcome> {
        self.begin_turn()?;
        self.packets
            .send_pieces(1 + script.size(), &mut script.packet())
            .await?;
        self.finish().await
    }

    /// Starts a LOAD DATA LOCAL. Whatever file the server asks for, it gets what is sent from here on.
    pub async fn begin_load(&mut self, sql: &str) -> Result<()> {
        self.command(Command::COM_QUERY, sql.as_bytes()).await?;
        match self.packet().await? {
            [0xfb, ..] => Ok(()),
            _ => Err(garbled(())),
        }
    }

    /// Sends the piece, and empties it.
    pub async fn load(&mut self, piece: &mut Vec<u8>) -> Result<()> {
        for part in piece.chunks(LOAD_PACKET_BYTES) {
            self.packets.send(part).await?;
        }
        piece.clear();
        Ok(())
    }

    pub async fn end_load(&mut self) -> Result<Outcome> {
        self.packets.send(&[]).await?;
        self.finish().await
    }

    /// The rows of all its statements.
    pub async fn query(&mut self, script: &str) -> Result<TextRows> {
        let mut results = Vec::new();
        self.query_each(script, &mut results).await?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Adds the result of each of its queries, as that ends.
    pub async fn query_each(&mut self, script: &str, results: &mut Vec<TextRows>) -> Result<()> {
        self.command(Command::COM_QUERY, script.as_bytes()).await?;
        let text = |cell: Option<&[u8]>| Some(String::from_utf8_lossy(cell?).into_owned());
        while let Some(columns) = self.result().await? {
            if !columns.is_empty() {
                let mut rows = Vec::new();
                while let Some(row) = self.row().await? {
                    rows.push(text_cells(row).map(text).collect());
                }
                results.push(rows);
            }
        }
        Ok(())
    }

    /// Starts a query whose rows come as text. [`Self::finish`] follows them.
    pub async fn select(&mut self, sql: &str) -> Result<Vec<Column>> {
        self.command(Command::COM_QUERY, sql.as_bytes()).await?;
        self.first_result().await
    }

    /// Returns its id and its columns. It lasts until it is closed.
    pub async fn prepare(&mut self, sql: &str) -> Result<([u8; 4], Vec<Column>)> {
        self.command(Command::COM_STMT_PREPARE, sql.as_bytes())
            .await?;
        let &[0, a, b, c, d, w, x, y, z, ..] = self.packet().await? else {
            return Err(garbled(()));
        };
        self.columns(u16::from_le_bytes([y, z]).into()).await?;
        let columns = self.columns(u16::from_le_bytes([w, x]).into()).await?;
        self.turn.is_open = false;
        Ok(([a, b, c, d], columns))
    }

    /// As [`Self::select`], but the rows are binary.
    pub async fn select_prepared(&mut self, id: [u8; 4]) -> Result<Vec<Column>> {
        const ONCE_WITHOUT_A_CURSOR: [u8; 5] = [0, 1, 0, 0, 0];
        let request = [&id[..], &ONCE_WITHOUT_A_CURSOR].concat();
        self.command(Command::COM_STMT_EXECUTE, &request).await?;
        self.first_result().await
    }

    pub async fn close(&mut self, id: [u8; 4]) -> Result<()> {
        self.command(Command::COM_STMT_CLOSE, &id).await?;
        self.turn.is_open = false;
        Ok(())
    }

    /// `None` after the result's last.
    pub async fn row(&mut self) -> Result<Option<&[u8]>> {
        let packet = self.turn.accept(self.packets.receive().await?)?;
        match *packet {
            [0xfe, a, b, c, d] => {
                self.turn
                    .end_result(0, u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
                Ok(None)
            }
            _ => Ok(Some(packet)),
        }
    }

    /// Passes over the results that remain.
    pub async fn finish(&mut self) -> Result<Outcome> {
        while let Some(columns) = self.result().await? {
            while !columns.is_empty() && self.row().await?.is_some() {}
        }
        Ok(self.turn.outcome)
    }

    /// Sends a command whose answers the caller takes by [`Self::packet`].
    pub async fn send(&mut self, command: &(impl MySerialize + Sync)) -> Result<()> {
        self.packets.number = 0;
        self.packets.send(&bytes_of(command)).await
    }

    pub async fn packet(&mut self) -> Result<&[u8]> {
        self.turn.accept(self.packets.receive().await?)
    }

    async fn command(&mut self, command: Command, body: &[u8]) -> Result<()> {
        self.begin_turn()?;
        self.packets
            .send_pieces(
                1 + body.len(),
                &mut [vec![command as u8].into(), body.into()].into_iter(),
            )
            .await
    }

    fn begin_turn(&mut self) -> Result<()> {
        if self.turn.is_open {
            return Err(unusable("an earlier request was cut short"));
        }
        self.turn = Turn {
            is_open: true,
            outcome: Outcome::default(),
        };
        self.packets.number = 0;
        Ok(())
    }

    async fn first_result(&mut self) -> Result<Vec<Column>> {
        let columns = self.result().await?.filter(|own| !own.is_empty());
        columns.ok_or_else(|| Error::config("it returns no columns"))
    }

    /// The columns of the next statement's result, if there is another statement.
    async fn result(&mut self) -> Result<Option<Vec<Column>>> {
        if !self.turn.is_open {
            return Ok(None);
        }
        let count = match self.turn.accept(self.packets.receive().await?)? {
            [0, facts @ ..] => self.turn.end_statement(ParseBuf(facts)).map(|()| 0),
            [0xfb, ..] => return Err(Error::config("LOAD DATA LOCAL has no file to read")),
            count => ParseBuf(count).checked_eat_lenenc_int(),
        };
        self.columns(count.ok_or_else(|| garbled(()))?)
            .await
            .map(Some)
    }

    async fn columns(&mut self, count: u64) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for _ in 0..count {
            columns.push(ParseBuf(self.packet().await?).parse(()).map_err(garbled)?);
        }
        if count > 0 && !self.packet().await?.starts_with(&[0xfe]) {
            return Err(garbled(()));
        }
        Ok(columns)
    }
}

impl Turn {
    /// An error ends the request.
    fn accept<'a>(&mut self, packet: &'a [u8]) -> Result<&'a [u8]> {
        accepted(packet).inspect_err(|_| self.is_open = false)
    }

    fn end_statement(&mut self, mut facts: ParseBuf<'_>) -> Option<()> {
        let (matched, _id) = (
            facts.checked_eat_lenenc_int()?,
            facts.checked_eat_lenenc_int()?,
        );
        let status = facts.checked_eat_u16_le()?;
        self.end_result(matched, facts.checked_eat_u16_le()?, status);
        Some(())
    }

    fn end_result(&mut self, matched: u64, warnings: u16, status: u16) {
        self.outcome.matched += matched;
        self.outcome.warnings += usize::from(warnings);
        self.is_open = status & StatusFlags::SERVER_MORE_RESULTS_EXISTS.bits() != 0;
    }
}
