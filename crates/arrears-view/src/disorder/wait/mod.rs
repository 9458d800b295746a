//! The price of every wait, for a person.

mod engine;
pub mod json;

use std::collections::BTreeSet;

use arrears_core::disorder::Profile;
use arrears_core::disorder::wait::{Basis, Choice, Curve, Engine, MaxLoss, Pricing, ROUND_WAITS, Separately};
use arrears_core::time::Micros;
use arrears_core::words::{count, counted, duration, excerpt, percent, printable};
pub use engine::why_no_wait;

use super::{page, populations, text};
use crate::chart::{self, Chart, Scale};
use crate::document::{Block, Document};

/// The answer, for a terminal or a page.
pub struct Report<'a> {
    /// The prices.
    pub pricing: &'a Pricing,
    /// The profile of the same records.
    pub profile: &'a Profile,
    /// How many values of each breakdown to name for a wait.
    pub top: usize,
}

impl Report<'_> {
    /// What a terminal shows. A page goes on with [`page::describe`].
    pub fn document(&self) -> Document {
        let Self { pricing, profile, .. } = *self;
        let mut document = Document::default();
        let opening = [Block::Text(text::scope(profile)), Block::Text(engine::model(pricing))];
        document.section("", opening.into_iter().chain(why_no_wait(pricing).map(Block::Lead)));
        let has_curve = pricing.question.engine != Engine::Bounded;
        document.section("", has_curve.then(|| self.chart()));
        for choice in &pricing.waits {
            document.section(format!("A wait of {}", duration(choice.point.wait)), self.choice(choice));
        }
        if let Some(choice) = &pricing.budget {
            document.section(format!("A budget of {}", duration(choice.point.wait)), self.choice(choice));
        }
        if let (Some(MaxLoss::Met(choice)), Some(loss)) = (&pricing.max_loss, pricing.question.max_loss) {
            let heading =
                format!("To lose at most {} of this data, wait {}", percent(loss), duration(choice.point.wait));
            document.section(heading, self.choice(choice));
        }
        if has_curve {
            document.section("What each wait loses", [self.curve()]);
            document.section("What each further nine costs", self.nines());
            document.section("With slow populations handled separately", self.separately());
        }
        document.section("What the engine makes of it", engine::notes(pricing, profile).into_iter().map(Block::Text));
        document.section("Findings", page::findings(profile));
        document.section(
            "",
            self.is_unasked().then_some(UNASKED).into_iter().chain([NOT_LAG]).map(|text| Block::Text(text.to_owned())),
        );
        document
    }

    fn is_unasked(&self) -> bool {
        let question = &self.pricing.question;
        question.budget.is_none() && question.max_loss.is_none() && question.engine != Engine::Bounded
    }

    fn loss(&self) -> &'static str {
        if self.pricing.question.window.is_some() { "dropped" } else { "late" }
    }

    fn at_most(&self) -> &'static str {
        if self.pricing.basis == Basis::AtMost { "at most " } else { "" }
    }

    fn share(&self, records: u64) -> String {
        percent(self.pricing.share(records))
    }

    /// The round waits at which something changes, and the named ones.
    fn waits(&self) -> BTreeSet<Micros> {
        let mut round = ROUND_WAITS.to_vec();
        round.push(self.pricing.late.least_wait(0));
        round.sort_unstable();
        round.dedup_by_key(|&mut wait| (self.pricing.late.at(wait), self.pricing.lost.at(wait)));
        let question = &self.pricing.question;
        round.into_iter().chain(question.waits.iter().copied()).chain(question.budget).collect()
    }

    fn curve(&self) -> Block {
        let mut header = vec!["wait".to_owned()];
        for name in ["late"].into_iter().chain(self.pricing.question.window.map(|_| "dropped")) {
            header.extend([format!("{}{name}", self.at_most()), "share".to_owned()]);
        }
        let row = |wait| {
            let point = self.pricing.at(wait);
            let counts = [point.late].into_iter().chain(point.dropped);
            [duration(wait)]
                .into_iter()
                .chain(counts.flat_map(|records| [count(records), self.share(records)]))
                .collect()
        };
        Block::table(&header, self.waits().into_iter().map(row), 0)
    }

    fn chart(&self) -> Block {
        let staircase = |curve: &Curve| {
            let mut before = curve.at(0);
            let corners = curve
                .steps()
                .iter()
                .flat_map(|&(wait, lost)| [(wait, std::mem::replace(&mut before, lost)), (wait, lost)]);
            corners.map(|(wait, lost)| (wait as f64, self.pricing.share(lost))).collect()
        };
        let mut lines = vec![(self.loss().to_owned(), staircase(&self.pricing.lost))];
        lines.extend(self.pricing.question.window.map(|_| ("late".to_owned(), staircase(&self.pricing.late))));
        for (index, separately) in self.pricing.separately.iter().enumerate() {
            lines.push((format!("{} {}", self.loss(), without(index, separately)), staircase(&separately.lost)));
        }
        let (x, y) = ((Scale::Duration, "wait"), (Scale::Share, "records that miss it"));
        Block::Chart(Chart { title: "The wait curve".to_owned(), x, y, lines })
    }

    fn nines(&self) -> Option<Block> {
        let nines = self.pricing.nines();
        let rows = nines.iter().map(|nine| {
            let kept = nine.nines.map_or_else(|| "all".to_owned(), chart::nines);
            vec![kept, duration(nine.wait), format!("+{}", duration(nine.extra)), count(nine.lost)]
        });
        let still = format!("{}{}", self.at_most(), self.loss());
        (!nines.is_empty()).then(|| Block::table(&["to keep", "wait", "extra wait", &still], rows, 0))
    }

    fn separately(&self) -> Vec<Block> {
        let all = &self.pricing.separately;
        if all.is_empty() {
            return Vec::new();
        }
        let curves = || [&self.pricing.lost].into_iter().chain(all.iter().map(|separately| &separately.lost));
        let mut header = vec!["wait".to_owned(), self.loss().to_owned()];
        header.extend(all.iter().enumerate().map(|(index, separately)| without(index, separately)));
        let row = |wait| [duration(wait)].into_iter().chain(curves().map(|curve| self.share(curve.at(wait)))).collect();
        let last = all[0].lost.least_wait(0);
        let mut waits: Vec<_> = self.waits().into_iter().collect();
        waits.truncate(waits.partition_point(|&wait| wait < last) + 1);
        let mut rows: Vec<Vec<_>> = waits.into_iter().map(row).collect();
        let needed: Vec<_> = curves().filter_map(|curve| self.pricing.wait_for_max_loss(curve)).map(duration).collect();
        if let Some(loss) = self.pricing.question.max_loss.filter(|_| !needed.is_empty()) {
            rows.push([vec![format!("for {}", percent(loss))], needed].concat());
        }
        let described = all.iter().map(|separately| {
            let population = &separately.population;
            format!(
                "{}: {} of the records, typically {} out of order.",
                name(separately),
                percent(population.share),
                duration(population.typical)
            )
        });
        vec![Block::List(described.collect()), Block::table(&header, rows, 0)]
    }

    fn choice(&self, choice: &Choice) -> Vec<Block> {
        let (point, at_most) = (choice.point, self.at_most());
        let late = format!("Late: {at_most}{} ({}).", counted(point.late, "record"), self.share(point.late));
        let dropped =
            point.dropped.map(|dropped| format!(" Dropped: {at_most}{} ({}).", count(dropped), self.share(dropped)));
        let mut blocks = vec![Block::Lead(late + &dropped.unwrap_or_default())];
        if point.lost() > 0 {
            blocks.extend(self.misses(choice));
            blocks.push(Block::Text(engine::mechanism(self.pricing.question.engine).to_owned()));
        }
        let settings = self.pricing.question.settings(point.wait, &printable(&self.profile.method.event_time));
        blocks.extend(
            settings.into_iter().map(|setting| Block::Code(engine::label(setting.api).to_owned(), setting.code)),
        );
        blocks
    }

    fn misses(&self, choice: &Choice) -> impl Iterator<Item = Block> {
        let (even, telling): (Vec<_>, Vec<_>) = choice.misses.iter().partition(|misses| misses.is_even);
        let rows = telling.iter().flat_map(|misses| {
            misses.values.iter().take(self.top).map(|miss| {
                let of = |records: u64| percent(miss.lost as f64 / records as f64);
                let names = [&misses.field, &miss.value].map(|name| excerpt(name));
                [&names[..], &[count(miss.lost), of(choice.point.lost()), of(miss.records)]].concat()
            })
        });
        let table = Block::table(&["from", "value", self.loss(), "of the loss", "of its records"], rows, 2);
        let even: Vec<_> = even.iter().map(|misses| excerpt(&misses.field)).collect();
        let remarks = [
            (!even.is_empty()).then(|| format!("The loss falls evenly on the values of {}.", even.join(", "))),
            telling.is_empty().then(|| "Add --by FIELD to see which producers it comes from.".to_owned()),
        ];
        (!telling.is_empty()).then_some(table).into_iter().chain(remarks.into_iter().flatten().map(Block::Text))
    }
}

const UNASKED: &str =
    "The wait is your cost decision: --budget gives the loss at a wait, and --max-loss the wait for a loss.";
const NOT_LAG: &str = "None of this tells whether a job is behind. A job that is caught up still waits, and an ordered \
                       source can still have a backlog: `arrears lag` measures that.";

fn name(separately: &Separately) -> String {
    match &separately.filter {
        Some((field, values)) => populations::filter(field, values),
        None => format!("delays from {}", duration(separately.population.low)),
    }
}

fn without(index: usize, separately: &Separately) -> String {
    let bound = if separately.basis == Basis::AtMost { " (at most)" } else { "" };
    format!("{}without {}{bound}", if index > 0 { "also " } else { "" }, name(separately))
}
