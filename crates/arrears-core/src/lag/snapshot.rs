//! What a broker said at one moment, in terms that fit any broker.

use std::ops::Range;
use std::sync::Arc;

use super::{Arrival, Unknown};
use crate::time::Micros;

/// One poll of one cluster.
#[derive(Debug, Clone)]
pub struct Snapshot {
    /// When the ends of the logs had been read. Ages count up to this instant.
    pub taken_at: Micros,
    /// The selected groups, by name.
    pub groups: Vec<Group>,
    /// Why groups may be missing altogether, such as a broker that could not list its own.
    pub blind_spots: Vec<Unknown>,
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
    /// The members.
    pub members: Vec<Member>,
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
}

impl Cursor {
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
