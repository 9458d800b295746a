//! A run of redeliveries, on a broker that counts them for a whole queue and not for each record.

use serde::{Deserialize, Serialize};

use crate::lag::Tally;
use crate::time::{Micros, SECOND};

/// Longer than a broker's statistics stand still between two samples.
const QUIET: Micros = 15 * SECOND;

/// Longer than the redeliveries that follow one reader's restart go on.
const LASTING: Micros = 30 * SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::lag) struct Retries {
    pub(in crate::lag) began_at: Micros,
    last_at: Micros,
    longest_gap: Micros,
    pub(in crate::lag) redeliveries: u64,
    /// Records acknowledged meanwhile.
    pub(in crate::lag) done: u64,
    /// The most records that were in the loop at once.
    widest: u64,
    /// Whether one record has stayed in flight throughout, with some being redelivered at every poll.
    is_anchored: bool,
}

impl Retries {
    /// The run after a poll that showed so many redeliveries and acknowledgements.
    pub(super) fn follow(
        run: Option<Self>,
        tally: &Tally,
        is_same_oldest: bool,
        (redeliveries, done): (u64, u64),
        now: Micros,
    ) -> Option<Self> {
        let redelivering = tally.counters.redelivering;
        if redelivering == Some(0) || (tally.held() == 0 && tally.waiting.count.value() == Some(0)) {
            return None;
        }
        let is_anchored = is_same_oldest && redelivering.is_some();
        let goes_on = |run: &Self| match redelivering {
            Some(_) => is_anchored,
            None if run.done + done == 0 => true,
            None => run.redeliveries >= run.done && (redeliveries > 0 || now - run.last_at <= run.patience()),
        };
        let fresh =
            Self { began_at: now, last_at: now, longest_gap: 0, redeliveries: 0, done: 0, widest: 1, is_anchored };
        let mut run = run.filter(goes_on).or((redeliveries > 0).then_some(fresh))?;
        if redeliveries > 0 {
            (run.longest_gap, run.last_at) = (run.longest_gap.max(now - run.last_at), now);
        }
        run.redeliveries = run.redeliveries.saturating_add(redeliveries);
        run.done = run.done.saturating_add(done);
        run.widest = run.widest.max(redelivering.unwrap_or(tally.held()));
        run.is_anchored = is_anchored;
        Some(run)
    }

    pub(super) fn instants(&mut self) -> [&mut Micros; 2] {
        [&mut self.began_at, &mut self.last_at]
    }

    fn patience(&self) -> Micros {
        QUIET.max(2 * self.longest_gap)
    }

    fn is_turning(&self, now: Micros) -> bool {
        self.last_at > self.began_at && now - self.last_at <= self.patience()
    }

    /// Whether there have long been more redeliveries than acknowledgements, by several for each record in flight.
    pub(in crate::lag) fn outnumbers_work(&self, now: Micros) -> bool {
        self.is_turning(now)
            && self.last_at - self.began_at >= LASTING
            && self.redeliveries > self.done.saturating_add(self.widest.saturating_mul(4))
    }

    /// How often each record in the loop has been delivered, on average, while the loop still turns.
    ///
    /// Without a record to anchor it, every record that was acknowledged may have had its share of the redeliveries.
    pub(in crate::lag) fn deliveries(&self, now: Micros) -> u64 {
        let records = if self.is_anchored { self.widest } else { self.widest.saturating_add(self.done) };
        if self.is_turning(now) { 1 + self.redeliveries / records } else { 0 }
    }
}
