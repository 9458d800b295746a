//! Readings summed by group and ranked.

use std::cmp::Reverse;

use super::diagnosis::correct;
use super::{Basis, Figure, Group, GroupState, History, Member, Reading, Snapshot, Total};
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
        Self::with_history(snapshot, &History::default())
    }

    /// The same, with the ages and the losses that only a history can tell. It must have recorded `snapshot` last.
    pub fn with_history(snapshot: &'a Snapshot, history: &History) -> Self {
        let now = snapshot.taken_at;
        let read = |group: &'a Group| {
            let history = history.group(&group.name);
            let readings = group.cursors.iter().flatten().map(|cursor| {
                let mut reading = Reading::new(cursor, now);
                if let Some((history, track)) = history.zip(history.and_then(|all| all.track(&cursor.partition))) {
                    correct(&mut reading, track, history, now);
                }
                reading
            });
            GroupReading::of(group, readings.collect())
        };
        let mut groups: Vec<_> = snapshot.groups.iter().map(read).collect();
        groups.sort_by_key(|group| Reverse(urgency(group.oldest(), &group.max_age.figure, &group.unread.figure)));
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
    /// What is in flight, where the broker tells it from what is unread.
    pub in_flight: Option<InFlight>,
}

/// A group's records that were handed out and not yet acknowledged.
#[derive(Debug, Clone)]
pub struct InFlight {
    /// Their sum.
    pub count: Total<u64>,
    /// The age of the oldest.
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
        let held = || partitions.iter().filter_map(|reading| reading.in_flight.as_ref());
        let in_flight = held().next().map(|_| InFlight {
            count: sum(held().map(|records| &records.count)),
            max_age: greatest(held().map(|records| &records.age)),
        });
        Self { group, partitions, unread, lost, max_age, in_flight }
    }

    /// The greatest age that is known, of a record that is unread or in flight.
    pub fn oldest(&self) -> Option<Micros> {
        self.max_age.figure.value().max(self.in_flight.as_ref().and_then(|held| held.max_age.figure.value()))
    }

    /// The partition with the oldest unread record or, where no age is known, with the most unread records.
    pub fn worst(&self) -> Option<&Reading<'a>> {
        let candidates = self.partitions.iter().filter(|reading| reading.outstanding() != Some(0));
        candidates.min_by_key(|reading| Reverse(urgency(reading.oldest(), &reading.age, &reading.unread)))
    }

    /// The member that holds a reading's partition.
    pub fn owner(&self, reading: &Reading<'_>) -> Option<&'a Member> {
        self.group.membership.as_ref().ok()?.members.get(reading.cursor.owner?)
    }

    /// The topics in which the group has positions, though its settled members hold no part of them.
    pub fn abandoned_topics(&self) -> Vec<&'a str> {
        let is_settled = self.group.membership.as_ref().is_ok_and(|membership| membership.state == GroupState::Stable);
        let Some(cursors) = self.group.cursors.as_ref().ok().filter(|_| is_settled && !self.group.is_tallied()) else {
            return Vec::new();
        };
        cursors
            .chunk_by(|one, other| one.partition.topic == other.partition.topic)
            .filter(|topic| topic.iter().all(|cursor| cursor.owner.is_none()))
            .map(|topic| &*topic[0].partition.topic)
            .collect()
    }

    /// How the group stands against an age limit.
    pub fn standing(&self, limit: Micros) -> Standing {
        let each = self.partitions.iter().flat_map(Reading::ages).map(|age| match *age {
            Figure::Known(age, Basis::AtLeast) if age <= limit => Standing::Unsure,
            Figure::Known(age, _) if age <= limit => Standing::Within,
            Figure::Known(_, Basis::AtMost) | Figure::Unknown(_) => Standing::Unsure,
            Figure::Known(..) => Standing::Past,
        });
        each.max().unwrap_or(Standing::Unsure)
    }
}

/// A sort key in which an unknown age comes below every real wait and above none at all.
fn urgency(oldest: Option<Micros>, age: &Figure<Micros>, unread: &Figure<u64>) -> (Micros, bool, Option<u64>) {
    (oldest.unwrap_or(0), age.value().is_none(), unread.value())
}

fn sum<'a>(parts: impl Iterator<Item = &'a Figure<u64>> + Clone) -> Total<u64> {
    let basis = parts.clone().fold(Basis::Exact, |all, part| match *part {
        Figure::Known(_, basis) if all == Basis::Exact => basis,
        Figure::Known(_, basis) if basis != Basis::Exact && basis != all => Basis::Estimated,
        _ => all,
    });
    let value = parts.clone().filter_map(Figure::value).fold(0, u64::saturating_add);
    Total::new(value, basis, parts)
}

fn greatest<'a>(parts: impl Iterator<Item = &'a Figure<Micros>> + Clone) -> Total<Micros> {
    match parts.clone().max_by_key(|part| part.value()) {
        Some(&Figure::Known(value, basis)) => Total::new(value, basis, parts),
        _ => Total::new(0, Basis::Exact, parts),
    }
}
