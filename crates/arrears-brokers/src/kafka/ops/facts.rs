//! What a plan rests on.

use std::collections::BTreeMap;

use arrears_core::lag::{Cause, GroupState, Log, Membership, Unknown};
use arrears_core::ops::{GroupFacts, Place, Settings, TopicFacts};
use arrears_core::time::{MILLISECOND, Micros};
use arrears_core::words::printable;
use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;

use crate::kafka::client::{Cluster, text};
use crate::kafka::topics::{self, Isolation, Topic};

const TOPIC_RESOURCE: i8 = 2;

pub fn group(name: &str, membership: &Membership, positions: BTreeMap<Place, i64>) -> GroupFacts {
    GroupFacts {
        name: name.to_owned(),
        at: jiff::Timestamp::now().as_microsecond(),
        members: membership.members.iter().map(|member| format!("{} on {}", member.client, member.host)).collect(),
        is_empty: membership.state == GroupState::Empty && membership.members.is_empty(),
        positions,
        ..GroupFacts::default()
    }
}

pub async fn describe(cluster: &mut Cluster, name: &str) -> Result<Topic, Unknown> {
    let described = topics::describe(cluster, &[name]).await.remove(0);
    described.map_err(|unknown| Unknown::new(unknown.cause, format!("topic '{}': {unknown}", printable(name))))
}

pub async fn topics(cluster: &mut Cluster, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>, Unknown> {
    let mut found = BTreeMap::new();
    for &name in names {
        let topic = describe(cluster, name).await?;
        let facts = TopicFacts {
            id: topic.id.map(|id| format!("{id:032x}")),
            logs: logs(cluster, name, &topic).await,
            settings: settings(cluster, name).await,
            readers: BTreeMap::new(),
        };
        if let Some(unknown) =
            facts.logs.iter().filter_map(|log| log.as_ref().err()).find(|unknown| unknown.cause == Cause::Changing)
        {
            return Err(unknown.clone());
        }
        found.insert(name.to_owned(), facts);
    }
    Ok(found)
}

/// The extent of each partition. One whose leader is down does not hide the others.
pub async fn logs(cluster: &Cluster, name: &str, topic: &Topic) -> Vec<Result<Log, Unknown>> {
    let mut by_leader = BTreeMap::<_, Vec<_>>::new();
    (0..).zip(&topic.leaders).for_each(|(index, leader)| by_leader.entry(*leader).or_default().push((name, index)));
    let mut found = BTreeMap::new();
    for (leader, partitions) in by_leader {
        let indexes = partitions.iter().map(|(_, index)| *index);
        match cluster.leader(leader) {
            Ok(leader) => {
                let logs =
                    topics::logs(leader, &partitions).await.into_iter().zip(topics::dense(leader, &partitions).await);
                found.extend(indexes.zip(logs.map(|(log, dense)| log.map(|log| Log { dense, ..log }))));
            }
            Err(unknown) => found.extend(indexes.map(|index| (index, Err(unknown.clone())))),
        }
    }
    found.into_values().collect()
}

pub async fn settings(cluster: &mut Cluster, topic: &str) -> Option<Settings> {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(text(topic))
        .with_configuration_keys(None);
    let answer = cluster.ask_any(&DescribeConfigsRequest::default().with_resources(vec![resource])).await.ok()?;
    let configs = &answer.results.first()?.configs;
    let value = |key: &str| Some(configs.iter().find(|config| config.name.as_str() == key)?.value.as_ref()?.as_str());
    let cleanup = value("cleanup.policy")?;
    let retention_ms = value("retention.ms").and_then(|ms| ms.parse::<i64>().ok());
    Some(Settings {
        retention: retention_ms
            .filter(|ms| *ms >= 0 && cleanup.contains("delete"))
            .and_then(|ms| ms.checked_mul(MILLISECOND)),
        is_compacted: cleanup.contains("compact"),
        restamps: value("message.timestamp.type") == Some("LogAppendTime"),
        room: None,
        largest_write: value("max.message.bytes").and_then(|bytes| bytes.parse().ok()),
    })
}

pub async fn offsets_at(cluster: &mut Cluster, places: &[Place], time: Micros) -> Result<Vec<Option<i64>>, Unknown> {
    // Negative times have other meanings on the wire.
    let millis = (time.max(0) + MILLISECOND - 1) / MILLISECOND;
    let mut found = Vec::new();
    for places in places.chunk_by(|one, other| one.topic == other.topic) {
        let topic = describe(cluster, &places[0].topic).await?;
        for place in places {
            let leader = cluster.leader(topic.leader(place.partition)?)?;
            let asked = [(place.topic.as_str(), place.partition)];
            let offset = topics::offsets(leader, &asked, millis, Isolation::Committed).await.remove(0)?;
            found.push(Some(offset).filter(|offset| *offset >= 0));
        }
    }
    Ok(found)
}
