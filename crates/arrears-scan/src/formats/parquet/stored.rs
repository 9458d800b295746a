//! Where a Parquet file's bytes are. It is read from its end, and then only in the wanted columns.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::files::{self, Input, Object, WHOLE_BYTES};
use crate::formats::codec::Codec;
use crate::formats::cursor::Cursor;
use crate::limits;
use crate::pipeline::lock;

/// Most footers fit in this, which saves a request.
const FOOTER_BYTES: u64 = 128 << 10;
/// And most page headers in this.
const HEADER_BYTES: usize = 1 << 10;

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
            (None, _) => Self::Disk(spooled(input, codec)?),
            (Some(size @ ..=WHOLE_BYTES), _) => {
                let mut whole = Vec::with_capacity(size as usize);
                opened.read_to_end(&mut whole)?;
                Self::Memory(whole.into())
            }
            (_, Some(object)) => Self::Remote(object.clone()),
            (_, None) => Self::Disk(input.path.clone()),
        })
    }

    /// A reader that will be asked for the footer.
    pub fn footer(&self) -> io::Result<Reader> {
        let mut reader = self.open()?;
        reader.take_ahead(std::slice::from_ref(&(reader.size.saturating_sub(FOOTER_BYTES)..reader.size)))?;
        Ok(reader)
    }

    /// A reader that will be asked for the pages in these ranges.
    pub fn pages(&self, ranges: &[Range<u64>]) -> io::Result<Reader> {
        let mut reader = self.open()?;
        let bytes = ranges.iter().fold(0, |bytes, range| (range.end - range.start).saturating_add(bytes));
        // A large column on disk is read a page at a time, which stays in cache.
        if bytes <= WHOLE_BYTES || matches!(self, Self::Remote(_)) {
            reader.take_ahead(ranges)?;
        }
        Ok(reader)
    }

    fn open(&self) -> io::Result<Reader> {
        let (size, pieces, rest) = match self {
            Self::Memory(bytes) => (bytes.len() as u64, vec![(0, bytes.clone())], Rest::Nothing),
            Self::Remote(object) => (object.size(), Vec::new(), Rest::Remote(object.clone())),
            Self::Disk(path) => {
                // A file of its own, because clones of one would share their position.
                let file = File::open(path)?;
                (file.metadata()?.len(), Vec::new(), Rest::Disk(Arc::new(file)))
            }
        };
        Ok(Reader { size, pieces: pieces.into(), rest })
    }
}

/// Copies a pipe or a compressed file to where it can be read from its end.
fn spooled(input: &Input, codec: Option<Codec>) -> io::Result<PathBuf> {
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

/// Serves one thread.
#[derive(Clone)]
pub struct Reader {
    size: u64,
    /// What was taken ahead, by where each piece starts.
    pieces: Arc<[(u64, Bytes)]>,
    rest: Rest,
}

#[derive(Clone)]
enum Rest {
    Nothing,
    Disk(Arc<File>),
    Remote(Object),
}

impl Reader {
    fn take_ahead(&mut self, ranges: &[Range<u64>]) -> io::Result<()> {
        if !matches!(self.rest, Rest::Nothing) {
            self.pieces = ranges.iter().map(|range| range.start).zip(self.fetch(ranges)?).collect();
        }
        Ok(())
    }

    fn fetch(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        let from_disk = |mut file: &File, range: &Range<u64>| {
            let length = range.end - range.start;
            let mut bytes = Vec::with_capacity(length as usize);
            file.seek(SeekFrom::Start(range.start))?;
            let is_whole = file.take(length).read_to_end(&mut bytes)? as u64 == length;
            if is_whole { Ok(bytes.into()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        };
        let is_inside = ranges.iter().all(|range| range.end <= self.size && !range.is_empty());
        match &self.rest {
            Rest::Disk(file) if is_inside => ranges.iter().map(|range| from_disk(file, range)).collect(),
            Rest::Remote(object) if is_inside => object.ranges(ranges),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// At least `least` bytes from `start` on. If they have to be fetched, up to `most` are.
    fn at(&self, start: u64, least: usize, most: usize) -> io::Result<Bytes> {
        let taken_ahead = self.pieces.iter().find_map(|(first, piece)| {
            let skipped = usize::try_from(start.checked_sub(*first)?).ok()?;
            (piece.len().checked_sub(skipped)? >= least).then(|| piece.slice(skipped..))
        });
        let end = start.saturating_add(most as u64).min(self.size).max(start.saturating_add(least as u64));
        taken_ahead.map_or_else(|| Ok(self.fetch(std::slice::from_ref(&(start..end)))?.remove(0)), Ok)
    }
}

impl Length for Reader {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Reader {
    type T = Onward;

    /// Called for the end of the footer, and for the header of each page.
    fn get_read(&self, start: u64) -> Result<Onward> {
        let ahead = self.at(start, 1, HEADER_BYTES)?;
        if start + 8 < self.size && unpacked_size(&ahead).is_some_and(|size| size > limits::PAGE_BYTES as i64) {
            let limit = limits::PAGE_BYTES >> 20;
            return Err(ParquetError::General(format!("a page is larger than the limit of {limit} MB")));
        }
        Ok(Onward { reader: self.clone(), next: start + ahead.len() as u64, ahead })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(if length == 0 { Bytes::new() } else { self.at(start, length, length)?.slice(..length) })
    }
}

/// The second field of a page's header. The parquet crate allocates whatever it says.
fn unpacked_size(header: &[u8]) -> Option<i64> {
    const NEXT_FIELD_IS_I32: [u8; 1] = [0x15];
    let mut header = Cursor(header);
    let mut field = || header.array().filter(|&tag| tag == NEXT_FIELD_IS_I32).and_then(|_| header.long());
    field().and_then(|_page_type| field())
}

/// Reads on from a position.
pub struct Onward {
    reader: Reader,
    ahead: Bytes,
    next: u64,
}

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && self.next < self.reader.size {
            self.ahead = self.reader.at(self.next, 1, buffer.len().max(HEADER_BYTES))?;
            self.next += self.ahead.len() as u64;
        }
        (&mut self.ahead).reader().read(buffer)
    }
}
