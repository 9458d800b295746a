//! Whether more members would help, and how many.

use super::{Finding, Verdict};
use crate::lag::history::GRAIN;
use crate::lag::{GroupHistory, GroupReading, GroupState, Mark, Sharing};
use crate::time::{HOUR, Micros, seconds};

/// A group's members against its work.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Capacity {
    /// How many members it has.
    pub members: usize,
    /// How many of them hold no partition.
    pub idle: usize,
    /// The most that can have work, where partitions or a setting limit them.
    pub ceiling: Option<usize>,
    /// The offsets a second that a member handles when it has a backlog.
    pub member_rate: Option<f64>,
    /// The members that would outpace arrival, which may be above the ceiling. Only a slow group has a figure.
    pub needed: Option<usize>,
    /// The partitions, by place in the reading, that get more than their siblings and than one member handles.
    pub hot: Vec<usize>,
    /// Whether some partition that is falling behind would gain from another member.
    pub can_grow: bool,
    /// Members that were added in vain.
    pub wall: Option<Wall>,
}

/// Members were added and had work, and drain did not rise: consistent with a limit in something that they share.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wall {
    /// Members before and after.
    pub members: (usize, usize),
    /// Offsets a second before and after.
    pub drain: (f64, f64),
}

impl Capacity {
    pub(super) fn new(group: &GroupReading<'_>, findings: &[Finding], history: &GroupHistory) -> Option<Self> {
        let membership = group.group.membership.as_ref().ok().filter(|membership| !membership.members.is_empty())?;
        let tallies = || group.partitions.iter().filter_map(|reading| reading.cursor.tally.as_deref());
        // A broker may go on listing readers that are long gone.
        let at_work = tallies().filter(|tally| !tally.dialect.is_partitioned).filter_map(|tally| tally.readers.count);
        let members = at_work.max().filter(|count| *count > 0).unwrap_or(membership.members.len());
        let sharing = history.roster.sharing;
        let is_competing = sharing == Some(Sharing::Competing);
        let is_settled = membership.state == GroupState::Stable && !is_competing;
        let idle = membership.members.iter().filter(|member| is_settled && member.holds == 0).count();
        let held = membership.members.iter().map(|member| member.holds).sum();
        let mut capacity = Self { members, idle, ceiling: ceiling(group, sharing, held), ..Self::default() };
        capacity.can_grow = capacity.ceiling.is_none_or(|ceiling| members < ceiling)
            && !tallies().any(|tally| tally.full_window().is_some_and(|window| !window.is_per_reader));

        let slow = || (0..findings.len()).filter(|place| findings[*place].verdict() == Verdict::Slow);
        if findings.iter().map(Finding::verdict).max() != Some(Verdict::Slow) {
            return Some(capacity);
        }
        let rate = member_rate(group, findings).map(|rate| {
            if is_competing { rate / members.min(capacity.ceiling.unwrap_or(members)) as f64 } else { rate }
        });
        let Some(rate) = rate.filter(|rate| *rate > 0.0) else { return Some(capacity) };
        let arrival = |place: usize| findings[place].rates.map_or(0.0, |rates| rates.arrival);
        let total: f64 = (0..findings.len()).map(arrival).sum();
        let is_too_much = |place: &usize| !is_competing && arrival(*place) > rate;
        let siblings = |place: usize| (total - arrival(place)) / (findings.len() - 1).max(1) as f64;
        capacity.hot = slow()
            .filter(is_too_much)
            .filter(|place| findings.len() > 1 && arrival(*place) > 1.5 * siblings(*place))
            .collect();
        capacity.wall = wall(history);
        capacity.can_grow &= capacity.wall.is_none() && !slow().all(|place| is_too_much(&place));
        // A hot partition takes one member, however much it gets.
        let spread = total - capacity.hot.iter().map(|place| arrival(*place)).sum::<f64>();
        let needed = capacity.hot.len().saturating_add((spread / rate).ceil() as usize);
        capacity.needed =
            Some(needed.max(members + usize::from(capacity.can_grow))).filter(|_| capacity.wall.is_none());
        capacity.member_rate = Some(rate);
        Some(capacity)
    }

    /// The members worth running: more than now only for a slow group that would gain, and never above the ceiling.
    pub fn target(&self) -> usize {
        let needed = self.needed.filter(|_| self.can_grow);
        needed.map_or(self.members, |needed| needed.min(self.ceiling.unwrap_or(usize::MAX)))
    }
}

/// `held` counts partitions in topics that were not selected too.
fn ceiling(group: &GroupReading<'_>, sharing: Option<Sharing>, held: usize) -> Option<usize> {
    let topics = group.partitions.chunk_by(|one, other| one.cursor.partition.topic == other.cursor.partition.topic);
    let abandoned = group.abandoned_topics();
    let widths = topics.filter(|topic| !abandoned.contains(&&*topic[0].cursor.partition.topic)).map(<[_]>::len);
    let ceiling = match sharing {
        Some(Sharing::Competing) => {
            group.partitions.iter().find_map(|reading| reading.cursor.tally.as_ref()?.readers.only_one).map(|_| 1)
        }
        Some(Sharing::Assigned { by_topic: true, .. }) => widths.max(),
        _ => Some(widths.sum::<usize>().max(held)),
    };
    ceiling.filter(|ceiling| *ceiling > 0)
}

/// The mean drain of the members that are falling behind, over all that they hold. Only those show their limit.
fn member_rate(group: &GroupReading<'_>, findings: &[Finding]) -> Option<f64> {
    let owned = || group.partitions.iter().map(|reading| reading.cursor.owner).zip(findings);
    let slow = owned().filter(|(_, finding)| finding.verdict() == Verdict::Slow);
    let mut owners: Vec<_> = slow.map(|(owner, _)| owner).collect();
    owners.sort_unstable();
    owners.dedup();
    let theirs = owned().filter(|(owner, _)| owners.binary_search(owner).is_ok());
    let drain: f64 = theirs.filter_map(|(_, finding)| finding.rates).map(|rates| rates.drain).sum();
    let is_hidden = group.group.membership.as_ref().is_ok_and(|membership| membership.state != GroupState::Stable);
    (!is_hidden).then(|| drain / owners.len() as f64)
}

/// Compares drain at the present number of members with drain at the last smaller number that lasted.
fn wall(history: &GroupHistory) -> Option<Wall> {
    let rhythm = history.rhythm.period()?;
    let now = history.marks().last()?.at;
    let spells = history.marks().chunk_by(|one, other| (one.members, one.busy) == (other.members, other.busy));
    let mut plateaus = spells.rev().filter_map(|marks| Plateau::new(marks, rhythm));
    let after = plateaus.next().filter(|after| after.last.at == now)?;
    let before = plateaus.find(|before| before.last.members != after.last.members)?;
    let (old, new) = (before.last, after.last);
    if old.members >= new.members || old.busy == 0 || now - old.at > 6 * HOUR {
        return None;
    }
    // The members that kept up before add to drain without being busy, so the smaller gain is the one to expect.
    let expected = (new.busy as f64 / old.busy as f64).min(new.members as f64 / old.members as f64) - 1.0;
    let gain = after.drain / before.drain - 1.0;
    let is_wall = expected > 0.0 && gain < expected / 4.0 && gain + before.error + after.error < expected;
    is_wall.then_some(Wall { members: (old.members, new.members), drain: (before.drain, after.drain) })
}

/// A spell with the same members at work.
struct Plateau {
    last: Mark,
    drain: f64,
    /// The share by which uncommitted work at its ends could have moved `drain`.
    error: f64,
}

impl Plateau {
    fn new(marks: &[Mark], rhythm: Micros) -> Option<Self> {
        let last = *marks.last()?;
        // New members take a moment to start.
        let first = marks.iter().find(|mark| mark.at - marks[0].at >= rhythm)?;
        let span = Some(last.at - first.at).filter(|span| *span >= GRAIN.max(3 * rhythm))?;
        let drain = last.work.since(first.work).done as f64 / seconds(span);
        Some(Self { last, drain, error: rhythm as f64 / span as f64 })
    }
}
