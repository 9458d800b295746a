//! Axes that are marked in the units people use: 10 s and 1 h, not 1e7.

use std::ops::Range;

use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use arrears_core::words::{duration, significant};
use jiff::Timestamp;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

const MAX_TICKS: usize = 14;
/// Dates are wide.
const MAX_INSTANTS: f64 = 8.0;

/// What an axis measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// Microseconds, logarithmic, with a place for zero.
    Duration,
    /// A fraction, logarithmic, with a place for zero.
    Share,
    /// A number of nines: 2 is marked 99%.
    Nines,
    /// Microseconds since the epoch, marked in UTC.
    Instant,
}

#[derive(Clone)]
pub struct Axis {
    scale: Scale,
    ticks: Vec<f64>,
    /// On a logarithmic scale, anything below the start is drawn at it.
    range: Range<f64>,
}

impl Axis {
    pub fn covering(scale: Scale, values: impl Iterator<Item = f64> + Clone) -> Self {
        let is_logarithmic = matches!(scale, Scale::Duration | Scale::Share);
        let shown = values.clone().filter(|&value| value > 0.0 || !is_logarithmic);
        let low = shown.clone().reduce(f64::min).unwrap_or(1.0);
        let high = shown.reduce(f64::max).unwrap_or(low);
        let (mut ticks, mut range) = match scale {
            Scale::Duration => around(round_durations(), low, high),
            Scale::Share => around((-16..=0).map(|power| 10_f64.powi(power)).collect(), low, high),
            Scale::Nines => around((0..=16).map(f64::from).collect(), low, high),
            Scale::Instant => instants(low, high.max(low + SECOND as f64)),
        };
        ticks = ticks.iter().copied().step_by(ticks.len().div_ceil(MAX_TICKS).max(1)).collect();
        if is_logarithmic && values.into_iter().any(|value| value <= 0.0) {
            range.start /= (range.end / range.start).powf(0.09);
            ticks.insert(0, 0.0);
        }
        Self { scale, ticks, range }
    }
}

fn round_durations() -> Vec<f64> {
    let tens = |unit: Micros, powers: Range<i32>| powers.map(move |power| unit as f64 * 10_f64.powi(power));
    let short = tens(1, 0..3).chain(tens(MILLISECOND, 0..5)).chain(tens(MINUTE, 0..2)).chain(tens(HOUR, 0..1));
    short.chain(tens(6 * HOUR, 0..1)).chain(tens(DAY, 0..3)).chain(tens(1461 * DAY / 4, 1..7)).collect()
}

/// The marks from the last one at or below `low` to the first one at or above `high`, at least two.
fn around(marks: Vec<f64>, low: f64, high: f64) -> (Vec<f64>, Range<f64>) {
    let first = marks.partition_point(|&mark| mark <= low).saturating_sub(1).min(marks.len() - 2);
    let last = marks.partition_point(|&mark| mark < high).clamp(first + 1, marks.len() - 1);
    (marks[first..=last].to_vec(), marks[first]..marks[last])
}

fn instants(low: f64, high: f64) -> (Vec<f64>, Range<f64>) {
    let units = [(SECOND, 60), (MINUTE, 60), (HOUR, 24)];
    let divisors = units
        .into_iter()
        .flat_map(|(unit, per)| [1, 2, 5, 6, 15, 30].into_iter().filter(move |n| per % n == 0).map(move |n| n * unit));
    let mut steps = divisors.map(|step| step as f64).chain((0..40).map(|doublings| DAY as f64 * 2_f64.powi(doublings)));
    let step = steps.find(|step| (high - low) / step < MAX_INSTANTS).unwrap_or(high - low);
    let marks = ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|index| index as f64 * step);
    (marks.collect(), low..high)
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, (from, to): (i32, i32)) -> i32 {
        let Range { start, end } = self.range;
        let along = match self.scale {
            Scale::Duration | Scale::Share => (value.max(start) / start).ln() / (end / start).ln(),
            Scale::Nines | Scale::Instant => (value - start) / (end - start),
        };
        from + (along * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, &value: &f64) -> String {
        match self.scale {
            Scale::Duration => duration(value as Micros),
            Scale::Share => significant(value * 100.0) + "%",
            Scale::Nines => super::nines(value as u32),
            Scale::Instant => {
                let pattern = match (self.range.end - self.range.start) as Micros / HOUR {
                    0 => "%H:%M:%S",
                    1..120 => "%b %d %H:%M",
                    _ => "%Y-%m-%d",
                };
                Timestamp::from_microsecond(value as Micros)
                    .map_or_else(|_| String::new(), |time| time.strftime(pattern).to_string())
            }
        }
    }
}
