//! Where a measured topic's records come from. A feed blocks, so it wants a thread outside any runtime.

use std::num::NonZeroU64;

use anyhow::anyhow;
use arrears_brokers::Endpoint;
use arrears_brokers::kafka::client::Cluster;
use arrears_brokers::kafka::scan::{ScanOptions, TopicScan};
use arrears_core::disorder::Profile;
use arrears_core::time::Micros;
use arrears_scan::{Following, Request};

pub trait Feed: Send {
    /// Measures what has been written, and gives the profile since the start or the last restart.
    fn catch_up(&mut self, now: Micros) -> anyhow::Result<Option<Profile>>;

    /// Starts a new profile, on the same fronts.
    fn restart(&mut self);
}

/// A broker's topic, from where it ended when it was first reached. So the monitor starts during an outage too.
pub struct BrokerFeed {
    endpoint: Endpoint,
    topic: String,
    max_rate: Option<NonZeroU64>,
    /// What has not been measured yet, as far as the topic went when it was last asked.
    unread: Option<TopicScan>,
    following: Following,
}

impl BrokerFeed {
    pub fn new(endpoint: &Endpoint, topic: &str, request: Request, max_rate: Option<NonZeroU64>) -> Self {
        let following = Following::new(Request { registry: endpoint.registry(), ..request });
        Self { endpoint: endpoint.clone(), topic: topic.to_owned(), max_rate, unread: None, following }
    }

    fn open(&self) -> Result<TopicScan, String> {
        let options = ScanOptions { max_rate: self.max_rate, ..ScanOptions::default() };
        Ok(TopicScan::open(Cluster::new(&self.endpoint), &self.topic, options)?.at_its_end())
    }
}

impl Feed for BrokerFeed {
    /// After an error, the next call takes up the same records.
    fn catch_up(&mut self, _: Micros) -> anyhow::Result<Option<Profile>> {
        let unread = self.unread.as_ref().map_or_else(|| self.open(), TopicScan::extended);
        let unread = self.unread.insert(unread.map_err(|cause| anyhow!(cause))?);
        self.following.take(Box::new(unread.clone()))?;
        *unread = unread.at_its_end();
        Ok(self.following.profile())
    }

    fn restart(&mut self) {
        self.following.restart();
    }
}
