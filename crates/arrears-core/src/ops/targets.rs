//! From what the user typed to the offsets that it means.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::{Cost, Kind, Numbering, Operation, Place, Refusal, Scene, Step, refuse};
use crate::policy::DEFAULT_SET_ASIDE_FOR;
use crate::time::Micros;
use crate::words::{counted, printable};

/// A topic, or some partitions of it: `orders` or `orders:0,1`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    /// The topic's name.
    pub topic: String,
    /// `None` means all.
    pub partitions: Option<BTreeSet<i32>>,
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let (topic, listed) = typed.split_once(':').map_or((typed, None), |(topic, listed)| (topic, Some(listed)));
        let partitions = listed.map(|listed| listed.split(',').map(|index| index.trim().parse()).collect()).transpose();
        match partitions {
            Ok(partitions) if !topic.trim().is_empty() => Ok(Self { topic: topic.trim().to_owned(), partitions }),
            _ => Err("give a topic, with partitions after a colon if you like: orders or orders:0,1"),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed: Vec<_> = self.partitions.iter().flatten().map(i32::to_string).collect();
        write!(formatter, "{}{}{}", self.topic, if listed.is_empty() { "" } else { ":" }, listed.join(","))
    }
}

impl Scope {
    /// The partitions that it names.
    pub fn places(&self, scene: &Scene) -> Result<Vec<Place>, Refusal> {
        let all = (0..scene.topic(&self.topic)?.logs.len() as i32).collect();
        let place = |&partition| scene.numbering.place(&self.topic, partition);
        Ok(self.partitions.as_ref().unwrap_or(&all).iter().map(place).collect())
    }
}

/// Where a position should go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// To the oldest retained record.
    Earliest,
    /// Past every settled record.
    Latest,
    /// To this offset.
    Offset(i64),
    /// To this offset, which a search found after the scene was read, and so may be past its end.
    Found(i64),
    /// So many offsets on, or back.
    Shift(i64),
}

impl Target {
    /// The step that takes `place` there.
    pub fn step(self, scene: &Scene, place: Place) -> Result<Step, Refusal> {
        let (log, position) = (scene.log(&place)?, scene.position(&place));
        let to = match (self, position) {
            (Self::Earliest, _) => log.start,
            // A reader of uncommitted records may be past the stable offset, and must not be sent back.
            (Self::Latest, _) => position.map_or(log.stable, |position| position.clamp(log.stable, log.end)),
            // An id need not be a record's. It means the first record from there on.
            (Self::Offset(id), _) if scene.numbering == Numbering::Ids => id.max(log.start),
            (Self::Offset(offset), _) => offset,
            (Self::Found(offset), _) => offset.max(log.start).min(log.stable),
            (Self::Shift(_), _) if scene.numbering == Numbering::Ids => {
                refuse!("ids are not consecutive, so there is nothing to shift by. Give --to an id or a time")
            }
            (Self::Shift(by), Some(position)) => position.saturating_add(by),
            (Self::Shift(_), None) => refuse!("the group has no position in {place} to shift"),
        };
        Step::new(scene, place, to)
    }
}

/// The step past the record at `offset`, and so past all between the position and it.
pub fn step_past(scene: &Scene, place: Place, offset: i64) -> Result<Step, Refusal> {
    let log = scene.log(&place)?;
    match scene.position(&place) {
        Some(position) if offset < position => refuse!("the group is at {position} in {place}, already past {offset}"),
        _ if !(log.start..log.end).contains(&offset) => refuse!("{place} has no record at offset {offset}"),
        _ => Step::new(scene, place, offset + 1),
    }
}

/// The step that removes what is before `to`: all of it for a purge, and else the one last record.
pub fn step_removing(scene: &Scene, kind: &Kind, place: Place, to: i64) -> Result<Step, Refusal> {
    let log = scene.log(&place)?;
    let crossed = match kind {
        Kind::Purge => log.start..to.min(log.end).max(log.start),
        _ if (1..=log.end).contains(&to) => to - 1..to,
        _ => refuse!(
            "{place} has no record at {} {}",
            scene.numbering.noun(),
            scene.numbering.spell(to.saturating_sub(1))
        ),
    };
    let topic_id = scene.topic(&place.topic)?.id.clone();
    Ok(Step { place, topic_id, from: Some(crossed.start), to: crossed.end, crossed, cost: Cost::default() })
}

/// When retention may first delete a record that `step` crosses.
pub(super) fn retained_until(scene: &Scene, step: &Step) -> Option<Micros> {
    Some(step.cost.stamps?.0.saturating_add(scene.retention(&step.place.topic)?))
}

/// The deadline of a set-aside that nobody has given one: a few days, but before retention decides.
pub fn default_deadline(scene: &Scene, step: &Step) -> Micros {
    let now = scene.group.at;
    retained_until(scene, step)
        .filter(|gone| *gone > now && scene.numbering.is_partitioned())
        .unwrap_or(Micros::MAX)
        .min(now + DEFAULT_SET_ASIDE_FOR)
}

/// The steps that take the positions back to where `operation` found them, and what the user should know of them.
pub fn reverse(operation: &Operation, scene: &Scene) -> Result<(Vec<Step>, Vec<String>), Refusal> {
    let (mut steps, mut left, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let (number, mut handled_since) = (operation.number, 0_i64);
    for step in operation.plan.steps.iter().filter(|step| step.moves()) {
        let (place, log) = (&step.place, scene.log(&step.place)?);
        if scene.topic(&place.topic)?.id != step.topic_id {
            refuse!("topic '{}' has been deleted and made again since", printable(&place.topic));
        }
        // What retention had taken before the move was never the move's to give back.
        let back = step.from.map(|from| if from < step.to { step.crossed.start } else { step.crossed.end });
        match (back, scene.position(place)) {
            (None, _) => left.push(format!("{place} had no position before")),
            (Some(back), Some(now)) if step.repeats() && now >= back => {
                left.push(format!("{place} has been read again"))
            }
            (Some(back), Some(now)) if !step.repeats() && now <= back => left.push(format!("{place} is back already")),
            (Some(back), _) if back < log.start => {
                let instead = match operation.captured {
                    Some(_) => format!("They were captured, so `arrears restore {number}` can publish them again"),
                    None => "They were not captured".to_owned(),
                };
                refuse!(
                    "retention has made this undo impossible: {place} now starts at {}, and the records from {} \
                     on are gone. {instead}",
                    scene.numbering.spell(log.start),
                    scene.numbering.spell(back)
                );
            }
            (Some(back), now) => {
                handled_since += now.filter(|_| step.skips()).map_or(0, |now| (now - step.to).max(0));
                steps.push(Step::new(scene, place.clone(), back)?);
            }
        }
    }
    let left = (!left.is_empty())
        .then(|| left[..left.len().min(5)].join("; ") + if left.len() > 5 { "; and more" } else { "" });
    if steps.is_empty() {
        refuse!("nothing is left to undo of operation {number}: {}", left.unwrap_or_default());
    }
    notes.extend(left.map(|left| format!("Left as they are: {left}.")));
    if operation.plan.skipped().records > 0 {
        notes.push(match handled_since {
            0 => format!("The group has read nothing since operation {number} skipped these records."),
            _ if scene.numbering == Numbering::Ids => format!(
                "What the group has read since operation {number} is handled a second time, after the skipped records."
            ),
            _ => format!(
                "The group has read {} since operation {number}. Those are handled a second time, after the skipped ones.",
                counted(handled_since as u64, "offset")
            ),
        });
    }
    if steps.iter().any(Step::skips) {
        notes.push(format!("The group had already passed the skipped records once, before operation {number}."));
    }
    Ok((steps, notes))
}
