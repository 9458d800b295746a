//! What the operators of queue brokers share: records that own their bytes, and how many to ask for at once.

use std::collections::BTreeMap;

use arrears_core::message::{Header, Message, Messages, RawBatch, RawBatches};
use arrears_core::ops::TopicFacts;
use arrears_core::time::Micros;
use bytes::Bytes;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use crate::Endpoint;

/// The size that a page of records should come to.
const PAGE_BYTES: usize = 8 << 20;
/// The first page, which shows how large the records are.
pub(crate) const FIRST_PAGE: usize = 16;

/// One record.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) offset: i64,
    pub(crate) stamp: Option<Micros>,
    pub(crate) key: Option<Bytes>,
    pub(crate) payload: Option<Bytes>,
    pub(crate) headers: Vec<(Bytes, Bytes)>,
}

/// Consecutive records.
#[derive(Default)]
pub(crate) struct Parcel {
    pub(crate) records: Vec<Record>,
    /// How many offsets they cover.
    pub(crate) offsets: u64,
}

impl Parcel {
    /// How many records to ask for after these, up to `most`.
    pub(crate) fn next_page(&self, most: usize) -> usize {
        let headers =
            |record: &Record| record.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        let bytes: usize =
            self.records.iter().map(|record| record.payload.as_ref().map_or(0, Bytes::len) + headers(record)).sum();
        let count = self.records.len().max(1);
        (PAGE_BYTES / (bytes / count).max(1)).min(8 * count).clamp(1, most)
    }
}

impl RawBatch for Parcel {
    fn partition(&self) -> u32 {
        0
    }

    fn offsets(&self) -> u64 {
        self.offsets
    }

    fn unpack(&self, _: bool, visit: &mut dyn FnMut(Messages<'_>) -> bool) -> Result<(), String> {
        let (mut messages, mut headers) = (Vec::with_capacity(self.records.len()), Vec::<Header<'_>>::new());
        for Record { offset, stamp, key, payload, headers: own } in &self.records {
            let first = headers.len();
            headers.extend(own.iter().map(|(name, value)| (&name[..], Some(&value[..]))));
            let (key, payload) = (key.as_deref(), payload.as_deref());
            messages.push(Message { offset: *offset, stamp: *stamp, key, payload, headers: first..headers.len() });
        }
        visit(Messages { receipt: None, messages: &messages, headers: &headers });
        Ok(())
    }
}

/// Where a task that reads puts its parcels.
pub(crate) struct Chute(mpsc::Sender<Result<Box<dyn RawBatch>, String>>);

impl Chute {
    /// Waits for room, and says whether more are wanted.
    pub(crate) async fn put(&self, parcel: Parcel) -> bool {
        self.0.send(Ok(Box::new(parcel))).await.is_ok()
    }
}

/// Runs `read` beside the caller, so that fetching overlaps with what is done to the records.
pub(crate) fn stream<F>(runtime: &Runtime, read: impl FnOnce(Chute) -> F) -> RawBatches
where
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(1);
    let reading = read(Chute(sender.clone()));
    runtime.spawn(async move {
        if let Err(error) = reading.await {
            // With nobody left to read it, the failure does not matter.
            let _ = sender.send(Err(format!("{error:#}"))).await;
        }
    });
    Box::new(std::iter::from_fn(move || receiver.blocking_recv()))
}

/// A runtime with a thread of its own, which keeps connections alive while the user thinks at the prompt.
pub(crate) fn runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

/// What stands for the id of a cluster that has no lasting one.
pub(crate) fn site(endpoint: &Endpoint) -> Option<String> {
    Some(endpoint.address.sites().join(","))
}

/// Describes each of the named topics.
pub(crate) fn each_topic(
    names: &[&str],
    mut describe: impl FnMut(&str) -> anyhow::Result<TopicFacts>,
) -> anyhow::Result<BTreeMap<String, TopicFacts>> {
    names.iter().map(|&name| Ok((name.to_owned(), describe(name)?))).collect()
}

/// Counts `bytes` against what a topic has left, if it has such a limit.
pub(crate) fn spend(room_bytes: &mut Option<u64>, bytes: u64) -> anyhow::Result<()> {
    let left = room_bytes.map(|room| room.checked_sub(bytes));
    anyhow::ensure!(
        left != Some(None),
        "it has reached its limit of bytes, past which the broker refuses records or drops unread ones"
    );
    *room_bytes = left.flatten();
    Ok(())
}
