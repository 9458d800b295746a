//! One figure over time. Unlike a report's chart it starts at zero, and breaks where the figure is not known.

use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use arrears_core::words;
use jiff::Timestamp;
use maud::{Markup, Render, html};

const LEFT: f64 = 96.0;
const RIGHT: f64 = 560.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 196.0;

/// How many steps each axis is divided into.
const STEPS: i32 = 4;

#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Duration,
}

pub struct Trace<'a> {
    pub title: &'static str,
    pub unit: Unit,
    /// Oldest first.
    pub points: Vec<(Micros, Option<f64>)>,
    pub events: &'a [(Micros, String)],
}

impl Unit {
    /// A round step, of which [`STEPS`] reach `highest`.
    fn step(self, highest: f64) -> f64 {
        let least = highest / f64::from(STEPS);
        let (base, multiples): (_, &[f64]) = match self {
            Self::Duration if least > 12.0 * HOUR as f64 => (DAY, &[1.0, 2.0, 5.0]),
            Self::Duration if least > 30.0 * MINUTE as f64 => (HOUR, &[1.0, 2.0, 3.0, 6.0]),
            Self::Duration if least > 30.0 * SECOND as f64 => (MINUTE, &[1.0, 2.0, 3.0, 5.0]),
            Self::Duration => (MILLISECOND, &[1.0, 2.0, 3.0, 5.0]),
            Self::Count => (1, &[1.0, 2.0, 3.0, 5.0]),
        };
        let mut steps =
            (0..20).flat_map(|power| multiples.iter().map(move |times| base as f64 * times * 10_f64.powi(power)));
        steps.find(|step| *step >= least).unwrap_or(least)
    }

    fn spell(self, value: f64) -> String {
        match self {
            Self::Count if value >= 1e9 => format!("{} billion", words::significant(value / 1e9)),
            Self::Count if value >= 1e6 => format!("{} million", words::significant(value / 1e6)),
            Self::Count => words::count(value as u64),
            Self::Duration => words::duration(value as Micros),
        }
    }
}

impl Render for Trace<'_> {
    fn render(&self) -> Markup {
        let first = self.points.first().map_or(0, |point| point.0);
        let span = self.points.last().map_or(0, |point| point.0 - first).max(SECOND * Micros::from(STEPS));
        let step = self.unit.step(self.points.iter().filter_map(|point| point.1).fold(0.0, f64::max));
        let x = |at: Micros| (LEFT + (RIGHT - LEFT) * (at - first) as f64 / span as f64).round();
        let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / (step * f64::from(STEPS))).round();
        let runs = self.points.split(|point| point.1.is_none()).filter(|run| !run.is_empty());
        // The first point is doubled, so that a run of one shows as a dot.
        let line = |run: &[(Micros, Option<f64>)]| -> String {
            run[..1].iter().chain(run).filter_map(|(at, value)| Some(format!("{},{} ", x(*at), y((*value)?)))).collect()
        };
        let gaps = self.points.windows(2).filter(|pair| pair.iter().any(|point| point.1.is_none()));
        html! { figure {
            figcaption { (self.title) }
            svg.trace viewBox="0 0 600 224" role="img" aria-label=(self.title) {
                @for pair in gaps { rect x=(x(pair[0].0)) y=(TOP) width=(x(pair[1].0) - x(pair[0].0)) height=(BOTTOM - TOP) {} }
                @for tick in 0..=STEPS {
                    @let (value, at) = (step * f64::from(tick), first + span / Micros::from(STEPS) * Micros::from(tick));
                    line x1=(LEFT) x2=(RIGHT) y1=(y(value)) y2=(y(value)) {}
                    text x=(LEFT - 8.0) y=(y(value) + 4.0) text-anchor="end" { (self.unit.spell(value)) }
                    text x=(x(at)) y=(BOTTOM + 20.0) text-anchor="middle" { (clock(at)) }
                }
                @for (at, what) in self.events.iter().filter(|(at, _)| *at >= first) {
                    line.event x1=(x(*at)) x2=(x(*at)) y1=(TOP) y2=(BOTTOM) { title { (what) } }
                }
                @for run in runs { polyline points=(line(run)) {} }
            }
        } }
    }
}

fn clock(at: Micros) -> String {
    Timestamp::from_microsecond(at).map(|time| time.strftime("%H:%M:%S").to_string()).unwrap_or_default()
}
