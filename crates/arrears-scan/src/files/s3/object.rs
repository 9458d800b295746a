//! The bytes of one object, as it was when it was listed.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use tokio::task::JoinHandle;

use super::bucket::{Bucket, explain};
use crate::files::WHOLE_BYTES;

/// One connection gives under 100 MB a second, so a large object comes in several pieces at once.
const PIECE_BYTES: u64 = 4 << 20;
const MAX_PIECES_AHEAD: usize = 8;
/// Bytes between two ranges that cost less to fetch than a second request does.
const GAP_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Object {
    pub(super) bucket: Arc<Bucket>,
    pub(super) meta: ObjectMeta,
}

impl Object {
    pub fn size(&self) -> u64 {
        self.meta.size
    }

    /// Fetches the ranges side by side.
    pub fn ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        self.bucket.runtime.block_on(object_store::coalesce_ranges(ranges, |range| self.fetch(range), GAP_BYTES))
    }

    pub fn stream(&self) -> impl Read + Send {
        Stream { object: self, piece: Bytes::new(), ahead: VecDeque::new(), requested: 0, taken: 0 }
    }

    fn fetch(&self, range: Range<u64>) -> impl Future<Output = io::Result<Bytes>> + Send + use<> {
        let (store, key, length) = (self.bucket.store.clone(), self.meta.location.clone(), range.end - range.start);
        let options = GetOptions { range: Some(range.into()), if_match: self.meta.e_tag.clone(), ..Default::default() };
        async move {
            let fetched = async { store.get_opts(&key, options).await?.bytes().await };
            let bytes = fetched.await.map_err(|error| io::Error::other(explain(error)))?;
            if bytes.len() as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        }
    }
}

/// Reads further ahead the more is taken from it, since a preview wants only the first piece.
struct Stream<'o> {
    object: &'o Object,
    piece: Bytes,
    ahead: VecDeque<JoinHandle<io::Result<Bytes>>>,
    requested: u64,
    taken: usize,
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.ahead.iter().for_each(JoinHandle::abort);
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            let (runtime, size) = (&self.object.bucket.runtime, self.object.size());
            while self.requested < size && self.ahead.len() < (1 + 2 * self.taken).min(MAX_PIECES_AHEAD) {
                let start = self.requested;
                self.requested = size.min(start + if start == 0 { WHOLE_BYTES } else { PIECE_BYTES });
                self.ahead.push_back(runtime.spawn(self.object.fetch(start..self.requested)));
            }
            if let Some(next) = self.ahead.pop_front() {
                (self.piece, self.taken) = (runtime.block_on(next)??, self.taken + 1);
            }
        }
        (&mut self.piece).reader().read(buffer)
    }
}
