//! One profile from several.

use super::future::AHEAD_OF_RECEIPT;
use super::{Breakdown, FindingKind, FutureDated, Histogram, Implausible, MethodDiffers, Profile, Span};

impl Profile {
    /// One profile from several, each with its name for a message.
    pub fn merge_all(mut named: Vec<(String, Self)>) -> Result<Self, String> {
        // In order of time, so that a day that falls between two others is not taken to overlap them.
        named.sort_by_key(|(_, profile)| profile.span.map(|span| span.first));
        let mut named = named.into_iter();
        let (first, mut merged) = named.next().ok_or("name at least one profile")?;
        for (name, profile) in named {
            merged.merge(profile).map_err(|differs| format!("cannot merge {first} and {name}: {differs}"))?;
        }
        Ok(merged)
    }

    /// For a source whose partitions were measured in separate groups: leaves out what depends on that grouping.
    pub fn drop_figures_across_partitions(&mut self) {
        self.merged = None;
        // A fast clock is told by the records around it, unless every record far ahead of its receipt was taken for one.
        let far_ahead = self.ahead.buckets().into_iter().filter(|bucket| bucket.low > AHEAD_OF_RECEIPT);
        let far_ahead: u64 = far_ahead.map(|bucket| bucket.count).sum();
        let drags_front = self.findings().iter().any(|finding| finding.kind == FindingKind::FutureDated);
        let uncertain = self.future_dated.take_if(|found| self.transit.is_none() || found.records < far_ahead);
        self.has_uncounted_future_dated |= drags_front && uncertain.is_some();
    }

    /// Adds the records of a profile that was measured the same way.
    ///
    /// For disjoint partitions this equals one pass over both, less [`merged`](Self::merged) where they cover the same
    /// time: that needs their interleaving, which neither has.
    pub fn merge(&mut self, other: Self) -> Result<(), MethodDiffers> {
        self.method.check_same(&other.method)?;
        let (shares_partition, shares_time) = (self.shares_a_partition(&other), self.shares_time(&other));
        self.seams = self.seams.saturating_add(other.seams).saturating_add(shares_partition.into());
        self.overlaps =
            self.overlaps.saturating_add(other.overlaps).saturating_add((shares_partition && shares_time).into());
        self.has_uncounted_future_dated |= other.has_uncounted_future_dated;
        self.future_dated = self.future_dated_with(&other).filter(|_| !self.has_uncounted_future_dated);

        let is_interleaved = shares_time && self.method.partition.is_some();
        self.merged = both(self.merged.take(), other.merged).filter(|_| !is_interleaved);
        self.transit = both(self.transit.take(), other.transit);
        self.disorder.merge(&other.disorder);
        self.ahead.merge(&other.ahead);
        self.partitions.merge(other.partitions);
        for (field, breakdown) in other.method.by.iter().zip(other.by) {
            if let Some(position) = self.method.position_of(field) {
                merge_values(&mut self.by[position], breakdown);
            }
        }
        self.hours_of_week.iter_mut().zip(&other.hours_of_week).for_each(|(ours, theirs)| ours.merge(theirs));
        self.timeline.merge(other.timeline);

        self.span = self.span.into_iter().chain(other.span).reduce(Span::union);
        self.implausible = self.implausible.into_iter().chain(other.implausible).reduce(Implausible::union);
        self.skipped.lacking = self.skipped.lacking.saturating_add(other.skipped.lacking);
        self.skipped.unreadable = self.skipped.unreadable.saturating_add(other.skipped.unreadable);
        Ok(())
    }

    fn shares_a_partition(&self, other: &Self) -> bool {
        self.method.partition.is_none()
            || other.partitions.values.keys().any(|name| self.partitions.values.contains_key(name))
    }

    fn shares_time(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (self.span, other.span) else { return true };
        let shared = ours.last.min(theirs.last) - ours.first.max(theirs.first);
        // Event times of consecutive stretches overlap by their stragglers; receipt times do not.
        let allowance = if self.method.receipt_time.is_some() { 0 } else { ours.length().min(theirs.length()) / 2 };
        shared > allowance || ours == theirs
    }

    fn future_dated_with(&self, other: &Self) -> Option<FutureDated> {
        let found = [self, other].into_iter().filter_map(|profile| profile.future_dated.as_ref());
        let without = [self, other]
            .map(|profile| profile.future_dated.as_ref().map_or(&profile.disorder, |found| &found.without));
        Some(FutureDated {
            furthest_us: found.clone().map(|found| found.furthest_us).max()?,
            records: found.map(|found| found.records).fold(0, u64::saturating_add),
            without: Histogram::sum(without),
        })
    }
}

/// A value that one side has and the other may hold in its overflow would be short of records, so it joins the overflow.
fn merge_values(ours: &mut Breakdown, mut theirs: Breakdown) {
    fn keep_whole(side: &mut Breakdown, other: &Breakdown) {
        side.values.retain(|value, histogram| {
            let is_whole = other.values.contains_key(value);
            if !is_whole {
                side.overflow.merge(histogram);
            }
            is_whole
        });
    }
    let (ours_overflows, theirs_overflows) = (ours.overflow.count() > 0, theirs.overflow.count() > 0);
    if theirs_overflows {
        keep_whole(ours, &theirs);
    }
    if ours_overflows {
        keep_whole(&mut theirs, ours);
    }
    ours.merge(theirs);
}

fn both(ours: Option<Histogram>, theirs: Option<Histogram>) -> Option<Histogram> {
    Some(Histogram::sum([&ours?, &theirs?]))
}
