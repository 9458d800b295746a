use std::collections::HashMap;

use serde_json::json;

use super::{Console, assert_has, side_by_side};
use crate::support::redis::{Stream, connect, run, url};
use crate::support::{eventually, unique};

/// Ten entries under a key that ends like a partition, and a group that has read none.
fn case() -> (Stream, Vec<String>, Console) {
    let stream = Stream { name: format!("{}:1", unique("stream")), group: unique("group") };
    run::<()>(&["XGROUP", "CREATE", &stream.name, &stream.group, "0", "MKSTREAM"]);
    let (ids, console) = (stream.publish(0..10), Console::new(url(), &stream.name));
    (stream, ids, console)
}

/// Redis's own count of what the group has still to read.
fn lag(stream: &Stream) -> Option<u64> {
    let groups: Vec<HashMap<String, redis::Value>> = run(&["XINFO", "GROUPS", &stream.name]);
    let own = groups.into_iter().find(|group| group["name"] == redis::Value::BulkString(stream.group.clone().into()));
    redis::from_redis_value(own.unwrap().remove("lag").unwrap()).unwrap()
}

#[test]
fn moves() {
    side_by_side!(
        a_move_keeps_the_lag_right_and_what_is_held_and_is_undone,
        a_group_that_was_set_to_the_future_is_brought_back,
        a_member_that_reads_stops_the_move,
    );
}

fn a_move_keeps_the_lag_right_and_what_is_held_and_is_undone() {
    let (stream, ids, console) = case();
    let (other, held) = (stream.other_group(), stream.take("one", 2));
    let line = format!("move HERE --group {} --to {}", stream.group, ids[7]);
    assert!(console.plan(&line).contains("Members hold 2 records"));
    assert_has(&console.execute(&line)["partitions"][0], json!({"to": ids[7], "records": 5}));
    assert_eq!(
        Vec::from_iter(console.captured(&json!(1)).iter().map(|one| one["offset"].as_str().unwrap())),
        ids[2..7]
    );
    assert_eq!((lag(&stream), lag(&other), stream.pending()), (Some(3), Some(10), held));
    assert_eq!(stream.take("one", 1), ids[7..8]);
    console.execute("undo");
    assert_eq!((lag(&stream), stream.take("one", 1)), (Some(8), ids[2..3].to_vec()));
}

fn a_group_that_was_set_to_the_future_is_brought_back() {
    let (stream, _, console) = case();
    run::<()>(&["XGROUP", "SETID", &stream.name, &stream.group, "99999999999999999-0"]);
    console.execute(&format!("move HERE --group {} --to latest", stream.group));
    assert_eq!(stream.publish(["new"]), stream.take("one", 5));
}

fn a_member_that_reads_stops_the_move() {
    let (stream, _, console) = case();
    std::thread::scope(|scope| {
        let line = format!("move HERE --group {} --to earliest --execute --yes", stream.group);
        stream.take("one", 1);
        let moving = scope.spawn(move || console.run(&line));
        eventually(|| {
            moving
                .is_finished()
                .then_some(())
                .or_else(|| stream.publish(["x"]).pop().and(stream.take("one", 1).pop()).and(None))
        });
        let run = moving.join().unwrap();
        assert!(run.code == 2 && run.stderr.contains("a reader is still running"), "{run:#?}");
    });
}

#[test]
fn targets_that_redis_would_take_and_regret_are_refused() {
    let (stream, _, console) = case();
    let line = format!("move HERE --group {}", stream.group);
    for id in ["4000000000000-0", "4000000000000", "18446744073709551615-0"] {
        console.assert_refused(&format!("{line} --to {id}"), "that id is in the future");
    }
    console.assert_refused(&format!("{line} --to 2999-01-01T00:00:00Z"), "is in the future");
    console.assert_refused(&format!("{line} --shift 1"), "ids are not consecutive");
    console.assert_refused(&format!("{line}-absent --to latest"), "has no group");
    assert_eq!(console.run(&format!("{line} --to 1h --json")).json()["skipped"]["records"], 0);
    run::<()>(&["XADD", &stream.name, "1798889570491356000-0", "body", "nanoseconds"]);
    console.assert_refused("purge HERE", "a producer chose the id");
    assert_eq!(stream.entries().len(), 11);
}

#[test]
fn a_held_entry_is_set_aside_for_its_group_alone() {
    let (stream, ids, console) = case();
    let (other, line) = (stream.other_group(), format!("set-aside HERE --group {}", stream.group));
    stream.take("one", 3);
    other.take("one", 3);
    run::<()>(&["XCLAIM", &stream.name, &stream.group, "two", "0", &ids[1]]);
    let candidate = &console.run(&format!("{line} --json")).json()["candidates"][0];
    assert_has(candidate, json!({"offset": ids[1], "deliveries": 2, "value_excerpt": "body=1"}));
    console.assert_refused(&format!("{line} --offset {}", ids[5]), "no member of the group holds that entry");
    console.execute(&format!("{line} --id {}", ids[1]));
    assert_eq!(
        (stream.pending(), other.pending().len(), stream.entries().len()),
        (vec![ids[0].clone(), ids[2].clone()], 3, 10)
    );
    assert_eq!(console.captured(&json!(1))[0]["headers"], json!([["body", "1"]]));
    assert!(console.plan("restore").contains(&format!("{} {} as duplicates", other.group, stream.name)));

    run::<()>(&["XTRIM", &stream.name, "MINID", &ids[1]]);
    console.assert_refused(&format!("{line} --id {}", ids[0]), "If it was trimmed while held");
    console.execute(&format!("{line} --id {} --discard --no-capture --reason trimmed", ids[0]));
    assert_eq!(stream.pending(), ids[2..3]);
}

#[test]
fn a_purge_leaves_no_bodiless_entries_or_false_lag_and_fields_come_back_whole() {
    let (stream, _, console) = case();
    let fields: [&[u8]; 6] = [b"same", b"", b"same", &[0, 255, 13, 10], &[255], b"x"];
    redis::cmd("XADD").arg(&stream.name).arg("*").arg(&fields).exec(&mut connect()).unwrap();
    let (before, other) = (stream.entries(), stream.other_group());
    stream.take("one", 3);
    console.execute("purge HERE");
    assert_eq!((stream.pending(), lag(&stream), lag(&other)), (vec![], Some(0), Some(0)));
    let receivers = console.execute("restore")["receivers"].take();
    let repeats = receivers.as_array().unwrap().iter().filter(|receiver| receiver["duplicates"] == true);
    assert_eq!(Vec::from_iter(repeats.map(|receiver| receiver["group"].as_str().unwrap())), [stream.group.as_str()]);
    assert!(stream.entries().into_iter().map(|entry| entry.1).eq(before.into_iter().map(|entry| entry.1)));
    assert_eq!(lag(&stream), Some(11));
}

#[test]
fn check_finds_a_key_that_expires_and_a_server_that_keeps_no_log() {
    let (stream, _, console) = case();
    console.assert_failures(&[("volatile", "appendonly no")]);
    run::<()>(&["EXPIRE", &stream.name, "86400"]);
    console.assert_failures(&[("volatile", "appendonly no"), ("queue_expiry", "the key expires in")]);
}
