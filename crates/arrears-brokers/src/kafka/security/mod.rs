//! From the settings that Kafka's other clients read to the means of being let in.

mod aws;
mod jaas;
pub(super) mod oauth;
pub(super) mod sasl;
mod scram;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use rustls::ClientConfig;
use sasl::Sasl;

pub(crate) use crate::net::settings::Settings;
pub(super) use crate::net::ssl;

/// To Java and to kcat alike, quotes and a comment after a value are part of it.
const BARE: &str = "with no quotes around it or comment after it";
/// Settings that would be pointless on a plaintext listener.
const SIGNS_OF_SECURITY: &[&str] = &[
    "sasl.jaas.config",
    "sasl.password",
    "sasl.oauthbearer.token",
    "sasl.oauthbearer.token.endpoint.url",
    "ssl.truststore.location",
    "ssl.truststore.certificates",
    "ssl.keystore.location",
    "ssl.keystore.key",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.key.location",
    "ssl.key.pem",
];

/// How connections to one cluster are encrypted and authenticated.
#[derive(Default)]
pub(crate) struct Security {
    pub(super) tls: Option<Arc<ClientConfig>>,
    pub(super) sasl: Option<Sasl>,
}

impl Security {
    pub(crate) fn new(settings: &Settings, timeout: Duration) -> anyhow::Result<Self> {
        let (has_tls, has_sasl) = match settings.word(&["security.protocol"]).as_deref() {
            None => match settings.first(SIGNS_OF_SECURITY) {
                Some((name, _)) => {
                    bail!("{name} is set, so set security.protocol too: SSL, SASL_SSL or SASL_PLAINTEXT")
                }
                None => (false, false),
            },
            Some("PLAINTEXT") => (false, false),
            Some("SSL") => (true, false),
            Some("SASL_PLAINTEXT") => (false, true),
            Some("SASL_SSL") => (true, true),
            Some(_) => bail!("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, {BARE}"),
        };
        let tls = has_tls.then(|| ssl::read(settings, "")?.build().map(Arc::new)).transpose()?;
        let sasl = has_sasl.then(|| Sasl::new(settings, timeout)).transpose()?;
        Ok(Self { tls, sasl })
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mechanism = self.sasl.as_ref().map(Sasl::mechanism);
        formatter.debug_struct("Security").field("tls", &self.tls.is_some()).field("sasl", &mechanism).finish()
    }
}
