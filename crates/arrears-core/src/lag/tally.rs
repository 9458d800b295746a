//! A group's place where readers compete and acknowledge each record, so that no single position says how far it is.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Basis, Figure};
use crate::time::Micros;

/// What a broker says of one group's records in one queue or stream. Whatever it cannot tell is left out.
#[derive(Debug, Clone)]
pub struct Tally {
    /// How to speak of this broker.
    pub dialect: &'static Dialect,
    /// Records that have yet to be handed out.
    pub waiting: Records,
    /// Records handed out and not yet acknowledged. `None` where the broker counts them among those that wait.
    pub in_flight: Option<Records>,
    /// The broker's name for the oldest of those.
    pub oldest_in_flight: Option<Arc<str>>,
    /// The record in flight that was delivered most often, where the broker counts each one's deliveries.
    pub redelivery: Option<Redelivery>,
    /// Records deleted before they were handed out, as far as that still shows. The next read may erase it.
    pub overrun: Figure<u64>,
    /// Records that were handed out and will not be again, though they were never acknowledged.
    pub abandoned: Abandoned,
    /// Whether the group is set to resume beyond the newest record, so that new ones pass it by.
    pub is_past_end: bool,
    /// Whether deletion has caught up with a live reader, and no count shows how many records it misses.
    pub is_overtaken: bool,
    /// Running totals.
    pub counters: Counters,
    /// Who reads.
    pub readers: Readership,
    /// The limit on records in flight.
    pub window: Option<Window>,
    /// Whether records that the broker drops go to another queue.
    pub has_dead_letters: bool,
    /// The longest until the broker deletes the group, if nobody uses it.
    pub expires_within: Option<Micros>,
    /// Whether its records would go with it.
    pub owns_records: bool,
}

impl Tally {
    /// A tally that says only what waits.
    pub fn new(dialect: &'static Dialect, waiting: Records) -> Self {
        Self {
            dialect,
            waiting,
            in_flight: None,
            oldest_in_flight: None,
            redelivery: None,
            overrun: Figure::Known(0, Basis::Exact),
            abandoned: Abandoned::default(),
            is_past_end: false,
            is_overtaken: false,
            counters: Counters::default(),
            readers: Readership::default(),
            window: None,
            has_dead_letters: false,
            expires_within: None,
            owns_records: false,
        }
    }

    /// How many records are known to be in flight.
    pub fn held(&self) -> u64 {
        self.in_flight.as_ref().and_then(|records| records.count.value()).unwrap_or(0)
    }

    /// The limit on records in flight, if they have all but reached it.
    pub fn full_window(&self) -> Option<Window> {
        self.window.filter(|window| self.held() >= window.records - window.records / 10)
    }
}

/// Some records.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Records {
    /// How many.
    pub count: Figure<u64>,
    /// How long ago the oldest arrived.
    pub age: Figure<Micros>,
}

impl Records {
    /// An exact count. The age is asked for only if there are any.
    pub fn counted(count: u64, age: impl FnOnce() -> Figure<Micros>) -> Self {
        let age = if count == 0 { Figure::Known(0, Basis::Exact) } else { age() };
        Self { count: Figure::Known(count, Basis::Exact), age }
    }
}

/// A record that was handed out more than once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redelivery {
    /// The broker's name for it.
    pub record: Arc<str>,
    /// How many times it has been delivered.
    pub deliveries: u64,
}

/// Records that the broker has given up on, or has deleted from under their reader.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Abandoned {
    /// The fewest that its state shows now.
    pub least: u64,
    /// The most that its state could hold.
    pub most: u64,
    /// How many it has announced since the poll before.
    pub announced: u64,
    /// Its name for the latest that is known.
    pub latest: Option<Arc<str>>,
}

/// Running totals. Only their changes between polls mean anything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// Records that have arrived for the group. It may fall short for a while, but never runs ahead.
    pub arrived: Option<u64>,
    /// How far short it may be now. Making that up later is neither arrival nor work.
    pub shortfall: u64,
    /// Deliveries, which may include repeats.
    pub deliveries: Option<u64>,
    /// Whether that also takes in the deleted records that a reader has passed over.
    pub counts_passed_over: bool,
    /// Repeated deliveries.
    pub redeliveries: Option<u64>,
    /// Acknowledgements, and deliveries that need none. Such a count is taken apart from the others: see `skew`.
    pub acknowledged: Option<u64>,
    /// Records deleted from the stream, for any reason.
    pub removed: Option<u64>,
    /// The newest record handed out. It rises by one or more with each first delivery.
    pub frontier: Option<u128>,
    /// How many records in flight have been delivered more than once. This is a level, not a total.
    pub redelivering: Option<u64>,
    /// A stamp that changes with every delivery.
    pub delivered_at: Option<Micros>,
    /// A stamp that changes with every acknowledgement.
    pub acknowledged_at: Option<Micros>,
    /// How far apart in time the broker may have sampled the totals and the counts.
    pub skew: Micros,
}

impl Counters {
    /// Whether work can be told from a standstill.
    pub(super) fn show_progress(&self) -> bool {
        self.arrived.or(self.deliveries).or(self.acknowledged).is_some()
    }
}

/// What is known of the readers of one queue or stream.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Readership {
    /// How many are connected, or have lately been at work.
    pub count: Option<usize>,
    /// The time since one was last seen to ask for records, where they cannot be seen to be connected.
    pub idle: Option<Micros>,
    /// The broker's name for a setting that lets only one of them work at a time.
    pub only_one: Option<&'static str>,
}

/// A limit on records in flight. Nothing more is delivered while it is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    /// The limit, for all readers together.
    pub records: u64,
    /// The broker's name for the setting.
    pub setting: &'static str,
    /// Whether each reader brings a share of its own, so that more readers raise it.
    pub is_per_reader: bool,
}

/// What differs between brokers in how a diagnosis is put.
#[derive(Debug)]
pub struct Dialect {
    /// Whether a topic is split into numbered partitions.
    pub is_partitioned: bool,
    /// Whether `arrears set-aside` can take one record out of the way.
    pub can_set_aside: bool,
    /// A sentence on how to stop a record from being delivered for ever.
    pub limit_deliveries: &'static str,
    /// The setting for how long a reader may hold a record.
    pub deadline: &'static str,
    /// The settings for how long records are kept.
    pub retention: &'static str,
}
