//! CSV and TSV.

mod header;
mod split;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::chunks::{Chunk, Chunker, Framing, HEAD_BYTES, lines_in};
use super::route::{Route, Routes, Sink};
use super::{Table, Target, Task, Tasks};
use crate::columns::{Batch, Cell, Column, Columns};
use crate::error::Fault;
use crate::limits;
use header::Header;
use split::Cells;

thread_local! {
    static CELLS: RefCell<Cells> = RefCell::default();
}

pub struct CsvTable<'a> {
    chunker: Chunker<'a>,
    header: Header,
    first_line: u64,
}

pub fn open<'a>(mut chunker: Chunker<'a>, known_field: Option<&str>) -> Result<CsvTable<'a>, Fault> {
    let mut length = HEAD_BYTES;
    let header = loop {
        let head = chunker.peek(length)?;
        let (is_whole_file, is_at_limit) = (head.len() < length, length >= limits::RECORD_BYTES);
        let has_several_rows = memchr::memchr2_iter(b'\n', b'\r', head).nth(8).is_some();
        match (has_several_rows || is_whole_file || is_at_limit)
            .then(|| header::find(head, is_whole_file, known_field))
            .flatten()
        {
            Some(header) => break header,
            None if is_whole_file => {
                return Err(Fault::new("the file is empty but for blank rows. Check that the export finished"));
            }
            None if is_at_limit => return Err(Fault::new(limits::record_too_large())),
            None => length *= 2,
        }
    };
    let first_line = lines_in(&chunker.peeked()[..header.end], header.dialect.newline) as u64 + 1;
    chunker.skip(header.end);
    Ok(CsvTable { chunker, header, first_line })
}

impl<'a> Table<'a> for CsvTable<'a> {
    fn fields(&self) -> Vec<String> {
        self.header.names.clone()
    }

    fn start(&self) -> (&'static str, u64) {
        ("line", self.first_line)
    }

    fn into_tasks(self: Box<Self>, target: Target<'a>) -> Result<Tasks<'a>, Fault> {
        let routes = Routes::new(target, &self.header.names, |_| false)?;
        Ok(self.chunker.into_tasks(Rows { header: Arc::new(self.header), routes, target }))
    }
}

#[derive(Clone)]
struct Rows<'a> {
    header: Arc<Header>,
    routes: Routes<'a>,
    target: Target<'a>,
}

impl<'a> Framing<'a> for Rows<'a> {
    fn limit(&self) -> (usize, String) {
        (limits::RECORD_BYTES, limits::record_too_large())
    }

    fn cut(&mut self, bytes: &[u8]) -> usize {
        split::whole_rows(bytes, self.header.dialect)
    }

    fn task(&mut self, chunk: Chunk) -> Task<'a> {
        let rows = self.clone();
        Box::new(move |emit| {
            emit(CELLS.with_borrow_mut(|cells| rows.decode(chunk.bytes(), cells))?);
            Ok(())
        })
    }
}

impl Rows<'_> {
    fn decode(mut self, text: &[u8], cells: &mut Cells) -> Result<Batch, Fault> {
        let newline = self.header.dialect.newline;
        cells.split(text, self.header.dialect);
        let line_of = |row: &Range<usize>| lines_in(&text[..cells.span(row.clone(), text).start], newline);

        let mut columns = self.target.columns(cells.rows().len());
        let mut records = Vec::with_capacity(cells.rows().len());
        for row in cells.rows().filter(|row| self.is_record(&text[cells.span(row.clone(), text)])) {
            let width = self.header.width;
            if row.len() > width && cells.values(row.start + width..row.end, text).any(|extra| !extra.is_empty()) {
                let problem = "so its values may be in the wrong columns (quote values that hold the delimiter)";
                columns.reject(|| {
                    Fault::at(
                        line_of(&row),
                        format!("the row has {} cells where others have {width}, {problem}", row.len()),
                    )
                });
            } else {
                records.push(row);
            }
        }
        if let Some(last) = cells.rows().next_back().filter(|_| cells.is_unterminated) {
            self.check_ending(text, cells, &records).map_err(|fault| fault.moved_to(line_of(&last)))?;
        }

        for route in &mut self.routes.routes {
            fill(route, text, cells, &records, &mut columns);
        }
        self.routes.fill_absent(&mut columns, records.len());
        columns.finish(records.len(), lines_in(text, newline), |row| line_of(&records[row]))
    }

    /// Whether a row is neither blank nor the header again.
    #[inline]
    fn is_record(&self, row: &[u8]) -> bool {
        let is_filler =
            |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'"' | 0x1a) || *byte == self.header.dialect.delimiter;
        !row.iter().all(is_filler) && row.strip_prefix("\u{feff}".as_bytes()).unwrap_or(row) != self.header.text
    }

    /// A missing last newline is common and harmless. It is a truncation only if the row also falls short of the others.
    fn check_ending(&self, text: &[u8], cells: &Cells, records: &[Range<usize>]) -> Result<(), Fault> {
        if cells.is_unclosed {
            return Err(Fault::truncated("a quote that opens in this row never closes"));
        }
        let [earlier @ .., last] = records else { return Ok(()) };
        if Some(last) != cells.rows().next_back().as_ref() || earlier.is_empty() {
            return Ok(());
        }
        if earlier.iter().all(|row| row.len() > last.len())
            && !is_footer(&text[cells.span(last.clone(), text)], last.len())
        {
            return Err(Fault::truncated(&format!(
                "its last row stops after {} of {} cells",
                last.len(),
                earlier[0].len()
            )));
        }
        let is_time = |route: &Route<'_>| matches!(route.sink, Sink::Field(field) if self.target.plan.fields[field].time.is_some());
        let last_cell_length = |row: &Range<usize>| cells.span(row.end - 1..row.end, text).len();
        let ends_in_time = self.routes.routes.iter().any(|route| route.column + 1 == last.len() && is_time(route));
        let usual = last_cell_length(&earlier[0]);
        if ends_in_time
            && earlier.len() >= 5
            && last_cell_length(last) < usual
            && earlier.iter().all(|row| last_cell_length(row) == usual)
        {
            return Err(Fault::truncated("its last row stops in the middle of a time"));
        }
        Ok(())
    }
}

/// Such as `(200 rows)` or `End of report`.
fn is_footer(row: &[u8], cells: usize) -> bool {
    cells == 1 && row.contains(&b' ') && row.iter().any(u8::is_ascii_alphabetic)
}

/// Column by column, since a loop over one kind of value predicts its branches far better than one over a row.
fn fill(route: &mut Route<'_>, text: &[u8], cells: &Cells, records: &[Range<usize>], columns: &mut Columns<'_>) {
    let spans = records.iter().map(|row| match row.start + route.column {
        cell if cell < row.end => cells.span(cell..cell + 1, text),
        _ => 0..0,
    });
    let plain = |span: Range<usize>| match &text[span.clone()] {
        [b'"', inner @ .., b'"'] if !cells.has_inner_quotes || !inner.contains(&b'"') => {
            Some(span.start + 1..span.end - 1)
        }
        [b'"' | b' ', ..] => None,
        _ => Some(span),
    };
    let Sink::Field(field) = route.sink else {
        return spans.for_each(|span| route.sink.push(Some(Cell::Text(&split::unquoted(&text[span]))), columns));
    };
    match columns.column(field) {
        Column::Time(column) => spans.for_each(|span| match plain(span.clone()) {
            Some(span) => column.push(Cell::Text(&text[span])),
            None => column.push(Cell::Text(&split::unquoted(&text[span]))),
        }),
        Column::Label(column) => spans.for_each(|span| match plain(span.clone()) {
            Some(span) => column.push_span(text, span),
            None => column.push(Cell::Text(&split::unquoted(&text[span]))),
        }),
    }
}
