//! Times as people, spreadsheets and logs spell them: a clock with its zone, and a date around it in any order.

use arrears_core::time::{HOUR, MINUTE, Micros, SECOND};
use jiff::civil::Date;
use jiff::fmt::{strtime, temporal};
use jiff::tz::Offset;

use super::{TimeError, Written, iso, micros_of, wall_of};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const FILLERS: [&str; 7] = ["t", "at", "of", "st", "nd", "rd", "th"];
const UTC_NAMES: [&str; 4] = ["z", "utc", "gmt", "ut"];
const LONGEST: usize = 100;

/// Which comes first in a date such as `04/03/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

/// A time whose date may still need its field's [`DayOrder`].
#[derive(Debug, Clone, Copy)]
pub struct Spelled {
    date: SpelledDate,
    clock: Micros,
    offset: Option<Micros>,
}

#[derive(Debug, Clone, Copy)]
enum SpelledDate {
    Known { year: i64, month: i64, day: i64 },
    YearLast { first: i64, second: i64, year: i64 },
}

impl Spelled {
    /// Whether the date is one that needs a day order.
    pub fn has_year_last(self) -> bool {
        matches!(self.date, SpelledDate::YearLast { .. })
    }

    /// The only order in which the date exists.
    pub fn proven_order(self) -> Option<DayOrder> {
        match self.date {
            SpelledDate::YearLast { first: 13..=31, second: 1..=12, .. } => Some(DayOrder::DayFirst),
            SpelledDate::YearLast { first: 1..=12, second: 13..=31, .. } => Some(DayOrder::MonthFirst),
            _ => None,
        }
    }

    pub(super) fn resolve(self, field_order: Option<DayOrder>) -> Result<Written, TimeError> {
        let (year, month, day) = match self.date {
            SpelledDate::Known { year, month, day } => (year, month, day),
            SpelledDate::YearLast { first, second, year } => match (field_order, self.proven_order()) {
                (Some(settled), Some(proven)) if settled != proven => return Err(TimeError::DayOrderChanged),
                (Some(DayOrder::MonthFirst), _) | (_, Some(DayOrder::MonthFirst)) => (year, first, second),
                _ if !(1..=31).contains(&first) || !(1..=12).contains(&second) => return Err(TimeError::OutOfRange),
                // 25/03/26 reads as well from either end.
                (Some(_), _) | (_, Some(_)) if year < 100 => return Err(TimeError::ShortYear),
                (None, None) if first != second => return Err(TimeError::DayOrMonth),
                _ => (year, second, first),
            },
        };
        let year = match year {
            0..69 => year + 2000,
            69..100 => year + 1900,
            _ => year,
        };
        let date = (|| Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok())();
        Ok(Written { wall: wall_of(date.ok_or(TimeError::OutOfRange)?.into()) + self.clock, offset: self.offset })
    }
}

pub fn parse(text: &str) -> Result<Spelled, TimeError> {
    if text.len() > LONGEST {
        return Err(TimeError::Unknown);
    }
    let mut parts = Parts::default();
    match parts.read(text.as_bytes()).and_then(|()| parts.assemble()) {
        Err(error) => temporal_form(text).ok_or(error),
        spelled => spelled,
    }
}

/// The forms of ISO 8601 that have no colons, or a zone's name in brackets.
fn temporal_form(text: &str) -> Option<Spelled> {
    let pieces = temporal::Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let named_zone = || Some(pieces.to_time_zone().ok()??.to_zoned_datetime(civil).ok()?.offset());
    let offset = pieces.to_numeric_offset().or_else(named_zone).map(micros_of);
    Some(Spelled { date: SpelledDate::Known { year: 1970, month: 1, day: 1 }, clock: wall_of(civil), offset })
}

pub(super) fn by_pattern(pattern: &str, text: &str) -> Result<Written, TimeError> {
    let parsed = strtime::parse(pattern, text).map_err(|_| TimeError::NotThePattern)?;
    if let Ok(zoned) = parsed.to_timestamp().or_else(|_| parsed.to_zoned_datetime().map(|zoned| zoned.timestamp())) {
        return Ok(Written { wall: wall_of(Offset::UTC.to_datetime(zoned)), offset: Some(0) });
    }
    let wall = wall_of(parsed.to_datetime().map_err(|_| TimeError::NotThePattern)?);
    // A literal Z in a pattern still means UTC.
    Ok(Written { wall, offset: (pattern.ends_with('Z') || pattern.ends_with("UTC")).then_some(0) })
}

#[derive(Default)]
struct Parts {
    /// The date's numbers, each with how many digits it has.
    numbers: [(i64, usize); 3],
    found: usize,
    month: Option<i64>,
    clock: Option<Micros>,
    /// Until another number comes, a dash starts an offset and is no part of the date.
    follows_clock: bool,
    is_afternoon: Option<bool>,
    offset: Option<Micros>,
    names_utc: bool,
    names_other_zone: bool,
}

impl Parts {
    fn read(&mut self, mut text: &[u8]) -> Result<(), TimeError> {
        while let Some(&first) = text.first() {
            text = match first {
                b'0'..=b'9' => self.read_number(text),
                b'a'..=b'z' | b'A'..=b'Z' => self.read_word(text),
                b'+' | b'-' if self.follows_clock => self.read_offset(text),
                // JavaScript ends a date with its zone's name in words.
                b'(' if self.offset.is_some() => Some(&[][..]),
                // The bytes of the no-break spaces that spreadsheets put before AM and PM are among these.
                b' ' | b'/' | b'-' | b'.' | b',' | b':' | b'@' | b'_' | b'[' | b']' | 0xc2 | 0xa0 | 0xe2 | 0x80
                | 0xaf => Some(&text[1..]),
                _ => None,
            }
            .ok_or(TimeError::Unknown)?;
        }
        Ok(())
    }

    fn read_number<'t>(&mut self, text: &'t [u8]) -> Option<&'t [u8]> {
        let (number, length, rest) = leading_number(text)?;
        self.follows_clock = length <= 2 && self.clock.is_none() && rest.starts_with(b":");
        if self.follows_clock {
            return self.read_clock(number, &rest[1..]);
        }
        *self.numbers.get_mut(self.found)? = (number, length);
        self.found += 1;
        Some(rest)
    }

    fn read_clock<'t>(&mut self, hour: i64, text: &'t [u8]) -> Option<&'t [u8]> {
        let (minute, 2, rest) = leading_number(text)? else { return None };
        let (second, fraction, rest) = match rest.strip_prefix(b":").map(leading_number) {
            Some(Some((second, 2, rest))) => {
                iso::fraction(rest).map_or((second, 0, rest), |(fraction, rest)| (second, fraction, rest))
            }
            Some(_) => return None,
            None => (0, 0, rest),
        };
        // A leap second counts as the second before it.
        let clock = hour * HOUR + minute * MINUTE + second.min(59) * SECOND + fraction;
        self.clock = Some(clock).filter(|_| minute < 60 && second <= 60 && clock <= 24 * HOUR);
        self.clock.map(|_| rest)
    }

    fn read_offset<'t>(&mut self, text: &'t [u8]) -> Option<&'t [u8]> {
        let length = 1 + text[1..].iter().take_while(|byte| byte.is_ascii_digit() || **byte == b':').count();
        self.offset.replace(iso::offset(&text[..length])?).is_none().then_some(&text[length..])
    }

    fn read_word<'t>(&mut self, text: &'t [u8]) -> Option<&'t [u8]> {
        let dotted = [&b"a.m."[..], b"p.m."]
            .into_iter()
            .find(|mark| text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(mark)));
        let (word, rest) = text.split_at(
            dotted.map_or_else(|| text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count(), <[u8]>::len),
        );
        let is = |name: &&str| name.as_bytes().eq_ignore_ascii_case(word);
        let abbreviates = |name: &&str| {
            word.len() >= 3 && name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        if let Some(half) = ["am", "a.m.", "pm", "p.m."].iter().position(is) {
            self.is_afternoon = Some(half >= 2);
        } else if let Some(month) = MONTHS.iter().position(abbreviates) {
            self.follows_clock = false;
            self.month.replace(month as i64 + 1).is_none().then_some(())?;
        } else if UTC_NAMES.iter().any(is) {
            self.names_utc = true;
        } else if !FILLERS.iter().any(is) && !WEEKDAYS.iter().any(abbreviates) {
            self.names_other_zone = self.clock.is_some() && word.len() <= 5 && word.iter().all(u8::is_ascii_uppercase);
            self.names_other_zone.then_some(())?;
        }
        Some(rest)
    }

    fn assemble(&self) -> Result<Spelled, TimeError> {
        let date = match (self.month, &self.numbers[..self.found]) {
            // Year 1 stands for "no time" in .NET and Go, and must not pass for 2001.
            (_, &[(0..100, 4), ..] | &[.., (0..100, 4)]) => return Err(TimeError::Unknown),
            (None, &[(year, 4), (month, ..=2), (day, ..=2)]) => SpelledDate::Known { year, month, day },
            (None, &[(first, ..=2), (second, ..=2), (year, 2 | 4)]) => SpelledDate::YearLast { first, second, year },
            (Some(month), &[(year, 4), (day, ..=2)] | &[(day, ..=2), (year, 2 | 4)]) => {
                SpelledDate::Known { year, month, day }
            }
            _ => return Err(TimeError::Unknown),
        };
        let clock = match (self.clock, self.is_afternoon) {
            (Some(clock), Some(is_afternoon)) if clock < 13 * HOUR => {
                clock % (12 * HOUR) + Micros::from(is_afternoon) * 12 * HOUR
            }
            (Some(clock), Some(true) | None) => clock,
            (None, None) => 0,
            _ => return Err(TimeError::Unknown),
        };
        if self.names_other_zone && self.offset.is_none() {
            return Err(TimeError::ZoneAbbreviation);
        }
        Ok(Spelled { date, clock, offset: self.offset.or(self.names_utc.then_some(0)) })
    }
}

fn leading_number(text: &[u8]) -> Option<(i64, usize, &[u8])> {
    let (number, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((super::number::digits(number)?, number.len(), rest))
}
