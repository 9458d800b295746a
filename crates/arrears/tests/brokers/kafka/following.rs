//! Live disorder does not depend on how far behind its reader is.

#[path = "../../../src/follow.rs"]
mod follow;

use arrears_brokers::{Endpoint, Options};
use arrears_scan::Request;
use follow::Follower;
use serde_json::json;

use super::scan::{events, expected, load, record};
use crate::support::kafka::kafka;

#[test]
fn a_reader_that_is_caught_up_and_one_far_behind_give_the_same_profile() {
    for stamps in ["CreateTime", "LogAppendTime"] {
        let (events, topic) = (events(5000, 3), kafka().topic_with(&[1; 3], json!({"message.timestamp.type": stamps})));
        let request =
            Request { event_time: Some("body.at".to_owned()), by: vec!["network".to_owned()], ..Request::default() };
        let endpoint = Endpoint::new(&kafka().url(), &Options::default()).unwrap();
        load(&topic, events[..100].iter().map(record), "none");
        let [mut caught_up, mut behind] =
            [(); 2].map(|()| Follower::open(&endpoint, &topic.name, request.clone(), None).unwrap());
        caught_up.catch_up().unwrap();
        assert!(caught_up.profile().is_none(), "it starts at the end");

        for part in events[100..4000].chunks(333) {
            load(&topic, part.iter().map(record), "lz4");
            caught_up.catch_up().unwrap();
        }
        behind.catch_up().unwrap();
        assert!(caught_up.profile() == behind.profile(), "{stamps}");
        let first = behind.profile().unwrap().disorder.summary();

        behind.restart();
        load(&topic, events[4000..].iter().map(record), "none");
        behind.catch_up().unwrap();
        let second = behind.profile().unwrap().disorder.summary();
        let both = json!({"count": first.count + second.count, "out_of_order": first.positive + second.positive, "max_ms": first.max.max(second.max) / 1000});
        assert_eq!(both, expected(&events[100..]), "the fronts carry across a restart");
    }
}

#[test]
fn a_topic_that_is_made_again_is_followed_from_its_new_start() {
    let (events, topic) = (events(30, 1), kafka().topic());
    load(&topic, events[..20].iter().map(record), "none");
    let endpoint = Endpoint::new(&kafka().url(), &Options::default()).unwrap();
    let mut follower = Follower::open(&endpoint, &topic.name, Request::default(), None).unwrap();
    topic.drive("delete", json!({}));
    topic.drive("create", json!({"leaders": [1], "config": {}}));
    load(&topic, events[20..].iter().map(record), "snappy");
    follower.catch_up().unwrap();
    assert_eq!(follower.profile().unwrap().records(), 10);
}
