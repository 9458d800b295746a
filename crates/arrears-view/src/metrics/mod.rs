//! Prometheus metrics. Each poll writes its samples once, and a scrape only joins text. docs/metrics.md lists them.

mod compatible;
mod disorder;
mod groups;

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

pub use disorder::{BOUNDS, Delays};
pub use groups::cluster;

/// The media type of [`scrape`].
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Samples in the text format, by family.
#[derive(Debug, Clone, Default)]
pub struct Samples(BTreeMap<&'static str, Family>);

/// The samples that share a name.
#[derive(Debug, Clone)]
pub struct Family {
    name: &'static str,
    kind: &'static str,
    help: &'static str,
    lines: String,
}

/// A list of labels, escaped once for all the samples that carry it.
#[derive(Debug, Clone, Default)]
pub struct Labels(String);

impl Labels {
    /// These labels and one more.
    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let mut value = value.to_string();
        if value.contains(['\\', '"', '\n']) {
            value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        }
        Self([self.0.as_str(), if self.0.is_empty() { "" } else { "," }, name, "=\"", &value, "\""].concat())
    }
}

impl Samples {
    /// The family of this name. A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn family(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family_of_kind(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)
    }

    /// Gives back spare room, for samples that are kept.
    pub fn shrink(&mut self) {
        self.0.values_mut().for_each(|family| family.lines.shrink_to_fit());
    }

    fn family_of_kind(&mut self, name: &'static str, kind: &'static str, help: &'static str) -> &mut Family {
        self.0.entry(name).or_insert(Family { name, kind, help, lines: String::new() })
    }

    /// Adds a sample for each of `rows` that has a value. What is unknown is left out.
    fn each<R, V: Display>(
        &mut self,
        rows: &[(Labels, R)],
        name: &'static str,
        help: &'static str,
        value: impl Fn(&R) -> Option<V>,
    ) {
        let family = self.family(name, help);
        rows.iter().for_each(|(labels, row)| family.add(labels, value(row)));
    }
}

impl Family {
    /// Adds a sample, unless its value is unknown.
    pub fn add(&mut self, labels: &Labels, value: Option<impl Display>) {
        self.add_part("", labels, value);
    }

    fn add_part(&mut self, suffix: &str, labels: &Labels, value: Option<impl Display>) {
        if let Some(value) = value {
            let (open, close) = if labels.0.is_empty() { ("", " ") } else { ("{", "} ") };
            self.lines.extend([self.name, suffix, open, &labels.0, close]);
            writeln!(self.lines, "{value}").expect("writing to a string cannot fail");
        }
    }
}

/// The body of a scrape. The format wants each family in one piece, whichever clusters it comes from.
pub fn scrape<'a>(parts: impl IntoIterator<Item = &'a Samples>) -> String {
    let families = parts.into_iter().flat_map(|samples| samples.0.values());
    let mut families: Vec<_> = families.filter(|family| !family.lines.is_empty()).collect();
    families.sort_by_key(|family| family.name);
    let mut pieces = Vec::new();
    for family in families.chunk_by(|one, other| one.name == other.name) {
        let Family { name, kind, help, .. } = family[0];
        pieces.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        pieces.extend(family.iter().map(|part| part.lines.as_str()));
    }
    pieces.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_in_one_piece_with_its_labels_escaped_and_its_unknowns_left_out() {
        let part = |cluster: &str, value: Option<u8>| {
            let mut samples = Samples::default();
            samples.family("b_total", "B.").add(&Labels::default().with("cluster", cluster), value);
            samples.family("a", "A.").add(&Labels::default(), None::<u8>);
            samples
        };
        let text = scrape(&[part("x\\\"} 9\n", Some(1)), part("y", None), part("z", Some(0))]);
        let samples = "b_total{cluster=\"x\\\\\\\"} 9\\n\"} 1\nb_total{cluster=\"z\"} 0\n";
        assert_eq!(text, format!("# HELP b_total B.\n# TYPE b_total counter\n{samples}"));
    }
}
