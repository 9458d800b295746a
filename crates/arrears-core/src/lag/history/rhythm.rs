//! How long a group normally goes without committing.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::time::{HOUR, Micros};

/// Fewer intervals than this may all have been cut short, as by a commit on shutdown.
const FEWEST_INTERVALS: u32 = 3;

/// With this many, the longest pause can be put down to an incident.
const MANY_INTERVALS: u32 = 12;

/// A stretch of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::lag) struct Spell {
    pub(in crate::lag) began: Micros,
    pub(in crate::lag) ended: Micros,
}

impl Spell {
    pub(in crate::lag) fn length(self) -> Micros {
        self.ended - self.began
    }

    pub(super) fn instants(&mut self) -> [&mut Micros; 2] {
        [&mut self.began, &mut self.ended]
    }
}

/// The longest few of some recent spells, longest first. Those that overlap are one incident, and count once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::lag) struct Longest(Vec<Spell>);

impl Longest {
    pub(super) fn add(&mut self, new: Spell) {
        let overlaps = |old: &Spell| old.ended > new.began;
        if self.0.iter().any(|old| overlaps(old) && old.length() >= new.length()) {
            return;
        }
        self.0.retain(|old| !overlaps(old) && new.ended - old.ended < HOUR.max(20 * old.length()));
        self.0.insert(0, new);
        self.0.sort_by_key(|spell| Reverse(spell.length()));
        self.0.truncate(4);
    }

    pub(super) fn instants(&mut self) -> impl Iterator<Item = &mut Micros> {
        self.0.iter_mut().flat_map(Spell::instants)
    }

    pub(in crate::lag) fn once(&self) -> Micros {
        self.0.first().map_or(0, |spell| spell.length())
    }

    /// The greatest length that has been reached twice.
    pub(in crate::lag) fn twice(&self) -> Option<Micros> {
        self.0.get(1).map(|spell| spell.length())
    }
}

/// What a group's commits have shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::lag) struct Rhythm {
    /// Times for which records waited on a position that then moved.
    pub(in crate::lag) pauses: Longest,
    /// The least time between two moves of one position. A timer's period is no longer than that.
    shortest_interval: Option<Micros>,
    /// The polls that ended such an interval.
    intervals: u32,
}

impl Rhythm {
    pub(super) fn add_interval(&mut self, interval: Micros) {
        self.shortest_interval = Some(self.shortest_interval.map_or(interval, |shortest| shortest.min(interval)));
        self.intervals = self.intervals.saturating_add(1);
    }

    /// The longest pause that is normal, once enough has been seen.
    pub(in crate::lag) fn period(&self) -> Option<Micros> {
        match self.intervals {
            ..FEWEST_INTERVALS => None,
            // On a quiet topic each record waits for only a part of the period.
            FEWEST_INTERVALS..MANY_INTERVALS => self.shortest_interval.max(Some(self.pauses.once())),
            _ => self.pauses.twice().or(Some(self.pauses.once())),
        }
    }
}
