//! The series of a topic's live disorder. Their labels never come from the records, so their number is fixed.

use arrears_core::disorder::Histogram;
use arrears_core::monitor::LiveDisorder;
use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND, seconds};

use super::{Labels, Samples};

const BOUNDS: [Micros; 16] = [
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

impl Samples {
    /// Adds the series of one topic.
    pub fn add_disorder(&mut self, cluster: &str, topic: &str, live: &LiveDisorder) {
        let one = &[(Labels::default().with("cluster", cluster).with("topic", topic), live)];
        self.add_histogram(&one[0].0, &live.total());
        self.each(one, "arrears_disorder_skipped_records_total", "Records with no usable time.", |live| {
            Some(live.skipped())
        });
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

    fn add_histogram(&mut self, labels: &Labels, histogram: &Histogram) {
        let help = "How far each record's event time was behind the newest on its partition.";
        let family = self.family_of_kind("arrears_disorder_seconds", "histogram", help);
        let (buckets, all) = (histogram.buckets(), histogram.count());
        for bound in BOUNDS {
            // A profile's bucket that holds the bound counts as within it, since round delays are common.
            let beyond: u64 = buckets.iter().filter(|bucket| bucket.low > bound).map(|bucket| bucket.count).sum();
            family.add_part("_bucket", &labels.with("le", seconds(bound)), Some(all - beyond));
        }
        family.add_part("_bucket", &labels.with("le", "+Inf"), Some(all));
        let sum = buckets
            .iter()
            .fold(0.0, |sum, bucket| sum + seconds(bucket.low.midpoint(bucket.high)) * bucket.count as f64);
        family.add_part("_sum", labels, Some(sum));
        family.add_part("_count", labels, Some(all));
    }
}
