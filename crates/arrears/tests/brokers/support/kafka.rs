//! A real Kafka, driven by Kafka's own Java clients through `Driver.java`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Value, json};

use super::{Run, arrears, brokers, minutes_ago, port_of, unique};

/// The broker that tests share: `kafka`, or the one that `ARREARS_TEST_KAFKA` names.
pub fn kafka() -> &'static Kafka {
    static SHARED: LazyLock<Kafka> = LazyLock::new(|| Kafka::connect(&shared_name()));
    &SHARED
}

pub fn shared_name() -> String {
    std::env::var("ARREARS_TEST_KAFKA").unwrap_or_else(|_| "kafka".to_owned())
}

pub struct Kafka {
    /// `HOST:PORT`
    pub address: String,
    /// The driver ends when its input closes, which at the latest is when the tests end.
    driver: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl Kafka {
    /// Attaches to a broker that `scripts/brokers` has started.
    pub fn connect(name: &str) -> Self {
        Self::at(format!("127.0.0.1:{}", port_of(name)))
    }

    /// Attaches to the broker at `HOST:PORT`.
    pub fn at(address: String) -> Self {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/brokers/support/Driver.java");
        let mut java = brokers();
        java.args(["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", source, &address]);
        let mut driver = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(driver.stdout.take().unwrap());
        Self { address, driver: Mutex::new((driver, answers)) }
    }

    pub fn url(&self) -> String {
        format!("kafka://{}", self.address)
    }

    /// Runs one of the commands of `Driver.java`.
    #[track_caller]
    pub fn drive(&self, command: Value) -> Value {
        let (driver, answers) = &mut *self.driver.lock().unwrap_or_else(PoisonError::into_inner);
        driver.stdin.as_mut().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
        let mut answer: Value = serde_json::from_str(&answers.lines().next().unwrap().unwrap()).unwrap();
        assert!(answer["error"].is_null(), "{}: {}", command["do"], answer["error"]);
        answer["result"].take()
    }

    /// A new topic with one partition and default settings.
    pub fn topic(&self) -> Topic<'_> {
        self.topic_with(&[1], json!({}))
    }

    /// A new topic with a partition on each of `leaders`.
    pub fn topic_with(&self, leaders: &[i32], config: Value) -> Topic<'_> {
        let topic = Topic { kafka: self, name: unique("topic"), partition: 0 };
        topic.drive("create", json!({"leaders": leaders, "config": config}));
        topic
    }

    /// Runs `arrears lag` on this broker.
    pub fn lag(&self, flags: &[&str]) -> Run {
        Run::of(arrears().args(["lag", &self.url()]).args(flags))
    }

    /// One group's entry in the JSON of `arrears lag`.
    #[track_caller]
    pub fn group(&self, name: &str) -> Value {
        self.lag(&["--json", "--group", name]).json()["groups"][0].take()
    }
}

/// A topic, and the partition of it that commands act on.
pub struct Topic<'a> {
    kafka: &'a Kafka,
    pub name: String,
    partition: i32,
}

impl Topic<'_> {
    pub fn partition(&self, partition: i32) -> Self {
        Self { kafka: self.kafka, name: self.name.clone(), partition }
    }

    #[track_caller]
    pub fn drive(&self, action: &str, mut command: Value) -> Value {
        command["do"] = action.into();
        command["topic"] = self.name.as_str().into();
        command["partition"] = self.partition.into();
        self.kafka.drive(command)
    }

    /// Writes each list of records as one batch.
    pub fn produce(&self, batches: &[Value]) {
        self.drive("produce", json!({"batches": batches}));
    }

    /// Writes batches in a transaction, and leaves it open.
    pub fn begin(&self, batches: &[Value]) -> String {
        let transaction = unique("transaction");
        self.drive("produce", json!({"batches": batches, "transaction": transaction}));
        transaction
    }

    /// Ends a transaction by `commit` or `abort`.
    pub fn end(&self, transaction: &str, outcome: &str) {
        self.drive(&format!("{outcome}_transaction"), json!({"transaction": transaction}));
    }

    pub fn commit(&self, group: &str, offset: i64) {
        self.drive("commit", json!({"group": group, "offset": offset}));
    }

    /// A new group with no members and a position at `offset`.
    pub fn group_at(&self, offset: i64) -> String {
        let group = unique("group");
        self.commit(&group, offset);
        group
    }

    /// What `arrears lag` says of this partition for a group at `offset`.
    #[track_caller]
    pub fn reading_at(&self, offset: i64) -> Value {
        self.kafka.group(&self.group_at(offset))["partitions"][self.partition as usize].take()
    }

    /// The offsets that a `read_committed` Java consumer is handed from `offset` on.
    pub fn read(&self, offset: i64) -> Vec<i64> {
        serde_json::from_value(self.drive("read", json!({"offset": offset}))).unwrap()
    }
}

/// A batch of `count` records, all stamped `minutes` ago.
pub fn batch(count: usize, minutes: i64) -> Value {
    vec![json!({"stamp": minutes_ago(minutes)}); count].into()
}

/// The same, with records of `bytes` each.
pub fn heavy_batch(count: usize, minutes: i64, bytes: usize) -> Value {
    vec![json!({"stamp": minutes_ago(minutes), "repeat": bytes}); count].into()
}
