//! Disorder over time, in slots that widen as the span grows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::breakdown::Positives;
use super::{Histogram, Span};
use crate::time::Micros;

/// Only slots that hold records count, so that a few wild times do not squeeze the rest into one.
const MAX_SLOTS: usize = 200;
/// About a second.
const NARROWEST: u32 = 20;

/// A histogram for each stretch of receipt time, or of event time where there is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// Slots are two to this power microseconds wide and aligned to the epoch, so any two timelines can be merged.
    width_log2: u32,
    slots: BTreeMap<i64, Histogram>,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { width_log2: NARROWEST, slots: BTreeMap::new() }
    }
}

impl Timeline {
    /// How long each slot is.
    pub fn width(&self) -> Micros {
        1 << self.width_log2
    }

    /// The start and the records of each slot that has any, oldest first.
    pub fn slots(&self) -> impl Iterator<Item = (Micros, &Histogram)> {
        self.slots.iter().map(|(slot, histogram)| (slot << self.width_log2, histogram))
    }

    pub(super) fn is_valid(&self) -> bool {
        (NARROWEST..62).contains(&self.width_log2)
    }

    pub(super) fn record(&mut self, clock: &[Micros], span: Span, positives: &Positives) {
        let shift = self.width_log2;
        let (first, last) = (span.first >> shift, span.last >> shift);
        if first == last {
            positives.record_in(self.slots.entry(first).or_default(), clock.len());
        } else if last - first < 2 * MAX_SLOTS as i64 {
            let mut nearby: Vec<_> = (first..=last).map(|slot| self.slots.remove(&slot).unwrap_or_default()).collect();
            let index = |time: Micros| ((time >> shift) - first) as usize;
            clock.iter().for_each(|&time| nearby[index(time)].add_zeros(1));
            positives.rows().iter().for_each(|&(row, value)| nearby[index(clock[row])].raise(value));
            self.slots.extend((first..).zip(nearby).filter(|(_, histogram)| histogram.count() > 0));
        } else {
            clock.iter().for_each(|time| self.slots.entry(time >> shift).or_default().add_zeros(1));
            for &(row, value) in positives.rows() {
                self.slots.entry(clock[row] >> shift).or_default().raise(value);
            }
        }
        self.fit();
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        self.widen_to(other.width_log2);
        other.widen_to(self.width_log2);
        other.slots.iter().for_each(|(&slot, histogram)| self.slots.entry(slot).or_default().merge(histogram));
        self.fit();
    }

    fn fit(&mut self) {
        let slots_after = |doublings: u32| {
            let slots: Vec<_> = self.slots.keys().map(|slot| slot >> doublings).collect();
            slots.chunk_by(|a, b| a == b).count()
        };
        if self.slots.len() > MAX_SLOTS
            && let Some(doublings) = (1..).find(|&doublings| slots_after(doublings) <= MAX_SLOTS)
        {
            self.widen_to(self.width_log2 + doublings);
        }
    }

    fn widen_to(&mut self, width_log2: u32) {
        if width_log2 > self.width_log2 {
            for (slot, histogram) in std::mem::take(&mut self.slots) {
                self.slots.entry(slot >> (width_log2 - self.width_log2)).or_default().merge(&histogram);
            }
            self.width_log2 = width_log2;
        }
    }
}
