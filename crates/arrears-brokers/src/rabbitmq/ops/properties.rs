//! A delivery as a captured record, and back.
//!
//! The routing key is the record's key. The exchange and each property are headers under their own names, as text. An
//! AMQP header is `header.NAME` if its value is a string, and otherwise `typed.NAME`, with the value as on the wire.

use anyhow::{Context, Result, anyhow, bail};
use arrears_core::message::Header;
use arrears_core::time::SECOND;
use bytes::Bytes;
use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::types::generation::gen_value;
use lapin::types::parsing::parse_value;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use crate::parcel::Record;

type Text =
    (&'static str, fn(&BasicProperties) -> &Option<ShortString>, fn(BasicProperties, ShortString) -> BasicProperties);

const TEXTS: [Text; 10] = [
    ("content_type", BasicProperties::content_type, BasicProperties::with_content_type),
    ("content_encoding", BasicProperties::content_encoding, BasicProperties::with_content_encoding),
    ("correlation_id", BasicProperties::correlation_id, BasicProperties::with_correlation_id),
    ("reply_to", BasicProperties::reply_to, BasicProperties::with_reply_to),
    ("expiration", BasicProperties::expiration, BasicProperties::with_expiration),
    ("message_id", BasicProperties::message_id, BasicProperties::with_message_id),
    ("type", BasicProperties::kind, BasicProperties::with_type),
    ("user_id", BasicProperties::user_id, BasicProperties::with_user_id),
    ("app_id", BasicProperties::app_id, BasicProperties::with_app_id),
    ("cluster_id", BasicProperties::cluster_id, BasicProperties::with_cluster_id),
];

pub const NOTE: &str = "They go straight to the queue with their bodies, headers and properties, so readers see the \
    default exchange and the queue's name as the routing key. An expiration starts again. Two things that the broker \
    would act on become headers: CC as x-original-CC, and another user's user_id as x-original-user-id. So does a \
    text property with a NUL in it, which cannot be sent.";

pub fn record(delivery: Delivery, offset: i64) -> Result<Record> {
    let (properties, mut headers) = (&delivery.properties, Vec::new());
    let mut add = |name: &'static str, value: String| headers.push((Bytes::from(name), Bytes::from(value)));
    add("exchange", delivery.exchange.to_string());
    TEXTS.iter().for_each(|(name, get, _)| get(properties).iter().for_each(|text| add(name, text.to_string())));
    properties.delivery_mode().iter().for_each(|mode| add("delivery_mode", mode.to_string()));
    properties.priority().iter().for_each(|priority| add("priority", priority.to_string()));
    properties.timestamp().iter().for_each(|seconds| add("timestamp", seconds.to_string()));
    // An empty table is not the same as none to every reader.
    properties.headers().iter().filter(|table| table.inner().is_empty()).for_each(|_| add("headers", String::new()));
    for (name, value) in properties.headers().iter().flatten() {
        headers.push(match value {
            AMQPValue::LongString(text) => (format!("header.{name}").into(), Bytes::copy_from_slice(text.as_bytes())),
            _ => {
                let wire = gen_value(value)(Vec::new().into()).context(
                    "a record cannot be captured, as when a name within a header has a NUL. It stays in the queue",
                )?;
                (format!("typed.{name}").into(), wire.into_inner().0.into())
            }
        });
    }
    // Some producers put milliseconds there, which would be a time thousands of years on.
    let seconds = properties.timestamp().and_then(|seconds| u32::try_from(seconds).ok());
    let (key, payload) = (Some(delivery.routing_key.to_string().into()), Some(delivery.data.into()));
    Ok(Record { offset, stamp: seconds.map(|seconds| i64::from(seconds) * SECOND), key, payload, headers })
}

/// The properties to publish with. `may_sign` says whether the broker lets this connection use a `user_id`.
pub fn properties(headers: &[Header<'_>], may_sign: impl Fn(&str) -> bool) -> Result<BasicProperties> {
    let (mut properties, mut table) = (BasicProperties::default(), None::<FieldTable>);
    for (name, value) in headers {
        let (name, value) = (str::from_utf8(name)?, value.unwrap_or_default());
        let mut add = |name: &str, value| -> Result<()> {
            // The broker would send a copy to each queue that it names.
            let name = if name == "CC" { "x-original-CC" } else { name };
            table.get_or_insert_default().insert(ShortString::try_new(name.replace('\0', "%00"))?, value);
            Ok(())
        };
        match name.split_once('.') {
            Some(("header", name)) => add(name, AMQPValue::LongString(value.into()))?,
            Some(("typed", name)) => {
                add(name, parse_value(value).map_err(|_| anyhow!("a captured header is malformed"))?.1)?
            }
            Some(_) => bail!("the capture has a property that AMQP lacks"),
            None => match (name, str::from_utf8(value)?) {
                ("exchange", _) => {}
                ("headers", _) => _ = table.get_or_insert_default(),
                ("user_id", user) if !may_sign(user) => add("x-original-user-id", AMQPValue::LongString(value.into()))?,
                // The broker stores a NUL, but the library will not send one outside a header's value.
                (_, text) if text.contains('\0') => {
                    add(&format!("x-original-{}", name.replace('_', "-")), AMQPValue::LongString(value.into()))?
                }
                ("delivery_mode", mode) => properties = properties.with_delivery_mode(mode.parse()?),
                ("priority", priority) => properties = properties.with_priority(priority.parse()?),
                ("timestamp", seconds) => properties = properties.with_timestamp(seconds.parse()?),
                (_, text) => {
                    let known = TEXTS.iter().find(|(known, ..)| *known == name);
                    properties = known.context("the capture has a property that AMQP lacks")?.2(
                        properties,
                        ShortString::try_new(text)?,
                    );
                }
            },
        }
    }
    Ok(match table {
        Some(table) => properties.with_headers(table),
        None => properties,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_that_the_library_would_refuse_is_kept_in_a_header() {
        let captured = [(&b"correlation_id"[..], Some(&b"a\0"[..])), (b"header.b\0", Some(b"c"))];
        let mut table = FieldTable::default();
        table.insert("x-original-correlation-id".into(), AMQPValue::LongString("a\0".into()));
        table.insert("b%00".into(), AMQPValue::LongString("c".into()));
        assert_eq!(properties(&captured, |_| true).unwrap(), BasicProperties::default().with_headers(table));
    }
}
