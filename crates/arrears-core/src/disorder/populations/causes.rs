//! Which breakdown values a band of delays belongs to.

use std::cmp::Reverse;

use super::cells::{Band, Cells, are_apart};
use super::{Cause, FEWEST};
use crate::disorder::Breakdown;
use crate::disorder::chance::Share;

/// How many times more often than the others a value's records must fall in a band to mark it.
const LIFT: f64 = 4.0;
/// The same, when the others leave no delays to compare with and the rate is all the evidence.
const LIFT_ALONE: f64 = 20.0;
/// The least share of a population that a field must account for.
const COVERAGE: f64 = 1.0 / 3.0;

/// A breakdown on the coarse axis.
pub struct Field<'a> {
    name: &'a str,
    values: Vec<(&'a str, Cells)>,
}

fn rate(cells: &Cells, band: &Band) -> Share {
    Share { some: cells.within(band), of: cells.records }
}

/// The records of some values, and those of the others.
fn sides<'a>(all: &'a Cells, values: impl Iterator<Item = &'a Cells>) -> (Cells, Cells) {
    let theirs = Cells::combine(values.map(|cells| (1, cells)));
    let others = Cells::combine([(1, all), (-1, &theirs)]);
    (theirs, others)
}

impl<'a> Field<'a> {
    pub fn new(name: &'a str, breakdown: &'a Breakdown) -> Self {
        let values = breakdown.values.iter().map(|(value, histogram)| (value.as_str(), Cells::of(histogram)));
        Self { name, values: values.collect() }
    }

    /// The values whose records fall in a band more often than the others' do, by more than chance.
    fn enriched(&self, all: &Cells, band: &Band) -> impl Iterator<Item = &(&'a str, Cells)> {
        let overall = rate(all, band);
        self.values.iter().filter(move |(_, cells)| {
            let theirs = rate(cells, band);
            let others = Share { some: overall.some.saturating_sub(theirs.some), of: overall.of - theirs.of };
            theirs.fraction() > 1.5 * others.fraction() && theirs.differs_from(others, 1.0, self.values.len())
        })
    }

    /// The cell from which a band belongs to a minority of slower values, if there is one.
    pub fn handover(&self, all: &Cells, band: &Band, is_partition: bool) -> Option<usize> {
        let usual = self.usual_delay(band);
        let slower = self.enriched(all, band).map(|(_, cells)| cells);
        let (slow, others) = sides(all, slower.filter(|cells| are_apart(usual, cells.median(band))));
        let lift = rate(&slow, band).fraction() / rate(&others, band).fraction();
        // A busy partition has more records out of order than a quiet one, from the same producers.
        let stands_apart = match others.within(band) {
            0..FEWEST => !is_partition && lift >= LIFT_ALONE,
            _ => are_apart(others.median(band), slow.median(band)),
        };
        if !stands_apart || slow.records > others.records {
            return None;
        }
        let misplaced = |&cut: &usize| slow.within(&(band.start..cut)) + others.within(&(cut..band.end));
        let cut = (band.start..=slow.median(band)).min_by_key(misplaced)?;
        let taken = slow.within(&(cut..band.end));
        (taken >= FEWEST && taken > others.within(&(cut..band.end))).then_some(cut)
    }

    /// The median delay in a band of the value that the middle record has, with values in order of that delay.
    fn usual_delay(&self, band: &Band) -> usize {
        let mut medians: Vec<_> = self.values.iter().map(|(_, cells)| (cells.median(band), cells.records)).collect();
        medians.sort_unstable();
        let (half, mut passed) = (medians.iter().map(|&(_, records)| records).sum::<u64>() / 2, 0);
        let is_middle = |&(_, records): &(usize, u64)| {
            passed += records;
            passed > half
        };
        medians.into_iter().find(is_middle).map_or(band.start, |(median, _)| median)
    }

    /// The values that mark a band, and how well they do, from zero to one.
    fn causes(&self, all: &Cells, band: &Band) -> Option<(f64, Vec<Cause>)> {
        let mut values: Vec<_> = self.enriched(all, band).collect();
        let (theirs, others) = sides(all, values.iter().map(|(_, cells)| cells));
        let of_population = |cells: &Cells| cells.within(band) as f64 / all.within(band) as f64;
        let (coverage, precision) = (of_population(&theirs), rate(&theirs, band).fraction());
        values.sort_by_key(|(_, cells)| Reverse(cells.within(band)));
        let cause = |(value, cells): &(&str, Cells)| Cause {
            field: self.name.to_owned(),
            value: (*value).to_owned(),
            of_population: of_population(cells),
            of_value: rate(cells, band).fraction(),
        };
        (coverage >= COVERAGE && precision >= LIFT * rate(&others, band).fraction())
            .then(|| (coverage * precision, values.into_iter().map(cause).collect()))
    }
}

/// The values that mark a band, those of the field that does it best first.
pub fn explain(fields: &[Field], all: &Cells, band: &Band) -> Vec<Cause> {
    let mut found: Vec<_> = fields.iter().filter_map(|field| field.causes(all, band)).collect();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().flat_map(|(_, causes)| causes).collect()
}
