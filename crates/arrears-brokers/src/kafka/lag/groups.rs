//! Finding the groups. Each broker lists those that it coordinates, so no coordinator has to be looked up.

use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use futures_util::future::join_all;
use kafka_protocol::messages::{ListGroupsRequest, MetadataResponse};

use super::members::{self, Described, Protocol};
use super::positions::{self, TopicPositions};
use super::share::{self, Lags};
use crate::Selection;
use crate::kafka::client::{Cluster, Node, check};

const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// What a coordinator says of one group.
pub(super) struct Listed {
    pub(super) name: Arc<str>,
    /// False for the groups through which Kafka Connect and the like elect a leader.
    pub(super) reads_records: bool,
    pub(super) described: Result<Described, Unknown>,
    pub(super) positions: Result<Vec<TopicPositions>, Unknown>,
    /// Only a share group has these.
    pub(super) lags: Option<Lags>,
}

/// The selected groups by name, and the reasons why others may be missing.
pub(super) async fn read(cluster: &mut Cluster, selection: &Selection) -> Result<(Vec<Listed>, Vec<Unknown>), Unknown> {
    let metadata = cluster.metadata(&[OFFSETS_TOPIC]).await?;
    let mut blind_spots: Vec<_> = missing_coordinators(&metadata).into_iter().collect();
    let mut groups = Vec::new();
    for answer in join_all(cluster.brokers().map(|broker| coordinated_by(broker, selection))).await {
        match answer {
            Ok(listed) => groups.extend(listed),
            Err(unknown) => {
                blind_spots
                    .push(Unknown::new(unknown.cause, format!("one broker's groups cannot be listed: {unknown}")));
            }
        }
    }
    // A group that is moving is listed twice, and only its real coordinator has its positions.
    groups.sort_by(|one, other| (&one.name, one.positions.is_err()).cmp(&(&other.name, other.positions.is_err())));
    groups.dedup_by(|later, earlier| later.name == earlier.name);
    Ok((groups, blind_spots))
}

/// A broker that has been down for some seconds leaves the metadata, so nothing else shows that its groups are gone.
fn missing_coordinators(metadata: &MetadataResponse) -> Option<Unknown> {
    let partitions = &metadata.topics.first()?.partitions;
    let leaderless = partitions.iter().filter(|partition| partition.leader_id.0 < 0).count();
    let reason = format!(
        "some groups cannot be listed: no broker is up for {leaderless} of the {} partitions of {OFFSETS_TOPIC}",
        partitions.len()
    );
    (leaderless > 0).then(|| Unknown::new(Cause::Unreachable, reason))
}

async fn coordinated_by(broker: &Node, selection: &Selection) -> Result<Vec<Listed>, Unknown> {
    let mut listing = broker.call(&ListGroupsRequest::default()).await?;
    check(listing.error_code, "Describe on the cluster or the groups")?;
    listing.groups.retain(|group| selection.has_group(&group.group_id));
    let (shared, groups): (Vec<_>, Vec<_>) =
        listing.groups.iter().partition(|group| Protocol::of(group) == Protocol::Share);

    let all: Vec<_> = groups.iter().chain(&shared).copied().collect();
    let described = members::read(broker, &all).await;
    let positions = positions::read(broker, &groups).await.into_iter().map(|positions| (positions, None));
    let floors = share::read(broker, &shared).await.into_iter().map(|answer| match answer {
        Ok((floors, lags)) => (Ok(floors), Some(lags)),
        Err(unknown) => (Err(unknown), None),
    });
    let listed = all.iter().zip(described).zip(positions.chain(floors));
    let listed = listed.map(|((group, described), (positions, lags))| Listed {
        name: group.group_id.as_str().into(),
        reads_records: matches!(group.protocol_type.as_str(), "" | "consumer" | "share" | "streams"),
        described,
        positions,
        lags,
    });
    Ok(listed.collect())
}
