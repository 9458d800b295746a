//! Times that are numbers.

use arrears_core::disorder::{PLAUSIBLE, TIMES};
use arrears_core::time::{DAY, MILLISECOND, Micros, SECOND};

use super::{TimeError, Written, iso, wall_of};

/// A spreadsheet's day zero, 1899-12-30, is this many days before the epoch.
const SPREADSHEET_EPOCH_DAYS: f64 = 25_569.0;

/// The unit of an epoch number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// `s`
    Seconds,
    /// `ms`
    Milliseconds,
    /// `us`
    Microseconds,
    /// `ns`
    Nanoseconds,
}

impl Unit {
    /// The one unit that puts a number between 1973 and 5138.
    pub(super) fn by_size(size: f64) -> Option<Self> {
        match size.abs() {
            1e17.. => Some(Self::Nanoseconds),
            1e14.. => Some(Self::Microseconds),
            1e11.. => Some(Self::Milliseconds),
            1e8.. => Some(Self::Seconds),
            _ => None,
        }
    }

    /// Whole microseconds in one.
    #[inline]
    pub(crate) fn micros(self) -> Micros {
        match self {
            Self::Seconds => SECOND,
            Self::Milliseconds => MILLISECOND,
            Self::Microseconds => 1,
            Self::Nanoseconds => 0,
        }
    }

    /// The time that is this many units after the epoch, if a record may carry it.
    #[inline]
    pub(crate) fn scale(self, number: i64) -> Option<Micros> {
        let time =
            if self == Self::Nanoseconds { number.div_euclid(1000) } else { number.checked_mul(self.micros())? };
        TIMES.contains(&time).then_some(time)
    }
}

/// What a field's numbers mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Epoch(Unit),
    SpreadsheetDays,
    /// `20260325115955`, with or without milliseconds.
    DateDigits,
    /// The field's first values were not numbers, so each stray one goes by its own size.
    EachBySize,
    /// The first values showed that no number in this field can be trusted.
    Refused(TimeError),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Whole(i64),
    /// A positive whole part and millionths. A float would blur the last microsecond and break ties.
    Decimal(i64, i64),
    Float(f64),
}

/// A run of up to 19 digits.
#[inline(always)]
pub fn digits(text: &[u8]) -> Option<i64> {
    if !(1..=19).contains(&text.len()) {
        return None;
    }
    let (eights, rest) = text.as_chunks();
    let mut number = 0;
    for eight in eights {
        number = number * 100_000_000 + eight_digits(eight)?;
    }
    for byte in rest {
        number = number * 10 + u64::from(byte.is_ascii_digit().then(|| byte - b'0')?);
    }
    number.try_into().ok()
}

/// Joins neighbouring digits, then pairs, then fours, all within one word.
#[inline(always)]
fn eight_digits(text: &[u8; 8]) -> Option<u64> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let ones = u64::from_le_bytes(*text) ^ each(b'0');
    if (ones | ones.wrapping_add(each(0x76))) & each(0x80) != 0 {
        return None;
    }
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours * 10_000 + (fours >> 32)) & 0xffff_ffff)
}

impl Number {
    /// Reads a number with a decimal point or comma, thousands separators, or an exponent.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_plain(text).or_else(|| Self::parse_plain(&ungrouped(text)?))
    }

    fn parse_plain(text: &str) -> Option<Self> {
        if !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',' | b'+' | b'-' | b'e' | b'E')) {
            return None;
        }
        let (whole, rest) = text.as_bytes().split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        match (digits(whole), iso::fraction(rest)) {
            (Some(whole), Some((0, []))) => Some(Self::Whole(whole)),
            // A spreadsheet's days need more than six places.
            (Some(whole), Some((millionths, []))) if whole >= 1_000_000 => Some(Self::Decimal(whole, millionths)),
            _ => text.parse().map(Self::Whole).or_else(|_| text.replace(',', ".").parse().map(Self::Float)).ok(),
        }
    }

    pub fn size(self) -> f64 {
        match self {
            Self::Whole(whole) | Self::Decimal(whole, _) => whole as f64,
            Self::Float(number) => number,
        }
    }

    fn in_unit(self, unit: Unit) -> Option<Micros> {
        match self {
            Self::Whole(whole) => unit.scale(whole),
            Self::Decimal(whole, millionths) => Some(unit.scale(whole)? + millionths * unit.micros() / 1_000_000),
            Self::Float(number) if number.abs() < i64::MAX as f64 => {
                Some(unit.scale(number.trunc() as i64)? + (number.fract() * unit.micros() as f64).round() as Micros)
            }
            Self::Float(_) => None,
        }
    }

    /// The wall clock that a number such as `20260325115955` spells. As an epoch time it would be centuries away.
    pub fn as_date_digits(self) -> Option<Micros> {
        let (whole, fraction) = match self {
            Self::Whole(whole) if whole >= 10_i64.pow(16) => (whole / 1000, whole % 1000 * MILLISECOND),
            Self::Whole(whole) => (whole, 0),
            Self::Decimal(whole, millionths) => (whole, millionths),
            Self::Float(_) => return None,
        };
        let year = i16::try_from(whole / 10_i64.pow(10)).ok()?;
        let [month, day, hour, minute, second] = [8, 6, 4, 2, 0].map(|place| (whole / 10_i64.pow(place) % 100) as i8);
        let wall = wall_of(jiff::civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?) + fraction;
        PLAUSIBLE.contains(&wall).then_some(wall)
    }
}

/// `1,774,439,995,000` or `1 774 439 995,5` without its separators. It takes two to tell them from a decimal mark.
fn ungrouped(text: &str) -> Option<String> {
    let separator = text.chars().find(|character| !character.is_ascii_digit())?;
    if !",. '_\u{a0}\u{202f}\u{2019}".contains(separator) {
        return None;
    }
    let groups: Vec<_> = text.split(separator).collect();
    let is_three_digits = |group: &&str| group.bytes().take_while(u8::is_ascii_digit).count() == 3;
    (groups.len() > 2 && (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(is_three_digits))
        .then(|| groups.concat())
}

impl Scale {
    pub(super) fn apply(self, number: Number) -> Result<Written, TimeError> {
        let (wall, offset) = match self {
            Self::Epoch(unit) => (number.in_unit(unit), Some(0)),
            Self::EachBySize => (Unit::by_size(number.size()).and_then(|unit| number.in_unit(unit)), Some(0)),
            Self::DateDigits => (number.as_date_digits(), None),
            Self::SpreadsheetDays => {
                // Spreadsheets keep milliseconds at best; the digits beyond are noise.
                let millis = ((number.size() - SPREADSHEET_EPOCH_DAYS) * (DAY / MILLISECOND) as f64).round();
                (Number::Float(millis).in_unit(Unit::Milliseconds), None)
            }
            Self::Refused(error) => return Err(error),
        };
        Ok(Written { wall: wall.ok_or(TimeError::OutOfRange)?, offset })
    }
}
