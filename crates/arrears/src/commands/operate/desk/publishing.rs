//! Publishing a capture, to a dead-letter topic or in a restore.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use arrears_core::ops::{self, Cost, Delivery, Ending, Event, Operation, Plan, Request, Stage};
use indicatif::{ProgressBar, ProgressFinish};

use super::Desk;
use crate::output;
use crate::stores::capture;

/// How much is published between reports to the journal, where the broker cannot say afterwards what it has got.
const CHECKPOINT_BYTES: u64 = 4 << 20;

impl Desk<'_> {
    /// Where the records that `source` skips would go, and who would receive them. `delivered` are there already.
    pub(super) fn delivery(
        &mut self,
        source: &Plan,
        cost: Cost,
        to_topic: Option<&str>,
        delivered: u64,
    ) -> anyhow::Result<Delivery> {
        let names = Delivery::topics(source, to_topic);
        let (topics, readers) = (self.operator.topics(&names)?, self.operator.readers(&names)?);
        let delivery = Delivery::new(source, cost, to_topic, &topics, readers.as_ref(), &self.books.policy)?;
        delivery.require_room(&topics, delivered)?;
        Ok(delivery)
    }

    /// Takes a restore through every stage. It must reach nobody that a `reviewed` plan does not list.
    pub fn restore(&mut self, source: &Operation, request: Request, reviewed: Option<&Plan>) -> anyhow::Result<()> {
        self.require_cluster(&source.plan)?;
        let resumed = self.books.journal.unfinished_restore(source, &request)?.cloned();
        capture::verify(&self.books.state, source)?;
        let (cost, delivered) =
            (source.captured.unwrap_or_default(), resumed.as_ref().map_or(0, |begun| begun.delivered));
        let mut delivery = self.delivery(&source.plan, cost, request.to_topic.as_deref(), delivered)?;
        if let Some(reviewed) = reviewed {
            delivery.require_reviewed(reviewed)?;
        }
        if let Some(Operation { number, plan: Plan { delivery: Some(begun), .. }, .. }) = &resumed {
            output::note(&format!("Operation {number} was interrupted. This publishes the rest."));
            delivery.routes.clone_from(&begun.routes);
            delivery.notes.extend((!self.numbering.is_partitioned()).then(|| {
                format!("The journal shows {delivered} as stored. Up to {} MB of those after them may be too, and then come twice.", (CHECKPOINT_BYTES >> 20) + 1)
            }));
        }
        let mut plan = Plan::restoring(&source.plan, &self.url, self.cluster.clone(), request, delivery);
        let verdict = self.operator.vet(&plan).map(|notes| plan.notes.extend(notes));
        if !self.propose(&plan, verdict)? {
            return Ok(());
        }
        let number = self.books.begin(plan, resumed.as_ref())?;
        let outcome =
            self.publish(number, source.number).and_then(|()| self.books.record(number, Event::Ended(Ending::Done)));
        self.conclude(number, outcome)
    }

    /// Publishes the capture of operation `source` along the routes of operation `number`, from where that left off.
    pub(super) fn publish(&mut self, number: u64, source: u64) -> anyhow::Result<()> {
        let (operation, source) = (self.books.operation(number)?, self.books.operation(source)?);
        if operation.stage >= Stage::Published {
            return Ok(());
        }
        let routes = operation.plan.delivery.iter().flat_map(|delivery| &delivery.routes);
        let routes: BTreeMap<_, _> = routes.map(|route| (&route.from, &route.to)).collect();
        let publication = match &operation.publication {
            Some(publication) => publication.clone(),
            None => {
                let places: BTreeSet<_> = routes.values().map(|&place| place.clone()).collect();
                let publication = self.operator.enlist(&Vec::from_iter(places))?;
                self.books.record(number, Event::Publishing(publication.clone()))?;
                publication
            }
        };
        let total = source.captured.map_or(0, |cost| cost.records);
        let (bar, mut sent, mut unreported_bytes) =
            (ProgressBar::new(total).with_finish(ProgressFinish::AndClear), 0, 0);
        let mut publisher = self.operator.publisher(&publication, operation.publication.is_some())?;
        capture::read(&self.books.state.clone(), &source, |place, batch| {
            sent += batch.messages.len() as u64;
            bar.set_position(sent);
            if sent <= operation.delivered {
                return Ok(());
            }
            publisher.send(routes.get(place).with_context(|| format!("the plan has no route for {place}"))?, batch)?;
            unreported_bytes +=
                batch.messages.iter().map(|message| ops::captured_bytes(message, batch.headers)).sum::<u64>();
            if unreported_bytes >= CHECKPOINT_BYTES && !self.numbering.is_partitioned() {
                publisher.finish()?;
                self.books.record(number, Event::Delivered(sent))?;
                unreported_bytes = 0;
            }
            Ok(())
        })?;
        publisher.finish()?;
        self.books.record(number, Event::Published)
    }
}
