//! A group's page: the case for its verdict, its past, and its partitions.

use arrears_core::lag::{Change, Finding, GroupDiagnosis, Mark, Reading, Remedy};
use arrears_core::time::{Micros, SECOND};
use arrears_core::words::{self, excerpt, printable};
use maud::{Markup, html};

use super::trace::{Trace, Unit};
use super::{Cluster, Site, badge, blindness, tone};
use crate::chart::{HeatCell, HeatMap};
use crate::lag::diagnosis::{Spell, outlook, rates, verdict};
use crate::lag::{Layout, Margin, owner_name};

const HEAT_COLUMNS: usize = 12;

/// The table lists the most pressing partitions. The heat map has them all.
const MOST_ROWS: usize = 100;

impl Site {
    /// The page of one of the cluster's groups.
    pub fn group(self, cluster: &Cluster<'_>, group: &GroupDiagnosis<'_>, spell: Spell<'_>) -> String {
        let (name, mut margin) = (printable(&group.reading.group.name), Margin::default());
        let layout = Layout::of([&group.reading]);
        let body = html! {
            (blindness(cluster))
            h1 { (name) " " (badge(group)) }
            p.label { "Backlog on " (printable(cluster.name)) " at " (words::instant(cluster.diagnosis.snapshot.taken_at)) }
            p.lead {
                "Oldest unread: " (margin.figure(&group.reading.max_age.figure, words::duration))
                ". Unread: " (margin.figure(&group.reading.unread.figure, words::count))
                @if let [count, age] = &margin.in_flight(&group.reading, layout)[..] {
                    ". In flight: " (count) ". Oldest in flight: " (age)
                }
                ". Members: " (margin.members(&group.reading)) "."
            }
            (case(group, spell))
            section { h2 { "Over time" } (past(group)) }
            @if let Some(part) = layout.part.filter(|_| !group.findings.is_empty()) {
                section {
                    h2 { (part) "s" }
                    @if group.reading.group.is_partitioned() == Some(true) { (heat_map(group, &mut margin)) }
                    (parts(group, layout, &mut margin))
                }
            }
            section #events { h2 { "Events" } (events(group)) }
            @for line in margin.explanations().lines() { p.label { (line) } }
        };
        self.page(&name, body)
    }
}

fn case(group: &GroupDiagnosis<'_>, spell: Spell<'_>) -> Markup {
    let advice = group.advice();
    let texts = |remedies: Vec<Remedy>| remedies.into_iter().map(|remedy| remedy.text).collect();
    let lists: [(_, Vec<String>); 4] = [
        ("Evidence", group.evidence()),
        ("Outlook", group.outlook()),
        ("Will help", texts(advice.helps)),
        ("Will not help", texts(advice.futile)),
    ];
    html! {
        div.halves { @for (heading, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            section { h2 { (heading) } ul { @for item in items { li { (item) } } } }
        } }
        @if let Some(step) = advice.next { p.label { "Next" } pre { (spell(group, step)) } }
    }
}

fn past(group: &GroupDiagnosis<'_>) -> Markup {
    let jumps = group.history.events().iter().filter(|event| matches!(event.change, Change::Jumped { .. }));
    let events: Vec<_> = jumps.map(|event| (event.at, event.describe())).collect();
    let trace = |title, unit, value: fn(&Mark) -> Option<f64>| {
        let points = group.history.marks().iter().map(|mark| (mark.at, value(mark))).collect();
        Trace { title, unit, points, events: &events }
    };
    html! {
        div.halves {
            (trace("Age of the oldest unread record", Unit::Duration, |mark| mark.age.map(|age| age as f64)))
            (trace("Unread records", Unit::Count, |mark| mark.unread.map(|unread| unread as f64)))
        }
        p.label { "Grey is a time with no figure. A dashed line is a change that was not work, such as a skip." }
    }
}

fn heat_map(group: &GroupDiagnosis<'_>, margin: &mut Margin) -> HeatMap {
    // Without the floor, the worst of a few milliseconds would look as hot as a day.
    let hottest = group.reading.max_age.figure.value().unwrap_or(0).max(30 * SECOND);
    let mut cell = |(reading, finding): &(&Reading<'_>, &Finding)| {
        let heat = reading.age.value().map_or(0.0, |age: Micros| (age as f64 / hottest as f64).sqrt());
        let (name, verdict) = (reading.cursor.place(), verdict(finding.ground));
        let detail = format!("{name}: {verdict}, {} unread", margin.figure(&reading.unread, words::count));
        Some(HeatCell { heat, text: margin.figure(&reading.age, words::duration), detail })
    };
    let all: Vec<_> = group.reading.partitions.iter().zip(&group.findings).collect();
    let mut rows = Vec::new();
    for topic in all.chunk_by(|(one, _), (other, _)| one.cursor.partition.topic == other.cursor.partition.topic) {
        for run in topic.chunks(HEAT_COLUMNS) {
            let first = &run[0].0.cursor.partition;
            let from = if first.index == 0 { String::new() } else { format!(", from {}", first.index) };
            rows.push((excerpt(&first.topic) + &from, run.iter().map(&mut cell).collect::<Vec<_>>()));
        }
    }
    let columns = (0..rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0)).map(|column| column.to_string());
    HeatMap { title: "Age of the oldest unread record in each".to_owned(), columns: columns.collect(), rows }
}

fn parts(group: &GroupDiagnosis<'_>, layout: Layout, margin: &mut Margin) -> Markup {
    let mut rows: Vec<_> = group.reading.partitions.iter().zip(&group.findings).collect();
    rows.sort_by_key(|(reading, finding)| std::cmp::Reverse((finding.verdict(), reading.oldest())));
    html! {
        div.scrolls { table.wide {
            thead { tr {
                th { (layout.part.unwrap_or_default()) } th { "Verdict" } th.figure { "Age" } th.figure { "Unread" }
                @if layout.has_in_flight { th.figure { "In flight" } th.figure { "Oldest in flight" } }
                @if layout.has_positions { th.figure { "Position" } }
                th.figure { "Arrival" } th.figure { "Drain" }
                @if layout.has_positions { th { "Owner" } }
                th { "Outlook" }
            } }
            tbody { @for (reading, finding) in rows.iter().take(MOST_ROWS) { tr {
                td { (reading.cursor.place()) }
                td { span class={ "badge " (tone(finding.ground, false)) } { (verdict(finding.ground)) } }
                td.figure { (margin.figure(&reading.age, words::duration)) }
                td.figure { (margin.figure(&reading.unread, words::count)) }
                @for figure in margin.in_flight_of_part(reading, layout) { td.figure { (figure) } }
                @if layout.has_positions {
                    td.figure { @if let Some(offset) = reading.cursor.position.offset() { (offset) } @else { "-" } }
                }
                @for rate in rates(finding.rates) { td.figure { (rate) } }
                @if layout.has_positions {
                    td { (group.reading.owner(reading).map_or_else(|| "-".to_owned(), owner_name)) }
                }
                td { (outlook(finding.forecast)) }
            } } }
        } }
        @if rows.len() > MOST_ROWS { p.label { "The " (MOST_ROWS) " most pressing of " (rows.len()) "." } }
    }
}

fn events(group: &GroupDiagnosis<'_>) -> Markup {
    let events = group.history.events();
    html! {
        @if events.is_empty() { p { "None has been seen." } }
        div.scrolls { table { @for event in events.iter().rev() {
            tr { td.figure { (words::instant(event.at)) } td { (event.kind()) } td { (event.describe()) } }
        } } }
    }
}
