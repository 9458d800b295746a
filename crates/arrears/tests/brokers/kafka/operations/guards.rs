//! What is refused.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{Case, records, side_by_side};
use crate::support::kafka::{Kafka, kafka, shared_name};
use crate::support::{assert_has, eventually, unique};

#[test]
fn a_slip_is_refused_and_creates_nothing() {
    let case = Case::new();
    let (url, absent) = (case.kafka.url(), unique("absent"));
    for (line, cause) in [
        (format!("move {url} --group {absent} --topic TOPIC --to latest"), "there is no group"),
        (format!("move {url} --group {}* --topic TOPIC --to latest", case.group), "there is no group"),
        (format!("move HERE --topic {absent} --to latest"), "does not know this topic"),
        (format!("set-aside HERE --topic TOPIC --offset 10 --to-topic {absent}"), "does not know this topic"),
        ("move HERE --topic TOPIC:1 --to latest".into(), "last partition is 0"),
        ("move HERE --topic TOPIC --to 101".into(), "out of range"),
        ("move HERE --topic TOPIC --to 1800000000000".into(), "out of range"),
        ("move HERE --topic TOPIC --shift -11".into(), "out of range"),
        ("move HERE --topic TOPIC --to 2999-01-01T00:00:00Z".into(), "in the future"),
        ("move HERE --topic TOPIC --to 1e9".into(), "plain digits"),
        ("move HERE --to latest".into(), "--all-topics"),
        ("move HERE --topic TOPIC --to latest --no-capture".into(), "--reason"),
        ("move HERE --topic TOPIC --to latest --no-capture --reason=".into(), "--reason"),
        ("set-aside HERE --topic TOPIC --offset 9".into(), "already past"),
        ("set-aside HERE --topic TOPIC --offset 100".into(), "no record at offset"),
        ("undo".into(), "no operation to undo"),
        ("restore".into(), "no capture"),
    ] {
        case.assert_refused(&line, cause);
    }
    let unconfirmed = case.run("move HERE --topic TOPIC --to latest --execute");
    assert!(unconfirmed.code == 2 && unconfirmed.stderr.contains("--yes"), "{unconfirmed:#?}");
    for list in ["groups", "topics"] {
        assert!(!case.kafka.drive(json!({"do": list})).to_string().contains(&absent));
    }
    assert_eq!(case.journal()["operations"], json!([]));
}

fn refuses_a_member(protocol: &str) {
    let case = Case::new();
    case.topic.drive("join", json!({"group": case.group, "protocol": protocol}));
    case.assert_refused("move HERE --topic TOPIC --to latest", "has 1 member, such as reader");
    assert_eq!(case.run("move HERE --topic TOPIC --to latest").code, 2);
    case.topic.drive("leave", json!({"group": case.group}));
}

#[test]
fn a_group_with_a_member_is_refused() {
    refuses_a_member("classic");
}

#[test]
fn a_group_with_a_member_is_refused_since_kafka4() {
    refuses_a_member("consumer");
}

#[test]
fn nothing_is_skipped_inside_an_open_transaction() {
    let case = Case::new();
    let transaction = case.topic.begin(&[records(5)]);
    assert_eq!(case.run("move HERE --topic TOPIC --to latest --json").json()["partitions"][0]["to"], 100);
    case.assert_refused("move HERE --topic TOPIC --to 103", "transaction open");
    case.topic.end(&transaction, "abort");
    case.assert_refused("set-aside HERE --topic TOPIC --offset 102", "holds no record");
}

#[test]
fn a_saved_plan_is_refused_once_its_ground_has_moved() {
    let case = Case::new();
    case.run("move HERE --topic TOPIC --to 50 --save plan.json").text();
    case.topic.commit(&case.group, 11);
    case.assert_refused("apply plan.json", "has changed since the plan was made, from 10 to 11");

    case.topic.commit(&case.group, 10);
    let saved = std::fs::read_to_string(case.home.path().join("plan.json")).unwrap();
    case.write(
        "edited.json",
        &saved.replace("\"keeping\": \"capture\"", "\"keeping\": \"tolerated\"").replace("\"to\": 50", "\"to\": 60"),
    );
    let plan = case.run("apply edited.json --json").json();
    assert_eq!((&plan["capture"], &plan["skipped"]["records"]), (&json!("required"), &json!(50)));
    case.write("elsewhere.json", &saved.replace("arrears-test-cluster", "another"));
    case.assert_refused("apply elsewhere.json", "the plan was for cluster another");
}

#[test]
fn other_writers_are_caught() {
    side_by_side!(
        a_memberless_reader_is_refused,
        a_stuck_memberless_reader_is_caught_by_the_read_back,
        waiting_for_the_stop_plans_from_where_it_stopped,
        operations_in_one_folder_cannot_interleave,
        a_denied_commit_is_no_success,
        a_slow_rhythm_in_the_history_lengthens_the_watch,
    );
}

/// Commits what `offset` gives, as no member, for as long as `work` takes.
fn while_committing<T>(case: &Case, offset: impl Fn(i64) -> i64 + Sync, work: impl FnOnce() -> T + Send) -> T
where
    T: Send,
{
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for tick in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                case.topic.commit(&case.group, offset(tick));
                std::thread::sleep(Duration::from_millis(500));
            }
        });
        let outcome = scope.spawn(work).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap()
    })
}

fn a_memberless_reader_is_refused() {
    let case = Case::new();
    let run = while_committing(
        &case,
        |tick| 10 + tick % 80,
        || case.run("move HERE --topic TOPIC --to latest --execute --yes --watch 2m"),
    );
    assert!(run.code == 2 && run.stderr.contains("has no members, but its position"), "{run:#?}");
    assert_eq!(case.journal()["operations"], json!([]));
}

fn a_stuck_memberless_reader_is_caught_by_the_read_back() {
    let case = Case::new();
    let mut command = case.command(&[], "move HERE --topic TOPIC --to 50 --execute --yes");
    // The test's driver serves others too, so the overwriting is left to one that nothing holds up.
    let reader = Kafka::connect(&shared_name());
    let commit = json!({"do": "commit", "topic": case.topic.name, "group": case.group, "offset": 10});
    reader.drive(commit.clone());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        reader.drive(commit.clone());
        std::thread::sleep(Duration::from_millis(500));
    }
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("was set to 50 and read back as 10"), "{output:?}");
    assert_eq!(case.journal()["operations"][0]["status"], "overwritten");
}

fn waiting_for_the_stop_plans_from_where_it_stopped() {
    let case = Case::new();
    case.topic.drive("join", json!({"group": case.group, "protocol": "classic"}));
    case.assert_refused("move HERE --topic TOPIC --shift 5 --wait-for-stop 1s", "did not stop within 1 s");
    std::thread::scope(|scope| {
        let moving = scope.spawn(|| case.execute("move HERE --topic TOPIC --shift 5 --wait-for-stop"));
        std::thread::sleep(Duration::from_secs(2));
        case.topic.drive("leave", json!({"group": case.group}));
        assert_has(&moving.join().unwrap()["partitions"][0], json!({"from": 10, "to": 15}));
    });
    assert_eq!(case.position(), 15);
}

fn operations_in_one_folder_cannot_interleave() {
    let case = Case::new();
    std::thread::scope(|scope| {
        let first = scope.spawn(|| case.execute("move HERE --topic TOPIC --to 50"));
        eventually(|| (case.journal()["operations"][0]["status"] == "running").then_some(()));
        let second = case.run("move HERE --topic TOPIC --to 70 --execute --yes");
        assert!(second.code == 2 && second.stderr.contains("another operation"), "{second:#?}");
        assert_eq!(first.join().unwrap()["status"], "done");
    });
    assert_eq!(case.position(), 50);
}

fn a_denied_commit_is_no_success() {
    let case = Case::new();
    kafka().drive(json!({"do": "allow_only", "group": case.group, "operation": "describe"}));
    case.assert_refused("move HERE --topic TOPIC --to 50", "Read on the group");
    assert_eq!(case.journal()["operations"][0]["status"], "failed");
}

fn a_slow_rhythm_in_the_history_lengthens_the_watch() {
    let case = Case::new();
    let mut monitor = case.command(&[], "serve HERE --interval 1s --listen 127.0.0.1:0");
    let mut monitor = monitor.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_longer = |offset| {
        case.topic.commit(&case.group, offset);
        std::thread::sleep(Duration::from_secs(11));
        let run = case.run("move HERE --topic TOPIC --to latest");
        run.stderr.contains("the watch is longer") && !run.stdout.contains("still for 10 s")
    };
    let has_lengthened = (11..20).any(is_longer);
    monitor.kill().and_then(|()| monitor.wait()).unwrap();
    assert!(has_lengthened);
}
