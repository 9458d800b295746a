//! The populations of a profile, in words and as JSON.

use arrears_core::disorder::{Population, Profile};
use arrears_core::words::{count, duration, excerpt, percent};
use serde::Serialize;

use crate::document::Block;
use crate::json::Millis;

const NAMED_VALUES: usize = 3;

/// `network = satellite`, or with more values than fit, the first few and how many more.
pub fn filter(field: &str, values: &[String]) -> String {
    let named: Vec<_> = values.iter().take(NAMED_VALUES).map(|value| excerpt(value)).collect();
    let more = match values.len() - named.len() {
        0 => String::new(),
        more => format!(" and {} more", count(more as u64)),
    };
    format!("{} = {}{more}", excerpt(field), named.join(", "))
}

fn who(population: &Population) -> String {
    let by_field = population.explained_by.chunk_by(|a, b| a.field == b.field).map(|causes| {
        let covered = percent(causes.iter().map(|cause| cause.of_population).sum::<f64>().min(1.0));
        format!("{} ({covered} of them)", filter(&causes[0].field, &population.values_of(&causes[0].field)))
    });
    match by_field.collect::<Vec<_>>().join("; ") {
        _ if !population.is_slow => "the prompt majority, where out of order".to_owned(),
        none if none.is_empty() => "no breakdown explains it; try breaking it down by more fields".to_owned(),
        causes => causes,
    }
}

/// Nothing if the records are all of one kind.
pub fn blocks(profile: &Profile) -> Vec<Block> {
    let row = |population: &Population| {
        vec![
            percent(population.share),
            count(population.records),
            duration(population.typical),
            duration(population.low),
            duration(population.high),
            who(population),
        ]
    };
    let rows: Vec<_> = profile.populations().iter().map(row).collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let header = ["share", "records", "typical", "from", "to", "who"].map(String::from);
    let advice = "The overall percentiles mix these groups. The wait command prices each slow one handled separately.";
    vec![Block::Table(header.into(), rows, 0..5), Block::Text(advice.to_owned())]
}

#[derive(Serialize)]
pub struct Json {
    share: f64,
    records: u64,
    p50_ms: Millis,
    min_ms: Millis,
    max_ms: Millis,
    slow: bool,
    explained_by: Vec<Cause>,
}

#[derive(Serialize)]
struct Cause {
    field: String,
    value: String,
}

impl From<&Population> for Json {
    fn from(population: &Population) -> Self {
        let causes = population.explained_by.iter();
        Self {
            share: population.share,
            records: population.records,
            p50_ms: Millis(population.typical),
            min_ms: Millis(population.low),
            max_ms: Millis(population.high),
            slow: population.is_slow,
            explained_by: causes
                .map(|cause| Cause { field: cause.field.clone(), value: cause.value.clone() })
                .collect(),
        }
    }
}
