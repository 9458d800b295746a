//! A plan, cost first.

use arrears_core::ops::{Delivery, Keeping, Kind, Numbering, Plan, Receiver, Step};
use arrears_core::words::{count, instant, printable};
use serde_json::{Value, json};

use super::{cost_json, offset_json, records, records_and_span, size};
use crate::document::{Block, Document};

/// For a person.
pub fn plan_text(plan: &Plan) -> String {
    let mut document = Document::default();
    document.section("", [Block::Lead(title(plan))]);
    document.section("", (!plan.steps.is_empty() && !plan.removes()).then(|| steps(&plan.steps, plan.numbering)));
    document.section("", costs(plan).into_iter().map(Block::Text));
    document.section("", plan.delivery.iter().flat_map(delivery));
    let notes = notes(plan).map(|note| printable(note)).collect::<Vec<_>>();
    document.section("", (!notes.is_empty()).then_some(Block::List(notes)));
    document.text()
}

fn notes(plan: &Plan) -> impl Iterator<Item = &String> {
    plan.notes.iter().chain(plan.delivery.iter().flat_map(|delivery| &delivery.notes))
}

fn title(plan: &Plan) -> String {
    let group = printable(&plan.request.group);
    let what = match &plan.request.kind {
        Kind::Move => format!("move group '{group}'"),
        Kind::SetAside { .. } => format!("set records aside for group '{group}'"),
        Kind::Discard => format!("discard records for group '{group}'"),
        Kind::Purge => format!("purge '{}'", printable(&plan.topics().concat())),
        Kind::Undo(number) => format!("undo operation {number} for group '{group}'"),
        Kind::Restore(number) => format!("restore the records that operation {number} captured"),
    };
    format!("Plan: {what} on {}.", printable(&plan.broker))
}

fn effect(step: &Step) -> &'static str {
    match (step.skips(), step.repeats()) {
        (true, _) => "skipped",
        (_, true) => "repeated",
        _ => "none",
    }
}

fn steps(steps: &[Step], numbering: Numbering) -> Block {
    let row = |step: &Step| {
        let from = numbering.spell_position(step.from);
        let records = format!("{}{}", if step.cost.is_bound { "≤" } else { "" }, count(step.cost.records));
        let effect = if step.crossed.is_empty() { "" } else { effect(step) };
        vec![step.place.to_string(), from, numbering.spell(step.to), records, effect.to_owned()]
    };
    Block::Table(
        [if numbering.is_partitioned() { "partition" } else { "stream" }, "from", "to", "records", ""]
            .map(str::to_owned)
            .into(),
        steps.iter().map(row).collect(),
        1..4,
    )
}

fn costs(plan: &Plan) -> Vec<String> {
    let (skipped, repeated, mut lines) = (plan.skipped(), plan.repeated(), Vec::new());
    if plan.request.kind == Kind::Purge {
        lines.extend(plan.changes_anything().then(|| {
            format!(
                "Purged: {} will be discarded for EVERY reader, and the broker offers no way back. Lag falls because \
                 work is thrown away, not done. No more than these are removed, however many arrive meanwhile.",
                records_and_span(&skipped)
            )
        }));
    } else if plan.steps.iter().any(Step::skips) {
        let unless = if matches!(plan.request.kind, Kind::SetAside { .. }) { " until they are restored" } else { "" };
        let never = if unless.is_empty() { "never" } else { "not" };
        lines.push(format!(
            "Skipped: {} will {never} be processed by this group{unless}. Its lag falls because work is skipped, not done.",
            records_and_span(&skipped)
        ));
    }
    let about = if skipped.is_sampled { "about " } else { "" };
    lines.extend(match plan.keeping {
        Keeping::Needless => None,
        Keeping::Capture => {
            Some(format!("They are captured to the state folder first, which takes {about}{}.", size(skipped.bytes)))
        }
        Keeping::Tolerated => Some("They are NOT captured, since the policy tolerates their loss.".to_owned()),
        Keeping::Waived => {
            Some(format!("They are NOT captured: {}.", printable(plan.request.reason.as_deref().unwrap_or_default())))
        }
    });
    if let Kind::SetAside { owner, deadline } = &plan.request.kind {
        lines.push(format!("{} answers for them, by {}.", printable(owner), instant(*deadline)));
    }
    if plan.steps.iter().any(Step::repeats) {
        let is_undo = matches!(plan.request.kind, Kind::Undo(_));
        lines.push(match records_and_span(&repeated) {
            records if is_undo => format!("Handed back: {records} will be handled."),
            records => format!("Repeated: {records} will be handled again."),
        });
        lines.push(match plan.effects.as_slice() {
            effects if is_undo => format!("Their outside effects will fire{}{}.", if effects.is_empty() { "" } else { ": " }, printable(&effects.join(", "))),
            [] => "The policy lists no outside effects. Any mail, payments or republishing that they cause will fire again.".to_owned(),
            effects => format!("These outside effects fire again, and cannot be taken back: {}.", printable(&effects.join(", "))),
        });
    }
    if !plan.changes_anything() {
        let why = if plan.removes() { "No record is waiting" } else { "Every position is there already" };
        lines.push(format!("{why}, so there is nothing to do."));
    }
    lines
}

fn delivery(delivery: &Delivery) -> Vec<Block> {
    let mut topics: Vec<_> = delivery.routes.iter().map(|route| printable(&route.to.topic)).collect();
    topics.dedup();
    let published = format!(
        "Published: {} ({}) to the end of {}, which cannot be undone.",
        records(&delivery.cost),
        size(delivery.cost.bytes),
        topics.join(", ")
    );
    let row = |receiver: &Receiver| {
        let repeat = if receiver.is_repeat { "as duplicates" } else { "for the first time" };
        vec![
            printable(&receiver.group),
            printable(&receiver.topic),
            repeat.to_owned(),
            printable(&receiver.effects.join(", ")),
        ]
    };
    let mut blocks = vec![Block::Text(published)];
    if delivery.receivers.is_empty() {
        blocks.push(Block::Text(
            "No group is known to read there. Readers that store no position are not seen.".to_owned(),
        ));
        return blocks;
    }
    blocks.push(Block::Text(
        "These groups will receive them, and so will any reader that stores no position:".to_owned(),
    ));
    blocks.push(Block::table(
        &["group", "topic", "receives them", "outside effects"],
        delivery.receivers.iter().map(row),
        4,
    ));
    if delivery.receivers.iter().any(|receiver| receiver.is_repeat) {
        blocks.push(Block::Text("To spare the other groups, give a --to-topic that only this one reads.".to_owned()));
    }
    blocks
}

/// For a program, with the reason if it is refused.
pub fn plan_json(plan: &Plan, refusal: Option<String>) -> Value {
    let step = |step: &Step| {
        json!({
            "topic": step.place.topic, "partition": step.place.index(),
            "from": step.from.map(|from| offset_json(plan.numbering, from)), "to": offset_json(plan.numbering, step.to),
            "effect": effect(step), "records": step.cost.records,
        })
    };
    let receiver = |one: &Receiver| json!({"group": one.group, "topic": one.topic, "duplicates": one.is_repeat, "outside_effects": one.effects});
    let (owner, deadline) = match &plan.request.kind {
        Kind::SetAside { owner, deadline } => (Some(owner), Some(instant(*deadline))),
        _ => (None, None),
    };
    json!({
        "kind": plan.request.kind.name(),
        "executed": false,
        "refused": refusal,
        "broker": plan.broker,
        "group": Some(&plan.request.group).filter(|group| !group.is_empty()),
        "reason": plan.request.reason,
        "partitions": plan.steps.iter().map(step).collect::<Vec<_>>(),
        "skipped": cost_json(&plan.skipped()),
        "repeated": cost_json(&plan.repeated()),
        "outside_effects": plan.effects,
        "capture": match plan.keeping {
            Keeping::Needless => "not_needed",
            Keeping::Capture => "required",
            Keeping::Tolerated => "waived_by_policy",
            Keeping::Waived => "waived_by_user",
        },
        "owner": owner,
        "deadline": deadline,
        "to_topic": plan.request.to_topic,
        "published": plan.delivery.as_ref().map(|delivery| cost_json(&delivery.cost)),
        "receivers": plan.delivery.iter().flat_map(|delivery| &delivery.receivers).map(receiver).collect::<Vec<_>>(),
        "notes": notes(plan).collect::<Vec<_>>(),
    })
}
