//! JSON Lines, JSON arrays, and objects that simply follow one another.

mod extent;
mod frame;
mod lookup;
mod reader;
mod shapes;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrears_core::words::excerpt;
use fearless_simd::{Level, Simd, dispatch};

pub use lookup::leaves;
pub use reader::JsonReader;

use super::chunks::{Chunk, Chunker, Framing, lines_in};
use super::{Table, Target, Task, Tasks};
use crate::columns::{Batch, Columns};
use crate::error::Fault;
use crate::limits;
use crate::pool::Pool;
use lookup::Invalid;

/// Roughly, to size the columns.
const RECORD_BYTES: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A broken record spoils only its own line.
    Lines,
    Array,
    /// Pretty-printed, or with nothing between them.
    Objects,
}

/// How a text that starts with `head` is laid out, if it is JSON.
pub fn layout(head: &[u8]) -> Option<Layout> {
    let head = head.trim_ascii_start();
    if let [b'[', rest @ ..] = head
        && matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..] | [b'n', b'u', b'l', b'l', ..])
    {
        return Some(Layout::Array);
    }
    let is_one_object =
        |line: &[u8]| line.starts_with(b"{") && frame::objects(line).0.first() == Some(&(0..record_in(line).len()));
    // The first line may be a title, or the tail of a record.
    if head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).take(5).any(is_one_object) {
        return Some(Layout::Lines);
    }
    matches!(head, [b'{', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]))
        .then_some(Layout::Objects)
}

/// A line without the spaces or the comma that end it.
fn record_in(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_end();
    line.strip_suffix(b",").unwrap_or(line)
}

pub struct JsonTable<'a> {
    chunker: Chunker<'a>,
    layout: Layout,
}

pub fn open(mut chunker: Chunker<'_>, layout: Layout) -> Result<JsonTable<'_>, Fault> {
    let mut length = chunker.peeked().len();
    while layout != Layout::Lines
        && length < limits::RECORD_BYTES
        && chunker.peeked().len() >= length
        && frame::objects(chunker.peeked()).0.is_empty()
    {
        length *= 2;
        chunker.peek(length)?;
    }
    Ok(JsonTable { chunker, layout })
}

impl<'a> Table<'a> for JsonTable<'a> {
    fn fields(&self) -> Vec<String> {
        let head = self.chunker.peeked();
        let records: Vec<_> = match self.layout {
            Layout::Lines => head.split(|&byte| byte == b'\n').map(record_in).collect(),
            _ => frame::objects(head).0.into_iter().map(|span| &head[span]).collect(),
        };
        let mut seen = HashSet::new();
        let names = records.into_iter().flat_map(|record| leaves(&String::from_utf8_lossy(record)));
        names.filter(|name| seen.insert(name.clone())).collect()
    }

    fn start(&self) -> (&'static str, u64) {
        ("line", 1)
    }

    fn into_tasks(self: Box<Self>, target: Target<'a>) -> Result<Tasks<'a>, Fault> {
        Ok(self.chunker.into_tasks(Records { layout: self.layout, target, spans: Vec::new(), readers: Arc::default() }))
    }
}

struct Records<'a> {
    layout: Layout,
    target: Target<'a>,
    /// The objects of the chunk that was just cut, unless they are lines.
    spans: Vec<Range<usize>>,
    readers: Arc<Pool<JsonReader<'a>>>,
}

impl<'a> Framing<'a> for Records<'a> {
    fn limit(&self) -> (usize, String) {
        (limits::RECORD_BYTES, limits::record_too_large())
    }

    fn cut(&mut self, bytes: &[u8]) -> usize {
        if self.layout == Layout::Lines {
            return memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
        }
        self.spans = frame::objects(bytes).0;
        self.spans.last().map_or(0, |last| last.end)
    }

    fn task(&mut self, chunk: Chunk) -> Task<'a> {
        let (layout, target, spans, readers) =
            (self.layout, self.target, std::mem::take(&mut self.spans), self.readers.clone());
        Box::new(move |emit| {
            let new = || JsonReader::new(target.plan.paths());
            emit(readers.with(new, |reader| decode(&chunk, layout, spans, reader, target))?);
            Ok(())
        })
    }
}

fn decode<'a>(
    chunk: &Chunk,
    layout: Layout,
    spans: Vec<Range<usize>>,
    reader: &mut JsonReader<'a>,
    target: Target<'a>,
) -> Result<Batch, Fault> {
    let text = lossy(chunk.bytes());
    let capacity = text.len() / RECORD_BYTES;
    let mut decoder =
        Decoder { text: &text, reader, columns: target.columns(capacity), starts: Vec::with_capacity(capacity) };
    if layout == Layout::Lines {
        dispatch!(Level::new(), simd => decoder.read_lines(simd))?;
    } else {
        let spans = if matches!(text, Cow::Borrowed(_)) { spans } else { frame::objects(text.as_bytes()).0 };
        dispatch!(Level::new(), simd => decoder.read_objects(simd, &spans))?;
        if chunk.is_last {
            decoder.check_ending(spans.last().map_or(0, |last| last.end), layout)?;
        }
    }
    let Decoder { columns, starts, .. } = decoder;
    columns.finish(starts.len(), line_at(&text, text.len()), |row| line_at(&text, starts[row]))
}

/// Stray bytes in a field that nobody asked for must not cost the record.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn line_at(text: &str, offset: usize) -> usize {
    lines_in(&text.as_bytes()[..offset], b'\n')
}

struct Decoder<'d, 'a> {
    text: &'d str,
    reader: &'d mut JsonReader<'a>,
    columns: Columns<'a>,
    /// Where each row's record starts.
    starts: Vec<usize>,
}

impl Decoder<'_, '_> {
    #[inline(always)]
    fn read_lines<S: Simd>(&mut self, simd: S) -> Result<(), Fault> {
        let (bytes, mut start) = (self.text.as_bytes(), 0);
        loop {
            start = bytes.len() - bytes[start..].trim_ascii_start().len();
            if start == bytes.len() {
                return Ok(());
            }
            start = match self.reader.recognise(simd, bytes, start) {
                Some(end) if matches!(bytes[end..], [b'\n', ..] | [b'\r', b'\n', ..]) => {
                    self.accept(start);
                    end + 1
                }
                _ => self.parse_line(start)?,
            };
        }
    }

    /// Returns where the line ends.
    fn parse_line(&mut self, start: usize) -> Result<usize, Fault> {
        let rest = &self.text.as_bytes()[start..];
        let newline = memchr::memchr(b'\n', rest);
        let line = &rest[..newline.unwrap_or(rest.len())];
        let span = start..start + record_in(line).len();
        match self.reader.parse(self.text, span.clone()) {
            Ok(()) => self.accept(start),
            Err(Invalid::Syntax) if newline.is_none() && line.starts_with(b"{") => {
                return Err(
                    Fault::truncated("its last record stops before its end").moved_to(line_at(self.text, start))
                );
            }
            Err(Invalid::Syntax) => self.reject(span),
            Err(Invalid::TooDeep) => return Err(Fault::at(line_at(self.text, start), limits::nested_too_deep())),
        }
        Ok(start + line.len())
    }

    #[inline(always)]
    fn read_objects<S: Simd>(&mut self, simd: S, spans: &[Range<usize>]) -> Result<(), Fault> {
        let mut previous_end = 0;
        for span in spans {
            self.read_gap(previous_end..span.start);
            if self.reader.recognise(simd, self.text.as_bytes(), span.start) != Some(span.end) {
                self.reader.parse(self.text, span.clone()).map_err(|invalid| self.broken(span.clone(), invalid))?;
            }
            self.accept(span.start);
            previous_end = span.end;
        }
        Ok(())
    }

    /// Without lines to start afresh from, one broken record could swallow any number of others unseen.
    fn broken(&self, span: Range<usize>, invalid: Invalid) -> Fault {
        let message = match invalid {
            Invalid::TooDeep => limits::nested_too_deep(),
            Invalid::Syntax => format!(
                "the record `{}` is not valid JSON. Repair it, or export as JSON Lines",
                excerpt(&self.text[span.clone()])
            ),
        };
        Fault::at(line_at(self.text, span.start), message)
    }

    /// Counts the array elements that are not objects.
    #[inline]
    fn read_gap(&mut self, gap: Range<usize>) {
        let mut start = gap.start;
        for element in self.text.as_bytes()[gap].split(|byte| matches!(byte, b',' | b'[' | b']')) {
            if !element.trim_ascii().is_empty() {
                self.reject(
                    start + element.len() - element.trim_ascii_start().len()..start + element.trim_ascii_end().len(),
                );
            }
            start += element.len() + 1;
        }
    }

    fn check_ending(&mut self, start: usize, layout: Layout) -> Result<(), Fault> {
        let rest = &self.text.as_bytes()[start..];
        let evidence = if frame::objects(rest).1 {
            "its last record stops before its end"
        } else if layout == Layout::Array && !rest.trim_ascii_end().ends_with(b"]") {
            "its array is never closed"
        } else {
            self.read_gap(start..self.text.len());
            return Ok(());
        };
        Err(Fault::truncated(evidence).moved_to(line_at(self.text, start + memchr::memchr(b'{', rest).unwrap_or(0))))
    }

    #[inline(always)]
    fn accept(&mut self, start: usize) {
        self.starts.push(start);
        self.reader.deliver(self.text, &mut self.columns);
    }

    fn reject(&mut self, span: Range<usize>) {
        let text = self.text;
        self.columns.reject(|| {
            Fault::at(line_at(text, span.start), format!("`{}` is not a valid JSON object", excerpt(&text[span])))
        });
    }
}
