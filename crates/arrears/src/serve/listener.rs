//! The socket, and the limits that keep clients which stall from using up the monitor's files and memory.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::task::JoinHandle;

/// One more closes the oldest. Making the new one wait would let idle clients keep a scrape out.
const MOST_CONNECTIONS: usize = 128;

/// For a request and its answer together.
const DEADLINE: Duration = Duration::from_secs(60);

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

/// Answers one request on each connection. `axum::serve` would keep any number of them open for ever.
pub async fn answer(mut listener: tokio::net::TcpListener, router: Router) {
    let mut open = VecDeque::<JoinHandle<_>>::new();
    loop {
        let (socket, _) = Listener::accept(&mut listener).await;
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MOST_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            // Its socket is closed only once it has ended.
            _ = oldest.await;
        }
        let service = TowerToHyperService::new(router.clone());
        let exchange = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
        open.push_back(tokio::spawn(tokio::time::timeout(DEADLINE, exchange)));
    }
}
