//! What one recorder has counted.
//!
//! Records go to a short log that only the recorder writes, and from there into the histograms. That spreads the cost
//! of a lock over many, and no record has to wait for the address of the previous one's counter. A scrape reads both,
//! so it misses nothing.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use arrears_core::time::{Micros, SECOND};
use arrears_view::metrics::{BOUNDS, Delays};

const LOG_LENGTH: usize = 256;

/// Aligned so that two threads' counters never share a cache line.
#[repr(align(128))]
pub struct Counters {
    log: [Entry; LOG_LENGTH],
    /// It falls only while `series` is locked.
    logged: AtomicUsize,
    series: Mutex<Box<[Series]>>,
    pub skipped: AtomicU64,
}

#[derive(Default)]
struct Entry {
    series: AtomicU32,
    bucket: AtomicU32,
    delay: AtomicI64,
}

/// One histogram.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Series {
    records: [u64; BOUNDS.len() + 1],
    /// A few thousand records stamped in 1970 would overflow 64 bits.
    sum_micros: u128,
}

impl Counters {
    pub fn new(series: usize) -> Self {
        Self {
            log: std::array::from_fn(|_| Entry::default()),
            logged: AtomicUsize::new(0),
            series: Mutex::new(vec![Series::default(); series].into()),
            skipped: AtomicU64::new(0),
        }
    }

    /// Only one thread may call this at a time.
    #[inline(always)]
    pub fn record(&self, series: u32, delay: Micros) {
        let logged = self.logged.load(Relaxed);
        let entry = &self.log[logged % LOG_LENGTH];
        entry.series.store(series, Relaxed);
        entry.bucket.store(bucket_of(delay), Relaxed);
        entry.delay.store(delay, Relaxed);
        if logged + 1 < LOG_LENGTH { self.logged.store(logged + 1, Release) } else { self.empty_log() }
    }

    #[cold]
    fn empty_log(&self) {
        let mut series = self.series();
        count(&self.log, &mut series);
        self.logged.store(0, Relaxed);
    }

    /// Adds everything so far to `totals`.
    pub fn add_to(&self, totals: &mut [Series]) {
        let series = self.series();
        totals.iter_mut().zip(&*series).for_each(|(total, part)| total.add(part));
        count(&self.log[..self.logged.load(Acquire)], totals);
    }

    fn series(&self) -> MutexGuard<'_, Box<[Series]>> {
        self.series.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn count(log: &[Entry], series: &mut [Series]) {
    for entry in log {
        let (bucket, delay) = (entry.bucket.load(Relaxed), entry.delay.load(Relaxed));
        let series = &mut series[entry.series.load(Relaxed) as usize];
        series.records[bucket as usize] += 1;
        series.sum_micros += u128::from(delay as u64);
    }
}

impl Series {
    pub fn add(&mut self, other: &Self) {
        self.records.iter_mut().zip(other.records).for_each(|(ours, theirs)| *ours += theirs);
        self.sum_micros += other.sum_micros;
    }

    pub fn delays(&self) -> Delays {
        Delays { records: self.records, sum_seconds: self.sum_micros as f64 / SECOND as f64 }
    }
}

/// For each power of two, the bucket that it is in and that bucket's bound. Zero goes with one.
const OCTAVES: [(u32, Micros); 64] = {
    let (mut octaves, mut power, mut bucket) = ([(0, 0); _], 1, 0);
    while power < octaves.len() {
        let before = bucket;
        while bucket < BOUNDS.len() && (BOUNDS[bucket] as u64) < 1 << power {
            bucket += 1;
        }
        assert!(bucket <= before + 1, "two bounds lie between the same powers of two");
        octaves[power] = (bucket as u32, if bucket < BOUNDS.len() { BOUNDS[bucket] } else { Micros::MAX });
        power += 1;
    }
    octaves
};

/// Which bucket counts a delay. A search would mispredict for every other record.
#[inline(always)]
fn bucket_of(delay: Micros) -> u32 {
    // A float's exponent is the cheapest logarithm that every processor has.
    let power = ((delay | 1) as f64).to_bits().wrapping_sub(1f64.to_bits()) >> 52;
    let (bucket, bound) = OCTAVES[power as usize % OCTAVES.len()];
    bucket + u32::from(delay > bound)
}
