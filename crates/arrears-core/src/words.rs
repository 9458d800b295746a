//! Figures and users' text, spelled for a person to read.

use crate::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};

const MEAN_YEAR: Micros = 31_556_952 * SECOND;

/// A duration to three significant digits: `219 ms`, `4.54 s`, `2.1 h`.
pub fn duration(micros: Micros) -> String {
    // Each unit runs well past the next one, since "90 s" reads better than "1.5 min".
    let (unit, name) = match micros.saturating_abs() {
        0 => return "0".to_owned(),
        size if size < MILLISECOND => (1, "µs"),
        size if size < SECOND - 500 => (MILLISECOND, "ms"),
        size if size < 2 * MINUTE => (SECOND, "s"),
        size if size < 2 * HOUR => (MINUTE, "min"),
        size if size < 2 * DAY => (HOUR, "h"),
        size if size < 730 * DAY => (DAY, "days"),
        _ => (MEAN_YEAR, "years"),
    };
    format!("{} {name}", significant(micros as f64 / unit as f64))
}

/// A count with thousands separators: `9,600`.
pub fn count(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// A count and its noun: `1 record`, `9,600 records`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// A rate a second: `0.25/s`, `12,000/s`.
pub fn rate(per_second: f64) -> String {
    format!("{}/s", if per_second < 999.5 { significant(per_second) } else { count(per_second.round() as u64) })
}

/// A fraction as a percentage. Only none reads as `0%`, and only all as `100%`.
pub fn percent(fraction: f64) -> String {
    match significant(fraction * 100.0).as_str() {
        "100" if fraction < 1.0 => ">99.9%".to_owned(),
        digits => format!("{digits}%"),
    }
}

/// An instant in UTC, to the second.
pub fn instant(micros: Micros) -> String {
    match jiff::Timestamp::from_microsecond(micros) {
        Ok(timestamp) => timestamp.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        Err(_) => format!("the year {}", 1970 + micros / MEAN_YEAR),
    }
}

/// Text from a file or a broker, made safe for a terminal: control characters become visible escapes.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders_text {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// [`printable`], cut to a length that suits a table cell or a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{}…", printable(&text[..cut])),
        None => printable(text),
    }
}

/// A word as it must be typed in a POSIX shell, for commands that we offer to paste.
pub fn shell_word(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "_-.,/:=@%+".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", printable(text).replace('\'', r"'\''"))
    }
}

/// A number to three significant digits, without trailing zeros.
pub fn significant(value: f64) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let decimals = (2.0 - value.abs().log10().floor()).max(0.0) as usize;
    let digits = format!("{value:.decimals$}");
    if decimals == 0 { digits } else { digits.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_the_unit_that_reads_best() {
        let spelled = [0, 250, 219_000, 999_900, 4_544_000, 90 * SECOND, 3 * HOUR, -5 * MINUTE].map(duration);
        assert_eq!(spelled, ["0", "250 µs", "219 ms", "1 s", "4.54 s", "90 s", "3 h", "-5 min"]);
    }

    #[test]
    fn only_none_and_all_round_to_the_ends() {
        assert_eq!([0.0, 1e-7, 0.1608, 0.99999, 1.0].map(percent), ["0%", "0.00001%", "16.1%", ">99.9%", "100%"]);
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!([7, 9_600, 1_000_001].map(count), ["7", "9,600", "1,000,001"]);
    }

    #[test]
    fn text_cannot_drive_a_terminal_or_a_shell() {
        assert_eq!(printable("a\u{1b}[2J\nb"), r"a\u{1b}[2J\nb");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}
