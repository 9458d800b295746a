//! `arrears lag kafka://…`

mod ages;
mod command;
mod counts;
mod faults;
mod groups;
mod outage;
