//! The front of a Flink source that keeps up and emits a watermark after every record.
//!
//! Flink knows every partition from the start, and one that has not delivered holds the watermark at nothing until it
//! goes idle. One pass cannot know of it, so whatever is counted in that opening is void once a new partition appears.
//! Without an idle timeout the opening never ends.

use super::NEVER;
use super::holds::{Holds, Stall};
use super::least::Least;
use crate::time::Micros;

#[derive(Debug, Clone, Copy)]
struct Partition {
    front: Micros,
    /// When it turns idle, or [`NEVER`] while it takes no part in the watermark.
    idle_after: Micros,
}

#[derive(Debug, Clone)]
pub struct Flink {
    idle_timeout: Option<Micros>,
    by_id: Vec<Partition>,
    /// Only the first one matters, so the others are brought up to date when they get there.
    least: Least,
    /// The partition with the least front, and the time after which it is idle.
    holder: (u32, Micros),
    watermark: Micros,
    newest: Micros,
    now: Micros,
    /// The first record's event time, and when the opening ends.
    start: Option<(Micros, Micros)>,
    partitions: u64,
    records: u64,
    /// Records since the watermark last moved that were read with another partition ahead of it.
    stalled: u64,
    /// How many records the opening had, once it is over.
    opening_records: Option<u64>,
    /// How many records had been read when the last new partition appeared.
    last_newcomer: u64,
    holds: Holds,
    opening_holds: Holds,
}

impl Flink {
    pub fn new(idle_timeout: Option<Micros>) -> Self {
        Self {
            idle_timeout,
            by_id: Vec::new(),
            least: Least::default(),
            holder: (0, Micros::MAX),
            watermark: NEVER,
            newest: NEVER,
            now: NEVER,
            start: None,
            partitions: 0,
            records: 0,
            stalled: 0,
            opening_records: None,
            last_newcomer: 0,
            holds: Holds::default(),
            opening_holds: Holds::default(),
        }
    }

    /// The number of the last record that brought a new partition, and of the first one after the opening.
    pub fn marks(&self) -> (u64, u64) {
        (self.last_newcomer, self.opening_records.unwrap_or(u64::MAX))
    }

    /// Moves the clock to the next record's receipt. Only idleness needs it.
    #[inline]
    pub fn tick(&mut self, receipt: Micros) {
        self.now = self.now.max(receipt);
        if self.opening_records.is_none() && self.start.is_some_and(|(_, opening_ends)| self.now > opening_ends) {
            self.end_opening();
        }
        if self.now > self.holder.1 {
            self.settle();
        }
    }

    /// Takes a record, and returns the front that it meets.
    #[inline]
    pub fn advance(&mut self, partition: u32, event: Micros) -> Micros {
        let met = self.watermark;
        self.stalled += u64::from(self.newest > met);
        if Holds::samples(self.records) && met > NEVER {
            self.holds.sample(self.holder.0, self.newest - met);
        }
        let idle_after = self.deadline();
        match self.by_id.get_mut(partition as usize) {
            Some(known) if known.idle_after != NEVER => {
                *known = Partition { front: known.front.max(event), idle_after };
                if partition == self.holder.0 {
                    self.settle();
                }
            }
            _ => self.join(partition, event),
        }
        self.newest = self.newest.max(event);
        self.records += 1;
        met
    }

    /// When a partition that delivers now and never again turns idle.
    #[inline]
    fn deadline(&self) -> Micros {
        self.idle_timeout.map_or(Micros::MAX, |timeout| self.now + timeout)
    }

    /// A partition delivers for the first time, or returns from idleness.
    #[inline(never)]
    fn join(&mut self, partition: u32, event: Micros) {
        let index = partition as usize;
        let is_new = self.by_id.get(index).is_none_or(|known| known.front == NEVER);
        if is_new {
            self.by_id.resize(self.by_id.len().max(index + 1), Partition { front: NEVER, idle_after: NEVER });
            self.void_opening(partition, event);
        }
        let front = self.by_id[index].front.max(event);
        self.by_id[index] = Partition { front, idle_after: self.deadline() };
        self.least.insert(partition, front);
        if is_new || self.least.first() == Some((partition, front)) {
            self.settle();
        }
    }

    fn void_opening(&mut self, newcomer: u32, event: Micros) {
        let opening_ends = self.deadline();
        let (first_event, _) = *self.start.get_or_insert((event, opening_ends));
        self.partitions += 1;
        self.last_newcomer = self.records;
        let mut awaited = Holds::default();
        if let Some(records) = self.opening_records {
            awaited.add(Stall { partition: newcomer, records, length: self.idle_timeout.unwrap_or_default() });
            self.opening_holds = awaited;
        } else {
            awaited.add(Stall { partition: newcomer, records: self.records, length: self.newest - first_event });
            (self.holds, self.watermark, self.stalled) = (awaited, NEVER, 0);
        }
    }

    #[cold]
    fn end_opening(&mut self) {
        self.end_stall(false);
        self.opening_records = Some(self.records);
        self.opening_holds = std::mem::take(&mut self.holds);
    }

    /// Finds the least front among the partitions that are not idle, and moves the watermark up to it.
    #[inline]
    fn settle(&mut self) {
        let (holder, front) = loop {
            // With every partition idle, Flink flushes the greatest watermark.
            let Some((id, listed)) = self.least.first() else { break ((self.holder.0, Micros::MAX), self.newest) };
            let partition = &mut self.by_id[id as usize];
            if self.now > partition.idle_after {
                partition.idle_after = NEVER;
                self.least.remove_first();
            } else if partition.front > listed {
                self.least.delay_first(partition.front);
            } else {
                break ((id, partition.idle_after), listed);
            }
        };
        if front > self.watermark {
            self.end_stall(false);
            self.watermark = front;
        }
        self.holder = holder;
    }

    #[inline]
    fn end_stall(&mut self, is_last: bool) {
        let records = std::mem::take(&mut self.stalled);
        let stall = Stall { partition: self.holder.0, records, length: self.newest - self.watermark };
        if stall.is_a_hold(self.partitions, is_last) {
            self.holds.add(stall);
        }
    }

    pub fn finish(mut self) -> Holds {
        self.end_stall(true);
        self.holds.merge(self.opening_holds);
        self.holds
    }
}
