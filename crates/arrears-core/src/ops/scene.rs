//! What a broker says of one group and some topics.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Numbering, Refusal, refuse};
use crate::lag::{Log, Unknown};
use crate::time::Micros;
use crate::words::printable;

/// One partition of one topic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// The topic's name.
    pub topic: String,
    /// The partition's number, or [`Place::WHOLE`].
    pub partition: i32,
}

impl Place {
    /// What stands for the partition of a queue or stream, which has none.
    pub const WHOLE: i32 = -1;

    /// The partition's number, where a whole queue or stream counts as the first.
    pub fn index(&self) -> usize {
        usize::try_from(self.partition).unwrap_or(0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition {
            Self::WHOLE => formatter.write_str(&printable(&self.topic)),
            partition => write!(formatter, "{}:{partition}", printable(&self.topic)),
        }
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
    /// A count that rises with each delivery, where a reader can take records without moving the position.
    pub deliveries: u64,
    /// Whether it is handed only some of a stream's records.
    pub is_filtered: bool,
    /// Whether it may have acknowledged records beyond its position.
    pub may_be_ahead: bool,
    /// Its settings in the broker's own form, where moving it means making it again.
    pub definition: Option<String>,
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
    /// Where the broker lists the groups of a topic: each, with the first offset that it has not been handed.
    pub readers: BTreeMap<String, i64>,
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
    /// How many more records it takes before it refuses them or drops unread ones, if there is such a limit.
    pub room: Option<u64>,
}

/// A group, and the topics that an operation touches. The topics were read after the group.
#[derive(Debug, Clone, Default)]
pub struct Scene {
    /// The cluster's id, where it has one.
    pub cluster: Option<String>,
    /// How the broker numbers records.
    pub numbering: Numbering,
    /// The group, which for a purge is nameless.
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
        let is_whole = place.partition == Place::WHOLE;
        let is_sound = if self.numbering.is_partitioned() { place.partition >= 0 } else { is_whole };
        match logs.get(place.index()).filter(|_| is_sound) {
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
