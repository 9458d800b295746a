//! Telling a move that was work from one that was not.

use super::Jump;
use super::track::Seen;
use crate::time::{MINUTE, Micros, seconds};

/// A reader that speeds up this many times over in one step has more likely been moved.
const LEAP: f64 = 20.0;

/// Longer than any usual checkpoint interval, so one commit of a hidden reader would not cover it.
const LONG_BACKLOG: Micros = 15 * MINUTE;

/// As many records as a reader is likely to take at once.
const ONE_BATCH: u64 = 1_000;

/// Who could have moved a position between two polls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mover {
    /// A member, or a hidden reader that has been seen at work.
    Reader,
    /// The group's readers join it, and none has.
    Nobody,
    /// A member that was evicted, which some brokers let commit its last batch once the group is empty.
    Evicted,
    /// There was no member, but there may be a hidden reader.
    Unseen,
}

/// A position's move from one stored value to another.
pub(super) struct Move<'a> {
    pub(super) from: i64,
    pub(super) to: i64,
    pub(super) before: &'a Seen,
    pub(super) after: &'a Seen,
    pub(super) mover: Mover,
    /// The longest that the move can have taken.
    pub(super) took: Micros,
    /// The most offsets a second that the reader has managed with a backlog, or zero.
    pub(super) best_rate: f64,
}

impl Move<'_> {
    /// The offsets deleted ahead of a reader that has since started again, so that no poll saw it before the start.
    pub(super) fn overrun(&self) -> u64 {
        let deleted = (self.after.start.min(self.to) - self.from.max(self.before.start)).max(0).unsigned_abs();
        let is_too_many = self.best_rate > 0.0 && deleted as f64 > 2.0 * self.best_rate * seconds(self.took);
        if is_too_many || self.from < self.before.start { deleted } else { 0 }
    }

    /// The kind of jump and the offsets that it covers, unless the move was work.
    pub(super) fn jump(&self) -> Option<(Jump, u64)> {
        let retained_from = self.from.max(self.before.start).saturating_add_unsigned(self.overrun());
        let was_invalid = !self.before.has_position || self.from > self.before.end;
        let was_overtaken = self.from < retained_from;
        if self.to < self.from {
            let jump = if was_invalid { Jump::StartRuleRepeated } else { Jump::Rewound };
            return Some((jump, self.to.abs_diff(self.from)));
        }
        let passed = (self.to - retained_from).max(0).unsigned_abs();
        if was_invalid || (was_overtaken && self.mover != Mover::Nobody) {
            // A reader that resumed at the oldest record has skipped only what was deleted.
            let went_to_the_end = self.to >= self.before.end;
            return Some((Jump::StartRuleSkipped, if went_to_the_end || was_invalid { passed } else { 0 }));
        }
        self.is_skip(passed).then_some((Jump::Skipped, passed))
    }

    fn is_skip(&self, passed: u64) -> bool {
        let (age_before, age_after) = (self.before.age.unwrap_or(0), self.after.age.unwrap_or(Micros::MAX));
        let shed = |backlog: Micros| age_before > backlog && age_after < age_before / 2;
        match self.mover {
            Mover::Nobody => self.before.is_waiting,
            Mover::Evicted => passed > ONE_BATCH,
            Mover::Unseen => shed(LONG_BACKLOG),
            Mover::Reader => {
                let plausible = LEAP * self.best_rate * seconds(self.took);
                self.best_rate > 0.0 && shed(MINUTE) && passed as f64 > plausible.max(ONE_BATCH as f64)
            }
        }
    }
}
