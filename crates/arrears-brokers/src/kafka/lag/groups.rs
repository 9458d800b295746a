//! Finding the groups. Each broker lists those that it coordinates, so no coordinator has to be looked up.

use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use foldhash::HashSet;
use futures_util::future::join_all;
use kafka_protocol::messages::{ListGroupsRequest, MetadataResponse};

use super::absence;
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

impl Listed {
    fn hidden(name: Arc<str>, unknown: Unknown) -> Self {
        Self { name, reads_records: true, described: Err(unknown.clone()), positions: Err(unknown), lags: None }
    }
}

/// The selected groups by name, and the reasons why others may be missing. `seen` has those of the last poll.
pub(super) async fn read(
    cluster: &mut Cluster,
    selection: &Selection,
    seen: &[Arc<str>],
) -> Result<(Vec<Listed>, Vec<Unknown>), Unknown> {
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
    if blind_spots.is_empty() {
        let listed: HashSet<_> = groups.iter().map(|group| &group.name).collect();
        let hidden = absence::hidden(cluster, seen.iter().filter(|name| !listed.contains(name))).await;
        groups.extend(hidden.into_iter().map(|(name, unknown)| Listed::hidden(name, unknown)));
    }
    Ok((once_each(groups), blind_spots))
}

/// A group that is moving is listed twice, and only its real coordinator has its positions.
fn once_each(mut groups: Vec<Listed>) -> Vec<Listed> {
    groups.sort_by(|one, other| (&one.name, one.positions.is_err()).cmp(&(&other.name, other.positions.is_err())));
    groups.dedup_by(|later, earlier| later.name == earlier.name);
    groups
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_that_two_brokers_list_is_kept_once_as_its_coordinator_has_it() {
        let stale = |name: &str| Listed::hidden(name.into(), Unknown::new(Cause::Changing, "NotCoordinator"));
        let real = |name: &str| Listed { positions: Ok(Vec::new()), ..stale(name) };
        let groups = once_each(vec![stale("b"), real("a"), real("b"), stale("a")]);
        let kept: Vec<_> = groups.iter().map(|group| (&*group.name, group.positions.is_ok())).collect();
        assert_eq!(kept, [("a", true), ("b", true)]);
    }
}
