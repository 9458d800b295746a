//! NATS JetStream.

pub mod client;
pub mod lag;
pub(crate) mod ops;
