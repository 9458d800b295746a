//! One poll of a virtual host, through the management API alone.
//!
//! Nothing here speaks AMQP. A peek is a delivery, which brings a quorum queue's record nearer its delivery limit, and
//! even a passive declare renews a queue that should expire.

use std::sync::Arc;

use arrears_core::lag::{
    Arrival, Basis, Cause, Counters, Cursor, Dialect, Figure, Group, Member, Membership, Readership, Records,
    Retention, Snapshot, Tally, Unknown, Window, is_credible,
};
use arrears_core::time::{MILLISECOND, Micros, SECOND};
use arrears_core::words::excerpt;
use foldhash::HashMap;
use futures_util::future::{try_join, try_join_all};
use serde::Deserialize;
use serde_json::Value;

use super::client::{Client, segment};
use super::settings::Settings;
use crate::poll::{literals, now};
use crate::{Endpoint, Selection, Traffic};

pub(crate) const REASONS_FOR_ABSENCE: &[&str] = &[
    "The queue is in another virtual host. Name that in the URL, as in rabbitmq://HOST/VHOST.",
    "The queue expired or was deleted, as an exclusive or auto-delete one is when its consumers go.",
    "The name is spelled differently, or this is another cluster.",
];

const DIALECT: Dialect = Dialect {
    is_partitioned: false,
    can_set_aside: false,
    limit_deliveries: "Give the queue a dead-letter exchange, and only then a delivery-limit (on a quorum queue) or a \
                       reader that rejects without requeueing.",
    deadline: "consumer_timeout",
    retention: "the queue's message-ttl or max-length",
};

/// Queues and channels each report every five seconds by default, and the reports are gathered as often.
const SKEW: Micros = 10 * SECOND;

const COLUMNS: &str = "name,type,state,messages_ready,messages_unacknowledged,message_bytes_ready,\
    head_message_timestamp,arguments,effective_policy_definition,message_stats.publish,message_stats.ack,\
    message_stats.deliver_no_ack,message_stats.get_no_ack,message_stats.redeliver";
const CONSUMER_COLUMNS: &str = "queue.name,consumer_tag,prefetch_count,ack_required,exclusive,activity_status,\
    channel_details.peer_host";

/// Up to this many named queues are asked for one by one, which on a large broker is quicker than a listing.
const MOST_NAMED: usize = 16;

#[derive(Deserialize)]
struct Queue {
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    state: Option<String>,
    messages_ready: Option<u64>,
    messages_unacknowledged: Option<u64>,
    message_bytes_ready: Option<u64>,
    #[serde(default)]
    head_message_timestamp: Value,
    // Erlang spells an empty object as an empty list.
    #[serde(default)]
    arguments: Value,
    #[serde(default)]
    effective_policy_definition: Value,
    message_stats: Option<Totals>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Totals {
    publish: u64,
    ack: u64,
    deliver_no_ack: u64,
    get_no_ack: u64,
    redeliver: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Consumer {
    queue: Value,
    consumer_tag: String,
    prefetch_count: u64,
    ack_required: bool,
    exclusive: bool,
    activity_status: String,
    channel_details: Value,
}

/// Takes snapshots of one virtual host. Each queue is a group that reads a topic of the same name.
pub struct Poller {
    client: Client,
    pub(crate) selection: Selection,
}

impl Poller {
    pub(crate) fn new(endpoint: &Endpoint, selection: Selection) -> Self {
        Self { client: Client::new(endpoint), selection }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.client.traffic()
    }

    pub(crate) async fn poll(&mut self) -> Result<Snapshot, Unknown> {
        let (mut queues, consumers) =
            try_join(self.queues(), self.list::<Consumer>("consumers", CONSUMER_COLUMNS)).await?;
        let has_totals = queues.iter().any(|queue| queue.message_stats.is_some()) || self.keeps_totals().await?;
        queues.retain(|queue| self.selection.has_group(&queue.name) && self.selection.has_topic(&queue.name));
        queues.sort_by(|one, other| one.name.cmp(&other.name));
        let mut by_queue: HashMap<&str, Vec<&Consumer>> = HashMap::default();
        for consumer in &consumers {
            by_queue.entry(consumer.queue["name"].as_str().unwrap_or_default()).or_default().push(consumer);
        }
        let taken_at = now();
        let groups = queues
            .iter()
            .map(|queue| queue.group(by_queue.get(&*queue.name).map_or(&[], Vec::as_slice), has_totals, taken_at));
        Ok(Snapshot { taken_at, groups: groups.collect(), blind_spots: Vec::new(), position_lifetime: None })
    }

    async fn queues(&self) -> Result<Vec<Queue>, Unknown> {
        let named = literals(&self.selection.groups).or(literals(&self.selection.topics));
        let Some(names) = named.filter(|names| names.len() <= MOST_NAMED) else {
            return self.list("queues", COLUMNS).await;
        };
        let vhost = segment(self.client.vhost());
        let paths: Vec<_> =
            names.iter().map(|name| format!("queues/{vhost}/{}?columns={COLUMNS}", segment(name))).collect();
        Ok(try_join_all(paths.iter().map(|path| self.client.get::<Queue>(path))).await?.into_iter().flatten().collect())
    }

    async fn list<T: for<'de> Deserialize<'de>>(&self, what: &str, columns: &str) -> Result<Vec<T>, Unknown> {
        let vhost = self.client.vhost();
        let listed = self.client.get(&format!("{what}/{}?columns={columns}", segment(vhost))).await?;
        listed.ok_or_else(|| Unknown::new(Cause::Unreadable, format!("there is no virtual host '{}'", excerpt(vhost))))
    }

    /// Whether a queue without totals has had no traffic, as against a broker that counts none.
    async fn keeps_totals(&self) -> Result<bool, Unknown> {
        let overview = self.client.get::<Value>("overview?columns=rates_mode,disable_stats").await?.unwrap_or_default();
        Ok(overview["rates_mode"] != "none" && overview["disable_stats"] != true)
    }
}

impl Queue {
    fn group(&self, consumers: &[&Consumer], has_totals: bool, now: Micros) -> Group {
        let (protocol, name) = (self.protocol(), Arc::<str>::from(&*self.name));
        let membership = Membership::competing(protocol, Some(members(consumers)));
        let tally = self.tally(consumers, has_totals, now);
        let cursors = tally.map(|tally| vec![Cursor::tallied(name.clone(), Some(self.retention()), tally)]);
        Group { name, membership: Ok(membership), cursors }
    }

    fn protocol(&self) -> &'static str {
        match self.kind.as_deref() {
            Some("quorum") => "rabbitmq_quorum",
            Some("stream") => "rabbitmq_stream",
            _ => "rabbitmq_classic",
        }
    }

    fn tally(&self, consumers: &[&Consumer], has_totals: bool, now: Micros) -> Result<Tally, Unknown> {
        let (waiting, held) = self.counts()?;
        // The stamp is that of the oldest record, waiting or not. Those in flight were handed out first.
        let oldest = self.age(now);
        let bound = oldest.value().filter(|_| held > 0).map(|age| Figure::Known(age, Basis::AtMost));
        let waiting = Records::counted(waiting, || bound.unwrap_or_else(|| oldest.clone()));
        let totals = self.message_stats.or(has_totals.then(Totals::default));
        Ok(Tally {
            in_flight: Some(Records::counted(held, || oldest)),
            overrun: Figure::Known(0, Basis::AtLeast),
            counters: totals.map(Totals::counters).unwrap_or_default(),
            readers: Readership { count: Some(consumers.len()), idle: None, only_one: self.only_one(consumers) },
            window: prefetch(consumers),
            has_dead_letters: self.settings().get("dead-letter-exchange").is_some(),
            expires_within: self.duration("expires").filter(|_| consumers.is_empty()),
            owns_records: true,
            ..Tally::new(&DIALECT, waiting)
        })
    }

    fn counts(&self) -> Result<(u64, u64), Unknown> {
        let (cause, reason) = match (self.kind.as_deref(), self.state.as_deref()) {
            (Some("stream"), _) => {
                (Cause::NoPosition, "it is a stream, for which RabbitMQ gives its size and no backlog")
            }
            (_, Some("down" | "crashed" | "stopped" | "minority")) => {
                (Cause::Unreachable, "the queue or its node is down")
            }
            _ => match self.messages_ready.zip(self.messages_unacknowledged) {
                Some(counts) => return Ok(counts),
                None => {
                    (Cause::Changing, "RabbitMQ has no figures for it: it is seconds old, or statistics are turned off")
                }
            },
        };
        Err(Unknown::new(cause, reason))
    }

    fn age(&self, now: Micros) -> Figure<Micros> {
        // AMQP asks for seconds, and many producers give milliseconds.
        let stamps = self
            .head_message_timestamp
            .as_i64()
            .map(|stamp| [SECOND, MILLISECOND].map(|unit| stamp.saturating_mul(unit)));
        match stamps.into_iter().flatten().find(|stamp| is_credible(*stamp, now)) {
            Some(stamp) => Arrival::Stamped(stamp).age(now),
            None => Figure::Unknown(Unknown::new(
                Cause::Unstamped,
                "RabbitMQ shows no usable timestamp here, and a peek could delete the record; `lag --watch`, `diagnose` \
                 and `serve` estimate the age",
            )),
        }
    }

    fn settings(&self) -> Settings<'_> {
        Settings { arguments: &self.arguments, policy: &self.effective_policy_definition }
    }

    fn duration(&self, name: &str) -> Option<Micros> {
        Micros::try_from(self.settings().limit(name)?).ok()?.checked_mul(MILLISECOND)
    }

    fn retention(&self) -> Retention {
        if self.settings().get("dead-letter-exchange").is_some() {
            return Retention::default();
        }
        let drops = self.settings().get("overflow").is_none_or(|overflow| overflow == "drop-head");
        let each =
            self.message_bytes_ready.zip(self.messages_ready).and_then(|(bytes, count)| bytes.checked_div(count));
        Retention {
            time: self.duration("message-ttl"),
            bytes: self.settings().limit("max-length-bytes").filter(|_| drops),
            records: self.settings().limit("max-length").filter(|_| drops),
            bytes_per_offset: each,
        }
    }

    fn only_one(&self, consumers: &[&Consumer]) -> Option<&'static str> {
        let is_single = self.arguments["x-single-active-consumer"] == true;
        let exclusive = consumers.iter().any(|one| one.exclusive).then_some("an exclusive consumer");
        is_single.then_some("x-single-active-consumer").or(exclusive)
    }
}

impl Totals {
    fn counters(self) -> Counters {
        Counters {
            arrived: Some(self.publish),
            acknowledged: Some(self.ack.saturating_add(self.deliver_no_ack).saturating_add(self.get_no_ack)),
            redeliveries: Some(self.redeliver),
            skew: SKEW,
            ..Counters::default()
        }
    }
}

/// A new consumer's channel is described a few seconds late, so those with the same tag are told apart by number.
fn members(consumers: &[&Consumer]) -> Vec<Member> {
    let mut uses: HashMap<&str, u32> = HashMap::default();
    let members = consumers.iter().map(|Consumer { consumer_tag: tag, channel_details, .. }| {
        let number = *uses.entry(tag).and_modify(|count| *count += 1).or_insert(1);
        let id = if number == 1 { tag.clone() } else { format!("{tag} ({number})") };
        Member::competing(id, tag.clone(), channel_details["peer_host"].as_str().unwrap_or_default().to_owned())
    });
    members.collect()
}

/// The sum of the working consumers' prefetch, unless one has no limit.
fn prefetch(consumers: &[&Consumer]) -> Option<Window> {
    let working = consumers.iter().filter(|one| one.activity_status != "waiting");
    let limits = working.map(|one| (one.ack_required && one.prefetch_count > 0).then_some(one.prefetch_count));
    let records = limits.reduce(|one, other| Some(one?.saturating_add(other?)))??;
    Some(Window { records, setting: "the readers' prefetch", is_per_reader: true })
}
