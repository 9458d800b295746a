//! One poll of JetStream: the streams, then their consumers, then the time of the record at each one's place.

mod advisories;
mod info;
mod stamps;
mod tally;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrears_core::lag::{Cause, Snapshot, Unknown};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::advisories::Advisories;
use self::info::{Consumer, Stream};
use self::stamps::Stamps;
use super::client::{Client, Fault, IN_FLIGHT, Session, codes, parse};
use crate::poll::{Place, Seen, gather, hidden, literals, now};
use crate::{Endpoint, Limits, Selection, Traffic};

pub(crate) const REASONS_FOR_ABSENCE: &[&str] = &[
    "The consumer was unused for its inactive_threshold, and the server deleted it.",
    "It belongs to another account or JetStream domain.",
    "It is ephemeral and acknowledges nothing, as ordered consumers and watchers are. Those are left out.",
    "The name is spelled differently, or this is another cluster.",
];

/// Takes snapshots of one account's streams. Consumers of one name are one group.
pub struct Poller {
    client: Client,
    pub(crate) selection: Selection,
    limits: Limits,
    stamps: Stamps,
    advisories: Advisories,
    seen: Seen,
    meter: Meter,
}

#[derive(Default)]
struct Meter {
    requests: AtomicU64,
    record_reads: AtomicU64,
    bytes: AtomicU64,
}

/// JetStream's API, with a count of its use.
struct Api<'a> {
    session: Session,
    meter: &'a Meter,
}

/// Part of a list of streams or of consumers.
#[derive(Deserialize)]
struct Page<T> {
    total: usize,
    #[serde(alias = "streams", alias = "consumers")]
    items: Option<Vec<T>>,
    /// Those whose servers did not answer.
    missing: Option<Vec<String>>,
}

impl Api<'_> {
    async fn call<T: DeserializeOwned>(&self, call: &str, body: String) -> Result<T, Fault> {
        self.meter.requests.fetch_add(1, Relaxed);
        let request = async_nats::Request::new().payload(body.into());
        let answer = self.session.request(&self.session.subject(call), request).await?;
        self.meter.bytes.fetch_add(answer.payload.len() as u64, Relaxed);
        parse(&answer.payload)
    }

    /// All of a list, and why some of it is missing.
    async fn list<T: DeserializeOwned>(&self, call: &str) -> Result<(Vec<T>, Option<Unknown>), Fault> {
        let (mut all, mut missing) = (Vec::new(), Vec::new());
        loop {
            let offset = all.len() + missing.len();
            let page: Page<T> = self.call(call, format!(r#"{{"offset":{offset}}}"#)).await?;
            all.extend(page.items.into_iter().flatten());
            missing.extend(page.missing.into_iter().flatten());
            if !(offset + 1..page.total).contains(&(all.len() + missing.len())) {
                let reason =
                    |name| format!("no server answered for {} of those listed, such as '{name}'", missing.len());
                return Ok((all, missing.first().map(|name| Unknown::new(Cause::Unreachable, reason(name)))));
            }
        }
    }
}

impl Poller {
    pub(crate) fn new(endpoint: &Endpoint, selection: Selection, limits: Limits) -> Self {
        let (stamps, advisories, seen, meter) = Default::default();
        Self { client: Client::new(endpoint), selection, limits, stamps, advisories, seen, meter }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        let [requests, record_reads, bytes] =
            [&self.meter.requests, &self.meter.record_reads, &self.meter.bytes].map(|count| count.load(Relaxed));
        Traffic { requests, record_reads, bytes }
    }

    pub(crate) async fn poll(&mut self) -> Result<Snapshot, Unknown> {
        let api = Api { session: self.client.session().await?, meter: &self.meter };
        // Streams come first. Read later, a start that has moved on would seem to have overtaken its consumers.
        let (streams, missing) = streams(&api, &self.selection).await?;
        let mut blind_spots = Vec::from_iter(missing);
        let consumers = consumers(&api, &streams, &self.selection, &mut blind_spots).await;
        self.advisories.follow(&api.session, &consumers).await;
        self.stamps.read(&api, &consumers, self.limits).await;
        let now = now();
        let places = consumers.iter().map(|(stream, consumer)| Place {
            group: consumer.name.as_str().into(),
            cursor: tally::cursor(stream, consumer, &self.stamps, self.advisories.of(stream, consumer), now),
            members: None,
        });
        let mut snapshot = gather("jetstream", places.collect(), blind_spots);
        self.seen.add_hidden(&mut snapshot, &self.selection);
        self.seen.remember(&snapshot);
        Ok(snapshot)
    }
}

async fn streams(api: &Api<'_>, selection: &Selection) -> Result<(Vec<Stream>, Option<Unknown>), Unknown> {
    // Anything else cannot be a stream's name, and would change the meaning of the request's subject.
    let is_plain = |name: &&str| !name.contains(|one: char| one.is_whitespace() || ".>".contains(one));
    let Some(names) = literals(&selection.topics) else {
        let (mut streams, missing) = api.list::<Stream>("STREAM.LIST").await?;
        streams.retain(|stream| selection.has_topic(&stream.config.name));
        return Ok((streams, missing));
    };
    let mut streams = Vec::new();
    for name in names.into_iter().filter(is_plain) {
        match api.call(&format!("STREAM.INFO.{name}"), String::new()).await {
            Err(Fault { code: Some(codes::NO_STREAM), .. }) => {}
            answer => streams.push(answer?),
        }
    }
    Ok((streams, None))
}

async fn consumers<'a>(
    api: &Api<'_>,
    streams: &'a [Stream],
    selection: &Selection,
    blind_spots: &mut Vec<Unknown>,
) -> Vec<(&'a Stream, Consumer)> {
    let asked = streams.iter().filter(|stream| stream.state.consumer_count > 0).map(|stream| async move {
        (stream, api.list::<Consumer>(&format!("CONSUMER.LIST.{}", stream.config.name)).await)
    });
    let (mut answers, mut all) = (stream::iter(asked).buffer_unordered(IN_FLIGHT), Vec::new());
    while let Some((stream, answer)) = answers.next().await {
        match answer {
            Ok((consumers, missing)) => {
                let chosen = consumers.into_iter().filter(|one| selection.has_group(&one.name) && !one.is_watcher());
                all.extend(chosen.map(|consumer| (stream, consumer)));
                blind_spots.extend(missing.map(|unknown| hidden(&stream.config.name, &unknown)));
            }
            Err(Fault { code: Some(codes::NO_STREAM), .. }) => {}
            Err(Fault { code, unknown }) => {
                blind_spots.push(hidden(&stream.config.name, &unknown));
                // Each further hundred would wait out the timeout again.
                if code.is_none() && unknown.cause == Cause::Unreachable {
                    break;
                }
            }
        }
    }
    all
}
