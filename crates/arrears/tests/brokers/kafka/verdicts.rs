//! Each verdict and event, with real consumers. The scenes run side by side under one `arrears diagnose`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::consumers::Consumers;
use crate::support::kafka::{Topic, batch, heavy_batch, kafka};
use crate::support::{MINUTE_MS, Run, arrears, assert_has, eventually, unique};

static PREFIX: LazyLock<String> = LazyLock::new(|| unique("scene"));
static DIAGNOSIS: LazyLock<Value> = LazyLock::new(|| Stage(Consumers::on(kafka())).play());

fn name(scene: &str) -> String {
    format!("{}-{scene}", *PREFIX)
}

struct Stage(Consumers);

impl Stage {
    /// A topic with `backlog` half-hour-old records in each partition, and a group at its start.
    fn set(&self, scene: &str, partitions: usize, backlog: usize, config: Value) -> Topic<'static> {
        let topic = kafka().topic_with(&vec![1; partitions], config);
        for partition in (0..partitions as i32).map(|index| topic.partition(index)) {
            partition.produce(&[batch(backlog, 30)]);
            partition.commit(&name(scene), 0);
        }
        topic
    }

    /// The same with a consumer, and with `rates` records a second to come.
    fn run(&self, scene: &str, rates: &[u32], backlog: usize, consumer: Value) -> Topic<'static> {
        let topic = self.set(scene, rates.len(), backlog, json!({}));
        self.0.start(
            "feed",
            &topic,
            "",
            json!({"rates": rates, "every_ms": consumer.get("burst_ms").unwrap_or(&json!(250))}),
        );
        self.0.start("consume", &topic, &name(scene), consumer);
        topic
    }

    /// A share group with a member, on a topic that has `backlog` records and gets `rate` more a second.
    fn share(&self, scene: &str, rate: u32, backlog: usize, member: Value) {
        let topic = kafka().topic();
        topic.produce(&[batch(backlog, 30)]);
        self.0.start("feed", &topic, "", json!({"rates": [rate]}));
        self.0.start("share", &topic, &name(scene), member);
    }

    fn play(self) -> Value {
        let has_kip_848 = std::env::var("ARREARS_TEST_KAFKA").as_deref() != Ok("kafka3");
        self.set_still_scenes();
        let [skipped, rewound, lost] = ["skipped", "rewound", "lost"].map(|scene| self.set(scene, 1, 100, json!({})));
        rewound.commit(&name("rewound"), 80);
        let expired = self.run("expired", &[0], 100, json!({"batch": 40, "polls": 1}));
        self.run("draining", &[20], 9_000, json!({"rate": 50, "batch": 25}));
        self.run("stuck", &[10, 10], 5, json!({"fail_on": 0}));
        self.run("steady", &[40], 8_000, json!({"rate": 40, "batch": 20}));
        self.run("hot", &[150, 0], 0, json!({"rate": 40, "batch": 20}));
        self.run("slow", &[100], 0, json!({"rate": 40, "batch": 20}));
        self.run("bursty", &[20], 0, json!({"commit_ms": 13_000}));
        self.run("hidden", &[20], 0, json!({"assign": true}));
        self.run("idle", &[0], 10, json!({}));
        self.run("short", &[0, 0, 0], 10, json!({"one_short": true}));
        self.run("stopped", &[20], 10, json!({"polls": 1}));
        self.run("classic", &[5], 10, json!({"hold_ms": 6_000}));
        if has_kip_848 {
            // Under this protocol an evicted member's commit is accepted, so the loop does make a little progress.
            self.run("kip-848", &[5], 10, json!({"hold_ms": 6_000, "protocol": "consumer", "batch": 5}));
            self.share("share-busy", 20, 1, json!({}));
            self.share("share-slow", 100, 1, json!({"rate": 40}));
            self.share("share-draining", 20, 9_000, json!({"rate": 50}));
            self.share("share-stuck", 10, 100, json!({"hangs": true}));
            for scene in ["share-busy", "share-slow", "share-draining", "share-stuck"] {
                let position =
                    || serde_json::from_str::<Value>(&kafka().lag(&["--json", "-g", &name(scene)]).stdout).ok();
                eventually(|| position()?["groups"][0]["partitions"][0]["position"].as_i64().filter(|at| *at > 0));
            }
        }
        let held = self.run("transaction", &[0], 0, json!({}));
        let transaction = held.begin(&[batch(5, 0)]);
        for (scene, position) in
            [("expired", 40), ("idle", 10), ("short", 9), ("stopped", 1), ("slow", 1), ("bursty", 0)]
        {
            eventually(|| {
                (kafka().group(&name(scene))["partitions"][0]["position"].as_i64() >= Some(position)).then_some(())
            });
        }

        // Long enough that a broker which stalls for a few seconds does not leave the rates in doubt.
        let mut watch = arrears();
        watch.args(["diagnose", &kafka().url(), "--json", "--for", "80s", "--group", &name("*")]);
        let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let notes = BufReader::new(watch.stderr.as_mut().unwrap());
        assert_eq!(notes.lines().next().unwrap().unwrap(), "watching for 80 s");
        skipped.commit(&name("skipped"), 100);
        rewound.commit(&name("rewound"), 30);
        lost.drive("delete_before", json!({"offset": 25}));
        self.0.start("forget", &expired, &name("expired"), json!({}));
        sleep(Duration::from_secs(12));
        self.0.start("consume", &expired, &name("expired"), json!({"reset": "latest"}));
        self.0.start("feed", &expired, "", json!({"rates": [1]}));

        let output = watch.wait_with_output().unwrap();
        held.end(&transaction, "abort");
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn set_still_scenes(&self) {
        self.set("by-time", 1, 10, json!({"retention.ms": 90 * MINUTE_MS}));
        let sized = self.set("by-size", 1, 0, json!({"retention.bytes": 50_000}));
        sized.produce(&[heavy_batch(100, 30, 1_000)]);
        let left = self.set("abandoned", 1, 10, json!({}));
        self.0.start("consume", &kafka().topic(), &name("abandoned"), json!({}));
        left.produce(&[batch(1, 30)]);
    }
}

#[track_caller]
fn scene(scene: &str, expected: Value) -> &'static Value {
    let group = DIAGNOSIS["groups"].as_array().unwrap().iter().find(|group| group["name"] == name(scene)).unwrap();
    assert_has(group, expected);
    group
}

#[track_caller]
fn assert_within(figure: &Value, range: std::ops::Range<f64>) {
    assert!(range.contains(&figure.as_f64().unwrap()), "{figure} is outside {range:?}");
}

#[track_caller]
fn event<'a>(group: &'a Value, kind: &str) -> &'a Value {
    let found = group["events"].as_array().unwrap().iter().rfind(|event| event["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {group:#}"))
}

#[test]
fn healthy_groups_need_no_attention_and_come_last() {
    scene("idle", json!({"verdict": "caught_up", "needs_attention": false, "next": null}));
    scene("short", json!({"verdict": "caught_up", "likely": true, "unread": 3, "needs_attention": false}));
    let hidden = scene("hidden", json!({"members": [], "needs_attention": false}));
    assert_within(&hidden["drain_per_s"], 15.0..25.0);
    let bursty = scene("bursty", json!({"needs_attention": false}));
    assert!(bursty["verdict"] == "bursty" || bursty["unread"] == 0, "{bursty:#}");
    assert!(DIAGNOSIS["groups"].as_array().unwrap().is_sorted_by_key(|group| group["needs_attention"] == false));
}

#[test]
fn a_backlog_is_steady_or_draining_by_its_rates() {
    scene("steady", json!({"verdict": "steady", "shape": "flat", "needs_attention": true}));
    let draining = scene("draining", json!({"verdict": "draining", "shape": "falling"}));
    let expected_ms = draining["unread"].as_f64().unwrap() / 30.0 * 1_000.0;
    assert_within(&draining["forecast"]["catch_up_ms"], 0.7 * expected_ms..1.4 * expected_ms);
}

#[test]
fn a_slow_reader_has_a_shortfall_and_a_ceiling() {
    let slow = scene("slow", json!({"verdict": "slow", "shape": "rising", "rebalance_stops": "everyone"}));
    assert_within(&slow["slope_per_s"], 45.0..75.0);
    assert_has(&slow["capacity"], json!({"members_needed": 3, "ceiling": 1, "members_advised": 1}));
    let hot = &scene("hot", json!({"verdict": "slow"}))["capacity"];
    assert_eq!((&hot["hot_partitions"][0]["partition"], &hot["members_advised"]), (&json!(0), &json!(1)));
}

#[test]
fn a_stuck_partition_is_named_beside_its_healthy_sibling() {
    let stuck = scene("stuck", json!({"verdict": "stuck", "likely": false}));
    assert_has(&stuck["partitions"][0], json!({"verdict": "stuck", "drain_per_s": 0.0}));
    assert_ne!(stuck["partitions"][1]["verdict"], "stuck");
    assert_eq!(stuck["will_not_help"][0]["lever"], "add_members");
    assert!(stuck["next"].as_str().unwrap().starts_with("arrears set-aside kafka://"));
}

#[test]
fn a_stopped_group_has_deadlines() {
    let week_ms = (7 * 24 * 60 * MINUTE_MS) as f64;
    assert_within(
        &scene("stopped", json!({"verdict": "stopped", "likely": false}))["forecast"]["expiry_latest_ms"],
        0.99 * week_ms..week_ms,
    );
    let by_time = &scene("by-time", json!({"verdict": "stopped", "likely": true}))["forecast"];
    assert_within(&by_time["loss_ms"], 50.0 * MINUTE_MS as f64..60.0 * MINUTE_MS as f64);
    assert_has(&scene("by-size", json!({}))["forecast"], json!({"loss_by": "size", "loss_ms": 0}));
    assert!(scene("abandoned", json!({"verdict": "stopped"}))["next"].as_str().unwrap().contains("--delete-offsets"));
}

#[test]
fn an_open_transaction_is_blamed_on_the_producer() {
    let held = scene("transaction", json!({"verdict": "open_transaction"}));
    assert!(held["next"].as_str().unwrap().contains("describe-producers"));
}

fn evictions_are_a_loop(protocol: &str, stops: &str, time_lost: std::ops::Range<f64>) {
    let group = scene(protocol, json!({"verdict": "rebalance_loop", "rebalance_stops": stops}));
    assert_within(&group["loop"]["time_lost"], time_lost);
    assert_eq!(group["will_not_help"][0]["lever"], "add_members");
    assert!(group["events"].as_array().unwrap().iter().any(|event| event["cause"] == "missed_deadline"), "{group:#}");
    event(group, "joined");
    assert_eq!(group["work"]["skipped"], 0);
}

#[test]
fn classic_evictions_are_a_loop() {
    evictions_are_a_loop("classic", "everyone", 0.9..1.01);
}

#[test]
fn since_kafka4_kip_848_evictions_are_a_loop() {
    evictions_are_a_loop("kip-848", "moving_partitions", 0.25..1.01);
}

#[test]
fn since_kafka4_share_groups_are_judged_by_acknowledgements_and_have_no_rebalance() {
    assert_within(&scene("share-busy", json!({"needs_attention": false}))["drain_per_s"], 15.0..25.0);
    scene("share-draining", json!({"verdict": "draining", "lost": 0}));
    let slow = scene("share-slow", json!({"verdict": "slow", "rebalance_stops": "nothing"}));
    // One partition sets no ceiling where members compete.
    assert_has(&slow["capacity"], json!({"members_needed": 3, "ceiling": null, "members_advised": 3}));
    assert_eq!(scene("share-stuck", json!({"verdict": "stuck"}))["work"]["done"], 0);
}

#[test]
fn lag_that_went_without_work_is_accounted_for() {
    let skipped = scene("skipped", json!({"work": {"done": 0, "skipped": 100, "repeated": 0, "deleted": 0}}));
    assert_eq!(event(skipped, "skipped")["records"], 100);
    assert_eq!(event(scene("rewound", json!({})), "rewound")["records"], 50);
    assert_eq!(event(scene("lost", json!({"needs_attention": true})), "lost")["records"], 25);
    let expired = scene("expired", json!({}));
    assert_eq!(event(expired, "position_expired")["records"], 60);
    assert_eq!(event(expired, "start_rule_ran")["effect"], "skipped");
    assert_within(&event(expired, "start_rule_ran")["records"], 60.0..100.0);
}

#[test]
fn the_text_gives_the_case_and_the_exit_code_says_whether_to_read_it() {
    let topic = kafka().topic();
    topic.produce(&[batch(10, 30)]);
    let diagnose = |group: &str, flags: &[&str]| {
        Run::of(arrears().args(["diagnose", &kafka().url(), "--for", "2s", "--group", group]).args(flags))
    };
    let group = unique("\u{1b}[2J");
    topic.commit(&group, 4);
    let run = diagnose(&group, &[]);
    assert_eq!(run.code, 1);
    for part in ["stopped (likely)", "Evidence", "Will help", "Will not", "arrears lag kafka://", "PARTITION"] {
        assert!(run.stdout.contains(part) && !run.stdout.contains('\u{1b}'), "{part} in {}", run.stdout);
    }
    assert!(diagnose(&group, &["--max-age", "1h"]).text().contains("--for 2m"));
    assert!(diagnose(&topic.group_at(10), &[]).text().contains("caught_up"));
    assert_eq!(diagnose(&unique("missing"), &[]).code, 2);
}
