//! The series of live disorder, from the monitor or from inside a job.

use arrears_core::disorder::Histogram;
use arrears_core::monitor::LiveDisorder;
use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND, seconds};

use super::{Family, Labels, Samples};

/// The upper bounds of the histogram's buckets, before the one that has none.
pub const BOUNDS: [Micros; 16] = [
    0,
    10 * MILLISECOND,
    100 * MILLISECOND,
    500 * MILLISECOND,
    SECOND,
    2 * SECOND,
    5 * SECOND,
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    6 * HOUR,
    DAY,
];

/// Records by how far out of order they are.
#[derive(Debug, Clone, Default)]
pub struct Delays {
    /// Those above the bound before and within each of [`BOUNDS`], then those beyond the last.
    pub records: [u64; BOUNDS.len() + 1],
    /// Their delays added up.
    pub sum_seconds: f64,
}

impl From<&Histogram> for Delays {
    fn from(histogram: &Histogram) -> Self {
        let mut delays = Self::default();
        for bucket in histogram.buckets() {
            // A profile's bucket that holds a bound counts as within it, since round delays are common.
            delays.records[BOUNDS.partition_point(|&bound| bound < bucket.low)] += bucket.count;
            delays.sum_seconds += seconds(bucket.low.midpoint(bucket.high)) * bucket.count as f64;
        }
        delays.records[0] = histogram.count() - delays.records.iter().sum::<u64>();
        delays
    }
}

impl Samples {
    /// Adds the series of one topic. Their labels never come from the records, so their number is fixed.
    pub fn add_disorder(&mut self, cluster: &str, topic: &str, live: &LiveDisorder) {
        let one = &[(Labels::default().with("cluster", cluster).with("topic", topic), live)];
        self.add_delays(&one[0].0, &Delays::from(&live.total()), live.skipped());
        self.each(
            one,
            "arrears_disorder_drift",
            "Whether the last saved profile has moved from the baseline.",
            |live| live.is_drift().map(u8::from),
        );
        self.each(one, "arrears_disorder_up", "Whether the last read reached the end of the topic.", |live| {
            Some(u8::from(live.read_at.is_some() && live.outage.is_none()))
        });
        self.each(one, "arrears_disorder_failures_total", "Reads that failed.", |live| Some(live.failures));
        self.each(one, "arrears_disorder_success_timestamp_seconds", "When a read last reached the end.", |live| {
            live.read_at.map(seconds)
        });
    }

    /// Adds the disorder of all records, and how many were `skipped`.
    pub fn add_delays(&mut self, labels: &Labels, delays: &Delays, skipped: u64) {
        let help = "How far each record's event time was behind the newest on its partition.";
        self.family_of_kind("arrears_disorder_seconds", "histogram", help).add_histogram(labels, delays);
        self.family("arrears_disorder_skipped_records_total", "Records with no usable time.")
            .add(labels, Some(skipped));
    }

    /// Adds the disorder of the records that have one value of a breakdown field.
    pub fn add_delays_by(&mut self, labels: &Labels, field: &str, value: &str, delays: &Delays) {
        let family =
            self.family_of_kind("arrears_disorder_by_seconds", "histogram", "Disorder by the value of a field.");
        family.add_histogram(&labels.with("field", field).with("value", value), delays);
    }
}

impl Family {
    fn add_histogram(&mut self, labels: &Labels, delays: &Delays) {
        let bounds = BOUNDS.iter().map(|&bound| seconds(bound).to_string()).chain(["+Inf".to_owned()]);
        let mut within = 0;
        for (bound, records) in bounds.zip(delays.records) {
            within += records;
            self.add_part("_bucket", &labels.with("le", bound), Some(within));
        }
        self.add_part("_sum", labels, Some(delays.sum_seconds));
        self.add_part("_count", labels, Some(within));
    }
}
