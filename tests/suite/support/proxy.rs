//! A loopback proxy in front of a test server, which watches or breaks connections.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use super::{Database, Family, Server};

/// Part of each row of `Database::with_numbered_items`.
const ROW_MARK: &[u8] = b"row-";

#[derive(Clone, Copy)]
pub enum Cue {
    /// Only counts the requests.
    Count,
    /// Only watches for this text.
    Notice(&'static str),
    /// The same for any of several.
    NoticeAny(&'static [&'static str]),
    /// Closes one connection in place of forwarding the first COMMIT that follows rows.
    LoseCommit,
    /// Forwards that COMMIT, and closes the connection in place of the reply.
    LoseCommitReply,
    /// Forwards nothing more once a connection has sent so many bytes.
    StallAfter(usize),
    /// Closes each connection that sends this text.
    CutAt(&'static str),
    /// Cuts a connection before or after a request. The server may be left to wait for the next.
    CutOneIn(u32),
    /// From the first request with this text on, forwards nothing for that connection.
    SwallowOnce(&'static str),
    /// The same for all connections, in both directions.
    FreezeAt(&'static str),
    /// Forwards each first text as the second, which must be no longer.
    Rewrite(&'static [(&'static str, &'static str)]),
    /// Forwards each of PostgreSQL's simple queries as the function has it, if that gives anything.
    Translate(fn(&str) -> Option<String>),
}

pub struct Proxy {
    pub address: String,
    strikes: Arc<AtomicUsize>,
}

impl Proxy {
    pub fn new(server: Server, cue: Cue) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap().to_string(),
            strikes: Arc::default(),
        };
        let strikes = proxy.strikes.clone();
        thread::spawn(move || {
            for (seed, client) in (0..).zip(listener.incoming().flatten()) {
                let link = Link {
                    client,
                    server: TcpStream::connect(server.address()).unwrap(),
                    muted: AtomicBool::new(false),
                    strikes: strikes.clone(),
                };
                thread::spawn(move || link.relay(cue, seed));
            }
        });
        proxy
    }

    /// Without TLS, so that the proxy can see its cue.
    pub fn url(&self, database: &Database) -> String {
        let plain = match database.server.family() {
            Family::Postgres => "sslmode=disable",
            _ => "sslMode=DISABLED&allowPublicKeyRetrieval=true",
        };
        database.url_via(&self.address, plain)
    }

    /// As if the text of `FreezeAt` had come.
    pub fn freeze(&self) {
        self.strikes.fetch_add(1, SeqCst);
    }

    pub fn has_struck(&self) -> bool {
        self.strikes() > 0
    }

    pub fn strikes(&self) -> usize {
        self.strikes.load(SeqCst)
    }
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    muted: AtomicBool,
    strikes: Arc<AtomicUsize>,
}

impl Link {
    fn relay(&self, cue: Cue, seed: u64) {
        for stream in [&self.client, &self.server] {
            stream.set_nodelay(true).ok();
        }
        thread::scope(|scope| {
            scope.spawn(|| self.close_after(self.forward_replies(cue)));
            self.close_after(self.forward_requests(cue, Rng::with_seed(seed)));
        });
    }

    fn forward_requests(&self, cue: Cue, mut rng: Rng) -> io::Result<()> {
        let (mut sent, mut saw_rows, mut is_stalled) = (0, false, false);
        let strike = || self.strikes.fetch_add(1, SeqCst);
        loop {
            let mut request = receive(&self.client)?;
            if let Cue::Rewrite(pairs) = cue {
                pairs
                    .iter()
                    .filter(|pair| rewrite(&mut request, pair))
                    .for_each(|_| _ = strike());
            }
            if let Cue::Translate(translate) = cue
                && let [b'Q', _, _, _, _, sql @ .., 0] = &request[..]
                && let Some(sql) = translate(&String::from_utf8_lossy(sql))
            {
                strike();
                request = [
                    &b"Q"[..],
                    &(sql.len() as u32 + 5).to_be_bytes(),
                    sql.as_bytes(),
                    &[0],
                ]
                .concat();
            }
            let has = |text: &str| contains(&request, text.as_bytes());
            sent += request.len();
            saw_rows |= contains(&request, ROW_MARK);
            // MySQL's sessions start with READ COMMITTED and autocommit.
            let is_first = |text| (saw_rows || text != "commit") && has(text) && strike() == 0;
            match cue {
                Cue::Count => drop(strike()),
                Cue::Notice(text) if has(text) => drop(strike()),
                Cue::NoticeAny(texts) if texts.iter().any(|text| has(text)) => drop(strike()),
                Cue::LoseCommit if is_first("commit") => return Ok(()),
                Cue::LoseCommitReply if is_first("commit") => self.muted.store(true, SeqCst),
                Cue::SwallowOnce(text) if is_first(text) => is_stalled = true,
                Cue::FreezeAt(text) => is_stalled = self.strikes.load(SeqCst) > 0 || is_first(text),
                Cue::StallAfter(limit) if sent > limit => {
                    strike();
                    is_stalled = true;
                }
                Cue::CutAt(text) if has(text) => {
                    strike();
                    return Ok(());
                }
                Cue::CutOneIn(odds) if rng.u32(..odds) == 0 => {
                    strike();
                    match rng.u8(..3) {
                        0 => return Ok(()),
                        1 => self.muted.store(true, SeqCst),
                        _ => {
                            self.client.shutdown(Shutdown::Both)?;
                            thread::sleep(Duration::from_secs(2));
                        }
                    }
                }
                _ => {}
            }
            if !is_stalled {
                (&self.server).write_all(&request)?;
            }
        }
    }

    fn forward_replies(&self, cue: Cue) -> io::Result<()> {
        loop {
            let reply = receive(&self.server)?;
            if self.muted.load(SeqCst) {
                return Ok(());
            }
            if !matches!(cue, Cue::FreezeAt(_)) || self.strikes.load(SeqCst) == 0 {
                (&self.client).write_all(&reply)?;
            }
        }
    }

    /// Either end may be gone already, which is no fault of the proxy's.
    fn close_after(&self, _relayed: io::Result<()>) {
        self.client.shutdown(Shutdown::Both).ok();
        self.server.shutdown(Shutdown::Both).ok();
    }
}

fn receive(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut buffer = [0; 16 * 1024];
    match stream.read(&mut buffer)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        length => Ok(buffer[..length].to_vec()),
    }
}

/// Spaces keep the length of the packet.
fn rewrite(request: &mut [u8], (from, to): &(&str, &str)) -> bool {
    let found = request
        .windows(from.len())
        .position(|window| window == from.as_bytes());
    let padded = format!("{to:0$}", from.len());
    found
        .map(|at| request[at..at + from.len()].copy_from_slice(padded.as_bytes()))
        .is_some()
}

fn contains(bytes: &[u8], word: &[u8]) -> bool {
    let mut windows = bytes.windows(word.len());
    windows.any(|window| window.eq_ignore_ascii_case(word))
}
