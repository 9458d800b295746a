//! One group's history: a mark for each poll that is kept, and a track for each partition.

use serde::{Deserialize, Serialize};

use super::event::Events;
use super::jump::Mover;
use super::rhythm::{Rhythm, Spell};
use super::roster::Roster;
use super::track::{Commit, Poll};
use super::{Change, Event, REMEMBERED, Track, Work};
use crate::lag::{Cause, Group, GroupReading, GroupState, Partition, Position, Reading, Sharing, State};
use crate::time::{DAY, Micros, SECOND};

/// How many polls are kept. They lie further apart the older they are.
pub(super) const MOST_MARKS: usize = 80;

/// How far back they reach.
const REACH: Micros = DAY;

/// A group at one poll.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// When.
    pub at: Micros,
    /// Its unread records, if known.
    pub unread: Option<u64>,
    /// The age of the oldest, if known.
    pub age: Option<Micros>,
    /// How many members it had.
    pub members: usize,
    /// How many of them held a partition that was behind.
    pub busy: usize,
    /// Totals since the history began.
    pub work: Work,
}

/// What has been seen of one group.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupHistory {
    pub(super) listed_at: Micros,
    vanished_at: Option<Micros>,
    marks: Vec<Mark>,
    /// By topic and index.
    tracks: Vec<Track>,
    events: Events,
    work: Work,
    pub(in crate::lag) roster: Roster,
    pub(in crate::lag) rhythm: Rhythm,
    /// How many polls have shown a position to move while there were no members, since there last were any.
    pub(in crate::lag) memberless_moves: u32,
    /// Whether a position has ever been at the end of its log.
    has_reached_an_end: bool,
    /// How many times a position has come to rest one short of the end.
    rests_one_short: u32,
}

impl GroupHistory {
    /// The longest time between commits that is normal for it, once enough have been seen.
    pub fn commit_rhythm(&self) -> Option<Micros> {
        self.rhythm.period()
    }

    /// The polls that are kept, oldest first.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// The latest events, oldest first.
    pub fn events(&self) -> &[Event] {
        &self.events.0
    }

    /// Whether any of them concerns records, and not members.
    pub fn has_jumped(&self) -> bool {
        self.events().iter().any(|event| matches!(event.change, Change::Jumped { .. }))
    }

    /// Totals since the history began.
    pub fn work(&self) -> Work {
        self.work
    }

    /// When the broker stopped listing the group, if it has.
    pub fn vanished_at(&self) -> Option<Micros> {
        self.vanished_at
    }

    /// Whether its reader seems to commit the last offset that it handled, where the next is meant.
    pub(in crate::lag) fn commits_one_short(&self) -> bool {
        !self.has_reached_an_end && self.rests_one_short >= 3
    }

    pub(in crate::lag) fn track(&self, partition: &Partition) -> Option<&Track> {
        self.find(partition).ok().map(|place| &self.tracks[place])
    }

    fn find(&self, partition: &Partition) -> Result<usize, usize> {
        self.tracks.binary_search_by(|track| (&*track.topic, track.index).cmp(&(&partition.topic, partition.index)))
    }

    pub(super) fn instants(&mut self) -> impl Iterator<Item = &mut Micros> {
        let own = [&mut self.listed_at].into_iter().chain(&mut self.vanished_at);
        own.chain(self.marks.iter_mut().map(|mark| &mut mark.at))
            .chain(self.events.0.iter_mut().map(|event| &mut event.at))
            .chain(self.tracks.iter_mut().flat_map(Track::instants))
            .chain(self.roster.instants())
            .chain(self.rhythm.pauses.instants())
    }

    pub(super) fn miss(&mut self) {
        self.tracks.iter_mut().for_each(|track| track.is_blind = true);
    }

    /// Keeps only what is needed should the group come back.
    pub(super) fn vanish(&mut self, now: Micros) {
        if self.vanished_at.is_none() {
            (self.vanished_at, self.marks) = (Some(now), Vec::new());
            for track in &mut self.tracks {
                track.vanish(now, &mut self.events, &mut self.work);
                track.cells = Vec::new();
            }
        }
    }

    /// Adds a poll. Unless that `is_complete`, a stream that it lacks may only be hidden.
    pub(super) fn record(&mut self, group: &Group, now: Micros, is_complete: bool) {
        if now < self.listed_at {
            // The clock was set back, so every time held here is on another scale.
            *self = Self { work: self.work, ..Self::default() };
        } else if now == self.listed_at && !self.marks.is_empty() {
            return;
        }
        let (was_empty, previous) = (self.roster.empty_since.is_some(), self.listed_at);
        (self.listed_at, self.vanished_at) = (now, None);
        if let Ok(membership) = &group.membership {
            self.roster.record(membership, now, (&self.tracks, self.rhythm.period()), &mut self.events);
        }
        let is_calm = self.roster.changed_at.is_none_or(|at| at < previous);
        let is_memberless = was_empty && self.roster.empty_since.is_some() && self.roster.changed_at != Some(now);
        let mover = match &group.membership {
            Ok(_) if is_memberless && self.memberless_moves == 0 && self.roster.may_commit_late(now) => Mover::Evicted,
            Ok(membership) if is_memberless && self.memberless_moves == 0 && membership.readers_join => Mover::Nobody,
            Ok(_) if is_memberless && self.memberless_moves == 0 => Mover::Unseen,
            _ => Mover::Reader,
        };

        let (reading, before) = (GroupReading::new(group, now), self.work);
        self.look_at_ends(&reading);
        let commits = self.record_tracks(&reading, mover, now);
        self.record_unread_tracks(group, now, is_complete);
        self.learn_rhythm(&commits, is_calm, now);
        if self.roster.len() > 0 {
            self.memberless_moves = 0;
        } else if is_memberless && (self.work.done, self.work.skipped) != (before.done, before.skipped) {
            self.memberless_moves = self.memberless_moves.saturating_add(1);
        }
        self.mark(&reading, now);
    }

    fn look_at_ends(&mut self, group: &GroupReading<'_>) {
        let placed = || group.partitions.iter().filter(|reading| reading.cursor.position.offset() > Some(0));
        let offsets_left = |reading: &Reading<'_>| reading.cursor.unread_offsets().map(|left| left.end - left.start);
        self.has_reached_an_end |= placed().any(|reading| offsets_left(reading) == Some(0));
        if self.has_reached_an_end || self.roster.len() == 0 || group.group.is_tallied() {
            return;
        }
        // A reader that is stuck on the last record got there once. One that commits short gets there again and again.
        let has_just_come = |reading: &&Reading<'_>| {
            let end = reading.cursor.partition.log.as_ref().ok().map(|log| log.end);
            let before = self.track(&reading.cursor.partition).and_then(|track| track.seen);
            reading.unread.value() == Some(1) && before.is_none_or(|before| Some(before.end) != end)
        };
        let arrivals = placed().filter(has_just_come).count();
        self.rests_one_short = self.rests_one_short.saturating_add(arrivals as u32);
    }

    fn record_tracks(&mut self, group: &GroupReading<'_>, mover: Mover, now: Micros) -> Vec<Commit> {
        let shortfall = i64::from(self.commits_one_short());
        let mut commits = Vec::new();
        for reading in &group.partitions {
            let place = self.place_of(&reading.cursor.partition);
            let track = &mut self.tracks[place];
            let (marks, events, work) = (&self.marks, &mut self.events, &mut self.work);
            let poll = &mut Poll { now, marks, mover, shortfall, events, work };
            if let Some(tally) = &reading.cursor.tally {
                if reading.state != State::NoPosition {
                    commits.extend(track.record_tally(reading, tally, poll));
                }
                continue;
            }
            let (Ok(log), Position::At(_) | Position::Absent, None) =
                (&reading.cursor.partition.log, &reading.cursor.position, &track.ledger)
            else {
                continue;
            };
            commits.extend(track.record(reading, *log, poll));
            match (&group.group.membership, group.owner(reading)) {
                (_, Some(owner)) => track.hand_to(Some(&owner.id)),
                (Ok(membership), None) if membership.state != GroupState::Rebalancing => track.hand_to(None),
                _ => {}
            }
        }
        commits
    }

    /// The place of a partition's track, which starts afresh if the partition is new or was made anew.
    fn place_of(&mut self, partition: &Partition) -> usize {
        let found = self.find(partition);
        match found {
            Ok(place) if self.tracks[place].is_replaced_by(partition) => self.tracks[place] = Track::new(partition),
            Ok(_) => {}
            Err(place) => self.tracks.insert(place, Track::new(partition)),
        }
        found.unwrap_or_else(|place| place)
    }

    /// Deals with the tracks that this poll had no reading for: they are hidden, or their positions are gone.
    fn record_unread_tracks(&mut self, group: &Group, now: Micros, is_complete: bool) {
        for track in self.tracks.iter_mut().filter(|track| track.seen.is_none_or(|seen| seen.at != now)) {
            let is_gone = match &group.cursors {
                Ok(cursors) => cursors.binary_search_by(|cursor| (*cursor.partition.topic).cmp(&track.topic)).is_err(),
                Err(unknown) => unknown.cause == Cause::NoPosition,
            };
            track.record_blind();
            if is_gone && (is_complete || track.ledger.is_none()) {
                track.vanish(now, &mut self.events, &mut self.work);
                track.cells = Vec::new();
            }
        }
        self.tracks
            .retain(|track| !track.cells.is_empty() || track.seen.is_some_and(|seen| now - seen.at < REMEMBERED));
    }

    fn learn_rhythm(&mut self, commits: &[Commit], is_calm: bool, now: Micros) {
        if let Some(pause) = commits.iter().map(|commit| commit.pause).max() {
            self.rhythm.pauses.add(Spell { began: now - pause, ended: now });
        }
        // A rebalance makes readers commit out of turn.
        if let Some(interval) = commits.iter().filter_map(|commit| commit.interval).min().filter(|_| is_calm) {
            self.rhythm.add_interval(interval);
        }
    }

    fn mark(&mut self, reading: &GroupReading<'_>, now: Micros) {
        let behind = self.tracks.iter().filter(|track| track.behind_since.is_some() && !track.is_blind);
        let mut owners: Vec<_> = behind.filter_map(|track| track.owner.as_deref()).collect();
        owners.sort_unstable();
        owners.dedup();
        let members = self.roster.len();
        let is_competing = self.roster.sharing == Some(Sharing::Competing);
        let busy = if is_competing && !owners.is_empty() { members } else { owners.len() };
        let (unread, age) = (reading.unread.figure.value(), reading.max_age.figure.value());
        self.marks.reserve_exact((MOST_MARKS + 1).saturating_sub(self.marks.len()));
        self.marks.push(Mark { at: now, unread, age, members, busy, work: self.work });
        if let Some(place) = self.most_dispensable(now) {
            let from_end = self.marks.len() - place;
            self.marks.remove(place);
            for track in self.tracks.iter_mut().filter(|track| track.cells.len() >= from_end) {
                track.cells.remove(track.cells.len() - from_end);
            }
        }
    }

    /// The mark to drop, if one must go: that which leaves the smallest hole for its age.
    fn most_dispensable(&self, now: Micros) -> Option<usize> {
        if self.marks.get(1).is_some_and(|second| now - second.at > REACH) {
            return Some(0);
        }
        let hole = |around: &[Mark]| (around[2].at - around[0].at) as f64 / (now - around[2].at + 10 * SECOND) as f64;
        let holes = self.marks.windows(3).map(hole).zip(1..).filter(|_| self.marks.len() > MOST_MARKS);
        holes.min_by(|(one, _), (other, _)| one.total_cmp(other)).map(|(_, place)| place)
    }
}
