//! One group's history in one partition.

use serde::{Deserialize, Serialize};

use super::event::Events;
use super::group::MOST_MARKS;
use super::jump::{Move, Mover};
use super::rhythm::Spell;
use super::{Jump, Ledger, Mark, Work};
use crate::lag::{Log, Partition, Reading, Tally};
use crate::time::{MILLISECOND, MINUTE, Micros, SECOND, seconds};

/// Anything briefer is the jitter of a healthy reader, such as Kafka's automatic commit every five seconds.
pub(in crate::lag) const GRAIN: Micros = 8 * SECOND;

/// A reader is current when it has handled all that had arrived this long ago.
const IN_FLIGHT: Micros = 2 * SECOND;

const MOST_TEETH: usize = 4;

/// A partition at one [`Mark`]. Cells are most of a history, so they go without padding.
#[repr(C, packed(4))]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(i64, i64, u32)", into = "(i64, i64, u32)")]
pub(in crate::lag) struct Cell {
    /// Offsets handled since the track began. Unlike the position, it does not follow jumps.
    pub(in crate::lag) done: i64,
    /// The end of the log, or -1 if it could not be read.
    end: i64,
    /// How long before the mark `done` was seen to rise, so that thinning keeps the times of commits.
    still_ms: u32,
}

impl Cell {
    const UNSEEN: Self = Self { done: 0, end: -1, still_ms: u32::MAX };

    pub(in crate::lag) fn end(self) -> Option<i64> {
        Some(self.end).filter(|end| *end >= 0)
    }

    pub(in crate::lag) fn still(self) -> Option<Micros> {
        (self.still_ms < u32::MAX).then(|| Micros::from(self.still_ms) * MILLISECOND)
    }
}

impl From<(i64, i64, u32)> for Cell {
    fn from((done, end, still_ms): (i64, i64, u32)) -> Self {
        Self { done, end, still_ms }
    }
}

impl From<Cell> for (i64, i64, u32) {
    fn from(cell: Cell) -> Self {
        (cell.done, cell.end, cell.still_ms)
    }
}

/// The latest reading that was not blind.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) at: Micros,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) age: Option<Micros>,
    pub(super) has_position: bool,
    pub(super) is_waiting: bool,
}

/// What a poll shares among a group's tracks.
pub(super) struct Poll<'a> {
    pub(super) now: Micros,
    /// The marks before this poll's.
    pub(super) marks: &'a [Mark],
    pub(super) mover: Mover,
    /// One for a reader that commits the last offset that it handled, and not the next.
    pub(super) shortfall: i64,
    pub(super) events: &'a mut Events,
    pub(super) work: &'a mut Work,
}

/// A move that was work.
pub(super) struct Commit {
    /// How long records had waited for it.
    pub(super) pause: Micros,
    /// The time since the one before.
    pub(super) interval: Option<Micros>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::lag) struct Track {
    pub(super) topic: String,
    topic_id: Option<u128>,
    pub(super) index: i32,
    /// One for each of the group's latest marks. A track that began later has fewer.
    pub(in crate::lag) cells: Vec<Cell>,
    pub(super) seen: Option<Seen>,
    /// Whether a poll has failed since then.
    pub(super) is_blind: bool,
    /// The last stored position, which outlives its expiry.
    position: Option<i64>,
    done: i64,
    best_rate: f64,
    /// The id of the member that holds it, or last did while a rebalance hides that.
    pub(in crate::lag) owner: Option<String>,
    /// When work was last seen.
    pub(in crate::lag) moved_at: Option<Micros>,
    /// How long records have been seen to wait on this position.
    pub(in crate::lag) parked: Micros,
    /// The part of that under the present owner, or lack of one.
    pub(in crate::lag) held: Micros,
    /// Whether records have waited on this one position at every poll.
    pub(in crate::lag) is_always_parked: bool,
    /// The last poll at which it was current, or else the first. `None` while it is current.
    pub(in crate::lag) behind_since: Option<Micros>,
    /// The latest times that it fell behind and caught up again.
    pub(in crate::lag) teeth: Vec<Spell>,
    /// The account of its records, where each is acknowledged on its own. Its totals then stand in for offsets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::lag) ledger: Option<Box<Ledger>>,
    /// Whether it is a whole queue or stream, and no partition.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_whole: bool,
}

impl Track {
    pub(super) fn new(partition: &Partition) -> Self {
        let (topic, topic_id, index) = (partition.topic.to_string(), partition.topic_id, partition.index);
        Self { topic, topic_id, index, is_always_parked: true, ..Self::default() }
    }

    /// Whether `partition` is another log under the same name. Without ids, only an end that has gone back shows it.
    pub(super) fn is_replaced_by(&self, partition: &Partition) -> bool {
        match (self.topic_id, partition.topic_id) {
            (Some(old), Some(new)) => old != new,
            _ if self.ledger.is_some() => false,
            _ => self.seen.zip(partition.log.as_ref().ok()).is_some_and(|(seen, log)| log.end < seen.end),
        }
    }

    pub(super) fn instants(&mut self) -> impl Iterator<Item = &mut Micros> {
        let own = [self.seen.as_mut().map(|seen| &mut seen.at), self.moved_at.as_mut(), self.behind_since.as_mut()];
        own.into_iter()
            .flatten()
            .chain(self.teeth.iter_mut().flat_map(Spell::instants))
            .chain(self.ledger.iter_mut().flat_map(|ledger| ledger.instants()))
    }

    pub(super) fn hand_to(&mut self, owner: Option<&str>) {
        if self.owner.as_deref() != owner {
            self.owner = owner.map(str::to_owned);
            self.held = 0;
        }
    }

    /// Adds a poll that could not read the partition.
    pub(super) fn record_blind(&mut self) {
        self.is_blind = true;
        self.push(Cell::UNSEEN);
    }

    /// Notes that the broker no longer lists the position.
    pub(super) fn vanish(&mut self, now: Micros, events: &mut Events, work: &mut Work) {
        if let Some(ledger) = self.ledger.take() {
            let jump = if ledger.owns_records { Jump::Removed } else { Jump::PositionExpired };
            let records = ledger.outstanding().unsigned_abs();
            if records > 0 || !ledger.owns_records {
                events.jumped(now, jump, self.place(), records);
                work.count(jump, records);
            }
            // Nothing carries over to another of the same name.
            *self = Self { topic: std::mem::take(&mut self.topic), index: self.index, ..Self::default() };
        } else if let (Some(seen), Some(position)) = (&mut self.seen, self.position)
            && std::mem::take(&mut seen.has_position)
        {
            let waiting = (seen.end - position.max(seen.start)).max(0).unsigned_abs();
            events.jumped(now, Jump::PositionExpired, (&self.topic, Some(self.index)), waiting);
        }
    }

    pub(super) fn record(&mut self, reading: &Reading<'_>, log: Log, poll: &mut Poll<'_>) -> Option<Commit> {
        let position = reading.cursor.position.offset();
        let seen = Seen {
            at: poll.now,
            start: log.start,
            end: log.end,
            age: reading.age.value(),
            has_position: position.is_some(),
            is_waiting: reading.unread.value().is_some_and(|unread| unread > poll.shortfall.unsigned_abs()),
        };
        if position.is_none() {
            self.vanish(poll.now, poll.events, poll.work);
        }
        let commit = position.and_then(|position| self.follow(position, &seen, poll));
        self.count_losses(position, log, poll);
        self.time_the_wait(position.is_some() && position != self.position, &seen);
        self.follow_teeth(position.unwrap_or(log.start).saturating_add(poll.shortfall), &seen, poll.marks);

        self.position = position.or(self.position);
        self.close(reading, seen);
        commit
    }

    /// Adds a poll of records that are acknowledged one by one. Any acknowledgement counts as a commit.
    pub(super) fn record_tally(&mut self, reading: &Reading<'_>, tally: &Tally, poll: &mut Poll<'_>) -> Option<Commit> {
        let (now, waiting) = (poll.now, tally.waiting.count.value()?);
        let (ledger, jumps) = match self.ledger.take() {
            Some(mut ledger) => {
                let jumps = ledger.record(tally, waiting, now);
                (ledger, jumps)
            }
            None => {
                let (ledger, jumps) = Ledger::open(tally, waiting, now);
                (Box::new(ledger), jumps)
            }
        };
        self.is_whole = !tally.dialect.is_partitioned;
        let is_cut = jumps.iter().any(|(jump, _)| matches!(jump, Jump::Lost | Jump::Dropped | Jump::Skipped));
        jumps.into_iter().for_each(|(jump, records)| self.report(jump, records.unsigned_abs(), poll));
        let commit = self.seen.filter(|_| ledger.done > self.done).map(|before| {
            poll.work.done = poll.work.done.saturating_add(ledger.done.abs_diff(self.done));
            let interval = self.moved_at.replace(now).map(|at| now - at);
            Commit { pause: self.parked + (now - before.at), interval }
        });
        let (end, outstanding) = (ledger.end, ledger.outstanding());
        let seen =
            Seen { at: now, start: 0, end, age: reading.oldest(), has_position: true, is_waiting: outstanding > 0 };
        self.time_the_wait(commit.is_some(), &seen);
        self.follow_teeth(end - outstanding, &seen, poll.marks);
        if is_cut {
            // A backlog that was deleted is no sign that the next will clear.
            self.teeth.clear();
        }
        // A reader that has just started is given time. One that is evicted and comes back is not.
        let is_read = tally.held() > 0 || tally.readers.count > Some(0) || ledger.retries.is_some();
        self.hand_to(is_read.then_some(""));
        (self.done, self.ledger) = (ledger.done, Some(ledger));
        self.close(reading, seen);
        commit
    }

    fn close(&mut self, reading: &Reading<'_>, seen: Seen) {
        self.topic_id = reading.cursor.partition.topic_id.or(self.topic_id);
        (self.seen, self.is_blind) = (Some(seen), false);
        let still_ms = self.moved_at.and_then(|at| u32::try_from((seen.at - at) / MILLISECOND).ok());
        self.push(Cell { done: self.done, end: seen.end, still_ms: still_ms.unwrap_or(u32::MAX) });
    }

    fn place(&self) -> (&str, Option<i32>) {
        (&self.topic, (!self.is_whole).then_some(self.index))
    }

    /// Accounts for a change of position.
    fn follow(&mut self, to: i64, after: &Seen, poll: &mut Poll<'_>) -> Option<Commit> {
        let (from, before) = self.position.filter(|from| *from != to).zip(self.seen)?;
        let pause = self.parked + (poll.now - before.at);
        let interval = self.moved_at.map(|at| poll.now - at);
        let (mover, best_rate) = (poll.mover, self.best_rate);
        let step = Move { from, to, before: &before, after, mover, took: pause, best_rate };
        if let overrun @ 1.. = step.overrun() {
            self.report(Jump::Lost, overrun, poll);
        }
        if let Some((jump, records)) = step.jump() {
            self.report(jump, records, poll);
            // What came before says nothing of how it will fare from here.
            (self.behind_since, self.teeth) = (None, Vec::new());
            return None;
        }
        // What was deleted ahead of it has been counted as lost.
        let from = from.max(before.start).min(to);
        if let Some(interval) = interval.filter(|_| self.behind_since.is_some()) {
            self.best_rate = self.best_rate.max((to - from) as f64 / seconds(interval));
        }
        self.done = self.done.saturating_add(to - from);
        poll.work.done = poll.work.done.saturating_add(to.abs_diff(from));
        self.moved_at = Some(poll.now);
        Some(Commit { pause, interval })
    }

    fn count_losses(&self, position: Option<i64>, log: Log, poll: &mut Poll<'_>) {
        let Some(position) = position else { return };
        let counted_to =
            self.seen.filter(|_| self.position.is_some()).map_or(position, |seen| seen.start.max(position));
        if log.start > counted_to {
            self.report(Jump::Lost, log.start.abs_diff(counted_to), poll);
        }
    }

    fn report(&self, jump: Jump, records: u64, poll: &mut Poll<'_>) {
        poll.events.jumped(poll.now, jump, self.place(), records);
        poll.work.count(jump, records);
    }

    fn time_the_wait(&mut self, has_moved: bool, seen: &Seen) {
        let Some(before) = self.seen else { return };
        if has_moved || !before.is_waiting || !seen.is_waiting {
            (self.parked, self.held, self.is_always_parked) = (0, 0, false);
        } else if !self.is_blind {
            self.parked += seen.at - before.at;
            self.held += seen.at - before.at;
        }
    }

    fn follow_teeth(&mut self, position: i64, seen: &Seen, marks: &[Mark]) {
        let mut earlier = marks.iter().rev().zip(self.cells.iter().rev());
        let settled = earlier.find(|(mark, _)| seen.at - mark.at >= IN_FLIGHT);
        let due = settled.filter(|(mark, _)| seen.at - mark.at < 2 * MINUTE).and_then(|(_, cell)| cell.end());
        if seen.is_waiting && due.is_none_or(|due| position < due) {
            self.behind_since.get_or_insert(self.seen.map_or(seen.at, |before| before.at));
        } else if let Some(began) = self.behind_since.take().filter(|began| seen.at - began >= GRAIN) {
            if self.teeth.len() >= MOST_TEETH {
                self.teeth.remove(0);
            }
            self.teeth.push(Spell { began, ended: seen.at });
        }
    }

    fn push(&mut self, cell: Cell) {
        // Doubling would leave a third of this unused, and growing by steps leaves holes in the heap.
        self.cells.reserve_exact((MOST_MARKS + 1).saturating_sub(self.cells.len()));
        self.cells.push(cell);
    }
}
