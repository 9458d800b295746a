//! What happens next if nothing changes.

use super::{Finding, Ground, Rates, Verdict};
use crate::lag::history::Track;
use crate::lag::{GroupHistory, Reading, Retention, State};
use crate::time::{Micros, from_seconds, seconds};

/// Times from the latest poll. `None` means not at the present rates, or not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Forecast {
    /// Until nothing waits.
    pub catch_up: Option<Micros>,
    /// Until retention may take unread records.
    pub loss: Option<Loss>,
    /// Until the broker discards the position.
    pub expiry: Option<Expiry>,
}

/// The earliest that unread records may be deleted. Brokers delete in pieces and at intervals, so it may be later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loss {
    /// The time until then.
    pub after: Micros,
    /// The limit that is reached first.
    pub limit: Limit,
}

/// A limit of retention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// The records' age.
    Time,
    /// The size of the partition or queue, in bytes or in records.
    Size,
}

/// When an unused position is discarded. No broker shows that clock, so it is bracketed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expiry {
    /// The time until it is due, at most.
    pub latest: Micros,
    /// The same if the clock began at the last commit that was seen, or else when the first unread record arrived.
    pub earliest: Option<Micros>,
    /// Whether the records go too, as a queue's do.
    pub takes_records: bool,
}

impl Forecast {
    /// A group has caught up when its last partition has, and loses something when its first does.
    pub(super) fn of_group(findings: &[Finding]) -> Self {
        let forecasts = || findings.iter().map(|finding| finding.forecast);
        let will_catch_up = findings.iter().all(|finding| finding.verdict() <= Verdict::Draining);
        let earliest = forecasts().filter_map(|forecast| forecast.expiry?.earliest).min();
        Self {
            catch_up: forecasts().filter_map(|forecast| forecast.catch_up).max().filter(|_| will_catch_up),
            loss: forecasts().filter_map(|forecast| forecast.loss).min(),
            expiry: forecasts().filter_map(|forecast| forecast.expiry).min().map(|first| Expiry { earliest, ..first }),
        }
    }
}

/// The time that a surplus takes to clear a backlog.
pub(super) fn catch_up(unread: u64, rates: Rates) -> Option<Micros> {
    (rates.slope() < 0.0).then(|| from_seconds(unread as f64 / -rates.slope()))
}

pub(super) fn loss(reading: &Reading<'_>, finding: &Finding) -> Option<Loss> {
    let retention = reading.cursor.partition.retention.filter(|_| reading.state != State::NoPosition)?;
    let unread = reading.unread.value().filter(|_| finding.verdict() != Verdict::CaughtUp)? as f64;
    let own = finding.rates.unwrap_or_default();
    let rates = match (finding.verdict(), finding.member_rates) {
        // Partitions take turns, so over time each gets its share of its member's pace.
        (Verdict::Slow | Verdict::Draining, Some(member)) if member.arrival > 0.0 => {
            Some(Rates { drain: own.arrival * member.drain / member.arrival, ..own })
        }
        (Verdict::Slow | Verdict::Draining | Verdict::RebalanceLoop, _) => Some(own),
        (Verdict::Poison, _) if own.drain == 0.0 => Some(own),
        _ if finding.ground == Ground::Unacknowledged => None,
        (Verdict::Stuck | Verdict::Stopped | Verdict::OpenTransaction, _) => Some(Rates { drain: 0.0, ..own }),
        _ => None,
    };
    let by_time =
        by_time(retention, reading.age.value(), unread, rates).map(|after| Loss { after, limit: Limit::Time });
    let by_size = by_size(retention, unread, rates).map(|after| Loss { after, limit: Limit::Size });
    let first = by_time.into_iter().chain(by_size).min();
    first.filter(|loss| finding.forecast.catch_up.is_none_or(|catch_up| loss.after < catch_up))
}

fn by_time(retention: Retention, age: Option<Micros>, unread: f64, rates: Option<Rates>) -> Option<Micros> {
    let (kept, age) = retention.time.zip(age)?;
    if age >= kept {
        return Some(0);
    }
    // Each second adds one to the age, less the stretch of the backlog that is read in it.
    let ageing = 1.0 - rates?.drain * seconds(age) / unread;
    (ageing > 0.0 && unread > 0.0).then(|| from_seconds(seconds(kept - age) / ageing))
}

fn by_size(retention: Retention, unread: f64, rates: Option<Rates>) -> Option<Micros> {
    let fitting = retention.bytes.zip(retention.bytes_per_offset).map(|(bytes, each)| bytes / each.max(1));
    let room = fitting.into_iter().chain(retention.records).min()? as f64 - unread;
    if room <= 0.0 {
        return Some(0);
    }
    rates.map(Rates::slope).filter(|slope| *slope > 0.0).map(|slope| from_seconds(room / slope))
}

/// A position's clock runs while no member holds its topic and nothing commits to it.
pub(super) fn expiry(
    reading: &Reading<'_>,
    track: &Track,
    history: &GroupHistory,
    lifetime: Micros,
    now: Micros,
) -> Option<Expiry> {
    let is_unheld = track.owner.is_none() && history.roster.rebalancing_since.is_none();
    reading.cursor.position.offset().filter(|_| is_unheld)?;
    let watched_from = history.marks().first()?.at;
    let unheld_from = history.roster.empty_since.or(history.roster.changed_at).unwrap_or(watched_from);
    let left = |since: Micros| lifetime.saturating_sub(now - since).max(0);
    let latest = left(unheld_from.max(track.moved_at.unwrap_or(Micros::MIN)));
    let last_sign = track.moved_at.or(reading.age.value().filter(|age| *age > 0).map(|age| now - age));
    Some(Expiry { latest, earliest: last_sign.map(|since| left(since).min(latest)), takes_records: false })
}
