//! One poll of a database: its streams, then each with its groups, then what those hold and what waits for them.

mod count;
mod info;
mod keys;
mod tally;

use arrears_core::lag::{Snapshot, Unknown};
use arrears_core::time::{Micros, SECOND};
use redis::{Pipeline, Value};

use self::count::Landmarks;
use self::info::{Held, Stream};
use self::keys::Keys;
use super::client::{Client, answer};
use crate::poll::{Seen, gather, hidden};
use crate::{Endpoint, Limits, Selection, Traffic};

pub(crate) const REASONS_FOR_ABSENCE: &[&str] = &[
    "The reader uses XREAD and not XREADGROUP, so Redis keeps no position for it.",
    "The stream's key expired or was deleted, and its groups with it.",
    "The stream is in another database. Name that in the URL, as in redis://HOST/2.",
    "The name is spelled differently, or this is another server.",
];

/// How many streams or groups are asked about in one round trip. Redis serves nobody else meanwhile.
const BATCH: usize = 500;

/// How many of a group's oldest entries in flight are searched for one that keeps failing.
const MOST_HELD: usize = 1_000;

/// Takes snapshots of one database's streams. Groups of one name are one group.
pub struct Poller {
    link: Link,
    pub(crate) selection: Selection,
    limits: Limits,
    keys: Keys,
    landmarks: Landmarks,
    seen: Seen,
}

/// The connection, with a count of its use.
struct Link {
    client: Client,
    traffic: Traffic,
}

impl Link {
    async fn ask(&mut self, commands: &Pipeline) -> Result<Vec<Value>, Unknown> {
        let answers = self.client.read_all(commands).await?;
        self.traffic.requests += answers.len() as u64;
        self.traffic.bytes += answers.iter().map(size).sum::<u64>();
        Ok(answers)
    }

    /// Describes each key, in the same order. It is `None` if it is no stream, or is no longer there.
    async fn describe(&mut self, keys: &[Vec<u8>]) -> Result<Vec<Result<Option<Stream>, Unknown>>, Unknown> {
        let mut streams = Vec::new();
        for keys in keys.chunks(BATCH) {
            let mut commands = redis::pipe();
            commands.cmd("TIME");
            for key in keys {
                // One command shows the stream and its groups at the same instant.
                commands.cmd("XINFO").arg("STREAM").arg(key).arg(&["FULL", "COUNT", "1"]).cmd("PTTL").arg(key);
            }
            let mut answers = self.ask(&commands).await?.into_iter();
            let mut next = || answers.next().unwrap_or_default();
            let time = answer::<(Micros, Micros)>(next());
            let now = time.map_or_else(|_| crate::poll::now(), |(seconds, micros)| seconds * SECOND + micros);
            streams.extend(keys.iter().map(|key| Stream::new(key, next(), answer(next()).ok(), now)));
        }
        Ok(streams)
    }

    /// The oldest entries that each group holds, for every group of every stream in turn.
    async fn held(&mut self, streams: &[Stream]) -> Result<Vec<Result<Vec<Held>, Unknown>>, Unknown> {
        let groups: Vec<_> =
            streams.iter().flat_map(|stream| stream.groups.iter().map(move |group| (stream, group))).collect();
        let mut all = Vec::new();
        for groups in groups.chunks(BATCH) {
            let mut commands = redis::pipe();
            for (stream, group) in groups.iter().filter(|(_, group)| group.held > 0) {
                commands.cmd("XPENDING").arg(&stream.key).arg(&group.name).arg(&["-", "+"]).arg(MOST_HELD);
            }
            let mut answers = self.ask(&commands).await?.into_iter();
            let mut next = || Held::list(answers.next().unwrap_or_default());
            all.extend(groups.iter().map(|(_, group)| if group.held > 0 { next() } else { Ok(Vec::new()) }));
        }
        Ok(all)
    }
}

/// About the bytes that an answer took.
fn size(value: &Value) -> u64 {
    match value {
        Value::BulkString(bytes) => bytes.len() as u64 + 6,
        Value::Array(values) => values.iter().map(size).sum::<u64>() + 4,
        _ => 6,
    }
}

impl Poller {
    pub(crate) fn new(endpoint: &Endpoint, selection: Selection, limits: Limits) -> Self {
        let (traffic, keys, landmarks, seen) = Default::default();
        Self { link: Link { client: Client::new(endpoint), traffic }, selection, limits, keys, landmarks, seen }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.link.traffic
    }

    pub(crate) async fn poll(&mut self) -> Result<Snapshot, Unknown> {
        let (keys, mut blind_spots) = self.keys.find(&mut self.link, &self.selection, self.limits.timeout).await?;
        let mut streams = Vec::new();
        for (key, described) in keys.iter().zip(self.link.describe(&keys).await?) {
            match described {
                Ok(stream) => streams.extend(stream),
                Err(unknown) => blind_spots.push(hidden(&String::from_utf8_lossy(key), &unknown)),
            }
        }
        for stream in &mut streams {
            stream.groups.retain(|group| self.selection.has_group(&String::from_utf8_lossy(&group.name)));
        }
        streams.retain(|stream| !stream.groups.is_empty());
        let held = self.link.held(&streams).await?;
        let backlogs = self.landmarks.count(&mut self.link, &streams, self.limits).await?;
        let groups = streams.iter().flat_map(|stream| stream.groups.iter().map(move |group| (stream, group)));
        let places = groups.zip(held).zip(backlogs);
        let places = places.map(|(((stream, group), held), backlog)| tally::place(stream, group, &held, backlog));
        let mut snapshot = gather("redis_streams", places.collect(), blind_spots);
        self.seen.add_hidden(&mut snapshot, &self.selection);
        self.seen.remember(&snapshot);
        Ok(snapshot)
    }
}
