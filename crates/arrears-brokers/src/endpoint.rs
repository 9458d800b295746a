//! Everything that it takes to reach one cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrears_core::message::Registry;

use crate::Address;

/// What a user can say about a connection besides its URL.
#[derive(Clone)]
pub struct Options {
    /// A Java `client.properties` or kcat file.
    pub command_config: Option<PathBuf>,
    /// The Schema Registry's URL, in place of the one in that file.
    pub schema_registry: Option<String>,
    /// How long a server may take over one request.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { command_config: None, schema_registry: None, timeout: Duration::from_secs(10) }
    }
}

/// One cluster, and the means to be let in. Clones share their credentials, which `Debug` leaves out.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// Its hosts, and the topic that the URL names.
    pub address: Address,
    /// How long a server may take over one request.
    pub timeout: Duration,
    registry: Option<Arc<dyn Registry>>,
}

impl Endpoint {
    /// Reads the URL and the settings. Nothing connects yet, and no error holds a secret.
    pub fn new(url: &str, options: &Options) -> anyhow::Result<Self> {
        let address = url.parse().map_err(anyhow::Error::msg)?;
        anyhow::ensure!(
            options.command_config.is_none() && options.schema_registry.is_none(),
            "only plaintext brokers can be reached"
        );
        Ok(Self { address, timeout: options.timeout, registry: None })
    }

    /// The Schema Registry, if one is named. It blocks, so ask it outside any async runtime.
    pub fn registry(&self) -> Option<Arc<dyn Registry>> {
        self.registry.clone()
    }
}
