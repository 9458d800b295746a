//! Live disorder: a topic that is read on from where it was left. It blocks, so it wants a thread outside any runtime.

use std::num::NonZeroU64;

use anyhow::anyhow;
use arrears_brokers::Endpoint;
use arrears_brokers::kafka::client::Cluster;
use arrears_brokers::kafka::scan::{ScanOptions, TopicScan};
use arrears_core::disorder::Profile;
use arrears_scan::{Following, Request};

pub struct Follower {
    /// What has not been measured yet, as far as the topic went when it was last asked.
    unread: TopicScan,
    following: Following,
}

impl Follower {
    /// Starts at `request.since`, or else at the topic's end.
    pub fn open(
        endpoint: &Endpoint,
        topic: &str,
        request: Request,
        max_rate: Option<NonZeroU64>,
    ) -> anyhow::Result<Self> {
        let options = ScanOptions { since: request.since, until: None, max_rate };
        let scan = TopicScan::open(Cluster::new(endpoint), topic, options).map_err(|cause| anyhow!(cause))?;
        let unread = if request.since.is_some() { scan } else { scan.at_its_end() };
        let request = Request { since: None, until: None, registry: endpoint.registry(), ..request };
        Ok(Self { unread, following: Following::new(request) })
    }

    /// Measures all that has been committed since the last call. After an error, the next call takes up the same records.
    pub fn catch_up(&mut self) -> anyhow::Result<()> {
        self.unread = self.unread.extended().map_err(|cause| anyhow!(cause))?;
        self.following.take(Box::new(self.unread.clone()))?;
        self.unread = self.unread.at_its_end();
        Ok(())
    }

    /// The profile since the start or the last [`restart`](Self::restart), if there has been a record.
    pub fn profile(&self) -> Option<Profile> {
        self.following.profile()
    }

    /// Starts a new profile, on the same fronts.
    pub fn restart(&mut self) {
        self.following.restart();
    }
}
