//! What misleads a reader of RabbitMQ.

use futures_util::StreamExt;
use lapin::BasicProperties;
use lapin::options::BasicConsumeOptions;
use reqwest::Method;
use serde_json::{Value, json};

use super::lines::{Holding, Line, RabbitMq};
use super::scenes::{Stage, assert_says, records, scene};
use super::{assert_within, await_reading, pause, reading};
use crate::support::rabbitmq::{Link, Queue, ack, api, url};
use crate::support::{Run, arrears, assert_age, assert_has, block_on, minutes_ago};

const ON: &str = "rabbitmq";

pub fn set(stage: &mut Stage) {
    let quorum = || RabbitMq::with(json!({"x-queue-type": "quorum", "x-delivery-limit": 2}));
    let line = stage.add("quorum", quorum(), 0);
    stage.cue(move || line.publish("x", 5));
    let line = stage.add("quorum, older than the watch", quorum(), 5);
    await_reading(&line.url(), line.group(), json!({"unread": 5}));

    let line = stage.add("overflow", RabbitMq::with(json!({"x-max-length": 3})), 0);
    stage.cue(move || line.publish("x", 10));
    let line = stage.add("expiry", RabbitMq::with(json!({"x-message-ttl": 1_000})), 0);
    stage.cue(move || line.publish("x", 5));
    let target = stage.add("dead letters", RabbitMq::new(), 0);
    let settings =
        json!({"x-message-ttl": 1_000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": target.group()});
    let line = stage.add("dead-lettering", RabbitMq::with(settings), 0);
    stage.cue(move || line.publish("x", 5));
    stage.add("will expire", RabbitMq::with(json!({"x-expires": 600_000})), 3);
    let line = stage.add("deleted", RabbitMq::new(), 3);
    stage.cue(move || _ = api(Method::DELETE, &format!("queues/%2F/{}", line.group()), Value::Null));

    let line = stage.add("single active", RabbitMq::with(json!({"x-single-active-consumer": true})), 0);
    let mut active = line.queue.consume(1);
    stage.keep(line.queue.consume(1));
    stage.feed(&line, 30.0);
    stage.repeat(10.0, move |due| (0..due).for_each(|_| ack(&active.take(1))));

    let line = stage.add("no acknowledgements", RabbitMq::new(), 0);
    let (link, options) = (Link::open(), BasicConsumeOptions { no_ack: true, ..Default::default() });
    let consumer = block_on(link.channel.basic_consume(line.group().into(), "".into(), options, Default::default()));
    stage.keep((consumer.unwrap().boxed(), link));
    stage.feed(&line, 20.0);

    let line = stage.add("evicted", RabbitMq::new(), 10);
    let mut held = Some(line.hold(2));
    stage.repeat(0.1, move |_| {
        held.take();
        held = Some(line.hold(2));
    });
    stage.add_usual(RabbitMq::new);
}

#[test]
fn a_quorum_queues_age_is_estimated_from_history_and_never_by_a_peek() {
    let seen = scene(ON, "quorum", json!({"unread": 5, "max_age_basis": "estimated"}));
    assert_within(&seen["max_age_ms"], 25_000.0..40_000.0);
    // Its third delivery would have deleted a record.
    scene(ON, "quorum, older than the watch", json!({"unread": 5, "max_age_basis": "at_least", "verdict": "stopped"}));
}

#[test]
fn overflow_and_expiry_are_losses_though_no_counter_shows_them() {
    let overflow = scene(ON, "overflow", json!({"unread": 3, "lost": 7, "needs_attention": true}));
    assert_has(&overflow["forecast"], json!({"loss_by": "size", "loss_ms": 0}));
    let expiry = scene(ON, "expiry", json!({"verdict": "caught_up", "lost": 5, "needs_attention": true}));
    assert_has(&expiry["work"], json!({"done": 0, "deleted": 5}));
}

#[test]
fn dead_letters_are_not_lost_and_arrive_without_being_published() {
    assert_eq!(records(scene(ON, "dead-lettering", json!({"lost": 0})), "dead_lettered"), 5);
    let target = scene(ON, "dead letters", json!({"unread": 5, "lost": 0}));
    assert_within(&target["max_age_ms"], 20_000.0..40_000.0);
}

#[test]
fn a_queue_that_goes_takes_its_records_with_it() {
    assert_says(scene(ON, "will expire", json!({"needs_attention": true})), "outlook", "Its records go with it");
    assert_eq!(records(scene(ON, "deleted", json!({})), "lost"), 3);
}

#[test]
fn a_single_active_consumer_and_prefetch_are_named_as_the_ceiling() {
    let single = scene(ON, "single active", json!({"verdict": "slow"}));
    assert_has(&single["capacity"], json!({"members": 2, "ceiling": 1, "members_advised": 2}));
    assert_says(single, "will_not_help", "x-single-active-consumer");
    assert!(!single["helps"].to_string().contains("add_members"), "{single:#}");
    assert_says(scene(ON, "stuck", json!({})), "evidence", "prefetch, which allows 3");
}

#[test]
fn a_reader_that_needs_no_acknowledgements_still_drains() {
    let group = scene(ON, "no acknowledgements", json!({"needs_attention": false, "lost": 0}));
    assert_within(&group["drain_per_s"], 15.0..25.0);
}

#[test]
fn readers_that_are_evicted_and_return_make_no_rebalance() {
    let group = scene(ON, "evicted", json!({"loop": null, "rebalance_stops": "nothing"}));
    assert!(["stuck", "poison"].contains(&group["verdict"].as_str().unwrap()), "{group:#}");
    assert_says(group, "helps", "consumer_timeout");
    assert_eq!(group["work"]["done"], 0);
}

#[test]
fn a_stream_and_a_new_queue_are_unknown_and_not_zero() {
    let stream = Queue::create(json!({"x-queue-type": "stream"}));
    stream.publish(["x"; 5]);
    let found = reading(&url(), &stream.name);
    assert!(found["unread"].is_null() && found["unknown"]["message"].to_string().contains("its size"), "{found:#}");

    let new = Queue::create(json!({}));
    let found = reading(&url(), &new.name);
    assert!(found["unread"].is_null() || new.info()["messages_ready"] == 0, "{found:#}");
}

#[test]
fn the_head_stamp_is_the_producers_and_includes_records_in_flight() {
    let line = RabbitMq::new();
    let stamped =
        |minutes| (b"x".to_vec(), BasicProperties::default().with_timestamp(minutes_ago(minutes) as u64 / 1_000));
    line.queue.publish_with([stamped(30), stamped(10)]);
    let _held = line.hold(1);
    let found = await_reading(&url(), line.group(), json!({"in_flight": 1, "max_age_basis": "at_most"}));
    assert_age(&found["in_flight_age_ms"], 30);

    for stamp in [None, Some(1_001)] {
        let queue = Queue::create(json!({}));
        let properties = stamp.into_iter().fold(BasicProperties::default(), BasicProperties::with_timestamp);
        queue.publish_with([(b"x".to_vec(), properties)]);
        await_reading(&url(), &queue.name, json!({"unread": 1, "max_age_ms": null}));
        assert_eq!(Run::of(arrears().args(["lag", &url(), "-g", &queue.name, "--max-age", "1h"])).code, 2);
    }
}

#[test]
fn watching_does_not_keep_a_queue_from_expiring() {
    let queue = Queue::create(json!({"x-expires": 3_000}));
    let is_listed = |_: &u32| {
        pause(0.3);
        Run::of(arrears().args(["lag", &url(), "--group", &queue.name])).code == 0
    };
    assert!((0..60).take_while(is_listed).count() < 60);
}

#[test]
fn a_virtual_host_that_is_not_there_is_named() {
    let run = Run::of(arrears().args(["lag", &format!("{}/nowhere", url())]));
    assert!(run.code == 2 && run.stderr.contains("no virtual host 'nowhere'"), "{run:#?}");
}
