//! A broker's topic as a table: the fields of its payloads, and its keys, headers and stamps beside them.

mod parts;
mod payload;
mod reader;
mod schemas;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrears_core::message::{Messages, RawBatch, Topic};

pub use parts::{BROKER_TIME, PARTITION, Part};

use super::{Task, failing};
use crate::error::Fault;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::{Error, Request, Result, limits};
use reader::MessageReader;
use schemas::Schemas;

const SURVEYED_RECORDS: usize = 200;

pub struct TopicTable {
    pub topic: Box<dyn Topic>,
    schemas: Schemas,
    key_schemas: Schemas,
    survey: Survey,
}

/// What the first records have.
#[derive(Default)]
struct Survey {
    records: usize,
    has_broker_time: bool,
    payload_fields: Vec<String>,
    other_fields: Vec<String>,
    seen: Seen,
}

/// The names so far, up to a limit on their size.
#[derive(Default)]
struct Seen {
    names: HashSet<String>,
    bytes: usize,
}

impl Seen {
    fn add(&mut self, name: &str) -> bool {
        let is_new = self.bytes < limits::NAMES_BYTES && self.names.insert(name.to_owned());
        self.bytes += if is_new { size_of::<String>() + name.len() } else { 0 };
        is_new
    }
}

impl Survey {
    /// A registry that fails is reported later, and only if a payload is needed.
    fn look_at(&mut self, appended: Messages<'_>, schemas: Option<&Schemas>) -> bool {
        self.has_broker_time |= appended.receipt.is_some();
        for message in appended.messages.iter().take(SURVEYED_RECORDS - self.records) {
            let inside =
                schemas.zip(message.payload).and_then(|(schemas, payload)| payload::fields(payload, schemas).ok());
            self.payload_fields.extend(inside.into_iter().flatten().filter(|name| self.seen.add(name)));
            let headers = appended.headers[message.headers.clone()]
                .iter()
                .map(|(name, _)| format!("headers.{}", String::from_utf8_lossy(name)));
            let beside = message.key.map(|_| "key".to_owned()).into_iter().chain(headers);
            self.other_fields.extend(beside.filter(|name| self.seen.add(name)));
            self.records += 1;
        }
        self.records < SURVEYED_RECORDS
    }
}

impl TopicTable {
    pub fn open(topic: Box<dyn Topic>, request: &Request) -> Result<Self> {
        let (schemas, mut survey) = (Schemas::new(request)?, Survey::default());
        let names_a_field = request.event_time.is_some()
            || request.receipt_time.is_some()
            || request.partition.is_some()
            || !request.by.is_empty();
        for raw in topic.read(true) {
            let look = |raw: Box<dyn RawBatch>| {
                raw.unpack(true, &mut |appended| survey.look_at(appended, Some(&schemas).filter(|_| names_a_field)))
            };
            raw.and_then(look).map_err(|cause| Error(format!("{}: {cause}", topic.name())))?;
            if survey.records >= SURVEYED_RECORDS {
                break;
            }
        }
        Ok(Self { topic, key_schemas: schemas.for_keys(), schemas, survey })
    }

    /// Goes on to a later stretch of the same topic, by when a registry that failed may answer.
    pub fn move_on(&mut self, stretch: Box<dyn Topic>) {
        self.topic = stretch;
        self.schemas.forget_failures();
        self.key_schemas.forget_failures();
    }

    /// Whether the broker stamps each record on receipt.
    pub fn has_broker_time(&self) -> bool {
        self.survey.has_broker_time
    }

    pub fn fields(&self) -> Vec<String> {
        [self.survey.payload_fields.as_slice(), &self.survey.other_fields].concat()
    }

    pub fn part<'n>(&self, name: &'n str) -> Part<'n> {
        Part::named(name, &self.survey.payload_fields)
    }

    /// A task for each raw batch, with its partition. `progress` counts the offsets fetched.
    pub fn tasks<'a>(
        &'a self,
        plan: &'a Plan,
        progress: &'a AtomicU64,
    ) -> impl Iterator<Item = (Option<u32>, Task<'a>)> + Send + 'a {
        let readers = Arc::new(Pool::default());
        self.topic.read(plan.is_sample).map(move |raw| {
            let (raw, readers) = match raw {
                Ok(raw) => (raw, readers.clone()),
                Err(cause) => return (None, failing(Fault::new(cause))),
            };
            progress.fetch_add(raw.offsets(), Ordering::Relaxed);
            let partition = raw.partition();
            let new = || MessageReader::new(self, plan);
            let task: Task<'a> = Box::new(move |emit| readers.with(new, |reader| reader.decode(raw.as_ref(), emit)));
            (Some(partition), task)
        })
    }
}
