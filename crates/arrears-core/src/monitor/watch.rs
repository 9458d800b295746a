//! One cluster under watch: its history, its latest poll, and how the polls have gone.

use crate::lag::{Cause, Group, History, Snapshot, Unknown};
use crate::time::Micros;

/// How polling has gone.
#[derive(Debug, Clone, Default)]
pub struct Polls {
    /// How many have been made.
    pub total: u64,
    /// How many of them no broker answered.
    pub failed: u64,
    /// When a broker last answered.
    pub answered_at: Option<Micros>,
    /// How long the latest took.
    pub took: Micros,
    /// Why the latest failed, if it did.
    pub outage: Option<Unknown>,
}

impl Polls {
    /// Whether a broker answered the latest one.
    pub fn is_up(&self) -> bool {
        self.total > 0 && self.outage.is_none()
    }
}

/// One cluster under watch.
#[derive(Debug, Clone)]
pub struct Watch {
    /// All that has been seen.
    pub history: History,
    /// The latest poll. In an outage it has every group, and no figure.
    pub snapshot: Snapshot,
    /// How polling has gone.
    pub polls: Polls,
}

impl Watch {
    /// Takes up a history. The time since its last poll was not watched, and counts against no reader.
    pub fn resume(mut history: History, now: Micros) -> Self {
        history.miss();
        let snapshot = blind(&history, &Unknown::new(Cause::Unreachable, "the first poll is under way"), now);
        Self { history, snapshot, polls: Polls::default() }
    }

    /// Notes that the clock was set forward by `jump`, or back, since the last poll.
    pub fn follow_clock(&mut self, jump: Micros) {
        // Time may really have gone forward, as for a machine that slept, so that is a gap in the watch.
        if jump < 0 { self.history.shift(jump) } else { self.history.miss() }
    }

    /// What to show in place of the latest poll, when the next is long overdue.
    pub fn stalled(&self, now: Micros) -> (Snapshot, Polls) {
        let overdue = || Unknown::new(Cause::Unreachable, "a poll is overdue, so the last figures are out of date");
        let outage = self.polls.outage.clone().unwrap_or_else(overdue);
        (blind(&self.history, &outage, now), Polls { outage: Some(outage), ..self.polls })
    }

    /// Adds a poll that ended at `now`.
    pub fn record(&mut self, polled: Result<Snapshot, Unknown>, now: Micros, took: Micros) {
        self.polls.total += 1;
        self.polls.took = took;
        self.polls.outage = polled.as_ref().err().cloned();
        match &polled {
            Ok(snapshot) => self.polls.answered_at = Some(snapshot.taken_at),
            Err(_) => self.polls.failed += 1,
        }
        self.snapshot = polled.unwrap_or_else(|unknown| blind(&self.history, &unknown, now));
        self.history.record(&self.snapshot);
    }
}

/// The last figures would pass for present ones, and no groups at all for health, so each group is kept as unknown.
fn blind(history: &History, unknown: &Unknown, now: Micros) -> Snapshot {
    let hidden =
        |name: &str| Group { name: name.into(), membership: Err(unknown.clone()), cursors: Err(unknown.clone()) };
    Snapshot {
        taken_at: now,
        groups: history.listed().map(hidden).collect(),
        blind_spots: vec![unknown.clone()],
        position_lifetime: None,
    }
}
