//! Which fields hold the times, when the user named none.

use arrears_core::words::excerpt;

use crate::sample::Values;
use crate::time::Convention;
use crate::{Error, Request, Result, field};

const EVENT_WORDS: [&str; 3] = ["event", "occur", "happen"];
const RECEIPT_WORDS: [&str; 5] = ["receiv", "receipt", "ingest", "arriv", "enqueu"];
const TIME_WORDS: [&str; 7] = ["time", "date", "stamp", "epoch", "creat", "updat", "sent"];
const SHORT_TIME_WORDS: [&str; 5] = ["t", "ts", "at", "ms", "when"];

/// The event time, and the receipt time unless the user named it or there is none.
pub fn times(fields: &[(String, Values)], request: &Request) -> Result<(String, Option<String>)> {
    let is_taken = |name: &str| {
        request.receipt_time.as_ref().is_some_and(|taken| field::matches_whole(taken, name.as_bytes()).is_some())
    };
    let candidates: Vec<_> =
        fields.iter().filter(|(name, values)| !is_taken(name) && holds_times(name, values, request)).collect();
    let names = || candidates.iter().map(|(name, _)| name.as_str());
    let (receipts, others): (Vec<_>, Vec<_>) = names().partition(|name| mentions(name, &RECEIPT_WORDS));
    let events: Vec<_> = others.iter().copied().filter(|name| mentions(last_step(name), &EVENT_WORDS)).collect();
    let receipts = if request.receipt_time.is_some() { Vec::new() } else { receipts };
    match (events.as_slice(), others.as_slice(), receipts.as_slice()) {
        ([event], _, [] | [_]) | ([], [event], [] | [_]) => {
            Ok((event.to_string(), receipts.first().map(ToString::to_string)))
        }
        _ if candidates.is_empty() => {
            let names: Vec<_> = fields.iter().map(|(name, _)| name.clone()).collect();
            Err(Error(format!(
                "no field obviously holds event time. Name one with --event-time. {}",
                field::listing(&names)
            )))
        }
        _ => {
            let event = events.iter().chain(&others).copied().chain(names()).next().unwrap_or_default();
            Err(Error(choices(&candidates, event, receipts.iter().copied().find(|&receipt| receipt != event), request)))
        }
    }
}

/// Any large id reads as an epoch time, so a number also needs a name that speaks of time.
fn holds_times(name: &str, values: &Values, request: &Request) -> bool {
    let format = request.time_formats.iter().find(|format| format.fits(values));
    let is_number = values.iter().all(|value| value.parse::<f64>().is_ok());
    let words = || last_step(name).split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    let speaks_of_time = mentions(name, &TIME_WORDS)
        || name.ends_with("At")
        || words().any(|word| SHORT_TIME_WORDS.contains(&word.as_str()))
        || (mentions(name, &[&EVENT_WORDS[..], &RECEIPT_WORDS].concat()) && !name.to_lowercase().ends_with("id"));
    (speaks_of_time || !is_number)
        && Convention::settle(values, format, &request.zone).reads_as_times(values)
        && !is_only_a_date(values)
}

/// Such as a folder's `dt=2026-03-25`.
fn is_only_a_date(values: &Values) -> bool {
    values.iter().all(|value| value.len() <= 10 && value.contains(['-', '/']))
}

fn mentions(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

fn last_step(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn choices(candidates: &[&(String, Values)], event: &str, receipt: Option<&str>, request: &Request) -> String {
    let listed: String =
        candidates.iter().map(|(name, values)| format!("\n  {}  ({})", excerpt(name), excerpt(&values[0]))).collect();
    let example = format!("{} {}", request.command, request.time_flags(event, receipt));
    let hint = match (receipt, &request.receipt_time) {
        (None, None) => "\nIf another is when each record was received, add it as --receipt-time.",
        _ => "",
    };
    format!(
        "say which field holds event time: the moment that the producer stamped. These hold times:{listed}\nFor example:\n  {}{hint}",
        example.trim_start(),
    )
}
