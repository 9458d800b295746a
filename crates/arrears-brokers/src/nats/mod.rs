//! NATS JetStream.

pub mod client;
pub(crate) mod ops;
