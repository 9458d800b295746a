//! Reading the record at every position: each distinct position once, many partitions to a request.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arrears_core::lag::{Cause, Cursor, Group, Log, Sample, Unknown};
use arrears_core::time::{MINUTE, Micros};
use foldhash::HashMap;
use futures_util::future::join_all;

use super::cursors::{Topics, by_leader};
use super::sweep::{REQUEST_BYTES, Sweep};
use crate::Limits;
use crate::kafka::client::{Cluster, Node};
use crate::kafka::fetch::fetch;
use crate::kafka::topics::Isolation;

/// How long a sample is reused. Only compaction or truncation can make it wrong meanwhile.
const LIFETIME: Micros = 5 * MINUTE;

/// What is left for one poll's record reads, shared by all brokers.
pub(super) struct Allowance {
    limits: Limits,
    bytes_left: AtomicI64,
}

impl Allowance {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, bytes_left: i64::try_from(limits.read_bytes).unwrap_or(i64::MAX).into() }
    }

    /// How many bytes the next request may ask for.
    fn next_request(&self, started: Instant) -> Result<usize, Unknown> {
        let spent = |what| Err(Unknown::new(Cause::Budget, format!("the record was not read: raise {what}")));
        match self.bytes_left.load(Relaxed) {
            ..=0 => spent("--read-budget"),
            _ if started.elapsed() > self.limits.timeout => spent("--timeout"),
            left => Ok(left.min(REQUEST_BYTES as i64) as usize),
        }
    }

    fn spend(&self, bytes: i64) {
        self.bytes_left.fetch_sub(bytes, Relaxed);
    }
}

/// An offset in one life of a partition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    topic: Arc<str>,
    topic_id: Option<u128>,
    index: i32,
    offset: i64,
}

impl Place {
    /// Where a cursor's unread offsets begin, if it has any.
    fn of(cursor: &Cursor) -> Option<(Self, Log)> {
        let partition = &cursor.partition;
        let offset = cursor.unread_offsets()?.next()?;
        let place =
            Self { topic: partition.topic.clone(), topic_id: partition.topic_id, index: partition.index, offset };
        Some((place, *partition.log.as_ref().ok()?))
    }
}

struct Taken {
    sample: Result<Sample, Unknown>,
    at: Micros,
    stable: i64,
}

impl Taken {
    /// Whether reading again would find the same first record.
    fn still_holds(&self, place: &Place, log: &Log, now: Micros) -> bool {
        let Ok(sample) = self.sample else { return false };
        let is_final = sample.first.is_some() || sample.read_to == log.end;
        let is_settled = sample.read_to <= self.stable.min(log.end);
        is_final && is_settled && place.topic_id.is_some() && (0..LIFETIME).contains(&(now - self.at))
    }
}

/// The samples of the last poll, so that a position that has not moved is not read again.
#[derive(Default)]
pub(super) struct Samples {
    taken: HashMap<Place, Taken>,
}

impl Samples {
    /// Gives a sample to each cursor that has unread offsets.
    pub(super) async fn fill(
        &mut self,
        cluster: &Cluster,
        topics: &Topics,
        groups: &mut [Group],
        allowance: &Allowance,
        now: Micros,
    ) {
        let wanted = self.keep_what_holds(groups, now);
        let sweeps = wanted.chunk_by(|(one, _), (other, _)| (&one.topic, one.index) == (&other.topic, other.index));
        let sweeps = sweeps.map(|same| {
            let (place, log) = &same[0];
            (place, Sweep::new((&place.topic, place.index), *log, same.iter().map(|(place, _)| place.offset), now))
        });
        let led = by_leader(cluster, topics, sweeps.collect(), |(_, sweep)| sweep.partition).map(
            |(leader, led)| async move {
                let (places, mut sweeps): (Vec<_>, Vec<_>) = led.into_iter().unzip();
                let outcome = match leader {
                    Ok(leader) => run(leader, &mut sweeps, allowance).await,
                    Err(unknown) => Err(unknown),
                };
                if let Err(unknown) = outcome {
                    sweeps.iter_mut().for_each(|sweep| sweep.fail(&unknown));
                }
                places.into_iter().zip(sweeps)
            },
        );
        for (place, sweep) in join_all(led).await.into_iter().flatten() {
            let stable = sweep.log.stable;
            for (offset, sample) in sweep.finished {
                self.taken.insert(Place { offset, ..place.clone() }, Taken { sample, at: now, stable });
            }
        }
        for cursor in groups.iter_mut().flat_map(|group| group.cursors.iter_mut().flatten()) {
            cursor.sample = Place::of(cursor).map(|(place, _)| self.taken[&place].sample.clone());
        }
    }

    /// Forgets the samples that are stale or no longer needed, and returns the places to read, in order.
    fn keep_what_holds(&mut self, groups: &[Group], now: Micros) -> Vec<(Place, Log)> {
        let cursors = groups.iter().flat_map(|group| group.cursors.iter().flatten());
        let mut wanted: Vec<_> = cursors.filter_map(Place::of).collect();
        wanted.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        wanted.dedup_by(|(one, _), (other, _)| one == other);
        let mut earlier = std::mem::take(&mut self.taken);
        wanted.retain(|(place, log)| {
            let kept = earlier.remove_entry(place).filter(|(_, taken)| taken.still_holds(place, log, now));
            let must_read = kept.is_none();
            self.taken.extend(kept);
            must_read
        });
        wanted
    }
}

/// Takes one leader's sweeps forward in rounds, since a request can name only one offset in each partition.
async fn run(leader: &Node, sweeps: &mut [Sweep<'_>], allowance: &Allowance) -> Result<(), Unknown> {
    let started = Instant::now();
    while sweeps.iter().any(|sweep| sweep.isolation().is_some()) {
        for isolation in [Isolation::Committed, Isolation::Uncommitted] {
            let mut round: Vec<_> = sweeps.iter_mut().filter(|sweep| sweep.isolation() == Some(isolation)).collect();
            let mut rest = round.as_mut_slice();
            while !rest.is_empty() {
                let (request, later) = rest.split_at_mut(fitting(rest, allowance.next_request(started)?));
                read(leader, isolation, request, allowance).await;
                rest = later;
            }
        }
    }
    Ok(())
}

/// How many of the first sweeps fit in a request: at least one.
fn fitting(sweeps: &[&mut Sweep<'_>], bytes: usize) -> usize {
    let left = sweeps.iter().scan(bytes, |left, sweep| left.checked_sub(sweep.window_bytes).map(|rest| *left = rest));
    left.count().max(1)
}

async fn read(leader: &Node, isolation: Isolation, sweeps: &mut [&mut Sweep<'_>], allowance: &Allowance) {
    let windows: Vec<_> = sweeps.iter().map(|sweep| sweep.window()).collect();
    // Set aside beforehand, so that requests to other brokers cannot spend the same bytes meanwhile.
    let reserved = windows.iter().map(|window| window.bytes as i64).sum();
    allowance.spend(reserved);
    let answers = fetch(leader, isolation, &windows).await;
    allowance.spend(answers.iter().flatten().map(|fetched| fetched.bytes() as i64).sum::<i64>() - reserved);
    for (sweep, answer) in sweeps.iter_mut().zip(answers) {
        if let Err(unknown) = answer.and_then(|fetched| sweep.advance(&fetched)) {
            sweep.fail(&unknown);
        }
    }
}
