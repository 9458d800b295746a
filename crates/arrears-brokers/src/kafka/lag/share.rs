//! Share groups, whose members compete for records and acknowledge each one.
//!
//! Their position is only a floor: all below it is settled, and so may be much that is above. The broker's own lag
//! counts what is not.

use arrears_core::lag::{
    Basis, Counters, Cursor, Dialect, Figure, Group, Position, Readership, Reading, Records, Tally, Unknown,
};
use arrears_core::time::Micros;
use kafka_protocol::messages::DescribeShareGroupOffsetsRequest;
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_protocol::messages::describe_share_group_offsets_response::DescribeShareGroupOffsetsResponseGroup;
use kafka_protocol::messages::list_groups_response::ListedGroup;

use super::positions::{PERMISSION, TopicPositions, position};
use crate::kafka::client::{Node, check};
use crate::kafka::topics::Answers;

const DIALECT: Dialect = Dialect {
    is_partitioned: true,
    can_set_aside: false,
    limit_deliveries: "Have the reader reject a record that it cannot handle, once it has kept a copy.",
    deadline: "share.record.lock.duration.ms",
    retention: "the topic's retention",
};

/// The broker's count of unsettled records in each partition, by topic and index, from Kafka 4.2 on.
pub(super) type Lags = foldhash::HashMap<String, foldhash::HashMap<i32, u64>>;

/// The floors and the lags of each group, in the same order.
pub(super) async fn read(
    coordinator: &Node,
    groups: &[&ListedGroup],
) -> Vec<Result<(Vec<TopicPositions>, Lags), Unknown>> {
    if groups.is_empty() {
        return Vec::new();
    }
    let mut answers = Answers::new(groups.iter().map(|group| (group.group_id.as_str(), 0)));
    let all_topics = DescribeShareGroupOffsetsRequestGroup::default().with_topics(None);
    let wanted = groups.iter().map(|group| all_topics.clone().with_group_id(group.group_id.clone()));
    match coordinator.call(&DescribeShareGroupOffsetsRequest::default().with_groups(wanted.collect())).await {
        Ok(response) => {
            for group in &response.groups {
                answers.set(&group.group_id, 0, check(group.error_code, PERMISSION).map(|()| places(group)));
            }
            answers.finish()
        }
        Err(failure) => answers.or(&failure.into()),
    }
}

fn places(group: &DescribeShareGroupOffsetsResponseGroup) -> (Vec<TopicPositions>, Lags) {
    let each = group.topics.iter().map(|topic| {
        let partitions = || topic.partitions.iter();
        let floors = partitions().map(|one| (one.partition_index, position(one.error_code, one.start_offset)));
        let lags = partitions().filter_map(|one| Some((one.partition_index, u64::try_from(one.lag).ok()?)));
        ((topic.topic_name.clone(), floors.collect()), (topic.topic_name.to_string(), lags.collect()))
    });
    each.unzip()
}

/// Gives a tally to each cursor of a share group that has been sampled.
pub(super) fn tally(group: &mut Group, lags: &Lags, now: Micros) {
    let members = group.membership.as_ref().ok().map(|membership| membership.members.len());
    for cursor in group.cursors.iter_mut().flatten() {
        let lag = lags.get(&*cursor.partition.topic).and_then(|lags| lags.get(&cursor.partition.index));
        // Several members may be assigned one partition, and none holds it.
        let readers =
            Readership { count: cursor.owner.take().map_or(members.map(|_| 0), |_| members), ..Readership::default() };
        cursor.tally = Some(Box::new(Tally { readers, ..tally_of(cursor, lag.copied(), now) }));
    }
}

fn tally_of(cursor: &Cursor, lag: Option<u64>, now: Micros) -> Tally {
    let Reading { unread, lost, age, .. } = Reading::new(cursor, now);
    let (Position::At(floor), Figure::Known(above, basis)) = (&cursor.position, &unread) else {
        return Tally { overrun: lost, ..Tally::new(&DIALECT, Records { count: unread, age }) };
    };
    let overrun = lost.value().unwrap_or(0);
    let count = match lag {
        _ if *above == 0 => unread.clone(),
        // The broker goes on counting deleted records, of which some may have been settled.
        Some(lag) if overrun > 0 => Figure::Known(lag.min(*above), Basis::AtMost),
        Some(lag) => Figure::Known(lag.min(*above), *basis),
        None => Figure::Known(*above, Basis::AtMost),
    };
    // The end of the log is read later than the lag, and the difference would pass for work.
    let arrived = count.value().map(|count| floor.unsigned_abs() + overrun + count);
    let age = if count.value() == Some(0) { Figure::Known(0, Basis::Exact) } else { age };
    let counters = Counters { arrived, ..Counters::default() };
    Tally { overrun: lost, counters, ..Tally::new(&DIALECT, Records { count, age }) }
}
