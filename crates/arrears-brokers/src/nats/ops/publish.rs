//! Publishing records to a stream.

use anyhow::{Context, Result, ensure};
use arrears_core::message::{Header, Message, Messages};
use arrears_core::ops::{Place, captured_bytes};
use arrears_core::time::{MINUTE, Micros};
use arrears_core::words::printable;
use async_nats::{HeaderMap, HeaderName, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Deserialize;
use tokio::runtime::Runtime;

use super::facts::{Consumer, Stream, matches, period};
use crate::nats::client::{Letter, Session, parse};
use crate::{Publisher, parcel};

const IN_FLIGHT: usize = 2000;
const ID: &str = "Nats-Msg-Id";
/// Headers that are orders to the server. Sent again, they would have a record refused, or others deleted.
const ORDERS: &[&str] = &["Nats-Expected-", "Nats-Rollup", "Nats-Batch-", "Nats-Schedule", "Nats-Incr"];
/// What the server stores with each record beyond what a capture does.
const OVERHEAD_BYTES: u64 = 18;

pub const NOTE: &str = "Each record keeps its subject, headers and body, and gets a new sequence and time. Plain \
    subscribers of those subjects receive them too. A header that the server would act on gets Original- before its \
    name: Nats-Expected-…, Nats-Rollup, and a Nats-Msg-Id that the stream would drop as a duplicate. One that is not \
    plain text goes whole into Original-Base64.";

pub struct Producer<'a> {
    pub runtime: &'a Runtime,
    pub session: Session,
    /// The stream, once it is known, and its room in bytes.
    pub target: Option<(Stream, Option<u64>)>,
}

#[derive(Deserialize)]
struct Receipt {
    stream: String,
    #[serde(default)]
    duplicate: bool,
}

impl Publisher for Producer<'_> {
    fn send(&mut self, place: &Place, records: Messages<'_>) -> Result<()> {
        self.runtime.block_on(self.publish(&place.topic, records)).with_context(|| format!("cannot publish to {place}"))
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Producer<'_> {
    async fn publish(&mut self, name: &str, records: Messages<'_>) -> Result<()> {
        let session = &self.session;
        let (stream, room_bytes) = match &mut self.target {
            Some(target) => target,
            unknown => {
                let stream = Stream::read(session, name).await?;
                let [_, room_bytes] = stream.room(&Consumer::all(session, name).await?);
                unknown.insert((stream, room_bytes))
            }
        };
        // The margin is for the server's clock.
        let remembered = period(stream.config.duplicate_window).map_or(0, |window| window + MINUTE);
        let forgotten_before: Micros = jiff::Timestamp::now().as_microsecond() - remembered;
        for messages in records.messages.chunks(IN_FLIGHT) {
            let write = |message: &Message<'_>, keeps_id| {
                letter(stream, message, &records.headers[message.headers.clone()], keeps_id)
            };
            let letters = messages.iter().map(|message| write(message, message.stamp < Some(forgotten_before)));
            let letters = letters.collect::<Result<Vec<_>>>()?;
            let bytes = messages.iter().map(|message| captured_bytes(message, records.headers) + OVERHEAD_BYTES);
            parcel::spend(room_bytes, bytes.sum())?;
            let receipts = store(session, name, &letters).await?;
            // An interrupted run may have stored these very records, but a duplicate is better than a loss.
            let dropped = messages.iter().zip(receipts).filter(|(_, receipt)| receipt.duplicate);
            let again = dropped.map(|(message, _)| write(message, false)).collect::<Result<Vec<_>>>()?;
            if !again.is_empty() {
                store(session, name, &again).await?;
            }
        }
        Ok(())
    }
}

async fn store(session: &Session, stream: &str, letters: &[Letter]) -> Result<Vec<Receipt>> {
    let read = |answer: &Bytes| {
        let receipt: Receipt = parse(answer)?;
        ensure!(receipt.stream == stream, "stream '{}' took a record instead", printable(&receipt.stream));
        Ok(receipt)
    };
    session.request_all(letters).await?.iter().map(read).collect()
}

fn letter(stream: &Stream, message: &Message<'_>, captured: &[Header<'_>], keeps_id: bool) -> Result<Letter> {
    let mut headers = HeaderMap::new();
    for (name, value) in captured {
        let (name, value) = header(name, value.unwrap_or_default(), keeps_id)?;
        headers.append(name, value);
    }
    let body = Bytes::copy_from_slice(message.payload.unwrap_or_default());
    Ok(Letter { subject: subject(stream, message)?, headers, body })
}

/// The server stores any bytes as a header, but the library sends only text. The rest must not hold up a restore.
fn header(name: &[u8], value: &[u8], keeps_id: bool) -> Result<(HeaderName, HeaderValue)> {
    let as_text = || {
        let name = str::from_utf8(name).ok()?;
        let is_order = ORDERS.iter().any(|order| name.starts_with(order)) || (name == ID && !keeps_id);
        let name = if is_order { format!("Original-{name}") } else { name.to_owned() };
        Some((name.parse().ok()?, str::from_utf8(value).ok()?.parse().ok()?))
    };
    match as_text() {
        Some(header) => Ok(header),
        None => Ok(("Original-Base64".parse()?, BASE64_STANDARD.encode([name, b": ", value].concat()).parse()?)),
    }
}

/// A record's own subject if the stream takes that, or else the stream's first, with the record's own for a `>`.
fn subject(stream: &Stream, message: &Message<'_>) -> Result<String> {
    let (own, subjects) = (str::from_utf8(message.key.unwrap_or_default())?, &stream.config.subjects);
    if subjects.iter().any(|filter| matches(filter, own)) {
        return Ok(own.to_owned());
    }
    let word = |word| match word {
        ">" => own,
        "*" => own.rsplit('.').next().unwrap_or(own),
        _ => word,
    };
    Ok(subjects.first().context("it has no subjects")?.split('.').map(word).collect::<Vec<_>>().join("."))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_header_that_is_not_plain_text_is_kept_in_base64() {
        for (name, value, expected) in
            [("a", &b"\xff"[..], "YTog/w=="), ("a b", b"1", "YSBiOiAx"), ("a", b"1\r2", "YTogMQ0y")]
        {
            let (name, value) = super::header(name.as_bytes(), value, true).unwrap();
            assert_eq!((&*name.to_string(), value.as_str()), ("Original-Base64", expected));
        }
    }
}
