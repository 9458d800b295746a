//! Prometheus metrics. Each poll writes its samples once, and a scrape only joins text. docs/metrics.md lists them.

mod compatible;
mod disorder;
mod groups;

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::Arc;

pub use disorder::{BOUNDS, Delays};
pub use groups::cluster;

/// The media type of [`scrape`].
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// How much of a family's text is compressed at a time.
const BLOCK_BYTES: usize = 64 << 10;

/// Samples in the text format, by family.
#[derive(Debug, Clone, Default)]
pub struct Samples(BTreeMap<&'static str, Family>);

/// The samples that share a name.
#[derive(Debug, Clone)]
pub struct Family {
    name: &'static str,
    kind: &'static str,
    help: &'static str,
    /// Its earlier lines, compressed. They repeat their names and labels, and would be most of a monitor's memory.
    blocks: Vec<Arc<[u8]>>,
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

    fn family_of_kind(&mut self, name: &'static str, kind: &'static str, help: &'static str) -> &mut Family {
        self.0.entry(name).or_insert(Family { name, kind, help, blocks: Vec::new(), lines: String::new() })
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
            if self.lines.len() >= BLOCK_BYTES {
                self.blocks.push(lz4_flex::compress_prepend_size(self.lines.as_bytes()).into());
                self.lines.clear();
            }
            self.lines.extend([self.name, suffix, open, &labels.0, close]);
            writeln!(self.lines, "{value}").expect("writing to a string cannot fail");
        }
    }
}

/// The body of a scrape, which is unpacked a piece at a time as it is sent.
pub struct Scrape(std::vec::IntoIter<Piece>);

enum Piece {
    Plain(String),
    Compressed(Arc<[u8]>),
}

/// The whole body of a scrape.
pub fn scrape<'a>(parts: impl IntoIterator<Item = &'a Samples>) -> String {
    scrape_in_pieces(parts).collect()
}

/// Joins the samples. The format wants each family in one piece, whichever clusters it comes from.
pub fn scrape_in_pieces<'a>(parts: impl IntoIterator<Item = &'a Samples>) -> Scrape {
    let families = parts.into_iter().flat_map(|samples| samples.0.values());
    let mut families: Vec<_> = families.filter(|family| !family.lines.is_empty()).collect();
    families.sort_by_key(|family| family.name);
    let mut pieces = Vec::new();
    for family in families.chunk_by(|one, other| one.name == other.name) {
        let Family { name, kind, help, .. } = family[0];
        pieces.push(Piece::Plain(format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")));
        for part in family {
            pieces.extend(part.blocks.iter().cloned().map(Piece::Compressed));
            pieces.push(Piece::Plain(part.lines.clone()));
        }
    }
    Scrape(pieces.into_iter())
}

impl Iterator for Scrape {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        Some(match self.0.next()? {
            Piece::Plain(text) => text,
            Piece::Compressed(block) => {
                let bytes = lz4_flex::decompress_size_prepended(&block).ok();
                bytes.and_then(|bytes| String::from_utf8(bytes).ok()).expect("it was compressed here, from text")
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_family_is_held_small_and_comes_back_whole() {
        let (mut samples, mut expected) = (Samples::default(), "# HELP a A.\n# TYPE a gauge\n".to_owned());
        for index in 0..50_000 {
            let labels =
                Labels::default().with("consumergroup", "billing-reconciliation").with("partition", index % 20);
            samples.family("a", "A.").add(&labels, Some(index));
            expected += &format!("a{{{}}} {index}\n", labels.0);
        }
        let held = samples.0["a"].lines.len() + samples.0["a"].blocks.iter().map(|block| block.len()).sum::<usize>();
        assert!(held < expected.len() / 4, "{held}");
        assert!(scrape(&[samples]) == expected);
    }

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
