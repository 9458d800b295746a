//! Finds a CSV file's delimiter and header, below any titles and empty rows.

use std::ops::Range;

use super::split::{Cells, Dialect};
use crate::field;

const DELIMITERS: [u8; 4] = *b"|;,\t";
const ROWS_EXAMINED: usize = 100;

pub struct Header {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// As it stands in the file, to know it again where files were joined.
    pub text: Vec<u8>,
    /// Where the records start.
    pub end: usize,
    /// The cells that a row has. Some exports have more than their header names, in every row.
    pub width: usize,
}

/// `head` is the start of the file, or all of it. Returns `None` if it holds no header.
pub fn find(head: &[u8], is_whole_file: bool, known_field: Option<&str>) -> Option<Header> {
    let newline = if head.contains(&b'\n') || !head.contains(&b'\r') { b'\n' } else { b'\r' };
    // Tab is tried even where there is none, for a file of one column whose values hold commas.
    let present =
        DELIMITERS.into_iter().filter(|&delimiter| delimiter == b'\t' || memchr::memchr(delimiter, head).is_some());
    let readings = present
        .filter_map(|delimiter| Reading::new(head, is_whole_file, Dialect { delimiter, newline }).header(known_field));
    readings.max_by_key(|(score, _)| *score).map(|(_, header)| header)
}

/// The first rows, under one guess at the delimiter.
struct Reading<'h> {
    head: &'h [u8],
    dialect: Dialect,
    cells: Cells,
    rows: Vec<Range<usize>>,
}

impl<'h> Reading<'h> {
    fn new(head: &'h [u8], is_whole_file: bool, dialect: Dialect) -> Self {
        let mut cells = Cells::default();
        cells.split(head, dialect);
        let whole = cells.rows().len() - usize::from(cells.is_unterminated && !is_whole_file);
        let is_filled = |row: &Range<usize>| cells.values(row.clone(), head).any(|value| !value.is_empty());
        let rows = cells.rows().take(whole).filter(is_filled).take(ROWS_EXAMINED).collect();
        Self { head, dialect, cells, rows }
    }

    fn names(&self, row: &Range<usize>) -> Vec<String> {
        self.cells.values(row.clone(), self.head).map(|name| String::from_utf8_lossy(&name).into_owned()).collect()
    }

    /// The header, with a score for the delimiter.
    fn header(&self, known_field: Option<&str>) -> Option<(impl Ord + Copy + use<>, Header)> {
        let usual_width = commonest_width(&self.rows)?.0;
        let filled =
            |row: &Range<usize>| self.cells.values(row.clone(), self.head).filter(|value| !value.is_empty()).count();
        let is_wide_enough = |row: &Range<usize>| 2 * filled(row) > usual_width;
        // A title may mention the field too, so a row of the table's own width has the first claim.
        let by_name = known_field.and_then(|name| {
            let mut naming = self
                .rows
                .iter()
                .enumerate()
                .filter(|(_, row)| self.names(row).iter().any(|column| field::matches(name, column).is_some()));
            let first = naming.next()?;
            Some(Some(first).into_iter().chain(naming).find(|(_, row)| is_wide_enough(row)).unwrap_or(first).0)
        });
        let index = by_name.or_else(|| self.rows.iter().position(is_wide_enough)).unwrap_or(0);

        let (row, records) = (&self.rows[index], &self.rows[index + 1..]);
        let (record_width, agreeing) = commonest_width(records).unwrap_or((row.len(), 0));
        let span = self.cells.span(row.clone(), self.head);
        let end = memchr::memchr(self.dialect.newline, &self.head[span.end..])
            .map_or(self.head.len(), |gap| span.end + gap + 1);
        let score = (by_name.is_some(), row.len() > 1, record_width == row.len(), agreeing, row.len());
        // One or two cells too many in every row is an unquoted delimiter, which shifts the columns after it.
        let width = if record_width > row.len() + 2 { record_width } else { row.len() };
        Some((
            score,
            Header { dialect: self.dialect, names: self.names(row), text: self.head[span].to_vec(), end, width },
        ))
    }
}

/// With how many rows have it.
fn commonest_width(rows: &[Range<usize>]) -> Option<(usize, usize)> {
    let mut widths: Vec<_> = rows.iter().map(Range::len).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).max_by_key(|&(_, rows)| rows)
}
