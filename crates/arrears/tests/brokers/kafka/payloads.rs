//! Avro and Protobuf payloads, written by their own projects' libraries and read with a local schema.

use std::process::Command;

use serde_json::json;

use super::scan::{events, expected, load, run};
use crate::support::kafka::kafka;
use crate::support::{Run, assert_has};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/brokers/support");

#[test]
fn every_encoding_and_framing_gives_the_same_figures() {
    let (events, folder) = (events(600, 2), tempfile::tempdir().unwrap());
    let rows: Vec<_> = events.iter().map(|event| json!({"at": event.at, "network": event.network})).collect();
    std::fs::write(folder.path().join("events.json"), json!(rows).to_string()).unwrap();
    let mut python = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/python"));
    let encodings = Run::of(python.arg(format!("{HERE}/encode_payloads.py")).current_dir(folder.path())).json();
    let on_wifi = events.iter().filter(|event| event.network == "wifi").count();

    assert_eq!(encodings.as_array().unwrap().len(), 6);
    for encoding in encodings.as_array().unwrap() {
        let topic = kafka().topic_with(&[1; 2], json!({}));
        let payloads = encoding["payloads"].as_array().unwrap().iter().zip(&events);
        load(&topic, payloads.map(|(payload, event)| json!({"partition": event.partition, "value": payload})), "lz4");
        topic.produce(&[json!([{"value": "\u{7}\u{ff}garbage"}])]);

        let schema = format!("--schema {}", folder.path().join(encoding["schema"].as_str().unwrap()).display());
        for time in ["body.at", "millis"] {
            let found = run(
                kafka(),
                "disorder",
                &topic,
                &format!("{schema} --event-time {time} --by network --by tags.network"),
            )
            .json();
            assert_has(&found["disorder"], expected(&events));
            let counts = [
                &found["by"]["network"]["wifi"]["count"],
                &found["by"]["tags.network"]["wifi"]["count"],
                &found["skipped"],
            ];
            assert_eq!(json!(counts), json!([on_wifi, on_wifi, 1]), "{}", encoding["name"]);
        }
        let without_schema = run(kafka(), "disorder", &topic, "--event-time millis");
        assert!(without_schema.code == 2 && without_schema.stderr.contains("--schema"), "{without_schema:#?}");
    }
}
