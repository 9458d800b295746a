//! Records, for choosing the one that blocks and for reading a capture.

use arrears_core::message::{Header, Message, Messages};
use arrears_core::ops::{Numbering, Place};
use arrears_core::time::Micros;
use arrears_core::words::{counted, excerpt, instant};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{offset_json, size};
use crate::json::Millis;
use crate::terminal::{paragraph, table};

/// More than an excerpt shows.
const GLIMPSE_BYTES: usize = 256;

/// Enough of a record to recognise it.
pub struct Glimpse {
    /// How often it has been delivered, where the broker counts that.
    pub deliveries: Option<u64>,
    numbering: Numbering,
    place: Place,
    offset: i64,
    stamp: Option<Micros>,
    key: Option<String>,
    value: Option<String>,
    bytes: usize,
}

impl Glimpse {
    /// One of the records in `batch`. An entry that has only fields shows those as its value.
    pub fn new(numbering: Numbering, place: &Place, message: &Message<'_>, batch: Messages<'_>) -> Self {
        let start = |bytes: &[u8]| excerpt(&String::from_utf8_lossy(&bytes[..bytes.len().min(GLIMPSE_BYTES)]));
        let field = |(name, value): &Header<'_>| [name, &b"="[..], value.unwrap_or_default()].concat();
        let fields = || batch.headers[message.headers.clone()].iter().map(field).collect::<Vec<_>>().join(&b' ');
        let fields = (numbering == Numbering::Ids).then(fields);
        let payload = message.payload.or(fields.as_deref());
        Self {
            deliveries: None,
            numbering,
            place: place.clone(),
            offset: message.offset,
            stamp: batch.receipt.or(message.stamp),
            key: message.key.map(start),
            value: payload.map(start),
            bytes: payload.map_or(0, <[u8]>::len),
        }
    }

    /// For a plan. It leaves out the key and the value, since plans are passed around.
    pub fn sentence(&self) -> String {
        let stamped = self.stamp.map(|stamp| format!(", stamped {}", instant(stamp))).unwrap_or_default();
        let name = format!(
            "{} {} ({}{stamped})",
            self.numbering.noun(),
            self.numbering.spell(self.offset),
            size(self.bytes as u64)
        );
        match self.numbering {
            Numbering::Offsets => {
                format!("The blocking record is {name}. Any before it that the group has not committed go with it.")
            }
            _ => format!("The record is {name} of {}. It goes alone, and the readers may keep running.", self.place),
        }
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
        let Some(numbering) = self.records.first().map(|record| record.numbering) else {
            return "No record is waiting there.\n".to_owned();
        };
        let row = |record: &Glimpse| {
            let [key, value] =
                [&record.key, &record.value].map(|part| part.clone().unwrap_or_else(|| "(none)".to_owned()));
            let stamp = record.stamp.map(instant).unwrap_or_default();
            let (offset, size) = (numbering.spell(record.offset), size(record.bytes as u64));
            match record.deliveries {
                Some(deliveries) => vec![record.place.to_string(), offset, size, stamp, deliveries.to_string(), value],
                None => vec![record.place.to_string(), offset, size, stamp, key, value],
            }
        };
        let left_out = match self.partitions_left_out {
            0 => String::new(),
            count => format!(" Records also wait in {}, fewer in each.", counted(count as u64, "other partition")),
        };
        let (place, fifth, advice) = match numbering {
            Numbering::Offsets => (
                "partition",
                "key",
                "Readers commit in batches, so the blocking record is at or after the position, and may be past these. \
                 The reader's log names it. Give it as --topic TOPIC:PARTITION --offset OFFSET, and stop the group's \
                 readers: --wait-for-stop waits for that.",
            ),
            Numbering::Ids => ("stream", "deliveries", "These are held and not acknowledged. Give one as --offset ID."),
            _ => (
                "stream",
                "subject",
                "The first is the oldest that is not acknowledged. Give one as --offset SEQUENCE.",
            ),
        };
        table(&[place, numbering.noun(), "size", "stamped", fifth, "value"], self.records.iter().map(row), 1..3)
            + "\n"
            + &paragraph("", &format!("{advice}{left_out}"))
    }

    /// For a program.
    pub fn json(&self) -> Value {
        let record = |record: &Glimpse| {
            json!({
                "topic": record.place.topic, "partition": record.place.index(),
                "offset": offset_json(record.numbering, record.offset), "deliveries": record.deliveries,
                "timestamp_ms": record.stamp.map(Millis), "bytes": record.bytes,
                "key_excerpt": record.key, "value_excerpt": record.value,
            })
        };
        json!({"candidates": self.records.iter().map(record).collect::<Vec<_>>(), "partitions_left_out": self.partitions_left_out})
    }
}

/// A whole record. Bytes are a string if they are plain text, and else `{"base64": …}`.
pub fn record_json(numbering: Numbering, place: &Place, message: &Message<'_>, headers: &[Header<'_>]) -> Value {
    // JSON escapes only the first block of control characters, and a terminal obeys the second too.
    let is_plain = |text: &&str| !text.contains(|character| matches!(character, '\u{7f}'..='\u{9f}'));
    let bytes = |bytes: &[u8]| match str::from_utf8(bytes).ok().filter(is_plain) {
        Some(text) => json!(text),
        None => json!({"base64": BASE64_STANDARD.encode(bytes)}),
    };
    let headers = headers[message.headers.clone()].iter().map(|(name, value)| json!([bytes(name), value.map(bytes)]));
    json!({
        "topic": place.topic, "partition": place.index(), "offset": offset_json(numbering, message.offset),
        "timestamp_ms": message.stamp.map(Millis), "key": message.key.map(bytes), "value": message.payload.map(bytes),
        "headers": headers.collect::<Vec<_>>(),
    })
}
