//! Records as a broker yields them. The crate that fetches them and the one that reads their fields meet only here.

use std::ops::Range;

use crate::time::Micros;

/// What stands for [`Message::stamp`] where a field's name is wanted.
pub const STAMP: &str = "(record timestamp)";

/// One committed record.
#[derive(Debug, Clone)]
pub struct Message<'a> {
    /// Its place in its partition.
    pub offset: i64,
    /// The producer's stamp, unless there was none or the broker has overwritten it.
    pub stamp: Option<Micros>,
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its payload, which a tombstone lacks.
    pub payload: Option<&'a [u8]>,
    /// Which of [`Messages::headers`] are its own.
    pub headers: Range<usize>,
}

/// A header's name and value.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

/// Records that the broker appended at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Messages<'a> {
    /// That moment, if the broker wrote it down.
    pub receipt: Option<Micros>,
    /// The records, in offset order.
    pub messages: &'a [Message<'a>],
    /// All their headers, if those were asked for.
    pub headers: &'a [Header<'a>],
}

/// Consecutive records of one partition, still as they came over the wire, so that any thread can unpack them.
pub trait RawBatch: Send {
    /// The partition's number.
    fn partition(&self) -> u32;

    /// How many offsets it covers.
    fn offsets(&self) -> u64;

    /// Unpacks the records until `visit` returns false.
    fn unpack(&self, with_headers: bool, visit: &mut dyn FnMut(Messages<'_>) -> bool) -> Result<(), String>;
}

/// Batches, each partition's in offset order. An error is the last item.
pub type RawBatches = Box<dyn Iterator<Item = Result<Box<dyn RawBatch>, String>> + Send>;

/// A fixed stretch of each partition of a topic, which can be read any number of times.
pub trait Topic: Send + Sync {
    /// Its name, for messages.
    fn name(&self) -> &str;

    /// How many partitions it has, empty ones included.
    fn partitions(&self) -> u32;

    /// How many offsets the stretches cover.
    fn offsets(&self) -> u64;

    /// Starts reading. A preview expects to be dropped after a few records, and fetches little at a time.
    fn read(&self, is_preview: bool) -> RawBatches;
}

/// The language of a schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchemaKind {
    /// Avro, as JSON.
    Avro,
    /// The text of a `.proto` file.
    Protobuf,
    /// JSON Schema, whose payloads describe themselves.
    Json,
}

/// A schema as a registry holds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaText {
    /// Its language.
    pub kind: SchemaKind,
    /// The schema itself.
    pub text: String,
    /// The name and text of each schema that it refers to, directly or not, each before those that refer to it.
    pub references: Vec<(String, String)>,
}

/// Where the schemas that payloads name by id are kept.
pub trait Registry: Send + Sync + std::fmt::Debug {
    /// The schema, or `None` if the registry has no such id. An error says why it could not be asked, and holds no secret.
    fn schema(&self, id: u32) -> Result<Option<SchemaText>, String>;
}
