//! The verdicts, and the grounds on which a partition can get one.

use crate::time::Micros;

/// What is going on in a partition or a group, from the least pressing to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// There is nothing to read.
    CaughtUp,
    /// Drain matches arrival, at whatever height.
    Steady,
    /// Lag comes in bursts, and clears.
    Bursty,
    /// Drain exceeds arrival.
    Draining,
    /// There is too little history, or the broker did not say.
    Unknown,
    /// The position advances, but less than arrives.
    Slow,
    /// The position is parked where an open transaction begins.
    OpenTransaction,
    /// One record is delivered again and again, and blocks only itself.
    Poison,
    /// Records wait and nobody reads.
    Stopped,
    /// Records wait, there is a reader, and nothing moves.
    Stuck,
    /// Members leave and rejoin, with little progress.
    RebalanceLoop,
}

impl Verdict {
    /// Every verdict, in order.
    pub const ALL: [Self; 11] = [
        Self::CaughtUp,
        Self::Steady,
        Self::Bursty,
        Self::Draining,
        Self::Unknown,
        Self::Slow,
        Self::OpenTransaction,
        Self::Poison,
        Self::Stopped,
        Self::Stuck,
        Self::RebalanceLoop,
    ];

    /// Whether it will not mend by itself.
    pub fn is_fault(self) -> bool {
        self > Self::Unknown
    }

    /// Its name in every output.
    pub fn name(self) -> &'static str {
        match self {
            Self::CaughtUp => "caught_up",
            Self::Steady => "steady",
            Self::Bursty => "bursty",
            Self::Draining => "draining",
            Self::Unknown => "unknown",
            Self::Slow => "slow",
            Self::OpenTransaction => "open_transaction",
            Self::Poison => "poison",
            Self::Stopped => "stopped",
            Self::Stuck => "stuck",
            Self::RebalanceLoop => "rebalance_loop",
        }
    }
}

/// The observation that a verdict rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    /// Nothing waits.
    NothingWaits,
    /// One offset is left, by a reader that commits the last offset handled in place of the next.
    CommitsOneShort,
    /// What arrives is handled by the next commit.
    KeepsUp,
    /// Arrival and drain match, with a backlog.
    Level,
    /// Lag has risen and fallen back, more than once.
    Sawtooth,
    /// Lag falls.
    Falling,
    /// Lag rises while the position advances.
    Rising,
    /// The reader is at work, and records are deleted faster than it gets to them.
    Overtaken,
    /// The broker did not show the position, the log or the members.
    Blind,
    /// There is no valid position to follow.
    NoPosition,
    /// Too few commits were seen, or too uneven ones, to compare the rates.
    TooFewCommits,
    /// Nothing has moved, but not for long enough to mean anything.
    TooSoon,
    /// The broker counts neither arrivals nor work, or only part of the backlog.
    Uncounted,
    /// The next record is in an open transaction.
    InTransaction,
    /// A record has been delivered many times.
    Redelivered,
    /// No backlog waits, yet redeliveries keep outnumbering acknowledgements.
    Circling,
    /// The members have gone.
    NoMembers,
    /// There are members, but none of them reads this topic.
    Abandoned,
    /// There are no members, and the commits of a reader that does not join have ceased.
    CommitsCeased,
    /// There are no members and no commit was seen, though a reader that does not join cannot be ruled out.
    NoSignOfLife,
    /// Records wait, none is in flight, and no reader asks for one.
    NoRequests,
    /// One record stays in flight, far older than any that waits.
    Unacknowledged,
    /// It has been parked for longer than the group's commit rhythm explains.
    PastRhythm,
    /// It is parked on a record over the age limit, and no commit rhythm is known.
    ParkedOnOldRecord,
    /// Members keep leaving and coming back.
    Cycling,
    /// One rebalance does not end.
    EndlessRebalance,
}

impl Ground {
    /// The verdict that follows.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::NothingWaits | Self::CommitsOneShort => Verdict::CaughtUp,
            Self::KeepsUp | Self::Level => Verdict::Steady,
            Self::Sawtooth => Verdict::Bursty,
            Self::Falling => Verdict::Draining,
            Self::Rising | Self::Overtaken => Verdict::Slow,
            Self::Blind | Self::NoPosition | Self::TooFewCommits | Self::TooSoon | Self::Uncounted => Verdict::Unknown,
            Self::InTransaction => Verdict::OpenTransaction,
            Self::Redelivered | Self::Circling => Verdict::Poison,
            Self::NoMembers | Self::Abandoned | Self::CommitsCeased | Self::NoSignOfLife | Self::NoRequests => {
                Verdict::Stopped
            }
            Self::PastRhythm | Self::ParkedOnOldRecord | Self::Unacknowledged => Verdict::Stuck,
            Self::Cycling | Self::EndlessRebalance => Verdict::RebalanceLoop,
        }
    }

    /// Whether the verdict is only likely: a longer watch could overturn it.
    pub fn is_likely(self) -> bool {
        matches!(
            self,
            Self::CommitsOneShort
                | Self::Circling
                | Self::NoSignOfLife
                | Self::ParkedOnOldRecord
                | Self::Unacknowledged
                | Self::EndlessRebalance
        )
    }
}

/// The shape of lag over time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Level.
    Flat,
    /// Going up.
    Rising,
    /// Going down.
    Falling,
    /// Up and down.
    Sawtooth,
}

/// Offsets a second.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rates {
    /// Written.
    pub arrival: f64,
    /// Handled. Skips and deletions do not count.
    pub drain: f64,
}

impl Rates {
    /// How fast lag grows.
    pub fn slope(self) -> f64 {
        self.arrival - self.drain
    }
}

/// The diagnosis of one partition.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// What the verdict rests on.
    pub ground: Ground,
    /// Its own rates, once there are two polls to compare.
    pub rates: Option<Rates>,
    /// The rates of all that its member is behind on, where there were commits enough.
    pub member_rates: Option<Rates>,
    /// How far noise could have moved the difference between those.
    pub margin: Option<f64>,
    /// How long records have been seen to wait on its position.
    pub parked: Micros,
    /// Whether it stands still because its member is working through another partition.
    pub awaits_turn: bool,
    /// What happens next.
    pub forecast: super::Forecast,
}

impl Finding {
    /// The verdict.
    pub fn verdict(&self) -> Verdict {
        self.ground.verdict()
    }

    /// The shape of its lag, where that is known.
    pub fn shape(&self) -> Option<Shape> {
        Some(match self.verdict() {
            Verdict::Unknown => return None,
            Verdict::CaughtUp | Verdict::Steady => Shape::Flat,
            Verdict::Poison if self.rates.is_none_or(|rates| rates.drain >= rates.arrival / 2.0) => Shape::Flat,
            Verdict::Bursty => Shape::Sawtooth,
            Verdict::Draining => Shape::Falling,
            _ if self.rates?.slope() > 0.0 || self.ground == Ground::Rising => Shape::Rising,
            _ => Shape::Flat,
        })
    }
}
