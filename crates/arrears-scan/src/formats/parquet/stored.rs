//! Where a Parquet file's bytes are. It is read from its end, and then only in the wanted columns.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::files::{self, Input, Object, WHOLE_BYTES};
use crate::formats::codec::Codec;
use crate::pipeline::lock;

/// Most footers fit in this, which saves a request.
const FOOTER_BYTES: u64 = 128 << 10;

#[derive(Clone)]
pub enum Stored {
    Memory(Bytes),
    Disk(PathBuf),
    Remote(Object),
}

impl Stored {
    /// `opened` is the content from its start, which a small file is simply taken from.
    pub fn new(input: &Input, codec: Option<Codec>, mut opened: files::Bytes<'_>) -> io::Result<Self> {
        Ok(match (input.size.filter(|_| codec.is_none()), input.as_object()) {
            (None, _) => Self::Disk(spooled(input, codec, opened)?),
            (Some(size @ ..=WHOLE_BYTES), _) => {
                let mut whole = Vec::with_capacity(size as usize);
                opened.read_to_end(&mut whole)?;
                Self::Memory(whole.into())
            }
            (_, Some(object)) => Self::Remote(object.clone()),
            (_, None) => Self::Disk(input.path.clone()),
        })
    }

    pub fn footer(&self) -> io::Result<Reader> {
        let size = if let Self::Remote(object) = self { object.size() } else { 0 };
        self.reader(std::slice::from_ref(&(size.saturating_sub(FOOTER_BYTES)..size)))
    }

    /// A reader that will be asked for these ranges.
    pub fn reader(&self, ranges: &[Range<u64>]) -> io::Result<Reader> {
        Ok(match self {
            Self::Memory(bytes) => Reader::Memory(bytes.clone()),
            // A file of its own, because clones of one would share their position.
            Self::Disk(path) => Reader::Disk(File::open(path)?),
            Self::Remote(object) => Reader::Remote(
                object.clone(),
                ranges.iter().map(|range| range.start).zip(object.ranges(ranges)?).collect(),
            ),
        })
    }
}

/// Copies a pipe or a compressed file to where it can be read from its end.
fn spooled(input: &Input, codec: Option<Codec>, preview: files::Bytes<'_>) -> io::Result<PathBuf> {
    drop(preview);
    let mut spool = lock(&input.spool);
    if let Some(path) = spool.as_ref() {
        return Ok(path.to_path_buf());
    }
    let uncounted = AtomicU64::new(0);
    let bytes = input.bytes(false, &uncounted)?;
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut if let Some(codec) = codec { codec.decoder(bytes)? } else { bytes }, &mut copy)?;
    Ok(spool.insert(copy.into_temp_path()).to_path_buf())
}

pub enum Reader {
    Memory(Bytes),
    Disk(File),
    /// With the pieces that were fetched, by where each starts.
    Remote(Object, Vec<(u64, Bytes)>),
}

/// The fetched bytes from `start` on, if there are at least `length`.
fn fetched(pieces: &[(u64, Bytes)], start: u64, length: usize) -> Option<Bytes> {
    pieces.iter().find_map(|(first, piece)| {
        let skipped = usize::try_from(start.checked_sub(*first)?).ok()?;
        (piece.len().checked_sub(skipped)? >= length).then(|| piece.slice(skipped..))
    })
}

impl Length for Reader {
    fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk(file) => file.len(),
            Self::Remote(object, _) => object.size(),
        }
    }
}

impl ChunkReader for Reader {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(bytes.get_read(start)?),
            Self::Disk(file) => Box::new(file.get_read(start)?),
            Self::Remote(_, pieces) => Box::new(fetched(pieces, start, 1).unwrap_or_default().reader()),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match self {
            Self::Memory(bytes) => bytes.get_bytes(start, length),
            Self::Disk(file) => file.get_bytes(start, length),
            Self::Remote(object, pieces) => match fetched(pieces, start, length) {
                Some(bytes) => Ok(bytes.slice(..length)),
                None => {
                    let range = start..start.saturating_add(length as u64);
                    Ok(object.ranges(std::slice::from_ref(&range)).map_err(ParquetError::from)?.concat().into())
                }
            },
        }
    }
}
