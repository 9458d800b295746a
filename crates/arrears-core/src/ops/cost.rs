//! What lies between two positions, judged from all of it or from its start, middle and end.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::message::{Header, Message, Messages};
use crate::time::Micros;

/// The offsets that one plan reads at each of the three spots, over all its partitions.
const SAMPLED_OFFSETS: i64 = 20_000;
const FEWEST_PER_PARTITION: i64 = 16;

/// The records that a step crosses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// How many.
    pub records: u64,
    /// Whether `records` is an upper bound, as across compaction and transactions.
    pub is_bound: bool,
    /// Whether only some were read, so that `bytes` and `stamps` are estimates.
    pub is_sampled: bool,
    /// Their size in a capture.
    pub bytes: u64,
    /// Their oldest and newest timestamp.
    pub stamps: Option<(Micros, Micros)>,
}

impl Cost {
    /// The time from the oldest to the newest.
    pub fn span(&self) -> Option<Micros> {
        self.stamps.map(|(oldest, newest)| newest.saturating_sub(oldest))
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            records: sum.records.saturating_add(cost.records),
            is_bound: sum.is_bound || cost.is_bound,
            is_sampled: sum.is_sampled || cost.is_sampled,
            bytes: sum.bytes.saturating_add(cost.bytes),
            stamps: widest(sum.stamps, cost.stamps),
        })
    }
}

fn widest(one: Option<(Micros, Micros)>, other: Option<(Micros, Micros)>) -> Option<(Micros, Micros)> {
    one.into_iter().chain(other).reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
}

/// The three stretches of `crossed` to read, when a plan has so many `steps`. They cover a short one completely.
pub fn sample(crossed: &Range<i64>, steps: usize) -> [Range<i64>; 3] {
    let size = (SAMPLED_OFFSETS / steps.max(1) as i64).max(FEWEST_PER_PARTITION);
    let head = crossed.start..crossed.end.min(crossed.start + size);
    let tail = head.end.max(crossed.end - size)..crossed.end;
    let middle = head.end + (tail.start - head.end - size).max(0) / 2;
    [head, middle..tail.start.min(middle + size), tail]
}

/// What a record takes in a capture: its offset, its timestamp, its parts and their lengths.
pub fn captured_bytes(message: &Message<'_>, headers: &[Header<'_>]) -> u64 {
    let part = |bytes: Option<&[u8]>| 4 + bytes.map_or(0, <[u8]>::len);
    let headers: usize =
        headers[message.headers.clone()].iter().map(|(name, value)| part(Some(name)) + part(*value)).sum();
    (20 + part(message.key) + part(message.payload) + headers) as u64
}

/// What has been read of one step.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    /// How many offsets, with a record or without.
    pub offsets: u64,
    /// The records among them.
    pub seen: Cost,
}

impl Tally {
    /// Counts some records.
    pub fn add(&mut self, batch: Messages<'_>) {
        for message in batch.messages {
            self.seen.records += 1;
            self.seen.bytes += captured_bytes(message, batch.headers);
            self.seen.stamps = widest(self.seen.stamps, batch.receipt.or(message.stamp).map(|stamp| (stamp, stamp)));
        }
    }

    /// Adds what was read of another stretch.
    pub fn merge(&mut self, other: Self) {
        *self = Self { offsets: self.offsets + other.offsets, seen: [self.seen, other.seen].into_iter().sum() };
    }

    /// The cost of all `offsets`. `mean_bytes` stands in for a record's size if none was read.
    pub fn cost(&self, offsets: u64, is_dense: bool, mean_bytes: u64) -> Cost {
        let unread = offsets.saturating_sub(self.offsets);
        let each = self.seen.bytes.checked_div(self.seen.records).unwrap_or(mean_bytes);
        Cost {
            records: self.seen.records + unread,
            is_bound: unread > 0 && !(is_dense && self.seen.records == self.offsets),
            is_sampled: unread > 0,
            bytes: self.seen.bytes.saturating_add(unread.saturating_mul(each)),
            stamps: self.seen.stamps,
        }
    }
}
