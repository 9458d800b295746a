//! One simulated partition, and a group's place in it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::lag::{
    self, Arrival, Basis, Counters, Cursor, Dialect, Figure, Partition, Position, Records, Retention, Sample, Tally,
    Waiting,
};
use crate::time::{Micros, from_seconds, seconds};

/// A simulation may run for days, so the times of arrivals are thinned beyond this many.
const MOST_ARRIVALS: usize = 4_096;

const DIALECT: Dialect = Dialect {
    is_partitioned: true,
    can_set_aside: false,
    limit_deliveries: "Limit each record's deliveries, and keep those that reach the limit in another topic.",
    deadline: "the acknowledgement deadline",
    retention: "the topic's retention",
};

#[derive(Debug, Clone, Default)]
pub(super) struct Log {
    pub(super) start: i64,
    pub(super) end: i64,
    /// Where an open transaction begins.
    pub(super) stable: Option<i64>,
    /// How far the reader has really got.
    pub(super) handled: f64,
    /// How many of those were deleted before it got there.
    pub(super) passed_over: i64,
    pub(super) committed: Option<i64>,
    pub(super) owner: Option<usize>,
    /// Until when it is changing hands.
    pub(super) paused_until: Micros,
    /// Times, and the end at each.
    arrivals: VecDeque<(Micros, i64)>,
}

impl Log {
    /// A log that has had `rate` records a second, of which those of the last `backlog` are unread.
    pub(super) fn new(rate: f64, backlog: Micros) -> Self {
        const READ: i64 = 1_000;
        let end = READ + (rate * seconds(backlog)) as i64;
        let arrivals = [(-backlog - from_seconds(READ as f64 / rate.max(1.0)), 0), (-backlog, READ), (0, end)].into();
        Self { end, handled: READ as f64, committed: Some(READ), arrivals, ..Self::default() }
    }

    /// Adds records that arrived between two times.
    pub(super) fn append(&mut self, records: i64, from: Micros, to: Micros) {
        if records == 0 {
            return;
        }
        if self.arrivals.back().is_none_or(|(at, _)| *at < from) {
            self.arrivals.push_back((from, self.end));
        }
        self.end += records;
        self.arrivals.push_back((to, self.end));
        if self.arrivals.len() > MOST_ARRIVALS {
            let mut place = 0;
            self.arrivals.retain(|_| {
                place += 1;
                place % 2 == 1 || place > MOST_ARRIVALS / 2
            });
        }
    }

    pub(super) fn enforce(&mut self, retention: Retention, now: Micros) {
        if let Some(cutoff) = retention.time.map(|time| now - time) {
            let later = self.arrivals.partition_point(|(at, _)| *at <= cutoff);
            let expired = match (later.checked_sub(1).map(|place| self.arrivals[place]), self.arrivals.get(later)) {
                (Some((from, first)), Some(&(to, last))) => between((first, last), cutoff - from, to - from),
                (Some((_, all)), None) => all,
                (None, _) => 0,
            };
            self.start = self.start.max(expired);
        }
        if let Some((bytes, each)) = retention.bytes.zip(retention.bytes_per_offset) {
            self.start = self.start.max(self.end - (bytes / each) as i64);
        }
    }

    /// The records that a reader could take now.
    pub(super) fn available(&self) -> f64 {
        (self.stable.unwrap_or(self.end) as f64 - self.handled).max(0.0)
    }

    /// When the record at `offset` arrived, if it has.
    pub(super) fn arrival_of(&self, offset: i64) -> Option<Micros> {
        let later = self.arrivals.partition_point(|(_, end)| *end <= offset);
        let (&(to, last), &(from, first)) = (self.arrivals.get(later)?, self.arrivals.get(later.checked_sub(1)?)?);
        Some(between((from, to), offset + 1 - first, last - first))
    }

    /// What a broker would show. `partition` lacks only its extent.
    pub(super) fn observe(&self, partition: Partition, began_at: Micros) -> Cursor {
        let (start, end) = (self.start, self.end);
        let log = lag::Log { start, stable: self.stable.unwrap_or(end).max(start), end, dense: true };
        let offset = self.committed.unwrap_or(start).max(start);
        let sample = self.arrival_of(offset).map(|at| {
            let first = Some(Waiting { offset, arrival: Arrival::Stamped(began_at + at) });
            Ok(Sample { first, read_to: offset + 1, records: 1, dense: true })
        });
        let position = self.committed.map_or(Position::Absent, Position::At);
        let partition = Arc::new(Partition { log: Ok(log), ..partition });
        Cursor { partition, position, owner: None, sample, tally: None }
    }

    /// What a broker would show of competing readers, which have `held` records in flight beyond those handled.
    pub(super) fn tally(&self, held: i64, now: Micros) -> Tally {
        let handled = self.handled as i64;
        let first = handled.max(self.start).min(self.end);
        let frontier = (first + held).min(self.end);
        let records = |from: i64, to: i64| {
            let age = || Figure::Known(self.arrival_of(from).map_or(0, |at| now - at), Basis::Exact);
            Records::counted(to.abs_diff(from), age)
        };
        let deliveries = Some((frontier - self.passed_over).max(0).unsigned_abs());
        Tally {
            in_flight: Some(records(first, frontier)),
            overrun: Figure::Known(first.abs_diff(handled), Basis::Exact),
            counters: Counters { arrived: Some(self.end.unsigned_abs()), deliveries, ..Counters::default() },
            ..Tally::new(&DIALECT, records(frontier, self.end))
        }
    }
}

/// The value that lies `part` of `whole` of the way from one end to the other.
fn between((from, to): (i64, i64), part: i64, whole: i64) -> i64 {
    from + ((to - from) as f64 * part as f64 / whole as f64) as i64
}
