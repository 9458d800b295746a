//! What an operation will do. Saved plans and the journal store these types, so a new field needs a default.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Cost, Delivery, Numbering, Place, Refusal, Scene, notes, refuse};
use crate::policy::Policy;
use crate::time::Micros;

/// What was asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Which operation.
    pub kind: Kind,
    /// The group whose position moves or, for a restore, once moved. A purge has none, and leaves it empty.
    pub group: String,
    /// The flags that say what to do. A run with the same ones finishes this operation if it was interrupted.
    pub wording: String,
    /// Why, in the user's words.
    pub reason: Option<String>,
    /// Whether the user has waived the capture.
    pub no_capture: bool,
    /// Where records are published, if not where they came from.
    pub to_topic: Option<String>,
    /// Whether records that have been brought back before may be published again.
    pub again: bool,
}

impl Request {
    /// Whether `other` is this request made again, perhaps with another reason.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        (&self.group, &self.wording, self.no_capture, &self.to_topic)
            == (&other.group, &other.wording, other.no_capture, &other.to_topic)
    }
}

/// An operation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Moves positions.
    Move,
    /// Steps past a record, which is to be dealt with later.
    SetAside {
        /// Who answers for it.
        owner: String,
        /// By when.
        deadline: Micros,
    },
    /// Steps past a record, with no return planned.
    Discard,
    /// Removes records for every reader.
    Purge,
    /// Reverses the operation with this number.
    Undo(u64),
    /// Publishes what the operation with this number captured.
    Restore(u64),
}

impl Kind {
    /// Its name, for people and for JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Move => "move",
            Self::SetAside { .. } => "set-aside",
            Self::Discard => "discard",
            Self::Purge => "purge",
            Self::Undo(_) => "undo",
            Self::Restore(_) => "restore",
        }
    }
}

/// One position's move, or one stretch of records to remove.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The partition.
    pub place: Place,
    /// The topic's id when it was planned.
    pub topic_id: Option<String>,
    /// The position then, if there was one.
    pub from: Option<i64>,
    /// The position afterwards.
    pub to: i64,
    /// The retained offsets between the two. With no position, all before the target count as skipped.
    pub crossed: Range<i64>,
    /// What they hold.
    pub cost: Cost,
}

impl Step {
    /// A step to `to`, which must be in range. Its cost is still to be measured.
    pub fn new(scene: &Scene, place: Place, to: i64) -> Result<Self, Refusal> {
        let (log, from) = (scene.log(&place)?, scene.position(&place));
        let (noun, [target, start, end]) =
            (scene.numbering.noun(), [to, log.start, log.end].map(|offset| scene.numbering.spell(offset)));
        if scene.numbering == Numbering::Ids && to > log.end {
            refuse!(
                "that id is in the future: {place} ends at {end}. The broker would accept it, and then deliver none of \
                 the records that arrive before it. To skip everything, give --to latest"
            );
        }
        if !(log.start..=log.end).contains(&to) {
            refuse!("{noun} {target} is out of range: a position in {place} must be from {start} to {end}");
        }
        let here = from.map_or(log.start, |from| from.clamp(log.start, log.end));
        if to > here.max(log.stable) {
            refuse!(
                "{place} has a transaction open from offset {}, so what lies beyond is not settled. \
                 Move no further than that, or wait for it to end",
                log.stable
            );
        }
        let topic_id = scene.topic(&place.topic)?.id.clone();
        Ok(Self { place, topic_id, from, to, crossed: here.min(to)..here.max(to), cost: Cost::default() })
    }

    /// How many offsets it crosses.
    pub fn offsets(&self) -> u64 {
        self.crossed.end.abs_diff(self.crossed.start)
    }

    /// Whether it changes the position.
    pub fn moves(&self) -> bool {
        self.from != Some(self.to)
    }

    /// Whether it abandons the offsets that it crosses, rather than repeats them.
    pub fn skips(&self) -> bool {
        !self.crossed.is_empty() && self.crossed.end == self.to
    }

    /// Whether it has the offsets that it crosses handled again.
    pub fn repeats(&self) -> bool {
        !self.crossed.is_empty() && !self.skips()
    }
}

/// What becomes of skipped records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeping {
    /// None is skipped.
    Needless,
    /// They are captured first.
    Capture,
    /// The policy tolerates their loss.
    Tolerated,
    /// The user has waived the capture, with a reason.
    Waived,
}

/// An operation in full, with its cost.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The broker's URL, which never holds credentials.
    pub broker: String,
    /// The cluster's id.
    pub cluster: Option<String>,
    /// What was asked for.
    pub request: Request,
    /// The positions to move. A restore has none.
    pub steps: Vec<Step>,
    /// What becomes of skipped records.
    pub keeping: Keeping,
    /// The records to publish.
    pub delivery: Option<Delivery>,
    /// The outside effects that the policy lists for the records that are handled again.
    pub effects: Vec<String>,
    /// What else the user must know before agreeing.
    pub notes: Vec<String>,
    /// How the broker numbers records.
    #[serde(default, skip_serializing_if = "Numbering::is_partitioned")]
    pub numbering: Numbering,
    /// The groups that had been handed some of the records that a purge removes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handed: Vec<String>,
    /// The group's settings, where moving it means deleting it and making it again from these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

impl Plan {
    /// The plan for `steps`, whose costs have been measured.
    pub fn new(
        broker: &str,
        request: Request,
        steps: Vec<Step>,
        scene: &Scene,
        policy: &Policy,
    ) -> Result<Self, Refusal> {
        if request.no_capture && request.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) {
            refuse!("--no-capture needs a --reason, which goes into the journal");
        }
        // A capture holds what its group is handed, which may be less than a purge removes.
        if (request.kind == Kind::Purge) != request.group.is_empty() && !scene.numbering.is_partitioned() {
            refuse!("a purge is for every group and names none, and any other operation names one");
        }
        let repeated = steps.iter().filter(|step| step.repeats());
        let mut effects: Vec<_> = repeated
            .flat_map(|step| policy.terms(&step.place.topic, &request.group).outside_effects)
            .flatten()
            .collect();
        effects.sort();
        effects.dedup();
        let handed = steps.iter().filter(|_| request.kind == Kind::Purge).flat_map(|step| {
            let readers = scene.topics.get(&step.place.topic).into_iter().flat_map(|topic| &topic.readers);
            readers.filter(|(_, next)| **next > step.crossed.start).map(|(group, _)| group.clone())
        });
        Ok(Self {
            broker: broker.to_owned(),
            cluster: scene.cluster.clone(),
            numbering: scene.numbering,
            handed: handed.collect(),
            definition: scene.group.definition.clone().filter(|_| !scene.numbering.removes(&request.kind)),
            keeping: keeping(&request, &steps, policy),
            notes: notes::of_move(&request, &steps, scene, policy),
            request,
            steps,
            delivery: None,
            effects,
        })
    }

    /// The plan that publishes again what `source` captured.
    pub fn restoring(
        source: &Self,
        broker: &str,
        cluster: Option<String>,
        request: Request,
        delivery: Delivery,
    ) -> Self {
        Self {
            broker: broker.to_owned(),
            cluster,
            numbering: source.numbering,
            handed: Vec::new(),
            definition: None,
            request,
            steps: Vec::new(),
            keeping: Keeping::Needless,
            delivery: Some(delivery),
            effects: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Whether it takes records away, rather than moves a position past them.
    pub fn removes(&self) -> bool {
        self.numbering.removes(&self.request.kind)
    }

    /// Whether it can read records only by taking them, so that its capture grows as they go.
    pub fn consumes(&self) -> bool {
        self.removes() && self.numbering == Numbering::Turns
    }

    /// The records that will never be processed.
    pub fn skipped(&self) -> Cost {
        self.steps.iter().filter(|step| step.skips()).map(|step| step.cost).sum()
    }

    /// The records that will be handled again.
    pub fn repeated(&self) -> Cost {
        self.steps.iter().filter(|step| step.repeats()).map(|step| step.cost).sum()
    }

    /// Whether carrying it out would change anything.
    pub fn changes_anything(&self) -> bool {
        self.delivery.is_some() || self.steps.iter().any(Step::moves)
    }

    /// The topics whose positions it moves.
    pub fn topics(&self) -> Vec<&str> {
        by_topic(self.steps.iter()).into_keys().collect()
    }
}

pub(super) fn by_topic<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeMap<&'a str, Vec<&'a Step>> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    steps.for_each(|step| topics.entry(step.place.topic.as_str()).or_default().push(step));
    topics
}

fn keeping(request: &Request, steps: &[Step], policy: &Policy) -> Keeping {
    let skipping = by_topic(steps.iter().filter(|step| step.skips()));
    let is_tolerated = |(topic, steps): (&&str, &Vec<&Step>)| {
        let cost: Cost = steps.iter().map(|step| step.cost).sum();
        // Records without a known time could span any.
        let is_timed = steps.iter().all(|step| step.cost.records == 0 || step.cost.stamps.is_some());
        cost.records > 0
            && policy.terms(topic, &request.group).tolerates(cost.records, cost.span().filter(|_| is_timed))
    };
    match request.kind {
        _ if skipping.is_empty() => Keeping::Needless,
        Kind::SetAside { .. } => Keeping::Capture,
        _ if request.no_capture => Keeping::Waived,
        Kind::Move | Kind::Undo(_) if skipping.iter().all(is_tolerated) => Keeping::Tolerated,
        _ => Keeping::Capture,
    }
}
