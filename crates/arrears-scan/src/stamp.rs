//! Times that come one at a time, from a running consumer.

use arrears_core::time::Micros;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::TimeFormat;
use crate::columns::Cell;
use crate::time::{Convention, TimeReader, wall_of};

/// One record's time, as its payload has it.
#[derive(Debug, Clone, Copy)]
pub enum Stamp<'a> {
    /// A whole number since the epoch.
    Integer(i64),
    /// The same, with a fraction.
    Float(f64),
    /// Any spelling that a file may use.
    Text(&'a [u8]),
    /// A wall-clock time with no zone.
    Local(DateTime),
}

/// Reads stamps as a file's times are read. With no format, each number's size gives its unit.
pub struct StampReader(Convention);

impl StampReader {
    /// `zone` is that of times that name none.
    pub fn new(format: Option<&TimeFormat>, zone: &TimeZone) -> Self {
        Self(Convention::settle(&[], format, zone))
    }

    /// The time, unless the stamp is blank, unreadable or in doubt.
    pub fn read(&self, stamp: Stamp<'_>) -> Option<Micros> {
        let cell = match stamp {
            Stamp::Integer(number) => Cell::Integer(number),
            Stamp::Float(number) => Cell::Float(number),
            Stamp::Text(text) => Cell::Text(text),
            Stamp::Local(wall) => Cell::Local(wall_of(wall)),
        };
        let mut reader = TimeReader::new(&self.0);
        reader.read_common(cell).or_else(|| reader.read(cell).ok()?)
    }
}
