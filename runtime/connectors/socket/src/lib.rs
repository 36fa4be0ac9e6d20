//! What lies under a database's protocol.

mod buffers;
pub mod certificate;
pub mod tls;

use std::time::Duration;

use sinkc_model::error::ErrorKind;
use sinkc_model::{Error, Result};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub use buffers::{Inbox, Outbox, split};

const KEEPALIVE: Duration = Duration::from_secs(60);

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub type Socket = Box<dyn Stream>;

pub async fn connect(host: &str, port: u16) -> Result<TcpStream> {
    let socket = TcpStream::connect((host, port)).await.map_err(broken)?;
    socket.set_nodelay(true).map_err(broken)?;
    SockRef::from(&socket)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
        .map_err(broken)?;
    Ok(socket)
}

pub fn broken(error: std::io::Error) -> Error {
    Error::disconnected(&error)
}

/// This connection is of no use. Another, or the URL's next host, may be.
pub fn unusable(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Disconnected, reason)
}
