//! Avro container files.

mod datum;
mod extent;

use std::io::Read;
use std::sync::Arc;

use arrears_core::words::excerpt;

use super::chunks::{Chunk, Chunker, Framing, HEAD_BYTES};
use super::codec::Codec;
use super::cursor::Cursor;
use super::route::Routes;
use super::{Table, Target, Task, Tasks};
use crate::columns::Batch;
use crate::error::Fault;
use crate::limits;
pub use datum::{DatumReader, Layout};

const MAGIC_BYTES: usize = 4;

#[derive(Clone, Copy)]
enum Compression {
    None,
    Snappy,
    Zstd,
    Stream(Codec),
}

/// What every block of a file shares.
#[derive(Clone, Copy)]
struct Container {
    compression: Compression,
    sync: [u8; 16],
}

pub struct AvroTable<'a> {
    chunker: Chunker<'a>,
    container: Container,
    layout: Arc<Layout>,
}

#[derive(Default)]
struct Header {
    schema: String,
    codec: String,
    sync: [u8; 16],
    length: usize,
}

pub fn open(mut chunker: Chunker<'_>) -> Result<AvroTable<'_>, Fault> {
    let mut length = HEAD_BYTES;
    let header = loop {
        let head = chunker.peek(length)?;
        match read_header(head) {
            Some(header) => break header,
            None if head.len() < length => return Err(Fault::truncated("its header is incomplete")),
            None if length >= limits::RECORD_BYTES => {
                return Err(Fault::new("the Avro header is damaged. Export the file again"));
            }
            None => length *= 2,
        }
    };
    chunker.skip(header.length);
    let compression = match header.codec.as_str() {
        "" | "null" => Compression::None,
        "snappy" => Compression::Snappy,
        "zstandard" => Compression::Zstd,
        "deflate" => Compression::Stream(Codec::Deflate),
        "bzip2" => Compression::Stream(Codec::Bzip2),
        "xz" => Compression::Stream(Codec::Xz),
        other => {
            return Err(Fault::new(format!(
                "the Avro codec `{}` is not a standard one. Export the file with deflate",
                excerpt(other)
            )));
        }
    };
    Ok(AvroTable {
        chunker,
        container: Container { compression, sync: header.sync },
        layout: Arc::new(Layout::new(&header.schema, [])?),
    })
}

fn read_header(head: &[u8]) -> Option<Header> {
    let (mut cursor, mut header) = (Cursor(head.get(MAGIC_BYTES..)?), Header::default());
    cursor.each_item(|cursor| {
        match (cursor.bytes()?, String::from_utf8_lossy(cursor.bytes()?)) {
            (b"avro.schema", schema) => header.schema = schema.into_owned(),
            (b"avro.codec", codec) => header.codec = codec.into_owned(),
            _ => {}
        }
        Some(())
    })?;
    Some(Header { sync: cursor.array()?, length: head.len() - cursor.0.len(), ..header })
}

impl<'a> Table<'a> for AvroTable<'a> {
    fn fields(&self) -> Vec<String> {
        self.layout.names.clone()
    }

    fn into_tasks(self: Box<Self>, target: Target<'a>) -> Result<Tasks<'a>, Fault> {
        let routes = Routes::new(target, &self.layout.names, |column| self.layout.is_map[column])?;
        let reader = DatumReader::new(self.layout, routes);
        Ok(self.chunker.into_tasks(Blocks { container: self.container, reader, target }))
    }
}

#[derive(Clone)]
struct Blocks<'a> {
    container: Container,
    reader: DatumReader<'a>,
    target: Target<'a>,
}

/// A block's record count, data and sync marker.
fn read_block<'b>(cursor: &mut Cursor<'b>) -> Option<(i64, &'b [u8], [u8; 16])> {
    Some((cursor.long()?, cursor.bytes()?, cursor.array()?))
}

fn block_too_large() -> String {
    format!(
        "an Avro block is damaged, or larger than the limit of {} MB. Export the file with smaller blocks",
        limits::BLOCK_BYTES >> 20
    )
}

fn damaged(offset: usize) -> Fault {
    Fault::at(offset, "the Avro data is damaged here, or does not match its schema. Copy or export the file again")
}

impl<'a> Framing<'a> for Blocks<'a> {
    fn limit(&self) -> (usize, String) {
        (limits::BLOCK_BYTES, block_too_large())
    }

    fn cut(&mut self, bytes: &[u8]) -> usize {
        let mut cursor = Cursor(bytes);
        std::iter::from_fn(|| read_block(&mut cursor).map(|_| bytes.len() - cursor.0.len())).last().unwrap_or(0)
    }

    fn task(&mut self, chunk: Chunk) -> Task<'a> {
        let blocks = self.clone();
        Box::new(move |emit| blocks.decode(chunk.bytes(), emit))
    }
}

impl Blocks<'_> {
    fn decode(mut self, bytes: &[u8], emit: &mut dyn FnMut(Batch) -> bool) -> Result<(), Fault> {
        let (mut cursor, mut inflater) = (Cursor(bytes), Inflater::default());
        let (mut columns, mut rows) = (self.target.columns(0), 0);
        while !cursor.0.is_empty() {
            let (count, data, sync) = read_block(&mut cursor)
                .ok_or_else(|| Fault::truncated("its last block is incomplete").moved_to(rows))?;
            let mut records =
                Cursor(inflater.inflate(data, self.container.compression).map_err(|fault| fault.moved_to(rows))?);
            let mut left = usize::try_from(count)
                .ok()
                .filter(|&count| sync == self.container.sync && count <= records.0.len())
                .ok_or_else(|| damaged(rows))?;
            while left > 0 {
                let count = left.min(self.target.plan.batch_rows() - rows);
                self.reader.read(&mut records, count, &mut columns).map_err(|row| damaged(rows + row))?;
                (left, rows) = (left - count, rows + count);
                if rows == self.target.plan.batch_rows() {
                    let full = std::mem::replace(&mut columns, self.target.columns(rows));
                    if !emit(self.reader.finish(full, std::mem::take(&mut rows))?) {
                        return Ok(());
                    }
                }
            }
            if !records.0.is_empty() {
                return Err(damaged(rows));
            }
        }
        emit(self.reader.finish(columns, rows)?);
        Ok(())
    }
}

#[derive(Default)]
struct Inflater {
    buffer: Vec<u8>,
    /// Kept from block to block, since making one takes longer than a small block does.
    zstd: Option<zstd::zstd_safe::DCtx<'static>>,
}

impl Inflater {
    fn inflate<'b>(&'b mut self, data: &'b [u8], compression: Compression) -> Result<&'b [u8], Fault> {
        let cap = limits::BLOCK_BYTES as u64 + 1;
        self.buffer.clear();
        let outcome = match compression {
            Compression::None => return Ok(data),
            Compression::Snappy => return self.inflate_snappy(data),
            Compression::Zstd => zstd::Decoder::with_context(data, self.zstd.get_or_insert_default())
                .take(cap)
                .read_to_end(&mut self.buffer),
            Compression::Stream(codec) => codec.decoder(Box::new(data))?.take(cap).read_to_end(&mut self.buffer),
        };
        match outcome {
            Ok(0..=limits::BLOCK_BYTES) => Ok(&self.buffer),
            Ok(_) => Err(Fault::new(block_too_large())),
            Err(_) => Err(damaged(0)),
        }
    }

    fn inflate_snappy(&mut self, data: &[u8]) -> Result<&[u8], Fault> {
        let (data, checksum) = data.split_last_chunk().ok_or_else(|| damaged(0))?;
        match snap::raw::decompress_len(data) {
            Ok(length @ 0..=limits::BLOCK_BYTES) => self.buffer.resize(length, 0),
            _ => return Err(Fault::new(block_too_large())),
        }
        let is_sound = snap::raw::Decoder::new().decompress(data, &mut self.buffer).is_ok()
            && crc_fast::crc32_iso_hdlc(&self.buffer) == u32::from_be_bytes(*checksum);
        if is_sound { Ok(&self.buffer) } else { Err(damaged(0)) }
    }
}
