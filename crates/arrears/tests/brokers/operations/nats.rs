use async_nats::HeaderMap;
use serde_json::{Value, json};

use super::{Console, assert_has, bodies, side_by_side};
use crate::support::nats::{CLIENT, Consumer, Stream, api, settle, try_api, url};
use crate::support::{block_on, eventually};

const HOUR_NS: i64 = 3_600_000_000_000;

/// Ten records, on the subjects `a` and `b` in turn, and a consumer that has read none.
fn case(stream: Value, mut consumer: Value) -> (Stream, Consumer, Console) {
    let stream = Stream::create(stream);
    if let Some(filter) = consumer["filter_subject"].as_str() {
        consumer["filter_subject"] = format!("{}.{filter}", stream.name).into();
    }
    let consumer = stream.consumer(consumer);
    (1..=10).for_each(|sequence| stream.publish(["b", "a"][sequence % 2], [sequence.to_string()]));
    let console = Console::new(url(), &stream.name);
    (stream, consumer, console)
}

/// What the consumer is handed next, acknowledged.
fn read(consumer: &Consumer, count: usize) -> String {
    let messages = consumer.take(count);
    settle(&messages, "+ACK");
    messages.iter().map(|message| str::from_utf8(&message.payload).unwrap()).collect::<Vec<_>>().join(" ")
}

fn offsets(console: &Console, operation: u64) -> Vec<u64> {
    console.captured(&json!(operation)).iter().map(|record| record["offset"].as_u64().unwrap()).collect()
}

#[test]
fn moves() {
    side_by_side!(
        a_move_keeps_the_consumer_s_settings_and_is_undone,
        a_filtered_consumer_skips_only_its_own_records,
        a_move_that_is_killed_after_deleting_the_consumer_makes_it_again,
        a_reader_that_takes_without_acknowledging_stops_the_move,
    );
}

fn a_move_keeps_the_consumer_s_settings_and_is_undone() {
    let (stream, consumer, console) = case(json!({}), json!({"max_deliver": 7, "description": "kept"}));
    assert_eq!(read(&consumer, 2), "1 2");
    let line = format!("move HERE --group {}", consumer.name);
    assert!(console.plan(&format!("{line} --to latest")).contains("gets error 10012"));
    let moved = console.execute(&format!("{line} --to 8"));
    assert_has(&moved["partitions"][0], json!({"from": 3, "to": 8, "records": 5, "partition": 0}));
    assert_eq!(offsets(&console, 1), [3, 4, 5, 6, 7]);
    assert_has(&consumer.info()["config"], json!({"max_deliver": 7, "description": "kept"}));
    let original = json!({"durable_name": consumer.name, "ack_policy": "explicit", "max_deliver": 7});
    let declare = format!("CONSUMER.DURABLE.CREATE.{}.{}", stream.name, consumer.name);
    assert_eq!(try_api(&declare, json!({"stream_name": stream.name, "config": original}))["error"]["err_code"], 10012);
    assert_eq!(read(&consumer, 1), "8");
    console.execute("undo");
    assert_eq!(read(&consumer, 2), "3 4");
}

fn a_filtered_consumer_skips_only_its_own_records() {
    let (stream, consumer, console) = case(json!({}), json!({"filter_subject": "a"}));
    let time = jiff::Timestamp::now();
    std::thread::sleep(std::time::Duration::from_millis(20));
    stream.publish("a", ["11"]);
    let moved = console.execute(&format!("move HERE --consumer {} --to {time}", consumer.name));
    assert_has(&moved["skipped"], json!({"records": 5, "records_basis": "exact"}));
    assert_eq!((offsets(&console, 1), read(&consumer, 5)), (vec![1, 3, 5, 7, 9], "11".to_owned()));
}

fn a_move_that_is_killed_after_deleting_the_consumer_makes_it_again() {
    let (stream, consumer, console) = case(json!({}), json!({"description": "kept"}));
    let line = format!("move HERE --group {} --shift 4", consumer.name);
    // It dies having announced the change, and the deletion is done for it.
    assert!(!console.strike(&line, "fdatasync:signal=KILL:when=3"));
    api(&format!("CONSUMER.DELETE.{}.{}", stream.name, consumer.name), Value::Null);
    assert!(console.run(&line).stderr.contains("run that command again with --execute"));
    assert_has(&console.execute(&line), json!({"operation": 1, "status": "done"}));
    assert_eq!((consumer.info()["config"]["description"].as_str(), read(&consumer, 1).as_str()), (Some("kept"), "5"));
}

fn a_reader_that_takes_without_acknowledging_stops_the_move() {
    let (_stream, consumer, console) = case(json!({}), json!({"ack_wait": 200_000_000}));
    std::thread::scope(|scope| {
        let line = format!("move HERE --group {} --to latest --execute --yes", consumer.name);
        let moving = scope.spawn(move || console.run(&line));
        eventually(|| moving.is_finished().then_some(()).or_else(|| consumer.take(1).pop().and(None)));
        let run = moving.join().unwrap();
        assert!(run.code == 2 && run.stderr.contains("--wait-for-stop"), "{run:#?}");
    });
}

#[test]
fn a_consumer_is_never_made_again_where_that_loses_records() {
    for (retention, reason) in
        [("interest", "deletes every record which only it"), ("workqueue", "would leave no consumer")]
    {
        let (stream, consumer, console) = case(json!({"retention": retention}), json!({}));
        console.assert_refused(&format!("move HERE --group {} --to latest", consumer.name), reason);
        assert_eq!((stream.state()["messages"].as_u64(), read(&consumer, 1).as_str()), (Some(10), "1"));
        assert_eq!(console.execute("purge HERE")["captured"]["records"], 9);
        console.execute("restore");
        assert_eq!(read(&consumer, 20), "2 3 4 5 6 7 8 9 10");
    }
}

#[test]
fn a_record_is_set_aside_once_no_other_consumer_needs_it() {
    let (stream, consumer, console) = case(json!({}), json!({}));
    let (other, dead) = (stream.consumer(json!({})), Stream::create(json!({})));
    assert_eq!(read(&consumer, 2), "1 2");
    consumer.take(1);
    let line = format!("set-aside HERE --group {}", consumer.name);
    assert_has(
        &console.run(&format!("{line} --json")).json()["candidates"][0],
        json!({"offset": 3, "value_excerpt": "3"}),
    );
    console.assert_refused(&format!("{line} --offset 3"), &format!("'{}' may not have finished", other.name));
    console.assert_refused(&format!("{line} --offset 2"), "has finished with sequence 2");
    console.assert_refused(&format!("{line} --offset 11"), "has no record at sequence 11");
    read(&other, 10);
    console.execute(&format!("{line} --offset 3 --owner us --to-topic {}", dead.name));
    eventually(|| (consumer.info()["num_ack_pending"] == 0).then_some(()));
    assert_eq!(
        (offsets(&console, 1), read(&consumer, 1), read(&dead.consumer(json!({})), 5)),
        (vec![3], "4".into(), "3".into())
    );
    assert_eq!(console.run("journal --json").json()["set_aside"][0]["owner"], "us");
    let receivers = console.execute("restore")["receivers"].take();
    let repeats = receivers.as_array().unwrap().iter().filter(|receiver| receiver["duplicates"] == true);
    assert_eq!(Vec::from_iter(repeats.map(|receiver| receiver["group"].as_str().unwrap())), [other.name.as_str()]);
    assert_eq!(read(&consumer, 10), "5 6 7 8 9 10 3");
}

#[test]
fn a_restore_keeps_subjects_and_headers_and_the_server_drops_nothing() {
    let stream = Stream::create(json!({"allow_rollup_hdrs": true}));
    let (consumer, console) = (stream.consumer(json!({})), Console::new(url(), &stream.name));
    let mut headers = HeaderMap::new();
    let sent = [
        ("trace", "one"),
        ("trace", "two: é"),
        ("Nats-Msg-Id", "id"),
        ("Nats-Expected-Last-Sequence", "0"),
        ("Nats-Rollup", "all"),
    ];
    sent.into_iter().for_each(|(name, value)| headers.append(name, value));
    let (subject, body, client) = (format!("{}.x.y", stream.name), Vec::from_iter(0..=255), &*CLIENT);
    block_on(client.request_with_headers(subject.clone(), headers, body.clone().into())).unwrap();
    console.execute("purge HERE");
    stream.publish("a", ["newer"]);
    console.execute("restore");
    let [_, restored] = <[_; 2]>::try_from(consumer.take(5)).unwrap();
    assert_eq!((restored.subject.as_str(), &restored.payload[..]), (&*subject, &body[..]));
    let values =
        |name| restored.headers.as_ref().unwrap().get_all(name).map(|value| value.as_str()).collect::<Vec<_>>();
    assert_eq!(
        [values("trace"), values("Original-Nats-Msg-Id"), values("Nats-Rollup")],
        [vec!["one", "two: é"], vec!["id"], vec![]]
    );
}

#[test]
fn a_purge_reads_across_gaps_and_clears_what_is_held() {
    let (stream, consumer, console) = case(json!({"max_msgs": 400}), json!({}));
    stream.publish("a", bodies(0..300, 1));
    let deleted = (3..290).filter(|sequence| sequence % 100 != 0);
    deleted.for_each(|seq| {
        drop(api(&format!("STREAM.MSG.DELETE.{}", stream.name), json!({"seq": seq, "no_erase": true})))
    });
    consumer.take(1);
    assert_eq!(console.execute("purge HERE")["skipped"]["records"], 25);
    assert_eq!(offsets(&console, 1), Vec::from_iter([1, 2, 100, 200].into_iter().chain(290..=310)));
    eventually(|| (consumer.info()["num_ack_pending"] == 0).then_some(()));
    assert_eq!(consumer.info()["num_pending"], 0);
    stream.publish("a", bodies(0..390, 1));
    console.assert_refused("restore", "has room for 10 of these 25");
    case(json!({"deny_purge": true}), json!({})).2.assert_refused("purge HERE", "deny_purge");
}

#[test]
fn a_long_stretch_is_captured_the_same_whether_or_not_a_consumer_may_read_it() {
    let captures = [json!({}), json!({"max_consumers": 1})].map(|limits| {
        let (stream, _, console) = case(limits, json!({}));
        let (client, headers) = (&*CLIENT, HeaderMap::from_iter([("trace".parse().unwrap(), "a: é".parse().unwrap())]));
        block_on(client.request_with_headers(format!("{}.h", stream.name), headers, "".into())).unwrap();
        stream.publish("a", bodies(0..1200, 1));
        console.execute("purge HERE");
        assert_eq!(stream.state()["consumer_count"], 1);
        let shape = |record: &Value| {
            json!([record["offset"], record["value"], record["headers"], record["timestamp_ms"].is_number()])
        };
        Vec::from_iter(console.captured(&json!(1)).iter().map(shape))
    });
    assert_eq!((captures[0].len(), &captures[0]), (1211, &captures[1]));
}

#[test]
fn check_finds_the_settings_that_give_records_up() {
    let console = |stream, consumer| case(stream, consumer).2;
    console(json!({}), json!({})).assert_failures(&[]);
    console(json!({"max_msgs": 100}), json!({})).assert_failures(&[("drop_head", "max_msgs 100")]);
    console(json!({"max_msgs": 100, "discard": "new"}), json!({})).assert_failures(&[]);
    console(json!({"max_msgs_per_subject": 9, "storage": "memory"}), json!({}))
        .assert_failures(&[("drop_head", "max_msgs_per_subject"), ("volatile", "memory")]);
    let idle = json!({"inactive_threshold": 2 * HOUR_NS});
    console(json!({"max_age": 3 * HOUR_NS}), idle.clone())
        .assert_failures(&[("position_lifetime", "2 h unused, which is less than the 3 h")]);
    console(json!({}), idle.clone()).assert_failures(&[("position_lifetime", "no age limit")]);
    console(json!({"max_age": HOUR_NS}), idle).assert_failures(&[]);

    let (stream, _, console) = case(json!({}), json!({"max_deliver": 3}));
    console.assert_failures(&[("delivery_limit", "after 3 attempts")]);
    Stream::create(json!({"subjects": [format!("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{}.*", stream.name)]}));
    console.assert_failures(&[]);
}
