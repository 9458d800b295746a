//! Brokers, each behind a cargo feature, and each read into the same [`Snapshot`].

mod address;
mod endpoint;
#[cfg(feature = "kafka")]
pub mod kafka;
#[cfg(feature = "nats")]
pub mod nats;
#[cfg(feature = "net")]
pub mod net;
mod operator;
#[cfg(any(feature = "nats", feature = "rabbitmq", feature = "redis"))]
mod parcel;
#[cfg(feature = "rabbitmq")]
pub mod rabbitmq;
#[cfg(feature = "redis")]
pub mod redis;
mod selection;

use std::time::Duration;

pub use address::{Address, Scheme};
use arrears_core::lag::{Snapshot, Unknown};
pub use endpoint::{Endpoint, Options};
pub use operator::{Operator, Publisher, Taker, operator};
pub use selection::{Pattern, Selection};

/// What one poll may spend.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How long a broker may take over one request, and over all its record reads together.
    pub timeout: Duration,
    /// How many bytes of records may be read to find ages.
    pub read_bytes: u64,
}

/// What talking to a cluster has cost so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Requests sent, record reads included.
    pub requests: u64,
    /// Requests that read records.
    pub record_reads: u64,
    /// Bytes received.
    pub bytes: u64,
}

/// Takes snapshots of one cluster. Keep it between polls: it reuses connections and what it has read.
#[allow(clippy::large_enum_variant, reason = "there is one for each cluster")]
pub enum Poller {
    /// Apache Kafka.
    #[cfg(feature = "kafka")]
    Kafka(kafka::Poller),
    /// A kind of broker that has no poller.
    Unread(Selection),
}

impl Poller {
    /// A poller that connects when it is first used, and reads up to `read_bytes` of records in a poll to find ages.
    pub fn new(endpoint: &Endpoint, selection: Selection, read_bytes: u64) -> Self {
        let limits = Limits { timeout: endpoint.timeout, read_bytes };
        match endpoint.address.scheme {
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Self::Kafka(kafka::Poller::new(endpoint, selection, limits)),
            _ => Self::Unread(selection),
        }
    }

    /// Also reads how long records and positions are kept, which forecasts need.
    pub fn with_lifetimes(self) -> Self {
        match self {
            #[cfg(feature = "kafka")]
            Self::Kafka(poller) => Self::Kafka(poller.with_lifetimes()),
            unread => unread,
        }
    }

    /// Reads the selected groups, changing nothing. It fails only when no broker answers at all.
    pub async fn poll(&mut self) -> Result<Snapshot, Unknown> {
        match *self {
            #[cfg(feature = "kafka")]
            Self::Kafka(ref mut poller) => poller.poll().await,
            Self::Unread(_) => Err(Unknown::new(arrears_core::lag::Cause::Unreadable, "this broker cannot be read")),
        }
    }

    /// The groups and topics that it reads.
    pub fn selection(&self) -> &Selection {
        match *self {
            #[cfg(feature = "kafka")]
            Self::Kafka(ref poller) => &poller.selection,
            Self::Unread(ref selection) => selection,
        }
    }

    /// The cost of all polls so far.
    pub fn traffic(&self) -> Traffic {
        match *self {
            #[cfg(feature = "kafka")]
            Self::Kafka(ref poller) => poller.traffic(),
            Self::Unread(_) => Traffic::default(),
        }
    }

    /// The likely reasons why a group that the user expects is not in a snapshot.
    pub fn reasons_for_absence(&self) -> &'static [&'static str] {
        match *self {
            #[cfg(feature = "kafka")]
            Self::Kafka(_) => kafka::REASONS_FOR_ABSENCE,
            Self::Unread(_) => &[],
        }
    }
}
