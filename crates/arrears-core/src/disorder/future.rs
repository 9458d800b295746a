//! Records stamped by a fast clock, and the disorder that there would be without them.

use serde::{Deserialize, Serialize};

use super::Histogram;
use super::breakdown::Positives;
use super::fronts::Fronts;
use crate::time::{MINUTE, Micros, SECOND};

/// Beyond the skew of any clock that is being kept in step.
pub const AHEAD_OF_RECEIPT: Micros = 10 * SECOND;
const AHEAD_OF_NEIGHBOURS: Micros = MINUTE;
/// On each side.
const NEIGHBOURS: usize = 16;

/// The records that are far ahead of their receipt or, without one, of their neighbours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FutureDated {
    /// How many there are.
    pub records: u64,
    /// How far ahead the worst one is.
    pub furthest_us: Micros,
    /// The disorder of the other records, had these never arrived.
    pub without: Histogram,
}

/// A row, and how far ahead it is.
pub type Suspect = (usize, Micros);

pub fn ahead_of_receipt(event: &[Micros], receipt: &[Micros]) -> Vec<Suspect> {
    let lead = |row: usize| event[row] - receipt[row];
    // When most records are ahead, the fault is a zone or the receiver's clock, and only those well beyond it stand out.
    let mut sample: Vec<_> = (0..event.len()).step_by(event.len().div_ceil(31)).map(lead).collect();
    sample.sort_unstable();
    let limit = sample[(sample.len() - 1) / 2].max(0).saturating_mul(2).saturating_add(AHEAD_OF_RECEIPT);
    (0..event.len()).map(|row| (row, lead(row))).filter(|&(_, lead)| lead > limit).collect()
}

pub fn ahead_of_neighbours(event: &[Micros], partition: &[u32]) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for (row, &time) in event.iter().enumerate() {
        // A cheap first test by three later records, so that neither a straggler nor a second fast record decides.
        let [a, b, c] = [1, NEIGHBOURS / 2, NEIGHBOURS].map(|step| event[(row + step).min(event.len() - 1)]);
        let middle = a.min(b).max(a.max(b).min(c));
        if time - middle > AHEAD_OF_NEIGHBOURS
            && (time - middle) / 8 > (a - b).abs().min((b - c).abs()).min((a - c).abs())
        {
            let lead = lead_over_neighbours(event, row).filter(|&lead| !is_followed(event, partition, row, lead));
            suspects.extend(lead.map(|lead| (row, lead)));
        }
    }
    suspects
}

/// Whether a record's own partition goes on from its time. Then that partition is merely ahead of the others, as it
/// is when they are read a stretch at a time.
fn is_followed(event: &[Micros], partition: &[u32], row: usize, lead: Micros) -> bool {
    let own = |other: &usize| partition[*other] == partition[row];
    let is_near = |other: usize| event[row] - event[other] < lead / 2;
    match (row + 1..event.len()).filter(own).take(NEIGHBOURS / 2).last() {
        Some(later) => is_near(later),
        None => (0..row).rev().find(own).is_none_or(is_near),
    }
}

/// The lead must dwarf the neighbours' own spread, or every prompt record of a slow source would qualify.
fn lead_over_neighbours(event: &[Micros], row: usize) -> Option<Micros> {
    let window = &event[row.saturating_sub(NEIGHBOURS)..event.len().min(row + NEIGHBOURS + 1)];
    let lowest = window.iter().min()?;
    let near_or_above = event[row] - (event[row] - lowest) / 8;
    if window.len() < NEIGHBOURS / 2 || window.iter().filter(|&&time| time > near_or_above).count() > window.len() / 4 {
        return None;
    }
    let mut sorted = [0; 2 * NEIGHBOURS + 1];
    let sorted = &mut sorted[..window.len()];
    sorted.copy_from_slice(window);
    sorted.sort_unstable();
    let (lower, upper) = (sorted[sorted.len() / 4], sorted[sorted.len() * 3 / 4 - 1]);
    let lead = event[row] - upper;
    (lead > AHEAD_OF_NEIGHBOURS.max((upper - lower).saturating_mul(8))).then_some(lead)
}

/// A second measurement that leaves the suspects out. It splits off from the first when one appears.
#[derive(Debug, Clone)]
pub struct Shadow {
    fronts: Fronts,
    positives: Positives,
    pub found: FutureDated,
}

impl Shadow {
    pub fn new(fronts: Fronts, so_far: Histogram) -> Self {
        Self {
            fronts,
            positives: Positives::default(),
            found: FutureDated { records: 0, furthest_us: 0, without: so_far },
        }
    }

    pub fn record(&mut self, event: &[Micros], partition: &[u32], suspects: &[Suspect]) {
        let mut start = 0;
        for &(end, lead) in suspects.iter().chain([&(event.len(), 0)]) {
            let kept = event[start..end].iter().zip(&partition[start..end]);
            let disorder = kept.map(|(&event, &partition)| self.fronts.advance(partition, event));
            self.positives.gather(disorder).record_in(&mut self.found.without, end - start);
            self.found.furthest_us = self.found.furthest_us.max(lead);
            start = end + 1;
        }
        self.found.records += suspects.len() as u64;
    }
}
