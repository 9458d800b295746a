//! What a broker says of one group and some topics.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Refusal, refuse};
use crate::lag::{Log, Unknown};
use crate::time::Micros;
use crate::words::printable;

/// One partition of one topic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// The topic's name.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", printable(&self.topic), self.partition)
    }
}

/// A group that exists.
#[derive(Debug, Clone, Default)]
pub struct GroupFacts {
    /// Its name.
    pub name: String,
    /// When it was read.
    pub at: Micros,
    /// Each member, as a person would look for it.
    pub members: Vec<String>,
    /// Whether it has no members and expects none.
    pub is_empty: bool,
    /// Every position that it has stored.
    pub positions: BTreeMap<Place, i64>,
}

/// A topic that exists.
#[derive(Debug, Clone, Default)]
pub struct TopicFacts {
    /// Differs once the topic is deleted and made again, where the broker has such ids.
    pub id: Option<String>,
    /// The extent of each partition.
    pub logs: Vec<Result<Log, Unknown>>,
    /// `None` when the broker does not show them.
    pub settings: Option<Settings>,
}

/// What a topic does with records.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    /// The age from which a record may be deleted, unless there is no such limit.
    pub retention: Option<Micros>,
    /// Whether a record replaces earlier ones with its key.
    pub is_compacted: bool,
    /// Whether the broker replaces timestamps with its own.
    pub restamps: bool,
    /// The most that it takes in one write.
    pub largest_write: Option<usize>,
}

/// A group, and the topics that an operation touches. The topics were read after the group.
#[derive(Debug, Clone, Default)]
pub struct Scene {
    /// The cluster's id, where it has one.
    pub cluster: Option<String>,
    /// The group.
    pub group: GroupFacts,
    /// The topics by name.
    pub topics: BTreeMap<String, TopicFacts>,
}

impl Scene {
    pub(super) fn topic(&self, name: &str) -> Result<&TopicFacts, Refusal> {
        self.topics.get(name).ok_or_else(|| Refusal(format!("there is no topic '{}'", printable(name))))
    }

    /// The extent of a partition.
    pub fn log(&self, place: &Place) -> Result<Log, Refusal> {
        let logs = &self.topic(&place.topic)?.logs;
        match usize::try_from(place.partition).ok().and_then(|index| logs.get(index)) {
            Some(Ok(log)) => Ok(*log),
            Some(Err(unknown)) => refuse!("{place} cannot be read: {unknown}"),
            None => refuse!("there is no {place}: the topic's last partition is {}", logs.len().saturating_sub(1)),
        }
    }

    /// The group's position in a partition.
    pub fn position(&self, place: &Place) -> Option<i64> {
        self.group.positions.get(place).copied()
    }

    pub(super) fn retention(&self, topic: &str) -> Option<Micros> {
        self.topics.get(topic)?.settings?.retention
    }
}
