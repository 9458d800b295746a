//! What the management API says of a queue's settings.

use serde::Deserialize;
use serde_json::Value;

use crate::rabbitmq::settings::Settings;

/// From RabbitMQ 4, a quorum queue has this delivery limit unless it is given another.
const DEFAULT_DELIVERY_LIMIT: u64 = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub durable: bool,
    pub auto_delete: bool,
    pub exclusive: bool,
    arguments: Value,
    effective_policy_definition: Value,
    /// The counts are up to five seconds old, and absent on a new queue.
    pub messages_ready: Option<u64>,
    pub message_bytes_ready: Option<u64>,
    pub consumers: Option<u64>,
}

impl Queue {
    pub(super) fn settings(&self) -> Settings<'_> {
        Settings { arguments: &self.arguments, policy: &self.effective_policy_definition }
    }

    /// How often a record may be returned to it, on a broker of this major version.
    pub fn delivery_limit(&self, version: u32) -> Option<u64> {
        let default =
            (version >= 4 && self.settings().get("delivery-limit").is_none()).then_some(DEFAULT_DELIVERY_LIMIT);
        self.settings().limit("delivery-limit").or(default).filter(|_| self.kind == "quorum")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Overview {
    rabbitmq_version: String,
}

impl Overview {
    pub fn major_version(&self) -> u32 {
        self.rabbitmq_version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }
}
