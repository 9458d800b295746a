//! `arrears compare`.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::harness::{FIELDS, Folder, csv, events};

/// Profiles `old` and `same` are two stretches of one source. In `new`, a tenth of its producers moved to a slow network.
pub fn profiles() -> Folder {
    let (folder, events) = (Folder::new(), events(8000));
    let mut changed = events[4000..].to_vec();
    for event in changed.iter_mut().step_by(10) {
        (event.network, event.at) = ("lora", event.at - SignedDuration::from_hours(1));
    }
    for (name, events) in [("old", &events[..4000]), ("same", &events[4000..]), ("new", &changed)] {
        folder.write(&format!("{name}.csv"), csv(events));
        folder.text(&format!("disorder {name}.csv {FIELDS} --save {name}"));
    }
    folder
}

#[test]
fn two_stretches_of_one_source_are_no_drift() {
    let folder = profiles();
    assert!(folder.text("compare old same").contains("No drift"));
    assert_eq!(folder.json("compare old same")["segments"], json!([]));
}

#[test]
fn drift_exits_one_and_says_what_moved() {
    let folder = profiles();
    let output = folder.pipe("compare old new --wait 5m --json", b"");
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &result["drift"]), (Some(1), &json!(true)));
    assert_eq!(result["disorder"]["moved"], json!(["p95", "p99", "p99.9"]));
    let lora = result["segments"].as_array().unwrap().iter().find(|segment| segment["value"] == "lora").unwrap();
    assert_eq!([&lora["change"], &lora["drift"], &lora["share"]], [&json!("new"), &json!(true), &json!(0.1)]);
    let measured = folder.json(&format!("wait new.csv {FIELDS} --wait 5m"))["waits"][0]["late"].clone();
    assert_eq!([&result["waits"][0]["old"]["late"], &result["waits"][0]["new"]["late"]], [&json!(0), &measured]);
    assert!(folder.text("compare old new --floor 2h").contains("No drift"));
}

#[test]
fn a_further_breakdown_is_mentioned_and_other_fields_are_refused() {
    let folder = profiles();
    folder.text(&format!("disorder same.csv {FIELDS} --by part --save wider"));
    assert_eq!(folder.json("compare old wider")["uncompared"], json!(["part"]));
    folder.text("disorder same.csv --event-time at --receipt-time received --save other");
    folder.refuses("compare old other", &["measured differently", "--partition"]);
}

#[test]
fn a_profile_that_cannot_be_read_is_refused() {
    let folder = profiles();
    let saved = String::from_utf8(folder.read("old")).unwrap();
    folder.write("newer", saved.replacen(r#""version":1"#, r#""version":99"#, 1));
    folder.write("cut", &saved[..saved.len() / 2]);
    for (name, words) in [("newer", "Upgrade"), ("cut", "not a whole profile"), ("old.csv", "--save"), ("none", "none")]
    {
        folder.refuses(&format!("compare old {name}"), &[words]);
    }
    folder.refuses("compare old new --tolerance 20", &["20%"]);
    folder.refuses("compare old new --html new", &["overwrite"]);
}
