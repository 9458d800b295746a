//! Live disorder does not depend on how far behind its reader is.

use serde_json::{Value, json};

use super::{Home, Running};
use crate::kafka::scan::{events, expected, load, record};
use crate::support::kafka::{Topic, kafka};

fn follow(topic: &Topic<'_>, save_every: &str) -> (Running, Home) {
    let home = Home::new(&format!(
        "[[cluster]]\nurl = '{}'\ngroups = ['none']\n\
         [[cluster.disorder]]\ntopic = '{}'\nevent_time = 'body.at'\nby = ['network']\nsave_every = '{save_every}'",
        kafka().url(),
        topic.name
    ));
    let monitor = home.serve(&[]);
    monitor.await_sample("arrears_disorder_up", "", 1.0);
    (monitor, home)
}

fn current(monitor: &Running, topic: &Topic<'_>, records: f64) -> Value {
    monitor.await_sample("arrears_disorder_seconds_count", "", records);
    monitor.json(&format!("/api/topic?name={}", topic.name))["current"].take()
}

#[test]
fn a_reader_that_is_caught_up_and_one_far_behind_give_the_same_profile() {
    for stamps in ["CreateTime", "LogAppendTime"] {
        let (events, topic) = (events(4100, 3), kafka().topic_with(&[1; 3], json!({"message.timestamp.type": stamps})));
        load(&topic, events[..100].iter().map(record), "none");
        let [(caught_up, _), (behind, _), (often_cut, _)] = &["1h", "1h", "1ms"].map(|every| follow(&topic, every));
        assert_eq!(current(caught_up, &topic, 0.0), Value::Null, "it starts at the end");

        behind.signal("STOP");
        for (part, count) in events[100..].chunks(1000).zip(1..) {
            load(&topic, part.iter().map(record), "lz4");
            current(caught_up, &topic, f64::from(1000 * count));
        }
        behind.signal("CONT");
        assert_eq!(current(behind, &topic, 4000.0), current(caught_up, &topic, 4000.0), "{stamps}");

        current(often_cut, &topic, 4000.0);
        let in_order = often_cut.sample("arrears_disorder_seconds_bucket", r#"le="0""#).unwrap();
        assert_eq!(expected(&events[100..])["out_of_order"], 4000 - in_order as u64, "fronts carry across intervals");
    }
}

#[test]
fn a_topic_that_is_made_again_is_followed_from_its_new_start() {
    let (events, topic) = (events(30, 1), kafka().topic());
    load(&topic, events[..20].iter().map(record), "none");
    let (monitor, _home) = follow(&topic, "1h");
    // So that it does not look while the topic is missing or still empty.
    monitor.signal("STOP");
    topic.drive("delete", json!({}));
    topic.drive("create", json!({"leaders": [1], "config": {}}));
    load(&topic, events[20..].iter().map(record), "snappy");
    monitor.signal("CONT");
    assert_eq!(current(&monitor, &topic, 10.0)["records"], 10);
}
