//! The operations that move positions or remove records.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use arrears_core::ops::{
    self, Ending, Event, Fate, GroupFacts, Keeping, Operation, Plan, Request, Scene, Stage, Step, Watch,
};

use super::{Desk, Watching};
use crate::output;
use crate::stores::capture;

impl Desk<'_> {
    /// The group, with the topics as they are now.
    pub fn scene(&mut self, group: GroupFacts, topics: &[&str]) -> anyhow::Result<Scene> {
        Ok(Scene {
            cluster: self.operator.cluster()?,
            numbering: self.numbering,
            group,
            topics: self.operator.topics(topics)?,
        })
    }

    /// The plan for `steps`, with their costs.
    pub fn plan(&mut self, scene: &Scene, request: Request, mut steps: Vec<Step>) -> anyhow::Result<Plan> {
        if let Err(error) = self.measure(scene, &mut steps) {
            // Records that cannot be read may be the very reason for skipping them.
            if !request.no_capture || !self.numbering.is_partitioned() {
                return Err(error);
            }
            output::note(&format!("Only offsets are counted: {error:#}"));
        }
        self.plan_measured(scene, request, steps)
    }

    /// The plan for `steps` whose costs are known.
    pub fn plan_measured(&mut self, scene: &Scene, request: Request, steps: Vec<Step>) -> anyhow::Result<Plan> {
        let mut plan = Plan::new(&self.url, request, steps, scene, &self.books.policy)?;
        if let (Some(topic), Keeping::Capture) = (&plan.request.to_topic, plan.keeping) {
            plan.delivery = Some(self.delivery(&plan, plan.skipped(), Some(topic), 0)?);
        }
        Ok(plan)
    }

    /// Takes a request through every stage. `draft` plans it, unless an interrupted run of it is there to finish.
    pub fn change(
        &mut self,
        request: Request,
        watching: Option<&Watching>,
        topics: impl Fn(&GroupFacts) -> BTreeSet<String>,
        draft: impl FnOnce(&mut Self, &Scene, Request) -> anyhow::Result<Plan>,
    ) -> anyhow::Result<()> {
        self.numbering.require_possible(&request.kind)?;
        if !self.numbering.is_partitioned() {
            let mut named = topics(&GroupFacts::default());
            ensure!(named.len() == 1, "name one queue or stream, with --topic");
            self.stream = named.pop_first();
        }
        let unfinished = self.unfinished(&request)?;
        let group = self.group(&request.group)?;
        let same = unfinished.as_ref().filter(|operation| operation.plan.request.asks_the_same(&request));
        if let Some(operation) = same.filter(|operation| operation.fate(&group) == Fate::Landed) {
            return self.confirm_landing(operation);
        }
        let (watch, group) = match watching.filter(|_| !self.numbering.removes(&request.kind)) {
            Some(flags) => self.start_watch(group, flags).map(|(watch, group)| (Some(watch), group))?,
            None => (None, group),
        };
        let topics = topics(&group);
        let scene = self.scene(group, &topics.iter().map(String::as_str).collect::<Vec<_>>())?;
        let resumed = same.filter(|operation| self.can_resume(operation, &scene));
        let (plan, verdict) = match resumed {
            Some(operation) => {
                output::note(&format!("Operation {} was interrupted. This finishes it.", operation.number));
                (operation.plan.clone(), Ok(()))
            }
            None => {
                let mut plan = draft(self, &scene, request)?;
                let verdict =
                    self.review(&mut plan, unfinished.as_ref(), watch.as_ref().filter(|_| scene.group.is_empty));
                (plan, verdict)
            }
        };
        let is_stopped = watch.as_ref().map_or(Ok(()), |_| ops::require_stopped(&scene.group));
        if !self.propose(&plan, is_stopped.map_err(Into::into).and(verdict))? {
            return Ok(());
        }

        let group = watch.as_ref().map_or(Ok(scene.group.clone()), |watch| self.sit_out(watch, &scene.group.name))?;
        if let (None, Some(replaced)) = (resumed, &unfinished) {
            self.books.record(replaced.number, Event::Ended(replaced.settlement(&group)))?;
        }
        let number = self.books.begin(plan, resumed)?;
        let outcome = self.carry_out(number, watch.as_ref());
        self.conclude(number, outcome)
    }

    /// The interrupted operation that `request` finishes or replaces.
    fn unfinished(&mut self, request: &Request) -> anyhow::Result<Option<Operation>> {
        let (journal, cluster) = (&self.books.journal, self.cluster.as_deref());
        if self.numbering.removes(&request.kind) {
            return Ok(journal.unfinished_removal(cluster, request).cloned());
        }
        let Some(operation) = journal.unfinished_move(cluster, &request.group, self.stream.as_deref()) else {
            return Ok(None);
        };
        if operation.stage == Stage::Moving && operation.plan.definition.is_some() {
            match self.books.flags.execute && operation.plan.request.asks_the_same(request) {
                true => self.operator.revive(&operation.plan)?,
                false => output::note(&format!(
                    "Operation {} was interrupted while it made this group again. If the group is missing, run that \
                     command again with --execute.",
                    operation.number
                )),
            }
        }
        Ok(Some(operation.clone()))
    }

    /// Adds to a new plan what else the user must know, and says whether the broker and the disk allow it.
    fn review(&mut self, plan: &mut Plan, replaced: Option<&Operation>, watch: Option<&Watch>) -> anyhow::Result<()> {
        if let Some(Operation { number, .. }) = replaced {
            plan.notes.push(format!("This takes the place of operation {number}, which was interrupted."));
        }
        if plan.changes_anything() {
            let notes = self.operator.vet(plan)?;
            plan.notes.extend(notes.into_iter().chain(watch.map(Watch::limits)));
        }
        self.require_room(plan)
    }

    /// Finishes an operation that was interrupted after it had written every position.
    fn confirm_landing(&mut self, operation: &Operation) -> anyhow::Result<()> {
        let number = operation.number;
        output::note(&format!(
            "Operation {number} was interrupted after it had moved the position, so nothing moves again."
        ));
        if !self.books.flags.execute {
            output::note("Add --execute to read it back and record it as done.");
            return Ok(());
        }
        let outcome =
            self.read_back(&operation.plan).and_then(|ending| self.books.record(number, Event::Ended(ending)));
        self.conclude(number, outcome)
    }

    fn can_resume(&mut self, operation: &Operation, scene: &Scene) -> bool {
        // Without a capture, nothing says how much of a queue has been taken.
        let is_countable = !operation.plan.consumes() || operation.plan.keeping == Keeping::Capture;
        is_countable
            && operation.fate(&scene.group) == Fate::Pending
            && !(operation.plan.removes() && self.books.journal.is_being_restored(operation))
            && (operation.stage == Stage::Moving || self.operator.vet(&operation.plan).is_ok())
            && operation.plan.require_current(scene, true).is_ok()
            && (operation.captured.is_none() || capture::verify(&self.books.state, operation).is_ok())
    }

    fn require_room(&self, plan: &Plan) -> anyhow::Result<()> {
        let folder = self.books.state.path("captures");
        let disk = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        let disk = disk.context("cannot tell how much room the state folder has")?;
        Ok(ops::require_room(plan, disk.f_bavail.saturating_mul(disk.f_frsize))?)
    }

    fn carry_out(&mut self, number: u64, watch: Option<&Watch>) -> anyhow::Result<()> {
        let Operation { plan, stage, captured, .. } = self.books.operation(number)?;
        if plan.keeping == Keeping::Capture && captured.is_none() && !plan.consumes() {
            let cost = self.capture(number)?;
            self.books.record(number, Event::Captured(cost))?;
        }
        if plan.delivery.is_some() && stage < Stage::Published {
            self.publish(number, number)?;
        }
        let group = self.group(&plan.request.group)?;
        let (scene, is_captured) =
            (self.scene(group, &plan.topics())?, self.books.operation(number)?.captured.is_some());
        let cleared = match watch {
            Some(watch) => watch.clear(&plan, &scene, is_captured)?,
            None => plan.clear_removal(&scene, is_captured)?,
        };
        // Once a record may be gone, the broker would object that it is.
        if stage < Stage::Moving || plan.consumes() || !plan.removes() {
            self.operator.vet(&plan)?;
        }
        self.books.record(number, Event::Moving)?;
        let ending = if plan.consumes() {
            self.take(number, &cleared).map(|()| Ending::Done)?
        } else if plan.removes() {
            self.operator.commit(&cleared).context("cannot remove the records").map(|()| Ending::Done)?
        } else {
            self.operator.commit(&cleared).context("cannot write the position")?;
            self.read_back(&plan)?
        };
        self.books.record(number, Event::Ended(ending))
    }
}
