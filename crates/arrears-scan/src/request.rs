//! What to read, as the user gave it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arrears_core::message::Registry;
use arrears_core::time::{Micros, duration};
use arrears_core::words::shell_word;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::{Error, Interrupt, Result, TimeFormat, read_instant};

/// The sources, and the fields to take from them.
#[derive(Debug, Clone)]
pub struct Request {
    /// Files, folders, globs, or `-` for stdin.
    pub sources: Vec<PathBuf>,
    /// The field that holds event time. Without it, both times are guessed where they are obvious.
    pub event_time: Option<String>,
    /// The field that holds receipt time.
    pub receipt_time: Option<String>,
    /// The field that names the partition.
    pub partition: Option<String>,
    /// The breakdown fields.
    pub by: Vec<String>,
    /// `file`, `receipt`, or a field.
    pub order: Option<String>,
    /// How times are spelled. Each time field takes the first that fits its values, in turn if several do.
    pub time_formats: Vec<TimeFormat>,
    /// The zone of times that name none.
    pub zone: TimeZone,
    /// The first receipt time to take.
    pub since: Option<Micros>,
    /// The first receipt time to leave out.
    pub until: Option<Micros>,
    /// The Avro schema, `.proto` file or descriptor set of a topic's payloads.
    pub schema: Option<PathBuf>,
    /// Which Protobuf message of that schema they are.
    pub schema_message: Option<String>,
    /// Where to find the schemas that a topic's payloads name by id.
    pub registry: Option<Arc<dyn Registry>>,
    /// How many threads to use, if not one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The command as it was typed, which a suggestion to paste builds on.
    pub command: String,
    /// Spells the flags of such a suggestion, each with its value.
    pub spell_flags: fn(&[(&str, &str)]) -> String,
    /// Stops the measurement.
    pub interrupt: Interrupt,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            event_time: None,
            receipt_time: None,
            partition: None,
            by: Vec::new(),
            order: None,
            time_formats: Vec::new(),
            zone: TimeZone::UTC,
            since: None,
            until: None,
            schema: None,
            schema_message: None,
            registry: None,
            threads: None,
            command: String::new(),
            spell_flags: for_a_shell,
            interrupt: Interrupt::default(),
        }
    }
}

impl Request {
    /// The flags that name these times.
    pub(crate) fn time_flags(&self, event_time: &str, receipt_time: Option<&str>) -> String {
        let receipt_time = receipt_time.map(|name| ("--receipt-time", name));
        (self.spell_flags)(&[&[("--event-time", event_time)], receipt_time.as_slice()].concat())
    }
}

fn for_a_shell(flags: &[(&str, &str)]) -> String {
    flags.iter().map(|(flag, value)| format!("{flag} {}", shell_word(value))).collect::<Vec<_>>().join(" ")
}

/// Reads the name or the offset of a zone.
pub fn read_zone(typed: &str) -> std::result::Result<TimeZone, String> {
    if typed.eq_ignore_ascii_case("utc") {
        return Ok(TimeZone::UTC);
    }
    DateTimeParser::new()
        .parse_time_zone(typed)
        .map_err(|_| "give a zone such as Europe/Berlin, or an offset such as +05:30".to_owned())
}

/// Reads the value of `flag`, which is a time or how long ago.
pub fn read_bound(flag: &str, typed: &str, zone: &TimeZone) -> Result<Micros> {
    let ago = || duration(typed).ok().map(|ago| Timestamp::now().as_microsecond() - ago);
    read_instant(typed, zone).or_else(ago).ok_or_else(|| {
        Error(format!("{flag} is `{typed}`. Give a time such as 2026-03-25T12:00:00Z, or an age such as 2h"))
    })
}
