//! Reading records from many partitions in one request, as no member of any group.

use arrears_core::lag::{Cause, Unknown};
use bytes::Bytes;
use foldhash::HashSet;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;

use super::batch::{self, Batch};
use super::client::{Node, check, text};
use super::topics::{Answers, Isolation, PartitionRef, by_topic};

/// Where to read in one partition.
#[derive(Debug, Clone, Copy)]
pub struct Window<'a> {
    /// The partition. A request may name each only once.
    pub partition: PartitionRef<'a>,
    /// The answer starts with the batch that holds this offset, or else the next.
    pub offset: i64,
    /// A first batch larger than this comes back only for the first partition that has any data.
    pub bytes: usize,
}

/// What one partition returned.
pub struct Fetched {
    /// The partition's last stable offset when it was read.
    pub stable: i64,
    data: Bytes,
    /// The first offset and the producer of each aborted transaction, the latest first.
    aborted: Vec<(i64, i64)>,
}

impl Fetched {
    fn new(answer: PartitionData) -> Result<Self, Unknown> {
        check(answer.error_code, "Read on the topic")?;
        let listed = answer.aborted_transactions.iter().flatten();
        let mut aborted: Vec<_> = listed.map(|aborted| (aborted.first_offset, aborted.producer_id.0)).collect();
        aborted.sort_unstable_by(|one, other| other.cmp(one));
        Ok(Self { stable: answer.last_stable_offset, data: answer.records.unwrap_or_default(), aborted })
    }

    /// Its size on the wire.
    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    /// Each whole batch, and whether a reader is handed its records: markers and aborted batches are withheld.
    pub fn batches(&self) -> impl Iterator<Item = Result<(Batch<'_>, bool), Unknown>> {
        let mut upcoming = self.aborted.clone();
        let mut aborting = HashSet::default();
        batch::batches(&self.data).map(move |batch| {
            let batch = batch?;
            while let Some((_, producer)) = upcoming.pop_if(|(first_offset, _)| *first_offset < batch.end) {
                aborting.insert(producer);
            }
            if batch.is_marker() {
                aborting.remove(&batch.producer_id);
            }
            let is_aborted = batch.is_transactional() && aborting.contains(&batch.producer_id);
            Ok((batch, !batch.is_marker() && !is_aborted))
        })
    }
}

/// Reads each window from its leader without waiting for new records, and answers in the same order.
pub async fn fetch(leader: &Node, isolation: Isolation, windows: &[Window<'_>]) -> Vec<Result<Fetched, Unknown>> {
    fetch_within(leader, isolation, windows, windows.iter().map(|window| window.bytes).sum()).await
}

/// Whether a fetch failed because the offset is outside the log.
pub fn is_out_of_range(unknown: &Unknown) -> bool {
    check(ResponseError::OffsetOutOfRange.code(), "").as_ref() == Err(unknown)
}

/// [`fetch`], with the windows filled in order until the answer holds `total_bytes`.
pub async fn fetch_within(
    leader: &Node,
    isolation: Isolation,
    windows: &[Window<'_>],
    total_bytes: usize,
) -> Vec<Result<Fetched, Unknown>> {
    let clamped = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX);
    let topics = by_topic(windows.iter().map(|window| {
        let wanted = FetchPartition::default()
            .with_partition(window.partition.1)
            .with_fetch_offset(window.offset)
            .with_partition_max_bytes(clamped(window.bytes));
        (window.partition.0, wanted)
    }));
    let topics =
        topics.map(|(name, partitions)| FetchTopic::default().with_topic(text(name)).with_partitions(partitions));
    let request = FetchRequest::default()
        .with_max_bytes(clamped(total_bytes))
        .with_isolation_level(isolation as i8)
        .with_topics(topics.collect());

    let mut answers = Answers::new(windows.iter().map(|window| window.partition));
    let response = match leader.call(&request).await {
        Ok(response) => response,
        Err(failure) => return answers.or(&failure.into()),
    };
    if let Err(unknown) = check(response.error_code, "Read on the topic") {
        return answers.or(&unknown);
    }
    if response.throttle_time_ms > 0 && response.responses.is_empty() {
        return answers.or(&Unknown::new(Cause::Budget, "this client is over the broker's quota for reading"));
    }
    for topic in response.responses {
        for answer in topic.partitions {
            answers.set(&topic.topic, answer.partition_index, Fetched::new(answer));
        }
    }
    answers.finish()
}
