//! The histograms of one stream, which its recorders fill and a scrape reads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrears_core::disorder::{Dictionary, MAX_VALUES, OVERFLOW};
use arrears_core::words::{count, excerpt};
use arrears_view::metrics::{self, Labels, Samples};

use crate::Recorder;
use crate::counters::{Counters, total};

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

#[derive(Clone)]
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
            let counters = Arc::new(Counters::new(self.0.fields.len(), self.0.max_values));
            state.counters.push(Arc::clone(&counters));
            counters
        });
        Recorder::new(self.clone(), counters)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn samples(&self) -> Samples {
        // A copy, so that a recorder that meets a new value does not wait for the text to be written.
        let State { values, counters, .. } = self.state().clone();
        let (Shared { labels, fields, max_values, .. }, mut samples) = (&*self.0, Samples::default());
        let skipped = counters.iter().map(|counters| counters.skipped.load(Relaxed)).sum();
        samples.add_delays(labels, &total(counters.iter().map(|counters| &counters.all)), skipped);
        for (index, (field, values)) in fields.iter().zip(&values).enumerate() {
            let delays_of = |id: usize| total(counters.iter().map(|counters| &counters.by[index][id]));
            for id in 0..values.texts().len() {
                samples.add_delays_by(labels, field, &values.name(id as u32), &delays_of(id));
            }
            if let Some(overflow) = Some(delays_of(*max_values)).filter(|delays| delays.records != [0; _]) {
                samples.add_delays_by(labels, field, OVERFLOW, &overflow);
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
