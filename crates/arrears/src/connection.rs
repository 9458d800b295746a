//! The flags that say how to connect, for every command that talks to a broker.

use arrears_core::time;
use std::path::PathBuf;
use std::time::Duration;

use arrears_brokers::{Endpoint, Options};

#[derive(clap::Args)]
pub struct Connection {
    /// A file of credentials and TLS settings; for Kafka, a Java client.properties or a kcat file
    #[arg(long, value_name = "FILE", env = "ARREARS_COMMAND_CONFIG", hide_env_values = true)]
    pub command_config: Option<PathBuf>,

    /// The Schema Registry's URL, in place of schema.registry.url in that file
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,

    /// How long a broker may take over one request and, for ages, over all its record reads
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = period)]
    timeout: Duration,
}

impl Connection {
    /// The cluster at `url`. Take that as text, since clap would quote a URL that it refuses, password and all.
    pub fn endpoint(&self, url: &str) -> anyhow::Result<Endpoint> {
        let options = Options {
            command_config: self.command_config.clone(),
            reads_environment: true,
            schema_registry: self.schema_registry.clone(),
            timeout: self.timeout,
        };
        Endpoint::new(url, &options)
    }
}

/// Reads a duration that is not zero.
pub fn period(typed: &str) -> Result<Duration, String> {
    match time::duration(typed)? {
        0 => Err("give a duration above zero".to_owned()),
        micros => Ok(Duration::from_micros(micros.unsigned_abs())),
    }
}
