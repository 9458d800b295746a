//! The search, from one position, for the first record to handle and the time at which it arrived.

use arrears_core::lag::{Arrival, Log, Sample, Unknown, Waiting, is_credible};
use arrears_core::time::{MINUTE, Micros};

use crate::kafka::batch::Batch;

/// Records stamped this long before those that follow them may be stragglers.
const STRAGGLE: Micros = MINUTE;

/// How far back a second look goes for a newer stamp. A whole log would be too far: one stamp from a fast
/// clock, once it lies in the past, would make everything after it look young.
const LOOK_BACK_BYTES: i64 = 64 << 10;
const LOOK_BACK_OFFSETS: i64 = 1_000;

/// A backlog of up to about this size is read to its end, where that is the only way to count it exactly.
const COUNTABLE_BYTES: i64 = 64 << 10;

pub(super) struct Probe {
    /// The first unread offset.
    pub(super) from: i64,
    /// The offset that it needs next. It starts before `from`, since an earlier stamp bounds a later arrival.
    pub(super) next: i64,
    log: Log,
    now: Micros,
    sample: Sample,
    /// The newest credible stamp before the first waiting record, and after it.
    earlier: Option<Micros>,
    later: Option<Micros>,
    /// Where the batches taken in begin, and their size.
    start: i64,
    bytes: i64,
    /// The result of the first look, during the second.
    first_look: Option<Sample>,
}

impl Probe {
    pub(super) fn new(from: i64, log: Log, now: Micros) -> Self {
        let sample = Sample { first: None, read_to: from, records: 0, dense: true };
        let next = (from - 1).max(log.start);
        Self { from, next, log, now, sample, earlier: None, later: None, start: next, bytes: 0, first_look: None }
    }

    /// Takes in consecutive batches, each with whether readers are handed it, from `next` or before.
    /// Returns the sample once it is complete.
    pub(super) fn advance(&mut self, batches: &[(Batch<'_>, bool)]) -> Result<Option<Sample>, Unknown> {
        for (batch, is_delivered) in batches {
            if batch.start >= self.log.end {
                self.next = self.log.end;
                break;
            }
            if batch.end > self.next {
                self.take(batch, *is_delivered)?;
                self.next = batch.end.min(self.log.end);
            }
        }
        if self.next < self.log.end && (self.sample.first.is_none() || self.is_worth_counting()) {
            return Ok(None);
        }
        let sample = Sample { read_to: self.next, ..self.sample };
        if self.first_look.is_none() && self.may_be_straggler() {
            let next = self.start - self.offsets_in(LOOK_BACK_BYTES).clamp(1, LOOK_BACK_OFFSETS);
            let next = next.max(self.log.start);
            *self = Self { next, start: next, first_look: Some(sample), ..Self::new(self.from, self.log, self.now) };
            return Ok(None);
        }
        Ok(Some(self.farther_of(sample)))
    }

    /// The best answer when no more can be read.
    pub(super) fn give_up(&self, unknown: &Unknown) -> Result<Sample, Unknown> {
        let so_far = self.sample.first.map(|_| self.farther_of(Sample { read_to: self.next, ..self.sample }));
        so_far.or(self.first_look).ok_or_else(|| unknown.clone())
    }

    /// How many offsets `bytes` would span, going by the batches taken in.
    fn offsets_in(&self, bytes: i64) -> i64 {
        (self.next - self.start).saturating_mul(bytes) / self.bytes.max(1)
    }

    fn is_worth_counting(&self) -> bool {
        let is_dense = self.log.dense && self.sample.dense;
        !is_dense && self.log.stable == self.log.end && self.log.end - self.from <= self.offsets_in(COUNTABLE_BYTES)
    }

    /// A second look knows more of the arrival, but may have counted less far.
    fn farther_of(&self, sample: Sample) -> Sample {
        match self.first_look {
            Some(first_look) if first_look.read_to > sample.read_to && sample.first.is_some() => {
                Sample { first: sample.first, ..first_look }
            }
            _ => sample,
        }
    }

    fn take(&mut self, batch: &Batch<'_>, is_delivered: bool) -> Result<(), Unknown> {
        self.start = self.start.min(batch.start);
        self.bytes += batch.bytes() as i64;
        self.sample.dense &= !batch.is_transactional() && !batch.has_gaps() && batch.start <= self.next;
        if self.sample.first.is_some() {
            self.sample.records += if is_delivered { u64::from(batch.count) } else { 0 };
            self.later = self.later.max(Some(batch.newest_stamp).filter(|stamp| is_credible(*stamp, self.now)));
            return Ok(());
        }
        let own = self.newest_credible_stamp(batch)?;
        match if is_delivered { self.unread_in(batch)? } else { None } {
            Some((offset, records)) => {
                self.sample.first = Some(Waiting { offset, arrival: self.arrival(batch, own) });
                self.sample.records = records;
            }
            None => self.earlier = self.earlier.max(own),
        }
        Ok(())
    }

    /// The first offset of a batch that is still to be handled, and how many records that leaves.
    fn unread_in(&self, batch: &Batch<'_>) -> Result<Option<(i64, u64)>, Unknown> {
        let first = self.from.max(batch.start);
        if first >= batch.end || batch.count == 0 {
            return Ok(None);
        }
        if !batch.has_gaps() {
            return Ok(Some((first, batch.end.abs_diff(first))));
        }
        let mut unread = None;
        for record in batch.records(&mut Vec::new())? {
            let offset = record?.offset;
            if offset >= first {
                unread.get_or_insert((offset, 0)).1 += 1;
            }
        }
        Ok(unread)
    }

    /// The header has the answer, unless a producer's stamp from the future hides the others.
    fn newest_credible_stamp(&self, batch: &Batch<'_>) -> Result<Option<Micros>, Unknown> {
        let credible = |stamp| Some(stamp).filter(|stamp| is_credible(*stamp, self.now));
        let newest = credible(batch.newest_stamp);
        if newest.is_some() || batch.newest_stamp < self.now || batch.has_broker_time() || batch.count == 0 {
            return Ok(newest);
        }
        batch.records(&mut Vec::new())?.try_fold(None, |newest, record| Ok(credible(record?.stamp).max(newest)))
    }

    fn arrival(&self, batch: &Batch<'_>, own: Option<Micros>) -> Arrival {
        match (own, self.earlier) {
            (Some(own), _) if batch.has_broker_time() => Arrival::Received(own),
            (Some(own), earlier) => Arrival::Stamped(own.max(earlier.unwrap_or(own))),
            (None, Some(earlier)) => Arrival::After(earlier),
            (None, None) if batch.newest_stamp > self.now => Arrival::FutureStamp,
            (None, None) => Arrival::NoStamp,
        }
    }

    /// Whether the wait looks long, and the records that follow do nothing to confirm it.
    fn may_be_straggler(&self) -> bool {
        let Some(Waiting { arrival: Arrival::Stamped(stamp), .. }) = self.sample.first else { return false };
        let follower = self.later.or((self.next == self.log.end).then_some(self.now));
        self.start > self.log.start && follower.is_some_and(|follower| follower - stamp >= STRAGGLE)
    }
}
