//! A distribution split by the values of one field.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use super::{Dictionary, Histogram, Percentile, Summary};
use crate::time::Micros;

/// How many values a breakdown keeps apart.
pub const MAX_VALUES: usize = 10_000;

/// The name of all other values together.
pub const OVERFLOW: &str = "(overflow)";

/// A histogram for each value of a field.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    /// The first [`MAX_VALUES`] values.
    pub values: BTreeMap<String, Histogram>,
    /// The records of all other values.
    pub overflow: Histogram,
}

/// One row of a breakdown.
#[derive(Debug, Clone)]
pub struct Segment<'a> {
    /// The value, or a name for the overflow that no value has.
    pub value: String,
    /// Its records.
    pub histogram: &'a Histogram,
    /// Their figures.
    pub summary: Summary,
}

impl Breakdown {
    /// Adds records to a value, or to the overflow once the breakdown is full.
    pub fn add(&mut self, value: String, histogram: Histogram) {
        if histogram.count() == 0 {
            return;
        }
        let is_full = self.values.len() >= MAX_VALUES;
        match self.values.get_mut(&value) {
            Some(known) => known.merge(&histogram),
            None if is_full => self.overflow.merge(&histogram),
            None => drop(self.values.insert(value, histogram)),
        }
    }

    /// Adds the records of another breakdown.
    pub fn merge(&mut self, other: Self) {
        self.overflow.merge(&other.overflow);
        other.values.into_iter().for_each(|(value, histogram)| self.add(value, histogram));
    }

    /// Every value and the overflow, by p99, then maximum, then records out of order.
    pub fn worst_first(&self) -> Vec<Segment<'_>> {
        let mut overflow_name = OVERFLOW.to_owned();
        while self.values.contains_key(&overflow_name) {
            overflow_name = format!("({overflow_name})");
        }
        let overflow = (self.overflow.count() > 0).then_some((&overflow_name, &self.overflow));
        let mut segments: Vec<_> = (self.values.iter().map(|(value, histogram)| (value.clone(), histogram)))
            .chain(overflow.map(|(name, _)| (name.clone(), &self.overflow)))
            .map(|(value, histogram)| Segment { value, histogram, summary: histogram.summary() })
            .collect();
        const P99: usize = Percentile::ALL.len() - 2;
        segments
            .sort_by_key(|Segment { summary, .. }| Reverse((summary.percentiles[P99], summary.max, summary.positive)));
        segments
    }
}

/// The rows of a block whose value is above zero. Gathering them without a branch, and visiting only those, is several
/// times faster than testing each record for each breakdown.
#[derive(Debug, Clone, Default)]
pub struct Positives {
    buffer: Vec<(usize, Micros)>,
    found: usize,
}

impl Positives {
    /// Replaces the contents with the positive ones among `values`.
    #[inline]
    pub fn gather(&mut self, values: impl ExactSizeIterator<Item = Micros>) -> &Self {
        if self.buffer.len() < values.len() {
            self.buffer.resize(values.len(), (0, 0));
        }
        let (buffer, mut found) = (self.buffer.as_mut_slice(), 0);
        for (row, value) in values.enumerate() {
            buffer[found] = (row, value);
            found += usize::from(value > 0);
        }
        self.found = found;
        self
    }

    /// Each row with its value.
    pub fn rows(&self) -> &[(usize, Micros)] {
        &self.buffer[..self.found]
    }

    /// Records a whole block of `records` in one histogram.
    pub fn record_in(&self, histogram: &mut Histogram, records: usize) {
        histogram.add_zeros(records as u64);
        self.rows().iter().for_each(|&(_, value)| histogram.raise(value));
    }
}

/// A breakdown while it is being filled: a histogram for each id, the last being the overflow.
#[derive(Debug, Clone, Default)]
pub struct Tally(Vec<Histogram>);

impl Tally {
    /// Records a block, given each record's id and the values that are above zero.
    pub fn record(&mut self, ids: &[u32], positives: &Positives) {
        let slot = |id: u32| (id as usize).min(MAX_VALUES);
        if !self.count_few(ids) {
            for &id in ids {
                match self.0.get_mut(id as usize) {
                    Some(histogram) => histogram.add_zeros(1),
                    None => self.open(slot(id)).add_zeros(1),
                }
            }
        }
        for &(row, value) in positives.rows() {
            self.0[slot(ids[row])].raise(value);
        }
    }

    /// With few values, successive records wait on the same counter, and a vectorised scan for each value is faster.
    /// Does nothing, and says so, if there are more or if the block has a new one.
    fn count_few(&mut self, ids: &[u32]) -> bool {
        const FEW: usize = 8;
        if self.0.len() > FEW {
            return false;
        }
        let mut counts = [0; FEW];
        for (value, count) in (0..self.0.len() as u32).zip(&mut counts) {
            *count = dispatch!(Level::new(), _ => occurrences(value, ids));
        }
        let has_all = counts.iter().sum::<u32>() as usize == ids.len();
        if has_all {
            self.0.iter_mut().zip(counts).for_each(|(histogram, count)| histogram.add_zeros(count.into()));
        }
        has_all
    }

    #[inline(never)]
    fn open(&mut self, slot: usize) -> &mut Histogram {
        if slot >= self.0.len() {
            self.0.resize_with(slot + 1, Histogram::default);
        }
        &mut self.0[slot]
    }

    /// Gives each id its name.
    pub fn named(mut self, names: &Dictionary) -> Breakdown {
        let overflow = self.0.get_mut(MAX_VALUES).map(std::mem::take).unwrap_or_default();
        let mut breakdown = Breakdown { values: BTreeMap::new(), overflow };
        for (id, histogram) in (0..).zip(self.0).filter(|(_, histogram)| histogram.count() > 0) {
            breakdown.add(names.name(id), histogram);
        }
        breakdown
    }
}

#[inline(always)]
fn occurrences(value: u32, ids: &[u32]) -> u32 {
    let mut count = 0;
    for &id in ids {
        count += u32::from(id == value);
    }
    count
}
