//! The history in SQLite.

use serde_json::{Value, json};

use super::Home;
use crate::support::kafka::{batch, kafka};
use crate::support::{Run, eventually};

fn kinds(group: &Value) -> Vec<&str> {
    group["events"].as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap()).collect()
}

#[test]
fn it_survives_a_kill_and_diagnose_answers_from_it() {
    let (topic, url) = (kafka().topic(), kafka().url());
    topic.produce(&[batch(10, 60)]);
    let (group, home) = (topic.group_at(8), Home::new(""));
    let parked = topic.group_at(8);
    let path = format!("/api/group?name={group}");
    let monitor = home.serve(&[&url, "--group", &group, "--group", &parked]);
    monitor.await_sample("arrears_group_unread_records", "", 2.0);
    topic.commit(&group, 3);
    eventually(|| (monitor.json(&path)["group"]["watched_ms"].as_f64() > Some(31_000.0)).then_some(()));
    drop(monitor);

    let diagnose = |group: &str| {
        let run = Run::of(&mut home.arrears(&["diagnose", &url, "--group", group, "--json"]));
        assert!(run.code == 1 && run.stderr.contains("history") && !run.stderr.contains("watching for"), "{run:?}");
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    };
    assert_eq!(kinds(&diagnose(&group)["groups"][0]), ["rewound"]);
    let other = diagnose(&parked);
    assert_eq!((&other["groups"][0]["verdict"], &other["vanished"]), (&json!("stopped"), &json!([])));

    let monitor = home.serve(&[&url, "--group", &group]);
    monitor.await_sample("arrears_group_repeated_records_total", "", 5.0);
    assert!(monitor.json(&path)["past"].as_array().unwrap().iter().any(|mark| mark["unread"] == 2));
}

#[test]
fn a_topic_that_was_made_anew_starts_afresh() {
    let (topic, url) = (kafka().topic(), kafka().url());
    topic.produce(&[batch(100, 1)]);
    let (group, home) = (topic.group_at(90), Home::new(""));
    let monitor = home.serve(&[&url, "--group", &group]);
    monitor.await_sample("arrears_group_unread_records", "", 10.0);
    monitor.await_polls(2);
    drop(monitor);

    topic.drive("delete", json!({}));
    eventually(|| (kafka().lag(&["--group", &group]).code == 2).then_some(()));
    topic.drive("create", json!({"leaders": [1], "config": {}}));
    topic.produce(&[batch(200, 1)]);
    topic.commit(&group, 5);
    let monitor = home.serve(&[&url, "--group", &group]);
    monitor.await_sample("arrears_group_unread_records", "", 195.0);
    assert_eq!(kinds(&monitor.json(&format!("/api/group?name={group}"))["group"]), [""; 0], "it was not rewound");
}

#[test]
fn a_history_from_a_later_release_or_a_damaged_one_is_refused_and_left_alone() {
    let home = Home::new("");
    drop(home.serve(&[&kafka().url(), "--group", "none"]));
    let path = home.path("state/history.sqlite");
    let refusal = || {
        let before = std::fs::read(&path).unwrap();
        let run = Run::of(&mut home.arrears(&["serve", &kafka().url(), "--listen", "0"]));
        assert!(run.code == 2 && std::fs::read(&path).unwrap() == before, "{run:?}");
        run.stderr
    };
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    assert!(refusal().contains("Upgrade arrears"));
    home.write("state/history.sqlite", &"not a database ".repeat(100));
    assert!(refusal().contains("history.sqlite"));
}

#[test]
fn a_history_of_the_first_version_still_opens() {
    let (home, hung) = (Home::new(""), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (host, path) = (hung.local_addr().unwrap().to_string(), home.path("state/history.sqlite"));
    std::fs::create_dir(home.path("state")).unwrap();
    std::fs::write(&path, include_bytes!("version-1.sqlite")).unwrap();
    let adopt = "UPDATE clusters SET name = ?1, hosts = json_array(?1), next_poll_at = unixepoch() * 1000000";
    rusqlite::Connection::open(&path).unwrap().execute(adopt, [&host]).unwrap();
    let group = home.serve(&[&format!("kafka://{host}"), "--timeout", "1h"]).json("/api/group?name=billing");
    assert_eq!(kinds(&group["group"]), ["rewound"]);
    assert_eq!((&group["past"][0]["unread"], &group["group"]["verdict"]), (&json!(2), &json!("unknown")));
}
