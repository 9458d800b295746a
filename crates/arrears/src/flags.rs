//! Flag values that are spelled the same way in every command.

use arrears_core::time::{DAY, Micros};
use jiff::{Span, SpanRelativeTo};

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
