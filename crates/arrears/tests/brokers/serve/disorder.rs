//! Live disorder on a real topic.

use std::fs;

use serde_json::{Value, json};

use super::Home;
use super::incidents::notices;
use crate::support::http::Server;
use crate::support::kafka::{Topic, kafka};
use crate::support::{Run, arrears, assert_has, eventually, minutes_ago};

/// Records a second apart from `first` on, of which every fourth is `late_ms` behind the one before it.
pub fn records(first: i64, late_ms: i64) -> Value {
    let record = |index: i64| {
        let time = first + 1000 * index - if index % 4 == 3 { 1000 + late_ms } else { 0 };
        json!({"value": json!({"ts": time}).to_string()})
    };
    (0..1200).map(record).collect()
}

/// A config that measures the topic in intervals of a second.
pub fn measuring(topic: &Topic<'_>) -> Home {
    Home::new(&format!(
        "[[cluster]]\nname = 'c'\nurl = '{}'\ngroups = ['none']\n\
         [[cluster.disorder]]\ntopic = '{}'\nevent_time = 'ts'\nsave_every = '1s'\nkeep = 1",
        kafka().url(),
        topic.name
    ))
}

#[test]
fn it_counts_what_a_scan_counts_and_tells_of_drift_from_its_baseline() {
    let (hook, topic) = (Server::taking(), kafka().topic());
    let (name, source) = (&topic.name, format!("{}/{}", kafka().url(), topic.name));
    let home = measuring(&topic);
    let monitor = home.serve(&["--webhook", &hook.url]);
    monitor.await_sample("arrears_disorder_up", name, 1.0);
    // In a transaction, so that each lot falls within one interval.
    let write = |minutes, late_ms| topic.end(&topic.begin(&[records(minutes_ago(minutes), late_ms)]), "commit");
    let folder = home.path(&format!("state/profiles/{name}@c"));
    let baseline = folder.join("baseline.profile");
    fs::create_dir_all(&folder).unwrap();
    // As if the clock had been ahead. It must not crowd out the newer ones.
    fs::write(folder.join("2999-01-01T000000Z.profile"), "").unwrap();

    write(300, 1000);
    eventually(|| baseline.metadata().ok().filter(|file| file.len() > 0));
    assert_eq!(monitor.sample("arrears_disorder_drift", ""), None);
    let scanned = Run::of(arrears().args(["disorder", &source, "--event-time", "ts", "--json"])).json();
    assert_eq!(Run::of(arrears().args(["merge", "--json"]).arg(&baseline)).json()["disorder"], scanned["disorder"]);
    write(200, 1000);
    monitor.await_sample("arrears_disorder_drift", name, 0.0);
    write(100, 60_000);
    monitor.await_sample("arrears_disorder_drift", name, 1.0);

    let buckets = ["0", "0.5", "1", "30", "60", "+Inf"]
        .map(|le| monitor.sample("arrears_disorder_seconds_bucket", &format!("le=\"{le}\"")));
    assert_eq!(buckets, [2700.0, 2700.0, 3300.0, 3300.0, 3600.0, 3600.0].map(Some));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "the baseline, and the one that is kept");
    monitor.await_sample("arrears_webhook_deliveries_total", "", 1.0);
    topic.produce(&[json!(records(minutes_ago(50), 0).as_array().unwrap()[..3])]);
    monitor.await_sample("arrears_disorder_seconds_count", name, 3603.0);
    monitor.await_polls(8);
    assert_eq!(monitor.sample("arrears_disorder_drift", name), Some(1.0), "three records clear nothing");
    drop(monitor);

    let monitor = home.serve(&["--webhook", &hook.url]);
    monitor.await_sample("arrears_disorder_drift", name, 1.0);
    assert_eq!(monitor.json(&format!("/api/topic?name={name}"))["latest"]["disorder"]["max_ms"], 60_000);
    let [notice] = &notices(&hook)[..] else { panic!("{:#?}", notices(&hook)) };
    assert_has(&notice["incident"], json!({"kind": "drift", "state": "open", "name": name}));
}

#[test]
fn a_topic_that_cannot_be_read_shows_as_blind() {
    let home = Home::new("");
    let monitor = home.serve(&[&kafka().url(), "--group", "none", "--disorder", "no-such-topic"]);
    eventually(|| monitor.sample("arrears_disorder_failures_total", "").filter(|failures| *failures > 0.0));
    assert_eq!(monitor.sample("arrears_disorder_up", ""), Some(0.0));
    assert!(monitor.get("/topic?name=no-such-topic").contains("cannot be measured"));
    eventually(|| monitor.log().contains("no group is watched").then_some(()));
}
