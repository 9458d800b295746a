//! `arrears apply`

use std::path::PathBuf;

use anyhow::ensure;
use arrears_core::ops::{self, Keeping, Kind, Request, Step};

use super::desk::{Books, Desk, Execution, Watching, digest};
use crate::stores::saved_plan;

#[derive(clap::Args)]
pub struct Args {
    /// A plan that was saved with --save
    plan: PathBuf,

    /// The cluster's URL, if it has changed since
    #[arg(long, value_name = "URL")]
    broker: Option<String>,

    #[command(flatten)]
    watching: Watching,

    #[command(flatten)]
    execution: Execution,
}

/// A file can be edited, so only its targets are taken on trust. Costs and guards are worked out afresh.
pub fn run(args: &Args) -> anyhow::Result<()> {
    let saved = saved_plan::read(&args.plan)?;
    let mut desk = Desk::new(Books::open(&args.execution)?, args.broker.as_ref().unwrap_or(&saved.broker))?;
    desk.require_cluster(&saved)?;
    let request = Request {
        reason: args.execution.reason.clone().or(saved.request.reason.clone()),
        wording: format!("{} (saved plan {})", saved.request.wording, digest(&saved)?),
        ..saved.request.clone()
    };
    if let Kind::Restore(number) = request.kind {
        let source = desk.books.journal.to_restore(Some(number))?.clone();
        return desk.restore(&source, request, Some(&saved));
    }
    ensure!(
        saved.steps.is_sorted_by(|one, next| one.place < next.place),
        "the plan's partitions are repeated or out of order"
    );
    let topics = |_: &_| saved.topics().into_iter().map(str::to_owned).collect();
    desk.change(request, Some(&args.watching), topics, |desk, scene, request| {
        saved.require_current(scene, false)?;
        if let Kind::Undo(number) = request.kind {
            let is_ours = desk.books.journal.get(number).is_ok_and(|undone| {
                let is_reversed = |step: &Step| undone.plan.steps.iter().any(|done| done.place == step.place);
                undone.plan.request.group == request.group && saved.steps.iter().all(is_reversed)
            });
            ensure!(is_ours, "refused: this plan undoes an operation of another journal. Give its --state-dir");
        }
        let afresh = |step: &Step| match saved.removes() {
            true => ops::step_removing(scene, &request.kind, step.place.clone(), step.to),
            false => Step::new(scene, step.place.clone(), step.to),
        };
        let steps = saved.steps.iter().map(afresh).collect::<Result<_, _>>()?;
        let mut plan = desk.plan(scene, request, steps)?;
        // A capture that was reviewed is made, whatever the policy has come to tolerate.
        if (saved.keeping, plan.keeping) == (Keeping::Capture, Keeping::Tolerated) {
            plan.keeping = Keeping::Capture;
        }
        Ok(plan)
    })
}
