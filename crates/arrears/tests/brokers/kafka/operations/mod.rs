//! The commands that change a cluster. Kafka's own clients say what became of positions and records.

mod checks;
mod crashes;
mod guards;
mod moves;
mod plans;
mod restores;

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::kafka::{Kafka, Topic, kafka};
use crate::support::{MINUTE_MS, Run, arrears_after, minutes_ago, side_by_side};

/// A stopped group at offset 10 of 100 records, a minute apart, with a state folder and a config of its own.
struct Case {
    kafka: &'static Kafka,
    topic: Topic<'static>,
    group: String,
    home: TempDir,
}

/// Every awkward shape that a record can have.
fn records(count: usize) -> Value {
    let first = minutes_ago(count as i64);
    let record = |index: usize| {
        let headers = json!([["trace", index.to_string()], ["trace", "again"], ["empty", ""], ["null", null]]);
        let mut record =
            json!({"stamp": first + index as i64 * MINUTE_MS, "key": format!("key-{index}"), "header_list": headers});
        record["value"] = match index % 4 {
            0 => Value::Null,
            1 => "".into(),
            2 => (0..=255_u8).map(char::from).collect::<String>().into(),
            _ => format!("order {index}").into(),
        };
        if index.is_multiple_of(5) {
            (record["key"], record["header_list"]) = (Value::Null, json!([]));
        }
        record
    };
    (0..count).map(record).collect()
}

impl Case {
    fn new() -> Self {
        Self::with(kafka(), json!({}))
    }

    fn with(kafka: &'static Kafka, config: Value) -> Self {
        let topic = kafka.topic_with(&[1], config);
        topic.drive("produce", json!({"batches": [records(100)], "codec": "zstd"}));
        Self::on(kafka, topic)
    }

    fn on(kafka: &'static Kafka, topic: Topic<'static>) -> Self {
        Self { kafka, group: topic.group_at(10), topic, home: tempfile::tempdir().unwrap() }
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Gives the topic these terms.
    fn policy(&self, terms: &str) {
        self.write("arrears/config.toml", &format!("[[stream]]\ntopic = \"{}\"\n{terms}\n", self.topic.name));
    }

    /// `line` after `wrapper`, if there is one. In it, HERE stands for the broker and the group, and TOPIC for the topic.
    fn command(&self, wrapper: &[&str], line: &str) -> Command {
        let mut command = arrears_after(wrapper);
        let line = line.replace("HERE", &format!("{} --group {}", self.kafka.url(), self.group));
        command.args(line.replace("TOPIC", &self.topic.name).split(' ')).current_dir(&self.home);
        command.env("XDG_STATE_HOME", self.home.path().join("state")).env("XDG_CONFIG_HOME", self.home.path());
        command.env_remove("ARREARS_STATE_DIR").env_remove("ARREARS_CONFIG");
        command
    }

    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(&[], line))
    }

    /// The plan's text, unwrapped.
    #[track_caller]
    fn plan(&self, line: &str) -> String {
        self.run(line).text().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn execute(&self, line: &str) -> Value {
        self.run(&format!("{line} --execute --yes --json")).json()
    }

    /// Asserts that executing `line` is refused for `cause`, and changes no position.
    #[track_caller]
    fn assert_refused(&self, line: &str, cause: &str) {
        let before = self.position();
        let run = self.run(&format!("{line} --execute --yes"));
        assert!(run.code == 2 && run.stderr.contains(cause), "{cause}: {run:#?}");
        assert_eq!(self.position(), before);
    }

    fn position(&self) -> Value {
        self.topic.drive("position", json!({"group": self.group}))
    }

    #[track_caller]
    fn journal(&self) -> Value {
        self.run("journal --json").json()
    }

    /// The offsets in an operation's capture.
    #[track_caller]
    fn captured(&self, operation: &Value) -> Vec<i64> {
        let lines = self.run(&format!("journal {operation} --records")).text();
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["offset"].as_i64().unwrap()).collect()
    }
}

/// The timestamp, key, value and headers of every committed record, as a Java consumer is handed them.
fn dump(topic: &Topic<'_>) -> Vec<Value> {
    serde_json::from_value(topic.drive("dump", json!({}))).unwrap()
}
