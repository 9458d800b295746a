//! Topics by their disorder, and the page of each.

use arrears_core::disorder::{Percentile, Profile};
use arrears_core::monitor::LiveDisorder;
use arrears_core::words::{self, counted, excerpt, printable};
use maud::{Markup, html};

use super::{Site, Topic, link};
use crate::disorder::{compare, page};

/// How many of each breakdown's values a comparison shows.
const TOP: usize = 5;

impl Site {
    /// The page of one topic.
    pub fn topic(self, topic: &Topic<'_>) -> String {
        let (name, live) = (printable(topic.name), topic.live);
        let body = html! {
            @if let Some(outage) = &live.outage { p.lead.blind { "The topic cannot be measured: " (printable(outage)) } }
            @if let Some(cause) = &live.mismatch { p.lead.blind { "The baseline cannot be compared with the last interval: " (cause) } }
            h1 { (name) " " (badge(live)) }
            p.label { "Lateness on " (printable(topic.cluster)) ": how far out of order records arrive, whoever reads them and when." }
            @if let Some((comparison, old, new)) = live.compared() {
                details open[comparison.is_drift()] {
                    summary { strong { "The last interval against the baseline" } }
                    (compare::Report { comparison, old, new, top: TOP }.document())
                }
            }
            @if let Some((heading, profile)) = shown(live) {
                h2 { (heading) }
                (page::report(profile))
            } @else { p { "No record has arrived since the monitor started." } }
        };
        self.page(&name, body)
    }
}

/// The interval in progress, unless it has only just begun and there is a whole one.
fn shown(live: &LiveDisorder) -> Option<(&'static str, &Profile)> {
    let is_enough =
        |current: &&Profile| live.latest.as_ref().is_none_or(|latest| current.records() >= latest.records() / 10);
    let current = live.current.as_ref().filter(is_enough).map(|current| ("The interval in progress", current));
    current.or(live.latest.as_ref().map(|latest| ("The last interval", latest)))
}

fn badge(live: &LiveDisorder) -> Markup {
    let (tone, text) = match live.is_drift() {
        _ if live.outage.is_some() => ("unknown", "blind"),
        Some(true) => ("fault", "drifted"),
        Some(false) => ("well", "as the baseline"),
        None => ("unknown", "not compared yet"),
    };
    html! { span class={ "badge " (tone) } { (text) } }
}

pub(super) fn summary(topics: &[Topic<'_>]) -> String {
    let count = |is_counted: fn(&LiveDisorder) -> bool| topics.iter().filter(|topic| is_counted(topic.live)).count();
    let all = counted(topics.len() as u64, "topic");
    match (count(|live| live.is_drift() == Some(true)), count(|live| live.outage.is_some())) {
        _ if topics.is_empty() => "No topic is measured".to_owned(),
        (0, 0) => format!("{all} measured"),
        (0, blind) => format!("{blind} of {all} cannot be read"),
        (drifted, _) => format!("{drifted} of {all} drifted"),
    }
}

pub(super) fn table(topics: &[Topic<'_>]) -> Markup {
    html! {
        @if topics.is_empty() {
            p { "Name topics with " code { "--disorder" } ", or under " code { "[[cluster.disorder]]" } " in the config." }
        } @else {
            div.scrolls { table.wide #topics {
                thead { tr {
                    th { "Topic" } th { "Cluster" } th { "Drift" } th.figure { "Records" } th.figure { "Out of order" }
                    @for percentile in Percentile::ALL { th.figure { (percentile.name) } }
                    th.figure { "max" }
                } }
                tbody { @for topic in topics { (row(topic)) } }
            } }
            p.label { "The figures are of the interval in progress or, while that is young, the last. * has too few records to rely on." }
        }
    }
}

fn row(topic: &Topic<'_>) -> Markup {
    let summary = shown(topic.live).map(|(_, profile)| profile.disorder.summary()).filter(|summary| summary.count > 0);
    html! { tr {
        td { (link("topic", topic.cluster, topic.name)) } td { (excerpt(topic.cluster)) } td { (badge(topic.live)) }
        @if let Some(summary) = summary {
            td.figure { (words::count(summary.count)) }
            td.figure { (words::percent(summary.positive_share())) }
            @for (percentile, value) in Percentile::ALL.into_iter().zip(summary.percentiles) {
                td.figure { (words::duration(value)) @if !summary.supports(percentile) { "*" } }
            }
            td.figure { (words::duration(summary.max)) }
        } @else { td colspan="7" { "No records yet" } }
    } }
}
