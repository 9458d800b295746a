//! What a consumer calls for each record.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrears_core::disorder::{Dictionary, Fronts, OVERFLOW, Recent, TIMES, value_name};
use arrears_core::time::Micros;

use crate::counters::Counters;
use crate::{EventTime, Metrics};

/// A longer value counts as overflow, since each scrape would repeat it 19 times.
const MAX_VALUE_BYTES: usize = 256;

/// Measures the records of one thread. It allocates only when it first meets a partition or a breakdown value.
pub struct Recorder {
    metrics: Metrics,
    counters: Arc<Counters>,
    fronts: Fronts,
    /// Each with the series that its recent values went to.
    fields: Box<[(Recent<4096>, Field)]>,
}

/// One breakdown field.
struct Field {
    number: usize,
    max_values: usize,
    /// As many of the shared values as this recorder has needed.
    known: Dictionary,
}

impl Recorder {
    /// Partitions are numbered from zero to below this. Each number up to the highest seen takes 8 bytes.
    pub const MAX_PARTITIONS: u32 = 1 << 24;

    pub(crate) fn new(metrics: Metrics, counters: Arc<Counters>, fields: usize, max_values: usize) -> Self {
        let field = |number| (Recent::default(), Field { number, max_values, known: Dictionary::default() });
        Self { metrics, counters, fronts: Fronts::default(), fields: (0..fields).map(field).collect() }
    }

    /// Counts a partition's next record, and returns how far it is behind the newest event time before it.
    ///
    /// `values` has one for each breakdown field, in order; one that is empty or left out is `(none)`. A time that
    /// cannot exist, or a partition past [`MAX_PARTITIONS`](Self::MAX_PARTITIONS), is [skipped](Self::skip).
    #[inline(always)]
    pub fn record(&mut self, partition: u32, event_time: EventTime, values: &[&str]) -> Option<Duration> {
        if !TIMES.contains(&event_time.0) || partition >= Self::MAX_PARTITIONS {
            self.skip();
            return None;
        }
        let delay = self.fronts.advance(partition, event_time.0);
        let counters = &*self.counters;
        if self.fields.len() != values.len() {
            self.record_miscounted(delay, values);
        } else if values.is_empty() {
            counters.record(0, delay);
        } else {
            for ((recent, field), value) in self.fields.iter_mut().zip(values) {
                let value = value.as_bytes();
                counters.record(recent.id_of(value, || field.series_of(value, &self.metrics)), delay);
            }
        }
        Some(Duration::from_micros(delay as u64))
    }

    #[cold]
    fn record_miscounted(&mut self, delay: Micros, values: &[&str]) {
        if self.fields.is_empty() {
            self.counters.record(0, delay);
        }
        for ((_, field), value) in self.fields.iter_mut().zip(values.iter().chain(std::iter::repeat(&""))) {
            self.counters.record(field.series_of(value.as_bytes(), &self.metrics), delay);
        }
    }

    /// Counts a record that has no usable event time.
    #[inline]
    pub fn skip(&mut self) {
        self.counters.skipped.fetch_add(1, Relaxed);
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

impl Field {
    #[inline(never)]
    fn series_of(&mut self, value: &[u8], metrics: &Metrics) -> u32 {
        let value = value_name(value);
        let id = self.known.find(value).or_else(|| self.admit(value, metrics));
        (self.number * (self.max_values + 1)) as u32 + id.unwrap_or(self.max_values as u32)
    }

    /// Gives a value its id if there is room, and catches up with what other recorders have met.
    fn admit(&mut self, value: &[u8], metrics: &Metrics) -> Option<u32> {
        let known = self.known.texts().len();
        if known == self.max_values || value.len() > MAX_VALUE_BYTES || value == OVERFLOW.as_bytes() {
            return None;
        }
        let shared = &mut metrics.state().values[self.number];
        if shared.texts().len() < self.max_values {
            shared.intern(value);
        }
        (known..shared.texts().len()).for_each(|id| _ = self.known.intern(shared.texts().get(id as u32)));
        self.known.find(value)
    }
}
