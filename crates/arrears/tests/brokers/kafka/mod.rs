//! `arrears lag kafka://…`

mod ages;
mod command;
mod connecting;
mod counts;
mod expiry;
mod failover;
mod faults;
mod groups;
mod operations;
mod outage;
mod oversized;
mod payloads;
pub mod scan;
mod verdicts;
