//! One poll: groups and their positions first, then the ends of the logs, then the records at the positions.

mod absence;
mod cursors;
mod groups;
mod lifetimes;
mod members;
mod positions;
mod probe;
mod rounds;
mod samples;
mod share;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

use arrears_core::lag::{Cause, Cursor, Group, Position, Snapshot, Unknown};
use arrears_core::words;
use foldhash::HashMap;

use super::client::Cluster;
use crate::{Endpoint, Limits, Pattern, Selection, Traffic};

/// Long enough for a new leader or coordinator to take over.
const SETTLE: Duration = Duration::from_millis(300);

/// Takes snapshots of one Kafka cluster.
pub struct Poller {
    cluster: Cluster,
    pub(crate) selection: Selection,
    limits: Limits,
    samples: samples::Samples,
    lifetimes: Option<lifetimes::Lifetimes>,
    producer_memory: lifetimes::ProducerMemory,
    /// The groups of the last poll by name, which keep their rows while their coordinator is out.
    seen: Vec<Arc<str>>,
}

impl Poller {
    pub(crate) fn new(endpoint: &Endpoint, selection: Selection, limits: Limits) -> Self {
        let cluster = Cluster::new(endpoint);
        let (samples, producer_memory) = Default::default();
        Self { cluster, selection, limits, samples, producer_memory, lifetimes: None, seen: Vec::new() }
    }

    pub(crate) fn with_lifetimes(self) -> Self {
        Self { lifetimes: Some(lifetimes::Lifetimes::default()), ..self }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.cluster.traffic()
    }

    pub(crate) async fn poll(&mut self) -> Result<Snapshot, Unknown> {
        self.cluster.forgive();
        let allowance = rounds::Allowance::new(self.limits);
        let mut snapshot = self.read(&allowance).await?;
        if caught_a_change(&snapshot) {
            tokio::time::sleep(SETTLE).await;
            snapshot = self.read(&allowance).await.unwrap_or(snapshot);
        }
        self.add_unlisted_groups(&mut snapshot);
        self.fold_strangers(&mut snapshot);
        self.seen = snapshot.groups.iter().map(|group| group.name.clone()).collect();
        Ok(snapshot)
    }

    async fn read(&mut self, allowance: &rounds::Allowance) -> Result<Snapshot, Unknown> {
        let (mut listed, blind_spots) = groups::read(&mut self.cluster, &self.selection, &self.seen).await?;
        let lags: HashMap<_, _> =
            listed.iter_mut().filter_map(|group| Some((group.name.clone(), group.lags.take()?))).collect();
        let (mut groups, topics) =
            cursors::place(&mut self.cluster, listed, &self.selection, self.lifetimes.as_mut()).await;
        let taken_at = jiff::Timestamp::now().as_microsecond();
        self.samples.fill(&self.cluster, &topics, &mut groups, allowance, taken_at).await;
        self.producer_memory.doubt(&self.cluster, &topics, &mut groups, taken_at).await;
        for group in &mut groups {
            if let Some(lags) = lags.get(&group.name) {
                share::tally(group, lags, taken_at);
            }
        }
        let position_lifetime = self.lifetimes.as_ref().and_then(|lifetimes| lifetimes.position);
        Ok(Snapshot { taken_at, groups, blind_spots, position_lifetime })
    }

    /// While part of the cluster is hidden, a group that was seen or named is unknown rather than gone.
    fn add_unlisted_groups(&self, snapshot: &mut Snapshot) {
        let Some(unknown) = snapshot.blind_spots.first() else { return };
        let named = self.selection.groups.iter().filter_map(Pattern::literal).map(Arc::from);
        let expected = self.seen.iter().cloned().chain(named);
        let rows = expected.map(|name| Group { name, membership: Err(unknown.clone()), cursors: Err(unknown.clone()) });
        snapshot.groups.extend(rows);
        snapshot.groups.sort_by(|one, other| one.name.cmp(&other.name));
        snapshot.groups.dedup_by(|later, earlier| later.name == earlier.name);
    }

    /// When only topics are chosen, a group whose positions are hidden may have nothing to do with them.
    fn fold_strangers(&self, snapshot: &mut Snapshot) {
        if self.selection.topics.is_empty() || !self.selection.groups.is_empty() {
            return;
        }
        let is_stranger = |group: &mut Group| group.cursors.is_err() && self.seen.binary_search(&group.name).is_err();
        let strangers: Vec<_> = snapshot.groups.extract_if(.., is_stranger).collect();
        if let Some(Group { name, cursors: Err(unknown), .. }) = strangers.first() {
            let count = words::counted(strangers.len() as u64, "other group");
            let reason = format!("{count} may read the chosen topics, such as '{name}': {unknown}");
            snapshot.blind_spots.push(Unknown::new(unknown.cause, reason));
        }
    }
}

fn caught_a_change(snapshot: &Snapshot) -> bool {
    let of_groups =
        snapshot.groups.iter().flat_map(|group| [group.membership.as_ref().err(), group.cursors.as_ref().err()]);
    let of_cursors = snapshot.groups.iter().flat_map(|group| group.cursors.iter().flatten()).flat_map(unknowns);
    of_groups.chain(of_cursors).flatten().chain(&snapshot.blind_spots).any(|unknown| unknown.cause == Cause::Changing)
}

fn unknowns(cursor: &Cursor) -> [Option<&Unknown>; 3] {
    let of_position = match &cursor.position {
        Position::Unknown(unknown) => Some(unknown),
        Position::At(_) | Position::Absent => None,
    };
    let of_sample = cursor.sample.as_ref().and_then(|sample| sample.as_ref().err());
    [of_position, cursor.partition.log.as_ref().err(), of_sample]
}
