//! A scan of a cluster whose leaders change under it.

use serde_json::json;

use super::scan::{events, expected, load, record, run};
use crate::support::kafka::Kafka;
use crate::support::{Run, assert_has, brokers};

const CLUSTER: &str = "kafka-cluster";

#[test]
#[ignore = "needs three brokers and kills one; scripts/test --full runs it"]
fn a_leader_change_in_mid_scan_loses_and_repeats_nothing() {
    let (kafka, events) = (Kafka::connect(CLUSTER), events(30_000, 2));
    let topic = kafka.topic_with(&[2, 3], json!({}));
    topic.partition(0).drive("replicate", json!({"replicas": [2, 1]}));
    topic.partition(1).drive("replicate", json!({"replicas": [3, 1]}));
    load(&topic, events.iter().map(record), "none");

    // About 4 MB, so the scan outlasts both changes.
    let found = std::thread::scope(|scope| {
        let scan = scope.spawn(|| run(&kafka, "disorder", &topic, "--event-time body.at --max-rate 130KB"));
        std::thread::sleep(std::time::Duration::from_secs(5));
        topic.partition(0).drive("replicate", json!({"replicas": [1, 2]}));
        Run::of(brokers().args(["kill", CLUSTER, "3"])).text();
        assert!(!scan.is_finished());
        scan.join().unwrap().json()
    });
    assert_has(&found["disorder"], expected(&events));
    assert_eq!(found["by"], run(&kafka, "disorder", &topic, "--event-time body.at").json()["by"]);
}
