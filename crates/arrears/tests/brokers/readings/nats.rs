//! What misleads a reader of JetStream.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::{Value, json};

use super::lines::{BAD, Holding, Line, Nats};
use super::scenes::{Stage, assert_says, records, scene};
use super::{Span, assert_within, pause, reading};
use crate::support::nats::{Stream, api, settle, url};
use crate::support::{Run, arrears, assert_has};

const ON: &str = "nats";
const SECOND_NS: u64 = 1_000_000_000;

pub fn set(stage: &mut Stage) {
    let line = stage.add("trimmed and read", Nats::with(json!({"max_msgs": 2}), json!({})), 0);
    stage.cue(move || {
        line.publish("x", 10);
        line.work(2);
    });
    let line = stage.add("expired", Nats::with(json!({"max_age": 5 * SECOND_NS}), json!({})), 0);
    stage.cue(move || {
        line.publish("x", 5);
        line.hold(2);
    });
    let line = stage.add("superseded", Nats::with(json!({"max_msgs_per_subject": 1}), json!({})), 0);
    line.stream.publish("other", ["x"]);
    stage.cue(move || line.publish("x", 5));
    let line = stage.add("given up", Nats::with(json!({}), json!({"max_deliver": 2})), 0);
    stage.flow(&line, 5.0, 50.0);
    stage.cue(move || line.publish(BAD, 1));
    let line = stage.add("timed out", Nats::with(json!({}), json!({"ack_wait": SECOND_NS})), 1);
    stage.repeat(5.0, move |_| _ = line.hold(1));

    let filtered = || Nats::with(json!({"max_msgs": 200}), json!({"filter_subject": "ours"}));
    for (name, bad) in [("filtered", 0), ("filtered poison", 1)] {
        let line = stage.add(
            name,
            if bad == 0 { filtered() } else { Nats::with(json!({}), json!({"filter_subject": "ours"})) },
            0,
        );
        line.publish(BAD, bad);
        stage.flow(&line, 5.0, 50.0);
        stage.repeat(20.0, move |due| line.stream.publish("other", vec!["x"; due]));
    }
    for (name, consumer) in [("overtaken", json!({})), ("overtaken, filtered", json!({"filter_subject": "ours"}))] {
        let line = stage.add(name, Nats::with(json!({"max_msgs": 30}), consumer), 30);
        stage.feed(&line, 10.0);
        let mut held = Vec::new();
        stage.repeat(2.0, move |due| {
            settle(&held, "+ACK");
            held = line.consumer.take(due);
        });
    }
    let line = stage.add("work queue", Nats::with(json!({"retention": "workqueue"}), json!({})), 0);
    stage.flow(&line, 20.0, 200.0);

    let line = stage.add("forgotten", Nats::new(), 1);
    stage.keep(line.hold(1));
    stage.flow(&line, 5.0, 50.0);
    let line = stage.add("narrow", Nats::with(json!({}), json!({"max_ack_pending": 2})), 2);
    let mut held = VecDeque::from(line.consumer.take(2));
    stage.feed(&line, 30.0);
    stage.repeat(2.0, move |_| {
        settle(&Vec::from_iter(held.pop_front()), "+ACK");
        held.extend(line.consumer.take(2));
    });
    stage.add("will expire", Nats::with(json!({}), json!({"inactive_threshold": 600 * SECOND_NS})), 3);
    let line = stage.add("deleted", Nats::new(), 3);
    stage.cue(move || _ = api(&format!("CONSUMER.DELETE.{}.{}", line.stream.name, line.group()), Value::Null));
    stage.add_usual(Nats::new);
}

#[test]
fn records_that_a_limit_took_are_lost_though_the_next_read_erased_the_gap() {
    assert_has(&scene(ON, "trimmed and read", json!({"unread": 0, "lost": 8}))["work"], json!({"done": 2}));
    scene(ON, "expired", json!({"unread": 0, "lost": 5, "needs_attention": true}));
    scene(ON, "superseded", json!({"unread": 2, "lost": 4}));
}

#[test]
fn a_record_that_is_deleted_while_a_live_reader_works_on_it_is_not_lost() {
    assert_within(&scene(ON, "overtaken", json!({"verdict": "slow"}))["drain_per_s"], 1.4..2.6);
    scene(ON, "overtaken, filtered", json!({"verdict": "slow", "drain_per_s": null}));
}

#[test]
fn a_record_that_had_its_last_delivery_is_lost_and_named() {
    let group = scene(ON, "given up", json!({"lost": 1, "needs_attention": true}));
    assert_says(group, "evidence", "will not be delivered again");
}

#[test]
fn a_record_that_times_out_again_and_again_is_poison() {
    assert_says(scene(ON, "timed out", json!({"verdict": "poison"})), "evidence", "Record 1 ");
    assert_says(scene(ON, "filtered poison", json!({"verdict": "poison"})), "evidence", "Record 1 ");
}

#[test]
fn other_subjects_and_acknowledged_records_that_go_are_no_loss() {
    for (name, rate) in [("filtered", 5.0), ("work queue", 20.0)] {
        let group = scene(ON, name, json!({"needs_attention": false}));
        assert_within(&group["arrival_per_s"], 0.75 * rate..1.25 * rate);
        assert_has(&group["work"], json!({"deleted": 0, "skipped": 0}));
    }
}

#[test]
fn a_parked_floor_stops_nothing_else_but_its_record_is_named() {
    let group = scene(ON, "forgotten", json!({"verdict": "stuck", "likely": true}));
    assert_within(&group["drain_per_s"], 3.5..6.5);
    assert_says(group, "evidence", "Record 1 ");
}

#[test]
fn max_ack_pending_is_named_before_more_readers() {
    let group = scene(ON, "narrow", json!({"verdict": "slow", "members": null}));
    // A poll can fall between an acknowledgement and the next delivery.
    if group["in_flight"] == 2 {
        assert_eq!(
            [&group["helps"][0]["lever"], &group["will_not_help"][0]["lever"]],
            ["raise_ceiling", "add_members"]
        );
        assert_says(group, "helps", "max_ack_pending from 2");
    }
    assert_eq!(group["partitions"][0]["in_flight_limit"], 2);
}

#[test]
fn a_consumer_that_expires_is_forecast_and_reported() {
    assert_eq!(scene(ON, "will expire", json!({}))["forecast"]["expiry_latest_ms"], 600_000);
    assert_eq!(records(scene(ON, "deleted", json!({})), "position_expired"), 3);
}

#[test]
fn a_filtered_consumer_is_not_counted_or_aged_by_sequence_numbers() {
    let line = Nats::with(json!({}), json!({"filter_subject": "ours"}));
    line.stream.publish("other", ["x"; 9]);
    pause(1.0);
    let ours = Span::of(|| line.publish("x", 2));
    line.stream.publish("other", ["x"; 9]);
    let (asked, found) = (Instant::now(), reading(&url(), line.group()));
    assert_has(&found, json!({"unread": 2, "max_age_basis": "exact"}));
    ours.assert_age(&found["max_age_ms"], asked, 5.0);
    line.work(2);
    assert_has(&reading(&url(), line.group()), json!({"unread": 0, "in_flight": 0, "max_age_ms": 0}));
}

#[test]
fn one_reading_shows_a_gap_and_an_abandoned_record_but_no_loss_from_before_the_consumer() {
    let line = Nats::with(json!({"max_msgs": 2}), json!({}));
    line.publish("x", 10);
    assert_has(&reading(&url(), line.group()), json!({"unread": 2, "lost": 8}));
    assert_has(&reading(&url(), &line.stream.consumer(json!({})).name), json!({"unread": 2, "lost": 0}));

    let line = Nats::with(json!({}), json!({"max_deliver": 2}));
    line.publish(BAD, 1);
    (0..2).for_each(|_| line.work(1));
    // The server gives up when it next looks for something to deliver.
    line.publish("x", 1);
    line.work(1);
    assert_has(&reading(&url(), line.group()), json!({"unread": 0, "in_flight": 0, "lost": 1}));
}

#[test]
fn every_page_of_consumers_is_read_and_a_shared_place_once() {
    let stream = Stream::create(json!({}));
    stream.publish("ours", ["x"; 3]);
    (0..300).for_each(|_| _ = stream.consumer(json!({"mem_storage": true})));
    let run = Run::of(arrears().args(["lag", &format!("{}/{}", url(), stream.name), "--json", "--verbose"]));
    api(&format!("STREAM.DELETE.{}", stream.name), Value::Null);
    assert!(run.stderr.starts_with("requests: 4, of which record reads: 1;"), "{}", run.stderr);
    assert_eq!(run.json()["groups"].as_array().unwrap().iter().filter(|group| group["unread"] == 3).count(), 300);
}

#[test]
fn watching_does_not_keep_a_consumer_from_expiring() {
    let line = Nats::with(json!({}), json!({"inactive_threshold": 2 * SECOND_NS}));
    let is_listed = |_: &u32| {
        pause(0.2);
        Run::of(arrears().args(["lag", &url(), "--group", line.group()])).code == 0
    };
    assert!((0..60).take_while(is_listed).count() < 60);
}
