//! Groups that were listed at the last poll, and are not now.
//!
//! A broker that has just started lists none of its groups, with no error. Nor is one listed that is between two
//! coordinators, or that this client may no longer describe. Only its coordinator can say that a group has gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrears_core::lag::{Cause, Unknown};
use kafka_protocol::messages::{DescribeGroupsRequest, FindCoordinatorRequest, ListGroupsRequest};

use crate::kafka::client::{Cluster, Node, check, text};

const PERMISSION: &str = "Describe on the group";

type Hidden = Vec<(Arc<str>, Unknown)>;

/// Those of the groups that may still exist, each with the reason why it cannot be seen.
pub(super) async fn hidden(cluster: &mut Cluster, unlisted: impl Iterator<Item = &Arc<str>>) -> Hidden {
    let (mut hidden, mut by_coordinator) = (Hidden::new(), BTreeMap::<_, Vec<_>>::new());
    for name in unlisted {
        match coordinator(cluster, name).await {
            Ok(id) => by_coordinator.entry(id).or_default().push(name.clone()),
            Err(unknown) => hidden.push((name.clone(), unknown)),
        }
    }
    for (id, names) in by_coordinator {
        match async { hidden_at(cluster.leader(id)?, &names).await }.await {
            Ok(some) => hidden.extend(some),
            Err(unknown) => hidden.extend(names.into_iter().map(|name| (name, unknown.clone()))),
        }
    }
    hidden
}

async fn coordinator(cluster: &mut Cluster, name: &str) -> Result<i32, Unknown> {
    let found = cluster.ask_any(&FindCoordinatorRequest::default().with_key(text(name))).await?;
    check(found.error_code, PERMISSION).map(|()| found.node_id.0)
}

async fn hidden_at(coordinator: &Node, names: &[Arc<str>]) -> Result<Hidden, Unknown> {
    // This fails until the coordinator has loaded a group's state. After that, its list can be trusted.
    let request = DescribeGroupsRequest::default().with_groups(names.iter().map(|name| text(name)).collect());
    coordinator.call(&request).await?.groups.iter().try_for_each(|group| check(group.error_code, PERMISSION))?;
    let listing = coordinator.call(&ListGroupsRequest::default()).await?;
    check(listing.error_code, PERMISSION)?;
    let back = listing.groups.iter().filter_map(|group| names.iter().find(|name| ***name == **group.group_id));
    let moving = Unknown::new(Cause::Changing, "its coordinator changed while the groups were listed");
    Ok(back.map(|name| (name.clone(), moving.clone())).collect())
}
