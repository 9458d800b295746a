//! Tests against real brokers. `scripts/test` starts them; without one, these tests fail.

mod kafka;
mod logins;
mod manual;
mod operations;
mod readings;
mod serve;
mod support;
