//! Whether one tail lies beyond another.

use super::{Change, Tolerance};
use crate::disorder::chance::Share;
use crate::disorder::{Bucket, Histogram, Timeline};
use crate::time::Micros;

/// A tail has about this many stretches that can each be lucky on their own.
const STRETCHES: usize = 20;

/// The share of records beyond a delay, before and after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shift {
    /// The delay.
    pub beyond: Micros,
    /// Before.
    pub old: Share,
    /// After.
    pub new: Share,
}

impl Shift {
    /// Whether more records are beyond it now.
    pub fn is_worse(self) -> bool {
        self.new.fraction() > self.old.fraction()
    }

    /// Weighs the share of records that moved against the factor by which it did.
    pub(super) fn size(self) -> f64 {
        (self.new.fraction().sqrt() - self.old.fraction().sqrt()).abs()
    }
}

/// The records beyond each delay.
pub struct Tail {
    records: u64,
    /// Each bucket, with the records in it and above.
    buckets: Vec<(Bucket, u64)>,
}

impl Tail {
    pub fn of(histogram: &Histogram) -> Self {
        let buckets = histogram.buckets();
        let mut left: u64 = buckets.iter().map(|bucket| bucket.count).sum();
        let with_rest = |bucket: Bucket| {
            left -= bucket.count;
            (bucket, left + bucket.count)
        };
        Self { records: histogram.count(), buckets: buckets.into_iter().map(with_rest).collect() }
    }

    /// The least and the most records that can be beyond a delay.
    pub fn beyond(&self, delay: Micros) -> (u64, u64) {
        let from = |edge: fn(&Bucket) -> Micros| {
            let first = self.buckets.partition_point(|(bucket, _)| edge(bucket) <= delay);
            self.buckets.get(first).map_or(0, |&(_, records)| records)
        };
        (from(|bucket| bucket.low), from(|bucket| bucket.high))
    }

    fn share_beyond(&self, delay: Micros) -> Share {
        Share { some: self.beyond(delay).1, of: self.records }
    }
}

/// How many records beyond a delay arrive together, for each doubling of the delay. A device that reconnects delivers
/// hundreds at once, and that is one piece of evidence.
pub struct Clumps(Vec<f64>);

impl Clumps {
    pub fn of(timelines: [&Timeline; 2]) -> Self {
        let tails = timelines.map(|timeline| timeline.slots().map(|(_, slot)| Tail::of(slot)).collect::<Vec<_>>());
        let clump = |delay: Micros| tails.iter().map(|slots| dispersion(slots, delay)).fold(1.0, f64::max);
        Self((0..Micros::BITS).map(|doublings| clump((1 << doublings) >> 1)).collect())
    }

    fn at(&self, delay: Micros) -> f64 {
        let doublings = (Micros::BITS - delay.leading_zeros()) as usize;
        self.0[doublings..].iter().take(2).copied().fold(1.0, f64::max)
    }
}

/// How many times more the share beyond a delay varies than independent records would make it. Only neighbouring slots
/// are compared, so a change that lasts is not taken for noise.
fn dispersion(slots: &[Tail], delay: Micros) -> f64 {
    let shares: Vec<_> = slots.iter().map(|slot| slot.share_beyond(delay)).collect();
    let (mut seen, mut expected) = (0.0, 0.0);
    for pair in shares.windows(2) {
        let pooled = Share { some: pair[0].some + pair[1].some, of: pair[0].of + pair[1].of };
        let weight = pair[0].of as f64 * pair[1].of as f64 / pooled.of.max(1) as f64;
        seen += weight * (pair[0].fraction() - pair[1].fraction()).powi(2);
        expected += pooled.fraction() * (1.0 - pooled.fraction());
    }
    if expected > 0.0 { seen / expected } else { 1.0 }
}

#[derive(Clone, Copy)]
pub struct Test<'a> {
    pub tolerance: Tolerance,
    pub clumps: &'a Clumps,
    /// How many pairs of distributions are being compared.
    pub comparisons: usize,
}

impl Test<'_> {
    pub fn change(self, old: &Histogram, new: &Histogram) -> Change {
        let (before, after) = (Tail::of(old), Tail::of(new));
        let fall = self.rise(&after, &before).map(|shift| Shift { old: shift.new, new: shift.old, ..shift });
        let shift = self.rise(&before, &after).or(fall);
        let (old, new) = (old.summary(), new.summary());
        let moved = std::array::from_fn(|index| {
            let (from, to) = (old.percentiles[index], new.percentiles[index]);
            let (lower, upper) = if from < to { (&before, &after) } else { (&after, &before) };
            let delay = from.min(to);
            shift.is_some() && from.max(to) > self.stretched(delay) && {
                let past = upper.share_beyond(self.stretched(delay));
                past.differs_from(lower.share_beyond(self.stretched(delay)), self.clumps.at(delay), self.comparisons)
            }
        });
        Change { old, new, moved, shift, is_drift: shift.is_some() }
    }

    fn stretched(self, delay: Micros) -> Micros {
        delay.saturating_add(((delay as f64 * self.tolerance.relative) as Micros).max(self.tolerance.floor))
    }

    /// Where `upper` most exceeds `lower`, among the delays where it does so even with `lower` stretched by the tolerance.
    pub fn rise(self, lower: &Tail, upper: &Tail) -> Option<Shift> {
        let delays = [0].into_iter().chain(lower.buckets.iter().map(|(bucket, _)| bucket.high));
        let exceeds = |&delay: &Micros| {
            let allowed = lower.share_beyond(delay);
            let found = Share { some: upper.beyond(self.stretched(delay)).0, of: upper.records };
            // On odds, so that a share near one can still grow past it.
            let odds = |share: Share| share.fraction() / (1.0 - share.fraction());
            let clump = self.clumps.at(delay).max(self.clumps.at(self.stretched(delay)));
            odds(found) > odds(allowed) * (1.0 + self.tolerance.relative)
                && found.differs_from(allowed, clump, self.comparisons * STRETCHES)
        };
        let shift = |beyond| Shift { beyond, old: lower.share_beyond(beyond), new: upper.share_beyond(beyond) };
        delays.filter(exceeds).map(shift).max_by(|a, b| a.size().total_cmp(&b.size()))
    }
}
