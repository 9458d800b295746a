//! Redis Streams.

pub mod client;
pub mod lag;
pub(crate) mod ops;
