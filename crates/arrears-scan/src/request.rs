//! What to read, as the user gave it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arrears_core::message::Registry;
use arrears_core::time::Micros;
use jiff::tz::TimeZone;

use crate::TimeFormat;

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
        }
    }
}
