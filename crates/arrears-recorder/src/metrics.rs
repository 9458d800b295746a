//! The histograms of one stream, which its recorders fill and a scrape reads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrears_core::disorder::{Dictionary, MAX_VALUES, OVERFLOW};
use arrears_core::words::{count, excerpt};
use arrears_view::metrics::{self, Labels, Samples};

use crate::Recorder;
use crate::counters::{Counters, Series};

/// The labels that the series have of their own.
const TAKEN_LABELS: [&str; 3] = ["le", "field", "value"];

/// The histograms of one stream. Clones share them.
#[derive(Clone)]
pub struct Metrics(Arc<Shared>);

struct Shared {
    labels: Labels,
    fields: Vec<String>,
    max_values: usize,
    state: Mutex<State>,
}

pub(crate) struct State {
    /// The values of each field that have a series. All recorders number them alike.
    pub values: Vec<Dictionary>,
    /// Those of dropped recorders stay, so that no count ever falls, and go to the next recorder.
    counters: Vec<Arc<Counters>>,
    pub idle: Vec<Arc<Counters>>,
}

/// A setting that would give series that Prometheus refuses.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Metrics {
    /// How many values of each breakdown field have series of their own, unless you say.
    pub const DEFAULT_MAX_VALUES: usize = 100;

    /// Histograms whose series all carry `labels`, with a breakdown for each field that `by` names.
    pub fn new(labels: &[(&str, &str)], by: &[&str]) -> Result<Self, Invalid> {
        Self::with_max_values(labels, by, Self::DEFAULT_MAX_VALUES)
    }

    /// The same, keeping the first `max_values` of each field apart and the rest in `(overflow)`.
    pub fn with_max_values(labels: &[(&str, &str)], by: &[&str], max_values: usize) -> Result<Self, Invalid> {
        let names: Vec<_> = labels.iter().map(|&(name, _)| name).collect();
        names.iter().try_for_each(|name| check_label(name))?;
        check_distinct(&names).and(check_distinct(by))?;
        if max_values > MAX_VALUES {
            return Err(Invalid(format!("a breakdown keeps at most {} values apart", count(MAX_VALUES as u64))));
        }
        let state = State { values: vec![Dictionary::default(); by.len()], counters: Vec::new(), idle: Vec::new() };
        Ok(Self(Arc::new(Shared {
            labels: labels.iter().fold(Labels::default(), |labels, (name, value)| labels.with(name, value)),
            fields: by.iter().map(ToString::to_string).collect(),
            max_values,
            state: Mutex::new(state),
        })))
    }

    /// A recorder for one thread. It has fronts of its own, so give each partition to one recorder at a time.
    pub fn recorder(&self) -> Recorder {
        let mut state = self.state();
        let counters = state.idle.pop().unwrap_or_else(|| {
            let counters = Arc::new(Counters::new(self.series_count()));
            state.counters.push(Arc::clone(&counters));
            counters
        });
        Recorder::new(self.clone(), counters, self.0.fields.len(), self.0.max_values)
    }

    /// Each field has a series for each value's id, then one for its overflow. With no field, the first series has all.
    fn series_count(&self) -> usize {
        self.0.fields.len().max(1) * (self.0.max_values + 1)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn samples(&self) -> Samples {
        let (Shared { labels, fields, max_values, .. }, mut samples) = (&*self.0, Samples::default());
        let (mut totals, mut all) = (vec![Series::default(); self.series_count()], Series::default());
        let counters = self.state().counters.clone();
        counters.iter().for_each(|counters| counters.add_to(&mut totals));
        // Taken after the counts, so that every series with a record has its name.
        let values = self.state().values.clone();

        // Each field's series hold every record once between them.
        totals[..=*max_values].iter().for_each(|series| all.add(series));
        samples.add_delays(labels, &all.delays(), counters.iter().map(|counters| counters.skipped.load(Relaxed)).sum());
        for ((field, values), totals) in fields.iter().zip(&values).zip(totals.chunks(max_values + 1)) {
            for (id, series) in totals.iter().enumerate().filter(|(_, series)| **series != Series::default()) {
                let value = if id == *max_values { OVERFLOW.to_owned() } else { values.name(id as u32) };
                samples.add_delays_by(labels, field, &value, &series.delays());
            }
        }
        samples
    }
}

/// The body of a response to Prometheus, of type [`CONTENT_TYPE`](crate::CONTENT_TYPE). The streams must differ in
/// their labels.
pub fn scrape<'a>(streams: impl IntoIterator<Item = &'a Metrics>) -> String {
    metrics::scrape(&streams.into_iter().map(Metrics::samples).collect::<Vec<_>>())
}

fn check_label(name: &str) -> Result<(), Invalid> {
    let is_well_formed = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_well_formed || name.starts_with("__") || TAKEN_LABELS.contains(&name) {
        return Err(Invalid(format!(
            "`{}` cannot name a label. Use letters, digits and _, start with a letter, and avoid {}",
            excerpt(name),
            TAKEN_LABELS.join(", ")
        )));
    }
    Ok(())
}

fn check_distinct(names: &[&str]) -> Result<(), Invalid> {
    match (0..names.len()).find(|&index| names[..index].contains(&names[index])) {
        Some(index) => Err(Invalid(format!("`{}` is given twice", excerpt(names[index])))),
        None => Ok(()),
    }
}
