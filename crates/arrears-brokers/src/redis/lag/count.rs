//! Counting what waits for each group. Redis's own `lag` is unset or wrong after a trim, a delete or a move.
//!
//! So the entries are counted by reading them, but only up to a landmark: an entry whose number an earlier poll found.

use std::collections::BTreeMap;
use std::time::Instant;

use arrears_core::lag::{Basis, Figure, Unknown};
use arrears_core::ops::Id;
use foldhash::HashMap;
use redis::Value;

use super::Link;
use super::info::{Group, Stream, entry_id};
use crate::Limits;
use crate::poll::afford;
use crate::redis::client::answer;

/// The most entries that are read for one group in one poll.
const MOST_COUNTED: u64 = 100_000;

/// What one command, and one round trip, may ask for. Redis serves nobody else meanwhile.
const PAGE_ENTRIES: u64 = 1_000;
const PAGE_BYTES: u64 = 256 << 10;
const ROUND_BYTES: u64 = 2 << 20;

/// Beyond this many in a stream, every other landmark is dropped.
const MOST_LANDMARKS: usize = 1_024;

/// What waits for a group.
pub(super) struct Backlog {
    pub(super) count: Figure<u64>,
    pub(super) first: Result<Option<Id>, Unknown>,
}

/// For each stream, some ids, and how many entries it had been given up to each.
#[derive(Default)]
pub(super) struct Landmarks(HashMap<Vec<u8>, BTreeMap<Id, u64>>);

/// The count for one group, from its position to a landmark.
struct Walk<'a> {
    stream: &'a Stream,
    group: &'a Group,
    to: Id,
    /// How many entries lie beyond that.
    beyond: u64,
    /// The last entry of each page, and the count up to it.
    pages: Vec<(Id, u64)>,
    counted: u64,
    first: Result<Option<Id>, Unknown>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Going,
    Complete,
    /// Complete, but entries may have been handled and deleted meanwhile.
    Disturbed,
    Cut,
}

impl Landmarks {
    /// The backlog of every group of every stream in turn.
    pub(super) async fn count(
        &mut self,
        link: &mut Link,
        streams: &[Stream],
        limits: Limits,
    ) -> Result<Vec<Backlog>, Unknown> {
        let mut earlier = std::mem::take(&mut self.0);
        let mut walks = Vec::new();
        for stream in streams {
            let marks = refresh(earlier.remove(&stream.key).unwrap_or_default(), stream);
            walks.extend(stream.groups.iter().map(|group| Walk::new(stream, group, &marks)));
            self.0.insert(stream.key.clone(), marks);
        }
        read(link, &mut walks, limits).await?;
        confirm(link, &mut walks).await?;
        for walk in walks.iter().filter(|walk| walk.progress == Progress::Complete && walk.is_read()) {
            let before = walk.stream.added.saturating_sub(walk.counted + walk.beyond);
            let found = [(walk.group.position, 0)].into_iter().chain(walk.pages.iter().copied());
            let marks = self.0.entry(walk.stream.key.clone()).or_default();
            marks.extend(found.filter(|(id, _)| *id < walk.stream.last).map(|(id, counted)| (id, before + counted)));
        }
        Ok(walks.into_iter().map(Walk::backlog).collect())
    }
}

/// Drops the landmarks that are passed or in doubt, and adds the stream's end.
fn refresh(mut marks: BTreeMap<Id, u64>, stream: &Stream) -> BTreeMap<Id, u64> {
    if marks.last_key_value().is_some_and(|(id, added)| *id > stream.last || *added > stream.added) {
        marks.clear();
    }
    let slowest = stream.groups.iter().map(|group| group.position).min().unwrap_or_default();
    let mut marks = marks.split_off(&slowest.max(stream.last_deleted));
    if marks.len() > MOST_LANDMARKS {
        marks = marks.into_iter().step_by(2).collect();
    }
    marks.insert(stream.last, stream.added);
    marks
}

/// Takes the walks forward in rounds. Each has its first page before any has a second, so that ages come first.
async fn read(link: &mut Link, walks: &mut [Walk<'_>], limits: Limits) -> Result<(), Unknown> {
    let (started, before) = (Instant::now(), link.traffic.bytes);
    while walks.iter().any(|walk| walk.progress == Progress::Going) {
        let mut going = walks.iter_mut().filter(|walk| walk.progress == Progress::Going).peekable();
        while going.peek().is_some() {
            if let Err(unknown) = afford(limits, started, link.traffic.bytes - before) {
                going.by_ref().for_each(|walk| walk.cut(unknown.clone()));
            }
            let (mut round, mut commands, mut bytes) = (Vec::new(), redis::pipe(), 0);
            while let Some(walk) = going.next_if(|_| bytes < ROUND_BYTES) {
                let (from, to) = walk.range();
                commands.cmd("XRANGE").arg(&walk.stream.key).arg(format!("({from}")).arg(to.to_string());
                commands.arg("COUNT").arg(walk.page());
                bytes += walk.page().min(walk.expected().unwrap_or(u64::MAX)).max(1) * walk.entry_bytes();
                round.push(walk);
            }
            link.traffic.record_reads += round.len() as u64;
            round.into_iter().zip(link.ask(&commands).await?).for_each(|(walk, page)| walk.take(page));
        }
    }
    Ok(())
}

/// A count that differs from Redis's own may have missed entries that were handled and deleted while it was taken.
async fn confirm(link: &mut Link, walks: &mut [Walk<'_>]) -> Result<(), Unknown> {
    let differs = |walk: &&mut Walk<'_>| {
        walk.progress == Progress::Complete && walk.is_read() && walk.group.lag != Some(walk.counted + walk.beyond)
    };
    let doubted: Vec<_> = walks.iter_mut().filter(differs).collect();
    let keys: Vec<_> = doubted.iter().map(|walk| walk.stream.key.clone()).collect();
    for (walk, later) in doubted.into_iter().zip(link.describe(&keys).await?) {
        let is_sound = later.ok().flatten().is_some_and(|later| {
            let is_unmoved = |group: &Group| (&group.name, group.position) == (&walk.group.name, walk.group.position);
            later.removed() == walk.stream.removed() || later.groups.iter().any(is_unmoved)
        });
        walk.progress = if is_sound { Progress::Complete } else { Progress::Disturbed };
    }
    Ok(())
}

impl<'a> Walk<'a> {
    fn new(stream: &'a Stream, group: &'a Group, marks: &BTreeMap<Id, u64>) -> Self {
        let (to, added) =
            marks.range(group.position..).next().map_or((stream.last, stream.added), |(id, added)| (*id, *added));
        let (beyond, pages) = (stream.added.saturating_sub(added), Vec::new());
        let mut walk =
            Self { stream, group, to, beyond, pages, counted: 0, first: Ok(None), progress: Progress::Going };
        if stream.starts_after(group) {
            (walk.beyond, walk.first) = (stream.length, Ok(stream.first.map(|(id, _)| id)));
        }
        if !walk.is_read() {
            walk.progress = Progress::Complete;
        }
        walk
    }

    /// Whether its position lies among the entries, so that some must be read.
    fn is_read(&self) -> bool {
        !self.stream.starts_after(self.group) && self.group.position < self.stream.last
    }

    /// How many entries Redis's own lag puts before the landmark.
    fn expected(&self) -> Option<u64> {
        self.group.lag.map(|lag| lag.min(self.stream.length).saturating_sub(self.beyond))
    }

    /// At a landmark there is nothing to count, but the next entry is still wanted for its age.
    fn range(&self) -> (Id, Id) {
        let from = self.pages.last().map_or(self.group.position, |(id, _)| *id);
        (from, if self.to == self.group.position { self.stream.last } else { self.to })
    }

    fn entry_bytes(&self) -> u64 {
        self.stream.first.map_or(1, |(_, bytes)| bytes)
    }

    fn page(&self) -> u64 {
        if self.to == self.group.position { 1 } else { (PAGE_BYTES / self.entry_bytes()).clamp(1, PAGE_ENTRIES) }
    }

    fn take(&mut self, page: Value) {
        let entries = match page {
            Value::Array(entries) => entries,
            other => return answer::<()>(other).err().into_iter().for_each(|unknown| self.cut(unknown)),
        };
        if self.pages.is_empty() {
            self.first = Ok(entries.first().and_then(entry_id));
        }
        let last = entries.last().and_then(entry_id).filter(|last| *last <= self.to);
        self.counted += last.map_or(0, |_| entries.len() as u64);
        self.pages.extend(last.map(|last| (last, self.counted)));
        if last.is_none() && self.first == Ok(None) && self.beyond > 0 && self.to != self.group.position {
            // Nothing is left before the landmark, so the first entry lies beyond it.
            self.to = self.group.position;
        } else if last.is_none_or(|last| last == self.to) || (entries.len() as u64) < self.page() {
            self.progress = Progress::Complete;
        } else if self.expected() > Some(MOST_COUNTED) || self.counted >= MOST_COUNTED {
            self.progress = Progress::Cut;
        }
    }

    fn cut(&mut self, unknown: Unknown) {
        self.progress = Progress::Cut;
        if self.pages.is_empty() {
            self.first = Err(unknown);
        }
    }

    fn backlog(self) -> Backlog {
        let known = self.counted + self.beyond;
        let count = match (self.progress, self.group.lag.filter(|lag| *lag >= known.max(1)), &self.first) {
            (Progress::Complete, ..) => Figure::Known(known, Basis::Exact),
            (Progress::Disturbed, ..) => Figure::Known(known, Basis::Estimated),
            (_, Some(lag), _) => Figure::Known(lag.min(self.stream.length), Basis::Estimated),
            (_, None, Err(unknown)) if known == 0 => Figure::Unknown(unknown.clone()),
            (_, None, _) => Figure::Known(known, Basis::AtLeast),
        };
        Backlog { count, first: self.first }
    }
}
