//! The one unit of time.

use jiff::{Span, SpanRelativeTo};

/// A duration, or an instant counted from the Unix epoch, in microseconds.
pub type Micros = i64;

/// Long enough for any wait or window, and short enough that adding it to an instant cannot overflow.
const LONGEST: Micros = 36_500 * DAY;

/// Reads a duration such as `500ms`, `30s`, `1h30m` or `7d`.
pub fn duration(typed: &str) -> Result<Micros, String> {
    if typed.trim() == "0" {
        return Ok(0);
    }
    let length = typed
        .trim()
        .to_lowercase()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .map_err(|_| "give a number and a unit, such as 500ms, 30s, 5m, 2h or 7d")?;
    Micros::try_from(length.as_micros())
        .ok()
        .filter(|micros| (0..=LONGEST).contains(micros))
        .ok_or_else(|| "give a duration from zero to 100 years".to_owned())
}

/// One millisecond.
pub const MILLISECOND: Micros = 1_000;
/// One second.
pub const SECOND: Micros = 1_000 * MILLISECOND;
/// One minute.
pub const MINUTE: Micros = 60 * SECOND;
/// One hour.
pub const HOUR: Micros = 60 * MINUTE;
/// Twenty-four hours.
pub const DAY: Micros = 24 * HOUR;
/// Seven days.
pub const WEEK: Micros = 7 * DAY;

/// A duration in seconds, for arithmetic with rates.
pub fn seconds(duration: Micros) -> f64 {
    duration as f64 / SECOND as f64
}

/// The duration of so many seconds, or the nearest that can be held.
pub fn from_seconds(seconds: f64) -> Micros {
    (seconds * SECOND as f64) as Micros
}
