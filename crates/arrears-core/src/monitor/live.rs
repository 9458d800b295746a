//! One topic's disorder as it is measured: a profile for each interval, held against a baseline.

use crate::disorder::{Comparison, Histogram, Profile, Tolerance};
use crate::time::Micros;

/// A first profile with fewer records cannot support a p99.9, so it does not become the baseline.
const FEWEST_FOR_BASELINE: u64 = 1_000;

/// One topic's disorder as it is measured.
#[derive(Debug, Clone, Default)]
pub struct LiveDisorder {
    /// The interval in progress, once it has a record.
    pub current: Option<Profile>,
    /// The last interval that ended.
    pub latest: Option<Profile>,
    /// What intervals are held against.
    pub baseline: Option<Profile>,
    /// The baseline against the latest interval.
    pub comparison: Option<Comparison>,
    /// Why the two cannot be compared, if they cannot.
    pub mismatch: Option<String>,
    /// When the reader last reached the end of the topic.
    pub read_at: Option<Micros>,
    /// Why the last attempt did not get there.
    pub outage: Option<String>,
    /// How many attempts have failed.
    pub failures: u64,
    ended: Histogram,
    ended_skipped: u64,
}

impl LiveDisorder {
    /// Every record since the monitor started.
    pub fn total(&self) -> Histogram {
        Histogram::sum([&self.ended].into_iter().chain(self.current.as_ref().map(|profile| &profile.disorder)))
    }

    /// The records since then that had no usable time.
    pub fn skipped(&self) -> u64 {
        self.ended_skipped + self.current.as_ref().map_or(0, |profile| profile.skipped.total())
    }

    /// Whether the latest interval has drifted from the baseline, once there are both.
    pub fn is_drift(&self) -> Option<bool> {
        self.comparison.as_ref().map(Comparison::is_drift)
    }

    /// The comparison, with the baseline and the interval that it is of.
    pub fn compared(&self) -> Option<(&Comparison, &Profile, &Profile)> {
        Some((self.comparison.as_ref()?, self.baseline.as_ref()?, self.latest.as_ref()?))
    }

    /// Ends the interval in progress, and gives its profile if it had records.
    pub fn end_interval(&mut self) -> Option<Profile> {
        (self.ended, self.ended_skipped) = (self.total(), self.skipped());
        self.current.take().filter(|profile| profile.records() > 0)
    }

    /// Holds an interval that has ended against the baseline. True if there was none, and it has become that.
    pub fn judge(&mut self, profile: Profile, tolerance: Tolerance) -> bool {
        let profile = self.latest.insert(profile);
        let Some(baseline) = &self.baseline else {
            self.baseline = (profile.records() >= FEWEST_FOR_BASELINE).then(|| profile.clone());
            return self.baseline.is_some();
        };
        let compared = Comparison::new(baseline, profile, tolerance, &[]);
        self.mismatch = compared.as_ref().err().map(ToString::to_string);
        self.comparison = compared.ok();
        false
    }
}
