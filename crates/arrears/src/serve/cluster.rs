//! One cluster: what its polls have shown, and what is done after each.

use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::time::Instant;

use arrears_core::lag::{Diagnosis, Snapshot, Unknown};
use arrears_core::monitor::{Incidents, Staffing, Watch};
use arrears_core::time::Micros;
use arrears_core::words::excerpt;
use arrears_view::dashboard::{self, Notice};
use arrears_view::metrics::{self, Samples};

use super::store::{ClusterId, Resumed, Rota};
use super::{Shared, log_change, now};
use crate::commands::Commands;

/// Which series a cluster has besides its groups'.
#[derive(Clone, Copy)]
pub struct Series {
    pub partitions: bool,
    pub compatible: bool,
    /// Whether there are other clusters to tell it from.
    pub is_one_of_several: bool,
}

/// What the server reads. A scrape takes only `samples`, so it waits for no poll.
pub struct Cluster {
    pub name: String,
    pub commands: Commands,
    id: ClusterId,
    shared: Arc<Shared>,
    watch: RwLock<Watch>,
    samples: Mutex<Arc<Samples>>,
}

impl Cluster {
    pub fn watch(&self) -> RwLockReadGuard<'_, Watch> {
        self.watch.read().expect("a panic ends the process")
    }

    pub fn samples(&self) -> Arc<Samples> {
        self.samples.lock().expect("a panic ends the process").clone()
    }

    /// Diagnoses `snapshot`, which is the watch's own or a part of it.
    pub fn view<'a>(&'a self, watch: &'a Watch, snapshot: &'a Snapshot) -> dashboard::Cluster<'a> {
        let diagnosis = Diagnosis::new(&watch.history, snapshot, &self.shared.policy);
        dashboard::Cluster { name: &self.name, polls: &watch.polls, diagnosis }
    }

    pub fn save_all(&self) -> anyhow::Result<()> {
        self.shared.store.save(self.id, &self.watch().history, &mut Rota::all(), None)
    }
}

/// The one writer of a [`Cluster`].
pub struct Recorder {
    pub cluster: Arc<Cluster>,
    series: Series,
    incidents: Incidents,
    staffing: Staffing,
    rota: Rota,
}

impl Recorder {
    pub fn new(
        shared: &Arc<Shared>,
        Resumed { id, history, incidents }: Resumed,
        name: &str,
        commands: Commands,
        series: Series,
    ) -> Self {
        let watch = RwLock::new(Watch::resume(history, now()));
        let cluster =
            Cluster { name: name.to_owned(), commands, id, shared: shared.clone(), watch, samples: Mutex::default() };
        let recorder = Self {
            cluster: Arc::new(cluster),
            series,
            incidents,
            staffing: Staffing::default(),
            rota: Rota::default(),
        };
        let cluster = &recorder.cluster;
        let watch = cluster.watch();
        recorder.publish(&cluster.view(&watch, &watch.snapshot));
        drop(watch);
        recorder
    }

    /// Makes one poll, and publishes, announces and stores what it showed.
    pub fn poll(&mut self, poll: impl FnOnce() -> Result<Snapshot, Unknown>) {
        let (cluster, started) = (self.cluster.clone(), Instant::now());
        let polled = poll();
        let mut watch = cluster.watch.write().expect("a panic ends the process");
        let before = watch.polls.outage.take();
        watch.record(polled, now(), started.elapsed().as_micros() as Micros);
        drop(watch);

        let (watch, shared) = (cluster.watch(), &cluster.shared);
        let [before, after] =
            [&before, &watch.polls.outage].map(|outage| outage.as_ref().map(|unknown| &*unknown.reason));
        log_change(&format!("polling {}", excerpt(&cluster.name)), before, after);
        let view = cluster.view(&watch, &watch.snapshot);
        self.staffing.update(&view.diagnosis);
        self.publish(&view);
        for turn in self.incidents.review(&view.diagnosis, shared.patience) {
            shared.webhooks.announce(cluster.id, &turn, &Notice::of_cluster(&cluster.name, &turn, &view.diagnosis));
        }
        let next_poll = watch.snapshot.taken_at + shared.interval.as_micros() as Micros;
        shared.store.tolerate(shared.store.save(cluster.id, &watch.history, &mut self.rota, Some(next_poll)));
    }

    fn publish(&self, dashboard::Cluster { name, polls, diagnosis }: &dashboard::Cluster<'_>) {
        let mut samples = metrics::cluster(name, polls, diagnosis, &self.staffing, self.series.partitions);
        if self.series.compatible {
            samples.add_compatible(name, self.series.is_one_of_several, polls, diagnosis);
        }
        samples.shrink();
        *self.cluster.samples.lock().expect("a panic ends the process") = Arc::new(samples);
    }
}
