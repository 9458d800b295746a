//! A column of partition or breakdown values, as one decoder fills it.

use std::io::Write;
use std::ops::Range;

use arrears_core::disorder::Labels;
use foldhash::HashMap;
use jiff::Timestamp;

use crate::columns::Cell;

/// A value this short fits in one integer beside its length, and is then found without comparing bytes.
const SHORT: usize = 15;
/// Past this many values, a batch repeats too few of them to repay finding them here as well as in the whole source.
const MAX_REMEMBERED: usize = 192;

#[derive(Debug, Default)]
pub struct LabelColumn {
    pub labels: Labels,
    short: HashMap<u128, u32>,
    spelling: Vec<u8>,
}

impl LabelColumn {
    /// Takes `bytes[span]`. Being free to read past its end makes this the fastest way in.
    #[inline(always)]
    pub fn push_span(&mut self, bytes: &[u8], span: Range<usize>) {
        let code = match bytes[span.start..].first_chunk() {
            Some(window) if span.len() <= SHORT => self.short_code(window, span.len()),
            _ => self.code(&bytes[span]),
        };
        self.labels.codes.push(code);
    }

    pub fn push(&mut self, cell: Cell<'_>) {
        let code = self.code_of(cell);
        self.labels.codes.push(code);
    }

    /// Gives a value the next code, for a decoder that has codes of its own.
    pub fn define(&mut self, cell: Cell<'_>) {
        spell(cell, &mut self.spelling);
        self.labels.values.push(&self.spelling);
    }

    /// The code for a value, without adding a row.
    pub fn code_of(&mut self, cell: Cell<'_>) -> u32 {
        if let Cell::Text(text) = cell {
            return self.code(text);
        }
        let mut spelling = std::mem::take(&mut self.spelling);
        spell(cell, &mut spelling);
        let code = self.code(&spelling);
        self.spelling = spelling;
        code
    }

    fn code(&mut self, text: &[u8]) -> u32 {
        if text.len() > SHORT {
            return self.labels.values.push(text);
        }
        let mut window = [0; SHORT + 1];
        window[..text.len()].copy_from_slice(text);
        self.short_code(&window, text.len())
    }

    #[inline(always)]
    fn short_code(&mut self, window: &[u8; SHORT + 1], length: usize) -> u32 {
        let key = u128::from_le_bytes(*window) & ((1 << (8 * length)) - 1) | (length as u128) << (8 * SHORT);
        match self.short.get(&key) {
            Some(&code) => code,
            None => self.remember(key, &window[..length]),
        }
    }

    #[inline(never)]
    fn remember(&mut self, key: u128, text: &[u8]) -> u32 {
        let code = self.labels.values.push(text);
        if self.short.len() < MAX_REMEMBERED {
            self.short.insert(key, code);
        }
        code
    }
}

/// Writes a typed value as a text file would hold it.
pub fn spell(cell: Cell<'_>, spelling: &mut Vec<u8>) {
    spelling.clear();
    // Writing to a vector cannot fail.
    let _ = match cell {
        Cell::Null => Ok(()),
        Cell::Text(text) => spelling.write_all(text),
        Cell::Integer(number) => spelling.write_all(itoa::Buffer::new().format(number).as_bytes()),
        Cell::Huge(high, low) => write!(spelling, "{}", i128::from(high) << 64 | i128::from(low)),
        Cell::Single(number) => write!(spelling, "{number}"),
        Cell::Float(number) => write!(spelling, "{number}"),
        Cell::Instant(time) | Cell::Local(time) => match Timestamp::from_microsecond(time) {
            Ok(instant) if matches!(cell, Cell::Instant(_)) => write!(spelling, "{instant}"),
            Ok(instant) => write!(spelling, "{}", jiff::tz::Offset::UTC.to_datetime(instant)),
            Err(_) => write!(spelling, "{time}"),
        },
    };
}
