//! Who is in each group and what they hold. Each group protocol has its own request for that.

use arrears_core::lag::{GroupState, Member, Membership, Sharing, Unknown};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, ConsumerProtocolSubscription, DescribeGroupsRequest,
    GroupId, ShareGroupDescribeRequest, StreamsGroupDescribeRequest, TopicName, consumer_group_describe_response,
    describe_groups_response, share_group_describe_response, streams_group_describe_response,
};
use kafka_protocol::protocol::{Decodable, Message, StrBytes};

use crate::kafka::client::{Failure, Node, check};
use crate::kafka::topics::Answers;

/// A group's members, and the partitions that they hold.
pub(super) struct Described {
    pub(super) membership: Membership,
    pub(super) holdings: Vec<Holding>,
}

/// One member's partitions of one topic.
pub(super) struct Holding {
    pub(super) member: usize,
    pub(super) topic: TopicName,
    pub(super) partitions: Vec<i32>,
}

type Answer = (GroupId, i16, Described);

/// Describes each group, in the same order, with one request for each protocol in use.
pub(super) async fn read(coordinator: &Node, groups: &[&ListedGroup]) -> Vec<Result<Described, Unknown>> {
    let mut answers = Answers::new(groups.iter().map(|group| (group.group_id.as_str(), 0)));
    for protocol in [Protocol::Classic, Protocol::Consumer, Protocol::Share, Protocol::Streams] {
        let speakers = groups.iter().filter(|group| Protocol::of(group) == protocol);
        let ids: Vec<_> = speakers.map(|group| group.group_id.clone()).collect();
        if ids.is_empty() {
            continue;
        }
        match protocol.describe(coordinator, ids.clone()).await {
            Ok(described) => described.into_iter().for_each(|(id, code, group)| {
                answers.set(&id, 0, check(code, "Describe on the group and its topics").map(|()| group));
            }),
            Err(failure) => ids.iter().for_each(|id| answers.set(id, 0, Err(failure.clone().into()))),
        }
    }
    answers.finish()
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Classic,
    Consumer,
    Share,
    Streams,
}

impl Protocol {
    /// Brokers that give no type have only classic groups.
    pub(super) fn of(group: &ListedGroup) -> Self {
        match group.group_type.to_lowercase().as_str() {
            "consumer" => Self::Consumer,
            "share" => Self::Share,
            "streams" => Self::Streams,
            _ => Self::Classic,
        }
    }

    async fn describe(self, coordinator: &Node, ids: Vec<GroupId>) -> Result<Vec<Answer>, Failure> {
        Ok(match self {
            Self::Classic => {
                let response = coordinator.call(&DescribeGroupsRequest::default().with_groups(ids)).await?;
                response.groups.into_iter().map(classic).collect()
            }
            Self::Consumer => {
                let response = coordinator.call(&ConsumerGroupDescribeRequest::default().with_group_ids(ids)).await?;
                response.groups.into_iter().map(consumer).collect()
            }
            Self::Share => {
                let response = coordinator.call(&ShareGroupDescribeRequest::default().with_group_ids(ids)).await?;
                response.groups.into_iter().map(share).collect()
            }
            Self::Streams => {
                let response = coordinator.call(&StreamsGroupDescribeRequest::default().with_group_ids(ids)).await?;
                response.groups.into_iter().map(streams).collect()
            }
        })
    }
}

fn classic(group: describe_groups_response::DescribedGroup) -> Answer {
    let mut described = Described::new("classic", &group.group_state, None, &group.protocol_data);
    // Other protocol types give these bytes a meaning of their own.
    let is_consumer = group.protocol_type.as_str() == "consumer";
    // A group that has only ever had commits from outside has no type.
    described.membership.readers_join = !group.protocol_type.is_empty();
    for member in group.members {
        let subscription = embedded::<ConsumerProtocolSubscription>(member.member_metadata).filter(|_| is_consumer);
        let assignment = embedded::<ConsumerProtocolAssignment>(member.member_assignment).filter(|_| is_consumer);
        let generation = subscription.map_or(-1, |subscription| subscription.generation_id);
        let held = assignment.into_iter().flat_map(|assignment| assignment.assigned_partitions);
        described.add(
            new_member([member.member_id, member.client_id, member.client_host], member.group_instance_id, generation),
            held.map(|topic| (topic.topic, topic.partitions)),
        );
    }
    (group.group_id, group.error_code, described)
}

fn consumer(group: consumer_group_describe_response::DescribedGroup) -> Answer {
    let mut described = Described::new("consumer", &group.group_state, Some(group.group_epoch), &group.assignor_name);
    for member in group.members {
        described.add(
            new_member(
                [member.member_id, member.client_id, member.client_host],
                member.instance_id,
                member.member_epoch,
            ),
            member.assignment.topic_partitions.into_iter().map(|topic| (topic.topic_name, topic.partitions)),
        );
    }
    (group.group_id, group.error_code, described)
}

fn share(group: share_group_describe_response::DescribedGroup) -> Answer {
    let mut described =
        Described { membership: Membership::competing("share", Some(Vec::new())), holdings: Vec::new() };
    for member in group.members {
        described.membership.state = GroupState::Stable;
        described.add(
            new_member([member.member_id, member.client_id, member.client_host], None, member.member_epoch),
            member.assignment.topic_partitions.into_iter().map(|topic| (topic.topic_name, topic.partitions)),
        );
    }
    (group.group_id, group.error_code, described)
}

/// A Streams member holds tasks, and a task reads the same partition of each of its subtopology's sources.
fn streams(group: streams_group_describe_response::DescribedGroup) -> Answer {
    let mut described = Described::new("streams", &group.group_state, Some(group.group_epoch), "");
    let subtopologies = group.topology.and_then(|topology| topology.subtopologies).unwrap_or_default();
    for member in group.members {
        let held = member.assignment.active_tasks.iter().flat_map(|tasks| {
            let matching =
                subtopologies.iter().filter(|subtopology| subtopology.subtopology_id == tasks.subtopology_id);
            let sources = matching.flat_map(|subtopology| {
                subtopology
                    .source_topics
                    .iter()
                    .chain(subtopology.repartition_source_topics.iter().map(|topic| &topic.name))
            });
            sources.map(|topic| (topic.clone(), tasks.partitions.clone()))
        });
        described.add(
            new_member(
                [member.member_id, member.client_id, member.client_host],
                member.instance_id,
                member.member_epoch,
            ),
            held,
        );
    }
    (group.group_id, group.error_code, described)
}

impl Described {
    fn new(protocol: &'static str, state: &str, epoch: Option<i32>, assignor: &str) -> Self {
        let state = match state {
            "Empty" | "Dead" => GroupState::Empty,
            "Stable" => GroupState::Stable,
            _ => GroupState::Rebalancing,
        };
        let assignor = Some(assignor.to_owned()).filter(|name| !name.is_empty());
        let sharing = sharing(protocol, assignor.as_deref());
        let membership =
            Membership { protocol, state, epoch, assignor, sharing, readers_join: true, members: Vec::new() };
        Self { membership, holdings: Vec::new() }
    }

    fn add(&mut self, mut member: Member, held: impl Iterator<Item = (TopicName, Vec<i32>)>) {
        let index = self.membership.members.len();
        for (topic, partitions) in held {
            member.holds += partitions.len();
            self.holdings.push(Holding { member: index, topic, partitions });
        }
        self.membership.members.push(member);
    }
}

/// A classic group's assignor is its clients' own code, so only those that Kafka and librdkafka ship are known.
fn sharing(protocol: &str, assignor: Option<&str>) -> Option<Sharing> {
    let stops_everyone = match (protocol, assignor) {
        ("classic", Some("range" | "roundrobin" | "sticky")) => true,
        ("classic", Some("cooperative-sticky" | "stream")) => false,
        ("classic", _) => return None,
        _ => false,
    };
    Some(Sharing::Assigned { stops_everyone, by_topic: assignor == Some("range") })
}

fn new_member([id, client, host]: [StrBytes; 3], instance: Option<StrBytes>, epoch: i32) -> Member {
    Member {
        id: id.to_string(),
        instance: instance.map(|instance| instance.to_string()),
        client: client.to_string(),
        host: host.trim_start_matches('/').to_owned(),
        epoch: Some(epoch).filter(|epoch| *epoch >= 0),
        holds: 0,
    }
}

/// Decodes what a classic member left with the coordinator. A newer version only adds fields at the end.
fn embedded<T: Message + Decodable>(mut bytes: Bytes) -> Option<T> {
    let version = bytes.try_get_i16().ok()?.min(T::VERSIONS.max);
    T::decode(&mut bytes, version).ok()
}
