//! A distribution of durations: count, zeros and maximum exact, percentiles within 1%.
//!
//! A profile holds up to 10,000 of these for each breakdown, so size matters as much as speed. The histogram crates
//! spend 8 bytes on every bucket of their range. This one lists its first values, then keeps 2 bytes for each bucket
//! between the lowest and the highest seen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::time::Micros;

/// A float's exponent and its first six mantissa bits make 64 buckets for each doubling.
const DROPPED_BITS: u32 = 52 - 6;
const BUCKET_OF_ONE: u64 = 1f64.to_bits() >> DROPPED_BITS;
const MAX_LISTED: usize = 256;
const GROWTH: usize = 64;

/// A mergeable distribution of durations that are zero or more.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Histogram {
    count: u64,
    max: Micros,
    /// The bucket of each positive value, until there are enough of them to pay for `counters`.
    listed: Vec<u16>,
    first_bucket: usize,
    counters: Vec<u16>,
    /// What did not fit in a bucket's counter.
    carried: BTreeMap<u16, u64>,
}

/// The records whose values lie from `low` to `high`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bucket {
    /// The least value that these records can have.
    pub low: Micros,
    /// The greatest value that these records can have.
    pub high: Micros,
    /// How many there are.
    pub count: u64,
}

/// A percentile that every result reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Percentile {
    /// How a person writes it.
    pub name: &'static str,
    /// One record in this many lies above it, so fewer records than this cannot support it.
    pub one_in: u64,
}

impl Percentile {
    /// p50, p95, p99 and p99.9.
    pub const ALL: [Self; 4] = [
        Self { name: "p50", one_in: 2 },
        Self { name: "p95", one_in: 20 },
        Self { name: "p99", one_in: 100 },
        Self { name: "p99.9", one_in: 1000 },
    ];
}

/// The figures of a histogram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    /// All records.
    pub count: u64,
    /// Records above zero: for disorder, those that are out of order.
    pub positive: u64,
    /// The value of each of [`Percentile::ALL`].
    pub percentiles: [Micros; 4],
    /// The greatest value.
    pub max: Micros,
}

#[inline]
fn bucket_of(value: Micros) -> usize {
    ((value as f64).to_bits() >> DROPPED_BITS).wrapping_sub(BUCKET_OF_ONE) as usize
}

fn lowest_in(bucket: usize) -> Micros {
    f64::from_bits((bucket as u64 + BUCKET_OF_ONE) << DROPPED_BITS).ceil() as Micros
}

impl Histogram {
    /// Counts one record. A negative value counts as zero.
    #[inline]
    pub fn record(&mut self, value: Micros) {
        self.add_zeros(1);
        if value > 0 {
            self.raise(value);
        }
    }

    /// Counts records as zeros. Most records are, so bulk callers count them all and then [`raise`](Self::raise) the rest.
    #[inline]
    pub fn add_zeros(&mut self, records: u64) {
        self.count += records;
    }

    /// Gives one record that was counted as zero its positive value.
    #[inline]
    pub fn raise(&mut self, value: Micros) {
        debug_assert!(value > 0);
        self.max = self.max.max(value);
        let bucket = bucket_of(value);
        match self.counters.get_mut(bucket.wrapping_sub(self.first_bucket)) {
            Some(counter) if *counter < u16::MAX => *counter += 1,
            _ => self.add(bucket, 1),
        }
    }

    #[inline(never)]
    fn add(&mut self, bucket: usize, records: u64) {
        if self.counters.is_empty() && self.listed.len() as u64 + records <= MAX_LISTED as u64 {
            self.listed.extend(std::iter::repeat_n(bucket as u16, records as usize));
            return;
        }
        self.cover(bucket);
        let counter = &mut self.counters[bucket - self.first_bucket];
        let total = u64::from(*counter) + records;
        *counter = u16::try_from(total).unwrap_or_else(|_| {
            *self.carried.entry(bucket as u16).or_default() += total;
            0
        });
        for listed in std::mem::take(&mut self.listed) {
            self.add(listed.into(), 1);
        }
    }

    fn cover(&mut self, bucket: usize) {
        let start = bucket / GROWTH * GROWTH;
        if self.counters.is_empty() {
            self.first_bucket = start;
        }
        let end = self.first_bucket + self.counters.len();
        if !(self.first_bucket..end).contains(&bucket) {
            let first = self.first_bucket.min(start);
            let mut wider = vec![0; end.max(start + GROWTH) - first];
            wider[self.first_bucket - first..end - first].copy_from_slice(&self.counters);
            (self.first_bucket, self.counters) = (first, wider);
        }
    }

    /// Adds the records of another histogram.
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.max = self.max.max(other.max);
        for (bucket, records) in other.filled() {
            self.add(bucket.into(), records);
        }
    }

    /// All the records of several histograms.
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        parts.into_iter().for_each(|part| total.merge(part));
        total
    }

    /// All records, zeros included.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The greatest value.
    pub fn max(&self) -> Micros {
        self.max
    }

    fn filled(&self) -> Vec<(u16, u64)> {
        let mut listed = self.listed.clone();
        listed.sort_unstable();
        let listed = listed.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u64));
        let counted = (self.first_bucket as u16..)
            .zip(&self.counters)
            .map(|(bucket, &counter)| (bucket, u64::from(counter) + self.carried.get(&bucket).unwrap_or(&0)));
        listed.chain(counted.filter(|&(_, records)| records > 0)).collect()
    }

    /// The buckets that hold positive values, lowest first. None is wider than 1.6% of its values.
    pub fn buckets(&self) -> Vec<Bucket> {
        let bounded = |(bucket, count): (u16, u64)| {
            let low = lowest_in(bucket.into()).min(self.max);
            Bucket { low, high: (lowest_in(usize::from(bucket) + 1) - 1).clamp(low, self.max), count }
        };
        self.filled().into_iter().map(bounded).collect()
    }

    /// Count, percentiles and maximum.
    pub fn summary(&self) -> Summary {
        let buckets = self.buckets();
        let percentiles = Percentile::ALL.map(|percentile| self.below_top(&buckets, self.count / percentile.one_in));
        Summary {
            count: self.count,
            positive: buckets.iter().map(|bucket| bucket.count).sum(),
            percentiles,
            max: self.max,
        }
    }

    /// The greatest value that is left once the `skipped` greatest are set aside.
    fn below_top(&self, buckets: &[Bucket], skipped: u64) -> Micros {
        if skipped == 0 {
            return self.max;
        }
        let mut passed = 0;
        let holds_rank = |bucket: &&Bucket| {
            passed += bucket.count;
            passed > skipped
        };
        buckets.iter().rev().find(holds_rank).map_or(0, Bucket::typical)
    }
}

/// A counter for every bucket: 32 KB, and one step for each record. For the few distributions that take them all.
#[derive(Debug, Clone)]
pub struct DenseHistogram {
    /// Zeros first, then each bucket.
    counters: Box<[u64; 4096]>,
    max: Micros,
}

impl Default for DenseHistogram {
    fn default() -> Self {
        Self { counters: Box::new([0; _]), max: 0 }
    }
}

impl DenseHistogram {
    /// Counts records. A negative value counts as zero.
    #[inline]
    pub fn record_all(&mut self, values: impl Iterator<Item = Micros>) {
        let counters = &mut *self.counters;
        self.max = values.fold(self.max, |max, value| {
            let slot = ((value as f64).to_bits() as i64 >> DROPPED_BITS) - (BUCKET_OF_ONE as i64 - 1);
            counters[slot.max(0) as usize % counters.len()] += 1;
            max.max(value)
        });
    }

    /// The greatest value.
    pub fn max(&self) -> Micros {
        self.max
    }
}

impl From<DenseHistogram> for Histogram {
    fn from(dense: DenseHistogram) -> Self {
        let mut histogram = Self { count: dense.counters.iter().sum(), max: dense.max, ..Self::default() };
        let filled = dense.counters[1..].iter().enumerate().filter(|(_, records)| **records > 0);
        filled.for_each(|(bucket, &records)| histogram.add(bucket, records));
        histogram
    }
}

impl Bucket {
    /// The roundest value that is within 1% of everything in the bucket. Clocks tick in round units, so it is often exact.
    pub fn typical(&self) -> Micros {
        let least = self.low.max(self.high - self.high / 101);
        let most = self.high.min(self.low.saturating_add(self.low / 101));
        let middle = self.low.midpoint(self.high);
        let rounded = |step: Micros| middle.saturating_add(step / 2) / step * step;
        let mut candidates = (0..=18).rev().map(|zeros| rounded(10_i64.pow(zeros)));
        candidates.find(|value| (least..=most).contains(value)).unwrap_or(middle)
    }
}

impl Summary {
    /// The share of records above zero.
    pub fn positive_share(&self) -> f64 {
        self.positive as f64 / self.count.max(1) as f64
    }

    /// Whether there are enough records for a percentile to be more than the maximum under another name.
    pub fn supports(&self, percentile: Percentile) -> bool {
        self.count >= percentile.one_in
    }
}

impl PartialEq for Histogram {
    fn eq(&self, other: &Self) -> bool {
        (self.count, self.max, self.filled()) == (other.count, other.max, other.filled())
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    count: u64,
    max_us: Micros,
    buckets: Vec<(u16, u64)>,
}

impl From<Histogram> for Stored {
    fn from(histogram: Histogram) -> Self {
        Self { count: histogram.count, max_us: histogram.max, buckets: histogram.filled() }
    }
}

impl TryFrom<Stored> for Histogram {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let positive: u128 = stored.buckets.iter().map(|&(_, records)| u128::from(records)).sum();
        let top = stored.buckets.iter().map(|&(bucket, _)| usize::from(bucket)).max();
        let top_of_max = (stored.max_us != 0).then(|| bucket_of(stored.max_us));
        if positive > stored.count.into() || stored.count > 1 << 53 || stored.max_us < 0 || top != top_of_max {
            return Err("a histogram's counts do not add up");
        }
        let mut histogram = Self { count: stored.count, max: stored.max_us, ..Self::default() };
        for (bucket, records) in stored.buckets {
            histogram.add(bucket.into(), records);
        }
        Ok(histogram)
    }
}
