//! Each operation is killed, runs out of disk and loses its broker at each of its steps.
//!
//! Every step begins or ends with an entry in the journal, so strace strikes at the system calls that write those.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::restores::{slow_restore, start_publishing};
use super::{Case, dump, side_by_side};
use crate::support::kafka::{Kafka, Topic, kafka, shared_name};
use crate::support::{Run, assert_has, brokers, eventually};

/// Each operation, and how many entries it writes.
const OPERATIONS: [(&str, usize); 5] = [("move", 4), ("apply", 4), ("set-aside", 6), ("undo", 3), ("restore", 4)];

/// An operation that is ready to run. Each skips, or deals with the skipping of, offsets 10 to 49.
struct Trial {
    case: Case,
    copy: Topic<'static>,
    line: String,
    /// The position before and after.
    positions: [i64; 2],
    earlier: usize,
    publishes: bool,
}

impl Trial {
    fn new(kafka: &'static Kafka, operation: &str) -> Self {
        let (case, copy) = (Case::with(kafka, json!({})), kafka.topic());
        // A shift, since doing that twice would show.
        let shift = "move HERE --topic TOPIC --shift 40 --timeout 60s";
        let earlier = usize::from(matches!(operation, "undo" | "restore"));
        if earlier > 0 {
            case.execute(shift);
        }
        let (line, positions) = match operation {
            "move" => ("move HERE --topic TOPIC --shift 40".to_owned(), [10, 50]),
            "apply" => {
                case.run(&format!("{shift} --save plan.json")).text();
                ("apply plan.json".to_owned(), [10, 50])
            }
            "set-aside" => (format!("set-aside HERE --topic TOPIC --offset 49 --to-topic {}", copy.name), [10, 50]),
            "undo" => ("undo".to_owned(), [50, 10]),
            _ => (format!("restore --to-topic {}", copy.name), [50, 50]),
        };
        Self { publishes: line.contains("--to-topic"), line: line + " --timeout 60s", case, copy, positions, earlier }
    }

    fn start(&self, wrapper: &[&str]) -> Child {
        let mut command = self.case.command(wrapper, &format!("{} --execute --yes", self.line));
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Starts it with `fault` injected into its calls on the journal.
    fn start_with(&self, fault: &str) -> Child {
        let journal = self.case.home.path().join("state/arrears/journal.jsonl");
        self.start(&[
            "strace",
            "-D",
            "-qq",
            "-o",
            "/dev/null",
            "-P",
            journal.to_str().unwrap(),
            "-e",
            &format!("inject={fault}"),
        ])
    }

    fn entries(&self) -> usize {
        let journal =
            std::fs::read_to_string(self.case.home.path().join("state/arrears/journal.jsonl")).unwrap_or_default();
        journal.lines().filter(|line| line.contains(&format!("\"operation\":{},", self.earlier + 1))).count()
    }

    fn ours(&self) -> Vec<Value> {
        self.case.journal()["operations"].as_array().unwrap()[self.earlier..].to_vec()
    }

    fn assert_nothing_lost_or_misreported(&self) {
        let (operation, position, copied) =
            (self.ours().pop().unwrap_or_default(), self.case.position(), dump(&self.copy));
        let stage = operation["stage"].as_str().unwrap_or("begun");
        if position == 50 {
            let capturing = if self.earlier > 0 { json!(1) } else { operation["operation"].clone() };
            assert_eq!(self.case.captured(&capturing), (10..50).collect::<Vec<_>>());
        }
        assert!(
            position == self.positions[0] || (stage == "moving" && position == self.positions[1]),
            "{position}: {operation:#}"
        );
        match stage {
            "begun" | "captured" => assert_eq!(copied, [] as [Value; 0]),
            "published" | "moving" if self.publishes => assert_eq!(copied, dump(&self.case.topic)[10..50]),
            _ => {}
        }
        assert!(operation["status"] != "running" && (operation["status"] != "done" || position == self.positions[1]));
    }

    fn assert_running_again_finishes(&self) {
        self.assert_nothing_lost_or_misreported();
        let done = || self.ours().iter().filter(|operation| operation["status"] == "done").count();
        if done() == 0 {
            self.case.execute(&self.line);
        }
        self.assert_nothing_lost_or_misreported();
        assert_eq!((done(), self.case.position()), (1, json!(self.positions[1])));
        assert_eq!(dump(&self.copy).len(), if self.publishes { 40 } else { 0 });
    }
}

fn at_each_step<T: Send>(name: &str, work: impl Fn(&'static str, usize, usize) -> T + Sync) -> Vec<T> {
    let steps =
        OPERATIONS.into_iter().flat_map(|(operation, last)| (1..=last).map(move |step| (operation, step, last)));
    std::thread::scope(|scope| {
        let spawn = |(operation, step, last)| {
            let (thread, work) = (std::thread::Builder::new().name(format!("{operation}, {name} {step}")), &work);
            thread.spawn_scoped(scope, move || work(operation, step, last)).unwrap()
        };
        steps.map(spawn).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// `STEP` in `fault` stands for the entry's number.
fn strike_at_each_step(fault: &str, code: Option<i32>) {
    at_each_step(fault, |operation, step, _| {
        let trial = Trial::new(kafka(), operation);
        assert_eq!(trial.start_with(&fault.replace("STEP", &step.to_string())).wait().unwrap().code(), code);
        assert_eq!(trial.entries(), step - usize::from(fault.starts_with("pwrite64")), "it struck elsewhere");
        trial.assert_running_again_finishes();
    });
}

#[test]
#[ignore = "long, and needs strace; scripts/test --full runs it"]
fn killed_before_each_entry() {
    strike_at_each_step("pwrite64:signal=KILL:when=STEP", None);
}

#[test]
#[ignore = "long, and needs strace; scripts/test --full runs it"]
fn killed_after_each_entry() {
    strike_at_each_step("fdatasync:signal=KILL:when=STEP", None);
}

#[test]
#[ignore = "long, and needs strace; scripts/test --full runs it"]
fn the_disk_is_full_from_each_entry_on() {
    strike_at_each_step("pwrite64:error=ENOSPC:when=STEP+", Some(2));
}

#[test]
#[ignore = "kills the broker, and needs strace; scripts/test --full runs it"]
fn the_broker_dies_at_each_step() {
    let signal = |name: &str, child: &Child| {
        Run::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())])).text()
    };
    let (slow, paused) = std::thread::scope(|scope| {
        let slow = scope.spawn(|| slow_restore(kafka()));
        let paused = at_each_step("broker", |operation, step, last| {
            let trial = (step < last).then(|| Trial::new(kafka(), operation))?;
            let child = trial.start_with(&format!("fdatasync:signal=STOP:when={step}"));
            eventually(|| (trial.entries() == step).then_some(()));
            Some((trial, child))
        });
        (slow.join().unwrap(), paused)
    });
    let (case, copy, line) = slow;
    let mut publishing = start_publishing(&case, &line);
    Run::of(brokers().args(["kill", &shared_name(), "1"])).text();

    let mut paused: Vec<_> = paused.into_iter().flatten().collect();
    paused.iter().for_each(|(_, child)| _ = signal("CONT", child));
    assert_eq!(publishing.wait().unwrap().code(), Some(2));
    for (trial, child) in &mut paused {
        let code = child.wait().unwrap().code();
        // A restore that has published everything needs the broker no more.
        let expected = if trial.line.starts_with("restore") && trial.ours()[0]["stage"] == "published" { 0 } else { 2 };
        assert_eq!(code, Some(expected), "{}", trial.line);
    }
    Run::of(brokers().args(["revive", &shared_name(), "1"])).text();
    std::thread::scope(|scope| {
        paused.iter().for_each(|(trial, _)| _ = scope.spawn(|| trial.assert_running_again_finishes()));
        assert_has(&case.execute(&line), json!({"operation": 2, "status": "done"}));
        assert_eq!(dump(&copy), dump(&case.topic)[10..]);
    });
}

#[test]
fn a_capture_that_is_cut_off_moves_nothing() {
    side_by_side!(killed_within_the_capture, out_of_room_within_the_capture, killed_within_an_entry);
}

/// Runs a move whose files may not grow past `blocks` of 512 bytes. `setup` decides whether that kills it.
fn cut_off(setup: &str, blocks: u32, code: Option<i32>) -> Trial {
    let trial = Trial::new(kafka(), "move");
    let script = format!("{setup}; ulimit -c 0; ulimit -f {blocks}; exec \"$0\" \"$@\"");
    assert_eq!(trial.start(&["sh", "-c", &script]).wait().unwrap().code(), code);
    assert_eq!(trial.case.position(), 10);
    trial
}

fn killed_within_the_capture() {
    let trial = cut_off("true", 8, None);
    assert_has(&trial.ours()[0], json!({"status": "interrupted", "stage": "begun"}));
    trial.assert_running_again_finishes();
    assert_eq!(trial.case.home.path().join("state/arrears/captures").read_dir().unwrap().count(), 1);
}

fn out_of_room_within_the_capture() {
    let trial = cut_off("trap '' XFSZ", 8, Some(2));
    assert_has(&trial.ours()[0], json!({"status": "failed", "stage": "begun"}));
    trial.assert_running_again_finishes();
}

fn killed_within_an_entry() {
    let trial = cut_off("true", 1, None);
    assert_eq!(trial.ours(), [] as [Value; 0]);
    trial.assert_running_again_finishes();
}
