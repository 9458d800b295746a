//! What one partition returned, handed on as it came so that other threads check and unpack it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use arrears_core::lag::Unknown;
use arrears_core::message::{Header, Message, Messages, RawBatch};

use crate::kafka::batch::Batch;
use crate::kafka::fetch::Fetched;

/// Records for one thread at a time. Compression can put a million into one answer.
const SLICE_RECORDS: u32 = 16 * 1024;

/// Records and headers. One batch can hold many millions, each far larger in memory than it is on the wire.
const PARTS_AT_ONCE: usize = 64 * 1024;

thread_local! {
    static DECOMPRESSED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Slice {
    fetched: Arc<Fetched>,
    partition: u32,
    /// A batch may start before these and end after them.
    pub offsets: Range<i64>,
}

impl Slice {
    /// Slices that cover the whole batches of `fetched`, as far as they lie within `wanted`.
    pub fn cut(fetched: Fetched, partition: i32, wanted: Range<i64>) -> Result<Vec<Self>, Unknown> {
        let (fetched, mut slices, mut records) = (Arc::new(fetched), Vec::<Self>::new(), 0_u32);
        for batch in fetched.batches() {
            let (batch, _) = batch?;
            let (start, end) = (slices.last().map_or(wanted.start, |last| last.offsets.end), batch.end.min(wanted.end));
            match slices.last_mut() {
                _ if end <= start => continue,
                Some(last) if records < SLICE_RECORDS => last.offsets.end = end,
                _ => {
                    slices.push(Self { fetched: fetched.clone(), partition: partition as u32, offsets: start..end });
                    records = 0;
                }
            }
            records = records.saturating_add(batch.count);
        }
        Ok(slices)
    }

    fn unpack_batch(
        &self,
        batch: &Batch<'_>,
        with_headers: bool,
        buffer: &mut Vec<u8>,
        visit: &mut dyn FnMut(Messages<'_>) -> bool,
    ) -> Result<bool, Unknown> {
        batch.verify()?;
        let (mut messages, mut headers): (_, Vec<Header<'_>>) =
            (Vec::with_capacity(batch.count.min(SLICE_RECORDS) as usize), Vec::new());
        let (has_stamps, receipt) =
            (batch.has_producer_stamps(), batch.has_broker_time().then_some(batch.newest_stamp));
        for record in batch.records(buffer)? {
            let record = record?;
            if !self.offsets.contains(&record.offset) {
                continue;
            }
            if messages.len() + headers.len() >= PARTS_AT_ONCE {
                if !visit(Messages { receipt, messages: &messages, headers: &headers }) {
                    return Ok(false);
                }
                messages.clear();
                headers.clear();
            }
            let first_header = headers.len();
            let (key, payload) = record.open(Some(&mut headers).filter(|_| with_headers))?;
            let stamp = (has_stamps && record.stamp >= 0).then_some(record.stamp);
            messages.push(Message { offset: record.offset, stamp, key, payload, headers: first_header..headers.len() });
        }
        Ok(visit(Messages { receipt, messages: &messages, headers: &headers }))
    }
}

impl RawBatch for Slice {
    fn partition(&self) -> u32 {
        self.partition
    }

    fn offsets(&self) -> u64 {
        self.offsets.end.abs_diff(self.offsets.start)
    }

    fn unpack(&self, with_headers: bool, visit: &mut dyn FnMut(Messages<'_>) -> bool) -> Result<(), String> {
        // Cutting has walked these batches already, and found no error.
        let committed =
            self.fetched.batches().flatten().filter(|&(_, is_handed_on)| is_handed_on).map(|(batch, _)| batch);
        let ours = committed
            .skip_while(|batch| batch.end <= self.offsets.start)
            .take_while(|batch| batch.start < self.offsets.end);
        DECOMPRESSED.with_borrow_mut(|buffer| {
            for batch in ours {
                let failed = |unknown: Unknown| format!("at offset {}, {}", batch.start, unknown.reason);
                if !self.unpack_batch(&batch, with_headers, buffer, visit).map_err(failed)? {
                    break;
                }
            }
            Ok(())
        })
    }
}
