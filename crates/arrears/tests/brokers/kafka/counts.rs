//! Logs in which the distance between offsets is not the number of unread records.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::kafka::{batch, heavy_batch, kafka};
use crate::support::{assert_age, assert_has, eventually, minutes_ago};

#[test]
fn a_plain_backlog_is_counted_exactly_without_reading_it_all() {
    let topic = kafka().topic();
    topic.produce(&[vec![heavy_batch(10, 90, 1_000); 6], vec![heavy_batch(10, 45, 1_000); 4]].concat());
    let reading = topic.reading_at(60);
    assert_has(&reading, json!({"position": 60, "unread": 40, "unread_basis": "exact", "lost": 0, "state": "behind"}));
    assert_age(&reading["age_ms"], 45);
}

#[test]
fn an_idle_topic_is_caught_up() {
    let topic = kafka().topic();
    let nothing = json!({"unread": 0, "age_ms": 0, "age_basis": "exact", "state": "caught_up"});
    assert_has(&topic.reading_at(0), nothing.clone());
    topic.produce(&[batch(3, 10_000)]);
    assert_has(&topic.reading_at(3), nothing);
}

#[test]
fn a_trailing_transaction_marker_is_not_unread() {
    let topic = kafka().topic();
    topic.end(&topic.begin(&[batch(3, 60)]), "commit");
    let nothing = json!({"end": 4, "unread": 0, "unread_basis": "exact", "age_ms": 0, "state": "caught_up"});
    assert_has(&topic.reading_at(3), nothing);
    assert_has(&topic.reading_at(2), json!({"unread": 1, "unread_basis": "exact", "state": "behind"}));
}

#[test]
fn aborted_records_are_not_unread_however_many_there_are() {
    let topic = kafka().topic();
    topic.produce(&[batch(2, 90)]);
    topic.end(&topic.begin(&vec![heavy_batch(10, 60, 1_000); 30]), "abort");
    for position in [2, 155] {
        assert_has(&topic.reading_at(position), json!({"end": 303, "unread": 0, "age_ms": 0, "state": "caught_up"}));
    }
    topic.produce(&[batch(5, 0)]);
    let reading = topic.reading_at(2);
    assert_has(&reading, json!({"unread": 5, "first_unread": 303}));
    assert_age(&reading["age_ms"], 0);
}

#[test]
fn a_transaction_beyond_what_was_read_makes_the_count_a_bound() {
    let topic = kafka().topic();
    topic.produce(&vec![heavy_batch(10, 60, 1_000); 10]);
    topic.end(&topic.begin(&[batch(5, 30)]), "abort");
    assert_has(&topic.reading_at(0), json!({"unread": 106, "unread_basis": "at_most"}));
}

#[test]
fn an_open_transaction_is_named_and_does_not_block_the_reading() {
    let topic = kafka().topic();
    topic.produce(&[batch(4, 90)]);
    let transaction = topic.begin(&[batch(3, 30)]);
    let parked = topic.reading_at(4);
    assert_has(&parked, json!({"state": "open_transaction", "stable": 4, "unread": 3, "unread_basis": "at_most"}));
    assert_age(&parked["age_ms"], 30);
    assert_has(&topic.reading_at(1), json!({"state": "behind"}));
    assert!(kafka().lag(&["--topic", &topic.name]).text().contains("open transaction"));

    topic.end(&transaction, "abort");
    assert_has(&topic.reading_at(4), json!({"state": "caught_up", "unread": 0}));
}

#[test]
fn compaction_gaps_are_stepped_over_in_every_codec() {
    let config = json!({"cleanup.policy": "compact", "segment.ms": 1_000, "min.cleanable.dirty.ratio": 0});
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    let topic = kafka().topic_with(&[1; 5], config);
    let keyed = |keys: &str, minutes| -> Value {
        keys.chars().map(|key| json!({"key": key, "stamp": minutes_ago(minutes)})).collect()
    };
    for (index, codec) in (0..).zip(codecs) {
        let batches = [keyed("aaaa", 90), keyed("abacaaad", 60), keyed("a", 30), keyed("z", 10)];
        topic.partition(index).drive("produce", json!({"batches": batches, "codec": codec}));
    }
    for partition in (0..5).map(|index| topic.partition(index)) {
        eventually(|| (partition.read(0) == [5, 7, 11, 12, 13]).then_some(()));
        let reading = partition.reading_at(1);
        assert_has(&reading, json!({"first_unread": 5, "unread": 5, "unread_basis": "exact", "lost": 0}));
        assert_age(&reading["age_ms"], 60);
        assert_has(&partition.reading_at(8), json!({"first_unread": 11, "unread": 3}));
    }
}

#[test]
fn a_count_across_a_compacted_topic_is_a_bound() {
    let topic = kafka().topic_with(&[1], json!({"cleanup.policy": "compact"}));
    topic.produce(&vec![json!([{"key": "a", "repeat": 10_000}]); 10]);
    assert_has(&topic.reading_at(0), json!({"unread": 10, "unread_basis": "at_most"}));
}

#[test]
fn records_before_the_start_are_lost_and_not_unread() {
    let topic = kafka().topic();
    topic.produce(&[batch(6, 90), batch(4, 30)]);
    topic.drive("delete_before", json!({"offset": 7}));
    let reading = topic.reading_at(2);
    assert_has(&reading, json!({"state": "before_start", "lost": 5, "unread": 3, "first_unread": 7}));
    assert_age(&reading["age_ms"], 30);

    topic.drive("delete_before", json!({"offset": 10}));
    assert_has(&topic.reading_at(2), json!({"state": "before_start", "lost": 8, "unread": 0, "age_ms": 0}));
}

#[test]
fn a_position_past_the_end_is_neither_negative_nor_healthy() {
    let topic = kafka().topic();
    topic.produce(&[batch(3, 10)]);
    assert_has(&topic.reading_at(500), json!({"state": "past_end", "unread": null, "age_ms": null}));
    assert_eq!(kafka().lag(&["--topic", &topic.name, "--max-age", "1d"]).code, 2);
}

#[test]
fn with_no_position_the_figures_are_bounds_from_the_start() {
    let topic = kafka().topic_with(&[1; 3], json!({}));
    topic.partition(1).produce(&[batch(6, 90), batch(4, 30)]);
    topic.partition(1).drive("delete_before", json!({"offset": 6}));
    let group = kafka().group(&topic.group_at(0));
    let bounds = json!({"position": null, "unread": 4, "unread_basis": "at_most", "age_basis": "at_most", "lost": 0});
    assert_has(&group["partitions"][1], bounds);
    assert_has(&group["partitions"][2], json!({"state": "no_position", "unread": 0, "age_ms": 0}));
    assert_has(&group, json!({"unread": 4, "unread_basis": "at_most"}));
}

#[test]
fn every_position_in_a_mixed_log_agrees_with_a_java_consumer() {
    let topic = kafka().topic();
    let mut random = SmallRng::seed_from_u64(7);
    for _ in 0..6 {
        let mut some = || [heavy_batch(random.random_range(1..4), 0, [10, 3_000, 40_000][random.random_range(0..3)])];
        let (first, second) = (topic.begin(&some()), topic.begin(&some()));
        topic.produce(&some());
        for transaction in [first, second] {
            topic.end(&transaction, ["commit", "abort"][random.random_range(0..2)]);
        }
    }
    let delivered = topic.read(0);
    for position in 0..=topic.reading_at(0)["end"].as_i64().unwrap() {
        topic.group_at(position);
    }
    let report = kafka().lag(&["--json", "--topic", &topic.name]).json();
    assert!(report["groups"].as_array().unwrap().len() > 30);
    for reading in report["groups"].as_array().unwrap().iter().map(|group| &group["partitions"][0]) {
        let rest = &delivered[delivered.partition_point(|offset| *offset < reading["position"].as_i64().unwrap())..];
        assert_has(reading, json!({"first_unread": rest.first()}));
        let (unread, is_exact) = (reading["unread"].as_u64().unwrap() as usize, reading["unread_basis"] == "exact");
        assert!(if is_exact { unread == rest.len() } else { unread >= rest.len() }, "{reading}");
    }
}

#[test]
fn a_backlog_older_than_the_leaders_memory_of_producers_may_hide_transactions() {
    for (hours, basis) in [(23, "exact"), (25, "at_most")] {
        let topic = kafka().topic();
        topic.produce(&vec![heavy_batch(10, hours * 60, 4_000); 20]);
        assert_has(&topic.reading_at(0), json!({"unread": 200, "unread_basis": basis}));
    }
}
