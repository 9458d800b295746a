//! Readings summed by group and ranked.

use std::cmp::Reverse;

use super::{Basis, Figure, Group, GroupState, Member, Reading, Snapshot, Total};
use crate::time::Micros;

/// Every group of a snapshot, the oldest unread record first.
#[derive(Debug, Clone)]
pub struct Report<'a> {
    /// The inputs.
    pub snapshot: &'a Snapshot,
    /// Groups that are behind, by age; then those of unknown age; then those with nothing to read.
    pub groups: Vec<GroupReading<'a>>,
}

/// How ages stand against a limit, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Every age is known to be within it.
    Within,
    /// None is known to be past it, but one may be.
    Unsure,
    /// An age is past it.
    Past,
}

impl<'a> Report<'a> {
    /// Works out every figure of a snapshot.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut groups: Vec<_> =
            snapshot.groups.iter().map(|group| GroupReading::new(group, snapshot.taken_at)).collect();
        groups.sort_by_key(|group| Reverse(urgency(&group.max_age.figure, &group.unread.figure)));
        Self { snapshot, groups }
    }

    /// How the whole cluster stands against an age limit.
    pub fn standing(&self, limit: Micros) -> Standing {
        let unlisted = if self.snapshot.blind_spots.is_empty() { Standing::Within } else { Standing::Unsure };
        self.groups.iter().map(|group| group.standing(limit)).fold(unlisted, Standing::max)
    }
}

/// One group's figures, and the readings that they come from.
#[derive(Debug, Clone)]
pub struct GroupReading<'a> {
    /// The inputs.
    pub group: &'a Group,
    /// A reading for each cursor, in the same order.
    pub partitions: Vec<Reading<'a>>,
    /// The sum of the unread records.
    pub unread: Total<u64>,
    /// The sum of the lost records.
    pub lost: Total<u64>,
    /// The greatest age.
    pub max_age: Total<Micros>,
}

impl<'a> GroupReading<'a> {
    /// Works out one group's figures as of `now`.
    pub fn new(group: &'a Group, now: Micros) -> Self {
        Self::of(group, group.cursors.iter().flatten().map(|cursor| Reading::new(cursor, now)).collect())
    }

    /// Sums a reading of each of the group's cursors.
    pub(super) fn of(group: &'a Group, partitions: Vec<Reading<'a>>) -> Self {
        let (unread, lost, max_age) = match &group.cursors {
            Err(unknown) => (Total::unknown(unknown), Total::unknown(unknown), Total::unknown(unknown)),
            Ok(_) => (
                sum(partitions.iter().map(|reading| &reading.unread)),
                sum(partitions.iter().map(|reading| &reading.lost)),
                greatest(partitions.iter().map(|reading| &reading.age)),
            ),
        };
        Self { group, partitions, unread, lost, max_age }
    }

    /// The partition with the oldest unread record or, where no age is known, with the most unread records.
    pub fn worst(&self) -> Option<&Reading<'a>> {
        let candidates = self.partitions.iter().filter(|reading| reading.unread.value() != Some(0));
        candidates.min_by_key(|reading| Reverse(urgency(&reading.age, &reading.unread)))
    }

    /// The member that holds a reading's partition.
    pub fn owner(&self, reading: &Reading<'_>) -> Option<&'a Member> {
        self.group.membership.as_ref().ok()?.members.get(reading.cursor.owner?)
    }

    /// The topics in which the group has positions, though its settled members hold no part of them.
    pub fn abandoned_topics(&self) -> Vec<&'a str> {
        let is_settled = self.group.membership.as_ref().is_ok_and(|membership| membership.state == GroupState::Stable);
        let Some(cursors) = self.group.cursors.as_ref().ok().filter(|_| is_settled) else { return Vec::new() };
        cursors
            .chunk_by(|one, other| one.partition.topic == other.partition.topic)
            .filter(|topic| topic.iter().all(|cursor| cursor.owner.is_none()))
            .map(|topic| &*topic[0].partition.topic)
            .collect()
    }

    /// How the group stands against an age limit.
    pub fn standing(&self, limit: Micros) -> Standing {
        let each = self.partitions.iter().map(|reading| match reading.age {
            Figure::Known(age, _) if age <= limit => Standing::Within,
            Figure::Known(_, Basis::AtMost) | Figure::Unknown(_) => Standing::Unsure,
            Figure::Known(..) => Standing::Past,
        });
        each.max().unwrap_or(Standing::Unsure)
    }
}

/// A sort key in which an unknown age comes below every real wait and above none at all.
fn urgency(age: &Figure<Micros>, unread: &Figure<u64>) -> (Micros, bool, Option<u64>) {
    (age.value().unwrap_or(0), age.value().is_none(), unread.value())
}

fn sum<'a>(parts: impl Iterator<Item = &'a Figure<u64>> + Clone) -> Total<u64> {
    let is_bound = parts.clone().any(|part| matches!(part, Figure::Known(_, Basis::AtMost)));
    let value = parts.clone().filter_map(Figure::value).fold(0, u64::saturating_add);
    Total::new(value, if is_bound { Basis::AtMost } else { Basis::Exact }, parts)
}

fn greatest<'a>(parts: impl Iterator<Item = &'a Figure<Micros>> + Clone) -> Total<Micros> {
    match parts.clone().max_by_key(|part| part.value()) {
        Some(&Figure::Known(value, basis)) => Total::new(value, basis, parts),
        _ => Total::new(0, Basis::Exact, parts),
    }
}
