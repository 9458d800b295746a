//! How long records and positions are kept. What a broker will not say stays unknown, and spoils nothing else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrears_core::lag::{Group, Log, Retention};
use arrears_core::time::{DAY, MILLISECOND, MINUTE, Micros};
use foldhash::HashMap;
use futures_util::future::join_all;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeLogDirsRequest};

use super::cursors::Topics;
use crate::kafka::client::{Cluster, text};
use crate::kafka::topics::{PartitionRef, TOPIC_RESOURCE};

const BROKER_RESOURCE: i8 = 4;
const TOPIC_KEYS: [&str; 4] = ["cleanup.policy", "retention.ms", "retention.bytes", "remote.storage.enable"];
const OFFSETS_RETENTION: &str = "offsets.retention.minutes";
const PRODUCER_EXPIRY: &str = "producer.id.expiration.ms";

/// Settings change seldom, but raising retention is a remedy whose effect should soon show.
const FRESH: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
struct Settings {
    retention: Retention,
    /// Whether it has a size limit, and all that counts towards that is on the brokers' disks.
    is_sized: bool,
}

/// The settings as last read.
#[derive(Default)]
pub(super) struct Lifetimes {
    read_at: Option<Instant>,
    topics: HashMap<Arc<str>, Option<Settings>>,
    /// The bytes in each partition of the topics that have a size limit.
    sizes: HashMap<String, HashMap<i32, u64>>,
    pub(super) position: Option<Micros>,
}

impl Lifetimes {
    pub(super) async fn refresh(&mut self, cluster: &mut Cluster, topics: &Topics) {
        let is_stale = self.read_at.is_none_or(|at| at.elapsed() > FRESH);
        if is_stale || topics.keys().any(|name| !self.topics.contains_key(name)) {
            self.read_settings(cluster, topics).await;
        }
        self.read_sizes(cluster, topics).await;
    }

    pub(super) fn retention(&self, (topic, index): PartitionRef<'_>, log: &Log) -> Option<Retention> {
        let size = self.sizes.get(topic).and_then(|sizes| sizes.get(&index));
        let bytes_per_offset = size.and_then(|size| size.checked_div(log.end.abs_diff(log.start)));
        self.topics.get(topic)?.map(|settings| Retention { bytes_per_offset, ..settings.retention })
    }

    async fn read_settings(&mut self, cluster: &mut Cluster, topics: &Topics) {
        let resources = topics.keys().map(|name| resource(TOPIC_RESOURCE, name, &TOPIC_KEYS));
        let request = DescribeConfigsRequest::default().with_resources(resources.collect());
        let Ok(response) = cluster.ask_any(&request).await else { return };
        self.topics = topics.keys().map(|name| (name.clone(), None)).collect();
        for result in &response.results {
            if let Some(known) = self.topics.get_mut(result.resource_name.as_str()) {
                *known = settings(result);
            }
        }
        self.position = broker_setting(cluster, topics, OFFSETS_RETENTION, MINUTE).await;
        self.read_at = Some(Instant::now());
    }

    async fn read_sizes(&mut self, cluster: &Cluster, topics: &Topics) {
        self.sizes.clear();
        let sized = self.topics.iter().filter(|(_, settings)| settings.is_some_and(|settings| settings.is_sized));
        let wanted = sized.filter_map(|(name, _)| {
            let indexes = 0..topics.get(name)?.as_ref().ok()?.leaders.len() as i32;
            Some(DescribableLogDirTopic::default().with_topic(text(name)).with_partitions(indexes.collect()))
        });
        let Some(wanted) = Some(wanted.collect::<Vec<_>>()).filter(|wanted| !wanted.is_empty()) else { return };
        let request = DescribeLogDirsRequest::default().with_topics(Some(wanted));
        let answers = join_all(cluster.brokers().map(|broker| broker.call(&request))).await;
        for topic in answers.into_iter().flatten().flat_map(|answer| answer.results).flat_map(|folder| folder.topics) {
            let sizes = self.sizes.entry(topic.name.to_string()).or_default();
            for replica in topic.partitions {
                // A replica that is catching up is smaller than its leader.
                let size = sizes.entry(replica.partition_index).or_default();
                *size = u64::try_from(replica.partition_size).unwrap_or(0).max(*size);
            }
        }
    }
}

/// How long a leader remembers a producer, and with it whether a partition has had transactions.
#[derive(Default)]
pub(super) struct ProducerMemory(Option<(Instant, Micros)>);

impl ProducerMemory {
    /// Overrules the leader's word that offsets are records, in each backlog that is older than it can vouch for.
    pub(super) async fn doubt(&mut self, cluster: &Cluster, topics: &Topics, groups: &mut [Group], now: Micros) {
        for cursor in groups.iter_mut().flat_map(|group| group.cursors.iter_mut().flatten()) {
            let (Ok(log), Some(Ok(sample))) = (&cursor.partition.log, &mut cursor.sample) else { continue };
            if log.dense && sample.dense && sample.read_to < log.end {
                let (age, memory) =
                    (sample.first.and_then(|first| first.arrival.age(now).value()), self.get(cluster, topics).await);
                sample.dense = age.is_some_and(|age| age < memory);
            }
        }
    }

    async fn get(&mut self, cluster: &Cluster, topics: &Topics) -> Micros {
        if let Some((_, memory)) = self.0.filter(|(read_at, _)| read_at.elapsed() < 10 * FRESH) {
            return memory;
        }
        let memory = broker_setting(cluster, topics, PRODUCER_EXPIRY, MILLISECOND).await.unwrap_or(DAY);
        self.0 = Some((Instant::now(), memory));
        memory
    }
}

/// Only a broker itself answers for its settings. Those of one cluster are taken to agree.
async fn broker_setting(cluster: &Cluster, topics: &Topics, key: &str, unit: Micros) -> Option<Micros> {
    let mut leaders = topics.values().flatten().flat_map(|topic| &topic.leaders);
    let (id, broker) = leaders.find_map(|id| Some((id, cluster.leader(*id).ok()?)))?;
    let resources = vec![resource(BROKER_RESOURCE, &id.to_string(), &[key])];
    let response = broker.call(&DescribeConfigsRequest::default().with_resources(resources)).await.ok()?;
    value(response.results.first()?, key)?.parse::<Micros>().ok()?.checked_mul(unit)
}

fn resource(kind: i8, name: &str, keys: &[&str]) -> DescribeConfigsResource {
    DescribeConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(text(name))
        .with_configuration_keys(Some(keys.iter().map(|key| text(key)).collect()))
}

fn settings(topic: &DescribeConfigsResult) -> Option<Settings> {
    // A negative limit is none, and neither limit applies to a topic that is only compacted.
    let deletes = value(topic, "cleanup.policy")?.contains("delete");
    let limit = |key| Some(Some(value(topic, key)?.parse::<i64>().ok()?).filter(|limit| deletes && *limit >= 0));
    let time = limit("retention.ms")?.and_then(|millis| millis.checked_mul(MILLISECOND));
    let bytes = limit("retention.bytes")?.map(i64::unsigned_abs);
    let is_sized = bytes.is_some() && value(topic, "remote.storage.enable") != Some("true");
    Some(Settings { retention: Retention { time, bytes, ..Retention::default() }, is_sized })
}

fn value<'a>(result: &'a DescribeConfigsResult, key: &str) -> Option<&'a str> {
    result.configs.iter().find(|config| config.name.as_str() == key)?.value.as_deref()
}
