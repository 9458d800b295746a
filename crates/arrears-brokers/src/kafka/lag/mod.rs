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
use crate::poll::{Seen, now};
use crate::{Endpoint, Limits, Selection, Traffic};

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
    seen: Seen,
}

impl Poller {
    pub(crate) fn new(endpoint: &Endpoint, selection: Selection, limits: Limits) -> Self {
        let cluster = Cluster::new(endpoint);
        let (samples, producer_memory) = Default::default();
        Self { cluster, selection, limits, samples, producer_memory, lifetimes: None, seen: Seen::default() }
    }

    pub(crate) fn with_lifetimes(self) -> Self {
        Self { lifetimes: Some(lifetimes::Lifetimes::default()), ..self }
    }

    pub(crate) fn expecting<'a>(self, groups: impl Iterator<Item = &'a str>) -> Self {
        Self { seen: Seen::of(groups.filter(|name| self.selection.has_group(name))), ..self }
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
        self.seen.add_hidden(&mut snapshot, &self.selection);
        self.fold_strangers(&mut snapshot);
        self.seen.remember(&snapshot);
        Ok(snapshot)
    }

    async fn read(&mut self, allowance: &rounds::Allowance) -> Result<Snapshot, Unknown> {
        let (mut listed, blind_spots) = groups::read(&mut self.cluster, &self.selection, self.seen.names()).await?;
        let lags: HashMap<_, _> =
            listed.iter_mut().filter_map(|group| Some((group.name.clone(), group.lags.take()?))).collect();
        let (mut groups, topics) =
            cursors::place(&mut self.cluster, listed, &self.selection, self.lifetimes.as_mut()).await;
        let taken_at = now();
        shared(&mut groups, &lags).for_each(|(group, lags)| share::place(group, lags));
        self.samples.fill(&self.cluster, &topics, &mut groups, allowance, taken_at).await;
        self.producer_memory.doubt(&self.cluster, &topics, &mut groups, taken_at).await;
        shared(&mut groups, &lags).for_each(|(group, lags)| share::tally(group, lags, taken_at));
        let position_lifetime = self.lifetimes.as_ref().and_then(|lifetimes| lifetimes.position);
        Ok(Snapshot { taken_at, groups, blind_spots, position_lifetime })
    }

    /// When only topics are chosen, a group whose positions are hidden may have nothing to do with them.
    fn fold_strangers(&self, snapshot: &mut Snapshot) {
        if self.selection.topics.is_empty() || !self.selection.groups.is_empty() {
            return;
        }
        let is_stranger = |group: &mut Group| group.cursors.is_err() && !self.seen.has(&group.name);
        let strangers: Vec<_> = snapshot.groups.extract_if(.., is_stranger).collect();
        if let Some(Group { name, cursors: Err(unknown), .. }) = strangers.first() {
            let count = words::counted(strangers.len() as u64, "other group");
            let reason = format!("{count} may read the chosen topics, such as '{name}': {unknown}");
            snapshot.blind_spots.push(Unknown::new(unknown.cause, reason));
        }
    }
}

/// The share groups, each with its lags.
fn shared<'a>(
    groups: &'a mut [Group],
    lags: &'a HashMap<Arc<str>, share::Lags>,
) -> impl Iterator<Item = (&'a mut Group, &'a share::Lags)> {
    groups.iter_mut().filter_map(|group| lags.get(&group.name).map(|lags| (group, lags)))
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
