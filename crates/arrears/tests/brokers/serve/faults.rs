//! What befalls a monitor: stalls, a clock that is set, and a broker that restarts. None may pass for an all-clear.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::incidents::{PROMPT, notices, told};
use super::{Home, Running};
use crate::support::http::Server;
use crate::support::kafka::{Kafka, batch, kafka, shared_name};
use crate::support::proxy::Proxy;
use crate::support::{Run, brokers, eventually, unique};

#[track_caller]
fn assert_blind(monitor: &Running) {
    monitor.await_sample("arrears_cluster_up", "", 0.0);
    let (scrape, page) = (monitor.get("/metrics"), monitor.get("/"));
    assert!(!scrape.contains("arrears_group_needs_attention") && !scrape.contains("_unread_records"), "{scrape}");
    assert!(page.contains("Blind: ") && !page.contains("badge well"), "{page}");
}

#[test]
fn a_connection_that_stalls_is_blindness_and_is_replaced() {
    let (hook, proxy, topic) = (Server::taking(), Proxy::before(kafka()), kafka().topic());
    topic.produce(&[batch(10, 60)]);
    let (late, well, home) = (topic.group_at(0), topic.group_at(10), Home::new(PROMPT));
    let flags = [&proxy.url, "-g", &late, "-g", &well, "--disorder", &topic.name, "--timeout", "3s"];
    let monitor = home.serve(&[&flags[..], &["--webhook", &hook.url]].concat());
    monitor.await_sample("arrears_group_needs_attention", &well, 0.0);
    monitor.await_sample("arrears_disorder_up", "", 1.0);

    proxy.stall(true);
    topic.produce(&[batch(5, 0)]);
    assert_blind(&monitor);
    monitor.await_sample("arrears_disorder_up", "", 0.0);
    proxy.stall(false);
    monitor.await_sample("arrears_group_unread_records", &late, 15.0);
    monitor.await_sample("arrears_disorder_seconds_count", "", 5.0);
    eventually(|| told(&hook).contains(&"blindness closed".to_owned()).then_some(()));
    assert!(!told(&hook).contains(&"group closed".to_owned()), "{:#?}", notices(&hook));
}

#[test]
fn figures_do_not_outlast_a_poller_that_is_held_up() {
    let (group, home) = (kafka().topic().group_at(0), Home::new(""));
    let monitor = home.serve(&[&kafka().url(), "--group", &group, "--timeout", "400ms"]);
    monitor.await_sample("arrears_group_needs_attention", "", 0.0);
    let other = rusqlite::Connection::open(home.path("state/history.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    eventually(|| {
        let (page, scrape) = (monitor.get("/"), monitor.get("/metrics"));
        let is_blind = page.contains("overdue") && !page.contains("badge well");
        (is_blind && !scrape.contains("arrears_group_needs_attention")).then_some(())
    });
    drop(other);
    monitor.await_sample("arrears_group_needs_attention", "", 0.0);
}

#[test]
fn a_webhook_that_stalls_holds_up_neither_polls_nor_other_webhooks() {
    let (hook, stalled, topic) = (Server::taking(), TcpListener::bind("127.0.0.1:0").unwrap(), kafka().topic());
    topic.produce(&[batch(10, 60)]);
    let url = format!("http://user:secret@{}/secret?key=secret", stalled.local_addr().unwrap());
    let (group, home) = (topic.group_at(0), Home::new(&format!("{PROMPT}[[webhook]]\nurl = '{url}'")));
    let monitor = home.serve(&[&kafka().url(), "--group", &group, "--webhook", &hook.url]);
    let _held = stalled.accept().unwrap();
    topic.commit(&group, 10);
    eventually(|| (told(&hook) == ["group open", "group closed"]).then_some(()));

    let (mut again, mut request) = (stalled.accept().unwrap().0, Vec::new());
    while !request.windows(4).any(|word| word == b"OPEN") {
        assert_eq!((&mut again).take(1).read_to_end(&mut request).unwrap(), 1);
    }
    let stored = ["history.sqlite", "history.sqlite-wal"].map(|name| fs::read(home.path("state").join(name)).unwrap());
    let all = monitor.log() + &monitor.get("/metrics") + &String::from_utf8_lossy(&stored.concat());
    assert!(monitor.log().contains("webhook 1:127.0.0.1 fails") && !all.contains("secret"), "{}", monitor.log());
}

#[test]
fn clients_that_stall_use_up_nothing() {
    let (topic, home) = (kafka().topic(), Home::new(""));
    let monitor = home.serve_under("prlimit --nofile=200", &[&kafka().url(), "--group", &topic.group_at(0)]);
    let stall = |start: &str| {
        let mut socket = TcpStream::connect(&monitor.address).unwrap();
        socket.write_all(start.as_bytes()).unwrap();
        socket
    };
    let _stalled: Vec<_> = ["", "GET /met"].iter().cycle().take(300).map(|start| stall(start)).collect();
    topic.produce(&[batch(7, 0)]);
    monitor.await_sample("arrears_group_unread_records", "", 7.0);
}

#[test]
fn a_clock_that_is_set_loses_no_history_and_closes_nothing() {
    let (hook, topic) = (Server::taking(), kafka().topic());
    topic.produce(&[batch(10, 60)]);
    let (late, next) = (topic.group_at(0), topic.group_at(10));
    let home = Home::new("[serve]\nopen_after = '1s'\nclose_after = '10m'");
    let set_clock = |offset: &str| {
        home.write("draft", offset);
        fs::rename(home.path("draft"), home.path("clock")).unwrap();
    };
    set_clock("+0");
    let wrapper = format!(
        "env LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1 FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 \
         FAKETIME_TIMESTAMP_FILE={}",
        home.path("clock").display()
    );
    let monitor = home.serve_under(&wrapper, &[&kafka().url(), "-g", &late, "-g", &next, "--webhook", &hook.url]);
    let jump = |offset: &str, words: &str| {
        set_clock(offset);
        eventually(|| monitor.log().contains(words).then_some(()));
        monitor.await_polls(3);
    };
    eventually(|| (told(&hook) == ["group open"]).then_some(()));
    let watched = || monitor.json(&format!("/api/group?name={late}"))["group"]["watched_ms"].as_f64().unwrap();
    let before = watched();

    // The records are now from the future, and only the history knows that they wait.
    jump("-2h", "clock went back");
    assert!((before..before + 200_000.0).contains(&watched()), "{before} {}", watched());
    assert_eq!(monitor.sample("arrears_group_over_age_limit", &late), None);
    assert_ne!(monitor.sample("arrears_group_needs_attention", &late), Some(0.0));

    topic.commit(&late, 10);
    monitor.await_sample("arrears_group_needs_attention", &late, 0.0);
    jump("+1h", "clock went forward");
    topic.commit(&next, 0);
    eventually(|| (hook.count() == 2).then_some(()));
    assert_eq!(told(&hook), ["group open"; 2], "the hours that were skipped are not ten minutes of health");
}

#[test]
fn a_group_that_may_no_longer_be_described_has_not_gone() {
    let (hook, topic) = (Server::taking(), kafka().topic());
    topic.produce(&[batch(10, 60)]);
    let (group, home) = (topic.group_at(0), Home::new(PROMPT));
    let monitor = home.serve(&[&kafka().url(), "--group", &group, "--webhook", &hook.url]);
    monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
    kafka().drive(json!({"do": "allow_only", "group": group}));
    monitor.await_sample("arrears_cluster_blind", "", 1.0);
    monitor.await_sample("arrears_webhook_deliveries_total", "", 2.0);
    assert_eq!(told(&hook), ["group open", "blindness open"]);
}

#[test]
#[ignore = "restarts the broker; scripts/test --full runs it"]
fn a_broker_that_restarts_or_freezes_closes_nothing_and_is_taken_up_again() {
    let (hook, kafka) = (Server::taking(), Kafka::connect(&shared_name()));
    let topic = kafka.topic();
    topic.produce(&[batch(10, 60)]);
    let (stem, home) = (unique("group"), Home::new(PROMPT));
    // Enough for each partition of the offsets topic to have one.
    let groups: Vec<_> = (0..12).map(|index| format!("{stem}-{index}")).collect();
    groups.iter().for_each(|group| topic.commit(group, 0));
    let flags = ["--group", &format!("{stem}-*"), "--disorder", &topic.name, "--webhook", &hook.url, "--timeout", "3s"];
    let mut command = home.arrears(&["serve", &kafka.url(), "--listen", "0", "--interval", "5ms"]);
    let monitor = home.start(command.args(flags), "listening on http://");
    monitor.await_sample("arrears_disorder_up", "", 1.0);
    monitor.await_sample("arrears_webhook_deliveries_total", "", 12.0);

    let broker = |action: &str| Run::of(brokers().args([action, &shared_name(), "1"])).text();
    for (ending, round) in ["stop", "kill", "hang", "stop"].into_iter().zip(1..) {
        broker(ending);
        assert_blind(&monitor);
        broker("kill");
        broker("revive");
        topic.produce(&[batch(5, 0)]);
        monitor.await_sample("arrears_group_unread_records", &groups[0], f64::from(10 + 5 * round));
        monitor.await_sample("arrears_disorder_seconds_count", "", f64::from(5 * round));
        assert!(!told(&hook).contains(&"group closed".to_owned()), "{ending}: {}", monitor.log());
    }
    // A monitor that starts meanwhile has only its history to tell it which groups to expect.
    broker("stop");
    monitor.signal("TERM");
    monitor.await_exit();
    let monitor = home.start(&mut command, "listening on http://");
    broker("kill");
    broker("revive");
    monitor.await_sample("arrears_group_unread_records", &groups[0], 30.0);
    assert!(!told(&hook).contains(&"group closed".to_owned()), "{}", monitor.log());
    for group in groups {
        assert_eq!(
            monitor.json(&format!("/api/group?name={group}"))["group"]["events"],
            json!([]),
            "{}",
            monitor.log()
        );
    }
}
