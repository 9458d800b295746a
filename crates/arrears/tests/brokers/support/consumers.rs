//! Real producers and consumers that keep running, through `Consumers.java`.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::brokers;
use super::kafka::{Kafka, Topic};

/// They all end when this is dropped.
pub struct Consumers(Child);

impl Consumers {
    pub fn on(kafka: &Kafka) -> Self {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/brokers/support/Consumers.java");
        let mut java = brokers();
        java.args(["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", source, &kafka.address]);
        Self(java.stdin(Stdio::piped()).spawn().unwrap())
    }

    /// Starts one of the commands of `Consumers.java`, and does not wait for it.
    pub fn start(&self, action: &str, topic: &Topic<'_>, group: &str, mut command: Value) {
        command["do"] = action.into();
        command["topic"] = topic.name.as_str().into();
        command["group"] = group.into();
        self.0.stdin.as_ref().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
    }
}

impl Drop for Consumers {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.0.wait().unwrap();
    }
}
