//! `arrears disorder` and `arrears wait` on a topic.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::kafka::{Kafka, Topic, kafka};
use crate::support::{Run, arrears, assert_has, eventually, minutes_ago};

/// 2025-03-25T12:00:00Z
const START_MS: i64 = 1_742_904_000_000;

#[derive(Debug, Clone, Copy)]
pub struct Event {
    pub at: i64,
    pub sent: i64,
    pub partition: i64,
    pub network: &'static str,
}

/// Ten a second, a third of them delayed.
pub fn events(count: i64, partitions: i64) -> Vec<Event> {
    let mut random = SmallRng::seed_from_u64(5);
    let event = |index| Event {
        at: START_MS + index * 100 - if random.random_ratio(1, 3) { random.random_range(1..9000) } else { 0 },
        sent: START_MS + index * 100,
        partition: random.random_range(0..partitions),
        network: ["wifi", "cell"][random.random_range(0..2)],
    };
    (0..count).map(event).collect()
}

/// The same facts in every part of a record.
pub fn record(event: &Event) -> Value {
    let big_endian: String = event.at.to_be_bytes().map(char::from).iter().collect();
    json!({
        "partition": event.partition,
        "stamp": event.at,
        "key": event.network,
        "headers": {"at": event.at.to_string(), "at-long": big_endian, "network": event.network},
        "value": json!({"body": {"at": event.at}, "sent": event.sent, "network": event.network}).to_string(),
    })
}

pub fn load(topic: &Topic<'_>, records: impl IntoIterator<Item = Value>, codec: &str) {
    let records: Vec<_> = records.into_iter().collect();
    topic.drive("produce", json!({"batches": records.chunks(400).collect::<Vec<_>>(), "codec": codec}));
}

pub fn run(kafka: &Kafka, command: &str, topic: &Topic<'_>, flags: &str) -> Run {
    Run::of(
        arrears().args([command, &format!("{}/{}", kafka.url(), topic.name), "--json"]).args(flags.split_whitespace()),
    )
}

fn disorder(topic: &Topic<'_>, flags: &str) -> Value {
    run(kafka(), "disorder", topic, flags).json()
}

#[track_caller]
fn refused(topic: &Topic<'_>, flags: &str, words: &[&str]) {
    let run = run(kafka(), "disorder", topic, flags);
    assert!(run.code == 2 && run.stdout.is_empty() && words.iter().all(|word| run.stderr.contains(word)), "{run:#?}");
}

/// The exact figures, with a front for each partition kept the plain way.
pub fn expected(events: &[Event]) -> Value {
    let mut fronts = HashMap::new();
    let behind = |event: &Event| {
        let front = fronts.entry(event.partition).or_insert(event.at);
        *front = event.at.max(*front);
        *front - event.at
    };
    let behind: Vec<_> = events.iter().map(behind).collect();
    json!({"count": behind.len(), "out_of_order": behind.iter().filter(|&&millis| millis > 0).count(), "max_ms": behind.iter().max()})
}

fn loaded(events: &[Event], partitions: usize, config: Value) -> Topic<'static> {
    let topic = kafka().topic_with(&vec![1; partitions], config);
    load(&topic, events.iter().map(record), "none");
    topic
}

#[test]
fn every_codec_and_every_part_of_a_record_gives_the_same_figures() {
    let (events, topic) = (events(10_000, 3), kafka().topic_with(&[1; 3], json!({})));
    for (part, codec) in events.chunks(2000).zip(["none", "gzip", "snappy", "lz4", "zstd"]) {
        load(&topic, part.iter().map(record), codec);
    }
    let by_stamp = disorder(&topic, "--by key");
    assert_has(&by_stamp["disorder"], expected(&events));
    assert_has(&by_stamp, json!({"order": "offset", "skipped": 0}));
    assert!(by_stamp.get("transit").is_none() && by_stamp.get("merged").is_none(), "a producer's stamp is no receipt");
    for (time, by) in
        [("body.at", "network"), ("headers.at", "headers.network"), ("headers.at-long", "payload.network")]
    {
        let found = disorder(&topic, &format!("--event-time {time} --by {by}"));
        assert_eq!(
            (&found["by"]["partition"], &found["by"][by]),
            (&by_stamp["by"]["partition"], &by_stamp["by"]["key"]),
            "{time}"
        );
    }
    refused(&topic, "--event-time when", &["`when`", "body.at", "headers.network"]);
    refused(&topic, "--partition network", &["--by"]);
}

#[test]
fn a_topic_gives_the_figures_of_the_file_that_it_was_loaded_from() {
    let (events, file) = (events(3000, 4), tempfile::NamedTempFile::new().unwrap());
    let lines: String =
        events.iter().map(|event| format!("{},{},{}\n", event.at, event.sent, event.partition)).collect();
    std::fs::write(&file, format!("body.at,sent,partition\n{lines}")).unwrap();
    let topic = loaded(&events, 4, json!({}));
    let on_file = |command: &str, flags: &str| {
        Run::of(arrears().arg(command).arg(file.path()).arg("--json").args(flags.split_whitespace())).json()
    };

    let flags = "--event-time body.at --receipt-time sent --partition partition --since 2025-03-25T12:01:00Z";
    let (from_topic, from_file) = (disorder(&topic, flags), on_file("disorder", flags));
    ["disorder", "merged", "transit", "by"].iter().for_each(|key| assert_eq!(from_topic[key], from_file[key], "{key}"));

    for flags in ["--event-time body.at --receipt-time sent --partition partition", "--event-time body.at"] {
        let flags = format!("{flags} --engine flink --window 1s --wait 0s --wait 2s --max-loss 1%");
        let (from_topic, from_file) = (run(kafka(), "wait", &topic, &flags).json(), on_file("wait", &flags));
        assert!(from_topic["waits"][1]["dropped"].as_u64().unwrap() > 0);
        assert_eq!((&from_topic["waits"], &from_topic["curve"]), (&from_file["waits"], &from_file["curve"]), "{flags}");
    }
}

#[test]
fn under_log_append_time_both_clocks_are_used_even_if_the_broker_recompresses() {
    let shift = minutes_ago(20) - START_MS;
    let events: Vec<_> = events(1200, 2).into_iter().map(|event| Event { at: event.at + shift, ..event }).collect();
    for codec in ["producer", "zstd"] {
        let topic = loaded(&events, 2, json!({"message.timestamp.type": "LogAppendTime", "compression.type": codec}));
        let found = disorder(&topic, "");
        assert_has(&found["disorder"], expected(&events));
        assert_has(&found["fields"], json!({"receipt_time": "(broker time)"}));
        let transit_minutes = found["transit"]["max_ms"].as_i64().unwrap() / 60_000;
        assert!((20..25).contains(&transit_minutes) && found["merged"]["count"] == 1200, "{found:#}");
        assert_eq!(disorder(&topic, "--since 10m")["records"], 1200, "the broker's clock selects, not the producer's");
    }
}

#[test]
fn stamps_that_compaction_overwrote_are_not_taken_for_the_producers() {
    let config = json!({"message.timestamp.type": "LogAppendTime", "cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0});
    let topic = kafka().topic_with(&[1], config);
    let keyed =
        |keys: &str| -> Value { keys.chars().map(|key| json!({"key": key, "stamp": minutes_ago(30)})).collect() };
    topic.produce(&[keyed("aabc"), keyed("de")]);
    std::thread::sleep(Duration::from_millis(300));
    topic.produce(&[keyed("z")]);
    eventually(|| (topic.read(0) == [1, 2, 3, 4, 5, 6]).then_some(()));
    let found = disorder(&topic, "");
    assert_has(&found, json!({"records": 3, "skipped": 3}));
    assert!(found["transit"]["p50_ms"].as_i64().unwrap() > 29 * 60_000);
}

#[test]
fn only_committed_records_count_and_tombstones_and_garbage_are_skipped() {
    let (events, topic) = (events(400, 1), kafka().topic());
    let batch = |range: std::ops::Range<usize>| [events[range].iter().map(record).collect::<Value>()];
    topic.end(&topic.begin(&batch(0..200)), "commit");
    topic.end(&topic.begin(&batch(390..400)), "abort");
    topic.produce(&[json!([{"key": "gone", "value": null}, {"value": "{not json"}])]);
    topic.produce(&batch(200..300));
    let open = topic.begin(&batch(300..310));
    topic.produce(&batch(310..320));

    let run = run(kafka(), "disorder", &topic, "--event-time body.at");
    assert!(run.stderr.contains("20 offsets in or behind a transaction"), "{run:#?}");
    let found = run.json();
    assert_has(&found["disorder"], expected(&events[..300]));
    assert_has(&found["skipped_by_cause"], json!({"lacking_a_time": 1, "unreadable": 1}));
    assert!(found["findings"].to_string().contains("partition 0, offset 213"), "{}", found["findings"]);
    topic.end(&open, "commit");
    assert_has(&disorder(&topic, "--event-time body.at")["disorder"], expected(&events[..320]));
}

#[test]
fn a_span_is_cut_by_offset_so_stragglers_stay_in_and_a_fast_clock_moves_nothing() {
    let mut events = events(3000, 1);
    events.iter_mut().for_each(|event| event.at = event.sent);
    events[1500].at -= 3_600_000;
    events[300].at += 3_600_000;
    let found = disorder(&loaded(&events, 1, json!({})), "--since 2025-03-25T12:01:40Z --until 2025-03-25T12:03:20Z");
    assert_has(&found["disorder"], expected(&events[1000..2000]));
}

#[test]
fn partitions_at_different_times_are_not_taken_for_fast_clocks() {
    let mut events = events(600, 60);
    events.iter_mut().for_each(|event| event.at += event.partition % 11 / 10 * 3_600_000);
    let found = disorder(&loaded(&events, 60, json!({})), "");
    assert_has(&found["disorder"], expected(&events));
    assert!(!found["findings"].to_string().contains("future_dated"));
}

#[test]
fn a_batch_larger_than_any_window_is_read() {
    let topic = kafka().topic_with(&[1; 3], json!({"max.message.bytes": 2_000_000}));
    let heavy = |partition: i64| json!([{"partition": partition, "repeat": 800_000}]);
    topic.produce(&[heavy(2), heavy(1), heavy(0), heavy(2)]);
    assert_eq!(disorder(&topic, "--max-rate 3MB")["records"], 4);
}

#[test]
fn a_rate_limit_holds_the_scan_back() {
    let topic = kafka().topic();
    topic.produce(&vec![vec![json!({"repeat": 1000}); 50].into(); 20]);
    let started = Instant::now();
    assert_eq!(disorder(&topic, "--max-rate 500KB/s")["records"], 1000);
    assert!(started.elapsed() > Duration::from_millis(1800), "a megabyte cannot come sooner");
}

#[test]
fn scanning_joins_no_group_creates_no_topic_and_says_what_it_lacks() {
    let topic = kafka().topic_with(&[1; 2], json!({}));
    refused(&topic, "", &["empty"]);
    topic.produce(&[json!([{}])]);
    assert!(run(kafka(), "disorder", &topic, "").stderr.contains("No records in 1 of 2 partitions"));
    let groups = kafka().drive(json!({"do": "groups"}));
    assert!(groups.as_array().unwrap().iter().all(|group| group.as_str().unwrap().starts_with("test-")), "{groups}");

    let missing = format!("{}-missing", topic.name);
    let refusal = Run::of(arrears().args(["disorder", &format!("{}/{missing}", kafka().url())]));
    assert!(refusal.code == 2 && refusal.stderr.contains("does not know this topic"), "{refusal:#?}");
    assert!(!kafka().drive(json!({"do": "topics"})).to_string().contains(&missing));

    topic.drive("allow_only", json!({"operation": "describe"}));
    refused(&topic, "", &["Read on the topic"]);
}
