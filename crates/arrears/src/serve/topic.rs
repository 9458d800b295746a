//! One topic whose disorder is measured as it is written.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};

use arrears_brokers::Endpoint;
use arrears_core::disorder::{Profile, Tolerance};
use arrears_core::monitor::{Incidents, LiveDisorder, Patience, Sign, Subject};
use arrears_core::time::Micros;
use arrears_core::words::excerpt;
use arrears_scan::Request;
use arrears_view::dashboard::{self, Notice};

use super::store::ClusterId;
use super::{Profiles, Shared, log, log_change};
use crate::follow::Follower;

/// Where a topic's records come from.
pub trait Feed: Send {
    /// Measures what has been written, and gives the profile since the start or the last restart.
    fn catch_up(&mut self, now: Micros) -> anyhow::Result<Option<Profile>>;

    /// Starts a new profile, on the same fronts.
    fn restart(&mut self);
}

/// A broker's topic. It is opened when it is first read, so that the monitor starts during an outage too.
pub struct BrokerFeed {
    pub endpoint: Endpoint,
    pub topic: String,
    pub request: Request,
    pub max_rate: Option<NonZeroU64>,
    pub follower: Option<Follower>,
}

impl Feed for BrokerFeed {
    fn catch_up(&mut self, _: Micros) -> anyhow::Result<Option<Profile>> {
        let follower = match &mut self.follower {
            Some(follower) => follower,
            unopened => {
                unopened.insert(Follower::open(&self.endpoint, &self.topic, self.request.clone(), self.max_rate)?)
            }
        };
        follower.catch_up()?;
        Ok(follower.profile())
    }

    fn restart(&mut self) {
        self.follower.iter_mut().for_each(Follower::restart);
    }
}

/// What the server reads.
pub struct Topic {
    pub cluster: String,
    pub name: String,
    live: Mutex<Arc<LiveDisorder>>,
}

impl Topic {
    pub fn new(cluster: &str, name: &str) -> Arc<Self> {
        Arc::new(Self { cluster: cluster.to_owned(), name: name.to_owned(), live: Mutex::default() })
    }

    pub fn live(&self) -> Arc<LiveDisorder> {
        self.live.lock().expect("a panic ends the process").clone()
    }

    pub fn view<'a>(&'a self, live: &'a LiveDisorder) -> dashboard::Topic<'a> {
        dashboard::Topic { cluster: &self.cluster, name: &self.name, live }
    }
}

/// When profiles are cut, and what becomes of them.
pub struct Intervals {
    pub length: Micros,
    pub tolerance: Tolerance,
    /// Nothing is saved without it.
    pub profiles: Option<Profiles>,
}

/// The one writer of a [`Topic`].
pub struct Measurer {
    pub topic: Arc<Topic>,
    shared: Arc<Shared>,
    cluster_id: ClusterId,
    feed: Box<dyn Feed>,
    intervals: Intervals,
    live: LiveDisorder,
    began_at: Option<Micros>,
    incidents: Incidents,
}

impl Measurer {
    /// Takes up the baseline and the last profile, so that a restart does not clear a drift.
    pub fn new(
        shared: &Arc<Shared>,
        cluster_id: ClusterId,
        topic: Arc<Topic>,
        feed: Box<dyn Feed>,
        intervals: Intervals,
    ) -> anyhow::Result<Self> {
        let mut live = LiveDisorder::default();
        if let Some(profiles) = &intervals.profiles {
            live.baseline = profiles.baseline()?;
            if let Some(latest) = profiles.latest().filter(|_| live.baseline.is_some()) {
                live.judge(latest, intervals.tolerance);
            }
        }
        let own = Subject::Drift(topic.name.clone());
        let incidents =
            shared.store.incidents(cluster_id)?.into_iter().filter(|(subject, _)| *subject == own).collect();
        Ok(Self { topic, shared: shared.clone(), cluster_id, feed, intervals, live, began_at: None, incidents })
    }

    /// Measures, and announces a drift that has begun or ended.
    pub fn step(&mut self, now: Micros) {
        self.measure(now);
        let Topic { cluster, name, .. } = &*self.topic;
        let sign =
            self.live.is_drift().map_or(Sign::Unclear, |is_drift| if is_drift { Sign::Trouble } else { Sign::Fine });
        // A whole interval is patience enough.
        if let Some(turn) = self.incidents.observe(Subject::Drift(name.clone()), sign, now, Patience::default()) {
            self.shared.webhooks.announce(self.cluster_id, &turn, &Notice::of_topic(cluster, name, &turn, &self.live));
        }
    }

    /// Reads to the end of the topic, and ends the interval if it is due.
    pub fn measure(&mut self, now: Micros) {
        let before = self.live.outage.take();
        match self.feed.catch_up(now) {
            Ok(profile) => {
                (self.live.current, self.live.read_at) = (profile, Some(now));
                if now - *self.began_at.get_or_insert(now) >= self.intervals.length {
                    self.end_interval(now);
                }
            }
            Err(error) => {
                self.live.failures += 1;
                self.live.outage = Some(format!("{error:#}"));
            }
        }
        log_change(&format!("measuring {}", excerpt(&self.topic.name)), before.as_deref(), self.live.outage.as_deref());
        *self.topic.live.lock().expect("a panic ends the process") = Arc::new(self.live.clone());
    }

    fn end_interval(&mut self, now: Micros) {
        self.began_at = Some(now);
        self.feed.restart();
        let Some(profile) = self.live.end_interval() else { return };
        let is_baseline = self.live.judge(profile, self.intervals.tolerance);
        if let Some((profiles, profile)) = self.intervals.profiles.as_ref().zip(self.live.latest.as_ref()) {
            self.shared.store.tolerate(if is_baseline {
                profiles.save_baseline(profile)
            } else {
                profiles.save(profile, now)
            });
        }
        if let Some(cause) = &self.live.mismatch {
            log(&format!("{} cannot be compared with its baseline: {cause}", excerpt(&self.topic.name)));
        }
    }
}
