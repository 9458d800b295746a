//! Who comes and goes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::event::Events;
use super::rhythm::{Longest, Spell};
use super::{Change, Departure, Track};
use crate::lag::{GroupState, Member, Membership, Sharing};
use crate::time::{MINUTE, Micros, SECOND};

/// Brokers allow no shorter session by default, so a member that goes sooner after a commit has said goodbye.
const SHORTEST_SESSION: Micros = 6 * SECOND;

/// Sessions last 45 s by default, and progress deadlines five minutes.
const LONGEST_SESSION: Micros = 90 * SECOND;

/// How long a first departure waits for a second.
const LONGEST_CYCLE: Micros = 30 * MINUTE;

const MOST_CYCLES: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Seat {
    label: String,
    /// `None` if it was there at the first poll.
    joined_at: Option<Micros>,
}

/// A departure by a member that joined after the last such. A rolling restart has only one; a loop has many.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::lag) struct Cycle {
    pub(in crate::lag) at: Micros,
    /// [`Roster::unsettled`] at that time.
    pub(in crate::lag) unsettled: Micros,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::lag) struct Roster {
    seats: BTreeMap<String, Seat>,
    seen_at: Option<Micros>,
    epoch: Option<i32>,
    /// When a member last left, unless it did so cleanly.
    evicted_at: Option<Micros>,
    /// The last way of sharing that was shown, since a rebalance may hide it.
    pub(in crate::lag) sharing: Option<Sharing>,
    /// The last poll at which members came, went or were rebalancing.
    pub(in crate::lag) changed_at: Option<Micros>,
    /// The first poll of the present spell without members.
    pub(in crate::lag) empty_since: Option<Micros>,
    /// The first poll of the present rebalance.
    pub(in crate::lag) rebalancing_since: Option<Micros>,
    /// Earlier spells without members.
    pub(in crate::lag) absences: Longest,
    /// All the time spent rebalancing or without members.
    pub(in crate::lag) unsettled: Micros,
    /// The latest run of cycles, oldest first.
    pub(in crate::lag) cycles: Vec<Cycle>,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.seats.len()
    }

    pub(super) fn instants(&mut self) -> impl Iterator<Item = &mut Micros> {
        let Self { seen_at, evicted_at, changed_at, empty_since, rebalancing_since, .. } = self;
        let own = [seen_at, evicted_at, changed_at, empty_since, rebalancing_since].into_iter();
        let optional = own.chain(self.seats.values_mut().map(|seat| &mut seat.joined_at)).flatten();
        optional.chain(self.cycles.iter_mut().map(|cycle| &mut cycle.at)).chain(self.absences.instants())
    }

    /// Whether a member that is gone may still commit. Where groups have an epoch, an empty one accepts that.
    pub(super) fn may_commit_late(&self, now: Micros) -> bool {
        // The watch may have begun just after an eviction.
        let may_have_missed_it =
            self.changed_at.is_none() && self.empty_since.is_some_and(|since| now - since < MINUTE);
        self.epoch.is_some() && (may_have_missed_it || self.evicted_at.is_some_and(|at| now - at < LONGEST_CYCLE))
    }

    /// Adds a poll. `tracks` and `rhythm` are still as the poll before left them.
    pub(super) fn record(
        &mut self,
        membership: &Membership,
        now: Micros,
        (tracks, rhythm): (&[Track], Option<Micros>),
        events: &mut Events,
    ) {
        self.sharing = membership.sharing.or(self.sharing);
        self.end_stale_run(now);
        let mut gone = std::mem::take(&mut self.seats);
        let mut joined = Vec::new();
        for member in &membership.members {
            let (id, seat) = gone.remove_entry(&member.id).unwrap_or_else(|| {
                joined.extend(self.seen_at.map(|_| label(member)));
                (member.id.clone(), Seat { label: label(member), joined_at: self.seen_at.map(|_| now) })
            });
            self.seats.insert(id, seat);
        }
        let changes = gone.len() + joined.len();
        for (id, seat) in gone {
            let silence = tracks.iter().filter(|track| track.owner.as_ref() == Some(&id)).filter_map(silence).min();
            let is_repeat = self.count_cycle(seat.joined_at, now);
            let cause = departure(silence, rhythm, now - self.seen_at.unwrap_or(now), is_repeat);
            self.evicted_at = (cause != Departure::Clean).then_some(now);
            events.push(now, Change::Left { member: Some(seat.label), cause });
        }
        joined.into_iter().for_each(|member| events.push(now, Change::Joined { member }));

        // A member that keeps its id can leave and return between polls. Only the epoch shows it, by rising twice.
        let rises = membership.epoch.zip(self.epoch).map_or(0, |(new, old)| i64::from(new) - i64::from(old));
        if changes == 0 && rises >= 2 {
            self.count_cycle(Some(now), now);
            events.push(now, Change::Left { member: None, cause: Departure::NotObservable });
        }
        if changes > 0 || rises > 0 || membership.state == GroupState::Rebalancing {
            self.changed_at = Some(now);
        }
        self.epoch = membership.epoch;
        self.time_the_state(membership.state, now);
    }

    /// Counts a departure if it starts a run or adds to one, and says whether it added to one.
    fn count_cycle(&mut self, joined_at: Option<Micros>, now: Micros) -> bool {
        let last = self.cycles.last().map(|cycle| cycle.at);
        let earlier = self.cycles.iter().map(|cycle| cycle.at).rfind(|at| *at < now);
        let is_repeat = earlier.is_some() && joined_at >= earlier;
        if self.sharing != Some(Sharing::Competing) && (last.is_none() || is_repeat) && last != Some(now) {
            if self.cycles.len() >= MOST_CYCLES {
                self.cycles.remove(0);
            }
            self.cycles.push(Cycle { at: now, unsettled: self.unsettled });
        }
        is_repeat
    }

    fn end_stale_run(&mut self, now: Micros) {
        let longest = self.cycles.windows(2).map(|pair| pair[1].at - pair[0].at).max();
        let patience = longest.map_or(LONGEST_CYCLE, |longest| 2 * longest + 20 * SECOND);
        if self.cycles.last().is_some_and(|last| now - last.at > patience) {
            self.cycles.clear();
        }
    }

    fn time_the_state(&mut self, state: GroupState, now: Micros) {
        if state != GroupState::Stable {
            self.unsettled += now - self.seen_at.unwrap_or(now);
        }
        self.rebalancing_since = (state == GroupState::Rebalancing).then(|| self.rebalancing_since.unwrap_or(now));
        if self.seats.is_empty() {
            self.empty_since.get_or_insert(now);
        } else if let Some(began) = self.empty_since.take() {
            self.absences.add(Spell { began, ended: now });
        }
        self.seen_at = Some(now);
    }
}

fn label(member: &Member) -> String {
    let name = member.instance.as_ref().unwrap_or(&member.client);
    if member.host.is_empty() { name.clone() } else { format!("{name} on {}", member.host) }
}

/// How long a track's owner had done nothing with work in hand. With no work, its silence says nothing.
fn silence(track: &Track) -> Option<Micros> {
    let seen = track.seen?;
    (seen.is_waiting || track.moved_at == Some(seen.at)).then_some(track.held)
}

/// The cause that fits a member's silence before it went. `unseen` is the time in which it went.
fn departure(silence: Option<Micros>, rhythm: Option<Micros>, unseen: Micros, is_repeat: bool) -> Departure {
    let Some(silence) = silence else { return Departure::NotObservable };
    let is_unusual = rhythm.is_some_and(|rhythm| silence > 2 * rhythm);
    match silence {
        _ if is_repeat && silence > 0 && (is_unusual || rhythm.is_none()) => Departure::MissedDeadline,
        LONGEST_SESSION.. if is_unusual => Departure::MissedDeadline,
        SHORTEST_SESSION.. if is_unusual => Departure::MissedHeartbeat,
        _ if rhythm.is_some() && !is_unusual && silence + unseen < SHORTEST_SESSION => Departure::Clean,
        _ => Departure::NotObservable,
    }
}
