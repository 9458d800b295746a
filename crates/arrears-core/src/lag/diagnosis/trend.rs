//! Arrival against drain.
//!
//! A position shows work only when it is committed, so lag is compared from commit to commit. A fit through every poll
//! would read the climb between two commits as a trend.

use crate::lag::Mark;
use crate::lag::history::{Cell, GRAIN, Track};
use crate::time::{HOUR, Micros, seconds};

/// The shortest window that is tried while there is more to go on.
const SHORTEST: Micros = 3 * GRAIN;

const LONGEST: Micros = 2 * HOUR;

/// A difference below this share of the traffic is a match.
const MATCH: f64 = 0.01;

/// Some tracks, summed, at one of their commits.
#[derive(Debug, Clone, Copy)]
struct Point {
    at: Micros,
    /// The mark that showed it, counted back from the latest.
    back: usize,
    done: f64,
    arrived: f64,
}

/// Rates over one window, in offsets a second.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trend {
    pub(super) arrival: f64,
    pub(super) drain: f64,
    /// How far noise could have moved the difference between them.
    pub(super) margin: f64,
    pub(super) span: Micros,
    /// The marks at its ends, counted back from the latest.
    ends: (usize, usize),
    /// How far lag strays from a straight line, in offsets.
    range: f64,
    /// Whether it goes from one side of that range to the other and back, by more than the timing of polls explains.
    pub(super) is_sawtooth: bool,
}

impl Trend {
    /// The trend of some tracks together, from `since` on. `None` without three commits to go on.
    ///
    /// Windows of doubling length are tried. The one with the least margin wins, among those that agree with the
    /// shorter ones: so a slight shortfall shows in the end, and a change of pace shows at once.
    pub(super) fn of(tracks: &[&Track], marks: &[Mark], since: Micros) -> Option<Self> {
        tracks.iter().find(|track| track.moved_at >= Some(since))?;
        let points = commits(tracks, marks, since);
        let latest = points.first()?.at;
        let poll = marks.windows(2).rev().take(5).map(|pair| pair[1].at - pair[0].at).max()?;
        let (mut best, mut has_changed, mut wanted) = (None::<Self>, false, SHORTEST);
        for (oldest, point) in points.iter().enumerate().skip(2) {
            let span = latest - point.at;
            if span < GRAIN || (oldest + 1 < points.len() && (span < wanted || oldest < 3)) {
                continue;
            }
            let longer = Self::over(&points[..=oldest], poll);
            let shorter = *best.get_or_insert(longer);
            let is_one_swing =
                longer.is_sawtooth && shorter.slope().abs() * seconds(shorter.span) <= 1.5 * longer.range;
            has_changed |= (longer.slope() - shorter.slope()).abs() > shorter.margin + longer.margin / 2.0;
            if is_one_swing || (!has_changed && longer.margin < shorter.margin) {
                best = Some(longer);
            }
            wanted = 2 * span;
            if span > LONGEST {
                break;
            }
        }
        best
    }

    /// `points` are newest first, and each was seen up to `poll` after it happened.
    fn over(points: &[Point], poll: Micros) -> Self {
        let (last, first) = (points[0], points[points.len() - 1]);
        let span = last.at - first.at;
        let (arrived, done) = (last.arrived - first.arrived, last.done - first.done);
        let stray = |point: &Point| {
            let expected = (arrived - done) * (point.at - first.at) as f64 / span as f64;
            (point.arrived - first.arrived) - (point.done - first.done) - expected
        };
        let (low, high) = points.iter().map(stray).fold((0.0, 0.0), |(low, high), by| (by.min(low), by.max(high)));
        let range = high - low;
        let sides =
            points.iter().map(|point| (stray(point) - low) / range).filter(|height| (height - 0.5).abs() > 0.15);
        let (swings, _) = sides
            .map(|height| height > 0.5)
            .fold((0, None), |(swings, last), side| (swings + usize::from(last == Some(!side)), Some(side)));
        let (arrival, drain) = (arrived / seconds(span), done / seconds(span));
        let is_sawtooth = swings >= 4 && range > arrival.max(drain) * seconds(GRAIN + 2 * poll);
        let noise = 2.0 * range + drain * seconds(poll) + 2.0 * arrived.max(1.0).sqrt();
        Self { arrival, drain, margin: noise / seconds(span), span, ends: (first.back, last.back), range, is_sawtooth }
    }

    /// How fast lag grows.
    pub(super) fn slope(&self) -> f64 {
        self.arrival - self.drain
    }

    pub(super) fn traffic(&self) -> f64 {
        self.arrival.max(self.drain)
    }

    /// Whether the slope is more than noise.
    pub(super) fn is_sloped(&self) -> bool {
        self.slope().abs() > self.margin.max(MATCH * self.traffic())
    }

    /// One track's part of the arrival and of the drain.
    pub(super) fn share(&self, track: &Track, marks: &[Mark]) -> Option<(f64, f64)> {
        let at = |back: usize| marks.iter().rev().zip(track.cells.iter().rev()).nth(back);
        let ((from, first), (to, last)) = (at(self.ends.0)?, at(self.ends.1)?);
        let arrival = (last.end()? - first.end()?).max(0) as f64 / seconds(to.at - from.at);
        Some((arrival, (last.done - first.done) as f64 / seconds(self.span)))
    }
}

/// The commits of some tracks from `since` on, newest first.
fn commits(tracks: &[&Track], marks: &[Mark], since: Micros) -> Vec<Point> {
    let depth = tracks.iter().map(|track| track.cells.len()).min().unwrap_or(0);
    let sum = |(back, mark): (usize, &Mark)| {
        let (mut point, mut still) = (Point { at: mark.at, back, done: 0.0, arrived: 0.0 }, Micros::MAX);
        for cell in tracks.iter().map(|track| track.cells[track.cells.len() - 1 - back]) {
            point.done += cell.done as f64;
            point.arrived += cell.end()? as f64;
            still = still.min(cell.still().unwrap_or(Micros::MAX));
        }
        Some((point, still))
    };
    let polls: Vec<_> = marks.iter().rev().take(depth).enumerate().filter_map(sum).collect();
    let mut points = Vec::with_capacity(polls.len());
    for (place, &(after, still)) in polls.iter().enumerate() {
        let before = polls.get(place + 1).map(|(before, _)| *before).filter(|before| before.done != after.done);
        let Some(before) = before.filter(|_| still < Micros::MAX && after.at - still >= since) else { continue };
        // The poll that first saw the commit may have been thinned away.
        let at = (after.at - still).max(before.at + 1);
        let share = (at - before.at) as f64 / (after.at - before.at) as f64;
        points.push(Point { at, arrived: before.arrived + share * (after.arrived - before.arrived), ..after });
    }
    points
}

/// A track's plain rates of arrival and drain over about the last `window`, for when it has no trend.
pub(super) fn plain_rates(track: &Track, marks: &[Mark], window: Micros) -> Option<(f64, f64)> {
    let seen = |(mark, cell): (&Mark, &Cell)| Some((mark.at, cell.end()?, cell.done));
    let mut polls = marks.iter().rev().zip(track.cells.iter().rev()).filter_map(seen);
    let (now, end, done) = polls.next()?;
    let mut first = polls.next()?;
    for poll in polls.take_while(|(at, ..)| now - at <= window) {
        first = poll;
    }
    let span = seconds(now - first.0);
    Some(((end - first.1).max(0) as f64 / span, (done - first.2) as f64 / span))
}
