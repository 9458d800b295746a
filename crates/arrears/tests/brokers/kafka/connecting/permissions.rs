//! The least ACLs, as docs/connecting.md lists them, on a broker that denies all else.

use serde_json::json;

use super::{Backlog, Client, Listener, new_user, sasl, secure};

fn grant(user: &str, operation: &str, kind: &str, name: &str) {
    secure().drive(json!({"do": "grant", "user": user, "operation": operation, "kind": kind, "name": name}));
}

fn logged_in_as(user: &str) -> Client {
    sasl(Listener::Sasl, &format!("sasl.mechanism=SCRAM-SHA-256 | sasl.username={user} | sasl.password=s3cret"))
}

#[test]
fn disorder_and_wait_need_only_read_on_the_topic() {
    let (user, backlog) = (new_user("analyst"), Backlog::new());
    let client = logged_in_as(&user);
    for operation in ["describe", "read"] {
        let run = client.run("disorder", &backlog);
        assert!(run.code == 2 && run.stderr.contains("permission denied"), "{run:#?}");
        grant(&user, operation, "topic", &backlog.topic.name);
    }
    let reader = new_user("reader");
    grant(&reader, "read", "topic", &backlog.topic.name);
    let client = logged_in_as(&reader);
    for name in ["disorder", "wait"] {
        assert_eq!(super::discreet(client.command(name, &backlog).args(["--since", "1h"])).json()["records"], 10);
    }
}

#[test]
fn lag_needs_describe_for_counts_and_read_for_ages() {
    let (user, backlog) = (new_user("watcher"), Backlog::new());
    let client = logged_in_as(&user);
    let partition = || client.run("lag", &backlog).json()["groups"][0]["partitions"][0].take();
    assert!(client.run("lag", &backlog).stderr.contains("lacks Describe"));

    grant(&user, "describe", "group", &backlog.group);
    grant(&user, "describe", "topic", &backlog.topic.name);
    assert!(partition()["unread"] == 7 && partition()["age_ms"].is_null());

    grant(&user, "read", "topic", &backlog.topic.name);
    assert!(partition()["age_ms"].is_number());
}
