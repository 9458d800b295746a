//! Webhooks: one notice when an incident opens and one when it closes, whatever fails between.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::{Value, json};

use super::Home;
use crate::support::http::Server;
use crate::support::kafka::{batch, kafka};
use crate::support::{assert_has, eventually, unique};

pub const PROMPT: &str = "[serve]\nopen_after = '0'\nclose_after = '0'\n";

/// The bodies that were posted.
pub fn notices(hook: &Server) -> Vec<Value> {
    let requests = hook.requests.lock().unwrap();
    requests.iter().map(|request| serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap()).collect()
}

/// The kind and the state of each, such as `group open`.
pub fn told(hook: &Server) -> Vec<String> {
    let words = |notice: &Value| ["kind", "state"].map(|field| notice["incident"][field].as_str().unwrap()).join(" ");
    notices(hook).iter().map(words).collect()
}

#[test]
fn an_incident_is_told_once_each_way_through_failures_and_kills() {
    let status = Arc::new(AtomicU16::new(503));
    let answer = status.clone();
    let hook = Server::start(None, move |_| (answer.load(Ordering::Relaxed), "ok".to_owned()));
    let (topic, group) = (kafka().topic(), unique("<!channel>&"));
    topic.produce(&[batch(10, 60)]);
    topic.commit(&group, 4);
    let home = Home::new(&format!("{PROMPT}[[webhook]]\nurl = '{}/secret'", hook.url));
    let start = || home.serve(&[&kafka().url(), "--group", &group]);

    let monitor = start();
    eventually(|| (hook.count() >= 2).then_some(()));
    let told = monitor.log() + &monitor.get("/metrics");
    assert!(told.contains("503") && !told.contains("secret"), "{told}");
    drop(monitor);
    hook.requests.lock().unwrap().clear();
    status.store(200, Ordering::Relaxed);

    let monitor = start();
    monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
    drop(monitor);
    let monitor = start();
    monitor.await_polls(3);
    topic.commit(&group, 10);
    monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
    monitor.await_polls(3);

    let [opened, closed] = &notices(&hook)[..] else { panic!("{:#?}", notices(&hook)) };
    assert_has(&opened["incident"], json!({"state": "open", "kind": "group", "name": group}));
    assert_has(&closed["incident"], json!({"state": "closed", "began_at": opened["incident"]["began_at"]}));
    let text = opened["text"].as_str().unwrap();
    assert!(text.contains("&lt;!channel&gt;&amp;") && text.contains("over the limit of 5 min"), "{text}");
    assert!(hook.requests.lock().unwrap()[0].contains("content-type: application/json"));
}

#[test]
fn a_notice_that_is_refused_for_good_does_not_block_the_next() {
    let hook = Server::start(None, |request| (if request.contains("OPEN") { 400 } else { 200 }, String::new()));
    let topic = kafka().topic();
    topic.produce(&[batch(10, 60)]);
    let (group, home) = (topic.group_at(0), Home::new(PROMPT));
    let monitor = home.serve(&[&kafka().url(), "--group", &group, "--webhook", &hook.url]);
    monitor.await_sample("arrears_webhook_drops_total", "", 1.0);
    topic.commit(&group, 10);
    monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
    assert_eq!(hook.count(), 2);
}

#[test]
fn an_outage_is_blindness_and_closes_nothing() {
    let (hook, hung) = (Server::taking(), TcpListener::bind("127.0.0.1:0").unwrap());
    let topic = kafka().topic();
    topic.produce(&[batch(10, 60)]);
    let (group, home) = (topic.group_at(0), Home::new(""));
    let start = |hosts: &str, timeout: &str| {
        let cluster =
            format!("[[cluster]]\nname = 'c'\nurl = 'kafka://{hosts}'\ntimeout = '{timeout}'\ngroups = ['{group}']");
        home.write("config.toml", &format!("{PROMPT}{cluster}"));
        home.serve(&["--webhook", &hook.url])
    };
    let hung = hung.local_addr().unwrap().to_string();
    let both = format!("{},{hung}", kafka().address);
    start(&both, "10s").await_sample("arrears_webhook_deliveries_total", "", 1.0);

    let monitor = start(&hung, "200ms");
    monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
    monitor.await_polls(3);
    assert_eq!(monitor.sample("arrears_cluster_up", ""), Some(0.0));
    assert_eq!(monitor.sample("arrears_group_verdict", r#"verdict="unknown""#), Some(1.0));
    for figure in ["unread_records", "age_seconds", "needs_attention", "over_age_limit", "members_needed"] {
        assert_eq!(monitor.sample(&format!("arrears_group_{figure}"), ""), None, "{figure}");
    }
    let page = monitor.get("/");
    assert!(page.contains("Blind: c does not answer") && !page.contains("badge well"));
    drop(monitor);

    start(&both, "10s").await_sample("arrears_webhook_deliveries_total", "", 1.0);
    assert_eq!(told(&hook), ["group open", "blindness open", "blindness closed"]);
}

#[test]
fn json_prints_what_a_webhook_gets() {
    let (topic, hook, home) = (kafka().topic(), Server::taking(), Home::new(PROMPT));
    topic.produce(&[batch(10, 60)]);
    let flags = ["--json", "--listen", "0", "--group", &topic.group_at(4), "--webhook", &hook.url];
    let (mut command, printed) = (home.arrears(&["serve", &kafka().url()]), home.path("printed"));
    let _monitor =
        home.start(command.args(flags).stdout(std::fs::File::create(&printed).unwrap()), "listening on http://");
    let line = eventually(|| Some(std::fs::read_to_string(&printed).unwrap().split_once('\n')?.0.to_owned()));
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), eventually(|| notices(&hook).into_iter().next()));
}
