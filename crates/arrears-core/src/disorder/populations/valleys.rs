//! Where a distribution parts on its own.

use super::FEWEST;
use super::cells::{Band, CELLS, Cells, are_apart};

/// The smoothing's standard deviation in cells, a factor of 1.5: it blurs a clock's first two steps into one hill.
const BLUR: f64 = 2.4;
/// A valley is at most this fraction of the lower peak beside it.
const DEPTH: f64 = 0.6;
/// And this many standard errors below it.
const CERTAINTY: f64 = 4.0;

/// The bands between the valleys, which cover every cell. Empty if nothing is out of order.
pub fn bands(all: &Cells) -> Vec<Band> {
    if all.within(&(0..CELLS)) == 0 {
        return Vec::new();
    }
    let weight = |from: usize, to: usize| (-0.5 * (from.abs_diff(to) as f64 / BLUR).powi(2)).exp();
    let blurred =
        |cell: usize| (cell.saturating_sub(12)..cell + 13).map(|near| all.at(near) as f64 * weight(cell, near)).sum();
    let heights: Vec<f64> = (0..CELLS).map(blurred).collect();

    let dips = (1..CELLS - 1).filter(|&cell| heights[cell] < heights[cell - 1] && heights[cell] <= heights[cell + 1]);
    let mut edges: Vec<_> = [0].into_iter().chain(dips).chain([CELLS]).collect();
    // The least convincing valley goes first, since the hill that it leaves may be enough to keep the next one.
    loop {
        let certainties =
            edges.windows(3).map(|edges| certainty(all, &heights, edges[0]..edges[1], edges[1]..edges[2]));
        let failing = (1..).zip(certainties).filter(|&(_, certainty)| certainty < CERTAINTY);
        match failing.max_by(|a, b| heights[edges[a.0]].total_cmp(&heights[edges[b.0]])) {
            Some((shallowest, _)) => edges.remove(shallowest),
            None => return edges.windows(2).map(|edges| edges[0]..edges[1]).collect(),
        };
    }
}

/// By how many standard errors the valley between two bands is there. Zero if it would not make them two populations.
fn certainty(all: &Cells, heights: &[f64], lower: Band, upper: Band) -> f64 {
    let peak = |band: &Band| heights[band.clone()].iter().copied().fold(0.0, f64::max);
    let (peak, valley) = (peak(&lower).min(peak(&upper)), heights[upper.start]);
    let are_two = valley <= DEPTH * peak
        && all.within(&lower).min(all.within(&upper)) >= FEWEST
        && are_apart(all.median(&lower), all.median(&upper));
    // Square roots of counts have a variance of a quarter, and the blur takes it down by the root of two.
    if are_two { (peak.sqrt() - valley.sqrt()) * 1.68 } else { 0.0 }
}
