//! Share groups, whose members compete for records and acknowledge each one.
//!
//! Their stored position is only a floor. Much that is above it may be settled, and it trails by the last write even
//! once all is. The broker's own lag counts what is not settled.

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

/// A partition's floor, and the broker's count of the offsets from there on that are not settled.
#[derive(Clone, Copy)]
pub(super) struct Lag {
    floor: i64,
    unsettled: i64,
}

/// By topic and index. Brokers give them from Kafka 4.2 on.
pub(super) type Lags = foldhash::HashMap<String, foldhash::HashMap<i32, Lag>>;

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
        let known = partitions().filter(|one| one.error_code == 0 && one.start_offset >= 0 && one.lag >= 0);
        let lags = known.map(|one| (one.partition_index, Lag { floor: one.start_offset, unsettled: one.lag }));
        ((topic.topic_name.clone(), floors.collect()), (topic.topic_name.to_string(), lags.collect()))
    });
    each.unzip()
}

/// Moves each position up to where it would be if records were settled in order, for the age to be read there.
pub(super) fn place(group: &mut Group, lags: &Lags) {
    for cursor in group.cursors.iter_mut().flatten() {
        if let (Some(Lag { floor, unsettled }), Ok(log)) = (lag_of(cursor, lags), &cursor.partition.log) {
            cursor.position = Position::At(floor.max(log.end - unsettled));
        }
    }
}

/// Gives a tally to each cursor that has been placed and sampled.
pub(super) fn tally(group: &mut Group, lags: &Lags, now: Micros) {
    let members = group.membership.as_ref().ok().map(|membership| membership.members.len());
    for cursor in group.cursors.iter_mut().flatten() {
        // Several members may be assigned one partition, and none holds it.
        let count = cursor.owner.take().map_or(members.map(|_| 0), |_| members);
        let readers = Readership { count, ..Readership::default() };
        cursor.tally = Some(Box::new(Tally { readers, ..tally_of(cursor, lag_of(cursor, lags), now) }));
    }
}

fn lag_of(cursor: &Cursor, lags: &Lags) -> Option<Lag> {
    lags.get(&*cursor.partition.topic)?.get(&cursor.partition.index).copied()
}

fn tally_of(cursor: &Cursor, lag: Option<Lag>, now: Micros) -> Tally {
    let Reading { unread, lost, age, .. } = Reading::new(cursor, now);
    let Some(Lag { floor, unsettled }) = lag else {
        let waiting = match unread.value() {
            Some(1..) => Records { count: unread.at_most(), age: age.at_most() },
            _ => Records { count: unread, age },
        };
        let overrun = if lost.value() == Some(0) { lost } else { lost.at_most() };
        return Tally { overrun, ..Tally::new(&DIALECT, waiting) };
    };
    let age = match age {
        Figure::Known(age @ 1.., Basis::Exact) if cursor.position != Position::At(floor) => {
            Figure::Known(age, Basis::Estimated)
        }
        age => age,
    };
    // The end of the log is read later than the lag, and the difference would pass for work.
    let arrived = Some(floor.saturating_add(unsettled).unsigned_abs());
    let shortfall = cursor.position.offset().map_or(0, |position| position.abs_diff(floor));
    let counters = Counters { arrived, shortfall, ..Counters::default() };
    Tally { overrun: lost, counters, ..Tally::new(&DIALECT, Records { count: unread, age }) }
}
