//! Operations that change a cluster: what they would cost, when they are refused, and what became of them.
//!
//! A broker describes the [`Scene`]. From that and a [`Request`] comes a [`Plan`], which changes nothing. Only a
//! [`Watch`] can turn it into the [`Cleared`] that a broker carries out, and each stage is an [`Entry`] of the journal.

mod audit;
mod cost;
mod delivery;
mod guards;
mod hazards;
mod journal;
mod notes;
mod numbering;
mod plan;
mod scene;
mod targets;
#[cfg(test)]
mod tests;

pub use audit::{Audit, Check, Flaw};
pub use cost::{Cost, Tally, captured_bytes, sample};
pub use delivery::{Delivery, Publication, Receiver, Route};
pub use guards::{
    Cleared, LEAST_WATCH, Overwrite, READ_BACK, Watch, overwrites, require_room, require_stopped, watch_length,
};
pub use hazards::{Hazard, Peril};
pub use journal::{Ending, Entry, Event, Fate, Journal, Operation, Stage};
pub use numbering::{Id, Numbering};
pub use plan::{Keeping, Kind, Plan, Request, Step};
pub use scene::{GroupFacts, Place, Scene, Settings, TopicFacts};
pub use targets::{Scope, Target, default_deadline, reverse, step_past, step_removing};

/// Why an operation may not go ahead. It says what to do instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("refused: {0}")]
pub struct Refusal(pub String);

macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::ops::Refusal(format!($($message)*))) };
}
use refuse;
