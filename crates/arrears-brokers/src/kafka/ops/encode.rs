//! Writes a record batch. kafka-protocol's encoder keeps only the last of several headers with one name.

use std::io::{self, Write};

use arrears_core::message::{Header, Message};
use arrears_core::ops::Publication;
use arrears_core::time::MILLISECOND;
use bytes::{BufMut, Bytes};
use flate2::Compression;
use flate2::write::GzEncoder;

pub const HEADER_BYTES: usize = 61;
const CHECKSUM: std::ops::Range<usize> = 17..21;
const GZIP: i16 = 1;
const NO_STAMP: i64 = -1;

/// Records on their way to one partition.
#[derive(Default)]
pub struct OpenBatch {
    records: Vec<u8>,
    scratch: Vec<u8>,
    count: i32,
    first_stamp_ms: i64,
    newest_stamp_ms: i64,
}

impl OpenBatch {
    pub fn count(&self) -> i32 {
        self.count
    }

    /// Adds a record, unless that would take a batch with others in it past `limit` bytes.
    pub fn add(&mut self, message: &Message<'_>, headers: &[Header<'_>], limit: usize) -> bool {
        let stamp_ms = message.stamp.map_or(NO_STAMP, |stamp| stamp / MILLISECOND);
        if self.count == 0 {
            (self.first_stamp_ms, self.newest_stamp_ms) = (stamp_ms, stamp_ms);
        }
        let (record, headers) = (&mut self.scratch, &headers[message.headers.clone()]);
        record.clear();
        record.push(0);
        varint(record, stamp_ms - self.first_stamp_ms);
        varint(record, self.count.into());
        nullable(record, message.key);
        nullable(record, message.payload);
        varint(record, headers.len() as i64);
        for (name, value) in headers {
            nullable(record, Some(name));
            nullable(record, *value);
        }
        let before = self.records.len();
        nullable(&mut self.records, Some(record));
        if self.count > 0 && HEADER_BYTES + self.records.len() > limit {
            self.records.truncate(before);
            return false;
        }
        self.count += 1;
        self.newest_stamp_ms = self.newest_stamp_ms.max(stamp_ms);
        true
    }

    /// Empties it into a batch. A record that is over `limit` got into its topic compressed, and so is compressed again.
    pub fn seal(&mut self, writer: &Publication, sequence: i32, limit: usize) -> io::Result<Bytes> {
        let is_large = HEADER_BYTES + self.records.len() > limit;
        if is_large {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
            encoder.write_all(&self.records)?;
            self.records = encoder.finish()?;
        }
        let mut batch = Vec::with_capacity(HEADER_BYTES + self.records.len());
        batch.put_i64(0);
        batch.put_i32((HEADER_BYTES - 12 + self.records.len()) as i32);
        batch.put_i32(-1); // leader epoch
        batch.put_u8(2); // format
        batch.put_u32(0); // checksum
        batch.put_i16(if is_large { GZIP } else { 0 });
        batch.put_i32(self.count - 1);
        batch.put_i64(self.first_stamp_ms);
        batch.put_i64(self.newest_stamp_ms);
        batch.put_i64(writer.writer);
        batch.put_i16(writer.epoch);
        batch.put_i32(sequence);
        batch.put_i32(std::mem::take(&mut self.count));
        batch.append(&mut self.records);
        let checksum = crc_fast::crc32_iscsi(&batch[CHECKSUM.end..]);
        batch[CHECKSUM].copy_from_slice(&checksum.to_be_bytes());
        Ok(batch.into())
    }
}

fn nullable(into: &mut Vec<u8>, bytes: Option<&[u8]>) {
    varint(into, bytes.map_or(-1, |bytes| bytes.len() as i64));
    into.extend_from_slice(bytes.unwrap_or_default());
}

fn varint(into: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        into.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    into.push(zigzag as u8);
}
