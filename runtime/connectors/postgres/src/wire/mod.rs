//! PostgreSQL's protocol. A statement whose answer can wait travels with the next.

mod login;
mod reader;
mod refusal;

use std::future::pending;

use bytes::{Buf, BufMut, BytesMut};
use postgres_protocol::Oid;
use postgres_protocol::message::frontend;
use sinkc_connector::database::TextRows;
use sinkc_model::rows::{Op, Row};
use sinkc_model::{Error, Result};
use sinkc_socket::{Outbox, Socket, unusable};

pub use login::Login;
pub use reader::{Message, Reader};

/// The server takes in a whole message at a time, which should stay in its cache.
const PIECE_BYTES: usize = 128 << 10;
const TERMINATE: &[u8] = b"X\0\0\0\x04";

pub struct Wire {
    pub reader: Reader,
    pub writer: Outbox,
    turn: Turn,
    /// What the server, or a pooler, called the session at login.
    pub process_id: Option<u32>,
    /// Statements that each transaction starts with.
    pub local_settings: Vec<String>,
}

/// What the server still owes.
#[derive(Default)]
struct Turn {
    /// If it stays set, a request was cut short, and the session is of no further use.
    is_open: bool,
    /// Statements that were deferred, and have not completed.
    deferred: usize,
    /// How many rows the others have matched.
    matched: u64,
    is_in_transaction: bool,
}

/// A column of a query's result.
pub struct Field {
    pub name: String,
    pub relation: Oid,
    pub number: i16,
    pub ty: Oid,
    pub modifier: i32,
}

impl Wire {
    fn over(socket: Socket) -> Self {
        let (inbox, writer) = sinkc_socket::split(socket, TERMINATE);
        Self {
            reader: Reader(inbox),
            writer,
            turn: Turn::default(),
            process_id: None,
            local_settings: Vec::new(),
        }
    }

    /// It is deferred.
    pub fn begin(&mut self) -> Result<()> {
        self.defer("BEGIN")?;
        self.local_settings
            .clone()
            .iter()
            .try_for_each(|sql| self.defer(sql))
    }

    /// Has a statement run before the next. If it fails, that one does not run, and nor does any other.
    pub fn defer(&mut self, sql: &str) -> Result<()> {
        self.turn.check()?;
        self.turn.deferred += 1;
        let queue = &mut self.writer.queue;
        begin_statement(sql, &[], queue)?;
        end_statement(queue);
        Ok(())
    }

    /// Runs one statement, with binary parameters or the parts of a COPY stream. Returns how many
    /// rows it matched.
    pub async fn run(
        &mut self,
        sql: &str,
        parameters: &[(Oid, Vec<u8>)],
        stream: &[&[u8]],
    ) -> Result<u64> {
        self.turn.open()?;
        begin_statement(sql, parameters, &mut self.writer.queue)?;
        let Self {
            reader,
            writer,
            turn,
            ..
        } = self;
        let sending = async {
            for (_, value) in parameters {
                writer.queue.put_u32(value.len() as u32);
                match value.len() < PIECE_BYTES {
                    true => writer.queue.put_slice(value),
                    false => writer.flush(value).await?,
                }
            }
            end_statement(&mut writer.queue);
            for piece in stream.iter().flat_map(|part| part.chunks(PIECE_BYTES)) {
                writer.queue.put_u8(b'd');
                writer.queue.put_u32(4 + piece.len() as u32);
                writer.flush(piece).await?;
            }
            // Outside a COPY the server ignores it, but a pooler may not.
            if !stream.is_empty() {
                frontend::copy_done(&mut writer.queue);
            }
            frontend::sync(&mut writer.queue);
            writer.flush(&[]).await
        };
        // The server may be waiting to get rid of notices, and it is its answer that says why a
        // write has failed.
        let sending = async {
            let _ = sending.await;
            pending().await
        };
        tokio::select! {
            biased;
            () = sending => {}
            outcome = turn.finish(reader) => outcome?,
        }
        Ok(self.turn.matched)
    }

    /// Starts any number of statements, whose messages come from [`Self::next`].
    pub async fn ask(&mut self, script: &str) -> Result<()> {
        if self.turn.deferred > 0 {
            self.synchronize().await?;
            self.turn.finish(&mut self.reader).await?;
        }
        // Several statements are one transaction, which these two cannot be in.
        let stands_alone = ["CREATE DATABASE", "VACUUM"]
            .iter()
            .any(|verb| script.starts_with(verb));
        let settings = self
            .local_settings
            .iter()
            .filter(|_| !self.turn.is_in_transaction && !stands_alone);
        let script = Vec::from_iter(settings.map(String::as_str).chain([script])).join("; ");
        let mut request = BytesMut::new();
        frontend::query(&script, &mut request).map_err(unsendable)?;
        self.turn.open()?;
        self.writer.flush(&request).await
    }

    /// `None` once all is answered.
    pub async fn next(&mut self) -> Result<Option<Message<'_>>> {
        match self.turn.next(&mut self.reader).await? {
            Some((b'G', _)) => Err(Error::config("COPY FROM STDIN has no rows to read")),
            message => Ok(message),
        }
    }

    /// Runs any number of statements, and returns how many rows they matched.
    pub async fn execute(&mut self, script: &str) -> Result<u64> {
        self.ask(script).await?;
        while self.next().await?.is_some() {}
        Ok(self.turn.matched)
    }

    /// The rows of all its statements. A command that starts a replication stream has none.
    pub async fn query(&mut self, script: &str) -> Result<TextRows> {
        self.ask(script).await?;
        let mut rows = Vec::new();
        loop {
            match self.next().await? {
                Some((b'D', framed)) => rows.push(texts(framed)),
                None | Some((b'W', _)) => return Ok(rows),
                Some(_) => {}
            }
        }
    }

    /// Adds the result of each of its queries, as that ends.
    pub async fn query_each(&mut self, script: &str, results: &mut Vec<TextRows>) -> Result<()> {
        self.ask(script).await?;
        let mut open = None;
        while let Some(message) = self.next().await? {
            match (message, &mut open) {
                ((b'T', _), _) => open = Some(Vec::new()),
                ((b'D', framed), Some(rows)) => rows.push(texts(framed)),
                ((b'C', _), _) => results.extend(open.take()),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn describe(&mut self, sql: &str) -> Result<Vec<Field>> {
        let is_wrapped = !self.local_settings.is_empty() && !self.turn.is_in_transaction;
        if is_wrapped {
            self.execute("BEGIN").await?;
        }
        let fields = self.describe_here(sql).await;
        if is_wrapped {
            self.execute("ROLLBACK").await?;
        }
        fields
    }

    async fn describe_here(&mut self, sql: &str) -> Result<Vec<Field>> {
        let mut request = BytesMut::new();
        frontend::parse("", sql, [], &mut request).map_err(unsendable)?;
        frontend::describe(b'S', "", &mut request).map_err(unsendable)?;
        self.writer.queue.put(request);
        self.synchronize().await?;
        let mut fields = Some(Vec::new());
        while let Some((tag, mut body)) = self.next().await? {
            if tag == b'T' {
                let count = body.try_get_u16().unwrap_or(u16::MAX);
                fields = (0..count).map(|_| Field::read(&mut body)).collect();
            }
        }
        fields.ok_or_else(|| Error::failed("the server described the query in an unknown way"))
    }

    async fn synchronize(&mut self) -> Result<()> {
        self.turn.open()?;
        frontend::sync(&mut self.writer.queue);
        self.writer.flush(&[]).await
    }
}

fn texts(framed: &[u8]) -> Vec<Option<String>> {
    let text = |cell: Option<&[u8]>| Some(String::from_utf8_lossy(cell?).into_owned());
    row(framed).cells().map(text).collect()
}

impl Turn {
    fn check(&self) -> Result<()> {
        match self.is_open {
            true => Err(unusable("an earlier request was cut short")),
            false => Ok(()),
        }
    }

    fn open(&mut self) -> Result<()> {
        self.check()?;
        (self.is_open, self.matched) = (true, 0);
        Ok(())
    }

    fn end(&mut self, status: &[u8]) {
        (self.is_open, self.is_in_transaction) = (false, status != b"I");
    }

    async fn next<'a>(&mut self, reader: &'a mut Reader) -> Result<Option<Message<'a>>> {
        if reader.peek().await? == b'E' {
            let error = refusal::error(reader.take().1);
            // After a deferred statement has failed, the caller cannot know what has been done.
            while self.deferred == 0 && self.is_open {
                match reader.message().await {
                    Ok((b'Z', status)) => self.end(status),
                    Ok(_) => {}
                    Err(_) => break,
                }
            }
            return Err(error);
        }
        let (tag, body) = reader.take();
        match tag {
            b'Z' => self.end(body),
            b'C' if self.deferred > 0 => self.deferred -= 1,
            b'C' => self.matched += matched(body).unwrap_or(0),
            _ => {}
        }
        Ok(self.is_open.then_some((tag, body)))
    }

    async fn finish(&mut self, reader: &mut Reader) -> Result<()> {
        while self.next(reader).await?.is_some() {}
        Ok(())
    }
}

impl Field {
    fn read(body: &mut &[u8]) -> Option<Self> {
        let name = std::ffi::CStr::from_bytes_until_nul(body).ok()?;
        let mut facts = body.split_off(..name.count_bytes() + 19)?;
        facts.advance(name.count_bytes() + 1);
        let (relation, number, ty) = (facts.get_u32(), facts.get_i16(), facts.get_u32());
        let (_size, modifier) = (facts.get_i16(), facts.get_i32());
        Some(Self {
            name: name.to_string_lossy().into_owned(),
            relation,
            number,
            ty,
            modifier,
        })
    }
}

/// The rows of a result, and those of a binary COPY, are framed as a batch's are.
#[inline]
pub fn row(framed: &[u8]) -> Row<'_> {
    Row {
        op: Op::Insert,
        framed,
    }
}

/// Of a tag such as `INSERT 0 7`.
fn matched(tag: &[u8]) -> Option<u64> {
    let tag = str::from_utf8(tag).ok()?.trim_end_matches('\0');
    tag.rsplit(' ').next()?.parse().ok()
}

/// All that comes before the parameters' values, which are sent from where they lie.
fn begin_statement(sql: &str, parameters: &[(Oid, Vec<u8>)], out: &mut BytesMut) -> Result<()> {
    /// No names for the portal and the statement, and one format for all, which is binary.
    const HEAD: &[u8] = &[0, 0, 0, 1, 0, 1];
    let values: usize = parameters.iter().map(|own| 4 + own.1.len()).sum();
    let (Ok(size), Ok(count)) = (
        i32::try_from(4 + HEAD.len() + 2 + values + 2),
        u16::try_from(parameters.len()),
    ) else {
        return Err(Error::failed("a statement has too many parameters"));
    };
    frontend::parse("", sql, parameters.iter().map(|own| own.0), out).map_err(unsendable)?;
    out.put_u8(b'B');
    out.put_i32(size);
    out.put_slice(HEAD);
    out.put_u16(count);
    Ok(())
}

fn end_statement(out: &mut BytesMut) {
    /// No formats for the results, and the message that runs the portal to its end.
    const TAIL: &[u8] = b"\0\0E\0\0\0\x09\0\0\0\0\0";
    out.put_slice(TAIL);
}

fn unsendable(error: std::io::Error) -> Error {
    Error::failed(error).within("a statement cannot be sent")
}
