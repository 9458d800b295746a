//! What will help, what will not, and what to do first.

use serde::Serialize;

use super::{Ground, GroupDiagnosis, Verdict};
use crate::lag::{Cursor, Partition};
use crate::time::{MINUTE, Micros};

/// Something that a person on call can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lever {
    /// Run more members.
    AddMembers,
    /// Handle more records for each request.
    LargerBatches,
    /// Handle records out of order for a while.
    WaiveOrder,
    /// Add partitions, or change the keys that choose them.
    Repartition,
    /// Give more room to what the members share.
    RelieveDownstream,
    /// Mend the code.
    FixHandler,
    /// Keep the record elsewhere and step past it.
    SetAside,
    /// Step past the record for good.
    Discard,
    /// Do nothing yet.
    Wait,
    /// Start or restart the reader.
    Start,
    /// Delete positions that are no longer wanted.
    DeletePositions,
    /// Take fewer records at a time.
    LessPerPoll,
    /// Allow more time for them.
    LongerDeadline,
    /// Have the producer commit or abort.
    EndTransaction,
    /// Keep records for longer.
    ExtendRetention,
    /// Allow more records in flight.
    RaiseCeiling,
    /// Have the broker stop delivering a record that keeps failing.
    LimitDeliveries,
}

/// A lever, and what it would do here.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remedy {
    /// The lever.
    pub lever: Lever,
    /// A sentence for a person.
    pub text: String,
    /// For one that helps, whether the policy approves it in advance. If not, it needs the owner.
    pub is_approved: Option<bool>,
}

/// The first thing to do. The caller knows the broker, and spells it as a command.
#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    /// Diagnose again, for this long.
    WatchFor(Micros),
    /// Follow the lag while a remedy takes effect.
    Follow,
    /// Look at the records that may be blocking this partition.
    Inspect(&'a Cursor),
    /// Find the producer whose transaction is open.
    FindProducer(&'a Partition),
    /// Delete the positions in this partition's topic.
    DeletePositions(&'a Partition),
}

/// What to do about a group.
#[derive(Debug, Clone, Default)]
pub struct Advice<'a> {
    /// What will help, the first to try first.
    pub helps: Vec<Remedy>,
    /// What will not.
    pub futile: Vec<Remedy>,
    /// The first thing to do, unless all is well.
    pub next: Option<Step<'a>>,
}

impl Advice<'_> {
    pub(super) fn help(&mut self, lever: Lever, text: impl Into<String>) {
        self.helps.push(Remedy { lever, text: text.into(), is_approved: None });
    }

    pub(super) fn warn(&mut self, lever: Lever, text: impl Into<String>) {
        self.futile.push(Remedy { lever, text: text.into(), is_approved: None });
    }
}

impl<'a> GroupDiagnosis<'a> {
    /// What to do. Waiving order is among it only if the policy records a yes.
    pub fn advice(&self) -> Advice<'a> {
        let mut advice = Advice { next: self.next_step(), ..Advice::default() };
        match self.tally() {
            Some(tally) => self.advise_competing(tally, &mut advice),
            None => self.advise_assigned(&mut advice),
        }
        self.mark(&mut advice.helps);
        advice
    }

    fn advise_assigned(&self, advice: &mut Advice<'_>) {
        match self.verdict() {
            Verdict::Slow => self.add_capacity(advice),
            Verdict::Steady | Verdict::Bursty if self.exceeded.is_some() => {
                self.add_capacity(advice);
                advice.warn(Lever::Wait, "Waiting: drain only matches arrival, so it takes a surplus, for a while.");
            }
            Verdict::Draining => advice.help(Lever::Wait, "Wait: the backlog is shrinking."),
            Verdict::Stuck => self.add_exits(advice),
            Verdict::Stopped => self.add_start(advice),
            Verdict::RebalanceLoop => {
                advice.help(Lever::LessPerPoll, "Take less work at each poll (max.poll.records on Kafka).");
                advice.help(Lever::LongerDeadline, "Lengthen the progress deadline (max.poll.interval.ms on Kafka).");
                advice.help(Lever::FixHandler, "If the members' logs show a crash, fix that.");
                advice
                    .warn(Lever::AddMembers, "More members: each forces another rebalance, then meets the same work.");
                advice
                    .warn(Lever::LargerBatches, "Larger batches: they take longer, so the deadline is missed by more.");
            }
            Verdict::OpenTransaction => {
                advice.help(
                    Lever::EndTransaction,
                    "Have the producer commit or abort, or wait for its transaction to time out.",
                );
                advice
                    .warn(Lever::AddMembers, "More members, or a restart: no reader of committed records can pass it.");
            }
            Verdict::CaughtUp if self.ground == Ground::CommitsOneShort => {
                advice.help(
                    Lever::FixHandler,
                    "Commit the offset after the last one handled, or each restart repeats a record.",
                );
            }
            _ => {}
        }
        if self.forecast.loss.is_some() {
            advice.help(Lever::ExtendRetention, "Raise the topic's retention to buy time.");
        }
    }

    fn add_capacity(&self, advice: &mut Advice<'_>) {
        match &self.capacity {
            None => advice.help(Lever::AddMembers, "Raise the reader's parallelism, up to the number of partitions."),
            Some(capacity) if capacity.wall.is_some() => {
                advice
                    .help(Lever::RelieveDownstream, "Find what the members share, such as a database, and relieve it.");
                advice.warn(Lever::AddMembers, "More members: the last ones added nothing.");
            }
            Some(capacity) if capacity.can_grow => {
                let target = capacity.target().max(capacity.members + 1);
                advice.help(Lever::AddMembers, format!("Go from {} to {target} members.", capacity.members));
            }
            Some(capacity) if capacity.hot.is_empty() => {
                advice.warn(
                    Lever::AddMembers,
                    "More members: a partition has one holder, and each already has all it can take.",
                );
            }
            Some(_) => {}
        }
        advice.help(Lever::LargerBatches, "Handle more records for each request, within the progress deadline.");
        if self.may_waive_order() && self.capacity.as_ref().is_none_or(|capacity| capacity.wall.is_none()) {
            advice.help(
                Lever::WaiveOrder,
                "Handle each partition's records in parallel, out of order, until it has caught up.",
            );
        }
        let Some(capacity) = self.capacity.as_ref().filter(|capacity| capacity.wall.is_none()) else { return };
        if let Some(hot) = capacity.hot.first().map(|hot| self.reading.partitions[*hot].cursor.place()) {
            advice.help(Lever::Repartition, format!("Spread the keys that go to {hot}. That helps new records only."));
            advice.warn(Lever::AddMembers, format!("More members, for {hot}: only one can hold it."));
        } else if capacity.ceiling.is_some_and(|ceiling| capacity.needed > Some(ceiling)) {
            advice.help(
                Lever::Repartition,
                "Add partitions. That helps new records only, and moves keys between partitions.",
            );
        }
    }

    fn add_exits(&self, advice: &mut Advice<'_>) {
        advice.help(Lever::FixHandler, "Fix the handler, which loses nothing. Readers commit in batches, so the record is at or after the position.");
        advice.help(Lever::Wait, "Wait, if the cause is a passing one, such as an outage downstream.");
        advice.help(
            Lever::SetAside,
            "Set the record aside with `arrears set-aside`, which keeps a copy, then steps past it.",
        );
        advice.help(Lever::Discard, "Discard the record with `arrears set-aside --discard`.");
        advice.warn(Lever::AddMembers, "More members or larger batches: whoever gets the record stops at it too.");
    }

    fn add_start(&self, advice: &mut Advice<'_>) {
        if self.ground == Ground::Abandoned {
            advice.help(Lever::Start, "If the group should still read the topic, subscribe to it again.");
            advice.help(Lever::DeletePositions, "If not, delete its positions there. That cannot be undone.");
        } else {
            advice.help(Lever::Start, "Start the reader, before its position expires.");
            advice.warn(
                Lever::Discard,
                "Moving the position forward with `arrears move`: lag would fall because the work is skipped, not done.",
            );
        }
    }

    fn next_step(&self) -> Option<Step<'a>> {
        let longer = Step::WatchFor((4 * self.watched).clamp(2 * MINUTE, 30 * MINUTE) / MINUTE * MINUTE);
        let Some((reading, _)) = self.culprit() else { return self.needs_attention.then_some(longer) };
        let partition = &*reading.cursor.partition;
        let can_set_aside = self.tally().is_none_or(|tally| tally.dialect.can_set_aside && tally.held() > 0);
        match (self.ground, self.verdict()) {
            (Ground::TooSoon | Ground::TooFewCommits, _) => Some(longer),
            (Ground::Abandoned, _) => Some(Step::DeletePositions(partition)),
            (_, Verdict::OpenTransaction) => Some(Step::FindProducer(partition)),
            (_, Verdict::Stuck | Verdict::Poison) if can_set_aside => Some(Step::Inspect(reading.cursor)),
            _ => self.needs_attention.then_some(Step::Follow),
        }
    }
}
