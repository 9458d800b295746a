//! A cluster of three that loses a broker.

use serde_json::{Value, json};

use crate::support::kafka::{Kafka, batch};
use crate::support::{Run, assert_age, assert_has, brokers, eventually};

const CLUSTER: &str = "kafka-cluster";

#[test]
#[ignore = "needs three brokers and kills one; scripts/test --full runs it"]
fn a_dead_broker_spoils_only_its_own_rows() {
    let kafka = Kafka::connect(CLUSTER);
    assert!(kafka.lag(&[]).stderr.contains("no group was found"));
    let topic = kafka.topic_with(&[1, 2, 3], json!({}));
    assert_eq!(kafka.drive(json!({"do": "topics"})), json!([topic.name]), "not even the offsets topic is created");
    (0..3).for_each(|index| topic.partition(index).produce(&[batch(10, 30)]));
    let coordinated_by = |broker: i32| {
        let is_there = |group: &String| kafka.drive(json!({"do": "coordinator", "group": group})) == broker;
        let group = eventually(|| Some(topic.group_at(4)).filter(is_there));
        (1..3).for_each(|index| topic.partition(index).commit(&group, 4));
        group
    };
    let (spared, hidden) = (coordinated_by(2), coordinated_by(3));
    assert_has(&kafka.group(&hidden), json!({"unread": 18, "unread_basis": "exact"}));

    let check = |reason: &str| {
        let report = kafka.lag(&["--json", "--timeout", "3s", "-g", &spared, "-g", &hidden]).json();
        let (spared, hidden) = (&report["groups"][0], &report["groups"][1]);
        assert_has(spared, json!({"unread": 12, "unread_basis": "at_least", "unread_lacking": 1}));
        assert_age(&spared["max_age_ms"], 30);
        assert_has(hidden, json!({"unread": null, "max_age_ms": null}));
        assert_ne!(report["blind_spots"], json!([]));
        assert_has(&hidden["unknown"], json!({"cause": "unreachable"}));
        let says = |unknown: &Value| unknown["message"].as_str().unwrap().contains(reason);
        says(&spared["partitions"][2]["unknown"])
    };
    Run::of(brokers().args(["hang", CLUSTER, "3"])).text();
    assert!(check("did not answer within 3s"));
    Run::of(brokers().args(["kill", CLUSTER, "3"])).text();
    eventually(|| check("has no leader").then_some(()));
    assert_eq!(kafka.lag(&["--max-age", "1d"]).code, 2);
}
