//! Setting each group's positions and holdings against the logs that they point into.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrears_core::lag::{Cause, Cursor, Group, Log, Partition, Position, Unknown};
use foldhash::{HashMap, HashSet};
use futures_util::future::join_all;

use super::groups::Listed;
use super::lifetimes::Lifetimes;
use crate::Selection;
use crate::kafka::client::{Cluster, Node};
use crate::kafka::topics::{self, PartitionRef, Topic};

/// The topics that the groups read, by name.
pub(super) type Topics = HashMap<Arc<str>, Result<Topic, Unknown>>;

/// One group's position and owner in each partition.
type Places<'a> = BTreeMap<PartitionRef<'a>, (Position, Option<usize>)>;

/// A partition, and the lowest offset that any group still needs from it.
type Needed<'a> = (PartitionRef<'a>, i64);

/// Gives each group a cursor, not yet sampled, in every partition of the topics that it reads.
pub(super) async fn place(
    cluster: &mut Cluster,
    listed: Vec<Listed>,
    selection: &Selection,
    mut lifetimes: Option<&mut Lifetimes>,
) -> (Vec<Group>, Topics) {
    let mut places: Vec<_> = listed.iter().map(|group| places_of(group, selection)).collect();
    let names: HashSet<_> = places.iter().flat_map(Places::keys).map(|(topic, _)| *topic).collect();
    let names: Vec<_> = names.into_iter().collect();
    let described = topics::describe(cluster, &names).await;
    let topics: Topics = names.into_iter().map(Arc::from).zip(described).collect();
    places.iter_mut().for_each(|places| complete(places, &topics));

    if let Some(lifetimes) = &mut lifetimes {
        lifetimes.refresh(cluster, &topics).await;
    }
    let partitions = partitions(cluster, &topics, &places, lifetimes.as_deref()).await;
    let cursors = places.into_iter().map(|places| {
        let cursor = |(key, (position, owner))| Cursor {
            partition: partitions[&key].clone(),
            position,
            owner,
            sample: None,
            tally: None,
        };
        places.into_iter().map(cursor).collect()
    });
    let cursors: Vec<Vec<_>> = cursors.collect();
    let groups = listed.into_iter().zip(cursors).filter_map(|(listed, cursors)| group(listed, cursors, selection));
    (groups.collect(), topics)
}

/// The union of what a group has committed and what its members hold.
fn places_of<'a>(group: &'a Listed, selection: &Selection) -> Places<'a> {
    let mut places = Places::new();
    let Ok(positions) = &group.positions else { return places };
    for (topic, positions) in positions.iter().filter(|(topic, _)| selection.has_topic(topic)) {
        places.extend(positions.iter().map(|(index, position)| ((topic.as_str(), *index), (position.clone(), None))));
    }
    let holdings = group.described.iter().flat_map(|described| &described.holdings);
    for holding in holdings.filter(|holding| selection.has_topic(&holding.topic)) {
        for index in &holding.partitions {
            places.entry((holding.topic.as_str(), *index)).or_insert((Position::Absent, None)).1 = Some(holding.member);
        }
    }
    places
}

/// Adds the partitions in which the group has never committed, and settles what a missing position means.
fn complete(places: &mut Places<'_>, topics: &Topics) {
    let mut names: Vec<_> = places.keys().map(|(topic, _)| *topic).collect();
    names.dedup();
    for name in names {
        for index in 0..topics[name].as_ref().map_or(0, |topic| topic.leaders.len()) {
            places.entry((name, index as i32)).or_insert((Position::Absent, None));
        }
    }
    places.retain(|&(name, index), (position, _)| match (&topics[name], &position) {
        // Kafka leaves a denied topic's positions out of its answer.
        (Err(unknown), Position::Absent) => {
            *position = Position::Unknown(unknown.clone());
            true
        }
        // A Streams task may span topics of which some have fewer partitions.
        (Ok(topic), Position::Absent) => topic.leader(index).is_ok(),
        _ => true,
    });
}

/// Reads each partition once, however many groups point into it.
async fn partitions<'a>(
    cluster: &Cluster,
    topics: &Topics,
    places: &[Places<'a>],
    lifetimes: Option<&Lifetimes>,
) -> HashMap<PartitionRef<'a>, Arc<Partition>> {
    let mut needed: Vec<Needed> =
        places.iter().flatten().map(|(key, (position, _))| (*key, position.offset().unwrap_or(0))).collect();
    needed.sort_unstable();
    needed.dedup_by_key(|(key, _)| *key);
    let led = by_leader(cluster, topics, needed, |(key, _)| *key).map(|(leader, needed)| async move {
        let logs = match leader {
            Ok(leader) => logs(leader, &needed).await,
            Err(unknown) => vec![Err(unknown); needed.len()],
        };
        needed.into_iter().zip(logs)
    });
    let partitions = join_all(led).await.into_iter().flatten().filter_map(|(((name, index), _), log)| {
        let (topic, described) = topics.get_key_value(name)?;
        let topic_id = described.as_ref().ok().and_then(|topic| topic.id);
        let retention = lifetimes.zip(log.as_ref().ok()).and_then(|(known, log)| known.retention((name, index), log));
        Some(((name, index), Arc::new(Partition { topic: topic.clone(), topic_id, index, log, retention })))
    });
    partitions.collect()
}

/// Shares `items` out by the leader of their partition, keeping their order.
pub(super) fn by_leader<'c, 'p, T>(
    cluster: &'c Cluster,
    topics: &Topics,
    items: Vec<T>,
    partition: impl Fn(&T) -> PartitionRef<'p>,
) -> std::vec::IntoIter<(Result<&'c Node, Unknown>, Vec<T>)> {
    let mut shares: HashMap<i32, Vec<T>> = HashMap::default();
    let mut all = Vec::new();
    for item in items {
        let (name, index) = partition(&item);
        match topics[name].as_ref().map_err(Unknown::clone).and_then(|topic| topic.leader(index)) {
            Ok(leader) => shares.entry(leader).or_default().push(item),
            Err(unknown) => all.push((Err(unknown), vec![item])),
        }
    }
    all.extend(shares.into_iter().map(|(leader, items)| (cluster.leader(leader).map(|node| &**node), items)));
    all.into_iter()
}

/// The extent of each partition and, where a group is behind, whether offsets can be counted as records.
async fn logs(leader: &Node, needed: &[Needed<'_>]) -> Vec<Result<Log, Unknown>> {
    let keys: Vec<_> = needed.iter().map(|(key, _)| *key).collect();
    let mut logs = topics::logs(leader, &keys).await;
    let behind = logs.iter_mut().zip(needed).filter_map(|(log, (key, lowest))| {
        log.as_mut().ok().filter(|log| *lowest < log.end && log.stable == log.end).map(|log| (log, *key))
    });
    let (behind, keys): (Vec<_>, Vec<_>) = behind.unzip();
    if !keys.is_empty() {
        behind.into_iter().zip(topics::dense(leader, &keys).await).for_each(|(log, dense)| log.dense = dense);
    }
    logs
}

fn group(listed: Listed, cursors: Vec<Cursor>, selection: &Selection) -> Option<Group> {
    let cursors = match listed.positions {
        Ok(_) if !cursors.is_empty() => Ok(cursors),
        _ if !listed.reads_records => return None,
        Ok(_) if !selection.topics.is_empty() => return None,
        Ok(_) => {
            let reason = "no position is visible: it has committed none, or this client lacks Describe on its topics";
            Err(Unknown::new(Cause::NoPosition, reason))
        }
        Err(unknown) => Err(unknown),
    };
    Some(Group { name: listed.name, membership: listed.described.map(|described| described.membership), cursors })
}
