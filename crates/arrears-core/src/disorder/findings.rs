//! What a reader should know before trusting a profile's figures.

use super::{Histogram, MAX_VALUES, Order, Percentile, Profile, Summary};
use crate::time::{HOUR, MINUTE, Micros, WEEK};
use crate::words::{count, counted, duration, excerpt, instant, percent};

/// What a finding is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// A few records from a fast clock drag the front.
    FutureDated,
    /// Most event times differ from their receipt by a zone's offset.
    ZoneMismatch,
    /// Times before 1990 or after 2099.
    ImplausibleTime,
    /// Nothing is out of order, as in an export that was sorted.
    AlreadySorted,
    /// Over 1% of the records are in no figure.
    ManySkipped,
    /// Some records could not be read.
    Unreadable,
    /// A breakdown has more values than it keeps apart.
    BreakdownOverflow,
    /// Merged profiles each started a front of their own on the same partition.
    FrontsRestarted,
    /// Too few records for a percentile.
    FewRecords,
    /// Under a week of data.
    ShortSpan,
}

/// A caveat with its evidence, in plain words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// The evidence and what to do. Users' text in it is already printable.
    pub message: String,
}

impl Profile {
    /// The findings, those that most change the figures first.
    pub fn findings(&self) -> Vec<Finding> {
        let disorder = self.disorder.summary();
        let messages = [
            (FindingKind::FutureDated, future_dated(self, &disorder).or_else(|| uncounted_future_dated(self))),
            (FindingKind::ZoneMismatch, zone_mismatch(self)),
            (FindingKind::ImplausibleTime, implausible_time(self)),
            (FindingKind::AlreadySorted, already_sorted(self)),
            (FindingKind::ManySkipped, many_skipped(self)),
            (FindingKind::Unreadable, unreadable(self)),
            (FindingKind::BreakdownOverflow, breakdown_overflow(self)),
            (FindingKind::FrontsRestarted, fronts_restarted(self)),
            (FindingKind::FewRecords, few_records(&disorder)),
            (FindingKind::ShortSpan, short_span(self)),
        ];
        messages.into_iter().filter_map(|(kind, message)| Some(Finding { kind, message: message? })).collect()
    }

    fn share(&self, records: u64) -> f64 {
        records as f64 / self.records().max(1) as f64
    }
}

fn future_dated(profile: &Profile, with: &Summary) -> Option<String> {
    let found = profile.future_dated.as_ref()?;
    let without = found.without.summary();
    // Without a receipt time, many records ahead of the rest may just be the prompt ones.
    let (reference, few) = if profile.transit.is_some() { ("receipt", 0.5) } else { ("neighbours", 0.1) };
    let drags_front = with.positive >= without.positive + 3 || with.max / 2 > without.max;
    let percentiles =
        Percentile::ALL.iter().zip(without.percentiles).map(|(at, value)| format!("{} {}", at.name, duration(value)));
    (drags_front && profile.share(found.records) < few).then(|| {
        format!(
            "{} stamped up to {} ahead of their {reference} dragged the front, so the records after them count as out \
             of order. Without them {} are out of order instead of {}, with {} and a maximum of {}. Fix that \
             producer's clock, or filter such records before the watermark.",
            counted(found.records, "record"),
            duration(found.furthest_us),
            count(without.positive),
            count(with.positive),
            percentiles.collect::<Vec<_>>().join(", "),
            duration(without.max),
        )
    })
}

fn uncounted_future_dated(profile: &Profile) -> Option<String> {
    profile.has_uncounted_future_dated.then(|| {
        "Some records from a fast clock dragged the front, so the records after them count as out of order. Which ones \
         they are depends on their neighbours in other partitions, which were measured apart, so the figures without \
         them and the populations are left out. Measure a part of the source on one machine for those."
            .to_owned()
    })
}

fn zone_mismatch(profile: &Profile) -> Option<String> {
    let sides = [(&profile.ahead, "ahead of", '+', -1), (profile.transit.as_ref()?, "behind", '-', 1)];
    let offsets =
        (2..=28).map(|halves| halves * 30 * MINUTE).chain([5, 8, 12, 13].map(|hours| hours * HOUR + 45 * MINUTE));
    let candidates = sides.into_iter().flat_map(|side| offsets.clone().map(move |offset| (side, offset)));
    let (records, relation, sign, offset) = candidates
        .map(|((histogram, relation, sign, delay_sign), offset)| {
            // Real delay shortens a lead and lengthens a lag; a little clock skew goes the other way.
            let ends = [offset - delay_sign * MINUTE, offset + delay_sign * 5 * MINUTE];
            (records_between(histogram, ends[0].min(ends[1]), ends[0].max(ends[1])), relation, sign, offset)
        })
        .max_by_key(|&(records, ..)| records)?;
    let zone = format!("{sign}{:02}:{:02}", offset / HOUR, offset % HOUR / MINUTE);
    (profile.share(records) > 0.5).then(|| {
        format!(
            "{} of event times are about {} {relation} their receipt, which is a time zone's offset ({zone}). One of the \
             two is probably local time, and then transit is wrong by that much. Give the zone of times that name none \
             with --tz; they were read as {}.",
            percent(profile.share(records)),
            duration(offset),
            excerpt(&profile.method.zone),
        )
    })
}

fn records_between(histogram: &Histogram, low: Micros, high: Micros) -> u64 {
    if histogram.max() < low {
        return 0;
    }
    histogram
        .buckets()
        .iter()
        .filter(|bucket| bucket.high >= low && bucket.low <= high)
        .map(|bucket| bucket.count)
        .sum()
}

fn implausible_time(profile: &Profile) -> Option<String> {
    profile.implausible.map(|found| {
        format!(
            "A time before 1990 or after 2099, such as {}, is on {} ({}), and they are in the figures. That is usually \
             a placeholder, an unset clock, or a number in another unit (see --time-format).",
            instant(found.example_us),
            counted(found.records, "record"),
            percent(profile.share(found.records)),
        )
    })
}

fn already_sorted(profile: &Profile) -> Option<String> {
    let by_receipt = matches!(profile.method.order, Order::Receipt | Order::Offset);
    let partitions_differ = by_receipt && profile.merged.as_ref().is_some_and(|merged| merged.max() > 0);
    let doubt = if by_receipt {
        "Check that the event time is when the thing happened, and not when it was sent or received."
    } else {
        "If the export was sorted by event time, the disorder is erased: give --receipt-time, or export in arrival order."
    };
    (profile.records() > 1 && profile.disorder.max() == 0 && !partitions_differ)
        .then(|| format!("None of the {} is out of order. {doubt}", counted(profile.records(), "record")))
}

fn many_skipped(profile: &Profile) -> Option<String> {
    let skipped = &profile.skipped;
    let read = profile.records().saturating_add(skipped.total());
    (skipped.total() > read / 100).then(|| {
        format!(
            "Skipped {} of {} ({}): {} without a named time and {} unreadable. The figures say nothing about them.",
            count(skipped.total()),
            counted(read, "record"),
            percent(skipped.total() as f64 / read as f64),
            count(skipped.lacking),
            count(skipped.unreadable),
        )
    })
}

fn unreadable(profile: &Profile) -> Option<String> {
    let examples: String = profile.skipped.examples.iter().map(|example| format!(" {example}.")).collect();
    (profile.skipped.unreadable > 0)
        .then(|| format!("Skipped {}.{examples}", counted(profile.skipped.unreadable, "unreadable record")))
}

fn breakdown_overflow(profile: &Profile) -> Option<String> {
    let fields =
        profile.method.partition.iter().zip([&profile.partitions]).chain(profile.method.by.iter().zip(&profile.by));
    let overflowing: Vec<_> = fields
        .filter(|(_, breakdown)| breakdown.overflow.count() > 0)
        .map(|(field, breakdown)| format!("{} of `{}`", counted(breakdown.overflow.count(), "record"), excerpt(field)))
        .collect();
    (!overflowing.is_empty()).then(|| {
        format!(
            "A breakdown keeps its first {} values apart; its (overflow) row holds the rest: {}. Every partition still \
             has its own front, so the overall figures are unaffected.",
            count(MAX_VALUES as u64),
            overflowing.join(", "),
        )
    })
}

fn fronts_restarted(profile: &Profile) -> Option<String> {
    let overlap = match profile.overlaps {
        0 => "",
        _ => " Some also cover the same time, so records that are in two of them count twice.",
    };
    (profile.seams > 0).then(|| {
        format!(
            "The merged profiles share partitions, and each started its fronts afresh, so disorder across the {} is \
             missed: these figures are at least what is shown.{overlap} Give the sources to one `arrears disorder` \
             for exact ones.",
            counted(profile.seams, "join"),
        )
    })
}

fn few_records(disorder: &Summary) -> Option<String> {
    let unsupported = Percentile::ALL.into_iter().filter(|&percentile| !disorder.supports(percentile));
    let needs: Vec<_> =
        unsupported.map(|percentile| format!("{} needs {}", percentile.name, count(percentile.one_in))).collect();
    (!needs.is_empty()).then(|| {
        format!(
            "Too few records for the tail: {}, and there are {}. With fewer, a percentile is only the maximum again.",
            needs.join(", "),
            count(disorder.count),
        )
    })
}

fn short_span(profile: &Profile) -> Option<String> {
    let mut span = profile.span?;
    if profile.method.receipt_time.is_none() {
        // The span is then of event times, which one straggler stretches back. Records in order show where it began.
        let has_in_order = |(_, records): &(Micros, &Histogram)| records.summary().positive < records.count();
        let began = profile.timeline.slots().find(has_in_order).map(|(start, _)| start);
        span.first = began.unwrap_or(span.first).max(span.first).min(span.last);
    }
    let length = span.length();
    // A week's export starts a little after its first midnight and ends a little before its last.
    (length < WEEK - HOUR).then(|| {
        format!(
            "The data covers {}. Less than a week can miss a weekend or a producer release, and either can move the curve.",
            duration(length)
        )
    })
}
