//! The journal, and how one operation ended.

use arrears_core::ops::{Ending, Journal, Keeping, Kind, Operation, Stage};
use arrears_core::time::Micros;
use arrears_core::words::{duration, excerpt, instant, printable};
use serde_json::{Value, json};

use super::{cost_json, offset_json, plan_json, plan_text, records, size};
use crate::document::{Block, Document};
use crate::terminal::paragraph;

/// A journal at one moment.
pub struct JournalView<'a> {
    /// The journal.
    pub journal: &'a Journal,
    /// The operation that some process is carrying out.
    pub running: Option<u64>,
    /// The time, which decides what is overdue.
    pub now: Micros,
    /// Where an operation's capture is.
    pub locate: &'a dyn Fn(&Operation) -> String,
}

/// What an operation that has not ended is known to have changed.
pub fn stage_text(operation: &Operation) -> &'static str {
    match operation.stage {
        Stage::Moving if operation.plan.removes() && !operation.may_have_moved() => "no record has been removed",
        Stage::Moving if operation.plan.removes() && operation.plan.keeping == Keeping::Capture => {
            "records may have been removed, and all of those are in the capture"
        }
        Stage::Moving if operation.plan.removes() => "records may have been removed",
        Stage::Begun => "nothing has changed",
        Stage::Captured => "the records are captured, and nothing has changed",
        Stage::Publishing => "some records may have been published, and no position has moved",
        Stage::Published => "the records are published, and no position has moved",
        Stage::Moving => "the position may have moved",
    }
}

impl JournalView<'_> {
    fn status(&self, operation: &Operation) -> &'static str {
        match &operation.ending {
            Some(Ending::Done) => "done",
            Some(Ending::Overwritten(_)) => "overwritten",
            Some(Ending::Abandoned) => "abandoned",
            Some(Ending::Unclear) => "unclear",
            None if self.running == Some(operation.number) => "running",
            None if operation.failure.is_some() => "failed",
            None => "interrupted",
        }
    }

    /// What the status leaves unsaid.
    fn detail(&self, operation: &Operation) -> Option<String> {
        match (&operation.ending, &operation.failure) {
            (Some(Ending::Done), _) => None,
            (Some(Ending::Overwritten(all)), _) => {
                Some(all.iter().map(|one| one.describe(operation.plan.numbering)).collect::<Vec<_>>().join("; "))
            }
            (Some(Ending::Abandoned), _) if operation.stage == Stage::Moving => {
                Some("no position had moved".to_owned())
            }
            (Some(Ending::Unclear), _) if !operation.plan.removes() => {
                Some("the group has moved since, and hides whether this moved it".to_owned())
            }
            (_, Some(failure)) => Some(format!("{} ({})", stage_text(operation), printable(failure))),
            (_, None) => Some(stage_text(operation).to_owned()),
        }
    }

    /// Every operation, then those that need a word, then what is set aside.
    pub fn text(&self) -> String {
        let operations = self.journal.operations();
        if operations.is_empty() {
            return "The journal is empty.\n".to_owned();
        }
        let row = |operation: &Operation| {
            let (request, number) = (&operation.plan.request, operation.number.to_string());
            let (who, why) = (excerpt(&operation.user), excerpt(request.reason.as_deref().unwrap_or_default()));
            let status = self.status(operation).to_owned();
            vec![number, instant(operation.at), who, excerpt(&request.group), what(operation), status, why]
        };
        let explain = |operation: &Operation| {
            Some(format!("Operation {} ({}): {}.", operation.number, self.status(operation), self.detail(operation)?))
        };
        let aside = |(operation, owner, deadline): (&Operation, &str, Micros)| {
            let left = duration(deadline.saturating_sub(self.now).saturating_abs());
            let due = if deadline < self.now { format!("OVERDUE by {left}") } else { format!("in {left}") };
            let places: Vec<_> = operation.plan.steps.iter().map(|step| step.place.to_string()).collect();
            vec![
                operation.number.to_string(),
                places.join(" "),
                records(&operation.plan.skipped()),
                excerpt(owner),
                instant(deadline),
                due,
            ]
        };
        let (remarks, aside): (Vec<_>, Vec<_>) =
            (operations.iter().filter_map(explain).collect(), self.journal.set_aside().map(aside).collect());
        let mut document = Document::default();
        document.section(
            "",
            [Block::table(&["#", "when", "who", "group", "what", "status", "why"], operations.iter().map(row), 7)],
        );
        document.section("", (!remarks.is_empty()).then_some(Block::List(remarks)));
        let header = ["#", "partition", "records", "owner", "deadline", "due"];
        document.section("Set aside", (!aside.is_empty()).then(|| Block::table(&header, aside, 6)));
        document.text()
    }

    /// The same, for a program.
    pub fn json(&self) -> Value {
        let aside = |(operation, owner, deadline): (&Operation, &str, Micros)| json!({"operation": operation.number, "owner": owner, "deadline": instant(deadline), "overdue": deadline < self.now});
        json!({
            "operations": self.journal.operations().iter().map(|operation| self.operation_json(operation)).collect::<Vec<_>>(),
            "set_aside": self.journal.set_aside().map(aside).collect::<Vec<_>>(),
        })
    }

    /// One operation, with the plan that was agreed.
    pub fn operation_text(&self, operation: &Operation) -> String {
        let Operation { number, user, at, plan, .. } = operation;
        let detail = self.detail(operation).map(|detail| format!(": {detail}")).unwrap_or_default();
        let mut lines = vec![format!(
            "Operation {number}, by {} at {}. Status: {}{detail}.",
            printable(user),
            instant(*at),
            self.status(operation)
        )];
        lines.extend(plan.request.reason.as_deref().map(|reason| format!("Why: {}", printable(reason))));
        lines.extend(self.capture_text(operation));
        lines.extend(
            self.journal
                .returned_by(operation)
                .map(|later| format!("Operation {} was its {}.", later.number, later.plan.request.kind.name())),
        );
        lines.iter().map(|line| paragraph("", line)).collect::<String>() + "\n" + &plan_text(plan)
    }

    /// The same, for a program.
    pub fn operation_json(&self, operation: &Operation) -> Value {
        let mut value = plan_json(&operation.plan, None);
        let overwritten = match &operation.ending {
            Some(Ending::Overwritten(all)) => all.as_slice(),
            _ => &[],
        };
        let offset = |offset| offset_json(operation.plan.numbering, offset);
        let overwritten = overwritten.iter().map(|one| {
            json!({"topic": one.place.topic, "partition": one.place.index(), "written": offset(one.written), "found": one.found.map(offset)})
        });
        let stage = match operation.stage {
            Stage::Begun => "begun",
            Stage::Captured => "captured",
            Stage::Publishing => "publishing",
            Stage::Published => "published",
            Stage::Moving => "moving",
        };
        for (field, added) in [
            ("executed", json!(true)),
            ("operation", json!(operation.number)),
            ("at", json!(instant(operation.at))),
            ("user", json!(operation.user)),
            ("status", json!(self.status(operation))),
            ("stage", json!(stage)),
            ("detail", json!(self.detail(operation))),
            ("captured", json!(operation.captured.as_ref().map(cost_json))),
            ("capture_file", json!(operation.captured.map(|_| (self.locate)(operation)))),
            ("overwritten", overwritten.collect()),
            ("returned_by", json!(self.journal.returned_by(operation).map(|later| later.number))),
        ] {
            value[field] = added;
        }
        value
    }

    /// How an operation that has just ended went. The error is for a position that was overwritten.
    pub fn outcome_text(&self, operation: &Operation) -> Result<String, String> {
        let number = operation.number;
        if let Some(detail) = self.detail(operation) {
            return Err(format!(
                "operation {number} was overwritten: {detail}. Something else writes this group's position, such as a \
                 reader that assigns itself partitions, or another operator. Stop it and plan again."
            ));
        }
        let mut lines = vec![format!("Done, as operation {number}.")];
        lines.extend(self.capture_text(operation));
        if !operation.plan.steps.is_empty() && !operation.plan.removes() {
            lines.push("The group's readers can be started again.".to_owned());
            lines.push(format!("To take the position back: arrears undo {number}"));
        }
        lines.extend(operation.captured.map(|_| format!("To publish the records again: arrears restore {number}")));
        Ok(lines.join("\n") + "\n")
    }

    fn capture_text(&self, operation: &Operation) -> Option<String> {
        let cost = operation.captured?;
        Some(format!(
            "The capture holds {} ({}): {}",
            records(&cost),
            size(cost.bytes),
            printable(&(self.locate)(operation))
        ))
    }
}

fn what(operation: &Operation) -> String {
    let plan = &operation.plan;
    let mut parts = Vec::new();
    let uncaptured = if matches!(plan.keeping, Keeping::Tolerated | Keeping::Waived) { " uncaptured" } else { "" };
    let skipped = operation.captured.unwrap_or_else(|| plan.skipped());
    let verb = if plan.removes() { "remove" } else { "skip" };
    parts.extend((skipped.records > 0).then(|| format!("{verb} {}{uncaptured}", records(&skipped))));
    parts.extend((plan.repeated().records > 0).then(|| format!("repeat {}", records(&plan.repeated()))));
    parts.extend(plan.delivery.as_ref().map(|delivery| format!("publish {}", records(&delivery.cost))));
    let subject = match plan.request.kind {
        Kind::Undo(number) | Kind::Restore(number) => number.to_string(),
        _ => excerpt(&plan.topics().join(",")),
    };
    format!("{} {subject}{}{}", plan.request.kind.name(), if parts.is_empty() { "" } else { ": " }, parts.join(", "))
}
