//! NATS JetStream.

pub mod client;
