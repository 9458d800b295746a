//! Everything that it takes to reach one cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrears_core::message::Registry;

#[cfg(feature = "kafka")]
use crate::kafka::{registry::SchemaRegistry, security::Security};
#[cfg(feature = "net")]
use crate::net::{login::Login, settings::Settings};
use crate::{Address, Scheme};

/// What a user can say about a connection besides its URL.
#[derive(Clone)]
pub struct Options {
    /// A file of settings. For Kafka, it is a Java `client.properties` or a kcat file.
    pub command_config: Option<PathBuf>,
    /// Whether variables such as `ARREARS_KAFKA_` override that file. With several clusters, they would reach the
    /// wrong ones.
    pub reads_environment: bool,
    /// The Schema Registry's URL, in place of the one in that file.
    pub schema_registry: Option<String>,
    /// How long a server may take over one request.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { command_config: None, reads_environment: false, schema_registry: None, timeout: Duration::from_secs(10) }
    }
}

/// One cluster, and the means to be let in. Clones share their credentials, which `Debug` leaves out.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// Its hosts, and the topic that the URL names.
    pub address: Address,
    /// How long a server may take over one request.
    pub timeout: Duration,
    /// Empty unless it is Kafka.
    #[cfg(feature = "kafka")]
    pub(crate) kafka: Arc<Security>,
    /// Empty if it is Kafka.
    #[cfg(feature = "net")]
    pub(crate) login: Arc<Login>,
    registry: Option<Arc<dyn Registry>>,
}

impl Endpoint {
    /// Reads the URL and the settings. Nothing connects yet, and no error holds a secret.
    pub fn new(url: &str, options: &Options) -> anyhow::Result<Self> {
        let (address, secret) = Address::with_secret(url).map_err(anyhow::Error::msg)?;
        let timeout = options.timeout;
        let bare = Self {
            address,
            timeout,
            #[cfg(feature = "kafka")]
            kafka: Arc::default(),
            #[cfg(feature = "net")]
            login: Arc::default(),
            registry: None,
        };
        let dialect = match bare.address.scheme {
            #[cfg(feature = "kafka")]
            Scheme::Kafka => {
                let settings = Settings::load(options.command_config.as_deref(), options.reads_environment)?;
                let kafka = Arc::new(Security::new(&settings, timeout)?);
                let registry = SchemaRegistry::new(options.schema_registry.as_deref(), settings, timeout);
                return Ok(Self { kafka, registry: registry.map(|registry| Arc::new(registry) as _), ..bare });
            }
            #[cfg(feature = "rabbitmq")]
            Scheme::RabbitMq => &crate::rabbitmq::client::DIALECT,
            #[cfg(feature = "nats")]
            Scheme::Nats => &crate::nats::client::DIALECT,
            #[cfg(feature = "redis")]
            Scheme::Redis => &crate::redis::client::DIALECT,
        };
        Ok(Self { login: Arc::new(Login::new(&bare.address, secret, options, dialect)?), ..bare })
    }

    /// The Schema Registry, if one is named. It blocks, so ask it outside any async runtime.
    pub fn registry(&self) -> Option<Arc<dyn Registry>> {
        self.registry.clone()
    }
}
