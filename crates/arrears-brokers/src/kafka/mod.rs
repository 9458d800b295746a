//! Apache Kafka, and brokers that speak its protocol.

pub mod batch;
pub mod client;
mod codec;
pub mod fetch;
mod lag;
pub(crate) mod ops;
pub(crate) mod registry;
pub mod scan;
pub(crate) mod security;
pub mod topics;

pub use lag::Poller;

pub(crate) const REASONS_FOR_ABSENCE: &[&str] = &[
    "The reader commits no offsets to Kafka. Spark Structured Streaming never does, and Flink does only at \
     checkpoints or with auto-commit on.",
    "Its offsets expired, which by default happens after 7 days without members.",
    "This client lacks Describe on the group or its topics. Kafka hides those without an error.",
    "The name is spelled differently, or this is another cluster.",
];
