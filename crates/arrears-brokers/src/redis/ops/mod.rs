//! Operations on Redis Streams.

mod change;
mod facts;
mod hazards;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use arrears_core::message::{Messages, RawBatch, RawBatches};
use arrears_core::ops::{
    Cleared, Cost, GroupFacts, Hazard, Id, Kind, Numbering, Place, Plan, Publication, Settings, Tally, TopicFacts,
};
use arrears_core::time::{MILLISECOND, Micros};
use arrears_core::words::{counted, printable};
use facts::{Pages, Stream};
use tokio::runtime::Runtime;

use super::client::Client;
use crate::{Endpoint, Operator, Publisher, parcel};

/// How many entries show the size of a whole stream's.
const SAMPLE: u64 = 1000;

pub struct Redis {
    endpoint: Endpoint,
    client: Client,
    runtime: Runtime,
}

impl Redis {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        Ok(Self { endpoint: endpoint.clone(), client: Client::new(endpoint), runtime: parcel::runtime()? })
    }

    fn stream(&mut self, key: &str) -> Result<Stream> {
        self.runtime.block_on(Stream::read(&mut self.client, key))
    }

    fn pending(&mut self, key: &str, group: &str, stretch: &Range<i64>) -> Result<Vec<(i64, String, u64)>> {
        self.runtime.block_on(facts::pending(&mut self.client, key, group, stretch))
    }
}

impl Operator for Redis {
    fn numbering(&self) -> Numbering {
        Numbering::Ids
    }

    fn cluster(&mut self) -> Result<Option<String>> {
        Ok(parcel::site(&self.endpoint))
    }

    /// Redis lists names and not connections, so only the watch can tell whether anyone reads.
    fn group(&mut self, name: &str, stream: Option<&str>) -> Result<GroupFacts> {
        let key = stream.context("name the stream")?;
        let positions = [(self.numbering().place(key, 0), self.stream(key)?.group(name)?.position())].into();
        let at = jiff::Timestamp::now().as_microsecond();
        Ok(GroupFacts { name: name.to_owned(), at, is_empty: true, positions, ..GroupFacts::default() })
    }

    fn topics(&mut self, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>> {
        parcel::each_topic(names, |key| {
            let stream = self.stream(key)?;
            let readers = stream.groups.iter().map(|group| (group.name.clone(), group.position())).collect();
            Ok(TopicFacts { id: None, logs: vec![Ok(stream.log)], settings: Some(Settings::default()), readers })
        })
    }

    fn hazards(&mut self, readers: &[(String, String)]) -> Result<Vec<Hazard>> {
        self.runtime.block_on(hazards::find(&mut self.client, readers))
    }

    fn offsets_at(&mut self, places: &[Place], time: Micros) -> Result<Vec<Option<i64>>> {
        let milliseconds = time.max(0).unsigned_abs().div_ceil(MILLISECOND.unsigned_abs());
        Ok(vec![Id(milliseconds, 0).offset(); places.len()])
    }

    /// Ids count nothing, so a stretch is read whole. A long one from the stream's start is the rest of its length.
    fn price(&mut self, key: &str, group: &str, stretch: Range<i64>) -> Result<Option<Cost>> {
        let (stream, mut tally) = (self.stream(key)?, Tally::default());
        let is_most = stretch.start <= stream.log.start && (group.is_empty() || stretch.end == stream.log.end);
        let mut pages = Pages::new(key, stretch.clone());
        while let Some(page) = self.runtime.block_on(pages.next(&mut self.client))? {
            let count = &mut |batch: Messages<'_>| {
                tally.add(batch);
                true
            };
            page.unpack(true, count).map_err(anyhow::Error::msg)?;
            if is_most && (SAMPLE..stream.length).contains(&tally.seen.records) {
                let later = self.runtime.block_on(facts::count(&mut self.client, key, stretch.end..stream.log.end))?;
                tally.offsets = tally.seen.records;
                let stamps = Id::at(stream.log.start).time().zip(Id::at(stretch.end - 1).time());
                return Ok(Some(Cost { stamps, ..tally.cost(stream.length.saturating_sub(later), true, 0) }));
            }
        }
        Ok(Some(tally.seen))
    }

    fn held(&mut self, key: &str, group: &str) -> Result<Option<Vec<(i64, u64)>>> {
        let mut held = self.pending(key, group, &(0..i64::MAX))?;
        held.sort_by_key(|(_, _, deliveries)| Reverse(*deliveries));
        Ok(Some(held.into_iter().map(|(offset, _, deliveries)| (offset, deliveries)).collect()))
    }

    fn read(&mut self, key: &str, _: &str, mut stretches: Vec<Range<i64>>, _: bool) -> Result<RawBatches> {
        let (mut client, mut pages) =
            (Client::new(&self.endpoint), Pages::new(key, stretches.pop().unwrap_or_default()));
        Ok(parcel::stream(&self.runtime, async move |chute| {
            while let Some(page) = pages.next(&mut client).await? {
                if !chute.put(page).await {
                    break;
                }
            }
            Ok(())
        }))
    }

    fn vet(&mut self, plan: &Plan) -> Result<Vec<String>> {
        let mut notes = Vec::from_iter(plan.delivery.as_ref().map(|_| {
            "Each entry keeps its fields, and gets a new id, since Redis takes none older than its last.".to_owned()
        }));
        let [step] = plan.steps.as_slice() else { return Ok(notes) };
        let (stream, name) = (self.stream(&step.place.topic)?, &plan.request.group);
        match plan.request.kind {
            Kind::Purge => notes.push(format!(
                "That is the whole stream, read or not, for its {}. Entries that their members hold go too.",
                counted(stream.groups.len() as u64, "group")
            )),
            Kind::SetAside { .. } | Kind::Discard => {
                let (_, owner, deliveries) = self.pending(&step.place.topic, name, &step.crossed)?.pop().context(
                    "refused: no member of the group holds that entry, so it is either done or not yet delivered, and \
                     blocks nothing. Leave out --offset to see those that are held, or skip ahead with `arrears move`",
                )?;
                notes.push(format!(
                    "{} holds it, and it has been delivered {}. It is acknowledged for this group alone, and stays in \
                     the stream for the others.",
                    printable(&owner),
                    counted(deliveries, "time")
                ));
            }
            _ => notes.extend(Some(stream.group(name)?.pending).filter(|pending| *pending > 0).map(|pending| {
                format!(
                    "Members hold {}. A move leaves those with them, to be acknowledged or claimed.",
                    counted(pending, "record")
                )
            })),
        }
        Ok(notes)
    }

    fn publisher(&mut self, _: &Publication, _: bool) -> Result<Box<dyn Publisher + '_>> {
        Ok(Box::new(self))
    }

    fn commit(&mut self, cleared: &Cleared<'_>) -> Result<()> {
        let client = &mut self.client;
        cleared.steps().try_for_each(|step| match cleared.plan().request.kind {
            Kind::Purge => self.runtime.block_on(change::trim(client, &step.place.topic, step.to)),
            Kind::SetAside { .. } | Kind::Discard => {
                self.runtime.block_on(change::release(client, &step.place.topic, cleared.group(), &step.crossed))
            }
            _ => self.runtime.block_on(change::move_group(client, cleared.group(), step)),
        })
    }
}
