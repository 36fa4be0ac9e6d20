//! The TLS properties of both JDBC drivers.

use sinkc_connector::endpoint::Properties;
use sinkc_model::{Error, Result};
use sinkc_socket::tls::{CertificateDer, Certificates, Check, Connector, PemObject, PrivateKeyDer};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyAuthority,
    VerifyName,
}

pub struct Tls {
    pub mode: Mode,
    pub connector: Connector,
}

impl Tls {
    pub fn new(properties: &Properties, is_mariadb_url: bool) -> Result<Self> {
        properties.refuse(
            &["trustStore", "keyStore"],
            "give a PEM file as serverSslCert",
        )?;
        let mode = mode(properties, is_mariadb_url)?;
        let check = match mode {
            Mode::VerifyName => Check::AuthorityAndName,
            Mode::VerifyAuthority => Check::Authority,
            _ => Check::Nothing,
        };
        let mut authorities = None;
        for property in ["trustCertificateKeyStoreUrl", "serverSslCert"] {
            if check != Check::Nothing
                && let Some(pem) = pem(properties, property)?
            {
                authorities = Some(certificates(&pem, property)?);
            }
        }
        let (mut identity, own) = (None, "clientCertificateKeyStoreUrl");
        if let Some(both) = pem(properties, own)? {
            let key = PrivateKeyDer::from_pem_slice(&both);
            let key =
                key.map_err(|error| Error::config(error).within(format_args!("the key in {own}")))?;
            identity = Some((certificates(&both, own)?, key));
        }
        let connector = Connector::new(check, authorities, identity)?;
        Ok(Self { mode, connector })
    }
}

/// Without TLS, the server's RSA key protects the password. Anyone in between could send their own.
pub enum ServerKey {
    Unknown,
    AskedFor,
    Given(Vec<u8>),
}

impl ServerKey {
    pub fn new(properties: &Properties) -> Result<Self> {
        const PROPERTY: &str = "serverRSAPublicKeyFile";
        Ok(match pem(properties, PROPERTY)? {
            Some(key) => Self::Given(key),
            None if properties.flag("allowPublicKeyRetrieval")? == Some(true) => Self::AskedFor,
            None => Self::Unknown,
        })
    }
}

fn certificates(pem: &[u8], property: &str) -> Result<Certificates> {
    let all: Result<_, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.map_err(|error| Error::config(error).within(property))
}

fn mode(properties: &Properties, is_mariadb_url: bool) -> Result<Mode> {
    let modes = [
        ("DISABLED", Mode::Disabled),
        ("PREFERRED", Mode::Preferred),
        ("REQUIRED", Mode::Required),
        ("VERIFY_CA", Mode::VerifyAuthority),
        ("VERIFY_IDENTITY", Mode::VerifyName),
        ("disable", Mode::Disabled),
        ("trust", Mode::Required),
        ("verify-full", Mode::VerifyName),
    ];
    if let Some(mode) = properties.choice("sslMode", &modes)? {
        return Ok(mode);
    }
    let is_set = |name| Ok::<_, Error>(properties.flag(name)? == Some(true));
    Ok(match (is_mariadb_url, properties.flag("useSSL")?) {
        (_, Some(false)) | (true, None) => Mode::Disabled,
        (true, _) if is_set("trustServerCertificate")? => Mode::Required,
        (true, _) if is_set("disableSslHostnameVerification")? => Mode::VerifyAuthority,
        (true, _) => Mode::VerifyName,
        (false, _) if is_set("verifyServerCertificate")? => Mode::VerifyAuthority,
        (false, _) if is_set("requireSSL")? => Mode::Required,
        (false, _) => Mode::Preferred,
    })
}

/// The property holds PEM text, or names a file of it.
fn pem(properties: &Properties, property: &str) -> Result<Option<Vec<u8>>> {
    const START: &str = "-----BEGIN ";
    let Some(value) = properties.get(property) else {
        return Ok(None);
    };
    if value.starts_with(START) {
        return Ok(Some(value.into()));
    }
    let path = value.trim_start_matches("file:");
    let bytes = std::fs::read(path)
        .map_err(|error| Error::config(error).within(format_args!("{property} {path}")))?;
    if !String::from_utf8_lossy(&bytes).contains(START) {
        return Err(Error::config(format!(
            "{property} must name a PEM file, not a Java key store. `keytool -list -rfc -keystore {path}` prints its certificates as one"
        )));
    }
    Ok(Some(bytes))
}
