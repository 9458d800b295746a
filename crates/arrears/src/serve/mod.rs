//! The monitor. Each cluster, measured topic and webhook has a thread, and the server reads what they last published.

pub mod cluster;
mod guard;
mod http;
mod profiles;
pub mod settings;
pub mod simulation;
pub mod store;
pub mod topic;
pub mod webhook;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use arrears_core::monitor::Patience;
use arrears_core::policy::Policy;
use arrears_core::time::Micros;
use arrears_core::words;
use arrears_view::dashboard::Site;
pub use guard::Guard;
pub use profiles::Profiles;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::store::Store;
use self::webhook::Webhooks;
use crate::output;

/// Pages are worked out when they are asked for. More at once would only take memory.
const PAGE_THREADS: usize = 1;

#[derive(clap::Args)]
pub struct ListenFlags {
    /// Where to listen: a port on loopback, or ADDRESS:PORT such as 0.0.0.0:9738
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9738", value_parser = address)]
    listen: SocketAddr,

    /// Require the token in this file, as a bearer token or any user's password [or set ARREARS_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

impl ListenFlags {
    pub fn bind(&self) -> anyhow::Result<TcpListener> {
        TcpListener::bind(self.listen)
            .with_context(|| format!("cannot listen on {}; --listen chooses another", self.listen))
    }
}

fn address(typed: &str) -> Result<SocketAddr, &'static str> {
    let typed = typed.trim();
    let port = typed.strip_prefix("localhost:").unwrap_or(typed).parse();
    let on_loopback = port.map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    on_loopback.or_else(|_| typed.parse()).map_err(|_| "give a port, or an IP address and a port such as 0.0.0.0:9738")
}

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
        let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, http::router(monitor.clone(), guard));
        runtime.spawn(server.into_future());
        let outcome = runtime.block_on(stopped.recv()).unwrap_or(Ok(Ok(())));
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        monitor.clusters.iter().try_for_each(|cluster| cluster.save_all())
    }
}

pub fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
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
