//! The two questions that a source is read for.

use arrears_core::disorder::wait::{Missing, Pricing, Question, Waiter};
use arrears_core::disorder::{Measure, Profile, Profiler, Records};

use crate::measure::Report;
use crate::{Error, Result, Source};

/// The profile gives the populations, and the findings that would make the prices mislead.
struct Both(Profiler, Waiter);

impl Measure for Both {
    fn push(&mut self, records: &Records) {
        self.0.push(records);
        self.1.push(records);
    }
}

impl Source {
    /// How far out of order the source delivers.
    pub fn profile(&self, report: Report<'_>) -> Result<Profile> {
        let scanned = self.measure(|| Profiler::new(self.zone.clone()), report)?;
        Ok(scanned.measure.finish(self.method.clone(), &scanned.names, scanned.skipped, scanned.is_interleaved))
    }

    /// What each wait would lose, and the profile of the same records.
    pub fn price(&self, question: Question, report: Report<'_>) -> Result<(Pricing, Profile)> {
        let refused = |missing: Missing| Error(missing.to_string());
        let waiter = Waiter::new(question, &self.method, self.may_be_interleaved()).map_err(refused)?;
        let scanned = self.measure(|| Both(Profiler::new(self.zone.clone()), waiter.clone()), report)?;
        let Both(profiler, waiter) = scanned.measure;
        let profile = profiler.finish(self.method.clone(), &scanned.names, scanned.skipped, scanned.is_interleaved);
        Ok((waiter.finish(&profile, &scanned.names).map_err(refused)?, profile))
    }
}
