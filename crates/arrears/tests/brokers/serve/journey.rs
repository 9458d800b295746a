//! A real consumer is blocked by one record, and is taken from the alert to recovery by the commands of docs/blocked.md.

use std::process::Command;

use serde_json::{Value, json};

use super::Home;
use super::incidents::{notices, told};
use crate::support::consumers::Consumers;
use crate::support::http::Server;
use crate::support::kafka::kafka;
use crate::support::{Run, eventually, minutes_ago, unique};

#[test]
fn a_consumer_that_one_record_blocks_is_taken_from_the_alert_to_recovery() {
    let (topic, group, hook) = (kafka().topic_with(&[1, 1], json!({})), unique("billing"), Server::taking());
    let (blocked, consumers) = (topic.partition(1), Consumers::on(kafka()));
    let order = |offset| json!({"stamp": minutes_ago(20), "value": if offset == 23 { "bad" } else { "good" }});
    blocked.produce(&[(0..60).map(order).collect()]);
    let await_position =
        |offset: i64| eventually(|| (blocked.drive("position", json!({"group": group})) == offset).then_some(()));
    let start = |fails_at: &str| consumers.start("consume", &topic, &group, json!({"batch": 10, "fail_at": fails_at}));
    start("bad");
    await_position(20);

    let home = Home::new("[serve]\nopen_after = '3s'\nclose_after = '1s'");
    let _monitor = home.serve(&[&kafka().url(), "--group", &group, "--webhook", &hook.url]);
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &line.replacen("arrears", env!("CARGO_BIN_EXE_arrears"), 1)]);
        let run =
            Run::of(shell.env("ARREARS_CONFIG", home.path("config.toml")).env("ARREARS_STATE_DIR", home.path("state")));
        (run.code, (run.stdout + &run.stderr).split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/blocked.md")).unwrap();
    let mut lines = page.lines().filter(|line| line.starts_with("arrears "));
    let mut next = |code: i32, phrases: &[&str]| {
        let line = lines.next().unwrap().replace("kafka://broker:9092", &kafka().url()).replace("billing", &group);
        let (ending, said) = shell(&line.replace("orders", &topic.name).replace("--execute", "--execute --yes"));
        assert!(ending == code && phrases.iter().all(|phrase| said.contains(phrase)), "{line}: {ending}: {said}");
    };

    let alert = eventually(|| notices(&hook).pop());
    assert_eq!(alert["incident"]["verdict"], "stuck", "{alert:#}");
    let (code, candidates) = shell(alert["text"].as_str().unwrap().rsplit_once("Next: ").unwrap().1);
    assert!(code == 0 && candidates.contains("bad"), "{candidates}");
    next(
        1,
        &["stuck", "offset 20", "Fix the handler", "Wait, if", "record aside", "Discard the", "Will not More members"],
    );
    next(0, &["bad", "--wait-for-stop"]);

    consumers.start("stop", &topic, &group, json!({}));
    next(0, &["holds 4 records", "can be started again", "arrears restore 1"]);
    assert_eq!(told(&hook), ["group open"], "a group that is stopped has not recovered");
    start("bad");
    await_position(60);
    next(0, &["caught_up", "4 skipped"]);
    let closing = eventually(|| notices(&hook).get(1).cloned());
    assert!(closing["text"].as_str().unwrap().contains("skipped: 4 records"), "{closing:#}");

    next(0, &["bad order", "Set aside"]);
    next(0, &[r#""offset":23"#]);
    consumers.start("stop", &topic, &group, json!({}));
    eventually(|| (kafka().group(&group)["members"] == json!([])).then_some(()));
    start("nothing");
    next(0, &["blocked the group is among them", "Done"]);
    await_position(64);
    let journal: Value = Run::of(&mut home.arrears(&["journal", "--json"])).json();
    assert_eq!((lines.next(), &journal["set_aside"]), (None, &json!([])));
}
