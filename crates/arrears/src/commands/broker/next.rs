//! A diagnosis's next step, as a command to paste.

use std::path::Path;

use arrears_brokers::Address;
use arrears_core::lag::{GroupDiagnosis, Partition, Step};
use arrears_core::time::MINUTE;
use arrears_core::words::shell_word;

use super::target::Target;

/// How the user reached the cluster, in the spelling of each tool.
pub struct Commands {
    address: Address,
    url: String,
    /// The arguments that select the same cluster and topics in another arrears command.
    ours: String,
    config: Option<String>,
}

impl Commands {
    pub fn new(target: &Target) -> anyhow::Result<Self> {
        Self::of(&target.broker, &target.topics, target.connection.command_config.as_deref())
    }

    pub fn of(url: &str, topics: &[String], command_config: Option<&Path>) -> anyhow::Result<Self> {
        let address: Address = url.parse().map_err(anyhow::Error::msg)?;
        let config = command_config.map(|path| shell_word(&path.to_string_lossy()));
        let topics = topics.iter().map(|topic| format!(" --topic={}", shell_word(topic)));
        let flags: String = topics.chain(config.iter().map(|path| format!(" --command-config {path}"))).collect();
        let url = shell_word(&address.to_string());
        Ok(Self { address, ours: url.clone() + &flags, url, config })
    }

    pub fn spell(&self, group: &GroupDiagnosis<'_>, step: Step<'_>) -> String {
        // Joined by an equals sign, so that a name that begins with a dash stays a name.
        let group = format!("--group={}", shell_word(&group.reading.group.name));
        let place =
            |partition: &Partition| format!("--topic={} --partition {}", shell_word(&partition.topic), partition.index);
        match step {
            Step::WatchFor(time) => format!("arrears diagnose {} {group} --for {}m", self.ours, time / MINUTE),
            Step::Follow => format!("arrears lag {} {group} --watch", self.ours),
            Step::Inspect(cursor) => {
                let config = self.config.as_ref().map(|path| format!(" --command-config {path}")).unwrap_or_default();
                let Partition { topic, index, .. } = &*cursor.partition;
                let place =
                    shell_word(&if cursor.is_partitioned() { format!("{topic}:{index}") } else { topic.to_string() });
                format!("arrears set-aside {} {group} --topic={place}{config}", self.url)
            }
            Step::FindProducer(partition) => {
                format!(
                    "{} describe-producers {}",
                    self.kafka_tool("transactions", "--command-config"),
                    place(partition)
                )
            }
            Step::DeletePositions(partition) => format!(
                "{} --delete-offsets {group} --topic={}",
                self.kafka_tool("consumer-groups", "--command-config"),
                shell_word(&partition.topic)
            ),
        }
    }

    fn kafka_tool(&self, name: &str, config_flag: &str) -> String {
        let config = self.config.as_ref().map(|path| format!(" {config_flag} {path}")).unwrap_or_default();
        format!("kafka-{name}.sh --bootstrap-server {}{config}", shell_word(&self.address.hosts.join(",")))
    }
}
