//! The first page: groups by urgency, then topics by their disorder.

use std::cmp::Reverse;

use arrears_core::lag::{GroupDiagnosis, Verdict};
use arrears_core::words::{self, counted, excerpt};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Cluster, Site, Topic, badge, blindness, link, topic};
use crate::lag::diagnosis::{outlook, rates};
use crate::lag::{Layout, Margin};

/// The rest are a click away.
const MOST_ROWS: usize = 100;

/// Which groups to list.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Only those with this in their name or a topic's, in either case.
    pub find: String,
    /// Not only the most urgent.
    pub all: bool,
}

/// The groups of every cluster, the most urgent first.
pub(super) fn by_urgency<'a>(clusters: &'a [Cluster<'a>]) -> Vec<(&'a str, &'a GroupDiagnosis<'a>)> {
    let of_cluster = |cluster: &'a Cluster<'a>| cluster.diagnosis.groups.iter().map(|group| (cluster.name, group));
    let mut groups: Vec<_> = clusters.iter().flat_map(of_cluster).collect();
    groups.sort_by_cached_key(|(_, group)| Reverse(group.urgency()));
    groups
}

impl Site {
    /// The first page.
    pub fn overview(self, clusters: &[Cluster<'_>], topics: &[Topic<'_>], filter: &Filter) -> String {
        let body = html! {
            @for cluster in clusters { (blindness(cluster)) }
            div.halves {
                a.card href="#backlog" {
                    "Backlog: how long records wait to be read" strong { (backlog_summary(clusters)) }
                    span.label { "A property of the reader. More capacity or a fix lowers it." }
                }
                a.card href="#lateness" {
                    "Lateness: how far out of order records arrive" strong { (topic::summary(topics)) }
                    span.label { "A property of the source. It is the same however far behind a reader is." }
                }
            }
            section #backlog { h2 { "Backlog" } (groups(clusters, filter)) }
            section #lateness { h2 { "Lateness" } (topic::table(topics)) }
        };
        self.page("Overview", body)
    }
}

fn backlog_summary(clusters: &[Cluster<'_>]) -> String {
    let groups = || clusters.iter().flat_map(|cluster| &cluster.diagnosis.groups);
    let urgent = groups().filter(|group| group.needs_attention).count() as u64;
    let unknown = groups().filter(|group| !group.needs_attention && group.verdict() == Verdict::Unknown).count() as u64;
    let all = counted(groups().count() as u64, "group");
    let mut parts = Vec::new();
    parts.extend((urgent > 0).then(|| format!("{} of {all} in trouble", words::count(urgent))));
    parts.extend((unknown > 0).then(|| format!("{} unknown", counted(unknown, "group"))));
    match parts.is_empty() {
        false => parts.join(", "),
        true if clusters.iter().any(|cluster| cluster.diagnosis.is_partly_blind()) => "Not known".to_owned(),
        true if groups().next().is_none() => "No group was found".to_owned(),
        true => format!("{all}, none in trouble"),
    }
}

fn groups(clusters: &[Cluster<'_>], filter: &Filter) -> Markup {
    let wanted = filter.find.trim().to_lowercase();
    let has_it = |name: &str| name.to_lowercase().contains(&wanted);
    let mut groups = by_urgency(clusters);
    groups.retain(|(_, GroupDiagnosis { reading, .. })| {
        has_it(&reading.group.name) || reading.partitions.iter().any(|reading| has_it(&reading.cursor.partition.topic))
    });
    let shown = if filter.all { groups.len() } else { groups.len().min(MOST_ROWS) };
    let (mut margin, is_several) = (Margin::default(), clusters.len() > 1);
    let layout = Layout::of(groups.iter().map(|(_, group)| &group.reading));
    html! {
        form {
            input type="search" name="find" value=(filter.find) placeholder="Group or topic" aria-label="Group or topic";
            " " button { "Find" }
            @if shown < groups.len() {
                " The " (shown) " most urgent of " (words::count(groups.len() as u64)) ". "
                button name="all" value="true" { "Show all" }
            }
        }
        div.scrolls { table.wide #groups {
            thead { tr {
                th { "Group" } @if is_several { th { "Cluster" } } th { "Verdict" }
                th.figure { "Oldest unread" } th.figure { "Unread" }
                @if layout.has_in_flight { th.figure { "In flight" } th.figure { "Oldest in flight" } }
                @for name in ["Arrival", "Drain", "Members"] { th.figure { (name) } }
                @if let Some(part) = layout.part { th { "Worst " (part.to_lowercase()) } }
                th { "Outlook" }
            } }
            tbody { @for (cluster, group) in &groups[..shown] {
                (row(cluster, is_several, group, layout, &mut margin))
            } }
        } }
        @for line in margin.explanations().lines() { p.label { (line) } }
        @for cluster in clusters { @if let Some(at) = cluster.polls.answered_at {
            p.label { (excerpt(cluster.name)) " was read at " (words::instant(at)) "." }
        } }
    }
}

fn row(cluster: &str, is_several: bool, group: &GroupDiagnosis<'_>, layout: Layout, margin: &mut Margin) -> Markup {
    let reading = &group.reading;
    let culprit = group.culprit().filter(|_| group.verdict() != Verdict::CaughtUp);
    html! { tr {
        td { (link("group", cluster, &reading.group.name)) }
        @if is_several { td { (excerpt(cluster)) } }
        td { (badge(group)) }
        td.figure { (margin.figure(&reading.max_age.figure, words::duration)) }
        td.figure { (margin.figure(&reading.unread.figure, words::count)) }
        @for figure in margin.in_flight(reading, layout) { td.figure { (figure) } }
        @for rate in rates(group.rates) { td.figure { (rate) } }
        td.figure { (margin.members(reading)) }
        @if layout.part.is_some() { td { @if let Some((culprit, _)) = culprit { (culprit.cursor.place()) } } }
        td { (outlook(group.forecast)) }
    } }
}
