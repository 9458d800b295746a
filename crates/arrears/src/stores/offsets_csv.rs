//! The CSV of `kafka-consumer-groups --reset-offsets`: `topic,partition,offset`, with the group in front if it has several.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use arrears_core::ops::{Place, Plan};
use arrears_core::words::{counted, excerpt};

use crate::{output, text_file};

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// The plan's targets, as that tool reads them for one group.
pub fn write(plan: &Plan) -> anyhow::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    plan.steps.iter().try_for_each(|step| writer.serialize((&step.place.topic, step.place.partition, step.to)))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// The targets that the file gives `group`.
pub fn read(path: &Path, group: &str) -> anyhow::Result<BTreeMap<Place, i64>> {
    let (targets, others) = parse(&text_file::read(path)?, group).with_context(|| path.display().to_string())?;
    if others > 0 {
        output::note(&format!("Leaving out {} for other groups.", counted(others, "row")));
    }
    Ok(targets)
}

/// Which column holds what.
#[derive(Clone, Copy)]
struct Layout {
    group: Option<usize>,
    topic: usize,
    partition: usize,
    offset: usize,
}

impl Layout {
    fn of_header(cells: &[&str]) -> Option<Self> {
        let plain = |cell: &str| cell.to_lowercase().replace(['-', '_', ' '], "");
        let find = |names: &[&str]| cells.iter().position(|cell| names.contains(&plain(cell).as_str()));
        let offset = find(&["newoffset"]).or(find(&["offset"]))?;
        Some(Self {
            group: find(&["group", "groupid"]),
            topic: find(&["topic"])?,
            partition: find(&["partition"])?,
            offset,
        })
    }

    fn of_row(cells: &[&str]) -> anyhow::Result<Self> {
        match cells.len() {
            3 => Ok(Self { group: None, topic: 0, partition: 1, offset: 2 }),
            4 => Ok(Self { group: Some(0), topic: 1, partition: 2, offset: 3 }),
            _ => bail!("expected topic,partition,offset or group,topic,partition,offset"),
        }
    }

    /// The row's target, unless it is for another group.
    fn target(self, cells: &[&str], group: &str) -> anyhow::Result<Option<(Place, i64)>> {
        let cell = |column: usize| cells.get(column).copied().unwrap_or_default();
        let bad = |name, column| {
            format!("the {name} is `{}`, and must be a whole number in plain digits", excerpt(cell(column)))
        };
        let partition = whole(cell(self.partition)).with_context(|| bad("partition", self.partition))?;
        let offset = whole(cell(self.offset)).with_context(|| bad("offset", self.offset))?;
        ensure!(!cell(self.topic).is_empty(), "the topic is missing");
        ensure!(self.group.is_none_or(|column| !cell(column).is_empty()), "the group is missing");
        let place = Place { topic: cell(self.topic).to_owned(), partition };
        Ok(self.group.is_none_or(|column| cell(column) == group).then_some((place, offset)))
    }
}

/// A whole number, which a data frame may have written as `5.0`. Other points may group thousands, and are refused.
fn whole<T: std::str::FromStr>(cell: &str) -> Option<T> {
    cell.strip_suffix(".0").unwrap_or(cell).parse().ok()
}

/// Kafka's tool prints its warnings into its own export, and a spreadsheet may announce its delimiter.
fn is_remark(line: &str) -> bool {
    ["# ", "```", "Warn: ", "WARN: ", "sep="].iter().any(|lead| line.trim_start().starts_with(lead))
}

fn parse(text: &str, group: &str) -> anyhow::Result<(BTreeMap<Place, i64>, u64)> {
    let lines = || (1..).zip(text.lines()).filter(|(_, line)| !is_remark(line));
    let uses = |delimiter: &char| lines().filter(|(_, line)| line.matches(*delimiter).count() >= 2).count();
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(uses).unwrap_or(',');
    let mut format = csv::ReaderBuilder::new();
    format.delimiter(delimiter as u8).has_headers(false).buffer_capacity(256);
    let mut rows = Vec::new();
    for (number, line) in lines() {
        let row = format.from_reader(line.as_bytes()).into_records().next().transpose()?.unwrap_or_default();
        rows.push((number, row));
    }
    let rows: Vec<(u64, Vec<&str>)> = rows.iter().map(|(number, row)| (*number, cells(row))).collect();
    // What stands above a header is a title, unless it could be a target.
    let is_target = |cells: &[&str]| Layout::of_row(cells).is_ok_and(|layout| layout.target(cells, group).is_ok());
    let mut above = rows.iter().take_while(|(_, cells)| !is_target(cells));
    let first = above.position(|(_, cells)| Layout::of_header(cells).is_some()).unwrap_or(0);

    let (mut targets, mut others, mut layout) = (BTreeMap::new(), 0, None);
    for (number, cells) in rows[first..].iter().filter(|(_, cells)| !cells.is_empty()) {
        if let Some(named) = Layout::of_header(cells) {
            layout = Some((named, cells.len()));
            continue;
        }
        let mut read = || {
            let (layout, width) = match layout {
                Some(known) => known,
                None => *layout.insert((Layout::of_row(cells)?, cells.len())),
            };
            ensure!(cells.len() <= width, "it has more fields than the first row");
            let Some((place, offset)) = layout.target(cells, group)? else {
                others += 1;
                return Ok(());
            };
            let earlier = targets.insert(place.clone(), offset).unwrap_or(offset);
            ensure!(earlier == offset, "{place} is given both {earlier} and {offset}");
            Ok(())
        };
        read().with_context(|| format!("line {number}"))?;
    }
    ensure!(!targets.is_empty(), "it has no row for group '{}'", excerpt(group));
    Ok((targets, others))
}

/// A row's cells, without the empty ones that a spreadsheet adds at its end.
fn cells(row: &csv::StringRecord) -> Vec<&str> {
    let mut cells: Vec<_> = row.iter().map(|cell| cell.trim().trim_matches('"')).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(text: &str) -> Result<Vec<String>, String> {
        let (targets, _) = parse(text, "g").map_err(|error| format!("{error:#}"))?;
        Ok(targets.iter().map(|(place, offset)| format!("{place}={offset}")).collect())
    }

    #[test]
    fn files_as_people_save_them_give_the_same_targets() {
        for text in [
            "\nWarn: Partition 1 from topic t is empty. Falling back to latest known offset.\nt,1,7\nt,0,5\n\n",
            "g,t,0,5\nother,t,0,9\n\"g\", \"t\", 1, 7",
            "sep=;\nOffsets;;\n;;\nOffset;Topic;Partition;Note\n5;t;0;first\n7;t;1;\n",
            "t\t0\t5.0\t\nt\t1\t7\t\nt\t1\t7\t\n",
        ] {
            assert_eq!(targets(text).unwrap(), ["t:0=5", "t:1=7"], "{text}");
        }
    }

    #[test]
    fn a_doubtful_row_is_named() {
        for (text, cause) in [
            ("t,0,5\nt,0,6", "line 2: t:0 is given both"),
            ("t,0,5\nt,1,1,234", "line 2: it has more fields"),
            ("t,0,1.2E+07", "line 1: the offset is `1.2E+07`"),
            ("t,0,1.000", "line 1: the offset is `1.000`"),
            ("t,0,5\nt,1", "line 2: the offset is ``"),
            ("other,t,0,5", "it has no row for group 'g'"),
        ] {
            assert!(targets(text).unwrap_err().starts_with(cause), "{text}");
        }
    }
}
