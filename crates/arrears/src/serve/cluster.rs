//! One cluster: what its polls have shown, and what is done after each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrears_core::lag::{Diagnosis, Snapshot, Unknown};
use arrears_core::monitor::{Incidents, Polls, Staffing, Watch};
use arrears_core::time::Micros;
use arrears_core::words::{self, excerpt};
use arrears_view::dashboard::{self, Notice};
use arrears_view::metrics::{self, Samples};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::clock::Clock;
use super::store::{ClusterKey, Resumed, Rota};
use super::{Shared, log, log_change, now};
use crate::commands::Commands;

/// A poll that meets a dead broker waits out a few timeouts, and is not late for that.
const TIMEOUTS_IN_A_POLL: u32 = 6;

/// Which series a cluster has besides its groups'.
#[derive(Clone, Copy)]
pub struct Series {
    pub partitions: bool,
    pub compatible: bool,
    /// Whether there are other clusters to tell it from.
    pub is_one_of_several: bool,
}

/// What the config says of a cluster.
pub struct Setup {
    pub name: String,
    pub commands: Commands,
    pub series: Series,
    /// How long a broker may take over one request.
    pub timeout: Duration,
}

/// What the server reads. It waits for no poll.
pub struct Cluster {
    pub setup: Setup,
    key: ClusterKey,
    shared: Arc<Shared>,
    watch: RwLock<Watch>,
    /// The last poll's samples, and until when its figures may stand for the present.
    published: Mutex<Option<(Arc<Samples>, Instant)>>,
}

/// A cluster as of its last poll, or as blind if the next is overdue.
pub struct Look<'a> {
    pub cluster: &'a Cluster,
    watch: RwLockReadGuard<'a, Watch>,
    stalled: Option<(Snapshot, Polls)>,
}

impl Cluster {
    pub fn look(&self) -> Look<'_> {
        let is_overdue = self.published.lock().as_ref().is_some_and(|(_, until)| *until < Instant::now());
        let watch = self.watch.read();
        Look { cluster: self, stalled: is_overdue.then(|| watch.stalled(now())), watch }
    }

    pub fn samples(&self) -> Arc<Samples> {
        let fresh = self.published.lock().clone().filter(|(_, until)| *until >= Instant::now());
        fresh.map_or_else(|| self.samples_of(&self.look().view(), &Staffing::default()), |(samples, _)| samples)
    }

    pub fn save_all(&self) -> anyhow::Result<()> {
        self.shared.store.save(&self.key, &self.watch.read().history, &mut Rota::all(), None)
    }

    fn samples_of(&self, view: &dashboard::Cluster<'_>, staffing: &Staffing) -> Arc<Samples> {
        let (dashboard::Cluster { name, polls, diagnosis }, series) = (view, self.setup.series);
        let mut samples = metrics::cluster(name, polls, diagnosis, staffing, series.partitions);
        if series.compatible {
            samples.add_compatible(name, series.is_one_of_several, polls, diagnosis);
        }
        Arc::new(samples)
    }
}

impl Look<'_> {
    pub fn snapshot(&self) -> &Snapshot {
        self.stalled.as_ref().map_or(&self.watch.snapshot, |(snapshot, _)| snapshot)
    }

    pub fn view(&self) -> dashboard::Cluster<'_> {
        self.view_of(self.snapshot())
    }

    /// Diagnoses a part of [`Look::snapshot`].
    pub fn view_of<'a>(&'a self, part: &'a Snapshot) -> dashboard::Cluster<'a> {
        dashboard::Cluster {
            name: &self.cluster.setup.name,
            polls: self.stalled.as_ref().map_or(&self.watch.polls, |(_, polls)| polls),
            diagnosis: Diagnosis::new(&self.watch.history, part, &self.cluster.shared.policy),
        }
    }
}

/// The one writer of a [`Cluster`].
pub struct Recorder {
    pub cluster: Arc<Cluster>,
    incidents: Incidents,
    staffing: Staffing,
    rota: Rota,
    clock: Clock,
}

impl Recorder {
    pub fn new(shared: &Arc<Shared>, Resumed { key, history, incidents }: Resumed, setup: Setup) -> Self {
        let watch = RwLock::new(Watch::resume(history, now()));
        let cluster = Arc::new(Cluster { setup, key, shared: shared.clone(), watch, published: Mutex::default() });
        Self { cluster, incidents, staffing: Staffing::default(), rota: Rota::default(), clock: Clock::new() }
    }

    /// Makes one poll, and publishes, announces and stores what it showed.
    pub fn poll(&mut self, poll: impl FnMut() -> Result<Snapshot, Unknown>) {
        let (cluster, started) = (self.cluster.clone(), Instant::now());
        self.record(poll);
        let (look, shared) = (Look { cluster: &cluster, watch: cluster.watch.read(), stalled: None }, &cluster.shared);
        let view = look.view();
        self.staffing.update(&view.diagnosis);
        let grace = (TIMEOUTS_IN_A_POLL * cluster.setup.timeout).max(2 * started.elapsed());
        let published = (cluster.samples_of(&view, &self.staffing), Instant::now() + shared.interval + grace);
        *cluster.published.lock() = Some(published);

        for turn in self.incidents.review(&view.diagnosis, shared.patience) {
            let notice = Notice::of_cluster(view.name, &turn, &view.diagnosis, &|group, step| {
                cluster.setup.commands.spell(group, step)
            });
            shared.webhooks.announce(&cluster.key, &turn, &notice);
        }
        let next_poll = look.snapshot().taken_at + shared.interval.as_micros() as Micros;
        // The store has counted and logged a failure, and the next poll tries again.
        _ = shared.store.save(&cluster.key, &look.watch.history, &mut self.rota, Some(next_poll));
    }

    fn record(&mut self, mut poll: impl FnMut() -> Result<Snapshot, Unknown>) {
        let (started, mut jump) = (Instant::now(), self.clock.jump());
        // If the clock is set during a poll, nothing says which side of that its times are on.
        let polled = loop {
            let polled = poll();
            match self.clock.jump() {
                0 => break polled,
                during => jump += during,
            }
        };
        let mut watch = self.cluster.watch.write();
        if jump != 0 {
            watch.follow_clock(jump);
            self.incidents.interrupt();
        }
        let outage = |watch: &Watch| watch.polls.outage.as_ref().map(|unknown| unknown.reason.clone());
        let is_idle = |watch: &Watch| watch.snapshot.groups.is_empty() && watch.snapshot.blind_spots.is_empty();
        let (before, was_idle) = (outage(&watch), is_idle(&watch));
        watch.record(polled, now(), started.elapsed().as_micros() as Micros);
        let (after, is_idle) = (outage(&watch), is_idle(&watch));
        // Writing to a log that nobody reads can block, and must not do so under the lock.
        drop(watch);
        let name = excerpt(&self.cluster.setup.name);
        if jump != 0 {
            let way = if jump > 0 { "forward" } else { "back" };
            log(&format!("the clock went {way} by {} while {name} was watched", words::duration(jump.abs())));
        }
        if is_idle && !was_idle {
            log(&format!(
                "no group is watched on {name}: check the names of the groups and topics, and the permissions"
            ));
        }
        log_change(&format!("polling {name}"), before.as_deref(), after.as_deref());
    }
}
