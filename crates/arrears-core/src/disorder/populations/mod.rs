//! Separate groups of records in the disorder distribution, and the breakdown values that explain each.
//!
//! Groups part at the valleys of the distribution over the logarithm of delay. In a sparse partition the gaps between
//! records smear a nearby group into its neighbour and leave no valley, so the fastest group is also cut where other
//! producers take over.

mod causes;
mod cells;
mod valleys;

use causes::Field;
use cells::{Band, Cells};

use super::{FindingKind, FutureDated, Profile};
use crate::time::Micros;

/// Fewer records than this are stragglers.
const FEWEST: u64 = 10;
/// Typical delays closer than this factor call for the same treatment. It is also more than any two steps of a clock.
const APART: Micros = 4;

/// Out-of-order records whose delays stand apart from the others'.
#[derive(Debug, Clone, PartialEq)]
pub struct Population {
    /// How many there are.
    pub records: u64,
    /// Their share of all records, in-order ones included.
    pub share: f64,
    /// Their median disorder.
    pub typical: Micros,
    /// The least disorder among them.
    pub low: Micros,
    /// The greatest.
    pub high: Micros,
    /// False for the out-of-order records of the prompt majority.
    pub is_slow: bool,
    /// The values that mark a slow population, those of the field that does it best first.
    pub explained_by: Vec<Cause>,
}

/// A breakdown value that is far more common in a population than outside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Cause {
    /// The breakdown's name.
    pub field: String,
    /// The value.
    pub value: String,
    /// The share of the population that has it.
    pub of_population: f64,
    /// The share of the value's records that are in the population.
    pub of_value: f64,
}

impl Population {
    /// The values of one field that explain it.
    pub fn values_of(&self, field: &str) -> Vec<String> {
        self.explained_by.iter().filter(|cause| cause.field == field).map(|cause| cause.value.clone()).collect()
    }
}

impl Profile {
    /// The populations, fastest first. Empty when the records are all of one kind.
    pub fn populations(&self) -> Vec<Population> {
        let all = Cells::of(&self.disorder);
        let mut bands = valleys::bands(&all);
        let Some(fastest) = bands.first().cloned() else { return Vec::new() };
        let breakdowns = self.breakdowns();
        let fields: Vec<_> = breakdowns.iter().map(|(name, breakdown)| Field::new(name, breakdown)).collect();
        // Hour and weekday come last. They may explain a population, but traffic alone moves them, so they cut none.
        let (producers, times) = fields.split_at(fields.len() - 2);

        let mut prompt = fastest;
        bands.remove(0);
        while let Some(cut) = self.handover(producers, &all, &prompt) {
            bands.insert(0, cut..prompt.end);
            prompt.end = cut;
        }
        if self.is_beyond_chance(&all, &prompt) {
            bands.insert(0, std::mem::take(&mut prompt));
        }
        bands.retain(|band| !self.is_dragged(&all, band));
        if bands.is_empty() {
            return Vec::new();
        }
        let slow = bands.iter().map(|band| {
            let mut causes = causes::explain(producers, &all, band);
            if causes.is_empty() {
                causes = causes::explain(times, &all, band);
            }
            Population { is_slow: true, explained_by: causes, ..self.population(band) }
        });
        (all.within(&prompt) >= FEWEST).then(|| self.population(&prompt)).into_iter().chain(slow).collect()
    }

    fn handover(&self, producers: &[Field], all: &Cells, band: &Band) -> Option<usize> {
        let is_partition = |index: usize| index == 0 && self.method.partition.is_some();
        producers.iter().enumerate().filter_map(|(index, field)| field.handover(all, band, is_partition(index))).max()
    }

    /// In a sparse stream the prompt records are all in order, and the only group to be seen may be a slow one. Had
    /// everyone its delay, which spans many records of a partition, most records would be out of order.
    fn is_beyond_chance(&self, all: &Cells, band: &Band) -> bool {
        let (Some(span), records) = (self.span, all.within(band)) else { return false };
        if records < FEWEST || records * 5 > self.records() || self.partitions.overflow.count() > 0 {
            return false;
        }
        let gap = span.length() as f64 * self.partitions.values.len().max(1) as f64 / self.records() as f64;
        let lowest_tenth = cells::lowest_in(all.at_rank(band, records / 10));
        // A coarse clock puts most of the group on its first step, however dense the records.
        let is_clock_step = self.disorder.buckets().first().is_some_and(|first| first.count * 4 > records);
        lowest_tenth as f64 > 5.0 * gap && !is_clock_step
    }

    /// Records that follow one from a fast clock look slow, and are nobody's population.
    fn is_dragged(&self, all: &Cells, band: &Band) -> bool {
        let halves = |found: &FutureDated| Cells::of(&found.without).within(band) * 2 < all.within(band);
        // Where those records were not counted, any band may be theirs.
        self.future_dated.as_ref().map_or(self.has_uncounted_future_dated, halves)
            && self.findings().iter().any(|finding| finding.kind == FindingKind::FutureDated)
    }

    fn population(&self, band: &Band) -> Population {
        let mut buckets = self.disorder.buckets();
        buckets.retain(|bucket| band.contains(&cells::cell_of(bucket.low)));
        let records: u64 = buckets.iter().map(|bucket| bucket.count).sum();
        let mut passed = 0;
        let middle = buckets.iter().find(|bucket| {
            passed += bucket.count;
            passed * 2 >= records
        });
        Population {
            records,
            share: records as f64 / self.records() as f64,
            typical: middle.map_or(0, |bucket| bucket.typical()),
            low: buckets.first().map_or(0, |bucket| bucket.low),
            high: buckets.last().map_or(0, |bucket| bucket.high),
            is_slow: false,
            explained_by: Vec::new(),
        }
    }
}
