//! What one recorder has counted. Only it writes here, so a plain load and store does the work of an atomic addition
//! at a fraction of the cost, and a scrape can read at any time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrears_core::time::{Micros, SECOND};
use arrears_view::metrics::{BOUNDS, Delays};

/// Aligned so that two threads' counters never share a cache line.
#[repr(align(128))]
pub struct Counters {
    pub all: Series,
    pub skipped: AtomicU64,
    /// For each breakdown field, a series for each value's id, then one for the overflow.
    pub by: Box<[Box<[Series]>]>,
}

impl Counters {
    pub fn new(fields: usize, max_values: usize) -> Self {
        let by = (0..fields).map(|_| (0..=max_values).map(|_| Series::default()).collect()).collect();
        Self { all: Series::default(), skipped: AtomicU64::new(0), by }
    }
}

/// One histogram.
#[derive(Default)]
pub struct Series {
    records: [AtomicU64; BOUNDS.len() + 1],
    /// The bits of a float, since a few thousand records stamped in 1970 would overflow an integer.
    sum_micros: AtomicU64,
}

impl Series {
    #[inline]
    pub fn record(&self, bucket: usize, delay: Micros) {
        increment(&self.records[bucket]);
        self.sum_micros.store((self.sum() + delay as f64).to_bits(), Relaxed);
    }

    #[inline]
    fn sum(&self) -> f64 {
        f64::from_bits(self.sum_micros.load(Relaxed))
    }
}

#[inline]
pub fn increment(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Relaxed);
}

/// The same series of several recorders, added up.
pub fn total<'a>(parts: impl Iterator<Item = &'a Series>) -> Delays {
    let (mut records, mut sum_micros) = ([0; _], 0.0);
    for part in parts {
        records.iter_mut().zip(&part.records).for_each(|(sum, count)| *sum += count.load(Relaxed));
        sum_micros += part.sum();
    }
    Delays { records, sum_seconds: sum_micros / SECOND as f64 }
}
