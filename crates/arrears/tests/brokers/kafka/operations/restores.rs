//! Setting records aside, and bringing them back.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::checks::set_aside_deadlines_are_audited;
use super::{Case, dump, side_by_side};
use crate::support::kafka::{Kafka, Topic, heavy_batch, kafka};
use crate::support::{assert_has, eventually};

#[test]
fn records_come_back_as_they_were() {
    side_by_side!(
        a_record_is_set_aside_with_those_before_it_and_restored,
        a_dead_letter_topic_gets_a_copy_and_a_discard_has_no_deadline,
        a_restore_that_would_do_harm_is_refused,
        a_record_that_only_fits_compressed_is_restored,
        a_killed_restore_resumes_without_duplicates,
        set_aside_deadlines_are_audited,
    );
}

fn a_record_is_set_aside_with_those_before_it_and_restored() {
    let case = Case::new();
    let audit = case.topic.group_at(100);
    case.policy("set_aside_owner = \"support\"\noutside_effects = [\"mail\"]");
    assert_eq!(case.execute("set-aside HERE --topic TOPIC:0 --offset 17 --deadline 1s")["owner"], "support");
    assert_eq!(case.position(), 18);
    assert_has(&case.journal()["set_aside"][0], json!({"operation": 1, "owner": "support", "overdue": true}));
    assert!(case.plan("journal").contains("OVERDUE"));

    let receiver = |group: &str, duplicates| json!({"group": group, "topic": case.topic.name, "duplicates": duplicates, "outside_effects": ["mail"]});
    let plan = case.run("restore 1 --json --save plan.json").json();
    let receivers = plan["receivers"].as_array().unwrap();
    assert!(
        receivers.len() == 2
            && receivers.contains(&receiver(&case.group, false))
            && receivers.contains(&receiver(&audit, true))
    );
    case.topic.group_at(0);
    case.assert_refused("apply plan.json", "the plan does not list it");

    case.execute("restore 1");
    let all = dump(&case.topic);
    assert_eq!(all[100..], all[10..18]);
    assert_eq!(case.journal()["set_aside"], json!([]));
    case.assert_refused("restore 1", "--again");
    case.assert_refused("undo", "nothing can take those back");
}

fn a_dead_letter_topic_gets_a_copy_and_a_discard_has_no_deadline() {
    let (case, letters) = (Case::new(), kafka().topic());
    let done = case.execute(&format!("set-aside HERE --topic TOPIC --offset 12 --discard --to-topic {}", letters.name));
    assert_has(&done, json!({"kind": "discard", "deadline": null}));
    assert_eq!(dump(&letters), dump(&case.topic)[10..13]);
    assert_eq!((case.position(), &case.journal()["set_aside"]), (json!(13), &json!([])));
}

fn a_restore_that_would_do_harm_is_refused() {
    let case = Case::new();
    let done = case.execute("move HERE --topic TOPIC --to 50");
    let compacted = kafka().topic_with(&[1], json!({"cleanup.policy": "compact"}));
    case.assert_refused(&format!("restore --to-topic {}", compacted.name), "would replace newer ones");
    case.policy("waive_order = false");
    case.assert_refused("restore", "does not waive order");

    case.policy("waive_order = true");
    let path = done["capture_file"].as_str().unwrap();
    let whole = std::fs::read(path).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (bytes, cause) in [(&flipped[..], "a checksum is wrong"), (&whole[..whole.len() - 16], "cut short")] {
        std::fs::write(path, bytes).unwrap();
        case.assert_refused("restore", cause);
    }
    assert_eq!(dump(&case.topic).len(), 100);
}

fn a_record_that_only_fits_compressed_is_restored() {
    let topic =
        kafka().topic_with(&[1], json!({"max.message.bytes": "20000", "message.timestamp.type": "LogAppendTime"}));
    topic.drive("produce", json!({"batches": [heavy_batch(12, 5, 50_000)], "codec": "gzip"}));
    let (case, copy) = (Case::on(kafka(), topic), kafka().topic_with(&[1], json!({"max.message.bytes": "20000"})));
    case.execute("move HERE --topic TOPIC --to latest");
    case.execute(&format!("restore --to-topic {}", copy.name));
    assert_eq!(dump(&copy), dump(&case.topic)[10..]);
}

/// A captured backlog, and a topic that takes it a few records at a time.
pub(super) fn slow_restore(kafka: &'static Kafka) -> (Case, Topic<'static>, String) {
    let topic = kafka.topic();
    topic.produce(&[(0..20_000).map(|index| json!({"key": index.to_string(), "stamp": 1_000 + index})).collect()]);
    let (case, copy) = (Case::on(kafka, topic), kafka.topic_with(&[1], json!({"max.message.bytes": "110"})));
    case.execute("move HERE --topic TOPIC --to latest");
    let line = format!("restore --to-topic {}", copy.name);
    (case, copy, line)
}

/// Starts the restore, and returns once the journal shows it publishing and it has had a moment to.
pub(super) fn start_publishing(case: &Case, line: &str) -> Child {
    let mut command = case.command(&[], &format!("{line} --execute --yes"));
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_publishing = |operation: &Value| operation["status"] == "running" && operation["stage"] == "publishing";
    eventually(|| is_publishing(&case.journal()["operations"][1]).then_some(()));
    std::thread::sleep(std::time::Duration::from_millis(100));
    child
}

fn a_killed_restore_resumes_without_duplicates() {
    let (case, copy, line) = slow_restore(kafka());
    // Killing goes on until it has struck in the middle twice, so that a resumed run is resumed too.
    let mut counts = vec![0];
    while counts.len() < 3 {
        let mut child = start_publishing(&case, &line);
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(case.journal()["operations"][1]["status"], "interrupted");
        counts.push(dump(&copy).len());
        counts.dedup();
    }
    assert_has(&case.execute(&line), json!({"operation": 2, "status": "done"}));
    assert_eq!(dump(&copy), dump(&case.topic)[10..]);
}
