//! What the shared tests do to a group and its records, in each broker's own way.

use std::any::Any;

use lapin::BasicProperties;
use lapin::options::{BasicGetOptions, BasicNackOptions};
use serde_json::{Value, json};

use crate::support::kafka::{Topic, kafka};
use crate::support::{block_on, nats, rabbitmq, redis, unique};

/// The body of a record that no reader can handle.
pub const BAD: &str = "bad";

/// A new topic, queue or stream with one group.
pub trait Line: Send + Sync {
    fn url(&self) -> String;
    fn group(&self) -> &str;
    fn publish(&self, body: &str, count: usize);
    /// Takes up to `count` records and acknowledges them, but sends a bad one back.
    fn work(&self, count: usize);
    /// Deletes every record, behind the group's back.
    fn destroy(&self);
    /// All that a watcher could disturb.
    fn state(&self) -> Value;
}

/// One whose broker shows what is in flight.
pub trait Holding: Line {
    /// Takes `count` records, and holds them while the result lives.
    fn hold(&self, count: usize) -> Box<dyn Any + Send>;
}

pub struct RabbitMq {
    pub queue: rabbitmq::Queue,
    link: rabbitmq::Link,
}

impl RabbitMq {
    pub fn with(arguments: Value) -> Self {
        Self { queue: rabbitmq::Queue::create(arguments), link: rabbitmq::Link::open() }
    }

    pub fn new() -> Self {
        Self::with(json!({}))
    }
}

impl Line for RabbitMq {
    fn url(&self) -> String {
        rabbitmq::url_as("monitor")
    }

    fn group(&self) -> &str {
        &self.queue.name
    }

    fn publish(&self, body: &str, count: usize) {
        let stamped = BasicProperties::default().with_timestamp(jiff::Timestamp::now().as_second() as u64);
        for _ in 0..count {
            let (channel, key) = (&self.link.channel, self.group().into());
            block_on(channel.basic_publish("".into(), key, Default::default(), body.as_bytes(), stamped.clone()))
                .unwrap();
        }
    }

    fn work(&self, count: usize) {
        let next = || block_on(self.link.channel.basic_get(self.group().into(), BasicGetOptions::default())).unwrap();
        for message in std::iter::from_fn(next).take(count).collect::<Vec<_>>() {
            match message.data == BAD.as_bytes() {
                true => block_on(message.nack(BasicNackOptions { requeue: true, multiple: false })).unwrap(),
                false => block_on(message.ack(Default::default())).unwrap(),
            };
        }
    }

    fn destroy(&self) {
        block_on(self.link.channel.queue_purge(self.group().into(), Default::default())).unwrap();
    }

    fn state(&self) -> Value {
        // Its figures appear one by one.
        let info = crate::support::eventually(|| Some(self.queue.info()).filter(|info| info["consumers"].is_u64()));
        json!([self.queue.ready(), info["consumers"], info["message_stats"]["deliver_get"].as_u64().unwrap_or(0)])
    }
}

impl Holding for RabbitMq {
    fn hold(&self, count: usize) -> Box<dyn Any + Send> {
        let mut member = self.queue.consume(count as u16);
        member.take(count);
        Box::new(member)
    }
}

pub struct Nats {
    pub stream: nats::Stream,
    pub consumer: nats::Consumer,
}

impl Nats {
    /// A `filter_subject` is taken to be under the stream's name.
    pub fn with(stream: Value, mut consumer: Value) -> Self {
        let stream = nats::Stream::create(stream);
        if let Some(filter) = consumer.get_mut("filter_subject") {
            *filter = format!("{}.{}", stream.name, filter.as_str().unwrap()).into();
        }
        Self { consumer: stream.consumer(consumer), stream }
    }

    pub fn new() -> Self {
        Self::with(json!({}), json!({"ack_wait": 600_000_000_000_u64}))
    }
}

impl Line for Nats {
    fn url(&self) -> String {
        nats::url_as("monitor")
    }

    fn group(&self) -> &str {
        &self.consumer.name
    }

    fn publish(&self, body: &str, count: usize) {
        self.stream.publish("ours", vec![body; count]);
    }

    fn work(&self, count: usize) {
        let (bad, good): (Vec<_>, Vec<_>) = self.consumer.take(count).into_iter().partition(|one| one.payload == BAD);
        nats::settle(&good, "+ACK");
        nats::settle(&bad, "-NAK");
    }

    fn destroy(&self) {
        nats::api(&format!("STREAM.PURGE.{}", self.stream.name), Value::Null);
    }

    fn state(&self) -> Value {
        let info = self.consumer.info();
        json!([self.stream.state(), info["delivered"], info["ack_floor"], info["num_pending"]])
    }
}

impl Holding for Nats {
    fn hold(&self, count: usize) -> Box<dyn Any + Send> {
        Box::new(self.consumer.take(count))
    }
}

pub struct Redis(pub redis::Stream);

impl Redis {
    pub fn new() -> Self {
        Self(redis::Stream::create())
    }

    /// Runs a command whose words have `KEY` and `GROUP_` for this line's own.
    #[track_caller]
    pub fn run<T: ::redis::FromRedisValue>(&self, words: &str) -> T {
        let words = words.replace("KEY", &self.0.name).replace("GROUP_", &self.0.group);
        redis::run(&words.split(' ').collect::<Vec<_>>())
    }
}

impl Line for Redis {
    fn url(&self) -> String {
        redis::url_as("monitor")
    }

    fn group(&self) -> &str {
        &self.0.group
    }

    fn publish(&self, body: &str, count: usize) {
        if count > 0 {
            self.0.publish(vec![body; count]);
        }
    }

    /// It reads its own history first, as a reader that has failed does.
    fn work(&self, count: usize) {
        for from in ["0", ">"] {
            let read: Option<Vec<(String, Vec<redis::Entry>)>> =
                self.run(&format!("XREADGROUP GROUP GROUP_ worker COUNT {count} STREAMS KEY {from}"));
            let entries = read.into_iter().flatten().flat_map(|(_, entries)| entries);
            let good: Vec<_> = entries.filter(|(_, fields)| fields[1] != BAD.as_bytes()).map(|(id, _)| id).collect();
            if !good.is_empty() {
                self.0.ack(&good);
            }
        }
    }

    fn destroy(&self) {
        self.run::<()>("XTRIM KEY MAXLEN 0");
    }

    fn state(&self) -> Value {
        format!("{:?}", self.run::<::redis::Value>("XINFO STREAM KEY FULL")).into()
    }
}

impl Holding for Redis {
    fn hold(&self, count: usize) -> Box<dyn Any + Send> {
        Box::new(self.0.take("holder", count))
    }
}

/// A consumer group, or a share group, whose reader has come and gone once.
pub struct Kafka {
    pub topic: Topic<'static>,
    group: String,
    is_shared: bool,
}

impl Kafka {
    pub fn new() -> Self {
        Self::begun(false)
    }

    pub fn shared() -> Self {
        Self::begun(true)
    }

    fn begun(is_shared: bool) -> Self {
        let line = Self { topic: kafka().topic(), group: unique("group"), is_shared };
        line.publish("x", 1);
        line.work(1);
        line
    }

    /// Takes the next `count` records of a share group, and accepts all but those at the offsets in `release`.
    pub fn share(&self, count: usize, release: &[i64]) {
        self.topic.drive("share", json!({"group": self.group, "count": count, "release": release}));
    }
}

impl Line for Kafka {
    fn url(&self) -> String {
        kafka().url()
    }

    fn group(&self) -> &str {
        &self.group
    }

    fn publish(&self, body: &str, count: usize) {
        self.topic.produce(&vec![json!([{"value": body}]); count]);
    }

    fn work(&self, count: usize) {
        match self.is_shared {
            true => self.share(count, &[]),
            false => _ = self.topic.drive("consume", json!({"group": self.group, "count": count})),
        }
    }

    fn destroy(&self) {
        self.topic.drive("delete_before", json!({"offset": -1}));
    }

    fn state(&self) -> Value {
        self.topic.drive(if self.is_shared { "share_position" } else { "position" }, json!({"group": self.group}))
    }
}
