//! Recognises records that are built like ones the parser has already accepted, several times faster than parsing them.
//!
//! A stream's records differ in their scalars, and hardly at all in the text between those: `,"network":`. So each
//! place where a scalar was seen becomes a node, and each such text an edge to the next place. What may follow a scalar
//! depends only on the containers around it, so any walk along known edges, over valid scalars, is valid JSON. That
//! covers optional fields and arrays of any length. Anything else goes to the parser, and is learnt.
//!
//! Where keys are data, such as ids, no record is like another. Containers that hold nothing wanted are then taken as
//! scalars, and only checked.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};
use foldhash::HashMap;

use super::extent::{WINDOW, container_end, scalar_end, window};
use super::lookup::Found;

/// Records whose keys are data, such as ids, would otherwise be learnt for ever.
const MAX_NODES: usize = 4096;
const MAX_EDGES: usize = 16;
const MAX_LEARNT_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Shapes<'p> {
    /// The first is the start of a record.
    nodes: Vec<Node<'p>>,
    /// Nodes by the keys and arrays that lead to them.
    places: HashMap<Vec<u8>, usize>,
    /// Whether a container that no path enters counts as one value.
    is_coarse: bool,
}

#[derive(Clone, Default)]
struct Node<'p> {
    edges: Vec<Edge>,
    /// The paths that end on this scalar, or go on inside it.
    wanted: Vec<(usize, &'p str)>,
}

#[derive(Clone)]
struct Edge {
    head: [u8; WINDOW],
    head_bits: u32,
    text: Vec<u8>,
    /// `None` ends the record.
    to: Option<usize>,
}

impl Default for Shapes<'_> {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], places: HashMap::default(), is_coarse: false }
    }
}

impl<'p> Shapes<'p> {
    /// Where the record at `start` ends, if it is of a known build. Only then is `found` of any use.
    #[inline(always)]
    pub fn recognise<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        start: usize,
        found: &mut [Option<Found<'p>>],
    ) -> Option<usize> {
        found.fill(None);
        let (mut node, mut at) = (&self.nodes[0], start);
        'scalars: loop {
            let here = window(simd, text, at)?;
            for edge in &node.edges {
                let start = at + edge.text.len();
                let same = here.simd_eq(u8x32::from_slice(simd, &edge.head)).to_bitmask() as u32;
                if !same & edge.head_bits != 0 || (edge.text.len() > WINDOW && text.get(at..start) != Some(&edge.text))
                {
                    continue;
                }
                let Some(to) = edge.to else { return Some(start) };
                let (end, has_escapes) = match scalar_end(simd, text, start) {
                    Some(scalar) => scalar,
                    None if self.is_coarse && self.nodes[to].wanted.is_empty() => match container_end(text, start) {
                        Some(end) => (end, false),
                        None => continue,
                    },
                    None => continue,
                };
                (node, at) = (&self.nodes[to], end);
                for &(path, rest) in &node.wanted {
                    if found[path].replace(Found { span: start..end, has_escapes, rest }).is_some() {
                        return None;
                    }
                }
                continue 'scalars;
            }
            return None;
        }
    }

    /// Starts afresh, and from now on looks only into the containers that a path enters.
    pub fn coarsen(&mut self) {
        if !self.is_coarse {
            *self = Self { is_coarse: true, ..Self::default() };
        }
    }

    /// Learns from a valid record in which `found` was found, by unrivalled keys of the containers at `entered`.
    pub fn learn(&mut self, text: &[u8], record: Range<usize>, found: &[Option<Found<'p>>], entered: &[usize]) {
        if record.len() > MAX_LEARNT_BYTES {
            return;
        }
        let padded = [&text[record.clone()], &[b' '; WINDOW]].concat();
        let (mut from, mut previous_end) = (0, 0);
        let mut scalars =
            Scalars { text: &padded, at: 0, place: Vec::new(), containers: Vec::new(), expects_key: false };
        while let Some(span) = scalars.next(|start| self.is_coarse && !entered.contains(&(record.start + start))) {
            let to = match self.places.get(&scalars.place) {
                Some(&known) => known,
                None if self.nodes.len() >= MAX_NODES => return,
                None => {
                    let here = found.iter().enumerate().filter_map(|(path, at)| Some((path, at.as_ref()?)));
                    let wanted = here
                        .filter(|(_, at)| at.span.start == record.start + span.start)
                        .map(|(path, at)| (path, at.rest));
                    self.nodes.push(Node { edges: Vec::new(), wanted: wanted.collect() });
                    self.places.insert(scalars.place.clone(), self.nodes.len() - 1);
                    self.nodes.len() - 1
                }
            };
            self.nodes[from].add_edge(&padded[previous_end..span.start], Some(to));
            (from, previous_end) = (to, span.end);
        }
        if scalars.containers.is_empty() {
            self.nodes[from].add_edge(&padded[previous_end..record.len()], None);
        }
    }
}

impl Node<'_> {
    fn add_edge(&mut self, text: &[u8], to: Option<usize>) {
        if self.edges.len() < MAX_EDGES && !self.edges.iter().any(|edge| edge.text == text) {
            let (mut head, length) = ([0; WINDOW], text.len().min(WINDOW));
            head[..length].copy_from_slice(&text[..length]);
            self.edges.push(Edge { head, head_bits: ((1_u64 << length) - 1) as u32, text: text.to_vec(), to });
        }
    }
}

/// Walks the scalars of a valid record, knowing the place of each.
struct Scalars<'t> {
    text: &'t [u8],
    at: usize,
    place: Vec<u8>,
    /// For each open container, the length of `place` up to and including its bracket.
    containers: Vec<usize>,
    expects_key: bool,
}

impl Scalars<'_> {
    fn next(&mut self, is_one_value: impl Fn(usize) -> bool) -> Option<Range<usize>> {
        loop {
            let (start, byte) = (self.at, *self.text.get(self.at)?);
            self.at += 1;
            match byte {
                b'{' | b'[' if is_one_value(start) => {
                    self.at = container_end(self.text, start)?;
                    return Some(start..self.at);
                }
                b'{' | b'[' => {
                    self.place.push(byte);
                    self.containers.push(self.place.len());
                    self.expects_key = byte == b'{';
                }
                b'}' | b']' => self.place.truncate(self.containers.pop()? - 1),
                b',' => {
                    self.place.truncate(*self.containers.last()?);
                    self.expects_key = self.place.ends_with(b"{");
                }
                b':' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => {
                    (self.at, _) = dispatch!(Level::new(), simd => scalar_end(simd, self.text, start))?;
                    if !std::mem::take(&mut self.expects_key) {
                        return Some(start..self.at);
                    }
                    self.place.extend_from_slice(&self.text[start..self.at]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::lookup;
    use super::*;

    const PATHS: [&str; 4] = ["a", "b.a", "B.b.c", "c.x"];

    fn json() -> impl Strategy<Value = String> {
        let scalar =
            r#"null|true|-?(0|17)(\.5)?(e\+2)?|"(x|é|\\"|\\\\|\\u00e9|\{|0123456789abcdefghijklmnopqrstuvwxyz){0,2}""#;
        let object = |value: BoxedStrategy<String>| {
            let entry = ("a|b|c|A|b\\.a", value).prop_map(|(key, value)| format!("\"{key}\":{value}"));
            prop::collection::vec(entry, 0..3).prop_map(|entries| format!("{{{}}}", entries.join(",")))
        };
        let value = scalar.prop_recursive(2, 6, 2, move |inner| {
            let array = prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", ")));
            prop_oneof![array, object(inner)]
        });
        object(value.boxed())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 200, ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_recognised_is_what_the_parser_finds(records in prop::collection::vec((json(), 0..200_usize, "[\"\\\\,:0e.{}\\[\\] \n]?"), 100), is_coarse: bool) {
            let (mut shapes, mut recognised) = (Shapes { is_coarse, ..Shapes::default() }, 0);
            let damaged = records.iter().map(|(record, at, with)| record.chars().enumerate().map(|(index, old)| if index == *at / 4 { with.clone() } else { old.into() }).collect());
            for record in records.iter().map(|(record, ..)| record.clone()).chain(damaged).cycle().take(300) {
                let text = format!("{record}{:WINDOW$}", "");
                let (mut parsed, mut entered, mut found) = (Vec::new(), Vec::new(), vec![None; PATHS.len()]);
                let outcome = lookup::follow(&text, 0..record.len(), PATHS.into_iter(), &mut parsed, &mut entered);
                if dispatch!(Level::new(), simd => shapes.recognise(simd, text.as_bytes(), 0, &mut found)) == Some(record.len()) {
                    prop_assert!(outcome.is_ok(), "{record}");
                    prop_assert_eq!(&found, &parsed, "{}", record);
                    recognised += 1;
                } else if outcome == Ok(true) {
                    shapes.learn(text.as_bytes(), 0..record.len(), &parsed, &entered);
                }
            }
            prop_assert!(recognised > 20);
        }
    }
}
