//! Redis Streams.

pub mod client;
