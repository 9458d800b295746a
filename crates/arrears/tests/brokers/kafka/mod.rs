//! `arrears lag kafka://…`

mod ages;
mod command;
mod connecting;
mod counts;
mod expiry;
mod failover;
mod faults;
mod following;
mod groups;
mod operations;
mod outage;
mod payloads;
mod scan;
mod verdicts;
