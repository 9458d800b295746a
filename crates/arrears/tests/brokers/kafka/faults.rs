//! Missing permissions, and addresses at which no broker answers.

use std::io::Write;
use std::net::TcpListener;

use serde_json::json;

use crate::support::kafka::{batch, kafka};
use crate::support::{Run, arrears, assert_age, assert_has};

#[test]
fn without_read_there_are_counts_and_ages_are_unknown() {
    let (open, closed) = (kafka().topic(), kafka().topic());
    [&open, &closed].iter().for_each(|topic| topic.produce(&[batch(10, 30)]));
    let name = open.group_at(9);
    closed.commit(&name, 4);
    closed.drive("allow_only", json!({"operation": "describe"}));

    let group = kafka().group(&name);
    assert_has(&group, json!({"unread": 7, "max_age_basis": "at_least", "max_age_lacking": 1}));
    assert_age(&group["max_age_ms"], 30);
    let only_closed = kafka().lag(&["--json", "--topic", &closed.name]).json();
    assert_has(
        &only_closed["groups"][0]["partitions"][0],
        json!({"unread": 6, "age_ms": null, "age_basis": "unknown"}),
    );
    let run = kafka().lag(&["--group", &name, "--max-age", "1h"]);
    assert!(run.code == 2 && run.stdout.contains("this needs Read on the topic"), "{run:#?}");
}

#[test]
fn a_denied_topic_spoils_only_its_own_rows() {
    let (open, denied) = (kafka().topic(), kafka().topic());
    [&open, &denied].iter().for_each(|topic| topic.produce(&[batch(10, 30)]));
    let (name, memberless) = (open.group_at(9), denied.group_at(4));
    denied.drive("join", json!({"group": name, "protocol": "classic"}));
    denied.drive("allow_only", json!({"operation": null}));

    let group = kafka().group(&name);
    assert_has(&group, json!({"unread": 1, "unread_basis": "at_least", "unread_lacking": 1}));
    let row = group["partitions"].as_array().unwrap().iter().find(|row| row["topic"] == denied.name).unwrap();
    assert_has(row, json!({"state": "unknown", "unread": null}));
    assert_has(&row["unknown"], json!({"cause": "denied"}));
    assert_has(&kafka().group(&memberless), json!({"unread": null, "max_age_ms": null}));
    assert!(kafka().lag(&["--group", &memberless]).text().contains("lacks Describe"));
}

#[test]
fn a_denied_group_keeps_its_row_and_says_why() {
    let name = kafka().topic().group_at(0);
    kafka().drive(json!({"do": "allow_only", "group": name, "operation": null}));
    let group = kafka().group(&name);
    assert_has(&group, json!({"state": "unknown", "unread": null}));
    assert_has(&group["unknown"], json!({"cause": "denied"}));
}

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn a_silent_bootstrap_broker_costs_a_timeout_or_nothing_if_there_is_another() {
    let (_silent, address) = listener();
    let run = Run::of(arrears().args(["lag", &format!("kafka://{address}"), "--timeout", "200ms"]));
    assert_eq!((run.code, run.stderr), (2, format!("error: {address} did not answer within 200ms\n")));

    let topic = kafka().topic();
    let (group, url) = (topic.group_at(0), format!("kafka://{address},{}/{}", kafka().address, topic.name));
    let report = Run::of(arrears().args(["lag", &url, "--json", "--timeout", "1d"])).json();
    assert_has(&report["groups"][0], json!({"name": group, "unread": 0}));
}

#[test]
fn a_server_that_is_not_kafka_is_named_as_such() {
    for reply in
        [&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], b"\0\0\0\x02ok", b"\0\0\0\x0a\0\0\0\x01\0\0\x7f\xff\xff\xff"]
    {
        let (server, address) = listener();
        let serving = std::thread::spawn(move || {
            server.accept().and_then(|(mut client, _)| client.write_all(reply).map(|()| client))
        });
        let run = Run::of(arrears().args(["lag", &format!("kafka://{address}")]));
        assert!(run.code == 2 && run.stderr.contains("does not answer as a Kafka broker"), "{run:#?}");
        serving.join().unwrap().unwrap();
    }
}

#[test]
fn a_password_in_the_url_is_refused_and_not_repeated() {
    let run = Run::of(arrears().args(["lag", &format!("kafka://me:hunter2@{}", kafka().address)]));
    assert!(run.code == 2 && !run.stderr.contains("hunter2"), "{run:#?}");
}
