//! What JetStream says of streams and consumers, as far as a reading needs it.

use arrears_core::time::Micros;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub(super) struct Stream {
    pub(super) config: StreamConfig,
    pub(super) created: Option<Timestamp>,
    pub(super) state: StreamState,
}

/// A limit that is zero or negative is none.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StreamConfig {
    pub(super) name: String,
    pub(super) subjects: Vec<String>,
    pub(super) sources: Option<IgnoredAny>,
    pub(super) retention: String,
    pub(super) discard: String,
    pub(super) max_age: i64,
    pub(super) max_bytes: i64,
    pub(super) max_msgs: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StreamState {
    pub(super) messages: u64,
    pub(super) bytes: u64,
    pub(super) first_seq: u64,
    pub(super) last_seq: u64,
    pub(super) last_ts: Option<Timestamp>,
    pub(super) consumer_count: u64,
}

impl StreamState {
    /// Whether records are missing between the first and the last.
    pub(super) fn has_gaps(&self) -> bool {
        self.messages > 0 && self.last_seq.saturating_sub(self.first_seq) >= self.messages
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Consumer {
    pub(super) name: String,
    pub(super) config: ConsumerConfig,
    pub(super) delivered: Sequence,
    pub(super) ack_floor: Sequence,
    pub(super) num_pending: u64,
    pub(super) num_ack_pending: u64,
    pub(super) num_redelivered: u64,
    pub(super) num_waiting: u64,
    pub(super) push_bound: bool,
    /// The server's clock, from NATS 2.10 on.
    pub(super) ts: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ConsumerConfig {
    durable_name: String,
    filter_subject: String,
    filter_subjects: Vec<String>,
    pub(super) ack_policy: String,
    pub(super) deliver_policy: String,
    pub(super) deliver_subject: String,
    pub(super) deliver_group: String,
    pub(super) max_ack_pending: i64,
    pub(super) max_deliver: i64,
    pub(super) inactive_threshold: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Sequence {
    pub(super) consumer_seq: u64,
    pub(super) stream_seq: u64,
    last_active: Option<Timestamp>,
}

impl Sequence {
    pub(super) fn active_at(&self) -> Option<Micros> {
        self.last_active.map(Timestamp::as_microsecond)
    }
}

impl Consumer {
    /// Whether it is one of those that clients make and drop by themselves to follow a stream.
    pub(super) fn is_watcher(&self) -> bool {
        self.config.durable_name.is_empty() && self.config.ack_policy == "none"
    }

    /// The subjects that it takes.
    pub(super) fn filters(&self) -> Vec<&str> {
        match (&*self.config.filter_subject, &self.config.filter_subjects[..]) {
            ("", []) => vec![">"],
            ("", several) => several.iter().map(String::as_str).collect(),
            (one, _) => vec![one],
        }
    }

    /// Whether it takes every record, so that the stream's sequence numbers count its own.
    pub(super) fn takes_all_of(&self, stream: &Stream) -> bool {
        let StreamConfig { subjects, sources, .. } = &stream.config;
        let filters = self.filters();
        let has_each =
            sources.is_none() && !subjects.is_empty() && subjects.iter().all(|one| filters.contains(&&**one));
        (has_each || filters == [">"]) && self.config.deliver_policy != "last_per_subject"
    }

    /// Where to look for its first waiting record, if it has any.
    pub(super) fn waiting_from(&self) -> Option<u64> {
        (self.num_pending > 0).then_some(self.delivered.stream_seq.saturating_add(1))
    }

    /// Where to look for its oldest record in flight, if it has any.
    pub(super) fn held_from(&self) -> Option<u64> {
        (self.num_ack_pending > 0).then_some(self.ack_floor.stream_seq.saturating_add(1))
    }
}
