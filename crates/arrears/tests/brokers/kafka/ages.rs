//! Which clock an age comes from, and stamps that cannot be taken at their word.

use serde_json::json;

use crate::support::kafka::{batch, heavy_batch, kafka};
use crate::support::{assert_age, assert_has, minutes_ago};

#[test]
fn the_brokers_clock_gives_an_exact_age_whatever_the_producer_stamped() {
    let topic = kafka().topic_with(&[1], json!({"message.timestamp.type": "LogAppendTime"}));
    let before = minutes_ago(0);
    topic.produce(&[batch(5, 600)]);
    let reading = topic.reading_at(2);
    assert_has(&reading, json!({"age_basis": "exact", "unread": 3}));
    assert!((1.0..=(minutes_ago(0) - before + 1) as f64).contains(&reading["age_ms"].as_f64().unwrap()), "{reading}");
}

#[test]
fn the_age_is_of_the_first_unread_record_and_not_the_last_one_read() {
    let topic = kafka().topic();
    topic.produce(&[batch(1, 4_000), batch(1, 20), batch(1, 10)]);
    let reading = topic.reading_at(1);
    assert_has(&reading, json!({"age_basis": "estimated", "first_unread": 1}));
    assert_age(&reading["age_ms"], 20);
}

#[test]
fn a_position_inside_a_compressed_batch_takes_the_batchs_newest_credible_stamp() {
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let topic = kafka().topic();
        // The stamp from the future hides the others from the header, so the batch has to be opened.
        let stamps =
            |minutes: [i64; 4]| minutes.map(|minutes| json!({"stamp": minutes_ago(minutes), "repeat": 40_000}));
        let batches = json!([stamps([95, 90, 100, 120]), stamps([70, -50, 60, 80]), stamps([50; 4])]);
        topic.drive("produce", json!({"batches": batches, "codec": codec}));
        for (position, minutes) in [(2, 90), (7, 60)] {
            let reading = topic.reading_at(position);
            assert_has(&reading, json!({"first_unread": position, "unread": 12 - position}));
            assert_age(&reading["age_ms"], minutes);
        }
    }
}

#[test]
fn stragglers_at_the_position_do_not_read_as_backlog() {
    let topic = kafka().topic();
    let straggler = |count| batch(count, 3 * 24 * 60);
    topic.produce(&[batch(5, 10), straggler(1), straggler(1), straggler(5), batch(5, 5), straggler(3)]);
    for (position, minutes) in [(5, 10), (6, 10), (9, 10), (19, 5)] {
        assert_age(&topic.reading_at(position)["age_ms"], minutes);
    }
}

#[test]
fn a_missing_or_future_stamp_gives_no_age_but_keeps_the_count() {
    let in_seconds = minutes_ago(0) / 1_000;
    for (stamp, reason) in [(-1, "no timestamp"), (in_seconds, "year 2000"), (minutes_ago(-50), "future")] {
        let topic = kafka().topic();
        topic.produce(&[json!([{"stamp": stamp}, {"stamp": stamp}])]);
        let reading = topic.reading_at(0);
        assert_has(&reading, json!({"unread": 2, "age_ms": null, "age_basis": "unknown"}));
        assert!(reading["unknown"]["message"].as_str().unwrap().contains(reason), "{reading}");

        topic.produce(&[batch(1, 30), json!([{"stamp": stamp}]), batch(1, 20)]);
        let bounded = topic.reading_at(3);
        assert_has(&bounded, json!({"age_basis": "at_most"}));
        assert_age(&bounded["age_ms"], 30);
        assert_age(&topic.reading_at(4)["age_ms"], 20);
    }
}

#[test]
fn large_batches_are_read_in_every_partition() {
    let topic = kafka().topic_with(&[1; 6], json!({}));
    let group = topic.group_at(1);
    for partition in (0..6).map(|index| topic.partition(index)) {
        partition.produce(&[90, 60, 30].map(|minutes| heavy_batch(1, minutes, 850_000)));
        partition.commit(&group, 1);
    }
    let group = kafka().group(&group);
    (0..6).for_each(|index| assert_age(&group["partitions"][index]["age_ms"], 60));
}

#[test]
fn past_the_read_budget_ages_are_unknown_and_never_guessed() {
    let topic = kafka().topic();
    topic.produce(&vec![heavy_batch(1, 60, 5_000); 40]);
    let (oldest, _newest) = (topic.group_at(1), topic.group_at(35));
    let report = kafka().lag(&["--json", "--topic", &topic.name, "--read-budget", "16KiB"]).json();
    assert_has(&report["groups"][0], json!({"name": oldest, "max_age_basis": "estimated"}));
    assert_has(&report["groups"][1], json!({"unread": 5, "max_age_ms": null}));
    assert_has(&report["groups"][1]["unknown"], json!({"cause": "budget"}));
}
