//! The operations that move positions.

use std::collections::BTreeSet;

use anyhow::Context;
use arrears_core::ops::{self, Event, Fate, GroupFacts, Keeping, Operation, Plan, Request, Scene, Stage, Step, Watch};

use super::{Desk, Watching};
use crate::output;
use crate::stores::capture;

impl Desk<'_> {
    /// The group, with the topics as they are now.
    pub fn scene(&mut self, group: GroupFacts, topics: &[&str]) -> anyhow::Result<Scene> {
        Ok(Scene { cluster: self.operator.cluster()?, group, topics: self.operator.topics(topics)? })
    }

    /// The plan for `steps`, with their costs.
    pub fn plan(&mut self, scene: &Scene, request: Request, mut steps: Vec<Step>) -> anyhow::Result<Plan> {
        if let Err(error) = self.measure(scene, &mut steps) {
            // Records that cannot be read may be the very reason for skipping them.
            if !request.no_capture {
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
            plan.delivery = Some(self.delivery(&plan, plan.skipped(), Some(topic))?);
        }
        Ok(plan)
    }

    /// Takes a request through every stage. `draft` plans it, unless an interrupted run of it is there to finish.
    pub fn move_positions(
        &mut self,
        request: Request,
        flags: &Watching,
        topics: impl FnOnce(&GroupFacts) -> BTreeSet<String>,
        draft: impl FnOnce(&mut Self, &Scene, Request) -> anyhow::Result<Plan>,
    ) -> anyhow::Result<()> {
        let group = self.operator.group(&request.group)?;
        let unfinished = self.books.journal.unfinished_move(self.cluster.as_deref(), &group.name).cloned();
        let same = unfinished.as_ref().filter(|operation| operation.plan.request.asks_the_same(&request));
        if let Some(operation) = same.filter(|operation| operation.fate(&group) == Fate::Landed) {
            return self.confirm_landing(operation);
        }
        let length = self.watch_length(&group.name, flags);
        let (watch, group) = match flags.wait_for_stop {
            Some(patience) => self.wait_for_stop(group, length, patience)?,
            None => (Watch::new(&group, length), group),
        };
        let topics = topics(&group);
        let scene = self.scene(group, &topics.iter().map(String::as_str).collect::<Vec<_>>())?;
        let resumed = same.filter(|operation| self.can_resume(operation, &scene));
        let mut plan = match resumed {
            Some(operation) => operation.plan.clone(),
            None => draft(self, &scene, request)?,
        };
        match (resumed, &unfinished) {
            (Some(Operation { number, .. }), _) => {
                output::note(&format!("Operation {number} was interrupted. This finishes it."))
            }
            (None, Some(Operation { number, .. })) => {
                plan.notes.push(format!("This takes the place of operation {number}, which was interrupted."))
            }
            (None, None) => {}
        }
        if resumed.is_none() && scene.group.is_empty && plan.changes_anything() {
            plan.notes.push(watch.limits());
        }
        let room = if resumed.is_some() { Ok(()) } else { self.require_room(&plan) };
        if !self.propose(&plan, ops::require_stopped(&scene.group).map_err(Into::into).and(room))? {
            return Ok(());
        }

        let group = self.sit_out(&watch, &scene.group.name)?;
        if let (None, Some(replaced)) = (resumed, &unfinished) {
            self.books.record(replaced.number, Event::Ended(replaced.settlement(&group)))?;
        }
        let number = self.books.begin(plan, resumed)?;
        let outcome = self.carry_out(number, &watch);
        self.conclude(number, outcome)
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

    fn can_resume(&self, operation: &Operation, scene: &Scene) -> bool {
        operation.fate(&scene.group) == Fate::Pending
            && operation.plan.require_current(scene, true).is_ok()
            && (operation.captured.is_none() || capture::verify(&self.books.state, operation).is_ok())
    }

    fn require_room(&self, plan: &Plan) -> anyhow::Result<()> {
        let folder = self.books.state.path("captures");
        let disk = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
        let disk = disk.context("cannot tell how much room the state folder has")?;
        Ok(ops::require_room(plan, disk.f_bavail.saturating_mul(disk.f_frsize))?)
    }

    fn carry_out(&mut self, number: u64, watch: &Watch) -> anyhow::Result<()> {
        let Operation { plan, stage, captured, .. } = self.books.operation(number)?;
        if plan.keeping == Keeping::Capture && captured.is_none() {
            let cost = self.capture(number)?;
            self.books.record(number, Event::Captured(cost))?;
        }
        if plan.delivery.is_some() && stage < Stage::Published {
            self.publish(number, number)?;
        }
        let group = self.operator.group(&plan.request.group)?;
        let scene = self.scene(group, &plan.topics())?;
        let cleared = watch.clear(&plan, &scene, self.books.operation(number)?.captured.is_some())?;
        self.books.record(number, Event::Moving)?;
        self.operator.commit(&cleared).context("cannot write the position")?;
        let ending = self.read_back(&plan)?;
        self.books.record(number, Event::Ended(ending))
    }
}
