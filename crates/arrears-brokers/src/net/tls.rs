//! Whom a TLS client trusts and who it says it is.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};

use super::identity;
use super::store::Store;
use super::verifier::Verifier;

/// How much of a server's certificate is verified.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Check {
    /// That a trusted authority issued it, for this host.
    #[default]
    ChainAndName,
    /// That a trusted authority issued it.
    Chain,
    /// The connection is encrypted, but could be to anyone.
    Nothing,
}

/// The makings of a TLS client.
#[derive(Default)]
pub struct Tls {
    /// The user's trust store. Without one, the system's authorities are trusted.
    pub trusted: Vec<CertificateDer<'static>>,
    /// Whether the system's authorities are trusted even beside a trust store.
    pub trusts_system: bool,
    /// The client's certificate and key.
    pub identity: Option<Store>,
    /// How much is verified.
    pub check: Check,
}

impl Tls {
    /// A configuration for TLS 1.2 and 1.3.
    pub fn build(self) -> anyhow::Result<ClientConfig> {
        #[allow(deprecated, reason = "the provider with post-quantum key exchange needs a heavier build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.trusted.iter().cloned());
        if self.check != Check::Nothing && (self.trusts_system || self.trusted.is_empty()) {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { check: self.check, roots, own: self.trusted, algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some(store) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity::pick(store)?))),
            None => builder.with_no_client_auth(),
        })
    }
}
