//! Takes the wanted fields from JSON records, and from strings that hold JSON.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::extent::WINDOW;
use super::lookup::{self, Found, Invalid};
use super::shapes::Shapes;
use crate::columns::{Cell, Columns};
use crate::formats::simd::{self, BLOCK, Block};

/// After this many unknown shapes in a row, only one record in this many is learnt from.
const PATIENCE: usize = 32;
/// A record that has to be parsed costs this many that are recognised. Once such costs have piled up, the shapes are
/// too fine.
const MISS_STRAIN: usize = 8;
const MAX_STRAIN: usize = 500 * MISS_STRAIN;

const PADDING: &str = match str::from_utf8(&[b' '; WINDOW]) {
    Ok(spaces) => spaces,
    Err(_) => unreachable!(),
};

#[derive(Clone)]
pub struct JsonReader<'p> {
    /// Fields of the plan, each with the path to it.
    paths: Vec<(usize, &'p str)>,
    /// For each path, where it led in the record that was read last.
    found: Vec<Option<Found<'p>>>,
    entered: Vec<usize>,
    shapes: Shapes<'p>,
    misses_in_a_row: usize,
    strain: usize,
    /// A reader for each group of paths that has led into one string.
    embedded: Vec<JsonReader<'p>>,
    padded: String,
}

impl<'p> JsonReader<'p> {
    pub fn new(paths: Vec<(usize, &'p str)>) -> Self {
        let found = vec![None; paths.len()];
        Self {
            paths,
            found,
            entered: Vec::new(),
            shapes: Shapes::default(),
            misses_in_a_row: 0,
            strain: 0,
            embedded: Vec::new(),
            padded: String::new(),
        }
    }

    /// Reads the record at `start` and returns its end, if it is built like an earlier one.
    #[inline(always)]
    pub(super) fn recognise<S: Simd>(&mut self, simd: S, text: &[u8], start: usize) -> Option<usize> {
        let end = self.shapes.recognise(simd, text, start, &mut self.found)?;
        (self.misses_in_a_row, self.strain) = (0, self.strain.saturating_sub(1));
        Some(end)
    }

    /// Reads any record.
    pub(super) fn parse(&mut self, text: &str, record: Range<usize>) -> Result<(), Invalid> {
        let paths = self.paths.iter().map(|&(_, path)| path);
        let is_plain = match lookup::follow(text, record.clone(), paths.clone(), &mut self.found, &mut self.entered) {
            Err(Invalid::Syntax) => return lookup::follow_past_nans(text, record, paths, &mut self.found),
            outcome => outcome?,
        };
        self.misses_in_a_row += 1;
        self.strain += MISS_STRAIN;
        if self.strain > MAX_STRAIN {
            self.shapes.coarsen();
        }
        if is_plain && (self.misses_in_a_row < PATIENCE || self.misses_in_a_row.is_multiple_of(PATIENCE)) {
            self.shapes.learn(text.as_bytes(), record, &self.found, &self.entered);
        }
        Ok(())
    }

    /// Gives the columns a row from the record that was read last.
    #[inline(always)]
    pub(super) fn deliver(&mut self, text: &str, columns: &mut Columns<'_>) {
        let bytes = text.as_bytes();
        for index in 0..self.paths.len() {
            let field = self.paths[index].0;
            match &self.found[index] {
                Some(Found { span, has_escapes, rest: "" }) => match bytes[span.start] {
                    b'"' if *has_escapes => columns.push(field, Cell::Text(&unescaped(&text[span.clone()]))),
                    b'n' => columns.push(field, Cell::Null),
                    first => {
                        let quote = usize::from(first == b'"');
                        columns.push_span(field, bytes, span.start + quote..span.end - quote);
                    }
                },
                Some(Found { span, .. }) if bytes[span.start] == b'"' => {
                    self.deliver_embedded(index, span.clone(), text, columns)
                }
                _ => columns.push_absent(field),
            }
        }
    }

    /// Delivers all the paths that lead into one string, when the first of them comes up.
    #[inline(never)]
    fn deliver_embedded(&mut self, index: usize, string: Range<usize>, text: &str, columns: &mut Columns<'_>) {
        let inside = self.found.iter().zip(&self.paths).filter_map(|(found, &(field, _))| {
            found
                .as_ref()
                .filter(|found| found.span == string && !found.rest.is_empty())
                .map(|found| (field, found.rest))
        });
        if inside.clone().next().is_some_and(|(field, _)| field == self.paths[index].0) {
            let known = self.embedded.iter().position(|reader| reader.paths.iter().copied().eq(inside.clone()));
            let position = known.unwrap_or_else(|| {
                self.embedded.push(Self::new(inside.collect()));
                self.embedded.len() - 1
            });
            self.embedded[position].read_embedded(&unescaped(&text[string]), columns);
        }
    }

    /// Gives the columns a row from a value that may hold JSON. Any other text simply lacks the fields.
    pub fn read_embedded(&mut self, value: &[u8], columns: &mut Columns<'_>) {
        let value = value.trim_ascii();
        if !value.starts_with(b"{") {
            return self.paths.iter().for_each(|&(field, _)| columns.push_absent(field));
        }
        if !self.read_one(value, columns) {
            self.paths.iter().for_each(|&(field, _)| columns.push_broken(field, value));
        }
    }

    /// Gives the columns a row and returns true, if `value` is one valid object.
    pub fn read_one(&mut self, value: &[u8], columns: &mut Columns<'_>) -> bool {
        let mut text = std::mem::take(&mut self.padded);
        text.clear();
        text.push_str(&super::lossy(value.trim_ascii()));
        let length = text.len();
        text.push_str(PADDING);
        let is_recognised = dispatch!(Level::new(), simd => self.recognise(simd, text.as_bytes(), 0)) == Some(length);
        let is_valid = is_recognised || self.parse(&text, 0..length).is_ok();
        if is_valid {
            self.deliver(&text, columns);
        }
        self.padded = text;
        is_valid
    }
}

/// A string's value. One with half a surrogate pair has no other spelling, and stays as it is.
fn unescaped(string: &str) -> Vec<u8> {
    let inner = &string.as_bytes()[1..string.len() - 1];
    dispatch!(Level::new(), simd => without_quote_escapes(simd, inner))
        .unwrap_or_else(|| sonic_rs::from_str::<String>(string).map_or_else(|_| inner.to_vec(), String::into_bytes))
}

/// The parser starts afresh after each escape, and JSON inside a string has one every few bytes. `None` if any of them
/// is not a quote's.
#[inline(always)]
fn without_quote_escapes<S: Simd>(simd: S, inner: &[u8]) -> Option<Vec<u8>> {
    let padded = [inner, &[b' '; 2 * BLOCK]].concat();
    let (mut value, mut length) = (vec![0; padded.len()], 0);
    for start in (0..inner.len()).step_by(BLOCK) {
        let mut from = start;
        for backslash in
            simd::positions(Block::at(simd, &padded, start).bits_of(b'\\')).map(|position| start + position)
        {
            (padded[backslash + 1] == b'"').then_some(())?;
            value[length..][..BLOCK].copy_from_slice(&padded[from..][..BLOCK]);
            (length, from) = (length + backslash - from, backslash + 1);
        }
        value[length..][..BLOCK].copy_from_slice(&padded[from..][..BLOCK]);
        length += inner.len().min(start + BLOCK) - from;
    }
    value.truncate(length);
    Some(value)
}
