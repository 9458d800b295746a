//! Groups in every kind of trouble, side by side under one `arrears diagnose` for each broker.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::lines::{BAD, Holding, Line};
use super::{await_reading, pause};
use crate::support::{arrears, assert_has};

/// RabbitMQ takes thirty seconds to show a loss, and needs twelve before it.
const WATCH: &str = "48s";
const LEAD_SECONDS: f64 = 12.0;

/// Each broker's diagnosis, by scene.
static PLAYED: LazyLock<BTreeMap<&str, BTreeMap<&str, Value>>> = LazyLock::new(|| {
    let plays: [(_, fn(&mut Stage)); 3] =
        [("rabbitmq", super::rabbitmq::set), ("nats", super::nats::set), ("redis", super::redis::set)];
    let running = plays.map(|(broker, set)| (broker, thread::spawn(move || Stage::play(set))));
    running.into_iter().map(|(broker, play)| (broker, play.join().unwrap())).collect()
});

/// The diagnosis of one scene, which must have the expected fields.
#[track_caller]
pub fn scene(broker: &str, name: &str, expected: Value) -> &'static Value {
    let group = &PLAYED[broker][name];
    assert_has(group, expected);
    group
}

/// Every scene's diagnosis on one broker.
pub fn all(broker: &str) -> &'static BTreeMap<&'static str, Value> {
    &PLAYED[broker]
}

/// The records in a group's events of one kind.
pub fn records(group: &Value, kind: &str) -> u64 {
    let events = group["events"].as_array().unwrap().iter().filter(|event| event["kind"] == kind);
    events.map(|event| event["records"].as_u64().unwrap_or(0)).sum()
}

/// Asserts that some sentence of a group's `part` has these words.
#[track_caller]
pub fn assert_says(group: &Value, part: &str, words: &str) {
    assert!(group[part].to_string().contains(words), "no '{words}' in the {part} of {group:#}");
}

#[derive(Default)]
pub struct Stage {
    url: String,
    groups: BTreeMap<&'static str, String>,
    props: Vec<Box<dyn Any + Send>>,
    /// What happens once the watch is well under way.
    cues: Vec<Box<dyn FnOnce()>>,
    actors: Vec<thread::JoinHandle<()>>,
    is_over: Arc<AtomicBool>,
}

impl Stage {
    /// Adds a scene that begins with `backlog` records.
    pub fn add<L: Line + 'static>(&mut self, name: &'static str, line: L, backlog: usize) -> Arc<L> {
        let line = Arc::new(line);
        line.publish("x", backlog);
        self.url = line.url();
        self.groups.insert(name, line.group().to_owned());
        self.keep(line.clone());
        line
    }

    pub fn keep(&mut self, prop: impl Any + Send) {
        self.props.push(Box::new(prop));
    }

    pub fn cue(&mut self, action: impl FnOnce() + 'static) {
        self.cues.push(Box::new(action));
    }

    /// Calls `act` with how many are due, at so many a second. It goes by the clock, so a busy machine changes no rate.
    pub fn repeat(&mut self, rate: f64, mut act: impl FnMut(usize) + Send + 'static) {
        let (is_over, began, mut done) = (self.is_over.clone(), Instant::now(), 0);
        self.actors.push(thread::spawn(move || {
            while !is_over.load(Ordering::Relaxed) {
                pause(0.2);
                let due = (began.elapsed().as_secs_f64() * rate) as usize;
                if due > done {
                    act(due - std::mem::replace(&mut done, due));
                }
            }
        }));
    }

    pub fn feed(&mut self, line: &Arc<impl Line + 'static>, rate: f64) {
        let line = line.clone();
        self.repeat(rate, move |due| line.publish("x", due));
    }

    /// Has records arrive and be worked on at these rates.
    pub fn flow(&mut self, line: &Arc<impl Line + 'static>, arrival: f64, drain: f64) {
        self.feed(line, arrival);
        let line = line.clone();
        self.repeat(drain, move |due| line.work(due));
    }

    /// The scenes that every broker has.
    pub fn add_usual<L: Holding + 'static>(&mut self, new: fn() -> L) {
        self.add("idle", new(), 0);
        self.add("stopped", new(), 10);
        for (name, backlog) in [("stuck", 10), ("held", 3)] {
            let held = self.add(name, new(), backlog).hold(3);
            self.keep(held);
        }
        for (name, backlog, arrival, drain) in
            [("busy", 0, 20.0, 200.0), ("slow", 0, 30.0, 10.0), ("draining", 2_000, 5.0, 20.0)]
        {
            let line = self.add(name, new(), backlog);
            self.flow(&line, arrival, drain);
        }
        let line = self.add("poison", new(), 0);
        line.publish(BAD, 1);
        self.flow(&line, 0.5, 20.0);
    }

    fn play(set: fn(&mut Self)) -> BTreeMap<&'static str, Value> {
        let mut stage = Self::default();
        set(&mut stage);
        await_reading(&stage.url, &stage.groups["stopped"], json!({"unread": 10}));
        let mut watch = arrears();
        watch.args(["diagnose", &stage.url, "--json", "--for", WATCH, "--max-age", "15s"]);
        watch.args(stage.groups.values().flat_map(|group| ["--group", group]));
        let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let note = BufReader::new(watch.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(note.starts_with("watching for"), "{note}");
        pause(LEAD_SECONDS);
        stage.cues.drain(..).for_each(|action| action());

        let output = watch.wait_with_output().unwrap();
        stage.is_over.store(true, Ordering::Relaxed);
        stage.actors.drain(..).for_each(|actor| actor.join().unwrap());
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
        let listed = || ["groups", "vanished"].into_iter().flat_map(|list| diagnosis[list].as_array().unwrap());
        let find = |name: &str| listed().find(|group| group["name"] == name).unwrap().clone();
        stage.groups.iter().map(|(scene, name)| (*scene, find(name))).collect()
    }
}
