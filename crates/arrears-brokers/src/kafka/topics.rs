//! Questions about topics and partitions, each asked of a broker for many at once.

use arrears_core::lag::{Cause, Log, Unknown};
use foldhash::{HashMap, HashSet};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeProducersRequest, ListOffsetsRequest};

use super::client::{Cluster, Node, check, text};

/// A topic's name and a partition's index.
pub type PartitionRef<'a> = (&'a str, i32);

/// Whether a request sees into open transactions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    /// Up to the high watermark.
    Uncommitted = 0,
    /// Up to the last stable offset, with aborted transactions identified.
    Committed = 1,
}

/// The values of a ListOffsets timestamp that ask for the ends of the log.
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;

pub(super) const TOPIC_RESOURCE: i8 = 2;

/// A topic as the cluster's metadata describes it.
#[derive(Debug, Clone)]
pub struct Topic {
    /// Its id, from Kafka 2.8 on.
    pub id: Option<u128>,
    /// The id of each partition's leader, by index. See [`Cluster::leader`].
    pub leaders: Vec<i32>,
}

impl Topic {
    /// The id of one partition's leader, which is negative while it has none.
    pub fn leader(&self, index: i32) -> Result<i32, Unknown> {
        let leader = usize::try_from(index).ok().and_then(|index| self.leaders.get(index));
        leader.copied().ok_or_else(|| Unknown::new(Cause::Unreadable, "the topic has no such partition"))
    }
}

/// Describes each of the named topics, creating none.
pub async fn describe(cluster: &mut Cluster, names: &[&str]) -> Vec<Result<Topic, Unknown>> {
    let mut answers = Answers::new(names.iter().map(|name| (*name, 0)));
    let response = match cluster.metadata(names).await {
        Ok(response) => response,
        Err(unknown) => return answers.or(&unknown),
    };
    for mut topic in response.topics {
        topic.partitions.sort_unstable_by_key(|partition| partition.partition_index);
        let described = check(topic.error_code, "Describe on the topic").map(|()| Topic {
            id: Some(topic.topic_id.as_u128()).filter(|id| *id != 0),
            leaders: topic.partitions.iter().map(|partition| partition.leader_id.0).collect(),
        });
        answers.set(&topic.name.unwrap_or_default(), 0, described);
    }
    answers.finish()
}

/// The extent of each partition, none of them yet known to be dense.
pub async fn logs(leader: &Node, partitions: &[PartitionRef<'_>]) -> Vec<Result<Log, Unknown>> {
    // The end comes first. Read later, it would outrun the stable offset and look like an open transaction.
    let ends = offsets(leader, partitions, LATEST, Isolation::Uncommitted).await;
    let stables = offsets(leader, partitions, LATEST, Isolation::Committed).await;
    let starts = offsets(leader, partitions, EARLIEST, Isolation::Uncommitted).await;
    let logs = ends.into_iter().zip(stables).zip(starts).map(|((end, stable), start)| {
        let end = end?;
        let start = start?.min(end);
        if start < 0 {
            return Err(Unknown::new(Cause::Changing, "the leader does not know the log's extent yet"));
        }
        Ok(Log { start, stable: stable?.clamp(start, end), end, dense: false })
    });
    logs.collect()
}

/// In each partition, the first offset stamped at or after `timestamp_ms`, or -1 if there is none.
pub async fn offsets(
    leader: &Node,
    partitions: &[PartitionRef<'_>],
    timestamp_ms: i64,
    isolation: Isolation,
) -> Vec<Result<i64, Unknown>> {
    let wanted = |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(timestamp_ms);
    let topics = by_topic(partitions.iter().map(|&(topic, index)| (topic, wanted(index))))
        .map(|(name, partitions)| ListOffsetsTopic::default().with_name(text(name)).with_partitions(partitions));
    let request = ListOffsetsRequest::default()
        .with_replica_id((-1).into())
        .with_isolation_level(isolation as i8)
        .with_topics(topics.collect());
    let mut answers = Answers::new(partitions.iter().copied());
    let response = match leader.call(&request).await {
        Ok(response) => response,
        Err(failure) => return answers.or(&failure.into()),
    };
    for topic in response.topics {
        for answer in topic.partitions {
            let offset = check(answer.error_code, "Describe on the topic").map(|()| answer.offset);
            answers.set(&topic.name, answer.partition_index, offset);
        }
    }
    answers.finish()
}

/// For each partition, whether it is known to be neither compacted nor written to in transactions.
pub(super) async fn dense(leader: &Node, partitions: &[PartitionRef<'_>]) -> Vec<bool> {
    let mut names: Vec<_> = partitions.iter().map(|(name, _)| *name).collect();
    names.dedup();
    let uncompacted = uncompacted(leader, &names).await;
    let plain = free_of_transactions(leader, partitions).await;
    partitions.iter().zip(plain).map(|((name, _), is_plain)| is_plain && uncompacted.contains(*name)).collect()
}

/// For each partition, whether its leader vouches that no producer it remembers has used transactions there.
async fn free_of_transactions(leader: &Node, partitions: &[PartitionRef<'_>]) -> Vec<bool> {
    let topics = by_topic(partitions.iter().copied())
        .map(|(name, indexes)| TopicRequest::default().with_name(text(name)).with_partition_indexes(indexes));
    let request = DescribeProducersRequest::default().with_topics(topics.collect());
    let mut answers = Answers::new(partitions.iter().copied());
    for topic in leader.call(&request).await.map(|response| response.topics).unwrap_or_default() {
        for answer in topic.partitions {
            // A producer has a coordinator's epoch once a marker has been written for it.
            let is_free = answer.active_producers.iter().all(|producer| producer.coordinator_epoch < 0);
            answers.set(&topic.name, answer.partition_index, Ok(answer.error_code == 0 && is_free));
        }
    }
    answers.finish().into_iter().map(|answer| answer == Ok(true)).collect()
}

/// Those of the named topics that are known not to be compacted.
async fn uncompacted(broker: &Node, names: &[&str]) -> HashSet<String> {
    let resources = names.iter().map(|name| {
        DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(text(name))
            .with_configuration_keys(Some(vec![text("cleanup.policy")]))
    });
    let request = DescribeConfigsRequest::default().with_resources(resources.collect());
    let results = broker.call(&request).await.map(|response| response.results).unwrap_or_default();
    let uncompacted = results.iter().filter(|topic| {
        let policy = topic.configs.iter().find(|config| config.name.as_str() == "cleanup.policy");
        policy.and_then(|policy| policy.value.as_ref()).is_some_and(|policy| !policy.contains("compact"))
    });
    uncompacted.map(|topic| topic.resource_name.to_string()).collect()
}

/// Gathers neighbouring items of one topic, as requests list them.
pub(super) fn by_topic<'a, T>(items: impl Iterator<Item = (&'a str, T)>) -> impl Iterator<Item = (&'a str, Vec<T>)> {
    let mut topics: Vec<(&str, Vec<T>)> = Vec::new();
    for (topic, item) in items {
        match topics.last_mut() {
            Some((last, items)) if *last == topic => items.push(item),
            _ => topics.push((topic, vec![item])),
        }
    }
    topics.into_iter()
}

/// Puts a broker's answers back into the order of the questions, whatever it reorders, adds or leaves out.
pub(super) struct Answers<'a, T> {
    places: HashMap<PartitionRef<'a>, usize>,
    answers: Vec<Option<Result<T, Unknown>>>,
}

impl<'a, T> Answers<'a, T> {
    pub(super) fn new(asked: impl ExactSizeIterator<Item = PartitionRef<'a>>) -> Self {
        let answers = (0..asked.len()).map(|_| None).collect();
        Self { places: asked.zip(0..).collect(), answers }
    }

    pub(super) fn set(&mut self, topic: &str, index: i32, answer: Result<T, Unknown>) {
        let places: &HashMap<PartitionRef<'_>, usize> = &self.places;
        if let Some(&place) = places.get(&(topic, index)) {
            self.answers[place] = Some(answer);
        }
    }

    pub(super) fn or(self, missing: &Unknown) -> Vec<Result<T, Unknown>> {
        self.answers.into_iter().map(|answer| answer.unwrap_or_else(|| Err(missing.clone()))).collect()
    }

    pub(super) fn finish(self) -> Vec<Result<T, Unknown>> {
        self.or(&Unknown::new(Cause::Unreadable, "the broker left this out of its answer"))
    }
}
