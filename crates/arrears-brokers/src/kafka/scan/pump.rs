//! Fetches from every leader at once, in bounded memory, and carries on where it was when a leader changes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;
use std::time::Duration;

use arrears_core::lag::{Cause, Unknown};
use arrears_core::message::RawBatch;
use futures_util::future::{Either, select, try_join_all};
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, sleep_until};

use super::raw::Slice;
use crate::kafka::client::{Cluster, Node};
use crate::kafka::fetch::{self, Fetched, Window};
use crate::kafka::topics::{self, Isolation};

/// Two requests at a time keep a broker busy while an answer is on its way.
const LANES_PER_LEADER: usize = 2;
/// What all the answers that are under way may take together.
const IN_FLIGHT_BYTES: usize = 24 << 20;
const ANSWER_BYTES: Range<usize> = 64 << 10..4 << 20;
/// Small enough that an answer is shared between threads, and as large as a batch usually gets.
const WINDOW_BYTES: usize = 1 << 20;
/// A broker looks at every partition that a request names, even once the answer is full.
const WINDOWS_PER_REQUEST: usize = 64;
/// A cluster takes up to 18 s to notice a dead broker by default, and a rolling restart somewhat longer to settle.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub const OVERTAKEN: &str = "retention deleted records before they could be read";

/// A topic on its cluster.
pub struct Site {
    pub cluster: Cluster,
    pub topic: String,
    /// Once it is known, a topic with another is an error.
    pub id: Option<u128>,
}

impl Site {
    pub fn new(cluster: Cluster, topic: &str) -> Self {
        Self { cluster, topic: topic.to_owned(), id: None }
    }

    /// Each partition's leader as of now.
    pub async fn leaders(&mut self) -> Result<Vec<i32>, Unknown> {
        self.cluster.forgive();
        let topic = topics::describe(&mut self.cluster, &[&self.topic]).await.remove(0)?;
        self.id = self.id.or(topic.id);
        if self.id != topic.id {
            return Err(Unknown::new(Cause::Unreadable, "it was deleted and created again while it was being read"));
        }
        Ok(topic.leaders)
    }
}

/// How long nothing has been gained.
#[derive(Default)]
pub struct Patience(Option<Instant>);

impl Patience {
    /// Pauses before another try, or gives up with the reason.
    pub async fn wait_out(&mut self, reason: Unknown) -> Result<(), Unknown> {
        let may_pass = matches!(reason.cause, Cause::Changing | Cause::Unreachable | Cause::Budget);
        if !may_pass || self.0.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return Err(reason);
        }
        sleep(RETRY_PAUSE).await;
        Ok(())
    }
}

/// What is still to be read of one partition.
struct Cursor {
    partition: i32,
    left: Range<i64>,
    has_begun: bool,
    /// Why it was set aside until the leaders have been looked up again.
    setback: Option<Unknown>,
}

pub struct Pump {
    cursors: Vec<Cursor>,
    outlet: Outlet,
}

/// What the lanes share.
struct Outlet {
    sender: Sender<Vec<Box<dyn RawBatch>>>,
    max_rate: Option<NonZeroU64>,
    is_preview: bool,
    /// When the bytes fetched so far will have been paid for.
    next_turn: Cell<Instant>,
}

impl Pump {
    pub fn new(
        stretches: &[Range<i64>],
        max_rate: Option<NonZeroU64>,
        is_preview: bool,
        sender: Sender<Vec<Box<dyn RawBatch>>>,
    ) -> Self {
        let cursors = (0..).zip(stretches).map(|(partition, left)| Cursor {
            partition,
            left: left.clone(),
            has_begun: false,
            setback: None,
        });
        Self {
            cursors: cursors.collect(),
            outlet: Outlet { sender, max_rate, is_preview, next_turn: Cell::new(Instant::now()) },
        }
    }

    /// Ends when everything is fetched, or as soon as nobody is reading any more.
    pub async fn run(mut self, site: &mut Site) -> Result<(), Unknown> {
        let sender = self.outlet.sender.clone();
        match select(std::pin::pin!(self.fetch_all(site)), std::pin::pin!(sender.closed())).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Ok(()),
        }
    }

    async fn fetch_all(&mut self, site: &mut Site) -> Result<(), Unknown> {
        let mut patience = Patience::default();
        loop {
            let left =
                |cursors: &[Cursor]| cursors.iter().map(|cursor| cursor.left.end - cursor.left.start).sum::<i64>();
            self.cursors.retain(|cursor| !cursor.left.is_empty());
            let before = left(&self.cursors);
            let setback = match site.leaders().await {
                Ok(leaders) => self.round(site, &leaders).await?,
                Err(unknown) => Some(unknown),
            };
            let Some(setback) = setback else { return Ok(()) };
            if left(&self.cursors) < before {
                patience = Patience::default();
            }
            patience.wait_out(setback).await?;
        }
    }

    /// Reads each partition to its end or to a setback, and returns one of those.
    async fn round(&mut self, site: &Site, leaders: &[i32]) -> Result<Option<Unknown>, Unknown> {
        let mut by_leader: BTreeMap<i32, Vec<&mut Cursor>> = BTreeMap::new();
        for cursor in &mut self.cursors {
            cursor.setback = None;
            by_leader.entry(leaders.get(cursor.partition as usize).copied().unwrap_or(-1)).or_default().push(cursor);
        }
        let mut lanes = Vec::new();
        for (&leader, cursors) in &mut by_leader {
            let per_lane = cursors.len().div_ceil(LANES_PER_LEADER);
            match site.cluster.leader(leader) {
                Ok(node) => lanes.extend(cursors.chunks_mut(per_lane).map(|cursors| (node, cursors))),
                Err(unknown) => cursors.iter_mut().for_each(|cursor| cursor.setback = Some(unknown.clone())),
            }
        }
        let (outlet, answer_bytes) = (&self.outlet, self.outlet.answer_bytes(lanes.len()));
        let lanes = lanes
            .into_iter()
            .map(|(leader, cursors)| Lane { leader, topic: &site.topic, answer_bytes, outlet }.run(cursors));
        // A preview takes the lanes in turn, so that it always sees the same records.
        if outlet.is_preview {
            for lane in lanes {
                lane.await?;
            }
        } else {
            try_join_all(lanes).await?;
        }
        let named = |cursor: &Cursor| cursor.setback.as_ref().map(|setback| on_partition(cursor.partition, setback));
        Ok(self.cursors.iter().find_map(named))
    }
}

fn on_partition(partition: i32, unknown: &Unknown) -> Unknown {
    Unknown::new(unknown.cause, format!("partition {partition}: {}", unknown.reason))
}

impl Outlet {
    /// Under a rate limit, all the lanes' answers together are a tenth of a second's worth, so that it comes in no bursts.
    fn answer_bytes(&self, lanes: usize) -> usize {
        let in_flight = self.max_rate.map_or(IN_FLIGHT_BYTES, |rate| IN_FLIGHT_BYTES.min((rate.get() / 10) as usize));
        if self.is_preview {
            ANSWER_BYTES.start
        } else {
            (in_flight / lanes.max(1)).clamp(ANSWER_BYTES.start, ANSWER_BYTES.end)
        }
    }

    async fn pay_for(&self, bytes: usize, asked_at: Instant) {
        if let Some(rate) = self.max_rate {
            self.next_turn
                .set(self.next_turn.get().max(asked_at) + Duration::from_secs_f64(bytes as f64 / rate.get() as f64));
            sleep_until(self.next_turn.get()).await;
        }
    }
}

/// One request at a time to one leader, for partitions that no other lane has.
struct Lane<'l> {
    leader: &'l Node,
    topic: &'l str,
    answer_bytes: usize,
    outlet: &'l Outlet,
}

impl Lane<'_> {
    async fn run(self, cursors: &mut [&mut Cursor]) -> Result<(), Unknown> {
        loop {
            let open = cursors.iter_mut().filter(|cursor| !cursor.left.is_empty() && cursor.setback.is_none());
            let mut asked: Vec<_> = open.take(WINDOWS_PER_REQUEST).collect();
            if asked.is_empty() {
                return Ok(());
            }
            // A partition that is alone may fill the answer.
            let bytes = WINDOW_BYTES.max(self.answer_bytes / asked.len()).min(self.answer_bytes);
            let windows: Vec<_> = asked
                .iter()
                .map(|cursor| Window { partition: (self.topic, cursor.partition), offset: cursor.left.start, bytes })
                .collect();
            let asked_at = Instant::now();
            let answers = fetch::fetch_within(self.leader, Isolation::Committed, &windows, self.answer_bytes).await;
            let fetched_bytes = answers.iter().flatten().map(Fetched::bytes).sum();

            let mut slices = Vec::new();
            for (position, (cursor, answer)) in asked.iter_mut().zip(answers).enumerate() {
                match answer {
                    Ok(fetched) => slices.extend(advance(cursor, fetched, position == 0)?),
                    Err(unknown) => self.set_back(cursor, unknown).await?,
                }
            }
            if self.outlet.sender.send(slices).await.is_err() {
                return Ok(());
            }
            self.outlet.pay_for(fetched_bytes, asked_at).await;
        }
    }

    async fn set_back(&self, cursor: &mut Cursor, unknown: Unknown) -> Result<(), Unknown> {
        if fetch::is_out_of_range(&unknown)
            && let Ok(log) = topics::logs(self.leader, &[(self.topic, cursor.partition)]).await.remove(0)
            && log.start > cursor.left.start
        {
            // Before the first record is read, the stretch merely starts later. After it, there would be a hole.
            if cursor.has_begun {
                return Err(on_partition(cursor.partition, &Unknown::new(Cause::Unreadable, OVERTAKEN)));
            }
            cursor.left.start = log.start.min(cursor.left.end);
            return Ok(());
        }
        match unknown.cause {
            Cause::Changing | Cause::Unreachable | Cause::Budget => cursor.setback = Some(unknown),
            _ => return Err(on_partition(cursor.partition, &unknown)),
        }
        Ok(())
    }
}

/// Moves the cursor past the whole batches that came. Only the first partition of a request is sure to get one.
fn advance(cursor: &mut Cursor, fetched: Fetched, is_first: bool) -> Result<Vec<Box<dyn RawBatch>>, Unknown> {
    let (from, stable) = (cursor.left.start, fetched.stable);
    let slices = Slice::cut(fetched, cursor.partition, cursor.left.clone())
        .map_err(|unknown| on_partition(cursor.partition, &unknown))?;
    match slices.last() {
        Some(last) => (cursor.left.start, cursor.has_begun) = (last.offsets.end, true),
        // Compaction has removed all that was left.
        None if is_first && stable >= cursor.left.end => cursor.left.start = cursor.left.end,
        None if is_first => {
            cursor.setback = Some(Unknown::new(
                Cause::Changing,
                format!("its leader has no committed records from offset {from} on"),
            ))
        }
        None => {}
    }
    Ok(slices.into_iter().map(|slice| Box::new(slice) as Box<dyn RawBatch>).collect())
}
