//! RFC 3339 and its closest relatives, in a few nanoseconds. Records come in runs of one date, so the calendar is
//! consulted only when that changes. Whatever this turns down gets the general reader.

use arrears_core::time::{HOUR, MINUTE, Micros, SECOND};

use super::{Written, wall_of};

const ZEROS: u64 = u64::from_le_bytes(*b"00:00:00");
/// Added to each byte, this sets its top bit if it is above 9, or above 0 where a colon belongs.
const HEADROOM: u64 = u64::from_le_bytes([0x76, 0x76, 0x7f, 0x76, 0x76, 0x7f, 0x76, 0x76]);
const TOP_BITS: u64 = u64::from_le_bytes([0x80; 8]);

pub struct IsoReader {
    date: [u8; 10],
    midnight: Micros,
}

impl Default for IsoReader {
    fn default() -> Self {
        Self { date: *b"1970-01-01", midnight: 0 }
    }
}

impl IsoReader {
    #[inline(always)]
    pub(super) fn read(&mut self, text: &[u8]) -> Option<Written> {
        let (date, [b'T' | b' ', rest @ ..]) = text.split_first_chunk()? else { return None };
        let (clock, rest) = rest.split_first_chunk()?;
        if *date != self.date {
            self.set_date(date)?;
        }
        let (fraction, zone) = fraction(rest)?;
        let offset = if zone == b"Z" {
            Some(0)
        } else if zone.is_empty() {
            None
        } else {
            Some(offset(zone)?)
        };
        Some(Written { wall: self.midnight + clock_time(clock)? + fraction, offset })
    }

    #[inline(never)]
    fn set_date(&mut self, date: &[u8; 10]) -> Option<()> {
        let &[c1, c2, y1, y2, b'-' | b'/', m1, m2, b'-' | b'/', d1, d2] = date else { return None };
        let year = pair(c1, c2)? * 100 + pair(y1, y2)?;
        let civil = jiff::civil::Date::new(year as i16, pair(m1, m2)? as i8, pair(d1, d2)? as i8).ok()?;
        (self.date, self.midnight) = (*date, wall_of(civil.into()));
        Some(())
    }
}

#[inline(always)]
fn clock_time(clock: &[u8; 8]) -> Option<Micros> {
    let digits = u64::from_le_bytes(*clock) ^ ZEROS;
    if (digits | digits.wrapping_add(HEADROOM)) & TOP_BITS != 0 {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = (digits * 10 + (digits >> 8)).to_le_bytes().map(Micros::from);
    (hour < 24 && minute < 60 && second < 60).then_some(hour * HOUR + minute * MINUTE + second * SECOND)
}

/// The fraction of a second that `text` starts with, or zero, and what follows it.
#[inline(always)]
pub fn fraction(text: &[u8]) -> Option<(Micros, &[u8])> {
    const PLACES: [Micros; 6] = [100_000, 10_000, 1000, 100, 10, 1];
    let [b'.' | b',', digits @ ..] = text else { return Some((0, text)) };
    let (mut micros, mut length) = (0, 0);
    while let Some(digit @ b'0'..=b'9') = digits.get(length) {
        micros += Micros::from(digit - b'0') * PLACES.get(length).unwrap_or(&0);
        length += 1;
    }
    (length > 0).then(|| (micros, &digits[length..]))
}

/// `+05:30`, `+0530`, `+05`, `+5` or ` UTC`.
pub fn offset(zone: &[u8]) -> Option<Micros> {
    let (sign, hours, minutes) = match *zone.trim_ascii_start() {
        [b'U', b'T', b'C'] => return Some(0),
        [sign, h1, h2, b':', m1, m2] | [sign, h1, h2, m1, m2] if h2 != b':' => (sign, pair(h1, h2)?, pair(m1, m2)?),
        [sign, hour, b':', m1, m2] => (sign, pair(b'0', hour)?, pair(m1, m2)?),
        [sign, h1, h2] => (sign, pair(h1, h2)?, 0),
        [sign, hour] => (sign, pair(b'0', hour)?, 0),
        _ => return None,
    };
    let size = (hours < 24 && minutes < 60).then_some(hours * HOUR + minutes * MINUTE)?;
    match sign {
        b'+' => Some(size),
        b'-' => Some(-size),
        _ => None,
    }
}

fn pair(tens: u8, ones: u8) -> Option<i64> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| i64::from((tens - b'0') * 10 + (ones - b'0')))
}
