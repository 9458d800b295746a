//! The client's own certificate chain and key, picked out of a store.

use std::sync::Arc;

use anyhow::{Context, ensure};
use pkcs8::der::Decode;
use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey};
use x509_parser::certificate::X509Certificate;

use super::store::Store;

type Parsed<'a> = (&'a CertificateDer<'static>, X509Certificate<'a>);

/// The first key that has a certificate, with as much of that one's chain as the store holds.
pub(super) fn pick(store: &Store) -> anyhow::Result<CertifiedKey> {
    ensure!(!store.keys.is_empty(), "the client certificate comes without its private key");
    ensure!(!store.certificates.is_empty(), "the client's private key comes without its certificate");
    let parse = |der| Some((der, x509_parser::parse_x509_certificate(CertificateDer::as_ref(der)).ok()?.1));
    let certificates: Vec<Parsed<'_>> = store.certificates.iter().filter_map(parse).collect();
    let mut pairs = store.keys.iter().flat_map(|key| certificates.iter().map(move |leaf| (key, leaf)));
    pairs.find_map(|(key, leaf)| Some((signer(key, &leaf.1)?, leaf))).map(|(signer, leaf)| CertifiedKey::new(chain(leaf, &certificates), signer)).context(
        "the client's key does not match its certificate, or is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519",
    )
}

/// rustls has this check too, but refuses the version 1 certificates that brokers accept.
fn signer(key: &PrivateKeyDer<'_>, certificate: &X509Certificate<'_>) -> Option<Arc<dyn SigningKey>> {
    let public = certificate.public_key();
    let completed = || any_supported_type(&with_public_point(key, &public.subject_public_key.data)?).ok();
    let signer = any_supported_type(key).ok().or_else(completed)?;
    (signer.public_key()?.as_ref() == public.raw).then_some(signer)
}

/// Java leaves the public half out of an elliptic curve key. ring needs it, and checks that the halves belong together.
fn with_public_point(key: &PrivateKeyDer<'_>, point: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let info = pkcs8::PrivateKeyInfoRef::try_from(key.secret_der()).ok()?;
    let fields = Vec::<AnyRef<'_>>::from_der(info.private_key.as_bytes()).ok()?;
    let scalar = fields.get(1)?.decode_as::<&OctetStringRef>().ok()?.as_bytes();
    let public = element(0xa1, &element(0x03, &[&[0], point].concat())?)?;
    let sec1 = element(0x30, &[element(0x02, &[1])?, element(0x04, scalar)?, public].concat())?;
    Some(PrivateKeyDer::Sec1(sec1.into()))
}

/// A DER element of under 256 bytes.
fn element(tag: u8, content: &[u8]) -> Option<Vec<u8>> {
    let length = u8::try_from(content.len()).ok()?;
    let head: &[u8] = if length < 0x80 { &[tag, length] } else { &[tag, 0x81, length] };
    Some([head, content].concat())
}

fn chain<'a>(mut last: &'a Parsed<'a>, certificates: &'a [Parsed<'a>]) -> Vec<CertificateDer<'static>> {
    let mut chain = vec![last.0.clone()];
    while let Some(issuer) =
        certificates.iter().find(|(der, other)| other.subject() == last.1.issuer() && !chain.contains(der))
    {
        chain.push(issuer.0.clone());
        last = issuer;
    }
    chain
}
