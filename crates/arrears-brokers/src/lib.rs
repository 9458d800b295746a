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
mod poll;
#[cfg(feature = "rabbitmq")]
pub mod rabbitmq;
#[cfg(feature = "redis")]
pub mod redis;
mod selection;

use std::time::Duration;

pub use address::{Address, Scheme};
use arrears_core::lag::{History, Snapshot, Unknown};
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
    /// RabbitMQ.
    #[cfg(feature = "rabbitmq")]
    RabbitMq(rabbitmq::lag::Poller),
    /// NATS JetStream.
    #[cfg(feature = "nats")]
    Nats(nats::lag::Poller),
    /// Redis Streams.
    #[cfg(feature = "redis")]
    Redis(redis::lag::Poller),
}

/// Does the same with whichever broker's poller it is.
macro_rules! with_any {
    ($poller:expr, $inner:pat => $action:expr) => {
        match *$poller {
            #[cfg(feature = "kafka")]
            Self::Kafka($inner) => $action,
            #[cfg(feature = "rabbitmq")]
            Self::RabbitMq($inner) => $action,
            #[cfg(feature = "nats")]
            Self::Nats($inner) => $action,
            #[cfg(feature = "redis")]
            Self::Redis($inner) => $action,
        }
    };
}

impl Poller {
    /// A poller that connects when it is first used, and reads up to `read_bytes` of records in a poll to find ages.
    pub fn new(endpoint: &Endpoint, selection: Selection, read_bytes: u64) -> Self {
        let limits = Limits { timeout: endpoint.timeout, read_bytes };
        match endpoint.address.scheme {
            #[cfg(feature = "kafka")]
            Scheme::Kafka => Self::Kafka(kafka::Poller::new(endpoint, selection, limits)),
            #[cfg(feature = "rabbitmq")]
            Scheme::RabbitMq => Self::RabbitMq(rabbitmq::lag::Poller::new(endpoint, selection)),
            #[cfg(feature = "nats")]
            Scheme::Nats => Self::Nats(nats::lag::Poller::new(endpoint, selection, limits)),
            #[cfg(feature = "redis")]
            Scheme::Redis => Self::Redis(redis::lag::Poller::new(endpoint, selection, limits)),
        }
    }

    /// Also reads how long records and positions are kept, which forecasts need, where that takes more requests.
    pub fn with_lifetimes(self) -> Self {
        #[cfg(feature = "kafka")]
        if let Self::Kafka(poller) = self {
            return Self::Kafka(poller.with_lifetimes());
        }
        self
    }

    /// Takes the groups of a stored history as seen before, where a broker that is starting lists none of its own.
    pub fn expecting(self, history: &History) -> Self {
        #[cfg(feature = "kafka")]
        if let Self::Kafka(poller) = self {
            return Self::Kafka(poller.expecting(history.listed()));
        }
        self
    }

    /// Reads the selected groups, changing nothing. It fails only when no broker answers at all.
    pub async fn poll(&mut self) -> Result<Snapshot, Unknown> {
        with_any!(self, ref mut poller => poller.poll().await)
    }

    /// The groups and topics that it reads.
    pub fn selection(&self) -> &Selection {
        with_any!(self, ref poller => &poller.selection)
    }

    /// The cost of all polls so far.
    pub fn traffic(&self) -> Traffic {
        with_any!(self, ref poller => poller.traffic())
    }

    /// The likely reasons why a group that the user expects is not in a snapshot.
    pub fn reasons_for_absence(&self) -> &'static [&'static str] {
        match *self {
            #[cfg(feature = "kafka")]
            Self::Kafka(_) => kafka::REASONS_FOR_ABSENCE,
            #[cfg(feature = "rabbitmq")]
            Self::RabbitMq(_) => rabbitmq::lag::REASONS_FOR_ABSENCE,
            #[cfg(feature = "nats")]
            Self::Nats(_) => nats::lag::REASONS_FOR_ABSENCE,
            #[cfg(feature = "redis")]
            Self::Redis(_) => redis::lag::REASONS_FOR_ABSENCE,
        }
    }
}
