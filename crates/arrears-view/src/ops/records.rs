//! Records, for choosing the one that blocks and for reading a capture.

use arrears_core::message::{Header, Message};
use arrears_core::ops::Place;
use arrears_core::time::Micros;
use arrears_core::words::{counted, excerpt, instant};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::size;
use crate::json::Millis;
use crate::terminal::{paragraph, table};

/// More than an excerpt shows.
const GLIMPSE_BYTES: usize = 256;

/// Enough of a record to recognise it.
pub struct Glimpse {
    place: Place,
    offset: i64,
    stamp: Option<Micros>,
    key: Option<String>,
    value: Option<String>,
    bytes: usize,
}

impl Glimpse {
    /// `receipt` is the broker's stamp, if it made one.
    pub fn new(place: &Place, message: &Message<'_>, receipt: Option<Micros>) -> Self {
        let start = |bytes: &[u8]| excerpt(&String::from_utf8_lossy(&bytes[..bytes.len().min(GLIMPSE_BYTES)]));
        Self {
            place: place.clone(),
            offset: message.offset,
            stamp: receipt.or(message.stamp),
            key: message.key.map(start),
            value: message.payload.map(start),
            bytes: message.payload.map_or(0, <[u8]>::len),
        }
    }

    /// For a plan. It leaves out the key and the value, since plans are passed around.
    pub fn sentence(&self) -> String {
        let stamped = self.stamp.map(|stamp| format!(", stamped {}", instant(stamp))).unwrap_or_default();
        format!(
            "The blocking record is offset {} ({}{stamped}). Any before it that the group has not committed go with it.",
            self.offset,
            size(self.bytes as u64)
        )
    }
}

/// The records that may be blocking a group.
pub struct Candidates {
    /// The first few from each partition's position.
    pub records: Vec<Glimpse>,
    /// How many more partitions have records waiting.
    pub partitions_left_out: usize,
}

impl Candidates {
    /// For a person.
    pub fn text(&self) -> String {
        if self.records.is_empty() {
            return "No record is waiting there.\n".to_owned();
        }
        let row = |record: &Glimpse| {
            let [key, value] =
                [&record.key, &record.value].map(|part| part.clone().unwrap_or_else(|| "(none)".to_owned()));
            let stamp = record.stamp.map(instant).unwrap_or_default();
            vec![record.place.to_string(), record.offset.to_string(), size(record.bytes as u64), stamp, key, value]
        };
        let left_out = match self.partitions_left_out {
            0 => String::new(),
            count => format!(" Records also wait in {}, fewer in each.", counted(count as u64, "other partition")),
        };
        let advice = format!(
            "Readers commit in batches, so the blocking record is at or after the position, and may be past these. The \
             reader's log names it. Give it as --topic TOPIC:PARTITION --offset OFFSET, and stop the group's \
             readers: --wait-for-stop waits for that.{left_out}"
        );
        table(&["partition", "offset", "size", "stamped", "key", "value"], self.records.iter().map(row), 1..3)
            + "\n"
            + &paragraph("", &advice)
    }

    /// For a program.
    pub fn json(&self) -> Value {
        let record = |record: &Glimpse| {
            json!({
                "topic": record.place.topic, "partition": record.place.partition, "offset": record.offset,
                "timestamp_ms": record.stamp.map(Millis), "bytes": record.bytes,
                "key_excerpt": record.key, "value_excerpt": record.value,
            })
        };
        json!({"candidates": self.records.iter().map(record).collect::<Vec<_>>(), "partitions_left_out": self.partitions_left_out})
    }
}

/// A whole record. Bytes are a string if they are plain text, and else `{"base64": …}`.
pub fn record_json(place: &Place, message: &Message<'_>, headers: &[Header<'_>]) -> Value {
    // JSON escapes only the first block of control characters, and a terminal obeys the second too.
    let is_plain = |text: &&str| !text.contains(|character| matches!(character, '\u{7f}'..='\u{9f}'));
    let bytes = |bytes: &[u8]| match str::from_utf8(bytes).ok().filter(is_plain) {
        Some(text) => json!(text),
        None => json!({"base64": BASE64_STANDARD.encode(bytes)}),
    };
    let headers = headers[message.headers.clone()].iter().map(|(name, value)| json!([bytes(name), value.map(bytes)]));
    json!({
        "topic": place.topic, "partition": place.partition, "offset": message.offset,
        "timestamp_ms": message.stamp.map(Millis), "key": message.key.map(bytes), "value": message.payload.map(bytes),
        "headers": headers.collect::<Vec<_>>(),
    })
}
