//! Packing one leader's sweeps into requests, within the poll's allowance.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use arrears_core::lag::Unknown;
use futures_util::future::join_all;

use super::sweep::{REQUEST_BYTES, Sweep};
use crate::Limits;
use crate::kafka::client::Node;
use crate::kafka::fetch::fetch;
use crate::kafka::topics::Isolation;
use crate::poll::afford;

/// A broker serves one request at a time on a connection. With two, it prepares one answer while we take the other.
const LANES: usize = 2;

/// Fewer partitions than this are not worth a second connection.
const SWEEPS_PER_LANE: usize = 256;

/// What all brokers together are asked for at once, so that memory does not grow with the cluster.
const IN_FLIGHT_BYTES: usize = 32 << 20;

/// What is left for one poll's record reads, shared by all brokers.
pub(super) struct Allowance {
    limits: Limits,
    bytes_spent: AtomicI64,
}

impl Allowance {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, bytes_spent: 0.into() }
    }

    /// How many bytes may still be read from a broker whose reads began at `started`.
    fn left(&self, started: Instant) -> Result<usize, Unknown> {
        let spent = self.bytes_spent.load(Relaxed).max(0).unsigned_abs();
        afford(self.limits, started, spent)?;
        Ok(usize::try_from(self.limits.read_bytes - spent).unwrap_or(usize::MAX))
    }

    fn spend(&self, bytes: i64) {
        self.bytes_spent.fetch_add(bytes, Relaxed);
    }
}

/// Reads until each of a leader's sweeps has finished or failed. `brokers` is how many are being read at once.
pub(super) async fn finish(leader: &Node, sweeps: &mut [Sweep<'_>], allowance: &Allowance, brokers: usize) {
    let request_bytes = (IN_FLIGHT_BYTES / (LANES * brokers)).min(REQUEST_BYTES);
    let lanes = sweeps.chunks_mut(sweeps.len().div_ceil(LANES).max(SWEEPS_PER_LANE)).map(|lane| async move {
        if let Err(unknown) = run(leader, lane, allowance, request_bytes).await {
            lane.iter_mut().for_each(|sweep| sweep.fail(&unknown));
        }
    });
    join_all(lanes).await;
}

/// Takes sweeps forward in rounds, since a request can name only one offset in each partition.
async fn run(leader: &Node, sweeps: &mut [Sweep<'_>], allowance: &Allowance, bytes: usize) -> Result<(), Unknown> {
    let started = Instant::now();
    while sweeps.iter().any(|sweep| sweep.isolation().is_some()) {
        for isolation in [Isolation::Committed, Isolation::Uncommitted] {
            let mut round: Vec<_> = sweeps.iter_mut().filter(|sweep| sweep.isolation() == Some(isolation)).collect();
            let room = bytes / round.len().max(1);
            round.iter_mut().for_each(|sweep| sweep.stretch(room));
            let mut rest = round.as_mut_slice();
            while !rest.is_empty() {
                let (request, later) = rest.split_at_mut(fitting(rest, allowance.left(started)?.min(bytes)));
                read(leader, isolation, request, allowance).await;
                rest = later;
            }
        }
    }
    Ok(())
}

/// How many of the first sweeps fit in a request: at least one.
fn fitting(sweeps: &[&mut Sweep<'_>], bytes: usize) -> usize {
    let left = sweeps.iter().scan(bytes, |left, sweep| left.checked_sub(sweep.window_bytes).map(|rest| *left = rest));
    left.count().max(1)
}

async fn read(leader: &Node, isolation: Isolation, sweeps: &mut [&mut Sweep<'_>], allowance: &Allowance) {
    let windows: Vec<_> = sweeps.iter().map(|sweep| sweep.window()).collect();
    // Set aside beforehand, so that requests to other brokers cannot spend the same bytes meanwhile.
    let reserved = windows.iter().map(|window| window.bytes as i64).sum();
    allowance.spend(reserved);
    let answers = fetch(leader, isolation, &windows).await;
    allowance.spend(answers.iter().flatten().map(|fetched| fetched.bytes() as i64).sum::<i64>() - reserved);
    for (sweep, answer) in sweeps.iter_mut().zip(answers) {
        if let Err(unknown) = answer.and_then(|fetched| sweep.advance(&fetched)) {
            sweep.fail(&unknown);
        }
    }
}
