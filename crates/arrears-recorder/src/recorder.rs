//! What a consumer calls for each record.

use std::sync::Arc;
use std::time::Duration;

use arrears_core::disorder::{Dictionary, Fronts, OVERFLOW, TIMES, value_name};
use arrears_view::metrics::Delays;

use crate::counters::{Counters, increment};
use crate::{EventTime, Metrics};

/// A longer value counts as overflow, since each scrape would repeat it 19 times.
const MAX_VALUE_BYTES: usize = 256;

/// Measures the records of one thread. It takes no lock and allocates nothing, except when it first meets a partition
/// or a breakdown value.
pub struct Recorder {
    metrics: Metrics,
    counters: Arc<Counters>,
    fronts: Fronts,
    /// For each field, as many of the shared values as this recorder has needed.
    values: Box<[Dictionary]>,
}

impl Recorder {
    /// Partitions are numbered from zero to below this. Each number up to the highest seen takes 8 bytes.
    pub const MAX_PARTITIONS: u32 = 1 << 24;

    pub(crate) fn new(metrics: Metrics, counters: Arc<Counters>) -> Self {
        let values = counters.by.iter().map(|_| Dictionary::default()).collect();
        Self { metrics, counters, fronts: Fronts::default(), values }
    }

    /// Counts a partition's next record, and returns how far it is behind the newest event time before it.
    ///
    /// `values` has one for each breakdown field, in order; one that is empty or left out is `(none)`. A time that
    /// cannot exist, or a partition past [`MAX_PARTITIONS`](Self::MAX_PARTITIONS), is [skipped](Self::skip).
    #[inline]
    pub fn record(&mut self, partition: u32, event_time: EventTime, values: &[&str]) -> Option<Duration> {
        if !TIMES.contains(&event_time.0) || partition >= Self::MAX_PARTITIONS {
            self.skip();
            return None;
        }
        let delay = self.fronts.advance(partition, event_time.0);
        let bucket = Delays::bucket_of(delay);
        self.counters.all.record(bucket, delay);
        for (field, (known, series)) in self.values.iter_mut().zip(&self.counters.by).enumerate() {
            let value = value_name(values.get(field).map_or(b"", |value| value.as_bytes()));
            let overflow = series.len() - 1;
            let id = known.find(value).or_else(|| admit(&self.metrics, field, known, value, overflow));
            series[id.map_or(overflow, |id| id as usize)].record(bucket, delay);
        }
        Some(Duration::from_micros(delay as u64))
    }

    /// Counts a record that has no usable event time.
    #[inline]
    pub fn skip(&mut self) {
        increment(&self.counters.skipped);
    }

    /// Lets a partition's front start afresh. Call it after a seek or when the partition is assigned, or the records
    /// that are read again count as out of order.
    pub fn forget(&mut self, partition: u32) {
        self.fronts.forget(partition);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.metrics.state().idle.push(Arc::clone(&self.counters));
    }
}

/// Gives a value its id if there is room, and brings `known` up to date with what other recorders have met.
#[cold]
fn admit(metrics: &Metrics, field: usize, known: &mut Dictionary, value: &[u8], max_values: usize) -> Option<u32> {
    if known.texts().len() == max_values || value.len() > MAX_VALUE_BYTES || value == OVERFLOW.as_bytes() {
        return None;
    }
    let shared = &mut metrics.state().values[field];
    if shared.texts().len() < max_values {
        shared.intern(value);
    }
    (known.texts().len()..shared.texts().len()).for_each(|id| _ = known.intern(shared.texts().get(id as u32)));
    known.find(value)
}
