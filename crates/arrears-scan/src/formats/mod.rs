//! File formats, told apart by their content. Each cuts a file into tasks that fill [`Columns`].

mod arrow;
mod avro;
mod chunks;
mod codec;
mod csv;
mod cursor;
mod frame;
mod json;
mod message;
mod parquet;
mod protobuf;
mod route;
mod simd;

use std::io::{Cursor, Read};
use std::sync::atomic::AtomicU64;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use frame::Frame;
pub use json::leaves as json_leaves;
pub use message::{BROKER_TIME, PARTITION, Part, TopicTable};

use crate::columns::{Batch, Columns};
use crate::error::Fault;
use crate::files::{Bytes, Input};
use crate::plan::Plan;
use chunks::Chunker;
use codec::Codec;

/// Decodes one part of a file, and stops early if a batch is turned down.
pub type Task<'a> = Box<dyn FnOnce(&mut dyn FnMut(Batch) -> bool) -> Result<(), Fault> + Send + 'a>;
pub type Tasks<'a> = Box<dyn Iterator<Item = Task<'a>> + Send + 'a>;

/// A task that reports a fault when its turn comes, so that earlier faults come first.
pub fn failing<'a>(fault: Fault) -> Task<'a> {
    Box::new(move |_| Err(fault))
}

/// An open file.
pub trait Table<'a> {
    /// Its fields, nested ones with dots. For a format without a schema, those of the first records.
    fn fields(&self) -> Vec<String>;

    /// What positions in it count, and that of the first record.
    fn start(&self) -> (&'static str, u64) {
        ("record", 1)
    }

    fn into_tasks(self: Box<Self>, target: Target<'a>) -> Result<Tasks<'a>, Fault>;
}

/// What to take from one file.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub plan: &'a Plan,
    /// For each field of the plan, the value that the file's folders give it.
    pub folder_values: &'a [Option<String>],
}

impl<'a> Target<'a> {
    fn columns(self, rows: usize) -> Columns<'a> {
        Columns::new(self.plan, self.folder_values, rows)
    }
}

/// How to open a file.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// A field that the user named, which marks a CSV file's header among its titles.
    pub known_field: Option<&'a str>,
    pub is_preview: bool,
    pub progress: &'a AtomicU64,
}

pub fn open<'a>(input: &'a Input, opening: Opening<'a>) -> Result<Box<dyn Table<'a> + 'a>, Fault> {
    let (mut magic, mut bytes) = with_magic(input.bytes(opening.is_preview, opening.progress)?)?;
    let codec = Codec::by_magic(&magic);
    if let Some(codec) = codec {
        (magic, bytes) = with_magic(codec.decoder(bytes)?)?;
    }
    Ok(match magic.as_slice() {
        [] => return Err(Fault::new("the file is empty. Check that the export finished")),
        [b'P', b'A', b'R', b'1', ..] => {
            Box::new(parquet::open(parquet::Stored::new(input, codec, bytes)?, opening.progress)?)
        }
        [b'O', b'b', b'j', 1, ..] => Box::new(avro::open(Chunker::new(bytes))?),
        [b'P', b'K', 3, 4, ..] => {
            return Err(Fault::new("this is a zip archive or a workbook. Unpack it, or save the sheet as CSV"));
        }
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => open_text(
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)),
            opening,
        )?,
        _ => open_text(bytes, opening)?,
    })
}

fn open_text<'a>(bytes: Bytes<'a>, opening: Opening<'a>) -> Result<Box<dyn Table<'a> + 'a>, Fault> {
    let mut chunker = Chunker::new(bytes);
    let head = chunker.peek(chunks::HEAD_BYTES)?;
    let start = &head[..head.len().min(512)];
    if start.iter().filter(|&&byte| byte < b'\t').count() > start.len() / 50 {
        return Err(Fault::new(
            "this is not CSV, TSV, JSON, Parquet or Avro, plain or compressed. If it is text, save it as UTF-8",
        ));
    }
    Ok(match json::layout(head) {
        Some(layout) => Box::new(json::open(chunker, layout)?),
        None => Box::new(csv::open(chunker, opening.known_field)?),
    })
}

fn with_magic(mut bytes: Bytes<'_>) -> Result<(Vec<u8>, Bytes<'_>), Fault> {
    let mut magic = Vec::new();
    bytes.by_ref().take(10).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}
