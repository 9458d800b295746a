//! The rules that give a partition its verdict.

use super::trend::Trend;
use super::{Churn, Ground};
use crate::lag::history::{GRAIN, Ledger, Track};
use crate::lag::{Basis, Figure, GroupHistory, GroupState, Membership, Reading, State, Tally};
use crate::time::{MINUTE, Micros, SECOND, seconds};

/// A member that has crashed keeps its partitions until its session ends, 45 s by default, and then all is well.
const HANDOVER: Micros = MINUTE;

/// How long a group may be without members, as in a restart.
const RESTART: Micros = 30 * SECOND;

/// How long a partition may wait while its member works through what it fetched from others.
const LONGEST_TURN: Micros = 30 * MINUTE;

/// A burst that takes longer than this to clear is reported as draining, with a time.
const LONG_BURST: Micros = 2 * MINUTE;

/// A record may fail a few times for passing reasons.
pub(super) const POISON_DELIVERIES: u64 = 5;

/// All that bears on one partition's verdict.
pub(super) struct Case<'a> {
    pub(super) now: Micros,
    pub(super) max_age: Micros,
    pub(super) reading: &'a Reading<'a>,
    pub(super) track: &'a Track,
    pub(super) history: &'a GroupHistory,
    pub(super) membership: Option<&'a Membership>,
    pub(super) churn: Option<Churn>,
    /// The trend of all that its member is behind on.
    pub(super) trend: Option<Trend>,
    /// When its member last advanced any of that.
    pub(super) member_moved_at: Option<Micros>,
    /// When any partition of its topic last advanced.
    pub(super) topic_moved_at: Option<Micros>,
}

impl Case<'_> {
    pub(super) fn ground(&self) -> Ground {
        if let Some(tally) = self.reading.cursor.tally.as_deref().filter(|_| self.reading.unread.value().is_some()) {
            return self.ground_of_tally(tally);
        }
        match (self.reading.state, self.reading.unread.value()) {
            (State::PastEnd, _) => Ground::NoPosition,
            (_, None) => Ground::Blind,
            (_, Some(0)) => Ground::NothingWaits,
            (_, Some(1)) if self.history.commits_one_short() => Ground::CommitsOneShort,
            _ if self.is_cycling() => Ground::Cycling,
            (State::NoPosition, _) if !self.has_ignored_arrivals() => Ground::NoPosition,
            _ => self.standstill().unwrap_or_else(|| self.motion()),
        }
    }

    /// Where each record is acknowledged on its own, only an acknowledgement is progress.
    fn ground_of_tally(&self, tally: &Tally) -> Ground {
        let retries = self.track.ledger.as_ref().and_then(|ledger| ledger.retries);
        let deliveries = tally.redelivery.as_ref().map(|worst| worst.deliveries);
        if deliveries.max(retries.map(|run| run.deliveries(self.now))) >= Some(POISON_DELIVERIES) {
            return Ground::Redelivered;
        }
        if self.reading.outstanding() == Some(0) {
            return Ground::NothingWaits;
        }
        if self.reading.state == State::NoPosition {
            return Ground::NoPosition;
        }
        if !tally.counters.show_progress() {
            return Ground::Uncounted;
        }
        let is_circling = self.reading.unread.value() <= Some(tally.held().max(1))
            && retries.is_some_and(|run| run.outnumbers_work(self.now));
        let is_overtaken = |ledger: &Ledger| {
            ledger.is_overtaken
                || (ledger.is_shedding(self.now) && self.track.moved_at.is_some() && self.track.parked < HANDOVER)
        };
        let motion =
            || if self.track.ledger.as_deref().is_some_and(is_overtaken) { Ground::Overtaken } else { self.motion() };
        match self.unacknowledged(tally, retries.is_some()).unwrap_or_else(motion) {
            Ground::Level | Ground::Falling | Ground::Rising
                if matches!(self.reading.unread, Figure::Known(_, Basis::AtLeast)) =>
            {
                Ground::Uncounted
            }
            ground if !ground.verdict().is_fault() && is_circling => Ground::Circling,
            ground if !ground.verdict().is_fault() && self.holds_one_back() => Ground::Unacknowledged,
            ground => ground,
        }
    }

    /// The ground, if nothing has been acknowledged for long enough to mean something.
    fn unacknowledged(&self, tally: &Tally, is_retrying: bool) -> Option<Ground> {
        let parked = Some(self.track.parked).filter(|parked| *parked > 0)?;
        if tally.held() == 0 && !is_retrying {
            // A live reader with nothing in hand takes a record as soon as one waits, however idle it looked before.
            let ignored = tally.readers.idle.map(|idle| idle.min(self.reading.age.floor().unwrap_or(0).max(parked)));
            match ignored {
                Some(ignored) if 2 * ignored > parked => {
                    let patience = RESTART.min(self.max_age) + 2 * self.rhythm().unwrap_or(0);
                    return (ignored > patience).then_some(Ground::NoRequests);
                }
                None if tally.readers.count == Some(0) => {
                    // A reader that fetches one record at a time is never connected.
                    let is_unread =
                        self.rhythm().is_none_or(|rhythm| parked > 2 * rhythm) && parked > tally.counters.skew;
                    return (is_unread && self.has_been_deserted()).then_some(Ground::NoMembers);
                }
                _ => {}
            }
        }
        self.stall().filter(|_| parked > tally.counters.skew)
    }

    /// Whether one record has stayed in flight, and is older than the wait for a delivery explains.
    fn holds_one_back(&self) -> bool {
        let since = self.track.ledger.as_ref().and_then(|ledger| ledger.oldest.as_ref()).map(|(_, since)| *since);
        let age = self.reading.in_flight.as_ref().and_then(|held| held.age.floor());
        let is_overtaken = since.is_some_and(|since| self.now - since >= GRAIN && self.track.moved_at > Some(since));
        is_overtaken && age.zip(self.reading.age.value()).is_some_and(|(held, waiting)| held - waiting > self.max_age)
    }

    /// Whether it stands still only because its member is busy with another backlog.
    pub(super) fn awaits_turn(&self) -> bool {
        self.track.held >= GRAIN && self.track.held < LONGEST_TURN && self.is_recent(self.member_moved_at)
    }

    fn is_cycling(&self) -> bool {
        let (Some(churn), Some(behind_since)) = (self.churn, self.track.behind_since) else { return false };
        let cycles_since = |since| self.history.roster.cycles.iter().filter(|cycle| cycle.at > since).count();
        let fruitless = cycles_since(behind_since.max(self.track.moved_at.unwrap_or(Micros::MIN)));
        let is_losing = self.trend.is_some_and(|trend| trend.is_sloped() && trend.slope() > 0.0);
        (fruitless >= 3 || (fruitless == 2 && self.is_overdue()))
            || (cycles_since(behind_since) >= 3 && is_losing && churn.unsettled >= 0.25)
    }

    /// With no position, old records prove nothing: the reader may have started after them. New ones do.
    fn has_ignored_arrivals(&self) -> bool {
        let marks = self.history.marks().iter().rev().zip(self.track.cells.iter().rev());
        let patience = self.rhythm().map_or(Micros::MAX, |rhythm| HANDOVER + 2 * rhythm);
        let mut old_ends = marks.filter(|(mark, _)| self.now - mark.at > patience).filter_map(|(_, cell)| cell.end());
        old_ends.next().zip(old_ends.next_back()).is_some_and(|(later, earlier)| later > earlier)
    }

    /// The ground, if the position has stood still for long enough to mean something.
    fn standstill(&self) -> Option<Ground> {
        if self.track.parked == 0 {
            return None;
        }
        let is_deserted = self.membership.is_some_and(|membership| {
            membership.readers_join && membership.members.is_empty() && self.history.memberless_moves < 2
        });
        if is_deserted {
            return self.has_been_deserted().then_some(Ground::NoMembers);
        }
        if self.reading.state == State::OpenTransaction {
            let is_long = self.rhythm().map_or(self.track.is_always_parked, |rhythm| self.is_past(rhythm));
            return (is_long || self.is_parked_on_old_record()).then_some(Ground::InTransaction);
        }
        self.stall().filter(|_| !self.awaits_turn()).map(|stall| self.blame(stall))
    }

    fn stall(&self) -> Option<Ground> {
        match self.rhythm() {
            Some(rhythm) => self.is_past(rhythm).then_some(Ground::PastRhythm),
            None => self.is_parked_on_old_record().then_some(Ground::ParkedOnOldRecord),
        }
    }

    /// Whether a stall is the reader's, or there is no reader.
    fn blame(&self, stall: Ground) -> Ground {
        let siblings_advance = self.is_recent(self.topic_moved_at);
        let Some(membership) = self.membership else { return if siblings_advance { stall } else { Ground::Blind } };
        let rebalancing = self.history.roster.rebalancing_since.map_or(0, |since| self.now - since);
        match membership.state {
            GroupState::Rebalancing if 2 * rebalancing > self.track.held => Ground::EndlessRebalance,
            GroupState::Rebalancing => stall,
            _ if self.track.owner.is_some() || siblings_advance => stall,
            GroupState::Stable => Ground::Abandoned,
            GroupState::Empty if stall == Ground::PastRhythm => Ground::CommitsCeased,
            GroupState::Empty => Ground::NoSignOfLife,
        }
    }

    fn has_been_deserted(&self) -> bool {
        let roster = &self.history.roster;
        let absence = roster.empty_since.map_or(0, |since| self.now - since);
        // A reader that runs on a schedule is away for much the same time after each run.
        let patience = roster.absences.twice().map_or(0, |usual| 2 * usual) + RESTART.min(self.max_age);
        roster.changed_at.is_none() || absence > patience
    }

    fn is_past(&self, rhythm: Micros) -> bool {
        let held = self.track.held;
        held > HANDOVER.min(self.max_age).max(GRAIN) + 2 * rhythm
            || (self.track.is_always_parked && held > 3 * rhythm && self.is_parked_on_old_record())
    }

    fn is_parked_on_old_record(&self) -> bool {
        let Track { held, parked, is_always_parked, .. } = *self.track;
        let is_whole_watch = is_always_parked && held == parked;
        let is_long = held > (2 * self.max_age).max(3 * self.history.rhythm.pauses.once());
        self.is_overdue() && (is_whole_watch || is_long)
    }

    /// Whether the record is over the age limit by enough that a commit interval just as long does not explain it.
    fn is_overdue(&self) -> bool {
        let since = self.track.behind_since.filter(|_| self.track.is_always_parked);
        let stood = since.map_or(self.track.parked, |since| self.now - since);
        let limit = self.max_age + (stood + self.max_age / 10).min(self.max_age);
        self.reading.surely_oldest() > Some(limit)
    }

    /// The ground for a position that moves, or may yet.
    fn motion(&self) -> Ground {
        let behind = self.track.behind_since.map_or(0, |since| self.now - since);
        let is_falling = self.trend.is_some_and(|trend| trend.is_sloped() && trend.slope() < 0.0);
        if self.is_usual_burst(behind) && !(is_falling && behind > LONG_BURST) {
            return Ground::Sawtooth;
        }
        let is_fresh = self.age().is_some_and(|age| age < GRAIN);
        let has_moved = self.track.moved_at.is_some();
        if (self.track.behind_since.is_none() && !self.track.is_always_parked)
            || (is_fresh && has_moved && behind < GRAIN)
        {
            return Ground::KeepsUp;
        }
        let usual_pause = self.rhythm().unwrap_or(self.history.rhythm.pauses.once());
        if self.track.parked > GRAIN.max(2 * usual_pause) && !self.awaits_turn() {
            return Ground::TooSoon;
        }
        match self.trend {
            Some(trend) => self.by_trend(trend),
            None if is_fresh && self.topic_moved_at.is_some() => Ground::KeepsUp,
            None if has_moved || self.awaits_turn() => Ground::TooFewCommits,
            None => Ground::TooSoon,
        }
    }

    fn by_trend(&self, trend: Trend) -> Ground {
        let is_slight = self.age().map_or_else(
            || (self.reading.outstanding().unwrap_or(0) as f64) < trend.traffic() * seconds(GRAIN),
            |age| age < GRAIN * 2 / 3,
        );
        match trend.is_sloped() {
            true if trend.slope() < 0.0 => Ground::Falling,
            _ if is_slight => Ground::KeepsUp,
            true => Ground::Rising,
            false if trend.is_sawtooth => Ground::Sawtooth,
            false if trend.margin > 0.3 * trend.traffic() => Ground::TooFewCommits,
            false => Ground::Level,
        }
    }

    /// Whether it has lately fallen behind and caught up, and has now been `behind` for not much longer than then.
    fn is_usual_burst(&self, behind: Micros) -> bool {
        let teeth = &self.track.teeth;
        let Some(last) = teeth.last() else { return false };
        let mut lengths: Vec<_> = teeth.iter().map(|tooth| tooth.length()).collect();
        lengths.sort_unstable();
        // The longest may have been an incident.
        let usual = lengths[lengths.len().saturating_sub(2)];
        let period = teeth.windows(2).map(|pair| pair[1].ended - pair[0].ended).max().unwrap_or(2 * usual);
        let is_recurring = teeth.len() > 1 || behind >= GRAIN;
        is_recurring && self.now - behind - last.ended <= 2 * period && behind <= 2 * usual
    }

    /// The age of the oldest record still to be handled, unless it may be much more.
    fn age(&self) -> Option<Micros> {
        let is_known = |age: &Figure<Micros>| matches!(age, Figure::Known(_, basis) if *basis != Basis::AtLeast);
        self.reading.oldest().filter(|_| self.reading.ages().all(is_known))
    }

    fn rhythm(&self) -> Option<Micros> {
        self.history.rhythm.period()
    }

    /// Whether something moved in the later half of this position's standstill.
    fn is_recent(&self, moved_at: Option<Micros>) -> bool {
        moved_at.is_some_and(|at| 2 * (self.now - at) < self.track.held)
    }
}
