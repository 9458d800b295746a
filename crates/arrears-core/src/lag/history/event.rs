//! Things that happened to a group between two polls.

use serde::{Deserialize, Serialize};

use crate::time::{MINUTE, Micros};

const MOST_EVENTS: usize = 64;

/// Retention deletes piece by piece. Losses this close together are one event.
const ONE_LOSS: Micros = 15 * MINUTE;

/// Something that happened to a group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The poll that showed it.
    pub at: Micros,
    /// What happened.
    pub change: Change,
}

/// What happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A member joined.
    Joined {
        /// Its client's name and host.
        member: String,
    },
    /// A member left.
    Left {
        /// Its client's name and host, unless it was back before a poll could miss it.
        member: Option<String>,
        /// The cause that the evidence is consistent with. No broker says.
        cause: Departure,
    },
    /// Positions or the records under them changed by something other than work.
    Jumped {
        /// How.
        jump: Jump,
        /// Where.
        topic: String,
        /// The partitions of that topic, in order. Empty if it has none.
        partitions: Vec<i32>,
        /// How many offsets it concerns; for an expired position, those that were waiting.
        records: u64,
    },
}

/// Why a member seems to have left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Departure {
    /// It committed until it went.
    Clean,
    /// It fell silent for about a session timeout first.
    MissedHeartbeat,
    /// It held work for long, or came back and did the same again.
    MissedDeadline,
    /// Nothing shows why.
    NotObservable,
}

/// A change of position, or of what is unread, that is not work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Jump {
    /// It moved forward with no reader, or faster than the reader could have read.
    Skipped,
    /// It moved back.
    Rewound,
    /// Records were deleted before it reached them.
    Lost,
    /// It is gone. Expiry and deletion look the same.
    PositionExpired,
    /// It was gone or out of range, and came back further on.
    StartRuleSkipped,
    /// It was gone or out of range, and came back further back.
    StartRuleRepeated,
    /// Records left a queue without being acknowledged.
    Dropped,
    /// The same, where the broker passes such records on to another queue.
    Diverted,
    /// Records were handed out, never acknowledged, and will not be handed out again.
    Abandoned,
    /// The group is gone, and its records with it.
    Removed,
}

impl Jump {
    /// Whether the records are gone unhandled.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Lost | Self::Dropped | Self::Abandoned | Self::Removed)
    }
}

/// What became of records, counted in offsets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// Handled.
    pub done: u64,
    /// Stepped over.
    pub skipped: u64,
    /// Put back to be handled again.
    pub repeated: u64,
    /// Deleted unread.
    pub deleted: u64,
}

impl Work {
    pub(super) fn count(&mut self, jump: Jump, records: u64) {
        let total = match jump {
            Jump::Skipped | Jump::StartRuleSkipped | Jump::Diverted => &mut self.skipped,
            Jump::Rewound | Jump::StartRuleRepeated => &mut self.repeated,
            Jump::Lost | Jump::Dropped | Jump::Abandoned | Jump::Removed => &mut self.deleted,
            Jump::PositionExpired => return,
        };
        *total = total.saturating_add(records);
    }

    /// What has been added since the totals were `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            done: self.done.saturating_sub(earlier.done),
            skipped: self.skipped.saturating_sub(earlier.skipped),
            repeated: self.repeated.saturating_sub(earlier.repeated),
            deleted: self.deleted.saturating_sub(earlier.deleted),
        }
    }
}

/// A group's latest events, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Events(pub(super) Vec<Event>);

impl Events {
    pub(super) fn push(&mut self, at: Micros, change: Change) {
        self.0.push(Event { at, change });
        if self.0.len() > MOST_EVENTS {
            // A storm of joins must not push out the one event that says where records went, nor the reverse.
            let is_jump = |event: &Event| matches!(event.change, Change::Jumped { .. });
            let mostly_jumps = self.0.iter().filter(|event| is_jump(event)).count() > MOST_EVENTS / 2;
            self.0.remove(self.0.iter().position(|event| is_jump(event) == mostly_jumps).unwrap_or(0));
        }
    }

    /// Adds one partition's jump, to the same event as its siblings' where there is one.
    pub(super) fn jumped(&mut self, at: Micros, kind: Jump, (name, index): (&str, Option<i32>), count: u64) {
        let since = if kind.is_loss() || kind == Jump::Diverted { at - ONE_LOSS } else { at };
        for event in self.0.iter_mut().rev().take_while(|event| event.at >= since) {
            if let Change::Jumped { jump, topic, partitions, records } = &mut event.change
                && (*jump, topic.as_str()) == (kind, name)
            {
                if let Some(index) = index
                    && let Err(place) = partitions.binary_search(&index)
                {
                    partitions.insert(place, index);
                }
                *records = records.saturating_add(count);
                return;
            }
        }
        self.push(
            at,
            Change::Jumped {
                jump: kind,
                topic: name.to_owned(),
                partitions: index.into_iter().collect(),
                records: count,
            },
        );
    }
}
