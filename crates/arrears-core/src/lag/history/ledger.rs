//! The account of a [`Tally`] from poll to poll: what arrived, what was acknowledged, and what left in some other way.

use serde::{Deserialize, Serialize};

use super::retries::Retries;
use super::{GRAIN, Jump};
use crate::lag::{Basis, Counters, Figure, Tally};
use crate::time::{HOUR, MINUTE, Micros};

/// How long a loss is still reported, since the broker's evidence of it may be gone by the next read.
const LOSS_REMEMBERED: Micros = HOUR;

/// A tally as far as the next poll needs it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Count {
    waiting: i64,
    is_exact: bool,
    held: i64,
    overrun: i64,
    counters: Counters,
}

impl Count {
    fn of(tally: &Tally, waiting: u64) -> Self {
        Self {
            waiting: signed(waiting),
            is_exact: matches!(tally.waiting.count, Figure::Known(_, Basis::Exact)),
            held: signed(tally.held()),
            overrun: signed(tally.overrun.value().unwrap_or(0)),
            counters: tally.counters,
        }
    }
}

/// Totals at one poll, by a broker that samples each at its own moment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Checkpoint {
    at: Micros,
    arrived: i64,
    acknowledged: i64,
    outstanding: i64,
}

/// Totals count records from the first poll, at which `end` was the backlog.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::lag) struct Ledger {
    last: Count,
    /// Records that have arrived.
    pub(in crate::lag) end: i64,
    /// The same by the broker's counter alone, which may lag.
    counted_end: i64,
    /// How far that counter is ahead of it. This bridges the polls at which the broker cannot give one.
    counter_lead: Option<i64>,
    /// Records that were handed out and not abandoned.
    taken: i64,
    /// Records acknowledged.
    pub(super) done: i64,
    /// Records that left without that.
    gone: i64,
    /// Abandoned records that have been reported, and may still show in the broker's state.
    abandoned: u64,
    /// The last two that lie a skew apart.
    checkpoints: Vec<Checkpoint>,
    /// The least and the most that arrivals, less acknowledgements and the backlog, come to if nothing more has gone.
    explained: Option<(i64, i64)>,
    /// When records were last lost, and how many in that spell.
    lost: Option<(Micros, u64)>,
    /// When waiting records were last deleted, and at how many polls in a close run.
    shed: Option<(Micros, u32)>,
    /// Whether records are being deleted ahead of a reader, in numbers that cannot be told from its work.
    pub(in crate::lag) is_overtaken: bool,
    /// Whether a group that the broker deletes takes its records with it.
    pub(super) owns_records: bool,
    /// The oldest record in flight, and the poll since which it has been that.
    pub(in crate::lag) oldest: Option<(String, Micros)>,
    pub(in crate::lag) retries: Option<Retries>,
}

/// Records that left, or came back, by something other than work.
pub(super) type Jumps = Vec<(Jump, i64)>;

impl Ledger {
    /// Opens the account, with whatever loss the broker still shows.
    pub(super) fn open(tally: &Tally, waiting: u64, now: Micros) -> (Self, Jumps) {
        let last = Count::of(tally, waiting);
        let end = last.waiting + last.held;
        let (abandoned, owns_records) = (tally.abandoned.least, tally.owns_records);
        let mut ledger =
            Self { last, end, counted_end: end, taken: last.held, abandoned, owns_records, ..Self::default() };
        ledger.counted_end -= signed(last.counters.shortfall);
        ledger.counter_lead = last.counters.arrived.map(|counter| signed(counter) - ledger.counted_end);
        ledger.check(&last, now);
        ledger.follow_oldest(tally, now);
        let overrun = signed(tally.overrun.floor().unwrap_or(0));
        let jumps = ledger.book(vec![(Jump::Lost, overrun), (Jump::Abandoned, signed(abandoned))], now);
        (ledger, jumps)
    }

    /// Adds a poll.
    pub(super) fn record(&mut self, tally: &Tally, waiting: u64, now: Micros) -> Jumps {
        let (count, done_before) = (Count::of(tally, waiting), self.done);
        let (jumps, redeliveries) = match count.counters.acknowledged {
            Some(_) => self.by_acknowledgements(tally, &count, now),
            None => self.by_deliveries(tally, &count, now),
        };
        self.is_overtaken = tally.is_overtaken || (self.is_overtaken && count.counters.counts_passed_over);
        let is_same_oldest = self.follow_oldest(tally, now);
        let (redeliveries, done) = (redeliveries.unsigned_abs(), self.done.abs_diff(done_before));
        self.retries = Retries::follow(self.retries, tally, is_same_oldest, (redeliveries, done), now);
        (self.last, self.owns_records) = (count, tally.owns_records);
        self.book(jumps, now)
    }

    pub(super) fn instants(&mut self) -> impl Iterator<Item = &mut Micros> {
        let own = [
            self.lost.as_mut().map(|(at, _)| at),
            self.shed.as_mut().map(|(at, _)| at),
            self.oldest.as_mut().map(|(_, since)| since),
        ];
        let checkpoints = self.checkpoints.iter_mut().map(|checkpoint| &mut checkpoint.at);
        own.into_iter().flatten().chain(checkpoints).chain(self.retries.iter_mut().flat_map(Retries::instants))
    }

    /// Records that are waiting or in flight.
    pub(super) fn outstanding(&self) -> i64 {
        self.last.waiting + self.last.held
    }

    /// The place among all arrivals of the oldest of the newest `records`.
    pub(in crate::lag) fn place_of_last(&self, records: u64) -> i64 {
        // A count may show a record before the counter of arrivals does.
        (self.end - signed(records)).max(self.done + self.gone)
    }

    /// Whether records are known to have left in no other way than by an acknowledgement.
    pub(in crate::lag) fn is_whole(&self) -> bool {
        self.gone == 0
    }

    /// Whether waiting records keep being deleted, which holds a backlog level however slow its reader is.
    pub(in crate::lag) fn is_shedding(&self, now: Micros) -> bool {
        let is_current = |at: Micros| now - at <= GRAIN + 2 * self.last.counters.skew;
        self.last.waiting > 0 && self.shed.is_some_and(|(at, polls)| polls >= 3 && is_current(at))
    }

    /// Records that have been lost lately.
    pub(in crate::lag) fn lost_lately(&self, now: Micros) -> u64 {
        self.lost.filter(|(at, _)| now - at < LOSS_REMEMBERED).map_or(0, |(_, records)| records)
    }

    fn book(&mut self, mut jumps: Jumps, now: Micros) -> Jumps {
        jumps.retain(|(_, records)| *records > 0);
        if jumps.iter().any(|(jump, _)| matches!(jump, Jump::Lost | Jump::Dropped)) {
            let earlier = self.shed.filter(|(at, _)| now - at < 2 * MINUTE).map_or(0, |(_, polls)| polls);
            self.shed = Some((now, earlier.saturating_add(1)));
        }
        for (_, records) in jumps.iter().filter(|(jump, _)| jump.is_loss()) {
            self.lost = Some((now, self.lost_lately(now).saturating_add(records.unsigned_abs())));
        }
        jumps
    }

    /// Whether the oldest record in flight is the one that it was.
    fn follow_oldest(&mut self, tally: &Tally, now: Micros) -> bool {
        let is_same = self.oldest.as_ref().is_some_and(|(name, _)| Some(&**name) == tally.oldest_in_flight.as_deref());
        if !is_same {
            self.oldest = tally.oldest_in_flight.as_ref().map(|name| (name.to_string(), now));
        }
        is_same
    }

    /// Where acknowledgements are counted, they are the work. Returns the jumps and the redeliveries.
    fn by_acknowledgements(&mut self, tally: &Tally, count: &Count, now: Micros) -> (Jumps, i64) {
        let change = |counter| change(&self.last, count, counter);
        let changes = [change(|all| all.arrived), change(|all| all.acknowledged), change(|all| all.redeliveries)];
        let [Some(arrived @ 0..), Some(acknowledged @ 0..), Some(redeliveries @ 0..)] = changes else {
            // The broker's statistics began again.
            (self.checkpoints, self.explained) = (Vec::new(), None);
            return (Jumps::new(), 0);
        };
        self.done += acknowledged;
        self.counted_end += arrived;
        let missing = self.check(count, now);
        self.end = self.end.max(self.counted_end);
        (vec![(if tally.has_dead_letters { Jump::Diverted } else { Jump::Dropped }, missing)], redeliveries)
    }

    /// How many more records must have left unacknowledged.
    ///
    /// The backlog at one checkpoint was sampled between the totals of the checkpoints on either side. Those bound
    /// what is unaccounted for, so that neither steady traffic nor a burst passes for a loss.
    fn check(&mut self, count: &Count, at: Micros) -> i64 {
        let (Some(arrived), Some(acknowledged)) = (count.counters.arrived, count.counters.acknowledged) else {
            return 0;
        };
        if self.checkpoints.last().is_some_and(|last| at - last.at < count.counters.skew) {
            return 0;
        }
        let (arrived, acknowledged, outstanding) = (signed(arrived), signed(acknowledged), count.waiting + count.held);
        self.checkpoints.push(Checkpoint { at, arrived, acknowledged, outstanding });
        let totals = |point: Checkpoint| (point.arrived, point.acknowledged, point.outstanding);
        let around = match self.checkpoints[..] {
            // Where nothing has changed, it does not matter when each was sampled.
            [.., middle, after] if totals(middle) == totals(after) => Some((after, after, after)),
            [before, middle, after] => Some((before, middle, after)),
            _ => None,
        };
        self.checkpoints.drain(..self.checkpoints.len().saturating_sub(2));
        let Some((before, middle, after)) = around else { return 0 };
        let least = before.arrived - after.acknowledged - middle.outstanding;
        let most = after.arrived - before.acknowledged - middle.outstanding;
        let (low, high) = self.explained.unwrap_or((least, most));
        let (new_low, new_high) = (low.max(least).min(most), high.min(most).max(least));
        self.explained = Some((new_low, new_high));
        // The account began from one skewed poll, and records that another queue passes on are not counted as arrivals.
        let assumed = (arrived - self.counted_end) - (acknowledged - self.done) + self.gone;
        self.counted_end += (assumed - new_high).max(0);
        self.gone += (new_low - assumed).max(0);
        (least - high).max(0)
    }

    /// Elsewhere, work is what was handed out and is no longer in flight. Returns the jumps and the redeliveries.
    fn by_deliveries(&mut self, tally: &Tally, count: &Count, now: Micros) -> (Jumps, i64) {
        let last = self.last;
        let change = |counter| change(&last, count, counter);
        let growth = count.waiting - last.waiting;
        let advance = last.counters.frontier.zip(count.counters.frontier).map(|(from, to)| distance(from, to));
        let deliveries = change(|all| all.deliveries).map(|rise| rise.max(0));
        // A counter that falls by more than the backlog has begun again.
        let counter = count.counters.arrived.map(signed);
        let counted = counter.zip(self.counter_lead).map(|(counter, lead)| counter - lead - self.counted_end);
        let counted = counted.filter(|rise| *rise >= -last.waiting);
        let is_unacknowledged = is_still(last.counters.acknowledged_at, count.counters.acknowledged_at);
        // Each of these bounds the first deliveries, which the broker does not count apart from the repeated ones.
        let bounds = [
            deliveries,
            advance,
            is_still(last.counters.delivered_at, count.counters.delivered_at).then_some(0),
            (is_unacknowledged && counted.is_none())
                .then_some(count.held - last.held + signed(tally.abandoned.announced)),
        ];
        let most = bounds.into_iter().flatten().min().map(|most| most.max(0));
        let uncounted = self.end - self.counted_end + growth + deliveries.and(most).unwrap_or(0);
        self.counted_end += counted.unwrap_or(uncounted.max(self.end - self.counted_end));
        let arrived = (self.counted_end - self.end).max(growth).max(0);
        self.end += arrived;
        let is_rewound = advance.is_some_and(|advance| advance < 0);
        self.counted_end = if is_rewound { self.end } else { self.counted_end };
        self.counter_lead = counter.map(|counter| counter - self.counted_end).or(self.counter_lead);
        if is_rewound {
            self.taken = self.done + count.held;
            self.gone = self.end - self.done - count.held - count.waiting;
            return (vec![(Jump::Rewound, counted.map_or(growth, |counted| growth - counted))], 0);
        }

        let left = arrived - growth;
        let handed_out = left.min(most.unwrap_or(left));
        let missing = missing(&last, count, left - handed_out).min(left);
        let was_moved = tally.is_past_end || (most == Some(0) && advance > Some(0));
        let removed = change(|all| all.removed).filter(|_| was_moved);
        let lost = removed.map_or(missing, |removed| missing.min(removed.max(0)));
        let taken = self.surely_taken(handed_out.min(left - missing), count, lost > 0, now);
        self.taken += taken;
        let abandoned = self.settle(tally, count, is_unacknowledged);
        self.gone += left - taken + abandoned;
        let redeliveries = deliveries.map_or(0, |deliveries| deliveries - handed_out);
        (vec![(Jump::Lost, lost), (Jump::Skipped, missing - lost), (Jump::Abandoned, abandoned)], redeliveries)
    }

    /// How many of the records that seem to have been handed out surely were.
    ///
    /// A reader that is losing records to trimming stays at the start of its stream. If the broker counts what it
    /// passes over as read, only the read records that the stream still has are known to be work.
    fn surely_taken(&mut self, seeming: i64, count: &Count, has_lost: bool, now: Micros) -> i64 {
        let Counters { arrived: Some(arrived), removed: Some(removed), counts_passed_over: true, .. } = count.counters
        else {
            return seeming;
        };
        let read = signed(arrived.saturating_sub(removed)) - count.waiting;
        let is_losing = (has_lost || self.lost_lately(now) > 0) && count.waiting > 0 && read <= count.waiting / 10;
        self.is_overtaken = is_losing && (self.is_overtaken || seeming > read.max(0));
        if self.is_overtaken { seeming.min(read.max(1)) } else { seeming }
    }

    /// Divides what is no longer in flight into work and abandoned records, and returns the latter.
    fn settle(&mut self, tally: &Tally, count: &Count, is_unacknowledged: bool) -> i64 {
        let settled = self.taken - count.held - self.done;
        let shown = tally.abandoned.least.saturating_sub(self.abandoned).max(tally.abandoned.announced);
        let abandoned = signed(shown).max(if is_unacknowledged { settled } else { 0 });
        self.abandoned = (self.abandoned + abandoned.unsigned_abs()).min(tally.abandoned.most);
        self.taken -= abandoned;
        self.done += (settled - abandoned).max(0);
        abandoned
    }
}

/// How many records left the backlog without being handed out, given how many the deliveries do not explain.
fn missing(last: &Count, count: &Count, unexplained: i64) -> i64 {
    let counts_only_firsts =
        |all: Counters| all.deliveries.is_some() && all.redelivering.is_none() && !all.counts_passed_over;
    let shown = count.overrun - last.overrun;
    match last.is_exact && count.is_exact {
        // Such a broker shows all that a reader has ever missed, but none of it just after a read.
        true if last.overrun == 0 && counts_only_firsts(last.counters) && counts_only_firsts(count.counters) => {
            unexplained
        }
        true => unexplained.max(shown),
        false => shown.max(0),
    }
}

/// Far above any real count, and low enough that sums of a broker's figures cannot overflow.
const LARGEST: u64 = 1 << 50;

fn signed(count: u64) -> i64 {
    count.min(LARGEST) as i64
}

fn distance(from: u128, to: u128) -> i64 {
    let length = signed(u64::try_from(from.abs_diff(to)).unwrap_or(u64::MAX));
    if to < from { -length } else { length }
}

fn change(before: &Count, after: &Count, counter: fn(&Counters) -> Option<u64>) -> Option<i64> {
    Some(signed(counter(&after.counters)?) - signed(counter(&before.counters)?))
}

fn is_still(before: Option<Micros>, after: Option<Micros>) -> bool {
    before.is_some() && before == after
}
