//! Moves that go ahead, and their undoing.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Case, dump, records, side_by_side};
use crate::support::assert_has;
use crate::support::kafka::kafka;

#[test]
fn positions_move_as_planned() {
    side_by_side!(
        a_move_is_captured_journalled_and_undone,
        a_saved_plan_runs_once,
        a_waived_capture_is_journalled_with_its_reason,
        retention_can_make_an_undo_impossible,
        undoing_a_rewind_captures_what_it_skips,
        every_partition_and_only_committed_records_are_captured,
    );
}

fn a_move_is_captured_journalled_and_undone() {
    let case = Case::new();
    let started = std::time::Instant::now();
    let done = case.execute("move HERE --topic TOPIC --to 50 --reason backlog --watch 1s");
    assert!(started.elapsed().as_secs() >= 10, "the watch cannot be shortened");
    assert_has(&done, json!({"operation": 1, "status": "done", "reason": "backlog"}));
    assert_eq!((case.position(), case.captured(&json!(1))), (json!(50), (10..50).collect()));
    for private in [done["capture_file"].as_str().unwrap(), "state/arrears/journal.jsonl", "state/arrears"] {
        assert_eq!(case.home.path().join(private).metadata().unwrap().permissions().mode() & 0o077, 0, "{private}");
    }
    assert!(case.plan("journal").contains("skip 40 records done backlog"));

    case.topic.commit(&case.group, 55);
    assert!(case.plan("undo").contains("has read 5 offsets since"));
    assert_has(&case.execute("undo"), json!({"kind": "undo", "capture": "not_needed"}));
    assert_eq!(case.position(), 10);
    case.assert_refused("undo 1", "is back already");
    case.assert_refused("restore 1", "brought these records back already");
}

fn a_saved_plan_runs_once() {
    let case = Case::new();
    case.run("move HERE --topic TOPIC --to latest --save plan.json").text();
    case.topic.produce(&[records(5)]);
    assert!(case.plan("apply plan.json").contains("90 records"));
    assert_eq!(case.position(), 10);
    case.execute("apply plan.json");
    assert_eq!(case.position(), 100);
    case.assert_refused("apply plan.json", "has changed since");
}

fn a_waived_capture_is_journalled_with_its_reason() {
    let case = Case::new();
    kafka().drive(json!({"do": "allow_only", "topic": case.topic.name, "operation": "read"}));
    case.execute("move HERE --topic TOPIC --to 50 --no-capture --reason test-data");
    let expected = json!({"capture": "waived_by_user", "reason": "test-data", "captured": null});
    assert_has(&case.journal()["operations"][0], expected);
    assert_eq!(case.position(), 50);
}

fn retention_can_make_an_undo_impossible() {
    let case = Case::new();
    let originals = dump(&case.topic);
    case.execute("move HERE --topic TOPIC --to latest");
    case.topic.drive("delete_before", json!({"offset": 100}));
    case.assert_refused("undo", "retention has made this undo impossible");
    case.execute("restore");
    assert_eq!(dump(&case.topic), originals[10..]);
}

fn undoing_a_rewind_captures_what_it_skips() {
    let case = Case::new();
    assert_eq!(case.execute("move HERE --all-topics --to earliest")["repeated"]["records"], 10);
    case.topic.commit(&case.group, 4);
    let undone = case.execute("undo");
    assert_eq!((case.position(), case.captured(&undone["operation"])), (json!(10), (4..10).collect()));
}

fn every_partition_and_only_committed_records_are_captured() {
    let topic = kafka().topic_with(&[1, 1, 1], json!({}));
    topic.produce(&[records(20)]);
    let other = topic.partition(2);
    other.end(&other.begin(&[records(3)]), "abort");
    other.end(&other.begin(&[records(4)]), "commit");
    let (case, copy) = (Case::on(kafka(), topic), kafka().topic_with(&[1, 1, 1], json!({})));
    assert_eq!(case.execute("move HERE --topic TOPIC --to latest")["captured"]["records"], 14);
    assert_eq!(other.drive("position", json!({"group": case.group})), 9);
    case.execute(&format!("restore --to-topic {}", copy.name));
    assert_eq!(dump(&copy), dump(&case.topic)[10..]);
    assert_eq!(dump(&copy.partition(2)), dump(&other));
}
