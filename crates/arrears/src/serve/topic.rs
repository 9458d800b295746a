//! One topic whose disorder is measured as it is written.

use std::sync::Arc;

use arrears_core::disorder::{Profile, Tolerance};
use arrears_core::monitor::{Incidents, LiveDisorder, Patience, Sign, Subject};
use arrears_core::time::Micros;
use arrears_core::words::excerpt;
use arrears_view::dashboard::{self, Notice};
use parking_lot::Mutex;

use super::clock::Clock;
use super::feed::Feed;
use super::store::ClusterKey;
use super::{Profiles, Shared, log, log_change};

/// As many records as a baseline needs.
const ENOUGH_TO_CLEAR: u64 = 1_000;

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
        self.live.lock().clone()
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
    key: ClusterKey,
    feed: Box<dyn Feed>,
    intervals: Intervals,
    live: LiveDisorder,
    began_at: Option<Micros>,
    clock: Clock,
    incidents: Incidents,
    /// Why profiles cannot be saved, if they cannot.
    unsaved_because: Option<String>,
}

impl Measurer {
    /// Takes up the baseline and the last profile, so that a restart does not clear a drift.
    pub fn new(
        shared: &Arc<Shared>,
        key: ClusterKey,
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
        let incidents = shared.store.incidents(&key)?.into_iter().filter(|(subject, _)| *subject == own).collect();
        let (shared, clock) = (shared.clone(), Clock::new());
        Ok(Self { topic, shared, key, feed, intervals, live, began_at: None, clock, incidents, unsaved_because: None })
    }

    /// Measures, and announces a drift that has begun or ended.
    pub fn step(&mut self, now: Micros) {
        let jump = self.clock.jump();
        self.began_at = self.began_at.map(|at| (at + jump).min(now));
        self.measure(now);
        self.save_profiles();
        let Topic { cluster, name, .. } = &*self.topic;
        let sign =
            self.live.is_drift().map_or(Sign::Unclear, |is_drift| if is_drift { Sign::Trouble } else { Sign::Fine });
        // A whole interval is patience enough.
        if let Some(turn) = self.incidents.observe(Subject::Drift(name.clone()), sign, now, Patience::default()) {
            self.shared.webhooks.announce(&self.key, &turn, &Notice::of_topic(cluster, name, &turn, &self.live));
        }
    }

    /// Reads to the end of the topic, and ends the interval if it is due.
    pub fn measure(&mut self, now: Micros) {
        let before = self.live.outage.take();
        match self.feed.catch_up(now) {
            Ok(profile) => {
                (self.live.current, self.live.read_at) = (profile, Some(now));
                if now - *self.began_at.get_or_insert(now) >= self.intervals.length && !self.is_too_thin() {
                    self.end_interval(now);
                }
            }
            Err(error) => {
                self.live.failures += 1;
                self.live.outage = Some(format!("{error:#}"));
            }
        }
        log_change(&format!("measuring {}", excerpt(&self.topic.name)), before.as_deref(), self.live.outage.as_deref());
        *self.topic.live.lock() = Arc::new(self.live.clone());
    }

    /// A few records show no drift whatever they are like, so the interval that could clear one waits for enough.
    fn is_too_thin(&self) -> bool {
        let records = |profile: &Option<Profile>| profile.as_ref().map_or(0, Profile::records);
        self.live.is_drift() == Some(true)
            && records(&self.live.current) < records(&self.live.latest).min(ENOUGH_TO_CLEAR)
    }

    fn save_profiles(&mut self) {
        let cause = self.intervals.profiles.as_mut().and_then(|profiles| profiles.save().err());
        let before = std::mem::replace(&mut self.unsaved_because, cause.map(|error| error.root_cause().to_string()));
        self.unsaved_because.iter().for_each(|_| self.shared.store.count_failure());
        let what = format!("saving the profiles of {}", excerpt(&self.topic.name));
        log_change(&what, before.as_deref(), self.unsaved_because.as_deref());
    }

    fn end_interval(&mut self, now: Micros) {
        self.began_at = Some(now);
        self.feed.restart();
        let Some(profile) = self.live.end_interval() else { return };
        let is_baseline = self.live.judge(profile, self.intervals.tolerance);
        if let Some((profiles, profile)) = self.intervals.profiles.as_mut().zip(self.live.latest.clone()) {
            profiles.add(profile, (!is_baseline).then_some(now));
        }
        if let Some(cause) = &self.live.mismatch {
            log(&format!("{} cannot be compared with its baseline: {cause}", excerpt(&self.topic.name)));
        }
    }
}
