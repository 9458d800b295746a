//! Reading and writing one group's positions at its coordinator.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use arrears_core::ops::{Cleared, Place};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{FindCoordinatorRequest, OffsetCommitRequest, OffsetFetchRequest};

use crate::kafka::client::{Cluster, Node, check, text};
use crate::kafka::topics::{Answers, by_topic};

/// The first version of OffsetFetch that can wait for transactions, and the first that lists groups.
const STABLE_FETCH: i16 = 7;
const BATCHED_FETCH: i16 = 8;

/// Each partition's place, error code and offset. The answer's two layouts are different types with the same fields.
macro_rules! rows {
    ($group:expr) => {{
        let group = $group;
        check(group.error_code, "Describe on the group")?;
        let partitions = group.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |one| (topic, one)));
        let rows = partitions.map(|(topic, one)| {
            (
                Place { topic: topic.name.to_string(), partition: one.partition_index },
                one.error_code,
                one.committed_offset,
            )
        });
        rows.collect()
    }};
}

async fn coordinator(cluster: &mut Cluster, group: &str) -> Result<Arc<Node>, Unknown> {
    cluster.metadata(&[]).await?;
    let found = cluster.ask_any(&FindCoordinatorRequest::default().with_key(text(group))).await?;
    check(found.error_code, "Describe on the group")?;
    cluster
        .leader(found.node_id.0)
        .cloned()
        .map_err(|_| Unknown::new(Cause::Changing, "the group's coordinator is down"))
}

/// Every position of the group. One that an open transaction is about to replace counts as changing.
pub async fn positions(cluster: &mut Cluster, group: &str) -> Result<BTreeMap<Place, i64>, Unknown> {
    let coordinator = coordinator(cluster, group).await?;
    let version = coordinator.version::<OffsetFetchRequest>().await?;
    let request = OffsetFetchRequest::default().with_require_stable(version >= STABLE_FETCH);
    let rows: Vec<_> = if version >= BATCHED_FETCH {
        let asked = OffsetFetchRequestGroup::default().with_group_id(text(group)).with_topics(None);
        let answer = coordinator.call(&request.with_groups(vec![asked])).await?.groups.pop();
        rows!(answer.ok_or_else(|| Unknown::new(Cause::Unreadable, "the broker's answer is empty"))?)
    } else {
        rows!(coordinator.call(&request.with_group_id(text(group)).with_topics(None)).await?)
    };
    for (place, code, _) in &rows {
        if *code == ResponseError::UnstableOffsetCommit.code() {
            let reason = format!("a transaction that is still open is about to move its position in {place}");
            return Err(Unknown::new(Cause::Changing, reason));
        }
        check(*code, "Describe on the group and its topics")?;
    }
    Ok(rows.into_iter().filter(|(_, _, offset)| *offset >= 0).map(|(place, _, offset)| (place, offset)).collect())
}

/// Commits as no member, which the coordinator accepts only while the group has none.
pub async fn write(cluster: &mut Cluster, cleared: &Cleared<'_>) -> Result<(), Unknown> {
    let steps: Vec<_> = cleared.steps().collect();
    let partitions = steps.iter().map(|step| {
        let partition = OffsetCommitRequestPartition::default().with_partition_index(step.place.partition);
        (step.place.topic.as_str(), partition.with_committed_offset(step.to))
    });
    let topics = by_topic(partitions).map(|(name, partitions)| {
        OffsetCommitRequestTopic::default().with_name(text(name)).with_partitions(partitions)
    });
    let request = OffsetCommitRequest::default().with_group_id(text(cleared.group())).with_topics(topics.collect());
    let mut answers = Answers::new(steps.iter().map(|step| (step.place.topic.as_str(), step.place.partition)));
    for topic in coordinator(cluster, cleared.group()).await?.call(&request).await?.topics {
        for partition in topic.partitions {
            let outcome = match ResponseError::try_from_code(partition.error_code) {
                Some(ResponseError::UnknownMemberId | ResponseError::RebalanceInProgress) => {
                    Err(Unknown::new(Cause::Unreadable, "a member joined the group at the last moment"))
                }
                _ => check(partition.error_code, "Read on the group and the topic"),
            };
            answers.set(&topic.name, partition.partition_index, outcome);
        }
    }
    answers.finish().into_iter().collect()
}
