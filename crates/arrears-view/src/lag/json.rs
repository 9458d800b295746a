//! Lag readings as JSON. A figure that is unknown is `null`, with the reason beside it.

use arrears_core::lag::{Cause, Figure, GroupReading, Member, Membership, Reading, Report, State, Tally, Unknown};
use arrears_core::time::Micros;
use arrears_core::words;
use serde::Serialize;

use super::{basis_name, group_state_name};
use crate::json::Millis;

/// The JSON form of a [`Report`].
#[derive(Serialize)]
pub struct LagJson<'a> {
    taken_at: String,
    groups: Vec<GroupJson<'a>>,
    blind_spots: Vec<UnknownJson<'a>>,
}

impl<'a> LagJson<'a> {
    /// Borrows a report's figures.
    pub fn new(report: &'a Report<'a>) -> Self {
        Self {
            taken_at: words::instant(report.snapshot.taken_at),
            groups: report.groups.iter().map(|group| GroupJson::new(group, |_, partition| partition)).collect(),
            blind_spots: report.snapshot.blind_spots.iter().map(UnknownJson::new).collect(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct GroupJson<'a, P = PartitionJson<'a>> {
    name: &'a str,
    protocol: Option<&'static str>,
    state: &'static str,
    unread: Option<u64>,
    unread_basis: &'static str,
    unread_lacking: usize,
    lost: Option<u64>,
    lost_basis: &'static str,
    max_age_ms: Option<Millis>,
    max_age_basis: &'static str,
    max_age_lacking: usize,
    #[serde(flatten)]
    in_flight: Option<InFlightJson>,
    worst: Option<PlaceJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown: Option<UnknownJson<'a>>,
    members: Option<Vec<MemberJson<'a>>>,
    abandoned_topics: Vec<&'a str>,
    partitions: Vec<P>,
}

impl<'a, P> GroupJson<'a, P> {
    /// `extend` is given each partition with its place in the reading.
    pub(super) fn new(group: &'a GroupReading<'a>, extend: impl Fn(usize, PartitionJson<'a>) -> P) -> Self {
        let partitions = group.partitions.iter().map(|reading| PartitionJson::new(group, reading));
        let membership = group.group.membership.as_ref();
        Self {
            name: &group.group.name,
            protocol: membership.ok().map(|membership| membership.protocol),
            state: membership
                .ok()
                .filter(|known| known.listed().is_some())
                .map_or("unknown", |known| group_state_name(known.state)),
            unread: group.unread.figure.value(),
            unread_basis: basis_name(&group.unread.figure),
            unread_lacking: group.unread.lacking,
            lost: group.lost.figure.value(),
            lost_basis: basis_name(&group.lost.figure),
            max_age_ms: group.max_age.figure.value().map(Millis),
            max_age_basis: basis_name(&group.max_age.figure),
            max_age_lacking: group.max_age.lacking,
            in_flight: group.in_flight.as_ref().map(|held| InFlightJson::new(&held.count.figure, &held.max_age.figure)),
            worst: group.worst().map(PlaceJson::new),
            unknown: group.max_age.figure.unknown().or(membership.err()).map(UnknownJson::new),
            members: membership
                .ok()
                .and_then(Membership::listed)
                .map(|members| members.iter().map(MemberJson::new).collect()),
            abandoned_topics: group.abandoned_topics(),
            partitions: partitions.enumerate().map(|(place, partition)| extend(place, partition)).collect(),
        }
    }
}

#[derive(Serialize)]
struct InFlightJson {
    in_flight: Option<u64>,
    in_flight_basis: &'static str,
    in_flight_age_ms: Option<Millis>,
    in_flight_age_basis: &'static str,
}

impl InFlightJson {
    fn new(count: &Figure<u64>, age: &Figure<Micros>) -> Self {
        Self {
            in_flight: count.value(),
            in_flight_basis: basis_name(count),
            in_flight_age_ms: age.value().map(Millis),
            in_flight_age_basis: basis_name(age),
        }
    }
}

#[derive(Serialize)]
struct TallyJson<'a> {
    oldest_in_flight: Option<&'a str>,
    in_flight_limit: Option<u64>,
    most_delivered: Option<RedeliveryJson<'a>>,
}

#[derive(Serialize)]
struct RedeliveryJson<'a> {
    record: &'a str,
    deliveries: u64,
}

impl<'a> TallyJson<'a> {
    fn new(tally: &'a Tally) -> Self {
        let worst = tally.redelivery.as_ref();
        Self {
            oldest_in_flight: tally.oldest_in_flight.as_deref(),
            in_flight_limit: tally.window.map(|window| window.records),
            most_delivered: worst.map(|worst| RedeliveryJson { record: &worst.record, deliveries: worst.deliveries }),
        }
    }
}

#[derive(Serialize)]
pub(super) struct PlaceJson<'a> {
    topic: &'a str,
    partition: i32,
}

impl<'a> PlaceJson<'a> {
    pub(super) fn new(reading: &Reading<'a>) -> Self {
        Self { topic: &reading.cursor.partition.topic, partition: reading.cursor.partition.index }
    }
}

#[derive(Serialize)]
pub(super) struct PartitionJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    state: &'static str,
    position: Option<i64>,
    start: Option<i64>,
    stable: Option<i64>,
    end: Option<i64>,
    first_unread: Option<i64>,
    unread: Option<u64>,
    unread_basis: &'static str,
    lost: Option<u64>,
    lost_basis: &'static str,
    age_ms: Option<Millis>,
    age_basis: &'static str,
    #[serde(flatten)]
    in_flight: Option<InFlightJson>,
    #[serde(flatten)]
    tally: Option<TallyJson<'a>>,
    owner: Option<MemberJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown: Option<UnknownJson<'a>>,
}

impl<'a> PartitionJson<'a> {
    fn new(group: &GroupReading<'a>, reading: &'a Reading<'a>) -> Self {
        let log = reading.cursor.partition.log.as_ref().ok();
        Self {
            place: PlaceJson::new(reading),
            state: state_name(reading.state),
            position: reading.cursor.position.offset(),
            start: log.map(|log| log.start),
            stable: log.map(|log| log.stable),
            end: log.map(|log| log.end),
            first_unread: reading.first().map(|first| first.offset),
            unread: reading.unread.value(),
            unread_basis: basis_name(&reading.unread),
            lost: reading.lost.value(),
            lost_basis: basis_name(&reading.lost),
            age_ms: reading.age.value().map(Millis),
            age_basis: basis_name(&reading.age),
            in_flight: reading.in_flight.as_ref().map(|held| InFlightJson::new(&held.count, &held.age)),
            tally: reading.cursor.tally.as_deref().map(TallyJson::new),
            owner: group.owner(reading).map(MemberJson::new),
            unknown: reading.ages().find_map(Figure::unknown).map(UnknownJson::new),
        }
    }
}

fn state_name(state: State) -> &'static str {
    match state {
        State::CaughtUp => "caught_up",
        State::Behind => "behind",
        State::OpenTransaction => "open_transaction",
        State::NoPosition => "no_position",
        State::BeforeStart => "before_start",
        State::PastEnd => "past_end",
        State::Unknown => "unknown",
    }
}

#[derive(Serialize)]
struct MemberJson<'a> {
    id: &'a str,
    instance: Option<&'a str>,
    client: &'a str,
    host: &'a str,
}

impl<'a> MemberJson<'a> {
    fn new(member: &'a Member) -> Self {
        Self { id: &member.id, instance: member.instance.as_deref(), client: &member.client, host: &member.host }
    }
}

#[derive(Serialize)]
pub(super) struct UnknownJson<'a> {
    cause: &'static str,
    message: &'a str,
}

impl<'a> UnknownJson<'a> {
    pub(super) fn new(unknown: &'a Unknown) -> Self {
        let cause = match unknown.cause {
            Cause::Unreachable => "unreachable",
            Cause::Denied => "denied",
            Cause::Changing => "changing",
            Cause::Budget => "budget",
            Cause::Unstamped => "unstamped",
            Cause::NoPosition => "no_position",
            Cause::Unreadable => "unreadable",
        };
        Self { cause, message: &unknown.reason }
    }
}
