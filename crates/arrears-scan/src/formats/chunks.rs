//! Cuts a stream into chunks of whole records.

use std::cell::Cell;
use std::io::{self, Read};

use super::{Task, Tasks, failing};
use crate::error::Fault;
use crate::files::Bytes;

/// Small enough to be parsed from the cache that it was read into.
const CHUNK_BYTES: usize = 256 << 10;
/// What is read first, to see how a file is laid out.
pub const HEAD_BYTES: usize = 32 << 10;

thread_local! {
    /// A thread decodes the chunk that it read, so one buffer each saves allocating and clearing the next.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub struct Chunk {
    buffer: Vec<u8>,
    length: usize,
    pub is_last: bool,
}

impl Chunk {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if self.buffer.len() <= CHUNK_BYTES {
            SPARE.set(std::mem::take(&mut self.buffer));
        }
    }
}

/// Where a format's records end.
pub trait Framing<'a>: Send + 'a {
    /// The most that one record may take, and the message for one that takes more.
    fn limit(&self) -> (usize, String);

    /// The length of the whole records that `bytes` starts with.
    fn cut(&mut self, bytes: &[u8]) -> usize;

    /// The task for the chunk that was just cut. The last one also holds whatever follows its whole records.
    fn task(&mut self, chunk: Chunk) -> Task<'a>;
}

pub struct Chunker<'a> {
    bytes: Bytes<'a>,
    /// Read, and in no chunk yet.
    ahead: Vec<u8>,
}

impl<'a> Chunker<'a> {
    pub fn new(bytes: Bytes<'a>) -> Self {
        Self { bytes, ahead: Vec::new() }
    }

    /// The next `length` bytes or more. Fewer means that the stream ends there.
    pub fn peek(&mut self, length: usize) -> io::Result<&[u8]> {
        let missing = length.saturating_sub(self.ahead.len());
        self.ahead.reserve(missing);
        self.bytes.by_ref().take(missing as u64).read_to_end(&mut self.ahead)?;
        Ok(&self.ahead)
    }

    pub fn peeked(&self) -> &[u8] {
        &self.ahead
    }

    /// Passes over bytes that have been peeked.
    pub fn skip(&mut self, length: usize) {
        self.ahead.drain(..length);
    }

    pub fn into_tasks(mut self, mut framing: impl Framing<'a>) -> Tasks<'a> {
        let mut is_done = false;
        Box::new(std::iter::from_fn(move || {
            let chunk = (!is_done).then(|| self.next_chunk(&mut framing))?;
            is_done = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_last);
            Some(match chunk {
                Ok(chunk) => framing.task(chunk),
                Err(fault) => failing(fault),
            })
        }))
    }

    fn next_chunk(&mut self, framing: &mut impl Framing<'a>) -> Result<Chunk, Fault> {
        let mut buffer = SPARE.take();
        buffer.resize(CHUNK_BYTES.max(self.ahead.len()), 0);
        let mut filled = self.ahead.len();
        buffer[..filled].copy_from_slice(&self.ahead);
        loop {
            filled += self.fill(&mut buffer[filled..])?;
            let is_last = filled < buffer.len();
            let length = framing.cut(&buffer[..filled]);
            if length > 0 || is_last {
                let length = if is_last { filled } else { length };
                self.ahead.clear();
                self.ahead.extend_from_slice(&buffer[length..filled]);
                return Ok(Chunk { buffer, length, is_last });
            }
            match framing.limit() {
                (limit, message) if filled >= limit => return Err(Fault::at(0, message)),
                (limit, _) => buffer.resize(limit.min(2 * filled), 0),
            }
        }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.bytes.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

/// How many times `newline` occurs, which is the line that `text` ends on, counted from zero.
pub fn lines_in(text: &[u8], newline: u8) -> usize {
    memchr::memchr_iter(newline, text).count()
}
