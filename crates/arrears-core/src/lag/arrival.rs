//! When a waiting record arrived, and so how old it is.

use super::{Basis, Cause, Figure, Unknown};
use crate::time::{Micros, SECOND};

/// How far ahead of ours another machine's clock may run before its stamps count as from the future.
const CLOCK_SKEW: Micros = 5 * SECOND;

/// The start of 2000. An earlier stamp is unset, or in seconds where milliseconds were meant.
const EARLIEST: Micros = 946_684_800 * SECOND;

/// Whether a stamp can say anything about when its record arrived.
pub fn is_credible(stamp: Micros, now: Micros) -> bool {
    (EARLIEST..=now + CLOCK_SKEW).contains(&stamp)
}

/// What is known of when a record reached the broker. Each instant passed [`is_credible`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// The broker noted the time.
    Received(Micros),
    /// The newest producer's stamp in the record's batch or before it.
    Stamped(Micros),
    /// Its batch has no credible stamp, but an earlier record has this one.
    After(Micros),
    /// Nothing near it has a credible stamp, and its own is from the future.
    FutureStamp,
    /// Nothing near it has a credible stamp, and its own is missing or absurdly old.
    NoStamp,
}

impl Arrival {
    /// How long the record has waited.
    pub fn age(self, now: Micros) -> Figure<Micros> {
        let since = |instant: Micros, basis| Figure::Known((now - instant).max(0), basis);
        let unknown = |reason| Figure::Unknown(Unknown::new(Cause::Unstamped, reason));
        match self {
            Self::Received(instant) => since(instant, Basis::Exact),
            Self::Stamped(instant) => since(instant, Basis::Estimated),
            Self::After(instant) => since(instant, Basis::AtMost),
            Self::FutureStamp => unknown("the first unread record is stamped in the future, so a clock is wrong"),
            Self::NoStamp => unknown("the first unread record has no timestamp, or one before the year 2000"),
        }
    }
}
