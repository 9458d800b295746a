//! Checks a server's certificate.
//!
//! The web's rules come first. Private clusters often have three kinds of certificate that Java and OpenSSL accept and
//! those rules do not: one that is itself in the trust store, one of version 1, and one that names its host only in
//! its common name. Each is accepted only on the word of a trust store that the user gave.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};

use super::tls::Check;

#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) check: Check,
    /// Every authority that is trusted, the user's own included.
    pub(super) roots: RootCertStore,
    /// The user's own trust store.
    pub(super) own: Vec<CertificateDer<'static>>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn check_chain(&self, leaf: &CertificateDer<'_>, rest: &[CertificateDer<'_>], now: UnixTime) -> Result<(), Error> {
        let parsed = parse(leaf)?;
        if self.own.contains(leaf) {
            return check_dates(&parsed, now);
        }
        if parsed.version() == X509Version::V1 {
            return self.check_own_issuer(&parsed).and_then(|()| check_dates(&parsed, now));
        }
        let leaf = ParsedCertificate::try_from(leaf)?;
        verify_server_cert_signed_by_trust_anchor(&leaf, &self.roots, rest, now, self.algorithms.all)
    }

    /// Whether an authority in the user's trust store signed it directly, and has no constraints on names to enforce.
    fn check_own_issuer(&self, leaf: &X509Certificate<'_>) -> Result<(), Error> {
        let has_signed = |issuer: X509Certificate<'_>| {
            (issuer.is_ca() || issuer.version() == X509Version::V1)
                && issuer.subject() == leaf.issuer()
                && matches!(issuer.name_constraints(), Ok(None))
                && leaf.verify_signature(Some(issuer.public_key())).is_ok()
        };
        let is_signed = self.own.iter().flat_map(parse).any(has_signed);
        is_signed.then_some(()).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn check_name(&self, leaf: &CertificateDer<'_>, name: &ServerName<'_>) -> Result<(), Error> {
        let verdict = match ParsedCertificate::try_from(leaf) {
            Ok(leaf) => verify_server_name(&leaf, name),
            Err(_) => Err(CertificateError::NotValidForName.into()),
        };
        let parsed = parse(leaf)?;
        let is_vouched_for = || self.own.contains(leaf) || self.check_own_issuer(&parsed).is_ok();
        if verdict.is_err() && has_common_name(&parsed, name) && is_vouched_for() { Ok(()) } else { verdict }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check != Check::Nothing {
            self.check_chain(leaf, intermediates, now)?;
        }
        if self.check == Check::ChainAndName {
            self.check_name(leaf, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(leaf)?.tbs_certificate.subject_pki.raw.into();
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let is_valid =
            algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &parse(leaf)?.public_key().raw.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    Ok(x509_parser::parse_x509_certificate(der).map_err(|_| CertificateError::BadEncoding)?.1)
}

fn check_dates(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.validity();
    match now.as_secs().cast_signed() {
        now if now < validity.not_before.timestamp() => Err(CertificateError::NotValidYet.into()),
        now if now > validity.not_after.timestamp() => Err(CertificateError::Expired.into()),
        _ => Ok(()),
    }
}

/// The common name counts only where the certificate lists no host names.
fn has_common_name(certificate: &X509Certificate<'_>, name: &ServerName<'_>) -> bool {
    let (ServerName::DnsName(host), Ok(listed)) = (name, certificate.subject_alternative_name()) else { return false };
    let mut listed = listed.iter().flat_map(|names| &names.value.general_names);
    let common = certificate.subject().iter_common_name().last().and_then(|common| common.as_str().ok());
    let is_match = |common: &str| match (common.strip_prefix("*."), host.as_ref().split_once('.')) {
        (Some(domain), Some((_, host_domain))) => domain.eq_ignore_ascii_case(host_domain),
        _ => common.eq_ignore_ascii_case(host.as_ref()),
    };
    !listed.any(|name| matches!(name, GeneralName::DNSName(_))) && common.is_some_and(is_match)
}
