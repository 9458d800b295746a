//! The monitor. Each cluster, measured topic and webhook has a thread, and the server reads what they last published.

mod clock;
pub mod cluster;
pub mod feed;
mod guard;
mod http;
mod listener;
mod profiles;
pub mod settings;
pub mod simulation;
pub mod store;
pub mod topic;
pub mod webhook;

use std::net::TcpListener;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use arrears_core::monitor::Patience;
use arrears_core::policy::Policy;
use arrears_core::words;
use arrears_view::dashboard::Site;
pub use clock::now;
pub use guard::Guard;
pub use listener::ListenFlags;
pub use profiles::Profiles;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::store::Store;
use self::webhook::Webhooks;
use crate::output;

/// Pages are worked out when they are asked for. More at once would only take memory.
const PAGE_THREADS: usize = 1;

/// What every thread shares.
pub struct Shared {
    pub policy: Policy,
    pub store: Arc<Store>,
    pub webhooks: Webhooks,
    pub patience: Patience,
    /// The time between polls.
    pub interval: Duration,
}

/// Work for a thread. It ends only by failing.
pub type Job = Box<dyn FnOnce() -> anyhow::Result<()> + Send>;

/// Everything that is served.
pub struct Monitor {
    pub shared: Arc<Shared>,
    pub site: Site,
    pub clusters: Vec<Arc<cluster::Cluster>>,
    pub topics: Vec<Arc<topic::Topic>>,
}

impl Monitor {
    /// Runs the jobs and serves until it is told to stop, or a job fails.
    pub fn serve(self, listener: TcpListener, guard: Guard, jobs: Vec<Job>) -> anyhow::Result<()> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(PAGE_THREADS).enable_all().build()?;
        let _inside = runtime.enter();
        let (stop, mut stopped) = mpsc::unbounded_channel();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            runtime.spawn(async move { signals.recv().await.map(|()| stop.send(Ok(Ok(())))) });
        }
        for job in jobs {
            let stop = stop.clone();
            // A monitor with a dead thread would go on serving its last figures, so that ends the process.
            thread::spawn(move || stop.send(panic::catch_unwind(AssertUnwindSafe(job))));
        }
        let monitor = Arc::new(self);
        output::note(&format!("listening on http://{}", listener.local_addr()?));
        listener.set_nonblocking(true)?;
        runtime.spawn(listener::answer(
            tokio::net::TcpListener::from_std(listener)?,
            http::router(monitor.clone(), guard),
        ));
        let outcome = runtime.block_on(stopped.recv()).unwrap_or(Ok(Ok(())));
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        monitor.clusters.iter().try_for_each(|cluster| cluster.save_all())
    }
}

/// Does `step` at once and then at each interval, or straight away when the last took longer.
pub fn repeat(interval: Duration, mut step: impl FnMut()) -> ! {
    loop {
        let started = Instant::now();
        step();
        thread::sleep(interval.saturating_sub(started.elapsed()));
    }
}

fn log(message: &str) {
    output::note(&format!("{} {message}", words::instant(now())));
}

/// Logs when something begins to fail, fails in a new way, or works again.
fn log_change(what: &str, before: Option<&str>, after: Option<&str>) {
    match after {
        _ if before == after => {}
        Some(cause) => log(&format!("{what} fails: {}", words::printable(cause))),
        None => log(&format!("{what} works again")),
    }
}
