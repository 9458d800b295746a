//! A distribution on a coarse logarithmic axis.

use std::ops::Range;

use crate::disorder::Histogram;
use crate::time::Micros;

const PER_DOUBLING: f64 = 4.0;
/// Enough for any duration.
pub const CELLS: usize = 256;

/// Neighbouring cells.
pub type Band = Range<usize>;

pub fn cell_of(delay: Micros) -> usize {
    ((delay as f64).log2() * PER_DOUBLING) as usize
}

pub fn lowest_in(cell: usize) -> Micros {
    (cell as f64 / PER_DOUBLING).exp2() as Micros
}

/// Whether the delays of one cell are [`APART`](super::APART) from those of a lower one.
pub fn are_apart(lower: usize, upper: usize) -> bool {
    upper >= lower + cell_of(super::APART)
}

/// Out-of-order records by cell.
#[derive(Debug, Clone, Default)]
pub struct Cells {
    /// All records, in-order ones included.
    pub records: u64,
    first: usize,
    counts: Vec<u64>,
}

impl Cells {
    pub fn of(histogram: &Histogram) -> Self {
        let buckets = histogram.buckets();
        let first = buckets.first().map_or(0, |bucket| cell_of(bucket.low));
        let mut counts = Vec::new();
        for bucket in buckets {
            counts.resize(cell_of(bucket.low) - first + 1, 0);
            *counts.last_mut().expect("it was just sized") += bucket.count;
        }
        Self { records: histogram.count(), first, counts }
    }

    /// The sum of some parts, each with a sign.
    pub fn combine<'a>(parts: impl IntoIterator<Item = (i64, &'a Self)>) -> Self {
        let mut total = Self { records: 0, first: 0, counts: vec![0; CELLS] };
        for (sign, part) in parts {
            let add = |sum: &mut u64, records: u64| *sum = sum.saturating_add_signed(sign * records as i64);
            add(&mut total.records, part.records);
            total.counts[part.first..].iter_mut().zip(&part.counts).for_each(|(sum, &records)| add(sum, records));
        }
        total
    }

    pub fn at(&self, cell: usize) -> u64 {
        self.counts.get(cell.wrapping_sub(self.first)).copied().unwrap_or(0)
    }

    pub fn within(&self, band: &Band) -> u64 {
        let index = |cell: usize| cell.saturating_sub(self.first).min(self.counts.len());
        self.counts[index(band.start)..index(band.end)].iter().sum()
    }

    /// The cell of the band's record that has `rank` others below it, or the band's first if it has no such record.
    pub fn at_rank(&self, band: &Band, rank: u64) -> usize {
        let mut passed = 0;
        let holds_rank = |&cell: &usize| {
            passed += self.at(cell);
            passed > rank
        };
        band.clone().find(holds_rank).unwrap_or(band.start)
    }

    pub fn median(&self, band: &Band) -> usize {
        self.at_rank(band, self.within(band) / 2)
    }
}
