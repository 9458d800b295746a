//! A bounded record of what polls have seen. It holds observations only, so a change of policy needs no new history.

mod event;
mod group;
mod jump;
mod ledger;
mod retries;
mod rhythm;
mod roster;
mod track;

use std::collections::BTreeMap;

pub use event::{Change, Departure, Event, Jump, Work};
pub use group::{GroupHistory, Mark};
pub(super) use ledger::Ledger;
pub(super) use retries::Retries;
use serde::{Deserialize, Serialize};
pub(super) use track::{Cell, GRAIN, Track};

use super::Snapshot;
use crate::time::{DAY, Micros};

/// How long the last positions of what has vanished are kept, to tell what a start-from rule did.
const REMEMBERED: Micros = 30 * DAY;

/// Tools that make up a group name for each run would otherwise fill the history.
const MOST_VANISHED: usize = 2_000;

/// What has been seen of one cluster's groups.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    groups: BTreeMap<String, GroupHistory>,
}

impl History {
    /// The version of the serialised form of a [`GroupHistory`], for a store to keep beside it.
    pub const FORMAT: u32 = 1;

    /// The names of the groups that are not known to have gone.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        self.groups().filter(|(_, group)| group.vanished_at().is_none()).map(|(name, _)| name)
    }

    /// Adds a poll.
    pub fn record(&mut self, snapshot: &Snapshot) {
        let (now, is_complete) = (snapshot.taken_at, snapshot.blind_spots.is_empty());
        for group in &snapshot.groups {
            match self.groups.get_mut(&*group.name) {
                Some(history) => history.record(group, now, is_complete),
                None => self.groups.entry(group.name.to_string()).or_default().record(group, now, is_complete),
            }
        }
        for history in self.groups.values_mut().filter(|history| history.listed_at != now) {
            if is_complete { history.vanish(now) } else { history.miss() }
        }
        self.forget(now);
    }

    /// Notes a poll that failed. Readers may have been cut off too, so the gap does not count against them.
    pub fn miss(&mut self) {
        self.groups.values_mut().for_each(GroupHistory::miss);
    }

    /// Moves every instant that it holds, so that it stays true under a clock that was set by this much.
    pub fn shift(&mut self, by: Micros) {
        self.groups.values_mut().flat_map(GroupHistory::instants).for_each(|instant| *instant += by);
    }

    /// One group's history.
    pub fn group(&self, name: &str) -> Option<&GroupHistory> {
        self.groups.get(name)
    }

    /// Every group's history by name, those that have vanished included. Collecting them gives the history back.
    pub fn groups(&self) -> impl Iterator<Item = (&str, &GroupHistory)> {
        self.groups.iter().map(|(name, history)| (name.as_str(), history))
    }

    fn forget(&mut self, now: Micros) {
        let mut vanished: Vec<_> = self.groups.values().filter_map(GroupHistory::vanished_at).collect();
        vanished.sort_unstable();
        let crowded_out = vanished.iter().rev().nth(MOST_VANISHED).copied();
        let horizon = crowded_out.unwrap_or(Micros::MIN).max(now - REMEMBERED);
        self.groups.retain(|_, history| history.vanished_at().is_none_or(|at| at > horizon));
    }
}

impl FromIterator<(String, GroupHistory)> for History {
    fn from_iter<I: IntoIterator<Item = (String, GroupHistory)>>(groups: I) -> Self {
        Self { groups: groups.into_iter().collect() }
    }
}
