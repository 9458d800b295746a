//! What holds on every broker. Each test runs once for each.

use std::net::TcpListener;
use std::time::Instant;

use serde_json::json;

use super::lines::{Holding, Line};
use super::{Span, await_reading, pause, reading};
use crate::serve::{Home, query};
use crate::support::{Run, arrears, assert_has, eventually, unique};

/// RabbitMQ's stamps are whole seconds.
const SLACK_MS: f64 = 1_100.0;

fn the_count_and_the_age_are_of_what_still_waits(line: &dyn Line) {
    let (url, group) = (line.url(), line.group());
    await_reading(&url, group, json!({"unread": 0, "max_age_ms": 0, "lost": 0}));
    line.publish("x", 3);
    pause(2.5);
    let later = Span::of(|| line.publish("x", 4));
    line.work(3);
    // On RabbitMQ the stamp may be sampled seconds after the count.
    pause(if url.starts_with("rabbitmq") { 8.0 } else { 2.5 });
    await_reading(&url, group, json!({"unread": 4, "unread_basis": "exact", "lost": 0}));
    let asked = Instant::now();
    later.assert_age(&reading(&url, group)["max_age_ms"], asked, SLACK_MS);

    let within = |limit| Run::of(arrears().args(["lag", &url, "--group", group, "--max-age", limit])).code;
    assert_eq!([within("1s"), within("1h")], [1, 0]);
    line.work(4);
    let done = await_reading(&url, group, json!({"unread": 0, "max_age_ms": 0, "lost": 0}));
    assert_eq!(done["partitions"][0]["state"], "caught_up");
}

fn watching_changes_nothing(line: &dyn Line) {
    line.publish("x", 5);
    await_reading(&line.url(), line.group(), json!({"unread": 5}));
    let before = line.state();
    let flags = ["--group", line.group(), "--json", "--for", "3s", "--interval", "100ms"];
    let run = Run::of(arrears().args(["diagnose", &line.url()]).args(flags));
    assert!(run.code < 2 && run.stdout.contains(r#""unread": 5"#) && !run.stdout.contains("s3cret"), "{run:#?}");
    assert_eq!(line.state(), before);
}

fn a_wrong_name_or_address_does_not_pass_for_health(line: &dyn Line) {
    let run = Run::of(arrears().args(["lag", &line.url(), "--group", &unique("missing")]));
    assert!(run.code == 2 && run.stderr.contains("Likely reasons"), "{run:#?}");

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("{}:{}", line.url().rsplit_once(':').unwrap().0, closed.port());
    let run = Run::of(arrears().args(["lag", &url]));
    assert!(run.code == 2 && run.stderr.contains(&closed.to_string()) && !run.stderr.contains("s3cret"), "{run:#?}");
}

fn a_loss_is_no_recovery_after_the_next_read_or_a_restart(line: &dyn Line) {
    let (group, url) = (line.group(), line.url());
    let home = Home::new(&format!("[[cluster]]\nurl = '{url}'\ngroups = ['{group}']"));
    let case = format!("/api/group?name={}", query(group));
    line.publish("x", 6);
    let monitor = home.serve(&[]);
    monitor.await_sample("arrears_group_unread_records", group, 6.0);
    // RabbitMQ's totals are bounded by polls ten seconds apart, so the first two give nothing to compare with.
    pause(if url.starts_with("rabbitmq") { 12.0 } else { 0.0 });
    line.destroy();
    monitor.await_sample("arrears_group_lost_records_total", group, 6.0);

    line.publish("x", 2);
    line.work(2);
    monitor.await_sample("arrears_group_unread_records", group, 0.0);
    monitor.await_polls(3);
    drop(monitor);
    let monitor = home.serve(&[]);
    monitor.await_polls(3);
    let found = monitor.json(&case)["group"].take();
    assert_has(&found["work"], json!({"deleted": 6}));
    assert!(found["work"]["done"].as_u64() <= Some(2), "{found:#}");
    let events = found["events"].as_array().unwrap();
    assert!(events.iter().any(|event| event["kind"] == "lost" && event["records"] == 6), "{found:#}");
    assert_eq!(monitor.sample("arrears_group_lost_records_total", group), Some(6.0));
    assert!(monitor.get(&format!("/group?name={}", query(group))).contains("6 records"));
    if found["rebalance_stops"] == "nothing" {
        assert_has(&found, json!({"lost": 6, "needs_attention": true}));
        assert_eq!(Run::of(&mut home.arrears(&["lag", &url, "--json", "-g", group])).json()["groups"][0]["lost"], 6);
    }
}

fn records_in_flight_count_although_none_waits(line: &dyn Holding) {
    let (url, group) = (line.url(), line.group());
    let published = Span::of(|| line.publish("x", 3));
    let _held = line.hold(3);
    pause(2.5);
    await_reading(&url, group, json!({"unread": 0, "max_age_ms": 0, "in_flight": 3}));
    // On RabbitMQ the stamp may be sampled seconds after the count.
    eventually(|| reading(&url, group)["in_flight_age_ms"].as_f64());
    let asked = Instant::now();
    published.assert_age(&reading(&url, group)["in_flight_age_ms"], asked, SLACK_MS);

    let run = Run::of(arrears().args(["lag", &url, "--group", group, "--max-age", "1s"]));
    assert!(run.code == 1 && run.stdout.contains("IN FLIGHT") && !run.stdout.contains("PARTITION"), "{run:#?}");
    let home = Home::new(&format!("[[cluster]]\nurl = '{url}'\ngroups = ['{group}']"));
    let monitor = home.serve(&[]);
    monitor.await_sample("arrears_group_in_flight_records", group, 3.0);
    eventually(|| monitor.sample("arrears_group_in_flight_age_seconds", group).filter(|age| *age > 1.0));
    assert!(monitor.get("/").contains("Oldest in flight"));
}

fn wrong_credentials_and_missing_permissions_are_named(line: &dyn Holding) {
    line.publish("x", 1);
    let fails = |url: String, reason: &str| {
        let run = Run::of(arrears().args(["lag", &url, "--group", line.group()]));
        assert!(run.code == 2 && run.stderr.contains(reason) && !run.stderr.contains("s3cret"), "{run:#?}");
    };
    fails(line.url().replace("m0nitor", "wrong"), "refused");
    fails(line.url().replace("monitor:m0nitor", "nobody:n0body"), "permission denied");
}

macro_rules! suite {
    ($broker:ident, $line:expr, $($more:ident),*) => {
        suite!(@ $broker, $line,
            the_count_and_the_age_are_of_what_still_waits,
            watching_changes_nothing,
            a_wrong_name_or_address_does_not_pass_for_health,
            a_loss_is_no_recovery_after_the_next_read_or_a_restart
            $(, $more)*
        );
    };
    (@ $broker:ident, $line:expr, $($test:ident),*) => {
        mod $broker {
            use super::super::lines::*;
            $(#[test]
            fn $test() {
                super::$test(&$line);
            })*
        }
    };
}

suite!(consumer_groups, Kafka::new(),);
suite!(share_groups, Kafka::shared(),);
suite!(
    on_rabbitmq,
    RabbitMq::new(),
    records_in_flight_count_although_none_waits,
    wrong_credentials_and_missing_permissions_are_named
);
suite!(
    on_nats,
    Nats::new(),
    records_in_flight_count_although_none_waits,
    wrong_credentials_and_missing_permissions_are_named
);
suite!(
    on_redis,
    Redis::new(),
    records_in_flight_count_although_none_waits,
    wrong_credentials_and_missing_permissions_are_named
);

#[test]
fn share_groups_count_what_is_unsettled_and_not_what_is_above_the_floor() {
    let line = super::lines::Kafka::shared();
    line.publish("x", 10);
    line.share(10, &[1]);
    let found = await_reading(&line.url(), line.group(), json!({"unread": 1, "protocol": "share"}));
    assert_has(&found["partitions"][0], json!({"end": 11, "owner": null}));
}
