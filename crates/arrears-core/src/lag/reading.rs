//! The count and the age for one group in one partition.

use std::ops::Range;

use super::{Basis, Cause, Cursor, Figure, Log, Position, Records, Tally, Unknown, Waiting};
use crate::time::Micros;

/// How a position stands in its log. One reading cannot tell whether it moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Nothing waits.
    CaughtUp,
    /// Records wait.
    Behind,
    /// All that waits is in or behind an open transaction, which only its producer can end.
    OpenTransaction,
    /// No position is stored, so the figures are those of a reader that starts from the oldest record.
    NoPosition,
    /// The position lies before the oldest record retained.
    BeforeStart,
    /// The position lies beyond the end of the log.
    PastEnd,
    /// The position or the log could not be read.
    Unknown,
}

/// The figures for one cursor, beside the inputs that they come from.
#[derive(Debug, Clone)]
pub struct Reading<'a> {
    /// The inputs.
    pub cursor: &'a Cursor,
    /// How the position stands.
    pub state: State,
    /// Records retained and not yet handled.
    pub unread: Figure<u64>,
    /// Records deleted before they were handled.
    pub lost: Figure<u64>,
    /// How long the first unread record has waited.
    pub age: Figure<Micros>,
    /// Records handed out and not yet acknowledged, where the broker tells them from the unread.
    pub in_flight: Option<Records>,
}

impl<'a> Reading<'a> {
    /// Reads a cursor as of `now`.
    pub fn new(cursor: &'a Cursor, now: Micros) -> Self {
        if let Some(tally) = &cursor.tally {
            return Self::of_tally(cursor, tally);
        }
        let log = match (&cursor.position, &cursor.partition.log) {
            (Position::Unknown(unknown), _) | (_, Err(unknown)) => return Self::blind(cursor, State::Unknown, unknown),
            (_, Ok(log)) => log,
        };
        let offsets = cursor.unread_offsets().unwrap_or_default();
        if offsets.start > log.end {
            let reason =
                "the position is past the end of the log, so the reader's start-from rule decides what it reads";
            return Self::blind(cursor, State::PastEnd, &Unknown::new(Cause::NoPosition, reason));
        }
        let (unread, age) = (unread(cursor, log, &offsets), age(cursor, now));
        let lost = cursor.position.offset().map_or(0, |offset| offsets.start.abs_diff(offset));
        let is_waiting = unread.value() != Some(0);
        let state = match cursor.position {
            Position::Absent => State::NoPosition,
            _ if lost > 0 => State::BeforeStart,
            _ if !is_waiting => State::CaughtUp,
            _ if first(cursor).map_or(offsets.start, |first| first.offset) == log.stable => State::OpenTransaction,
            _ => State::Behind,
        };
        let lost = Figure::Known(lost, if lost == 0 || log.dense { Basis::Exact } else { Basis::AtMost });
        if state == State::NoPosition && is_waiting {
            return Self { cursor, state, unread: unread.at_most(), lost, age: age.at_most(), in_flight: None };
        }
        Self { cursor, state, unread, lost, age, in_flight: None }
    }

    fn of_tally(cursor: &'a Cursor, tally: &Tally) -> Self {
        let state = match &tally.waiting.count {
            Figure::Unknown(unknown) => return Self::blind(cursor, State::Unknown, unknown),
            _ if tally.is_past_end => {
                let reason = "the group is set to resume beyond the newest record, so new records pass it by";
                return Self::blind(cursor, State::PastEnd, &Unknown::new(Cause::NoPosition, reason));
            }
            _ if tally.overrun.value() > Some(0) => State::BeforeStart,
            _ if cursor.position == Position::Absent && cursor.partition.log.is_ok() => State::NoPosition,
            Figure::Known(0, _) if tally.held() == 0 => State::CaughtUp,
            Figure::Known(..) => State::Behind,
        };
        let lost = match tally.abandoned.least {
            0 => tally.overrun.clone(),
            least => Figure::Known(least.saturating_add(tally.overrun.floor().unwrap_or(0)), Basis::AtLeast),
        };
        let Records { count: unread, age } = tally.waiting.clone();
        Self { cursor, state, unread, lost, age, in_flight: tally.in_flight.clone() }
    }

    fn blind(cursor: &'a Cursor, state: State, unknown: &Unknown) -> Self {
        let count = Figure::Unknown(unknown.clone());
        let age = Figure::Unknown(unknown.clone());
        let in_flight = cursor.tally.as_ref().and_then(|tally| tally.in_flight.clone());
        Self { cursor, state, unread: count.clone(), lost: count, age, in_flight }
    }

    /// Records that are unread or in flight.
    pub fn outstanding(&self) -> Option<u64> {
        Some(self.unread.value()?.saturating_add(self.cursor.tally.as_ref().map_or(0, |tally| tally.held())))
    }

    /// The age of the oldest unread record, and of the oldest in flight.
    pub fn ages(&self) -> impl Iterator<Item = &Figure<Micros>> {
        [&self.age].into_iter().chain(self.in_flight.as_ref().map(|records| &records.age))
    }

    /// The greater of those, of any that are known.
    pub fn oldest(&self) -> Option<Micros> {
        self.ages().filter_map(Figure::value).max()
    }

    /// The same, of any that are more than an upper bound.
    pub(super) fn surely_oldest(&self) -> Option<Micros> {
        self.ages().filter_map(Figure::floor).max()
    }

    /// The first record still to be handled, if one was read.
    pub fn first(&self) -> Option<Waiting> {
        first(self.cursor)
    }
}

fn first(cursor: &Cursor) -> Option<Waiting> {
    cursor.sample.as_ref()?.as_ref().ok()?.first
}

/// The records counted in the sample, plus one for each offset beyond it.
fn unread(cursor: &Cursor, log: &Log, offsets: &Range<i64>) -> Figure<u64> {
    let (records, read_to, dense) = match cursor.sample {
        Some(Ok(sample)) => (sample.records, sample.read_to, log.dense && sample.dense),
        // Without a record's age, transactions that the broker has forgotten cannot be ruled out.
        _ => (0, offsets.start, false),
    };
    let count = records.saturating_add(log.end.abs_diff(read_to));
    let may_yet_abort = log.stable < log.end;
    let is_exact = count == 0 || (!may_yet_abort && (dense || read_to == log.end));
    Figure::Known(count, if is_exact { Basis::Exact } else { Basis::AtMost })
}

fn age(cursor: &Cursor, now: Micros) -> Figure<Micros> {
    match &cursor.sample {
        Some(Err(unknown)) => Figure::Unknown(unknown.clone()),
        _ => first(cursor).map_or(Figure::Known(0, Basis::Exact), |first| first.arrival.age(now)),
    }
}
