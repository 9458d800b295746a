//! Reading times. A [`Convention`] is settled once for each field, and a [`TimeReader`] applies it to each value.

mod convention;
mod iso;
mod number;
mod spelled;

use arrears_core::disorder::TIMES;
use arrears_core::time::{MINUTE, Micros, SECOND};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

pub use convention::{Convention, TimeFormat};
use iso::IsoReader;
pub use number::Unit;
use number::{Number, Scale};

use crate::columns::Cell;

/// What exporters write where there is no value.
const BLANKS: [&str; 11] = ["", "null", "na", "n/a", "#n/a", "nan", "nat", "none", "nil", "\\n", "-"];

/// Why a value gives no time. Each message continues "`field` is `value`, ".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("which is not a time in a known spelling (give its pattern with --time-format)")]
    Unknown,
    #[error("which does not match --time-format")]
    NotThePattern,
    #[error("which is not a time that exists (for a number, give its unit with --time-format)")]
    OutOfRange,
    #[error(
        "whose zone abbreviation means different things in different places (write it as plain text in --time-format, and give --tz)"
    )]
    ZoneAbbreviation,
    #[error(
        "a local time that a change of clocks made happen twice or never (export times with their offset, or give a fixed --tz such as +01:00)"
    )]
    ClocksChanged,
    #[error("which is not valid JSON")]
    BrokenJson,
    #[error(
        "and nothing shows whether its day or its month comes first. Say which with --time-format, such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'"
    )]
    DayOrMonth,
    #[error(
        "which has day and month the other way round from earlier values. Say which is right with --time-format, such as '%d/%m/%Y %H:%M:%S'"
    )]
    DayOrderChanged,
    #[error("whose year could be at either end. Say which with --time-format, such as '%d/%m/%y %H:%M:%S'")]
    ShortYear,
    #[error("too small to tell its unit. Give --time-format s, ms, us or ns, or `excel` for a spreadsheet's days")]
    UnitUnclear,
    #[error("which a spreadsheet or a small number type has rounded to a few digits. Export it again with every digit")]
    Rounded,
}

impl TimeError {
    /// Whether the doubt is about the whole field, so that skipping this record would not settle it.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::DayOrMonth | Self::DayOrderChanged | Self::ShortYear | Self::UnitUnclear | Self::Rounded)
    }
}

/// A time as it was written: a wall clock counted as if it were UTC, and its offset if it gave one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Written {
    wall: Micros,
    offset: Option<Micros>,
}

pub struct TimeReader<'c> {
    convention: &'c Convention,
    iso: IsoReader,
    /// The zone's offset, if it never changes.
    fixed_offset: Option<Micros>,
    /// The last wall-clock minute looked up in the zone, and its offset.
    looked_up: (i64, Micros),
}

impl<'c> TimeReader<'c> {
    pub fn new(convention: &'c Convention) -> Self {
        let fixed_offset = convention.zone.to_fixed_offset().ok().map(micros_of);
        Self { convention, iso: IsoReader::default(), fixed_offset, looked_up: (i64::MIN, 0) }
    }

    /// What an integer must be multiplied by, if that is all there is to reading one.
    pub fn integer_factor(&self) -> Option<i64> {
        match self.convention.scale {
            Scale::Epoch(unit) if unit != Unit::Nanoseconds => Some(unit.micros()),
            _ => None,
        }
    }

    /// The zone's offset, if it never changes.
    pub fn fixed_offset(&self) -> Option<Micros> {
        self.fixed_offset
    }

    /// Reads the spellings that large inputs have. For anything else, [`read`](Self::read) has the answer.
    #[inline(always)]
    pub fn read_common(&mut self, cell: Cell<'_>) -> Option<Micros> {
        match (cell, self.convention.scale) {
            _ if self.convention.pattern.is_some() => None,
            (Cell::Text(text), Scale::Epoch(unit)) => unit.scale(number::digits(text)?),
            (Cell::Text(text), _) => {
                self.iso.read(text).and_then(|written| Some(written.wall - written.offset.or(self.fixed_offset)?))
            }
            (Cell::Integer(number), Scale::Epoch(unit)) => unit.scale(number),
            (Cell::Instant(time), _) => Some(time).filter(|time| TIMES.contains(time)),
            (Cell::Local(wall), _) => wall.checked_sub(self.fixed_offset?).filter(|time| TIMES.contains(time)),
            _ => None,
        }
    }

    /// The time, or `None` for a blank.
    pub fn read(&mut self, cell: Cell<'_>) -> Result<Option<Micros>, TimeError> {
        let written = match cell {
            Cell::Null => return Ok(None),
            Cell::Float(number) if number.is_nan() => return Ok(None),
            Cell::Instant(wall) => Written { wall, offset: Some(0) },
            Cell::Local(wall) => Written { wall, offset: None },
            Cell::Integer(number) if self.convention.pattern.is_some() => self.read_text(&number.to_string())?,
            Cell::Integer(number) => self.convention.scale.apply(Number::Whole(number))?,
            Cell::Huge(..) => return Err(TimeError::OutOfRange),
            // Past this, a 32-bit float cannot tell one whole number from the next.
            Cell::Single(number) if number.abs() > (1 << f32::MANTISSA_DIGITS) as f32 => {
                return Err(TimeError::Rounded);
            }
            Cell::Single(number) => return self.read(Cell::Float(number.into())),
            Cell::Float(number) => self.convention.scale.apply(Number::Float(number))?,
            Cell::Text(text) => match String::from_utf8_lossy(text).trim() {
                text if is_blank(text) => return Ok(None),
                text => self.read_text(text)?,
            },
        };
        if !TIMES.contains(&written.wall) {
            return Err(TimeError::OutOfRange);
        }
        let offset = written.offset.or(self.fixed_offset).map_or_else(|| self.zone_offset(written.wall), Ok)?;
        Some(written.wall - offset).filter(|time| TIMES.contains(time)).map(Some).ok_or(TimeError::OutOfRange)
    }

    fn read_text(&mut self, text: &str) -> Result<Written, TimeError> {
        if let Some(pattern) = &self.convention.pattern {
            return spelled::by_pattern(pattern, text);
        }
        if let Some(written) = self.iso.read(text.as_bytes()) {
            return Ok(written);
        }
        match Number::parse(text) {
            Some(number) => self.convention.scale.apply(number),
            None => spelled::parse(text)?.resolve(self.convention.day_order),
        }
    }

    fn zone_offset(&mut self, wall: Micros) -> Result<Micros, TimeError> {
        let minute = wall.div_euclid(MINUTE);
        if self.looked_up.0 != minute {
            let civil = Offset::UTC.to_datetime(Timestamp::from_microsecond(wall).map_err(|_| TimeError::OutOfRange)?);
            let AmbiguousOffset::Unambiguous { offset } = self.convention.zone.to_ambiguous_timestamp(civil).offset()
            else {
                return Err(TimeError::ClocksChanged);
            };
            self.looked_up = (minute, micros_of(offset));
        }
        Ok(self.looked_up.1)
    }
}

/// Reads one time that a user typed, in any spelling that a file may use.
pub fn read_instant(text: &str, zone: &TimeZone) -> Option<Micros> {
    let convention = Convention::settle(&[text.to_owned()], None, zone);
    TimeReader::new(&convention).read(Cell::Text(text.as_bytes())).ok()?
}

pub fn is_blank(text: &str) -> bool {
    text.len() <= 4 && BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(text))
}

fn micros_of(offset: Offset) -> Micros {
    Micros::from(offset.seconds()) * SECOND
}

/// A wall-clock time as microseconds since the epoch's midnight.
pub fn wall_of(civil: jiff::civil::DateTime) -> Micros {
    civil.duration_since(jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0)).as_nanos().div_euclid(1000) as Micros
}

#[cfg(test)]
mod tests;
