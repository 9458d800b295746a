//! A diagnosis for a terminal: a row for each group, then the case for each that has something to say.

use arrears_core::lag::{Change, Diagnosis, Event, Forecast, Ground, GroupDiagnosis, Rates, Remedy, Verdict};
use arrears_core::words::{self, printable};

use super::{Spell, shape_name};
use crate::lag::text::{Margin, owner_name};
use crate::lag::{Detail, Layout};
use crate::terminal::{paragraph, table};

/// More would scroll the most urgent off the screen.
const MOST_CASES: usize = 10;
const MOST_EVENTS: usize = 6;
const LABEL_WIDTH: usize = 14;

/// A diagnosis as a table and paragraphs.
pub fn text(diagnosis: &Diagnosis<'_>, detail: Detail, spell: Spell<'_>) -> String {
    let mut margin = Margin::default();
    let mut layout = Layout::of(diagnosis.groups.iter().map(|group| &group.reading));
    // Among partitions, two columns of dashes would only widen the table. The evidence has the figures.
    layout.has_in_flight &= layout.part != Some("Partition");
    let rows: Vec<_> = diagnosis.groups.iter().map(|group| group_row(group, layout, &mut margin)).collect();
    let (lead, rest) =
        (["", "GROUP", "VERDICT", "UNREAD", "MAX AGE"], ["ARRIVAL", "DRAIN", "MEMBERS", "SHAPE", "OUTLOOK"]);
    let mut text = table(&[&lead, layout.in_flight(), &rest].concat(), rows, 3..8 + layout.in_flight().len());

    let is_chosen = detail == Detail::Partitions;
    let mut cases = diagnosis.groups.iter().filter(|group| is_chosen || is_notable(group));
    for group in cases.by_ref().take(if is_chosen { usize::MAX } else { MOST_CASES }) {
        text += &case(group, spell);
        if is_chosen && !group.findings.is_empty() {
            text += &parts(group, &mut margin);
        }
    }
    for (name, history) in diagnosis.vanished.iter().filter(|(_, history)| history.has_jumped()).take(MOST_CASES) {
        text += &format!("\n{}: no longer listed by the broker\n{}", printable(name), events(history.events()));
    }
    text += &format!("\n{}{}", summary(diagnosis, cases.count()), margin.explanations());
    let blind_spots = diagnosis.snapshot.blind_spots.iter();
    text + &blind_spots.map(|unknown| paragraph("Incomplete: ", &printable(&unknown.reason))).collect::<String>()
}

fn is_notable(group: &GroupDiagnosis<'_>) -> bool {
    group.needs_attention
        || group.history.has_jumped()
        || group.verdict() == Verdict::Unknown
        || group.ground.is_likely()
}

fn summary(diagnosis: &Diagnosis<'_>, left_out: usize) -> String {
    let count = |is_counted: fn(&&GroupDiagnosis<'_>) -> bool| diagnosis.groups.iter().filter(is_counted).count();
    let watched = diagnosis.groups.iter().map(|group| group.watched).max().unwrap_or(0);
    let mut summary =
        format!("Watched {} for {}.", words::counted(diagnosis.groups.len() as u64, "group"), words::duration(watched));
    summary += &format!(" Needing attention (!): {}.", count(|group| group.needs_attention));
    if let unknown @ 1.. = count(|group| group.verdict() == Verdict::Unknown) {
        summary += &format!(" Unknown: {unknown}.");
    }
    if left_out > 0 {
        summary += &format!(" Use --group for the case of {left_out} more.");
    }
    paragraph("", &summary)
}

fn group_row(group: &GroupDiagnosis<'_>, layout: Layout, margin: &mut Margin) -> Vec<String> {
    let mut row = vec![
        if group.needs_attention { "!" } else { "" }.to_owned(),
        printable(&group.reading.group.name),
        verdict(group.ground),
        margin.figure(&group.reading.unread.figure, words::count),
        margin.figure(&group.reading.max_age.figure, words::duration),
    ];
    row.extend(margin.in_flight(&group.reading, layout).into_iter().chain(rates(group.rates)));
    row.extend([
        margin.members(&group.reading),
        group.shape().map_or("-", shape_name).to_owned(),
        outlook(group.forecast),
    ]);
    row
}

/// A table of a group's partitions or streams, unless it is one queue.
fn parts(group: &GroupDiagnosis<'_>, margin: &mut Margin) -> String {
    let layout = Layout::of([&group.reading]);
    let Some(part) = layout.part.map(str::to_uppercase) else { return String::new() };
    let rows = group.reading.partitions.iter().zip(&group.findings).map(|(reading, finding)| {
        let mut row = vec![
            reading.cursor.place(),
            verdict(finding.ground),
            margin.figure(&reading.unread, words::count),
            margin.figure(&reading.age, words::duration),
        ];
        row.extend(margin.in_flight_of_part(reading, layout).into_iter().chain(rates(finding.rates)));
        row.extend(
            layout.has_positions.then(|| group.reading.owner(reading).map_or_else(|| "-".to_owned(), owner_name)),
        );
        row.push(outlook(finding.forecast));
        row
    });
    let rest: &[_] = if layout.has_positions { &["OWNER", "OUTLOOK"] } else { &["OUTLOOK"] };
    let header = [&[&*part, "VERDICT", "UNREAD", "AGE"], layout.in_flight(), &["ARRIVAL", "DRAIN"], rest].concat();
    format!("\n{}", table(&header, rows, 2..header.len() - rest.len()))
}

fn case(group: &GroupDiagnosis<'_>, spell: Spell<'_>) -> String {
    let advice = group.advice();
    let texts = |remedies: Vec<Remedy>| remedies.into_iter().map(|remedy| remedy.text);
    // Not wrapped, so that it can be pasted.
    let next = advice.next.map(|step| format!("  {:LABEL_WIDTH$}{}\n", "Next", spell(group, step)));
    [
        format!("\n{}: {}\n", printable(&group.reading.group.name), verdict(group.ground)),
        section("Evidence", group.evidence()),
        events(group.history.events()),
        section("Outlook", group.outlook()),
        section("Will help", texts(advice.helps)),
        section("Will not", texts(advice.futile)),
        next.unwrap_or_default(),
    ]
    .concat()
}

/// The latest events, with those that concern records before any that concern members.
fn events(events: &[Event]) -> String {
    let mut shown: Vec<_> = events.iter().enumerate().collect();
    shown.sort_by_key(|(_, event)| matches!(event.change, Change::Jumped { .. }));
    let mut shown = shown.split_off(events.len().saturating_sub(MOST_EVENTS));
    shown.sort_by_key(|(place, _)| *place);
    let others = (events.len() > MOST_EVENTS).then(|| format!("{} more are in --json.", events.len() - MOST_EVENTS));
    let lines = shown.iter().map(|(_, event)| format!("{} {}", words::instant(event.at), event.describe()));
    section("Events", lines.chain(others))
}

fn section(label: &str, lines: impl IntoIterator<Item = String>) -> String {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(lines).map(|(label, line)| paragraph(&format!("  {label:LABEL_WIDTH$}"), &line)).collect()
}

pub(crate) fn verdict(ground: Ground) -> String {
    format!("{}{}", ground.verdict().name(), if ground.is_likely() { " (likely)" } else { "" })
}

pub(crate) fn rates(rates: Option<Rates>) -> [String; 2] {
    rates.map_or_else(|| ["-", "-"].map(str::to_owned), |rates| [rates.arrival, rates.drain].map(words::rate))
}

/// The one forecast that matters most.
pub(crate) fn outlook(forecast: Forecast) -> String {
    let expiry = forecast.expiry.map(|expiry| expiry.latest);
    let subject = if forecast.expiry.is_some_and(|expiry| expiry.takes_records) { "" } else { "position " };
    match (forecast.loss.filter(|loss| expiry.is_none_or(|expiry| loss.after <= expiry)), forecast.catch_up, expiry) {
        (Some(loss), ..) if loss.after == 0 => "may lose records now".to_owned(),
        (Some(loss), ..) => format!("may lose records in {}", words::duration(loss.after)),
        (_, Some(catch_up), _) => format!("catches up in {}", words::duration(catch_up)),
        (.., Some(0)) => format!("{subject}may expire now"),
        (.., Some(expiry)) => format!("{subject}expires within {}", words::duration(expiry)),
        _ => String::new(),
    }
}
