//! The commands that change a queue or a stream. Each broker's plain client says what became of the records.

mod crashes;
mod damage;
mod nats;
mod rabbitmq;
mod redis;

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{self, Run, arrears_after, assert_has, key_file, side_by_side};

/// A queue or stream to operate on, with a state folder and a config of its own.
struct Console {
    url: String,
    topic: String,
    home: TempDir,
}

impl Console {
    fn new(url: String, topic: &str) -> Self {
        Self { url, topic: topic.to_owned(), home: tempfile::tempdir().unwrap() }
    }

    /// `line` after `wrapper`, if there is one. In it, HERE stands for the broker and the topic.
    ///
    /// The journal keeps no password, so the commands that take their URL from it get that from the environment.
    fn command(&self, wrapper: &[&str], line: &str) -> Command {
        let mut command = arrears_after(wrapper);
        command.args(line.replace("HERE", &format!("{} --topic {}", self.url, self.topic)).split(' '));
        command.envs(
            ["RABBITMQ", "NATS", "REDIS"].map(|name| (format!("ARREARS_{name}_PASSWORD"), support::password("admin"))),
        );
        command.env("ARREARS_STATE_DIR", self.home.path()).env("XDG_CONFIG_HOME", self.home.path());
        command.env_remove("ARREARS_CONFIG").current_dir(&self.home);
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
        self.run(&format!("{line} --execute --yes --json --timeout 60s")).json()
    }

    /// Executes `line` with `fault` injected into its system calls on the journal. Says whether it ran to its end.
    fn strike(&self, line: &str, fault: &str) -> bool {
        let (journal, fault) = (self.home.path().join("journal.jsonl"), format!("inject={fault}"));
        let strace = ["strace", "-qq", "-o", "/dev/null", "-P", journal.to_str().unwrap(), "-e", &fault];
        self.command(&strace, &format!("{line} --execute --yes --timeout 60s")).output().unwrap().status.success()
    }

    #[track_caller]
    fn assert_refused(&self, line: &str, cause: &str) {
        let run = self.run(&format!("{line} --execute --yes"));
        assert!(run.code == 2 && run.stderr.contains(cause), "{cause}: {run:#?}");
    }

    fn policy(&self, terms: &str) {
        std::fs::create_dir_all(self.home.path().join("arrears")).unwrap();
        let table = format!("[[stream]]\ntopic = \"{}\"\n{terms}\n", self.topic);
        std::fs::write(self.home.path().join("arrears/config.toml"), table).unwrap();
    }

    fn operations(&self) -> Vec<Value> {
        serde_json::from_value(self.run("journal --json").json()["operations"].take()).unwrap()
    }

    /// The records in an operation's capture.
    #[track_caller]
    fn captured(&self, operation: &Value) -> Vec<Value> {
        self.run(&format!("journal {operation} --records")).text().lines().map(|line| line.parse().unwrap()).collect()
    }

    /// The messages of the failures that `check` finds, by name, on a stream that has an owner and tolerates no loss.
    #[track_caller]
    fn failures(&self) -> Vec<String> {
        self.policy("owner = \"us\"\ntolerable_loss = \"none\"");
        // RabbitMQ has no figures for a queue in its first second.
        let run = support::eventually(|| {
            Some(self.run("check HERE --json"))
                .filter(|run| !(run.stdout.contains("no figures") || run.stderr.contains("no group reads")))
        });
        let found: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}"));
        assert_eq!(found["unknown"], json!([]));
        let failures = found["failures"].as_array().unwrap();
        assert_eq!(run.code, i32::from(!failures.is_empty()));
        failures
            .iter()
            .map(|one| format!("{}: {}", one["check"].as_str().unwrap(), one["message"].as_str().unwrap()))
            .collect()
    }

    /// Asserts that `check` finds exactly these failures, each given as its name and a part of its message.
    #[track_caller]
    fn assert_failures(&self, expected: &[(&str, &str)]) {
        let found = self.failures();
        let is_found =
            |(name, part): &(&str, &str)| found.iter().any(|one| one.starts_with(name) && one.contains(part));
        assert!(found.len() == expected.len() && expected.iter().all(is_found), "{found:#?}");
    }
}

/// A backlog on any of the brokers.
enum Backlog {
    Queue(support::rabbitmq::Queue),
    Nats(support::nats::Stream, support::nats::Consumer),
    Redis(support::redis::Stream),
}

const KINDS: [&str; 4] = ["classic", "quorum", "nats", "redis"];

impl Backlog {
    fn new(kind: &str, bodies: &[String]) -> (Self, Console) {
        let (backlog, url, name) = match kind {
            "nats" => {
                let stream = support::nats::Stream::create(json!({}));
                let (consumer, name) = (stream.consumer(json!({"max_ack_pending": -1})), stream.name.clone());
                (Self::Nats(stream, consumer), support::nats::url(), name)
            }
            "redis" => {
                let stream = support::redis::Stream::create();
                let name = stream.name.clone();
                (Self::Redis(stream), support::redis::url(), name)
            }
            _ => {
                let queue = support::rabbitmq::Queue::create(json!({"x-queue-type": kind}));
                let name = queue.name.clone();
                (Self::Queue(queue), support::rabbitmq::url(), name)
            }
        };
        backlog.publish(bodies);
        (backlog, Console::new(url, &name))
    }

    fn publish(&self, bodies: &[String]) {
        match self {
            Self::Queue(queue) => queue.publish(bodies.to_vec()),
            Self::Nats(stream, _) => stream.publish("a", bodies.to_vec()),
            Self::Redis(stream) => drop(stream.publish(bodies)),
        }
    }

    /// The bodies that a reader is handed from now on.
    fn drain(&self) -> Vec<String> {
        let bodies: Vec<Vec<u8>> = match self {
            Self::Queue(queue) => {
                // What a killed process held comes back a moment later.
                support::eventually(|| (queue.info()["messages_unacknowledged"].as_u64() <= Some(0)).then_some(()));
                let ready = queue.ready() as usize;
                queue.consume(0).take(ready).into_iter().map(|delivery| delivery.data).collect()
            }
            Self::Nats(_, consumer) => {
                let left = || consumer.info()["num_pending"].as_u64().filter(|left| *left > 0);
                let pages = std::iter::from_fn(|| left().map(|left| consumer.take(left.min(500) as usize)));
                pages.flatten().map(|message| message.payload.to_vec()).collect()
            }
            Self::Redis(stream) => {
                let ids = std::collections::BTreeSet::from_iter(stream.take("reader", 1 << 20));
                stream
                    .entries()
                    .into_iter()
                    .filter(|(id, _)| ids.contains(id))
                    .map(|(_, mut fields)| fields.remove(1))
                    .collect()
            }
        };
        bodies.into_iter().map(|body| String::from_utf8(body).unwrap()).collect()
    }
}

/// Distinct bodies that sort in their order.
fn bodies(numbers: std::ops::Range<usize>, bytes: usize) -> Vec<String> {
    numbers.map(|number| format!("{number:08}{}", "x".repeat(bytes))).collect()
}

fn on_each(story: impl Fn(&str) + Sync) {
    std::thread::scope(|scope| {
        for kind in KINDS {
            std::thread::Builder::new().name(kind.to_owned()).spawn_scoped(scope, || story(kind)).unwrap();
        }
    });
}

#[test]
fn a_purge_takes_only_what_was_planned_and_a_restore_puts_it_back_in_order() {
    on_each(|kind| {
        let (backlog, console) = Backlog::new(kind, &bodies(0..1500, 10));
        let plan = console.plan("purge HERE --save plan.json");
        for part in
            ["1,500 records", "discarded for EVERY reader", "the broker offers no way back", "captured to the state"]
        {
            assert!(plan.contains(part), "{plan}");
        }
        backlog.publish(&bodies(1500..1510, 10));
        let purged = console.execute("apply plan.json");
        assert_has(&purged, json!({"kind": "purge", "status": "done", "group": null, "capture": "required"}));
        assert_eq!(purged["captured"]["records"], 1500);
        console.assert_refused("undo", "`arrears restore 1` can publish them again");

        assert_eq!(console.execute("restore")["receivers"][0]["duplicates"], false);
        console.assert_refused("restore", "has brought these records back already");
        assert_eq!(backlog.drain(), [bodies(1500..1510, 10), bodies(0..1500, 10)].concat());
        let stored =
            ["journal.jsonl", "plan.json"].map(|name| std::fs::read_to_string(console.home.path().join(name)).unwrap());
        assert!(![plan, stored.concat(), console.plan("journal 1")].concat().contains("s3cret"));
    });
}

#[test]
fn a_purge_obeys_the_policy_and_captures_unless_it_is_given_a_reason() {
    on_each(|kind| {
        let (backlog, console) = Backlog::new(kind, &bodies(0..5, 1));
        console.policy("owner = \"the shop\"\ntolerable_loss = \"any\"\nwaive_order = false");
        assert!(console.plan("purge HERE").contains("is the shop"));
        assert_eq!(console.execute("purge HERE")["captured"]["records"], 5);
        console.assert_refused("restore", "the policy does not waive order");
        assert!(console.plan("purge HERE").contains("nothing to do"));

        backlog.publish(&bodies(0..5, 1));
        console.assert_refused("purge HERE --no-capture", "--reason");
        assert_has(
            &console.execute("purge HERE --no-capture --reason junk"),
            json!({"captured": null, "reason": "junk"}),
        );
        assert_eq!(backlog.drain(), [""; 0]);
        console.assert_refused("purge HERE-absent", "refused: there is no");
    });
}

#[test]
fn a_user_who_may_only_watch_changes_nothing() {
    on_each(|kind| {
        let (backlog, mut console) = Backlog::new(kind, &bodies(0..5, 1));
        console.url = console.url.replace("admin:adm1n", "monitor:m0nitor");
        console.assert_refused("purge HERE", "permission denied");
        assert_eq!(backlog.drain().len(), 5);
    });
}

#[test]
fn operations_work_over_tls() {
    let ports = [
        ("classic", "rabbitmq", "rabbitmqs", *support::rabbitmq::PORT + 2),
        ("redis", "redis", "rediss", *support::redis::PORT + 1),
    ];
    for (kind, broker, scheme, port) in ports {
        let (backlog, mut console) = Backlog::new(kind, &bodies(0..50, 1));
        let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|name| key_file(broker, name));
        console.url = format!("{scheme}://admin:@127.0.0.1:{port}?ca={ca}&cert={cert}&key={key}");
        assert_eq!(console.execute("purge HERE")["captured"]["records"], 50);
        console.execute("restore");
        assert_eq!(backlog.drain(), bodies(0..50, 1));
    }
}
