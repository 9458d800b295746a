//! When trouble becomes an incident, and when that is over.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::lag::{Diagnosis, GroupDiagnosis, Verdict};
use crate::time::Micros;

/// What an incident is about.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The cluster cannot be seen, in whole or in part.
    Blindness,
    /// This group needs attention.
    Group(String),
    /// This topic's disorder has moved from its baseline.
    Drift(String),
}

/// What one look at a subject showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// Something is wrong.
    Trouble,
    /// Nothing is.
    Fine,
    /// It could be either, so no incident opens or closes.
    Unclear,
}

impl Sign {
    fn of(group: &GroupDiagnosis<'_>) -> Self {
        let is_unclear = group.verdict() == Verdict::Unknown || group.is_partly_blind() || group.may_be_older();
        match group.needs_attention {
            true => Self::Trouble,
            false if is_unclear => Self::Unclear,
            false => Self::Fine,
        }
    }
}

/// How long a change must last to count.
#[derive(Debug, Clone, Copy, Default)]
pub struct Patience {
    /// Before an incident opens.
    pub open_after: Micros,
    /// Before it closes.
    pub close_after: Micros,
}

/// An incident has opened or closed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Turn {
    /// What it is about.
    pub subject: Subject,
    /// When the trouble was first seen.
    pub began_at: Micros,
    /// When it was first seen to be over, if this closes it.
    pub ended_at: Option<Micros>,
}

/// The open incidents. Collect pairs from [`Incidents::open`] to get them back.
#[derive(Debug, Clone, Default)]
pub struct Incidents {
    open: BTreeMap<Subject, Micros>,
    /// The subjects that look otherwise than their incident, or lack of one, says.
    turning: BTreeMap<Subject, Turning>,
}

#[derive(Debug, Clone, Copy)]
struct Turning {
    since: Micros,
    /// How long it has been watched to look so.
    lasted: Micros,
    /// The last look, unless the time since then does not count.
    seen_at: Option<Micros>,
}

impl Incidents {
    /// Each open incident, and when its trouble began.
    pub fn open(&self) -> impl Iterator<Item = (&Subject, Micros)> {
        self.open.iter().map(|(subject, began_at)| (subject, *began_at))
    }

    /// Takes one look at one subject.
    pub fn observe(&mut self, subject: Subject, sign: Sign, now: Micros, patience: Patience) -> Option<Turn> {
        let began_at = self.open.get(&subject).copied();
        let wait = match (sign, began_at) {
            (Sign::Unclear, None) => return None,
            // Time in which nothing could be seen is no sign of recovery.
            (Sign::Unclear, Some(_)) => {
                self.turning.entry(subject).and_modify(|turning| turning.seen_at = None);
                return None;
            }
            (Sign::Trouble, None) => patience.open_after,
            (Sign::Fine, Some(_)) => patience.close_after,
            _ => {
                self.turning.remove(&subject);
                return None;
            }
        };
        let turning = self.turning.entry(subject.clone()).or_insert(Turning { since: now, lasted: 0, seen_at: None });
        turning.lasted += turning.seen_at.replace(now).map_or(0, |before| (now - before).max(0));
        let Turning { since, lasted, .. } = *turning;
        if lasted < wait {
            return None;
        }
        self.turning.remove(&subject);
        if self.open.remove(&subject).is_none() {
            self.open.insert(subject.clone(), since);
        }
        Some(Turn { subject, began_at: began_at.unwrap_or(since), ended_at: began_at.map(|at| since.max(at)) })
    }

    /// Keeps the time since the last look from counting, as when the clock has been set.
    pub fn interrupt(&mut self) {
        self.turning.values_mut().for_each(|turning| turning.seen_at = None);
    }

    /// Takes one look at a cluster and all its groups.
    pub fn review(&mut self, diagnosis: &Diagnosis<'_>, patience: Patience) -> Vec<Turn> {
        let snapshot = diagnosis.snapshot;
        let sight = if diagnosis.is_partly_blind() { Sign::Trouble } else { Sign::Fine };
        let unlisted = if snapshot.blind_spots.is_empty() { Sign::Fine } else { Sign::Unclear };
        let is_unlisted = |subject: &&Subject| match subject {
            Subject::Group(name) => snapshot.groups.binary_search_by(|group| (*group.name).cmp(name)).is_err(),
            Subject::Blindness | Subject::Drift(_) => false,
        };
        let pending = self.turning.keys().filter(|subject| !self.open.contains_key(subject));
        let gone: Vec<_> = self.open.keys().chain(pending).filter(is_unlisted).cloned().collect();
        let listed = diagnosis
            .groups
            .iter()
            .map(|group| (Subject::Group(group.reading.group.name.to_string()), Sign::of(group)));
        let signs = [(Subject::Blindness, sight)]
            .into_iter()
            .chain(listed)
            .chain(gone.into_iter().map(|gone| (gone, unlisted)));
        signs.filter_map(|(subject, sign)| self.observe(subject, sign, snapshot.taken_at, patience)).collect()
    }
}

impl FromIterator<(Subject, Micros)> for Incidents {
    fn from_iter<I: IntoIterator<Item = (Subject, Micros)>>(open: I) -> Self {
        Self { open: open.into_iter().collect(), turning: BTreeMap::new() }
    }
}
