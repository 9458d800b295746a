//! The charts of a profile.

use arrears_core::disorder::{Histogram, Percentile, Profile, WEEKDAYS};
use arrears_core::words::{counted, duration, excerpt, percent};

use crate::chart::{Chart, HeatCell, HeatMap, Scale};
use crate::document::Block;

/// A line's name, and the records that it draws.
pub type Named<'a> = (String, &'a Histogram);

/// Each delay, with the share of records beyond it.
fn beyond(histogram: &Histogram) -> Vec<(f64, f64)> {
    let buckets = histogram.buckets();
    let mut left: u64 = buckets.iter().map(|bucket| bucket.count).sum();
    let share = |records: u64| records as f64 / histogram.count().max(1) as f64;
    let mut points = vec![(0.0, share(left))];
    for bucket in buckets {
        points.push((bucket.low as f64, share(left)));
        left -= bucket.count;
        points.push((bucket.high as f64, share(left)));
    }
    points
}

pub fn tail(title: impl Into<String>, lines: Vec<Named>) -> Block {
    Block::Chart(Chart {
        title: title.into(),
        x: (Scale::Duration, "delay"),
        y: (Scale::Share, "records beyond it"),
        lines: lines.into_iter().map(|(name, histogram)| (name, beyond(histogram))).collect(),
    })
}

/// The tail again, turned so that a step up is the price of a further nine.
pub fn wait_curve(lines: Vec<Named>) -> Block {
    let line = |(name, histogram): Named| {
        let most_nines = (histogram.count().max(1) as f64).log10();
        let kept = beyond(histogram).into_iter().map(|(wait, late)| ((-late.log10()).min(most_nines), wait));
        (name, kept.collect())
    };
    Block::Chart(Chart {
        title: "The wait that keeps a share of the records on time on their own partition".to_owned(),
        x: (Scale::Nines, "records on time"),
        y: (Scale::Duration, "wait"),
        lines: lines.into_iter().map(line).collect(),
    })
}

/// One percentile for each hour of the week. The maps of several profiles share their shades.
pub fn heat_maps(profiles: &[(&str, &Profile)]) -> Vec<Block> {
    let is_flat = profiles.iter().all(|(_, profile)| profile.disorder.summary().percentiles[2] == 0);
    let index = if is_flat { 3 } else { 2 };
    let percentile = Percentile::ALL[index];
    let hours = profiles.iter().flat_map(|(_, profile)| &profile.hours_of_week);
    let values: Vec<_> =
        hours.map(|hour| hour.summary().percentiles[index] as f64).filter(|&value| value > 0.0).collect();
    let (least, most) =
        values.iter().fold((f64::MAX, 1.0_f64), |(least, most), &value| (least.min(value), most.max(value)));
    // The shades span at least a factor of ten, or an even week would look patchy.
    let palest = least.min(most / 10.0);
    let cell = |hour: &Histogram| {
        let summary = hour.summary();
        let value = summary.percentiles[index];
        (summary.count > 0).then(|| HeatCell {
            heat: ((value as f64).max(palest) / palest).log(most / palest),
            text: duration(value) + if summary.supports(percentile) { "" } else { "*" },
            detail: format!(
                "{}, {} out of order, by up to {}",
                counted(summary.count, "record"),
                percent(summary.positive_share()),
                duration(summary.max)
            ),
        })
    };
    let map = |(lead, profile): &(&str, &Profile)| {
        let days = WEEKDAYS.iter().zip(profile.hours_of_week.chunks(24));
        Block::HeatMap(HeatMap {
            title: format!(
                "{lead}{} of disorder by hour and weekday ({}); * marks too few records",
                percentile.name,
                excerpt(&profile.method.zone)
            ),
            columns: (0..24).map(|hour| hour.to_string()).collect(),
            rows: days.map(|(day, hours)| ((*day).to_owned(), hours.iter().map(cell).collect())).collect(),
        })
    };
    profiles.iter().map(map).collect()
}

pub fn over_time(lead: &str, profile: &Profile) -> Block {
    let width = profile.timeline.width();
    // A placeholder time would squeeze all the others into one column.
    let is_plausible = |start| profile.span.is_none_or(|span| start <= span.last && start + width > span.first);
    let slots = profile.timeline.slots().filter(|&(start, _)| is_plausible(start));
    let slots: Vec<_> = slots.map(|(start, slot)| (start as f64 + width as f64 / 2.0, slot.summary())).collect();
    let mut lines = vec![("max".to_owned(), slots.iter().map(|(time, slot)| (*time, slot.max as f64)).collect())];
    for (index, percentile) in Percentile::ALL.into_iter().enumerate().rev() {
        let supported = slots.iter().filter(|(_, slot)| slot.supports(percentile));
        let points: Vec<_> = supported.map(|(time, slot)| (*time, slot.percentiles[index] as f64)).collect();
        if points.len() * 2 > slots.len() {
            lines.push((percentile.name.to_owned(), points));
        }
    }
    let clock = if profile.method.receipt_time.is_some() { "receipt time (UTC)" } else { "event time (UTC)" };
    Block::Chart(Chart {
        title: format!("{lead}Disorder in each {}", duration(width)),
        x: (Scale::Instant, clock),
        y: (Scale::Duration, "disorder"),
        lines,
    })
}
