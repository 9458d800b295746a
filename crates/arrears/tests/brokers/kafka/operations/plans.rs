//! What a plan says. None of these changes anything.

use std::path::Path;

use serde_json::json;

use super::{Case, dump, records};
use crate::support::kafka::{batch, kafka};
use crate::support::{MINUTE_MS, Run, arrears, assert_has, brokers};

/// When the record at `offset` was stamped, as Kafka's tool spells a time.
fn stamp_at(case: &Case, offset: usize) -> String {
    let stamp = jiff::Timestamp::from_millisecond(dump(&case.topic)[offset][0].as_i64().unwrap()).unwrap();
    stamp.strftime("%Y-%m-%dT%H:%M:%S%.3f").to_string()
}

#[test]
fn a_plan_states_its_cost_and_leaves_no_trace() {
    let case = Case::new();
    let plan = case.run("move HERE --topic TOPIC --to latest --json").json();
    assert_has(&plan, json!({"executed": false, "capture": "required"}));
    assert_has(&plan["skipped"], json!({"records": 90, "records_basis": "exact", "span_ms": 89 * MINUTE_MS}));
    let text = case.plan("move HERE --all-topics --shift 5");
    for said in ["5 records, spanning 4 min", "never be processed", "skipped, not done", "cannot rule out", "Flink"] {
        assert!(text.contains(said), "{said}: {text}");
    }
    case.policy("outside_effects = [\"mail\", \"payments\"]");
    let text = case.plan("move HERE --topic TOPIC:0 --shift -4");
    assert!(text.contains("4 records") && text.contains("handled again") && text.contains("mail, payments"), "{text}");
    let target = |typed: &str| {
        case.run(&format!("move HERE --topic TOPIC --to {typed} --json")).json()["partitions"][0]["to"].clone()
    };
    assert_eq!([target(&stamp_at(&case, 70)), target("1d"), target("1ms")], [70, 0, 100]);
    assert_eq!(case.position(), 10);
    assert!(!case.home.path().join("state").exists());
}

#[test]
fn a_long_stretch_is_priced_from_a_sample() {
    let topic = kafka().topic();
    topic.produce(&[batch(40_000, 60), batch(40_000, 5)]);
    let plan = Case::on(kafka(), topic).run("move HERE --topic TOPIC --to latest --json").json();
    assert_has(&plan["skipped"], json!({"records": 79_990, "sampled": true, "bytes": 79_990 * 29}));
    assert!((plan["skipped"]["span_ms"].as_i64().unwrap() - 55 * MINUTE_MS).abs() < MINUTE_MS);
    assert_eq!(plan["skipped"]["records_basis"], "exact");

    let old = kafka().topic();
    old.produce(&[batch(40_000, 25 * 60), batch(40_000, 5)]);
    let plan = Case::on(kafka(), old).run("move HERE --topic TOPIC --to latest --json").json();
    assert_has(&plan["skipped"], json!({"records": 79_990, "records_basis": "at_most"}));
}

#[test]
fn the_policy_waives_a_capture_only_within_its_bound() {
    let case = Case::new();
    for (loss, capture) in [
        ("\"none\"", "required"),
        ("19", "required"),
        ("20", "waived_by_policy"),
        ("\"18m\"", "required"),
        ("\"19m\"", "waived_by_policy"),
        ("\"any\"", "waived_by_policy"),
    ] {
        case.policy(&format!("tolerable_loss = {loss}"));
        assert_eq!(case.run("move HERE --topic TOPIC --shift 20 --json").json()["capture"], capture, "{loss}");
    }
    assert_eq!(case.run("set-aside HERE --topic TOPIC --offset 10 --discard --json").json()["capture"], "required");
    case.policy("tolerable_los = \"any\"");
    let run = case.run("move HERE --topic TOPIC --shift 20");
    assert!(run.code == 2 && run.stderr.contains("line 3") && run.stderr.contains("tolerable_los"), "{run:#?}");
}

#[test]
fn candidates_are_shown_even_while_the_group_runs() {
    let case = Case::new();
    case.topic.drive("join", json!({"group": case.group, "protocol": "classic"}));
    let found = case.run("set-aside HERE --topic TOPIC --candidates 2 --json").json();
    assert_eq!(found["candidates"].as_array().unwrap().len(), 2);
    assert_has(&found["candidates"][1], json!({"offset": 11, "key_excerpt": "key-11", "value_excerpt": "order 11"}));
    assert!(!case.run("set-aside HERE --topic TOPIC").text().contains('\u{1b}'));
    case.assert_refused("set-aside HERE --topic TOPIC", "--offset");
    case.topic.drive("leave", json!({"group": case.group}));
}

#[test]
fn the_csv_passes_to_and_from_kafkas_own_tool() {
    let topic = kafka().topic_with(&[1, 1, 1], json!({}));
    let batches = [records(50)];
    (0..2).for_each(|index| topic.partition(index).produce(&batches));
    let case = Case::on(kafka(), topic);
    let tool = |flags: &[&str]| {
        let mut java = brokers();
        java.args(["java", "-XX:TieredStopAtLevel=1", "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"]);
        java.args([
            "--bootstrap-server",
            &case.kafka.address,
            "--timeout",
            "60000",
            "--reset-offsets",
            "--group",
            &case.group,
        ]);
        Run::of(java.args(flags)).text()
    };
    let time = stamp_at(&case, 30);
    let ours = case.run(&format!("move HERE --topic TOPIC --to {time} --export")).text();
    assert_eq!(ours, format!("{0},0,30\n{0},1,30\n{0},2,0\n", case.topic.name));
    case.write("theirs.csv", &tool(&["--topic", &case.topic.name, "--to-datetime", &time, "--dry-run", "--export"]));
    assert_eq!(case.run("move HERE --from-file theirs.csv --export").text(), ours);

    case.write("ours.csv", &ours);
    tool(&["--from-file", case.home.path().join("ours.csv").to_str().unwrap(), "--execute"]);
    assert_eq!(
        [0, 1].map(|index| case.topic.partition(index).drive("position", json!({"group": case.group}))),
        [30, 30]
    );
}

#[test]
fn the_first_formats_still_open() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/brokers/kafka/operations/version-1");
    let run = |flags: &[&str]| Run::of(arrears().args(flags).arg("--state-dir").arg(&samples));
    let journal = run(&["journal", "--json"]).json();
    let kinds: Vec<_> = journal["operations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {}", one["kind"], one["status"]))
        .collect();
    assert_eq!(kinds.join(", ").replace('"', ""), "set-aside done, restore done, move done, undo done");
    let record: serde_json::Value =
        serde_json::from_str(run(&["journal", "1", "--records"]).text().lines().last().unwrap()).unwrap();
    assert_has(
        &record,
        json!({"offset": 2, "key": "k2", "value": "third", "headers": [["trace", "a"], ["trace", "b"]]}),
    );
    let refusal = run(&["apply", samples.join("plan.json").to_str().unwrap(), "--broker", &kafka().url()]).stderr;
    assert!(refusal.contains("the plan was for cluster sample-cluster"), "{refusal}");
}
