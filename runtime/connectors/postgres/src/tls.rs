//! The JDBC driver's TLS properties.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use sinkc_connector::endpoint::Properties;
use sinkc_model::{Error, Result};
use sinkc_socket::certificate::Certificate;
use sinkc_socket::tls::{CertificateDer, Check, Connector, PemObject, PrivateKeyDer};

pub struct Tls {
    pub need: Need,
    /// Of the login to the certificate.
    pub binding: Need,
    pub connector: Connector,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    Disable,
    Prefer,
    Require,
}

impl Tls {
    pub fn new(properties: &Properties) -> Result<Self> {
        properties.refuse(
            &["sslpassword"],
            "give sslkey a key file that is not encrypted",
        )?;
        let modes = [
            ("disable", (Need::Disable, Check::Nothing)),
            ("allow", (Need::Prefer, Check::Nothing)),
            ("prefer", (Need::Prefer, Check::Nothing)),
            ("require", (Need::Require, Check::Nothing)),
            ("verify-ca", (Need::Require, Check::Authority)),
            ("verify-full", (Need::Require, Check::AuthorityAndName)),
        ];
        let implied = modes[if properties.flag("ssl")? == Some(true) {
            5
        } else {
            2
        }]
        .1;
        let (mode, mut check) = properties.choice("sslmode", &modes)?.unwrap_or(implied);
        let factories = [
            ("org.postgresql.ssl.LibPQFactory", Trust::RootCertificate),
            (
                "org.postgresql.ssl.DefaultJavaSSLFactory",
                Trust::PublicAuthorities,
            ),
            ("org.postgresql.ssl.NonValidatingFactory", Trust::Anyone),
        ];
        let trust = properties.choice("sslfactory", &factories)?;
        let mut authorities = None;
        match trust.unwrap_or(Trust::RootCertificate) {
            Trust::Anyone => check = Check::Nothing,
            Trust::PublicAuthorities => check = check.max(Check::Authority),
            Trust::RootCertificate if check == Check::Nothing => {}
            Trust::RootCertificate => {
                authorities = Some(certificates(&file(properties, "sslrootcert", "root.crt"))?);
            }
        }
        let bindings = [
            ("prefer", Need::Prefer),
            ("disable", Need::Disable),
            ("require", Need::Require),
        ];
        let binding = properties
            .choice("channelBinding", &bindings)?
            .unwrap_or(Need::Prefer);
        if binding == Need::Require {
            check = check.max(Check::Key);
        }
        let certificate = file(properties, "sslcert", "postgresql.crt");
        let mut identity = None;
        if mode != Need::Disable && (properties.get("sslcert").is_some() || certificate.exists()) {
            let key = file(properties, "sslkey", "postgresql.pk8");
            identity = Some((certificates(&certificate)?, private_key(&key)?));
        }
        Ok(Self {
            need: mode,
            binding,
            connector: Connector::new(check, authorities, identity)?,
        })
    }
}

/// What binds a login to the certificate: its digest by the hash of its signature, as RFC 5929
/// has it, if that is a known one of RSA or ECDSA.
pub fn fingerprint(certificate: &[u8]) -> Option<Vec<u8>> {
    use ring::digest::{SHA256, SHA384, SHA512, digest};
    let hash = match Certificate::parse(certificate)?
        .signature_algorithm()
        .as_str()
    {
        "1.2.840.113549.1.1.5" | "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" => &SHA256,
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => &SHA384,
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => &SHA512,
        _ => return None,
    };
    Some(digest(hash, certificate).as_ref().to_vec())
}

#[derive(Clone, Copy)]
enum Trust {
    RootCertificate,
    PublicAuthorities,
    Anyone,
}

fn file(properties: &Properties, property: &str, default: &str) -> PathBuf {
    let in_home = || {
        std::env::home_dir()
            .unwrap_or_default()
            .join(".postgresql")
            .join(default)
    };
    properties.get(property).map_or_else(in_home, PathBuf::from)
}

fn unusable(path: &Path, error: impl Display) -> Error {
    Error::config(format_args!(
        "the TLS certificate or key {} cannot be used: {error}",
        path.display()
    ))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.map_err(|error| unusable(path, error))?;
    if all.is_empty() {
        Err(unusable(path, "it holds no PEM certificate"))
    } else {
        Ok(all)
    }
}

/// The JDBC driver's keys are DER, and libpq's are PEM.
fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let bytes = std::fs::read(path).map_err(|error| unusable(path, error))?;
    PrivateKeyDer::from_pem_slice(&bytes)
        .or_else(|_| bytes.try_into().map_err(|error| unusable(path, error)))
}
