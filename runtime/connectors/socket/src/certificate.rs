//! The older kinds of certificate that rustls refuses, and that PostgreSQL's and MySQL's own
//! instructions make: those of version 1, and those that name their host only as the subject.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, Error};
use x509_cert::Version;
use x509_cert::der::asn1::{ObjectIdentifier, SequenceOf, UintRef};
use x509_cert::der::{AnyRef, Decode, Encode};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");
const ALTERNATIVE_NAMES: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.17");
const NAME_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.30");
const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");

pub type Algorithms = [&'static dyn SignatureVerificationAlgorithm];

pub struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub fn parse(der: &[u8]) -> Option<Self> {
        x509_cert::Certificate::from_der(der).ok().map(Self)
    }

    pub fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == Version::V1
    }

    fn has(&self, extension: ObjectIdentifier) -> bool {
        self.0
            .tbs_certificate
            .extensions
            .iter()
            .flatten()
            .any(|own| own.extn_id == extension)
    }

    /// Such an authority may vouch for only some names, which rustls checks only among the alternatives.
    pub fn limits_names(&self) -> bool {
        self.has(NAME_CONSTRAINTS)
    }

    /// As in libpq, the subject counts only where there are no alternative names.
    pub fn has_subject(&self, host: &ServerName<'_>) -> bool {
        let host = host.to_str().to_ascii_lowercase();
        let wildcard = host
            .split_once('.')
            .filter(|_| host.parse::<std::net::IpAddr>().is_err());
        let wildcard = wildcard.map(|(_, domain)| format!("*.{domain}"));
        let mut parts = self
            .0
            .tbs_certificate
            .subject
            .0
            .iter()
            .flat_map(|own| own.0.iter());
        let name = parts
            .find(|part| part.oid == COMMON_NAME)
            .map(|part| part.value.value());
        let is_it =
            |own: &String| name.is_some_and(|name| name.eq_ignore_ascii_case(own.as_bytes()));
        !self.has(ALTERNATIVE_NAMES) && [host].iter().chain(&wildcard).any(is_it)
    }

    /// Fails unless it is valid now, and one of the authorities has signed it itself.
    pub fn check_issuer(
        &self,
        authorities: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: &Algorithms,
    ) -> Result<(), Error> {
        let signed = &self.0.tbs_certificate;
        let [from, to] = [signed.validity.not_before, signed.validity.not_after]
            .map(|time| time.to_unix_duration().as_secs());
        if !(from..=to).contains(&now.as_secs()) {
            return Err(CertificateError::Expired.into());
        }
        let message = signed.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let used = contents(&self.0.signature_algorithm);
        let used = Vec::from_iter(
            algorithms
                .iter()
                .copied()
                .filter(|own| Some(&*own.signature_alg_id()) == used.as_deref()),
        );
        let mut issuers = authorities.iter().filter_map(|own| Self::parse(own));
        let is_issuer = |own: Self| {
            own.0.tbs_certificate.subject == signed.issuer
                && !own.limits_names()
                && own.has_signed(&message, self.0.signature.raw_bytes(), &used)
        };
        issuers
            .any(is_issuer)
            .then_some(())
            .ok_or(CertificateError::UnknownIssuer.into())
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithms: &Algorithms) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        let kind = contents(&key.algorithm);
        algorithms.iter().any(|own| {
            Some(&*own.public_key_alg_id()) == kind.as_deref()
                && own
                    .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
                    .is_ok()
        })
    }

    /// The object identifier of the algorithm that it is signed with.
    pub fn signature_algorithm(&self) -> String {
        self.0.signature_algorithm.oid.to_string()
    }
}

/// As rustls spells an algorithm.
fn contents(algorithm: &AlgorithmIdentifierOwned) -> Option<Vec<u8>> {
    Some(
        AnyRef::from_der(&algorithm.to_der().ok()?)
            .ok()?
            .value()
            .to_vec(),
    )
}

/// The length of an RSA public key in PEM. `None` for anything else.
pub fn rsa_key_bytes(pem: &[u8]) -> Option<usize> {
    let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?;
    let key = SubjectPublicKeyInfoOwned::from_der(&der)
        .ok()
        .filter(|own| own.algorithm.oid == RSA)?;
    let numbers =
        SequenceOf::<UintRef<'_>, 2>::from_der(key.subject_public_key.raw_bytes()).ok()?;
    numbers
        .get(1)
        .and(numbers.get(0))
        .map(|modulus| modulus.as_bytes().len())
}
