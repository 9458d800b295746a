//! The committed offsets of many groups at once.

use arrears_core::lag::{Position, Unknown};
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{GroupId, OffsetFetchRequest, TopicName};

use crate::kafka::client::{Failure, Node, check};
use crate::kafka::topics::Answers;

/// The first version of OffsetFetch that takes more than one group, from Kafka 3.0.
const BATCHED: i16 = 8;
const GROUPS_PER_REQUEST: usize = 5_000;
pub(super) const PERMISSION: &str = "Describe on the group and its topics";

/// A group's positions in one topic, each with its partition's index.
pub(super) type TopicPositions = (TopicName, Vec<(i32, Position)>);

type Answer = (GroupId, Result<Vec<TopicPositions>, Unknown>);

/// The two layouts of the answer are different types with the same fields.
macro_rules! positions_in {
    ($group:expr) => {
        check($group.error_code, PERMISSION).map(|()| {
            let topics = $group.topics.into_iter().map(|topic| {
                let partitions = topic.partitions.iter();
                let positions =
                    partitions.map(|one| (one.partition_index, position(one.error_code, one.committed_offset)));
                (topic.name, positions.collect())
            });
            topics.collect()
        })
    };
}

/// Every position of each group, in the same order.
pub(super) async fn read(coordinator: &Node, groups: &[&ListedGroup]) -> Vec<Result<Vec<TopicPositions>, Unknown>> {
    let mut answers = Answers::new(groups.iter().map(|group| (group.group_id.as_str(), 0)));
    let is_batched = match coordinator.version::<OffsetFetchRequest>().await {
        Ok(version) => version >= BATCHED,
        Err(failure) => return answers.or(&failure.into()),
    };
    let mut chunks: Vec<_> = groups.chunks(if is_batched { GROUPS_PER_REQUEST } else { 1 }).collect();
    while let Some(chunk) = chunks.pop() {
        let answered =
            if is_batched { ask_many(coordinator, chunk).await } else { ask_one(coordinator, chunk[0]).await };
        match answered {
            Ok(answered) => answered.into_iter().for_each(|(id, positions)| answers.set(&id, 0, positions)),
            Err(Failure::TooLarge(_)) if chunk.len() > 1 => chunks.extend(chunk.chunks(chunk.len().div_ceil(4))),
            Err(failure) => chunk.iter().for_each(|group| answers.set(&group.group_id, 0, Err(failure.clone().into()))),
        }
    }
    answers.finish()
}

async fn ask_many(coordinator: &Node, groups: &[&ListedGroup]) -> Result<Vec<Answer>, Failure> {
    let all_topics = OffsetFetchRequestGroup::default().with_topics(None);
    let groups = groups.iter().map(|group| all_topics.clone().with_group_id(group.group_id.clone()));
    let response = coordinator.call(&OffsetFetchRequest::default().with_groups(groups.collect())).await?;
    Ok(response.groups.into_iter().map(|group| (group.group_id, positions_in!(group))).collect())
}

async fn ask_one(coordinator: &Node, group: &ListedGroup) -> Result<Vec<Answer>, Failure> {
    let request = OffsetFetchRequest::default().with_group_id(group.group_id.clone()).with_topics(None);
    let response = coordinator.call(&request).await?;
    Ok(vec![(request.group_id, positions_in!(response))])
}

pub(super) fn position(error_code: i16, offset: i64) -> Position {
    match check(error_code, PERMISSION) {
        Err(unknown) => Position::Unknown(unknown),
        Ok(()) if offset < 0 => Position::Absent,
        Ok(()) => Position::At(offset),
    }
}
