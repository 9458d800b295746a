//! The one pass that turns records in arrival order into a profile.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use jiff::tz::TimeZone;

use super::breakdown::{Positives, Tally};
use super::calendar::Calendar;
use super::fronts::Fronts;
use super::future::{self, Shadow};
use super::histogram::DenseHistogram;
use super::records::extremes;
use super::{Histogram, Implausible, Measure, Method, Names, PLAUSIBLE, Profile, Records, Skipped, Span, Timeline};
use crate::time::Micros;

/// Records are measured in blocks of a fixed size, however they are pushed. A block stays in cache through all its
/// passes, and it is where a record's neighbours are looked for.
const BLOCK: usize = 2048;

/// Measures disorder.
#[derive(Debug, Clone)]
pub struct Profiler {
    pending: Records,
    positives: Positives,
    fronts: Fronts,
    merged_front: Micros,
    merged: DenseHistogram,
    transit: DenseHistogram,
    ahead: Histogram,
    partitions: Tally,
    by: Vec<Tally>,
    calendar: Calendar,
    timeline: Timeline,
    shadow: Option<Shadow>,
    span: Option<Span>,
    implausible: Option<Implausible>,
}

impl Measure for Profiler {
    fn push(&mut self, records: &Records) {
        let mut start = 0;
        while start < records.len() {
            let rows = start..records.len().min(start + BLOCK - self.pending.len());
            start = rows.end;
            if rows.len() == BLOCK {
                self.measure(records, rows);
            } else {
                self.pending.extend(records, rows);
                if self.pending.len() == BLOCK {
                    self.flush();
                }
            }
        }
    }
}

impl Profiler {
    /// A profiler whose hour and weekday breakdowns are in `zone`.
    pub fn new(zone: TimeZone) -> Self {
        Self {
            pending: Records::default(),
            positives: Positives::default(),
            fronts: Fronts::default(),
            merged_front: Micros::MIN,
            merged: DenseHistogram::default(),
            transit: DenseHistogram::default(),
            ahead: Histogram::default(),
            partitions: Tally::default(),
            by: Vec::new(),
            calendar: Calendar::new(zone),
            timeline: Timeline::default(),
            shadow: None,
            span: None,
            implausible: None,
        }
    }

    /// The profile of everything pushed. `interleaved` says whether the order held across partitions, not only within each.
    pub fn finish(mut self, method: Method, names: &Names, skipped: Skipped, interleaved: bool) -> Profile {
        self.flush();
        self.by.resize_with(method.by.len(), Tally::default);
        let partitions = method.partition.as_ref().map(|_| self.partitions.named(&names.partitions));
        Profile {
            skipped,
            span: self.span,
            disorder: Histogram::sum(&self.calendar.hours),
            merged: interleaved.then(|| self.merged.into()),
            transit: method.receipt_time.is_some().then(|| self.transit.into()),
            ahead: self.ahead,
            partitions: partitions.unwrap_or_default(),
            by: self.by.into_iter().zip(&names.by).map(|(tally, names)| tally.named(names)).collect(),
            hours_of_week: self.calendar.hours,
            timeline: self.timeline,
            future_dated: self.shadow.map(|shadow| shadow.found),
            has_uncounted_future_dated: false,
            implausible: self.implausible,
            seams: 0,
            overlaps: 0,
            method,
        }
    }

    /// Forgets every figure, and keeps the fronts.
    pub fn restart(&mut self, zone: TimeZone) {
        self.flush();
        *self = Self { fronts: std::mem::take(&mut self.fronts), merged_front: self.merged_front, ..Self::new(zone) };
    }

    fn flush(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        self.measure(&pending, 0..pending.len());
        pending.clear();
        self.pending = pending;
    }

    fn measure(&mut self, records: &Records, rows: Range<usize>) {
        let (event, partition) = (&records.event[rows.clone()], &records.partition[rows.clone()]);
        let receipt = records.receipt.get(rows.clone());
        let clock = receipt.unwrap_or(event);
        let Some(span) = extremes(clock).map(|(first, last)| Span { first, last }) else { return };

        let newest_event = self.measure_merged(event);
        let oldest_event =
            receipt.map_or(span.first, |receipt| span.first.saturating_sub(self.measure_transit(event, receipt)));
        self.note_times(event, clock, span, span.union(Span { first: oldest_event, last: newest_event }));
        self.follow_future_dated(event, receipt, partition);

        let disorder = event.iter().zip(partition).map(|(&event, &partition)| self.fronts.advance(partition, event));
        let positives = self.positives.gather(disorder);
        self.partitions.record(partition, positives);
        self.by.resize_with(records.by.len(), Tally::default);
        self.by.iter_mut().zip(&records.by).for_each(|(tally, ids)| tally.record(&ids[rows.clone()], positives));
        self.calendar.record(clock, span, positives);
        self.timeline.record(clock, span, positives);
    }

    /// Returns the newest event time so far.
    fn measure_merged(&mut self, event: &[Micros]) -> Micros {
        let mut front = self.merged_front;
        let behind = event.iter().map(|&event| {
            front = front.max(event);
            front - event
        });
        self.merged.record_all(behind);
        self.merged_front = front;
        front
    }

    /// Returns the longest transit so far.
    fn measure_transit(&mut self, event: &[Micros], receipt: &[Micros]) -> Micros {
        let transit = event.iter().zip(receipt).map(|(event, receipt)| receipt - event);
        self.transit.record_all(transit.clone());
        if dispatch!(Level::new(), _ => any_exceeds(event, receipt)) {
            let ahead = self.positives.gather(transit.map(|transit| -transit));
            ahead.record_in(&mut self.ahead, ahead.rows().len());
        }
        self.transit.max()
    }

    /// `bounds` covers every time in the block, and spares a look at each when it is plausible itself.
    fn note_times(&mut self, event: &[Micros], clock: &[Micros], clock_span: Span, bounds: Span) {
        let mut plausible_span = Some(clock_span);
        if !bounds.is_plausible() {
            plausible_span = Span::of(clock.iter().copied().filter(|time| PLAUSIBLE.contains(time)));
            let odd_times =
                event.iter().zip(clock).filter_map(|(a, b)| [a, b].into_iter().find(|time| !PLAUSIBLE.contains(time)));
            let found = odd_times.map(|&time| Implausible { records: 1, example_us: time });
            self.implausible = found.chain(self.implausible).reduce(Implausible::union);
        }
        self.span = self.span.into_iter().chain(plausible_span).reduce(Span::union);
    }

    /// Runs before the block moves the fronts, so that the shadow can start from them.
    fn follow_future_dated(&mut self, event: &[Micros], receipt: Option<&[Micros]>, partition: &[u32]) {
        let suspects = match receipt {
            Some(_) if self.ahead.max() <= future::AHEAD_OF_RECEIPT => Vec::new(),
            Some(receipt) => future::ahead_of_receipt(event, receipt),
            None => future::ahead_of_neighbours(event, partition),
        };
        if self.shadow.is_none() && !suspects.is_empty() {
            self.shadow = Some(Shadow::new(self.fronts.clone(), Histogram::sum(&self.calendar.hours)));
        }
        if let Some(shadow) = &mut self.shadow {
            shadow.record(event, partition, &suspects);
        }
    }
}

/// A plain loop, so that it compiles to the widest instructions that the processor turns out to have.
#[inline(always)]
fn any_exceeds(event: &[Micros], receipt: &[Micros]) -> bool {
    let mut signs = 0;
    for (event, receipt) in event.iter().zip(receipt) {
        signs |= receipt - event;
    }
    signs < 0
}
