//! The flags that say which cluster to read, which part of it, and at what cost.

use anyhow::bail;
use arrears_brokers::{Pattern, Poller, Selection};
use arrears_core::lag::{History, Snapshot};
use arrears_core::words;
use arrears_view::terminal::paragraph;

use crate::connection::Connection;
use crate::output;
use crate::serve::store::Store;
use crate::state::StateFlag;

#[derive(clap::Args)]
pub struct Target {
    /// kafka://, rabbitmq://, nats:// or redis://HOST:PORT, with more HOST:PORT after commas if you like
    // Kept as text, since clap would quote a URL that it refuses, password and all.
    pub broker: String,

    /// Only this group, queue or consumer, in detail; repeatable, and * and ? are wildcards
    #[arg(long = "group", short, value_name = "GROUP")]
    pub groups: Vec<String>,

    /// Only this topic or stream; repeatable, and * and ? are wildcards
    #[arg(long = "topic", short, value_name = "TOPIC")]
    pub topics: Vec<String>,

    /// The most record data to read in one poll; 0 reads none, and gives counts without ages
    #[arg(long, value_name = "SIZE", default_value = "512MiB")]
    read_budget: bytesize::ByteSize,

    #[command(flatten)]
    pub connection: Connection,
}

impl Target {
    pub fn poller(&self) -> anyhow::Result<Poller> {
        let endpoint = self.connection.endpoint(&self.broker)?;
        let selection = Selection {
            groups: self.groups.iter().map(|group| group.as_str().into()).collect(),
            topics: self.topics.iter().chain(&endpoint.address.topic).map(|topic| topic.as_str().into()).collect(),
        };
        Ok(Poller::new(&endpoint, selection, self.read_budget.as_u64()))
    }

    /// What `serve` has seen, if it watches this cluster.
    pub fn stored_history(&self, state: &StateFlag, poller: &Poller) -> Option<History> {
        let mut history = Store::recall(state, &self.broker, poller.selection())?;
        output::note("using the history of arrears serve");
        history.miss();
        Some(history)
    }
}

/// Fails if there is no group, or if any `--group` or `--topic` matched nothing: a typo must not pass for health.
pub fn require_matches(poller: &Poller, snapshot: &Snapshot) -> anyhow::Result<()> {
    let Some(problem) = unmatched(poller.selection(), snapshot) else { return Ok(()) };
    let hidden = snapshot.groups.iter().find_map(|group| group.cursors.as_ref().err());
    let blind_spots = snapshot.blind_spots.iter().chain(hidden).map(|unknown| words::printable(&unknown.reason));
    let reasons = blind_spots.chain(poller.reasons_for_absence().iter().map(|reason| (*reason).to_owned()));
    bail!("{problem}. Likely reasons:\n{}", reasons.map(|reason| paragraph("  - ", &reason)).collect::<String>())
}

fn unmatched(selection: &Selection, snapshot: &Snapshot) -> Option<String> {
    let groups = &snapshot.groups;
    let has_group = |pattern: &Pattern| groups.iter().any(|group| pattern.matches(&group.name));
    let cursors = || groups.iter().flat_map(|group| group.cursors.iter().flatten());
    let has_topic = |pattern: &Pattern| cursors().any(|cursor| pattern.matches(&cursor.partition.topic));
    let quoted = |pattern: &Pattern| format!("'{}'", words::excerpt(pattern.as_str()));
    if let Some(pattern) = selection.groups.iter().find(|pattern| !has_group(pattern)) {
        let scope = if selection.topics.is_empty() { "" } else { " on the chosen topics" };
        return Some(format!("no group{scope} matches {}", quoted(pattern)));
    }
    if let Some(pattern) = selection.topics.iter().find(|pattern| !has_topic(pattern)) {
        let which = if selection.groups.is_empty() { "no group" } else { "no chosen group" };
        return Some(format!("{which} reads a topic that matches {}", quoted(pattern)));
    }
    groups.is_empty().then(|| "no group was found".to_owned())
}
