//! What a plan must say besides its figures.

use super::plan::by_topic;
use super::{Kind, Numbering, Request, Scene, Step};
use crate::policy::{Policy, Terms};
use crate::words::{counted, instant, printable};

pub(super) fn of_move(request: &Request, steps: &[Step], scene: &Scene, policy: &Policy) -> Vec<String> {
    let mut notes = Vec::new();
    for (topic, steps) in by_topic(steps.iter().filter(|step| step.moves())) {
        let (terms, name) = (policy.terms(topic, &request.group), printable(topic));
        notes.extend(unplaced(&name, &steps, &terms));
        notes.extend(already_lost(&name, &steps).filter(|_| scene.numbering != Numbering::Ids));
        let is_waivable = !scene.numbering.removes(&request.kind) && steps.iter().any(|step| step.skips());
        if let (Some(loss), true) = (terms.tolerable_loss, is_waivable) {
            notes.push(format!("The policy tolerates {loss} on {name}."));
        }
        if let Some(owner) = &terms.owner {
            notes.push(format!("The owner of {name} is {}.", printable(owner)));
        }
        if let Some(store) = &terms.position_store {
            notes.push(format!(
                "The policy says that this reader keeps its position in {name} outside the broker, in a store that {} \
                 owns. This move has no effect unless the reader starts without that store.",
                printable(&store.owner)
            ));
        }
        let is_held =
            |step: &&&Step| scene.log(&step.place).is_ok_and(|log| step.to == log.stable && log.stable < log.end);
        if let Some(step) = steps.iter().find(is_held) {
            notes.push(format!("{} stops short of its end, at a transaction that is still open.", step.place));
        }
    }
    if let (Kind::SetAside { deadline, .. }, [step]) = (&request.kind, steps)
        && scene.numbering.is_partitioned()
        && let Some(gone) = super::targets::retained_until(scene, step).filter(|gone| gone < deadline)
    {
        notes.push(format!(
            "Retention may delete the originals from {}, before the deadline. Then only a restore can bring them back.",
            instant(gone)
        ));
    }
    notes
}

fn unplaced(topic: &str, steps: &[&Step], terms: &Terms) -> Option<String> {
    let count = steps.iter().filter(|step| step.from.is_none()).count();
    let effects = match terms.outside_effects.as_deref() {
        None | Some([]) => String::new(),
        Some(effects) => format!(", with these outside effects: {}", printable(&effects.join(", "))),
    };
    (count > 0).then(|| {
        format!(
            "The group has no position in {} of {topic}, so nothing shows what it has handled there. All before the \
             target counts as skipped, and all from it on will be handled, perhaps again{effects}.",
            counted(count as u64, "partition")
        )
    })
}

fn already_lost(topic: &str, steps: &[&Step]) -> Option<String> {
    let lost: i64 = steps.iter().filter_map(|step| Some((step.crossed.start - step.from?).max(0))).sum();
    (lost > 0).then(|| {
        format!(
            "Retention has already deleted {} of {topic} unread. Nothing can capture those.",
            counted(lost as u64, "offset")
        )
    })
}
