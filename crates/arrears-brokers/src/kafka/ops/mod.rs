//! Operations on Kafka.

mod commit;
mod encode;
mod facts;
mod publish;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use arrears_core::lag::{Cause, Sharing, Snapshot, Unknown};
use arrears_core::message::{RawBatches, Topic};
use arrears_core::ops::{Cleared, GroupFacts, Numbering, Place, Publication, TopicFacts};
use arrears_core::time::Micros;
use arrears_core::words::printable;
use tokio::runtime::{Builder, Runtime};

use super::client::Cluster;
use super::scan::TopicScan;
use crate::{Endpoint, Operator, Poller, Publisher, Selection};

/// How long a leader or a coordinator may take to change hands.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub struct Kafka {
    endpoint: Endpoint,
    cluster: Cluster,
    /// The poller of the last group that was asked about, which keeps its connections during a watch.
    watcher: Option<(String, Poller)>,
    runtime: Runtime,
}

impl Kafka {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { endpoint: endpoint.clone(), cluster: Cluster::new(endpoint), watcher: None, runtime })
    }

    /// Runs `attempt`, and again for as long as the broker answers that things are changing.
    fn persist<T>(&mut self, mut attempt: impl AsyncFnMut(&mut Cluster) -> Result<T, Unknown>) -> Result<T, Unknown> {
        let started = Instant::now();
        loop {
            self.cluster.forgive();
            match self.runtime.block_on(attempt(&mut self.cluster)) {
                Err(unknown) if unknown.cause == Cause::Changing && started.elapsed() < PATIENCE => {
                    std::thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }
}

impl Operator for Kafka {
    fn numbering(&self) -> Numbering {
        Numbering::Offsets
    }

    fn cluster(&mut self) -> Result<Option<String>> {
        let metadata = self.persist(async |cluster| cluster.metadata(&[]).await)?;
        Ok(metadata.cluster_id.map(|id| id.to_string()))
    }

    fn group(&mut self, name: &str, _: Option<&str>) -> Result<GroupFacts> {
        let (_, poller) = match &mut self.watcher {
            Some(watcher) if watcher.0 == name => watcher,
            other => {
                let selection = Selection { groups: vec![name.into()], topics: Vec::new() };
                other.insert((name.to_owned(), Poller::new(&self.endpoint, selection, 0)))
            }
        };
        let snapshot = self.runtime.block_on(poller.poll())?;
        let hidden = || format!("cannot read group '{}'", printable(name));
        let Some(group) = snapshot.groups.iter().find(|group| *group.name == *name) else {
            snapshot.blind_spots.first().cloned().map_or(Ok(()), Err).with_context(hidden)?;
            bail!(
                "refused: there is no group '{}', or this client may not describe it. `arrears lag` lists the groups",
                printable(name)
            );
        };
        let membership = group.membership.clone().with_context(hidden)?;
        ensure!(
            membership.sharing != Some(Sharing::Competing),
            "refused: '{}' is a share group, which has no single position. `kafka-share-groups.sh --reset-offsets` \
             moves one, and captures nothing",
            printable(name)
        );
        let positions = self.persist(async |cluster| commit::positions(cluster, name).await).with_context(hidden)?;
        Ok(facts::group(name, &membership, positions))
    }

    fn topics(&mut self, names: &[&str]) -> Result<BTreeMap<String, TopicFacts>> {
        Ok(self.persist(async |cluster| facts::topics(cluster, names).await)?)
    }

    fn readers(&mut self, topics: &[&str]) -> Result<Option<Snapshot>> {
        let selection = Selection { groups: Vec::new(), topics: topics.iter().map(|&topic| topic.into()).collect() };
        Ok(Some(self.runtime.block_on(Poller::new(&self.endpoint, selection, 0).poll())?))
    }

    fn offsets_at(&mut self, places: &[Place], time: Micros) -> Result<Vec<Option<i64>>> {
        Ok(self.persist(async |cluster| facts::offsets_at(cluster, places, time).await)?)
    }

    fn read(&mut self, topic: &str, _: &str, stretches: Vec<Range<i64>>, is_preview: bool) -> Result<RawBatches> {
        let scan = TopicScan::of(Cluster::new(&self.endpoint), topic, stretches).map_err(anyhow::Error::msg)?;
        Ok(scan.read(is_preview))
    }

    fn enlist(&mut self, places: &[Place]) -> Result<Publication> {
        Ok(self.persist(async |cluster| publish::enlist(cluster, places).await)?)
    }

    fn publisher(&mut self, publication: &Publication, is_resumed: bool) -> Result<Box<dyn Publisher + '_>> {
        Ok(Box::new(publish::Producer::new(self, publication, is_resumed)?))
    }

    fn commit(&mut self, cleared: &Cleared<'_>) -> Result<()> {
        Ok(self.persist(async |cluster| commit::write(cluster, cleared).await)?)
    }
}
