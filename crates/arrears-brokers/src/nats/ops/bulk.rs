//! Reading a long stretch through a passing consumer, which is several times faster than asking for each record.
//!
//! It is only a short cut. At anything unexpected it stops, and the rest is read by sequence.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use async_nats::{Message, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::facts::{Stream, passes};
use super::read::subject;
use crate::nats::client::Session;
use crate::parcel::{Chute, FIRST_PAGE, Parcel, Record};

const SHORTEST_STRETCH: i64 = 1000;
const LARGEST_PAGE: usize = 10_000;
/// The server deletes the consumer after this long, should this process die.
const LIFETIME_NS: u64 = 60_000_000_000;

#[derive(Deserialize)]
struct Created {
    name: String,
    num_pending: u64,
}

struct Reader<'a> {
    session: &'a Session,
    /// `STREAM.CONSUMER`
    name: String,
    deliveries: u64,
    pending: u64,
}

/// Reads from the start of `stretch`, and returns the sequence at which to carry on.
pub async fn read(session: &Session, stream: &str, filters: &[String], stretch: &Range<i64>, chute: &Chute) -> i64 {
    let mut left = stretch.clone();
    if let Ok(mut reader) = Reader::create(session, stream, filters, stretch).await {
        // Reading by sequence meets any lasting failure again, and reports it.
        let _ = reader.read(filters, &mut left, chute).await;
        let _ = session.api::<Value>(&format!("CONSUMER.DELETE.{}", reader.name), "").await;
    }
    left.start
}

impl<'a> Reader<'a> {
    async fn create(session: &'a Session, stream: &str, filters: &[String], stretch: &Range<i64>) -> Result<Self> {
        ensure!(stretch.end - stretch.start >= SHORTEST_STRETCH, "it would gain nothing");
        ensure!(Stream::read(session, stream).await?.config.retention == "limits", "reading would remove records");
        let config = json!({
            "deliver_policy": "by_start_sequence", "opt_start_seq": stretch.start, "ack_policy": "none",
            "filter_subject": if let [only] = filters { only } else { "" },
            "inactive_threshold": LIFETIME_NS, "mem_storage": true, "num_replicas": 1, "description": "arrears capture",
        });
        let request = json!({"stream_name": stream, "config": config}).to_string();
        let created: Created = session.api(&format!("CONSUMER.CREATE.{stream}"), request).await?;
        Ok(Self { session, name: format!("{stream}.{}", created.name), deliveries: 0, pending: created.num_pending })
    }

    async fn read(&mut self, filters: &[String], left: &mut Range<i64>, chute: &Chute) -> Result<()> {
        let (nats, mut size) = (&self.session.nats, FIRST_PAGE);
        let (inbox, next) = (nats.new_inbox(), self.session.subject(&format!("CONSUMER.MSG.NEXT.{}", self.name)));
        let mut deliveries = nats.subscribe(inbox.clone()).await?;
        while self.pending > 0 && !left.is_empty() {
            let count = (size as u64).min(self.pending).min(left.end.abs_diff(left.start));
            nats.publish_with_reply(next.clone(), inbox.clone(), json!({"batch": count}).to_string().into()).await?;
            let mut records = self.session.in_time(self.page(&mut deliveries, count)).await??;
            let end = records.last().map_or(left.start, |last| left.end.min(last.offset + 1));
            records.retain(|record| record.offset < end && passes(filters, &subject(record)));
            let parcel = Parcel { records, offsets: end.abs_diff(left.start) };
            (left.start, size) = (end, parcel.next_page(LARGEST_PAGE));
            ensure!(chute.put(parcel).await, "no more are wanted");
        }
        Ok(())
    }

    async fn page(&mut self, deliveries: &mut Subscriber, count: u64) -> Result<Vec<Record>> {
        let mut records = Vec::with_capacity(count as usize);
        while (records.len() as u64) < count && self.pending > 0 {
            records.push(self.record(deliveries.next().await.context("the connection broke")?)?);
        }
        Ok(records)
    }

    /// A delivery's reply subject ends in its sequence, the number of the delivery, its time, and how many are left.
    fn record(&mut self, message: Message) -> Result<Record> {
        let reply = message.reply.as_deref().filter(|_| message.status.is_none()).context("it is no record")?;
        let words: Vec<_> = reply.split('.').collect();
        let first = if words.len() == 9 { 5 } else { 7 };
        let Some([sequence, delivery, nanoseconds, pending]) = words.get(first..first + 4) else {
            anyhow::bail!("it is no record")
        };
        (self.deliveries, self.pending) = (self.deliveries + 1, pending.parse()?);
        ensure!(delivery.parse() == Ok(self.deliveries), "a delivery was dropped on its way");
        let mut headers = Vec::new();
        for (name, values) in message.headers.iter().flat_map(|headers| headers.iter()) {
            for value in values {
                ensure!(!value.as_str().contains(char::REPLACEMENT_CHARACTER), "the library may have altered a header");
                headers.push((Bytes::from(name.to_string()), Bytes::from(value.to_string())));
            }
        }
        let (offset, stamp) = (sequence.parse()?, Some(nanoseconds.parse::<i64>()? / 1000));
        Ok(Record {
            offset,
            stamp,
            key: Some(message.subject.to_string().into()),
            payload: Some(message.payload),
            headers,
        })
    }
}
