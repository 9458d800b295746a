//! What JetStream says of a stream and its consumers.

use anyhow::{Result, bail};
use arrears_core::lag::Log;
use arrears_core::time::Micros;
use arrears_core::words::printable;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::nats::client::{Fault, Session, codes};

#[derive(Deserialize)]
pub struct Stream {
    pub created: String,
    pub config: StreamConfig,
    pub state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StreamConfig {
    pub name: String,
    pub subjects: Vec<String>,
    pub retention: String,
    pub storage: String,
    pub discard: String,
    pub max_age: i64,
    pub max_msgs: i64,
    pub max_bytes: i64,
    pub max_msgs_per_subject: i64,
    pub num_replicas: u32,
    pub duplicate_window: i64,
    pub sealed: bool,
    pub no_ack: bool,
    pub deny_delete: bool,
    pub deny_purge: bool,
    pub subject_transform: Option<Value>,
}

#[derive(Deserialize)]
pub struct State {
    pub messages: u64,
    pub bytes: u64,
    pub first_seq: i64,
    pub last_seq: i64,
    pub first_ts: jiff::Timestamp,
    pub last_ts: jiff::Timestamp,
}

#[derive(Deserialize)]
pub struct Consumer {
    pub name: String,
    /// Kept whole, since a move makes the consumer again from it.
    pub config: Map<String, Value>,
    pub delivered: Mark,
    pub ack_floor: Mark,
    pub num_ack_pending: u64,
    pub num_waiting: u64,
    #[serde(default)]
    pub push_bound: bool,
}

#[derive(Deserialize)]
pub struct Mark {
    pub consumer_seq: u64,
    pub stream_seq: i64,
}

/// A duration in JetStream's nanoseconds, where zero means none.
pub fn period(nanoseconds: i64) -> Option<Micros> {
    (nanoseconds > 0).then_some(nanoseconds / 1000)
}

/// A name becomes one word of a subject, so a dot or a wildcard in it would ask for something else.
fn word(name: &str) -> Result<&str> {
    if name.is_empty() || name.contains(['.', '*', '>']) || name.contains(char::is_whitespace) {
        bail!("refused: '{}' cannot be the name of a stream or a consumer. Give one whole name", printable(name));
    }
    Ok(name)
}

impl Stream {
    pub async fn read(session: &Session, name: &str) -> Result<Self> {
        match session.api(&format!("STREAM.INFO.{}", word(name)?), "").await {
            Err(Fault { code: Some(codes::NO_STREAM), .. }) => {
                bail!("refused: there is no stream '{}'. `arrears lag` lists them", printable(name))
            }
            answer => Ok(answer?),
        }
    }

    pub async fn all(session: &Session) -> Result<Vec<Self>> {
        pages(session, "STREAM.LIST", "streams").await
    }

    pub fn log(&self) -> Log {
        let end = self.state.last_seq + 1;
        let start = if self.state.messages == 0 { end } else { self.state.first_seq };
        Log { start, stable: end, end, dense: self.state.messages == end.abs_diff(start) }
    }

    /// How many more records and bytes it takes before it refuses them, or drops some that a consumer still needs.
    pub fn room(&self, consumers: &[Consumer]) -> [Option<u64>; 2] {
        let (log, state) = (self.log(), &self.state);
        let needed_from = consumers.iter().map(Consumer::position).min().filter(|_| self.config.discard == "old");
        let needed = needed_from.map_or(state.messages, |from| state.messages.min(log.end.abs_diff(from.min(log.end))));
        let needed_bytes = u128::from(state.bytes) * u128::from(needed) / u128::from(state.messages.max(1));
        [(self.config.max_msgs, needed), (self.config.max_bytes, needed_bytes as u64)]
            .map(|(limit, used)| (limit > 0).then(|| limit.unsigned_abs().saturating_sub(used)))
    }
}

impl Consumer {
    pub async fn find(session: &Session, stream: &str, name: &str) -> Result<Option<Self>> {
        match session.api(&format!("CONSUMER.INFO.{}.{}", word(stream)?, word(name)?), "").await {
            Err(Fault { code: Some(codes::NO_CONSUMER | codes::NO_STREAM), .. }) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    pub async fn read(session: &Session, stream: &str, name: &str) -> Result<Self> {
        let missing = || {
            let [stream, name] = [stream, name].map(printable);
            anyhow::anyhow!("refused: stream '{stream}' has no consumer '{name}'. `arrears lag` lists them")
        };
        Self::find(session, stream, name).await?.ok_or_else(missing)
    }

    pub async fn all(session: &Session, stream: &str) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = pages(session, &format!("CONSUMER.LIST.{}", word(stream)?), "consumers").await?;
        // One that is not durable and acknowledges nothing only watches, as a capture's own does.
        all.retain(|one| one.is_durable() || one.config.get("ack_policy").is_some_and(|policy| policy != "none"));
        Ok(all)
    }

    /// A number in its config, where zero or less means none.
    pub fn limit(&self, name: &str) -> Option<i64> {
        self.config.get(name)?.as_i64().filter(|number| *number > 0)
    }

    pub fn is_durable(&self) -> bool {
        self.config.contains_key("durable_name")
    }

    /// The first sequence that it may not have finished with.
    pub fn position(&self) -> i64 {
        let done = if self.num_ack_pending == 0 { &self.delivered } else { &self.ack_floor };
        (done.stream_seq + 1).max(self.limit("opt_start_seq").unwrap_or(0))
    }

    /// The subjects that it takes. With none, it takes all.
    pub fn filters(&self) -> Vec<String> {
        let several = self.config.get("filter_subjects").and_then(Value::as_array).into_iter().flatten();
        let filters = several.chain(self.config.get("filter_subject")).filter_map(Value::as_str);
        filters.filter(|filter| !filter.is_empty()).map(str::to_owned).collect()
    }
}

/// Whether a subject passes `filters`, as it does if there are none.
pub fn passes(filters: &[String], subject: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| matches(filter, subject))
}

pub fn matches(filter: &str, subject: &str) -> bool {
    let mut words = subject.split('.');
    for wanted in filter.split('.') {
        match (wanted, words.next()) {
            (">", Some(_)) => return true,
            (_, Some(word)) if wanted == "*" || wanted == word => {}
            _ => return false,
        }
    }
    words.next().is_none()
}

async fn pages<T: serde::de::DeserializeOwned>(session: &Session, call: &str, field: &str) -> Result<Vec<T>> {
    let mut all = Vec::new();
    loop {
        let mut page: Value = session.api(call, json!({"offset": all.len()}).to_string()).await?;
        if page["missing"].as_array().is_some_and(|missing| !missing.is_empty()) {
            bail!("some {field} did not answer, so the list of them is incomplete");
        }
        let items: Vec<T> = serde_json::from_value::<Option<_>>(page[field].take())?.unwrap_or_default();
        let is_last = items.is_empty() || page["total"].as_u64() <= Some((all.len() + items.len()) as u64);
        all.extend(items);
        if is_last {
            return Ok(all);
        }
    }
}
