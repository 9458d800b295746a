//! Whether a source's disorder has changed between two profiles.
//!
//! Percentiles alone would mislead both ways: one that falls between two populations leaps on chance, and a slow fleet
//! can triple between two of them. So whole tails are compared, and percentiles only report what that found.

mod tail;

use std::cmp::Reverse;

pub use tail::Shift;
use tail::{Clumps, Tail, Test};

use super::{Breakdown, Histogram, Method, MethodDiffers, Profile, Summary};
use crate::time::{MILLISECOND, Micros};

/// A segment that is smaller than this share of the records is listed when it moves, but is no drift.
const LEAST_SHARE: f64 = 0.0005;
/// The same for a new segment. Devices come and go, and some of them are always slow.
const LEAST_NEW_SHARE: f64 = 0.01;

/// How much change is no drift.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tolerance {
    /// As a fraction, of both a delay and the share of records beyond it.
    pub relative: f64,
    /// A delay must also move by more than this.
    pub floor: Micros,
}

impl Tolerance {
    /// 20% and 10 ms, where the user gave nothing else.
    pub fn new(relative: Option<f64>, floor: Option<Micros>) -> Self {
        Self { relative: relative.unwrap_or(0.2), floor: floor.unwrap_or(10 * MILLISECOND) }
    }
}

/// Two profiles side by side.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    /// What it was judged by.
    pub tolerance: Tolerance,
    /// `disorder`, then `merged` and `transit` where both have them.
    pub distributions: Vec<(&'static str, Change)>,
    /// The segments that moved, appeared or went, those most likely to be the cause first.
    pub segments: Vec<SegmentChange>,
    /// The breakdowns that only one of the two has.
    pub uncompared: Vec<String>,
    /// The loss at each wait that was asked for.
    pub waits: Vec<WaitChange>,
    /// How many times more records a second the new one has, if that alone is enough to change disorder.
    pub traffic: Option<f64>,
}

/// One distribution before and after.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// Before.
    pub old: Summary,
    /// After.
    pub new: Summary,
    /// Whether each percentile moved, past the tolerance and by more than chance.
    pub moved: [bool; 4],
    /// Where the tails differ most, if they do.
    pub shift: Option<Shift>,
    /// Whether that counts as drift.
    pub is_drift: bool,
}

/// What became of a breakdown value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// Its distribution changed.
    Moved,
    /// Only the new profile has it. It is held against all of the old one.
    New,
    /// Only the old profile has it.
    Gone,
}

/// One breakdown value before and after.
#[derive(Debug, Clone, PartialEq)]
pub struct SegmentChange {
    /// The breakdown's name.
    pub field: String,
    /// The value.
    pub value: String,
    /// What became of it.
    pub fate: Fate,
    /// Its share of the new records, or of the old ones if it is gone.
    pub share: f64,
    /// Whether it only moved with the whole source, as most of its breakdown did.
    pub is_echo: bool,
    /// Its figures. The side that lacks it has no records.
    pub change: Change,
}

/// The records that are late on their own partition at one wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaitChange {
    /// The wait.
    pub wait: Micros,
    /// The least and the most that it can be before: a profile keeps delays to within 1.6%.
    pub old: (u64, u64),
    /// The same, after.
    pub new: (u64, u64),
}

impl Comparison {
    /// Compares profiles that were measured the same way, but for their breakdown fields.
    pub fn new(old: &Profile, new: &Profile, tolerance: Tolerance, waits: &[Micros]) -> Result<Self, MethodDiffers> {
        old.method.check_same(&Method { by: old.method.by.clone(), ..new.method.clone() })?;
        let clumps = Clumps::of([&old.timeline, &new.timeline]);
        let test = Test { tolerance, clumps: &clumps, comparisons: 1 };
        let mut distributions = vec![("disorder", test.change(&old.disorder, &new.disorder))];
        if let (Some(before), Some(after), Some(_)) = (&old.merged, &new.merged, &new.method.partition) {
            distributions.push(("merged", test.change(before, after)));
        }
        if let (Some(before), Some(after)) = (&old.transit, &new.transit) {
            // Everything may arrive later with nothing more out of order, and then no wait has to change.
            distributions.push(("transit", Change { is_drift: false, ..test.change(before, after) }));
        }
        let (segments, uncompared) = segments(old, new, test, distributions[0].1.shift);
        let (before, after) = (Tail::of(&old.disorder), Tail::of(&new.disorder));
        let waits = waits.iter().map(|&wait| WaitChange { wait, old: before.beyond(wait), new: after.beyond(wait) });
        let traffic = pace(new).zip(pace(old)).map(|(after, before)| after / before);
        let traffic = traffic.filter(|ratio| ratio.max(1.0 / ratio) > 1.0 + tolerance.relative);
        Ok(Self { tolerance, distributions, segments, uncompared, waits: waits.collect(), traffic })
    }

    /// Whether anything moved that a wait depends on.
    pub fn is_drift(&self) -> bool {
        let overall = self.distributions.iter().map(|(_, change)| change);
        overall.chain(self.segments.iter().map(|segment| &segment.change)).any(|change| change.is_drift)
    }
}

fn pace(profile: &Profile) -> Option<f64> {
    let length = profile.span?.length();
    (length > 0).then(|| profile.records() as f64 / length as f64)
}

fn segments(old: &Profile, new: &Profile, test: Test, overall: Option<Shift>) -> (Vec<SegmentChange>, Vec<String>) {
    let (mut before, after) = (old.breakdowns(), new.breakdowns());
    let test = Test { comparisons: after.iter().map(|(_, breakdown)| breakdown.values.len()).sum(), ..test };
    let (mut segments, mut uncompared) = (Vec::new(), Vec::new());
    for (index, (field, breakdown)) in after.iter().enumerate() {
        let is_same = |name: &str| name.trim().to_lowercase() == field.trim().to_lowercase();
        let Some(position) = before.iter().position(|(name, _)| is_same(name)) else {
            uncompared.push(field.clone());
            continue;
        };
        let pair = Pair { field, old: (old, &before.remove(position).1), new: (new, breakdown), test };
        segments.extend(with_echoes(pair.moved().collect(), overall));
        // Hour and weekday come last, and one night's profile has a weekday that the last one lacks.
        if index < after.len() - 2 {
            segments.extend(pair.appeared().chain(pair.gone()));
        }
    }
    uncompared.extend(before.into_iter().map(|(field, _)| field));
    segments.sort_by_key(|segment| {
        let size = segment.change.shift.map_or(0.0, Shift::size);
        Reverse((!segment.is_echo, segment.change.is_drift, size.to_bits(), segment.share.to_bits()))
    });
    (segments, uncompared)
}

/// One slow release moves every partition, hour and weekday, and must not be lost among them.
fn with_echoes(mut moved: Vec<SegmentChange>, overall: Option<Shift>) -> Vec<SegmentChange> {
    let is_general = moved.len() > 1 && moved.iter().map(|segment| segment.share).sum::<f64>() > 0.75;
    for segment in moved.iter_mut().filter(|_| is_general) {
        segment.is_echo = segment.change.shift.zip(overall).is_some_and(|(own, all)| own.size() < 2.0 * all.size());
    }
    moved
}

/// One breakdown before and after.
struct Pair<'a> {
    field: &'a str,
    old: (&'a Profile, &'a Breakdown),
    new: (&'a Profile, &'a Breakdown),
    test: Test<'a>,
}

impl Pair<'_> {
    fn segment(&self, value: &str, fate: Fate, mut change: Change) -> SegmentChange {
        let (records, profile, least) = match fate {
            Fate::Moved => (change.new.count, self.new.0, LEAST_SHARE),
            Fate::New => (change.new.count, self.new.0, LEAST_NEW_SHARE),
            Fate::Gone => (change.old.count, self.old.0, 1.0),
        };
        let share = records as f64 / profile.records().max(1) as f64;
        change.is_drift &= share >= least;
        SegmentChange { field: self.field.to_owned(), value: value.to_owned(), fate, share, is_echo: false, change }
    }

    fn moved(&self) -> impl Iterator<Item = SegmentChange> {
        self.new.1.values.iter().filter_map(|(value, after)| {
            let change = self.test.change(self.old.1.values.get(value)?, after);
            change.shift.is_some().then(|| self.segment(value, Fate::Moved, change))
        })
    }

    fn appeared(&self) -> impl Iterator<Item = SegmentChange> {
        let everyone = Tail::of(&self.old.0.disorder);
        only_in(self.new.1, self.old.1).map(move |(value, after)| {
            let shift = self.test.rise(&everyone, &Tail::of(after));
            let change = Change { is_drift: shift.is_some(), shift, ..self.test.change(&Histogram::default(), after) };
            self.segment(value, Fate::New, change)
        })
    }

    fn gone(&self) -> impl Iterator<Item = SegmentChange> {
        only_in(self.old.1, self.new.1)
            .map(|(value, before)| self.segment(value, Fate::Gone, self.test.change(before, &Histogram::default())))
    }
}

/// None if the other has an overflow, where any of them may be.
fn only_in<'a>(one: &'a Breakdown, other: &'a Breakdown) -> impl Iterator<Item = (&'a String, &'a Histogram)> {
    one.values.iter().filter(|(value, _)| other.overflow.count() == 0 && !other.values.contains_key(*value))
}
