//! Publishes each record once, across crashes.
//!
//! The writer is an idempotent producer whose id is in the journal, and it numbers its records in each partition from
//! zero. The log therefore shows how many got through. The broker's own memory of a producer would not do: it expires
//! by the records' timestamps, which are old.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arrears_core::lag::{Cause, Unknown};
use arrears_core::message::Messages;
use arrears_core::ops::{Place, Publication};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{InitProducerIdRequest, ProduceRequest};

use super::encode::OpenBatch;
use super::{Kafka, facts};
use crate::Publisher;
use crate::kafka::client::{Cluster, Node, check, text};
use crate::kafka::fetch::{self, Window};
use crate::kafka::topics::{self, Isolation};

/// Under the default limit of brokers and of readers.
const BATCH_BYTES: usize = 1_000_000;
const SEARCH_BYTES: usize = 4 << 20;
const ALL_REPLICAS: i16 = -1;

pub async fn enlist(cluster: &mut Cluster, places: &[Place]) -> Result<Publication, Unknown> {
    let mut ends = Vec::new();
    for places in places.chunk_by(|one, other| one.topic == other.topic) {
        let topic = facts::describe(cluster, &places[0].topic).await?;
        for place in places {
            let leader = cluster.leader(topic.leader(place.partition)?)?;
            ends.push((place.clone(), topics::logs(leader, &[(&place.topic, place.partition)]).await.remove(0)?.end));
        }
    }
    let answer = cluster.ask_any(&InitProducerIdRequest::default().with_transactional_id(None)).await?;
    check(answer.error_code, "Write on the topic")?;
    Ok(Publication { writer: answer.producer_id.0, epoch: answer.producer_epoch, ends })
}

/// One destination.
struct Lane {
    /// Forgotten after any error.
    leader: Option<i32>,
    limit: usize,
    /// How many of the writer's records it holds.
    stored: i32,
    /// How many of those are still to be dropped as they are sent again.
    to_drop: usize,
}

pub struct Producer<'a> {
    kafka: &'a mut Kafka,
    publication: Publication,
    lanes: BTreeMap<Place, Lane>,
    /// Where the open batch is going.
    bound_for: Option<Place>,
    batch: OpenBatch,
}

impl<'a> Producer<'a> {
    pub fn new(kafka: &'a mut Kafka, publication: &Publication, is_resumed: bool) -> Result<Self> {
        let mut lanes = BTreeMap::new();
        for ends in publication.ends.chunk_by(|one, other| one.0.topic == other.0.topic) {
            let settings = kafka.persist(async |cluster| Ok(facts::settings(cluster, &ends[0].0.topic).await))?;
            let limit = settings.and_then(|settings| settings.largest_write).unwrap_or(BATCH_BYTES).min(BATCH_BYTES);
            for (place, end) in ends {
                let mut stored = 0;
                if is_resumed {
                    let search =
                        async |cluster: &mut Cluster| count_stored(cluster, place, *end, publication.writer).await;
                    stored = kafka.persist(search).with_context(|| format!("cannot tell what has reached {place}"))?;
                }
                lanes.insert(place.clone(), Lane { leader: None, limit, stored, to_drop: stored as usize });
            }
        }
        Ok(Self { kafka, publication: publication.clone(), lanes, bound_for: None, batch: OpenBatch::default() })
    }

    fn lane(&mut self, place: &Place) -> Result<&mut Lane> {
        self.lanes.get_mut(place).with_context(|| format!("{place} is not among the planned destinations"))
    }

    fn flush(&mut self) -> Result<()> {
        let Some(place) = self.bound_for.as_ref().filter(|_| self.batch.count() > 0) else { return Ok(()) };
        let lane = self.lanes.get_mut(place).expect("records are only queued for a lane");
        let stored =
            lane.stored.checked_add(self.batch.count()).context("a partition takes at most 2^31 records at once")?;
        let batch = self.batch.seal(&self.publication, lane.stored, lane.limit)?;
        let timeout_ms = self.kafka.endpoint.timeout.as_millis().try_into().unwrap_or(i32::MAX);
        let attempt = async |cluster: &mut Cluster| {
            let leader = match lane.leader.take() {
                Some(leader) => leader,
                None => facts::describe(cluster, &place.topic).await?.leader(place.partition)?,
            };
            produce(cluster.leader(leader)?, place, batch.clone(), timeout_ms).await?;
            lane.leader = Some(leader);
            Ok(())
        };
        self.kafka.persist(attempt).with_context(|| format!("cannot publish to {place}"))?;
        lane.stored = stored;
        Ok(())
    }
}

impl Publisher for Producer<'_> {
    fn send(&mut self, place: &Place, records: Messages<'_>) -> Result<()> {
        let lane = self.lane(place)?;
        let (dropped, limit) = (lane.to_drop.min(records.messages.len()), lane.limit);
        lane.to_drop -= dropped;
        if self.bound_for.as_ref() != Some(place) {
            self.flush()?;
            self.bound_for = Some(place.clone());
        }
        for message in &records.messages[dropped..] {
            while !self.batch.add(message, records.headers, limit) {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.flush()
    }
}

async fn produce(leader: &Node, place: &Place, batch: Bytes, timeout_ms: i32) -> Result<(), Unknown> {
    let partition = PartitionProduceData::default().with_index(place.partition).with_records(Some(batch));
    let topic = TopicProduceData::default().with_name(text(&place.topic)).with_partition_data(vec![partition]);
    let request =
        ProduceRequest::default().with_acks(ALL_REPLICAS).with_timeout_ms(timeout_ms).with_topic_data(vec![topic]);
    let answer = leader.call_once(&request).await?;
    let answer = answer.responses.first().and_then(|topic| topic.partition_responses.first());
    let answer = answer.ok_or_else(|| Unknown::new(Cause::Unreadable, "the broker's answer is empty"))?;
    if answer.error_code == ResponseError::DuplicateSequenceNumber.code() {
        return Ok(());
    }
    check(answer.error_code, "Write on the topic").map_err(|unknown| match &answer.error_message {
        Some(detail) => Unknown::new(unknown.cause, format!("{unknown}: {}", detail.as_str())),
        None => unknown,
    })
}

/// How many records `writer` has stored in `place`, all of them at or after offset `from`.
async fn count_stored(cluster: &mut Cluster, place: &Place, from: i64, writer: i64) -> Result<i32, Unknown> {
    let leader = facts::describe(cluster, &place.topic).await?.leader(place.partition)?;
    let (leader, partition) = (cluster.leader(leader)?, (place.topic.as_str(), place.partition));
    let log = topics::logs(leader, &[partition]).await.remove(0)?;
    let (mut offset, mut stored) = (from.max(log.start), 0);
    while offset < log.end {
        let window = Window { partition, offset, bytes: SEARCH_BYTES };
        for batch in fetch::fetch(leader, Isolation::Uncommitted, &[window]).await.remove(0)?.batches() {
            let (batch, _) = batch?;
            if batch.producer_id == writer {
                stored = stored.max(batch.next_sequence());
            }
            offset = batch.end;
        }
        if offset <= window.offset {
            return Err(Unknown::new(Cause::Changing, format!("the broker returns nothing from offset {offset} on")));
        }
    }
    Ok(stored)
}
