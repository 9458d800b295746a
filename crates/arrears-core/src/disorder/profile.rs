//! Everything that one measurement found. It holds counts and names, and no payloads.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::calendar::HOURS_IN_WEEK;
use super::{Breakdown, FutureDated, Histogram, Method, TIMES, Timeline, WEEKDAYS};
use crate::time::{Micros, SECOND};

/// From 1990 to 2100. Outside it lie zeros, placeholders and numbers in the wrong unit.
pub const PLAUSIBLE: Range<Micros> = 631_152_000 * SECOND..4_102_444_800 * SECOND;

/// The disorder of a source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// How it was measured.
    pub method: Method,
    /// The records that are in no figure.
    pub skipped: Skipped,
    /// The plausible receipt times, or event times where there are none.
    pub span: Option<Span>,
    /// How far each record is behind its own partition's front.
    pub disorder: Histogram,
    /// How far each is behind one front over all partitions, where their interleaving is known.
    pub merged: Option<Histogram>,
    /// Receipt minus event time, with negatives as zero.
    pub transit: Option<Histogram>,
    /// Event minus receipt time, for only the records where that is positive.
    pub ahead: Histogram,
    /// Disorder by partition. Empty without a partition field.
    pub partitions: Breakdown,
    /// Disorder by each field of [`Method::by`].
    pub by: Vec<Breakdown>,
    /// Disorder in each of the week's 168 hours, from Monday at midnight.
    pub hours_of_week: Vec<Histogram>,
    /// Disorder over time.
    pub timeline: Timeline,
    /// Records from fast clocks.
    pub future_dated: Option<FutureDated>,
    /// Whether such records dragged a front, and could not be counted because partitions were measured apart.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_uncounted_future_dated: bool,
    /// Records with a time outside [`PLAUSIBLE`].
    pub implausible: Option<Implausible>,
    /// How many times a merge joined two profiles that share a partition, each with a front of its own.
    pub seams: u64,
    /// How many of those joins also shared a stretch of time.
    pub overlaps: u64,
}

/// The records that were left out, by cause.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// Records without one of the named times.
    pub lacking: u64,
    /// Records that could not be read.
    pub unreadable: u64,
    /// Where the first few unreadable ones are, and why. It quotes the input, so it is never saved.
    #[serde(skip)]
    pub examples: Vec<String>,
}

impl Skipped {
    /// All skipped records.
    pub fn total(&self) -> u64 {
        self.lacking.saturating_add(self.unreadable)
    }
}

/// The earliest and the latest of some times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The earliest.
    #[serde(rename = "first_us")]
    pub first: Micros,
    /// The latest.
    #[serde(rename = "last_us")]
    pub last: Micros,
}

impl Span {
    /// The span of some times, if there are any.
    #[inline]
    pub fn of(times: impl IntoIterator<Item = Micros>) -> Option<Self> {
        times.into_iter().map(|time| Self { first: time, last: time }).reduce(Self::union)
    }

    /// The span that covers both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    /// From first to last.
    pub fn length(self) -> Micros {
        self.last - self.first
    }

    pub(super) fn is_plausible(self) -> bool {
        PLAUSIBLE.contains(&self.first) && PLAUSIBLE.contains(&self.last)
    }
}

/// Records with a time outside [`PLAUSIBLE`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Implausible {
    /// How many there are.
    pub records: u64,
    /// The earliest such time.
    pub example_us: Micros,
}

impl Implausible {
    pub(super) fn union(self, other: Self) -> Self {
        Self { records: self.records.saturating_add(other.records), example_us: self.example_us.min(other.example_us) }
    }
}

impl Profile {
    /// The records measured, which leaves out the skipped ones.
    pub fn records(&self) -> u64 {
        self.disorder.count()
    }

    /// Every breakdown under a name of its own: the partition, each `--by` field, then `hour` and `weekday`.
    pub fn breakdowns(&self) -> Vec<(String, Cow<'_, Breakdown>)> {
        let mut all = Vec::new();
        if self.method.partition.is_some() {
            all.push(("partition".to_owned(), Cow::Borrowed(&self.partitions)));
        }
        for (field, breakdown) in self.method.by.iter().zip(&self.by) {
            let mut name = field.clone();
            while ["hour", "weekday"].contains(&name.as_str()) || all.iter().any(|(taken, _)| *taken == name) {
                name += " (field)";
            }
            all.push((name, Cow::Borrowed(breakdown)));
        }
        all.push(("hour".to_owned(), Cow::Owned(self.hours_grouped_by(|hour| (hour % 24).to_string()))));
        all.push(("weekday".to_owned(), Cow::Owned(self.hours_grouped_by(|hour| WEEKDAYS[hour / 24].to_owned()))));
        all
    }

    fn hours_grouped_by(&self, name: impl Fn(usize) -> String) -> Breakdown {
        let mut breakdown = Breakdown::default();
        for (hour, histogram) in self.hours_of_week.iter().enumerate() {
            breakdown.add(name(hour), histogram.clone());
        }
        breakdown
    }

    /// Whether the parts agree with one another, as they do unless a stored profile was damaged or edited.
    pub fn is_whole(&self) -> bool {
        let covers_all = |parts: &mut dyn Iterator<Item = &Histogram>| {
            parts.map(|part| u128::from(part.count())).sum::<u128>() == self.records().into()
        };
        let is_complete =
            |breakdown: &Breakdown| covers_all(&mut breakdown.values.values().chain([&breakdown.overflow]));
        self.by.len() == self.method.by.len()
            && self.hours_of_week.len() == HOURS_IN_WEEK
            && self.timeline.is_valid()
            && self.span.is_none_or(|span| {
                span.first <= span.last && [span.first, span.last].iter().all(|time| TIMES.contains(time))
            })
            && covers_all(&mut self.hours_of_week.iter())
            && covers_all(&mut self.timeline.slots().map(|(_, histogram)| histogram))
            && self.by.iter().all(is_complete)
            && (self.method.partition.is_none() || is_complete(&self.partitions))
    }
}
