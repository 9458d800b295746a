//! All the probes of one partition, served from the lowest offset up so that neighbours share a read.

use arrears_core::lag::{Cause, Log, Sample, Unknown};
use arrears_core::time::Micros;

use super::probe::Probe;
use crate::kafka::fetch::{Fetched, Window};
use crate::kafka::topics::{Isolation, PartitionRef};

/// The most that one request asks for.
pub(super) const REQUEST_BYTES: usize = 4 << 20;

/// The Java producer's default batch size.
const FIRST_WINDOW_BYTES: usize = 16 << 10;
const SMALLEST_WINDOW_BYTES: usize = 8 << 10;

/// Reading through a gap of this size between two probes costs less than another round trip.
const BRIDGE_BYTES: usize = 32 << 10;

pub(super) struct Sweep<'a> {
    pub(super) partition: PartitionRef<'a>,
    pub(super) log: Log,
    /// How much the next read asks for.
    pub(super) window_bytes: usize,
    /// Each finished probe's offset and what it found.
    pub(super) finished: Vec<(i64, Result<Sample, Unknown>)>,
    /// The probe that needs the lowest offset is last.
    pending: Vec<Probe>,
    /// As in the last read that returned anything.
    bytes_per_offset: Option<usize>,
}

impl<'a> Sweep<'a> {
    /// Probes each of `offsets`, which are in ascending order.
    pub(super) fn new(
        partition: PartitionRef<'a>,
        log: Log,
        offsets: impl DoubleEndedIterator<Item = i64>,
        now: Micros,
    ) -> Self {
        let pending = offsets.rev().map(|offset| Probe::new(offset, log, now)).collect();
        Self { partition, log, window_bytes: FIRST_WINDOW_BYTES, finished: Vec::new(), pending, bytes_per_offset: None }
    }

    /// What the next read must see, or `None` when there is nothing left to read.
    pub(super) fn isolation(&self) -> Option<Isolation> {
        let is_stable = self.pending.last()?.next < self.log.stable;
        Some(if is_stable { Isolation::Committed } else { Isolation::Uncommitted })
    }

    /// Stretches the next read, up to `room`, over the probes that follow closely on one another.
    pub(super) fn stretch(&mut self, room: usize) {
        let Some(bytes_per_offset) = self.bytes_per_offset else { return };
        let gaps = self.pending.windows(2).rev().map(|pair| pair[0].next.abs_diff(pair[1].next) as usize);
        let gaps = gaps.map(|offsets| offsets.saturating_mul(bytes_per_offset));
        let bridged: usize = gaps.take_while(|bytes| *bytes <= BRIDGE_BYTES).sum();
        self.window_bytes = (self.window_bytes + bridged).min(room).max(self.window_bytes);
    }

    pub(super) fn window(&self) -> Window<'a> {
        let offset = self.pending.last().map_or(self.log.end, |probe| probe.next);
        Window { partition: self.partition, offset, bytes: self.window_bytes }
    }

    /// Hands the answer to [`Sweep::window`] to every probe that it reaches.
    pub(super) fn advance(&mut self, fetched: &Fetched) -> Result<(), Unknown> {
        let batches = fetched.batches().collect::<Result<Vec<_>, _>>()?;
        let reach = batches.last().map_or(0, |(batch, _)| batch.end);
        if reach <= self.window().offset {
            return self.widen_after_nothing();
        }
        self.bytes_per_offset = Some(fetched.bytes().div_ceil(reach.abs_diff(batches[0].0.start).max(1) as usize));
        let finished_before = self.finished.len();
        let unreached = self.pending.partition_point(|probe| probe.next >= reach);
        for mut probe in self.pending.split_off(unreached) {
            match probe.advance(&batches).transpose() {
                Some(outcome) => self.finished.push((probe.from, outcome)),
                None => self.pending.push(probe),
            }
        }
        self.pending.sort_by_key(|probe| std::cmp::Reverse(probe.next));

        // A probe usually needs two batches. One that is still going is in a long run of aborted records.
        let largest = batches.iter().map(|(batch, _)| batch.bytes()).max().unwrap_or(0);
        let floor = if self.finished.len() > finished_before { SMALLEST_WINDOW_BYTES } else { 2 * self.window_bytes };
        self.window_bytes = (largest * 17 / 8).max(floor).min(REQUEST_BYTES);
        Ok(())
    }

    /// A batch larger than the window comes back as nothing, except to a partition with a request to itself.
    fn widen_after_nothing(&mut self) -> Result<(), Unknown> {
        if self.window_bytes == REQUEST_BYTES {
            return Err(Unknown::new(Cause::Changing, "the broker returned no record at the position"));
        }
        self.window_bytes = (4 * self.window_bytes).min(REQUEST_BYTES);
        Ok(())
    }

    /// Ends every probe that is still pending.
    pub(super) fn fail(&mut self, unknown: &Unknown) {
        self.finished.extend(self.pending.drain(..).map(|probe| (probe.from, probe.give_up(unknown))));
    }
}
