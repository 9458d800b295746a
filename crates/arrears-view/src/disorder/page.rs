//! A profile as a page.

use arrears_core::disorder::Profile;
use arrears_core::words::{count, excerpt};

use super::{charts, populations, text};
use crate::chart::Chart;
use crate::document::{Block, Document};

/// The whole of a profile.
pub fn report(profile: &Profile) -> Document {
    let mut document = Document::default();
    document.section("", [Block::Text(text::scope(profile)), Block::Lead(text::verdict(profile))]);
    document.section("Findings", findings(profile));
    describe(profile, &mut document);
    let limits = "This is the source's disorder. It does not say what a job should wait, which is a cost decision that \
                  `arrears wait` prices, nor whether a job is behind.";
    let curve = charts::wait_curve(vec![("disorder".to_owned(), &profile.disorder)]);
    document.section("The wait curve", [curve, Block::Text(limits.to_owned())]);
    document
}

/// Adds the tail, the populations, the breakdowns, the week and the timeline.
pub fn describe(profile: &Profile, document: &mut Document) {
    let merged = profile.merged.as_ref().filter(|_| profile.method.partition.is_some());
    let all = [("disorder", Some(&profile.disorder)), ("merged", merged), ("transit", profile.transit.as_ref())];
    let lines = all.into_iter().filter_map(|(name, histogram)| Some((name.to_owned(), histogram?))).collect();
    let (rows, legend) = text::distributions(profile);
    let legend = legend.into_iter().map(|(name, meaning)| format!("{name}: {meaning}"));
    let legend = Block::List(legend.collect());
    let tail = charts::tail("Records beyond each delay", lines);
    document.section("The tail", [tail].into_iter().chain(figures("", rows)).chain([legend]));
    document.section("Populations", populations::blocks(profile));

    let mut breakdowns = profile.breakdowns();
    // The heat map stands for hour and weekday, which come last.
    breakdowns.truncate(breakdowns.len() - 2);
    for (name, breakdown) in breakdowns {
        let mut segments = breakdown.worst_first();
        let title = match segments.len() {
            0..=Chart::MAX_LINES => "The tail of each value".to_owned(),
            all => format!("The tails of the {} worst of {} values, by p99", Chart::MAX_LINES, count(all as u64)),
        };
        segments.truncate(Chart::MAX_LINES);
        let lines = segments.iter().map(|segment| (excerpt(&segment.value), segment.histogram)).collect();
        let rows = segments.iter().map(|segment| text::row(&excerpt(&segment.value), &segment.summary)).collect();
        document.section(
            format!("By {}", excerpt(&name)),
            [charts::tail(title, lines)].into_iter().chain(figures(&excerpt(&name), rows)),
        );
    }
    document.section("When", charts::heat_maps(&[("", profile)]).into_iter().chain([charts::over_time("", profile)]));
}

fn figures(heading: &str, rows: Vec<Vec<String>>) -> impl Iterator<Item = Block> + use<> {
    let is_marked = rows.iter().flat_map(|row| &row[1..]).any(|cell| cell.ends_with('*'));
    let table = Block::table(&[&[heading][..], &text::FIGURES].concat(), rows, 1);
    [table].into_iter().chain(is_marked.then(|| Block::Text(text::FEW_RECORDS.to_owned())))
}

/// The findings as a list, if there are any.
pub fn findings(profile: &Profile) -> Option<Block> {
    let messages: Vec<_> = profile.findings().into_iter().map(|finding| finding.message).collect();
    (!messages.is_empty()).then_some(Block::List(messages))
}
