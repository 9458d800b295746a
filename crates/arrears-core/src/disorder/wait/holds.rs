//! Which partitions keep Flink's watermark back. A held watermark drops nothing and emits nothing, so counts taken
//! under it flatter every wait.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::disorder::{Dictionary, Histogram, MAX_VALUES};
use crate::time::{Micros, SECOND};

/// Past this share of the input read under a held watermark, no wait is given for a loss.
pub const MAX_HELD: f64 = 0.05;
/// A partition that misses this many of its turns in a row has not done so by chance.
const MISSED_TURNS: u64 = 10;
/// Producers' batches keep a partition silent for less.
const SHORTEST_HOLD: Micros = 5 * SECOND;

/// How Flink's watermark fared.
#[derive(Debug, Clone, PartialEq)]
pub struct Held {
    /// The records that were read while a silent partition held it.
    pub records: u64,
    /// Those partitions, worst first.
    pub holders: Vec<Holder>,
    /// How far it is behind the newest event time before any wait, over a sample of the records.
    pub trail: Histogram,
    /// The partition that is most often the furthest behind, with the share of that sample.
    pub slowest: Option<(String, f64)>,
}

/// A partition that held the watermark.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder {
    /// Its name.
    pub partition: String,
    /// The records that were read meanwhile.
    pub records: u64,
    /// How far the other partitions' event time moved on during its longest hold.
    pub longest: Micros,
}

/// A run of records during which the watermark stood still.
#[derive(Debug, Clone, Copy)]
pub struct Stall {
    pub partition: u32,
    pub records: u64,
    pub length: Micros,
}

impl Stall {
    /// A stall that lasts to the end of the input may go on for ever, however short it is so far.
    #[inline]
    pub fn is_a_hold(self, partitions: u64, is_last: bool) -> bool {
        self.records >= MISSED_TURNS * partitions && (self.length > SHORTEST_HOLD || is_last)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Holds {
    stalls: BTreeMap<u32, Stall>,
    trail: Histogram,
    times_slowest: HashMap<u32, u64>,
}

impl Holds {
    /// One record in 16. A fixed stride would keep meeting the same one of partitions that take turns.
    #[inline]
    pub fn samples(record: u64) -> bool {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        record.wrapping_mul(GOLDEN_RATIO) >> 60 == 0
    }

    #[inline(never)]
    pub fn sample(&mut self, slowest: u32, trail: Micros) {
        self.trail.record(trail);
        if self.times_slowest.len() < MAX_VALUES || self.times_slowest.contains_key(&slowest) {
            *self.times_slowest.entry(slowest).or_default() += 1;
        }
    }

    #[cold]
    pub fn add(&mut self, stall: Stall) {
        if stall.records > 0 {
            let total = self.stalls.entry(stall.partition).or_insert(Stall { records: 0, length: 0, ..stall });
            total.records += stall.records;
            total.length = total.length.max(stall.length);
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.stalls.into_values().for_each(|stall| self.add(stall));
        self.trail.merge(&other.trail);
        for (partition, times) in other.times_slowest {
            *self.times_slowest.entry(partition).or_default() += times;
        }
    }

    pub fn named(self, partitions: &Dictionary) -> Held {
        let holder = |Stall { partition, records, length }| Holder {
            partition: partitions.name(partition),
            records,
            longest: length,
        };
        let mut holders: Vec<_> = self.stalls.into_values().map(holder).collect();
        holders.sort_by_key(|holder| Reverse(holder.records));
        let slowest = self.times_slowest.into_iter().max_by_key(|&(partition, times)| (times, Reverse(partition)));
        Held {
            records: holders.iter().map(|holder| holder.records).sum(),
            holders,
            slowest: slowest.map(|(id, times)| (partitions.name(id), times as f64 / self.trail.count() as f64)),
            trail: self.trail,
        }
    }
}
