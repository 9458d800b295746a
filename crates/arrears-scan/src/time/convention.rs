//! What a field's times mean, decided once from its first values so that no two records are read differently.

use std::str::FromStr;

use arrears_core::disorder::PLAUSIBLE;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::number::{Number, Scale, Unit};
use super::spelled::{self, DayOrder};
use super::{TimeError, TimeReader};
use crate::columns::Cell;

/// A value of `--time-format`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TimeFormat {
    /// Numbers since the epoch.
    Epoch(Unit),
    /// A spreadsheet's days since 1899-12-30.
    SpreadsheetDays,
    /// A strftime pattern.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        Ok(match typed.trim().to_lowercase().as_str() {
            "s" => Self::Epoch(Unit::Seconds),
            "ms" => Self::Epoch(Unit::Milliseconds),
            "us" | "µs" => Self::Epoch(Unit::Microseconds),
            "ns" => Self::Epoch(Unit::Nanoseconds),
            "excel" => Self::SpreadsheetDays,
            _ if !typed.contains('%') => {
                return Err("give s, ms, us, ns, excel, or a strftime pattern such as '%d/%m/%Y %H:%M:%S'".to_owned());
            }
            _ => {
                let example = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                strtime::format(typed, &example).map_err(|error| error.to_string())?;
                Self::Pattern(typed.to_owned())
            }
        })
    }
}

impl TimeFormat {
    /// Whether this could be meant for a field with these first values.
    pub(crate) fn fits(&self, values: &[String]) -> bool {
        match self {
            Self::Pattern(pattern) => values.iter().any(|value| spelled::by_pattern(pattern, value).is_ok()),
            _ => !numbers_in(values).is_empty(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Convention {
    pub(super) pattern: Option<String>,
    pub(super) scale: Scale,
    pub(super) day_order: Option<DayOrder>,
    pub(super) zone: TimeZone,
    is_counter: bool,
}

impl Convention {
    /// `values` are the field's first, without blanks.
    pub fn settle(values: &[String], format: Option<&TimeFormat>, zone: &TimeZone) -> Self {
        let (pattern, scale) = match format {
            Some(TimeFormat::Pattern(pattern)) => (Some(pattern.clone()), Scale::EachBySize),
            Some(&TimeFormat::Epoch(unit)) => (None, Scale::Epoch(unit)),
            Some(TimeFormat::SpreadsheetDays) => (None, Scale::SpreadsheetDays),
            None => (None, scale_of(values)),
        };
        let day_order = values.iter().find_map(|value| proven_order(value));
        Self { pattern, scale, day_order, zone: zone.clone(), is_counter: false }
    }

    /// For a field that only orders records. Its numbers need no unit, and every digit counts.
    pub fn settle_for_order(values: &[String], format: Option<&TimeFormat>, zone: &TimeZone) -> Self {
        let as_time = Self::settle(values, format, zone);
        let numbers = numbers_in(values);
        if numbers.is_empty() || as_time.pattern.is_some() || as_time.scale == Scale::Refused(TimeError::Rounded) {
            return as_time;
        }
        let has_room_for_fractions = numbers.iter().all(|number| number.size().abs() < 1e10);
        let has_fractions = numbers.iter().any(|number| !matches!(number, Number::Whole(_)));
        let unit = match (has_room_for_fractions, has_fractions) {
            (true, true) => Unit::Seconds,
            (false, true) => Unit::Milliseconds,
            (_, false) => Unit::Microseconds,
        };
        Self { scale: Scale::Epoch(unit), is_counter: !as_time.reads_as_times(values), ..as_time }
    }

    /// Whether the field numbers its records, as an offset does, and is no time.
    pub fn is_counter(&self) -> bool {
        self.is_counter
    }

    /// Whether most of the values are times, and plausible ones if they are numbers, or would be once the user has settled a doubt.
    pub fn reads_as_times(&self, values: &[String]) -> bool {
        let mut reader = TimeReader::new(self);
        let times = values.iter().filter(|value| match reader.read(Cell::Text(value.as_bytes())) {
            Ok(time) => time.is_some_and(|time| PLAUSIBLE.contains(&time) || Number::parse(value).is_none()),
            Err(error) => matches!(error, TimeError::DayOrMonth | TimeError::ShortYear | TimeError::Rounded),
        });
        times.count() * 2 > values.len()
    }

    /// Whether a value is a date whose day and month only another value can tell apart.
    pub fn needs_day_order(value: &str) -> bool {
        spelled::parse(value).is_ok_and(|spelled| spelled.has_year_last() && spelled.proven_order().is_none())
    }

    /// Whether a value tells them apart.
    pub fn proves_day_order(value: &str) -> bool {
        proven_order(value).is_some()
    }
}

fn proven_order(value: &str) -> Option<DayOrder> {
    spelled::parse(value).ok()?.proven_order()
}

/// The values as numbers, if most of them are.
fn numbers_in(values: &[String]) -> Vec<Number> {
    let numbers: Vec<_> = values.iter().filter_map(|value| Number::parse(value)).collect();
    if numbers.len() * 2 > values.len() { numbers } else { Vec::new() }
}

fn scale_of(values: &[String]) -> Scale {
    let mut numbers = numbers_in(values);
    if numbers.is_empty() {
        return Scale::EachBySize;
    }
    // Zero and -1 stand for "unset", and say nothing about the unit.
    numbers.retain(|number| number.size().abs() > 1.0);
    numbers.sort_by(|a, b| a.size().total_cmp(&b.size()));
    let Some(median) = numbers.get(numbers.len() / 2) else { return Scale::Refused(TimeError::UnitUnclear) };
    if values.iter().all(|value| is_rounded(value)) {
        Scale::Refused(TimeError::Rounded)
    } else if median.as_date_digits().is_some() {
        Scale::DateDigits
    } else {
        Unit::by_size(median.size()).map_or(Scale::Refused(TimeError::UnitUnclear), Scale::Epoch)
    }
}

/// `1.77444E+12`: too few digits to reach the seconds.
fn is_rounded(value: &str) -> bool {
    value.split_once(['e', 'E']).is_some_and(|(mantissa, _)| mantissa.bytes().filter(u8::is_ascii_digit).count() < 10)
}
