//! What must hold before a position is written, and what is checked afterwards.

use serde::{Deserialize, Serialize};

use super::{GroupFacts, Keeping, Numbering, Place, Plan, Refusal, Scene, Step, refuse};
use crate::time::{MINUTE, Micros, SECOND};
use crate::words::{counted, duration, printable};

/// The shortest time for which a position must stand still.
pub const LEAST_WATCH: Micros = 10 * SECOND;
/// A longer rhythm is that of a job that stops between runs, which no watch can rule out.
const LONGEST_WATCH: Micros = 30 * MINUTE;
/// How long a written position is watched: longer than the 5 s at which readers commit by default.
pub const READ_BACK: Micros = 6 * SECOND;
/// Room for the journal, so that a capture that just fits does not leave the operation unrecorded.
const SPARE_BYTES: u64 = 1 << 20;

/// How long to watch a group whose commits have come `rhythm` apart. A late commit must still fall within it.
pub fn watch_length(rhythm: Option<Micros>) -> Micros {
    rhythm.map_or(0, |rhythm| rhythm.saturating_add(rhythm / 4)).clamp(LEAST_WATCH, LONGEST_WATCH)
}

/// Refuses a group with members, since they would overwrite the move or carry on past it.
pub fn require_stopped(group: &GroupFacts) -> Result<(), Refusal> {
    let who = match group.members.as_slice() {
        [] if group.is_empty => return Ok(()),
        [] => "is rebalancing".to_owned(),
        all @ [first, ..] => format!("has {}, such as {}", counted(all.len() as u64, "member"), printable(first)),
    };
    refuse!(
        "group '{}' {who}. A running member would overwrite the move or carry on past it. \
         Stop them all, or add --wait-for-stop",
        printable(&group.name)
    )
}

/// Refuses a capture that may not fit into `free_bytes`.
pub fn require_room(plan: &Plan, free_bytes: u64) -> Result<(), Refusal> {
    let cost = plan.skipped();
    let margin = if cost.is_sampled { cost.bytes / 10 } else { 0 };
    let needed = cost.bytes.saturating_add(margin + SPARE_BYTES);
    if plan.keeping == Keeping::Capture && needed > free_bytes {
        refuse!(
            "the capture needs {} MB and the state folder has {} MB free. Make room, or give another --state-dir",
            needed.div_ceil(1_000_000),
            free_bytes / 1_000_000
        );
    }
    Ok(())
}

/// A group that is being watched for any sign of a reader.
#[derive(Debug, Clone)]
pub struct Watch {
    first: GroupFacts,
    length: Micros,
    numbering: Numbering,
}

impl Watch {
    /// Starts with `first`, and lasts `length` or [`LEAST_WATCH`], whichever is longer.
    pub fn new(first: &GroupFacts, length: Micros, numbering: Numbering) -> Self {
        Self { first: first.clone(), length: length.max(LEAST_WATCH), numbering }
    }

    /// How much longer the group must stand still, unless it has not.
    pub fn remaining(&self, now: &GroupFacts) -> Result<Micros, Refusal> {
        require_stopped(&self.first).and(require_stopped(now))?;
        let (before, after) = (&self.first.positions, &now.positions);
        if !self.numbering.is_partitioned() && (before != after || self.first.deliveries != now.deliveries) {
            refuse!(
                "group '{}' has taken or acknowledged records within {}, so a reader is still running. Stop it, or add \
                 --wait-for-stop",
                printable(&now.name),
                duration(now.at - self.first.at)
            );
        }
        if let Some(place) = after.keys().chain(before.keys()).find(|place| before.get(place) != after.get(place)) {
            refuse!(
                "group '{}' has no members, but its position in {place} moved from {} to {} within {}. A reader that \
                 assigns itself partitions, as Flink does, is still running. Stop it, or add --wait-for-stop",
                printable(&now.name),
                self.numbering.spell_position(before.get(place).copied()),
                self.numbering.spell_position(after.get(place).copied()),
                duration(now.at - self.first.at)
            );
        }
        Ok((self.first.at + self.length - now.at).max(0))
    }

    /// What it cannot rule out.
    pub fn limits(&self) -> String {
        if !self.numbering.is_partitioned() {
            return format!("The group must take no record for {} before it is moved.", duration(self.length));
        }
        format!(
            "The group has no members, and its position must stand still for {} before it is moved. That cannot rule \
             out a reader that assigns itself partitions and is stuck or commits less often (--watch lengthens the \
             wait). Flink is such a reader, and restores from its own state: a job that starts from a checkpoint or a \
             savepoint ignores this move.",
            duration(self.length)
        )
    }

    /// Lets `plan` through if the watch is over, `scene` is still what it was planned on, and nothing would be lost.
    pub fn clear<'a>(&self, plan: &'a Plan, scene: &Scene, is_captured: bool) -> Result<Cleared<'a>, Refusal> {
        if self.remaining(&scene.group)? > 0 || plan.request.group != scene.group.name {
            refuse!("the group has not been watched for {}", duration(self.length));
        }
        plan.clear(scene, is_captured)
    }
}

impl Plan {
    /// Lets a removal through, which needs no watch, since it writes no position that a reader could overwrite.
    /// One that [consumes](Plan::consumes) must capture as it goes.
    pub fn clear_removal(&self, scene: &Scene, is_captured: bool) -> Result<Cleared<'_>, Refusal> {
        if !self.removes() {
            refuse!("the group has not been watched");
        }
        self.clear(scene, is_captured || self.consumes())
    }

    fn clear(&self, scene: &Scene, is_captured: bool) -> Result<Cleared<'_>, Refusal> {
        if self.keeping == Keeping::Capture && !is_captured {
            refuse!("the records to be skipped have not been captured");
        }
        self.require_current(scene, true)?;
        Ok(Cleared(self))
    }

    /// Refuses another cluster than the one that this was planned on. A queue broker has no lasting id, and goes by
    /// its address, which the user may have reason to change.
    pub fn require_cluster(&self, cluster: Option<&str>, numbering: Numbering) -> Result<(), Refusal> {
        if self.numbering != numbering {
            refuse!("this is another kind of broker than {}, which the plan was for", printable(&self.broker));
        }
        if numbering.is_partitioned() && self.cluster.as_deref() != cluster {
            let name = |id: Option<&str>| printable(id.unwrap_or("unnamed"));
            refuse!(
                "this is cluster {}, and the plan was for cluster {}",
                name(cluster),
                name(self.cluster.as_deref())
            );
        }
        Ok(())
    }

    /// Refuses if a position, a topic or the cluster is no longer what was planned on, or a target is out of range.
    /// An operation that `is_under_way` may have moved some positions already.
    pub fn require_current(&self, scene: &Scene, is_under_way: bool) -> Result<(), Refusal> {
        self.require_cluster(scene.cluster.as_deref(), scene.numbering)?;
        for Step { place, topic_id, from, to, .. } in &self.steps {
            let now = scene.position(place);
            // A stream only ever grows at its end.
            let has_shrunk = self.removes() && !self.consumes() && scene.log(place)?.end < *to;
            if scene.topic(&place.topic)?.id != *topic_id || has_shrunk {
                refuse!("topic '{}' has been deleted and made again since the plan was made", printable(&place.topic));
            }
            if self.removes() {
                continue;
            }
            if now != *from && !(is_under_way && now == Some(*to)) {
                refuse!(
                    "the position in {place} has changed since the plan was made, from {} to {}. Plan again",
                    self.numbering.spell_position(*from),
                    self.numbering.spell_position(now)
                );
            }
            Step::new(scene, place.clone(), *to)?;
        }
        Ok(())
    }
}

/// A plan that has passed every guard. Only [`Watch::clear`] and [`Plan::clear_removal`] make one.
#[derive(Debug)]
pub struct Cleared<'a>(&'a Plan);

impl Cleared<'_> {
    /// The group.
    pub fn group(&self) -> &str {
        &self.0.request.group
    }

    /// The plan.
    pub fn plan(&self) -> &Plan {
        self.0
    }

    /// The positions to write, or the records to remove.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.0.steps.iter().filter(|step| step.moves())
    }
}

/// A position that is not what was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overwrite {
    /// The partition.
    pub place: Place,
    /// What was written.
    pub written: i64,
    /// What was read back.
    pub found: Option<i64>,
}

impl Overwrite {
    /// What happened, for a person.
    pub fn describe(&self, numbering: Numbering) -> String {
        let (written, found) = (numbering.spell(self.written), numbering.spell_position(self.found));
        format!("{} was set to {written} and read back as {found}", self.place)
    }
}

/// The positions that something else has written since `plan` did. Members that joined since may have read on.
pub fn overwrites(plan: &Plan, now: &GroupFacts) -> Vec<Overwrite> {
    let check = |step: &Step| {
        let found = now.positions.get(&step.place).copied();
        let has_read_on = (!now.is_empty || !plan.numbering.is_partitioned()) && found > Some(step.to);
        (found != Some(step.to) && !has_read_on).then(|| Overwrite {
            place: step.place.clone(),
            written: step.to,
            found,
        })
    };
    plan.steps.iter().filter(|step| step.moves()).filter_map(check).collect()
}
