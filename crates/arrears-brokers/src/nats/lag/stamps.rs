//! When the record at each consumer's place was stored. Asking a stream for a record changes no consumer.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arrears_core::lag::Unknown;
use arrears_core::time::Micros;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::Api;
use super::info::{Consumer, Stream};
use crate::Limits;
use crate::nats::client::{Fault, IN_FLIGHT, codes};
use crate::poll::afford;

/// A search in a stream, from a sequence number, for a subject.
type Search = (String, u64, String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    pub(super) sequence: u64,
    pub(super) stored_at: Micros,
}

/// What the searches of the last poll found, so that a place that has not moved is not read again.
#[derive(Default)]
pub(super) struct Stamps(HashMap<Search, Result<Option<Stamp>, Unknown>>);

impl Stamps {
    pub(super) async fn read(&mut self, api: &Api<'_>, consumers: &[(&Stream, Consumer)], limits: Limits) {
        let (mut earlier, mut wanted) = (std::mem::take(&mut self.0), Vec::new());
        for (stream, consumer) in consumers {
            let places = [consumer.waiting_from(), consumer.held_from()].into_iter().flatten();
            for search in places.flat_map(|from| searches(stream, consumer, from)) {
                match earlier.remove(&search) {
                    Some(Ok(Some(stamp))) if still_holds(stream, stamp) => _ = self.0.insert(search, Ok(Some(stamp))),
                    _ => wanted.push(search),
                }
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        wanted.retain(|search| !self.0.contains_key(search));
        let (started, before) = (Instant::now(), api.meter.bytes.load(Relaxed));
        let reads = wanted.into_iter().map(|search| async move {
            let found = match afford(limits, started, api.meter.bytes.load(Relaxed) - before) {
                Ok(()) => find(api, &search).await,
                Err(unknown) => Err(unknown),
            };
            (search, found)
        });
        self.0.extend(stream::iter(reads).buffer_unordered(IN_FLIGHT).collect::<Vec<_>>().await);
    }

    /// A consumer's first record from a place that was read, unless it has gone since it was counted.
    pub(super) fn first(&self, stream: &Stream, consumer: &Consumer, from: u64) -> Result<Option<Stamp>, Unknown> {
        let found = searches(stream, consumer, from).filter_map(|search| self.0.get(&search).cloned());
        Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().min())
    }
}

fn searches<'a>(stream: &'a Stream, consumer: &'a Consumer, from: u64) -> impl Iterator<Item = Search> {
    let from = from.max(stream.state.first_seq);
    consumer.filters().into_iter().map(move |filter| (stream.config.name.clone(), from, filter.to_owned()))
}

/// Whether the record cannot have been deleted, nor the stream made again.
fn still_holds(stream: &Stream, stamp: Stamp) -> bool {
    let is_same_stream = stream.created.is_some_and(|created| created.as_microsecond() <= stamp.stored_at);
    is_same_stream && !stream.state.has_gaps() && stream.state.messages > 0
}

async fn find(api: &Api<'_>, (stream, from, subject): &Search) -> Result<Option<Stamp>, Unknown> {
    #[derive(Deserialize)]
    struct Found {
        message: Stored,
    }
    #[derive(Deserialize)]
    struct Stored {
        seq: u64,
        time: Timestamp,
    }
    api.meter.record_reads.fetch_add(1, Relaxed);
    let body = json!({"seq": from, "next_by_subj": subject}).to_string();
    match api.call(&format!("STREAM.MSG.GET.{stream}"), body).await {
        Ok(Found { message }) => Ok(Some(Stamp { sequence: message.seq, stored_at: message.time.as_microsecond() })),
        Err(Fault { code: Some(codes::NO_MESSAGE), .. }) => Ok(None),
        Err(fault) => Err(fault.unknown),
    }
}
