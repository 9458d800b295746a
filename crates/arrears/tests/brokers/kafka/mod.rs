//! `arrears lag kafka://…`

mod ages;
mod command;
mod counts;
mod failover;
mod faults;
mod groups;
mod outage;
mod payloads;
mod scan;
