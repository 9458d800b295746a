//! Record batches, walked in place.
//!
//! kafka-protocol's own decoder drops the header fields that ages rest on, and fails on the cut-off batch
//! that ends most fetches.

#[cfg(test)]
mod tests;

use std::fmt::Display;

use arrears_core::lag::{Cause, Unknown};
use arrears_core::message::Header;
use arrears_core::time::{MILLISECOND, Micros};
use bytes::Buf;

use super::codec;

/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
const HEADER_BYTES: usize = 61;
const MAGIC_AT: usize = 16;
const SEQUENCE_AT: usize = 53;
/// The checksum covers all that follows it.
const CHECKSUM_AT: usize = 17;

/// More than fit in a batch of the default size. Each takes 16 times more in memory than it may on the wire.
const MOST_HEADERS: i64 = 1_000_000;

const CODEC: i16 = 0b111;
const BROKER_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;
const DELETE_HORIZON: i16 = 1 << 6;

/// The whole batches at the start of `data`, in order. It ends after an error.
pub fn batches(mut data: &[u8]) -> impl Iterator<Item = Result<Batch<'_>, Unknown>> {
    std::iter::from_fn(move || {
        let length = data.get(8..)?.try_get_u32().ok()?;
        let batch = Batch::parse(data.split_off(..PREFIX_BYTES.saturating_add(length as usize))?);
        if batch.is_err() {
            data = &[];
        }
        Some(batch)
    })
}

/// Records that one producer wrote together, and that the broker appended at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    /// The first offset that it spans. Compaction may have removed that record.
    pub start: i64,
    /// One past the last offset that it spans.
    pub end: i64,
    /// How many records it holds.
    pub count: u32,
    /// The broker's clock if [`Batch::has_broker_time`], else the newest producer's stamp. Negative when missing.
    pub newest_stamp: Micros,
    /// Who wrote it.
    pub producer_id: i64,
    attributes: i16,
    base_stamp_ms: i64,
    whole: &'a [u8],
}

impl<'a> Batch<'a> {
    fn parse(whole: &'a [u8]) -> Result<Self, Unknown> {
        if let Some(magic) = whole.get(MAGIC_AT).filter(|magic| **magic != 2) {
            let reason = format!("the records are in message format {magic}, and only format 2 (Kafka 0.11) is read");
            return Err(Unknown::new(Cause::Unreadable, reason));
        }
        let header = whole.get(..HEADER_BYTES).ok_or_else(|| corrupt("its header is cut short"))?;
        let at = |position: usize| &header[position..];
        let (start, span, count) = (at(0).get_i64(), i64::from(at(23).get_i32()) + 1, at(57).get_u32());
        let end = start.checked_add(span).filter(|_| start >= 0 && span >= i64::from(count).max(1));
        Ok(Self {
            start,
            end: end.ok_or_else(|| corrupt("its offsets are impossible"))?,
            count,
            newest_stamp: at(35).get_i64().saturating_mul(MILLISECOND),
            producer_id: at(43).get_i64(),
            attributes: at(21).get_i16(),
            base_stamp_ms: at(27).get_i64(),
            whole,
        })
    }

    /// Its size on the wire.
    pub fn bytes(&self) -> usize {
        self.whole.len()
    }

    /// The number that its producer gives to the record after its last.
    pub fn next_sequence(&self) -> i32 {
        (&self.whole[SEQUENCE_AT..]).get_i32().wrapping_add((self.end - self.start) as i32)
    }

    /// Whether the broker stamped it (`LogAppendTime`).
    pub fn has_broker_time(&self) -> bool {
        self.attributes & BROKER_TIME != 0
    }

    /// Whether it is part of a transaction.
    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether it is the marker that ends a transaction.
    pub fn is_marker(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    /// Whether compaction has taken records out of it.
    pub fn has_gaps(&self) -> bool {
        i64::from(self.count) < self.end - self.start
    }

    /// Whether its records' stamps are still the producers'. Under `LogAppendTime` they are, until compaction rewrites
    /// the batch with the broker's time on every record.
    pub fn has_producer_stamps(&self) -> bool {
        !self.has_broker_time() || !(self.has_gaps() || self.attributes & DELETE_HORIZON != 0)
    }

    /// Checks its checksum.
    pub fn verify(&self) -> Result<(), Unknown> {
        let mut covered = &self.whole[CHECKSUM_AT..];
        if covered.get_u32() == crc_fast::crc32_iscsi(covered) { Ok(()) } else { Err(corrupt("its checksum is wrong")) }
    }

    /// Its records, decompressed into `buffer` if need be. Stop at the first error.
    pub fn records<'b>(
        &self,
        buffer: &'b mut Vec<u8>,
    ) -> Result<impl Iterator<Item = Result<Record<'b>, Unknown>> + use<'a, 'b>, Unknown>
    where
        'a: 'b,
    {
        let mut rest =
            codec::decompress(self.attributes & CODEC, &self.whole[HEADER_BYTES..], buffer).map_err(corrupt)?;
        let batch = *self;
        Ok((0..self.count).map(move |_| batch.record(&mut rest).ok_or_else(|| corrupt("a record is malformed"))))
    }

    #[inline]
    fn record<'b>(&self, data: &mut &'b [u8]) -> Option<Record<'b>> {
        let length = usize::try_from(varint(data)?).ok()?;
        let (_attributes, mut rest) = data.split_off(..length)?.split_first()?;
        let stamp = self.base_stamp_ms.checked_add(varint(&mut rest)?)?.saturating_mul(MILLISECOND);
        let offset = self.start.checked_add(varint(&mut rest)?)?;
        (self.start..self.end).contains(&offset).then_some(Record { offset, stamp, contents: rest })
    }
}

/// One record of a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its offset.
    pub offset: i64,
    /// The stamp stored with the record, which under `LogAppendTime` is not the broker's. Negative when missing.
    pub stamp: Micros,
    /// Its key, value and headers, still encoded.
    pub contents: &'a [u8],
}

/// A key or a payload, either of which may be null.
pub type Nullable<'a> = Option<&'a [u8]>;

impl<'a> Record<'a> {
    /// Its key and its payload. Its headers are added to `headers`, if that is given.
    #[inline]
    pub fn open(&self, headers: Option<&mut Vec<Header<'a>>>) -> Result<(Nullable<'a>, Nullable<'a>), Unknown> {
        let mut rest = self.contents;
        let open = || {
            let (key, payload) = (nullable(&mut rest)?, nullable(&mut rest)?);
            if let Some(headers) = headers {
                for _ in 0..Some(varint(&mut rest)?).filter(|count| *count <= MOST_HEADERS)? {
                    headers.push((nullable(&mut rest)??, nullable(&mut rest)?));
                }
            }
            Some((key, payload))
        };
        open().ok_or_else(|| corrupt("a record is malformed, or has over a million headers"))
    }
}

/// Takes a length and that many bytes off the front of `data`. A negative length is null.
#[inline]
fn nullable<'a>(data: &mut &'a [u8]) -> Option<Nullable<'a>> {
    usize::try_from(varint(data)?).map_or(Some(None), |length| data.split_off(..length).map(Some))
}

/// Takes a zigzag varint off the front of `data`. These are short and their lengths are predictable, so the word at a
/// time that Avro is read by takes half as long again here.
#[inline]
fn varint(data: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0;
    for shift in (0..64).step_by(7) {
        let byte = *data.split_off_first()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}

fn corrupt(reason: impl Display) -> Unknown {
    Unknown::new(Cause::Unreadable, format!("a record batch cannot be read: {reason}"))
}
