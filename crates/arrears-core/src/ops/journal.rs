//! Who did what, when and why. Each entry is written before the change that it announces, or after the one it reports.

use serde::{Deserialize, Serialize};

use super::{Cost, GroupFacts, Keeping, Kind, Overwrite, Plan, Publication, Refusal, Request, Step, refuse};
use crate::time::Micros;

/// One line of the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// The operation's number.
    pub operation: u64,
    /// When it was written.
    pub at: Micros,
    /// By whom.
    pub user: String,
    /// What happened.
    pub event: Event,
}

/// A stage of an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The plan was agreed and the group has stood still.
    Begun(Box<Plan>),
    /// The capture is on disk, and holds this. One that grows as a queue is emptied is reported at each step.
    Captured(Cost),
    /// Records are about to be published.
    Publishing(Publication),
    /// The broker has acknowledged so many of them. It is written where the broker cannot be asked afterwards.
    Delivered(u64),
    /// The broker has acknowledged them all.
    Published,
    /// Positions are about to be written, or records removed.
    Moving,
    /// Another run has taken it up.
    Resumed,
    /// A run gave up, for this reason. Another may finish the operation.
    Failed(String),
    /// Nothing more will happen.
    Ended(Ending),
}

/// How an operation ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// As planned.
    Done,
    /// Something else wrote these positions afterwards.
    Overwritten(Vec<Overwrite>),
    /// It was interrupted, and no position had moved when another operation took its place.
    Abandoned,
    /// It was interrupted while writing positions, and they no longer show whether it had.
    Unclear,
}

/// How far an operation is known to have got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The cluster is untouched.
    Begun,
    /// So it still is, and the capture is complete.
    Captured,
    /// Some records may have been published.
    Publishing,
    /// All have been.
    Published,
    /// Positions may have moved, or records have been removed.
    Moving,
}

/// What the positions say of an operation that was interrupted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It had written them all.
    Landed,
    /// It can carry on.
    Pending,
    /// The group has moved since.
    Overtaken,
}

/// The entries of one operation, added up.
#[derive(Debug, Clone)]
pub struct Operation {
    /// Its number, from 1.
    pub number: u64,
    /// When it began.
    pub at: Micros,
    /// Who began it.
    pub user: String,
    /// What was agreed.
    pub plan: Plan,
    /// How far it got.
    pub stage: Stage,
    /// What its capture holds.
    pub captured: Option<Cost>,
    /// How its records are being published.
    pub publication: Option<Publication>,
    /// How many of them are known to be stored.
    pub delivered: u64,
    /// Why its last run gave up, if it could still say.
    pub failure: Option<String>,
    /// How it ended.
    pub ending: Option<Ending>,
}

impl Operation {
    /// Whether a position may be where this put it, or records that it removes may be gone.
    pub fn may_have_moved(&self) -> bool {
        // A queue lets go of nothing before the first report of the capture.
        let is_still_queued = self.plan.consumes() && self.plan.keeping == Keeping::Capture && self.captured.is_none();
        self.stage == Stage::Moving && self.ending != Some(Ending::Abandoned) && !is_still_queued
    }

    /// Whether it was interrupted with work done that another run should not repeat.
    pub fn is_unfinished(&self) -> bool {
        self.ending.is_none() && self.stage > Stage::Begun
    }

    /// What `group` says of it.
    pub fn fate(&self, group: &GroupFacts) -> Fate {
        let now = |step: &Step| group.positions.get(&step.place).copied();
        let has_landed = |step: &Step| self.stage == Stage::Moving && now(step) == Some(step.to);
        if self.plan.removes() {
            // Nothing shows, and removing the same records again does no harm.
            Fate::Pending
        } else if self.plan.steps.iter().filter(|step| step.moves()).all(has_landed) {
            Fate::Landed
        } else if self.plan.steps.iter().all(|step| has_landed(step) || now(step) == step.from) {
            Fate::Pending
        } else {
            Fate::Overtaken
        }
    }

    /// How to end it when another operation takes its place.
    pub fn settlement(&self, group: &GroupFacts) -> Ending {
        let is_untouched = !self.plan.removes()
            && self.plan.steps.iter().all(|step| group.positions.get(&step.place).copied() == step.from);
        match self.fate(group) {
            Fate::Landed => Ending::Done,
            _ if self.stage < Stage::Moving || is_untouched => Ending::Abandoned,
            _ => Ending::Unclear,
        }
    }
}

/// Every operation, oldest first.
#[derive(Debug, Clone, Default)]
pub struct Journal {
    operations: Vec<Operation>,
}

impl Journal {
    /// Adds the next entry. It fails if the entries before it are missing.
    pub fn add(&mut self, Entry { operation: number, at, user, event }: Entry) -> Result<(), &'static str> {
        if let Event::Begun(plan) = event {
            if number != self.next_number() {
                return Err("its operation is out of sequence");
            }
            let (captured, publication, failure, ending) = (None, None, None, None);
            let begun = Operation {
                number,
                at,
                user,
                plan: *plan,
                stage: Stage::Begun,
                captured,
                publication,
                delivered: 0,
                failure,
                ending,
            };
            self.operations.push(begun);
            return Ok(());
        }
        let operation =
            self.operations.get_mut((number as usize).wrapping_sub(1)).ok_or("its operation never began")?;
        operation.failure = None;
        match event {
            Event::Captured(cost) => {
                (operation.stage, operation.captured) = (operation.stage.max(Stage::Captured), Some(cost))
            }
            Event::Delivered(records) => operation.delivered = records,
            Event::Publishing(how) => (operation.stage, operation.publication) = (Stage::Publishing, Some(how)),
            Event::Published => operation.stage = Stage::Published,
            Event::Moving => operation.stage = Stage::Moving,
            Event::Failed(reason) => operation.failure = Some(reason),
            Event::Ended(ending) => operation.ending = Some(ending),
            Event::Begun(_) | Event::Resumed => {}
        }
        Ok(())
    }

    /// Every operation, oldest first.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// The number of the next operation.
    pub fn next_number(&self) -> u64 {
        self.operations.len() as u64 + 1
    }

    /// The operation with this number.
    pub fn get(&self, number: u64) -> Result<&Operation, Refusal> {
        let missing = || Refusal(format!("the journal has no operation {number}. `arrears journal` lists them"));
        self.operations.get((number as usize).wrapping_sub(1)).ok_or_else(missing)
    }

    /// The operation to undo: the named one, or else the last that changed anything. An interrupted undo is carried on.
    pub fn to_undo(&self, named: Option<u64>) -> Result<&Operation, Refusal> {
        let has_changed = |operation: &&Operation| match operation.plan.request.kind {
            Kind::Restore(_) => operation.stage >= Stage::Publishing,
            _ => operation.may_have_moved(),
        };
        let operation = match (named, self.operations.iter().rfind(has_changed)) {
            (Some(number), _) => self.get(number)?,
            (None, None) => refuse!("the journal has no operation to undo"),
            (None, Some(last)) => match last.plan.request.kind {
                Kind::Undo(number) if last.is_unfinished() => self.get(number)?,
                _ => last,
            },
        };
        match operation.plan.request.kind {
            Kind::Restore(_) => {
                refuse!("operation {} published records, and nothing can take those back", operation.number)
            }
            _ if !operation.may_have_moved() => {
                refuse!("operation {} moved no position and removed nothing", operation.number)
            }
            _ if operation.plan.removes() => refuse!(
                "operation {0} took records away, and the broker offers no way back. {1}",
                operation.number,
                match operation.captured {
                    Some(_) =>
                        format!("They were captured, so `arrears restore {}` can publish them again", operation.number),
                    None => "They were not captured".to_owned(),
                }
            ),
            _ => Ok(operation),
        }
    }

    /// The operation whose capture to restore: the named one, or else the last that has one.
    pub fn to_restore(&self, named: Option<u64>) -> Result<&Operation, Refusal> {
        let last = || self.operations.iter().rfind(|operation| operation.captured.is_some());
        match named.map(|number| self.get(number)).transpose()?.or_else(last) {
            Some(operation) if operation.captured.is_some() => Ok(operation),
            Some(operation) => refuse!("operation {} captured nothing", operation.number),
            None => refuse!("the journal has no capture"),
        }
    }

    /// The interrupted removal that `request` asks for again.
    pub fn unfinished_removal(&self, cluster: Option<&str>, request: &Request) -> Option<&Operation> {
        self.operations.iter().rfind(|operation| {
            operation.is_unfinished()
                && operation.plan.cluster.as_deref() == cluster
                && operation.plan.request.asks_the_same(request)
        })
    }

    /// Whether any restore of what `operation` captured has begun.
    pub fn is_being_restored(&self, operation: &Operation) -> bool {
        self.operations.iter().any(|later| later.plan.request.kind == Kind::Restore(operation.number))
    }

    /// The interrupted operation on this group's positions, if there is one. `topic` is given where a group has but one.
    pub fn unfinished_move(&self, cluster: Option<&str>, group: &str, topic: Option<&str>) -> Option<&Operation> {
        self.operations.iter().rfind(|operation| {
            let plan = &operation.plan;
            operation.is_unfinished()
                && !plan.steps.is_empty()
                && !plan.removes()
                && topic.is_none_or(|topic| plan.topics() == [topic])
                && plan.cluster.as_deref() == cluster
                && plan.request.group == group
        })
    }

    /// The interrupted restore that `request` carries on. A new one is refused if it would only make duplicates.
    pub fn unfinished_restore(&self, source: &Operation, request: &Request) -> Result<Option<&Operation>, Refusal> {
        let number = source.number;
        let later = || self.operations[number as usize..].iter();
        let is_same = |other: &&Operation| {
            other.plan.request.kind == request.kind && other.plan.request.to_topic == request.to_topic
        };
        if let Some(unfinished) = later().filter(is_same).find(|other| other.is_unfinished()) {
            return Ok(Some(unfinished));
        }
        let is_home = request.to_topic.as_ref().is_none_or(|topic| source.plan.topics().contains(&topic.as_str()));
        let is_undo = |other: &&Operation| is_home && other.plan.request.kind == Kind::Undo(number);
        let done =
            later().filter(|other| is_same(other) || is_undo(other)).find(|other| other.ending == Some(Ending::Done));
        let has_skipped = source.may_have_moved() && !matches!(source.ending, Some(Ending::Overwritten(_)));
        match done {
            _ if request.again => Ok(None),
            Some(done) => refuse!(
                "operation {} has brought these records back already. Add --again to publish duplicates",
                done.number
            ),
            None if is_home && !has_skipped => {
                refuse!(
                    "operation {number} did not leave the group past these records. Add --again to publish them all the same"
                )
            }
            None => Ok(None),
        }
    }

    /// The undo or restore that has brought back what `operation` skipped.
    pub fn returned_by(&self, operation: &Operation) -> Option<&Operation> {
        self.operations[operation.number as usize..].iter().rfind(|later| {
            let is_return =
                matches!(later.plan.request.kind, Kind::Undo(of) | Kind::Restore(of) if of == operation.number);
            is_return && later.ending == Some(Ending::Done)
        })
    }

    /// The operations whose records are still set aside, each with its owner and deadline.
    pub fn set_aside(&self) -> impl Iterator<Item = (&Operation, &str, Micros)> {
        self.operations.iter().filter_map(|operation| match &operation.plan.request.kind {
            Kind::SetAside { owner, deadline }
                if operation.may_have_moved() && self.returned_by(operation).is_none() =>
            {
                Some((operation, owner.as_str(), *deadline))
            }
            _ => None,
        })
    }
}
