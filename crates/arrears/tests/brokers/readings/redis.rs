//! What misleads a reader of Redis Streams.

use serde_json::{Value, json};

use super::lines::{Holding, Line, Redis};
use super::scenes::{Stage, assert_says, records, scene};
use super::{assert_within, reading};
use crate::support::redis::url;
use crate::support::{Run, arrears, assert_has};

const ON: &str = "redis";

pub fn set(stage: &mut Stage) {
    let line = stage.add("deleted unread", Redis::new(), 7);
    stage.cue(move || line.run::<()>(&format!("XDEL KEY {}", line.0.entries()[3].0)));
    let line = stage.add("trimmed in flight", Redis::new(), 3);
    stage.keep(line.hold(3));
    stage.cue(move || {
        line.destroy();
        super::pause(3.0);
        line.run::<::redis::Value>("XAUTOCLAIM KEY GROUP_ other 0 0");
    });
    for (name, read, to) in [("skipped", 0, "$"), ("rewound", 10, "0"), ("future", 10, "99999999999999-0")] {
        let line = stage.add(name, Redis::new(), 10);
        (0..read).for_each(|_| line.work(1));
        stage.cue(move || {
            line.run::<()>(&format!("XGROUP SETID KEY GROUP_ {to}"));
            line.publish("x", if name == "future" { 4 } else { 0 });
        });
    }
    let line = stage.add("capped", Redis::new(), 0);
    stage.flow(&line, 20.0, 200.0);
    stage.repeat(5.0, move |_| line.run::<()>("XTRIM KEY MAXLEN 200"));
    let line = stage.add("overtaken", Redis::new(), 100);
    let reader = line.clone();
    stage.repeat(2.0, move |_| reader.work(5));
    stage.repeat(40.0, move |due| {
        line.publish("x", due);
        line.run::<()>("XTRIM KEY MAXLEN 100");
    });
    let line = stage.add("deletes what it handles", Redis::new(), 0);
    stage.feed(&line, 20.0);
    stage.repeat(200.0, move |due| {
        let ids = line.0.take("worker", due).join(" ");
        if !ids.is_empty() {
            line.run::<()>(&format!("XACK KEY GROUP_ {ids}"));
            line.run::<()>(&format!("XDEL KEY {ids}"));
        }
    });
    let line = stage.add("acknowledges in batches", Redis::new(), 0);
    let mut held = Vec::new();
    stage.repeat(5.0, move |due| {
        line.publish("x", due);
        held.extend(line.0.take("worker", due));
        line.run::<()>("XTRIM KEY MAXLEN 5");
        if held.len() >= 50 {
            line.0.ack(&std::mem::take(&mut held));
        }
    });
    let line = stage.add("quiet", Redis::new(), 1);
    stage.repeat(5.0, move |due| line.work(due));
    let line = stage.add("forgotten", Redis::new(), 1);
    stage.keep(line.hold(1));
    stage.flow(&line, 5.0, 50.0);
    stage.add("will expire", Redis::new(), 3).run::<()>("EXPIRE KEY 600");
    let line = stage.add("expired", Redis::new(), 3);
    line.run::<()>("EXPIRE KEY 600");
    stage.cue(move || line.run::<()>("EXPIRE KEY 1"));
    stage.add_usual(Redis::new);
}

#[test]
fn entries_deleted_unread_or_in_flight_are_lost_though_nothing_shows_it_any_more() {
    scene(ON, "deleted unread", json!({"unread": 6, "lost": 1}));
    let group = scene(ON, "trimmed in flight", json!({"in_flight": 0, "lost": 3, "needs_attention": true}));
    assert_eq!(group["work"]["done"], 0);
}

#[test]
fn a_slow_reader_of_a_capped_stream_is_losing_records_though_its_lag_is_level() {
    let group = scene(ON, "overtaken", json!({"verdict": "slow", "needs_attention": true}));
    assert_within(&group["work"]["done"], 1.0..900.0);
    assert_within(&group["lost"], 10.0..3_000.0);
    assert_says(group, "helps", "MAXLEN");
}

#[test]
fn entries_that_are_trimmed_before_a_live_reader_acknowledges_them_are_not_lost() {
    scene(ON, "acknowledges in batches", json!({"lost": 0, "needs_attention": false}));
}

#[test]
fn a_move_is_not_work_and_a_future_id_is_an_incident() {
    assert_has(&scene(ON, "skipped", json!({"lost": 0}))["work"], json!({"done": 0, "skipped": 10}));
    assert_eq!(records(scene(ON, "rewound", json!({"unread": 10})), "rewound"), 10);
    let future = scene(ON, "future", json!({"needs_attention": true, "unread": null}));
    assert_eq!((&future["partitions"][0]["state"], records(future, "skipped")), (&json!("past_end"), 4));
}

#[test]
fn trimming_or_deleting_what_was_handled_is_no_loss() {
    for name in ["capped", "deletes what it handles"] {
        let group = scene(ON, name, json!({"needs_attention": false}));
        assert_within(&group["drain_per_s"], 15.0..25.0);
        assert_has(&group["work"], json!({"deleted": 0, "skipped": 0}));
    }
}

#[test]
fn an_idle_reader_is_not_dead_and_a_dead_ones_entry_is_named() {
    scene(ON, "quiet", json!({"verdict": "caught_up", "needs_attention": false}));
    let group = scene(ON, "forgotten", json!({"verdict": "stuck", "likely": true}));
    assert_says(group, "evidence", group["partitions"][0]["oldest_in_flight"].as_str().unwrap());
}

#[test]
fn a_key_that_expires_takes_its_records_with_it() {
    assert_within(&scene(ON, "will expire", json!({}))["forecast"]["expiry_latest_ms"], 400_000.0..560_000.0);
    assert_eq!(records(scene(ON, "expired", json!({})), "lost"), 3);
}

/// Ten entries, of which three have been handled.
fn begun() -> (Redis, Vec<String>) {
    let line = Redis::new();
    let ids = line.0.publish(["x"; 10]);
    line.work(3);
    (line, ids)
}

#[track_caller]
fn assert_unread(line: &Redis, count: u64) -> Value {
    let found = reading(&url(), line.group());
    assert_has(&found, json!({"unread": count, "unread_basis": "exact"}));
    found
}

#[test]
fn the_count_is_right_wherever_its_own_lag_is_not() {
    let (line, ids) = begun();
    line.run::<()>(&format!("XDEL KEY {}", ids[5]));
    assert_unread(&line, 6);

    let (line, _) = begun();
    line.run::<()>("XTRIM KEY MAXLEN 4");
    assert_eq!(assert_unread(&line, 4)["lost"], 3);
    for left in [2, 0] {
        line.work(2);
        assert_unread(&line, left);
    }

    let (line, _) = begun();
    line.destroy();
    assert_eq!(assert_unread(&line, 0)["lost"], 7);

    for claim in ["", " ENTRIESREAD 1", " ENTRIESREAD 9"] {
        let (line, ids) = begun();
        line.run::<()>(&format!("XGROUP SETID KEY GROUP_ {}{claim}", ids[5]));
        assert_unread(&line, 4);
    }

    let (line, _) = begun();
    line.run::<()>("XGROUP DESTROY KEY GROUP_");
    line.run::<()>("XGROUP CREATE KEY GROUP_ $");
    line.publish("x", 1);
    assert_unread(&line, 1);
}

#[test]
fn a_long_backlog_is_counted_once_and_one_past_the_budget_is_labelled() {
    let (line, ids) = begun();
    line.publish("x", 5_000);
    let lag = |flags: &[&str]| {
        let mut command = arrears();
        command.args(["lag", &format!("{}/{}", url(), line.0.name), "--json", "--verbose"]).args(flags);
        command
    };
    let basis = || Run::of(&mut lag(&["--read-budget", "1KiB"])).json()["groups"][0]["unread_basis"].take();
    assert_eq!(basis(), "estimated");
    line.run::<()>(&format!("XDEL KEY {}", ids[5]));
    assert_eq!(basis(), "at_least");
    line.run::<()>(&format!("XGROUP SETID KEY GROUP_ {}", ids[6]));

    let run = Run::of(&mut lag(&["--watch", "--interval", "1500ms", "--max-age", "6s"]));
    let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    assert_has(&last["groups"][0], json!({"unread": 5_003, "unread_basis": "exact"}));
    let mut costs = run.stderr.lines().filter(|line| line.starts_with("requests"));
    assert!(
        costs.next().unwrap().contains("record reads: 6;") && costs.all(|cost| cost.contains("record reads: 1;")),
        "{}",
        run.stderr
    );
}

#[test]
fn an_id_that_is_no_time_gives_no_age() {
    let line = Redis::new();
    line.run::<()>("XADD KEY 1-0 body x");
    assert_eq!(assert_unread(&line, 1)["unknown"]["cause"], "unstamped");
}

#[test]
fn groups_of_one_name_are_one_group_with_a_row_for_each_stream() {
    let ((line, _), (other, _)) = (begun(), begun());
    other.run::<()>(&format!("XGROUP CREATE KEY {} 0", line.group()));
    assert_eq!(assert_unread(&line, 17)["partitions"].as_array().unwrap().len(), 2);
}
