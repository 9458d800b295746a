//! Operations on RabbitMQ. Planning one never takes a delivery.

mod facts;
mod hazards;
mod link;
mod properties;
mod publish;
mod take;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use arrears_core::lag::Log;
use arrears_core::ops::{Cleared, Cost, Hazard, Numbering, Plan, Publication, Settings, TopicFacts};
use arrears_core::words::{counted, printable};
use facts::{Overview, Queue};
use lapin::types::ShortString;
use link::Link;
use tokio::runtime::Runtime;

use super::client::{Client, segment};
use crate::parcel::{self, FIRST_PAGE};
use crate::{Endpoint, Operator, Publisher, Taker};

/// A guess at what a record takes in a capture besides its body.
const OVERHEAD_BYTES: u64 = 150;

pub struct RabbitMq {
    client: Client,
    runtime: Runtime,
}

impl RabbitMq {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        Ok(Self { client: Client::new(endpoint), runtime: parcel::runtime()? })
    }

    async fn queue(&self, name: &str) -> Result<Queue> {
        let (vhost, shown) = (self.client.vhost(), printable(name));
        let queue = self.client.get::<Queue>(&format!("queues/{}/{}", segment(vhost), segment(name))).await;
        let queue = queue?.filter(|queue| queue.name == name).with_context(|| {
            format!(
                "refused: there is no queue '{shown}' in virtual host '{}'. `arrears lag` lists them",
                printable(vhost)
            )
        })?;
        ensure!(!queue.exclusive, "refused: queue '{shown}' is exclusive to the connection that declared it");
        Ok(queue)
    }

    /// The queue, with how many records are ready and how many consumers it has.
    async fn counted(&self, name: &str) -> Result<(Queue, u64, u64)> {
        let queue = self.queue(name).await?;
        // Asking over AMQP is exact, but counts as a use of the queue, which would put its expiry off.
        if let (Some(_), Some(ready), Some(consumers)) =
            (queue.settings().limit("expires"), queue.messages_ready, queue.consumers)
        {
            return Ok((queue, ready, consumers));
        }
        let link = Link::open(&self.client).await?;
        let (ready, consumers) = link.count(name).await?;
        link.close().await?;
        Ok((queue, ready, consumers))
    }

    async fn vet_purge(&self, name: &str) -> Result<Vec<String>> {
        let ((queue, _, consumers), mut notes) = (self.counted(name).await?, Vec::new());
        let version = self.client.get::<Overview>("overview").await?.unwrap_or_default().major_version();
        ensure!(
            consumers == 0 || queue.settings().get("single-active-consumer").is_none_or(|is_single| is_single == false),
            "refused: the queue has a single active consumer, so nobody else is handed its records. Stop its consumers first"
        );
        ensure!(
            queue.delivery_limit(version) != Some(0),
            "refused: the queue's delivery-limit is 0, so an interruption would drop the records being taken. Raise it first"
        );
        notes.push("They are taken from the head of the queue, and do not go to its dead-letter exchange.".to_owned());
        notes.extend((consumers > 0).then(|| {
            format!(
                "The queue has {}. What they hold is out of reach, and comes back if they stop. For each record that \
                 they take meanwhile, a newer one may be purged, and captured, in its place.",
                counted(consumers, "consumer")
            )
        }));
        notes.extend(queue.delivery_limit(version).map(|limit| {
            format!(
                "If the purge is interrupted, the records being taken go back, which counts towards the queue's \
                 delivery-limit of {limit}. The broker drops or dead-letters any that had reached it."
            )
        }));
        Ok(notes)
    }
}

impl Operator for RabbitMq {
    fn numbering(&self) -> Numbering {
        Numbering::Turns
    }

    fn cluster(&mut self) -> Result<Option<String>> {
        Ok(parcel::site(&self.client.endpoint))
    }

    fn topics(&mut self, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>> {
        parcel::each_topic(names, |name| {
            let (queue, ready, _) = self.runtime.block_on(self.counted(name))?;
            let (end, room) =
                (ready.try_into()?, queue.settings().limit("max-length").map(|limit| limit.saturating_sub(ready)));
            let (log, settings) =
                (Log { start: 0, stable: end, end, dense: true }, Settings { room, ..Settings::default() });
            Ok(TopicFacts {
                id: None,
                logs: vec![Ok(log)],
                settings: Some(settings),
                readers: [(queue.name, 0)].into(),
            })
        })
    }

    fn hazards(&mut self, readers: &[(String, String)]) -> Result<Vec<Hazard>> {
        self.runtime.block_on(hazards::find(&self.client, readers))
    }

    fn price(&mut self, name: &str, _: &str, stretch: Range<i64>) -> Result<Option<Cost>> {
        let (queue, records) = (self.runtime.block_on(self.queue(name))?, stretch.end.abs_diff(stretch.start));
        ensure!(
            queue.kind != "stream",
            "refused: this is a stream queue, from which reading removes nothing. Move its consumers' offsets, or shorten its retention"
        );
        let each =
            queue.message_bytes_ready.zip(queue.messages_ready).and_then(|(bytes, count)| bytes.checked_div(count));
        let bytes = records.saturating_mul(each.unwrap_or(0) + OVERHEAD_BYTES);
        let is_bound = queue.consumers > Some(0) || queue.settings().limit("expires").is_some();
        Ok(Some(Cost { records, is_bound, is_sampled: true, bytes, stamps: None }))
    }

    fn vet(&mut self, plan: &Plan) -> Result<Vec<String>> {
        match plan.steps.as_slice() {
            [step] => self.runtime.block_on(self.vet_purge(&step.place.topic)),
            _ => Ok(vec![properties::NOTE.to_owned()]),
        }
    }

    fn publisher(&mut self, _: &Publication, _: bool) -> Result<Box<dyn Publisher + '_>> {
        Ok(Box::new(self.runtime.block_on(publish::Producer::new(self))?))
    }

    fn taker(&mut self, cleared: &Cleared<'_>, taken: u64) -> Result<Box<dyn Taker + '_>> {
        let step = cleared.steps().next().context("the plan names no queue")?;
        let queue = self.runtime.block_on(self.queue(&step.place.topic))?;
        Ok(Box::new(take::Batches {
            runtime: &self.runtime,
            link: self.runtime.block_on(Link::open(&self.client))?,
            queue: ShortString::try_new(queue.name)?,
            avoids_consuming: queue.auto_delete,
            left: taken.try_into()?..step.to,
            size: FIRST_PAGE,
            last_tag: 0,
        }))
    }
}
