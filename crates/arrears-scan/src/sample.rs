//! A first look at a source: its fields, and how their values are spelled.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;

use arrears_core::disorder::Labels;

use crate::formats::{self, Opening};
use crate::origin::Origin;
use crate::plan::Plan;
use crate::reading::Reading;
use crate::time::{Convention, is_blank};
use crate::{Error, Interrupt, Result};

const MAX_VALUES: usize = 200;
/// How many fields are looked into, when none was named.
const MAX_FIELDS: usize = 1000;

/// Reading a file twice costs only time, but a topic's broker has other readers.
const MAX_TOPIC_RECORDS: u64 = 100_000;

/// A field's first values, without blanks.
pub type Values = Vec<String>;

/// Ends a look. Whatever is wrong with the input is left for the full read to report, with its position.
struct Enough;

impl From<Error> for Enough {
    fn from(_: Error) -> Self {
        Self
    }
}

/// The fields of the first file, with those that its folders add, or of a topic's first records.
pub fn fields(origin: &Origin, known_field: Option<&str>) -> Result<Vec<String>> {
    let (input, progress) = match origin {
        Origin::Files(inputs) => (&inputs[0], AtomicU64::new(0)),
        Origin::Topic(table) => return Ok(table.fields()),
        Origin::Frame(frame) => return Ok(frame.fields()),
    };
    let table = formats::open(input, Opening { known_field, is_preview: true, progress: &progress });
    let mut fields = table.map_err(|fault| Error(format!("{}: {}", input.name, fault.message)))?.fields();
    for (key, _) in &input.folder_fields {
        if !fields.contains(key) {
            fields.push(key.clone());
        }
    }
    Ok(fields)
}

/// Every field with its first values, and the fields inside strings that hold JSON.
pub fn everything(origin: &Origin, known_field: Option<&str>) -> Result<Vec<(String, Values)>> {
    let mut names = fields(origin, known_field)?;
    let values = first_batch(origin, &names);
    let inside = names.iter().zip(&values).flat_map(|(name, values)| {
        values.iter().take(20).flat_map(|value| formats::json_leaves(value)).map(move |leaf| format!("{name}.{leaf}"))
    });
    let mut seen = HashSet::new();
    let inside: Vec<_> = inside.filter(|name| seen.insert(name.clone())).collect();
    let values = if inside.is_empty() {
        values
    } else {
        names.extend(inside);
        first_batch(origin, &names)
    };
    Ok(names.into_iter().zip(values.into_iter().chain(std::iter::repeat(Values::new()))).collect())
}

fn first_batch(origin: &Origin, names: &[String]) -> Vec<Values> {
    let names = &names[..names.len().min(MAX_FIELDS)];
    let mut found = vec![Values::new(); names.len()];
    look(origin, names, |columns| {
        found = columns.iter().map(|labels| values_in(labels).take(MAX_VALUES).collect()).collect();
        found.iter().any(|values| !values.is_empty())
    });
    found
}

/// Enough values of each time field to settle its convention. A file of the 4th of March is read on to the 13th.
pub fn times(origin: &Origin, names: &[String], has_pattern: bool, interrupt: &Interrupt) -> Vec<Values> {
    let mut found = vec![Values::new(); names.len()];
    let is_undecided = |values: &Values| {
        !has_pattern
            && values.iter().any(|value| Convention::needs_day_order(value))
            && !values.iter().any(|value| Convention::proves_day_order(value))
    };
    look(origin, names, |columns| {
        for (values, labels) in found.iter_mut().zip(columns) {
            let mut more = values_in(labels);
            values.extend(more.by_ref().take(MAX_VALUES.saturating_sub(values.len())));
            if is_undecided(values) {
                values.extend(more.find(|value| Convention::proves_day_order(value)));
            }
        }
        found.iter().all(|values| !values.is_empty() && !is_undecided(values)) || interrupt.check().is_err()
    });
    found
}

fn look(origin: &Origin, names: &[String], mut is_enough: impl FnMut(&[Labels]) -> bool + Send) {
    let reading = Reading { origin, plan: &Plan::sample(names), threads: 1, progress: &AtomicU64::new(0) };
    let mut looked_at = 0;
    let _ = reading.run(|batch, _| {
        looked_at +=
            batch.labels.first().map_or(0, |labels| labels.codes.len() as u64) + batch.lacking + batch.unreadable;
        let is_too_costly = looked_at > MAX_TOPIC_RECORDS && matches!(origin, Origin::Topic(_));
        if is_enough(&batch.labels) || is_too_costly { Err(Enough) } else { Ok(()) }
    });
}

fn values_in(labels: &Labels) -> impl Iterator<Item = String> {
    let values = labels.codes.iter().map(|&code| String::from_utf8_lossy(labels.values.get(code)).trim().to_owned());
    values.filter(|value| !is_blank(value))
}
