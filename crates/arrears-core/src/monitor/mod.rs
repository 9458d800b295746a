//! What a monitor keeps between polls, and when it raises its voice.

mod incidents;
mod live;
mod staffing;
#[cfg(test)]
mod tests;
mod watch;

pub use incidents::{Incidents, Patience, Sign, Subject, Turn};
pub use live::LiveDisorder;
pub use staffing::Staffing;
pub use watch::{Polls, Watch};
