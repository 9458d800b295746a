//! A column of partition or breakdown values, as one decoder fills it.

use std::io::Write;
use std::ops::Range;

use arrears_core::disorder::{Labels, Recent};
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
    long: Option<Recent<256>>,
    spelling: Vec<u8>,
}

impl LabelColumn {
    /// Takes `bytes[span]`. Being free to read past its end makes this the fastest way in.
    #[inline(always)]
    pub fn push_span(&mut self, bytes: &[u8], span: Range<usize>) {
        let code = match bytes[span.start..].first_chunk() {
            Some(&window) if span.len() <= SHORT => {
                let text = u128::from_le_bytes(window) & ((1 << (8 * span.len())) - 1);
                self.short_code(text | (span.len() as u128) << (8 * SHORT), || Cell::Text(&bytes[span]))
            }
            _ => self.long_code(&bytes[span]),
        };
        self.labels.codes.push(code);
    }

    #[inline]
    pub fn push(&mut self, cell: Cell<'_>) {
        let code = self.code_of(cell);
        self.labels.codes.push(code);
    }

    /// Gives a value the next code, whether or not it has one.
    pub fn define(&mut self, cell: Cell<'_>) -> u32 {
        match cell {
            Cell::Text(text) => self.labels.values.push(text),
            Cell::Integer(number) => self.labels.values.push(itoa::Buffer::new().format(number).as_bytes()),
            _ => {
                spell(cell, &mut self.spelling);
                self.labels.values.push(&self.spelling)
            }
        }
    }

    /// The code for a value, without adding a row.
    #[inline]
    pub fn code_of(&mut self, cell: Cell<'_>) -> u32 {
        let tagged = |tag: u8, number: i64| u128::from(tag) << (8 * SHORT) | u128::from(number as u64);
        let key = match cell {
            Cell::Null => 0,
            Cell::Text(text) if text.len() <= SHORT => packed(text) | (text.len() as u128) << (8 * SHORT),
            Cell::Text(text) => return self.long_code(text),
            Cell::Integer(number) => tagged(b'i', number),
            Cell::Float(number) => tagged(b'f', number.to_bits() as i64),
            Cell::Local(time) => tagged(b'l', time),
            _ => return self.define(cell),
        };
        self.short_code(key, || cell)
    }

    #[inline(always)]
    fn short_code<'c>(&mut self, key: u128, cell: impl FnOnce() -> Cell<'c>) -> u32 {
        match self.short.get(&key) {
            Some(&code) => code,
            None => self.remember(key, cell()),
        }
    }

    #[inline]
    fn long_code(&mut self, text: &[u8]) -> u32 {
        self.long.get_or_insert_default().id_of(text, || self.labels.values.push(text))
    }

    #[inline(never)]
    fn remember(&mut self, key: u128, cell: Cell<'_>) -> u32 {
        let code = self.define(cell);
        if self.short.len() < MAX_REMEMBERED {
            self.short.insert(key, code);
        }
        code
    }
}

/// Up to 16 bytes as one integer. Two loads that may overlap are far faster than a copy into a buffer.
#[inline]
fn packed(text: &[u8]) -> u128 {
    let joined = |head: u128, tail: u128, width: usize| head | tail << (8 * (text.len() - width));
    if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
        joined(u64::from_le_bytes(head).into(), u64::from_le_bytes(tail).into(), size_of::<u64>())
    } else if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
        joined(u32::from_le_bytes(head).into(), u32::from_le_bytes(tail).into(), size_of::<u32>())
    } else {
        text.iter().rfold(0, |packed, &byte| packed << 8 | u128::from(byte))
    }
}

/// Writes a typed value as a text file would hold it.
pub fn spell(cell: Cell<'_>, spelling: &mut Vec<u8>) {
    spelling.clear();
    // Writing to a vector cannot fail.
    let _ = match cell {
        Cell::Null => Ok(()),
        Cell::Text(text) => spelling.write_all(text),
        Cell::Integer(number) => write!(spelling, "{number}"),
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
