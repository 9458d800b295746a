//! Lag readings for a terminal.

use arrears_core::lag::{Basis, Figure, GroupReading, GroupState, Member, Reading, Report, State, Unknown};
use arrears_core::time::Micros;
use arrears_core::words::{self, printable};

use super::{Layout, group_state_name};
use crate::terminal::{paragraph, table};

/// How much of each group to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// A row for each group.
    Groups,
    /// That, then a row for each partition.
    Partitions,
}

/// A report as tables, followed by what their marks and numbered notes mean.
pub fn text(report: &Report<'_>, detail: Detail) -> String {
    let mut margin = Margin::default();
    let layout = Layout::of(&report.groups);
    let rows: Vec<_> = report.groups.iter().map(|group| margin.group_row(group, layout)).collect();
    let worst = layout.part.map(|part| format!("WORST {}", part.to_uppercase()));
    let worst = worst.as_deref();
    let header = [&["GROUP", "UNREAD", "MAX AGE"], layout.in_flight(), worst.as_slice(), &["MEMBERS", "NOTES"]];
    let mut text = table(&header.concat(), rows, 1..3 + layout.in_flight().len());
    for group in report.groups.iter().filter(|group| detail == Detail::Partitions && !group.partitions.is_empty()) {
        text += &margin.parts(group);
    }
    let blind_spots = report.snapshot.blind_spots.iter();
    let footer: String = blind_spots.map(|unknown| paragraph("Incomplete: ", &printable(&unknown.reason))).collect();
    match margin.explanations() + &footer {
        footer if footer.is_empty() => text,
        footer => format!("{text}\n{footer}"),
    }
}

const MARKS: [(Basis, &str, &str); 3] = [
    (Basis::Estimated, "~", "estimated, as from a producer's timestamp"),
    (Basis::AtMost, "≤", "at most"),
    (Basis::AtLeast, "≥", "at least"),
];

/// Collects what the rows refer to, so that each is explained once however many rows share it.
#[derive(Default)]
pub(crate) struct Margin {
    bases: Vec<Basis>,
    notes: Vec<String>,
}

impl Margin {
    fn group_row(&mut self, group: &GroupReading<'_>, layout: Layout) -> Vec<String> {
        let mut row = vec![
            printable(&group.group.name),
            self.figure(&group.unread.figure, words::count),
            self.figure(&group.max_age.figure, words::duration),
        ];
        row.extend(self.in_flight(group, layout));
        row.extend(layout.part.map(|_| group.worst().map_or_else(String::new, |worst| worst.cursor.place())));
        row.extend([self.members(group), self.group_notes(group).join("; ")]);
        row
    }

    /// A table of a group's partitions or streams, unless it is one queue.
    fn parts(&mut self, group: &GroupReading<'_>) -> String {
        let layout = Layout::of([group]);
        let Some(part) = layout.part.map(str::to_uppercase) else { return String::new() };
        let rows: Vec<_> = group.partitions.iter().map(|reading| self.part_row(group, reading, layout)).collect();
        let table = if layout.has_positions {
            table(&[&part, "POSITION", "END", "UNREAD", "AGE", "OWNER", "NOTES"], rows, 1..5)
        } else {
            let header = [&[&*part, "UNREAD", "AGE"], layout.in_flight(), &["NOTES"]].concat();
            table(&header, rows, 1..header.len() - 1)
        };
        format!("\n{}\n{table}", printable(&group.group.name))
    }

    fn part_row(&mut self, group: &GroupReading<'_>, reading: &Reading<'_>, layout: Layout) -> Vec<String> {
        let mut row = vec![reading.cursor.place()];
        if layout.has_positions {
            let end = reading.cursor.partition.log.as_ref().ok().map(|log| log.end);
            let offset = |offset: Option<i64>| offset.map_or_else(|| "-".to_owned(), |offset| offset.to_string());
            row.extend([reading.cursor.position.offset(), end].map(offset));
        }
        row.extend([self.figure(&reading.unread, words::count), self.figure(&reading.age, words::duration)]);
        row.extend(self.in_flight_of_part(reading, layout));
        row.extend(layout.has_positions.then(|| group.owner(reading).map_or_else(|| "-".to_owned(), owner_name)));
        let notes = self.lost(&reading.lost, group).into_iter().chain(self.partition_note(reading));
        row.push(notes.collect::<Vec<_>>().join("; "));
        row
    }

    /// A group's count and age in flight, if the layout has those.
    pub(crate) fn in_flight(&mut self, group: &GroupReading<'_>, layout: Layout) -> Vec<String> {
        self.held(group.in_flight.as_ref().map(|held| (&held.count.figure, &held.max_age.figure)), layout)
    }

    /// The same for one of its parts.
    pub(crate) fn in_flight_of_part(&mut self, reading: &Reading<'_>, layout: Layout) -> Vec<String> {
        self.held(reading.in_flight.as_ref().map(|held| (&held.count, &held.age)), layout)
    }

    fn held(&mut self, figures: Option<(&Figure<u64>, &Figure<Micros>)>, layout: Layout) -> Vec<String> {
        match figures {
            Some((count, age)) => vec![self.figure(count, words::count), self.figure(age, words::duration)],
            None => vec!["-".to_owned(); layout.in_flight().len()],
        }
    }

    pub(crate) fn members(&mut self, group: &GroupReading<'_>) -> String {
        match &group.group.membership {
            Err(unknown) => self.refer("unknown", &unknown.reason),
            Ok(membership) if membership.state == GroupState::Rebalancing => {
                format!("{}, {}", membership.members.len(), group_state_name(membership.state))
            }
            Ok(membership) => membership.listed().map_or_else(|| "-".to_owned(), |members| members.len().to_string()),
        }
    }

    fn group_notes(&mut self, group: &GroupReading<'_>) -> Vec<String> {
        let mut tally: Vec<(String, u64)> = Vec::new();
        for note in group.partitions.iter().filter_map(|reading| self.partition_note(reading)) {
            match tally.iter_mut().find(|(seen, _)| *seen == note) {
                Some((_, count)) => *count += 1,
                None => tally.push((note, 1)),
            }
        }
        let mut notes: Vec<_> = self.lost(&group.lost.figure, group).into_iter().collect();
        notes.extend(group.group.cursors.as_ref().err().map(|unknown| {
            self.unknown(if Layout::of([group]).part.is_some() { "positions" } else { "backlog" }, unknown)
        }));
        let is_whole = group.partitions.len() == 1 && group.group.is_partitioned() == Some(false);
        notes.extend(tally.into_iter().map(|(note, count)| {
            if is_whole { note } else { format!("{note} in {count} of {}", group.partitions.len()) }
        }));
        let abandoned = group.abandoned_topics();
        if let Some(first) = abandoned.first() {
            let topics = match abandoned.len() {
                1 => printable(first),
                count => words::counted(count as u64, "topic"),
            };
            let meaning = "the group has positions in the topic, but no member holds any of it; it still counts";
            notes.push(self.refer(&format!("abandoned {topics}"), meaning));
        }
        notes
    }

    fn partition_note(&mut self, reading: &Reading<'_>) -> Option<String> {
        Some(match (reading.state, reading.age.unknown()) {
            (State::PastEnd, Some(unknown)) => self.refer("past the end", &unknown.reason),
            (State::Unknown, Some(unknown)) => self.unknown("count and age", unknown),
            (State::NoPosition, None) if reading.unread.value() == Some(0) => return None,
            (State::NoPosition, None) => self.refer(
                "no position",
                "nothing is committed here, so the figures are those of a reader that starts from the oldest record",
            ),
            (State::OpenTransaction, None) => self.refer(
                "open transaction",
                "a read_committed consumer cannot go on until the producer commits or aborts its transaction",
            ),
            _ => self.unknown("age", reading.ages().find_map(Figure::unknown)?),
        })
    }

    fn lost(&mut self, lost: &Figure<u64>, group: &GroupReading<'_>) -> Option<String> {
        lost.value().filter(|count| *count > 0)?;
        let label = format!("{} lost", self.figure(lost, words::count));
        let meaning = match group.group.is_tallied() {
            true => "records were deleted, or given up on, before they were acknowledged",
            false => "records were deleted before the group's position reached them",
        };
        Some(self.refer(&label, meaning))
    }

    fn unknown(&mut self, what: &str, unknown: &Unknown) -> String {
        self.refer(&format!("{what} unknown"), &unknown.reason)
    }

    /// `label`, with the number under which `meaning` is spelled out.
    fn refer(&mut self, label: &str, meaning: &str) -> String {
        let index = self.notes.iter().position(|note| note == meaning).unwrap_or_else(|| {
            self.notes.push(meaning.to_owned());
            self.notes.len() - 1
        });
        format!("{label} [{}]", index + 1)
    }

    pub(crate) fn figure<T: Copy>(&mut self, figure: &Figure<T>, spell: fn(T) -> String) -> String {
        let Figure::Known(value, basis) = figure else { return "unknown".to_owned() };
        if !self.bases.contains(basis) {
            self.bases.push(*basis);
        }
        let mark = MARKS.iter().find(|(marked, ..)| marked == basis).map_or("", |(_, mark, _)| mark);
        format!("{mark}{}", spell(*value))
    }

    pub(crate) fn explanations(&self) -> String {
        let marks = MARKS.iter().filter(|(basis, ..)| self.bases.contains(basis));
        let marks = marks.map(|(_, mark, meaning)| format!("{mark} {meaning}\n"));
        let notes =
            self.notes.iter().zip(1..).map(|(note, number)| paragraph(&format!("[{number}] "), &printable(note)));
        marks.chain(notes).collect()
    }
}

pub(crate) fn owner_name(member: &Member) -> String {
    format!("{} on {}", words::excerpt(member.instance.as_ref().unwrap_or(&member.client)), printable(&member.host))
}
