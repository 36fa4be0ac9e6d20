//! TLS, with as much checking of the server as a URL asks for.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use sinkc_model::{Error, Result};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::certificate::Certificate;
use crate::{Socket, broken};

pub use rustls::pki_types::pem::PemObject;
pub use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub type Certificates = Vec<CertificateDer<'static>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Nothing,
    /// That the server holds the key of its certificate.
    Key,
    Authority,
    AuthorityAndName,
}

pub struct Connector(TlsConnector);

impl Connector {
    /// Without `authorities`, it trusts the public ones.
    #[allow(
        deprecated,
        reason = "the provider that replaces ring would triple the time of a first build"
    )]
    pub fn new(
        check: Check,
        authorities: Option<Certificates>,
        identity: Option<(Certificates, PrivateKeyDer<'static>)>,
    ) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        match &authorities {
            Some(own) => drop(roots.add_parsable_certificates(own.clone())),
            None if check < Check::Authority => {}
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        let algorithms = ring::default_provider().signature_verification_algorithms;
        let verifier = Arc::new(Verifier {
            check,
            roots,
            pinned: authorities.unwrap_or_default(),
            algorithms,
        });
        let builder = ClientConfig::builder()
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(|error| {
                Error::config(error).within("the client's TLS key cannot be used")
            })?,
        };
        Ok(Self(Arc::new(config).into()))
    }

    /// With the server's certificate.
    pub async fn secure(
        &self,
        host: &str,
        socket: TcpStream,
    ) -> Result<(Socket, Option<CertificateDer<'static>>)> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other);
        let stream = self
            .0
            .connect(name.map_err(broken)?, socket)
            .await
            .map_err(broken)?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let certificate = chain.first().cloned();
        Ok((Box::new(stream), certificate))
    }
}

#[derive(Debug)]
struct Verifier {
    /// Where nothing rests on the certificate, one too old for rustls to parse is no obstacle.
    check: Check,
    roots: RootCertStore,
    /// A self-signed certificate is often given as its own authority.
    pinned: Certificates,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// `None` if the handshake's signature is for rustls to check.
    fn verify_without_rustls(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, rustls::Error>> {
        let is_valid = self.check == Check::Nothing || {
            let own = Certificate::parse(certificate).filter(Certificate::is_version_1)?;
            let mut schemes = self
                .algorithms
                .mapping
                .iter()
                .filter(|scheme| scheme.0 == signature.scheme);
            schemes
                .any(|(_, algorithms)| own.has_signed(message, signature.signature(), algorithms))
        };
        Some(
            is_valid
                .then(HandshakeSignatureValid::assertion)
                .ok_or(CertificateError::BadSignature.into()),
        )
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check < Check::Authority {
            return Ok(ServerCertVerified::assertion());
        }
        let (own, algorithms) = (Certificate::parse(presented), self.algorithms.all);
        match own.as_ref().filter(|own| own.is_version_1()) {
            _ if self.pinned.contains(presented) => {}
            Some(own) => own.check_issuer(&self.pinned, now, algorithms)?,
            None => {
                let parsed = ParsedCertificate::try_from(presented)?;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    algorithms,
                )?;
            }
        }
        // A public authority always gives alternative names.
        let mut issuers = self
            .pinned
            .iter()
            .chain(intermediates)
            .map(|own| Certificate::parse(own));
        let is_private =
            !self.pinned.is_empty() && issuers.all(|own| own.is_none_or(|own| !own.limits_names()));
        if self.check == Check::AuthorityAndName
            && !own.is_some_and(|own| is_private && own.has_subject(name))
        {
            let parsed = ParsedCertificate::try_from(presented)
                .map_err(|_| CertificateError::NotValidForName)?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_without_rustls(message, certificate, signature)
            .unwrap_or_else(|| {
                verify_tls12_signature(message, certificate, signature, &self.algorithms)
            })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_without_rustls(message, certificate, signature)
            .unwrap_or_else(|| {
                verify_tls13_signature(message, certificate, signature, &self.algorithms)
            })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
