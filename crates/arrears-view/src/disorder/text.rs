//! A profile for a person to read at a glance.

use arrears_core::disorder::{Breakdown, Histogram, Order, Percentile, Profile, Summary};
use arrears_core::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND, WEEK};
use arrears_core::words::{count, counted, duration, excerpt, instant, percent};

use super::{page, populations};
use crate::document::Document;
use crate::terminal::{paragraph, table};

pub(super) const FEW_RECORDS: &str = "* Too few records to tell this percentile from the maximum.";
pub(super) const FIGURES: [&str; 7] = ["records", "out of order", "p50", "p95", "p99", "p99.9", "max"];
const BAR_WIDTH: f64 = 40.0;
/// The tops of the histogram's bars: round durations, each two to seven times the last.
const BAR_TOPS: [Micros; 19] = [
    MILLISECOND,
    3 * MILLISECOND,
    10 * MILLISECOND,
    30 * MILLISECOND,
    100 * MILLISECOND,
    300 * MILLISECOND,
    SECOND,
    3 * SECOND,
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    3 * MINUTE,
    10 * MINUTE,
    30 * MINUTE,
    2 * HOUR,
    6 * HOUR,
    DAY,
    WEEK,
    30 * DAY,
];

/// The figures, the histogram, the `top` worst values of each breakdown, the populations and the findings.
pub fn report(profile: &Profile, top: usize) -> String {
    let mut sections = vec![paragraph("", &scope(profile)) + &paragraph("", &verdict(profile)), overall(profile)];
    if profile.disorder.max() > 0 {
        sections.push(histogram(&profile.disorder));
        sections.extend(profile.breakdowns().iter().filter_map(|(name, values)| breakdown(profile, name, values, top)));
    }
    if sections.iter().any(|section| section.contains("* ")) {
        sections.push(format!("{FEW_RECORDS}\n"));
    }
    let mut closing = Document::default();
    closing.section("Populations", populations::blocks(profile));
    closing.section("Findings", page::findings(profile));
    sections.extend(Some(closing.text()).filter(|text| !text.is_empty()));
    sections.join("\n")
}

/// What was read, in what order, and over what time.
pub(super) fn scope(profile: &Profile) -> String {
    let order = match &profile.method.order {
        Order::Field(name) => format!("the order of `{}`", excerpt(name)),
        other => format!("{other} order"),
    };
    let skipped = if profile.skipped.total() == 0 {
        String::new()
    } else {
        format!(" ({} more skipped)", count(profile.skipped.total()))
    };
    let span = profile
        .span
        .map(|span| format!(", from {} to {}", instant(span.first), instant(span.last)))
        .unwrap_or_default();
    format!("{}{skipped} in {order}{span}.", counted(profile.records(), "record"))
}

pub(super) fn verdict(profile: &Profile) -> String {
    let disorder = profile.disorder.summary();
    let within = if profile.method.partition.is_some() { " on their own partition" } else { "" };
    match disorder.positive {
        0 => format!("None arrived out of order{within}."),
        out_of_order => format!(
            "{} of {} ({}) arrived out of order{within}, by up to {}.",
            count(out_of_order),
            count(disorder.count),
            percent(disorder.positive_share()),
            duration(disorder.max),
        ),
    }
}

/// The overall distributions' rows, and what each name means.
pub(super) fn distributions(profile: &Profile) -> (Vec<Vec<String>>, Vec<(&'static str, String)>) {
    let mut rows = vec![row("disorder", &profile.disorder.summary())];
    let within = if profile.method.partition.is_some() { " on its partition" } else { "" };
    let mut legend = vec![("disorder", format!("how far a record is behind the newest event time before it{within}."))];
    if profile.method.partition.is_some() {
        rows.extend(profile.merged.iter().map(|merged| row("merged", &merged.summary())));
        let meaning = match profile.merged {
            Some(_) => "the same, with one front over all partitions.",
            None => "not measured, because nothing says how the partitions interleave.",
        };
        legend.push(("merged", meaning.to_owned()));
    }
    if let Some(transit) = &profile.transit {
        let mut cells = row("transit", &transit.summary());
        cells[2].clear();
        rows.push(cells);
        let ahead = match profile.ahead.count() {
            0 => String::new(),
            ahead => format!(
                "; zero for {} ahead of receipt, by up to {}",
                counted(ahead, "record"),
                duration(profile.ahead.max())
            ),
        };
        legend.push(("transit", format!("receipt time minus event time{ahead}.")));
    }
    (rows, legend)
}

fn overall(profile: &Profile) -> String {
    let (rows, legend) = distributions(profile);
    let legend = legend.iter().map(|(name, meaning)| paragraph(&format!("{:10}", format!("{name}:")), meaning));
    figures_table("", rows) + "\n" + &legend.collect::<String>()
}

fn figures_table(heading: &str, rows: Vec<Vec<String>>) -> String {
    table(&[&[heading][..], &FIGURES].concat(), rows, 1..FIGURES.len() + 1)
}

pub(super) fn row(name: &str, summary: &Summary) -> Vec<String> {
    let mark = |percentile| if summary.supports(percentile) { "" } else { "*" };
    let percentiles = Percentile::ALL
        .into_iter()
        .zip(summary.percentiles)
        .map(|(percentile, value)| duration(value) + mark(percentile));
    [name.to_owned(), count(summary.count), percent(summary.positive_share())]
        .into_iter()
        .chain(percentiles)
        .chain([duration(summary.max)])
        .collect()
}

fn histogram(disorder: &Histogram) -> String {
    let mut bars = [0; BAR_TOPS.len() + 1];
    for bucket in disorder.buckets() {
        bars[BAR_TOPS.partition_point(|&top| top < bucket.typical())] += bucket.count;
    }
    let name = |bar: usize| match BAR_TOPS.get(bar) {
        Some(&top) => format!("up to {}", duration(top)),
        None => format!("over {}", duration(BAR_TOPS[bar - 1])),
    };
    let first = bars.iter().position(|&records| records > 0).unwrap_or(0);
    let last = bars.iter().rposition(|&records| records > 0).unwrap_or(0);
    let in_order = ("in order".to_owned(), disorder.count() - bars.iter().sum::<u64>());
    let rows = [in_order].into_iter().chain((first..=last).map(|bar| (name(bar), bars[bar]))).map(|(name, records)| {
        let length = (records as f64).ln_1p() / (disorder.count() as f64).ln_1p() * BAR_WIDTH;
        vec![name, percent(records as f64 / disorder.count() as f64), "█".repeat(length.ceil() as usize)]
    });
    table(&["disorder", "share", "records, on a log scale"], rows, 1..2)
}

/// Nothing for an hour or a weekday that is the only one: it would repeat the overall figures.
fn breakdown(profile: &Profile, name: &str, breakdown: &Breakdown, top: usize) -> Option<String> {
    let segments = breakdown.worst_first();
    let is_calendar = matches!(name, "hour" | "weekday");
    if is_calendar && segments.len() < 2 {
        return None;
    }
    let heading = if is_calendar {
        format!("by {name} ({})", excerpt(&profile.method.zone))
    } else {
        format!("by {}", excerpt(name))
    };
    // Cutting a week short by a day or two saves nothing.
    let shown = if segments.len() <= top.saturating_add(2) { segments.len() } else { top };
    let rows = segments[..shown].iter().map(|segment| row(&excerpt(&segment.value), &segment.summary)).collect();
    let rest = match segments.len() - shown {
        0 => String::new(),
        hidden => format!("and {} more with a p99 no worse (see --top)\n", count(hidden as u64)),
    };
    Some(figures_table(&heading, rows) + &rest)
}
