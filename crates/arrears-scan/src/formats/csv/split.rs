//! Finds the cells of CSV text, 64 bytes at a time.
//!
//! The same rules must cut a file into chunks and split each chunk, or a quoted newline could fall differently for
//! different cuts. As in a spreadsheet, a quote opens only at the start of a cell, so `5" pipe` swallows nothing.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use crate::formats::simd::{self, BLOCK, Block};

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// A carriage return before a line feed is trimmed from the cell.
    pub newline: u8,
}

#[derive(Default)]
struct Scanner {
    is_quoted: bool,
    /// Whether the last block ended inside a cell, other than on a closing quote.
    is_mid_cell: bool,
    ends_on_quote: bool,
    has_inner_quotes: bool,
}

impl Scanner {
    /// The delimiters and newlines outside quotes, then the newlines alone.
    #[inline(always)]
    fn next<S: Simd>(&mut self, simd: S, text: &[u8], start: usize, dialect: Dialect) -> (u64, u64) {
        let block = Block::at(simd, text, start);
        let newlines = block.bits_of(dialect.newline);
        let separators = block.bits_of(dialect.delimiter) | newlines;
        let mut quotes = block.bits_of(b'"');
        if quotes == 0 && !self.is_quoted {
            (self.is_mid_cell, self.ends_on_quote) = (!simd::ends_with(separators), false);
            return (separators, newlines);
        }
        self.has_inner_quotes |= quotes & (quotes << 1 | u64::from(self.ends_on_quote)) != 0;
        self.ends_on_quote = simd::ends_with(quotes);
        let mut excused = 0;
        let quoted = loop {
            let quoted = simd::quoted(quotes, self.is_quoted);
            let may_open = (separators | quotes) << 1 | u64::from(!self.is_mid_cell) | excused;
            let Some(stray) = simd::positions(quotes & quoted & !may_open).next() else { break quoted };
            self.has_inner_quotes = true;
            if follows_only_spaces(&text[..start + stray], dialect) {
                excused |= 1 << stray
            } else {
                quotes &= !(1 << stray)
            }
        };
        (self.is_quoted, self.is_mid_cell) = (simd::ends_with(quoted), !simd::ends_with(separators | quotes));
        (separators & !quoted, newlines & !quoted)
    }
}

fn follows_only_spaces(before: &[u8], dialect: Dialect) -> bool {
    before.iter().rfind(|&&byte| byte != b' ').is_none_or(|&byte| byte == dialect.delimiter || byte == dialect.newline)
}

/// The length of the whole rows that `text` starts with.
pub fn whole_rows(text: &[u8], dialect: Dialect) -> usize {
    if memchr::memchr(b'"', text).is_none() {
        return memchr::memrchr(dialect.newline, text).map_or(0, |last| last + 1);
    }
    dispatch!(Level::new(), simd => whole_quoted_rows(simd, text, dialect))
}

#[inline(always)]
fn whole_quoted_rows<S: Simd>(simd: S, text: &[u8], dialect: Dialect) -> usize {
    let (mut scanner, mut length) = (Scanner::default(), 0);
    for start in (0..text.len()).step_by(BLOCK) {
        let (_, newlines) = scanner.next(simd, text, start, dialect);
        length = if newlines == 0 { length } else { start + BLOCK - newlines.leading_zeros() as usize };
    }
    length
}

/// The cells of some rows.
#[derive(Default)]
pub struct Cells {
    /// Where each cell starts, and then where one after the last would. Entries past that mean nothing.
    starts: Vec<u32>,
    /// Each row's first cell, and then that of a row after the last.
    first_cells: Vec<u32>,
    rows: usize,
    /// Whether the last row ends without a newline.
    pub is_unterminated: bool,
    /// Whether it ends inside quotes.
    pub is_unclosed: bool,
    /// Whether any cell may have a quote other than the two around it.
    pub has_inner_quotes: bool,
}

impl Cells {
    /// Replaces the contents with the cells of `text`.
    pub fn split(&mut self, text: &[u8], dialect: Dialect) {
        dispatch!(Level::new(), simd => self.split_with(simd, text, dialect));
    }

    #[inline(always)]
    fn split_with<S: Simd>(&mut self, simd: S, text: &[u8], dialect: Dialect) {
        let (mut scanner, mut cells, mut rows) = (Scanner::default(), 0, 0);
        for start in (0..text.len()).step_by(BLOCK) {
            let (separators, newlines) = scanner.next(simd, text, start, dialect);
            write_each::<8>(room(&mut self.starts, cells + 1), separators, |bits| {
                (start as u32 + 1) + bits.trailing_zeros()
            });
            let cells_through = |bits: u64| (separators & (bits ^ bits.wrapping_sub(1))).count_ones();
            write_each::<2>(room(&mut self.first_cells, rows + 1), newlines, |bits| cells as u32 + cells_through(bits));
            cells += separators.count_ones() as usize;
            rows += newlines.count_ones() as usize;
        }
        (self.is_unclosed, self.has_inner_quotes) = (scanner.is_quoted, scanner.has_inner_quotes);
        self.is_unterminated = self.is_unclosed || text.last().is_some_and(|&last| last != dialect.newline);
        room(&mut self.starts, cells + 1)[0] = text.len() as u32 + 1;
        room(&mut self.first_cells, rows + 1)[0] = cells as u32 + 1;
        self.rows = rows + usize::from(self.is_unterminated);
    }

    /// Each row, as the range of its cells' numbers.
    #[inline]
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator + Clone {
        self.first_cells[..=self.rows].windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// Where a run of cells lies in the text, without the separator or carriage return that ends it.
    #[inline(always)]
    pub fn span(&self, cells: Range<usize>, text: &[u8]) -> Range<usize> {
        let (start, end) = (self.starts[cells.start] as usize, self.starts[cells.end] as usize - 1);
        start..if end > start && text[end - 1] == b'\r' { end - 1 } else { end }
    }

    /// The values of a run of cells.
    pub fn values<'t>(&self, cells: Range<usize>, text: &'t [u8]) -> impl Iterator<Item = Cow<'t, [u8]>> {
        cells.map(|cell| unquoted(&text[self.span(cell..cell + 1, text)]))
    }
}

/// A block's worth of entries from `index` on.
#[inline(always)]
fn room(entries: &mut Vec<u32>, index: usize) -> &mut [u32] {
    if entries.len() < index + BLOCK {
        entries.resize(2 * (index + BLOCK), 0);
    }
    &mut entries[index..index + BLOCK]
}

/// Writes an entry for each set bit, `STEP` at a time and so usually too many, because a loop that stops on the last
/// bit is mispredicted in every block.
#[inline(always)]
fn write_each<const STEP: usize>(entries: &mut [u32], mut bits: u64, entry_for_lowest: impl Fn(u64) -> u32) {
    for step in entries.as_chunks_mut::<STEP>().0 {
        for entry in step {
            *entry = entry_for_lowest(bits);
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}

/// A cell's value, without its outer spaces and quotes.
pub fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', inner @ ..] = cell.trim_ascii() else { return Cow::Borrowed(cell.trim_ascii()) };
    let (mut value, mut rest) = (Vec::new(), inner);
    while let Some(quote) = memchr::memchr(b'"', rest) {
        match &rest[quote + 1..] {
            [] if value.is_empty() => return Cow::Borrowed(&rest[..quote]),
            [b'"', after @ ..] => {
                value.extend_from_slice(&rest[..=quote]);
                rest = after;
            }
            after => return Cow::Owned([&value, &rest[..quote], after].concat()),
        }
    }
    value.extend_from_slice(rest);
    Cow::Owned(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const COMMA: Dialect = Dialect { delimiter: b',', newline: b'\n' };

    fn split(text: &str) -> Vec<Vec<Vec<u8>>> {
        let mut cells = Cells::default();
        cells.split(text.as_bytes(), COMMA);
        cells.rows().map(|row| cells.values(row, text.as_bytes()).map(Cow::into_owned).collect()).collect()
    }

    #[test]
    fn a_quote_opens_after_spaces_but_not_mid_cell() {
        assert_eq!(split("5\" pipe, \"a,b\"\r\n"), [[&b"5\" pipe"[..], b"a,b"]]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn cells_and_cuts_agree_with_the_csv_crate(text in "(a|bcdefgh|,|\"|\"\"|\n){0,200}") {
            let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
            let expected: Vec<Vec<_>> = reader.byte_records().map(|row| row.unwrap().iter().map(<[u8]>::to_vec).collect()).collect();
            let trimmed = |mut rows: Vec<Vec<Vec<u8>>>| {
                rows.iter_mut().flatten().for_each(|cell| *cell = cell.trim_ascii().to_vec());
                rows.retain(|row| *row != [b""]);
                rows
            };
            let (whole, rest) = text.split_at(whole_rows(&text.as_bytes()[..text.len() / 2], COMMA));
            prop_assert_eq!(trimmed([split(whole), split(rest)].concat()), trimmed(expected));
        }
    }
}
