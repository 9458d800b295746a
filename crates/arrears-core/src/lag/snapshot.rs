//! What a broker said at one moment, in terms that fit any broker.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arrival, Cause, Tally, Unknown};
use crate::time::Micros;
use crate::words::printable;

/// One poll of one cluster.
#[derive(Debug, Clone)]
pub struct Snapshot {
    /// When the ends of the logs had been read. Ages count up to this instant.
    pub taken_at: Micros,
    /// The selected groups, by name.
    pub groups: Vec<Group>,
    /// Why groups may be missing altogether, such as a broker that could not list its own.
    pub blind_spots: Vec<Unknown>,
    /// How long the broker keeps a position that nobody uses, where it says and was asked.
    pub position_lifetime: Option<Micros>,
}

/// Readers that share their progress.
#[derive(Debug, Clone)]
pub struct Group {
    /// Its name on the broker.
    pub name: Arc<str>,
    /// Who is in it.
    pub membership: Result<Membership, Unknown>,
    /// Its place in each partition, by topic and index. Never an empty list.
    pub cursors: Result<Vec<Cursor>, Unknown>,
}

impl Group {
    /// Whether its records are acknowledged one by one.
    pub fn is_tallied(&self) -> bool {
        self.cursors.iter().flatten().any(|cursor| cursor.tally.is_some())
    }

    /// Whether it reads partitions, and not whole queues or streams. `None` while that is hidden.
    pub fn is_partitioned(&self) -> Option<bool> {
        self.cursors.iter().flatten().next().map(Cursor::is_partitioned)
    }
}

/// Who is in a group, and whether they have settled.
#[derive(Debug, Clone)]
pub struct Membership {
    /// The broker's name for the way in which members agree, for display.
    pub protocol: &'static str,
    /// Whether the members have settled.
    pub state: GroupState,
    /// A counter that rises whenever the partitions are divided anew, where the broker shows one.
    pub epoch: Option<i32>,
    /// The strategy that divides the partitions, where the broker shows it.
    pub assignor: Option<String>,
    /// How the members share the work, where the broker shows it.
    pub sharing: Option<Sharing>,
    /// Whether its readers are known to join it. If not, they may be at work without ever being members.
    pub readers_join: bool,
    /// The members.
    pub members: Vec<Member>,
}

impl Membership {
    /// Readers that compete. `members` is `None` where the broker does not list them.
    pub fn competing(protocol: &'static str, members: Option<Vec<Member>>) -> Self {
        let (readers_join, members) = (members.is_some(), members.unwrap_or_default());
        let state = if members.is_empty() { GroupState::Empty } else { GroupState::Stable };
        Self { protocol, state, epoch: None, assignor: None, sharing: Some(Sharing::Competing), readers_join, members }
    }

    /// The members, unless the broker does not list them.
    pub fn listed(&self) -> Option<&[Member]> {
        (self.readers_join || self.sharing != Some(Sharing::Competing)).then_some(&self.members)
    }
}

impl Member {
    /// One that holds no partitions.
    pub fn competing(id: String, client: String, host: String) -> Self {
        Self { id, instance: None, client, host, epoch: None, holds: 0 }
    }
}

/// How a group's members share its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// Each partition has one holder.
    Assigned {
        /// Whether a rebalance stops every member, and not only the partitions that move.
        stops_everyone: bool,
        /// Whether each topic is divided on its own, so that the widest one limits the members at work.
        by_topic: bool,
    },
    /// Members compete for records and acknowledge each one. Nothing is held, so nothing is reassigned.
    Competing,
}

/// Whether a group's members have settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupState {
    /// No members. Readers that assign themselves partitions may still be at work.
    Empty,
    /// Partitions are changing hands, and their owners may be hidden meanwhile.
    Rebalancing,
    /// Each member has its partitions.
    Stable,
}

/// One reader in a group.
#[derive(Debug, Clone)]
pub struct Member {
    /// Unique in the group.
    pub id: String,
    /// The identity that a static member keeps across restarts.
    pub instance: Option<String>,
    /// The name that the client gave itself.
    pub client: String,
    /// Where it connects from.
    pub host: String,
    /// The last division of partitions that it is known to have taken part in.
    pub epoch: Option<i32>,
    /// How many partitions it holds, in topics that were not selected too.
    pub holds: usize,
}

/// A group's place in one partition.
#[derive(Debug, Clone)]
pub struct Cursor {
    /// The partition, shared with the other groups that read it.
    pub partition: Arc<Partition>,
    /// The stored position, which was read before the partition's end was.
    pub position: Position,
    /// The member that holds the partition, as an index into [`Membership::members`].
    pub owner: Option<usize>,
    /// What reading from the start of [`Cursor::unread_offsets`] found. `None` when that range is empty.
    pub sample: Option<Result<Sample, Unknown>>,
    /// Its records, where each is acknowledged on its own. The figures then come from this alone, and the position
    /// and the log are given only where the broker numbers its records.
    pub tally: Option<Box<Tally>>,
}

impl Cursor {
    /// A place in a queue or stream that has no numbered positions.
    pub fn tallied(topic: Arc<str>, retention: Option<Retention>, tally: Tally) -> Self {
        let log = Err(Unknown::new(Cause::NoPosition, "its records are not numbered"));
        let partition = Arc::new(Partition { topic, topic_id: None, index: 0, log, retention });
        Self { partition, position: Position::Absent, owner: None, sample: None, tally: Some(Box::new(tally)) }
    }

    /// Whether its topic is split into partitions.
    pub fn is_partitioned(&self) -> bool {
        self.tally.as_ref().is_none_or(|tally| tally.dialect.is_partitioned)
    }

    /// The name of its partition, queue or stream, fit for a terminal.
    pub fn place(&self) -> String {
        let topic = printable(&self.partition.topic);
        if self.is_partitioned() { format!("{topic}:{}", self.partition.index) } else { topic }
    }

    /// The offsets that may still have to be handled, when the position and the log are known.
    pub fn unread_offsets(&self) -> Option<Range<i64>> {
        let log = self.partition.log.as_ref().ok()?;
        match self.position {
            Position::At(offset) => Some(offset.max(log.start)..log.end),
            Position::Absent => Some(log.start..log.end),
            Position::Unknown(_) => None,
        }
    }
}

/// Where a group will resume.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    /// The offset of the next record to handle.
    At(i64),
    /// None is stored, so the reader's own start-from rule decides.
    Absent,
    /// The broker did not say.
    Unknown(Unknown),
}

impl Position {
    /// The stored offset, if there is one.
    pub fn offset(&self) -> Option<i64> {
        match self {
            Self::At(offset) => Some(*offset),
            Self::Absent | Self::Unknown(_) => None,
        }
    }
}

/// One ordered log of a topic.
#[derive(Debug, Clone)]
pub struct Partition {
    /// The topic's name.
    pub topic: Arc<str>,
    /// Differs once a topic is deleted and made again, where the broker has such ids.
    pub topic_id: Option<u128>,
    /// Its number within the topic.
    pub index: i32,
    /// Its extent.
    pub log: Result<Log, Unknown>,
    /// When its records are deleted, where the broker says and was asked.
    pub retention: Option<Retention>,
}

/// When a partition's records are deleted, read or not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Retention {
    /// The age from which a record may go, unless there is no such limit.
    pub time: Option<Micros>,
    /// The size from which the oldest records may go, unless there is no such limit.
    pub bytes: Option<u64>,
    /// The number of records from which the oldest may go, unless there is no such limit.
    pub records: Option<u64>,
    /// The mean size of what each offset holds, where the broker says.
    pub bytes_per_offset: Option<u64>,
}

/// The extent of a partition, with `start <= stable <= end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Log {
    /// The first offset still retained.
    pub start: i64,
    /// Where the earliest open transaction begins, or `end` when none is open.
    pub stable: i64,
    /// One past the last offset that readers can see.
    pub end: i64,
    /// Whether each offset is known to hold a record, which compaction and transactions rule out.
    pub dense: bool,
}

/// What a short read from a position found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    /// The first record still to be handled. `None` when the read reached the end without one.
    pub first: Option<Waiting>,
    /// One past the last offset read.
    pub read_to: i64,
    /// How many of the offsets read hold a record to handle.
    pub records: u64,
    /// Whether it met no gap and no transaction. If it met one, [`Log::dense`] is overruled.
    pub dense: bool,
}

/// A record that waits to be handled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Waiting {
    /// Its offset.
    pub offset: i64,
    /// When it arrived.
    pub arrival: Arrival,
}
