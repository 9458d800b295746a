//! How a broker numbers its records, which decides what an operation can do there.

use serde::{Deserialize, Serialize};

use super::{Kind, Place, Refusal, Scope, refuse};
use crate::time::{MILLISECOND, Micros};

/// An id's counter takes this many bits of an offset, and its milliseconds the rest, which last until the year 2248.
const COUNTER_BITS: u32 = 20;

/// What an offset stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Numbering {
    /// A place in one partition of a topic. Readers write their own positions.
    #[default]
    Offsets,
    /// A place in a whole stream. The broker keeps the position, and each record is acknowledged on its own.
    Sequences,
    /// The same, but it is an id of the form `MILLISECONDS-COUNTER`, so subtracting two counts nothing.
    Ids,
    /// Only a record's turn. A queue has no position, and a record can be read only by taking it.
    Turns,
}

impl Numbering {
    /// Whether topics have partitions, whose positions the readers write.
    pub fn is_partitioned(&self) -> bool {
        *self == Self::Offsets
    }

    /// Whether an operation of this kind takes records away, rather than moves a position past them.
    pub fn removes(self, kind: &Kind) -> bool {
        !self.is_partitioned() && matches!(kind, Kind::Purge | Kind::SetAside { .. } | Kind::Discard)
    }

    /// Refuses what cannot be done on such a broker at all.
    pub fn require_possible(self, kind: &Kind) -> Result<(), Refusal> {
        match (self, kind) {
            (Self::Offsets, Kind::Purge) => refuse!(
                "a partitioned log is not purged: each group has a position of its own. To skip the backlog of one, run \
                 `arrears move --to latest`"
            ),
            (Self::Turns, Kind::Move | Kind::Undo(_)) => refuse!(
                "a queue has no position to move. There is no rewind, since a record is deleted once it is acknowledged, \
                 and only a second copy can be replayed. Forward means discarding for every reader: `arrears purge`"
            ),
            (Self::Turns, Kind::SetAside { .. } | Kind::Discard) => refuse!(
                "one record cannot be picked out of a queue, and even looking counts as a delivery. Give the queue a \
                 delivery limit and a dead-letter exchange, so that the broker sets it aside. Or stop the readers and \
                 take the first record with `arrears purge --count 1`"
            ),
            _ => Ok(()),
        }
    }

    /// A partition of a topic, or else the whole of it.
    pub fn place(self, topic: &str, index: i32) -> Place {
        Place { topic: topic.to_owned(), partition: if self.is_partitioned() { index } else { Place::WHOLE } }
    }

    /// Reads a topic as it is typed. Where there are no partitions, a colon is part of its name.
    pub fn scope(self, typed: &str) -> Result<Scope, &'static str> {
        if self.is_partitioned() { typed.parse() } else { Ok(Scope { topic: typed.to_owned(), partitions: None }) }
    }

    /// The broker's word for an offset.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Offsets | Self::Turns => "offset",
            Self::Sequences => "sequence",
            Self::Ids => "id",
        }
    }

    /// An offset as the broker spells it.
    pub fn spell(self, offset: i64) -> String {
        match self {
            Self::Ids => Id::at(offset).to_string(),
            _ => offset.to_string(),
        }
    }

    /// The same for a position, which may be missing.
    pub fn spell_position(self, position: Option<i64>) -> String {
        position.map_or_else(|| "none".to_owned(), |offset| self.spell(offset))
    }

    /// The offset that is spelled so. An id too large to hold is beyond every record.
    pub fn read(self, typed: &str) -> Option<i64> {
        match self {
            Self::Ids => Id::read(typed.trim()).map(|id| id.offset().unwrap_or(i64::MAX)),
            _ => typed.trim().parse().ok(),
        }
    }
}

/// `MILLISECONDS-COUNTER`
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(pub u64, pub u64);

impl Id {
    /// Reads one, whose counter may be left out.
    pub fn read(text: &str) -> Option<Self> {
        let (milliseconds, counter) = text.split_once('-').unwrap_or((text, "0"));
        Some(Self(milliseconds.parse().ok()?, counter.parse().ok()?))
    }

    /// The one that an offset stands for.
    pub fn at(offset: i64) -> Self {
        let offset = offset.max(0).unsigned_abs();
        Self(offset >> COUNTER_BITS, offset & ((1 << COUNTER_BITS) - 1))
    }

    /// Its offset, unless a producer chose a number too large for one.
    pub fn offset(self) -> Option<i64> {
        let fits = self.0 < (1 << (63 - COUNTER_BITS)) - 1 && self.1 < 1 << COUNTER_BITS;
        fits.then(|| (self.0 << COUNTER_BITS | self.1).cast_signed())
    }

    /// When the broker made it, unless it is too small to be a time, and so a producer's own.
    pub fn time(self) -> Option<Micros> {
        const YEAR_2001: u64 = 1_000_000_000_000;
        i64::try_from(self.0).ok().filter(|_| self.0 >= YEAR_2001)?.checked_mul(MILLISECOND)
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}-{}", self.0, self.1)
    }
}
