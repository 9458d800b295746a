//! Each kind of group, with real members.

use serde_json::json;

use crate::support::kafka::{batch, kafka};
use crate::support::{assert_age, assert_has, eventually};

fn a_member_owns_its_partitions(protocol: &str) {
    let topic = kafka().topic_with(&[1; 2], json!({}));
    topic.produce(&[batch(10, 30)]);
    let name = topic.group_at(4);
    topic.drive("join", json!({"group": name, "protocol": protocol}));
    let group = eventually(|| Some(kafka().group(&name)).filter(|group| group["state"] == "stable"));
    assert_has(&group, json!({"protocol": protocol, "unread": 6, "abandoned_topics": []}));
    assert_age(&group["max_age_ms"], 30);
    for index in 0..2 {
        let owner = &group["partitions"][index]["owner"];
        assert!(owner["client"].as_str().unwrap().starts_with("reader"), "{group:#}");
        assert_has(owner, json!({"host": "127.0.0.1", "id": group["members"][0]["id"]}));
    }
    assert!(kafka().lag(&["--group", &name]).text().contains(" on 127.0.0.1"));
    topic.drive("leave", json!({"group": name}));
}

#[test]
fn a_classic_member_owns_its_partitions() {
    a_member_owns_its_partitions("classic");
}

#[test]
fn since_kafka4_a_kip_848_member_owns_its_partitions() {
    a_member_owns_its_partitions("consumer");
}

#[test]
fn since_kafka4_a_streams_member_owns_its_partitions() {
    a_member_owns_its_partitions("streams");
}

#[test]
fn a_group_with_no_members_is_followed_by_its_commits() {
    let topic = kafka().topic();
    topic.produce(&[batch(10, 30)]);
    let name = topic.group_at(4);
    assert_has(&kafka().group(&name), json!({"state": "empty", "members": [], "unread": 6}));
    topic.commit(&name, 9);
    assert_has(&kafka().group(&name), json!({"unread": 1}));
}

#[test]
fn a_topic_that_the_members_have_left_still_shows_and_is_marked() {
    let (left, held) = (kafka().topic(), kafka().topic());
    left.produce(&[batch(5, 30)]);
    let name = left.group_at(2);
    held.drive("join", json!({"group": name, "protocol": "classic"}));
    let group = kafka().group(&name);
    assert_has(&group, json!({"unread": 3, "abandoned_topics": [left.name]}));
    assert_eq!(group["partitions"].as_array().unwrap().len(), 2);
    held.drive("leave", json!({"group": name}));
}
