//! Redis Streams.

pub mod client;
pub(crate) mod ops;
