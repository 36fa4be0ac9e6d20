//! From a host's name to a session: the greeting, TLS and the password.

use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};
use mysql_common::scramble::{create_response_for_ed25519, scramble_native, scramble_sha256};
use sinkc_model::{Error, Result};
use sinkc_socket::{Socket, broken, unusable};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Wire;
use super::packets::{Packets, accepted, bytes_of, garbled, head};
use crate::tls::{Mode, ServerKey, Tls};

const MOST_PACKET_BYTES: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const WANTED: Can = Can::CLIENT_PROTOCOL_41
    .union(Can::CLIENT_SECURE_CONNECTION)
    .union(Can::CLIENT_LONG_PASSWORD)
    .union(Can::CLIENT_PLUGIN_AUTH)
    .union(Can::CLIENT_TRANSACTIONS)
    .union(Can::CLIENT_FOUND_ROWS)
    .union(Can::CLIENT_LOCAL_FILES)
    .union(Can::CLIENT_MULTI_STATEMENTS)
    .union(Can::CLIENT_MULTI_RESULTS)
    .union(Can::CLIENT_PS_MULTI_RESULTS);

pub struct Login<'a> {
    pub user: &'a str,
    pub password: &'a str,
    pub database: Option<&'a str>,
    pub tls: &'a Tls,
    pub server_key: ServerKey,
}

impl Login<'_> {
    pub async fn open(&self, host: &str, port: u16) -> Result<Wire> {
        let mut socket = sinkc_socket::connect(host, port).await?;
        let greeting = greeting(&mut socket).await?;
        let greeting: HandshakePacket =
            ParseBuf(accepted(&greeting)?).parse(()).map_err(garbled)?;
        let mut can = greeting.capabilities() & (WANTED | Can::CLIENT_SSL);
        can.set(Can::CLIENT_CONNECT_WITH_DB, self.database.is_some());
        let is_secure = match self.tls.mode {
            Mode::Disabled => false,
            _ if can.contains(Can::CLIENT_SSL) => true,
            Mode::Preferred => false,
            _ => return Err(unusable("the server does not support TLS")),
        };
        can.set(Can::CLIENT_SSL, is_secure);
        let socket: Socket = if is_secure {
            let request = bytes_of(&SslRequest::new(can, MOST_PACKET_BYTES, UTF8MB4));
            let frame = [&head(request.len(), 1), &request[..]].concat();
            socket.write_all(&frame).await.map_err(broken)?;
            self.tls.connector.secure(host, socket).await?.0
        } else {
            Box::new(socket)
        };
        let mut packets = Packets::over(socket, 1 + u8::from(is_secure));
        // If the account has another, the server says so.
        let plugin = match greeting.auth_plugin() {
            Some(plugin @ AuthPlugin::CachingSha2Password) => plugin,
            _ => AuthPlugin::MysqlNativePassword,
        };
        let (nonce, version) = (greeting.nonce(), version(&greeting.server_version_str()));
        let response = HandshakeResponse::new(
            Some(self.proof(&plugin, &nonce, is_secure)?),
            version.max((5, 5, 3)),
            Some(self.user.as_bytes()),
            self.database.map(str::as_bytes),
            Some(plugin),
            can,
            None,
            MOST_PACKET_BYTES,
        );
        packets.send(&bytes_of(&response)).await?;
        self.prove(&mut packets, nonce, is_secure).await?;
        Ok(Wire::new(packets, version))
    }

    async fn prove(
        &self,
        packets: &mut Packets,
        mut nonce: Vec<u8>,
        is_secure: bool,
    ) -> Result<()> {
        const SEND_YOUR_KEY: u8 = 2;
        let password = [self.password.as_bytes(), &[0]].concat();
        loop {
            let reply = match accepted(packets.receive().await?)? {
                [0, ..] => return Ok(()),
                packet @ [0xfe, ..] => {
                    let switch: AuthSwitchRequest = ParseBuf(packet).parse(()).map_err(garbled)?;
                    nonce = match switch.auth_plugin() {
                        // The library takes a last byte of zero for the end of a text.
                        AuthPlugin::Ed25519 => packet[packet.len().saturating_sub(32)..].to_vec(),
                        _ => switch.plugin_data().to_vec(),
                    };
                    self.proof(&switch.auth_plugin(), &nonce, is_secure)?
                }
                // The server had the password in its cache, or else needs the password itself.
                [1, 3] => continue,
                [1, 4] if is_secure => password.clone(),
                [1, 4] => match &self.server_key {
                    ServerKey::Given(key) => encrypt(&password, &nonce, key)?,
                    ServerKey::AskedFor => vec![SEND_YOUR_KEY],
                    ServerKey::Unknown => {
                        return Err(Error::config(
                            "without TLS, the password needs the server's key. Turn TLS on, or give \
                             serverRSAPublicKeyFile, or trust any key with allowPublicKeyRetrieval=true",
                        ));
                    }
                },
                [1, key @ ..] if matches!(self.server_key, ServerKey::AskedFor) => {
                    encrypt(&password, &nonce, key)?
                }
                other => return Err(garbled(other)),
            };
            packets.send(&reply).await?;
        }
    }

    fn proof(&self, plugin: &AuthPlugin, nonce: &[u8], is_secure: bool) -> Result<Vec<u8>> {
        let password = self.password.as_bytes();
        let proof = match plugin {
            AuthPlugin::MysqlNativePassword => scramble_native(nonce, password).map(Vec::from),
            AuthPlugin::CachingSha2Password => scramble_sha256(nonce, password).map(Vec::from),
            AuthPlugin::Ed25519 => Some(create_response_for_ed25519(password, nonce).to_vec()),
            AuthPlugin::MysqlClearPassword if is_secure => Some([password, &[0]].concat()),
            AuthPlugin::MysqlClearPassword => {
                return Err(Error::config(
                    "the account logs in by mysql_clear_password, which sinkc allows only over TLS. Set sslMode=VERIFY_IDENTITY",
                ));
            }
            other => {
                return Err(unusable(format_args!(
                    "the account logs in by {}, and sinkc only by caching_sha2_password, \
                     mysql_native_password, mysql_clear_password or ed25519",
                    String::from_utf8_lossy(other.as_bytes())
                )));
            }
        };
        Ok(proof.unwrap_or_default())
    }
}

fn encrypt(password: &[u8], nonce: &[u8], key: &[u8]) -> Result<Vec<u8>> {
    // The padding takes 42 bytes, and the library panics on any other key or a longer password.
    if sinkc_socket::certificate::rsa_key_bytes(key).is_none_or(|bytes| bytes < password.len() + 43)
    {
        return Err(Error::config(
            "the server's key is no RSA public key in PEM that is long enough for the password",
        ));
    }
    let masked = password.iter().zip(nonce.iter().cycle());
    Ok(mysql_common::crypto::encrypt(
        &Vec::from_iter(masked.map(|(a, b)| a ^ b)),
        key,
    ))
}

/// Reads no further, since TLS may follow.
async fn greeting(socket: &mut TcpStream) -> Result<Vec<u8>> {
    let head = socket.read_u32_le().await.map_err(broken)?;
    let mut greeting = vec![0; u16::try_from(head).map_err(garbled)?.into()];
    socket.read_exact(&mut greeting).await.map_err(broken)?;
    Ok(greeting)
}

/// MariaDB before 11 puts a false one in front of its own.
fn version(text: &str) -> (u16, u16, u16) {
    let own = text.strip_prefix("5.5.5-").unwrap_or(text);
    let mut numbers = own.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    let mut next = || numbers.next().and_then(Result::ok).unwrap_or(0);
    (next(), next(), next())
}
