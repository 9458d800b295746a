//! Reading the record at every position: each distinct position once, many partitions to a request.

use std::sync::Arc;

use arrears_core::lag::{Cursor, Group, Log, Sample, Unknown};
use arrears_core::time::{MINUTE, Micros};
use foldhash::HashMap;
use futures_util::future::join_all;

use super::cursors::{Topics, by_leader};
use super::rounds::{self, Allowance};
use super::sweep::Sweep;
use crate::kafka::client::Cluster;

/// How long a sample is reused. Only compaction or truncation can make it wrong meanwhile.
const LIFETIME: Micros = 5 * MINUTE;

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
                match leader {
                    Ok(leader) => rounds::finish(leader, &mut sweeps, allowance, cluster.brokers().count()).await,
                    Err(unknown) => sweeps.iter_mut().for_each(|sweep| sweep.fail(&unknown)),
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
