//! Two profiles side by side, for a person.

pub mod json;

use std::collections::BTreeSet;

use arrears_core::disorder::{Change, Comparison, Fate, Percentile, Profile, SegmentChange, Shift, Summary};
use arrears_core::words::{count, counted, duration, excerpt, percent, significant};

use super::{charts, text};
use crate::chart::Chart;
use crate::document::{Block, Document};

/// The answer, for a terminal or a page.
pub struct Report<'a> {
    /// What changed.
    pub comparison: &'a Comparison,
    /// Before.
    pub old: &'a Profile,
    /// After.
    pub new: &'a Profile,
    /// How many segments of each breakdown to show.
    pub top: usize,
}

impl Report<'_> {
    /// The verdict, then the evidence.
    pub fn document(&self) -> Document {
        let Self { old, new, .. } = *self;
        let mut document = Document::default();
        let scopes = [("Old", old), ("New", new)]
            .map(|(name, profile)| Block::Text(format!("{name}: {}", text::scope(profile))));
        document.section("", scopes);
        document
            .section("", [Block::Lead(self.verdict())].into_iter().chain(self.caveats().into_iter().map(Block::Text)));
        let both = || vec![("new".to_owned(), &new.disorder), ("old".to_owned(), &old.disorder)];
        document.section("Percentiles", [charts::tail("Records beyond each disorder", both()), self.percentiles()]);
        document.section("Segments", self.segments());
        document.section("Late at each wait", [charts::wait_curve(both())].into_iter().chain(self.waits()));
        let sides = [("Old: ", old), ("New: ", new)];
        let timelines = sides.map(|(lead, profile)| charts::over_time(lead, profile));
        document.section("When", charts::heat_maps(&sides).into_iter().chain(timelines));
        let findings = sides.iter().flat_map(|(lead, profile)| {
            profile.findings().into_iter().map(move |finding| format!("{lead}{}", finding.message))
        });
        let findings: Vec<_> = findings.collect();
        document.section("Findings", (!findings.is_empty()).then_some(Block::List(findings)));
        document
    }

    pub(crate) fn verdict(&self) -> String {
        let comparison = self.comparison;
        let drift = |change: &Change| change.shift.filter(|_| change.is_drift).map(shifted);
        let overall = comparison
            .distributions
            .iter()
            .find_map(|(name, change)| Some(format!(" In {name}, records {}.", drift(change)?)));
        let cause = comparison.segments.first().filter(|segment| !segment.is_echo).and_then(|segment| {
            let shift = drift(&segment.change)?;
            Some(match segment.fate {
                Fate::New => format!(" {} is new, and slower than the old source.", name(segment)),
                _ => format!(" For {}, records {shift}.", name(segment)),
            })
        });
        match overall.into_iter().chain(cause).reduce(|said, more| said + &more) {
            Some(evidence) => format!("Drift.{evidence}"),
            None => format!(
                "No drift: nothing that a wait depends on moved by over {} and {}, and by more than chance.",
                percent(comparison.tolerance.relative),
                duration(comparison.tolerance.floor)
            ),
        }
    }

    fn caveats(&self) -> Vec<String> {
        let traffic = self.comparison.traffic.map(|ratio| {
            format!(
                "Traffic is {} times what it was. Denser records overtake one another more often, so that alone \
                 moves disorder; transit shows whether the producers changed.",
                significant(ratio)
            )
        });
        let uncompared = self.comparison.uncompared.iter();
        let uncompared = uncompared.map(|field| format!("Only one of them is broken down by {}.", excerpt(field)));
        traffic.into_iter().chain(uncompared).collect()
    }

    fn percentiles(&self) -> Block {
        let rows = self.comparison.distributions.iter().flat_map(|(name, change)| {
            let row = |figure: &str, cell: &dyn Fn(&Summary) -> String, remark: &str| {
                vec![format!("{name} {figure}"), cell(&change.old), cell(&change.new), remark.to_owned()]
            };
            let percentiles = Percentile::ALL.into_iter().enumerate().map(|(index, percentile)| {
                let is_supported = change.old.supports(percentile) && change.new.supports(percentile);
                let remark = match (change.moved[index], change.new.percentiles[index] > change.old.percentiles[index])
                {
                    (true, true) => "moved up",
                    (true, false) => "moved down",
                    _ if is_supported => "",
                    _ => "too few records",
                };
                row(percentile.name, &|summary| duration(summary.percentiles[index]), remark)
            });
            let share =
                (*name != "transit").then(|| row("out of order", &|summary| percent(summary.positive_share()), ""));
            share
                .into_iter()
                .chain(percentiles)
                .chain([row("max", &|summary| duration(summary.max), "")])
                .collect::<Vec<_>>()
        });
        Block::Table(["", "old", "new", ""].map(String::from).into(), rows.collect(), 1..3)
    }

    fn segments(&self) -> Vec<Block> {
        let (echoes, telling): (Vec<_>, Vec<_>) = self.comparison.segments.iter().partition(|segment| segment.is_echo);
        let mut shown: Vec<&SegmentChange> = Vec::new();
        for &segment in &telling {
            let alike = shown.iter().filter(|other| other.field == segment.field && other.fate == segment.fate);
            if alike.count() < self.top {
                shown.push(segment);
            }
        }
        let mut blocks = Vec::new();
        if !shown.is_empty() {
            let header = ["segment", "", "share", "old p99", "new p99", "records"].map(String::from);
            let rows = shown.iter().copied().map(segment_row).collect();
            blocks.extend([self.overlay(&shown), Block::Table(header.into(), rows, 2..5)]);
        }
        let hidden = (telling.len() - shown.len()) as u64;
        let fields: BTreeSet<_> = echoes.iter().map(|segment| excerpt(&segment.field)).collect();
        let remarks = [
            (hidden > 0).then(|| format!("and {} (see --top)", counted(hidden, "more segment"))),
            (!fields.is_empty())
                .then(|| format!("Most values of {} moved with the whole.", Vec::from_iter(fields).join(", "))),
            self.comparison.segments.is_empty().then(|| "None moved, appeared or went.".to_owned()),
        ];
        blocks.extend(remarks.into_iter().flatten().map(Block::Text));
        blocks
    }

    fn overlay(&self, segments: &[&SegmentChange]) -> Block {
        let sides = [("new", self.new.breakdowns()), ("old", self.old.breakdowns())];
        let lines = segments.iter().take(Chart::MAX_LINES / 2).flat_map(|segment| {
            sides.iter().filter_map(|(side, breakdowns)| {
                let (_, breakdown) = breakdowns.iter().find(|(field, _)| *field == segment.field)?;
                Some((format!("{} ({side})", name(segment)), breakdown.values.get(&segment.value)?))
            })
        });
        charts::tail("The tails of the first segments below", lines.collect())
    }

    fn waits(&self) -> Option<Block> {
        let cells = |(least, most): (u64, u64), profile: &Profile| {
            let records = if least == most { count(most) } else { format!("{} to {}", count(least), count(most)) };
            [records, percent(most as f64 / profile.records().max(1) as f64)]
        };
        let rows = self.comparison.waits.iter().map(|change| {
            [&[duration(change.wait)][..], &cells(change.old, self.old), &cells(change.new, self.new)].concat()
        });
        (!self.comparison.waits.is_empty()).then(|| Block::table(&["wait", "old", "share", "new", "share"], rows, 0))
    }
}

fn name(segment: &SegmentChange) -> String {
    format!("{} = {}", excerpt(&segment.field), excerpt(&segment.value))
}

fn shifted(shift: Shift) -> String {
    let which = match shift.beyond {
        0 => "out of order".to_owned(),
        delay => format!("over {} out of order", duration(delay)),
    };
    let way = if shift.is_worse() { "rose" } else { "fell" };
    format!("{which} {way} from {} to {}", percent(shift.old.fraction()), percent(shift.new.fraction()))
}

fn segment_row(segment: &SegmentChange) -> Vec<String> {
    let Change { old, new, shift, is_drift, .. } = &segment.change;
    let fate = match segment.fate {
        Fate::Moved => "moved",
        Fate::New => "new",
        Fate::Gone => "gone",
    };
    let p99 = |summary: &Summary| if summary.count == 0 { String::new() } else { duration(summary.percentiles[2]) };
    let fate = format!("{fate}{}", if *is_drift { ", drift" } else { "" });
    vec![name(segment), fate, percent(segment.share), p99(old), p99(new), shift.map(shifted).unwrap_or_default()]
}
