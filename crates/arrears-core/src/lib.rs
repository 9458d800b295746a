//! Every number and decision in arrears. Nothing here does I/O, reads a clock or is async.

pub mod disorder;
pub mod lag;
pub mod message;
pub mod monitor;
pub mod ops;
pub mod policy;
pub mod sim;
pub mod time;
pub mod typed;
pub mod words;
