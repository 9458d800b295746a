//! Where every format puts the wanted fields of its records, and the batch that comes of them.

use std::ops::Range;

use arrears_core::disorder::Labels;
use arrears_core::time::Micros;
use arrears_core::words::excerpt;

use crate::error::Fault;
use crate::labels::{self, LabelColumn};
use crate::limits;
use crate::plan::Plan;
use crate::time::{TimeError, TimeReader};

/// How many unreadable records are described.
pub const MAX_EXAMPLES: usize = 3;

/// In place of a time. Both are below every time that a record may carry.
const MISSING: Micros = Micros::MIN;
const UNREADABLE: Micros = Micros::MIN + 1;

/// One value, as its format typed it.
#[derive(Debug, Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Text(&'a [u8]),
    Integer(i64),
    /// A whole number too large for an `Integer`, as its high and low halves.
    Huge(i64, u64),
    Single(f32),
    Float(f64),
    Instant(Micros),
    /// A wall-clock time with no zone, counted as if it were UTC.
    Local(Micros),
}

impl Cell<'_> {
    pub fn boolean(value: bool) -> Self {
        Self::Text(if value { b"true" } else { b"false" })
    }

    /// The number `digits`, with the last `scale` of them after the point.
    #[inline]
    pub fn decimal(digits: i128, scale: i32) -> Self {
        match scale {
            0 => digits.try_into().map_or(Self::Huge((digits >> 64) as i64, digits as u64), Self::Integer),
            _ => Self::Float(digits as f64 / 10_f64.powi(scale)),
        }
    }
}

/// The decoded records of one chunk.
#[derive(Debug, Default)]
pub struct Batch {
    /// The plan's time fields, then its labels.
    pub times: Vec<Vec<Micros>>,
    pub labels: Vec<Labels>,
    /// For each field of the plan, whether any record had it.
    pub present: Vec<bool>,
    pub lacking: u64,
    pub unreadable: u64,
    pub unselected: u64,
    pub examples: Vec<Fault>,
    /// The lines or records that the chunk covers.
    pub extent: u64,
}

impl Batch {
    pub fn size_bytes(&self) -> usize {
        let times = self.times.iter().map(|times| size_of_val(times.as_slice()));
        let labels = self.labels.iter().map(|labels| size_of_val(labels.codes.as_slice()) + labels.values.size_bytes());
        size_of::<Self>() + times.chain(labels).sum::<usize>()
    }
}

pub enum Column<'p> {
    Time(TimeColumn<'p>),
    Label(LabelColumn),
}

pub struct TimeColumn<'p> {
    pub reader: TimeReader<'p>,
    pub times: Vec<Micros>,
    has_gaps: bool,
    /// Rows with their values. A fatal error ends the list.
    errors: Vec<(usize, String, TimeError)>,
}

impl TimeColumn<'_> {
    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        match self.reader.read_common(cell) {
            Some(time) => self.times.push(time),
            None => self.push_uncommon(cell),
        }
    }

    #[inline(never)]
    fn push_uncommon(&mut self, cell: Cell<'_>) {
        match self.reader.read(cell) {
            Ok(Some(time)) => self.times.push(time),
            Ok(None) => {
                self.times.push(MISSING);
                self.has_gaps = true;
            }
            Err(error) => self.push_error(cell, error),
        }
    }

    fn push_error(&mut self, cell: Cell<'_>, error: TimeError) {
        let is_ended = self.errors.last().is_some_and(|(_, _, error)| error.is_fatal());
        if !is_ended && (self.errors.len() < MAX_EXAMPLES || error.is_fatal()) {
            let mut value = Vec::new();
            labels::spell(cell, &mut value);
            self.errors.push((self.times.len(), excerpt(String::from_utf8_lossy(&value).trim()), error));
        }
        self.times.push(UNREADABLE);
        self.has_gaps = true;
    }
}

/// A column for each field of a plan. A decoder gives each the same number of rows, row by row or column by column.
pub struct Columns<'p> {
    plan: &'p Plan,
    /// What the file's folders say about each field, for records that lack it.
    folder_values: &'p [Option<String>],
    columns: Vec<Column<'p>>,
    absences: Vec<usize>,
    rejected: u64,
    passed_over: u64,
    examples: Vec<Fault>,
}

impl<'p> Columns<'p> {
    pub fn new(plan: &'p Plan, folder_values: &'p [Option<String>], rows: usize) -> Self {
        let columns = plan.fields.iter().map(|field| match &field.time {
            Some(convention) => {
                let reader = TimeReader::new(convention);
                Column::Time(TimeColumn {
                    reader,
                    times: Vec::with_capacity(rows),
                    has_gaps: false,
                    errors: Vec::new(),
                })
            }
            None => {
                let mut column = LabelColumn::default();
                column.labels.codes.reserve(rows);
                Column::Label(column)
            }
        });
        Self {
            plan,
            folder_values,
            columns: columns.collect(),
            absences: vec![0; plan.fields.len()],
            rejected: 0,
            passed_over: 0,
            examples: Vec::new(),
        }
    }

    #[inline]
    pub fn column(&mut self, field: usize) -> &mut Column<'p> {
        &mut self.columns[field]
    }

    #[inline]
    pub fn push(&mut self, field: usize, cell: Cell<'_>) {
        match &mut self.columns[field] {
            Column::Time(column) => column.push(cell),
            Column::Label(column) => column.push(cell),
        }
    }

    /// Takes the text `bytes[span]`.
    #[inline(always)]
    pub fn push_span(&mut self, field: usize, bytes: &[u8], span: Range<usize>) {
        match &mut self.columns[field] {
            Column::Time(column) => column.push(Cell::Text(&bytes[span])),
            Column::Label(column) => column.push_span(bytes, span),
        }
    }

    /// For a record that does not have the field at all.
    pub fn push_absent(&mut self, field: usize) {
        match &self.folder_values[field] {
            Some(value) => self.push(field, Cell::Text(value.as_bytes())),
            None => {
                self.absences[field] += 1;
                self.push(field, Cell::Null);
            }
        }
    }

    /// For a chunk none of whose records has the field.
    pub fn fill_absent(&mut self, field: usize, rows: usize) {
        let value = self.folder_values[field].as_ref();
        let cell = value.map_or(Cell::Null, |value| Cell::Text(value.as_bytes()));
        match &mut self.columns[field] {
            Column::Time(column) => (0..rows).for_each(|_| column.push(cell)),
            Column::Label(column) => column.labels.codes = vec![column.code_of(cell); rows],
        }
        self.absences[field] = if value.is_some() { 0 } else { rows };
    }

    /// For a field inside a text that should hold JSON and is broken.
    pub fn push_broken(&mut self, field: usize, text: &[u8]) {
        match &mut self.columns[field] {
            Column::Time(column) => column.push_error(Cell::Text(text), TimeError::BrokenJson),
            Column::Label(column) => column.push(Cell::Null),
        }
    }

    /// Counts a record that has nothing in it, such as a tombstone.
    pub fn pass_over(&mut self) {
        self.passed_over += 1;
    }

    /// Counts a record that is unreadable as a whole, and so has no row.
    pub fn reject(&mut self, describe: impl FnOnce() -> Fault) {
        self.rejected += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(describe());
        }
    }

    /// Drops the rows that lack a time or are not selected. `offset_of` gives a row's line or record within the chunk.
    pub fn finish(mut self, rows: usize, extent: usize, offset_of: impl Fn(usize) -> usize) -> Result<Batch, Fault> {
        let mut batch =
            Batch { unreadable: self.rejected, lacking: self.passed_over, extent: extent as u64, ..Batch::default() };
        batch.present = self.absences.iter().map(|&absences| absences < rows).collect();
        let mut needs_sifting = self.plan.select.is_some();
        for (column, field) in self.columns.into_iter().zip(&self.plan.fields) {
            let describe =
                |row, problem: String| Fault::at(offset_of(row), format!("`{}` {problem}", excerpt(&field.name)));
            match column {
                Column::Time(column) => {
                    for (row, value, error) in column.errors {
                        let fault = describe(row, format!("is `{value}`, {error}"));
                        if error.is_fatal() {
                            return Err(fault);
                        }
                        self.examples.push(fault);
                    }
                    needs_sifting |= column.has_gaps;
                    batch.times.push(column.times);
                }
                Column::Label(LabelColumn { labels, .. }) => {
                    match oversized_row(&labels).filter(|_| !self.plan.is_sample) {
                        Some(row) => return Err(describe(row, label_too_long(field.flag))),
                        None => batch.labels.push(labels),
                    }
                }
            }
        }
        self.examples.sort_by_key(|example| example.offset);
        self.examples.dedup_by_key(|example| example.offset);
        batch.examples = self.examples;
        if needs_sifting {
            sift(&mut batch, rows, self.plan.select.as_ref());
        }
        Ok(batch)
    }
}

fn oversized_row(Labels { values, codes }: &Labels) -> Option<usize> {
    let is_oversized = |code: u32| values.get(code).len() > limits::LABEL_BYTES;
    if values.size_bytes() <= limits::LABEL_BYTES || !(0..values.len() as u32).any(is_oversized) {
        return None;
    }
    codes.iter().position(|&code| is_oversized(code))
}

fn label_too_long(flag: &str) -> String {
    format!(
        "is longer than the limit of {} KB for a value. Give {flag} a field with short values",
        limits::LABEL_BYTES >> 10
    )
}

fn sift(batch: &mut Batch, rows: usize, select: Option<&Range<Micros>>) {
    let mut kept = Vec::with_capacity(rows);
    for row in 0..rows {
        let times = || batch.times.iter().map(|times| times[row]);
        let is_outside =
            |span: &Range<Micros>| batch.times[1][row] > UNREADABLE && !span.contains(&batch.times[1][row]);
        if select.is_some_and(is_outside) {
            batch.unselected += 1;
        } else if times().all(|time| time > UNREADABLE) {
            kept.push(row);
        } else if times().any(|time| time == UNREADABLE) {
            batch.unreadable += 1;
        } else {
            batch.lacking += 1;
        }
    }
    if kept.len() < rows {
        batch.times.iter_mut().for_each(|times| keep(times, &kept));
        batch.labels.iter_mut().for_each(|labels| keep(&mut labels.codes, &kept));
    }
}

fn keep<T: Copy>(column: &mut Vec<T>, rows: &[usize]) {
    rows.iter().enumerate().for_each(|(to, &from)| column[to] = column[from]);
    column.truncate(rows.len());
}
